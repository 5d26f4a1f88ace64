/*
 * suggest.c
 *		Generating candidates for free names that are close to a given name.
 *
 * The typed name is first respelled with allowed characters, which gives the
 * "stem".  A candidate is the stem, a rearrangement of its words, or the stem
 * with a number.  We never add a word: any word would be foreign to most names,
 * and "its_paypal" or "paypal_online" looks like the taken account's own name.
 *
 * The numbers are random, so that two people are seldom offered the same name.
 * They get longer as candidates fail, so that a popular name needs only a few
 * more attempts than a rare one.
 */
#include "core/suggest.h"

#define MAX_SUGGESTIONS 100
#define MAX_TRIES(count) (60 + 6 * (count))
#define MAX_STEM_CHARACTERS 64
#define FAILURES_PER_DIGIT 3
#define MAX_DIGITS 9

/* Numbers that are slang or hate symbols, or that suggest a service's name. */
static const char *const loaded_numbers[] = {
	"14", "18", "69", "88", "420", "666", "24", "247", "360", "365", "911"};

/*
 * Adds a candidate to suggester->worded.  "number" is the stem's own trailing
 * number, and may be empty.  A candidate that is too long is dropped, since it
 * would look wrong if it were cut short.
 */
static void
add_worded(NcSuggester *suggester, NcCodes name, NcCodes number)
{
	name = nc_join(name, 0, number);
	if (name.length > 0 && name.length <= suggester->site->max_length)
		nc_vector_append(&suggester->worded, nc_encode(name).bytes);
}

/* True if a word is in a script whose users shorten names to initials. */
static bool
has_initial(NcCodes word)
{
	return nc_code_is(word.codes[0], NC_IS_LETTER) &&
		   (nc_code_scripts(word.codes[0]) &
			(NC_LATIN | NC_GREEK | NC_CYRILLIC));
}

/* Replaces each "old" in a name by "new", or drops it if "new" is 0. */
static NcCodes
replace_separator(NcCodes name, NcCode old, NcCode new)
{
	NcCodes result = {0};

	for (int i = 0; i < name.length; i++)
	{
		if (name.codes[i] != old || new != 0)
			nc_codes_add(&result, name.codes[i] == old ? new : name.codes[i]);
	}
	return result;
}

/*
 * Adds the rearrangements of the stem's words.  From john.smith we make
 * johnsmith, j.smith, john.s, smith.john and john_smith.  A trailing number
 * stays at the end.
 */
static void
add_rearrangements(NcSuggester *suggester)
{
	NcCodes stem = suggester->stem;
	NcCode separator = suggester->separator;
	NcCodes words = nc_without_number(suggester, stem);
	NcCodes number = nc_codes_slice(stem, words.length, stem.length);
	NcCodes first = nc_first_word(words, separator);
	NcCodes last = nc_last_word(words, separator);
	bool has_middle = first.length + 1 + last.length < words.length;

	if (first.length == words.length)
		return;
	add_worded(suggester, replace_separator(words, separator, 0), number);

	/* From "maria_de_la_cruz", make "maria_cruz". */
	if (has_middle)
		add_worded(suggester, nc_join(first, separator, last), number);
	if (first.length > 1 && last.length > 1)
	{
		if (has_initial(first) && has_initial(last))
		{
			add_worded(suggester,
					   nc_join(nc_codes_slice(first, 0, 1), separator, last),
					   number);
			add_worded(suggester,
					   nc_join(first, separator, nc_codes_slice(last, 0, 1)),
					   number);
		}
		if (!has_middle)
			add_worded(suggester, nc_join(last, separator, first), number);
	}
	for (int i = 0; i < suggester->separators.length; i++)
	{
		NcCode other = suggester->separators.codes[i];

		if (nc_code_in(other, NC_USUAL_SEPARATORS))
			add_worded(suggester, replace_separator(words, separator, other),
					   number);
	}
}

/*
 * Repairs the flaws that the rules find in a stem's structure.  A misplaced
 * mark or joiner is dropped, and a right-to-left name's leading number moves to
 * its end.
 */
