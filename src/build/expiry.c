/*
 * expiry.c
 *		Deleting expired holds, cool-downs, grants and reservations.
 *
 * New holds and reservations delete a few expired ones, but on a quiet server
 * none come.  We keep no process for a timer.  Autovacuum visits each database
 * about once per autovacuum_naptime, and never on a standby, so its worker
 * looks for an expired row and then asks for our worker.
 *
 * Nothing here waits for a lock.  What is skipped is left for the next visit.
 */
#include "postgres.h"

#include "commands/extension.h"

#include "build/build.h"

/* DDL on our tables waits for at most this many deletions. */
#define ROWS_PER_STEP 5000

static const struct
{
	NcTable table;
	const char *index;
	AttrNumber column;
} expiring[] = {
	{NC_HOLDS, NC_HOLDS_TABLE "_expiry", NC_HELD_UNTIL_COLUMN},
	{NC_RESERVATIONS, NC_RESERVATIONS_TABLE "_expiry",
	 NC_RESERVED_UNTIL_COLUMN},
};

/*
 * Counts up to "limit" expired rows of one table.  With "delete", it counts
 * those that it could delete.  No cache needs to hear of that, as all test the
 * expiry.
 */
static int
visit_table(int which, int limit, bool delete)
{
	Relation table;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	Oid oid;
	Oid index;
	int count = 0;

	nc_table_find(expiring[which].table, &oid);
	if (!OidIsValid(oid) ||
		!ConditionalLockRelationOid(oid, RowExclusiveLock) ||
		(table = try_table_open(oid, NoLock)) == NULL)
		return 0;

	/* A publisher may yet renew a row that looks expired here. */
	index = nc_table_index(table, expiring[which].index);
	if (OidIsValid(index) && !nc_relation_is_subscribed(oid) &&
		ConditionalLockRelationOid(index, AccessShareLock))
	{
		ScanKeyInit(&key, expiring[which].column, BTLessEqualStrategyNumber,
					F_TIMESTAMPTZ_LE,
					TimestampTzGetDatum(GetCurrentTimestamp()));
		scan = systable_beginscan(table, index, true, NULL, 1, &key);
		while (count < limit && (row = systable_getnext(scan)) != NULL)
		{
			CHECK_FOR_INTERRUPTS();
			count += !delete || nc_table_delete(table, row->t_self, false);
		}
		systable_endscan(scan);
	}
	table_close(table, NoLock);
	return count;
}

/* Does the same for each table.  Older catalogs lack the index on holds. */
static int
visit_tables(int limit, bool delete)
{
	int count = 0;

	if (XactReadOnly)
		return 0;
	for (int i = 0; i < (int) lengthof(expiring) && count < limit; i++)
		count += visit_table(i, limit - count, delete);
	return count;
}

/* A worker's step.  Returns NC_BUILD_UNFINISHED if more rows may be left. */
NcBuildResult
nc_expiry_step(void *arg)
{
	/* The commit must not keep its locks while it waits for a standby. */
	set_config_option("synchronous_commit", "off", PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SET, true, 0, false);
	return visit_tables(ROWS_PER_STEP, true) == ROWS_PER_STEP ?
			   NC_BUILD_UNFINISHED :
			   NC_BUILD_OK;
}

static void
request_if_due(void *arg)
{
	if (OidIsValid(get_extension_oid("namecheck", true)) &&
		visit_tables(1, false) > 0)
		nc_worker_request(&(NcRequests){.expiry = true},
						  nc_owner_of_table(nc_table_require(NC_RESERVATIONS)));
}

/* Acts once in each autovacuum worker, and never lets an error stop that. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	static bool has_looked;

	if (MyBackendType != B_AUTOVAC_WORKER || has_looked ||
		event != XACT_EVENT_PRE_COMMIT || !IsNormalProcessingMode())
		return;
	has_looked = true;
	nc_try(request_if_due, NULL);
}

void
nc_expiry_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
