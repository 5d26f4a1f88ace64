/*
 * copy_policy.c
 *		Sending the rows of the extension's tables from the coordinator to all.
 *
 * A shard's trigger cannot query another node, and any node may get a shard. So
 * each has its own copy of a sharded namespace's rows.  We send rows as they
 * now are, and not what was done to them.
 *
 * A node answers only if its copy has the option NC_COPIED_OPTION.  That comes
 * with the whole namespace, unless the coordinator has a table in it that the
 * others cannot ask.
 */
#include "postgres.h"

#include "commands/extension.h"

#include "citus/citus.h"

/* Rows of one table and namespace that have changed. */
typedef struct Rows
{
	NcTable table;
	NameData ns;
	List *keys; /* their second column, as strings; NIL for all rows */
} Rows;

/* As whom a namespace's rows have been sent in this transaction. */
typedef struct Sender
{
	NameData ns;
	Oid user;
} Sender;

/* These are in the transaction's memory. */
static List *senders;
static List *noted_rows;
static List *noted_tables;
static List *noted_namespaces;
static int namespaces_copied; /* so many of those, from the start */

/*
 * Chooses whose connections are to carry a namespace's rows.  They are the
 * user's own if it may see the rows, so that the rest of its transaction does.
 * The choice lasts, as a second connection would wait for the first.
 */
static Oid
choose_sender(const NameData *ns, bool user_may_see)
{
	MemoryContext caller;
	Sender *sender;
	ListCell *cell;

	foreach(cell, senders)
	{
		sender = lfirst(cell);
		if (strcmp(NameStr(sender->ns), NameStr(*ns)) == 0)
			return sender->user;
	}

	caller = MemoryContextSwitchTo(TopTransactionContext);
	sender = palloc(sizeof(Sender));
	*sender = (Sender){*ns, user_may_see ? GetUserId() : nc_citus_superuser()};
	senders = lappend(senders, sender);
	MemoryContextSwitchTo(caller);
	return sender->user;
}

static void
send_request(const NameData *ns, const StringInfoData *request)
{
	Oid user = choose_sender(ns, nc_owns_namespace(nc_namespace_latest(ns)));

	nc_broadcast(ns, request, user);
	nc_note_changes_sent(user);
}

static void
send_rows(const Rows *rows)
{
	bool is_complete =
		rows->table == NC_OPTIONS && rows->keys == NIL &&
		nc_tables_stay_together(nc_namespace_latest(&rows->ns)->sources);

	send_request(&rows->ns, nc_request_for_rows(rows->table, &rows->ns,
												rows->keys, is_complete));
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

static char *
read_column(Relation table, HeapTuple row, AttrNumber column)
{
	bool isnull;
	Datum value = heap_getattr(row, column, RelationGetDescr(table), &isnull);

	return isnull ? "" : TextDatumGetCString(value);
}

/*
 * Makes the changes of a copied policy take turns.  Those of any other only
 * keep out its first copying, which would miss them.
 */
void
nc_lock_policy_for_change(const NameData *ns)
{
	if (!nc_citus_is_installed())
		return;
	nc_lock_namespace(ns, NC_LOCK_POLICY,
					  nc_needs_copies(nc_namespace_latest(ns)) ? ExclusiveLock :
																 ShareLock);
	nc_cache_refresh();
}

static void
require_coordinator(const NameData *ns)
{
	if (nc_citus_local_group() != NC_COORDINATOR)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot change the policy of namespace \"%s\" on a worker",
					NameStr(*ns)),
			 errhint("Change it on the coordinator, which tells every node.")));
}

/* Must a change in a namespace go to other nodes?  If not, that is noted. */
bool
nc_change_needs_copying(const NcNamespace *ns)
{
	if (nc_needs_copies(ns))
		return true;
	if (ns->is_sharded)
		nc_note_change_here();
	return false;
}

/* Notes a namespace that is to be copied whole. */
static void
note_namespace(const NameData *ns)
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

/*
 * Notes that a namespace's owner, or what it admits, is about to change.
 * Returns false on a worker that is to wait for the coordinator's copy instead.
 */
bool
nc_note_ownership(const NameData *ns)
{
	if (!nc_needs_copies(nc_namespace_latest(ns)))
		return true;
	if (nc_follows_coordinator())
		return false;
	require_coordinator(ns);
	note_namespace(ns);
	return true;
}

/* Notes a row that was written or deleted, and may be NULL. */
void
nc_note_row(Relation own_table, HeapTuple row)
{
	NcTable table = nc_which_table(own_table);
	MemoryContext caller;
	const char *option;
	NameData ns;
	Rows *rows;

	/* After an update script, nc_copy_after_update() sends everything. */
	if (row == NULL || table >= NC_POLICY_TABLES || nc_is_storing_rows() ||
		creating_extension)
		return;
	namestrcpy(&ns, read_column(own_table, row, 1));
	if (!nc_change_needs_copying(nc_namespace_latest(&ns)))
		return;

	require_coordinator(&ns);
	nc_lock_namespace(&ns, NC_LOCK_POLICY, ExclusiveLock);
	option = table == NC_OPTIONS ?
				 read_column(own_table, row, NC_OPTION_COLUMN) :
				 "";
	if (strcmp(option, NC_COPIED_OPTION) == 0)
		return;
	if (strcmp(option, NC_OWNERS_OPTION) == 0)
		note_namespace(&ns);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	rows = rows_for(table, &ns);
	if (table != NC_RULES)
		rows->keys = lappend(rows->keys, read_column(own_table, row, 2));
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

		if (nc_needs_copies(nc_namespace_latest(&rows->ns)))
			send_rows(rows);
	}
}

