/*
 * document.c
 *		Reading a policy document, for namecheck_apply() and for the clients.
 *
 * A document states only what differs from its preset.  We accept the spellings
 * that people use, such as "on" for true.  Most errors are raised by code that
 * knows nothing of documents, so the host catches them and adds the path of the
 * faulty key with nc_document_error().
 */
#include <stdlib.h>

#include "core/document.h"

#define MAX_SHOWN_BYTES 60

#define USE_AN_ARRAY "Give an array of strings, such as [\"one\", \"two\"]."

const char *const nc_list_keys[NC_LISTS] = {
	[NC_WHOLE_WORD] = "blocked",
	[NC_ANYWHERE] = "blocked_anywhere",
	[NC_ALLOWED_WORD] = "allowed",
	[NC_RESERVED_NAME] = "reserved",
};

static _Noreturn void
refuse(const char *cause, const char *hint)
{
	nc_host_raise(NC_INVALID_ARGUMENT, cause, hint);
}

/* Cuts a user's text to a length that suits a message. */
static char *
clipped(NcName text)
{
	int length = nc_clip(text, MAX_SHOWN_BYTES).length;

	return nc_sprintf("%.*s%s", length, text.bytes,
					  length < text.length ? "..." : "");
}

static _Noreturn void
refuse_value(NcJson value, const char *hint)
{
	refuse(nc_sprintf("unexpected value %s", clipped(value)), hint);
}

/* Returns the text of a string or a number.  Any other value is an error. */
static char *
scalar_text(NcJson value, const char *hint)
{
	NcJsonType type = nc_json_type(value);
	NcName text = nc_json_text(value);
	char *string = nc_string_of(text);

	if (type != NC_JSON_STRING && type != NC_JSON_NUMBER)
		refuse_value(value, hint);

	/* Drop a fraction's trailing zeros, so that 3.0 is read as 3. */
	while (type == NC_JSON_NUMBER && strpbrk(string, "eE") == NULL &&
		   nc_code_in(string[text.length - 1], "0.") &&
		   strchr(string, '.') != NULL)
		string[--text.length] = '\0';
	return string;
}

static int
integer_of(NcJson value, const char *hint)
{
	const char *digits = scalar_text(value, hint);
	char *end;
	long long result = strtoll(digits, &end, 10);

	if (end == digits || *end != '\0' || result != (int) result)
		refuse_value(value, hint);
	return (int) result;
}

/* Returns a key's value, and records the key as the place for errors. */
static NcJson
go_to_key(NcDocument *document, const char *key)
{
	document->key = key;
	document->index = -1;
	return nc_json_find(document->json, key);
}

/*
 * Advances to a list's next element, and records its index for errors.  A value
 * that is not an array counts as a list of one element.
 */
static bool
next_element(NcDocument *document, NcJson list, NcJsonLoop *loop)
{
	if (nc_json_type(list) == NC_JSON_ARRAY)
	{
		document->index = loop->count;
		return nc_json_next(loop);
	}
	loop->value = list;
	return nc_json_is_given(list) && loop->count++ == 0;
}

/* Returns Levenshtein's distance between two short texts. */
static int
edit_distance(NcCodes a, NcCodes b)
{
	int *row = nc_alloc(b.length + 1, sizeof(int));

	for (int j = 0; j <= b.length; j++)
		row[j] = j;
	for (int i = 0; i < a.length; i++)
	{
		int diagonal = row[0]++;

		for (int j = 0; j < b.length; j++)
		{
			int replaced = diagonal + (a.codes[i] != b.codes[j]);

			diagonal = row[j + 1];
			row[j + 1] = NC_MIN(replaced, NC_MIN(diagonal, row[j]) + 1);
		}
	}
	return row[b.length];
}

/*
 * Raises an error for an unknown key or preset.  The hint lists the choices,
 * and names the nearest one.
 */
static _Noreturn void
refuse_choice(const char *noun, NcName given, NcVector choices)
{
	NcName folded = nc_case_fold(nc_name_of_string(clipped(given)));
	int least = folded.length / 2 + 1;
	const char *nearest = "";
	const char *all = "";

	for (int i = 0; i < choices.length; i++)
	{
		const char *choice = choices.items[i];
		int distance = edit_distance(nc_decode(folded),
									 nc_decode(nc_name_of_string(choice)));

		all = nc_sprintf("%s%s%s", all, i > 0 ? ", " : "", choice);
		if (distance < least)
			nearest = nc_sprintf("Perhaps you meant \"%s\". ", choice);
		least = NC_MIN(least, distance);
	}
	refuse(nc_sprintf("unknown %s \"%s\"", noun, clipped(given)),
		   nc_sprintf("%sThe %ss are: %s.", nearest, noun, all));
}