static NcCodes
mend_structure(const NcSuggester *suggester, NcCodes stem)
{
	const NcRules *rules = suggester->site->rules;

	for (int tries = 0; rules != NULL && tries < MAX_STEM_CHARACTERS; tries++)
	{
		NcName name = nc_encode(stem);
		NcVerdict verdict = nc_rules_judge(rules, name, false);
		const char *offender = verdict.character.text.bytes;
		bool moves = verdict.flaw == NC_FLAW_RTL_EDGE && offender == name.bytes;
		NcCodes before;
		NcCodes after;

		if (!moves && (verdict.reason != NC_BAD_CHARACTER ||
					   verdict.flaw == NC_FLAW_NOT_NFC))
			break;
		before = nc_decode((NcName){name.bytes, (int) (offender - name.bytes)});
		after = nc_codes_slice(stem, before.length + 1, stem.length);
		stem = moves ? nc_join(after, 0, nc_codes_slice(stem, 0, 1)) :
					   nc_join(before, 0, after);
		stem = nc_spell(suggester, stem, INT32_MAX);
	}
	return stem;
}

/*
 * Chooses the stem, and lists the candidates that need no number.  Returns
 * false if no suggestion may be built on this name.
 */
static bool
prepare(NcSuggester *suggester, NcName name)
{
	const NcSuggestFor *site = suggester->site;
	NcCodes stem = nc_respell(site, name);
	NcCodes by_custom;

	nc_choose_spelling(suggester, stem);
	stem = nc_spell(suggester, stem,
					NC_MIN(site->max_length, MAX_STEM_CHARACTERS));
	stem = mend_structure(suggester, stem);
	if (stem.length == 0 || nc_is_forbidden_stem(suggester, stem))
		return false;
	suggester->stem = nc_without_claims(suggester, stem);
	if (suggester->stem.length < stem.length &&
		nc_is_forbidden_stem(suggester, suggester->stem))
		return false;

	suggester->joined_stem = nc_without_separators(suggester, suggester->stem);
	nc_list_digits(suggester);
	add_worded(suggester, suggester->stem, (NcCodes){0});
	by_custom = nc_respell_by_custom(site, suggester->stem);
	if (by_custom.length > 0 && !nc_is_forbidden_stem(suggester, by_custom))
		add_worded(suggester, by_custom, (NcCodes){0});
	add_rearrangements(suggester);
	return true;
}

/*
 * True for a number that nobody should be offered.  If letters stand in for
 * digits, we instead reject those that spell a word in vetting.c's "claims".
 */
static bool
is_loaded(const NcSuggester *suggester, NcCodes number)
{
	char *ascii;

	if (suggester->zero == 0)
		return nc_is_claim(number);
	ascii = nc_alloc(number.length + 1, 1);
	for (int i = 0; i < number.length; i++)
		ascii[i] = (char) ('0' + number.codes[i] - suggester->zero);
	for (int i = 0; i < NC_LENGTHOF(loaded_numbers); i++)
	{
		if (strcmp(ascii, loaded_numbers[i]) == 0)
			return true;
	}
	return strstr(ascii, "1488") != NULL;
}

/* Returns a random number of "length" digits, with no leading zero. */
static NcCodes
random_number(const NcSuggester *suggester, int length)
{
	const NcSuggestFor *site = suggester->site;
	NcCodes digits = suggester->digits;
	NcCodes number = {0};

	for (int i = 0; i < length && digits.length > 0; i++)
	{
		int lowest =
			i == 0 && digits.codes[0] == suggester->zero && digits.length > 1;
		int drawn = site->random_below(site->arg, digits.length - lowest);

		nc_codes_add(&number, digits.codes[lowest + drawn]);
	}
	return number;
}

/* Records a candidate or a number.  Returns false if it was tried before. */
static bool
is_new(NcSuggester *suggester, const char *string)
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
 * Returns a stem with a new random number, or NULL if this attempt fails.  The
 * stem is shortened if the two do not fit.  The separator goes between them if
 * "apart" asks for it, or if the number would otherwise run into the stem.
 */
