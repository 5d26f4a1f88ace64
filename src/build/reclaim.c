/*
 * reclaim.c
 *		Freeing slots after a DROP or a rollback.
 *
 * Only a database's own backends can see that one of its triggers has gone.  So
 * a transaction that drops a trigger or a database frees the slots as it
 * commits.  Slots are still left behind by a namecheck_watch() that is rolled
 * back, and by a DROP that is prepared or is replayed on a standby.  To find
 * those, namecheck_status checks every slot, and so does a build that is short
 * of memory or slots.
 *
 * A rollback must also free a filter that was built on an uncommitted column.
 * ADD COLUMN ... DEFAULT gives every row a value, with no trigger and no
 * rewrite.  If it is rolled back and run again with another default, the rows
 * have other names.  But the key signature and the table stamp come out the
 * same, so the old filter would be trusted.
 */
#include "postgres.h"

#include "catalog/pg_database.h"

#include "build/build.h"

/* What this transaction has dropped.  Lists are in TopTransactionContext. */
static List *dropped_triggers;
static Oid dropped_database;

/*
 * The triggers of the sources that this transaction has built on an uncommitted
 * column, and the highest ID of a subtransaction that did so.
 */
static List *built_triggers;
static SubTransactionId built_in;

/* True if a catalog has the OID, even if its tuple is not committed yet. */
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
	int count;
	NcShare *slots;

	if (nc_shmem == NULL)
		return;
	slots = nc_shares_of_slots(false, &count);
	for (int i = 0; i < count; i++)
		free_if_gone(slots[i].source);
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
		dropped_database = object;
	MemoryContextSwitchTo(caller);
}

/*
 * Frees the slots of what this transaction has dropped.  A subtransaction may
 * have rolled back a DROP TRIGGER, so the catalog is checked again.
 */
static void
reclaim_dropped(void)
{
	ListCell *cell;

	if (OidIsValid(dropped_database))
	{
		nc_slots_free_database(dropped_database);
		nc_trigger_list_reset(dropped_database);
	}
	if (dropped_triggers == NIL)
		return;

	PushActiveSnapshot(GetLatestSnapshot());
	foreach(cell, dropped_triggers)
		free_if_gone((NcSourceId){MyDatabaseId, lfirst_oid(cell)});
	PopActiveSnapshot();
}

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
 * Called before a source is built.  If its key reads an uncommitted column,
 * arranges for a rollback to free its slot.
 */
void
nc_reclaim_note_build(const NcSource *source)
{
	MemoryContext caller;

	if (!reads_new_column(source->key))
		return;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	built_triggers = lappend_oid(built_triggers, source->definition.trigger);
	built_in = Max(built_in, GetCurrentSubTransactionId());
	MemoryContextSwitchTo(caller);
}

/* Frees the slots of all sources that were built on an uncommitted column. */
static void
reclaim_built(void)
{
	ListCell *cell;

	foreach(cell, built_triggers)
		nc_slot_free((NcSourceId){MyDatabaseId, lfirst_oid(cell)});
	built_triggers = NIL;
	built_in = InvalidSubTransactionId;
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		reclaim_dropped();
	dropped_triggers = NIL;
	dropped_database = InvalidOid;

	/* No callback reports ROLLBACK PREPARED, so PREPARE counts as an abort. */
	if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		reclaim_built();
	else if (event == XACT_EVENT_COMMIT)
	{
		built_triggers = NIL;
		built_in = InvalidSubTransactionId;
	}
}

/*
 * Calls reclaim_built() if a source in built_triggers was built in the aborted
 * subtransaction, or in one of its children, which have higher IDs.
 */
static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && built_in >= subtransaction)
		reclaim_built();
}

void
nc_reclaim_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
