/*
 * settings.c
 *		The table of the rules and options that a policy can set, and parsers
 *		for the values that need no server.
 */
#include <stdlib.h>

#include "core/document.h"

#define SPACE " \t\r\n"
#define ROLES_HINT                                                             \
	"Give role names with commas between, and double quotes around any that has capitals or spaces."

static const NcSetting settings[NC_SETTINGS] = {
	[NC_MIN_LENGTH] = {"min_length", NC_INTEGER_VALUE,
					   "Give a whole number, such as 3."},
	[NC_MAX_LENGTH] = {"max_length", NC_INTEGER_VALUE,
					   "Give a whole number, such as 30."},
	[NC_ALPHABET] = {"alphabet", NC_TEXT_VALUE,
					 "Give a string, such as \"a-z0-9\"."},
	[NC_SEPARATORS] = {"separators", NC_TEXT_VALUE,
					   "Give a string, such as \"._-\"."},
	[NC_SET_OWNER] =
		{NC_OWNER_OPTION, NC_LOCAL_VALUE,
		 "Give one role's name, in double quotes if it has capitals or spaces."},
	[NC_SET_OWNERS] = {NC_OWNERS_OPTION, NC_ROLES_VALUE, ROLES_HINT},
	[NC_SET_MODERATORS] = {NC_MODERATORS_OPTION, NC_ROLES_VALUE, ROLES_HINT},
	[NC_SET_EXCLUSIVE] = {NC_EXCLUSIVE_OPTION, NC_BOOLEAN_VALUE,
						  "Give on or off."},
	[NC_SET_COOLDOWN] =
		{NC_COOLDOWN_OPTION, NC_TEXT_VALUE,
		 "Give an interval with its unit, above zero and up to " NC_SPELL(
			 NC_MAX_COOLDOWN_YEARS) " years, such as '30 days', or null for none."},
	[NC_SET_COOLDOWN_LIMIT] =
		{"cooldown_limit", NC_INTEGER_VALUE,
		 "Give a whole number up to " NC_SPELL(NC_MAX_COOLDOWN_LIMIT) ", or null for " NC_SPELL(
			 NC_DEFAULT_COOLDOWN_LIMIT) "."},
	[NC_SET_LOOKALIKES] = {NC_LOOKALIKES_OPTION, NC_BOOLEAN_VALUE,
						   "Give on or off."},
	[NC_SET_LANGUAGES] =
		{"languages", NC_LIST_VALUE,
		 "Give language codes with commas between, such as 'en, fa', or 'any', or null for none."},
	[NC_SET_MIXED_SCRIPTS] = {"mixed_scripts", NC_BOOLEAN_VALUE,
							  "Give on or off."},
	[NC_SET_PATTERN] =
		{NC_PATTERN_OPTION, NC_TEXT_VALUE,
		 "Give a regular expression that the whole name must match, such as '[a-z][a-z0-9]*', or null for none."},
	[NC_SET_PATTERNS] =
		{"patterns", NC_JSON_VALUE,
		 "Give a JSON array such as [{\"pattern\": \"[a-z].*\", \"message\": \"Start with a letter.\"}], with backslashes doubled, or null for none."},
};

const NcSetting *
nc_setting(int number)
{
	return &settings[number];
}

/* Returns an error message if an option's value is too long, or else NULL. */
const char *
nc_option_too_long(int number, const char *value)
{
	return strlen(value) <= NC_MAX_OPTION_BYTES ?
			   NULL :
			   nc_sprintf("the value of option \"%s\" has more than %d bytes",
						  settings[number].name, NC_MAX_OPTION_BYTES);
}

/* Returns the message for an option's invalid value.  "why" may be NULL. */
const char *
nc_option_invalid(int number, const char *value, const char *why)
{
	return nc_sprintf("invalid value for option \"%s\": \"%s\"%s",
					  settings[number].name, value,
					  why != NULL ? nc_sprintf(" (%s)", why) : "");
}

