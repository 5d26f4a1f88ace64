/*
 * policy.c
 *		namecheck_policy() and namecheck_apply(): a namespace's policy as a
 *		whole.
 *
 * Applying compares the wanted policy with the stored one, and passes only the
 * differences to the code behind namecheck_set_option() and the like.
 *
 * A preset's rules and names are stored as any others are, so checks, dumps and
 * replicas know nothing of presets.  A row of namecheck_option records which
 * one was used, only so that the document can leave its contents out.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/tuplestore.h"

#include "namespace/namespace.h"

/* The server's SQL functions take only advisory locks of kinds 1 and 2. */
#define ADVISORY_LOCK_KIND 0x4E50

PG_FUNCTION_INFO_V1(namecheck_policy);
PG_FUNCTION_INFO_V1(namecheck_apply);

/* One call of namecheck_apply(). */
typedef struct Application
{
	const text *ns;
	const NcPolicy *stored;
	const NcPolicy *wanted;
	List *added[NC_LISTS];
	ReturnSetInfo *result;
} Application;

/* Returns the value of the option row that records a preset. */
static char *
preset_label(const NcPreset *preset)
{
	return psprintf("%s/%d", preset->name, preset->version);
}

/*
 * Reads a row of namecheck_option.  A preset from a newer release is ignored,
 * and then the document lists what was stored for it.
 */
static void
load_option(NcPolicy *policy, const NcTableScan *scan)
{
	char *option = nc_string_of(nc_table_scan_text(scan, NC_OPTION_COLUMN));
	char *value = nc_string_of(nc_table_scan_text(scan, NC_VALUE_COLUMN));

	for (int i = NC_RULE_SETTINGS; i < NC_SETTINGS; i++)
	{
		if (strcmp(option, nc_setting(i)->name) == 0 &&
			nc_setting(i)->type != NC_LOCAL_VALUE)
			policy->settings[i] = value;
	}
	for (int i = 0; i < nc_preset_count; i++)
	{
		if (strcmp(option, NC_PRESET_OPTION) == 0 &&
			strcmp(value, preset_label(&nc_presets[i])) == 0)
			policy->preset = &nc_presets[i];
	}
}

/* Reads the row of namecheck_rule, whose columns are in the settings' order. */
static void
load_rules(NcPolicy *policy, const NcTableScan *scan)
{
	for (int i = 0; i < NC_RULE_SETTINGS; i++)
		policy->settings[i] =
			SPI_getvalue(scan->row, RelationGetDescr(scan->table), i + 2);
}

/*
 * Reads a reservation.  One that expires is state, and no part of the policy.
 */
static void
load_reservation(NcPolicy *policy, const NcTableScan *scan)
{
	if (nc_reservation_expiry(scan) == DT_NOEND)
		policy->lists[NC_RESERVED_NAME] = lappend(
			policy->lists[NC_RESERVED_NAME],
			nc_entry_of(nc_table_scan_text(scan, NC_RESERVED_NAME_COLUMN)));
}

static void
load_word(NcPolicy *policy, const NcTableScan *scan)
{
	List **list = &policy->lists[nc_word_kind_of_row(scan)];

	*list =
		lappend(*list, nc_entry_of(nc_table_scan_text(scan, NC_WORD_COLUMN)));
}

/* Reads the options that are stored as OIDs, and not in namecheck_option. */
static void
load_roles(NcPolicy *policy, const NcOwnership *ownership)
{
	for (int i = NC_RULE_SETTINGS; i < NC_SETTINGS; i++)
	{
		const char *names;

		if (nc_setting(i)->type != NC_ROLES_VALUE)
			continue;
		names =
			nc_spell_roles(strcmp(nc_setting(i)->name, NC_OWNERS_OPTION) == 0 ?
							   ownership->owners :
							   ownership->moderators);
		policy->settings[i] = names[0] != '\0' ? names : NULL;
	}
}

/* Reads a namespace's policy, as of the latest snapshot. */
static NcPolicy *
load_policy(const NameData *name)
{
	static void (*const loaders[])(NcPolicy *, const NcTableScan *) = {
		[NC_RULES] = load_rules,
		[NC_RESERVATIONS] = load_reservation,
		[NC_WORDS] = load_word,
		[NC_OPTIONS] = load_option,
	};
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	NcPolicy *policy = palloc0(sizeof(NcPolicy));

	for (NcTable table = 0; table < lengthof(loaders); table++)
	{
		NcTableScan scan = nc_table_scan_begin(
			nc_table_require(table), psprintf("%s_pkey", nc_table_name(table)),
			snapshot, NameStr(*name), NULL);

		while (nc_table_scan_next(&scan))
			loaders[table](policy, &scan);
		nc_table_scan_end(&scan);
	}
	UnregisterSnapshot(snapshot);

	for (NcEntryKind i = 0; i < NC_LISTS; i++)
		nc_entries_sorted(policy->lists[i]);
	load_roles(policy, &nc_namespace_latest(name)->settings->ownership);
	return policy;
}

Datum
namecheck_policy(PG_FUNCTION_ARGS)
{
	const NcNamespace *ns;
	NameData name;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	name = nc_namespace_name(PG_GETARG_TEXT_PP(0));
	ns = nc_namespace_latest(&name);

	if (!nc_moderates(ns) && !nc_may_read_namespace(ns))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to read the policy of namespace \"%s\"",
					NameStr(name)),
			 errhint(
				 "Act as its owner or as a moderator. namecheck_rules() shows the rules to anyone.")));
	nc_settings_require(&name);

	/* The empty document of a mistyped name would clear another's policy. */
	if (ns->sources == NIL &&
		!nc_ownership_is_recorded(&ns->settings->ownership))
		nc_warn(nc_explain_empty_namespace(ns),
				"Check the namespace's spelling.");
	return nc_document_write(load_policy(&name));
}