/* Sends all that a namespace has, if need be.  Nobody may be changing that. */
static void
send_namespace(const NameData *name)
{
	const NcNamespace *ns = nc_namespace_latest(name);

	if (ns->settings->problem != NULL || !nc_needs_copies(ns))
		return;
	if (nc_ownership_is_recorded(&ns->settings->ownership))
		send_request(name, nc_request_for_ownership(ns));
	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
		send_rows(&(Rows){table, *name});
}

/*
 * Keeps out changes of the policy, and of holds; see holds.c.  It locks no
 * table, since a writer that has one may be waiting for our caller.
 */
static void
lock_namespace(const NameData *name)
{
	nc_lock_namespace(name, NC_LOCK_POLICY, ExclusiveLock);
	nc_lock_namespace(name, NC_LOCK_COPYING, ExclusiveLock);
}

/* Notes a watch that comes or goes.  A stranger's trigger changes nothing. */
void
nc_note_watch(const NcDefinition *definition)
{
	if (definition->shard == 0 && !nc_definition_is_our_own(definition) &&
		nc_ownership_admits(&nc_settings_get(&definition->ns)->ownership,
							definition))
		note_namespace(&definition->ns);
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

	nc_cache_refresh();
	foreach(table, noted_tables)
	{
		foreach(cell, nc_definitions_on(lfirst_oid(table)))
			nc_note_watch(lfirst(cell));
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
		ns = nc_namespace_latest(&name);
		if (ns->is_sharded && ns->problem != NULL)
			nc_warn(
				*ns->problem,
				nc_has_policy(ns) ?
					"Until that changes, the namespace gives no answer but \"maybe\", and new names are refused." :
					"Until that changes, the namespace gives no answer but \"maybe\".");
		if (nc_needs_copies(ns))
			lock_namespace(&name);
		send_namespace(&name);
	}
}

/*
 * Copies a table's namespace, even if the watch has changed nothing.  It first
 * locks the table on every node, as DDL does.  Or a worker's hold could lock it
 * and wait for the copy, in a deadlock with the migration's next statement.
 */
void
nc_copy_after_watch(const NcDefinition *definition)
{
	if (nc_citus_local_group() == NC_COORDINATOR &&
		nc_needs_copies(nc_namespace_latest(&definition->ns)))
	{
		nc_lock_namespace(&definition->ns, NC_LOCK_POLICY, ExclusiveLock);
		nc_run_utility(
			psprintf("LOCK TABLE ONLY %s IN SHARE ROW EXCLUSIVE MODE",
					 nc_relation_name(definition->table)));
	}
	note_namespace(&definition->ns);
	nc_copy_noted_namespaces();
}

/* Lists the NameData of the namespaces that have a sharded table. */
static List *
sharded_namespaces(void)
{
	List *seen = NIL;
	List *names = NIL;
	ListCell *table;
	ListCell *cell;

	if (!nc_citus_is_installed())
		return NIL;
	foreach(table, nc_tables_with_trigger(NC_BY_NAMESPACE, NULL))
	{
		if (!nc_is_citus_table(lfirst_oid(table)))
			continue;
		foreach(cell, nc_definitions_on(lfirst_oid(table)))
		{
			NcDefinition *definition = lfirst(cell);
			String *name = makeString(NameStr(definition->ns));

			if (!list_member(seen, name))
				names = lappend(names, &definition->ns);
			seen = list_append_unique(seen, name);
		}
	}
	return names;
}

/* For a TRUNCATE of one of our tables, which fires no row trigger. */
void
nc_note_all_namespaces(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
	{
		if (!nc_change_needs_copying(nc_namespace_latest(lfirst(cell))))
			continue;
		require_coordinator(lfirst(cell));
		note_namespace(lfirst(cell));
	}
}

/*
 * True if a change of roles could change which tables a worker admits.  It goes
 * by role for a table that the coordinator has not recorded, and for another
 * role's table that was not yet visible to it when the namespace was copied.
 */
static bool
admission_depends_on_roles(const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		Oid table = ((NcSource *) lfirst(cell))->definition.table;

		if (!list_member_oid(ownership->tables, table) ||
			nc_relation_owner(table) != ownership->owner)
			return true;
	}
	return false;
}

/* For a change of roles, or of a table's owner. */
void
nc_note_mixed_namespaces(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
	{
		if (admission_depends_on_roles(nc_namespace_latest(lfirst(cell))))
			note_namespace(lfirst(cell));
	}
}

/* For a new node.  Citus has locked the nodes, which every change waits for. */
void
nc_copy_all_namespaces(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
		send_namespace(lfirst(cell));
}

/*
 * Each node's update script has chosen salts of its own.  Only the user's
 * connections can replace those, as they have locked the tables.
 */
void
nc_copy_after_update(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
	{
		choose_sender(lfirst(cell), true);
		note_namespace(lfirst(cell));
	}
	nc_copy_noted_namespaces();
}

/* This runs before Citus's own callback, which prepares the other nodes. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
	{
		senders = noted_rows = noted_tables = noted_namespaces = NIL;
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