/* Lists the keys that a document may have. */
static NcVector
known_keys(void)
{
	NcVector keys = {0};

	nc_vector_append(&keys, NC_VERSION_KEY);
	nc_vector_append(&keys, NC_PRESET_OPTION);
	for (int i = 0; i < NC_SETTINGS; i++)
	{
		if (nc_setting(i)->type != NC_LOCAL_VALUE)
			nc_vector_append(&keys, nc_setting(i)->name);
	}
	for (NcEntryKind i = 0; i < NC_LISTS; i++)
		nc_vector_append(&keys, nc_list_keys[i]);
	nc_vector_append(&keys, NC_UNRESERVED_KEY);
	return keys;
}

/* Raises an error unless a key is one of "known". */
static void
check_key(NcName key, NcVector known)
{
	for (int i = 0; i < known.length; i++)
	{
		if (nc_name_equal(key, nc_name_of_string(known.items[i])))
			return;
	}
	if (nc_name_equal(key, nc_name_of_string("namespace")))
		refuse("a policy does not name its namespace",
			   "Pass it as the second argument of namecheck_apply().");
	if (nc_name_equal(key, nc_name_of_string(NC_OWNER_OPTION)))
		refuse("a policy does not name its owner",
			   "Hand a namespace over with namecheck_set_option().");
	refuse_choice("key", key, known);
}

/* Raises an error unless the document is an object with only known keys. */
static void
check_keys(NcJson json)
{
	const char *hint = "Give an object, such as {\"preset\": \"handle\"}.";
	NcJsonLoop loop = {.rest = json};
	NcVector known = known_keys();

	if (nc_json_type(json) == NC_JSON_ABSENT)
		refuse("it is not valid JSON, or is nested too deeply", hint);
	if (nc_json_type(json) != NC_JSON_OBJECT)
		refuse(
			"it is not a JSON object",
			nc_json_type(json) != NC_JSON_ARRAY ?
				"If it is a string that contains JSON, it was encoded twice." :
				hint);
	while (nc_json_next(&loop))
		check_key(nc_json_text(loop.key), known);
}

static int
read_version(NcDocument *document)
{
	const char *hint = "This release reads versions up to " NC_SPELL(
		NC_POLICY_VERSION) ". The key is for the document's format, and not for its revision.";
	NcJson value = go_to_key(document, NC_VERSION_KEY);
	int version = nc_json_is_given(value) ? integer_of(value, hint) : 1;

	if (version < 1 || version > NC_POLICY_VERSION)
		refuse_value(value, hint);
	return version;
}

static const NcPreset *
read_preset(NcDocument *document, int version)
{
	NcJson value = go_to_key(document, NC_PRESET_OPTION);
	NcName name = nc_json_text(value);
	NcVector choices = {0};

	if (!nc_json_is_given(value))
		return NULL;
	for (int i = 0; i < nc_preset_count; i++)
	{
		if (nc_presets[i].version != version)
			continue;
		if (nc_name_equal(nc_case_fold(nc_trim(name)),
						  nc_name_of_string(nc_presets[i].name)))
			return &nc_presets[i];
		nc_vector_append(&choices, nc_presets[i].name);
	}
	refuse_choice("preset", name, choices);
}

/* Returns a role's name as an SQL identifier, quoted if necessary. */
static const char *
quote_role(const char *name)
{
	NcBuffer quoted = {0};

	if (name[0] != '\0' &&
		name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] == '\0')
		return name;
	for (; *name != '\0'; name++)
	{
		if (*name == '"')
			nc_buffer_append_byte(&quoted, '"');
		nc_buffer_append_byte(&quoted, *name);
	}
	return nc_sprintf("\"%s\"", nc_buffer_finish(&quoted).bytes);
}

/*
 * Converts an array to an option's text, or to NULL if the array is empty.
 * Each element is also validated on its own, so that an error can give its
 * index.
 */
