/*
 * document.c
 *		Converting between a policy and its JSON document.
 *
 * The two directions are inverses.  A document states only what differs from
 * its preset, whereas an NcPolicy has the preset's rules and names filled in.
 * Reading accepts the spellings that people use, such as "on" for true, and
 * writing gives one canonical form.
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/json.h"
#include "utils/numeric.h"
#include "utils/varlena.h"

#include "namespace/namespace.h"

#define VERSION_KEY "version"
#define UNRESERVED_KEY "unreserved"
#define BETWEEN_ITEMS ", \t\r\n"
#define MAX_SHOWN_BYTES 60

#define USE_AN_ARRAY "Give an array of strings, such as [\"one\", \"two\"]."

const char *const nc_list_keys[NC_LISTS] = {
	[NC_WHOLE_WORD] = "blocked",
	[NC_ANYWHERE] = "blocked_anywhere",
	[NC_ALLOWED_WORD] = "allowed",
	[NC_RESERVED_NAME] = "reserved",
};

static const NcOption rule_settings[NC_RULE_SETTINGS] = {
	[NC_MIN_LENGTH] = {"min_length", NULL, "Give a whole number, such as 3.",
					   NC_INTEGER_VALUE},
	[NC_MAX_LENGTH] = {"max_length", NULL, "Give a whole number, such as 30.",
					   NC_INTEGER_VALUE},
	[NC_ALPHABET] = {"alphabet", NULL, "Give a string, such as \"a-z0-9\"."},
	[NC_SEPARATORS] = {"separators", NULL, "Give a string, such as \"._-\"."},
};

/* A document that is being read, and the place to name in an error. */
typedef struct Reader
{
	JsonbContainer *document;
	const char *key; /* NULL for the document as a whole */
	int index;		 /* in the key's array, or -1 */
} Reader;

/* Describes a setting: one of the rules, or after those, an option. */
const NcOption *
nc_setting(int number)
{
	return number < NC_RULE_SETTINGS ?
			   &rule_settings[number] :
			   &nc_known_options[number - NC_RULE_SETTINGS];
}

/* Returns the value that a preset gives a setting, or NULL. */
static const char *
preset_value(const NcPreset *preset, int number)
{
	if (preset == NULL)
		return NULL;
	if (number == NC_MIN_LENGTH || number == NC_MAX_LENGTH)
		return psprintf("%d", number == NC_MIN_LENGTH ? preset->min_length :
														preset->max_length);
	if (number == NC_ALPHABET || number == NC_SEPARATORS)
		return number == NC_ALPHABET ? preset->alphabet : preset->separators;
	return strcmp(nc_setting(number)->name, NC_PATTERN_OPTION) == 0 ?
			   preset->pattern :
			   NULL;
}

/* Returns a preset's reserved names as sorted entries.  It may be NULL. */
List *
nc_preset_entries(const NcPreset *preset)
{
	NcVector names =
		preset != NULL ? nc_preset_reserved(preset) : (NcVector){0};
	List *entries = NIL;

	for (int i = 0; i < names.length; i++)
		entries =
			lappend(entries, nc_entry_of(nc_name_of_string(names.items[i])));
	return nc_entries_sorted(entries);
}

/*
 * Writing a document
 */

char *
nc_json_string(NcName text)
{
	StringInfo json = makeStringInfo();

	escape_json(json, nc_string_of(text));
	return json->data;
}

