/*
 * respell.c
 *		Replacing the letters and digits that an alphabet lacks by those it has.
 *
 * The nearest spelling wins: the other case, the same letter from another
 * keyboard, the letter without its accents, Latin letters for its sound, and
 * last a letter of the alphabet that has that sound.
 */
#include "core/suggest.h"

#include "core/generated/latin.h"
#include "core/lists.h"

/* Marks in the table: a vowel sign or a small kana; the small "tsu". */
#define REPLACES_VOWEL '<'
#define DOUBLES_NEXT '='

#define OMICRON 0x3BF
#define UPSILON 0x3C5
#define FIRST_HIRAGANA 0x3041
#define FIRST_KATAKANA 0x30A1
#define KANA 86

/* The forms that keyboards give one letter.  A row ends at its first 0. */
static const NcCode keyboard_variants[][8] = {
	{0x6CC, 0x64A, 0x649, 0x6D2, 0x6D0},		/* yeh */
	{0x6A9, 0x643, 0x6AA},						/* kaf */
	{0x647, 0x6C1, 0x6BE, 0x6D5, 0x629, 0x6C3}, /* heh, teh marbuta */
	{0x627, 0x671},								/* alef */
	{0x3C3, 0x3C2},								/* sigma */
	{0x219, 0x15F},								/* s with a comma */
	{0x21B, 0x163},								/* t with a comma */
};

/*
 * Appends the table's spelling of a letter's small form.  Failing that, spells
 * the parts of its decomposition, skipping unknown marks.  Returns false if
 * there is no spelling.
 */
static bool
look_up(NcCode code, NcCodes *spelling)
{
	NcCode mapped[NC_MAX_MAPPED_CODES];
	int count;

	nc_code_lower(code, mapped);
	code = mapped[0];
	count = nc_table_map(NC_UNICODE_TABLE(latin_rows), code, mapped);
	if (count == 0 || mapped[0] < NC_ASCII_CODES)
	{
		nc_codes_append(spelling, mapped, count);
		return true;
	}

	count = nc_code_nfkd(code, mapped);
	if (mapped[0] == code)
		return false;
	for (int i = 0; i < count; i++)
	{
		if (!look_up(mapped[i], spelling) &&
			!nc_code_has(mapped[i], NC_CATEGORY_MARK))
			return false;
	}
	return true;
}

static NcCode
last_of(const NcCodes *string)
{
	return string->length > 0 ? string->codes[string->length - 1] : 0;
}

/* The first letter of a code point's Latin spelling, or 0. */
static NcCode
initial_of(NcCode code)
{
	NcCodes spelling = {0};

	return look_up(code, &spelling) && spelling.length > 0 &&
				   nc_code_has(spelling.codes[0], NC_CATEGORY_LETTER) ?
			   spelling.codes[0] :
			   0;
}

/* True for the upsilon of a Greek "ou".  By itself, an upsilon is a "y". */
static bool
ends_greek_ou(NcCodes string, int position)
{
	NcCode parts[NC_MAX_MAPPED_CODES];

	nc_code_nfd(nc_code_lower_twin(string.codes[position]), parts);
	return parts[0] == UPSILON && position > 0 &&
		   nc_code_lower_twin(string.codes[position - 1]) == OMICRON;
}

/*
 * Appends the Latin spelling of string.codes[position], which may be empty, or
 * may replace the vowel that "result" ends in.  Returns false if there is none.
 *
 * This knows no language and follows no standard in full.  The result is only
 * something for a person to recognise.
 */
static bool
transliterate(NcCodes *result, NcCodes string, int position)
{
	NcCodes spelling = {0};
	bool joined = false;

	if (!look_up(ends_greek_ou(string, position) ? 'u' : string.codes[position],
				 &spelling))
		return false;

	for (int i = 0; i < spelling.length; i++)
	{
		NcCode code = spelling.codes[i];

		if (code == REPLACES_VOWEL)
		{
			joined = nc_code_in(last_of(result), "aeiouAEIOU");
			result->length -= joined;
			continue;
		}
		if (code == DOUBLES_NEXT)
			code = position + 1 < string.length ?
					   initial_of(string.codes[position + 1]) :
					   0;

		/* "ki" and a small "ya" give "kya", but "shi" gives "sha". */
		if (code != 0 &&
			!(joined && code == 'y' && nc_code_in(last_of(result), "hj")))
			nc_codes_append(result, &code, 1);
	}
	nc_free(spelling.codes);
	return true;
}

/* The code point if it is a letter of the alphabet, or its other case, or 0. */
static NcCode
in_some_case(const NcRules *rules, NcCode code)
{
	return nc_rules_classify(rules, code) == NC_LETTER ?
			   code :
			   nc_rules_allowed_case(rules, code);
}

static bool
is_in_row(const NcCode *row, NcCode code)
{
	while (*row != 0 && *row != code)
		row++;
	return *row != 0;
}

/* The alphabet's form of a letter: in another case, kana or keyboard; or 0. */
static NcCode
same_letter(const NcRules *rules, NcCode code)
{
	NcCode found = in_some_case(rules, code);

	if (found == 0 && code - FIRST_HIRAGANA < KANA)
		return in_some_case(rules, code - FIRST_HIRAGANA + FIRST_KATAKANA);
	if (found == 0 && code - FIRST_KATAKANA < KANA)
		return in_some_case(rules, code - FIRST_KATAKANA + FIRST_HIRAGANA);

	for (int i = 0; i < NC_LENGTHOF(keyboard_variants); i++)
	{
		const NcCode *row = keyboard_variants[i];

		if (!is_in_row(row, nc_code_lower_twin(code)))
			continue;
		for (; found == 0 && *row != 0; row++)
			found = in_some_case(rules, *row);
	}
	return found;
}

