/*
 * hash_rows.c
 *		Reading heap pages and hashing their tuples' keys, one step at a time.
 *
 * We read the tuples that are live or may yet become live.  The step's lock
 * prevents truncation of the table.  If a tuple is deleted as we read it, the
 * step's snapshot keeps VACUUM from removing its TOAST values.  A plain key is
 * evaluated while the page is pinned.  For any other key we copy the inputs,
 * and confirm.c does the rest.
 *
 * A tuple is "quick" if its key is plain and none of the key's inputs is
 * toasted, and otherwise "slow".  The first step to reach a page must hash all
 * its quick tuples.  Otherwise an UPDATE between steps could put a row's new
 * version at an offset that we have passed, and the trigger would not add it
 * (see "Updates" in src/README.md).  A step may stop at a slow tuple, and the
 * next step resumes there.  That misses nothing, since a tuple never changes
 * its offset, and the trigger always adds the new version of a slow tuple.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "build/build.h"

/* A step stops copying inputs once it has this many bytes. */
#define MAX_COPIED_BYTES ((Size) 1024 * 1024)

/* The state of one step. */
typedef struct Reader
{
	NcKey *key;
	Relation table;
	NcInputMap map;			  /* where the key's inputs are in the table */
	NcIdentity caller;		  /* the role to go back to */
	MemoryContext row_memory; /* reset after each use of the executor */
	TimestampTz deadline;
	bool time_is_up; /* the deadline had passed at the last look at the clock */

	/* The page last read.  Our pin keeps its tuples from being pruned. */
	Buffer buffer;
	int count;
	NcRowId rows[MaxHeapTuplesPerPage];
	int skipped;	   /* slow tuples that there was no time to hash */
	NcPageHashes page; /* the hashes computed so far */
} Reader;

/*
 * Locks and opens one of a scan's tables, and switches to the role that runs
 * the table's code, so that a worker does not run it as a superuser.  Unless
 * the result is NC_BUILD_OK, nothing is held.
 */
static NcBuildResult
open_reader(Reader *reader, const NcScan *scan, Oid table)
{
	NcSource *source;
	NcBuildResult result = nc_step_open(scan, table, &reader->table, &source);

	if (result != NC_BUILD_OK)
		return result;
	if (!nc_key_map_inputs(source->key, reader->table, &reader->map))
	{
		table_close(reader->table, AccessShareLock);
		return NC_BUILD_LOST;
	}

	reader->key = source->key;
	reader->buffer = InvalidBuffer;
	reader->deadline = nc_deadline_in(NC_STEP_MS);
	reader->time_is_up = false;
	reader->row_memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck row", ALLOCSET_DEFAULT_SIZES);
	reader->caller = nc_enter_role(nc_role_for_table_code(reader->key->owner));
	return NC_BUILD_OK;
}

static void
close_reader(Reader *reader)
{
	nc_leave(reader->caller);
	if (BufferIsValid(reader->buffer))
		ReleaseBuffer(reader->buffer);
	table_close(reader->table, AccessShareLock);
}

/* Returns a BAS_BULKREAD strategy, so a scan does not flush shared_buffers. */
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

/* Pins a page, and lists its tuples that are not dead, from an offset on. */
static void
read_page(Reader *reader, BlockNumber block, OffsetNumber first)
{
	Page page;
	OffsetNumber last;
	bool all_visible;
	int count = 0;

	if (BufferIsValid(reader->buffer))
		ReleaseBuffer(reader->buffer);
	CHECK_FOR_INTERRUPTS();
	reader->buffer = ReadBufferExtended(reader->table, MAIN_FORKNUM, block,
										RBM_NORMAL, bulk_read_strategy());
	page = BufferGetPage(reader->buffer);

	LockBuffer(reader->buffer, BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(page);
	all_visible = PageIsAllVisible(page);
	for (OffsetNumber offset = Max(first, FirstOffsetNumber); offset <= last;
		 offset++)
	{
		HeapTupleHeader row = nc_tuple_at(page, offset);

		if (row != NULL && (all_visible || nc_row_state(row) != NC_ROW_DEAD))
			reader->rows[count++] =
				(NcRowId){offset, HeapTupleHeaderGetRawXmin(row)};
	}
	LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
	reader->count = count;
	reader->page.block = block;
	reader->page.count = reader->skipped = 0;
}

/* Fetches the key's inputs from one tuple.  The datums point into the page. */
static inline void
fetch_inputs(const Reader *reader, int row, NcValues *inputs)
{
	Page page = BufferGetPage(reader->buffer);
	ItemId item = PageGetItemId(page, reader->rows[row].offset);
	HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
						   .t_data = (HeapTupleHeader) PageGetItem(page, item)};
	int i = 0;

	do
		inputs->values[i] =
			heap_getattr(&tuple, reader->map.attnums[i], reader->table->rd_att,
						 &inputs->nulls[i]);
	while (++i < reader->key->ninputs);
}

