/*
 * triggers.c
 *		Reading pg_trigger, and finding the tables that have our triggers.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "catalog/catalogs.h"

/* Splits tgargs into a list of C strings. */
static List *
split_args(Datum stored, int count)
{
	char *arg = VARDATA(DatumGetByteaPCopy(stored));
	List *args = NIL;

	for (int i = 0; i < count; i++, arg += strlen(arg) + 1)
		args = lappend(args, arg);
	return args;
}

/* Converts a pg_trigger tuple, which may be NULL, to an NcTrigger. */
static NcTrigger *
read_trigger(HeapTuple tuple)
{
	Form_pg_trigger form;
	NcTrigger *trigger;

	if (tuple == NULL)
		return NULL;

	form = (Form_pg_trigger) GETSTRUCT(tuple);
	trigger = palloc0(sizeof(NcTrigger));
	trigger->oid = form->oid;
	trigger->table = form->tgrelid;
	trigger->function = form->tgfoid;
	trigger->parent = form->tgparentid;
	trigger->name = form->tgname;
	trigger->type = form->tgtype;
	trigger->enabled = form->tgenabled;
	trigger->unconditional =
		form->tgattr.dim1 == 0 && !OidIsValid(form->tgconstraint) &&
		heap_attisnull(tuple, Anum_pg_trigger_tgqual, NULL);
	trigger->args = split_args(
		nc_catalog_value(TriggerRelationId, tuple, Anum_pg_trigger_tgargs),
		form->tgnargs);
	trigger->xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
	trigger->ctid = tuple->t_self;
	return trigger;
}

/* Reads a trigger by OID, or returns NULL if it is gone. */
NcTrigger *
nc_trigger_fetch(Oid oid)
{
	return read_trigger(nc_catalog_row_in(NULL, TriggerRelationId, oid));
}

/* Like nc_trigger_fetch(), but it also sees the current command's changes. */
NcTrigger *
nc_trigger_being_written(Oid oid)
{
	return read_trigger(
		nc_catalog_row_in(SnapshotSelf, TriggerRelationId, oid));
}

/*
 * Follows tgparentid from a partition's cloned trigger up to the trigger on the
 * root table.  Returns a trigger that is not a clone as it is, and NULL if a
 * trigger on the way has been dropped.
 */
NcTrigger *
nc_trigger_topmost(NcTrigger *trigger)
{
	while (trigger != NULL && OidIsValid(trigger->parent))
		trigger = nc_trigger_fetch(trigger->parent);
	return trigger;
}

/* Finds a table's trigger by its name, whichever function it calls. */
NcTrigger *
nc_trigger_named(Oid table, const char *name)
{
	return nc_trigger_fetch(get_trigger_oid(table, name, true));
}

/* Lists a table's triggers that call namecheck_trigger(). */
List *
nc_triggers_on(Oid table)
{
	Oid function = nc_trigger_function();
	List *triggers = NIL;
	List *rows;
	ListCell *cell;

	if (!OidIsValid(function))
		return NIL;

	rows = nc_catalog_rows(TriggerRelationId, TriggerRelidNameIndexId,
						   Anum_pg_trigger_tgrelid, table);
	foreach(cell, rows)
	{
		HeapTuple row = lfirst(cell);

		if (((Form_pg_trigger) GETSTRUCT(row))->tgfoid == function)
			triggers = lappend(triggers, read_trigger(row));
	}
	list_free_deep(rows);
	return triggers;
}

static uint32
hash_of(const char *value)
{
	return hash_bytes((const unsigned char *) value, (int) strlen(value));
}

/*
 * Makes the shared trigger list's entry for a pg_trigger tuple, or returns NULL
 * if the trigger cannot be ours.  We do not test tgfoid, because our function
 * has another OID in a transaction that has dropped and recreated the
 * extension.
 */
