/*
 * doorway.c
 *		Dumping and restoring the private tables.
 *
 * No role can read or write those tables, yet any owner must be able to dump
 * and restore its namespaces.  So each has a doorway: an empty configuration
 * table of the same name, in the extension's schema.  pg_dump appends the rows
 * of a function here to the doorway's, and the doorway's trigger passes each
 * restored row on.
 *
 * A namespace's ownership travels by name, as extra rows of namecheck_option:
 * "owner", "owners", "moderators", and a "table" for each admitted table. Every
 * row also names the owner in its last column, so that it is not restored into
 * a namespace that an unrelated role has claimed.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/datum.h"
#include "utils/tuplestore.h"
#include "utils/varlena.h"

#include "namespace/namespace.h"

#define TABLE_OPTION "table"

/*
 * Later columns of a hold only repeat the values that these were hashed from.
 */
#define HOLD_IDENTITY_COLUMNS 7

/* State for one statement.  The caller is known to own namespace "ns". */
typedef struct Restore
{
	NcTable table;
	Oid target; /* the private table */
	NameData ns;
	NcSalt salt;
} Restore;

PG_FUNCTION_INFO_V1(namecheck_readable_rows);
PG_FUNCTION_INFO_V1(namecheck_restore_row);

/* Calls a function for a table's rows in the namespaces that "allows" picks. */
void
nc_dump_rows(ReturnSetInfo *result, NcTable table,
			 bool (*allows)(const NcNamespace *ns), NcDumpRow dump_row)
{
	NcTableScan scan =
		nc_table_scan_all(nc_table_require(table), GetActiveSnapshot());
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck dump", ALLOCSET_DEFAULT_SIZES);
	const NcNamespace *ns = NULL;
	bool may_read = false;

	nc_cache_refresh();
	nc_cache_pin();
	while (nc_table_scan_next(&scan))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const NameData *name = nc_table_scan_namespace(&scan);

		if (ns == NULL || strcmp(NameStr(ns->name), NameStr(*name)) != 0)
		{
			ns = nc_namespace_get(name);
			may_read = allows(ns);
		}
		if (may_read)
			dump_row(result, &scan, ns);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	nc_cache_unpin();
	nc_table_scan_end(&scan);
	MemoryContextDelete(scratch);
}

