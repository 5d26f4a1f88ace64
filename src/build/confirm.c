/*
 * confirm.c
 *		Hashing tuples whose key is not plain, and confirming each key against
 *		the index.
 *
 * A tuple's writer computed its index key under the writer's search_path.  A
 * build uses a fixed path, under which a user's function may give another
 * result.  A filter with that wrong hash would call the name free.  So we look
 * each key up in the index, and fail the build if the tuple is not there.
 *
 * A user's function can take any time, so it runs on copies of the key's
 * inputs, with no lock on the table.  We lock the table and the index for each
 * lookup.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "catalog/partition.h"
#include "optimizer/clauses.h"
#include "storage/procarray.h"
#include "utils/regproc.h"

#include "build/build.h"

/* The outcome of looking for a tuple's computed key in the index. */
typedef enum Outcome
{
	FOUND,		 /* the index has the tuple under that key */
	EXEMPT,		 /* it needs no index entry, e.g. because it is dead */
	LOCKED,		 /* the table or the index could not be locked */
	UNCOMMITTED, /* no entry, but the inserter may be about to make it */
	MISMATCH,	 /* no entry, so the writer computed another key */
	UNCONFIRMED	 /* we compute no key, but the writer may have done */
} Outcome;

/* A tuple whose key is being confirmed. */
typedef struct Lookup
{
	NcKey *key;
	bool is_verifying; /* for namecheck_verify(), which skips doubtful cases */
	Oid table;
	BlockNumber block;
	NcRowId row;
	NcValues parts; /* the key's columns, as we computed them */
	Oid suspect;	/* for UNCONFIRMED: a function that may need search_path */
} Lookup;

/*
 * Returns a tuple's present state, which is NC_ROW_DEAD if it has been pruned.
 * For any other state, sets *root, unless that is NULL, to the TID that the
 * tuple's index entries have: the root of its HOT chain.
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
		row = nc_tuple_at(page, id.offset);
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
 * Looks for the tuple's entry in a locked index.  An uncommitted tuple may have
 * no entry yet, so we read the tuple's state before the lookup.  A tuple can
 * also die meanwhile and lose its entry, so we read the state again after it.
 */
static Outcome
find_entry(const Lookup *lookup, Relation table, Relation index)
{
	NcRowId row = lookup->row;
	bool is_uncommitted = !TransactionIdIsCurrentTransactionId(row.xmin) &&
						  TransactionIdIsInProgress(row.xmin);
	ItemPointerData root;
	NcRowState state = nc_tuple_state(table, lookup->block, row, &root);

	if (state == NC_ROW_DEAD || !index->rd_index->indisvalid)
		return EXEMPT;
	if (ItemPointerIsValid(&root) &&
		nc_index_has_entry(table, index, lookup->key, &lookup->parts, &root))
		return FOUND;
	if (nc_tuple_state(table, lookup->block, row, NULL) == NC_ROW_DEAD)
		return EXEMPT;
	if (state == NC_ROW_LIVE)
		return MISMATCH;
	if (lookup->is_verifying)
		return EXEMPT;
	if (is_uncommitted)
		return UNCOMMITTED;

	/*
	 * Only one case is left: our own transaction has deleted or updated the
	 * tuple.  If it made a HOT update and then created the index, the index has
	 * only the new version's key.  The old version is then exempt, because a
	 * rollback that revives it also removes the index.
	 */
	return TransactionIdIsCurrentTransactionId(
			   HeapTupleHeaderGetXmin(index->rd_indextuple->t_data)) ?
			   EXEMPT :
			   MISMATCH;
}

/*
 * Locks the table and the index, without waiting, and looks the tuple up under
 * lookup->parts.  If either relation has been dropped, the tuple is exempt: the
 * table stamp or the key signature has changed, so the build will start again.
 */
static Outcome
confirm_key(const Lookup *lookup)
{
	NcKey *key = lookup->key;
	Outcome outcome = EXEMPT;
	Oid index_oid = InvalidOid;
	Relation table;

	/* Should not happen: every key that we can hash can be searched for. */
	if (!key->searchable)
		return MISMATCH;
	if (!nc_step_try_lock(lookup->table))
		return LOCKED;

	table = try_table_open(lookup->table, NoLock);
	if (table != NULL)
		index_oid = lookup->table == key->table ?
						key->index :
						index_get_partition(table, key->index);
	if (OidIsValid(index_oid) && !nc_step_try_lock(index_oid))
		outcome = LOCKED;
	else if (OidIsValid(index_oid))
	{
		Relation index = try_relation_open(index_oid, NoLock);

		if (index != NULL)
		{
			outcome = find_entry(lookup, table, index);
			relation_close(index, NoLock);
		}
		UnlockRelationOid(index_oid, AccessShareLock);
	}
	if (table != NULL)
		table_close(table, NoLock);
	UnlockRelationOid(lookup->table, AccessShareLock);
	return outcome;
}

