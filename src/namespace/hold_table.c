/*
 * hold_table.c
 *		The rows of namecheck_hold: holds, cool-downs and grants.
 *
 * A row is found by the hash of its name's key, or of its holder.  The table is
 * a source like any other, whose filter spares a free name the lookup.
 *
 * Holds come at the rate of sign-ups, so tuples are written as catalog tuples
 * are: with no executor, no trigger and no change of user.  Only a namespace's
 * first hold sends a cache invalidation.
 *
 * LOCKING RULES
 *
 * - No lock is taken on a name or a holder.  A search sees uncommitted tuples
 *   too, and says which transaction each is "pending" on.
 * - Tuples are never updated, but deleted and inserted again.  Only one
 *   transaction can delete a tuple, and that decides who has used a hold up.
 * - A tuple is deleted by its TID, so the table must stay locked after the
 *   search.  A search by key keeps no lock; call nc_holds_lock() before it.
 * - A write or a hold waits only in nc_race(), which gives up sooner than
 *   deadlock.  It leaves a tuple that another transaction is deleting alone.
 * - A revocation or a release must not be lost, so it waits as a DELETE does;
 *   see holds/release.c.
 * - Deleting expired tuples waits for nothing.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "storage/bufmgr.h"

#include "namespace/namespace.h"

#define KEY_DIGITS 16

/* One write in this many deletes the expired rows of a page (of about 70). */
#define SWEEP_INTERVAL 8

/* See nc_holds_in_series(). */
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

	/* The older catalogs lack these. */
	NAME,
	SCOPE_VALUES,
	ROW_TRIGGER,
	ROW_KEY,
	LAYOUT,
	ROW_VALUES,
	CREATED_AT,
	WRITTEN_AT
};

NcSalt
nc_salt_generate(void)
{
	NcSalt salt = {true};

	if (!pg_strong_random(salt.bytes, sizeof(salt.bytes)))
		elog(ERROR, "could not generate a random salt");
	return salt;
}

NcSalt
nc_salt_of_bytes(NcName bytes)
{
	NcSalt salt = {bytes.length == NC_HOLDER_BYTES};

	memcpy(salt.bytes, bytes.bytes, Min(bytes.length, NC_HOLDER_BYTES));
	return salt;
}

Datum
nc_salt_datum(const NcSalt *salt)
{
	return PointerGetDatum(
		cstring_to_text_with_len((const char *) salt->bytes, NC_HOLDER_BYTES));
}

static NcHolder
truncated_sha256(const void *bytes, int length)
{
	text *input = cstring_to_text_with_len(bytes, length);
	bytea *digest = DatumGetByteaP(
		DirectFunctionCall1(sha256_bytea, PointerGetDatum(input)));
	NcHolder holder = {true};

	memcpy(holder.hash, VARDATA(digest), NC_HOLDER_BYTES);
	pfree(input);
	pfree(digest);
	return holder;
}

/*
 * Salts a holder's hash.  Salting a finished hash lets us convert 1.1's rows.
 */
NcHolder
nc_holder_add_salt(NcHolder holder, const NcSalt *salt)
{
	uint8 both[2][NC_HOLDER_BYTES];

	if (!holder.is_somebody || holder.salt.is_set || !salt->is_set)
		return holder;
	memcpy(both[0], salt->bytes, NC_HOLDER_BYTES);
	memcpy(both[1], holder.hash, NC_HOLDER_BYTES);
	holder = truncated_sha256(both, sizeof(both));
	holder.salt = *salt;
	return holder;
}

/*
 * True if two holders are equal, and are not nobody.  One may have been hashed
 * just before the update from 1.1, and so lack the other's salt.
 */
bool
nc_same_holder(const NcHolder *a, const NcHolder *b)
{
	NcHolder first = nc_holder_add_salt(*a, &b->salt);
	NcHolder second = nc_holder_add_salt(*b, &a->salt);

	return a->is_somebody && b->is_somebody &&
		   memcmp(first.hash, second.hash, NC_HOLDER_BYTES) == 0;
}

/* True if two rows are of one hold, cool-down or grant. */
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

