/*
 * reclaim.c
 *		Freeing the slots of sources that are gone.
 *
 * Only a database's own backends can tell that a trigger of theirs has gone, so
 * a transaction that drops a trigger or a database looks as it commits.  Each
 * build looks too, and so does namecheck_status: that covers rollbacks,
 * prepared transactions and standbys.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "shmem/memory.h"
#include "build/reclaim.h"
#include "build/worker.h"

static object_access_hook_type previous_access_hook;
static bool dropped_something;

/* A row that another transaction is still inserting or deleting exists. */
static bool
row_exists(Oid catalog, Oid oid_index, AttrNumber oid_column, Oid oid)
{
	Relation relation = table_open(catalog, AccessShareLock);
	SnapshotData dirty = {0};
	ScanKeyData key;
	SysScanDesc scan;
	bool found;

	InitDirtySnapshot(dirty);
	ScanKeyInit(&key, oid_column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(oid));
	scan = systable_beginscan(relation, oid_index, true, &dirty, 1, &key);
	found = HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return found;
}

static bool
source_exists(NcSourceId source)
{
	if (source.database == MyDatabaseId)
		return row_exists(TriggerRelationId, TriggerOidIndexId,
						  Anum_pg_trigger_oid, source.trigger);
	return row_exists(DatabaseRelationId, DatabaseOidIndexId,
					  Anum_pg_database_oid, source.database);
}

void
nc_reclaim(void)
{
	NcSourceId sources[NC_MAX_SOURCES];
	int count = nc_shmem != NULL ? nc_shmem_list_sources(sources) : 0;

	for (int i = 0; i < count; i++)
	{
		if (!source_exists(sources[i]))
			nc_shmem_forget(sources[i]);
	}
}

static void
at_object_access(ObjectAccessType access, Oid catalog, Oid object, int part,
				 void *arg)
{
	if (previous_access_hook)
		previous_access_hook(access, catalog, object, part, arg);

	if (access == OAT_DROP &&
		(catalog == TriggerRelationId || catalog == DatabaseRelationId))
		dropped_something = true;
	if (access == OAT_DROP && catalog == DatabaseRelationId)
		nc_workers_wait_for_exit(object);
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	bool dropped = dropped_something;

	dropped_something = false;
	if (event == XACT_EVENT_PRE_COMMIT && dropped)
	{
		PushActiveSnapshot(GetLatestSnapshot());
		nc_reclaim();
		PopActiveSnapshot();
	}
}

void
nc_reclaim_install_hooks(void)
{
	previous_access_hook = object_access_hook;
	object_access_hook = at_object_access;
	RegisterXactCallback(at_transaction_event, NULL);
}