/*
 * Called just after the expression key->excluded_by has left a tuple with no
 * key.  Returns a function in that expression whose result could depend on
 * search_path, or InvalidOid.  A strict expression with a null input is null
 * under any path, so it gives InvalidOid.
 */
static Oid
suspect_in_exclusion(const NcKey *key, const NcValues *inputs)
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
 * Returns a function whose result could depend on search_path, or InvalidOid.
 * Looks in the key's columns, and in the predicate's conditions that read only
 * the name and the scope.
 */
static Oid
suspect_in_key(const NcKey *key)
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
 * Handles a tuple that has no key under our search_path, but may have had a key
 * under the writer's.  Returns EXEMPT if the index is sure to omit the tuple,
 * and FOUND if the index has the tuple, whose hash is then in *call->hash.
 *
 * We compute the key again, ignoring the predicate's conditions on columns
 * other than the name and scope, and look that key up.  If we find no entry and
 * the key could depend on search_path, the tuple may still be indexed under
 * another key, so the result is UNCONFIRMED.
 */
static Outcome
confirm_exclusion(Lookup *lookup, NcEvaluation *call)
{
	NcKey *key = lookup->key;

	if (!OidIsValid(suspect_in_exclusion(key, call->inputs)))
		return EXEMPT;

	call->known = nc_first_inputs(key->nasked);
	if (!nc_key_try(key, nc_run_evaluation, call))
		lookup->suspect = suspect_in_key(key);
	else if (!call->has_key)
		lookup->suspect = suspect_in_exclusion(key, call->inputs);
	else
	{
		Outcome outcome = confirm_key(lookup);

		if (outcome == FOUND || outcome == LOCKED || outcome == EXEMPT)
			return outcome;
		lookup->suspect = suspect_in_key(key);
	}
	return OidIsValid(lookup->suspect) && !lookup->is_verifying ? UNCONFIRMED :
																  EXEMPT;
}

/*
 * Computes and confirms a tuple's key, and appends its hash, if it has one, to
 * *page.  Returns FOUND if the scan may go on to the next tuple.
 */
static Outcome
hash_tuple(Lookup *lookup, const NcValues *inputs, NcPageHashes *page)
{
	NcEvaluation call = {lookup->key, inputs, NC_ALL_INPUTS, &lookup->parts,
						 &page->hashes[page->count]};
	bool has_key;
	Outcome outcome;

	nc_run_evaluation(&call);
	has_key = call.has_key;
	outcome = has_key ? confirm_key(lookup) : confirm_exclusion(lookup, &call);
	if (outcome == FOUND || (outcome == EXEMPT && has_key))
		page->rows[page->count++] = lookup->row;
	return outcome == EXEMPT ? FOUND : outcome;
}

/*
 * Hashes up to *count tuples of the cursor's page into *page, from copies of
 * their inputs, and sets *count to the number of tuples that are done.  That is
 * fewer if the step's time is up, or if the result is not NC_BUILD_OK.
 */
NcBuildResult
nc_hash_and_confirm(const NcScan *scan, NcKey *key, NcCursor *cursor,
					const NcRowId *rows, const NcValues *inputs, int *count,
					NcPageHashes *page)
{
	Lookup lookup = {key, scan->build_id == 0, cursor->left.table,
					 cursor->left.start};
	TimestampTz deadline = nc_deadline_in(NC_STEP_MS);
	NcIdentity caller = nc_enter_role(nc_role_for_table_code(key->owner));
	Outcome outcome = FOUND;
	Oid index = key->index;
	int done = 0;

	nc_watchdog_start();
	while (done < *count && (done == 0 || GetCurrentTimestamp() < deadline))
	{
		lookup.row = rows[done];
		outcome = hash_tuple(&lookup, &inputs[done], page);
		if (outcome != FOUND)
			break;
		done++;
		cursor->waited_ms = 0;
		CHECK_FOR_INTERRUPTS();
	}
	if (nc_watchdog_stop())
		ereport(ERROR,
				(errcode(ERRCODE_QUERY_CANCELED), errmsg(NC_WATCHDOG_MESSAGE)));
	nc_leave(caller);
	*count = done;

	if (outcome == UNCOMMITTED)
		return nc_step_await_inserter(cursor);
	if (outcome == UNCONFIRMED)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "could not confirm that a row has no key; fix the path with ALTER FUNCTION %s SET search_path",
				 format_procedure_qualified(lookup.suspect)),
			 errdetail(
				 "Under its writer's search_path, the row may have got a key in index %s.",
				 nc_relation_name(index)),
			 errhint("A SQL-standard body also fixes a function's path.")));
	if (outcome != MISMATCH)
		return outcome == LOCKED ? NC_BUILD_LOCKED : NC_BUILD_OK;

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
