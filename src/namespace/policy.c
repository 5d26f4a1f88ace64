/*
 * policy.c
 *		namecheck_policy() and namecheck_apply(): a namespace's whole policy.
 *
 * Applying compares the wanted policy with the stored one, and passes only the
 * differences to the code behind namecheck_set_rules(), namecheck_set_option()
 * and namecheck_reserve().
 *
 * A preset's rules and names are stored like any others, so checks, dumps and
 * replicas know nothing of presets.  A row of namecheck_option records which
 * preset was used, only so that namecheck_policy() can leave the preset's
 * contents out of the document.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/tuplestore.h"

#include "namespace/namespace.h"

/*
 * The last field of our advisory lock's tag.  pg_advisory_lock() and its kin
 * use only 1 and 2, so users' locks cannot collide with ours.
 */
#define ADVISORY_LOCK_KIND 0x4E50

PG_FUNCTION_INFO_V1(namecheck_policy);
PG_FUNCTION_INFO_V1(namecheck_apply);

/* The state of one call of namecheck_apply(). */
typedef struct Application
{
	NameData ns;
	const NcDocument *stored;
	const NcDocument *wanted;
	NcVector added[NC_LISTS]; /* the entries that apply_lists() added */
	ReturnSetInfo *result;
} Application;

/* Returns the value under which namecheck_option records a preset. */
static char *
preset_label(const NcPreset *preset)
{
	return psprintf("%s/%d", preset->name, preset->version);
}

/*
 * Reads a row of namecheck_option.  We ignore a preset that only a newer
 * release knows.  The document then lists that preset's rules and names in
 * full.
 */
static void
load_option(NcDocument *policy, const NcTableScan *scan)
{
	char *name = nc_row_text(scan->table, scan->row, NC_OPTION_COLUMN);
	char *value = nc_row_text(scan->table, scan->row, NC_VALUE_COLUMN);
	int option = nc_option_number(name);

	if (option >= 0 && option != NC_SET_OWNER)
		policy->settings[option] = value;
	for (int i = 0; i < nc_preset_count; i++)
	{
		if (strcmp(name, NC_PRESET_OPTION) == 0 &&
			strcmp(value, preset_label(&nc_presets[i])) == 0)
			policy->preset = &nc_presets[i];
	}
}

/* Reads the row of namecheck_rule, with each column as text. */
static void
load_rules(NcDocument *policy, const NcTableScan *scan)
{
	for (int i = 0; i < NC_RULE_SETTINGS; i++)
		policy->settings[i] = SPI_getvalue(
			scan->row, RelationGetDescr(scan->table), NC_FIRST_RULE_COLUMN + i);
}

/*
 * Reads a word or a reservation.  One that expires is not part of the policy.
 */
static void
load_entry(NcDocument *policy, const NcTableScan *scan)
{
	NcListRow row = nc_list_row(scan->table, scan->row);

	if (row.expires_at == DT_NOEND)
		nc_vector_append(&policy->lists[row.kind], nc_entry_of(row.text));
}

/* Formats role OIDs as an option's value, which is NULL if there are none. */
static const char *
roles_value(List *roles)
{
	const char *names = nc_spell_roles(roles);

	return names[0] != '\0' ? names : NULL;
}

/* Reads a namespace's stored policy, as of the latest snapshot. */
static NcDocument *
load_policy(const NameData *name)
{
	static void (*const loaders[])(NcDocument *, const NcTableScan *) = {
		[NC_RULES] = load_rules,
		[NC_RESERVATIONS] = load_entry,
		[NC_WORDS] = load_entry,
		[NC_OPTIONS] = load_option,
	};
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	NcDocument *policy = palloc0(sizeof(NcDocument));
	const NcOwnership *ownership;

	for (NcTable table = 0; table < lengthof(loaders); table++)
	{
		NcTableScan scan = nc_table_scan_begin(nc_table_require(table), "pkey",
											   snapshot, NameStr(*name), NULL);

		while (nc_table_scan_next(&scan))
			loaders[table](policy, &scan);
		nc_table_scan_end(&scan);
	}
	UnregisterSnapshot(snapshot);

	for (NcEntryKind i = 0; i < NC_LISTS; i++)
		nc_set_sorted(policy->lists[i]);
	ownership = &nc_settings_latest(name)->ownership;
	policy->settings[NC_SET_OWNERS] = roles_value(ownership->owners);
	policy->settings[NC_SET_MODERATORS] = roles_value(ownership->moderators);
	return policy;
}

