/*
 * judge.c
 *		Applying the rules to a name.
 *
 * An ASCII name takes one table lookup for each byte.  Any other name takes one
 * pass that also builds up its structure.  Neither allocates if it is allowed,
 * except to test the rare name that might not be in NFC.
 */
#include "core/rules.h"

/* Builds the verdict for a foreign character.  Not inlined, as it is rare. */
static __attribute__((noinline)) NcVerdict
bad_character(const NcRules *rules, NcCharacter character)
{
	NcCode resembles = nc_rules_lookalike(rules, character.code);
	int digit = nc_code_digit_value(character.code);

	/* Whoever types a Persian 5 means the number, and not an "o". */
	if (digit >= 0 && nc_code_digit_value(resembles) != digit)
		resembles = 0;
	return (NcVerdict){NC_BAD_CHARACTER, NC_BY_RULES, .character = character,
					   .resembles = resembles, .rules = rules};
}

/* Builds the verdict for a character that is allowed, but not in its place. */
static __attribute__((noinline)) NcVerdict
flawed(const NcRules *rules, NcFlaw flaw, NcName from_character)
{
	NcCharacter character = {0};

	nc_next_character(&from_character, &character);
	if (flaw == NC_NO_FLAW || nc_is_hidden(character.code))
		return bad_character(rules, character);
	return (NcVerdict){NC_BAD_CHARACTER, NC_BY_RULES, .flaw = flaw,
					   .character = character};
}

/*
 * Judges a name whose characters are all right, by its length and separators.
 */
static inline NcVerdict
judge_shape(const NcRules *rules, int length, bool misplaced_separator)
{
	if (length < rules->min_length)
		return (NcVerdict){NC_TOO_SHORT, NC_BY_RULES,
						   .limit = rules->min_length};
	if (length > rules->max_length)
		return (NcVerdict){NC_TOO_LONG, NC_BY_RULES,
						   .limit = rules->max_length};
	if (misplaced_separator)
		return (NcVerdict){NC_BAD_SEPARATOR, NC_BY_RULES,
						   .separators = rules->separators};
	return (NcVerdict){NC_AVAILABLE, .layer = NC_BY_RULES};
}

/* Applies the rules that look at the whole of a name's structure. */
static inline NcVerdict
judge_structure(const NcRules *rules, const NcStructure *structure, NcName name,
				int length, bool misplaced_separator)
{
	NcCharacter offender;
	NcCode clashes_with = 0;
	NcFlaw flaw = NC_NO_FLAW;

	if (structure->may_not_be_nfc && nc_find_not_nfc(name, &offender))
		return flawed(rules, NC_FLAW_NOT_NFC, offender.text);
	if (!rules->mixed_scripts && !misplaced_separator)
		flaw = nc_find_mixture(structure, name, nc_rules_is_separator, rules,
							   &offender, &clashes_with);
	if (flaw != NC_NO_FLAW)
		return (NcVerdict){NC_MIXED_SCRIPTS, NC_BY_RULES, .flaw = flaw,
						   .clashes_with = clashes_with, .character = offender};
	return judge_shape(rules, length, misplaced_separator);
}

/* nc_rules_judge() for a name that is not all ASCII, in one pass. */
static __attribute__((noinline)) NcVerdict
judge_beyond_ascii(const NcRules *rules, NcName name, bool ignore_case)
{
	bool is_utf8 = nc_host_encoding() == NULL;
	NcStructure structure = NC_EMPTY_STRUCTURE;
	NcClass previous = NC_SEPARATOR;
	bool misplaced = false;
	int length = 0;

	for (NcName rest = name; rest.length > 0; length++)
	{
		NcName here = rest;
		NcCode code = nc_take_code(&rest, is_utf8);
		NcClass kind = NC_LETTER;
		NcFlaw flaw = NC_NO_FLAW;

		if (!nc_rules_is_plain(rules, code))
		{
			kind = nc_rules_classify(rules, code);
			if (kind == NC_FOREIGN &&
				!(ignore_case && nc_rules_allowed_case(rules, code) != 0))
				return flawed(rules, NC_NO_FLAW, here);
			if (code >= NC_ASCII_CODES && nc_is_inner_sign(code) &&
				!nc_rules_list(rules, code) &&
				!nc_inner_sign_fits(&rules->languages, structure.base, code,
									rest))
				return flawed(rules, NC_FLAW_MISPLACED, here);
			misplaced |= kind == NC_SEPARATOR && previous == NC_SEPARATOR;
		}

		/* A joiner that is a separator must suit the rules for both. */
		if (kind == NC_SEPARATOR &&
			(!nc_is_joiner(code) || misplaced || rest.length == 0))
			nc_structure_separate(&structure);
		else
			flaw = nc_structure_add(&structure, code, rest);
		if (flaw != NC_NO_FLAW)
			return flawed(rules, flaw, here);
		previous = kind;
	}
	return judge_structure(rules, &structure, name, length,
						   misplaced || previous == NC_SEPARATOR);
}

/*
 * Finds the first rule that a name breaks: characters and their structure,
 * length, then separators.  Characters come first, so that nobody is told to
 * lengthen a name that would still be refused.
 */
NcVerdict
nc_rules_judge(const NcRules *rules, NcName name, bool ignore_case)
{
	NcClass previous = NC_SEPARATOR; /* so that a name cannot start with one */
	bool misplaced = false;

	if (name.length > NC_MAX_NAME_BYTES)
		return (NcVerdict){NC_TOO_LONG, NC_BY_RULES,
						   .limit = rules->max_length};

	for (int i = 0; i < name.length; i++)
	{
		NcCode code = (unsigned char) name.bytes[i];
		NcClass kind;

		if (code >= NC_ASCII_CODES)
			return judge_beyond_ascii(rules, name, ignore_case);
		kind = rules->ascii_class[code];
		if (kind == NC_FOREIGN &&
			!(ignore_case && nc_rules_allowed_case(rules, code) != 0))
			return flawed(rules, NC_NO_FLAW, nc_name_after(name, i));
		misplaced |= kind == NC_SEPARATOR && previous == NC_SEPARATOR;
		previous = kind;
	}
	return judge_shape(rules, name.length,
					   misplaced || previous == NC_SEPARATOR);
}
