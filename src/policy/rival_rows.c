/*
 * rival_rows.c
 *		Looking for a row that has a name, even if it is not committed yet.
 *
 * The filter can be believed here too.  A row that it lacks has yet to fire its
 * trigger, which will then find our claim.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "key/compare.h"
#include "key/index_lookup.h"
#include "policy/holder.h"
#include "policy/rival_rows.h"
#include "policy/scope.h"
#include "watch/ask_filter.h"

#define MAX_DIRTY_SCANS 10

/* One scan for a rival. */
typedef struct RivalScan
{
	bool skip_ours;		 /* we have yet to pass over the row that we wrote */
	bool skip_newcomers; /* rows that others have not committed do not count */
	SnapshotData dirty; /* tells who is inserting or deleting the current row */
} RivalScan;

static bool
is_rival(Relation table, TupleTableSlot *row, void *arg)
{
	RivalScan *scan = arg;
	bool isnull;

	if (scan->skip_ours &&
		TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
			slot_getsysattr(row, MinTransactionIdAttributeNumber, &isnull))))
	{
		scan->skip_ours = false;
		return false;
	}
	return !scan->skip_newcomers || !TransactionIdIsValid(scan->dirty.xmin);
}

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
search(Relation table, NcKey *key, List *row, RivalScan start,
	   TransactionId *pending)
{
	InitDirtySnapshot(start.dirty);
	for (int i = 0; i < MAX_DIRTY_SCANS; i++)
	{
		uint64 ended = transactions_ended();
		RivalScan scan = start;

		if (nc_index_search(table, key, row, &scan.dirty, is_rival, &scan))
		{
			*pending = TransactionIdIsValid(scan.dirty.xmin) ? scan.dirty.xmin :
															   scan.dirty.xmax;
			return true;
		}
		if (transactions_ended() == ended)
			return false;
	}
	return nc_index_search(table, key, row, NULL, is_rival, &start);
}

/*
 * Locks a source's table, and fetches the source again.  Returns NULL if it has
 * gone or changed its scope.  Otherwise *row is one to search for, or NIL.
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

/*
 * Looks in one source for a row with this name, in the scope of a known row.
 * "has_our_row" says that we have just written one there, which is no rival.
 * With "was_held", nor is one that another has yet to commit.  The cache must
 * be pinned.
 */
NcRival
nc_rival_row(NcSource *known, NcName name, List *scope_row, bool has_our_row,
			 bool was_held)
{
	Oid table = known->definition.table;
	NcRival rival = {{NC_AVAILABLE}};
	NcSource *source;
	NcValues inputs;
	List *row;

	if (known->key != NULL && !has_our_row)
	{
		nc_row_inputs(scope_row, known->key, &inputs);
		if (!nc_source_maybe_has(known, name, &inputs) &&
			!nc_source_is_being_written(known))
			return rival;
	}

	source = lock_source(known, name, scope_row, &row);
	if (source != NULL && row != NIL)
	{
		Relation opened = table_open(table, NoLock);

		if (search(opened, source->hold_key, row,
				   (RivalScan){has_our_row, was_held}, &rival.pending))
			rival.verdict = (NcVerdict){
				source->definition.of_skeletons ? NC_TOO_SIMILAR : NC_TAKEN,
				NC_BY_INDEX};
		table_close(opened, NoLock);
	}
	UnlockRelationOid(table, AccessShareLock);
	return rival;
}

/* The argument of note_row(). */
typedef struct FoundRows
{
	const NcSource *source;
	MemoryContext memory;
	List *holders;
} FoundRows;

static bool
note_row(Relation table, TupleTableSlot *row, void *arg)
{
	FoundRows *found = arg;
	MemoryContext search = MemoryContextSwitchTo(found->memory);
	NcHolder *holder = palloc(sizeof(NcHolder));

	*holder = nc_holder_of_row(found->source, table, row);
	found->holders = lappend(found->holders, holder);
	MemoryContextSwitchTo(search);
	return true;
}

/* Lists the NcHolder of the committed row that has a name, if there is one. */
List *
nc_rows_with_name(NcSource *known, NcName name, List *scope_row)
{
	List *row;
	NcSource *source = lock_source(known, name, scope_row, &row);
	FoundRows found = {source, CurrentMemoryContext};

	if (source != NULL && row != NIL)
	{
		Relation table = table_open(source->definition.table, NoLock);

		nc_index_search(table, source->hold_key, row, NULL, note_row, &found);
		table_close(table, NoLock);
	}
	UnlockRelationOid(known->definition.table, AccessShareLock);
	return found.holders;
}
