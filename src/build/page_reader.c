/*
 * page_reader.c
 *		Hashing the rows of a heap page that are, or may yet be, live.
 *
 * No snapshot says what we need.  An MVCC snapshot hides inserts in progress,
 * SnapshotDirty hides the caller's own deletes, which may roll back, and
 * SnapshotAny shows dead rows, whose TOAST may be gone.  So we ask what VACUUM
 * asks, and leave out only rows that can never be live again.
 *
 * The caller holds a lock on the table, so that it cannot be truncated, and a
 * snapshot, so that TOAST stays for a row that is deleted while we look.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "build/page_reader.h"

/* Returns NULL if the table lacks the key's columns. */
NcPageReader *
nc_page_reader_open(NcKey *key, Relation table, BufferAccessStrategy strategy)
{
	NcPageReader *reader;
	NcInputMap map;

	if (!nc_key_map_inputs(key, table, &map))
		return NULL;

	reader = palloc(sizeof(NcPageReader));
	reader->key = key;
	reader->table = table;
	reader->map = map;
	reader->strategy = strategy;
	reader->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck reader", ALLOCSET_DEFAULT_SIZES);
	reader->buffer = InvalidBuffer;
	return reader;
}

static inline HeapTupleData
tuple_at(const NcPageReader *reader, Page page, BlockNumber block,
		 OffsetNumber offset)
{
	ItemId item = PageGetItemId(page, offset);
	HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
						   .t_tableOid = RelationGetRelid(reader->table),
						   .t_data = (HeapTupleHeader) PageGetItem(page, item)};

	ItemPointerSet(&tuple.t_self, block, offset);
	return tuple;
}

static bool
may_be_live(HeapTupleData tuple, Buffer buffer)
{
	TransactionId dead_after;
	HTSV_Result state =
		HeapTupleSatisfiesVacuumHorizon(&tuple, buffer, &dead_after);

	return state != HEAPTUPLE_DEAD && state != HEAPTUPLE_RECENTLY_DEAD;
}

static int
collect_rows(NcPageReader *reader, Page page, BlockNumber block)
{
	int count = 0;
	OffsetNumber last;
	bool all_visible;

	LockBuffer(reader->buffer, BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(page);
	all_visible = PageIsAllVisible(page);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		if (ItemIdIsNormal(PageGetItemId(page, offset)) &&
			(all_visible || may_be_live(tuple_at(reader, page, block, offset),
										reader->buffer)))
			reader->offsets[count++] = offset;
	}
	LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
	return count;
}

static void
release_page(NcPageReader *reader)
{
	if (BufferIsValid(reader->buffer))
		ReleaseBuffer(reader->buffer);
	reader->buffer = InvalidBuffer;
}

void
nc_page_reader_read(NcPageReader *reader, BlockNumber block)
{
	TupleDesc desc = RelationGetDescr(reader->table);
	NcKey *key = reader->key;
	MemoryContext caller;
	Page page;
	int rows;

	release_page(reader);
	CHECK_FOR_INTERRUPTS();
	reader->buffer = ReadBufferExtended(reader->table, MAIN_FORKNUM, block,
										RBM_NORMAL, reader->strategy);
	page = BufferGetPage(reader->buffer);
	rows = collect_rows(reader, page, block);

	/* The pin keeps the rows in place; a key may do anything, so no lock. */
	caller = MemoryContextSwitchTo(reader->scratch);
	reader->count = 0;
	for (int row = 0; row < rows; row++)
	{
		OffsetNumber offset = reader->offsets[row];
		HeapTupleData tuple = tuple_at(reader, page, block, offset);
		NcValues inputs;

		inputs.values[NC_NAME_INPUT] =
			heap_getattr(&tuple, reader->map.attnums[NC_NAME_INPUT], desc,
						 &inputs.nulls[NC_NAME_INPUT]);
		for (int i = NC_NAME_INPUT + 1; i < key->ninputs; i++)
			inputs.values[i] = heap_getattr(&tuple, reader->map.attnums[i],
											desc, &inputs.nulls[i]);
		if (nc_key_hash_row(key, &inputs, &reader->hashes[reader->count]))
			reader->offsets[reader->count++] = offset;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reader->scratch);
}

/* Is the row committed or our own, and not deleted, at this instant? */
bool
nc_page_reader_row_is_live(NcPageReader *reader, int row)
{
	Buffer buffer = reader->buffer;
	HeapTupleData tuple;
	bool live;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	tuple = tuple_at(reader, BufferGetPage(buffer),
					 BufferGetBlockNumber(buffer), reader->offsets[row]);
	live = HeapTupleSatisfiesVisibility(&tuple, SnapshotSelf, buffer);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return live;
}

void
nc_page_reader_close(NcPageReader *reader)
{
	release_page(reader);
	MemoryContextDelete(reader->scratch);
	pfree(reader);
}
