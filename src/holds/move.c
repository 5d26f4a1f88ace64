/*
 * move.c
 *		Following a row from one partition to another.
 *
 * An UPDATE that moves a row to another partition fires our trigger as a DELETE
 * and then as an INSERT.  The DELETE leaves a note in backend memory for the
 * INSERT, so that the pair is treated as one UPDATE.
 */
#include "postgres.h"

#include "holds/holds.h"

/* How many sources of one table can follow a row. */
#define MAX_NOTES 8

/* A BEFORE trigger can drop a row midway, so a note is for one command only. */
typedef struct Note
{
	Oid trigger; /* invalid once it is used */
	TransactionId subtransaction;
	CommandId command;
	uint64 name; /* the hash of the row's name, or 0 if that is null */
	NcRowMove move;
} Note;

static Note notes[MAX_NOTES];
static unsigned int notes_made;

/*
 * True for a heap table.  A foreign partition's tuples have no usable header.
 */
bool
nc_is_stored_here(const TriggerData *event)
{
	return event->tg_relation->rd_rel->relkind == RELKIND_RELATION;
}

/* True if this DELETE event is the first half of a move between partitions. */
bool
nc_row_is_leaving(const TriggerData *event)
{
	return TRIGGER_FIRED_BY_DELETE(event->tg_event) &&
		   nc_is_stored_here(event) &&
		   HeapTupleHeaderIndicatesMovedPartitions(event->tg_trigtuple->t_data);
}

/* Records the name and keys of a row that is leaving its partition. */
void
nc_row_move_begin(const NcRowTrigger *trigger, const TriggerData *event,
				  const NcCandidate *candidate, NcHolder row,
				  TimestampTz cooling_until)
{
	Note *note = &notes[notes_made++ % MAX_NOTES];
	NcRowMove *move = &note->move;
	NcName name;

	note->trigger = trigger->source_trigger;
	note->name = nc_row_trigger_name(trigger, event->tg_trigslot, &name) ?
					 nc_hash(name.bytes, name.length) :
					 0;
	note->subtransaction = GetCurrentTransactionId();
	note->command = HeapTupleHeaderGetCmax(event->tg_trigtuple->t_data);
	move->row = row;
	move->cooling_until = cooling_until;
	move->nkeys = Min(list_length(candidate->claims), NC_MAX_MOVED_KEYS);
	for (int i = 0; i < move->nkeys; i++)
	{
		const NcClaim *claim = list_nth(candidate->claims, i);

		move->sources[i] = claim->search.source->definition.trigger;
		move->keys[i] = claim->held.key;
		if (claim->held.like != NULL)
			move->appearance = *nc_likeness_appearance(claim->held.like);
	}
}

/* Returns the latest note if this INSERT is the end of a move, or NULL. */
static Note *
find_note(const NcRowTrigger *trigger, const TriggerData *event)
{
	HeapTupleHeader inserted = event->tg_trigtuple->t_data;

	for (unsigned int age = 1; age <= Min(notes_made, MAX_NOTES); age++)
	{
		Note *note = &notes[(notes_made - age) % MAX_NOTES];

		if (note->trigger == trigger->source_trigger &&
			nc_is_stored_here(event) &&
			note->subtransaction == GetCurrentTransactionId() &&
			note->subtransaction == HeapTupleHeaderGetXmin(inserted) &&
			note->command == HeapTupleHeaderGetCmin(inserted))
			return note;
	}
	return NULL;
}

/* True if this INSERT ends a move, and the row had this name before. */
bool
nc_row_moved_with_name(const NcRowTrigger *trigger, const TriggerData *event,
					   NcName name)
{
	const Note *note = find_note(trigger, event);

	return note != NULL && note->name == nc_hash(name.bytes, name.length);
}

/* If this INSERT ends a move, uses up its note to set *move. */
bool
nc_row_move_end(const NcRowTrigger *trigger, const TriggerData *event,
				NcRowMove *move)
{
	Note *note = find_note(trigger, event);

	if (note == NULL)
		return false;
	note->trigger = InvalidOid;
	*move = note->move;
	return true;
}

/* True if the row had a claim's key before it moved. */
bool
nc_row_move_has(const NcRowMove *move, const NcClaim *claim)
{
	for (int i = 0; i < move->nkeys; i++)
	{
		if (move->sources[i] == claim->search.source->definition.trigger &&
			move->keys[i] == claim->held.key)
			return claim->held.like == NULL ||
				   nc_likeness_is_kept(claim->held.like, &move->appearance);
	}
	return false;
}

/*
 * Makes or uses up the note of a move, in a namespace that has only rules and
 * lists.  There nc_row_moved_with_name() needs no more than the row's name.
 */
void
nc_follow_row_move(const NcRowTrigger *trigger, const TriggerData *event)
{
	NcRowMove move;

	if (nc_row_is_leaving(event))
		nc_row_move_begin(trigger, event, &(NcCandidate){NULL},
						  (NcHolder){false}, 0);
	else if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
		nc_row_move_end(trigger, event, &move);
}