/* Hashes the bytes that identify a holder.  This is a stored format. */
NcHolder
nc_holder_of_bytes(NcName bytes, const NcSalt *salt)
{
	return nc_holder_add_salt(truncated_sha256(bytes.bytes, bytes.length),
							  salt);
}

/* Reads a hash as it is stored.  An empty one is nobody's. */
static NcHolder
stored_holder(NcName bytes)
{
	NcHolder holder = {bytes.length == NC_HOLDER_BYTES};

	memcpy(holder.hash, bytes.bytes, Min(bytes.length, NC_HOLDER_BYTES));
	return holder;
}

/* The "holder" of an NC_IN_USE row is the salt. */
static NcHolder
holder_for_salt(const NcSalt *salt)
{
	return stored_holder((NcName){(const char *) salt->bytes,
								  salt->is_set ? NC_HOLDER_BYTES : 0});
}

/*
 * Makes the key under which a namespace keeps a name, from the name's lasting
 * hash.  A skeleton's key must differ from that of a name with the same bytes.
 */
uint64
nc_hold_key(const NcHolds *holds, uint64 lasting_hash, bool of_skeleton)
{
	return lasting_hash ^ (holds->ns_hash + of_skeleton);
}

/* Writes a key as it is stored, in hexadecimal, since a source needs text. */
static NcName
encode_key(uint64 key, char *digits)
{
	for (int i = KEY_DIGITS - 1; i >= 0; i--, key >>= 4)
		digits[i] = "0123456789abcdef"[key & 15];
	return (NcName){digits, KEY_DIGITS};
}

