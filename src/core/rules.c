/*
 * rules.c
 *		Which strings are valid names, and tidying what a person typed.
 */
#include "core/rules.h"

#define MAX_LENGTH_LIMIT 1000
#define MAX_ALPHABET_BYTES 4096

static _Noreturn void
reject(const char *message, const char *hint)
{
	nc_host_raise(NC_INVALID_ARGUMENT, message, hint);
}

/* Returns an alphabet or separators in NFC, or raises an error. */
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

	/* A decomposed letter would otherwise allow its base and its mark. */
	characters = nc_to_nfc(characters);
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

/* True for the dashes that word processors substitute for a hyphen. */
static bool
is_dash(NcCode code)
{
	return (code >= 0x2010 && code <= 0x2015) || code == 0x2212;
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
			is_dash(character.code))
			reject(
				nc_sprintf("alphabet must not contain %s",
						   nc_describe_character(character)),
				nc_sprintf("%s To allow it inside names, add it to separators.",
						   hint));
	}
}

/* False for a range that takes in punctuation, such as "A-z" or "+-_". */
static bool
is_plain_ascii_range(NcCode first, NcCode last)
{
	return (first >= '0' && last <= '9') || (first >= 'A' && last <= 'Z') ||
		   (first >= 'a' && last <= 'z');
}

/*
 * Fills in the rules' ranges, and returns a description of each.  A hyphen that
 * is first or last stands for itself.
 */
static NcVector
parse_alphabet(NcRules *rules)
{
	NcVector listed = {0};
	NcName rest = nc_name_of_string(rules->alphabet);
	NcCharacter first;

	rules->ranges = nc_alloc(rest.length, sizeof(NcCodeRange));
	while (nc_next_character(&rest, &first))
	{
		NcCharacter last = first;

		if (rest.length > 1 && rest.bytes[0] == '-')
		{
			rest = nc_name_after(rest, 1);
			nc_next_character(&rest, &last);
		}
		if (last.code < first.code)
			reject(nc_sprintf(
					   "the range from %s to %s in the alphabet runs backwards",
					   nc_describe_character(first),
					   nc_describe_character(last)),
				   "To allow a hyphen, put it last, or in separators.");

		if (first.code != last.code && first.code < NC_ASCII_CODES &&
			!is_plain_ascii_range(first.code, last.code))
			reject(
				nc_sprintf(
					"the range from %s to %s in the alphabet takes in punctuation",
					nc_describe_character(first), nc_describe_character(last)),
				"Keep a range within 0-9, a-z or A-Z. To allow a hyphen, put it last, or in separators.");

		rules->ranges[rules->nranges++] = (NcCodeRange){first.code, last.code};
		rules->has_capitals |= nc_code_lower_twin(first.code) != first.code ||
							   nc_code_lower_twin(last.code) != last.code;
		nc_vector_append(&listed, nc_describe_range(first, last));
	}
	return listed;
}

/*
 * Classifies a code point the slow way; a separator wins over a range.  Not
 * inlined, to keep the callers' ASCII path short.
 */
static __attribute__((noinline)) NcClass
search_class(const NcRules *rules, NcCode code)
{
	nc_host_check_interrupts();
	for (int i = 0; i < rules->separator_codes.length; i++)
	{
		if (rules->separator_codes.codes[i] == code)
			return NC_SEPARATOR;
	}
	for (int i = 0; i < rules->nranges; i++)
	{
		if (code >= rules->ranges[i].first && code <= rules->ranges[i].last)
			return NC_LETTER;
	}
	return NC_FOREIGN;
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
	rules->separators = read_characters(separators, "separators");
	reject_other_syntax(rules->alphabet);
	if (is_bracketed(rules->separators))
		reject(
			nc_sprintf("separators \"%s\" look like a regular expression",
					   rules->separators),
			"List the characters with nothing around or between them, such as '._-'.");
	separators = nc_name_of_string(rules->separators);
	while (nc_next_character(&separators, &separator))
		nc_codes_append(&rules->separator_codes, &separator.code, 1);
	rules->allowed =
		nc_describe_allowed(parse_alphabet(rules), rules->separators);
	for (NcCode code = 0; code < NC_ASCII_CODES; code++)
		rules->ascii_class[code] = search_class(rules, code);
	return rules;
}

NcClass
nc_rules_classify(const NcRules *rules, NcCode code)
{
	return code < NC_ASCII_CODES ? rules->ascii_class[code] :
								   search_class(rules, code);
}

/* The code point's other case if that is a letter of the alphabet, else 0. */
NcCode
nc_rules_allowed_case(const NcRules *rules, NcCode code)
{
	NcCode twin = nc_code_lower_twin(code);

	if (twin == code)
		twin = nc_code_upper_twin(code);
	return twin != code && nc_rules_classify(rules, twin) == NC_LETTER ? twin :
																		 0;
}

/* Returns the letter or its capital if the code point looks like it, or 0. */
static NcCode
resembled_case(NcCode code, NcCode letter)
{
	NcCode capital = nc_code_upper_twin(letter);

	if (nc_codes_look_alike(code, letter))
		return letter;
	return capital != letter && nc_codes_look_alike(code, capital) ? capital :
																	 0;
}