static const char *
with_number(NcSuggester *suggester, NcCodes stem, NcCode separator, bool apart)
{
	const NcSuggestFor *site = suggester->site;
	int digits =
		NC_MIN(2 + suggester->failures / FAILURES_PER_DIGIT, MAX_DIGITS);
	NcCodes number;
	int room;

	if (site->rules != NULL)
		digits = NC_MAX(digits, site->rules->min_length - stem.length);
	digits = NC_MIN(digits, site->max_length - 1);
	number = random_number(suggester, digits);
	if (is_loaded(suggester, number) ||
		!is_new(suggester, nc_encode(number).bytes))
		return NULL;

	room = site->max_length - digits;
	apart = nc_code_is(stem.codes[stem.length - 1], NC_IS_DIGIT) ?
				room > 1 :
				(apart || suggester->zero == 0) && stem.length < room;
	if (!apart)
		separator = 0;
	room -= separator != 0;
	if (stem.length > room)
	{
		stem = nc_spell(suggester, stem, room);
		if (stem.length == 0 || nc_is_forbidden_stem(suggester, stem))
			return NULL;
	}
	return nc_encode(nc_join(stem, separator, number)).bytes;
}

static bool
may_offer(NcSuggester *suggester, const char *name)
{
	return name != NULL && is_new(suggester, name) &&
		   nc_is_worth_offering(suggester, nc_name_of_string(name));
}

/*
 * Returns the next name to offer, or NULL if this attempt yields none.  Worded
 * and numbered candidates alternate, except that the worded ones all come first
 * if there are no digits.
 */
static const char *
next_suggestion(NcSuggester *suggester, int attempt)
{
	/*
	 * A pattern or a CHECK may forbid separators.  So while numbered candidates
	 * with separators have only failed, omit them on every third try.
	 */
	bool avoids_separators =
		!suggester->separators_work && suggester->failures % 3 == 2;
	const char *name;

	while (suggester->next_worded < suggester->worded.length &&
		   (attempt % 2 == 0 || suggester->zero == 0))
	{
		name = suggester->worded.items[suggester->next_worded++];
		if (may_offer(suggester, name))
			return name;
	}

	if (avoids_separators)
		name = with_number(suggester, suggester->joined_stem, 0, false);
	else
		name = with_number(suggester, suggester->stem, suggester->separator,
						   attempt % 4 >= 2);
	if (!may_offer(suggester, name))
	{
		suggester->failures++;
		return NULL;
	}
	suggester->separators_work |= !avoids_separators;
	return name;
}

/* Raises an error unless "count" is a valid number of suggestions. */
void
nc_require_suggestion_count(int64_t count)
{
	if (count < 0 || count > MAX_SUGGESTIONS)
		nc_host_raise(
			NC_INVALID_ARGUMENT,
			nc_sprintf("cannot make %lld suggestions", (long long) count),
			"Ask for between 0 and " NC_SPELL(MAX_SUGGESTIONS) ".");
}

/* Returns up to "count" free names that are close to "typed", as C strings. */
NcVector
nc_suggest(const NcSuggestFor *site, NcName typed, int count)
{
	NcSuggester suggester = {.site = site};
	NcVector found = {0};
	char *at_sign;
	char *name;

	typed = nc_clip(typed, NC_MAX_NFC_BYTES);
	name = nc_string_of(nc_normalize(site->rules, typed));
	at_sign = name[0] != '@' ? strchr(name, '@') : NULL;

	/*
	 * If names are e-mail addresses, offer only the tidied form of what was
	 * typed.  Any other address belongs to somebody else.
	 */
	if (nc_is_for_addresses(site, name))
	{
		if (count > 0 && at_sign != NULL && at_sign[1] != '\0' &&
			!nc_name_equal(typed, nc_name_of_string(name)) &&
			site->check(site->arg, nc_name_of_string(name)).reason ==
				NC_AVAILABLE)
			nc_vector_append(&found, name);
		return found;
	}

	/* People also type an address in place of a name.  Use its local part. */
	if (at_sign != NULL)
		*at_sign = '\0';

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