static uint64
decode_key(NcName digits)
{
	return strtou64(pnstrdup(digits.bytes, digits.length), NULL, 16);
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

/* A restore can have stored any JSON; all but an object count as null. */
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

static void
read_values(NcHold *hold, TupleTableSlot *row)
{
	hold->created_at = time_at(row, CREATED_AT, 0);
	hold->written_at = time_at(row, WRITTEN_AT, 0);
	if (row->tts_isnull[NAME] || row->tts_isnull[LAYOUT])
		return;
	hold->name = nc_name_of_string(string_at(row, NAME));
	hold->scope_values = object_at(row, SCOPE_VALUES);
	hold->row_trigger = string_at(row, ROW_TRIGGER);
	hold->row_key = object_at(row, ROW_KEY);
	hold->row_values = object_at(row, ROW_VALUES);
	hold->layout = DatumGetInt64(row->tts_values[LAYOUT]);
}

/* Reads a row that is not dead.  NULL if it is another namespace's. */
static NcHold *
read_hold(const NcHolds *holds, TupleTableSlot *row)
{
	NcHold *hold;

	slot_getallattrs(row);
	if (!nc_name_equal(text_at(row, NAMESPACE), nc_name_of_string(holds->ns)))
		return NULL;

	hold = palloc0(sizeof(NcHold));
	hold->kind = DatumGetChar(row->tts_values[KIND]);
	hold->key = decode_key(text_at(row, KEY));
	hold->scope = DatumGetUInt64(row->tts_values[SCOPE]);
	hold->holder = stored_holder(text_at(row, HOLDER));
	hold->holder.salt = holds->salt;
	hold->expires_at = time_at(row, EXPIRES_AT, DT_NOEND);
	hold->pattern = string_at(row, PATTERN);
	if (holds->has_values)
		read_values(hold, row);
	hold->place = row->tts_tid;
	return hold;
}

/* Conditions on the columns of one index. */
typedef struct Search
{
	const char *index;
	bool may_delete;		/* the caller may go on to delete the rows */
	bool is_series;			/* see nc_holds_in_series() */
	const NcHolder *holder; /* if set, a condition on the first column */
	int nkeys;
	ScanKeyData keys[3];
} Search;

static void
add_condition(Search *search, int column, StrategyNumber strategy,
			  RegProcedure function, Datum value)
{
	ScanKeyInit(&search->keys[search->nkeys++], (AttrNumber) (column + 1),
				strategy, function, value);
}

/*
 * Lists the namespace's rows that match a search, and are live or pending.
 * *dead gets a hash of the places of those that are dead, or 0 for none.
 */
static List *
scan_once(const NcHolds *holds, Relation table, Oid index, Search search,
		  uint64 *dead)
{
	SysScanDesc scan =
		systable_beginscan(table, index, OidIsValid(index), SnapshotAny,
						   search.nkeys, search.keys);
	bool newest_first = search.is_series && scan->irel != NULL;
	TimestampTz last_replaced = DT_NOBEGIN;
	int replaced_writes = 0;
	List *found = NIL;
	HeapTuple tuple;

	*dead = 0;
	while (replaced_writes <= MAX_REPLACED_WRITES &&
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

		/* In this order, so that a commit in between is seen by one of them. */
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
				 (hold = read_hold(holds, scan->slot)) != NULL)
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
 * Repeats scan_once() until no renewal can have been missed.  A renewal can
 * commit between our reading the index and the heap; then we would see the old
 * tuple as dead and the new one not at all.  So we scan until two scans in a
 * row find the same dead tuples.
 */
static List *
find_rows(const NcHolds *holds, const Search *given)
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

	/* The update from 1.1 may have salted the rows before we had the lock. */
	if (unlikely(!holds->has_values) && nc_catalog_is_current())
	{
		nc_holds_load(&updated, holds->table, holds->ns, &holds->salt);
		holds = &updated;
	}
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

	/* Rows are deleted by TID, which a rewrite of the table would change. */
	table_close(table, search.may_delete && found != NIL && !XactReadOnly ?
						   NoLock :
						   AccessShareLock);
	return found;
}

/* Lists the live or pending rows with a stored key, even if expired. */
List *
nc_holds_with_key(const NcHolds *holds, uint64 key)
{
	Search search = {NC_HOLDS_TABLE "_key"};

	add_condition(&search, KEY, BTEqualStrategyNumber, F_TEXTEQ,
				  key_datum(key));
	return find_rows(holds, &search);
}

/* Starts a search by holder.  find_rows() fills in the first condition. */
static Search
search_holder(const NcHolder *holder)
{
	return (Search){NC_HOLDS_TABLE "_holder", .may_delete = true,
					.holder = holder, .nkeys = 1};
}

/* Lists all of a holder's live or pending rows, even if expired. */
List *
nc_holds_with_holder(const NcHolds *holds, const NcHolder *holder)
{
	Search search = search_holder(holder);

	return holds->any && holder->is_somebody ? find_rows(holds, &search) : NIL;
}

/*
 * Returns what the column "scope" stores.  Only holds and wildcards are
 * searched for by scope, so for the other kinds it has what finds them in the
 * same index.
 */
static uint64
stored_scope(const NcHold *hold)
{
	if (hold->kind == NC_HOLD || hold->pattern != NULL)
		return hold->scope;
	return hold->kind == NC_GRANT ? hold->key : 0;
}

/*
 * Lists the live or pending rows of a series: a holder's holds or granted
 * wildcards in a scope, its grants of the key that is passed as "scope", or a
 * row's cool-downs in all scopes.  Under an older catalog, it lists all the
 * holder's rows.
 *
 * Each new hold replaces the holder's earlier ones, and each rename rewrites
 * all of the row's cool-downs, with one written_at.  Until they are vacuumed,
 * the deleted tuples would make each search longer than the last.  So we scan
 * backward, and stop after MAX_REPLACED_WRITES writes whose tuples have been
 * deleted.  That leaves a margin for requests that overlapped or lost a race.
 */
List *
nc_holds_in_series(const NcHolds *holds, const NcHolder *holder,
				   NcHoldKind kind, uint64 scope)
{
	Search search = search_holder(holder);

	if (holds->has_values)
	{
		search.is_series = kind != NC_GRANT;
		add_condition(&search, KIND, BTEqualStrategyNumber, F_CHAREQ,
					  CharGetDatum((char) kind));
		if (kind != NC_COOLDOWN)
			add_condition(&search, SCOPE, BTEqualStrategyNumber, F_INT8EQ,
						  UInt64GetDatum(scope));
	}
	return holds->any && holder->is_somebody ? find_rows(holds, &search) : NIL;
}

/*
 * Lists all the live or pending rows of the hold that a row is part of.
 * Release 1.1 stored nothing that tells one holder's grants apart, so those
 * give NIL.
 */
List *
nc_hold_siblings(const NcHolds *holds, const NcHold *hold)
{
	Search search = {NC_HOLDS_TABLE "_expiry", .may_delete = true};
	List *rows;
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
	rows = find_rows(holds, &search);
	foreach(cell, rows)
	{
		if (!nc_same_hold(lfirst(cell), hold))
			rows = foreach_delete_current(rows, cell);
	}
	return rows;
}

static Search
search_namespace(const NcHolds *holds)
{
	Search search = {NC_HOLDS_TABLE "_layout", .may_delete = true};

	add_condition(&search, NAMESPACE, BTEqualStrategyNumber, F_TEXTEQ,
				  CStringGetTextDatum(holds->ns));
	return search;
}

/*
 * Lists the live or pending rows that store a name, with a layout in a range.
 */
List *
nc_holds_with_layouts(const NcHolds *holds, int64 first, int64 last)
{
	Search search = search_namespace(holds);
	List *rows;
	ListCell *cell;

	if (!holds->any || !holds->has_values)
		return NIL;
	add_condition(&search, LAYOUT, BTGreaterEqualStrategyNumber, F_INT8GE,
				  Int64GetDatum(first));
	add_condition(&search, LAYOUT, BTLessEqualStrategyNumber, F_INT8LE,
				  Int64GetDatum(last));
	rows = find_rows(holds, &search);
	foreach(cell, rows)
	{
		if (((NcHold *) lfirst(cell))->name.bytes == NULL)
			rows = foreach_delete_current(rows, cell);
	}
	return rows;
}

/* True if the namespace keeps any name now.  This reads all of its rows. */
bool
nc_holds_are_in_force(const NcHolds *holds)
{
	Search search = search_namespace(holds);
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, holds->any ? find_rows(holds, &search) : NIL)
	{
		const NcHold *hold = lfirst(cell);

		if (hold->kind != NC_IN_USE && hold->expires_at > now)
			return true;
	}
	return false;
}

