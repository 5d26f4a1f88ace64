/*
 * rival_rows.c
 *		Looking for a row that has a name, even if it is not committed yet.
 *
 * The filter can be believed here too.  A row that it lacks has yet to fire its
 * trigger, which will then find our claim.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/tableam.h"
#include "executor/spi.h"
#include "utils/rls.h"

#include "holds/holds.h"

#define MAX_DIRTY_SCANS 10

/* One scan for a rival. */
typedef struct RivalScan
{
	const NcRowSearch *search;
	bool skip_ours;		/* we have yet to pass over the row that we wrote */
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

static bool
is_rival(Relation table, TupleTableSlot *row, void *arg)
{
	RivalScan *scan = arg;
	bool isnull;
	bool is_ours = TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
		slot_getsysattr(row, MinTransactionIdAttributeNumber, &isnull)));

	if (is_ours && scan->skip_ours)
	{
		scan->skip_ours = false;
		return false;
	}
	if (scan->search->own_row != NULL &&
		is_same_row(table, row, scan->search->own_row))
		return false;
	return !scan->search->was_held || !TransactionIdIsValid(scan->dirty.xmin);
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
search_index(Relation table, NcKey *key, List *row, RivalScan start,
			 TransactionId *pending)
{
	bool (*find)(Relation, NcKey *, List *, Snapshot, NcRowTest, void *) =
		start.search->in_any_scope ? nc_index_search_any_scope :
									 nc_index_search;

	InitDirtySnapshot(start.dirty);
	for (int i = 0; i < MAX_DIRTY_SCANS; i++)
	{
		uint64 ended = transactions_ended();
		RivalScan scan = start;

		if (find(table, key, row, &scan.dirty, is_rival, &scan))
		{
			*pending = TransactionIdIsValid(scan.dirty.xmin) ? scan.dirty.xmin :
															   scan.dirty.xmax;
			return true;
		}
		if (transactions_ended() == ended)
			return false;
	}
	return find(table, key, row, NULL, is_rival, &start);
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

/* Returns the key that a search is for, or NULL if its index has gone. */
static NcKey *
key_to_search(const NcSource *source, const NcRowSearch *search)
{
	ListCell *cell;

	if (!OidIsValid(search->other_index))
		return source->hold_key;
	foreach(cell, source->other_hold_keys)
	{
		if (((NcKey *) lfirst(cell))->index == search->other_index)
			return lfirst(cell);
	}
	return NULL;
}

/* Looks in one source for a row with a name.  The cache must be pinned. */
NcRival
nc_rival_row(const NcRowSearch *search, NcName name)
{
	NcSource *known = search->source;
	Oid table = known->definition.table;
	bool has_our_row = search->rivals == NC_OTHER_ROWS;
	NcRival rival = {{NC_AVAILABLE}};
	NcSource *source;
	NcValues inputs;
	NcKey *key;
	List *row;

	if (known->key != NULL && !has_our_row && !search->in_any_scope &&
		!OidIsValid(search->other_index))
	{
		nc_row_inputs(search->scope_row, known->key, &inputs);
		if (!nc_source_maybe_has(known, name, &inputs) &&
			!nc_source_is_being_written(known))
			return rival;
	}

	source = lock_source(known, name, search->scope_row, &row);
	key = source != NULL ? key_to_search(source, search) : NULL;
	if (key != NULL && row != NIL)
	{
		Relation opened = table_open(table, NoLock);

		if (search_index(opened, key, row, (RivalScan){search, has_our_row},
						 &rival.pending))
			rival.verdict = (NcVerdict){
				source->definition.of_skeletons ? NC_TOO_SIMILAR : NC_TAKEN,
				NC_BY_INDEX};
		table_close(opened, NoLock);
	}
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
			nc_source_look_up(source, row, NIL, false) == NC_LOOKUP_FOUND;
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

/* True if the caller's own SELECT would show a row. */
static bool
may_see(const NcRow *row)
{
	Oid table = row->source->definition.table;
	Oid types[] = {OIDOID, TIDOID};
	Datum values[] = {ObjectIdGetDatum(row->slot->tts_tableOid),
					  PointerGetDatum(&row->slot->tts_tid)};
	bool visible;

	if (check_enable_rls(table, InvalidOid, true) != RLS_ENABLED)
		return nc_may_use_column(table, row->source->column.attnum, ACL_SELECT);
	if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		return false;

	SPI_connect();
	visible =
		SPI_execute_with_args(
			psprintf("SELECT FROM %s WHERE tableoid OPERATOR(pg_catalog.=) $1"
					 " AND ctid OPERATOR(pg_catalog.=) $2",
					 nc_relation_name(table)),
			lengthof(types), types, values, NULL, true, 1) == SPI_OK_SELECT &&
		SPI_processed > 0;
	SPI_finish();
	return visible;
}

/*
 * Returns the committed row that has a name, or NULL.  A check passes
 * "if_visible", or it could tell whose old name is cooling down.
 */
NcRow *
nc_row_by_name(const NcHolds *holds, NcSource *known, NcName name, Jsonb *scope,
			   bool if_visible)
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
	return found.row != NULL && if_visible && !may_see(found.row) ? NULL :
																	found.row;
}
