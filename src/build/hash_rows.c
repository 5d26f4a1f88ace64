/*
 * hash_rows.c
 *		Hashing a step's worth of a table's rows, within time and memory.
 *
 * The first step to reach a page does all its quick rows, since an UPDATE may
 * move one within the page and tell nobody.  A step can end after any other
 * row, and the next goes on from that offset.  Rows keep their offsets, and a
 * slow one that appears before it meanwhile is added by its own trigger.
 *
 * A plain key is evaluated on the page.  A user's function can take any time,
 * so for other keys we copy the rows out, and let go of the table first.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/partition.h"
#include "storage/procarray.h"
#include "utils/datum.h"

#include "build/build.h"

#define STEP_MS 2
#define MAX_COPIED_BYTES ((Size) 1024 * 1024)

/* The outcome of looking for a tuple's computed key in the index. */
typedef enum Confirmation
{
	CONFIRMED,	 /* the entry is there, or the tuple needs none */
	LOCKED,		 /* the table or the index could not be locked */
	UNCOMMITTED, /* no entry, but the inserter may not have made it yet */
	MISMATCH	 /* the index has the tuple under another key */
} Confirmation;

/* The state of one step. */
typedef struct Hashing
{
	NcKey *key;
	TimestampTz deadline;
	bool time_is_up;
	int left_on_page;		  /* the rows that there was no time for */
	MemoryContext row_memory; /* reset after each row that needs it */
	bool is_verifying; /* for namecheck_verify(), which ignores uncommitted
						  tuples */
	Confirmation confirmation; /* of the last tuple that was looked up */
	NcPageHashes page;
} Hashing;

/* The arguments and the result of hash_step(). */
typedef struct StepCall
{
	Hashing *hashing;
	NcPageReader *reader;
	NcCursor *cursor;
	NcTakeHashes take;
	void *arg;
	bool wanted;
} StepCall;

/* The arguments and the result of sample_table(). */
typedef struct SampleCall
{
	NcPageReader *reader;
	BlockNumber blocks;
	uint64 stretches;
	double found;
} SampleCall;

static Hashing *
start_hashing(NcKey *key)
{
	Hashing *hashing = palloc(sizeof(Hashing));

	hashing->key = key;
	hashing->deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STEP_MS);
	hashing->time_is_up = hashing->is_verifying = false;
	hashing->confirmation = CONFIRMED;
	hashing->row_memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck row", ALLOCSET_DEFAULT_SIZES);
	return hashing;
}

static void
look_at_clock(Hashing *hashing)
{
	hashing->time_is_up = GetCurrentTimestamp() >= hashing->deadline;
}

static bool
hash_with_executor(Hashing *hashing, const NcValues *inputs, uint64 *hash)
{
	MemoryContext caller = MemoryContextSwitchTo(hashing->row_memory);
	bool has_name = nc_key_hash(hashing->key, inputs, NC_ALL_INPUTS, hash);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(hashing->row_memory);
	look_at_clock(hashing);
	CHECK_FOR_INTERRUPTS();
	return has_name;
}

/* Adds a row to hashing->page, if the index sees a name in it. */
static inline void
hash_row(Hashing *hashing, const NcValues *inputs, NcRowId row)
{
	NcPageHashes *page = &hashing->page;
	uint64 *hash = &page->hashes[page->count];

	if (nc_hash_row_by_shortcut(hashing->key, inputs, hash) ||
		hash_with_executor(hashing, inputs, hash))
		page->rows[page->count++] = row;
}

/*
 * Hashes the reader's quick rows, unless an earlier step has, and its slow ones
 * until time is up, but at least one.  Returns the first that is left, or NULL.
 */
