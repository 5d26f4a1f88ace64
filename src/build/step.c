/*
 * step.c
 *		Reading a source's tables in short steps, in nobody's way.
 *
 * A step locks one table, makes sure that the source is still what the job set
 * out from, reads a little, and unlocks.  So DDL waits for one step at most,
 * and so does replay on a standby.  In a background worker each step is also a
 * transaction, which holds back neither VACUUM nor replay.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "build/step.h"

#define LOCK_POLL_MS 10

int nc_debug_range_lock = 0;

typedef struct StepCall
{
	Oid table;
	NcStep step;
	void *arg;
} StepCall;

void
nc_job_nap(int milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* The source must have no problem. */
NcJobTerms
nc_job_terms(NcSource *source)
{
	return (NcJobTerms){.ticket.handle = source->handle,
						.signature = source->key->signature,
						.stamp = nc_source_survey(source)->stamp,
						.defined = source->definition.sizing,
						.range_lock = nc_debug_range_lock};
}

/*
 * DROP DATABASE, CREATE DATABASE ... TEMPLATE and their like lock the database,
 * and then give other processes five seconds to leave it.
 */
static void
exit_if_database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, false, true) ==
		LOCKACQUIRE_NOT_AVAIL)
		proc_exit(0);
	LockRelease(&tag, RowExclusiveLock, false);
}

static bool
is_recovery_conflict(int sqlstate)
{
	return RecoveryInProgress() &&
		   (sqlstate == ERRCODE_T_R_SERIALIZATION_FAILURE ||
			sqlstate == ERRCODE_T_R_DEADLOCK_DETECTED);
}

/* Returns NC_BUILD_LOCKED too if a recovery conflict cancels the task. */
static NcBuildResult
run_transaction(NcJob *job, NcTask task, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile NcBuildResult result = NC_BUILD_LOCKED;

	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		exit_if_database_is_wanted();
		PushActiveSnapshot(GetTransactionSnapshot());
		result = task(job, arg);
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		if (!is_recovery_conflict(geterrcode()))
			PG_RE_THROW();
		HOLD_INTERRUPTS();
		AbortCurrentTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		result = NC_BUILD_LOCKED;
	}
	PG_END_TRY();

	MemoryContextSwitchTo(caller);
	return result;
}

/*
 * Runs a task in a transaction, and in memory that is freed afterwards.
 *
 * A worker never queues for a lock, as it must keep an eye on the database's.
 * It tries again for as long as it has a build to lose, so a task must be fit
 * to repeat.  With no build, it has better things to do, and gives up.
 */
NcBuildResult
nc_job_task(NcJob *job, NcTask task, void *arg)
{
	NcBuildResult result;

	if (!job->background)
	{
		MemoryContext scratch = AllocSetContextCreate(
			CurrentMemoryContext, "namecheck task", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		result = task(job, arg);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(scratch);
		return result;
	}

	while ((result = run_transaction(job, task, arg)) == NC_BUILD_LOCKED &&
		   job->terms.ticket.id != 0)
	{
		if (!nc_build_holds(&job->terms.ticket))
			return NC_BUILD_LOST;
		nc_job_nap(LOCK_POLL_MS);
	}
	return result;
}

/* Returns NULL if the source has changed. */
static NcSource *
unchanged_source(const NcJobTerms *terms)
{
	NcSource *source;

	nc_cache_refresh();
	source = nc_source_get(terms->ticket.handle.source.trigger);
	if (source == NULL || nc_source_problem(source).kind != NC_NO_PROBLEM ||
		source->key->signature != terms->signature ||
		source->survey.stamp != terms->stamp ||
		!nc_same_sizing(source->definition.sizing, terms->defined))
		return NULL;
	return source;
}

static NcBuildResult
step_on_locked_table(NcJob *job, const StepCall *call)
{
	NcSource *source = unchanged_source(&job->terms);
	Relation table = source ? try_table_open(call->table, NoLock) : NULL;
	NcBuildResult result = NC_BUILD_LOST;
	NcPageReader *reader;

	if (table == NULL)
		return result;

	reader = nc_page_reader_open(source->key, table, job->strategy);
	if (reader != NULL)
	{
		result = call->step(job, source, reader, call->arg);
		nc_page_reader_close(reader);
	}
	table_close(table, NoLock);
	return result;
}

static NcBuildResult
step_task(NcJob *job, void *arg)
{
	const StepCall *call = arg;
	NcBuildResult result;

	if (!job->background)
		LockRelationOid(call->table, AccessShareLock);
	else if (!ConditionalLockRelationOid(call->table, AccessShareLock))
		return NC_BUILD_LOCKED;

	result = step_on_locked_table(job, call);
	UnlockRelationOid(call->table, AccessShareLock);
	return result;
}

NcBuildResult
nc_job_step(NcJob *job, Oid table, NcStep step, void *arg)
{
	StepCall call = {table, step, arg};

	return nc_job_task(job, step_task, &call);
}

static NcBuildResult
check_task(NcJob *job, void *arg)
{
	return unchanged_source(&job->terms) ? NC_BUILD_OK : NC_BUILD_LOST;
}

/* Is the source still what the job set out from? */
NcBuildResult
nc_job_check(NcJob *job)
{
	return nc_job_task(job, check_task, NULL);
}

static NcBuildResult
size_step(NcJob *job, NcSource *source, NcPageReader *reader, void *arg)
{
	*(BlockNumber *) arg = RelationGetNumberOfBlocks(reader->table);
	return NC_BUILD_OK;
}

NcBuildResult
nc_job_table_size(NcJob *job, Oid table, BlockNumber *blocks)
{
	return nc_job_step(job, table, size_step, blocks);
}

static NcBuildResult
pause_task(NcJob *job, void *arg)
{
	LOCKTAG tag;

	/* The tag of pg_advisory_lock(bigint). */
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, job->terms.range_lock, 1);
	if (LockAcquire(&tag, ShareLock, false, job->background) ==
		LOCKACQUIRE_NOT_AVAIL)
		return NC_BUILD_LOCKED;
	LockRelease(&tag, ShareLock, false);
	return NC_BUILD_OK;
}

/* Lets a test hold a build between two ranges. */
NcBuildResult
nc_job_debug_pause(NcJob *job)
{
	if (job->terms.range_lock == 0)
		return NC_BUILD_OK;
	return nc_job_task(job, pause_task, NULL);
}
