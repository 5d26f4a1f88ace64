/*
 * rules.c
 *		Which strings are names at all.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/string.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "policy/rules.h"
#include "text/skeleton.h"

#define MAX_LENGTH_LIMIT 1000
#define MAX_ALPHABET_BYTES 4096

/* A message lists no more ranges and separators than this. */
#define MAX_LISTED 24

/* In a wider range, such as Han, a look-alike is found only by its model. */
#define MAX_SEARCHED_RANGE 512

/* The columns of namecheck_rule. */
enum
{
	RULE_NAMESPACE,
	RULE_MIN_LENGTH,
	RULE_MAX_LENGTH,
	RULE_ALPHABET,
	RULE_SEPARATORS,
	RULE_COLUMNS
};

NC_NORETURN static void
reject(const char *what, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s", what), errhint("%s", hint)));
}

/* Returns an alphabet or separators in NFC, or raises an error. */
static char *
read_characters(const text *given, const char *what)
{
	NcName characters = nc_name_of_text(given);
	NcCharacter character;
	char *string;

	if (characters.length > MAX_ALPHABET_BYTES)
		ereport(
			ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			 errmsg("%s must not exceed %d bytes", what, MAX_ALPHABET_BYTES),
			 errhint("Write runs of letters as ranges, such as a-z.")));

	/* Or an editor's "u" and combining diaeresis would allow the two apart. */
	characters = nc_compose(characters);
	string = pnstrdup(characters.bytes, characters.length);
	if (GetDatabaseEncoding() == PG_SQL_ASCII && !pg_is_ascii(string))
		reject(
			psprintf("%s must be ASCII in a database with encoding SQL_ASCII",
					 what),
			"Use a database with encoding UTF8.");
	while (nc_next_character(&characters, &character))
	{
		if (!nc_has_code_point(character))
			reject(psprintf("%s must not contain %s", what,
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

/* Word processors put these for a hyphen. */
static bool
is_dash(pg_wchar code)
{
	return (code >= 0x2010 && code <= 0x2015) || code == 0x2212;
}

/* Refuses the syntax of patterns and lists, which would allow wrong things. */
static void
reject_lookalike_syntax(const char *alphabet)
{
	const char *hint =
		"List characters and ranges with nothing around or between them, such as 'a-z0-9'.";
	NcName rest = nc_name_of_string(alphabet);
	NcCharacter character;

	if (alphabet[0] == '\0')
		reject("alphabet must not be empty", hint);
	if (strchr(alphabet, '\\') != NULL || alphabet[0] == '^' ||
		is_bracketed(alphabet))
		reject(psprintf("alphabet \"%s\" looks like a regular expression",
						alphabet),
			   hint);
	while (nc_next_character(&rest, &character))
	{
		if (nc_is_white_space(character.code) || character.code == ',' ||
			is_dash(character.code))
			reject(
				psprintf("alphabet must not contain %s",
						 nc_describe_character(character)),
				psprintf("%s To allow it inside names, add it to separators.",
						 hint));
	}
}

/* "A-z" and "+-_" are the classic slips. */
static bool
is_plain_ascii_range(pg_wchar first, pg_wchar last)
{
	return (first >= '0' && last <= '9') || (first >= 'A' && last <= 'Z') ||
		   (first >= 'a' && last <= 'z');
}

/* Letters and digits need no quotes in a list. */
static char *
describe_member(NcCharacter character)
{
	return nc_code_has(character.code,
					   NC_CATEGORY_LETTER | NC_CATEGORY_DIGIT) &&
				   !nc_is_invisible(character.code) ?
			   pnstrdup(character.text.bytes, character.text.length) :
			   nc_describe_character(character);
}

static char *
describe_range(NcCharacter first, NcCharacter last)
{
	return first.code == last.code ?
			   describe_member(first) :
			   psprintf("%s-%s", describe_member(first), describe_member(last));
}

/*
 * Fills in the ranges, and returns each as a person would read it.  A hyphen
 * that is first or last stands for itself.
 */
static List *
parse_alphabet(NcRules *rules)
{
	List *listed = NIL;
	NcName rest = nc_name_of_string(rules->alphabet);
	NcCharacter first;

	rules->ranges = palloc(rest.length * sizeof(NcCodeRange));
	while (nc_next_character(&rest, &first))
	{
		NcCharacter last = first;

		if (rest.length > 1 && rest.bytes[0] == '-')
		{
			rest.bytes++;
			rest.length--;
			nc_next_character(&rest, &last);
		}
		if (last.code < first.code)
			reject(psprintf(
					   "the range from %s to %s in the alphabet runs backwards",
					   nc_describe_character(first),
					   nc_describe_character(last)),
				   "To allow a hyphen, put it last, or in separators.");

		if (first.code != last.code && first.code < HIGHBIT &&
			!is_plain_ascii_range(first.code, last.code))
			reject(
				psprintf(
					"the range from %s to %s in the alphabet takes in punctuation",
					nc_describe_character(first), nc_describe_character(last)),
				"Keep a range within 0-9, a-z or A-Z. To allow a hyphen, put it last, or in separators.");

		rules->ranges[rules->nranges++] = (NcCodeRange){first.code, last.code};
		rules->has_capitals |= nc_code_lower_twin(first.code) != first.code ||
							   nc_code_lower_twin(last.code) != last.code;
		listed = lappend(listed, describe_range(first, last));
	}
	return listed;
}

/* Joins the ranges and the separators in words, unless they are too many. */
static char *
list_allowed(List *listed, const char *separators)
{
	listed = list_concat(listed, nc_describe_characters(separators));
	return list_length(listed) <= MAX_LISTED ? nc_join_choices(listed) : NULL;
}

static NcClass
search_class(const NcRules *rules, pg_wchar code)
{
	NcName rest = nc_name_of_string(rules->separators);
	NcCharacter separator;

	CHECK_FOR_INTERRUPTS();
	while (nc_next_character(&rest, &separator))
	{
		if (separator.code == code)
			return NC_SEPARATOR;
	}
	for (int i = 0; i < rules->nranges; i++)
	{
		if (code >= rules->ranges[i].first && code <= rules->ranges[i].last)
			return NC_LETTER;
	}
	return NC_FOREIGN;
}

/* Raises an error if these are no rules. */
NcRules *
nc_rules_compile(int min_length, int max_length, const text *alphabet,
				 const text *separators)
{
	NcRules *rules = palloc0(sizeof(NcRules));

	if (min_length < 1 || max_length < min_length ||
		max_length > MAX_LENGTH_LIMIT)
		reject(psprintf("no name can have from %d to %d characters", min_length,
						max_length),
			   "Choose 1 <= min_length <= max_length <= " CppAsString2(
				   MAX_LENGTH_LIMIT) ".");

	rules->min_length = min_length;
	rules->max_length = max_length;
	rules->alphabet = read_characters(alphabet, "alphabet");
	rules->separators = read_characters(separators, "separators");
	reject_lookalike_syntax(rules->alphabet);
	if (is_bracketed(rules->separators))
		reject(
			psprintf("separators \"%s\" look like a regular expression",
					 rules->separators),
			"List the characters with nothing around or between them, such as '._-'.");
	rules->allowed = list_allowed(parse_alphabet(rules), rules->separators);
	for (pg_wchar code = 0; code < HIGHBIT; code++)
		rules->ascii_class[code] = search_class(rules, code);
	return rules;
}

NcRules *
nc_rules_from_row(HeapTuple row, TupleDesc desc)
{
	Datum values[RULE_COLUMNS];
	bool nulls[RULE_COLUMNS];

	for (int i = 0; i < RULE_COLUMNS; i++)
	{
		values[i] = heap_getattr(row, i + 1, desc, &nulls[i]);
		if (nulls[i])
			ereport(ERROR, (errcode(ERRCODE_NOT_NULL_VIOLATION),
							errmsg("a rule must not have a null column"),
							errhint("Use namecheck_set_rules().")));
	}
	return nc_rules_compile(DatumGetInt32(values[RULE_MIN_LENGTH]),
							DatumGetInt32(values[RULE_MAX_LENGTH]),
							DatumGetTextPP(values[RULE_ALPHABET]),
							DatumGetTextPP(values[RULE_SEPARATORS]));
}

NcClass
nc_rules_classify(const NcRules *rules, pg_wchar code)
{
	return code < HIGHBIT ? rules->ascii_class[code] :
							search_class(rules, code);
}

/* The code point's other case if that is a letter of the alphabet, else 0. */
pg_wchar
nc_rules_allowed_case(const NcRules *rules, pg_wchar code)
{
	pg_wchar twin = nc_code_lower_twin(code);

	if (twin == code)
		twin = nc_code_upper_twin(code);
	return twin != code && nc_rules_classify(rules, twin) == NC_LETTER ? twin :
																		 0;
}

/* The letter or its capital, whichever the code point looks like; else 0. */
static pg_wchar
resembled_case(pg_wchar code, pg_wchar letter)
{
	pg_wchar capital = nc_code_upper_twin(letter);

	if (nc_codes_look_alike(code, letter))
		return letter;
	return capital != letter && nc_codes_look_alike(code, capital) ? capital :
																	 0;
}

/* Finds an allowed character that this one resembles, or returns 0. */
static pg_wchar
search_lookalike(const NcRules *rules, pg_wchar code)
{
	NcName rest = nc_name_of_string(rules->separators);
	pg_wchar plain[NC_MAX_MAPPED_CODES];
	pg_wchar model = nc_code_model(code);
	NcCharacter separator;
	pg_wchar found = 0;

	/* A full-width "1" is nearer to "1" than to "l". */
	if (nc_code_nfkd(code, plain) == 1 &&
		(nc_rules_classify(rules, plain[0]) != NC_FOREIGN ||
		 nc_rules_allowed_case(rules, plain[0]) != 0))
		return plain[0];

	while (nc_next_character(&rest, &separator))
	{
		if (nc_codes_look_alike(code, separator.code))
			return separator.code;
	}
	for (int i = 0; i < rules->nranges && found == 0; i++)
	{
		NcCodeRange range = rules->ranges[i];

		CHECK_FOR_INTERRUPTS();
		if (range.last - range.first > MAX_SEARCHED_RANGE)
			found = model >= range.first && model <= range.last ? model : 0;
		else
		{
			for (pg_wchar c = range.first; c <= range.last && found == 0; c++)
				found = resembled_case(code, c);
		}
	}
	return found;
}

/*
 * Finds the allowed character, or capital of one, that a foreign one could be
 * mistaken for; 0 if there is none.  Nobody takes ASCII for other ASCII, or a
 * capital for its small letter.
 */
pg_wchar
nc_rules_lookalike(const NcRules *rules, pg_wchar code)
{
	if ((code < HIGHBIT && pg_is_ascii(rules->alphabet)) ||
		nc_is_invisible(code) || nc_rules_allowed_case(rules, code) != 0)
		return 0;
	return search_lookalike(rules, code);
}

static pg_noinline NcVerdict
bad_character(const NcRules *rules, NcCharacter character)
{
	pg_wchar resembles = nc_rules_lookalike(rules, character.code);
	int digit = nc_code_digit_value(character.code);

	/* Whoever types a Persian 5 means the number, and not an "o". */
	if (digit >= 0 && nc_code_digit_value(resembles) != digit)
		resembles = 0;
	return (NcVerdict){NC_BAD_CHARACTER, NC_BY_RULES, .character = character,
					   .resembles = resembles, .allowed = rules->allowed};
}

/*
 * Finds the first rule that the name breaks: characters, length, separators.
 * Characters come first, as nobody should lengthen a name that cannot be had.
 */
NcVerdict
nc_rules_judge(const NcRules *rules, NcName name, bool ignore_case)
{
	NcClass previous = NC_SEPARATOR; /* so that a name cannot start with one */
	bool misplaced = false;
	NcCharacter character;
	int length = 0;

	if (name.length > NC_MAX_NAME_BYTES)
		return (NcVerdict){NC_TOO_LONG, NC_BY_RULES, rules->max_length};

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
		return (NcVerdict){NC_TOO_SHORT, NC_BY_RULES, rules->min_length};
	if (length > rules->max_length)
		return (NcVerdict){NC_TOO_LONG, NC_BY_RULES, rules->max_length};
	if (misplaced || previous == NC_SEPARATOR)
		return (NcVerdict){NC_BAD_SEPARATOR, NC_BY_RULES,
						   .separators = rules->separators};
	return (NcVerdict){NC_AVAILABLE, NC_BY_RULES};
}