static int
compare_strings(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* Converts a list with commas to an array.  The order of roles means nothing.
 */
static char *
items_json(const char *value, bool are_roles)
{
	StringInfo json = nc_json_begin("[]");
	const char *previous = "";
	List *items = NIL;
	ListCell *cell;

	if (are_roles)
	{
		SplitIdentifierString(pstrdup(value), ',', &items);
		list_sort(items, compare_strings);
	}
	else
	{
		for (char *item = strtok(pstrdup(value), BETWEEN_ITEMS); item != NULL;
			 item = strtok(NULL, BETWEEN_ITEMS))
			items = lappend(items, item);
	}

	foreach(cell, items)
	{
		if (strcmp(lfirst(cell), previous) != 0)
			nc_json_add_string(json, NULL, lfirst(cell));
		previous = lfirst(cell);
	}
	return json->data;
}

/* Returns the canonical JSON for a setting's valid value, which may be NULL. */
const char *
nc_setting_json(int number, const char *value)
{
	NcValueType type = nc_setting(number)->type;
	bool boolean;

	if (value == NULL)
		return "null";
	if (type == NC_BOOLEAN_VALUE)
		return parse_bool(value, &boolean) && boolean ? "true" : "false";
	if (type == NC_INTEGER_VALUE)
		return psprintf("%d", pg_strtoint32(value));
	if (type == NC_LIST_VALUE || type == NC_ROLES_VALUE)
		return items_json(value, type == NC_ROLES_VALUE);
	if (type == NC_JSON_VALUE)
	{
		JsonbContainer *array = &DatumGetJsonbP(nc_jsonb_datum(value))->root;

		return JsonContainerSize(array) > 0 ? JsonbToCString(NULL, array, 0) :
											  "null";
	}
	return nc_json_string(nc_name_of_string(value));
}

/* Adds a list of sorted entries to a document, unless it is empty. */
static void
write_list(StringInfo document, const char *key, List *entries)
{
	StringInfo json = nc_json_begin("[]");
	ListCell *cell;

	foreach(cell, nc_entries_distinct(entries))
		nc_json_add_string(json, NULL,
						   nc_string_of(((NcEntry *) lfirst(cell))->stored));
	if (entries != NIL)
		nc_json_add(document, key, json->data);
}

/* Returns a policy's canonical document, as jsonb. */
Datum
nc_document_write(const NcPolicy *policy)
{
	const NcPreset *preset = policy->preset;
	List *reserved = policy->lists[NC_RESERVED_NAME];
	List *of_preset = nc_preset_entries(preset);
	StringInfo json = nc_json_begin("{}");

	nc_json_add_int(json, VERSION_KEY,
					preset != NULL ? preset->version : NC_POLICY_VERSION);
	if (preset != NULL)
		nc_json_add_string(json, NC_PRESET_OPTION, preset->name);

	for (int i = 0; i < NC_SETTINGS; i++)
	{
		const char *value = nc_setting_json(i, policy->settings[i]);

		if (strcmp(value, nc_setting_json(i, preset_value(preset, i))) != 0)
			nc_json_add(json, nc_setting(i)->name, value);
	}

	for (NcEntryKind kind = 0; kind < NC_WORD_KINDS; kind++)
		write_list(json, nc_list_keys[kind], policy->lists[kind]);
	write_list(json, nc_list_keys[NC_RESERVED_NAME],
			   nc_entries_except(reserved, of_preset));
	write_list(json, UNRESERVED_KEY, nc_entries_except(of_preset, reserved));
	return nc_jsonb_datum(json->data);
}

/*
 * Reading a document.  nc_document_read() adds the path to each error.
 */

NC_NORETURN static void
refuse(const char *cause, const char *hint)
{
	nc_raise((NcErrorText){ERRCODE_INVALID_PARAMETER_VALUE, cause, hint});
}

/* Cuts a user's text to a length that suits a message. */
static char *
clipped(NcName text)
{
	int length = pg_mbcliplen(text.bytes, text.length, MAX_SHOWN_BYTES);

	return psprintf("%.*s%s", length, text.bytes,
					length < text.length ? "..." : "");
}

static char *
json_text(JsonbValue *value)
{
	return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);
}

NC_NORETURN static void
refuse_value(JsonbValue *value, const char *hint)
{
	refuse(psprintf("unexpected value %s",
					clipped(nc_name_of_string(json_text(value)))),
		   hint);
}

