/*
 * spelling.c
 *		The separators and digits of a suggestion, and the parts between them.
 */
#include "core/suggest.h"

#define PERSIAN_ZERO 0x6F0

/* Like nc_rules_classify(), with defaults for a namespace without rules. */
static NcClass
classify(const NcRules *rules, NcCode code)
{
	NcClass kind = NC_LETTER;

	if (rules != NULL)
		kind = nc_rules_classify(rules, code);
	else if (code == ' ' || ((nc_code_traits(code).flags & NC_IS_INVISIBLE) &&
							 !nc_is_joiner(code)))
		kind = NC_FOREIGN;
	return kind == NC_LETTER && code <= '_' &&
				   nc_code_in(code, NC_USUAL_SEPARATORS) ?
			   NC_SEPARATOR :
			   kind;
}

static bool
is_digit(NcCode code)
{
	return nc_code_traits(code).flags & NC_IS_DIGIT;
}

/* False for the separators that belong inside a word, as in "O'Brien". */
static bool
is_between_words(const NcRules *rules, NcCode code)
{
	return classify(rules, code) == NC_SEPARATOR && code != '\'' &&
		   code != U'’' && !nc_is_joiner(code);
}

/* Prefers the name's own first separator, then the usual ones, then any. */
void
nc_choose_separators(NcSpelling *spelling, NcName name)
{
	const NcRules *rules = spelling->rules;
	NcName others = nc_name_of_string(rules != NULL ? rules->separators : "");
	NcCharacter character;

	for (const char *usual = NC_USUAL_SEPARATORS; *usual != '\0'; usual++)
	{
		if (classify(rules, *usual) == NC_SEPARATOR)
			nc_vector_append(&spelling->separators,
							 nc_string_of((NcName){usual, 1}));
	}
	spelling->separator =
		spelling->separators.length > 0 ? spelling->separators.items[0] : "";
	while (nc_next_character(&others, &character))
	{
		if (nc_code_in(character.code, NC_USUAL_SEPARATORS))
			continue;
		nc_vector_append(&spelling->separators, nc_string_of(character.text));
		if (spelling->separator[0] == '\0' &&
			is_between_words(rules, character.code))
			spelling->separator = nc_string_of(character.text);
	}

	while (nc_next_character(&name, &character))
	{
		if (is_between_words(rules, character.code))
		{
			spelling->separator = nc_string_of(character.text);
			break;
		}
	}
}

/* Takes the digits with this zero, if some are allowed and suit the scripts. */
static bool
try_digits(NcSpelling *spelling, NcCode zero, NcScripts scripts)
{
	NcCharacter character;

	if (zero != '0' && (nc_code_scripts(zero) & scripts) == 0)
		return false;
	for (NcCode code = zero; code <= zero + 9 && spelling->zero == 0; code++)
	{
		if (classify(spelling->rules, code) == NC_LETTER &&
			nc_character_of(code, &character))
			spelling->zero = zero;
	}
	return spelling->zero != 0;
}

/* Likewise, for the digits of which this character is one, if it is a digit. */
static bool
try_digits_of(NcSpelling *spelling, NcCode code, NcScripts scripts)
{
	return is_digit(code) &&
		   try_digits(spelling, code - nc_code_digit_value(code), scripts);
}

/*
 * True if a name in the Arabic script is likely to take the eastern digits of
 * Persian and Urdu.  Their own letters tell, or else the person's language.
 */
static bool
takes_eastern_digits(NcName name, const char *language)
{
	static const char *const languages[] = {"ar", "fa", "ur", "ps"};
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		if (character.code == U'ة' || character.code == U'ك' ||
			character.code == U'ي')
			return false;
		if (nc_code_between(character.code, U'ٹ', U'ے'))
			return true;
	}
	return nc_choose_language(language, languages, NC_LENGTHOF(languages)) > 0;
}

/*
 * Chooses the digits for a respelled name.  We prefer those that it has, then
 * those of its language or its script, then ASCII's, then any that are listed.
 */
void
nc_choose_digits(NcSpelling *spelling, NcName name, const char *language)
{
	/* Zeros.  Other scripts have digits too, but now write with ASCII's. */
	static const NcCode in_daily_use[] = U"\u0660\u06F0०০૦೦๐໐༠၀០0";
	const NcRules *rules = spelling->rules;
	const NcLanguage *own;
	NcScripts scripts = NC_ALL_SCRIPTS;
	NcCharacter character;

	if (nc_is_ascii(name) && try_digits(spelling, '0', scripts))
		return;
	for (NcName rest = name; nc_next_character(&rest, &character);)
	{
		if (nc_code_traits(character.code).flags & NC_IS_LETTER)
			scripts &= nc_code_scripts(character.code);
	}
	for (NcName rest = name; nc_next_character(&rest, &character);)
	{
		if (try_digits_of(spelling, character.code, scripts))
			return;
	}

	own = rules != NULL ? nc_language_of_name(&rules->languages, name) : NULL;
	if ((own != NULL && try_digits(spelling, own->zero, scripts)) ||
		((scripts & NC_ARABIC) && takes_eastern_digits(name, language) &&
		 try_digits(spelling, PERSIAN_ZERO, scripts)))
		return;
	for (int i = 0; in_daily_use[i] != 0; i++)
	{
		if (try_digits(spelling, in_daily_use[i], scripts))
			return;
	}
	for (int i = 0; rules != NULL && i < rules->nlisted; i++)
	{
		NcCodeRange range = rules->listed[i];

		range.last = NC_MIN(range.last, range.first + NC_MAX_SEARCHED_RANGE);
		for (NcCode code = range.first; code <= range.last; code++)
		{
			if (try_digits_of(spelling, code, scripts))
				return;
		}
	}
}

