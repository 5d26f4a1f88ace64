/*
 * suggest.c
 *		Candidates for free names near one that is not free.
 *
 * Candidates are the name rearranged, or with a small word or a number added.
 * The numbers are random, so that two people are seldom offered the same name.
 * They grow longer as candidates fail, so that a crowded name needs few more
 * attempts than a rare one.
 */
#include "core/suggest.h"

#define MAX_TRIES(count) (60 + 6 * (count))
#define MAX_STEM_CHARACTERS 64
#define FAILURES_PER_DIGIT 3
#define MAX_DIGITS 9
#define USUAL_SEPARATORS "._-"

/* At most this many letters of each range stand in for missing digits. */
#define MAX_STAND_INS 26

/* Prefixes and suffixes.  None may suggest that the account is official. */
static const char *const affixes[][2] = {
	{"its ", ""},  {"", " here"}, {"hey ", ""},	  {"", " online"},
	{"just ", ""}, {"", " now"},  {"hello ", ""}, {"", " again"},
};

/* Slang and hate symbols, which nobody should be handed. */
static const char *const loaded_numbers[] = {"14", "18",  "69",
											 "88", "420", "666"};

typedef struct Suggester
{
	NcSpelling *spelling;
	const NcVetter *vetter;
	int min_length;
	int max_length;
	const char *stem; /* the name, respelled; empty if nothing is to be built */
	NcVector worded;  /* the candidates with no number added, best first */
	int next_worded;
	int failures; /* candidates that could not be offered */
	NcVector tried;
} Suggester;

/* Like nc_rules_classify(), with defaults for a namespace without rules. */
static NcClass
classify(const NcRules *rules, NcCode code)
{
	if (rules != NULL)
		return nc_rules_classify(rules, code);
	if (code < ' ' || nc_is_white_space(code))
		return NC_FOREIGN;
	return nc_code_in(code, USUAL_SEPARATORS) ? NC_SEPARATOR : NC_LETTER;
}

/*
 * Keeps at most max_length allowed characters, with single separators between
 * them.  A space becomes a separator, and other foreign characters are dropped.
 */
static const char *
tidy(const NcSpelling *spelling, NcName rest, int max_length)
{
	const char *separator = "";
	NcCharacter character;
	NcBuffer result = {0};
	int length = 0;

	while (nc_next_character(&rest, &character))
	{
		NcClass kind = classify(spelling->rules, character.code);

		if (kind == NC_LETTER)
		{
			length += 1 + (separator[0] != '\0');
			if (length > max_length)
				break;
			nc_buffer_append(&result, nc_name_of_string(separator));
			nc_buffer_append(&result, character.text);
			separator = "";
		}
		else if (length == 0)
			continue;
		else if (kind == NC_SEPARATOR)
			separator = nc_string_of(character.text);
		else if (nc_is_white_space(character.code))
			separator = spelling->separator;
	}
	return nc_buffer_finish(&result).bytes;
}

/*
 * Spells a name with the allowed characters, dropping foreign punctuation.
 * Returns an empty string if a letter would be lost, since the result would no
 * longer be the person's name.
 */
static const char *
respell(const NcSpelling *spelling, const char *name)
{
	NcName letters = nc_name_of_string(name);

	if (spelling->rules != NULL)
		letters = nc_respell_letters(spelling->rules, spelling->zero, letters);
	return tidy(spelling, letters, INT32_MAX);
}

/*
 * Returns the offset of a name's trailing number, including the separator
 * before it.  A name that is only a number has none.
 */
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

/* Strips a trailing number: "bob_12" gives "bob", but "12" gives "12". */
const char *
nc_without_number(const NcSpelling *spelling, const char *name)
{
	return nc_string_of((NcName){name, start_of_number(spelling, name)});
}

