/*
 * race.c
 *		Choosing one winner for a name where no single index decides.
 *
 * Holds, exclusive namespaces and look-alikes all work as exclusion constraints
 * do.  A transaction first makes its claim visible, by writing the tuple and
 * adding it to the filter.  Then it searches for rivals, which are conflicting
 * holds or rows, and waits for those that are uncommitted.  Of two concurrent
 * claims at least one sees the other, at every isolation level.  No lock is
 * taken on a name, so a bulk load cannot fill the lock table.
 *
 * If each sees the other, both wait, which for a constraint would be a
 * deadlock. So we wait with a short timeout, and then test whether the rival is
 * waiting for us.  If it is, we have lost.  The rival cannot conclude that it
 * lost too, because we do not wait again before withdrawing our claim.  This
 * also ends a cycle through any other lock, such as the rival's INSERT waiting
 * for our index entry.
 *
 * The search for rows may trust a miss in the filter.  A row that the filter
 * lacks has yet to fire its trigger, and that trigger will find our claim.  The
 * same goes if our own row was the first with its key to reach the filter.
 */
#include "postgres.h"

#include <signal.h>

#include "access/subtrans.h"
#include "access/sysattr.h"
#include "access/tableam.h"
#include "common/pg_prng.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/tcopprot.h"
#include "utils/timeout.h"

#include "holds/holds.h"

/* The first wait is the longest, so that the later transaction gives way. */
#define FIRST_WAIT_MS 50
#define MIN_WAIT_MS 10
#define MAX_WAIT_MS 20

#define MAX_DIRTY_SCANS 10

/* Set by a SIGINT during a wait: a cancel, or one of the session's timeouts. */
static volatile sig_atomic_t was_signalled;

static void
note_signal(int number)
{
	was_signalled = true;
	nc_statement_cancel_handler(number);
}

/* Timeout handler: cancels the wait as a SIGINT would, but sends none. */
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
 * Only a cancel can end a lock wait early, and the server has one flag for all
 * cancels.  So we intercept SIGINT, to tell a real cancel from our own.  With
 * lock_timeout, which sends SIGINT too, a real one could be lost.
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

	/* The server reports a statement_timeout by resetting its indicator. */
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
		 * Test for a cycle before searching again, since a rival may withdraw
		 * and then wait for us.  Test afterwards too, since the search may
		 * itself have waited for a lock.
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
 * finds no rival, or a rival that wins.  Of the verdict that it returns, only
 * similar_to may point to memory that it allocated.  A caller that loses must
 * withdraw its claim, if only by raising an error.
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

/* One scan for a rival. */
typedef struct RivalScan
{
	const NcRowSearch *search;
	NcName *similar_to; /* receives the name of a look-alike */
	NcName written;		/* the name of our own tuple, until that is skipped */
	SnapshotData dirty; /* tells who is inserting or deleting the current row */
} RivalScan;

/* True if a tuple is this version of a row, or the latest that follows it. */
static bool
is_same_row(Relation table, const TupleTableSlot *found,
			const TupleTableSlot *own)
{
	ItemPointerData latest = own->tts_tid;
	ItemPointerData place = found->tts_tid;
	TableScanDesc scan;

	if (RelationGetRelid(table) != own->tts_tableOid)
		return false;
	scan = table_beginscan_tid(table, SnapshotSelf);
	table_tuple_get_latest_tid(scan, &latest);
	table_endscan(scan);
	return ItemPointerEquals(&latest, &place);
}

/* True if a tuple with a name's look-alike key is in that name's way. */
static bool
is_lookalike(RivalScan *scan, TupleTableSlot *row, NcName name)
{
	bool isnull;
	TransactionId inserter = DatumGetTransactionId(
		slot_getsysattr(row, MinTransactionIdAttributeNumber, &isnull));

	if (scan->written.bytes != NULL && nc_name_equal(name, scan->written) &&
		TransactionIdIsCurrentTransactionId(inserter))
	{
		scan->written.bytes = NULL;
		return false;
	}
	return nc_row_is_in_the_way(scan->search->like, name,
								TransactionIdIsValid(scan->dirty.xmin));
}

/*
 * Applies the pairwise test to a tuple, and keeps its name only if it matches.
 */
