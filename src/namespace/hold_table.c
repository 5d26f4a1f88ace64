/*
 * hold_table.c
 *		Reading and writing the tuples of namecheck_hold.
 *
 * The table has the holds, cool-downs and grants of all namespaces.  A tuple is
 * found by the hash of its name's key, or by its holder.  The table is a source
 * like any other, so its filter saves a free name the index scan.
 *
 * Holds come at the rate of sign-ups, so tuples are written as catalog tuples
 * are: with no executor, no trigger and no change of user.  This file sends a
 * cache invalidation only for a namespace's first hold.
 *
 * LOCKING RULES
 *
 * - No lock is taken on a name or a holder.  Every search returns the live
 *   tuples, even if expired, and also the "pending" tuples that another
 *   transaction is inserting.
 * - Tuples are never updated, but deleted and inserted again.  If two writes
 *   try to use one hold, the one that deletes its tuple has used it.
 * - A tuple is deleted by its TID, so the table must stay locked after the
 *   search.  A search by key keeps no lock; call nc_holds_lock() before it.
 * - A write or username_hold() waits only in nc_race(), which gives up rather
 *   than deadlock.  When they delete tuples, they skip any that another
 *   transaction is already deleting.
 * - A revocation or a release must not be lost, so it waits as a DELETE does;
 *   see holds/release.c.
 * - Deleting expired tuples waits for nothing; see holds/sweep.c.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "storage/bufmgr.h"

#include "namespace/namespace.h"

#define KEY_DIGITS 16

/* See nc_holds_with_kind(). */
#define MAX_REPLACED_WRITES 8

/* The columns, counted from 0. */
enum
{
	NAMESPACE,
	KEY = NC_HOLD_KEY_COLUMN - 1,
	KIND,
	SCOPE,
	HOLDER,
	EXPIRES_AT = NC_HELD_UNTIL_COLUMN - 1,
	PATTERN,

	/* The catalog of release 1.1 lacks these. */
	NAME,
	SCOPE_VALUES,
	ROW_TRIGGER,
	ROW_KEY,
	LAYOUT,
	ROW_VALUES,
	CREATED_AT,
	WRITTEN_AT
};

/* True if two tuples belong to the same hold, cool-down or grant. */
bool
nc_same_hold(const NcHold *a, const NcHold *b)
{
	return a->kind == b->kind && a->expires_at == b->expires_at &&
		   a->created_at == b->created_at &&
		   memcmp(a->holder.hash, b->holder.hash, NC_HOLDER_BYTES) == 0 &&
		   (a->name.bytes == NULL || b->name.bytes == NULL ?
				a->name.bytes == b->name.bytes :
				nc_name_equal(a->name, b->name));
}

/* Reads a stored holder. An empty value gives nobody. */
static NcHolder
stored_holder(NcName bytes)
{
	NcHolder holder = {bytes.length == NC_HOLDER_BYTES};

	memcpy(holder.hash, bytes.bytes, Min(bytes.length, NC_HOLDER_BYTES));
	return holder;
}

/* Converts a salt for the column "holder", where NC_IN_USE tuples store it. */
static NcHolder
holder_for_salt(const NcSalt *salt)
{
	return stored_holder((NcName){(const char *) salt->bytes,
								  salt->is_set ? NC_HOLDER_BYTES : 0});
}

/*
 * Makes the stored key for a name, from the name's lasting hash.  The namespace
 * and "of_skeleton" are mixed in, so that equal strings get different keys in
 * different namespaces, or as a name and as a look-alike key.
 */
uint64
nc_hold_key(const NcHolds *holds, uint64 lasting_hash, bool of_skeleton)
{
	return lasting_hash ^ (holds->ns_hash + of_skeleton);
}

/*
 * Prints a key in hexadecimal, which nc_hash_given() reads back.  The column
 * "key" is text because it is watched, and only a string column can be watched.
 */
