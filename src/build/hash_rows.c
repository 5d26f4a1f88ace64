/*
 * hash_rows.c
 *		Reading heap pages and hashing their tuples' keys, one step's worth at a
 *		time.
 *
 * A tuple is "quick" if its key is plain and none of the key's inputs is
 * toasted.  The first step to reach a page hashes all its quick tuples, because
 * an UPDATE can put such a row's new version at an earlier offset, and the
 * trigger does not add it.  A step can end after any other ("slow") tuple, and
 * the next step resumes there.  That misses nothing: an existing version never
 * changes its offset, and the trigger always adds a slow row's new version.
 *
 * A plain key is evaluated on the pinned page.  A user's function can take any
 * time, so for other keys we copy the inputs and unlock the table first.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "catalog/partition.h"
#include "optimizer/clauses.h"
#include "storage/procarray.h"
#include "utils/datum.h"
#include "utils/regproc.h"

#include "build/build.h"

/*
 * Reading the tuples of a page that are live, or may yet become live.
 *
 * The step holds a lock on the table, so that the table cannot be truncated,
 * and a snapshot, so that a tuple deleted meanwhile keeps its TOAST values.
 */

typedef struct PageReader
{
	NcKey *key;
	Relation table;
	NcInputMap map; /* of the key's inputs in the table */

	/* The page last read.  Our pin keeps its tuples from being pruned. */
	Buffer buffer;
	int count;
	NcRowId rows[MaxHeapTuplesPerPage];
} PageReader;

/* Fetches the key's inputs from one tuple.  The datums point into the page. */
static inline void
fetch_inputs(const PageReader *reader, int row, NcValues *inputs)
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

/* Returns a ring of buffers, so that a scan does not flush shared_buffers. */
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

/* Returns the tuple at an offset, or NULL if the line pointer has none. */
static inline HeapTupleHeader
row_at(Page page, OffsetNumber offset)
{
	ItemId item = PageGetItemId(page, offset);

	return ItemIdIsNormal(item) ? (HeapTupleHeader) PageGetItem(page, item) :
								  NULL;
}

static void
release_page(PageReader *reader)
{
	if (BufferIsValid(reader->buffer))
		ReleaseBuffer(reader->buffer);
	reader->buffer = InvalidBuffer;
}

/*
 * Locks and opens one of a scan's tables for reading.  Nothing is held unless
 * the result is NC_BUILD_OK.
 */
static NcBuildResult
open_reader(PageReader *reader, const NcScan *scan, Oid table)
{
	NcSource *source;
	NcBuildResult result = nc_step_open(scan, table, &reader->table, &source);

	if (result != NC_BUILD_OK)
		return result;

	reader->key = source->key;
	reader->buffer = InvalidBuffer;
	if (nc_key_map_inputs(reader->key, reader->table, &reader->map))
		return NC_BUILD_OK;
	table_close(reader->table, AccessShareLock);
	return NC_BUILD_LOST;
}

static void
close_reader(PageReader *reader)
{
	release_page(reader);
	table_close(reader->table, AccessShareLock);
}

/* Pins a page, and lists its tuples that are not dead, from an offset on. */
static void
read_page(PageReader *reader, BlockNumber block, OffsetNumber first)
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

/*
 * Hashing.
 */

#define STEP_MS 2
#define MAX_COPIED_BYTES ((Size) 1024 * 1024)

/* The outcome of looking for a tuple's computed key in the index. */
typedef enum Confirmation
{
	FOUND,		 /* the entry is there */
	EXEMPT,		 /* none is expected: the tuple is dead, say */
	LOCKED,		 /* the table or the index could not be locked */
	UNCOMMITTED, /* no entry, but the inserter may not have made it yet */
	MISMATCH,	 /* the index has the tuple under another key */
	UNCONFIRMED	 /* it may have the tuple, under a key that we cannot compute */
} Confirmation;

/* The state of one step. */
typedef struct Hashing
{
	NcKey *key;
	TimestampTz deadline;
	bool time_is_up;
	int left_on_page;		  /* slow tuples that there was no time for */
	MemoryContext row_memory; /* reset after each row that needs it */
	bool is_verifying;		  /* namecheck_verify() ignores tuples in doubt */
	Confirmation obstacle;	  /* what stopped the step; FOUND if nothing */
	Oid suspect; /* for UNCONFIRMED: a function that may need search_path */
	NcPageHashes page;
} Hashing;

