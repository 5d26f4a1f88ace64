/*
 * rules.h
 *		The rules that decide which strings are valid names, and the verdict on
 *		a name.
 */
#ifndef NC_CORE_RULES_H
#define NC_CORE_RULES_H

#include "core/languages.h"

/*
 * Loops that try each letter of an alphabet skip or cut short a range that is
 * wider than this, such as Han.
 */
#define NC_MAX_SEARCHED_RANGE 512

/* The defaults of namecheck_set_rules(). */
#define NC_DEFAULT_MIN_LENGTH 3
#define NC_DEFAULT_MAX_LENGTH 30
#define NC_DEFAULT_ALPHABET "a-z0-9"
#define NC_DEFAULT_SEPARATORS "._-"

/* What a character is under a namespace's rules. */
typedef enum NcClass
{
	NC_FOREIGN, /* not allowed */
	NC_LETTER,	/* any member of the alphabet, including digits */
	NC_SEPARATOR
} NcClass;

/* Compiled rules. */
typedef struct NcRules
{
	int min_length; /* in characters */
	int max_length;
	char *alphabet; /* as the owner wrote it */
	char *separators;

	NcLanguages languages;
	bool mixed_scripts; /* lifts the rules on scripts, digits and direction */

	/* The ranges that "alphabet" lists, in the owner's order. */
	int nlisted;
	NcCodeRange *listed;

	/* The whole alphabet, including the characters of the languages. */
	int nranges;
	int range_capacity;
	NcCodeRange *ranges;

	NcCodes separator_codes;
	bool has_capitals;					 /* "alphabet" lists capital letters */
	uint8_t ascii_class[NC_ASCII_CODES]; /* NcClass values */

	/*
	 * A bitmap of the "ordinary" letters below ordinary_end.  An ordinary
	 * letter is in the alphabet, is not an inner sign, and is never replaced by
	 * tidying.
	 */
	uint8_t *ordinary;
	NcCode ordinary_end;
} NcRules;

typedef enum NcReason
{
	NC_AVAILABLE,
	NC_TAKEN,
	NC_RESERVED,
	NC_BLOCKED,
	NC_TOO_SHORT,
	NC_TOO_LONG,
	NC_BAD_CHARACTER,
	NC_BAD_SEPARATOR,
	NC_BAD_FORMAT,
	NC_HELD,
	NC_TOO_SIMILAR,
	NC_MIXED_SCRIPTS
} NcReason;

/* The part of the check that decided, as username_check() reports it. */
typedef enum NcLayer
{
	NC_BY_RULES,
	NC_BY_RESERVED,
	NC_BY_HOLDS,
	NC_BY_FILTER,
	NC_BY_INDEX
} NcLayer;

typedef struct NcVerdict
{
	NcReason reason;
	NcLayer layer;
	int limit;				/* the length limit that was broken, or 0 */
	NcCode resembles;		/* allowed look-alike of "character", or 0 */
	NcFlaw flaw;			/* why "character" may not stand where it does */
	NcCode clashes_with;	/* earlier character that it cannot mix with */
	NcCharacter character;	/* refused; if empty, shown as {character} */
	const NcRules *rules;	/* for telling the person what is allowed */
	const char *separators; /* for NC_BAD_SEPARATOR */
	int64_t until;			/* when a hold ends, by nc_host_now(), or 0 */
	const char *constraint; /* for NC_BAD_FORMAT; NULL if a pattern failed */
	NcName similar_to;		/* the conflicting look-alike; for moderators */
	const char *kept_by;	/* kind of the conflicting hold */
	const char *entry;		/* the reservation or blocked word that matched */
	int pattern;			/* failed element of "patterns", from 1, or 0 */
	const NcTranslations *message; /* the site's message for that pattern */
} NcVerdict;

/* rules.c */
extern NcRules *nc_rules_compile(int min_length, int max_length,
								 NcName alphabet, NcName separators);
extern NcRules *nc_rules_with_options(NcRules *rules, NcLanguages languages,
									  bool mixed_scripts);
extern bool nc_rules_mention(const NcRules *rules, NcCode code);
extern NcClass nc_rules_classify(const NcRules *rules, NcCode code);
extern NcCode nc_rules_allowed_case(const NcRules *rules, NcCode code);

/* judge.c */
extern NcVerdict nc_rules_judge(const NcRules *rules, NcName name,
								bool ignore_case);

/* tidy.c */
extern NcName nc_normalize(const NcRules *rules, NcName typed);
extern NcCodes nc_retyped_letters(const NcRules *rules);

/* messages.c */
extern const char *nc_reason_name(NcReason reason);
extern const char *nc_layer_name(NcLayer layer);
extern const char *nc_describe_character(NcCharacter character);
extern const char *nc_verdict_message(const NcVerdict *verdict,
									  const char *language);

/* explain.c */
extern NcName nc_verdict_json(const NcVerdict *verdict, NcName name,
							  const char *language, const char *until,
							  bool for_moderator);

/*
 * True for the dashes that word processors and phones substitute for a hyphen.
 */
static inline bool
nc_is_dash(NcCode code)
{
	return nc_code_between(code, 0x2010, 0x2015) || code == 0x2212;
}

static inline bool
nc_is_ordinary_letter(const NcRules *rules, NcCode code)
{
	return code < rules->ordinary_end &&
		   (rules->ordinary[code / 8] >> code % 8 & 1);
}

#endif
