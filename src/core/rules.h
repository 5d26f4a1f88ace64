/*
 * rules.h
 *		Which strings are valid names, and the verdict on a name with its
 *		message.
 */
#ifndef NC_CORE_RULES_H
#define NC_CORE_RULES_H

#include "core/languages.h"
#include "core/translations.h"

/* A wider range, such as Han, is not searched letter by letter. */
#define NC_MAX_SEARCHED_RANGE 512

/* The defaults of namecheck_set_rules(). */
#define NC_DEFAULT_MIN_LENGTH 3
#define NC_DEFAULT_MAX_LENGTH 30
#define NC_DEFAULT_ALPHABET "a-z0-9"
#define NC_DEFAULT_SEPARATORS "._-"

typedef enum NcClass
{
	NC_FOREIGN,
	NC_LETTER, /* any member of the alphabet, so digits too */
	NC_SEPARATOR
} NcClass;

typedef struct NcRules
{
	int min_length; /* in characters */
	int max_length;
	char *alphabet;
	char *separators;

	NcLanguages languages;
	bool mixed_scripts; /* lifts the rules on scripts, digits and direction */

	int nlisted; /* what "alphabet" lists, in its order */
	NcCodeRange *listed;
	int nranges; /* the whole alphabet, with the languages' characters */
	NcCodeRange *ranges;
	NcCodes separator_codes;
	bool has_capitals;
	uint8_t ascii_class[NC_ASCII_CODES];

	/*
	 * A bit for each code point below "plain_end".  It is set for the letters
	 * that may stand anywhere and that tidying leaves alone.
	 */
	uint8_t *plain;
	NcCode plain_end;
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

/* What decided, as username_check() reports it. */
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
	int limit;		  /* the length that was missed, if it is known */
	NcCode resembles; /* what the bad character looks like, or 0 */
	NcFlaw flaw; /* what is wrong with the character's place, if anything */
	NcCode clashes_with;	/* the earlier character, for a mixture */
	NcCharacter character;	/* the bad one; with no text, a placeholder */
	const NcRules *rules;	/* say what may be used instead */
	const char *separators; /* for NC_BAD_SEPARATOR */
	int64_t until;			/* a hold's end by nc_host_now(), or 0 */
	const char *constraint; /* for NC_BAD_FORMAT; NULL if it is the pattern */
	NcName similar_to;	 /* the look-alike that is in the way; for moderators */
	const char *kept_by; /* the kind of hold that is in the way */
	const char *entry;	 /* the reservation or blocked word that matched */
	int pattern; /* the failed one's position in "patterns", from 1, or 0 */
	const NcTranslations *message; /* the site's own for it, or NULL */
} NcVerdict;

/* rules.c */
extern NcRules *nc_rules_compile(int min_length, int max_length,
								 NcName alphabet, NcName separators);
extern NcRules *nc_rules_with_options(NcRules *rules, NcLanguages languages,
									  bool mixed_scripts);
extern bool nc_rules_is_separator(NcCode code, const void *rules);
extern bool nc_rules_list(const NcRules *rules, NcCode code);
extern NcClass nc_rules_classify(const NcRules *rules, NcCode code);
extern NcCode nc_rules_allowed_case(const NcRules *rules, NcCode code);
extern NcCode nc_rules_lookalike(const NcRules *rules, NcCode code);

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

/* True for the dashes that word processors and phones put for a hyphen. */
static inline bool
nc_is_dash(NcCode code)
{
	return nc_code_between(code, 0x2010, 0x2015) || code == 0x2212;
}

static inline bool
nc_rules_is_plain(const NcRules *rules, NcCode code)
{
	return code < rules->plain_end && (rules->plain[code / 8] >> code % 8 & 1);
}

#endif
