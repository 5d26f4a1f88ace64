/*
 * policy.c
 *		Deciding when to copy a namespace's rows from the coordinator to every
 *		node.
 *
 * A shard's trigger cannot query another node, and any node may receive a
 * shard.  So each node has its own copy of a sharded namespace's rows in the
 * private tables.  We note which rows change, and send their current values at
 * the end of the statement or before the commit.  We send the whole namespace
 * when its watched tables or its ownership change, and when a node is added.
 * rows.c builds and serves the requests.
 *
 * A worker answers checks only if its copy has the option NC_COPIED_OPTION. The
 * coordinator adds that option when it sends the whole namespace, provided that
 * the namespace's tables pass nc_tables_stay_together().
 */
#include "postgres.h"

#include "commands/extension.h"

#include "citus/citus.h"

/* What this transaction must send of one namespace. */
typedef struct Copy
{
	NameData ns;
	Oid sender;		/* role whose connections we use; invalid until chosen */
	bool is_needed; /* the whole namespace must be sent */
	bool is_sent;	/* sent whole since note_namespace() */
	List *changed[NC_POLICY_TABLES]; /* the keys of changed rows, as strings */
} Copy;

/* These lists are in TopTransactionContext. */
static List *copies;		 /* of Copy */
static List *changed_copies; /* the copies that have changed rows */
static List *noted_tables;	 /* OIDs of tables whose namespaces must be sent */

/* Finds or adds a namespace's entry in "copies". */
static Copy *
copy_of(const NameData *ns)
{
	MemoryContext caller;
	Copy *copy;
	ListCell *cell;

	foreach(cell, copies)
	{
		copy = lfirst(cell);
		if (strcmp(NameStr(copy->ns), NameStr(*ns)) == 0)
			return copy;
	}

	caller = MemoryContextSwitchTo(TopTransactionContext);
	copy = palloc(sizeof(Copy));
	*copy = (Copy){*ns};
	copies = lappend(copies, copy);
	MemoryContextSwitchTo(caller);
	return copy;
}

/*
 * Broadcasts a namespace's changed rows, or the whole namespace, if other nodes
 * need copies.  The caller must have locked out concurrent changes.
 *
 * If the current user owns the namespace, we use that role's connections, so
 * that its later statements see the uncommitted rows.  Otherwise we use a
 * superuser's, since the user may not be allowed to read the rows.  The choice
 * lasts for the transaction, because a second connection to a node would wait
 * for the first connection's locks.
 */
static void
send_copy(Copy *copy, bool whole)
{
	const NcNamespace *ns = nc_namespace_latest(&copy->ns);

	if (!nc_needs_copies(ns) || (whole && ns->settings->problem != NULL))
		return;
	if (!OidIsValid(copy->sender))
		copy->sender =
			nc_owns_namespace(ns) ? GetUserId() : nc_citus_superuser();
	nc_broadcast(&copy->ns,
				 nc_request_for_rows(&copy->ns, whole ? NULL : copy->changed),
				 copy->sender);
	nc_note_changes_sent(copy->sender);
}

/*
 * Locks a namespace's policy before a change.  If other nodes have copies of
 * the namespace, the lock is exclusive, to serialize the changes.  Otherwise we
 * take a share lock, which only makes a concurrent first copy wait.  That copy
 * would miss our uncommitted change.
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

/*
 * True if a change in a namespace must be sent to other nodes.  If the
 * namespace is sharded and the change stays local, we note that for
 * nc_unseen_changes().
 */
bool
nc_change_needs_copying(const NcNamespace *ns)
{
	if (nc_needs_copies(ns))
		return true;
	if (ns->is_sharded)
		nc_note_change_here();
	return false;
}

/* Notes that a whole namespace must be sent, or sent again. */
static void
note_namespace(const NameData *ns)
{
	Copy *copy = copy_of(ns);

	copy->is_needed = true;
	copy->is_sent = false;
}

/*
 * Notes that a namespace's owner, moderators, or admitted roles or tables are
 * about to change.  Returns false if the caller must skip the change, because
 * this worker will get it with the coordinator's copy.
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

/*
 * Notes the key of a changed tuple in a private table, so that
 * nc_copy_noted_rows() will send the rows with that key.  "row" may be NULL.
 */
void
nc_note_row(Relation own_table, HeapTuple row)
{
	NcTable table = nc_which_table(own_table);
	MemoryContext caller;
	const char *key;
	NameData ns;
	Copy *copy;

	/* After an update script, nc_copy_after_update() sends everything. */
	if (row == NULL || table >= NC_POLICY_TABLES || nc_is_storing_rows ||
		creating_extension)
		return;
	namestrcpy(&ns, nc_row_text(own_table, row, 1));
	if (!nc_change_needs_copying(nc_namespace_latest(&ns)))
		return;

	require_coordinator(&ns);
	nc_lock_namespace(&ns, NC_LOCK_POLICY, ExclusiveLock);
	key = table != NC_RULES ? nc_row_text(own_table, row, 2) : "";
	if (table == NC_OPTIONS && strcmp(key, NC_COPIED_OPTION) == 0)
		return;
	if (table == NC_OPTIONS && strcmp(key, NC_OWNERS_OPTION) == 0)
		note_namespace(&ns);

	copy = copy_of(&ns);
	caller = MemoryContextSwitchTo(TopTransactionContext);
	copy->changed[table] = lappend(copy->changed[table], pstrdup(key));
	changed_copies = list_append_unique_ptr(changed_copies, copy);
	MemoryContextSwitchTo(caller);
}