/* Hashes a plain key that has no shortcut.  False if the tuple has no key. */
static bool
hash_with_executor(Reader *reader, const NcValues *inputs, uint64 *hash)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->row_memory);
	bool has_key = nc_key_hash(reader->key, inputs, NC_ALL_INPUTS, hash);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(reader->row_memory);
	reader->time_is_up = GetCurrentTimestamp() >= reader->deadline;
	CHECK_FOR_INTERRUPTS();
	return has_key;
}

/*
 * Hashes the page's tuples into reader->page; the key must be plain.  Hashes
 * all quick tuples, unless an earlier step has done so ("resuming").  Hashes
 * slow tuples until time is up, but at least one.  Returns the offset of the
 * first slow tuple that was not hashed, or InvalidOffsetNumber.
 */
static OffsetNumber
hash_in_place(Reader *reader, bool resuming)
{
	NcPageHashes *page = &reader->page;
	OffsetNumber resume_at = InvalidOffsetNumber;
	bool has_progress = false;

	for (int row = 0; row < reader->count; row++)
	{
		uint64 *hash = &page->hashes[page->count];
		NcValues inputs;

		fetch_inputs(reader, row, &inputs);
		if (likely(nc_row_is_quick(reader->key, &inputs)))
		{
			if (resuming)
				continue;
		}
		else if (has_progress && reader->time_is_up)
		{
			if (reader->skipped++ == 0)
				resume_at = reader->rows[row].offset;
			continue;
		}
		else
			has_progress = true;

		if (nc_hash_row_by_shortcut(reader->key, &inputs, hash))
			*hash = nc_hash_in_scope(reader->key, *hash, &inputs);
		else if (!hash_with_executor(reader, &inputs, hash))
			continue;
		page->rows[page->count++] = reader->rows[row];
	}
	return resume_at;
}

/* Moves the cursor to offset resume_at, or if that is 0, to the next page. */
static void
advance(NcCursor *cursor, const NcPageHashes *page, OffsetNumber resume_at)
{
	cursor->names += page->count;
	cursor->offset = resume_at;
	if (resume_at == InvalidOffsetNumber)
		cursor->left.start++;
}

/* Copies and detoasts a tuple's key inputs.  Returns their total size. */
static Size
copy_inputs(const Reader *reader, int row, NcValues *inputs)
{
	Size bytes = 0;

	fetch_inputs(reader, row, inputs);
	for (int i = 0; i < reader->key->ninputs; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(reader->table->rd_att, reader->map.attnums[i] - 1);
		Datum *value = &inputs->values[i];

		if (inputs->nulls[i])
			continue;
		*value = column->attlen == -1 ?
					 PointerGetDatum(PG_DETOAST_DATUM_COPY(*value)) :
					 datumCopy(*value, column->attbyval, column->attlen);
		bytes += datumGetSize(*value, column->attbyval, column->attlen);
	}
	return bytes;
}

/*
 * Does a step's work for a key that is not plain.  Copies the inputs from at
 * most one page, closes the reader, and only then evaluates the key.
 */