static const NcRowId *
hash_in_place(Hashing *hashing, const NcPageReader *reader, bool resuming)
{
	const NcRowId *next = NULL;
	bool has_progress = false;

	hashing->page.count = hashing->left_on_page = 0;
	for (int row = 0; row < reader->count; row++)
	{
		NcValues inputs;

		nc_page_reader_inputs(reader, row, &inputs);
		if (likely(nc_row_is_quick(hashing->key, &inputs)))
		{
			if (resuming)
				continue;
		}
		else if (has_progress && hashing->time_is_up)
		{
			if (hashing->left_on_page++ == 0)
				next = &reader->rows[row];
			continue;
		}
		else
			has_progress = true;
		hash_row(hashing, &inputs, reader->rows[row]);
	}
	return next;
}

/*
 * Hands on the hashes of the cursor's page, and then moves the cursor: to the
 * next row that is not done, or to the next page if "next" is NULL.
 */
static bool
advance(Hashing *hashing, NcCursor *cursor, const NcRowId *next,
		NcTakeHashes take, void *arg)
{
	hashing->page.block = cursor->left.start;
	if (!take(&hashing->page, arg))
		return false;

	cursor->names += hashing->page.count;
	cursor->offset = next != NULL ? next->offset : FirstOffsetNumber;
	cursor->left.start += next == NULL;
	return true;
}

/* Does a step for a plain key, and closes the table. */
static bool
hash_pages(Hashing *hashing, NcPageReader *reader, NcCursor *cursor,
		   NcTakeHashes take, void *arg)
{
	bool wanted = true;

	while (wanted && !hashing->time_is_up && !nc_cursor_is_done(cursor))
	{
		const NcRowId *next;

		nc_page_reader_read(reader, cursor->left.start, cursor->offset);
		next =
			hash_in_place(hashing, reader, cursor->offset > FirstOffsetNumber);
		wanted = advance(hashing, cursor, next, take, arg);
		look_at_clock(hashing);
	}
	nc_step_close(reader);
	return wanted;
}

