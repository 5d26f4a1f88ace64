/*
 * rules.c
 *		Compiling rules, and classifying characters by them.
 */
#include "core/rules.h"

#define MAX_LENGTH_LIMIT 1000
#define MAX_ALPHABET_BYTES 4096

static _Noreturn void
reject(const char *message, const char *hint)
{
	nc_host_raise(NC_INVALID_ARGUMENT, message, hint);
}

/*
 * Validates the text of an alphabet or of separators, and returns a copy as a C
 * string.  "what" names the argument in errors.
 */
static char *
read_characters(NcName characters, const char *what)
{
	const NcEncoding *encoding = nc_host_encoding();
	NcCharacter character;
	char *string;

	if (characters.length > MAX_ALPHABET_BYTES)
		nc_host_raise(
			NC_LIMIT_EXCEEDED,
			nc_sprintf("%s must not exceed %d bytes", what, MAX_ALPHABET_BYTES),
			"Write runs of letters as ranges, such as a-z.");

	string = nc_string_of(characters);
	if (encoding != NULL && encoding->ascii_only && !nc_is_ascii(characters))
		reject(
			nc_sprintf("%s must be ASCII in a database with encoding SQL_ASCII",
					   what),
			"Use a database with encoding UTF8.");
	while (nc_next_character(&characters, &character))
	{
		if (character.code > NC_LAST_CODE_POINT)
			reject(nc_sprintf("%s must not contain %s", what,
							  nc_describe_character(character)),
				   "It stands for no character in the database's encoding.");
	}
	return string;
}

static bool
is_bracketed(const char *characters)
{
	return characters[0] == '[' && strchr(characters, ']') > characters + 1;
}

/*
 * Rejects an alphabet that is written as a regular expression or with commas,
 * since taking it literally would allow the wrong characters.
 */
static void
reject_other_syntax(const char *alphabet)
{
	const char *hint =
		"List characters and ranges with nothing around or between them, such as 'a-z0-9'.";
	NcName rest = nc_name_of_string(alphabet);
	NcCharacter character;

	if (alphabet[0] == '\0')
		reject("alphabet must not be empty", hint);
	if (strchr(alphabet, '\\') != NULL || alphabet[0] == '^' ||
		is_bracketed(alphabet))
		reject(nc_sprintf("alphabet \"%s\" looks like a regular expression",
						  alphabet),
			   hint);
	while (nc_next_character(&rest, &character))
	{
		if (nc_is_white_space(character.code) || character.code == ',' ||
			nc_is_dash(character.code))
			reject(
				nc_sprintf("alphabet must not contain %s",
						   nc_describe_character(character)),
				nc_sprintf("%s To allow it inside names, add it to separators.",
						   hint));
	}
}

/* Returns false for an ASCII range that includes punctuation, such as "A-z". */
static bool
is_plain_ascii_range(NcCode first, NcCode last)
{
	return (first >= '0' && last <= '9') || (first >= 'A' && last <= 'Z') ||
		   (first >= 'a' && last <= 'z');
}

/*
 * Composes a letter of an alphabet with the marks that follow it, and takes
 * those marks off "rest".  Otherwise an alphabet that was typed in decomposed
 * form would allow the base letter and the mark, and not the accented letter.
 * A mark that starts a range of marks is left alone.
 */
static NcCharacter
compose_with_marks(NcCharacter letter, NcName *rest)
{
	NcName after = *rest;
	NcCharacter mark;

	while (nc_host_encoding() == NULL && nc_next_character(&after, &mark))
	{
		NcCode composed = nc_compose_pair(letter.code, mark.code);

		if (composed == 0 ||
			(after.length > 1 && after.bytes[0] == '-' &&
			 nc_code_has(nc_read_utf8(nc_name_after(after, 1)).code,
						 NC_CATEGORY_MARK)))
			break;
		nc_character_of(composed, &letter);
		*rest = after;
	}
	return letter;
}

/*
 * Takes one character or one range off the front of an alphabet.  A hyphen that
 * is first or last in the alphabet stands for itself.
 *
 * Marks after a range may be the accents of its last letter, or separate
 * members of the alphabet.  We take them as accents only if the range's first
 * letter was typed decomposed, or if the range would otherwise run backwards.
 */
static NcCodeRange
parse_range(NcName *rest)
{
	NcCharacter typed = {0};
	NcCharacter first, last;

	nc_next_character(rest, &typed);
	last = first = compose_with_marks(typed, rest);
	if (rest->length > 1 && rest->bytes[0] == '-')
	{
		*rest = nc_name_after(*rest, 1);
		nc_next_character(rest, &last);
		if (first.code != typed.code || last.code < first.code)
			last = compose_with_marks(last, rest);
	}
	if (last.code < first.code)
		reject(nc_sprintf(
				   "the range from %s to %s in the alphabet runs backwards",
				   nc_describe_character(first), nc_describe_character(last)),
			   "To allow a hyphen, put it last, or in separators.");
	if (first.code != last.code && first.code < NC_ASCII_CODES &&
		!is_plain_ascii_range(first.code, last.code))
		reject(
			nc_sprintf(
				"the range from %s to %s in the alphabet takes in punctuation",
				nc_describe_character(first), nc_describe_character(last)),
			"Keep a range within 0-9, a-z or A-Z. To allow a hyphen, put it last, or in separators.");
	return (NcCodeRange){first.code, last.code};
}

