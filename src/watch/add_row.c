/*
 * add_row.c
 *		Adding a newly written tuple to the filters, here and on standbys.
 *
 * The new version of an updated row is added even if its name is unchanged,
 * because an UPDATE can move a row from a page that a build has yet to scan to
 * one that it has passed.  Only a version that stays on the same page can be
 * skipped, or "passed over"; see "Updates" in src/README.md.
 *
 * A writer that cannot compute a tuple's hash discards the filters instead.
 * Either way the write succeeds.
 */
#include "postgres.h"

#include "parser/parse_relation.h"
#include "utils/datum.h"

#include "watch/watch.h"

typedef enum HashResult
{
	HASHED,
	NO_NAME, /* the index leaves the row out */
	FAILED
} HashResult;

/* Cache loader: follows a partition's cloned trigger up to the source's own. */
static void *
load_row_trigger(NcCacheEntry *entry, const void *key)
{
	NcRowTrigger *result = palloc0(sizeof(NcRowTrigger));
	NcTrigger *trigger = nc_trigger_fetch(*(const Oid *) key);

	result->oid = *(const Oid *) key;
	if (trigger != NULL)
		nc_cache_depend_on(entry, trigger->table);
	else
		nc_cache_keep_briefly(entry);

	trigger = nc_trigger_topmost(trigger);
	result->source_trigger = trigger != NULL ? trigger->oid : InvalidOid;
	return result;
}

static NcCache row_triggers = {"namecheck row triggers", sizeof(Oid),
							   load_row_trigger};

/*
 * Finds the attribute numbers of source->key_columns in this table or
 * partition.  Returns their count, or 0 if any is missing.
 */
static int
map_key_columns(NcRowTrigger *trigger, Relation table)
{
	List *names = trigger->source->key_columns;
	int count = 0;

	for (; count < Min(list_length(names), NC_MAX_INPUTS); count++)
	{
		int attnum =
			attnameAttNum(table, strVal(list_nth(names, count)), false);

		if (attnum == InvalidAttrNumber)
			break;
		trigger->key_columns[count] = (AttrNumber) attnum;
	}
	return count == list_length(names) ? count : 0;
}

/* Finds a trigger's source, and maps the source's columns to this table's. */
static void
resolve(NcRowTrigger *trigger, Relation table)
{
	uint64 version = nc_cache_version;
	NcSource *source = nc_source_get(trigger->source_trigger);

	trigger->source = source;
	trigger->column = InvalidAttrNumber;
	if (source != NULL && AttributeNumberIsValid(source->column.attnum))
		trigger->column = (AttrNumber) attnameAttNum(
			table, NameStr(source->definition.column), false);
	trigger->is_mapped =
		source != NULL && source->hold_key != NULL &&
		nc_key_map_inputs(source->hold_key, table, &trigger->map);
	trigger->nkey_columns = trigger->is_mapped && source->key != NULL ?
								map_key_columns(trigger, table) :
								0;
	trigger->resolved_at = version;
}

/* Refreshes the cache, and returns its entry for the trigger that fired. */
NcRowTrigger *
nc_row_trigger_get(const TriggerData *event)
{
	static NcRowTrigger *last;
	static uint64 last_at;
	Oid oid = event->tg_trigger->tgoid;

	nc_cache_refresh();
	if (last == NULL || last_at != nc_cache_version || last->oid != oid)
	{
		uint64 version = nc_cache_version;

		last_at = 0;
		last = nc_cache_get(&row_triggers, &oid);
		if (last->resolved_at != nc_cache_version)
			resolve(last, event->tg_relation);
		last_at = version;
	}
	return last;
}

/*
 * Evaluates a key in a subtransaction.  On an error, logs it and returns false.
 * A user's function that has just succeeded for the index can still fail here,
 * since we may run it as another role.
 */
static bool
hash_or_log(NcRowTrigger *trigger, NcEvaluation *call)
{
	ErrorData *error;

	/*
	 * If the key has failed earlier in this statement, the filter is discarded
	 * already.  Do not log an error for each row of a bulk load.
	 */
	if (trigger->failed_in == GetCurrentStatementStartTimestamp())
		return false;

	error = nc_try(nc_run_evaluation, call);
	if (error == NULL)
		return true;

	trigger->failed_in = GetCurrentStatementStartTimestamp();
	ereport(
		LOG,
		(errcode(error->sqlerrcode),
		 errmsg("namecheck could not compute the key of index %s: %s",
				nc_relation_name(call->key->index), error->message),
		 errdetail("The write goes on, and the filter is discarded."),
		 errhint(
			 "For the filter, the key's functions run as the writer or else as the table's owner.")));
	return false;
}