static bool
compare_name(RivalScan *scan, TupleTableSlot *row)
{
	const NcSource *source = scan->search->source;
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck look-alike", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool isnull;
	Datum value = slot_getattr(
		row, nc_slot_column(row, NameStr(source->definition.column)), &isnull);
	NcName name =
		isnull ? (NcName){NULL} : nc_column_name(&source->column, value);
	bool matches = !isnull && is_lookalike(scan, row, name);

	MemoryContextSwitchTo(caller);
	if (matches)
		*scan->similar_to = (NcName){nc_string_of(name), name.length};
	MemoryContextDelete(scratch);
	return matches;
}

/* Index scan callback: true if a tuple with the key counts as a conflict. */
static bool
is_rival(Relation table, TupleTableSlot *row, void *arg)
{
	RivalScan *scan = arg;

	if (scan->search->rivals == NC_NEW_ROWS &&
		!nc_command_is_since(
			nc_row_inserted_in(
				ExecFetchSlotHeapTuple(row, false, NULL)->t_data),
			scan->search->command))
		return false;
	if (scan->search->own_row != NULL &&
		is_same_row(table, row, scan->search->own_row))
		return false;
	if (scan->search->was_held && TransactionIdIsValid(scan->dirty.xmin))
		return false;
	return scan->search->like == NULL || compare_name(scan, row);
}

/*
 * Searches a locked source for a rival that is committed or our own, as a check
 * does.  "row" has the name and the scope.
 */
NcLookup
nc_committed_rival_row(const NcRowSearch *search, List *row, NcName *similar_to)
{
	Relation table = table_open(search->source->definition.table, NoLock);
	NcLookup result =
		nc_index_search(table, search->source->hold_key, row, NULL, is_rival,
						&(RivalScan){search, similar_to});

	table_close(table, NoLock);
	return result;
}

/* Returns a counter that advances whenever a writing transaction ends. */
static uint64
transactions_ended(void)
{
	return GetLatestSnapshot()->snapXactCompletionCount;
}

/*
 * Searches a source's index for a rival.
 *
 * A dirty scan misses a row whose UPDATE commits in the middle of it, so one
 * that finds nothing counts only if no transaction has ended meanwhile.  An
 * MVCC scan misses no such row, but is the last resort: its predicate locks
 * make serializable transactions fail for writing names that are merely close.
 */
static bool
search_index(Relation table, NcKey *key, List *row, RivalScan start,
			 TransactionId *pending)
{
	NcLookup (*find)(Relation, NcKey *, List *, Snapshot, NcRowTest, void *) =
		start.search->in_any_scope ? nc_index_search_any_scope :
									 nc_index_search;

	InitDirtySnapshot(start.dirty);
	for (int i = 0; i < MAX_DIRTY_SCANS; i++)
	{
		uint64 ended = transactions_ended();
		RivalScan scan = start;

		if (find(table, key, row, &scan.dirty, is_rival, &scan) ==
			NC_LOOKUP_FOUND)
		{
			*pending = TransactionIdIsValid(scan.dirty.xmin) ? scan.dirty.xmin :
															   scan.dirty.xmax;
			return true;
		}
		if (transactions_ended() == ended)
			return false;
	}
	return find(table, key, row, NULL, is_rival, &start) == NC_LOOKUP_FOUND;
}

/*
 * Locks a source's table, and fetches the source again.  Returns NULL if the
 * source is gone or has other scope columns.  Otherwise sets *row to the values
 * to search for, or to NIL if the column cannot store the name.
 */
static NcSource *
lock_source(const NcSource *known, NcName name, List *scope_row, List **row)
{
	NcSource *source;

	LockRelationOid(known->definition.table, AccessShareLock);
	nc_cache_refresh();
	source = nc_source_get(known->definition.trigger);
	if (source == NULL || source->hold_key == NULL || known->hold_key == NULL ||
		!nc_keys_have_same_scope(source->hold_key, known->hold_key))
		return NULL;
	*row = nc_row_with_name(scope_row, source, name);
	return source;
}

