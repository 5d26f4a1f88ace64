/*
 * row_search.c
 *		Searching a watched table for a row that has a name.
 *
 * The search in a race also finds uncommitted rows, by a dirty snapshot.  It
 * may still trust a miss in the filter: a row that the filter lacks has yet to
 * fire its trigger, and that trigger will find our claim.  For the same reason,
 * a written row needs no search if it was the first to add its key to the
 * filter.
 *
 * Tables are locked only during a search, so that a transaction that has merely
 * taken a hold blocks no migration.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/tableam.h"

#include "holds/holds.h"

#define MAX_DIRTY_SCANS 10

/* The state of one index scan for a rival. */
typedef struct RivalScan
{
	const NcRowSearch *search;
	NcName *similar_to; /* receives the name of a look-alike */
	NcName written;		/* our own row's name, until that row is skipped */
	SnapshotData dirty; /* says who is inserting or deleting the current row */
} RivalScan;

/* The state of a search for one row by its name. */
typedef struct RowLookup
{
	const NcHolds *holds;
	NcSource *source;
	NcName name;
	Jsonb *scope;
	MemoryContext memory; /* for the result */
	NcRow *row;			  /* the result, or NULL */
} RowLookup;

/* True if "found" is the latest version of the row in "own". */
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

/*
 * True if a row with the wanted look-alike key conflicts with the wanted name.
 * In a write, the scan also finds the written row itself.  So we skip one row
 * that has exactly the wanted name and that our transaction inserted.
 */
static bool
is_lookalike(RivalScan *scan, TupleTableSlot *row, NcName name)
{
	bool isnull;
	TransactionId inserter = DatumGetTransactionId(
		slot_getsysattr(row, MinTransactionIdAttributeNumber, &isnull));

	if (scan->written.bytes != NULL && nc_name_equal(name, scan->written) &&
		TransactionIdIsCurrentTransactionId(inserter))
	{
		scan->written.bytes = NULL;
		return false;
	}
	return nc_row_is_too_similar(scan->search->like, name,
								 TransactionIdIsValid(scan->dirty.xmin));
}

/*
 * Calls is_lookalike() in a temporary memory context, since many rows may have
 * the key.  On a match, copies the row's name to *scan->similar_to.
 */
static bool
compare_name(RivalScan *scan, TupleTableSlot *row)
{
	const NcSource *source = scan->search->source;
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck look-alike", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool isnull;
	Datum value = slot_getattr(
		row, nc_slot_column(row, NameStr(source->definition.column)), &isnull);
	NcName name =
		isnull ? (NcName){NULL} : nc_column_name(&source->column, value);
	bool matches = !isnull && is_lookalike(scan, row, name);

	MemoryContextSwitchTo(caller);
	if (matches)
		*scan->similar_to = (NcName){nc_string_of(name), name.length};
	MemoryContextDelete(scratch);
	return matches;
}

/* Index scan callback: true if a row with the key counts as a rival. */
static bool
is_rival(Relation table, TupleTableSlot *row, void *arg)
{
	RivalScan *scan = arg;

	if (scan->search->rivals == NC_NEW_ROWS &&
		!nc_command_is_since(
			nc_row_inserted_in(
				ExecFetchSlotHeapTuple(row, false, NULL)->t_data),
			scan->search->command))
		return false;
	if (scan->search->own_row != NULL &&
		is_same_row(table, row, scan->search->own_row))
		return false;
	if (scan->search->was_held && TransactionIdIsValid(scan->dirty.xmin))
		return false;
	return scan->search->like == NULL || compare_name(scan, row);
}

/*
 * Searches for a rival row that is committed or our own, as a check does.
 * "row" has the name and the scope.  The caller has locked the table.
 */
NcLookup
nc_committed_rival_row(const NcRowSearch *search, List *row, NcName *similar_to)
{
	Relation table = table_open(search->source->definition.table, NoLock);
	NcLookup result =
		nc_index_search(table, search->source->hold_key, row, NULL, is_rival,
						&(RivalScan){search, similar_to});

	table_close(table, NoLock);
	return result;
}

/*
 * Searches an index for a rival row.  If the row is being inserted or deleted,
 * sets *pending to the transaction that is doing so.
 *
 * A dirty scan misses a row whose UPDATE commits during the scan.  So we repeat
 * a scan that finds nothing, if any transaction has ended meanwhile.  After
 * MAX_DIRTY_SCANS tries we use an MVCC scan, which misses no such row.  We
 * avoid that scan until then, because its predicate locks make serializable
 * transactions fail for writing names that are merely close in the index.
 */
static bool
search_index(Relation table, NcKey *key, List *row, RivalScan start,
			 TransactionId *pending)
{
	NcLookup (*find)(Relation, NcKey *, List *, Snapshot, NcRowTest, void *) =
		start.search->in_any_scope ? nc_index_search_any_scope :
									 nc_index_search;

	InitDirtySnapshot(start.dirty);
	for (int i = 0; i < MAX_DIRTY_SCANS; i++)
	{
		uint64 ended = nc_transactions_ended();
		RivalScan scan = start;

		if (find(table, key, row, &scan.dirty, is_rival, &scan) ==
			NC_LOOKUP_FOUND)
		{
			*pending = TransactionIdIsValid(scan.dirty.xmin) ? scan.dirty.xmin :
															   scan.dirty.xmax;
			return true;
		}
		if (nc_transactions_ended() == ended)
			return false;
	}
	return find(table, key, row, NULL, is_rival, &start) == NC_LOOKUP_FOUND;
}