/* Adds a row to the result, with the namespace's owner in its last column. */
static void
put_row(ReturnSetInfo *result, const NcNamespace *ns, Datum *values,
		bool *nulls)
{
	const char *owner = GetUserNameFromId(ns->settings->ownership.owner, true);
	int last = result->setDesc->natts - 1;

	nulls[last] = owner == NULL;
	values[last] = owner != NULL ? CStringGetTextDatum(owner) : 0;
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Adds the scan's current tuple to the result. */
static void
dump_as_it_is(ReturnSetInfo *result, const NcTableScan *scan,
			  const NcNamespace *ns)
{
	Datum values[NC_MAX_COLUMNS + 1];
	bool nulls[NC_MAX_COLUMNS + 1];

	for (int i = 0; i < result->setDesc->natts - 1; i++)
		values[i] = nc_table_scan_value(scan, i + 1, &nulls[i]);
	put_row(result, ns, values, nulls);
}

/* Adds an option's row to the result, unless its value is empty. */
static void
dump_option(ReturnSetInfo *result, const NcNamespace *ns, const char *option,
			const char *value)
{
	Datum values[] = {CStringGetTextDatum(NameStr(ns->name)),
					  CStringGetTextDatum(option), CStringGetTextDatum(value),
					  0};
	bool nulls[lengthof(values)] = {0};

	if (value[0] != '\0')
		put_row(result, ns, values, nulls);
}

/* Adds a namespace's owner, roles and admitted tables as option rows. */
static void
dump_ownership(ReturnSetInfo *result, const NcTableScan *scan,
			   const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	ListCell *cell;

	dump_option(result, ns, NC_OWNER_OPTION,
				nc_spell_roles(list_make1_oid(ownership->owner)));
	dump_option(result, ns, NC_OWNERS_OPTION,
				nc_spell_roles(ownership->owners));
	dump_option(result, ns, NC_MODERATORS_OPTION,
				nc_spell_roles(ownership->moderators));
	foreach(cell, ownership->tables)
	{
		if (OidIsValid(nc_relation_owner(lfirst_oid(cell))))
			dump_option(result, ns, TABLE_OPTION,
						nc_relation_name(lfirst_oid(cell)));
	}
}

/*
 * The code of namecheck_data.rules() and its four siblings.  Returns the rows
 * of a private table that the caller may read.  No two tables have the same
 * name for their second column, so the result type tells which table is meant.
 */
Datum
namecheck_readable_rows(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	NcTable table = NC_RULES;

	InitMaterializedSRF(fcinfo, 0);
	while (namestrcmp(&TupleDescAttr(result->setDesc, 1)->attname,
					  nc_table_column_name(table, 2)) != 0)
	{
		if (++table == NC_POLICY_TABLES)
			elog(ERROR, "result type matches none of the extension's tables");
	}

	if (table == NC_OPTIONS)
		nc_dump_rows(result, NC_NAMESPACES, nc_may_read_namespace,
					 dump_ownership);
	nc_dump_rows(result, table,
				 table == NC_RESERVATIONS || table == NC_WORDS ?
					 nc_may_read_lists :
					 nc_may_read_namespace,
				 dump_as_it_is);
	return (Datum) 0;
}

/* Raises an error for a row that would make its namespace unreadable. */
void
nc_validate_row(NcTable which, Relation table, HeapTuple row)
{
	if (which == NC_RULES)
		nc_rules_from_row(table, row);
	if (which == NC_OPTIONS)
		nc_option_parse(nc_row_text(table, row, NC_OPTION_COLUMN),
						nc_row_text(table, row, NC_VALUE_COLUMN));
}

/*
 * Handles the owner that a restored row names.  "role" is invalid if this
 * server has no such role.
 *
 * Raises an error if an unrelated role owns the namespace here.  A provisional
 * owner is replaced by "role" if the restoring role has its privileges; only
 * the tables that the dump lists are admitted from then on.
 */
static void
restore_owner(const NcNamespace *ns, Oid role)
{
	NcOwnership ownership = ns->settings->ownership;
	bool is_restorers = nc_role_trusts(GetUserId(), ownership.owner);
	bool is_guess = nc_ownership_is_callers_guess(&ownership);
	List *tables = list_copy(ownership.tables);
	NameData name = ns->name;
	ListCell *cell;

	if (OidIsValid(role) && !is_restorers && !is_guess &&
		!has_privs_of_role(ownership.owner, role) &&
		!nc_role_trusts(role, ownership.owner))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "namespace \"%s\" belongs to role \"%s\" in the dump, but to another role here",
				 NameStr(name), GetUserNameFromId(role, false)),
			 errhint(
				 "Restore as its present owner, or clear it first with namecheck_take_over().")));

	if (!is_guess)
		return;
	if (!OidIsValid(role) || !has_privs_of_role(GetUserId(), role))
	{
		nc_ownership_set_owner(&name, ownership.owner, false);
		return;
	}
	nc_ownership_set_owner(&name, role, false);
	foreach(cell, tables)
		nc_ownership_expel_table(&name, lfirst_oid(cell));
}

/* Admits a table by qualified name, if the restoring role owns it. */
static void
restore_table(const NameData *name, char *qualified)
{
	List *parts;
	Oid table;

	if (!SplitIdentifierString(qualified, '.', &parts) ||
		list_length(parts) != 2)
		return;
	table = get_relname_relid(lsecond(parts),
							  get_namespace_oid(linitial(parts), true));
	if (OidIsValid(table) && nc_owns_table(table))
		nc_ownership_admit_table(name, table);
}

/*
 * Restores a row of namecheck_option if it is about ownership, and otherwise
 * returns false.  A role that this server lacks is left out.
 */
static bool
restore_ownership(const NameData *name, const char *option, char *value)
{
	if (strcmp(option, TABLE_OPTION) == 0)
		restore_table(name, value);
	else if (strcmp(option, NC_OWNERS_OPTION) == 0)
	{
		List *names = nc_option_parse(option, value).owners;
		bool is_provisional =
			nc_namespace_latest(name)->settings->ownership.is_provisional;

		/*
		 * In an older dump this list decides which tables belong.  Ignore it if
		 * a role is missing here, or that role's tables would be expelled.
		 */
		nc_restore_owners(name, is_provisional && nc_missing_role(names) ?
									NIL :
									nc_find_roles(names));
	}
	else if (strcmp(option, NC_MODERATORS_OPTION) == 0)
		nc_ownership_set_moderators(
			name, nc_find_roles(nc_option_parse(option, value).moderators));
	else
		return strcmp(option, NC_OWNER_OPTION) == 0;
	return true;
}

/* Returns which table's BEFORE ROW trigger has fired, or raises an error. */
NcTable
nc_table_of_event(const TriggerData *event)
{
	NcTable table = nc_which_table(event->tg_relation);

	if (table >= NC_POLICY_TABLES || !TRIGGER_FIRED_FOR_ROW(event->tg_event))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("table \"%s\" is not as this version of namecheck expects",
					RelationGetRelationName(event->tg_relation)),
			 errhint("Undo the change to the table.")));
	return table;
}

