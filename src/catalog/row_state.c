/*
 * row_state.c
 *		Whether a row version is live, found without writing to its page.
 *
 * No snapshot says what a build needs.  An MVCC snapshot hides inserts in
 * progress, SnapshotDirty hides our own deletes, which may roll back, and
 * SnapshotAny shows dead rows, whose TOAST may be gone.  VACUUM's test would
 * do, but it sets hint bits, and on a standby it takes live row locks for
 * finished ones and erases them.  So we read the header ourselves.
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/procarray.h"

#include "catalog/catalog.h"

typedef enum Fate
{
	ABORTED, /* or crashed */
	RUNNING,
	OURS,
	COMMITTED
} Fate;

/* The order matters: the commit log is written before a transaction ends. */
static Fate
fate_of(TransactionId xid)
{
	if (TransactionIdIsCurrentTransactionId(xid))
		return OURS;
	if (TransactionIdIsInProgress(xid))
		return RUNNING;
	return TransactionIdDidCommit(xid) ? COMMITTED : ABORTED;
}

static Fate
fate_of_insert(HeapTupleHeader row)
{
	if (HeapTupleHeaderXminCommitted(row))
		return COMMITTED;
	if (HeapTupleHeaderXminInvalid(row))
		return ABORTED;
	return fate_of(HeapTupleHeaderGetRawXmin(row));
}

/* A row that nobody has deleted or updated counts as ABORTED. */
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

/* The caller holds a lock on the row's buffer. */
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

/*
 * Returns another transaction whose end will decide whether the row is live, or
 * InvalidTransactionId.  A row that its own inserter has deleted is decided.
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