static NcName
encode_key(uint64 key, char *digits)
{
	for (int i = KEY_DIGITS - 1; i >= 0; i--, key >>= 4)
		digits[i] = "0123456789abcdef"[key & 15];
	return (NcName){digits, KEY_DIGITS};
}

static Datum
key_datum(uint64 key)
{
	char digits[KEY_DIGITS];

	return PointerGetDatum(
		cstring_to_text_with_len(encode_key(key, digits).bytes, KEY_DIGITS));
}

static Datum
holder_datum(const NcHolder *holder)
{
	return PointerGetDatum(
		cstring_to_text_with_len((const char *) holder->hash, NC_HOLDER_BYTES));
}

static NcName
text_at(TupleTableSlot *row, int column)
{
	return row->tts_isnull[column] ?
			   (NcName){""} :
			   nc_name_of_text(DatumGetTextPP(row->tts_values[column]));
}

static const char *
string_at(TupleTableSlot *row, int column)
{
	return row->tts_isnull[column] ?
			   NULL :
			   TextDatumGetCString(row->tts_values[column]);
}

/*
 * Reads a jsonb column.  A restore can store any JSON, so a value that is not
 * an object counts as null.
 */
static Jsonb *
object_at(TupleTableSlot *row, int column)
{
	Jsonb *json = row->tts_isnull[column] ?
					  NULL :
					  DatumGetJsonbPCopy(row->tts_values[column]);

	return json != NULL && JB_ROOT_IS_OBJECT(json) ? json : NULL;
}

static TimestampTz
time_at(TupleTableSlot *row, int column, TimestampTz if_null)
{
	return row->tts_isnull[column] ?
			   if_null :
			   DatumGetTimestampTz(row->tts_values[column]);
}

/* Converts a tuple to an NcHold.  Returns NULL if it is another namespace's. */
static NcHold *
read_hold(const NcHolds *holds, TupleTableSlot *row)
{
	NcHold *hold;

	slot_getallattrs(row);
	if (!nc_name_equal(text_at(row, NAMESPACE), nc_name_of_string(holds->ns)))
		return NULL;

	hold = palloc0(sizeof(NcHold));
	hold->place = row->tts_tid;
	hold->kind = DatumGetChar(row->tts_values[KIND]);
	hold->key = nc_hash_given(text_at(row, KEY));
	hold->scope = DatumGetUInt64(row->tts_values[SCOPE]);
	hold->holder = stored_holder(text_at(row, HOLDER));
	hold->holder.salt = holds->salt;
	hold->expires_at = time_at(row, EXPIRES_AT, DT_NOEND);
	hold->pattern = string_at(row, PATTERN);
	if (!holds->has_values)
		return hold;

	hold->created_at = time_at(row, CREATED_AT, 0);
	hold->written_at = time_at(row, WRITTEN_AT, 0);
	if (row->tts_isnull[NAME] || row->tts_isnull[LAYOUT])
		return hold;

	hold->name = nc_name_of_string(string_at(row, NAME));
	hold->scope_values = object_at(row, SCOPE_VALUES);
	hold->row_trigger = string_at(row, ROW_TRIGGER);
	hold->row_key = object_at(row, ROW_KEY);
	hold->row_values = object_at(row, ROW_VALUES);
	hold->layout = DatumGetInt64(row->tts_values[LAYOUT]);
	return hold;
}

/*
 * True if ALTER EXTENSION UPDATE from 1.1 has committed since *holds was
 * loaded, for example while we waited for the table's lock.  The update salts
 * all stored holders, so the caller must then use *updated in place of *holds.
 */
static bool
was_updated(const NcHolds *holds, NcHolds *updated)
{
	if (likely(holds->has_values) || !nc_catalog_is_current())
		return false;
	nc_holds_load(updated, holds->table, holds->ns, &holds->salt);
	return true;
}

