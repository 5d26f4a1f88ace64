/*
 * manual.c
 *		A build in the caller's own session, for namecheck_rebuild().
 *
 * It takes over from a worker.  Two sessions take turns by a lock, which the
 * deadlock detector can see.  Its holder lets go while it waits for a table,
 * since that table's holder may be the next in line.
 */
#include "postgres.h"

#include "build/build.h"

/*
 * The lock is an advisory one, as a standby grants no other exclusively.  The
 * SQL functions take only those of the kinds 1 and 2.
 */
#define ADVISORY_LOCK_KIND 0x4E43

/* Returns the number of names read.  The source is then ready, or gone. */
uint64
nc_build_manually(Oid trigger, NcSizing requested)
{
	NcBuild *build = nc_build_create(trigger, &requested);
	volatile NcBuildResult result = NC_BUILD_LOCKED;
	volatile uint64 names = 0;
	LOCKTAG turn;

	SET_LOCKTAG_ADVISORY(turn, MyDatabaseId, TriggerRelationId, trigger,
						 ADVISORY_LOCK_KIND);
	PG_TRY();
	{
		nc_new_columns_note_build(trigger);
		while (result == NC_BUILD_LOCKED)
		{
			LockAcquire(&turn, ExclusiveLock, false, false);
			do
				result = nc_build_continue(build);
			while (result == NC_BUILD_UNFINISHED);
			LockRelease(&turn, ExclusiveLock, false);

			if (result == NC_BUILD_LOCKED)
				nc_step_wait_for_lock();
		}
		names = nc_build_names(build);
	}
	PG_FINALLY();
	{
		nc_build_free(build);
	}
	PG_END_TRY();

	if (result != NC_BUILD_OK)
		nc_raise(nc_explain_failed_build(result));
	return names;
}