/* Adds a row to namecheck_apply()'s result.  "json" is the value's text. */
static void
report(const Application *application, const char *change, const char *item,
	   const char *json)
{
	Datum values[] = {CStringGetTextDatum(change), CStringGetTextDatum(item),
					  nc_jsonb_datum(json)};
	bool nulls[lengthof(values)] = {0};

	CHECK_FOR_INTERRUPTS();
	tuplestore_putvalues(application->result->setResult,
						 application->result->setDesc, values, nulls);
}

/* Compares two values as JSON text.  If they differ, reports that. */
static bool
report_difference(const Application *application, const char *item,
				  const char *stored, const char *wanted)
{
	if (strcmp(stored, wanted) == 0)
		return false;
	if (strcmp(wanted, "null") == 0)
		report(application, "remove", item, stored);
	else
		report(application, "set", item, wanted);
	return true;
}

/* Reports a setting, and returns true, if it has to change. */
static bool
report_setting(const Application *application, int number)
{
	return report_difference(
		application, nc_setting(number)->name,
		nc_setting_json(number, application->stored->settings[number]),
		nc_setting_json(number, application->wanted->settings[number]));
}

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
	nc_option_store(application->ns, NC_PRESET_OPTION,
					wanted != NULL ? preset_label(wanted) : NULL);
}

static void
apply_rules(const Application *application)
{
	const char *const *rules = application->wanted->settings;
	bool differ = false;

	for (int i = 0; i < NC_RULE_SETTINGS; i++)
		differ |= report_setting(application, i);
	if (differ && rules[NC_ALPHABET] == NULL)
		nc_rules_drop(application->ns);
	else if (differ)
		nc_rules_set(application->ns, pg_strtoint32(rules[NC_MIN_LENGTH]),
					 pg_strtoint32(rules[NC_MAX_LENGTH]),
					 cstring_to_text(rules[NC_ALPHABET]),
					 cstring_to_text(rules[NC_SEPARATORS]));
}

static void
report_entries(const Application *application, const char *change,
			   NcEntryKind list, List *entries)
{
	ListCell *cell;

	foreach(cell, nc_entries_distinct(entries))
		report(application, change, nc_list_keys[list],
			   nc_json_string(((NcEntry *) lfirst(cell))->stored));
}

/* Removes entries before it adds any, since a word can move between lists. */
static void
apply_lists(Application *application)
{
	List *const *stored = application->stored->lists;
	List *const *wanted = application->wanted->lists;

	for (NcEntryKind i = 0; i < NC_LISTS; i++)
	{
		List *removed = nc_entries_except(stored[i], wanted[i]);

		report_entries(application, "remove", i, removed);
		if (removed != NIL)
			nc_list_delete_rows(application->ns, i, removed);
	}
	for (NcEntryKind i = 0; i < NC_LISTS; i++)
	{
		application->added[i] = nc_entries_except(wanted[i], stored[i]);
		report_entries(application, "add", i, application->added[i]);
		if (application->added[i] != NIL)
			nc_list_add(application->ns, i, application->added[i]);
	}
}

/* Changes either the options that are to be off or unset, or the others. */
static void
apply_options(const Application *application, bool off)
{
	for (int i = NC_RULE_SETTINGS; i < NC_SETTINGS; i++)
	{
		const char *value = application->wanted->settings[i];
		bool is_off =
			value == NULL || strcmp(nc_setting_json(i, value), "false") == 0;

		if (is_off == off && report_setting(application, i))
			nc_option_set(application->ns, nc_setting(i)->name, value);
	}
}

/*
 * Warns of doubtful new entries, other than the preset's.  A statement that
 * applies one document to many namespaces warns for the first only.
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
		nc_list_warn(application->ns, kind,
					 nc_entries_distinct(application->added[kind]));
	nc_list_warn(application->ns, NC_RESERVED_NAME,
				 nc_entries_distinct(nc_entries_except(
					 application->added[NC_RESERVED_NAME],
					 nc_preset_entries(application->wanted->preset))));
}

Datum
namecheck_apply(PG_FUNCTION_ARGS)
{
	Application application = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	Jsonb *document;
	NameData name;
	LOCKTAG turn;
	uint64 hash;

	nc_require_arguments(fcinfo, 0, 1, "policy and namespace");
	document = PG_GETARG_JSONB_P(0);
	application.ns = PG_GETARG_TEXT_PP(1);
	name = nc_begin_configuring(application.ns)->name;
	application.wanted = nc_document_read(document);
	InitMaterializedSRF(fcinfo, 0);

	/* Concurrent calls take turns, or they could leave a mix of two policies.
	 */
	hash = nc_hash(NameStr(name), strlen(NameStr(name)));
	SET_LOCKTAG_ADVISORY(turn, MyDatabaseId, (uint32) (hash >> 32),
						 (uint32) hash, ADVISORY_LOCK_KIND);
	LockAcquire(&turn, ExclusiveLock, false, false);
	application.stored = load_policy(&name);

	/*
	 * Options come last, because some lock writers out until the commit.  An
	 * option can be turned on only if the tables suit all that are on then.
	 */
	apply_preset(&application);
	apply_rules(&application);
	apply_lists(&application);
	apply_options(&application, true);
	apply_options(&application, false);

	/* With no change, keep no lock, as a statement may visit every tenant. */
	if (tuplestore_tuple_count(application.result->setResult) == 0)
		LockRelease(&turn, ExclusiveLock, false);
	else
	{
		nc_warn_if_unwatched(nc_namespace_latest(&name));
		warn_of_added(&application, document);
	}
	return (Datum) 0;
}
