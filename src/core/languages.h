/*
 * languages.h
 *		The languages that a site may list in its policy, and choosing among
 *		translations by the languages that a person asks for.
 */
#ifndef NC_CORE_LANGUAGES_H
#define NC_CORE_LANGUAGES_H

#include "core/structure.h"

/*
 * The "inner signs": characters that are part of some language's words but look
 * like punctuation.  nc_inner_sign_fits() limits where they may stand, or else
 * "pay·pal" could be used to imitate "paypal".
 */
#define NC_INNER_SIGNS nc_codes_of(U"·・ʻʼ׳״")

typedef struct NcCodeRange
{
	NcCode first;
	NcCode last;
} NcCodeRange;

typedef struct NcLanguage
{
	const char *code; /* "fa" or "sr-Latn" */
	const char *name; /* in English */

	/* Codes that people write by mistake, such as "jpn" and "jp" for "ja". */
	char long_code[4];
	char country[3];

	NcScripts scripts;
	NcCode zero; /* the zero of its own digits; '0' for most */

	/* The language's small letters, marks, digits and signs, sorted. */
	int nranges;
	const NcCodeRange *ranges;
} NcLanguage;

/*
 * The value of the option "languages".  A zeroed struct means that it is unset.
 */
typedef struct NcLanguages
{
	int count;
	const NcLanguage **items; /* in the owner's order, without "any" */
	bool any;
} NcLanguages;

/*
 * The pseudo-language "any".  It has every language's characters, and all other
 * characters that UTS 39 recommends.
 */
extern const NcLanguage nc_any_language;

extern const char *nc_languages_parse(NcName list, NcLanguages *result);
extern bool nc_language_has(const NcLanguage *language, NcCode code);
extern bool nc_languages_have(const NcLanguages *languages, NcCode code);
extern const NcLanguage *nc_language_of_name(const NcLanguages *languages,
											 NcCodes name);
extern bool nc_inner_sign_fits(const NcLanguages *languages, NcCode letter,
							   NcCode sign, NcName rest);

static inline bool
nc_languages_are_set(const NcLanguages *languages)
{
	return languages->count > 0 || languages->any;
}

/* translations.c */

#define NC_FALLBACK_LANGUAGE "en"

/* One text in several languages. */
typedef struct NcTranslations
{
	NcVector languages; /* language tags, as C strings */
	NcVector texts;		/* in the same order */
} NcTranslations;

extern bool nc_is_language_tag(const char *string);
extern int nc_choose_language(const char *request, const char *const *offered,
							  int count);
extern const char *nc_translation_for(const NcTranslations *translations,
									  const char *request);

#endif
