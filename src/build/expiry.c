/*
 * expiry.c
 *		Deleting expired holds, cool-downs, grants and reservations.
 *
 * Adding a hold or a reservation also deletes a few expired rows.  That does
 * not help on a quiet server, and we keep no process running that could act as
 * a timer.  So we use autovacuum, which visits each database of a primary about
 * once per autovacuum_naptime.  The autovacuum worker looks for an expired row,
 * and if it finds one, asks our worker to do the deleting.
 *
 * Nothing here waits for a lock.  A locked table or row is left for the next
 * visit.
 */
#include "postgres.h"

#include "commands/extension.h"

#include "build/build.h"

/* DDL on our tables waits for at most this many deletions. */
#define ROWS_PER_STEP 5000

/* The tables whose rows expire, each with its index on the time of expiry. */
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
 * Returns the number of expired rows in one table, up to "limit".  With
 * "delete", deletes them and returns the number deleted.  We send no
 * invalidation, since every cache of these rows checks their expiry itself.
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

	/*
	 * Skip the table if it has no expiry index; older catalogs have none on
	 * holds.  Also skip it if a subscription writes to it, because the
	 * publisher may yet renew a row that has expired here.
	 */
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

/* Calls visit_table() for each table, with one limit for all. */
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
	/* Do not keep our locks while waiting for a synchronous standby. */
	set_config_option("synchronous_commit", "off", PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SET, true, 0, false);
	return visit_tables(ROWS_PER_STEP, true) == ROWS_PER_STEP ?
			   NC_BUILD_UNFINISHED :
			   NC_BUILD_OK;
}

/* Requests our worker if this database has an expired row. */
static void
request_if_due(void *arg)
{
	if (OidIsValid(get_extension_oid("namecheck", true)) &&
		visit_tables(1, false) > 0)
		nc_worker_request(&(NcRequests){.expiry = true},
						  nc_owner_of_table(nc_table_require(NC_RESERVATIONS)));
}

/* Calls request_if_due() once in each autovacuum worker, ignoring errors. */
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