/* The key of a namespace's NC_IN_USE rows. */
static uint64
in_use_key(const NcHolds *holds)
{
	return holds->ns_hash;
}

/* True for an NC_IN_USE row, the only kind that backends cache. */
bool
nc_hold_row_marks_use(Relation table, HeapTuple row)
{
	bool isnull;
	Datum kind = heap_getattr(row, KIND + 1, RelationGetDescr(table), &isnull);

	return !isnull && DatumGetChar(kind) == NC_IN_USE;
}

/*
 * Finds out whether a namespace uses holds.  "ns" must outlast *holds.
 *
 * The salt is in the NC_IN_USE row, so that it is dumped and replicated with
 * the hashes that need it.  Until there is such a row it is "new_salt".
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
	foreach(cell, nc_holds_with_key(holds, in_use_key(holds)))
	{
		const NcHold *in_use = lfirst(cell);

		holds->any = true;
		holds->announced |= in_use->is_live;
		holds->salt = nc_salt_of_bytes(
			(NcName){(const char *) in_use->holder.hash,
					 in_use->holder.is_somebody ? NC_HOLDER_BYTES : 0});
	}
}

/* Returns the source that has the filter of the keys, or NULL. */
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

/* False only if the table has no row for this key, even uncommitted. */
bool
nc_holds_maybe_have(NcHolds *holds, uint64 key)
{
	return nc_own_source_maybe_has(nc_holds_source(holds), NC_SHORTCUT_GIVEN,
								   key);
}

/* Opens the table's indexes, which must all be on plain columns. */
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

/* Sets a column of a row that is being formed.  NULL leaves it null. */
static void
set_pointer(Datum *values, bool *nulls, int column, const void *value)
{
	values[column] = PointerGetDatum(value);
	nulls[column] = value == NULL;
}

