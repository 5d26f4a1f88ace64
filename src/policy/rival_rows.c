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

/* Passes over one row of our own transaction, if *arg says so. */
static bool
is_not_ours(Relation table, TupleTableSlot *row, void *arg)
{
	bool *skip_ours = arg;
	bool isnull;

	if (*skip_ours &&
		TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
			slot_getsysattr(row, MinTransactionIdAttributeNumber, &isnull))))
	{
		*skip_ours = false;
		return false;
	}
	return true;
}

/* Searches a source's index, whose table is locked. */
static bool
search(NcSource *source, List *row, bool has_our_row, TransactionId *pending)
{
	Relation table = table_open(source->definition.table, NoLock);
	bool skip_ours = has_our_row;
	SnapshotData dirty = {0};
	bool found;

	InitDirtySnapshot(dirty);
	found = nc_index_search(table, source->hold_key, row, &dirty, is_not_ours,
							&skip_ours);
	if (found)
		*pending = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;

	/* A dirty scan misses a row whose UPDATE commits in the middle of it. */
	skip_ours = has_our_row;
	found = found || nc_index_search(table, source->hold_key, row, NULL,
									 is_not_ours, &skip_ours);
	table_close(table, NoLock);
	return found;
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
 * The cache must be pinned.
 */
NcRival
nc_rival_row(NcSource *known, NcName name, List *scope_row, bool has_our_row)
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
	if (source != NULL && row != NIL &&
		search(source, row, has_our_row, &rival.pending))
		rival.verdict = (NcVerdict){
			source->definition.of_skeletons ? NC_TOO_SIMILAR : NC_TAKEN,
			NC_BY_INDEX};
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

/* Returns the NcHolder of the committed row that has a name, in a list, or NIL.
 */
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