/* Parses a boolean as SQL does, accepting any unambiguous prefix. */
bool
nc_parse_boolean(const char *value, bool *result)
{
	static const char *const words[] = {"false", "true", "no", "yes",
										"off",	 "on",	 "0",  "1"};
	NcName typed = nc_name_of_string(value);
	char *lowered = nc_string_of(typed);
	int matches = 0;

	nc_name_lower_ascii(typed, lowered);
	for (int i = 0; i < NC_LENGTHOF(words); i++)
	{
		if (strncmp(lowered, words[i], typed.length) != 0)
			continue;
		*result = i % 2 == 1;
		matches++;
	}
	return matches == 1;
}

bool
nc_parse_cooldown_limit(const char *value, int *result)
{
	char *end;
	long limit = strtol(value, &end, 10);

	*result = (int) limit;
	return end > value && end[strspn(end, SPACE)] == '\0' && limit >= 0 &&
		   limit <= NC_MAX_COOLDOWN_LIMIT;
}

/*
 * True if an interval is a bare number.  SQL would read it as seconds, which is
 * never what the user means by a cool-down.
 */
bool
nc_lacks_unit(const char *interval)
{
	return interval[strspn(interval, "0123456789.+" SPACE)] == '\0';
}

/*
 * The functions below read patterns.  Each returns NULL on success, or else a
 * message that says what is wrong.  The host compiles the regular expressions.
 */

static const char *
set_source(NcPattern *pattern, NcName source)
{
	pattern->source = nc_string_of(source);
	if (source.length == 0)
		return "it is empty";
	if (source.length > NC_MAX_PATTERN_BYTES)
		return "it has more than " NC_SPELL(NC_MAX_PATTERN_BYTES) " bytes";
	return NULL;
}

/* Reads the option "pattern", without the final newline that a file adds. */
const char *
nc_read_lone_pattern(const char *value, NcPattern *pattern)
{
	NcName source = nc_name_of_string(value);

	*pattern = (NcPattern){0};
	while (source.length > 0 && nc_code_in(value[source.length - 1], "\r\n"))
		source.length--;
	return set_source(pattern, source);
}

static const char *
add_sentence(NcPattern *pattern, const char *language, NcJson sentence)
{
	if (nc_json_type(sentence) != NC_JSON_STRING ||
		nc_trim(nc_json_text(sentence)).length == 0)
		return "\"message\" must be a sentence, or an object with one for each language";
	if (!nc_is_language_tag(language))
		return nc_sprintf("\"%s\" is not a language code", language);
	nc_vector_append(&pattern->message.languages, language);
	nc_vector_append(&pattern->message.texts,
					 nc_string_of(nc_json_text(sentence)));
	return NULL;
}

/*
 * Reads a pattern's "message".  A single sentence is stored under the fallback
 * language, so that it serves every request.
 */
static const char *
read_message(NcPattern *pattern, NcJson message)
{
	NcJsonLoop loop = {.rest = message};
	const char *problem = NULL;

	if (!nc_json_is_given(message))
		return NULL;
	if (nc_json_type(message) != NC_JSON_OBJECT)
		return add_sentence(pattern, NC_FALLBACK_LANGUAGE, message);
	while (problem == NULL && nc_json_next(&loop))
		problem = add_sentence(pattern, nc_string_of(nc_json_text(loop.key)),
							   loop.value);
	return problem;
}

/* Reads one {pattern, message} element of the option "patterns". */
const char *
nc_read_pattern(NcJson element, int position, NcPattern *pattern)
{
	NcJson source = nc_json_find(element, "pattern");
	NcJson message = nc_json_find(element, "message");
	const char *problem;

	*pattern = (NcPattern){.position = position};
	if (nc_json_type(source) != NC_JSON_STRING ||
		nc_json_length(element) > (message.length > 0 ? 2 : 1))
		return "it must be an object with the string \"pattern\", perhaps \"message\", and no other key";
	problem = set_source(pattern, nc_json_text(source));
	return problem != NULL ? problem : read_message(pattern, message);
}