static void
set_values(Datum *values, bool *nulls, const NcHold *hold)
{
	values[LAYOUT] = Int64GetDatum(hold->layout);
	nulls[LAYOUT] = false;
	values[CREATED_AT] = TimestampTzGetDatum(hold->created_at);
	nulls[CREATED_AT] = hold->created_at == 0;
	values[WRITTEN_AT] = TimestampTzGetDatum(hold->written_at);
	nulls[WRITTEN_AT] = hold->written_at == 0;
	if (hold->name.bytes == NULL)
		return;
	set_pointer(values, nulls, NAME,
				cstring_to_text_with_len(hold->name.bytes, hold->name.length));
	set_pointer(values, nulls, SCOPE_VALUES, hold->scope_values);
	set_pointer(values, nulls, ROW_KEY, hold->row_key);
	set_pointer(values, nulls, ROW_VALUES, hold->row_values);
	if (hold->row_trigger != NULL)
		set_pointer(values, nulls, ROW_TRIGGER,
					cstring_to_text(hold->row_trigger));
}

/* Puts a row in the heap, the indexes and the filter. */
static void
insert_row(const NcHolds *holds, Relation table, NcSource *source, NcHold *hold)
{
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
	const NcHold *stored = hold->stored != NULL ? hold->stored : hold;
	CatalogIndexState indexes = open_indexes(table);
	char digits[KEY_DIGITS];
	HeapTuple tuple;

	memset(nulls, true, RelationGetNumberOfAttributes(table));
	nulls[NAMESPACE] = nulls[KEY] = nulls[KIND] = nulls[SCOPE] = false;
	values[NAMESPACE] = CStringGetTextDatum(holds->ns);
	values[KEY] = key_datum(stored->key);
	values[KIND] = CharGetDatum((char) hold->kind);
	values[SCOPE] = UInt64GetDatum(stored_scope(stored));
	nulls[HOLDER] = !hold->holder.is_somebody;
	values[HOLDER] = holder_datum(&hold->holder);
	nulls[EXPIRES_AT] = hold->expires_at == DT_NOEND;
	values[EXPIRES_AT] = TimestampTzGetDatum(hold->expires_at);
	nulls[PATTERN] = hold->pattern == NULL;
	values[PATTERN] = nulls[PATTERN] ? 0 : CStringGetTextDatum(hold->pattern);
	if (holds->has_values)
		set_values(values, nulls, hold);

	tuple = heap_form_tuple(RelationGetDescr(table), values, nulls);
	CatalogTupleInsertWithInfo(table, tuple, indexes);
	CatalogCloseIndexes(indexes);
	hold->place = tuple->t_self;
	hold->is_live = true;
	if (source != NULL)
		nc_source_add_name(source, table, holds->ns,
						   encode_key(stored->key, digits));
}

/*
 * Inserts a hold, preceded by an NC_IN_USE row if it is the namespace's first.
 *
 * Writers do not search for holds in a namespace that has never had any.  So
 * the first hold invalidates the namespace in all backends at once, before it
 * searches for their rows.  The NC_IN_USE row, which is never deleted, informs
 * the backends that load the namespace later.
 */
static void
insert_rows(NcHolds *holds, Relation table, NcHold *hold)
{
	if (!holds->announced)
	{
		insert_row(holds, table, nc_holds_source(holds),
				   &(NcHold){NC_IN_USE, in_use_key(holds),
							 .holder = holder_for_salt(&holds->salt),
							 .expires_at = DT_NOEND});
		nc_change_send_now(nc_name_of_string(holds->ns), NC_SETTINGS_CHANGED);
		holds->any = holds->announced = true;
	}
	insert_row(holds, table, nc_holds_source(holds), hold);
}

