/*
 * reclaim.c
 *		Freeing slots after a DROP or a rollback.
 *
 * Only a database's own backends can see that one of its triggers has gone, so
 * a transaction that drops a trigger or a database frees the slots as it
 * commits.  That misses rolled-back watches, prepared transactions and
 * standbys.  To cover those, namecheck_status checks every slot, and so does a
 * build that finds memory or slots short.
 */
#include "postgres.h"

#include "catalog/pg_database.h"

#include "build/build.h"

/* What this transaction has dropped, in TopTransactionContext. */
static List *dropped_triggers;
static List *dropped_databases;

/* True if a catalog has the OID, even in a tuple being inserted or deleted. */
static bool
row_exists(Oid catalog, Oid oid)
{
	SnapshotData dirty = {0};

	InitDirtySnapshot(dirty);
	return nc_catalog_row_in(&dirty, catalog, oid) != NULL;
}

/*
 * True if the trigger exists, and its table has not been split into shards.  A
 * sharded table needs no filter of its own.
 */
static bool
source_exists(Oid trigger)
{
	const NcTrigger *row =
		nc_cluster != NULL ? nc_trigger_fetch(trigger) : NULL;

	return row != NULL ? !nc_table_is_sharded(row->table) :
						 row_exists(TriggerRelationId, trigger);
}

/* Frees a slot if this backend can see that its source no longer exists. */
static void
free_if_gone(NcSourceId source)
{
	CHECK_FOR_INTERRUPTS();
	if (source.database == MyDatabaseId ?
			!source_exists(source.trigger) :
			!row_exists(DatabaseRelationId, source.database))
		nc_slot_free(source);
}

/* Frees every slot whose source this backend can see to be gone. */
void
nc_reclaim_all(void)
{
	int count = 0;
	NcSlotSummary *slots = nc_shmem != NULL ? nc_slots_list(&count) : NULL;

	for (int i = 0; i < count; i++)
		free_if_gone(slots[i].source);
	if (slots != NULL)
		pfree(slots);
}

/* Remembers a trigger or a database that is being dropped, until commit. */
void
nc_reclaim_at_commit(Oid catalog, Oid object)
{
	NcSlotRef ref = {{MyDatabaseId, object}};
	NcSlotCopy slot = {0};
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (catalog == TriggerRelationId)
		nc_slot_fetch(&ref, &slot);
	if (slot.has_slot)
		dropped_triggers = lappend_oid(dropped_triggers, object);
	if (catalog == DatabaseRelationId)
		dropped_databases = lappend_oid(dropped_databases, object);
	MemoryContextSwitchTo(caller);
}

/*
 * Frees the slots of what this transaction has dropped.  A subtransaction may
 * have rolled back a DROP TRIGGER, so the catalog is checked again.
 */
static void
reclaim_dropped(List *triggers, List *databases)
{
	ListCell *cell;

	PushActiveSnapshot(GetLatestSnapshot());
	foreach(cell, triggers)
		free_if_gone((NcSourceId){MyDatabaseId, lfirst_oid(cell)});
	foreach(cell, databases)
	{
		nc_slots_free_database(lfirst_oid(cell));
		nc_trigger_list_reset(lfirst_oid(cell));
	}
	PopActiveSnapshot();
}

/*
 * Filters that were built on an uncommitted column.
 *
 * ADD COLUMN gives every row a value, with no trigger and no rewrite.  After a
 * rollback it can be run again with another default, and the key signature and
 * table stamp come out the same.  So a generation that has read the first
 * column must be dropped at the rollback.
 */

/* A build whose key reads a column that is not committed. */
typedef struct Build
{
	NcSourceId source;
	SubTransactionId subtransaction; /* in which it ran */
} Build;

/* This transaction's Builds, oldest first, in TopTransactionContext. */
static List *builds;

/* True if this transaction has added or altered a column that the key reads. */
static bool
reads_new_column(const NcKey *key)
{
	bool is_new = false;

	for (int i = 0; i < key->ninputs && !is_new; i++)
	{
		HeapTuple column =
			SearchSysCacheAttNum(key->table, key->inputs[i].attnum);

		if (!HeapTupleIsValid(column))
			continue;
		is_new = TransactionIdIsCurrentTransactionId(
			HeapTupleHeaderGetXmin(column->t_data));
		ReleaseSysCache(column);
	}
	return is_new;
}

/*
 * Called before namecheck_rebuild() builds a source.  If the key reads an
 * uncommitted column, arranges for a rollback to free the slot.
 */
void
nc_reclaim_note_build(Oid trigger)
{
	NcSource *source;
	Build *build;
	MemoryContext caller;

	nc_cache_refresh();
	source = nc_source_get(trigger);
	if (nc_shmem == NULL || source == NULL || source->key == NULL ||
		!reads_new_column(source->key))
		return;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	build = palloc(sizeof(Build));
	*build = (Build){source->slot.source, GetCurrentSubTransactionId()};
	builds = lappend(builds, build);
	MemoryContextSwitchTo(caller);
}

/* Frees the slots that were built in a subtransaction or in any later one. */
static void
forget_builds_since(SubTransactionId subtransaction)
{
	while (builds != NIL &&
		   ((Build *) llast(builds))->subtransaction >= subtransaction)
	{
		nc_slot_free(((Build *) llast(builds))->source);
		builds = list_delete_last(builds);
	}
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	List *triggers = dropped_triggers;
	List *databases = dropped_databases;

	dropped_triggers = dropped_databases = NIL;
	if (event == XACT_EVENT_PRE_COMMIT && (triggers != NIL || databases != NIL))
		reclaim_dropped(triggers, databases);

	/*
	 * No callback reports ROLLBACK PREPARED, so PREPARE counts as a rollback.
	 */
	if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		forget_builds_since(TopSubTransactionId);
	else if (event == XACT_EVENT_COMMIT)
		builds = NIL;
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		forget_builds_since(subtransaction);
}

void
nc_reclaim_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