/* True if a stored column's value makes a restored one redundant. */
static bool
value_covers(const NcTableScan *stored, HeapTuple row, TupleDesc desc,
			 AttrNumber column)
{
	Form_pg_attribute attribute = TupleDescAttr(desc, column - 1);
	bool old_is_null;
	bool new_is_null;
	Datum old = nc_table_scan_value(stored, column, &old_is_null);
	Datum new = heap_getattr(row, column, desc, &new_is_null);

	/* The only timestamps are expiries, where null means never. */
	if (attribute->atttypid == TIMESTAMPTZOID)
		return old_is_null || (!new_is_null && DatumGetTimestampTz(old) >=
												   DatumGetTimestampTz(new));
	if (old_is_null || new_is_null)
		return old_is_null == new_is_null;
	return datum_image_eq(old, new, attribute->attbyval, attribute->attlen);
}

/*
 * True if the private table already has a restored row, perhaps with a later
 * expiry.  Holds have no unique index, so a repeated restore would double them,
 * and ON CONFLICT DO NOTHING on a doorway cannot see the private table.
 */
static bool
is_stored(const Restore *restore, HeapTuple row, TupleDesc desc)
{
	bool is_hold = restore->table == NC_HOLDS;
	NcTableScan scan = {table_open(restore->target, AccessShareLock)};
	Oid index = nc_table_index(scan.table,
							   psprintf("%s_%s", nc_table_name(restore->table),
										is_hold ? "key" : "pkey"));
	int compared = restore->table == NC_RESERVATIONS ?
					   NC_RESERVED_UNTIL_COLUMN :
					   Min(desc->natts - 1, HOLD_IDENTITY_COLUMNS);
	int last_key = restore->table == NC_RULES ? 1 : 2;
	ScanKeyData keys[2];
	int nkeys = 0;
	bool found = false;

	for (int column = is_hold ? NC_HOLD_KEY_COLUMN : 1; column <= last_key;
		 column++)
	{
		bool isnull;
		Datum value = heap_getattr(row, column, desc, &isnull);

		ScanKeyInit(&keys[nkeys++], (AttrNumber) column, BTEqualStrategyNumber,
					F_TEXTEQ, isnull ? CStringGetTextDatum("") : value);
	}

	scan.scan = systable_beginscan(scan.table, index, OidIsValid(index),
								   SnapshotSelf, nkeys, keys);
	while (!found && nc_table_scan_next(&scan))
	{
		found = true;
		for (int column = 1; found && column <= compared; column++)
			found = value_covers(&scan, row, desc, (AttrNumber) column);
	}
	nc_table_scan_end(&scan);
	return found;
}

/*
 * Row trigger before INSERT on a doorway.  Checks the caller's rights, and
 * stores the tuple in the private table in place of the doorway.
 */
Datum
namecheck_restore_row(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	Relation doorway = event->tg_relation;
	HeapTuple row = event->tg_trigtuple;
	Restore *restore = fcinfo->flinfo->fn_extra;
	const char *ns;

	if (restore == NULL)
	{
		restore =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(Restore));
		restore->table = nc_table_of_event(event);
		restore->target = nc_table_require(restore->table);
		fcinfo->flinfo->fn_extra = restore;
	}

	ns = nc_row_text(doorway, row, 1);
	if (ns[0] == '\0' || strcmp(ns, NameStr(restore->ns)) != 0)
	{
		const NcNamespace *owned = nc_begin_restoring(cstring_to_text(ns));
		AttrNumber column = get_attnum(RelationGetRelid(doorway), "owner");
		const char *owner =
			get_atttype(RelationGetRelid(doorway), column) == TEXTOID ?
				nc_row_text(doorway, row, column) :
				"";

		restore->ns = owned->name;
		restore->salt = owned->settings->holds.salt;
		if (owner[0] != '\0')
			restore_owner(owned, get_role_oid(owner, true));
	}

	if (restore->table == NC_OPTIONS &&
		restore_ownership(&restore->ns,
						  nc_row_text(doorway, row, NC_OPTION_COLUMN),
						  nc_row_text(doorway, row, NC_VALUE_COLUMN)))
		return PointerGetDatum(NULL);

	nc_validate_row(restore->table, doorway, row);
	if (restore->table == NC_HOLDS)
		row =
			nc_hold_row_salted(row, RelationGetDescr(doorway), &restore->salt);
	if (!is_stored(restore, row, RelationGetDescr(doorway)))
		nc_table_insert(restore->target, row, RelationGetDescr(doorway));
	return PointerGetDatum(NULL);
}
