/*
 * copy_policy.c
 *		Sending the rows of the extension's tables from the coordinator to all.
 *
 * A shard's trigger cannot query another node, and any node may get a shard. So
 * each has its own copy of a sharded namespace's rows.  We send rows as they
 *now are, and not what was done to them; sending one too often does no harm.
 *
 * A node answers only if its copy has the option NC_COPIED_OPTION.  That comes
 * with the whole namespace, unless the coordinator has a table in it that the
 * others cannot ask.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/cluster.h"
#include "citus/copy_policy.h"
#include "citus/layout.h"
#include "citus/metadata.h"
#include "citus/remote.h"
#include "citus/store_policy.h"
#include "policy/privileges.h"

/* Rows of one table and namespace that have changed. */
typedef struct Rows
{
	NcTable table;
	NameData ns;
	ArrayBuildState *keys; /* their second column; NULL for all rows */
} Rows;

/* These are in the transaction's memory. */
static List *noted_rows;
static List *noted_tables;
static List *noted_namespaces;
static int namespaces_copied; /* so many of those, from the start */

static NcNamespace *
find_namespace(const NameData *name)
{
	nc_cache_refresh();
	return nc_namespace_get(name);
}

/*
 * Sends rows.  The user's own connections get them if it has the right, so that
 * the rest of its transaction sees them.
 */
static void
send_rows(const Rows *rows)
{
	NcNamespace *ns = find_namespace(&rows->ns);
	bool is_complete = rows->table == NC_OPTIONS && rows->keys == NULL &&
					   nc_tables_stay_together(ns->sources);
	Oid user = nc_owns_all_tables(ns) ?
				   GetUserId() :
				   nc_relation_owner(nc_table_require(rows->table));
	NcParameter arguments[] = {
		{CStringGetTextDatum(NameStr(rows->ns)), TEXTOID},
		{rows->keys ? makeArrayResult(rows->keys, CurrentMemoryContext) : 0,
		 TEXTARRAYOID, rows->keys == NULL},
		{0, JSONOID},
		{CStringGetTextDatum(nc_table_name(rows->table)), TEXTOID}};

	arguments[2].value = nc_rows_as_json(rows->table, arguments, is_complete);
	nc_call_on_other_nodes(
		(NcCall){"namecheck_store_rows", arguments, lengthof(arguments)}, user);
}

static Rows *
rows_for(NcTable table, const NameData *ns)
{
	Rows *rows;
	ListCell *cell;

	foreach(cell, noted_rows)
	{
		rows = lfirst(cell);
		if (rows->table == table &&
			strcmp(NameStr(rows->ns), NameStr(*ns)) == 0)
			return rows;
	}
	rows = palloc(sizeof(Rows));
	*rows = (Rows){table, *ns};
	noted_rows = lappend(noted_rows, rows);
	return rows;
}

static Datum
read_column(Relation table, HeapTuple row, AttrNumber column)
{
	bool isnull;
	Datum value = heap_getattr(row, column, RelationGetDescr(table), &isnull);

	return isnull ? CStringGetTextDatum("") : value;
}

/* Notes a row that was written or deleted, and may be NULL. */
void
nc_note_row(Relation own_table, HeapTuple row)
{
	NcTable table = nc_which_table(own_table);
	MemoryContext caller;
	NameData ns;
	Rows *rows;

	if (row == NULL || table == NC_TABLES || nc_is_storing_rows())
		return;
	namestrcpy(&ns, TextDatumGetCString(read_column(own_table, row, 1)));
	if (!nc_needs_copies(find_namespace(&ns)))
		return;

	if (nc_citus_local_group() != NC_COORDINATOR)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot change the policy of namespace \"%s\" on a worker",
					NameStr(ns)),
			 errhint("Change it on the coordinator, which tells every node.")));

	caller = MemoryContextSwitchTo(TopTransactionContext);
	rows = rows_for(table, &ns);
	if (table != NC_RULES)
		rows->keys =
			accumArrayResult(rows->keys, read_column(own_table, row, 2), false,
							 TEXTOID, TopTransactionContext);
	MemoryContextSwitchTo(caller);
}

