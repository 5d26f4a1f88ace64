/*
 * document.c
 *		Converting between a policy and its JSON document.
 *
 * The two directions are inverses.  The JSON states only what differs from its
 * preset, whereas an NcDocument has the preset's rules and names filled in.
 * core/document.c does the reading.  This file does the writing, always in one
 * canonical form.
 */
#include "postgres.h"

#include "utils/varlena.h"

#include "namespace/namespace.h"

#define BETWEEN_ITEMS ", \t\r\n"

static int
compare_strings(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/*
 * Converts a comma-separated list to a JSON array.  Role names are parsed as
 * identifiers, and sorted.
 */
static char *
items_json(const char *value, bool are_roles)
{
	NcBuffer *json = nc_json_begin("[]");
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
	return json->bytes;
}

/*
 * Returns a setting's value as canonical JSON text, so that two spellings of
 * one value compare equal.  The value must be valid, or NULL for unset.
 */
const char *
nc_setting_json(int number, const char *value)
{
	NcValueType type = nc_setting(number)->type;
	bool boolean;

	if (value == NULL)
		return "null";
	if (type == NC_BOOLEAN_VALUE)
		return nc_parse_boolean(value, &boolean) && boolean ? "true" : "false";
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

/*
 * Copies a sorted set, keeping only the first of entries with equal "stored"
 * text.
 */
NcVector
nc_entries_distinct(NcVector set)
{
	NcEntry **entries = (NcEntry **) set.items;
	NcVector result = {0};

	for (int i = 0; i < set.length; i++)
	{
		if (i == 0 ||
			!nc_name_equal(entries[i]->stored, entries[i - 1]->stored))
			nc_vector_append(&result, entries[i]);
	}
	return result;
}

/*
 * Adds a sorted set of entries to a document as an array, unless it is empty.
 */
static void
write_list(NcBuffer *document, const char *key, NcVector set)
{
	NcBuffer *json = nc_json_begin("[]");
	NcVector entries = nc_entries_distinct(set);

	for (int i = 0; i < entries.length; i++)
		nc_json_add_string(
			json, NULL, nc_string_of(((NcEntry *) entries.items[i])->stored));
	if (entries.length > 0)
		nc_json_add(document, key, json->bytes);
}

/* Returns a policy's canonical document, as jsonb. */
Datum
nc_document_write(const NcDocument *policy)
{
	const NcPreset *preset = policy->preset;
	NcVector reserved = policy->lists[NC_RESERVED_NAME];
	NcVector of_preset = nc_set_of_preset(preset);
	NcBuffer *json = nc_json_begin("{}");

	nc_json_add_int(json, NC_VERSION_KEY,
					preset != NULL ? preset->version : NC_POLICY_VERSION);
	if (preset != NULL)
		nc_json_add_string(json, NC_PRESET_OPTION, preset->name);

	for (int i = 0; i < NC_SETTINGS; i++)
	{
		const char *value = nc_setting_json(i, policy->settings[i]);

		if (strcmp(value, nc_setting_json(i, nc_preset_value(preset, i))) != 0)
			nc_json_add(json, nc_setting(i)->name, value);
	}

	for (NcEntryKind kind = 0; kind < NC_WORD_KINDS; kind++)
		write_list(json, nc_list_keys[kind], policy->lists[kind]);
	write_list(json, nc_list_keys[NC_RESERVED_NAME],
			   nc_set_except(reserved, of_preset));
	write_list(json, NC_UNRESERVED_KEY, nc_set_except(of_preset, reserved));
	return nc_jsonb_datum(json->bytes);
}

/* The core's callback to check an option's value in a document. */
static void
validate_option(int option, const char *value)
{
	nc_option_validate(nc_setting(option)->name, value);
}

/*
 * Validates a JSON document, and returns its policy.  Any error but a cancel is
 * rethrown with the path of the offending key in its message.
 */
NcDocument *
nc_document_read(Jsonb *json)
{
	MemoryContext caller = CurrentMemoryContext;
	NcName text = nc_name_of_string(JsonbToCString(NULL, &json->root, 0));
	NcDocument *document = palloc(sizeof(NcDocument));

	*document =
		(NcDocument){nc_json_parse(text), validate_option, nc_fold_by_locale};
	PG_TRY();
	{
		nc_document_interpret(document);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_OPERATOR_INTERVENTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		error->message = nc_document_error(document, error->message);
		ReThrowError(error);
	}
	PG_END_TRY();
	return document;
}
