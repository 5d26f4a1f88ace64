/*
 * suggest.c
 *		Candidates for free names near one that is not free.
 *
 * Candidates are the name respelled, rearranged, or with a number added.  We
 * add no words: any word would be foreign to most names, and "its_paypal" or
 * "paypal_online" reads as the taken account's own.
 *
 * The numbers are random, so that two people are seldom offered the same name.
 * They grow longer as candidates fail, so that a crowded name needs few more
 * attempts than a rare one.
 */
#include "core/suggest.h"

#define MAX_SUGGESTIONS 100
#define MAX_TRIES(count) (60 + 6 * (count))
#define MAX_STEM_CHARACTERS 64
#define FAILURES_PER_DIGIT 3
#define MAX_DIGITS 9

/* Letters this near to the name's own stand in for missing digits. */
#define STAND_IN_REACH 26

/* Slang and hate symbols, and the numbers in the names of services. */
static const char *const loaded_numbers[] = {
	"14", "18", "69", "88", "420", "666", "24", "247", "360", "365", "911"};

typedef struct Suggester
{
	const NcSuggestFor *site;
	NcSpelling spelling;
	NcVetter vetter; /* has the stem */
	NcCodes digits;	 /* from the lowest up, or else letters to stand in */
	NcVector worded; /* the candidates with no number added, best first */
	int next_worded;
	int failures;		  /* numbered candidates that could not be offered */
	bool separators_work; /* one was offered with the stem's own separators */
	NcVector tried;		  /* candidates, and numbers */
} Suggester;

static int
length_of(const char *name)
{
	return nc_count_characters(nc_name_of_string(name));
}

static const char *
concatenate(const char *a, const char *b, const char *c)
{
	const char *parts[] = {a, b, c};

	return nc_join_parts((NcVector){(void **) parts, 3, 3}, "");
}

/* Adds a candidate, unless it is too long.  Cut short, it would look wrong. */
static void
add_worded(Suggester *suggester, const char *name, const char *number)
{
	name = concatenate(name, number, "");
	if (name[0] != '\0' && length_of(name) <= suggester->site->max_length)
		nc_vector_append(&suggester->worded, name);
}

static const char *
initial_of(const char *word)
{
	NcName rest = nc_name_of_string(word);

	nc_take_code(&rest, false);
	return nc_string_of((NcName){word, (int) (rest.bytes - word)});
}

/* True if a word is in a script that shortens names to their first letters. */
static bool
has_initial(const char *word)
{
	NcName rest = nc_name_of_string(word);
	NcTraits first = nc_code_traits(nc_take_code(&rest, false));

	return (first.flags & NC_IS_LETTER) &&
		   (first.scripts & (NC_LATIN | NC_GREEK | NC_CYRILLIC));
}

/* Splits a name where it has this separator. */
static NcVector
split_at(const char *name, const char *separator)
{
	NcVector words = {0};
	const char *end;

	for (; separator[0] != '\0' && (end = strstr(name, separator)) != NULL;
		 name = end + strlen(separator))
		nc_vector_append(&words,
						 nc_string_of((NcName){name, (int) (end - name)}));
	nc_vector_append(&words, name);
	return words;
}

/*
 * From john.smith: johnsmith, j.smith, john.s, smith.john and john_smith.  A
 * trailing number stays where it is.
 */
static void
add_rearrangements(Suggester *suggester, const char *stem)
{
	NcVector separators = suggester->spelling.separators;
	const char *separator = suggester->spelling.separator;
	const char *bare = nc_without_number(&suggester->spelling, stem);
	const char *number = stem + strlen(bare);
	NcVector words = split_at(bare, separator);
	const char *first = words.items[0];
	const char *last = words.items[words.length - 1];

	if (words.length < 2)
		return;
	add_worded(suggester, nc_join_parts(words, ""), number);

	/* Leave out the middle, as in "maria_de_la_cruz". */
	if (words.length > 2)
		add_worded(suggester, concatenate(first, separator, last), number);
	if (length_of(first) > 1 && length_of(last) > 1)
	{
		if (has_initial(first) && has_initial(last))
		{
			add_worded(suggester,
					   concatenate(initial_of(first), separator, last), number);
			add_worded(suggester,
					   concatenate(first, separator, initial_of(last)), number);
		}
		if (words.length == 2)
			add_worded(suggester, concatenate(last, separator, first), number);
	}
	for (int i = 0; i < separators.length; i++)
	{
		if (nc_code_in(*(char *) separators.items[i], NC_USUAL_SEPARATORS))
			add_worded(suggester, nc_join_parts(words, separators.items[i]),
					   number);
	}
}

/*
 * Mends what the rules refuse in a stem's structure: drops a stray mark or
 * joiner, and moves a right-to-left name's leading number to its end.
 */