/* Computes the hash of a tuple's key, by the cheapest means that is safe. */
static HashResult
hash_row(NcRowTrigger *trigger, TupleTableSlot *row, uint64 *hash)
{
	NcKey *key = trigger->source->key;
	NcEvaluation call;
	NcValues inputs;

	if (!trigger->is_mapped || key == NULL)
		return FAILED;

	nc_key_read_slot(key, &trigger->map, row, &inputs);
	if (nc_hash_row_by_shortcut(key, &inputs, hash))
	{
		*hash = nc_hash_in_scope(key, *hash, &inputs);
		return HASHED;
	}

	/*
	 * A compiled plain key needs no subtransaction.  It runs no user's code,
	 * and has already succeeded on this tuple for the index.
	 */
	call = (NcEvaluation){key, &inputs, NC_ALL_INPUTS, .hash = hash};
	if (nc_key_is_ready(key))
		nc_run_evaluation(&call);
	else if (!hash_or_log(trigger, &call))
		return FAILED;
	return call.has_key ? HASHED : NO_NAME;
}

/*
 * Writes a tuple's hash to the WAL, and adds it to the generations.  If
 * "result" is FAILED, the generations are discarded instead.  "ns" is the
 * namespace of a tuple in one of our own tables, and is otherwise unused.
 */
static void
add_hash(NcSource *source, Relation table, HashResult result, uint64 hash,
		 NcWrite write, NcName ns)
{
	uint64 signature =
		result == FAILED ? NC_NO_SIGNATURE : source->key->signature;
	uint64 hashes[2];
	int count = 0;

	if (result == HASHED && source->is_tagged)
	{
		hashes[count++] = nc_ring_tag(ns);
		write = NC_TAGGED;
	}
	if (result == HASHED)
		hashes[count++] = hash;

	/*
	 * Make these calls even with no hash, for a tuple that the index omits.
	 * They discard any generation built for another key, which might need the
	 * tuple.
	 */
	if (RelationIsPermanent(table))
		nc_wal_add_hashes(source->slot.source, signature, hashes, count, write);
	if (nc_slot_add_hashes(&source->slot, signature, hashes, count, write))
		nc_schedule_for_write(source);
}

/* Returns the namespace of a tuple of the table of holds or of reservations. */
static NcName
namespace_of_row(TupleTableSlot *row)
{
	bool isnull;
	Datum ns = slot_getattr(row, NC_NAMESPACE_COLUMN, &isnull);

	if (isnull ||
		TupleDescAttr(row->tts_tupleDescriptor, NC_NAMESPACE_COLUMN - 1)
				->atttypid != TEXTOID)
		return (NcName){""};
	return nc_name_of_text(DatumGetTextPP(ns));
}

static void
add_row(NcRowTrigger *trigger, Relation table, TupleTableSlot *row,
		NcWrite write)
{
	NcSource *source = trigger->source;
	uint64 hash = 0;
	HashResult result = hash_row(trigger, row, &hash);

	add_hash(source, table, result, hash, write,
			 source->is_tagged ? namespace_of_row(row) : (NcName){""});
}

/* Does the trigger's work for a tuple that we inserted without the executor. */
void
nc_source_add_name(NcSource *source, Relation table, const char *ns,
				   NcName name)
{
	uint64 hash = 0;
	bool hashed = source->key != NULL && source->key->nparts == 1 &&
				  nc_hash_by_shortcut(source->key, name, &hash);

	add_hash(source, table, hashed ? HASHED : FAILED, hash, NC_INSERTED,
			 nc_name_of_string(ns));
}

/*
 * Queues an old tuple's hash for removal from a counting filter at commit.
 *
 * We do so only if the generation is trusted now.  For example, a generation
 * has not counted the rows of a partition that was attached after its build.
 * DETACH PARTITION restores the old table stamp, so the generation is trusted
 * again, and its counters would be too low if we had removed those rows.
 */
static void
remove_row(NcRowTrigger *trigger, TupleTableSlot *row)
{
	NcSource *source = trigger->source;
	NcGenerationCopy live;
	uint64 hash;

	nc_generation_fetch(&source->slot, &live);
	if (live.generation.counting &&
		nc_source_trusts(source, &live.generation) &&
		hash_row(trigger, row, &hash) == HASHED)
		nc_remove_at_commit(source->slot, live.generation.id, hash);
}