/* Makes a row's inputs independent of the table.  Returns their size. */
static Size
copy_inputs(const NcPageReader *reader, int row, NcValues *inputs)
{
	Size bytes = 0;

	nc_page_reader_inputs(reader, row, inputs);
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
 * Looks for a tuple's entry in a locked index.  The tuple's state is read
 * before the lookup, since only a committed tuple is sure to have an entry, and
 * again after it, since the entry of a tuple that dies meanwhile can be
 * removed.
 */
static Confirmation
find_entry(Hashing *hashing, Relation table, Relation index,
		   const NcValues *parts, BlockNumber block, NcRowId row)
{
	bool is_uncommitted = !TransactionIdIsCurrentTransactionId(row.xmin) &&
						  TransactionIdIsInProgress(row.xmin);
	ItemPointerData root;
	NcRowState state = nc_tuple_state(table, block, row, &root);

	if (state == NC_ROW_DEAD || !index->rd_index->indisvalid ||
		(ItemPointerIsValid(&root) &&
		 nc_index_has_entry(table, index, hashing->key, parts, &root)) ||
		nc_tuple_state(table, block, row, NULL) == NC_ROW_DEAD)
		return CONFIRMED;
	if (state == NC_ROW_LIVE)
		return MISMATCH;
	if (hashing->is_verifying)
		return CONFIRMED;
	if (is_uncommitted)
		return UNCOMMITTED;

	/*
	 * Our transaction has deleted the tuple.  An index that we created after a
	 * HOT update has only the new version's key, but a rollback that revives
	 * the old version also removes that index.
	 */
	return TransactionIdIsCurrentTransactionId(
			   HeapTupleHeaderGetXmin(index->rd_indextuple->t_data)) ?
			   CONFIRMED :
			   MISMATCH;
}

/*
 * Confirms that the index has a tuple under the key that we computed.  The
 * writer had another search_path, under which a function may give another
 * result, and a filter with the wrong hash would call the name free.
 *
 * Neither lock is waited for.  If the table or the index has been dropped or
 * replaced, the table stamp has changed, and the build will start again.
 */
static Confirmation
confirm_key(Hashing *hashing, NcRange range, const NcValues *parts, NcRowId row)
{
	NcKey *key = hashing->key;
	Confirmation result = CONFIRMED;
	Oid index_oid = InvalidOid;
	Relation table;

	if (!key->searchable)
		return CONFIRMED;
	if (!nc_step_try_lock(range.table))
		return LOCKED;

	table = try_table_open(range.table, NoLock);
	if (table != NULL)
		index_oid = range.table == key->table ?
						key->index :
						index_get_partition(table, key->index);
	if (OidIsValid(index_oid) && !nc_step_try_lock(index_oid))
		result = LOCKED;
	else if (OidIsValid(index_oid))
	{
		Relation index = try_relation_open(index_oid, NoLock);

		if (index != NULL)
		{
			result = find_entry(hashing, table, index, parts, range.start, row);
			relation_close(index, NoLock);
		}
		UnlockRelationOid(index_oid, AccessShareLock);
	}
	if (table != NULL)
		table_close(table, NoLock);
	UnlockRelationOid(range.table, AccessShareLock);
	return result;
}

/* Adds a copied tuple to hashing->page.  Returns false if it is not confirmed.
 */
static bool
hash_and_confirm(Hashing *hashing, const NcCursor *cursor,
				 const NcValues *inputs, NcRowId row)
{
	NcPageHashes *page = &hashing->page;
	NcValues parts;

	if (!nc_key_evaluate(hashing->key, inputs, NC_ALL_INPUTS, &parts,
						 &page->hashes[page->count]))
		return true;
	hashing->confirmation = confirm_key(hashing, cursor->left, &parts, row);
	if (hashing->confirmation != CONFIRMED)
		return false;
	page->rows[page->count++] = row;
	return true;
}

/* Does a step for any other key: one page at most, with the table closed. */
static bool
hash_copies(Hashing *hashing, NcPageReader *reader, NcCursor *cursor,
			NcTakeHashes take, void *arg)
{
	NcRowId rows[MaxHeapTuplesPerPage];
	NcValues *inputs;
	Size bytes = 0;
	int copied = 0;
	int done = 0;
	int count;

	nc_page_reader_read(reader, cursor->left.start, cursor->offset);
	count = reader->count;
	memcpy(rows, reader->rows, count * sizeof(NcRowId));
	inputs = palloc(count * sizeof(NcValues));
	for (; copied < count && bytes < MAX_COPIED_BYTES; copied++)
		bytes += copy_inputs(reader, copied, &inputs[copied]);
	nc_step_close(reader);

	hashing->page.count = 0;
	nc_watchdog_start();
	for (; done < copied && !hashing->time_is_up; done++)
	{
		if (!hash_and_confirm(hashing, cursor, &inputs[done], rows[done]))
			break;
		look_at_clock(hashing);
		CHECK_FOR_INTERRUPTS();
	}
	if (nc_watchdog_stop())
		ereport(ERROR,
				(errcode(ERRCODE_QUERY_CANCELED), errmsg(NC_WATCHDOG_MESSAGE)));
	return advance(hashing, cursor, done < count ? &rows[done] : NULL, take,
				   arg);
}

static void
hash_step(void *arg)
{
	StepCall *call = arg;
	Hashing *hashing = call->hashing;

	call->wanted = hashing->key->plain || nc_cursor_is_done(call->cursor) ?
					   hash_pages(hashing, call->reader, call->cursor,
								  call->take, call->arg) :
					   hash_copies(hashing, call->reader, call->cursor,
								   call->take, call->arg);
}

/*
 * Inside a step, hashes some rows from the cursor on, and gives them to "take"
 * a page at a time.  It makes some progress unless a lock is in the way.
 */
NcBuildResult
nc_hash_rows(const NcScan *scan, NcCursor *cursor, NcTakeHashes take, void *arg)
{
	NcPageReader *reader = NULL;
	NcBuildResult result = nc_step_open(scan, cursor->left.table, &reader);
	BlockNumber blocks;
	NcCursor before = *cursor;
	StepCall call = {NULL, reader, cursor, take, arg};
	Oid index;

	if (result != NC_BUILD_OK)
		return result;

	/* VACUUM may have cut off empty blocks since the range was chosen. */
	blocks = RelationGetNumberOfBlocks(reader->table);
	cursor->left.end = Min(cursor->left.end, blocks);

	index = reader->key->index;
	call.hashing = start_hashing(reader->key);
	call.hashing->is_verifying = scan->build.id == 0;

	/* A worker is a superuser, so it does not even rely on "plain". */
	nc_run_as(nc_role_for_table_code(reader->key->owner), hash_step, &call);
	if (!call.wanted)
		return NC_BUILD_LOST;

	cursor->awaits_inserter = call.hashing->confirmation == UNCOMMITTED;
	if (cursor->awaits_inserter)
		return nc_step_await_inserter(cursor->left.table,
									  !before.awaits_inserter ||
										  cursor->offset != before.offset);
	if (call.hashing->confirmation != MISMATCH)
		return call.hashing->confirmation == LOCKED ? NC_BUILD_LOCKED :
													  NC_BUILD_OK;

	/* CLUSTER or REINDEX may have run while the table was not locked. */
	if (nc_step_source(scan) == NULL)
		return NC_BUILD_LOST;
	ereport(
		ERROR,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg(
			 "index %s has another key for a row than its functions give; fix their path with ALTER FUNCTION ... SET search_path",
			 nc_relation_name(index)),
		 errhint("If a function has been changed, use REINDEX.")));
}

