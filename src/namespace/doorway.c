/*
 * doorway.c
 *		Dumping and restoring the private tables.
 *
 * No role is granted anything on the private tables, yet a namespace's owner
 * must be able to dump and restore it.  So each table has a doorway: an empty
 * table of the same name in the extension's schema, marked with
 * pg_extension_config_dump().  The filter given there makes pg_dump's query
 * return the rows of namecheck_readable_rows().  The doorway's INSERT trigger
 * redirects each restored row to the private table.
 *
 * OIDs do not survive a dump, so roles and tables are dumped by name, as extra
 * rows of namecheck_option: "owner", "owners", "moderators", and one "table"
 * for each admitted table.  Every dumped row also names the namespace's owner
 * in its last column, so that it is not restored into a namespace that an
 * unrelated role has claimed.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/datum.h"
#include "utils/tuplestore.h"
#include "utils/varlena.h"

#include "namespace/namespace.h"

#define TABLE_OPTION "table"

/*
 * A hold's first columns identify it.  The later columns are timestamps, and
 * the values that its hashes were computed from.
 */
#define HOLD_IDENTITY_COLUMNS 7

/* What namecheck_restore_row() keeps in fn_extra, for one statement. */
typedef struct Restore
{
	NcTable table;
	Oid target;		  /* the private table */
	NameData ns;	  /* the previous row's namespace, which the caller owns */
	NcSalt salt;	  /* that namespace's salt */
	bool knows_owner; /* the dump names its owner, and that role exists here */
} Restore;

PG_FUNCTION_INFO_V1(namecheck_readable_rows);
PG_FUNCTION_INFO_V1(namecheck_restore_row);

/*
 * Calls dump_row() for each tuple of a private table, under the active
 * snapshot.  Skips the namespaces for which allows() returns false.
 */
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

/* An NcDumpRow that adds the scan's current tuple to the result, unchanged. */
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

/* Adds a row in the form of namecheck_option, unless "value" is empty. */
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

/*
 * An NcDumpRow that adds a namespace's roles and admitted tables as option
 * rows.
 */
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
 * Implements namecheck_data.rules(), reservations(), words(), options() and
 * holds().  Returns the rows of a private table that the caller may read.  No
 * two tables have the same name for their second column, so the result type
 * tells which table is meant.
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

/*
 * Raises an error for a row that would make its namespace's settings
 * unreadable.
 */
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
 * Compares the owner that a restored row names with the namespace's owner here.
 * "role" is invalid if this server has no role of that name.
 *
 * If an unrelated role owns the namespace here, we raise an error.  If this
 * restore has recorded a provisional owner, we record a final owner.  If the
 * current user has the privileges of "role", we make it the owner, and expel
 * the tables admitted so far, since the dump lists the right ones.  Otherwise
 * the provisional owner becomes final.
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

/*
 * Admits a table, given by its qualified name, if the current user owns it.
 *
 * A table's presence in the dump shows that its owner trusted the role that
 * owned the namespace when it was dumped.  If the dump names no such role, or
 * the role does not exist here, restore_owner() could not compare it with the
 * present owner.  We then require the same consent as namecheck_watch() does.
 */
static void
restore_table(const Restore *restore, char *qualified)
{
	List *parts;
	Oid table;

	if (!SplitIdentifierString(qualified, '.', &parts) ||
		list_length(parts) != 2)
		return;
	table = get_relname_relid(lsecond(parts),
							  get_namespace_oid(linitial(parts), true));
	if (OidIsValid(table) && nc_owns_table(table) &&
		(restore->knows_owner ||
		 nc_is_consented_to(&nc_settings_latest(&restore->ns)->ownership,
							table)))
		nc_ownership_admit_table(&restore->ns, table);
}

/*
 * Restores a row of namecheck_option that dump_ownership() made, and returns
 * true.  Returns false for an ordinary option.  Roles that this server lacks
 * are left out.  The row "owner" needs no action, since restore_owner() has
 * already been given the owner from the row's last column.
 */
static bool
restore_ownership(const Restore *restore, const char *option, char *value)
{
	const NameData *name = &restore->ns;

	if (strcmp(option, TABLE_OPTION) == 0)
		restore_table(restore, value);
	else if (strcmp(option, NC_OWNERS_OPTION) == 0)
	{
		List *names = nc_option_parse(option, value).owners;
		bool is_provisional =
			nc_namespace_latest(name)->settings->ownership.is_provisional;

		/*
		 * In an older dump, only this list says which tables belong.  If one of
		 * its roles is missing here, ignore the list, or that role's tables
		 * would be expelled.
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

/*
 * Returns the policy table whose columns a row trigger's relation has, or
 * raises an error.
 */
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

/*
 * True if a column of a stored tuple equals that of a restored tuple, or is an
 * expiry that is at least as late.
 */
static bool
value_covers(const NcTableScan *stored, HeapTuple row, TupleDesc desc,
			 AttrNumber column)
{
	Form_pg_attribute attribute = TupleDescAttr(desc, column - 1);
	bool old_is_null;
	bool new_is_null;
	Datum old = nc_table_scan_value(stored, column, &old_is_null);
	Datum new = heap_getattr(row, column, desc, &new_is_null);

	/*
	 * The only timestamps that we compare are expiries, where null means never.
	 */
	if (attribute->atttypid == TIMESTAMPTZOID)
		return old_is_null || (!new_is_null && DatumGetTimestampTz(old) >=
												   DatumGetTimestampTz(new));
	if (old_is_null || new_is_null)
		return old_is_null == new_is_null;
	return datum_image_eq(old, new, attribute->attbyval, attribute->attlen);
}

/*
 * True if the private table already has the row that is being restored, perhaps
 * with a later expiry.
 *
 * Skipping such rows makes a restore repeatable.  Holds have no unique index,
 * so they would otherwise be duplicated.  The other tables would raise a unique
 * violation, which ON CONFLICT DO NOTHING on the doorway cannot catch.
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

	/* Search by the primary key or, for a hold, by its hash. */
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
 * BEFORE INSERT row trigger on a doorway.  Checks the caller's rights, stores
 * the tuple in the private table, and suppresses the insertion into the
 * doorway.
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
	/*
	 * Check the caller's rights once for each run of rows in the same
	 * namespace.
	 */
	if (ns[0] == '\0' || strcmp(ns, NameStr(restore->ns)) != 0)
	{
		const NcNamespace *owned = nc_begin_restoring(cstring_to_text(ns));
		AttrNumber column = get_attnum(RelationGetRelid(doorway), "owner");
		const char *owner =
			get_atttype(RelationGetRelid(doorway), column) == TEXTOID ?
				nc_row_text(doorway, row, column) :
				"";
		Oid role = get_role_oid(owner, true);

		restore->ns = owned->name;
		restore->salt = owned->settings->holds.salt;
		restore->knows_owner = OidIsValid(role);

		/* If these tuples are from 1.1, backends must set has_skeletons. */
		if (restore->table == NC_HOLDS && owned->settings->options.lookalikes &&
			!owned->settings->holds.has_skeletons)
			nc_change_send(nc_name_of_string(ns), NC_SETTINGS_CHANGED);
		if (owner[0] != '\0')
			restore_owner(owned, role);
	}

	if (restore->table == NC_OPTIONS &&
		restore_ownership(restore, nc_row_text(doorway, row, NC_OPTION_COLUMN),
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
