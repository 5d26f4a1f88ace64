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

/* Each source needs a note, so we follow at most this many on one table. */
#define MAX_NOTES 8

/*
 * What a DELETE leaves for the INSERT.  A BEFORE trigger can cancel the INSERT,
 * so a note is valid only within its command.
 */
typedef struct Note
{
	Oid trigger; /* the source's; invalid once the note is used */
	TransactionId subtransaction;
	CommandId command;
	uint64 name; /* the hash of the row's name, or 0 if that is null */
	NcRowMove move;
} Note;

static Note notes[MAX_NOTES];
static unsigned int notes_made;

/* Returns false for a foreign partition, whose rows have no tuple header. */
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

/*
 * Leaves a note of the name and claims of a row that is leaving its partition.
 */
void
nc_row_move_begin(const NcRowTrigger *trigger, const TriggerData *event,
				  List *claims, NcHolder holder, TimestampTz cooling_until)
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
	move->holder = holder;
	move->cooling_until = cooling_until;
	move->nkeys = Min(list_length(claims), NC_MAX_MOVED_KEYS);
	for (int i = 0; i < move->nkeys; i++)
	{
		const NcClaim *claim = list_nth(claims, i);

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

/*
 * If an event is the INSERT that ends a move, returns what the DELETE passed
 * on, and invalidates the note.  Otherwise returns NULL.
 */
const NcRowMove *
nc_row_move_end(const NcRowTrigger *trigger, const TriggerData *event)
{
	Note *note = TRIGGER_FIRED_BY_INSERT(event->tg_event) ?
					 find_note(trigger, event) :
					 NULL;

	if (note == NULL)
		return NULL;
	note->trigger = InvalidOid;
	return memcpy(palloc(sizeof(NcRowMove)), &note->move, sizeof(NcRowMove));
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
 * Leaves a note for the DELETE of a move, or invalidates the note for the
 * INSERT.  This is for a namespace that has only rules and lists.  Such a note
 * has no claims, and serves only nc_row_moved_with_name().
 */
void
nc_follow_row_move(const NcRowTrigger *trigger, const TriggerData *event)
{
	if (nc_row_is_leaving(event))
		nc_row_move_begin(trigger, event, NIL, (NcHolder){false}, 0);
	else
		nc_row_move_end(trigger, event);
}
