/*
 * add_row.c
 *		Telling the filters, here and on standbys, about a row.
 *
 * Every new row version is announced, even if its name has not changed: an
 * UPDATE can move a row from ahead of a rebuild's scan to behind it.  A writer
 * that cannot hash a row announces that instead, which discards the filters.
 * Either way the write goes on.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "storage/lock.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "shmem/remove_at_commit.h"
#include "shmem/wal.h"
#include "watch/add_row.h"
#include "watch/schedule.h"

typedef enum Hashing
{
	HASHED,
	NO_NAME,
	FAILED
} Hashing;

static NcRowTrigger
resolve_target(Oid trigger, Relation table)
{
	NcSource *source = nc_source_get(trigger);
	NcRowTrigger target = {trigger, source};

	if (source != NULL && AttributeNumberIsValid(source->column.attnum))
		target.column = (AttrNumber) attnameAttNum(
			table, NameStr(source->definition.column), false);
	if (source != NULL && source->key != NULL)
		target.can_hash = nc_key_map_inputs(source->key, table, &target.map);
	return target;
}

NcRowTrigger *
nc_row_trigger_get(const TriggerData *event)
{
	static uint64 epoch;
	static HTAB *targets;
	static NcRowTrigger *last;
	Oid trigger = event->tg_trigger->tgoid;

	if (nc_cache_refresh() != epoch)
	{
		targets = nc_cache_create_table("namecheck targets", sizeof(Oid),
										sizeof(NcRowTrigger));
		last = NULL;
		epoch = nc_cache_epoch;
	}

	if (last == NULL || last->trigger != trigger)
		last = hash_search(targets, &trigger, HASH_FIND, NULL);
	if (last == NULL)
	{
		NcRowTrigger target = resolve_target(trigger, event->tg_relation);

		last = hash_search(targets, &trigger, HASH_ENTER, NULL);
		*last = target;
	}
	return last;
}

/*
 * A user's function that has just worked for the index can still fail for us,
 * with another user and another search_path.  Only a cancel is passed on.
 */
static Hashing
hash_in_subtransaction(NcKey *key, const NcValues *inputs, uint64 *hash)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile Hashing result = FAILED;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		Hashing hashing = nc_key_hash_row(key, inputs, hash) ? HASHED : NO_NAME;

		ReleaseCurrentSubTransaction();
		result = hashing;
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(memory);
		CurrentResourceOwner = owner;
		if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
			ReThrowError(error);
	}
	PG_END_TRY();

	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	return result;
}

static Hashing
hash_row(NcRowTrigger *target, TupleTableSlot *row, uint64 *hash)
{
	NcKey *key = target->source->key;
	NcValues inputs;
	Hashing result;

	if (!target->can_hash)
		return FAILED;

	nc_key_read_slot(key, &target->map, row, &inputs);

	if (nc_key_hash_quickly(key, &inputs, hash))
		return HASHED;

	/* Compiling can fail too, if the owner may not call a built-in function. */
	if (!key->runs_user_code && key->context != NULL)
		return nc_key_hash_row(key, &inputs, hash) ? HASHED : NO_NAME;

	/* The filter is lost already; a bulk load need not fail row by row. */
	if (target->failed_in == GetCurrentStatementStartTimestamp())
		return FAILED;
	result = hash_in_subtransaction(key, &inputs, hash);
	if (result == FAILED)
		target->failed_in = GetCurrentStatementStartTimestamp();
	return result;
}

static void
announce_row(NcRowTrigger *target, Relation table, TupleTableSlot *row,
			 bool inserted)
{
	NcSource *source = target->source;
	uint64 hash = 0;
	Hashing hashing = hash_row(target, row, &hash);
	uint64 signature =
		hashing == FAILED ? NC_NO_SIGNATURE : source->key->signature;
	int count = hashing == HASHED ? 1 : 0;

	/* Even with no name: a generation of another key may see one there. */
	if (RelationIsPermanent(table))
		nc_wal_add_hash(source->handle.source, signature,
						count > 0 ? &hash : NULL);
	if (nc_slot_add_hashes(&source->handle, signature, &hash, count, inserted))
		nc_schedule_for_writer(source);
}

/*
 * The generation must be one that we trust.  Another may never have counted
 * this row, and yet be trusted again: after ATTACH and then DETACH PARTITION,
 * the stamp is what it was before.
 */
static void
release_row(NcRowTrigger *target, TupleTableSlot *row)
{
	NcSource *source = target->source;
	NcGenerationCopy view;
	uint64 hash;

	nc_generation_fetch(&source->handle, &view);
	if (view.generation.counting &&
		nc_source_trusts(source, &view.generation) &&
		hash_row(target, row, &hash) == HASHED)
		nc_remove_at_commit(source->handle, view.generation.id, hash);
}

/* For an AFTER ROW event, of a target that has a source. */
void
nc_add_row(NcRowTrigger *target, const TriggerData *event)
{
	if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
	{
		announce_row(target, event->tg_relation, event->tg_trigslot, true);
		return;
	}

	if (TRIGGER_FIRED_BY_UPDATE(event->tg_event))
		announce_row(target, event->tg_relation, event->tg_newslot, false);
	if (target->source->definition.counting)
		release_row(target, event->tg_trigslot);
}

static bool
is_open_for_writing(Oid table)
{
	Relation relation;
	LOCKTAG tag;
	bool open;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	if (!nc_lock_held_by_me(&tag, RowExclusiveLock))
		return false;

	relation = try_table_open(table, NoLock);
	if (relation == NULL)
		return false;
	open = relation->rd_refcnt > 1;
	table_close(relation, NoLock);
	return open;
}

/*
 * May a statement that we are inside of have written rows that are still to be
 * announced?  A BEFORE trigger that picks a free name for each row must see
 * them.
 */
bool
nc_source_is_being_written(NcSource *source)
{
	ListCell *cell;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;
	foreach(cell, nc_source_survey(source)->leaves)
	{
		if (is_open_for_writing(lfirst_oid(cell)))
			return true;
	}
	return false;
}
