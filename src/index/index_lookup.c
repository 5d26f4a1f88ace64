/*
 * index_lookup.c
 *		Searching one index for a row that a new row would conflict with.
 *
 * We scan the index ourselves, as the server does when it checks a constraint.
 * That is cheaper than any plan, cannot turn into a sequential scan, and sees
 * rows that row security hides.  The caller checks the user's privileges.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "executor/tuptable.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"

#include "index/index.h"

/* The state of one search. */
typedef struct Search
{
	NcKey *key;
	bool any_scope;	   /* see nc_index_search_any_scope() */
	NcValues inputs;   /* the new row's */
	uint64 known;	   /* a bit for each of the inputs that is set */
	NcValues parts;	   /* null where they read an input that is not known */
	List *present_row; /* the row being renamed, which is no conflict */
	bool may_omit_row; /* see nc_index_lookup() */

	/* See nc_index_search(). */
	Snapshot snapshot;
	NcRowTest test;
	void *arg;
} Search;

/* The argument and the result of measure_tuple(). */
typedef struct Measurement
{
	TupleDesc desc;
	NcValues values;
	Size size;
} Measurement;

static void
measure_tuple(void *arg)
{
	Measurement *measurement = arg;

	measurement->size = IndexTupleSize(
		index_form_tuple(measurement->desc, measurement->values.values,
						 measurement->values.nulls));
}

/*
 * True if a B-tree would refuse the key for its size.  A large key may fit once
 * it is compressed, so we form the index tuple and measure that.  We catch the
 * error that index_form_tuple() raises for a very large tuple.
 */
static bool
is_oversize(Relation index, Search *search)
{
	Measurement measurement;
	TupleDesc desc = RelationGetDescr(index);
	Size bytes = 0;
	ErrorData *error;

	for (int i = 0; i < search->key->nparts; i++)
	{
		if (!search->parts.nulls[i])
			bytes = att_addlength_datum(bytes, TupleDescAttr(desc, i)->attlen,
										search->parts.values[i]);
	}
	if (index->rd_rel->relam != BTREE_AM_OID ||
		bytes < NC_BTREE_MAX_ITEM_SIZE / 2)
		return false;

	/* Measure only the key columns, as the INCLUDE columns are not known. */
	measurement = (Measurement){CreateTemplateTupleDesc(search->key->nparts),
								search->parts};
	for (int i = 1; i <= search->key->nparts; i++)
		TupleDescCopyEntry(measurement.desc, i, desc, i);
	TupleDescFinalize(measurement.desc);

	error = nc_try(measure_tuple, &measurement);
	if (error != NULL && error->sqlerrcode != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		ReThrowError(error);
	return error != NULL || measurement.size > NC_BTREE_MAX_ITEM_SIZE;
}

/* True if the new row lacks some of the key's scope columns. */
static bool
lacks_scope(const Search *search)
{
	return (nc_first_inputs(search->key->nasked) & ~search->known) != 0;
}

/*
 * Fills in the scan keys for the parts that are known, and returns their
 * number.  A null part is searched for with IS NULL.
 */
static int
init_scan_keys(Search *search, ScanKey keys)
{
	int count = 0;

	for (int i = 0; i < search->key->nparts; i++)
	{
		NcKeyPart *part = &search->key->parts[i];
		AttrNumber attnum = (AttrNumber) (i + 1);

		if ((part->reads & ~search->known) != 0)
			continue;
		if (search->parts.nulls[i])
			ScanKeyEntryInitialize(&keys[count++], SK_ISNULL | SK_SEARCHNULL,
								   attnum, InvalidStrategy, InvalidOid,
								   InvalidOid, InvalidOid, 0);
		for (int j = 0; j < part->noperators && !search->parts.nulls[i]; j++)
			ScanKeyEntryInitializeWithInfo(
				&keys[count++], 0, attnum, part->operators[j].strategy,
				InvalidOid, part->collation, &part->operators[j].function,
				search->parts.values[i]);
	}
	return count;
}

/* Computes the key of a row.  Returns false if the index omits the row. */
static bool
compute_key(const Search *search, const NcValues *inputs, uint64 known,
			NcValues *parts)
{
	if (search->may_omit_row && known != NC_ALL_INPUTS)
		return nc_key_evaluate_if_accepted(search->key, inputs, known, parts);
	return nc_key_evaluate(search->key, inputs, known, parts, NULL);
}

/* True if a row with these inputs has a key that conflicts with "wanted". */
static bool
conflicts(const Search *search, const NcValues *inputs, uint64 known,
		  const NcValues *wanted)
{
	NcKey *key = search->key;
	NcValues parts;

	if (!compute_key(search, inputs, known, &parts))
		return false;

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		if (parts.nulls[i] != wanted->nulls[i])
			return false;
		for (int j = 0; j < part->noperators && !parts.nulls[i]; j++)
		{
			if (!DatumGetBool(FunctionCall2Coll(
					&part->operators[j].function, part->collation,
					parts.values[i], wanted->values[i])))
				return false;
		}
	}
	return true;
}