static NcBuildResult
hash_copies(Reader *reader, const NcScan *scan, NcCursor *cursor,
			NcTakeHashes take, void *arg)
{
	NcBuildResult result;
	NcValues *inputs;
	Size bytes = 0;
	int count = 0;

	read_page(reader, cursor->left.start, cursor->offset);
	inputs = palloc(reader->count * sizeof(NcValues));
	for (; count < reader->count && bytes < MAX_COPIED_BYTES; count++)
		bytes += copy_inputs(reader, count, &inputs[count]);
	close_reader(reader);

	result = nc_hash_and_confirm(scan, reader->key, cursor, reader->rows,
								 inputs, &count, &reader->page);
	if (result == NC_BUILD_LOST || !take(&reader->page, arg))
		return NC_BUILD_LOST;
	advance(cursor, &reader->page,
			count < reader->count ? reader->rows[count].offset :
									InvalidOffsetNumber);
	return result;
}

/*
 * Inside a step, hashes some tuples from the cursor on, and passes the hashes
 * to "take" a page at a time.  The cursor moves past the tuples whose hashes
 * have been taken, even if the result is NC_BUILD_LOCKED.
 */
NcBuildResult
nc_hash_rows(const NcScan *scan, NcCursor *cursor, NcTakeHashes take, void *arg)
{
	Reader reader;
	NcBuildResult result = open_reader(&reader, scan, cursor->left.table);
	BlockNumber blocks;

	if (result != NC_BUILD_OK)
		return result;

	/* VACUUM may have truncated the table since the range was chosen. */
	blocks = RelationGetNumberOfBlocks(reader.table);
	cursor->left.end = Min(cursor->left.end, blocks);
	if (!reader.key->plain && !nc_range_is_empty(cursor->left))
		return hash_copies(&reader, scan, cursor, take, arg);

	while (!reader.time_is_up && !nc_range_is_empty(cursor->left))
	{
		OffsetNumber resume_at;

		read_page(&reader, cursor->left.start, cursor->offset);
		resume_at = hash_in_place(&reader, cursor->offset > FirstOffsetNumber);
		if (!take(&reader.page, arg))
		{
			result = NC_BUILD_LOST;
			break;
		}
		advance(cursor, &reader.page, resume_at);
		reader.time_is_up = GetCurrentTimestamp() >= reader.deadline;
	}
	close_reader(&reader);
	return result;
}

/*
 * Estimates the names on the reader's page.  A partial index may leave out most
 * tuples, so its predicate is applied, provided that the key is plain.
 * Otherwise we count the tuples whose name is not null.
 */
static double
sample_page(Reader *reader)
{
	int names = 0;

	if (reader->key->plain && reader->key->nconditions > 0 && reader->count > 0)
	{
		reader->deadline = nc_deadline_in(NC_STEP_MS);
		reader->time_is_up = false;
		hash_in_place(reader, false);
		return (double) reader->page.count * reader->count /
			   (reader->count - reader->skipped);
	}

	for (int row = 0; row < reader->count; row++)
	{
		NcValues inputs;

		fetch_inputs(reader, row, &inputs);
		names += !inputs.nulls[NC_NAME_INPUT];
	}
	return names;
}

/*
 * Inside a step, counts a table's blocks, and estimates its names from up to
 * "sample_blocks" evenly spaced blocks.  We cannot use reltuples, which is not
 * set after a bulk load, and which counts rows that have no name.
 */
NcBuildResult
nc_estimate_names(const NcScan *scan, Oid table, BlockNumber sample_blocks,
				  uint64 *names, BlockNumber *blocks)
{
	Reader reader;
	NcBuildResult result = open_reader(&reader, scan, table);
	uint64 samples;
	double found = 0;

	if (result != NC_BUILD_OK)
		return result;

	*blocks = RelationGetNumberOfBlocks(reader.table);
	samples = Min(*blocks, sample_blocks);
	for (uint64 i = 0; i < samples; i++)
	{
		read_page(&reader, (2 * i + 1) * *blocks / (2 * samples),
				  FirstOffsetNumber);
		found += sample_page(&reader);
	}
	*names = (uint64) (found * *blocks / (double) Max(samples, 1));
	close_reader(&reader);
	return NC_BUILD_OK;
}