/* Returns a namespace's policy as a document that namecheck_apply() takes. */
Datum
namecheck_policy(PG_FUNCTION_ARGS)
{
	const NcNamespace *ns;
	NameData name;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	name = nc_namespace_name(PG_GETARG_TEXT_PP(0));
	ns = nc_namespace_latest(&name);

	if (!nc_may_read_lists(ns))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to read the policy of namespace \"%s\"",
					NameStr(name)),
			 errhint(
				 "Act as its owner or as a moderator. namecheck_rules() shows the rules to anyone.")));
	nc_settings_require(&name);

	/*
	 * Warn if the namespace may be mistyped.  Its document would be empty, and
	 * applying that elsewhere would clear a policy.
	 */
	if (ns->sources == NIL &&
		!nc_ownership_is_recorded(&ns->settings->ownership))
		nc_warn(nc_explain_empty_namespace(ns),
				"Check the namespace's spelling.");
	return nc_document_write(load_policy(&name));
}

/*
 * Adds a row to namecheck_apply()'s result.  "json" is its value, as JSON text.
 *
 * Each change is reported before it is made, so this is where we refuse a
 * read-only transaction.  A call that changes nothing succeeds even in a
 * read-only transaction.
 */
static void
report(const Application *application, const char *change, const char *item,
	   const char *json)
{
	Datum values[] = {CStringGetTextDatum(change), CStringGetTextDatum(item),
					  nc_jsonb_datum(json)};
	bool nulls[lengthof(values)] = {0};

	CHECK_FOR_INTERRUPTS();
	PreventCommandIfReadOnly("namecheck_apply()");
	tuplestore_putvalues(application->result->setResult,
						 application->result->setDesc, values, nulls);
}

/* If a setting has to change, adds a row to the result and returns true. */
static bool
report_setting(const Application *application, int number)
{
	const char *stored =
		nc_setting_json(number, application->stored->settings[number]);
	const char *wanted =
		nc_setting_json(number, application->wanted->settings[number]);

	if (strcmp(stored, wanted) == 0)
		return false;
	if (strcmp(wanted, "null") == 0)
		report(application, "remove", nc_setting(number)->name, stored);
	else
		report(application, "set", nc_setting(number)->name, wanted);
	return true;
}

/*
 * Records which preset is wanted.  apply_rules() and apply_lists() store its
 * contents.
 */
static void
apply_preset(const Application *application)
{
	const NcPreset *stored = application->stored->preset;
	const NcPreset *wanted = application->wanted->preset;

	if (stored == wanted)
		return;
	report(application, wanted != NULL ? "set" : "remove", NC_PRESET_OPTION,
		   nc_json_string(
			   nc_name_of_string((wanted != NULL ? wanted : stored)->name)));
	nc_option_store(&application->ns, NC_PRESET_OPTION,
					wanted != NULL ? preset_label(wanted) : NULL);
}

/* Replaces or drops the rules, if any of the four differs. */
static void
apply_rules(const Application *application)
{
	const char *const *rules = application->wanted->settings;
	bool differ = false;

	for (int i = 0; i < NC_RULE_SETTINGS; i++)
		differ |= report_setting(application, i);
	if (differ && rules[NC_ALPHABET] == NULL)
		nc_rules_drop(&application->ns);
	else if (differ)
		nc_rules_set(&application->ns, pg_strtoint32(rules[NC_MIN_LENGTH]),
					 pg_strtoint32(rules[NC_MAX_LENGTH]),
					 cstring_to_text(rules[NC_ALPHABET]),
					 cstring_to_text(rules[NC_SEPARATORS]));
}

/* Adds a row to the result for each distinct entry of a sorted set. */
static void
report_entries(const Application *application, const char *change,
			   NcEntryKind list, NcVector set)
{
	NcVector entries = nc_entries_distinct(set);

	for (int i = 0; i < entries.length; i++)
		report(application, change, nc_list_keys[list],
			   nc_json_string(((NcEntry *) entries.items[i])->stored));
}

/*
 * Applies the lists.  All removals come first, since a word can move between
 * lists.
 */