/* Inserts a row, and sets its place.  The cache must be pinned. */
void
nc_hold_insert(NcHolds *holds, NcHold *hold)
{
	Relation table = table_open(
		OidIsValid(holds->table) ? holds->table : nc_table_require(NC_HOLDS),
		RowExclusiveLock);

	/* The filter's trigger or key may have changed before we had the lock. */
	nc_cache_refresh();
	if (holds->source_at != nc_cache_version)
	{
		nc_table_require(NC_HOLDS);
		holds->trigger = InvalidOid;
	}

	/* The update from 1.1 may have run too, and salted all other holders. */
	if (unlikely(!holds->has_values) && nc_catalog_is_current())
	{
		NcHolds updated;

		nc_holds_load(&updated, holds->table, holds->ns, &holds->salt);
		hold->holder = nc_holder_add_salt(hold->holder, &updated.salt);
		insert_rows(&updated, table, hold);
	}
	else
		insert_rows(holds, table, hold);
	table_close(table, NoLock);
	if (nc_cluster != NULL)
		nc_cluster->note_hold(holds, hold, NC_HOLD_INSERTED);

	/* Make the row visible, since this command may have to delete it. */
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

/* Deletes a live row, without waiting.  False if another got there first. */
bool
nc_hold_delete(const NcHolds *holds, const NcHold *hold)
{
	return delete_hold(holds, hold, NC_HOLD_DELETED);
}

/* Like nc_hold_delete(), but waits for a transaction that has the row. */
bool
nc_hold_revoke(const NcHolds *holds, const NcHold *hold)
{
	return delete_hold(holds, hold, NC_HOLD_REVOKED);
}

/* Keeps the rows in their places until the transaction ends. */
void
nc_holds_lock(const NcHolds *holds)
{
	LockRelationOid(holds->table, RowExclusiveLock);
}

static void
sweep_page(Relation table, BlockNumber block)
{
	TupleTableSlot *row = table_slot_create(table, NULL);
	TimestampTz now = GetCurrentTimestamp();
	ItemPointerData first;
	ItemPointerData last;
	TableScanDesc scan;

	ItemPointerSet(&first, block, FirstOffsetNumber);
	ItemPointerSet(&last, block, MaxOffsetNumber);
	scan = nc_table_beginscan_tidrange(table, SnapshotSelf, &first, &last);
	while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, row))
	{
		bool isnull;
		Datum expires_at = slot_getattr(row, EXPIRES_AT + 1, &isnull);

		if (!isnull && DatumGetTimestampTz(expires_at) <= now)
			nc_table_delete(table, row->tts_tid, false);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
}

/*
 * Occasionally deletes the expired rows, of any namespace, on a random page.
 * This visits rows much faster than they are inserted, and needs no index or
 * worker.  build/expiry.c sees to a server on which no holds are written.
 */
void
nc_holds_sweep(const NcHolds *holds)
{
	Relation table;
	BlockNumber blocks;

	if (pg_prng_uint32(&pg_global_prng_state) % SWEEP_INTERVAL != 0)
		return;

	table = table_open(holds->table, RowExclusiveLock);
	blocks = RelationGetNumberOfBlocks(table);
	if (blocks > 0)
		sweep_page(table, pg_prng_uint32(&pg_global_prng_state) % blocks);
	table_close(table, NoLock);
}

/* Returns the holder of a row of release 1.1 as it is stored today. */
static NcHolder
salted_holder(NcHoldKind kind, NcHolder holder, const NcSalt *salt)
{
	return kind == NC_IN_USE ? holder_for_salt(salt) :
							   nc_holder_add_salt(holder, salt);
}

/* Converts a row of a dump of release 1.1, which has no layout. */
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
			decode_key(nc_name_of_text(DatumGetTextPP(values[KEY]))));
	values[LAYOUT] = Int64GetDatum(NC_LAYOUT_UNKNOWN);
	nulls[LAYOUT] = false;
	return heap_form_tuple(desc, values, nulls);
}

/* Converts a namespace's rows in the update from 1.1.  Pin the cache. */
void
nc_holds_add_salt(Oid table, const char *ns)
{
	NcSalt salt = nc_salt_generate();
	NcHolds holds;
	Search search;
	ListCell *cell;

	nc_holds_load(&holds, table, ns, &salt);
	search = search_namespace(&holds);
	foreach(cell, find_rows(&holds, &search))
	{
		NcHold *hold = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		hold->holder = salted_holder(hold->kind, hold->holder, &salt);
		if (nc_hold_delete(&holds, hold) &&
			hold->expires_at > GetCurrentTimestamp())
			nc_hold_insert(&holds, hold);
	}
}