/* Conditions on the columns of one index. */
typedef struct Search
{
	const char *index;
	bool may_delete;		/* the caller may go on to delete the tuples */
	bool latest_only;		/* see nc_holds_with_kind() */
	const NcHolder *holder; /* if set, a condition on the first column */
	int nkeys;
	ScanKeyData keys[3];

	/* If set, only the first tuple that passes this test is listed. */
	bool (*first_that)(const NcHold *hold);
} Search;

static void
add_condition(Search *search, int column, StrategyNumber strategy,
			  RegProcedure function, Datum value)
{
	ScanKeyInit(&search->keys[search->nkeys++], (AttrNumber) (column + 1),
				strategy, function, value);
}

/*
 * Lists the namespace's live or pending tuples that match a search.  *dead is
 * set to a hash of the TIDs of the dead tuples that match, or to 0 if there are
 * none.
 */
static List *
scan_once(const NcHolds *holds, Relation table, Oid index, Search search,
		  uint64 *dead)
{
	SysScanDesc scan =
		systable_beginscan(table, index, OidIsValid(index), SnapshotAny,
						   search.nkeys, search.keys);
	bool newest_first = search.latest_only && scan->irel != NULL;
	TimestampTz last_replaced = DT_NOBEGIN;
	int replaced_writes = 0;
	List *found = NIL;
	HeapTuple tuple;

	*dead = 0;
	while (replaced_writes <= MAX_REPLACED_WRITES &&
		   (search.first_that == NULL || found == NIL) &&
		   (tuple = newest_first ?
						systable_getnext_ordered(scan, BackwardScanDirection) :
						systable_getnext(scan)) != NULL)
	{
		Buffer buffer = ((BufferHeapTupleTableSlot *) scan->slot)->buffer;
		TransactionId pending;
		CommandId command;
		NcRowState state;
		bool was_deleted;
		NcHold *hold;

		/*
		 * Test for a pending transaction first.  If it commits between the two
		 * tests, the second test then sees its effect.
		 */
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		pending = nc_row_pending_transaction(tuple->t_data);
		state = nc_row_state(tuple->t_data);
		was_deleted = newest_first && state != NC_ROW_LIVE &&
					  nc_row_was_deleted(tuple->t_data);
		command = state == NC_ROW_LIVE ? nc_row_inserted_in(tuple->t_data) :
										 InvalidCommandId;
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

		if (was_deleted)
		{
			slot_getallattrs(scan->slot);
			replaced_writes +=
				time_at(scan->slot, WRITTEN_AT, 0) != last_replaced;
			last_replaced = time_at(scan->slot, WRITTEN_AT, 0);
		}
		if (state == NC_ROW_DEAD)
			*dead += nc_hash(&tuple->t_self, sizeof(ItemPointerData));
		else if ((state == NC_ROW_LIVE || TransactionIdIsValid(pending)) &&
				 (hold = read_hold(holds, scan->slot)) != NULL &&
				 (search.first_that == NULL || search.first_that(hold)))
		{
			hold->is_live = state == NC_ROW_LIVE;
			hold->pending = pending;
			hold->command = command;
			found = lappend(found, hold);
		}
		CHECK_FOR_INTERRUPTS();
	}
	systable_endscan(scan);
	return found;
}

/*
 * Runs a search, and repeats it until no renewal can have been missed.  A
 * renewal deletes a hold's tuple and inserts another, and can commit between
 * our reading the index and our reading the heap.  We would then see the old
 * tuple as dead, and not see the new tuple at all.  So we scan until two
 * consecutive scans find the same dead tuples.
 */
static List *
find_tuples(const NcHolds *holds, const Search *given)
{
	Relation table = try_table_open(holds->table, AccessShareLock);
	uint64 dead = 0;
	Search search = *given;
	NcHolds updated;
	uint64 before;
	List *found;
	Oid index;

	if (table == NULL)
		return NIL;

	if (was_updated(holds, &updated))
		holds = &updated;
	if (search.holder != NULL)
	{
		NcHolder holder = nc_holder_add_salt(*search.holder, &holds->salt);

		ScanKeyInit(&search.keys[0], HOLDER + 1, BTEqualStrategyNumber,
					F_BYTEAEQ, holder_datum(&holder));
	}

	index = nc_table_index(table, search.index);
	do
	{
		before = dead;
		found = scan_once(holds, table, index, search, &dead);
	} while (dead != before);

	/* Keep the lock if TIDs will be used, since VACUUM FULL changes them. */
	table_close(table, search.may_delete && found != NIL && !XactReadOnly ?
						   NoLock :
						   AccessShareLock);
	return found;
}