static const char *
mend_structure(const NcSpelling *spelling, const char *stem)
{
	for (int tries = 0; spelling->rules != NULL && tries < MAX_STEM_CHARACTERS;
		 tries++)
	{
		NcVerdict verdict =
			nc_rules_judge(spelling->rules, nc_name_of_string(stem), false);
		NcName offender = verdict.character.text;
		const char *moved = "";

		if (verdict.flaw == NC_FLAW_RTL_EDGE && offender.bytes == stem)
			moved = nc_string_of(offender);
		else if (verdict.reason != NC_BAD_CHARACTER ||
				 verdict.flaw == NC_FLAW_NOT_NFC)
			break;
		stem = concatenate(
			nc_string_of((NcName){stem, (int) (offender.bytes - stem)}),
			offender.bytes + offender.length, moved);
		stem = nc_spell(spelling, nc_name_of_string(stem), INT32_MAX);
	}
	return stem;
}

static void
add_digit(Suggester *suggester, NcCode code)
{
	const NcRules *rules = suggester->site->rules;
	NcCharacter character;

	if ((rules == NULL || nc_rules_classify(rules, code) == NC_LETTER) &&
		(code < NC_ASCII_CODES || nc_character_of(code, &character)))
		nc_codes_append(&suggester->digits, &code, 1);
}

/*
 * Lists the digits.  With none, letters stand in for them: the neighbours of
 * the stem's last letter, in its script and case.
 */
static void
list_digits(Suggester *suggester, const char *stem)
{
	NcCode zero = suggester->spelling.zero;
	NcCodes codes = nc_decode(nc_name_of_string(stem));
	NcCode last = 0;

	for (NcCode code = zero; zero != 0 && code <= zero + 9; code++)
		add_digit(suggester, code);
	for (int i = 0; zero == 0 && i < codes.length; i++)
	{
		if (nc_code_traits(codes.codes[i]).flags & NC_IS_LETTER)
			last = codes.codes[i];
	}
	for (NcCode code = last - STAND_IN_REACH;
		 last != 0 && code <= last + STAND_IN_REACH; code++)
	{
		if ((nc_code_traits(code).flags & NC_IS_LETTER) &&
			nc_code_scripts(code) == nc_code_scripts(last) &&
			(nc_code_lower_twin(code) == code) ==
				(nc_code_lower_twin(last) == last))
			add_digit(suggester, code);
	}
}

/*
 * Chooses the stem, and the candidates that need no number.  Returns false if
 * nothing may be built on the name.
 */
static bool
prepare(Suggester *suggester, NcName name)
{
	const NcSuggestFor *site = suggester->site;
	NcSpelling *spelling = &suggester->spelling;
	NcName respelled = nc_respell(site->rules, name, site->language);
	const char *stem;

	nc_choose_separators(spelling, respelled);
	nc_choose_digits(spelling, respelled, site->language);
	stem = nc_spell(spelling, respelled,
					NC_MIN(site->max_length, MAX_STEM_CHARACTERS));
	stem = mend_structure(spelling, stem);
	if (stem[0] == '\0' || nc_is_forbidden_stem(&suggester->vetter, stem))
		return false;
	suggester->vetter.stem = nc_without_claims(&suggester->vetter, stem);
	if (suggester->vetter.stem != stem &&
		nc_is_forbidden_stem(&suggester->vetter, suggester->vetter.stem))
		return false;

	stem = suggester->vetter.stem;
	list_digits(suggester, stem);
	add_worded(suggester, stem, "");
	respelled = nc_respell_by_custom(site->rules, nc_name_of_string(stem),
									 site->language);
	if (respelled.length > 0 &&
		!nc_is_forbidden_stem(&suggester->vetter, respelled.bytes))
		add_worded(suggester, respelled.bytes, "");
	add_rearrangements(suggester, stem);
	return true;
}

/* True for a number, in ASCII digits, that nobody should be handed. */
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
	const NcSuggestFor *site = suggester->site;
	NcCode zero = suggester->spelling.zero;
	NcCodes digits = suggester->digits;
	NcBuffer number = {0};
	NcBuffer value = {0};

	for (int i = 0; i < length && digits.length > 0; i++)
	{
		int lowest = i == 0 && digits.codes[0] == zero && digits.length > 1;
		NcCode digit =
			digits.codes[lowest +
						 site->random_below(site->arg, digits.length - lowest)];

		nc_append_code(&number, digit);
		nc_buffer_append_byte(&value, (char) ('0' + (digit - zero) % 10));
	}
	nc_buffer_finish(&number);
	return (zero != 0 ? is_loaded(nc_buffer_finish(&value).bytes) :
						nc_is_claim(number.bytes)) ?
			   NULL :
			   number.bytes;
}

static bool
ends_in_digit(const char *name)
{
	NcName rest = nc_name_of_string(name);
	NcCharacter last = {0};

	while (rest.length > 0)
		nc_next_character(&rest, &last);
	return nc_code_traits(last.code).flags & NC_IS_DIGIT;
}

