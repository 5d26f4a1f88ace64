/*
 * transaction.c
 *		Tuple visibility for builds, subtransactions, and deadlock-free locking.
 *
 * A build must see every tuple that is live or may become live, and no snapshot
 * gives that.  An MVCC snapshot hides inserts in progress.  SnapshotDirty hides
 * tuples that we have deleted, though we may roll back.  SnapshotAny shows dead
 * tuples, whose TOAST data may be gone.  HeapTupleSatisfiesVacuum() would do,
 * but it sets hint bits, and on a standby it mistakes live row locks for
 * finished ones and erases them.  So we examine the tuple header ourselves.
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/procarray.h"
#include "utils/resowner.h"

#include "catalog/catalogs.h"

typedef enum Fate
{
	ABORTED, /* or crashed */
	RUNNING,
	OURS,
	COMMITTED
} Fate;

/*
 * Returns a transaction's status.  The ProcArray must be checked before
 * pg_xact, because a transaction is marked committed in pg_xact while it still
 * counts as running.
 */
static Fate
fate_of(TransactionId xid)
{
	if (TransactionIdIsCurrentTransactionId(xid))
		return OURS;
	if (TransactionIdIsInProgress(xid))
		return RUNNING;
	return TransactionIdDidCommit(xid) ? COMMITTED : ABORTED;
}

/* Returns the status of a tuple's xmin, using hint bits where set. */
static Fate
fate_of_insert(HeapTupleHeader row)
{
	if (HeapTupleHeaderXminCommitted(row))
		return COMMITTED;
	if (HeapTupleHeaderXminInvalid(row))
		return ABORTED;
	return fate_of(HeapTupleHeaderGetRawXmin(row));
}

/* Returns the status of a tuple's updater or deleter; ABORTED if none. */
static Fate
fate_of_delete(HeapTupleHeader row)
{
	if ((row->t_infomask & HEAP_XMAX_INVALID) != 0 ||
		HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask))
		return ABORTED;
	if ((row->t_infomask & (HEAP_XMAX_COMMITTED | HEAP_XMAX_IS_MULTI)) ==
		HEAP_XMAX_COMMITTED)
		return COMMITTED;
	return fate_of(HeapTupleHeaderGetUpdateXid(row));
}

/* Classifies a heap tuple.  The caller holds a lock on its buffer. */
NcRowState
nc_row_state(HeapTupleHeader row)
{
	Fate inserted = fate_of_insert(row);
	Fate deleted;

	if (inserted == ABORTED)
		return NC_ROW_DEAD;
	if (inserted == RUNNING)
		return NC_ROW_IN_DOUBT;

	deleted = fate_of_delete(row);
	if (deleted == COMMITTED)
		return NC_ROW_DEAD;
	return deleted == OURS ? NC_ROW_IN_DOUBT : NC_ROW_LIVE;
}

/* True if a committed transaction, or our own, has deleted a tuple. */
bool
nc_row_was_deleted(HeapTupleHeader row)
{
	Fate deleted = fate_of_delete(row);

	return deleted == COMMITTED || deleted == OURS;
}

/*
 * Returns the command ID that inserted a tuple, if our transaction did, or else
 * InvalidCommandId.
 */
CommandId
nc_row_inserted_in(HeapTupleHeader row)
{
	return fate_of_insert(row) == OURS ? HeapTupleHeaderGetCmin(row) :
										 InvalidCommandId;
}

/*
 * Returns the other transaction whose outcome decides whether a tuple is live,
 * or InvalidTransactionId.  A tuple that one transaction both inserted and
 * deleted is treated as decided, since a commit and an abort both leave it
 * dead.
 */
TransactionId
nc_row_pending_transaction(HeapTupleHeader row)
{
	TransactionId inserter = HeapTupleHeaderGetRawXmin(row);
	Fate inserted = fate_of_insert(row);
	Fate deleted = inserted != ABORTED ? fate_of_delete(row) : ABORTED;

	if (deleted == RUNNING && HeapTupleHeaderGetUpdateXid(row) == inserter)
		return InvalidTransactionId;
	if (inserted == RUNNING)
		return inserter;
	return deleted == RUNNING ? HeapTupleHeaderGetUpdateXid(row) :
								InvalidTransactionId;
}

/*
 * Calls a function in a subtransaction, and returns its error or NULL.  A query
 * cancel is rethrown.  Not usable in parallel mode.
 */
ErrorData *
nc_try(NcCallback function, void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		function(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();

	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error;
}

/* Attempts before nc_lock_all() gives up, so that it cannot starve. */
#define MAX_ROUNDS 100

/*
 * Locks all the tables without waiting, and returns InvalidOid.  If one is
 * unavailable, releases the others and returns that table's OID.
 */
static Oid
try_to_lock_all(List *tables, LOCKMODE mode)
{
	for (int i = 0; i < list_length(tables); i++)
	{
		Oid table = list_nth_oid(tables, i);

		if (ConditionalLockRelationOid(table, mode))
			continue;
		while (i-- > 0)
			UnlockRelationOid(list_nth_oid(tables, i), mode);
		return table;
	}
	return InvalidOid;
}

/*
 * Locks a list of table OIDs without waiting for one while holding another, so
 * that the order in which other backends lock them cannot cause a deadlock.
 * After MAX_ROUNDS it returns with none locked, and the caller's command then
 * takes its locks in the ordinary way.
 */
void
nc_lock_all(List *tables, LOCKMODE mode)
{
	Oid wanted = try_to_lock_all(tables, mode);

	for (int round = 0; OidIsValid(wanted) && round < MAX_ROUNDS; round++)
	{
		Oid held = wanted;

		LockRelationOid(held, mode);
		wanted = try_to_lock_all(tables, mode);
		UnlockRelationOid(held, mode);
	}
}