static void
add_range(NcRules *rules, NcCode first, NcCode last)
{
	if (rules->nranges == rules->range_capacity)
		rules->ranges = nc_grow(rules->ranges, &rules->range_capacity,
								rules->nranges + 1, sizeof(NcCodeRange));
	rules->ranges[rules->nranges++] = (NcCodeRange){first, last};
}

/*
 * Fills in the ranges that the alphabet lists.  Names must be in NFC, so a
 * single listed character stands for its NFC form.  ASCII control characters
 * are left out, because they are never allowed, and a client that reads the
 * ranges from namecheck_rules() would accept them.
 */
static void
parse_alphabet(NcRules *rules)
{
	NcName rest = nc_name_of_string(rules->alphabet);

	while (rest.length > 0)
	{
		NcCodeRange range = parse_range(&rest);
		NcCharacter single;
		NcName composed;

		if (range.first < NC_ASCII_CODES && nc_is_invisible(range.first))
			continue;
		if (range.first != range.last || !nc_character_of(range.first, &single))
		{
			add_range(rules, range.first, range.last);
			continue;
		}
		composed = nc_to_nfc(single.text);
		while (nc_next_character(&composed, &single))
			add_range(rules, single.code, single.code);
	}

	rules->listed = rules->ranges;
	rules->nlisted = rules->nranges;
	for (int i = 0; i < rules->nlisted; i++)
	{
		NcCodeRange range = rules->listed[i];

		rules->has_capitals |= nc_code_lower_twin(range.first) != range.first ||
							   nc_code_lower_twin(range.last) != range.last;
	}
}

static bool
is_in_ranges(const NcCodeRange *ranges, int count, NcCode code)
{
	for (int i = 0; i < count; i++)
	{
		if (nc_code_between(code, ranges[i].first, ranges[i].last))
			return true;
	}
	return false;
}

/*
 * True if the owner listed the character in "alphabet" or "separators".  False
 * if only a language allows it.
 */
bool
nc_rules_mention(const NcRules *rules, NcCode code)
{
	return nc_codes_contain(rules->separator_codes, code) ||
		   is_in_ranges(rules->listed, rules->nlisted, code);
}

/*
 * Classifies a code point by searching the separators, and then the ranges.
 * Not inlined, to keep the callers' ASCII path short.
 */
static __attribute__((noinline)) NcClass
search_class(const NcRules *rules, NcCode code)
{
	nc_host_check_interrupts();

	/* A separator may be a space, but not a directional control or the like. */
	if (nc_codes_contain(rules->separator_codes, code))
		return nc_is_hidden(code) && nc_code_has(code, NC_DEFAULT_IGNORABLE) ?
				   NC_FOREIGN :
				   NC_SEPARATOR;
	return is_in_ranges(rules->ranges, rules->nranges, code) &&
				   !nc_is_hidden(code) ?
			   NC_LETTER :
			   NC_FOREIGN;
}

static void
clear_ordinary(NcRules *rules, NcCodes codes)
{
	for (int i = 0; i < codes.length; i++)
	{
		if (codes.codes[i] < rules->ordinary_end)
			rules->ordinary[codes.codes[i] / 8] &= ~(1 << codes.codes[i] % 8);
	}
}

/*
 * Fills in the bitmap of ordinary letters and the classes of ASCII, which let
 * most characters be classified with no search.
 */
static void
index_alphabet(NcRules *rules)
{
	rules->ordinary_end = 0;
	for (int i = 0; i < rules->nranges; i++)
		rules->ordinary_end =
			NC_MAX(rules->ordinary_end, rules->ranges[i].last + 1);
	rules->ordinary_end = NC_MIN(rules->ordinary_end, NC_BMP_CODES);
	nc_free(rules->ordinary);
	rules->ordinary = nc_alloc(rules->ordinary_end / 8 + 1, 1);

	for (int i = 0; i < rules->nranges; i++)
	{
		NcCode end = NC_MIN(rules->ranges[i].last + 1, rules->ordinary_end);

		nc_host_check_interrupts();
		for (NcCode code = rules->ranges[i].first; code < end; code++)
			rules->ordinary[code / 8] |= 1 << code % 8;
	}
	clear_ordinary(rules, rules->separator_codes);
	clear_ordinary(rules, nc_retyped_letters(rules));
	for (NcCode code = 0; code < NC_ASCII_CODES; code++)
		rules->ascii_class[code] = search_class(rules, code);
}

