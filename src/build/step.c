/*
 * step.c
 *		Running one short piece of a build, so that no backend waits long for
 *		the build.
 *
 * A step locks one table, checks that the source is unchanged since the scan
 * began, reads a little, and unlocks the table.  So DDL waits for one step at
 * most, and so does replay on a standby.  In a background process each step is
 * also a transaction of its own, so that no old snapshot holds back VACUUM.
 *
 * A build's step never queues for a lock.  It releases what it holds and
 * returns NC_BUILD_LOCKED, and its caller decides whether to wait or to do
 * other work.  namecheck_verify() does wait in one case; see is_missing().
 */
#include "postgres.h"

#include <signal.h>

#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "storage/ipc.h"
#include "utils/timeout.h"

#include "build/build.h"

/*
 * The watchdog: a time limit on a user's key functions in background processes.
 *
 * statement_timeout does not apply there.  A function that never returned would
 * keep the worker from all other builds, and would block DROP DATABASE.
 */

#define WATCHDOG_MS 1000

/* True in a worker or a helper. */
static bool in_background = false;

static TimeoutId timeout;
static volatile sig_atomic_t expired = false;

/*
 * The first timeout cancels the running function.  If that catches the cancel
 * and goes on, the second timeout terminates the process.
 */
static void
on_timeout(void)
{
	kill(MyProcPid, expired ? SIGTERM : SIGINT);
	expired = true;
}

/* Starts the time limit.  Does nothing in an ordinary backend. */
void
nc_watchdog_start(void)
{
	if (in_background)
		enable_timeout_every(timeout, nc_deadline_in(WATCHDOG_MS), WATCHDOG_MS);
}

/* Stops the time limit, if it is running.  Returns true if it had expired. */
bool
nc_watchdog_stop(void)
{
	bool result;

	if (!in_background)
		return false;

	disable_timeout(timeout, false);
	result = expired;
	if (expired)
		QueryCancelPending = expired = false;
	return result;
}

/* How long namecheck_rebuild() waits for another backend's index insertion. */
#define INSERTER_PATIENCE_MS 2000

int nc_debug_range_lock = 0;

/* The lock that the last step could not get.  NoLock means to poll instead. */
static LOCKTAG wanted_tag;
static LOCKMODE wanted_mode;

/* Returns an NcScan for a source as it is now.  It must have a key. */
NcScan
nc_scan_of(NcSource *source)
{
	return (NcScan){.slot = source->slot,
					.signature = source->key->signature,
					.stamp = nc_source_tree(source)->stamp,
					.defined = source->definition.sizing,
					.range_lock = nc_debug_range_lock};
}

/* Makes each step a transaction, and enables the watchdog, in this process. */
void
nc_steps_run_in_background(void)
{
	in_background = true;
	timeout = RegisterTimeout(USER_TIMEOUT, on_timeout);
}

/* True if a lock can be acquired without waiting.  It is released again. */
static bool
is_available(const LOCKTAG *tag, LOCKMODE mode)
{
	if (LockAcquire(tag, mode, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	LockRelease(tag, mode, false);
	return true;
}

/*
 * Exits if DROP DATABASE, CREATE DATABASE ... TEMPLATE or a similar command has
 * locked our database.  Those commands fail unless other backends disconnect
 * within five seconds.
 */
static void
exit_if_database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (!is_available(&tag, RowExclusiveLock))
		proc_exit(0);
}

/* True if an error is due to a conflict with replay on a standby. */
static bool
is_recovery_conflict(int sqlstate)
{
	return RecoveryInProgress() &&
		   (sqlstate == ERRCODE_T_R_SERIALIZATION_FAILURE ||
			sqlstate == ERRCODE_T_R_DEADLOCK_DETECTED);
}

/* Runs a step as a transaction.  A recovery conflict gives NC_BUILD_LOCKED. */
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
	 * The startup process repeats its signal until the conflict ends.  Before
	 * PostgreSQL 17, a signal that arrives after the step stays pending as a
	 * query cancel, which would fail the build.
	 */
	if (RecoveryInProgress())
		QueryCancelPending = false;

	MemoryContextSwitchTo(caller);
	return result;
}

/* Runs a step, in a memory context that is freed afterwards. */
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

/*
 * Waits until a step that returned NC_BUILD_LOCKED is worth trying again.  Only
 * an ordinary backend calls this, between steps, when the build holds no lock.
 */
void
nc_step_wait_for_lock(void)
{
	Assert(!in_background);
	if (wanted_mode == NoLock)
	{
		nc_nap(NC_LOCK_POLL_MS);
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
 * Returns NC_BUILD_LOCKED for a step that has reached an uncommitted tuple with
 * no index entry yet, so that the step is tried again.
 *
 * We poll rather than wait for the inserting transaction, as the entry normally
 * appears long before that ends.  But the inserter might itself be waiting for
 * the caller of namecheck_rebuild().  The deadlock detector cannot see that
 * cycle, so a manual build raises an error after INSERTER_PATIENCE_MS.
 */
NcBuildResult
nc_step_await_inserter(NcCursor *cursor)
{
	if (!in_background)
		cursor->waited_ms += NC_LOCK_POLL_MS;
	if (cursor->waited_ms > INSERTER_PATIENCE_MS)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg(
				 "could not confirm the key of an uncommitted row of table %s",
				 nc_relation_name(cursor->left.table)),
			 errdetail(
				 "Its insertion is blocked, or the index's functions depend on search_path."),
			 errhint("Try again when the inserting transaction has ended.")));
	wanted_mode = NoLock;
	return NC_BUILD_LOCKED;
}

/*
 * Refreshes the cache and returns the scan's source, or NULL if its key, table
 * stamp or sizing has changed since the scan began.
 */
NcSource *
nc_step_source(const NcScan *scan)
{
	NcSource *source;

	nc_cache_refresh();
	source = nc_source_get(scan->slot.source.trigger);
	if (source == NULL || nc_source_problem(source).kind != NC_NO_PROBLEM ||
		source->key->signature != scan->signature ||
		nc_source_tree(source)->stamp != scan->stamp ||
		!nc_same_sizing(source->definition.sizing, scan->defined))
		return NULL;
	return source;
}

/*
 * Locks and opens one of the scan's tables, and checks that the source is
 * unchanged.  On NC_BUILD_OK the caller must close the table, releasing its
 * AccessShareLock, before the step ends.  Otherwise nothing is held.
 */
NcBuildResult
nc_step_open(const NcScan *scan, Oid oid, Relation *table, NcSource **source)
{
	if (!nc_step_try_lock(oid))
		return NC_BUILD_LOCKED;

	*source = nc_step_source(scan);
	*table = *source != NULL ? try_table_open(oid, NoLock) : NULL;
	if (*table != NULL)
		return NC_BUILD_OK;

	UnlockRelationOid(oid, AccessShareLock);
	return NC_BUILD_LOST;
}

/*
 * Returns NC_BUILD_LOCKED while a test holds an advisory lock to pause the
 * build.  The lock's key is namecheck.debug_range_lock for a pause between two
 * ranges, and 2^32 more than that for a pause inside a page.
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
