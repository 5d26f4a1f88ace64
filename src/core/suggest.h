/*
 * suggest.h
 *		Suggesting names, spelled with the characters that a namespace allows.
 */
#ifndef NC_CORE_SUGGEST_H
#define NC_CORE_SUGGEST_H

#include "core/rules.h"

/* What nc_suggest() needs from its caller.  Each callback is passed "arg". */
typedef struct NcSuggestFor
{
	const NcRules *rules; /* NULL if there are none */
	int max_length;
	const char *language; /* as translations.c describes it; may be empty */

	void *arg;
	int (*random_below)(void *arg, int limit);

	/* Runs the full check on a name. */
	NcVerdict (*check)(void *arg, NcName name);

	/* True if a name is reserved or blocked, even if it breaks the rules. */
	bool (*is_listed)(void *arg, NcName name);

	/* True if the names are known to be e-mail addresses.  May be NULL. */
	bool (*has_addresses)(void *arg);
} NcSuggestFor;

/* suggest.c */
extern void nc_require_suggestion_count(int64_t count);
extern NcVector nc_suggest(const NcSuggestFor *site, NcName typed, int count);

/*
 * The rest is shared only by the files that make suggestions.
 */

/*
 * Suggestions treat these characters as separators, even if the owner put them
 * in the alphabet.  They are in order of preference.
 */
#define NC_USUAL_SEPARATORS "_.-"

/* nc_mark_gaps() puts this code between the parts of a name. */
#define NC_PART_GAP 0

/* The state of making suggestions for one name. */
typedef struct NcSuggester
{
	const NcSuggestFor *site;

	/* The characters to spell with, which spelling.c chooses. */
	NcCodes separators;
	NcCode separator; /* the one that goes between words; 0 if there is none */
	NcCode zero;	  /* zero of the digits to use; 0 if none suit the name */
	NcCodes digits;	  /* allowed digits, ascending; letters if "zero" is 0 */

	/* The respelled name, on which all candidates are built. */
	NcCodes stem;
	NcCodes joined_stem;   /* without its separators */
	bool stem_was_checked; /* stem_is_in_use is valid */
	bool stem_is_in_use;   /* it is in use, perhaps with other separators */

	/* The progress of suggest.c. */
	NcVector worded; /* candidates that have no added number, best first */
	int next_worded;
	int failures;		  /* numbered candidates that could not be offered */
	bool separators_work; /* a numbered candidate with separators was offered */
	NcVector tried;		  /* candidates and numbers so far, as C strings */
} NcSuggester;

/* spelling.c */
extern void nc_choose_spelling(NcSuggester *suggester, NcCodes name);
extern void nc_list_digits(NcSuggester *suggester);
extern NcCodes nc_spell(const NcSuggester *suggester, NcCodes name,
						int max_length);
extern NcCodes nc_without_number(const NcSuggester *suggester, NcCodes name);
extern NcCodes nc_mark_gaps(const NcSuggester *suggester, NcCodes name);
extern NcCodes nc_without_separators(const NcSuggester *suggester,
									 NcCodes name);
extern NcCodes nc_first_word(NcCodes name, NcCode separator);
extern NcCodes nc_last_word(NcCodes name, NcCode separator);
extern NcCodes nc_join(NcCodes first, NcCode separator, NcCodes second);

/* respell.c */
extern NcCodes nc_respell(const NcSuggestFor *site, NcName typed);
extern NcCodes nc_respell_by_custom(const NcSuggestFor *site, NcCodes name);

/* vetting.c */
extern bool nc_is_for_addresses(const NcSuggestFor *site, const char *name);
extern bool nc_is_claim(NcCodes word);
extern NcCodes nc_without_claims(const NcSuggester *suggester, NcCodes stem);
extern bool nc_is_forbidden_stem(const NcSuggester *suggester, NcCodes stem);
extern bool nc_is_worth_offering(NcSuggester *suggester, NcName name);

#endif