static void
apply_lists(Application *application)
{
	const NcVector *stored = application->stored->lists;
	const NcVector *wanted = application->wanted->lists;

	for (NcEntryKind list = 0; list < NC_LISTS; list++)
	{
		NcVector removed = nc_set_except(stored[list], wanted[list]);

		report_entries(application, "remove", list, removed);

		/* Delete by each row's own text, which may not be case-folded. */
		for (int i = 0; i < removed.length; i++)
			removed.items[i] = nc_entry_respelled(
				removed.items[i], ((NcEntry *) removed.items[i])->given);
		if (removed.length > 0)
			nc_list_delete(&application->ns, list, removed);
	}
	for (NcEntryKind list = 0; list < NC_LISTS; list++)
	{
		NcVector added = nc_set_except(wanted[list], stored[list]);

		report_entries(application, "add", list, added);
		if (added.length > 0)
			nc_list_add(&application->ns, list, added);
		application->added[list] = added;
	}
}

/*
 * Changes the options that differ.  If "off", handles only the options whose
 * wanted value is false or unset; otherwise handles only the rest.
 */
static void
apply_options(const Application *application, bool off)
{
	for (int i = NC_RULE_SETTINGS; i < NC_SETTINGS; i++)
	{
		const char *value = application->wanted->settings[i];
		bool is_off =
			value == NULL || strcmp(nc_setting_json(i, value), "false") == 0;

		if (is_off == off && report_setting(application, i))
			nc_option_set(cstring_to_text(NameStr(application->ns)),
						  nc_setting(i)->name, value);
	}
}

/*
 * Warns of doubtful new entries, other than the preset's.  A statement that
 * applies one document to many namespaces warns only for the first.
 */
static void
warn_of_added(const Application *application, const Jsonb *document)
{
	static TimestampTz last_statement;
	static uint32 last_hash;
	uint32 hash =
		hash_bytes((const unsigned char *) document, (int) VARSIZE(document));

	if (last_statement == GetCurrentStatementStartTimestamp() &&
		last_hash == hash)
		return;
	last_statement = GetCurrentStatementStartTimestamp();
	last_hash = hash;

	for (NcEntryKind kind = 0; kind < NC_WORD_KINDS; kind++)
		nc_warn_of_doubtful_entries(
			&application->ns, kind,
			nc_entries_distinct(application->added[kind]));
	nc_warn_of_doubtful_entries(
		&application->ns, NC_RESERVED_NAME,
		nc_entries_distinct(
			nc_set_except(application->added[NC_RESERVED_NAME],
						  nc_set_of_preset(application->wanted->preset))));
}

/*
 * Makes the stored policy equal to a document, and returns a row for each
 * change.
 */
Datum
namecheck_apply(PG_FUNCTION_ARGS)
{
	Application application = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	const NameData *name = &application.ns;
	Jsonb *document;
	LOCKTAG lock;
	uint64 hash;

	nc_require_arguments(fcinfo, 0, 1, "policy and namespace");
	document = PG_GETARG_JSONB_P(0);
	application.ns = nc_begin_configuring(PG_GETARG_TEXT_PP(1))->name;
	application.wanted = nc_document_read(document);
	InitMaterializedSRF(fcinfo, 0);

	/*
	 * Serialize calls for one namespace, or they could leave a mix of two
	 * policies.
	 */
	hash = nc_hash(NameStr(*name), strlen(NameStr(*name)));
	SET_LOCKTAG_ADVISORY(lock, MyDatabaseId, (uint32) (hash >> 32),
						 (uint32) hash, ADVISORY_LOCK_KIND);
	LockAcquire(&lock, ExclusiveLock, false, false);
	application.stored = load_policy(name);

	/*
	 * Options come last, because setting some of them locks out writers until
	 * commit.  We turn options off before we turn any on, because turning one
	 * on requires the tables to suit every option that is on at that moment.
	 */
	apply_preset(&application);
	apply_rules(&application);
	apply_lists(&application);
	apply_options(&application, true);
	apply_options(&application, false);

	/*
	 * If nothing changed, release the lock now.  One statement may apply a
	 * document to every tenant, and could fill the lock table.
	 */
	if (tuplestore_tuple_count(application.result->setResult) == 0)
		LockRelease(&lock, ExclusiveLock, false);
	else
	{
		nc_warn_if_unwatched(nc_namespace_latest(name));
		warn_of_added(&application, document);
	}
	return (Datum) 0;
}
