/*
 * page_reader.c
 *		Reading the rows of a heap page that are, or may yet be, live.
 *
 * The caller holds a lock on the table, so that it cannot be truncated, and a
 * snapshot, so that TOAST stays for a row that is deleted while we look.
 */
#include "postgres.h"

#include "access/heapam.h"

#include "build/build.h"

/* Returns NULL if the table lacks the key's columns. */
NcPageReader *
nc_page_reader_open(NcKey *key, Relation table)
{
	NcPageReader *reader = palloc(sizeof(NcPageReader));

	reader->key = key;
	reader->table = table;
	reader->buffer = InvalidBuffer;
	return nc_key_map_inputs(key, table, &reader->map) ? reader : NULL;
}

/* A small ring of buffers, so that a scan does not push out the rest. */
static BufferAccessStrategy
bulk_read_strategy(void)
{
	static BufferAccessStrategy strategy;

	if (strategy == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		strategy = GetAccessStrategy(BAS_BULKREAD);
		MemoryContextSwitchTo(caller);
	}
	return strategy;
}

/* The header of the row at an offset, or NULL if there is none. */
static inline HeapTupleHeader
row_at(Page page, OffsetNumber offset)
{
	ItemId item = PageGetItemId(page, offset);

	return ItemIdIsNormal(item) ? (HeapTupleHeader) PageGetItem(page, item) :
								  NULL;
}

static void
release_page(NcPageReader *reader)
{
	if (BufferIsValid(reader->buffer))
		ReleaseBuffer(reader->buffer);
	reader->buffer = InvalidBuffer;
}

/* Pins a page, and lists its rows that are not dead, from an offset on. */
void
nc_page_reader_read(NcPageReader *reader, BlockNumber block, OffsetNumber first)
{
	Page page;
	OffsetNumber last;
	bool all_visible;
	int count = 0;

	release_page(reader);
	CHECK_FOR_INTERRUPTS();
	reader->buffer = ReadBufferExtended(reader->table, MAIN_FORKNUM, block,
										RBM_NORMAL, bulk_read_strategy());
	page = BufferGetPage(reader->buffer);

	LockBuffer(reader->buffer, BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(page);
	all_visible = PageIsAllVisible(page);
	for (OffsetNumber offset = first; offset <= last; offset++)
	{
		HeapTupleHeader row = row_at(page, offset);

		if (row != NULL && (all_visible || nc_row_state(row) != NC_ROW_DEAD))
			reader->rows[count++] =
				(NcRowId){offset, HeapTupleHeaderGetRawXmin(row)};
	}
	LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
	reader->count = count;
}

/*
 * Returns a tuple's state at this instant, or NC_ROW_DEAD if it has been
 * pruned. Otherwise sets *root, unless that is NULL, to the root of the tuple's
 * HOT chain, which is the TID in its index entries.
 */
NcRowState
nc_tuple_state(Relation table, BlockNumber block, NcRowId id, ItemPointer root)
{
	OffsetNumber roots[MaxHeapTuplesPerPage];
	NcRowState state = NC_ROW_DEAD;
	HeapTupleHeader row = NULL;
	Buffer buffer;
	Page page;

	if (block >= RelationGetNumberOfBlocks(table))
		return NC_ROW_DEAD;

	buffer = ReadBuffer(table, block);
	page = BufferGetPage(buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (id.offset <= PageGetMaxOffsetNumber(page))
		row = row_at(page, id.offset);
	if (row != NULL && HeapTupleHeaderGetRawXmin(row) == id.xmin)
		state = nc_row_state(row);
	if (state != NC_ROW_DEAD && root != NULL)
	{
		roots[id.offset - 1] = id.offset;
		if (HeapTupleHeaderIsHeapOnly(row))
			heap_get_root_tuples(page, roots);
		ItemPointerSet(root, block, roots[id.offset - 1]);
	}
	UnlockReleaseBuffer(buffer);
	return state;
}

void
nc_page_reader_close(NcPageReader *reader)
{
	release_page(reader);
	pfree(reader);
}