static Hashing *
start_hashing(NcKey *key)
{
	Hashing *hashing = palloc(sizeof(Hashing));

	hashing->key = key;
	hashing->deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STEP_MS);
	hashing->time_is_up = hashing->is_verifying = false;
	hashing->obstacle = FOUND;
	hashing->row_memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck row", ALLOCSET_DEFAULT_SIZES);
	return hashing;
}

static void
look_at_clock(Hashing *hashing)
{
	hashing->time_is_up = GetCurrentTimestamp() >= hashing->deadline;
}

/* Hashes a plain key that has no shortcut.  False if the tuple has no key. */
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

/* Adds a tuple's hash to hashing->page, unless the tuple has no key. */
static inline void
hash_row(Hashing *hashing, const NcValues *inputs, NcRowId row)
{
	NcPageHashes *page = &hashing->page;
	uint64 *hash = &page->hashes[page->count];

	if (nc_hash_row_by_shortcut(hashing->key, inputs, hash))
		*hash = nc_hash_in_scope(hashing->key, *hash, inputs);
	else if (!hash_with_executor(hashing, inputs, hash))
		return;
	page->rows[page->count++] = row;
}

/*
 * Hashes the page's quick tuples, unless an earlier step has ("resuming"), and
 * its slow tuples until time is up, but at least one.  Returns the first slow
 * tuple that is left, or NULL.
 */
