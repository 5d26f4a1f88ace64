/*
 * suggest.h
 *		Suggesting names, spelled with the characters that a namespace allows.
 */
#ifndef NC_CORE_SUGGEST_H
#define NC_CORE_SUGGEST_H

#include "core/rules.h"

/* What suggesting needs from the caller.  Each callback is passed "arg". */
typedef struct NcSuggestFor
{
	const NcRules *rules; /* NULL if there are none */
	int max_length;
	const char *language; /* the person's, as in translations.h; may be empty */

	void *arg;
	int (*random_below)(void *arg, int limit);

	/* The full check of a name. */
	NcVerdict (*check)(void *arg, NcName name);

	/* True if a name is reserved or blocked, even one that breaks the rules. */
	bool (*is_listed)(void *arg, NcName name);

	/* True if the names are known to be e-mail addresses.  May be NULL. */
	bool (*has_addresses)(void *arg);
} NcSuggestFor;

/* suggest.c */
extern void nc_require_suggestion_count(int64_t count);
extern NcVector nc_suggest(const NcSuggestFor *site, NcName typed, int count);

/*
 * The rest is internal to suggesting.
 */

/* These separate words even where they are in the alphabet.  Best first. */
#define NC_USUAL_SEPARATORS "_.-"

/* The characters from which the suggestions for one name are built. */
typedef struct NcSpelling
{
	const NcRules *rules;  /* NULL if there are none */
	NcVector separators;   /* C strings */
	const char *separator; /* replaces a space; empty if there is none */
	NcCode zero;		   /* of the digits; 0 if none suit the name */
} NcSpelling;

/* Decides which names may be offered. */
typedef struct NcVetter
{
	const NcSuggestFor *site;
	const NcSpelling *spelling;
	const char *stem; /* the respelled name, on which candidates are built */

	/* Is the stem in use, give or take separators?  Found out once. */
	bool stem_is_known;
	bool stem_is_in_use;
} NcVetter;

/* spelling.c */
extern void nc_choose_separators(NcSpelling *spelling, NcName name);
extern void nc_choose_digits(NcSpelling *spelling, NcName name,
							 const char *language);
extern const char *nc_spell(const NcSpelling *spelling, NcName name,
							int max_length);
extern const char *nc_without_number(const NcSpelling *spelling,
									 const char *name);
extern NcVector nc_split_parts(const NcSpelling *spelling, const char *name);
extern const char *nc_join_parts(NcVector parts, const char *separator);

/* respell.c */
extern NcName nc_respell(const NcRules *rules, NcName name,
						 const char *language);
extern NcName nc_respell_by_custom(const NcRules *rules, NcName name,
								   const char *language);

/* vetting.c */
extern bool nc_is_for_addresses(const NcSuggestFor *site, const char *name);
extern bool nc_is_claim(const char *word);
extern const char *nc_without_claims(const NcVetter *vetter, const char *stem);
extern bool nc_is_forbidden_stem(const NcVetter *vetter, const char *stem);
extern bool nc_is_worth_offering(NcVetter *vetter, const char *name);

#endif