static Search
search_key(uint64 key)
{
	Search search = {NC_HOLDS_TABLE "_key"};

	add_condition(&search, KEY, BTEqualStrategyNumber, F_TEXTEQ,
				  key_datum(key));
	return search;
}

/* Lists the tuples with a stored key. */
List *
nc_holds_with_key(const NcHolds *holds, uint64 key)
{
	Search search = search_key(key);

	return find_tuples(holds, &search);
}

static bool
is_any_tuple(const NcHold *hold)
{
	return true;
}

/* True if nc_holds_with_key() would list anything.  This stops at the first. */
bool
nc_any_hold_has_key(const NcHolds *holds, uint64 key)
{
	Search search = search_key(key);

	search.first_that = is_any_tuple;
	return find_tuples(holds, &search) != NIL;
}

/* Starts a search by holder.  find_tuples() fills in the first condition. */
static Search
search_holder(const NcHolder *holder)
{
	return (Search){NC_HOLDS_TABLE "_holder", .may_delete = true,
					.holder = holder, .nkeys = 1};
}

/* Lists all of a holder's tuples. */
List *
nc_holds_with_holder(const NcHolds *holds, const NcHolder *holder)
{
	Search search = search_holder(holder);

	return holds->any && holder->is_somebody ? find_tuples(holds, &search) :
											   NIL;
}

/*
 * Returns the value for the column "scope", which is part of the index on
 * holders.  Only holds and granted wildcards are searched for by scope.  A
 * grant of one name stores its key in that column instead, so that the index
 * can find it without reading the holder's other grants.
 */
static uint64
stored_scope(const NcHold *hold)
{
	if (hold->kind == NC_HOLD || hold->pattern != NULL)
		return hold->scope;
	return hold->kind == NC_GRANT ? hold->key : 0;
}

/*
 * Lists a holder's tuples of one kind that have the given stored_scope().
 * "scope" is ignored for cool-downs.  Under an older catalog, whose index has
 * only the holder, this lists all the holder's tuples.
 *
 * Each new hold replaces the holder's earlier hold, and each rename rewrites
 * all of the row's cool-downs with one written_at.  Until they are vacuumed,
 * the deleted tuples would make each search longer than the last.  So we scan
 * from the latest written_at backward, and stop once we have passed deleted
 * tuples of more than MAX_REPLACED_WRITES different writes.  We cannot stop at
 * the first, because a request that lost a race, or overlapped another, can
 * leave deleted tuples that are newer than the live ones.
 */
List *
nc_holds_with_kind(const NcHolds *holds, const NcHolder *holder,
				   NcHoldKind kind, uint64 scope)
{
	Search search = search_holder(holder);

	if (holds->has_values)
	{
		search.latest_only = kind != NC_GRANT;
		add_condition(&search, KIND, BTEqualStrategyNumber, F_CHAREQ,
					  CharGetDatum((char) kind));
		if (kind != NC_COOLDOWN)
			add_condition(&search, SCOPE, BTEqualStrategyNumber, F_INT8EQ,
						  UInt64GetDatum(scope));
	}
	return holds->any && holder->is_somebody ? find_tuples(holds, &search) :
											   NIL;
}

/*
 * Lists all the tuples of the hold, cool-down or grant that a tuple belongs to.
 * Returns NIL for a grant from release 1.1, which stored nothing that tells one
 * holder's grants apart.
 */
