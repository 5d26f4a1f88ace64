/*
 * step.c
 *		One short piece of work on a source's table, in nobody's way.
 *
 * A step locks one table, makes sure that the source is still what the scan set
 * out from, reads a little, and unlocks.  So DDL waits for one step at most,
 * and so does replay on a standby.  In a background process each step is also a
 * transaction, which holds back neither VACUUM nor replay.
 *
 * A step never queues for a lock.  It returns NC_BUILD_LOCKED, having done
 * nothing, and its caller decides whether to wait or to turn to other work.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "storage/ipc.h"

#include "build/build.h"

/* How long namecheck_rebuild() waits for another backend's index insertion. */
#define INSERTER_POLL_MS 10
#define INSERTER_PATIENCE_MS 2000

int nc_debug_range_lock = 0;

static bool in_background = false;

/* The lock that the last step could not get; NoLock if it must poll. */
static LOCKTAG wanted_tag;
static LOCKMODE wanted_mode;

/* Describes a scan of a source as it is now, which must have no problem. */
NcScan
nc_scan_of(NcSource *source)
{
	return (NcScan){.build.slot = source->slot,
					.signature = source->key->signature,
					.stamp = nc_source_tree(source)->stamp,
					.defined = source->definition.sizing,
					.range_lock = nc_debug_range_lock};
}

/* Says that this process is a worker or a helper, outside any transaction. */
void
nc_steps_run_in_background(void)
{
	in_background = true;
	nc_watchdog_install();
}

/* Is a lock to be had without waiting?  It is not kept. */
static bool
is_available(const LOCKTAG *tag, LOCKMODE mode)
{
	if (LockAcquire(tag, mode, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	LockRelease(tag, mode, false);
	return true;
}

/*
 * Ends the process if DROP DATABASE, CREATE DATABASE ... TEMPLATE or their like
 * has locked our database.  They give others five seconds to leave it.
 */
static void
exit_if_database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (!is_available(&tag, RowExclusiveLock))
		proc_exit(0);
}

static bool
is_recovery_conflict(int sqlstate)
{
	return RecoveryInProgress() &&
		   (sqlstate == ERRCODE_T_R_SERIALIZATION_FAILURE ||
			sqlstate == ERRCODE_T_R_DEADLOCK_DETECTED);
}

/* Runs a step as a transaction.  A conflict with replay counts as a lock. */
static NcBuildResult
run_transaction(NcStep step, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile NcBuildResult result = NC_BUILD_LOCKED;

	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		exit_if_database_is_wanted();
		PushActiveSnapshot(GetTransactionSnapshot());
		result = step(arg);
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		if (!is_recovery_conflict(geterrcode()))
			PG_RE_THROW();
		HOLD_INTERRUPTS();
		nc_watchdog_stop();
		AbortCurrentTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		result = NC_BUILD_LOCKED;
	}
	PG_END_TRY();

	/*
	 * Replay signals until we are out of its way.  Before PostgreSQL 17 a late
	 * signal stays pending, and would fail the build between two steps.
	 */
	if (RecoveryInProgress())
		QueryCancelPending = false;

	MemoryContextSwitchTo(caller);
	return result;
}

/* Runs a step, in memory that is freed afterwards. */
NcBuildResult
nc_step_run(NcStep step, void *arg)
{
	MemoryContext scratch;
	MemoryContext caller;
	NcBuildResult result;

	if (in_background)
		return run_transaction(step, arg);

	scratch = AllocSetContextCreate(CurrentMemoryContext, "namecheck step",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	result = step(arg);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return result;
}

/* In a session, waits for the lock that the last step could not get. */
void
nc_step_wait_for_lock(void)
{
	Assert(!in_background);
	if (wanted_mode == NoLock)
	{
		nc_nap(INSERTER_POLL_MS);
		return;
	}
	LockAcquire(&wanted_tag, wanted_mode, false, false);
	LockRelease(&wanted_tag, wanted_mode, false);
}

/*
 * Takes AccessShareLock on a table or index without waiting.  On failure the
 * step must release its other locks and return NC_BUILD_LOCKED.
 */
bool
nc_step_try_lock(Oid relation)
{
	SET_LOCKTAG_RELATION(wanted_tag, MyDatabaseId, relation);
	wanted_mode = AccessShareLock;
	return ConditionalLockRelationOid(relation, AccessShareLock);
}

/*
 * Ends a step that has to see an uncommitted tuple's index entry before it can
 * go on.  "is_first_try" is false if the previous step stopped at this tuple.
 *
 * The build polls, as the entry normally appears long before the inserter's
 * transaction ends.  The inserter might be waiting for the caller of
 * namecheck_rebuild(), unseen by the deadlock detector, so that call gives up.
 */
NcBuildResult
nc_step_await_inserter(Oid table, bool is_first_try)
{
	static int waited_ms;

	waited_ms =
		is_first_try || in_background ? 0 : waited_ms + INSERTER_POLL_MS;
	if (waited_ms > INSERTER_PATIENCE_MS)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg(
				 "could not confirm the key of an uncommitted row of table %s",
				 nc_relation_name(table)),
			 errdetail(
				 "Its insertion is blocked, or the index's functions depend on search_path."),
			 errhint("Try again when the inserting transaction has ended.")));
	wanted_mode = NoLock;
	return NC_BUILD_LOCKED;
}

/* Refreshes the cache, and returns the scan's source unless it has changed. */
NcSource *
nc_step_source(const NcScan *scan)
{
	NcSource *source;

	nc_cache_refresh();
	source = nc_source_get(scan->build.slot.source.trigger);
	if (source == NULL || nc_source_problem(source).kind != NC_NO_PROBLEM ||
		source->key->signature != scan->signature ||
		nc_source_tree(source)->stamp != scan->stamp ||
		!nc_same_sizing(source->definition.sizing, scan->defined))
		return NULL;
	return source;
}

/* Locks and opens one of the source's tables.  Unless OK, nothing is held. */
NcBuildResult
nc_step_open(const NcScan *scan, Oid table, NcPageReader **reader)
{
	NcSource *source;
	Relation relation;

	if (!nc_step_try_lock(table))
		return NC_BUILD_LOCKED;

	source = nc_step_source(scan);
	relation = source != NULL ? try_table_open(table, NoLock) : NULL;
	*reader = relation ? nc_page_reader_open(source->key, relation) : NULL;
	if (*reader != NULL)
		return NC_BUILD_OK;

	if (relation != NULL)
		table_close(relation, NoLock);
	UnlockRelationOid(table, AccessShareLock);
	return NC_BUILD_LOST;
}

void
nc_step_close(NcPageReader *reader)
{
	Relation table = reader->table;

	nc_page_reader_close(reader);
	table_close(table, AccessShareLock);
}

/*
 * Lets a test hold a build with pg_advisory_lock(): between two ranges with the
 * setting as the key, and inside a page with 2^32 more.
 */
NcBuildResult
nc_step_debug_pause(const NcScan *scan, bool inside_page)
{
	if (scan->range_lock == 0)
		return NC_BUILD_OK;

	SET_LOCKTAG_ADVISORY(wanted_tag, MyDatabaseId, inside_page,
						 scan->range_lock, 1);
	wanted_mode = ShareLock;
	return is_available(&wanted_tag, wanted_mode) ? NC_BUILD_OK :
													NC_BUILD_LOCKED;
}
