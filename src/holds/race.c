/*
 * race.c
 *		One winner for a name, where no single index decides.
 *
 * Holds, exclusive namespaces and look-alikes all work as exclusion constraints
 * do.  First make your claim visible: write the row, and add it to the filter.
 * Then look for rivals, uncommitted ones too, and wait for those to end.  Of
 * two claims at least one sees the other, at every isolation level, and no lock
 * is taken for a name, so a bulk load cannot run out of them.
 *
 * If each sees the other, both wait, which for a constraint is a deadlock.  So
 * we wait in short spells, and between them ask whether the rival is waiting
 * for us.  If so, we have lost.  The rival cannot conclude the same, because we
 * do not wait again until we have withdrawn.  That also ends a cycle through
 * any other lock, such as the rival's INSERT waiting for our index entry.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "common/pg_prng.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timeout.h"

#include "holds/holds.h"

/* The first spell is the longest, so that whoever came later gives way. */
#define FIRST_SPELL_MS 50
#define MIN_SPELL_MS 10
#define MAX_SPELL_MS 20

static void
wait_for_transaction(void *xid)
{
	XactLockTableWait(*(TransactionId *) xid, NULL, NULL, XLTW_None);

	/* The spell may have run out as we got the lock.  That error is ours. */
	CHECK_FOR_INTERRUPTS();
}

/*
 * When two timeouts expire together, the server reports one and forgets the
 * other.  Call this after a spell, if statement_timeout was running before it.
 */
static void
obey_statement_timeout(void)
{
	if (get_timeout_active(STATEMENT_TIMEOUT))
		return;

	CHECK_FOR_INTERRUPTS();
	ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED),
					errmsg("canceling statement due to statement timeout")));
}

/* Waits for a transaction's end, for so long, or until a deadlock is found. */
static void
wait_a_spell(TransactionId xid, int milliseconds)
{
	bool is_timed = get_timeout_active(STATEMENT_TIMEOUT);
	int lock_timeout = LockTimeout;
	ErrorData *volatile error = NULL;

	LockTimeout = milliseconds;
	PG_TRY();
	{
		error = nc_try(wait_for_transaction, &xid);
	}
	PG_FINALLY();
	{
		LockTimeout = lock_timeout;
	}
	PG_END_TRY();

	if (is_timed)
		obey_statement_timeout();
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
		error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
		ReThrowError(error);
}

/* Is a transaction's process waiting for us, directly or through others? */
static bool
waits_for_us(TransactionId xid)
{
	List *pids;

	if (!TransactionIdIsInProgress(xid))
		return false;

	pids = list_make1_int(BackendXidGetPid(SubTransGetTopmostTransaction(xid)));
	for (int i = 0; i < list_length(pids); i++)
	{
		ArrayType *blockers = DatumGetArrayTypeP(DirectFunctionCall1(
			pg_blocking_pids, Int32GetDatum(list_nth_int(pids, i))));
		int count = ArrayGetNItems(ARR_NDIM(blockers), ARR_DIMS(blockers));

		for (int j = 0; j < count; j++)
			pids = list_append_unique_int(
				pids, ((int32 *) ARR_DATA_PTR(blockers))[j]);
	}
	return list_member_int(pids, MyProcPid);
}

/* The spells together must not outlast the session's own lock_timeout. */
static void
obey_lock_timeout(TimestampTz since)
{
	if (LockTimeout > 0 &&
		TimestampDifferenceExceeds(since, GetCurrentTimestamp(), LockTimeout))
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("canceling statement due to lock timeout"),
						errdetail("Another transaction wants the same name.")));
}

/* The part of nc_race() that waits. */
static NcVerdict
wait_for_rivals(NcRival rival, NcLookForRival look, void *arg)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck race", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TimestampTz since = GetCurrentTimestamp();
	int spell = FIRST_SPELL_MS;

	for (;;)
	{
		TransactionId awaited = rival.pending;
		bool was_cycle;

		/*
		 * Ask before the look, since a rival may withdraw and then wait for us.
		 * Ask after it too, since the look may itself have waited for a lock.
		 */
		wait_a_spell(awaited, spell);
		was_cycle = waits_for_us(awaited);
		MemoryContextReset(scratch);
		rival = look(arg);
		if (!TransactionIdIsValid(rival.pending) ||
			(was_cycle && rival.pending == awaited && waits_for_us(awaited)))
			break;

		/* At random, lest two rivals always pause together. */
		obey_lock_timeout(since);
		spell = (int) pg_prng_uint64_range(&pg_global_prng_state, MIN_SPELL_MS,
										   MAX_SPELL_MS);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return rival.verdict;
}

/*
 * Settles a claim that the caller has made visible.  "look" is called until it
 * finds no rival, or one that wins; its verdict must point to nothing that it
 * has allocated.  The loser must then withdraw its claim, by an error if by
 * nothing else.
 */
NcVerdict
nc_race(NcLookForRival look, void *arg)
{
	NcRival rival;

	/* Our bits in a filter must be visible before we read the others'. */
	pg_memory_barrier();
	rival = look(arg);
	if (!TransactionIdIsValid(rival.pending))
		return rival.verdict;
	return wait_for_rivals(rival, look, arg);
}
