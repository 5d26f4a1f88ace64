/*
 * race.c
 *		Choosing one winner for a name where no single index decides.
 *
 * Holds, exclusive namespaces and look-alikes all work as exclusion constraints
 * do.  A transaction first makes its claim visible, by writing its row or hold
 * and adding that to the filter.  Then it searches for rivals, which are
 * conflicting holds or rows, and waits for any that are uncommitted.  Of two
 * concurrent claims at least one sees the other, at every isolation level.  No
 * lock is taken on a name, so a bulk load cannot fill the lock table.
 *
 * If each transaction sees the other, both wait, which for a constraint would
 * be a deadlock.  So we wait with a short timeout, and then test whether the
 * rival is waiting for us.  If it is, we have lost.  We then withdraw our claim
 * without waiting again, so the rival cannot find us waiting for it and
 * conclude that it lost too.  This also breaks a cycle through any other lock,
 * such as the rival's INSERT waiting for our index entry.
 */
#include "postgres.h"

#include <signal.h>

#include "access/subtrans.h"
#include "common/pg_prng.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/tcopprot.h"
#include "utils/timeout.h"

#include "holds/holds.h"

/*
 * How long to wait before testing for a cycle.  The first wait is the longest.
 * So of two transactions that wait for each other, the one that began to wait
 * first, having found the other's claim in its way, notices the cycle and
 * loses.
 */
#define FIRST_WAIT_MS 50
#define MIN_WAIT_MS 10
#define MAX_WAIT_MS 20

/* Set by a SIGINT during a wait: a cancel, or one of the session's timeouts. */
static volatile sig_atomic_t was_signalled;

static void
note_signal(int number)
{
	was_signalled = true;
	nc_statement_cancel_handler(number);
}

/* Timeout handler: cancels the wait as a SIGINT would, without a signal. */
static void
end_wait(void)
{
	InterruptPending = true;
	QueryCancelPending = true;
}

static void
wait_for_transaction(void *xid)
{
	XactLockTableWait(*(TransactionId *) xid, NULL, NULL, XLTW_None);
}

/*
 * Waits until a transaction ends, the timeout expires, or a deadlock is found.
 *
 * Only a query cancel can end a lock wait early, and the server has one flag
 * for all cancels.  So we intercept SIGINT during the wait, to tell a real
 * cancel from the one that our timeout causes.  We cannot use lock_timeout
 * instead, because it also sends SIGINT, and a real cancel could be mistaken
 * for that timeout and ignored.
 */
static void
wait_briefly(TransactionId xid, int milliseconds)
{
	static TimeoutId timer = MAX_TIMEOUTS;
	MemoryContext caller = CurrentMemoryContext;
	struct sigaction ours = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
	struct sigaction servers;
	ErrorData *volatile error = NULL;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, end_wait);
	was_signalled = false;
	sigaction(SIGINT, &ours, &servers);
	PG_TRY();
	{
		if (QueryCancelPending)
			was_signalled = true;
		enable_timeout_after(timer, milliseconds);
		error = nc_try(wait_for_transaction, &xid);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	disable_timeout(timer, false);
	QueryCancelPending = false;
	sigaction(SIGINT, &servers, NULL);

	/*
	 * Swallow a deadlock and our own cancel, and rethrow any other error.  If
	 * the indicator of statement_timeout is still set, that timeout has not
	 * been reported yet, so we leave it to CHECK_FOR_INTERRUPTS() below.
	 */
	if (error != NULL && error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED &&
		(error->sqlerrcode != ERRCODE_QUERY_CANCELED ||
		 (was_signalled && !get_timeout_indicator(STATEMENT_TIMEOUT, false))))
		ReThrowError(error);
	if (was_signalled)
		end_wait();
	CHECK_FOR_INTERRUPTS();
}

/*
 * True if a transaction's backend is blocked by ours, directly or indirectly.
 */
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

/* Raises an error if our short waits add up to the session's lock_timeout. */
static void
obey_lock_timeout(TimestampTz since)
{
	if (LockTimeout > 0 &&
		TimestampDifferenceExceeds(since, GetCurrentTimestamp(), LockTimeout))
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("canceling statement due to lock timeout"),
						errdetail("Another transaction wants the same name.")));
}

/* Waits and searches again, until the race is decided. */
static NcVerdict
wait_for_rivals(NcRival rival, NcLookForRival look, void *arg)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck race", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TimestampTz since = GetCurrentTimestamp();
	int timeout = FIRST_WAIT_MS;

	for (;;)
	{
		TransactionId awaited = rival.pending;
		bool was_cycle;

		/*
		 * We have lost only if the rival waits for us both before and after a
		 * search that still finds its claim.  A test only after the search
		 * could be fooled by a rival that has just withdrawn its claim and then
		 * begun to wait for us.  A test only before it could be out of date,
		 * since the search may wait for a lock.
		 */
		wait_briefly(awaited, timeout);
		was_cycle = waits_for_us(awaited);
		MemoryContextReset(scratch);
		rival = look(arg);
		if (!TransactionIdIsValid(rival.pending) ||
			(was_cycle && rival.pending == awaited && waits_for_us(awaited)))
			break;

		/* A random timeout keeps two rivals from waking in step. */
		obey_lock_timeout(since);
		timeout = (int) pg_prng_uint64_range(&pg_global_prng_state, MIN_WAIT_MS,
											 MAX_WAIT_MS);
	}
	MemoryContextSwitchTo(caller);
	if (rival.verdict.similar_to.bytes != NULL)
		rival.verdict.similar_to.bytes = nc_string_of(rival.verdict.similar_to);
	MemoryContextDelete(scratch);
	return rival.verdict;
}

/*
 * Decides a claim that the caller has made visible.  "look" is called until it
 * finds no rival, or finds a rival that wins.  A caller that loses must
 * withdraw its claim, if only by raising an error.
 *
 * Memory that "look" allocates may be freed, so its verdict must not point
 * there, except with similar_to, which is copied.
 */
NcVerdict
nc_race(NcLookForRival look, void *arg)
{
	NcRival rival;

	/*
	 * Other backends must see the bits that we have set in a filter before we
	 * read the filter, or two rivals could each miss the other.
	 */
	pg_memory_barrier();
	rival = look(arg);
	if (!TransactionIdIsValid(rival.pending))
		return rival.verdict;
	return wait_for_rivals(rival, look, arg);
}