List *
nc_hold_siblings(const NcHolds *holds, const NcHold *hold)
{
	Search search = {NC_HOLDS_TABLE "_expiry", .may_delete = true};
	List *tuples;
	ListCell *cell;

	if (hold->created_at == 0 && hold->kind == NC_GRANT)
		return NIL;

	add_condition(&search, EXPIRES_AT, BTEqualStrategyNumber, F_TIMESTAMPTZ_EQ,
				  TimestampTzGetDatum(hold->expires_at));
	if (hold->expires_at == DT_NOEND)
		search.keys[0].sk_flags = SK_ISNULL | SK_SEARCHNULL;
	if (hold->created_at != 0)
		add_condition(&search, CREATED_AT, BTEqualStrategyNumber,
					  F_TIMESTAMPTZ_EQ, TimestampTzGetDatum(hold->created_at));
	tuples = find_tuples(holds, &search);
	foreach(cell, tuples)
	{
		if (!nc_same_hold(lfirst(cell), hold))
			tuples = foreach_delete_current(tuples, cell);
	}
	return tuples;
}

static Search
search_namespace(const NcHolds *holds)
{
	Search search = {NC_HOLDS_TABLE "_layout", .may_delete = true};

	add_condition(&search, NAMESPACE, BTEqualStrategyNumber, F_TEXTEQ,
				  CStringGetTextDatum(holds->ns));
	return search;
}

/* Lists the tuples whose layout is in a range. */
static List *
with_layouts(const NcHolds *holds, int64 first, int64 last)
{
	Search search = search_namespace(holds);

	add_condition(&search, LAYOUT, BTGreaterEqualStrategyNumber, F_INT8GE,
				  Int64GetDatum(first));
	add_condition(&search, LAYOUT, BTLessEqualStrategyNumber, F_INT8LE,
				  Int64GetDatum(last));
	return find_tuples(holds, &search);
}

/*
 * Lists the namespace's tuples, except those from release 1.1, which store no
 * name.  With "only_stale", the tuples of holds->layout are left out too.
 */
List *
nc_holds_with_names(const NcHolds *holds, bool only_stale)
{
	List *tuples;
	ListCell *cell;

	if (!holds->any || !holds->has_values)
		return NIL;
	if (only_stale)
		tuples =
			list_concat(with_layouts(holds, NC_NO_LAYOUT, holds->layout - 1),
						with_layouts(holds, holds->layout + 1, PG_INT64_MAX));
	else
		tuples = with_layouts(holds, NC_NO_LAYOUT, PG_INT64_MAX);
	foreach(cell, tuples)
	{
		if (((NcHold *) lfirst(cell))->name.bytes == NULL)
			tuples = foreach_delete_current(tuples, cell);
	}
	return tuples;
}

static bool
is_in_force(const NcHold *hold)
{
	return hold->kind != NC_IN_USE && hold->expires_at > GetCurrentTimestamp();
}

/* True if the namespace has any unexpired hold, cool-down or grant. */
bool
nc_holds_are_in_force(const NcHolds *holds)
{
	Search search = search_namespace(holds);

	search.first_that = is_in_force;
	return holds->any && find_tuples(holds, &search) != NIL;
}

static bool
keeps_one_name(const NcHold *hold)
{
	return hold->pattern == NULL && is_in_force(hold);
}

/* True if a name is now kept by a tuple that was converted from release 1.1. */
bool
nc_holds_have_nameless(const NcHolds *holds)
{
	Search search = search_namespace(holds);

	search.may_delete = false;
	search.first_that = keeps_one_name;
	add_condition(&search, LAYOUT, BTEqualStrategyNumber, F_INT8EQ,
				  Int64GetDatum(NC_LAYOUT_UNKNOWN));
	return holds->any && holds->has_values &&
		   find_tuples(holds, &search) != NIL;
}