/* Records a string, and returns false if it has been tried before. */
static bool
is_new(Suggester *suggester, const char *string)
{
	for (int i = 0; i < suggester->tried.length; i++)
	{
		if (strcmp(suggester->tried.items[i], string) == 0)
			return false;
	}
	nc_vector_append(&suggester->tried, string);
	return true;
}

/*
 * Returns a stem with a new random number, or NULL.  If they do not both fit,
 * the stem is shortened.  The separator comes between them if "apart" asks for
 * it, or if the number would otherwise run into the stem.
 */
static const char *
with_number(Suggester *suggester, const char *stem, const char *separator,
			bool apart)
{
	const NcSuggestFor *site = suggester->site;
	const NcSpelling *spelling = &suggester->spelling;
	int stem_length = length_of(stem);
	int digits =
		NC_MIN(2 + suggester->failures / FAILURES_PER_DIGIT, MAX_DIGITS);
	const char *number;
	int room;

	if (site->rules != NULL)
		digits = NC_MAX(digits, site->rules->min_length - stem_length);
	digits = NC_MIN(digits, site->max_length - 1);
	number = random_number(suggester, digits);
	if (number == NULL || !is_new(suggester, number))
		return NULL;

	room = site->max_length - digits;
	apart = ends_in_digit(stem) ?
				room > 1 :
				(apart || spelling->zero == 0) && stem_length < room;
	if (!apart)
		separator = "";
	room -= length_of(separator);
	if (stem_length > room)
	{
		stem = nc_spell(spelling, nc_name_of_string(stem), room);
		if (stem[0] == '\0' || nc_is_forbidden_stem(&suggester->vetter, stem))
			return NULL;
	}
	return concatenate(stem, separator, number);
}

static bool
may_offer(Suggester *suggester, const char *name)
{
	return name != NULL && is_new(suggester, name) &&
		   nc_is_worth_offering(&suggester->vetter, name);
}

/*
 * Returns the next name to offer, or NULL if this attempt yields none.  Words
 * and numbers alternate, but words come first if there are no digits.
 */
static const char *
next_suggestion(Suggester *suggester, int attempt)
{
	const NcSpelling *spelling = &suggester->spelling;
	const char *stem = suggester->vetter.stem;
	const char *separator = spelling->separator;
	const char *name;

	while (suggester->next_worded < suggester->worded.length &&
		   (attempt % 2 == 0 || spelling->zero == 0))
	{
		name = suggester->worded.items[suggester->next_worded++];
		if (may_offer(suggester, name))
			return name;
	}

	/* If all numbers fail, a pattern or a constraint may forbid separators. */
	if (!suggester->separators_work && suggester->failures % 3 == 2)
	{
		stem = nc_join_parts(nc_split_parts(spelling, stem), "");
		separator = "";
	}
	name = with_number(suggester, stem, separator, attempt % 4 >= 2);
	if (!may_offer(suggester, name))
	{
		suggester->failures++;
		return NULL;
	}
	suggester->separators_work |= stem == suggester->vetter.stem;
	return name;
}

void
nc_require_suggestion_count(int64_t count)
{
	if (count < 0 || count > MAX_SUGGESTIONS)
		nc_host_raise(
			NC_INVALID_ARGUMENT,
			nc_sprintf("cannot make %lld suggestions", (long long) count),
			"Ask for between 0 and " NC_SPELL(MAX_SUGGESTIONS) ".");
}

/* Returns up to "count" names, as C strings, that are free and near "typed". */
NcVector
nc_suggest(const NcSuggestFor *site, NcName typed, int count)
{
	Suggester suggester = {.site = site, .spelling = {.rules = site->rules}};
	NcVector found = {0};
	char *at_sign;
	char *name;

	typed = nc_clip(typed, NC_MAX_NFC_BYTES);
	name = nc_string_of(nc_normalize(site->rules, typed));
	at_sign = name[0] != '@' ? strchr(name, '@') : NULL;

	/* Any address but the one that was typed is somebody else's. */
	if (nc_is_for_addresses(site, name))
	{
		if (count > 0 && at_sign != NULL && at_sign[1] != '\0' &&
			!nc_name_equal(typed, nc_name_of_string(name)) &&
			site->check(site->arg, nc_name_of_string(name)).reason ==
				NC_AVAILABLE)
			nc_vector_append(&found, name);
		return found;
	}

	/* People type their e-mail address into this field. */
	if (at_sign != NULL)
		*at_sign = '\0';

	suggester.vetter =
		(NcVetter){.site = site, .spelling = &suggester.spelling};
	nc_vector_append(&suggester.tried, nc_string_of(typed));
	if (!prepare(&suggester, nc_name_of_string(name)))
		return found;
	for (int attempt = 0; attempt < MAX_TRIES(count) && found.length < count;
		 attempt++)
	{
		const char *suggestion = next_suggestion(&suggester, attempt);

		nc_host_check_interrupts();
		if (suggestion != NULL)
			nc_vector_append(&found, suggestion);
	}
	return found;
}
