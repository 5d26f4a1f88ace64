/*
 * spelling.c
 *		Respelling a name with the characters that a namespace allows.
 */
#include "postgres.h"

#include "text/encoding.h"
#include "username/letters.h"
#include "username/spelling.h"

#define USUAL_SEPARATORS "._-"
#define MAX_STAND_INS 26

static char *
character_string(NcCharacter character)
{
	return pnstrdup(character.text.bytes, character.text.length);
}

static NcClass
classify(const NcRules *rules, pg_wchar code)
{
	if (rules != NULL)
		return nc_rules_classify(rules, code);
	if (code < ' ' || nc_is_white_space(code))
		return NC_FOREIGN;
	return code < HIGHBIT && strchr(USUAL_SEPARATORS, (int) code) ?
			   NC_SEPARATOR :
			   NC_LETTER;
}

/*
 * Keeps at most so many allowed characters, with single separators between
 * them.  A space becomes a separator, and other foreign characters go.
 */
static char *
tidy(const NcSpelling *spelling, NcName rest, int max_length)
{
	const char *separator = "";
	NcCharacter character;
	StringInfoData result;
	int length = 0;

	initStringInfo(&result);
	while (nc_next_character(&rest, &character))
	{
		NcClass kind = classify(spelling->rules, character.code);

		if (kind == NC_LETTER)
		{
			length += 1 + (separator[0] != '\0');
			if (length > max_length)
				break;
			appendStringInfo(&result, "%s%s", separator,
							 character_string(character));
			separator = "";
		}
		else if (length == 0)
			continue;
		else if (kind == NC_SEPARATOR)
			separator = character_string(character);
		else if (nc_is_white_space(character.code))
			separator = spelling->separator;
	}
	return result.data;
}

/*
 * Spells a name with the allowed characters.  Punctuation is dropped.  But a
 * name that would lose a letter is no longer the person's, and comes back
 * empty.
 */
char *
nc_respell(const NcSpelling *spelling, const char *name)
{
	NcName letters = nc_name_of_string(name);

	if (spelling->rules != NULL)
		letters = nc_respell_letters(spelling->rules, spelling->zero, letters);
	return tidy(spelling, letters, PG_INT32_MAX);
}

/* Where the number at the end starts, with its separator.  "12" has none. */
static int
start_of_number(const NcSpelling *spelling, const char *name)
{
	NcName rest = nc_name_of_string(name);
	const char *end = name + rest.length;
	NcCharacter character;

	while (nc_next_character(&rest, &character))
	{
		if (nc_code_digit_value(character.code) < 0 &&
			classify(spelling->rules, character.code) == NC_LETTER)
			end = rest.bytes;
	}
	return (int) (end - name);
}

/* "bob_12" gives "bob", and "12" gives "12". */
char *
nc_without_number(const NcSpelling *spelling, const char *name)
{
	return pnstrdup(name, start_of_number(spelling, name));
}

/* Cuts a respelled name to length.  The number at its end stays if it can. */
char *
nc_shorten(const NcSpelling *spelling, const char *name, int max_length)
{
	NcName head = {name, start_of_number(spelling, name)};
	const char *number = name + head.length;
	int room = max_length - nc_count_characters(nc_name_of_string(number));

	if (room < 1)
		return tidy(spelling, nc_name_of_string(name), max_length);
	return psprintf("%s%s", tidy(spelling, head, room), number);
}

/* Splits a name at its separators, and between letters and digits. */
List *
nc_split_parts(const NcSpelling *spelling, const char *name)
{
	NcName rest = nc_name_of_string(name);
	bool after_separator = true;
	bool after_digit = false;
	NcCharacter character;
	List *parts = NIL;

	while (nc_next_character(&rest, &character))
	{
		bool digit = nc_code_digit_value(character.code) >= 0;

		if (classify(spelling->rules, character.code) == NC_SEPARATOR)
		{
			after_separator = true;
			continue;
		}
		if (after_separator || digit != after_digit)
			parts = lappend(parts, "");
		llast(parts) = psprintf("%s%s", (char *) llast(parts),
								character_string(character));
		after_separator = false;
		after_digit = digit;
	}
	return parts;
}

/* The name's own first separator, or else the underscore, or else any. */
static void
choose_separators(NcSpelling *spelling, NcName name)
{
	const char *allowed = spelling->rules != NULL ?
							  spelling->rules->separators :
							  USUAL_SEPARATORS;
	NcName rest = nc_name_of_string(allowed);
	NcCharacter character;

	while (nc_next_character(&rest, &character))
		spelling->separators =
			lappend(spelling->separators, character_string(character));

	spelling->separator =
		spelling->separators != NIL ? linitial(spelling->separators) : "";
	if (strchr(allowed, '_') != NULL)
		spelling->separator = "_";
	while (nc_next_character(&name, &character))
	{
		if (classify(spelling->rules, character.code) == NC_SEPARATOR)
		{
			spelling->separator = character_string(character);
			break;
		}
	}
}

/* Outside UTF8, a code point need not have a character. */
static List *
append_letters(List *letters, const NcRules *rules, NcCodeRange range)
{
	pg_wchar last = Min(range.last, range.first + MAX_STAND_INS - 1);
	NcCharacter character;

	for (pg_wchar code = range.first; code <= last; code++)
	{
		if (classify(rules, code) == NC_LETTER &&
			nc_character_of(code, &character))
			letters = lappend(letters, character_string(character));
	}
	return letters;
}

/* Takes the allowed digits of the script with this zero, if there are any. */
static bool
try_digits(NcSpelling *spelling, pg_wchar zero)
{
	spelling->digits =
		append_letters(NIL, spelling->rules, (NcCodeRange){zero, zero + 9});
	spelling->zero = spelling->digits != NIL ? zero : 0;
	return spelling->digits != NIL;
}

/* Digits like the name's own, or else the alphabet's, or else its letters. */
static void
choose_digits(NcSpelling *spelling, NcName name)
{
	const NcRules *rules = spelling->rules;
	NcCharacter character;

	for (NcName rest = name; nc_next_character(&rest, &character);)
	{
		int value = nc_code_digit_value(character.code);

		if (value >= 0 && try_digits(spelling, character.code - value))
			return;
	}
	for (pg_wchar zero = '0'; zero != 0; zero = nc_code_next_zero(zero))
	{
		if (try_digits(spelling, zero))
			return;
	}

	for (int i = 0; rules != NULL && i < rules->nranges; i++)
		spelling->digits =
			append_letters(spelling->digits, rules, rules->ranges[i]);
	while (nc_next_character(&name, &character))
	{
		if (classify(rules, character.code) == NC_LETTER)
			spelling->digits =
				lappend(spelling->digits, character_string(character));
	}
}

NcSpelling
nc_spelling_for(const NcRules *rules, NcName name)
{
	NcSpelling spelling = {rules};

	choose_separators(&spelling, name);
	choose_digits(&spelling, name);
	return spelling;
}