/* Finds an allowed character that this one resembles, or returns 0. */
static NcCode
search_lookalike(const NcRules *rules, NcCode code)
{
	NcCodes separators = rules->separator_codes;
	NcCode plain[NC_MAX_MAPPED_CODES];
	NcCode prototype = nc_code_prototype(code);
	NcCode found = 0;

	/* A full-width "1" is nearer to "1" than to "l". */
	if (nc_code_nfkd(code, plain) == 1 &&
		(nc_rules_classify(rules, plain[0]) != NC_FOREIGN ||
		 nc_rules_allowed_case(rules, plain[0]) != 0))
		return plain[0];

	for (int i = 0; i < separators.length; i++)
	{
		if (nc_codes_look_alike(code, separators.codes[i]))
			return separators.codes[i];
	}
	for (int i = 0; i < rules->nranges && found == 0; i++)
	{
		NcCodeRange range = rules->ranges[i];

		nc_host_check_interrupts();
		if (range.last - range.first > NC_MAX_SEARCHED_RANGE)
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

/*
 * Returns the allowed character, or the capital of one, that a foreign
 * character could be mistaken for, or 0.  Nobody mistakes ASCII for other
 * ASCII, or a capital for its small letter.
 */
NcCode
nc_rules_lookalike(const NcRules *rules, NcCode code)
{
	if ((code < NC_ASCII_CODES &&
		 nc_is_ascii(nc_name_of_string(rules->alphabet))) ||
		nc_is_invisible(code) || nc_rules_allowed_case(rules, code) != 0)
		return 0;
	return search_lookalike(rules, code);
}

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
					   .resembles = resembles, .allowed = rules->allowed};
}

/*
 * Finds the first rule that a name breaks: characters, length, then separators.
 * Characters come first, so that nobody is told to lengthen a name that would
 * still be refused.
 */
NcVerdict
nc_rules_judge(const NcRules *rules, NcName name, bool ignore_case)
{
	NcClass previous = NC_SEPARATOR; /* so that a name cannot start with one */
	bool misplaced = false;
	NcCharacter character;
	int length = 0;

	if (name.length > NC_MAX_NAME_BYTES)
		return (NcVerdict){NC_TOO_LONG, NC_BY_RULES,
						   .limit = rules->max_length};

	for (; nc_next_character(&name, &character); length++)
	{
		NcClass kind = nc_rules_classify(rules, character.code);

		if (kind == NC_FOREIGN &&
			!(ignore_case && nc_rules_allowed_case(rules, character.code) != 0))
			return bad_character(rules, character);
		misplaced |= kind == NC_SEPARATOR && previous == NC_SEPARATOR;
		previous = kind;
	}

	if (length < rules->min_length)
		return (NcVerdict){NC_TOO_SHORT, NC_BY_RULES,
						   .limit = rules->min_length};
	if (length > rules->max_length)
		return (NcVerdict){NC_TOO_LONG, NC_BY_RULES,
						   .limit = rules->max_length};
	if (misplaced || previous == NC_SEPARATOR)
		return (NcVerdict){NC_BAD_SEPARATOR, NC_BY_RULES,
						   .separators = rules->separators};
	return (NcVerdict){NC_AVAILABLE, .layer = NC_BY_RULES};
}

static bool
is_allowed_in_some_case(const NcRules *rules, NcName name)
{
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		if (nc_rules_classify(rules, character.code) == NC_FOREIGN &&
			nc_rules_allowed_case(rules, character.code) == 0)
			return false;
	}
	return true;
}

/*
 * True if NFC would turn a single foreign character into allowed ones, as it
 * turns the Kelvin sign into "K".  Joining "u" and a combining diaeresis is
 * fine, since neither changes on its own.
 */
static bool
nfc_would_admit_foreign(const NcRules *rules, NcName name)
{
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		NcName composed;

		if (character.code < NC_ASCII_CODES ||
			nc_rules_classify(rules, character.code) != NC_FOREIGN)
			continue;
		composed = nc_to_nfc(character.text);
		if (!nc_name_equal(composed, character.text) &&
			is_allowed_in_some_case(rules, composed))
			return true;
	}
	return false;
}

/*
 * An NcCodeTest for the characters that must not be lowered: those that are
 * allowed as they are, and compatibility forms of capitals, such as the Kelvin
 * sign, which would lower to an allowed letter.
 */
static bool
keeps_its_case(NcCode code, const void *rules)
{
	NcCodes form = {0};
	bool is_other_form;

	if (nc_rules_classify(rules, code) != NC_FOREIGN)
		return true;
	if (code < NC_ASCII_CODES || nc_code_lower_twin(code) != code)
		return false;

	nc_codes_append(&form, &code, 1);
	nc_codes_map(&form, nc_code_nfkd);
	nc_codes_to_nfc(&form);
	is_other_form = form.length != 1 || form.codes[0] != code;
	nc_free(form.codes);
	return is_other_form;
}

/*
 * Tidies what a person typed: trims it, puts it in NFC, and lowers it if the
 * alphabet has no capitals.  "rules" may be NULL.
 *
 * This may change how a name is spelled, but never which characters were meant,
 * so a foreign character cannot get in by being tidied.  A name beyond
 * NC_MAX_NFC_BYTES is only trimmed, and one beyond NC_MAX_NAME_BYTES not even
 * that.
 */
NcName
nc_normalize(const NcRules *rules, NcName typed)
{
	NcName name = typed.length <= NC_MAX_NAME_BYTES ? nc_trim(typed) : typed;
	bool compose;

	if (name.length > NC_MAX_NFC_BYTES)
		return name;
	compose = rules == NULL || !nfc_would_admit_foreign(rules, name);
	if (compose)
		name = nc_to_nfc(name);
	if (rules == NULL || rules->has_capitals)
		return name;

	/* Some accents compose with the small letter alone. */
	name = nc_lower_except(name, keeps_its_case, rules);
	return compose ? nc_to_nfc(name) : name;
}