/* Cuts a respelled name to length, keeping its trailing number if it fits. */
static const char *
shorten(const NcSpelling *spelling, const char *name, int max_length)
{
	NcName head = {name, start_of_number(spelling, name)};
	const char *number = name + head.length;
	int room = max_length - nc_count_characters(nc_name_of_string(number));

	if (room < 1)
		return tidy(spelling, nc_name_of_string(name), max_length);
	return nc_sprintf("%s%s", tidy(spelling, head, room), number);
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
		bool digit = nc_code_digit_value(character.code) >= 0;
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

/* Prefers the name's own first separator, then the underscore, then any. */
static void
choose_separators(NcSpelling *spelling, NcName name)
{
	const char *allowed = spelling->rules != NULL ?
							  spelling->rules->separators :
							  USUAL_SEPARATORS;
	NcName rest = nc_name_of_string(allowed);
	NcCharacter character;

	while (nc_next_character(&rest, &character))
		nc_vector_append(&spelling->separators, nc_string_of(character.text));

	spelling->separator =
		spelling->separators.length > 0 ? spelling->separators.items[0] : "";
	if (strchr(allowed, '_') != NULL)
		spelling->separator = "_";
	while (nc_next_character(&name, &character))
	{
		if (classify(spelling->rules, character.code) == NC_SEPARATOR)
		{
			spelling->separator = nc_string_of(character.text);
			break;
		}
	}
}

/* Adds the characters of a range that are allowed and in the encoding. */
static void
add_digits(NcSpelling *spelling, NcCodeRange range)
{
	NcCode last = NC_MIN(range.last, range.first + MAX_STAND_INS - 1);
	NcCharacter character;

	for (NcCode code = range.first; code <= last; code++)
	{
		if (classify(spelling->rules, code) == NC_LETTER &&
			nc_character_of(code, &character))
			nc_vector_append(&spelling->digits, nc_string_of(character.text));
	}
}

/* Takes the allowed digits of the script with this zero, if there are any. */
static bool
try_digits(NcSpelling *spelling, NcCode zero)
{
	add_digits(spelling, (NcCodeRange){zero, zero + 9});
	spelling->zero = spelling->digits.length > 0 ? zero : 0;
	return spelling->digits.length > 0;
}

/*
 * Prefers digits of the same script as the name's own, then any that the
 * alphabet has.  With none, letters stand in for them.
 */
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
	for (NcCode zero = '0'; zero != 0; zero = nc_code_next_zero(zero))
	{
		if (try_digits(spelling, zero))
			return;
	}

	for (int i = 0; rules != NULL && i < rules->nranges; i++)
		add_digits(spelling, rules->ranges[i]);
	while (nc_next_character(&name, &character))
	{
		if (classify(rules, character.code) == NC_LETTER)
			nc_vector_append(&spelling->digits, nc_string_of(character.text));
	}
}

static int
length_of(const char *name)
{
	return nc_count_characters(nc_name_of_string(name));
}

/*
 * Adds a candidate, unless respelling drops characters from it or it is too
 * long.  A word that is cut short would look like a mistake.
 */
static void
add_worded(Suggester *suggester, const char *name)
{
	const char *respelled = respell(suggester->spelling, name);
	int spaces =
		suggester->spelling->separators.length == 0 && strchr(name, ' ');

	if (length_of(respelled) == length_of(name) - spaces &&
		length_of(respelled) <= suggester->max_length)
		nc_vector_append(&suggester->worded, respelled);
}

/* From john.smith: johnsmith, john_smith, smith.john, j.smith. */
static void
add_rearrangements(Suggester *suggester, const char *name)
{
	NcVector separators = suggester->spelling->separators;
	const char *separator = suggester->spelling->separator;
	const char *split = separator[0] != '\0' ? strstr(name, separator) : NULL;
	NcName rest = nc_name_of_string(name);
	NcCharacter initial;
	const char *first;
	const char *last;

	if (split == NULL || !nc_next_character(&rest, &initial))
		return;

	first = nc_string_of((NcName){name, (int) (split - name)});
	last = split + strlen(separator);
	add_worded(suggester, nc_sprintf("%s%s", first, last));
	for (int i = 0; i < separators.length; i++)
		add_worded(suggester, nc_sprintf("%s%s%s", first,
										 (char *) separators.items[i], last));
	add_worded(suggester, nc_sprintf("%s %s", last, first));
	add_worded(suggester,
			   nc_sprintf("%s %s", nc_string_of(initial.text), last));
}

static void
add_affixes(Suggester *suggester)
{
	int start = suggester->vetter->random_below(NC_LENGTHOF(affixes));

	for (int i = 0; i < NC_LENGTHOF(affixes); i++)
	{
		const char *const *affix = affixes[(start + i) % NC_LENGTHOF(affixes)];

		add_worded(suggester,
				   nc_sprintf("%s%s%s", affix[0], suggester->stem, affix[1]));
	}
}

/* Chooses the stem, and the candidates that need no number. */
static void
prepare(Suggester *suggester, NcName typed)
{
	const NcVetter *vetter = suggester->vetter;
	NcSpelling *spelling = suggester->spelling;
	const char *stem;
	char *at_sign;
	char *name;

	typed = nc_clip(typed, NC_MAX_NFC_BYTES);
	nc_vector_append(&suggester->tried, nc_string_of(typed));
	name = nc_string_of(nc_normalize(spelling->rules, typed));
	at_sign = name[0] != '@' ? strchr(name, '@') : NULL;

	/* Any address but the one that was typed is somebody else's. */
	if (vetter->is_for_addresses(vetter->arg, name, at_sign != NULL))
	{
		if (at_sign != NULL && at_sign[1] != '\0')
			nc_vector_append(&suggester->worded, name);
		return;
	}

	/* People type their e-mail address into this field. */
	if (at_sign != NULL)
		*at_sign = '\0';

	choose_separators(spelling, nc_name_of_string(name));
	choose_digits(spelling, nc_name_of_string(name));
	stem = shorten(spelling, respell(spelling, name),
				   NC_MIN(suggester->max_length, MAX_STEM_CHARACTERS));
	if (stem[0] == '\0' || vetter->is_forbidden_stem(vetter->arg, stem))
		return;

	suggester->stem = stem;
	add_worded(suggester, stem);
	add_rearrangements(suggester, stem);
	if (nc_is_ascii(nc_name_of_string(stem)))
		add_affixes(suggester);
}