static char *
read_items(NcDocument *document, int option, NcJson array)
{
	NcValueType type = nc_setting(option)->type;
	const char *format = type == NC_JSON_VALUE ? "[%s]" : "%s";
	NcJsonLoop loop = {.rest = array};
	NcBuffer items = {0};

	while (items.length <= NC_MAX_OPTION_BYTES &&
		   next_element(document, array, &loop))
	{
		const char *item = type == NC_JSON_VALUE ?
							   nc_string_of(loop.value) :
							   scalar_text(loop.value, USE_AN_ARRAY);

		if (type == NC_ROLES_VALUE)
			item = quote_role(item);
		document->validate(option, nc_sprintf(format, item));
		nc_buffer_append(&items, nc_name_of_string(loop.count > 1 ? ", " : ""));
		nc_buffer_append(&items, nc_name_of_string(item));
	}
	document->index = -1;
	return items.length > 0 ?
			   nc_sprintf(format, nc_buffer_finish(&items).bytes) :
			   NULL;
}

/*
 * Converts a JSON value to the text that the setting's SQL function takes.  A
 * JSON string is taken to be that text already.
 */
static const char *
read_value(NcDocument *document, int number, NcJson value)
{
	const NcSetting *setting = nc_setting(number);

	if (setting->type == NC_INTEGER_VALUE)
		return nc_sprintf("%d", integer_of(value, setting->hint));
	if (setting->type == NC_BOOLEAN_VALUE &&
		nc_json_type(value) == NC_JSON_BOOLEAN)
		return nc_json_is_true(value) ? "on" : "off";
	if (setting->type == NC_TEXT_VALUE || setting->type == NC_BOOLEAN_VALUE ||
		nc_json_type(value) == NC_JSON_STRING)
		return scalar_text(value, setting->hint);
	return read_items(document, number, value);
}

/* Compiles the rules among a document's settings.  NULL if it has no rules. */
NcRules *
nc_rules_of_settings(const char *const *settings)
{
	if (settings[NC_ALPHABET] == NULL)
		return NULL;
	return nc_rules_compile((int) strtol(settings[NC_MIN_LENGTH], NULL, 10),
							(int) strtol(settings[NC_MAX_LENGTH], NULL, 10),
							nc_name_of_string(settings[NC_ALPHABET]),
							nc_name_of_string(settings[NC_SEPARATORS]));
}

/*
 * Reads the rules.  A rule that is missing or null gets the preset's value, or
 * else the default.  The policy has no rules if all four are null, or if the
 * document gives neither a rule nor a preset.
 */
static void
read_rules(NcDocument *document)
{
	static const char *const defaults[] = {
		NC_SPELL(NC_DEFAULT_MIN_LENGTH), NC_SPELL(NC_DEFAULT_MAX_LENGTH),
		NC_DEFAULT_ALPHABET, NC_DEFAULT_SEPARATORS};
	const char *trial[] = {NULL, NULL, "a", ""};
	const NcPreset *preset = document->preset;
	const char **rules = document->settings;
	int given = 0;
	int nulls = 0;

	for (int i = 0; i < NC_RULE_SETTINGS; i++)
	{
		NcJson value = go_to_key(document, nc_setting(i)->name);

		given += nc_json_is_given(value);
		nulls += nc_json_type(value) == NC_JSON_NULL;
		rules[i] = nc_json_is_given(value) ?
					   read_value(document, i, value) :
					   (preset != NULL ? preset->settings : defaults)[i];
	}
	if (nulls == NC_RULE_SETTINGS || (given == 0 && preset == NULL))
	{
		memset(rules, 0, NC_RULE_SETTINGS * sizeof(char *));
		return;
	}

	/*
	 * Validate the rules by compiling them repeatedly, adding one rule each
	 * time, so that an error is reported under the right key.
	 */
	trial[NC_MIN_LENGTH] = rules[NC_MIN_LENGTH];
	for (int i = NC_MAX_LENGTH; i < NC_RULE_SETTINGS; i++)
	{
		document->key =
			i == NC_MAX_LENGTH ? "min_length, max_length" : nc_setting(i)->name;
		trial[i] = rules[i];
		nc_rules_of_settings(trial);
	}
}

/* Reads the options.  A null overrides the preset's value. */
static void
read_options(NcDocument *document)
{
	for (int i = NC_RULE_SETTINGS; i < NC_SETTINGS; i++)
	{
		NcJson value = go_to_key(document, nc_setting(i)->name);

		if (nc_json_type(value) == NC_JSON_ABSENT)
			document->settings[i] = nc_preset_value(document->preset, i);
		else if (nc_json_is_given(value))
			document->settings[i] = read_value(document, i, value);
		if (document->settings[i] != NULL)
			document->validate(i, document->settings[i]);
	}
}