/* Sends the rows that nc_note_row() has noted. */
void
nc_copy_noted_rows(void)
{
	List *all = changed_copies;
	ListCell *cell;

	changed_copies = NIL;
	foreach(cell, all)
	{
		Copy *copy = lfirst(cell);

		send_copy(copy, false);
		memset(copy->changed, 0, sizeof(copy->changed));
	}
}

/*
 * Notes the namespace of a watch that is being created or dropped, unless the
 * namespace does not admit the table.
 */
void
nc_note_watch(const NcDefinition *definition)
{
	if (definition->shard == 0 && !nc_definition_is_our_own(definition) &&
		nc_ownership_admits(&nc_settings_get(&definition->ns)->ownership,
							definition))
		note_namespace(&definition->ns);
}

/* Notes a table, whose namespaces are looked up when it is time to send. */
void
nc_note_table(Oid table)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	noted_tables = lappend_oid(noted_tables, table);
	MemoryContextSwitchTo(caller);
}

/*
 * Sends a noted namespace, and warns if a cluster cannot support it.  We lock
 * out changes of the policy and the holds.  We lock no watched table, since a
 * writer that has locked the table may already be waiting for our transaction.
 */
static void
send_noted_namespace(Copy *copy)
{
	const NcNamespace *ns = nc_namespace_latest(&copy->ns);

	if (ns->is_sharded && ns->problem != NULL)
		nc_warn(
			*ns->problem,
			nc_has_policy(ns) ?
				"Until that changes, the namespace gives no answer but \"maybe\", and new names are refused." :
				"Until that changes, the namespace gives no answer but \"maybe\".");
	if (nc_needs_copies(ns))
	{
		nc_lock_namespace(&copy->ns, NC_LOCK_POLICY, ExclusiveLock);
		nc_lock_namespace(&copy->ns, NC_LOCK_COPYING, ExclusiveLock);
	}
	copy->is_sent = true;
	send_copy(copy, true);
}

/*
 * On the coordinator, sends each namespace that was noted, whether directly or
 * by nc_note_table().
 */
void
nc_copy_noted_namespaces(void)
{
	ListCell *table;
	ListCell *cell;

	if (nc_citus_local_group() != NC_COORDINATOR)
		return;

	nc_cache_refresh();
	foreach(table, noted_tables)
	{
		foreach(cell, nc_definitions_on(lfirst_oid(table)))
			nc_note_watch(lfirst(cell));
	}
	noted_tables = NIL;

	foreach(cell, copies)
	{
		Copy *copy = lfirst(cell);

		if (copy->is_needed && !copy->is_sent)
			send_noted_namespace(copy);
	}
}

/*
 * Sends a namespace after namecheck_watch(), even if the call changed nothing.
 *
 * We first lock the table on every node, as DDL does.  Otherwise a hold on a
 * worker could lock the table there, and then wait for our NC_LOCK_COPYING.  If
 * our transaction went on to alter the table, the two would deadlock.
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

/* Lists the NameData of each namespace that has a Citus table, once. */
static List *
sharded_namespaces(void)
{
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
			names = list_append_unique_ptr(
				names, &copy_of(&((NcDefinition *) lfirst(cell))->ns)->ns);
	}
	return names;
}

/*
 * Notes every namespace that has copies.  This is for a TRUNCATE of one of our
 * tables, which fires no row trigger.
 */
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
 * True if a change of roles could change which of a namespace's tables a worker
 * admits.
 *
 * If a worker has no record that a table is admitted, it decides by the table's
 * owner; see nc_ownership_admits().  The record can be missing in two cases:
 * the coordinator has none either, or the table's owner is not the namespace's
 * and the worker could not yet see the table when the namespace was sent.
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

/*
 * Called when a role or a table's owner has changed.  Queues for sending to the
 * nodes each namespace whose admitted tables may have changed with it.
 */
void
nc_note_role_change(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
	{
		if (admission_depends_on_roles(nc_namespace_latest(lfirst(cell))))
			note_namespace(lfirst(cell));
	}
}

/*
 * Sends every sharded namespace, after a node is added or activated.  Citus has
 * locked pg_dist_node, which keeps out concurrent changes.
 */
void
nc_copy_all_namespaces(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
		send_copy(copy_of(lfirst(cell)), true);
}

/*
 * Sends every sharded namespace after ALTER EXTENSION UPDATE, because the
 * update script has given each node a different salt for holders' hashes.  We
 * must use the user's own connections, which ran the script and still have its
 * table locks.
 */
void
nc_copy_after_update(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
	{
		Copy *copy = copy_of(lfirst(cell));

		if (!OidIsValid(copy->sender))
			copy->sender = GetUserId();
		note_namespace(lfirst(cell));
	}
	nc_copy_noted_namespaces();
}

/* Sends what is still noted before a commit, and resets the lists after it. */
void
nc_policy_at_xact(XactEvent event)
{
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		changed_copies = copies = noted_tables = NIL;
	else if (copies != NIL || noted_tables != NIL)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		nc_copy_noted_rows();
		nc_copy_noted_namespaces();
		PopActiveSnapshot();
	}
}

/*
 * After a subtransaction aborts, arranges to send all noted namespaces again.
 * The rollback may have undone a copy on the other nodes, while an earlier
 * change that needs the copy survives here.
 */
void
nc_policy_at_subabort(void)
{
	ListCell *cell;

	foreach(cell, copies)
		((Copy *) lfirst(cell))->is_sent = false;
}