/* Compiles rules, or raises an error that says what is wrong with them. */
NcRules *
nc_rules_compile(int min_length, int max_length, NcName alphabet,
				 NcName separators)
{
	NcRules *rules = nc_alloc(1, sizeof(NcRules));
	NcCharacter separator;

	if (min_length < 1 || max_length < min_length ||
		max_length > MAX_LENGTH_LIMIT)
		reject(nc_sprintf("no name can have from %d to %d characters",
						  min_length, max_length),
			   nc_sprintf("Choose 1 <= min_length <= max_length <= %d.",
						  MAX_LENGTH_LIMIT));

	rules->min_length = min_length;
	rules->max_length = max_length;
	rules->alphabet = read_characters(alphabet, "alphabet");
	rules->separators = read_characters(nc_to_nfc(separators), "separators");
	reject_other_syntax(rules->alphabet);
	if (is_bracketed(rules->separators))
		reject(
			nc_sprintf("separators \"%s\" look like a regular expression",
					   rules->separators),
			"List the characters with nothing around or between them, such as '._-'.");
	separators = nc_name_of_string(rules->separators);
	while (nc_next_character(&separators, &separator))
		nc_codes_add(&rules->separator_codes, separator.code);
	parse_alphabet(rules);
	index_alphabet(rules);
	return rules;
}

static int
compare_ranges(const void *a, const void *b)
{
	return (int) ((const NcCodeRange *) a)->first -
		   (int) ((const NcCodeRange *) b)->first;
}

/* Adds a language's characters, with their capitals if the alphabet has any. */
static void
add_language(NcRules *rules, const NcLanguage *language)
{
	for (int i = 0; i < language->nranges; i++)
	{
		NcCodeRange range = language->ranges[i];

		add_range(rules, range.first, range.last);
		if (!rules->has_capitals ||
			range.last - range.first > NC_MAX_SEARCHED_RANGE)
			continue;
		for (NcCode code = range.first; code <= range.last; code++)
		{
			NcCode capital = code == NC_DOTLESS_I ? NC_DOTTED_CAPITAL_I :
													nc_code_upper_twin(code);

			add_range(rules, capital, capital);
		}
	}
}

/* Sorts the ranges, and joins those that overlap or touch. */
static void
merge_ranges(NcRules *rules)
{
	NcCodeRange *last = rules->ranges;

	nc_sort(rules->ranges, rules->nranges, sizeof(NcCodeRange), compare_ranges);
	for (int i = 1; i < rules->nranges; i++)
	{
		if (rules->ranges[i].first > last->last + 1)
			*++last = rules->ranges[i];
		else
			last->last = NC_MAX(last->last, rules->ranges[i].last);
	}
	rules->nranges = (int) (last - rules->ranges) + 1;
}

/*
 * Applies the options "languages" and "mixed_scripts" to newly compiled rules,
 * and returns the rules.  If "rules" is NULL and languages are set, the default
 * rules are compiled first.
 */
NcRules *
nc_rules_with_options(NcRules *rules, NcLanguages languages, bool mixed_scripts)
{
	if (rules == NULL && nc_languages_are_set(&languages))
		rules = nc_rules_compile(NC_DEFAULT_MIN_LENGTH, NC_DEFAULT_MAX_LENGTH,
								 nc_name_of_string(NC_DEFAULT_ALPHABET),
								 nc_name_of_string(NC_DEFAULT_SEPARATORS));
	if (rules != NULL)
		rules->mixed_scripts = mixed_scripts;
	if (!nc_languages_are_set(&languages))
		return rules;

	rules->languages = languages;
	rules->ranges = nc_grow(NULL, &rules->range_capacity, rules->nlisted,
							sizeof(NcCodeRange));
	rules->nranges = 0;
	for (int i = 0; i < rules->nlisted; i++)
		add_range(rules, rules->listed[i].first, rules->listed[i].last);
	for (int i = 0; i < languages.count; i++)
		add_language(rules, languages.items[i]);
	if (languages.any)
		add_language(rules, &nc_any_language);
	merge_ranges(rules);
	index_alphabet(rules);
	return rules;
}

NcClass
nc_rules_classify(const NcRules *rules, NcCode code)
{
	if (code < NC_ASCII_CODES)
		return rules->ascii_class[code];
	return nc_is_ordinary_letter(rules, code) && !nc_is_hidden(code) ?
			   NC_LETTER :
			   search_class(rules, code);
}

/*
 * Returns the same letter in the other case, or 0 if the alphabet lacks that
 * form.  If the alphabet has the dotless "i", the dotted capital I counts as
 * the capital of "i".
 */
NcCode
nc_rules_allowed_case(const NcRules *rules, NcCode code)
{
	NcCode twin = nc_code_lower_twin(code);

	if (code == NC_DOTTED_CAPITAL_I &&
		nc_rules_classify(rules, NC_DOTLESS_I) == NC_LETTER)
		twin = 'i';
	if (twin == code)
		twin = nc_code_upper_twin(code);
	return twin != code && nc_rules_classify(rules, twin) == NC_LETTER ? twin :
																		 0;
}