/* True for an NC_IN_USE tuple, the only kind that backends cache. */
bool
nc_hold_row_marks_use(Relation table, HeapTuple row)
{
	bool isnull;
	Datum kind = heap_getattr(row, KIND + 1, RelationGetDescr(table), &isnull);

	return !isnull && DatumGetChar(kind) == NC_IN_USE;
}

/*
 * Initializes *holds from the namespace's NC_IN_USE tuple, whose key is the
 * hash of the namespace's name.  "ns" must outlast *holds.
 *
 * That tuple also stores the salt, so that the salt is dumped and replicated
 * along with the holders that need it.  Until the tuple exists, "new_salt" is
 * used.
 */
void
nc_holds_load(NcHolds *holds, Oid table, const char *ns, const NcSalt *new_salt)
{
	ListCell *cell;

	*holds = (NcHolds){ns, nc_hash(ns, strlen(ns)), table, .salt = *new_salt,
					   .memory = CurrentMemoryContext};
	if (!OidIsValid(table))
		return;

	holds->has_values = nc_catalog_is_current();
	foreach(cell, nc_holds_with_key(holds, holds->ns_hash))
	{
		const NcHold *in_use = lfirst(cell);

		holds->any = true;
		holds->announced |= in_use->is_live;
		holds->salt = nc_salt_of_bytes(
			(NcName){(const char *) in_use->holder.hash,
					 in_use->holder.is_somebody ? NC_HOLDER_BYTES : 0});
	}
}

/* Returns the source that watches the column "key", or NULL. */
NcSource *
nc_holds_source(NcHolds *holds)
{
	if (unlikely(holds->source_at != nc_cache_version))
	{
		uint64 version = nc_cache_version;

		if (!OidIsValid(holds->trigger))
			holds->trigger =
				get_trigger_oid(holds->table, NC_FILTER_TRIGGER, true);
		holds->source = nc_source_get(holds->trigger);
		holds->source_at = version;
	}
	return holds->source;
}

/* False if the filter proves that no tuple, even pending, has this key. */
bool
nc_holds_maybe_have(NcHolds *holds, uint64 key)
{
	return nc_own_source_maybe_has(nc_holds_source(holds), NC_SHORTCUT_GIVEN,
								   key);
}

/*
 * Opens the table's indexes.  Raises an error if a user has added one that
 * CatalogTupleInsertWithInfo() cannot maintain.
 */
static CatalogIndexState
open_indexes(Relation table)
{
	CatalogIndexState indexes = CatalogOpenIndexes(table);

	for (int i = 0; i < indexes->ri_NumIndices; i++)
	{
		const IndexInfo *index = indexes->ri_IndexRelationInfo[i];

		if (index->ii_Expressions != NIL || index->ii_Predicate != NIL ||
			index->ii_ExclusionOps != NULL || index->ii_Unique)
			ereport(
				ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg(
					 "namecheck cannot keep index \"%s\" of its table \"%s\" current",
					 RelationGetRelationName(indexes->ri_IndexRelationDescs[i]),
					 NC_HOLDS_TABLE),
				 errhint("Drop the index.")));
	}
	return indexes;
}

/* A tuple that is being formed. */
typedef struct NewTuple
{
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
} NewTuple;

static void
set_column(NewTuple *tuple, int column, Datum value, bool isnull)
{
	tuple->values[column] = value;
	tuple->nulls[column] = isnull;
}

static void
set_string(NewTuple *tuple, int column, const char *value)
{
	set_column(tuple, column, value != NULL ? CStringGetTextDatum(value) : 0,
			   value == NULL);
}

static void
set_object(NewTuple *tuple, int column, const Jsonb *value)
{
	set_column(tuple, column, PointerGetDatum(value), value == NULL);
}

static void
set_time(NewTuple *tuple, int column, TimestampTz value, TimestampTz as_null)
{
	set_column(tuple, column, TimestampTzGetDatum(value), value == as_null);
}

/*
 * Converts an NcHold to a tuple.  If the NcHold is a copy of a stale tuple with
 * a derived key, we store the original key, since the tuple keeps its old
 * layout.
 */
