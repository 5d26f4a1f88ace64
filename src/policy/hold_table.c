/*
 * hold_table.c
 *		The rows of namecheck_hold: holds, cool-downs and grants.
 *
 * Any role must be able to dump the table, so it has hashes in place of names
 * and holders.  It is a source like any other, whose filter spares a free name
 * the lookup.
 *
 * Holds come at the rate of sign-ups.  So rows are written as a catalog's are,
 * with no executor, no trigger and no change of identity, and only the first in
 * a namespace invalidates anything.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/row_state.h"
#include "policy/changes.h"
#include "policy/hold_table.h"
#include "policy/tables.h"
#include "watch/add_row.h"
#include "watch/ask_filter.h"

#define KEY_DIGITS 16

/* One write in so many sweeps a page, which has some 70 rows. */
#define SWEEP_INTERVAL 8

/* The columns, counted from 0. */
enum
{
	NAMESPACE,
	KEY = NC_HOLD_KEY_COLUMN - 1,
	KIND,
	SCOPE,
	HOLDER,
	EXPIRES_AT,
	PATTERN
};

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
spell_key(uint64 key, char *digits)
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
		cstring_to_text_with_len(spell_key(key, digits).bytes, KEY_DIGITS));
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

/* Reads a row that is not dead.  NULL if it is another namespace's. */
static NcHold *
read_hold(const NcHolds *holds, TupleTableSlot *row)
{
	NcHold *hold;
	NcName key;
	NcName holder;

	slot_getallattrs(row);
	if (!nc_name_equal(text_at(row, NAMESPACE), nc_name_of_string(holds->ns)))
		return NULL;

	key = text_at(row, KEY);
	holder = text_at(row, HOLDER);
	hold = palloc0(sizeof(NcHold));
	hold->kind = DatumGetChar(row->tts_values[KIND]);
	hold->key = strtou64(pnstrdup(key.bytes, key.length), NULL, 16);
	hold->scope = DatumGetUInt64(row->tts_values[SCOPE]);
	hold->holder.is_somebody = holder.length == NC_HOLDER_BYTES;
	memcpy(hold->holder.hash, holder.bytes,
		   Min(holder.length, NC_HOLDER_BYTES));
	hold->expires_at = row->tts_isnull[EXPIRES_AT] ?
						   DT_NOEND :
						   DatumGetTimestampTz(row->tts_values[EXPIRES_AT]);
	if (!row->tts_isnull[PATTERN])
		hold->pattern = TextDatumGetCString(row->tts_values[PATTERN]);
	hold->place = row->tts_tid;
	return hold;
}

/*
 * Lists the namespace's rows that match a scan key, and are live or pending.
 * *dead gets a hash of the places of those that are dead, or 0 for none.
 */
static List *
scan_once(const NcHolds *holds, Relation table, Oid index, ScanKeyData key,
		  uint64 *dead)
{
	SysScanDesc scan = systable_beginscan(table, index, OidIsValid(index),
										  SnapshotAny, 1, &key);
	List *found = NIL;
	HeapTuple tuple;

	*dead = 0;
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Buffer buffer = ((BufferHeapTupleTableSlot *) scan->slot)->buffer;
		TransactionId pending;
		NcRowState state;
		NcHold *hold;

		/* In this order, so that a commit in between is seen by one of them. */
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		pending = nc_row_pending_transaction(tuple->t_data);
		state = nc_row_state(tuple->t_data);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

		if (state == NC_ROW_DEAD)
			*dead += nc_hash(&tuple->t_self, sizeof(ItemPointerData));
		else if ((state == NC_ROW_LIVE || TransactionIdIsValid(pending)) &&
				 (hold = read_hold(holds, scan->slot)) != NULL)
		{
			hold->is_live = state == NC_ROW_LIVE;
			hold->pending = pending;
			found = lappend(found, hold);
		}
		CHECK_FOR_INTERRUPTS();
	}
	systable_endscan(scan);
	return found;
}

/*
 * The same, for a value of one column.  A renewal can commit between our
 * reading the index and the heap; then we would see the old row dead, and not
 * the new one at all.  So we scan until the dead rows are the same twice.
 */
static List *
find_rows(const NcHolds *holds, int column, const char *index_name,
		  RegProcedure equals, Datum value)
{
	Relation table = try_table_open(holds->table, AccessShareLock);
	uint64 dead = 0;
	uint64 before;
	ScanKeyData key;
	List *found;
	Oid index;

	if (table == NULL)
		return NIL;

	index = nc_table_index(table, index_name);
	ScanKeyInit(&key, (AttrNumber) (column + 1), BTEqualStrategyNumber, equals,
				value);
	do
	{
		before = dead;
		found = scan_once(holds, table, index, key, &dead);
	} while (dead != before);

	/* A writer may delete a holder's rows by place, which a rewrite changes. */
	table_close(table, column == HOLDER && found != NIL && !XactReadOnly ?
						   NoLock :
						   AccessShareLock);
	return found;
}

