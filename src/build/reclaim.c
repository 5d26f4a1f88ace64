/*
 * reclaim.c
 *		Freeing the slots of sources that are gone.
 *
 * Only a database's own backends can tell that a trigger of theirs has gone, so
 * a transaction that drops a trigger or a database frees its slots as it
 * commits.  That leaves rollbacks, prepared transactions and standbys.  For
 * those, namecheck_status looks at every slot, and so does a build that finds
 * space short.
 */
#include "postgres.h"

#include "catalog/pg_database.h"

#include "build/build.h"

/* What this transaction has dropped, in TopTransactionContext. */
static List *dropped_triggers;
static List *dropped_databases;

/* A row that another transaction is still inserting or deleting exists. */
static bool
row_exists(Oid catalog, Oid oid_index, AttrNumber oid_column, Oid oid)
{
	SnapshotData dirty = {0};
	List *rows;
	bool found;

	InitDirtySnapshot(dirty);
	rows = nc_catalog_rows_in(&dirty, catalog, oid_index, oid_column, oid);
	found = rows != NIL;
	list_free_deep(rows);
	return found;
}

static bool
database_exists(Oid database)
{
	return row_exists(DatabaseRelationId, DatabaseOidIndexId,
					  Anum_pg_database_oid, database);
}

/* A table that has been split into shards has no use for its own filter. */
static bool
source_exists(Oid trigger)
{
	const NcTrigger *row =
		nc_cluster != NULL ? nc_trigger_fetch(trigger) : NULL;

	return row != NULL ? !nc_table_is_sharded(row->table) :
						 row_exists(TriggerRelationId, TriggerOidIndexId,
									Anum_pg_trigger_oid, trigger);
}

static void
free_if_gone(NcSourceId source)
{
	CHECK_FOR_INTERRUPTS();
	if (source.database == MyDatabaseId ? !source_exists(source.trigger) :
										  !database_exists(source.database))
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

/* Takes note of an object that is being dropped, if it can have slots. */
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

/* A subtransaction may have rolled a drop back, so we look again. */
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

static void
at_transaction_event(XactEvent event, void *arg)
{
	List *triggers = dropped_triggers;
	List *databases = dropped_databases;

	dropped_triggers = dropped_databases = NIL;
	if (event == XACT_EVENT_PRE_COMMIT && (triggers != NIL || databases != NIL))
		reclaim_dropped(triggers, databases);
}

void
nc_reclaim_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