static NcListedTrigger *
entry_for(HeapTuple tuple)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);
	NcListedTrigger *entry;
	Datum args;

	if (form->tgnargs < NC_FIXED_ARGS || OidIsValid(form->tgparentid))
		return NULL;

	entry = palloc(sizeof(NcListedTrigger));
	*entry = (NcListedTrigger){MyDatabaseId, form->tgrelid};
	entry->hashes[NC_BY_TRIGGER_NAME] = hash_of(NameStr(form->tgname));

	/* The tuple may be dead and its TOAST data gone, so never detoast. */
	args = nc_catalog_value(TriggerRelationId, tuple, Anum_pg_trigger_tgargs);
	entry->hashes[NC_BY_NAMESPACE] =
		VARATT_IS_EXTERNAL(DatumGetPointer(args)) ?
			NC_ANY_HASH :
			hash_of(llast(split_args(args, NC_NAMESPACE_ARG + 1)));
	return entry;
}

/*
 * Makes the shared trigger list's entries from pg_trigger, including invisible
 * tuples.  A concurrent update can move a row to a page that we have passed,
 * and then we can find only its old version.  We register a snapshot to keep
 * that version from being pruned.
 */
static List *
read_all_entries(void)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	Snapshot held = RegisterSnapshot(GetCatalogSnapshot(TriggerRelationId));
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, SnapshotAny, 0, NULL);
	List *entries = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		NcListedTrigger *entry = entry_for(tuple);

		if (entry != NULL)
			entries = lappend(entries, entry);
	}
	systable_endscan(scan);
	UnregisterSnapshot(held);
	table_close(catalog, AccessShareLock);
	return entries;
}

/*
 * Scans pg_trigger for matching tables, and fills the shared trigger list so
 * that other backends need not scan.
 */
static List *
search_catalog(NcTriggerField field, uint32 hash, uint64 resets)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck triggers", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *entries = read_all_entries();
	List *tables = NIL;
	ListCell *cell;

	MemoryContextSwitchTo(caller);
	nc_trigger_list_fill(entries, resets);
	foreach(cell, entries)
	{
		NcListedTrigger *entry = lfirst(cell);

		if (nc_listed_trigger_matches(entry, field, hash))
			tables = lappend_oid(tables, entry->table);
	}
	MemoryContextDelete(scratch);
	return tables;
}

/*
 * Lists, in OID order, the tables that may have one of our triggers with this
 * namespace or trigger name.  A NULL value matches all.  The list can have
 * false positives.
 */
List *
nc_tables_with_trigger(NcTriggerField field, const char *value)
{
	uint32 hash = value != NULL ? hash_of(value) : NC_ANY_HASH;
	List *tables = NIL;
	uint64 resets = 0;

	if (!nc_trigger_list_search(field, hash, &tables, &resets))
		tables = search_catalog(field, hash, resets);
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

/* Adds a trigger that the current command has created to the shared list. */
void
nc_trigger_was_created(Oid oid)
{
	HeapTuple row = nc_catalog_row_in(SnapshotSelf, TriggerRelationId, oid);
	NcListedTrigger *entry = row != NULL ? entry_for(row) : NULL;

	if (entry != NULL)
		nc_trigger_list_add(entry);
}

/* True if a trigger's arguments equal a list of C strings. */
bool
nc_trigger_has_args(const NcTrigger *trigger, List *args)
{
	if (list_length(trigger->args) != list_length(args))
		return false;
	for (int i = 0; i < list_length(args); i++)
	{
		if (strcmp(list_nth(trigger->args, i), list_nth(args, i)) != 0)
			return false;
	}
	return true;
}

/* Returns a trigger function's TriggerData, or raises an error. */
TriggerData *
nc_trigger_event(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(
			ERROR,
			(errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			 errmsg("function %s() can only be called as a trigger",
					get_func_name(fcinfo->flinfo->fn_oid)),
			 errhint(
				 "Use namecheck_watch(), namecheck_set_rules() and namecheck_reserve().")));
	return (TriggerData *) fcinfo->context;
}