/* Reads a list's entries, in the document's order. */
static NcVector
read_list(NcDocument *document, const char *key)
{
	NcJson list = go_to_key(document, key);
	bool is_array = nc_json_type(list) == NC_JSON_ARRAY;
	NcJsonLoop loop = {.rest = list};
	NcVector entries = {0};

	while (next_element(document, list, &loop))
	{
		const char *entry = scalar_text(
			loop.value, is_array && nc_json_type(loop.value) < NC_JSON_ARRAY ?
							"If the word is meant, put it in quotes." :
							USE_AN_ARRAY);

		/* A lone string is one entry, unless it looks like several. */
		if (!is_array && strpbrk(entry, ",;{[ ") != NULL)
			refuse_value(list, USE_AN_ARRAY);
		nc_vector_append(
			&entries, nc_entry_validate(nc_name_of_string(entry), "the entry"));
	}
	return entries;
}

/*
 * Raises an error for the first of "entries" that is also in "other_set", which
 * is the list under "other_key".
 */
static void
refuse_overlap(NcDocument *document, NcVector entries, NcVector other_set,
			   const char *other_key)
{
	for (int i = 0; i < entries.length; i++)
	{
		const NcEntry *entry = entries.items[i];

		document->index = i;
		nc_allow_cancel(i);
		if (nc_set_find(other_set, entry) != NULL)
			refuse(nc_sprintf("\"%s\" is also in %s", clipped(entry->given),
							  other_key),
				   "Keep it in only one of the two lists.");
	}
}

/*
 * Reads the three lists of words.  A word that is in both "blocked" and
 * "blocked_anywhere" is kept only in the latter.
 */
static void
read_words(NcDocument *document)
{
	NcVector *lists = document->lists;
	NcVector allowed;

	for (NcEntryKind kind = 0; kind < NC_ALLOWED_WORD; kind++)
		lists[kind] = nc_set_sorted(read_list(document, nc_list_keys[kind]));
	lists[NC_WHOLE_WORD] =
		nc_set_except(lists[NC_WHOLE_WORD], lists[NC_ANYWHERE]);

	allowed = read_list(document, nc_list_keys[NC_ALLOWED_WORD]);
	for (NcEntryKind kind = 0; kind < NC_ALLOWED_WORD; kind++)
		refuse_overlap(document, allowed, lists[kind], nc_list_keys[kind]);
	lists[NC_ALLOWED_WORD] = nc_set_sorted(allowed);
}

/*
 * Returns the set of reserved names: the document's own, and the preset's
 * except for those under "unreserved".
 */
static NcVector
read_reserved(NcDocument *document)
{
	const char *key = nc_list_keys[NC_RESERVED_NAME];
	NcVector own = nc_set_sorted(
		nc_set_with_spellings(read_list(document, key), document->lower));
	NcVector unreserved = read_list(document, NC_UNRESERVED_KEY);
	NcVector of_preset = nc_set_of_preset(document->preset);

	refuse_overlap(document, unreserved, own, key);
	for (int i = 0; i < unreserved.length; i++)
	{
		const NcEntry *entry = unreserved.items[i];

		document->index = i;
		if (nc_set_find(of_preset, entry) == NULL)
			refuse(
				nc_sprintf("\"%s\" is no entry of the document's preset",
						   clipped(entry->given)),
				"Spell it as namecheck_apply() reported it, with any *. To make an exception to a wildcard, use \"allowed\".");
	}

	of_preset = nc_set_except(of_preset, nc_set_sorted(unreserved));
	for (int i = 0; i < of_preset.length; i++)
		nc_vector_append(&own, of_preset.items[i]);
	return nc_set_sorted(own);
}

/* Validates document->json, and fills in the result fields. */
void
nc_document_interpret(NcDocument *document)
{
	document->index = -1;
	check_keys(document->json);
	document->preset = read_preset(document, read_version(document));
	read_rules(document);
	read_options(document);
	read_words(document);
	document->lists[NC_RESERVED_NAME] = read_reserved(document);
}

/*
 * Returns an error's message, prefixed with the path that was being read when
 * the error was raised.
 */
char *
nc_document_error(const NcDocument *document, const char *message)
{
	return nc_sprintf(
		"invalid policy%s%s%s: %s", document->key != NULL ? " at " : "",
		document->key != NULL ? document->key : "",
		document->index >= 0 ? nc_sprintf("[%d]", document->index) : "",
		message);
}