static bool
is_loaded(const char *number)
{
	for (int i = 0; i < NC_LENGTHOF(loaded_numbers); i++)
	{
		if (strcmp(number, loaded_numbers[i]) == 0)
			return true;
	}
	return strstr(number, "1488") != NULL;
}

/* Returns a number with no leading zero, or NULL if it came out loaded. */
static const char *
random_number(const Suggester *suggester, int length)
{
	NcVector digits = suggester->spelling->digits;
	NcBuffer number = {0};

	for (int i = 0; i < length && digits.length > 0; i++)
	{
		int lowest = i == 0 && digits.length > 1;
		int digit =
			lowest + suggester->vetter->random_below(digits.length - lowest);

		nc_buffer_append(&number, nc_name_of_string(digits.items[digit]));
	}
	return is_loaded(nc_buffer_finish(&number).bytes) ? NULL : number.bytes;
}

static bool
ends_in_digit(const char *name)
{
	NcName rest = nc_name_of_string(name);
	NcCharacter last = {0};

	while (rest.length > 0)
		nc_next_character(&rest, &last);
	return nc_code_digit_value(last.code) >= 0;
}

/*
 * Returns the stem with a random number, or NULL.  If they do not both fit, the
 * stem is shortened.  A separator comes between them if "apart" asks for one,
 * or the stem ends in a digit.
 */
static const char *
with_number(const Suggester *suggester, bool apart)
{
	const NcSpelling *spelling = suggester->spelling;
	int stem_length = length_of(suggester->stem);
	int digits =
		NC_MIN(2 + suggester->failures / FAILURES_PER_DIGIT, MAX_DIGITS);
	const char *separator;
	const char *number;
	const char *stem;
	int room;

	digits = NC_MAX(digits, suggester->min_length - stem_length);
	digits = NC_MIN(digits, suggester->max_length - 1);
	number = random_number(suggester, digits);
	if (number == NULL)
		return NULL;

	room = suggester->max_length - digits;
	apart =
		ends_in_digit(suggester->stem) ? room > 1 : apart && stem_length < room;
	separator = apart ? spelling->separator : "";
	stem = shorten(spelling, suggester->stem, room - length_of(separator));
	if (strcmp(stem, suggester->stem) != 0 &&
		suggester->vetter->is_forbidden_stem(suggester->vetter->arg, stem))
		return NULL;
	return nc_sprintf("%s%s%s", stem, separator, number);
}

/* Records a candidate, and returns false if it has been tried before. */
static bool
is_new(Suggester *suggester, const char *name)
{
	for (int i = 0; i < suggester->tried.length; i++)
	{
		if (strcmp(suggester->tried.items[i], name) == 0)
			return false;
	}
	nc_vector_append(&suggester->tried, name);
	return true;
}

/*
 * Returns the next candidate, or NULL if this attempt yields none.  Words and
 * numbers alternate, but words come first if the alphabet has no digits.
 */
static const char *
next_candidate(Suggester *suggester, int attempt)
{
	const char *name;

	while (suggester->next_worded < suggester->worded.length &&
		   (attempt % 2 == 0 || suggester->spelling->zero == 0))
	{
		name = suggester->worded.items[suggester->next_worded++];
		if (is_new(suggester, name))
			return name;
	}

	if (suggester->stem[0] == '\0')
		return NULL;
	name = with_number(suggester, attempt % 4 == 3);
	return name != NULL && is_new(suggester, name) ? name : NULL;
}

/*
 * Returns up to "count" names that the vetter accepts.  "spelling" must have
 * only its rules set.  We fill in the rest before asking about any stem or
 * candidate, so that the vetter can use it too.
 */
NcVector
nc_suggest(NcSpelling *spelling, const NcVetter *vetter, NcName typed,
		   int max_length, int count)
{
	Suggester suggester = {
		.spelling = spelling,
		.vetter = vetter,
		.min_length = spelling->rules != NULL ? spelling->rules->min_length : 1,
		.max_length = max_length,
		.stem = ""};
	NcVector found = {0};

	prepare(&suggester, typed);
	for (int attempt = 0; attempt < MAX_TRIES(count) && found.length < count;
		 attempt++)
	{
		const char *name = next_candidate(&suggester, attempt);

		nc_host_check_interrupts();
		if (name != NULL &&
			vetter->is_worth_offering(vetter->arg, suggester.stem, name))
			nc_vector_append(&found, name);
		else
			suggester.failures++;
	}
	return found;
}