/*
 * Locks a source's table, and fetches the source again, since DDL may have
 * changed it before we got the lock.  Returns NULL if the source is gone or has
 * other scope columns.  Otherwise sets *row to the values to search for, or to
 * NIL if the column cannot store the name.  The caller must unlock the table in
 * either case.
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
 * Returns the key to search in a source that lock_source() has fetched again,
 * or NULL if the key's index is gone.
 */
static NcKey *
key_to_search(NcSource *source, const NcRowSearch *search)
{
	const NcKey *known = search->other_key;
	ListCell *cell;

	if (known == NULL)
		return source->hold_key;
	foreach(cell, nc_other_hold_keys_in(source, known->table))
	{
		if (((NcKey *) lfirst(cell))->index == known->index)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * True if the filter proves that a search would find no rival.  A free name
 * then needs no index scan, and no lock on any partition.
 */
static bool
filter_rules_out(const NcRowSearch *search, NcName name)
{
	NcSource *source = search->source;
	NcValues inputs;

	if (source->key == NULL || search->in_any_scope ||
		search->other_key != NULL)
		return false;

	nc_row_inputs(search->scope_row, source->key, &inputs);
	if (search->rivals == NC_OTHER_ROWS)
		return nc_source_added_first(source, name, &inputs);
	return !nc_source_maybe_has(source, name, &inputs) &&
		   (search->for_trigger || !nc_source_is_being_written(source));
}

/* Searches one index of a source for a rival row, even an uncommitted one. */
NcRival
nc_rival_row(const NcRowSearch *search, NcName name)
{
	NcSource *known = search->source;
	Oid table = known->definition.table;
	Oid searched = search->other_key != NULL ? search->other_key->table : table;
	NcRival rival = {{NC_AVAILABLE}};
	NcName similar_to = {NULL};
	RivalScan scan = {search, &similar_to};
	NcSource *source;
	NcKey *key;
	List *row;

	if (filter_rules_out(search, name))
		return rival;
	if (search->rivals == NC_OTHER_ROWS)
		scan.written = name;

	source = lock_source(known, name, search->scope_row, &row);
	if (searched != table)
	{
		LockRelationOid(searched, AccessShareLock);
		nc_cache_refresh();
	}
	key = source != NULL ? key_to_search(source, search) : NULL;
	if (key != NULL && row != NIL)
	{
		Relation opened = table_open(searched, NoLock);

		if (search_index(opened, key, row, scan, &rival.pending))
			rival.verdict = (NcVerdict){
				source->definition.of_skeletons ? NC_TOO_SIMILAR : NC_TAKEN,
				NC_BY_INDEX, .similar_to = similar_to};
		table_close(opened, NoLock);
	}
	if (searched != table)
		UnlockRelationOid(searched, AccessShareLock);
	UnlockRelationOid(table, AccessShareLock);
	return rival;
}

/*
 * True if a name is taken in a unique index of the source other than the
 * hold_key.  No filter follows those indexes, so there is no race: as in a
 * check, only committed rows and our own are found.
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
			nc_source_look_up(source, row, NIL, true, false) == NC_LOOKUP_FOUND;
	UnlockRelationOid(search->source->definition.table, AccessShareLock);
	return taken;
}

/* Index scan callback: identifies the first row found, and ends the scan. */
static bool
keep_first_row(Relation table, TupleTableSlot *row, void *arg)
{
	RowLookup *lookup = arg;
	MemoryContext scan = MemoryContextSwitchTo(lookup->memory);

	lookup->row = palloc(sizeof(NcRow));
	*lookup->row = nc_identify_copy(lookup->holds, lookup->source, table, row);
	MemoryContextSwitchTo(scan);
	return true;
}

/* Performs a RowLookup. */
static void
look_up_row(void *arg)
{
	RowLookup *lookup = arg;
	Oid oid = lookup->source->definition.table;
	List *row;

	lookup->source =
		lock_source(lookup->source, lookup->name,
					nc_scope_row(lookup->source, lookup->scope), &row);
	if (lookup->source != NULL && row != NIL)
	{
		Relation table = table_open(oid, NoLock);

		nc_index_search(table, lookup->source->hold_key, row, NULL,
						keep_first_row, lookup);
		table_close(table, NoLock);
	}
	UnlockRelationOid(oid, AccessShareLock);
}

/* Returns the row, committed or our own, that has a name; or NULL. */
NcRow *
nc_row_by_name(const NcHolds *holds, NcSource *source, NcName name,
			   Jsonb *scope)
{
	RowLookup lookup = {holds, source, name, scope, CurrentMemoryContext};

	look_up_row(&lookup);
	return lookup.row;
}

/*
 * Returns the source whose trigger has this name, or NULL.  "trigger" is a
 * cool-down's row_trigger, and may be NULL.
 */
NcSource *
nc_source_with_trigger(const NcNamespace *ns, const char *trigger)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		if (trigger != NULL &&
			namestrcmp(&source->definition.trigger_name, trigger) == 0)
			return source;
	}
	return NULL;
}

/*
 * Finds a cool-down's row by the present name that the cool-down stores, or
 * returns NULL.  Row security may hide that name from the user, so the key's
 * function must not reveal it; see index/secrecy.c.
 */
NcRow *
nc_row_of_cooldown(const NcHolds *holds, NcSource *source,
				   const NcHold *cooldown, Jsonb *scope)
{
	RowLookup lookup = {holds, source, {NULL}, scope, CurrentMemoryContext};
	const char *name = cooldown->row_values == NULL ?
						   NULL :
						   nc_json_member(cooldown->row_values,
										  NameStr(source->definition.column));

	if (name == NULL)
		return NULL;
	lookup.name = nc_name_of_string(name);
	nc_key_run_in_secret(source->hold_key, look_up_row, &lookup);
	return lookup.row;
}