/* Counts the reader's rows whose name is not null. */
static int
count_names(const NcPageReader *reader)
{
	int names = 0;

	for (int row = 0; row < reader->count; row++)
	{
		NcValues inputs;

		nc_page_reader_inputs(reader, row, &inputs);
		names += !inputs.nulls[NC_NAME_INPUT];
	}
	return names;
}

/*
 * Counts the names on the reader's page.  A partial index may leave most rows
 * out, so we ask its key, if that is plain and there is time.
 */
static double
sample_page(Hashing *hashing, const NcPageReader *reader)
{
	if (!hashing->key->plain || hashing->key->nconditions == 0 ||
		reader->count == 0)
		return count_names(reader);

	hashing->deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STEP_MS);
	hashing->time_is_up = false;
	hash_in_place(hashing, reader, false);
	return (double) hashing->page.count * reader->count /
		   (reader->count - hashing->left_on_page);
}

static void
sample_table(void *arg)
{
	SampleCall *call = arg;
	Hashing *hashing = start_hashing(call->reader->key);

	for (uint64 i = 0; i < call->stretches; i++)
	{
		nc_page_reader_read(call->reader,
							(2 * i + 1) * call->blocks / (2 * call->stretches),
							FirstOffsetNumber);
		call->found += sample_page(hashing, call->reader);
	}
}

/*
 * Inside a step, measures a table and estimates its names, from the middle
 * block of each of so many equal stretches.  The planner's statistics will not
 * do: after a bulk load there are none, and they count rows with no name.
 */
NcBuildResult
nc_estimate_names(const NcScan *scan, Oid table, BlockNumber sample_blocks,
				  uint64 *names, BlockNumber *blocks)
{
	NcPageReader *reader;
	NcBuildResult result = nc_step_open(scan, table, &reader);
	SampleCall call;

	if (result != NC_BUILD_OK)
		return result;

	*blocks = RelationGetNumberOfBlocks(reader->table);
	call = (SampleCall){reader, *blocks, Min(*blocks, sample_blocks)};
	nc_run_as(nc_role_for_table_code(reader->key->owner), sample_table, &call);
	*names = call.stretches > 0 ?
				 (uint64) (call.found * *blocks / (double) call.stretches) :
				 0;
	nc_step_close(reader);
	return NC_BUILD_OK;
}