/*
 * Keeps at most max_length allowed characters, with single separators between
 * them.  A space becomes a separator, digits become the chosen ones, and other
 * foreign characters are dropped.  A letter is not cut off from its marks.
 */
static NcName
tidy(const NcSpelling *spelling, NcName rest, int max_length)
{
	NcName separator = {"", 0};
	NcCharacter character;
	NcBuffer result = {0};
	int last_base = 0;
	int length = 0;

	while (nc_next_character(&rest, &character))
	{
		NcClass kind;
		bool is_attached =
			(nc_code_traits(character.code).flags & NC_IS_MARK) ||
			nc_is_joiner(character.code);

		if (spelling->zero != 0 && character.code - spelling->zero > 9 &&
			is_digit(character.code))
			nc_character_of(spelling->zero +
								nc_code_digit_value(character.code),
							&character);
		kind = classify(spelling->rules, character.code);
		if (kind == NC_LETTER)
		{
			length += 1 + (separator.length > 0);
			if (!is_attached)
				last_base = result.length;
			if (length > max_length)
			{
				result.length = last_base;
				break;
			}
			nc_buffer_append(&result, separator);
			nc_buffer_append(&result, character.text);
			separator.length = 0;
		}
		else if (length == 0)
			continue;
		else if (kind == NC_SEPARATOR && character.code != ' ')
			separator = character.text;
		else if (nc_is_white_space(character.code))
			separator = nc_name_of_string(spelling->separator);
	}
	return nc_buffer_finish(&result);
}

/*
 * Returns the offset of a name's trailing number, including the separator
 * before it.  A name that is only a number has none.
 */
static int
start_of_number(const NcSpelling *spelling, NcName name)
{
	int start = name.length;
	NcCharacter character;

	for (NcName rest = name; nc_next_character(&rest, &character);)
	{
		if (!is_digit(character.code) &&
			classify(spelling->rules, character.code) == NC_LETTER)
			start = name.length - rest.length;
	}
	return start;
}

/* Strips a trailing number: "bob_12" gives "bob", but "12" gives "12". */
const char *
nc_without_number(const NcSpelling *spelling, const char *name)
{
	return nc_string_of(
		(NcName){name, start_of_number(spelling, nc_name_of_string(name))});
}

/*
 * Tidies a name whose letters are allowed, and cuts it to length.  Its trailing
 * number is kept if that fits.
 */
const char *
nc_spell(const NcSpelling *spelling, NcName name, int max_length)
{
	NcBuffer result = {0};
	NcName number;
	int room;

	name = tidy(spelling, name, INT32_MAX);
	if (name.length <= max_length)
		return name.bytes;

	number = nc_name_after(name, start_of_number(spelling, name));
	room = max_length - nc_count_characters(number);
	if (room < 1)
		return tidy(spelling, name, max_length).bytes;
	name.length -= number.length;
	nc_buffer_append(&result, tidy(spelling, name, room));
	nc_buffer_append(&result, number);
	return nc_buffer_finish(&result).bytes;
}

/* Splits a name at its separators, and between letters and digits. */
NcVector
nc_split_parts(const NcSpelling *spelling, const char *name)
{
	NcName rest = nc_name_of_string(name);
	NcName part = {name, 0};
	bool after_digit = false;
	NcCharacter character;
	NcVector parts = {0};

	while (nc_next_character(&rest, &character))
	{
		bool digit = is_digit(character.code);
		bool separator =
			classify(spelling->rules, character.code) == NC_SEPARATOR;

		if (separator || digit != after_digit)
		{
			if (part.length > 0)
				nc_vector_append(&parts, nc_string_of(part));
			part.bytes = separator ? rest.bytes : character.text.bytes;
		}
		part.length = (int) (rest.bytes - part.bytes);
		after_digit = digit;
	}
	if (part.length > 0)
		nc_vector_append(&parts, nc_string_of(part));
	return parts;
}

const char *
nc_join_parts(NcVector parts, const char *separator)
{
	NcBuffer joined = {0};

	for (int i = 0; i < parts.length; i++)
	{
		nc_buffer_append(&joined, nc_name_of_string(i > 0 ? separator : ""));
		nc_buffer_append(&joined, nc_name_of_string(parts.items[i]));
	}
	return nc_buffer_finish(&joined).bytes;
}