static HeapTuple
form_tuple(const NcHolds *holds, Relation table, const NcHold *hold)
{
	const NcHold *stored = hold->stored != NULL ? hold->stored : hold;
	NewTuple tuple;

	memset(tuple.nulls, true, RelationGetNumberOfAttributes(table));
	set_string(&tuple, NAMESPACE, holds->ns);
	set_column(&tuple, KEY, key_datum(stored->key), false);
	set_column(&tuple, KIND, CharGetDatum((char) hold->kind), false);
	set_column(&tuple, SCOPE, UInt64GetDatum(stored_scope(stored)), false);
	set_column(&tuple, HOLDER, holder_datum(&hold->holder),
			   !hold->holder.is_somebody);
	set_time(&tuple, EXPIRES_AT, hold->expires_at, DT_NOEND);
	set_string(&tuple, PATTERN, hold->pattern);
	if (holds->has_values)
	{
		set_column(&tuple, LAYOUT, Int64GetDatum(hold->layout), false);
		set_time(&tuple, CREATED_AT, hold->created_at, 0);
		set_time(&tuple, WRITTEN_AT, hold->written_at, 0);
	}
	if (holds->has_values && hold->name.bytes != NULL)
	{
		set_string(&tuple, NAME, nc_string_of(hold->name));
		set_object(&tuple, SCOPE_VALUES, hold->scope_values);
		set_string(&tuple, ROW_TRIGGER, hold->row_trigger);
		set_object(&tuple, ROW_KEY, hold->row_key);
		set_object(&tuple, ROW_VALUES, hold->row_values);
	}
	return heap_form_tuple(RelationGetDescr(table), tuple.values, tuple.nulls);
}

/* Puts a tuple in the heap, the indexes and the filter. */
static void
insert_tuple(NcHolds *holds, Relation table, NcHold *hold)
{
	NcSource *source = nc_holds_source(holds);
	CatalogIndexState indexes = open_indexes(table);
	HeapTuple tuple = form_tuple(holds, table, hold);
	uint64 key = hold->stored != NULL ? hold->stored->key : hold->key;
	char digits[KEY_DIGITS];

	CatalogTupleInsertWithInfo(table, tuple, indexes);
	CatalogCloseIndexes(indexes);
	hold->place = tuple->t_self;
	hold->is_live = true;
	if (source != NULL)
		nc_source_add_name(source, table, holds->ns, encode_key(key, digits));
}

/*
 * Tells all backends that a namespace is getting its first hold.
 *
 * Writers do not search for holds in a namespace that has never had any.  So we
 * invalidate the namespace in all backends now, without waiting for our commit.
 * Our search for rival rows comes afterwards, so either a writer learns of the
 * hold, or we find its row.  Backends that load the namespace later find the
 * NC_IN_USE tuple, which is never deleted.
 */
static void
announce_use(NcHolds *holds, Relation table)
{
	insert_tuple(holds, table,
				 &(NcHold){NC_IN_USE, holds->ns_hash,
						   .holder = holder_for_salt(&holds->salt),
						   .expires_at = DT_NOEND});
	nc_change_send_now(nc_name_of_string(holds->ns), NC_SETTINGS_CHANGED);
	holds->any = holds->announced = true;
}

/*
 * Inserts a tuple, and sets hold->place.  The caller must have called
 * nc_cache_pin().
 */
void
nc_hold_insert(NcHolds *holds, NcHold *hold)
{
	Relation table = table_open(
		OidIsValid(holds->table) ? holds->table : nc_table_require(NC_HOLDS),
		RowExclusiveLock);
	NcHolds updated;

	/* The filter's trigger or key may have changed before we had the lock. */
	nc_cache_refresh();
	if (holds->source_at != nc_cache_version)
	{
		nc_table_require(NC_HOLDS);
		holds->trigger = InvalidOid;
	}

	if (was_updated(holds, &updated))
	{
		holds = &updated;
		hold->holder = nc_holder_add_salt(hold->holder, &holds->salt);
	}
	if (!holds->announced)
		announce_use(holds, table);
	insert_tuple(holds, table, hold);
	table_close(table, NoLock);
	if (nc_cluster != NULL)
		nc_cluster->note_hold(holds, hold, NC_HOLD_INSERTED);

	/* Make the tuple visible, since this command may have to delete it. */
	CommandCounterIncrement();
}