/* Returns the key that a search is for, or NULL if its index has gone. */
static NcKey *
key_to_search(NcSource *source, const NcRowSearch *search)
{
	const NcKey *known = search->other_key;
	ListCell *cell;

	if (known == NULL)
		return source->hold_key;
	foreach(cell, nc_other_hold_keys_in(source, known->table))
	{
		if (((NcKey *) lfirst(cell))->index == known->index)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * True if the filter shows that a search would find no rival.  This spares a
 * free name the index, and with it a lock on each partition.
 */
static bool
filter_rules_out(const NcRowSearch *search, NcName name)
{
	NcSource *source = search->source;
	NcValues inputs;

	if (source->key == NULL || search->in_any_scope ||
		search->other_key != NULL)
		return false;

	nc_row_inputs(search->scope_row, source->key, &inputs);
	if (search->rivals == NC_OTHER_ROWS)
		return nc_source_added_first(source, name, &inputs);
	return !nc_source_maybe_has(source, name, &inputs) &&
		   (search->for_trigger || !nc_source_is_being_written(source));
}

/* Looks in one source for a row with a name.  The cache must be pinned. */
NcRival
nc_rival_row(const NcRowSearch *search, NcName name)
{
	NcSource *known = search->source;
	Oid table = known->definition.table;
	Oid searched = search->other_key != NULL ? search->other_key->table : table;
	NcRival rival = {{NC_AVAILABLE}};
	NcName similar_to = {NULL};
	RivalScan scan = {search, &similar_to};
	NcSource *source;
	NcKey *key;
	List *row;

	if (filter_rules_out(search, name))
		return rival;
	if (search->rivals == NC_OTHER_ROWS)
		scan.written = name;

	source = lock_source(known, name, search->scope_row, &row);
	if (searched != table)
	{
		LockRelationOid(searched, AccessShareLock);
		nc_cache_refresh();
	}
	key = source != NULL ? key_to_search(source, search) : NULL;
	if (key != NULL && row != NIL)
	{
		Relation opened = table_open(searched, NoLock);

		if (search_index(opened, key, row, scan, &rival.pending))
			rival.verdict = (NcVerdict){
				source->definition.of_skeletons ? NC_TOO_SIMILAR : NC_TAKEN,
				NC_BY_INDEX, .similar_to = similar_to};
		table_close(opened, NoLock);
	}
	if (searched != table)
		UnlockRelationOid(searched, AccessShareLock);
	UnlockRelationOid(table, AccessShareLock);
	return rival;
}

/*
 * Asks a source's other unique indexes, as a check does.  No filter follows
 * them, so only committed rows and our own are found.
 */
bool
nc_is_taken_in_other_index(const NcRowSearch *search, NcName name)
{
	NcSource *source;
	List *row;
	bool taken;

	if (search->rivals != NC_ALL_ROWS || search->own_row != NULL ||
		search->in_any_scope || nc_source_key_covers_all(search->source))
		return false;

	source = lock_source(search->source, name, search->scope_row, &row);
	taken = source != NULL && row != NIL &&
			nc_source_look_up(source, row, NIL, true, false) == NC_LOOKUP_FOUND;
	UnlockRelationOid(search->source->definition.table, AccessShareLock);
	return taken;
}

/* The argument of copy_row(). */
typedef struct FoundRow
{
	const NcHolds *holds;
	const NcSource *source;
	MemoryContext memory;
	NcRow *row;
} FoundRow;

/* Index scan callback: copies and identifies the first tuple found. */
static bool
copy_row(Relation table, TupleTableSlot *row, void *arg)
{
	FoundRow *found = arg;
	MemoryContext search = MemoryContextSwitchTo(found->memory);
	TupleTableSlot *copy = MakeSingleTupleTableSlot(
		CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsVirtual);

	found->row = palloc(sizeof(NcRow));
	*found->row = nc_identify_row(found->holds, found->source, table,
								  ExecCopySlot(copy, row));
	copy->tts_tableOid = RelationGetRelid(table);
	copy->tts_tid = row->tts_tid;
	MemoryContextSwitchTo(search);
	return true;
}

/* Returns the committed row that has a name, or NULL. */
NcRow *
nc_row_by_name(const NcHolds *holds, NcSource *known, NcName name, Jsonb *scope)
{
	List *row;
	NcSource *source =
		lock_source(known, name, nc_scope_row(known, scope), &row);
	FoundRow found = {holds, source, CurrentMemoryContext};

	if (source != NULL && row != NIL)
	{
		Relation table = table_open(source->definition.table, NoLock);

		nc_index_search(table, source->hold_key, row, NULL, copy_row, &found);
		table_close(table, NoLock);
	}
	UnlockRelationOid(known->definition.table, AccessShareLock);
	return found.row;
}