void
nc_copy_noted_rows(void)
{
	List *all = noted_rows;
	ListCell *cell;

	noted_rows = NIL;
	foreach(cell, all)
	{
		const Rows *rows = lfirst(cell);

		if (nc_needs_copies(find_namespace(&rows->ns)))
			send_rows(rows);
	}
}

/* Sends all that a namespace has.  Nobody may be changing that. */
static void
send_namespace(const NameData *name)
{
	for (NcTable table = 0; table < NC_TABLES; table++)
		send_rows(&(Rows){table, *name});
}

/* Waits for those who are changing a namespace, and keeps others out. */
static void
lock_namespace(const NameData *name)
{
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, find_namespace(name)->sources)
		LockRelationOid(((NcSource *) lfirst(cell))->definition.table,
						ShareRowExclusiveLock);
	nc_cache_unpin();

	/* Holds have the first locks instead; see nc_citus_lock_for_holds(). */
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		if (table != NC_HOLDS)
			LockRelationOid(nc_table_require(table), ShareRowExclusiveLock);
	}
}

/* Notes a namespace whose tables have changed. */
void
nc_note_namespace(const NameData *ns)
{
	MemoryContext caller;
	ListCell *cell;

	for_each_from(cell, noted_namespaces, namespaces_copied)
	{
		if (strcmp(lfirst(cell), NameStr(*ns)) == 0)
			return;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	noted_namespaces = lappend(noted_namespaces, pstrdup(NameStr(*ns)));
	MemoryContextSwitchTo(caller);
}

/* The same for all of a table's, as they will be when they are copied. */
void
nc_note_table(Oid table)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	noted_tables = lappend_oid(noted_tables, table);
	MemoryContextSwitchTo(caller);
}

static void
note_namespaces_of_tables(void)
{
	ListCell *table;
	ListCell *cell;

	foreach(table, noted_tables)
	{
		foreach(cell, nc_definitions_on(lfirst_oid(table)))
		{
			const NcDefinition *definition = lfirst(cell);

			if (definition->shard == 0 && !nc_definition_is_our_own(definition))
				nc_note_namespace(&definition->ns);
		}
	}
	noted_tables = NIL;
}

/* Copies the noted namespaces, and warns of any that cannot work as it is. */
void
nc_copy_noted_namespaces(void)
{
	if (nc_citus_local_group() != NC_COORDINATOR)
		return;

	note_namespaces_of_tables();
	while (namespaces_copied < list_length(noted_namespaces))
	{
		const NcNamespace *ns;
		NameData name;

		namestrcpy(&name, list_nth(noted_namespaces, namespaces_copied++));
		ns = find_namespace(&name);
		if (ns->is_sharded && ns->problem != NULL)
			nc_warn(
				*ns->problem,
				"Until that changes, the namespace gives no answer but \"maybe\".");
		if (ns->settings->problem == NULL && nc_needs_copies(ns))
		{
			lock_namespace(&name);
			send_namespace(&name);
		}
	}
}

void
nc_copy_namespace(const NameData *ns)
{
	nc_note_namespace(ns);
	nc_copy_noted_namespaces();
}

/* For a new node.  Citus has locked the nodes, which every change waits for. */
void
nc_copy_all_namespaces(void)
{
	List *seen = NIL;
	ListCell *cell;

	foreach(cell, nc_definitions_in(NULL))
	{
		NcDefinition *definition = lfirst(cell);
		String *name = makeString(NameStr(definition->ns));
		const NcNamespace *ns;

		if (!nc_table_is_sharded(definition->table) || list_member(seen, name))
			continue;
		seen = lappend(seen, name);
		ns = find_namespace(&definition->ns);
		if (ns->settings->problem == NULL && nc_needs_copies(ns))
			send_namespace(&definition->ns);
	}
}

/* This runs before Citus's own callback, which prepares the other nodes. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
	{
		noted_rows = noted_tables = noted_namespaces = NIL;
		namespaces_copied = 0;
	}
	else if (noted_rows != NIL || noted_tables != NIL ||
			 namespaces_copied < list_length(noted_namespaces))
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		nc_copy_noted_rows();
		nc_copy_noted_namespaces();
		PopActiveSnapshot();
	}
}

/* A rollback to a savepoint may undo a copy, and not the reason for it. */
static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		namespaces_copied = 0;
}

void
nc_copy_policy_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
