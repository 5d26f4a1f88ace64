/*
 * letters.c
 *		Finding the alphabet's letters and digits for those that it lacks.
 *
 * The nearest spelling wins: the other case, the same letter from another
 * keyboard, the letter without its accents, Latin letters for its sound, and
 * last a letter of the alphabet that has that sound.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "text/encoding.h"
#include "text/latin.h"
#include "text/loose.h"
#include "username/letters.h"

/* A wider range, such as Han or Hangul, is not searched for a sound. */
#define MAX_SEARCHED_RANGE 512

#define FIRST_HIRAGANA 0x3041
#define FIRST_KATAKANA 0x30A1
#define KANA 86

/* What keyboards give for one letter.  A row ends at its first 0. */
static const pg_wchar keyboard_variants[][8] = {
	{0x6CC, 0x64A, 0x649, 0x6D2, 0x6D0},		/* yeh */
	{0x6A9, 0x643, 0x6AA},						/* kaf */
	{0x647, 0x6C1, 0x6BE, 0x6D5, 0x629, 0x6C3}, /* heh, teh marbuta */
	{0x627, 0x671},								/* alef */
	{0x3C3, 0x3C2},								/* sigma */
	{0x219, 0x15F},								/* s with a comma */
	{0x21B, 0x163},								/* t with a comma */
};

/* The code point if it is a letter of the alphabet, or its other case, or 0. */
static pg_wchar
in_some_case(const NcRules *rules, pg_wchar code)
{
	return nc_rules_classify(rules, code) == NC_LETTER ?
			   code :
			   nc_rules_allowed_case(rules, code);
}

static bool
is_in_row(const pg_wchar *row, pg_wchar code)
{
	while (*row != 0 && *row != code)
		row++;
	return *row != 0;
}

/* The same letter as the alphabet has it, or 0. */
static pg_wchar
same_letter(const NcRules *rules, pg_wchar code)
{
	pg_wchar found = in_some_case(rules, code);

	if (found == 0 && code - FIRST_HIRAGANA < KANA)
		return in_some_case(rules, code - FIRST_HIRAGANA + FIRST_KATAKANA);
	if (found == 0 && code - FIRST_KATAKANA < KANA)
		return in_some_case(rules, code - FIRST_KATAKANA + FIRST_HIRAGANA);

	for (int i = 0; i < (int) lengthof(keyboard_variants); i++)
	{
		const pg_wchar *row = keyboard_variants[i];

		if (!is_in_row(row, nc_code_lower_twin(code)))
			continue;
		for (; found == 0 && *row != 0; row++)
			found = in_some_case(rules, *row);
	}
	return found;
}

/* Does the name lose a letter without it?  Not so an accent or a filler. */
static bool
is_letter(pg_wchar code)
{
	return code > NC_LAST_CODE_POINT ||
		   (nc_code_has(code, NC_CATEGORY_LETTER | NC_CATEGORY_MARK) &&
			!nc_loose_drops(code));
}

/* The alphabet's letter for an accented one, or 0. */
static pg_wchar
unaccented(const NcRules *rules, pg_wchar code)
{
	pg_wchar parts[NC_MAX_MAPPED_CODES];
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
sound_of(pg_wchar code)
{
	NcCodes sound = {0};

	nc_append_latin(&sound, (NcCodes){&code, 1, 1}, 0);
	return sound;
}

/* The alphabet's first letter that sounds like this one, or 0. */
static pg_wchar
same_sound(const NcRules *rules, pg_wchar code)
{
	NcCodes wanted = sound_of(code);

	for (int i = 0; i < rules->nranges && wanted.length > 0; i++)
	{
		NcCodeRange range = rules->ranges[i];

		if (range.last - range.first > MAX_SEARCHED_RANGE)
			continue;
		for (pg_wchar letter = range.first; letter <= range.last; letter++)
		{
			NcCodes sound = sound_of(letter);
			bool same = sound.length == wanted.length &&
						memcmp(sound.codes, wanted.codes,
							   sound.length * sizeof(pg_wchar)) == 0;

			CHECK_FOR_INTERRUPTS();
			nc_codes_free(&sound);
			if (same)
				return letter;
		}
	}
	return 0;
}

/* Appends a letter in Latin ones, if the alphabet has them. */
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
	if (!nc_append_latin(result, name, position))
		return false;

	if (result->length > start &&
		nc_code_lower_twin(name.codes[position]) != name.codes[position])
		result->codes[start] = nc_code_upper_twin(result->codes[start]);
	for (int i = Max(start - 1, 0); i < result->length; i++)
	{
		pg_wchar letter = in_some_case(rules, result->codes[i]);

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
		pg_wchar code = typed.codes[i];
		pg_wchar parts[NC_MAX_MAPPED_CODES] = {code};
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

/* In such a name, a foreign look-alike was meant as what it looks like. */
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
	pg_wchar code = name.codes[position];
	pg_wchar letter = same_letter(rules, code);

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

NcName
nc_respell_letters(const NcRules *rules, pg_wchar zero, NcName name)
{
	NcCodes codes = plain_forms(rules, name);
	bool by_look = is_mostly_allowed(rules, codes);
	NcCodes result = {0};

	for (int i = 0; i < codes.length; i++)
	{
		pg_wchar code = codes.codes[i];

		CHECK_FOR_INTERRUPTS();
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