/* Tells the mirrors, if there are any, that an old tuple's name may be free. */
static void
free_row(NcRowTrigger *trigger, TupleTableSlot *row)
{
	NcSource *source = trigger->source;
	HashResult result;
	uint64 hash;

	if (source->is_tagged || source->definition.of_skeletons ||
		source->definition.shard != 0 || nc_ring_id(&source->slot) == 0)
		return;
	result = hash_row(trigger, row, &hash);
	nc_ring_note_freed(&source->slot,
					   result == FAILED ? NC_NO_SIGNATURE :
										  source->key->signature,
					   &hash, result == HASHED ? 1 : 0);
}

/*
 * True if an UPDATE has left the given columns binary equal.  Sets *toasted if
 * one of the unchanged values is toasted.
 */
static bool
keeps_columns(const TriggerData *event, const AttrNumber *attnums, int count,
			  bool *toasted)
{
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(RelationGetDescr(event->tg_relation), attnums[i] - 1);
		bool was_null;
		bool is_null;
		Datum old = slot_getattr(event->tg_trigslot, attnums[i], &was_null);
		Datum new = slot_getattr(event->tg_newslot, attnums[i], &is_null);

		if (was_null != is_null ||
			(!is_null &&
			 !datumIsEqual(old, new, column->attbyval, column->attlen)))
			return false;
		*toasted |= !is_null && column->attlen == -1 && nc_is_toasted(new);
	}
	return true;
}

/*
 * True if the new tuple is on the old one's page and no column of any key has
 * changed or is toasted, so that the tuple need not be added.
 */
static bool
can_pass_over(const NcRowTrigger *trigger, const TriggerData *event)
{
	bool toasted = false;

	return trigger->nkey_columns > 0 &&
		   ItemPointerGetBlockNumberNoCheck(&event->tg_trigslot->tts_tid) ==
			   ItemPointerGetBlockNumberNoCheck(&event->tg_newslot->tts_tid) &&
		   keeps_columns(event, trigger->key_columns, trigger->nkey_columns,
						 &toasted) &&
		   !toasted;
}

/*
 * Handles an UPDATE whose new tuple need not be added.  Any generation that was
 * built for another key must still be discarded: its index may read columns
 * that we did not compare, and it would be trusted again if that index came
 * back.
 *
 * On this server, a transaction can create an index, build a generation for it
 * and abort at any time, so every UPDATE looks for such a generation.  A
 * standby builds only for committed indexes, so it is enough to log the key
 * signature once each time the source is loaded.
 */
static void
pass_over(NcSource *source, Relation table)
{
	if (unlikely(!source->signature_logged) && RelationIsPermanent(table))
	{
		nc_wal_log_signature(source->slot.source, source->key->signature);
		source->signature_logged = true;
	}
	if (nc_slot_add_hashes(&source->slot, source->key->signature, NULL, 0,
						   NC_MOVED))
		nc_schedule_for_write(source);
}

/* Classifies an UPDATE: NC_MOVED if the key's inputs are unchanged. */
static NcWrite
kind_of_update(const NcRowTrigger *trigger, const TriggerData *event)
{
	const NcKey *key = trigger->source->key;
	bool toasted = false;

	return key != NULL && trigger->is_mapped &&
				   keeps_columns(event, trigger->map.attnums, key->ninputs,
								 &toasted) ?
			   NC_MOVED :
			   NC_CHANGED;
}

/*
 * Updates the filters for an AFTER ROW event of a source's trigger.  Returns
 * false for an UPDATE that is known not to have changed the key.
 */
bool
nc_add_row(NcRowTrigger *trigger, const TriggerData *event)
{
	NcWrite write = NC_CHANGED;

	if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
	{
		add_row(trigger, event->tg_relation, event->tg_trigslot, NC_INSERTED);
		return true;
	}

	if (TRIGGER_FIRED_BY_UPDATE(event->tg_event))
	{
		if (can_pass_over(trigger, event))
		{
			pass_over(trigger->source, event->tg_relation);
			return false;
		}
		write = kind_of_update(trigger, event);
		add_row(trigger, event->tg_relation, event->tg_newslot, write);
	}
	if (write != NC_MOVED)
		free_row(trigger, event->tg_trigslot);
	if (trigger->source->definition.counting)
		remove_row(trigger, event->tg_trigslot);
	return write != NC_MOVED;
}