/* True if dropping the character would lose a letter, unlike an accent. */
static bool
is_letter(NcCode code)
{
	return code > NC_LAST_CODE_POINT ||
		   (nc_code_has(code, NC_CATEGORY_LETTER | NC_CATEGORY_MARK) &&
			!nc_loose_drops(code));
}

/* The alphabet's letter for an accented one, or 0. */
static NcCode
unaccented(const NcRules *rules, NcCode code)
{
	NcCode parts[NC_MAX_MAPPED_CODES];
	int count = nc_code_nfd(code, parts);

	for (int i = 1; i < count; i++)
	{
		if (is_letter(parts[i]))
			return 0;
	}
	return same_letter(rules, parts[0]);
}

/* The Latin letters for one letter by itself; empty if there are none. */
static NcCodes
sound_of(NcCode code)
{
	NcCodes sound = {0};

	transliterate(&sound, (NcCodes){&code, 1, 1}, 0);
	return sound;
}

/* The alphabet's first letter that sounds like this one, or 0. */
static NcCode
same_sound(const NcRules *rules, NcCode code)
{
	NcCodes wanted = sound_of(code);

	for (int i = 0; i < rules->nranges && wanted.length > 0; i++)
	{
		NcCodeRange range = rules->ranges[i];

		if (range.last - range.first > NC_MAX_SEARCHED_RANGE)
			continue;
		for (NcCode letter = range.first; letter <= range.last; letter++)
		{
			NcCodes sound = sound_of(letter);
			bool same = sound.length == wanted.length &&
						memcmp(sound.codes, wanted.codes,
							   sound.length * sizeof(NcCode)) == 0;

			nc_host_check_interrupts();
			nc_free(sound.codes);
			if (same)
				return letter;
		}
	}
	return 0;
}

/* Appends a letter's Latin spelling, if the alphabet has those letters. */
static bool
append_latin(const NcRules *rules, NcCodes *result, NcCodes name, int position)
{
	NcCodes sound = sound_of(name.codes[position]);
	int start = result->length;

	for (int i = 0; i < sound.length; i++)
	{
		if (in_some_case(rules, sound.codes[i]) == 0)
			return false;
	}
	if (!transliterate(result, name, position))
		return false;

	if (result->length > start &&
		nc_code_lower_twin(name.codes[position]) != name.codes[position])
		result->codes[start] = nc_code_upper_twin(result->codes[start]);
	for (int i = NC_MAX(start - 1, 0); i < result->length; i++)
	{
		NcCode letter = in_some_case(rules, result->codes[i]);

		if (letter != 0)
			result->codes[i] = letter;
	}
	return true;
}

/*
 * Turns foreign full-width forms, ligatures and the like into plain ones, and
 * joins letters with their accents.
 */
static NcCodes
plain_forms(const NcRules *rules, NcName name)
{
	NcCodes typed = nc_decode(name);
	NcCodes plain = {0};

	for (int i = 0; i < typed.length; i++)
	{
		NcCode code = typed.codes[i];
		NcCode parts[NC_MAX_MAPPED_CODES] = {code};
		int count = 1;

		/* A symbol is no part of the name, even if it spells "TM". */
		if (in_some_case(rules, code) == 0 &&
			nc_code_has(code, NC_CATEGORY_LETTER))
			count = nc_code_nfkd(code, parts);
		nc_codes_append(&plain, parts, count);
	}
	nc_codes_to_nfc(&plain);
	return plain;
}

/*
 * True if most of a name's letters are allowed.  In such a name, a foreign
 * look-alike was probably meant as the letter that it resembles.
 */
static bool
is_mostly_allowed(const NcRules *rules, NcCodes name)
{
	int balance = 0;

	for (int i = 0; i < name.length; i++)
	{
		if (is_letter(name.codes[i]))
			balance += in_some_case(rules, name.codes[i]) != 0 ? 1 : -1;
	}
	return balance > 0;
}

/* Appends the spelling of a foreign letter, or returns false. */
static bool
append_letter(const NcRules *rules, NcCodes *result, NcCodes name, int position,
			  bool by_look)
{
	NcCode code = name.codes[position];
	NcCode letter = same_letter(rules, code);

	if (letter == 0)
		letter = unaccented(rules, code);
	if (letter == 0 && by_look)
		letter = in_some_case(rules, nc_rules_lookalike(rules, code));
	if (letter == 0 && append_latin(rules, result, name, position))
		return true;
	if (letter == 0)
		letter = same_sound(rules, code);
	nc_codes_append(result, &letter, 1);
	return letter != 0;
}

/*
 * Respells a name's foreign letters, and leaves its punctuation.  Digits become
 * those that start at "zero", unless that is 0.  The result is empty if some
 * letter has no spelling.
 */
NcName
nc_respell_letters(const NcRules *rules, NcCode zero, NcName name)
{
	NcCodes codes = plain_forms(rules, name);
	bool by_look = is_mostly_allowed(rules, codes);
	NcCodes result = {0};

	for (int i = 0; i < codes.length; i++)
	{
		NcCode code = codes.codes[i];

		nc_allow_cancel(i);
		if (nc_rules_classify(rules, code) != NC_FOREIGN)
			nc_codes_append(&result, &code, 1);
		else if (is_letter(code))
		{
			if (!append_letter(rules, &result, codes, i, by_look))
				return (NcName){"", 0};
		}
		else if (nc_code_has(code, NC_CATEGORY_MARK))
		{
			/* Most are accents, but a virama silences the vowel before it. */
			append_latin(rules, &result, codes, i);
		}
		else
		{
			if (zero != 0 && nc_code_digit_value(code) >= 0)
				code = zero + nc_code_digit_value(code);
			nc_codes_append(&result, &code, 1);
		}
	}
	return nc_encode(result);
}