/* True if a stored row has the name of search->present_row. */
static bool
is_present_row(Search *search, const NcValues *stored)
{
	const NcKeyInput *name = &search->key->inputs[NC_NAME_INPUT];
	const NcKnownColumn *present =
		nc_row_column(search->present_row, NameStr(name->name));

	return present != NULL && !stored->nulls[NC_NAME_INPUT] &&
		   datum_image_eq(present->value, stored->values[NC_NAME_INPUT], false,
						  get_typlen(name->type));
}

/*
 * True if the new row would conflict with a stored row, supposing that its
 * unknown scope columns had the stored row's values.
 */
static bool
conflicts_in_stored_scope(Search *search, const NcValues *stored)
{
	NcKey *key = search->key;
	NcValues inputs = *stored;
	NcValues parts;

	for (int i = 0; i < key->ninputs; i++)
	{
		if ((search->known & nc_input_bit(i)) == 0)
			continue;
		inputs.values[i] = search->inputs.values[i];
		inputs.nulls[i] = search->inputs.nulls[i];
	}
	return nc_key_evaluate(key, &inputs,
						   search->known | nc_first_inputs(key->nasked), &parts,
						   NULL) &&
		   conflicts(search, stored, NC_ALL_INPUTS, &parts);
}

/* The arguments and the result of compare_stored_row(). */
typedef struct Comparison
{
	Search *search;
	NcValues stored;
	bool conflicts;
} Comparison;

/* An NcCallback that takes a Comparison. */
static void
compare_stored_row(void *arg)
{
	Comparison *call = arg;
	Search *search = call->search;

	call->conflicts =
		lacks_scope(search) ?
			conflicts_in_stored_scope(search, &call->stored) :
			!is_present_row(search, &call->stored) &&
				conflicts(search, &call->stored, NC_ALL_INPUTS, &search->parts);
}

/*
 * True if a stored tuple conflicts with the new row.  The caller may not be
 * allowed to see the tuple, so the key is evaluated through secrecy.c.
 */
static bool
stored_row_conflicts(Search *search, Relation table, TupleTableSlot *row)
{
	NcInputMap map;
	Comparison call = {search};

	if (!nc_key_map_inputs(search->key, table, &map))
		elog(ERROR, "table \"%s\" lacks a column of its index",
			 RelationGetRelationName(table));
	nc_key_read_slot(search->key, &map, row, &call.stored);
	nc_key_run_in_secret(search->key, compare_stored_row, &call);
	return call.conflicts;
}

static bool
passes_test(Search *search, Relation table, TupleTableSlot *row)
{
	return search->test == NULL || search->test(table, row, search->arg);
}

static Snapshot
snapshot_of(const Search *search)
{
	return search->snapshot != NULL ? search->snapshot : GetActiveSnapshot();
}

/*
 * True if the scan's current index entry leads to a visible tuple that
 * conflicts.  We recompute the tuple's key if the index is lossy or still being
 * built, or if the tuple could be the row that is being renamed.
 */
static bool
heap_has_row(Relation table, IndexScanDesc scan, Search *search)
{
	TupleTableSlot *row = table_slot_create(table, NULL);
	bool is_certain =
		!scan->xs_recheck && search->key->valid && search->present_row == NIL;
	bool found = false;

	/* A dirty snapshot can see several tuples of one HOT chain. */
	while (!found && index_fetch_heap(scan, row))
	{
		found = (is_certain || stored_row_conflicts(search, table, row)) &&
				passes_test(search, table, row);
		if (!scan->xs_heap_continue)
			break;
	}
	ExecDropSingleTupleTableSlot(row);
	return found;
}

/*
 * Scans an index for a conflicting row.  For a B-tree we skip the heap fetch if
 * the heap page is all-visible, as an index-only scan does.  Setting
 * xs_want_itup keeps the index page pinned, so VACUUM cannot remove the heap
 * tuple and mark its page all-visible before we have tested the visibility map.
 */