/* Lists the rows for a key that are live or pending, expired ones too. */
List *
nc_holds_with_key(const NcHolds *holds, uint64 key)
{
	return find_rows(holds, KEY, NC_HOLDS_TABLE "_key", F_TEXTEQ,
					 key_datum(key));
}

/* Likewise, a holder's. */
List *
nc_holds_of(const NcHolds *holds, const NcHolder *holder)
{
	if (!holds->any || !holder->is_somebody)
		return NIL;
	return find_rows(holds, HOLDER, NC_HOLDS_TABLE "_holder", F_BYTEAEQ,
					 holder_datum(holder));
}

/* The key of a namespace's NC_IN_USE rows. */
static uint64
in_use_key(const NcHolds *holds)
{
	return holds->ns_hash;
}

/* Is this one of them?  Sessions cache no other kind. */
bool
nc_hold_row_marks_use(Relation table, HeapTuple row)
{
	bool isnull;
	Datum kind = heap_getattr(row, KIND + 1, RelationGetDescr(table), &isnull);

	return !isnull && DatumGetChar(kind) == NC_IN_USE;
}

/* Finds out whether a namespace uses holds.  "ns" must outlast *holds. */
void
nc_holds_load(NcHolds *holds, Oid table, const char *ns)
{
	ListCell *cell;

	*holds = (NcHolds){ns, nc_hash(ns, strlen(ns)), table};
	if (!OidIsValid(table))
		return;

	foreach(cell, nc_holds_with_key(holds, in_use_key(holds)))
	{
		holds->any = true;
		holds->announced |= ((NcHold *) lfirst(cell))->is_live;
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

/* Might there be a row for this key, committed or not? */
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

/* Puts a row in the heap, the indexes and the filter. */
static void
insert_row(const NcHolds *holds, Relation table, NcSource *source, NcHold *hold)
{
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
	CatalogIndexState indexes = open_indexes(table);
	char digits[KEY_DIGITS];
	HeapTuple tuple;

	memset(nulls, true, RelationGetNumberOfAttributes(table));
	nulls[NAMESPACE] = nulls[KEY] = nulls[KIND] = nulls[SCOPE] = false;
	values[NAMESPACE] = CStringGetTextDatum(holds->ns);
	values[KEY] = key_datum(hold->key);
	values[KIND] = CharGetDatum((char) hold->kind);
	values[SCOPE] = UInt64GetDatum(hold->scope);
	nulls[HOLDER] = !hold->holder.is_somebody;
	values[HOLDER] = holder_datum(&hold->holder);
	nulls[EXPIRES_AT] = hold->expires_at == DT_NOEND;
	values[EXPIRES_AT] = TimestampTzGetDatum(hold->expires_at);
	nulls[PATTERN] = hold->pattern == NULL;
	values[PATTERN] = nulls[PATTERN] ? 0 : CStringGetTextDatum(hold->pattern);

	tuple = heap_form_tuple(RelationGetDescr(table), values, nulls);
	CatalogTupleInsertWithInfo(table, tuple, indexes);
	CatalogCloseIndexes(indexes);
	hold->place = tuple->t_self;
	if (source != NULL)
		nc_source_add_name(source, table, holds->ns,
						   spell_key(hold->key, digits));
}

/*
 * Inserts a row, and sets its place.  The cache must be pinned.
 *
 * Where a namespace has no holds, writers do not look for any.  So the first
 * tells all sessions at once, before it looks for writers itself.  A row that
 * is never deleted tells those that load the namespace later.
 */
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

	if (!holds->announced)
	{
		insert_row(
			holds, table, nc_holds_source(holds),
			&(NcHold){NC_IN_USE, in_use_key(holds), .expires_at = DT_NOEND});
		nc_change_send_now(nc_name_of_string(holds->ns), NC_SETTINGS_CHANGED);
		holds->any = holds->announced = true;
	}
	insert_row(holds, table, nc_holds_source(holds), hold);
	table_close(table, NoLock);

	/* Or this command could not delete the row again. */
	CommandCounterIncrement();
}

static bool
delete_row(Relation table, ItemPointerData place)
{
	TM_FailureData failure;

	return table_tuple_delete(table, &place, GetCurrentCommandId(true),
							  SnapshotAny, InvalidSnapshot, false, &failure,
							  false) == TM_Ok;
}

/* Deletes a live row, without waiting.  False if another got there first. */
bool
nc_hold_delete(const NcHolds *holds, const NcHold *hold)
{
	Relation table = table_open(holds->table, RowExclusiveLock);
	bool deleted = delete_row(table, hold->place);

	table_close(table, NoLock);
	return deleted;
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
			delete_row(table, row->tts_tid);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
}

/*
 * Now and then deletes the expired rows, of any namespace, on a page chosen at
 * random.  That looks at rows much faster than they come, and needs no index.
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