static const NcRowId *
hash_in_place(Hashing *hashing, const PageReader *reader, bool resuming)
{
	const NcRowId *next = NULL;
	bool has_progress = false;

	hashing->page.count = hashing->left_on_page = 0;
	for (int row = 0; row < reader->count; row++)
	{
		NcValues inputs;

		fetch_inputs(reader, row, &inputs);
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
 * Passes the page's hashes to "take", and moves the cursor to tuple "next", or
 * to the next page if that is NULL.  Returns false if "take" does.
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

/* Does a step's work for a plain key, and closes the table. */
static bool
hash_pages(Hashing *hashing, PageReader *reader, NcCursor *cursor,
		   NcTakeHashes take, void *arg)
{
	bool wanted = true;

	while (wanted && !hashing->time_is_up && !nc_cursor_is_done(cursor))
	{
		const NcRowId *next;

		read_page(reader, cursor->left.start, cursor->offset);
		next =
			hash_in_place(hashing, reader, cursor->offset > FirstOffsetNumber);
		wanted = advance(hashing, cursor, next, take, arg);
		look_at_clock(hashing);
	}
	close_reader(reader);
	return wanted;
}

/* Copies and detoasts a tuple's key inputs.  Returns their total size. */
static Size
copy_inputs(const PageReader *reader, int row, NcValues *inputs)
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

	if (state == NC_ROW_DEAD || !index->rd_index->indisvalid)
		return EXEMPT;
	if (ItemPointerIsValid(&root) &&
		nc_index_has_entry(table, index, hashing->key, parts, &root))
		return FOUND;
	if (nc_tuple_state(table, block, row, NULL) == NC_ROW_DEAD)
		return EXEMPT;
	if (state == NC_ROW_LIVE)
		return MISMATCH;
	if (hashing->is_verifying)
		return EXEMPT;
	if (is_uncommitted)
		return UNCOMMITTED;

	/*
	 * Our transaction has deleted the tuple.  An index that we created after a
	 * HOT update has only the new version's key, but a rollback that revives
	 * the old version also removes that index.
	 */
	return TransactionIdIsCurrentTransactionId(
			   HeapTupleHeaderGetXmin(index->rd_indextuple->t_data)) ?
			   EXEMPT :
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
	Confirmation result = EXEMPT;
	Oid index_oid = InvalidOid;
	Relation table;

	/* Every key that key.c can hash also has the operators for a search. */
	if (!key->searchable)
		return MISMATCH;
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

/*
 * Returns a function that could give a key under another search_path to the
 * tuple that has just got none, or InvalidOid.  A strict expression is null for
 * a null input without calling any function.
 */
static Oid
doubt_about_exclusion(const NcKey *key, const NcValues *inputs)
{
	for (int i = 0; i < key->ninputs; i++)
	{
		if (inputs->nulls[i] && (key->excluded_reads & nc_input_bit(i)) != 0 &&
			!contain_nonstrict_functions((Node *) key->excluded_by))
			return InvalidOid;
	}
	return nc_path_dependent_function((Node *) key->excluded_by);
}

/*
 * Returns a function that could make the key of a name and scope depend on
 * search_path, or InvalidOid.
 */
static Oid
doubt_about_key(const NcKey *key)
{
	List *expressions = list_truncate(list_copy(key->expressions), key->nparts);

	for (int i = 0; i < key->nconditions; i++)
	{
		if ((key->conditions[i].reads & ~nc_first_inputs(key->nasked)) == 0)
			expressions = lappend(expressions, key->conditions[i].expression);
	}
	return nc_path_dependent_function((Node *) expressions);
}

/*
 * Decides about a tuple that has just got no key, though it may have had one
 * under the writer's search_path.  The result is EXEMPT if the index is sure to
 * omit the tuple, and FOUND if it has the tuple under call->parts.
 *
 * We compute the key again without the conditions on other columns, and let the
 * index decide.  A failure or a miss proves that the index omits the tuple only
 * if that key is the same under every path.
 */
static Confirmation
confirm_exclusion(Hashing *hashing, NcRange range, NcEvaluation *call,
				  NcRowId row)
{
	NcKey *key = hashing->key;

	if (!OidIsValid(doubt_about_exclusion(key, call->inputs)))
		return EXEMPT;

	call->known = nc_first_inputs(key->nasked);
	if (!nc_key_try(key, nc_run_evaluation, call))
		hashing->suspect = doubt_about_key(key);
	else if (!call->has_key)
		hashing->suspect = doubt_about_exclusion(key, call->inputs);
	else
	{
		Confirmation result = confirm_key(hashing, range, call->parts, row);

		if (result == FOUND || result == LOCKED || result == EXEMPT)
			return result;
		hashing->suspect = doubt_about_key(key);
	}
	return OidIsValid(hashing->suspect) && !hashing->is_verifying ?
			   UNCONFIRMED :
			   EXEMPT;
}

/*
 * Adds a copied tuple to hashing->page, if it has a key.  Returns false, and
 * sets hashing->obstacle, if the scan cannot pass the tuple.
 */
static bool
hash_and_confirm(Hashing *hashing, const NcCursor *cursor,
				 const NcValues *inputs, NcRowId row)
{
	NcPageHashes *page = &hashing->page;
	NcValues parts;
	NcEvaluation call = {hashing->key, inputs, NC_ALL_INPUTS, &parts,
						 &page->hashes[page->count]};
	bool has_key;
	Confirmation result;

	nc_run_evaluation(&call);
	has_key = call.has_key;
	result = has_key ? confirm_key(hashing, cursor->left, &parts, row) :
					   confirm_exclusion(hashing, cursor->left, &call, row);
	if (result != FOUND && result != EXEMPT)
	{
		hashing->obstacle = result;
		return false;
	}
	if (has_key || result == FOUND)
		page->rows[page->count++] = row;
	return true;
}

/*
 * Does a step's work for a key that is not plain: copies the inputs from at
 * most one page, closes the table, and then evaluates the key.
 */
static bool
hash_copies(Hashing *hashing, PageReader *reader, NcCursor *cursor,
			NcTakeHashes take, void *arg)
{
	NcRowId rows[MaxHeapTuplesPerPage];
	NcValues *inputs;
	Size bytes = 0;
	int copied = 0;
	int done = 0;
	int count;

	read_page(reader, cursor->left.start, cursor->offset);
	count = reader->count;
	memcpy(rows, reader->rows, count * sizeof(NcRowId));
	inputs = palloc(count * sizeof(NcValues));
	for (; copied < count && bytes < MAX_COPIED_BYTES; copied++)
		bytes += copy_inputs(reader, copied, &inputs[copied]);
	close_reader(reader);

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

/*
 * Inside a step, hashes some tuples from the cursor on, and passes the hashes
 * to "take" a page at a time.  The cursor moves past the tuples that are done,
 * even if the result is NC_BUILD_LOCKED.
 */
NcBuildResult
nc_hash_rows(const NcScan *scan, NcCursor *cursor, NcTakeHashes take, void *arg)
{
	PageReader reader;
	NcBuildResult result = open_reader(&reader, scan, cursor->left.table);
	BlockNumber blocks;
	NcCursor before = *cursor;
	NcIdentity caller;
	Hashing *hashing;
	bool wanted;
	Oid index;

	if (result != NC_BUILD_OK)
		return result;

	/* VACUUM may have cut off empty blocks since the range was chosen. */
	blocks = RelationGetNumberOfBlocks(reader.table);
	cursor->left.end = Min(cursor->left.end, blocks);

	index = reader.key->index;
	hashing = start_hashing(reader.key);
	hashing->is_verifying = scan->build.id == 0;

	/*
	 * A worker is a superuser, so even a plain key runs as the table's owner.
	 */
	caller = nc_enter_role(nc_role_for_table_code(reader.key->owner));
	wanted = reader.key->plain || nc_cursor_is_done(cursor) ?
				 hash_pages(hashing, &reader, cursor, take, arg) :
				 hash_copies(hashing, &reader, cursor, take, arg);
	nc_leave(caller);
	if (!wanted)
		return NC_BUILD_LOST;

	cursor->awaits_inserter = hashing->obstacle == UNCOMMITTED;
	if (cursor->awaits_inserter)
		return nc_step_await_inserter(cursor->left.table,
									  !before.awaits_inserter ||
										  cursor->offset != before.offset);
	if (hashing->obstacle == UNCONFIRMED)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "could not confirm that a row has no key; fix the path with ALTER FUNCTION %s SET search_path",
				 format_procedure_qualified(hashing->suspect)),
			 errdetail(
				 "Under its writer's search_path, the row may have got a key in index %s.",
				 nc_relation_name(index)),
			 errhint("A SQL-standard body also fixes a function's path.")));
	if (hashing->obstacle != MISMATCH)
		return hashing->obstacle == LOCKED ? NC_BUILD_LOCKED : NC_BUILD_OK;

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

/* Counts the page's tuples whose name is not null. */
static int
count_names(const PageReader *reader)
{
	int names = 0;

	for (int row = 0; row < reader->count; row++)
	{
		NcValues inputs;

		fetch_inputs(reader, row, &inputs);
		names += !inputs.nulls[NC_NAME_INPUT];
	}
	return names;
}

/*
 * Estimates the names on the reader's page.  A partial index may leave out most
 * tuples, so its predicate is applied, provided that the key is plain.
 */
static double
sample_page(Hashing *hashing, const PageReader *reader)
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

/*
 * Inside a step, counts a table's blocks and estimates its names from up to
 * "sample_blocks" evenly spaced blocks. reltuples will not do: it is not set
 * after a bulk load, and it counts rows that have no name.
 */
NcBuildResult
nc_estimate_names(const NcScan *scan, Oid table, BlockNumber sample_blocks,
				  uint64 *names, BlockNumber *blocks)
{
	PageReader reader;
	NcBuildResult result = open_reader(&reader, scan, table);
	NcIdentity caller;
	Hashing *hashing;
	uint64 stretches;
	double found = 0;

	if (result != NC_BUILD_OK)
		return result;

	*blocks = RelationGetNumberOfBlocks(reader.table);
	stretches = Min(*blocks, sample_blocks);
	hashing = start_hashing(reader.key);
	caller = nc_enter_role(nc_role_for_table_code(reader.key->owner));
	for (uint64 i = 0; i < stretches; i++)
	{
		read_page(&reader, (2 * i + 1) * *blocks / (2 * stretches),
				  FirstOffsetNumber);
		found += sample_page(hashing, &reader);
	}
	nc_leave(caller);
	*names = (uint64) (found * *blocks / (double) Max(stretches, 1));
	close_reader(&reader);
	return NC_BUILD_OK;
}
