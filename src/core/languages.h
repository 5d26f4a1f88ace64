/*
 * languages.h
 *		The languages that a site may name, and their characters.
 */
#ifndef NC_CORE_LANGUAGES_H
#define NC_CORE_LANGUAGES_H

#include "core/structure.h"

/*
 * The characters that are part of a language's words but look like punctuation.
 * If they could stand anywhere, a speck would make a second "paypal".
 */
#define NC_INNER_SIGNS U"·・ʻʼ׳״"

typedef struct NcCodeRange
{
	NcCode first;
	NcCode last;
} NcCodeRange;

typedef struct NcLanguage
{
	const char *code; /* "fa" or "sr-Latn" */
	const char *name; /* in English */

	/* What people write by mistake for the code: "jpn" and "jp" for "ja". */
	char long_code[4];
	char country[3];

	NcScripts scripts;
	NcCode zero; /* of its own digits; '0' for most */

	/* Its small letters, marks, digits and signs, in order. */
	int nranges;
	const NcCodeRange *ranges;
} NcLanguage;

/* The option "languages".  A struct of zeros is no languages. */
typedef struct NcLanguages
{
	int count;
	const NcLanguage **items; /* in the owner's order, without "any" */
	bool any;
} NcLanguages;

/* Every language's characters, and all others that UTS 39 recommends. */
extern const NcLanguage nc_any_language;

extern const char *nc_languages_parse(NcName list, NcLanguages *result);
extern bool nc_language_has(const NcLanguage *language, NcCode code);
extern bool nc_languages_have(const NcLanguages *languages, NcCode code);
extern const NcLanguage *nc_language_of_name(const NcLanguages *languages,
											 NcName name);
extern bool nc_is_inner_sign(NcCode code);
extern bool nc_inner_sign_fits(const NcLanguages *languages, NcCode letter,
							   NcCode sign, NcName rest);

static inline bool
nc_languages_are_set(const NcLanguages *languages)
{
	return languages->count > 0 || languages->any;
}

#endif