static bool
index_has_row(Relation table, Relation index, Search *search)
{
	ScanKeyData keys[2 * INDEX_MAX_KEYS];
	int nkeys = init_scan_keys(search, keys);
	IndexScanDesc scan =
		nc_index_beginscan(table, index, snapshot_of(search), nkeys);
	Buffer map = InvalidBuffer;
	bool found = false;

	scan->xs_want_itup = index->rd_rel->relam == BTREE_AM_OID &&
						 table->rd_rel->relam == HEAP_TABLE_AM_OID &&
						 search->key->valid && search->test == NULL;
	index_rescan(scan, keys, nkeys, NULL, 0);
	while (!found && index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		search->key->last_found = scan->xs_heaptid;
		found =
			(scan->xs_want_itup &&
			 VM_ALL_VISIBLE(table, ItemPointerGetBlockNumber(&scan->xs_heaptid),
							&map)) ||
			heap_has_row(table, scan, search);
	}

	if (BufferIsValid(map))
		ReleaseBuffer(map);
	index_endscan(scan);
	return found;
}

/* Reads a whole table for a conflicting row. */
static bool
table_has_row(Relation table, Search *search)
{
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false,
										  snapshot_of(search), 0, NULL);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck scanned row", ALLOCSET_DEFAULT_SIZES);
	bool found = false;

	while (!found && HeapTupleIsValid(systable_getnext(scan)))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		found = stored_row_conflicts(search, table, scan->slot);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		found = found && passes_test(search, table, scan->slot);
	}
	MemoryContextDelete(scratch);
	systable_endscan(scan);
	return found;
}

/*
 * True if the index can be scanned although some inputs are unknown.  A B-tree
 * scan can omit an index column that reads only unknown inputs.  But we cannot
 * omit a column that also reads a known input, such as lower(name || host) with
 * an unknown host, because the scan would then ignore the name.
 */
static bool
can_use_index(Relation index, const Search *search)
{
	for (int i = 0; i < search->key->nparts; i++)
	{
		uint64 reads = search->key->parts[i].reads;

		if ((reads & ~search->known) != 0 &&
			((reads & search->known) != 0 ||
			 index->rd_rel->relam != BTREE_AM_OID))
			return false;
	}
	return true;
}

/*
 * Opens an index.  Returns NULL if the caller should scan the heap instead.
 *
 * A writer's search for rivals does not wait for the index's lock.  The search
 * covers tables that the writer has not written to.  A migration could be
 * reindexing one of those and then lock the writer's own table, which would
 * deadlock.  Scanning the heap is also faster than waiting for a REINDEX.
 */
static Relation
open_index(Oid index, const Search *search)
{
	if (search->test == NULL ||
		!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return index_open(index, AccessShareLock);
	return ConditionalLockRelationOid(index, AccessShareLock) ?
			   index_open(index, NoLock) :
			   NULL;
}

/*
 * Searches a table that has storage.  We take the latest snapshot at every
 * isolation level, since a unique index also refuses an INSERT for a row that
 * the transaction cannot see.
 */
static NcLookup
search_leaf(Relation table, Oid index_oid, Search *search)
{
	Relation index;
	NcLookup result = NC_LOOKUP_OVERSIZE;

	if (!RelationIsPermanent(table) && RecoveryInProgress())
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg(
				 "cannot check names in unlogged table \"%s\" during recovery",
				 RelationGetRelationName(table)),
			 errhint("Send the check to the primary.")));

	index = open_index(index_oid, search);
	if (index == NULL || !is_oversize(index, search))
	{
		NcIdentity caller;
		bool found;

		/*
		 * Take the snapshot only now that we hold the locks, since a table
		 * rewrite hides tuples from older snapshots.
		 */
		PushCopiedSnapshot(GetLatestSnapshot());

		/* A unique index sees the running command's rows, so we must too. */
		GetActiveSnapshot()->curcid++;
		caller = nc_enter_key_code(search->key);
		found = index != NULL && can_use_index(index, search) ?
					index_has_row(table, index, search) :
					table_has_row(table, search);
		nc_leave(caller);
		result = found ? NC_LOOKUP_FOUND : NC_LOOKUP_ABSENT;
		PopActiveSnapshot();
	}
	if (index != NULL)
		index_close(index, AccessShareLock);
	return result;
}

