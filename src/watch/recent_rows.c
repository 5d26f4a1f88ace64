/*
 * recent_rows.c
 *		Proving that a popular name is taken, without searching its index.
 *
 * Most checks of taken names are for a few popular ones.  So an array in shared
 * memory remembers, for a name's hash, the heap TID where a check last found
 * the name.  Reading that one heap page costs a fraction of an index scan.
 *
 * An element is only a hint.  It counts only if it leads to a live tuple with
 * the same name and scope, and otherwise the index is searched.  So hints need
 * no lock and no invalidation, and may be stale or belong to another table.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"
#include "storage/shmem.h"
#include "storage/smgr.h"
#include "utils/datum.h"

#include "watch/watch.h"

#define HINTS (256 * 1024)

/* A hint packs the top 16 bits of the hash, a block number and an offset. */
#define TAG_SHIFT 48
#define BLOCK_SHIFT 16

static pg_atomic_uint64 *hints;

void
nc_recent_rows_request(void)
{
	RequestAddinShmemSpace(HINTS * sizeof(pg_atomic_uint64));
}

/* Finds or creates the array.  The caller holds AddinShmemInitLock. */
void
nc_recent_rows_attach(void)
{
	bool found;

	hints = ShmemInitStruct("namecheck recent rows",
							HINTS * sizeof(pg_atomic_uint64), &found);
	for (int i = 0; !found && i < HINTS; i++)
		pg_atomic_init_u64(&hints[i], 0);
}

/*
 * True if hints may be used for a source.  We take a live tuple with the same
 * name and scope as proof of a conflict, which is wrong if a partial index
 * omits the tuple.  A serializable transaction must scan the index, to take its
 * predicate locks.
 */
static bool
takes_hints(const NcSource *source)
{
	return hints != NULL && !source->definition.of_skeletons &&
		   list_length(source->chosen) == 1 && source->key->valid &&
		   source->key->nconditions == 0 && !IsolationIsSerializable();
}

/* Makes the hashes of one name differ between sources. */
static uint64
hash_in_source(const NcSource *source, uint64 hash)
{
	return hash ^ nc_hash(&source->slot.source, sizeof(NcSourceId));
}

/* Notes the tuple that a search of the filter's index has just found. */
void
nc_recent_rows_add(const NcSource *source, uint64 hash)
{
	const ItemPointerData *tid = &source->key->last_found;

	if (!takes_hints(source) || !ItemPointerIsValid(tid))
		return;
	hash = hash_in_source(source, hash);
	pg_atomic_write_u64(&hints[hash % HINTS],
						hash >> TAG_SHIFT << TAG_SHIFT |
							(uint64) ItemPointerGetBlockNumber(tid)
								<< BLOCK_SHIFT |
							ItemPointerGetOffsetNumber(tid));
}

/*
 * True if a block exists in a locked table.  The smgr's cached size is a safe
 * lower bound, because a truncation resets it.  The visibility map relies on
 * the same fact.
 */
static bool
has_block(Relation table, BlockNumber block)
{
	BlockNumber cached =
		RelationGetSmgr(table)->smgr_cached_nblocks[MAIN_FORKNUM];

	return (cached != InvalidBlockNumber && block < cached) ||
		   block < RelationGetNumberOfBlocks(table);
}

/* True if two names are equal as bytes, or after the key's lower(). */
static bool
is_same_name(const NcKey *key, NcName stored, NcName name)
{
	NcKeyBuffer buffers[2];

	return nc_name_equal(stored, name) ||
		   (nc_lower_by_table(key->lowering, &stored, &buffers[0]) &&
			nc_lower_by_table(key->lowering, &name, &buffers[1]) &&
			nc_name_equal(stored, name));
}

/* Fetches a column of a tuple.  Returns false if the value is toasted. */
static bool
fetch_input(const NcKeyInput *input, TupleDesc desc, HeapTuple tuple,
			Datum *value, bool *isnull)
{
	*value = heap_getattr(tuple, input->attnum, desc, isnull);
	return *isnull || !input->is_varlena || !nc_is_toasted(*value);
}

/* True if a tuple is known to have this name and scope. */
static bool
has_key(const NcKey *key, TupleDesc desc, HeapTuple tuple, NcName name,
		const NcValues *scope)
{
	Datum value;
	bool isnull;

	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(desc, key->inputs[i].attnum - 1);

		if (!fetch_input(&key->inputs[i], desc, tuple, &value, &isnull) ||
			isnull != scope->nulls[i] ||
			!(isnull || datum_image_eq(value, scope->values[i],
									   column->attbyval, column->attlen)))
			return false;
	}
	return fetch_input(&key->inputs[NC_NAME_INPUT], desc, tuple, &value,
					   &isnull) &&
		   !isnull &&
		   is_same_name(key, nc_name_of_text(DatumGetTextPP(value)), name);
}

/* True if the HOT chain at a TID has a live tuple with this name and scope. */
static bool
leads_to_row(Relation table, ItemPointerData tid, const NcKey *key, NcName name,
			 const NcValues *scope)
{
	HeapTupleData tuple;
	Buffer buffer;
	bool found;

	if (table->rd_rel->relkind != RELKIND_RELATION ||
		table->rd_rel->relam != HEAP_TABLE_AM_OID ||
		!RelationIsPermanent(table) ||
		!has_block(table, ItemPointerGetBlockNumber(&tid)))
		return false;

	buffer = ReadBuffer(table, ItemPointerGetBlockNumber(&tid));
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	found = heap_hot_search_buffer(&tid, table, buffer, SnapshotSelf, &tuple,
								   NULL, true);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	found = found && has_key(key, RelationGetDescr(table), &tuple, name, scope);
	ReleaseBuffer(buffer);
	return found;
}

/*
 * True if a hint proves that a row has the name.  "hash" is from the source's
 * shortcut, and "scope" has the key's other inputs.  The caller must have
 * fetched the source after locking its table.
 */
bool
nc_recent_rows_have(const NcSource *source, uint64 hash, NcName name,
					const NcValues *scope)
{
	ItemPointerData tid;
	Relation table;
	uint64 hint;
	bool found;

	if (!takes_hints(source))
		return false;
	hash = hash_in_source(source, hash);
	hint = pg_atomic_read_u64(&hints[hash % HINTS]);
	ItemPointerSet(&tid, (BlockNumber) (hint >> BLOCK_SHIFT),
				   (OffsetNumber) hint);
	if ((hint ^ hash) >> TAG_SHIFT != 0 || !ItemPointerIsValid(&tid))
		return false;

	table = table_open(source->definition.table, NoLock);
	found = leads_to_row(table, tid, source->key,
						 nc_column_fold(&source->column, name), scope);
	table_close(table, NoLock);
	return found;
}