static bool
delete_hold(const NcHolds *holds, const NcHold *hold, NcHoldChange change)
{
	Relation table = table_open(holds->table, RowExclusiveLock);
	bool deleted =
		nc_table_delete(table, hold->place, change == NC_HOLD_REVOKED);

	table_close(table, NoLock);
	if (deleted && nc_cluster != NULL)
		nc_cluster->note_hold(holds, hold, change);
	return deleted;
}

/*
 * Deletes a live tuple.  Returns false, without waiting, if another transaction
 * has deleted it or is deleting it.
 */
bool
nc_hold_delete(const NcHolds *holds, const NcHold *hold)
{
	return delete_hold(holds, hold, NC_HOLD_DELETED);
}

/* Like nc_hold_delete(), but waits for a transaction that is deleting it. */
bool
nc_hold_revoke(const NcHolds *holds, const NcHold *hold)
{
	return delete_hold(holds, hold, NC_HOLD_REVOKED);
}

/* Locks the table, so that TIDs stay valid until the transaction ends. */
void
nc_holds_lock(const NcHolds *holds)
{
	LockRelationOid(holds->table, RowExclusiveLock);
}

/*
 * Returns the salted holder for a tuple from release 1.1.  For an NC_IN_USE
 * tuple, that is the salt itself.
 */
static NcHolder
salted_holder(NcHoldKind kind, NcHolder holder, const NcSalt *salt)
{
	return kind == NC_IN_USE ? holder_for_salt(salt) :
							   nc_holder_add_salt(holder, salt);
}

/*
 * Converts a restored tuple from release 1.1's format, which we recognize by a
 * null layout.  Any other tuple is returned unchanged.
 */
HeapTuple
nc_hold_row_salted(HeapTuple row, TupleDesc desc, const NcSalt *salt)
{
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
	NcHolder holder;

	heap_deform_tuple(row, desc, values, nulls);
	if (!nulls[LAYOUT])
		return row;

	holder = salted_holder(
		DatumGetChar(values[KIND]),
		stored_holder(nulls[HOLDER] ?
						  (NcName){""} :
						  nc_name_of_text(DatumGetTextPP(values[HOLDER]))),
		salt);
	values[HOLDER] = holder_datum(&holder);
	nulls[HOLDER] = !holder.is_somebody;
	if (DatumGetChar(values[KIND]) == NC_GRANT && nulls[PATTERN] && !nulls[KEY])
		values[SCOPE] = UInt64GetDatum(
			nc_hash_given(nc_name_of_text(DatumGetTextPP(values[KEY]))));
	values[LAYOUT] = Int64GetDatum(NC_LAYOUT_UNKNOWN);
	nulls[LAYOUT] = false;
	return heap_form_tuple(desc, values, nulls);
}

/*
 * Salts the holders of a namespace's tuples during the update from 1.1, and
 * deletes expired tuples.  The caller must have called nc_cache_pin().
 */
void
nc_holds_add_salt(Oid table, const char *ns)
{
	NcSalt salt = nc_salt_generate();
	NcHolds holds;
	Search search;
	ListCell *cell;

	nc_holds_load(&holds, table, ns, &salt);
	search = search_namespace(&holds);
	foreach(cell, find_tuples(&holds, &search))
	{
		NcHold *hold = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		hold->holder = salted_holder(hold->kind, hold->holder, &salt);
		if (nc_hold_delete(&holds, hold) &&
			hold->expires_at > GetCurrentTimestamp())
			nc_hold_insert(&holds, hold);
	}
}