/* Searches a table, or those of its partitions that can hold the key. */
static NcLookup
search_table(Relation table, Oid index, Search *search)
{
	NcLookup result = NC_LOOKUP_ABSENT;
	ListCell *cell;

	check_stack_depth();
	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return search_leaf(table, index, search);

	foreach(cell, nc_partitions_for_key(table, search->key, &search->parts,
										search->known))
	{
		Relation partition = try_table_open(lfirst_oid(cell), AccessShareLock);
		Oid partition_index;

		if (partition == NULL)
			continue;

		/* A partition that was just detached has no such index. */
		partition_index = index_get_partition(partition, index);
		if (OidIsValid(partition_index))
			result = search_table(partition, partition_index, search);
		else if (partition->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot check names in foreign table \"%s\"",
						RelationGetRelationName(partition)),
				 errhint("Send the check to the server that holds its rows.")));
		table_close(partition, AccessShareLock);
		if (result != NC_LOOKUP_ABSENT)
			break;
	}
	return result;
}

/* True if the row that is being renamed has the key that is sought. */
static bool
present_row_has_key(Search *search)
{
	NcValues inputs;
	uint64 known = nc_row_inputs(search->present_row, search->key, &inputs);
	NcIdentity caller = nc_enter_key_code(search->key);
	bool result = conflicts(search, &inputs, known, &search->parts);

	nc_leave(caller);
	return result;
}

/* Computes a new row's key and searches for it. */
static NcLookup
look_up(Relation table, Search *search, List *row)
{
	NcKey *key = search->key;

	search->known = nc_row_inputs(row, key, &search->inputs);
	if (!key->searchable || (lacks_scope(search) && !search->any_scope) ||
		!compute_key(search, &search->inputs, search->known, &search->parts))
		return NC_LOOKUP_NO_KEY;

	/*
	 * If the row being renamed already has the new key, as when "bob" becomes
	 * "Bob" under lower(), then no other row can have that key.  Otherwise the
	 * search cannot find that row, so we need not test for it.  Both
	 * conclusions hold only for an index that compares by equality.
	 */
	if (search->present_row != NIL && key->compares_by_equality)
	{
		if (present_row_has_key(search))
			return NC_LOOKUP_NO_KEY;
		search->present_row = NIL;
	}
	return search_table(table, key->index, search);
}

/*
 * Finds out whether an index would refuse a new row.  The result is
 * NC_LOOKUP_NO_KEY if the key cannot be computed from the row's known columns.
 * "present_row" is the row that is being renamed, or NIL; a conflict with that
 * row does not count.  With "may_omit_row", the new row might not go into this
 * index, so a name that the key rejects gives NC_LOOKUP_NO_KEY and no error.
 *
 * The caller must lock the table, then refresh the cache, then fetch the key.
 */
NcLookup
nc_index_lookup(Relation table, NcKey *key, List *row, List *present_row,
				bool may_omit_row)
{
	Search search = {key, .present_row = present_row,
					 .may_omit_row = may_omit_row};

	return look_up(table, &search, row);
}

/*
 * Calls "test" on each stored row that has the same key as a new row, until
 * "test" returns true.  A NULL snapshot means the latest.
 */
NcLookup
nc_index_search(Relation table, NcKey *key, List *row, Snapshot snapshot,
				NcRowTest test, void *arg)
{
	Search search = {key, .snapshot = snapshot, .test = test, .arg = arg};

	return look_up(table, &search, row);
}

/*
 * Like nc_index_search(), but a scope column that the new row lacks matches any
 * value.  This may read the whole index or table, in every partition.
 */
NcLookup
nc_index_search_any_scope(Relation table, NcKey *key, List *row,
						  Snapshot snapshot, NcRowTest test, void *arg)
{
	Search search = {key, .any_scope = true, .snapshot = snapshot, .test = test,
					 .arg = arg};

	return look_up(table, &search, row);
}

/*
 * True if a locked index has an entry with these key parts that points to a
 * heap TID.  This does not read the heap, evaluate the key or take a lock.
 */
bool
nc_index_has_entry(Relation table, Relation index, NcKey *key,
				   const NcValues *parts, ItemPointer tid)
{
	Search search = {key, .known = NC_ALL_INPUTS, .parts = *parts};
	ScanKeyData keys[2 * INDEX_MAX_KEYS];
	int nkeys = init_scan_keys(&search, keys);
	IndexScanDesc scan = nc_index_beginscan(table, index, SnapshotAny, nkeys);
	bool found = false;

	index_rescan(scan, keys, nkeys, NULL, 0);
	while (!found && index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		found = ItemPointerEquals(&scan->xs_heaptid, tid);
	}
	index_endscan(scan);
	return found;
}
