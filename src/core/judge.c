/*
 * judge.c
 *		Applying the rules to a name.
 *
 * An ASCII name costs one table lookup for each byte.  Any other name is read
 * in one pass, which also builds its NcStructure.  A valid name allocates no
 * memory, unless it might not be in NFC and has to be normalized to find out.
 */
#include "core/rules.h"

/* Returns "letter" or its capital, whichever "code" looks like, or 0. */
static NcCode
resembled_case(NcCode code, NcCode letter)
{
	NcCode capital = nc_code_upper_twin(letter);

	if (nc_codes_look_alike(code, letter))
		return letter;
	return capital != letter && nc_codes_look_alike(code, capital) ? capital :
																	 0;
}

/*
 * Returns an allowed character, or the capital of an allowed letter, that a
 * refused character could be mistaken for.  Returns 0 if there is none.
 */
static NcCode
allowed_lookalike(const NcRules *rules, NcCode code)
{
	NcCodes separators = rules->separator_codes;
	NcCode plain[NC_MAX_MAPPED_CODES];
	NcCode prototype;
	NcCode found = 0;

	/*
	 * Report no look-alike for an invisible character, or for a letter that is
	 * only in the wrong case.  If the owner listed only ASCII, also report none
	 * for ASCII, which nobody mistakes for other ASCII.  The exception is an
	 * ASCII letter or digit when a language has added non-ASCII letters.
	 */
	if ((code < NC_ASCII_CODES &&
		 (rules->ordinary_end <= NC_ASCII_CODES ||
		  !nc_code_has(code, NC_CATEGORY_LETTER | NC_CATEGORY_DIGIT)) &&
		 nc_is_ascii(nc_name_of_string(rules->alphabet))) ||
		nc_is_invisible(code) || nc_rules_allowed_case(rules, code) != 0)
		return 0;

	/* Try the compatibility form first: a full-width "1" is "1", not "l". */
	if (nc_code_nfkd(code, plain) == 1 &&
		(nc_rules_classify(rules, plain[0]) != NC_FOREIGN ||
		 nc_rules_allowed_case(rules, plain[0]) != 0))
		return plain[0];

	for (int i = 0; i < separators.length; i++)
	{
		if (nc_codes_look_alike(code, separators.codes[i]))
			return separators.codes[i];
	}

	/* Where there are too many letters to compare, try only the prototype. */
	prototype = nc_code_prototype(code);
	for (int i = 0; i < rules->nranges && found == 0; i++)
	{
		NcCodeRange range = rules->ranges[i];

		nc_host_check_interrupts();
		if (range.last - range.first > NC_MAX_SEARCHED_RANGE ||
			rules->languages.any)
			found = nc_code_between(prototype, range.first, range.last) ?
						prototype :
						0;
		else
		{
			for (NcCode c = range.first; c <= range.last && found == 0; c++)
				found = resembled_case(code, c);
		}
	}
	return found;
}

/* Builds the verdict for a character that the rules do not allow. */
static NcVerdict
bad_character(const NcRules *rules, NcCharacter character)
{
	NcCode resembles = allowed_lookalike(rules, character.code);
	int digit = nc_code_digit_value(character.code);

	/*
	 * A digit may resemble only a digit of the same value.  A Persian 5 looks
	 * like "o", but the person meant the number.
	 */
	if (digit >= 0 && nc_code_digit_value(resembles) != digit)
		resembles = 0;
	return (NcVerdict){NC_BAD_CHARACTER, NC_BY_RULES, .character = character,
					   .resembles = resembles, .rules = rules};
}

/*
 * Builds the verdict that refuses the first character of "text".  With
 * NC_NO_FLAW the character is not allowed at all; with a flaw it is only in the
 * wrong place.  Not inlined, to keep the callers' loops short.
 */
static __attribute__((noinline)) NcVerdict
refuse_character(const NcRules *rules, NcFlaw flaw, NcName text)
{
	NcCharacter character = {0};

	nc_next_character(&text, &character);
	if (flaw == NC_NO_FLAW || nc_is_hidden(character.code))
		return bad_character(rules, character);
	return (NcVerdict){NC_BAD_CHARACTER, NC_BY_RULES, .flaw = flaw,
					   .character = character};
}

/* Judges the length and separators of a name whose characters are all valid. */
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

/* Applies the rules that need the whole name, once "structure" is complete. */
static inline NcVerdict
judge_structure(const NcRules *rules, const NcStructure *structure, NcName name,
				int length, bool misplaced_separator)
{
	NcCharacter offender;
	NcCode clashes_with = 0;
	NcFlaw flaw = NC_NO_FLAW;

	if (structure->may_not_be_nfc && nc_find_not_nfc(name, &offender))
		return refuse_character(rules, NC_FLAW_NOT_NFC, offender.text);
	if (!rules->mixed_scripts && !misplaced_separator)
		flaw = nc_find_mixture(structure, name, rules->separator_codes,
							   &offender, &clashes_with);
	if (flaw != NC_NO_FLAW)
		return (NcVerdict){NC_MIXED_SCRIPTS, NC_BY_RULES, .flaw = flaw,
						   .clashes_with = clashes_with, .character = offender};
	return judge_shape(rules, length, misplaced_separator);
}

/* Does the work of nc_rules_judge() for a name that is not all ASCII. */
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

		if (!nc_is_ordinary_letter(rules, code))
		{
			kind = nc_rules_classify(rules, code);
			if (kind == NC_FOREIGN &&
				!(ignore_case && nc_rules_allowed_case(rules, code) != 0))
				return refuse_character(rules, NC_NO_FLAW, here);
			if (code >= NC_ASCII_CODES &&
				nc_codes_contain(NC_INNER_SIGNS, code) &&
				!nc_rules_mention(rules, code) &&
				!nc_inner_sign_fits(&rules->languages, structure.base, code,
									rest))
				return refuse_character(rules, NC_FLAW_MISPLACED, here);
			misplaced |= kind == NC_SEPARATOR && previous == NC_SEPARATOR;
		}

		/*
		 * A joiner that the owner made a separator must obey the rules for
		 * joiners as well as those for separators.
		 */
		if (kind == NC_SEPARATOR &&
			(!nc_is_joiner(code) || misplaced || rest.length == 0))
			nc_structure_separate(&structure);
		else
			flaw = nc_structure_add(&structure, code, rest);
		if (flaw != NC_NO_FLAW)
			return refuse_character(rules, flaw, here);
		previous = kind;
	}
	return judge_structure(rules, &structure, name, length,
						   misplaced || previous == NC_SEPARATOR);
}

/*
 * Returns a verdict for the first rule that a name breaks.  The order is
 * characters and structure, length, then separators.  Characters come first so
 * that nobody is told to lengthen a name that would still be refused.
 *
 * With "ignore_case", a letter is also accepted if its other case is allowed.
 */
NcVerdict
nc_rules_judge(const NcRules *rules, NcName name, bool ignore_case)
{
	NcClass previous = NC_SEPARATOR; /* makes a leading separator misplaced */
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
			return refuse_character(rules, NC_NO_FLAW, nc_name_after(name, i));
		misplaced |= kind == NC_SEPARATOR && previous == NC_SEPARATOR;
		previous = kind;
	}
	return judge_shape(rules, name.length,
					   misplaced || previous == NC_SEPARATOR);
}