/* Returns the text of a string or a number.  Any other value is an error. */
static char *
scalar_text(JsonbValue *value, const char *hint)
{
	if (value->type == jbvNumeric)
		return numeric_normalize(value->val.numeric);
	if (value->type != jbvString)
		refuse_value(value, hint);
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static int
integer_of(JsonbValue *value, const char *hint)
{
	const char *digits = scalar_text(value, hint);
	char *end;
	int result;

	errno = 0;
	result = strtoint(digits, &end, 10);
	if (errno != 0 || end == digits || *end != '\0')
		refuse_value(value, hint);
	return result;
}

/* Moves to a key, and returns its value, or NULL if the document lacks it. */
static JsonbValue *
go_to_key(Reader *reader, const char *key)
{
	reader->key = key;
	reader->index = -1;
	return getKeyJsonValueFromContainer(reader->document, key,
										(int) strlen(key), NULL);
}

static bool
is_given(const JsonbValue *value)
{
	return value != NULL && value->type != jbvNull;
}

static bool
is_array(const JsonbValue *value)
{
	return value->type == jbvBinary &&
		   JsonContainerIsArray(value->val.binary.data);
}

/* Lists an array's elements.  Any other value stands for an array of one. */
static List *
elements_of(JsonbValue *value)
{
	List *elements = NIL;

	if (!is_given(value))
		return NIL;
	if (!is_array(value))
		return list_make1(value);
	for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
	{
		CHECK_FOR_INTERRUPTS();
		elements = lappend(
			elements, getIthJsonbValueFromContainer(value->val.binary.data, i));
	}
	return elements;
}

/* Lists the keys that a document may have. */
static List *
known_keys(void)
{
	List *keys = list_make2(VERSION_KEY, NC_PRESET_OPTION);

	for (int i = 0; i < NC_SETTINGS; i++)
	{
		if (nc_setting(i)->type != NC_LOCAL_VALUE)
			keys = lappend(keys, pstrdup(nc_setting(i)->name));
	}
	for (NcEntryKind i = 0; i < NC_LISTS; i++)
		keys = lappend(keys, pstrdup(nc_list_keys[i]));
	return lappend(keys, UNRESERVED_KEY);
}

/* Raises an error for an unknown word.  The hint has the nearest choice. */
NC_NORETURN static void
refuse_choice(const char *noun, NcName given, List *choices)
{
	NcName folded = nc_case_fold(nc_name_of_string(clipped(given)));
	int least = folded.length / 2 + 1;
	const char *nearest = "";
	StringInfo all = makeStringInfo();
	ListCell *cell;

	foreach(cell, choices)
	{
		const char *choice = lfirst(cell);
		int distance = varstr_levenshtein(folded.bytes, folded.length, choice,
										  (int) strlen(choice), 1, 1, 1, true);

		appendStringInfo(all, "%s%s", all->len > 0 ? ", " : "", choice);
		if (distance < least)
			nearest = psprintf("Perhaps you meant \"%s\". ", choice);
		least = Min(least, distance);
	}
	refuse(psprintf("unknown %s \"%s\"", noun, clipped(given)),
		   psprintf("%sThe %ss are: %s.", nearest, noun, all->data));
}

/* Raises an error unless a key is one of "known". */
static void
check_key(NcName key, List *known)
{
	ListCell *cell;

	foreach(cell, known)
	{
		if (nc_name_equal(key, nc_name_of_string(lfirst(cell))))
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
check_keys(Reader *reader)
{
	JsonbIterator *iterator = JsonbIteratorInit(reader->document);
	JsonbIteratorToken token;
	JsonbValue key;

	if (!JsonContainerIsObject(reader->document))
		refuse(
			"it is not a JSON object",
			JsonContainerIsScalar(reader->document) ?
				"If it is a string that contains JSON, it was encoded twice." :
				"Give an object, such as {\"preset\": \"handle\"}.");
	while ((token = JsonbIteratorNext(&iterator, &key, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			check_key((NcName){key.val.string.val, key.val.string.len},
					  known_keys());
	}
}

static int
read_version(Reader *reader)
{
	const char *hint = "This release reads versions up to " CppAsString2(
		NC_POLICY_VERSION) ". The key is for the document's format, and not for its revision.";
	JsonbValue *value = go_to_key(reader, VERSION_KEY);
	int version = is_given(value) ? integer_of(value, hint) : 1;

	if (version < 1 || version > NC_POLICY_VERSION)
		refuse_value(value, hint);
	return version;
}

static const NcPreset *
read_preset(Reader *reader, int version)
{
	JsonbValue *value = go_to_key(reader, NC_PRESET_OPTION);
	List *choices = NIL;
	NcName name;

	if (!is_given(value))
		return NULL;
	name = nc_name_of_string(value->type == jbvString ? scalar_text(value, "") :
														json_text(value));
	for (int i = 0; i < nc_preset_count; i++)
	{
		if (nc_presets[i].version != version)
			continue;
		if (nc_name_equal(nc_case_fold(nc_trim(name)),
						  nc_name_of_string(nc_presets[i].name)))
			return &nc_presets[i];
		choices = lappend(choices, pstrdup(nc_presets[i].name));
	}
	refuse_choice("preset", name, choices);
}

/*
 * Converts an array to an option's text, or to NULL if it is empty.  Each
 * element is also validated alone, so that an error has its index.
 */
static char *
read_items(Reader *reader, const NcOption *option, JsonbValue *array)
{
	const char *format = option->type == NC_JSON_VALUE ? "[%s]" : "%s";
	StringInfo items = makeStringInfo();
	ListCell *cell;

	foreach(cell, elements_of(array))
	{
		const char *item;

		reader->index = is_array(array) ? foreach_current_index(cell) : -1;
		if (option->type == NC_JSON_VALUE)
			item = json_text(lfirst(cell));
		else
			item = scalar_text(lfirst(cell), USE_AN_ARRAY);
		if (option->type == NC_ROLES_VALUE)
			item = quote_identifier(item);
		nc_option_validate(option->name, psprintf(format, item));
		appendStringInfo(items, "%s%s", items->len > 0 ? ", " : "", item);
		if (items->len > NC_MAX_OPTION_BYTES)
			break;
	}
	reader->index = -1;
	return items->len > 0 ? psprintf(format, items->data) : NULL;
}

/*
 * Converts a value to the text that the setting's SQL function takes.  A string
 * is that text already.
 */
static const char *
read_value(Reader *reader, const NcOption *setting, JsonbValue *value)
{
	if (setting->type == NC_INTEGER_VALUE)
		return psprintf("%d", integer_of(value, setting->hint));
	if (setting->type == NC_BOOLEAN_VALUE && value->type == jbvBool)
		return value->val.boolean ? "on" : "off";
	if (setting->type == NC_TEXT_VALUE || setting->type == NC_BOOLEAN_VALUE ||
		value->type == jbvString)
		return scalar_text(value, setting->hint);
	return read_items(reader, setting, value);
}

/*
 * Reads the rules.  One that is missing or null has the preset's value, or else
 * the default.  There are no rules if nothing gives any, or if all are null.
 */
static void
read_rules(Reader *reader, NcPolicy *policy)
{
	const NcPreset defaults = {.min_length = NC_DEFAULT_MIN_LENGTH,
							   .max_length = NC_DEFAULT_MAX_LENGTH,
							   .alphabet = NC_DEFAULT_ALPHABET,
							   .separators = NC_DEFAULT_SEPARATORS};
	const char **rules = policy->settings;
	int given = 0;
	int nulls = 0;

	for (int i = 0; i < NC_RULE_SETTINGS; i++)
	{
		JsonbValue *value = go_to_key(reader, nc_setting(i)->name);

		given += is_given(value);
		nulls += value != NULL && !is_given(value);
		rules[i] =
			is_given(value) ?
				read_value(reader, nc_setting(i), value) :
				preset_value(
					policy->preset != NULL ? policy->preset : &defaults, i);
	}
	if (nulls == NC_RULE_SETTINGS || (given == 0 && policy->preset == NULL))
	{
		memset(rules, 0, NC_RULE_SETTINGS * sizeof(char *));
		return;
	}

	/* Add one rule at a time to valid ones, to find the key that is wrong. */
	for (int i = NC_MAX_LENGTH; i < NC_RULE_SETTINGS; i++)
	{
		reader->key =
			i == NC_MAX_LENGTH ? "min_length, max_length" : nc_setting(i)->name;
		nc_rules_compile(
			pg_strtoint32(rules[NC_MIN_LENGTH]),
			pg_strtoint32(rules[NC_MAX_LENGTH]),
			nc_name_of_string(i >= NC_ALPHABET ? rules[NC_ALPHABET] : "a"),
			nc_name_of_string(i >= NC_SEPARATORS ? rules[NC_SEPARATORS] : ""));
	}
}

/* Reads the options.  A null overrides the preset's value. */
static void
read_options(Reader *reader, NcPolicy *policy)
{
	for (int i = NC_RULE_SETTINGS; i < NC_SETTINGS; i++)
	{
		JsonbValue *value = go_to_key(reader, nc_setting(i)->name);

		if (value == NULL)
			policy->settings[i] = preset_value(policy->preset, i);
		else if (is_given(value))
			policy->settings[i] = read_value(reader, nc_setting(i), value);
		if (policy->settings[i] != NULL)
			nc_option_validate(nc_setting(i)->name, policy->settings[i]);
	}
}

/* Reads a list's entries, in the document's order. */
static List *
read_list(Reader *reader, const char *key)
{
	JsonbValue *list = go_to_key(reader, key);
	List *entries = NIL;
	ListCell *cell;

	foreach(cell, elements_of(list))
	{
		JsonbValue *value = lfirst(cell);
		const char *entry;

		CHECK_FOR_INTERRUPTS();
		reader->index = is_array(list) ? foreach_current_index(cell) : -1;
		entry =
			scalar_text(value, is_array(list) && IsAJsonbScalar(value) ?
								   "If the word is meant, put it in quotes." :
								   USE_AN_ARRAY);

		/* A lone string is one entry, unless it looks like several. */
		if (!is_array(list) && strpbrk(entry, ",;{[ ") != NULL)
			refuse_value(value, USE_AN_ARRAY);
		entries = lappend(
			entries, nc_entry_validate(nc_name_of_string(entry), "the entry"));
	}
	return entries;
}

/* Raises an error for the first of a key's entries that another list has. */
static void
refuse_overlap(Reader *reader, List *entries, List *sorted_others,
			   const char *other_key)
{
	ListCell *cell;

	foreach(cell, entries)
	{
		const NcEntry *entry = lfirst(cell);

		reader->index = foreach_current_index(cell);
		if (nc_entries_find(sorted_others, entry) != NULL)
			refuse(psprintf("\"%s\" is also in %s", clipped(entry->given),
							other_key),
				   "Keep it in only one of the two lists.");
	}
}

/* Reads the words.  One that is in both blocked lists is blocked anywhere. */
static void
read_words(Reader *reader, List **lists)
{
	List *allowed;

	for (NcEntryKind kind = 0; kind < NC_ALLOWED_WORD; kind++)
		lists[kind] = nc_entries_sorted(read_list(reader, nc_list_keys[kind]));
	lists[NC_WHOLE_WORD] =
		nc_entries_except(lists[NC_WHOLE_WORD], lists[NC_ANYWHERE]);

	allowed = read_list(reader, nc_list_keys[NC_ALLOWED_WORD]);
	for (NcEntryKind kind = 0; kind < NC_ALLOWED_WORD; kind++)
		refuse_overlap(reader, allowed, lists[kind], nc_list_keys[kind]);
	lists[NC_ALLOWED_WORD] = nc_entries_sorted(allowed);
}

/* Returns the document's reserved names, and those it keeps of its preset's. */
static List *
read_reserved(Reader *reader, const NcPreset *preset)
{
	const char *key = nc_list_keys[NC_RESERVED_NAME];
	List *own = nc_entries_sorted(nc_add_spellings(read_list(reader, key)));
	List *unreserved = read_list(reader, UNRESERVED_KEY);
	List *of_preset = nc_preset_entries(preset);
	ListCell *cell;

	refuse_overlap(reader, unreserved, own, key);
	foreach(cell, unreserved)
	{
		const NcEntry *entry = lfirst(cell);

		reader->index = foreach_current_index(cell);
		if (nc_entries_find(of_preset, entry) == NULL)
			refuse(
				psprintf("\"%s\" is no entry of the document's preset",
						 clipped(entry->given)),
				"Spell it as namecheck_apply() reported it, with any *. To make an exception to a wildcard, use \"allowed\".");
	}
	return nc_entries_sorted(list_concat(
		own, nc_entries_except(of_preset, nc_entries_sorted(unreserved))));
}

/*
 * Validates a document, and returns its policy.  Most errors come from the code
 * that the single SQL functions use, so we catch them to add the path.
 */
NcPolicy *
nc_document_read(Jsonb *document)
{
	MemoryContext caller = CurrentMemoryContext;
	NcPolicy *policy = nc_policy_create();
	Reader *reader = palloc(sizeof(Reader));

	*reader = (Reader){&document->root, NULL, -1};
	PG_TRY();
	{
		check_keys(reader);
		policy->preset = read_preset(reader, read_version(reader));
		read_rules(reader, policy);
		read_options(reader, policy);
		read_words(reader, policy->lists);
		policy->lists[NC_RESERVED_NAME] = read_reserved(reader, policy->preset);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_OPERATOR_INTERVENTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		error->message = psprintf(
			"invalid policy%s%s%s: %s", reader->key != NULL ? " at " : "",
			reader->key != NULL ? reader->key : "",
			reader->index >= 0 ? psprintf("[%d]", reader->index) : "",
			error->message);
		ReThrowError(error);
	}
	PG_END_TRY();
	return policy;
}
