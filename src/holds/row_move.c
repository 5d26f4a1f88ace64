/*
 * row_move.c
 *		Following a row that an UPDATE moves to another partition.
 *
 * Such an UPDATE fires our trigger as a DELETE, and then as an INSERT.  The
 * first leaves a note for the second, so that the two count as one rename.
 */
#include "postgres.h"

#include "core/unicode.h"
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

/* Hashes a row's name and scope, whatever the case.  0 if it claims nothing. */
uint64
nc_caseless_hash(const NcCandidate *candidate)
{
	NcName name = candidate->name;

	if (candidate->claims == NIL)
		return 0;
	if (name.length <= NC_MAX_NAME_BYTES)
		name = nc_case_fold(name);
	return nc_hash(name.bytes, name.length) +
		   ((NcClaim *) linitial(candidate->claims))->held.scope;
}

/* A foreign partition's rows have no header to go by. */
static bool
is_stored_here(const TriggerData *event)
{
	return event->tg_relation->rd_rel->relkind == RELKIND_RELATION;
}

/* Is this the DELETE of a move? */
bool
nc_row_is_leaving(const TriggerData *event)
{
	return TRIGGER_FIRED_BY_DELETE(event->tg_event) && is_stored_here(event) &&
		   HeapTupleHeaderIndicatesMovedPartitions(event->tg_trigtuple->t_data);
}

/* Notes what a row that is leaving was. */
void
nc_row_move_begin(const NcRowTrigger *trigger, const TriggerData *event,
				  const NcCandidate *candidate, NcHolder row)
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
	move->caseless = nc_caseless_hash(candidate);
	move->nkeys = Min(list_length(candidate->claims), NC_MAX_MOVED_KEYS);
	for (int i = 0; i < move->nkeys; i++)
	{
		const NcClaim *claim = list_nth(candidate->claims, i);

		move->sources[i] = claim->search.source->definition.trigger;
		move->keys[i] = claim->held.key;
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

		if (note->trigger == trigger->source_trigger && is_stored_here(event) &&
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

/* Did the row have this key before it moved? */
bool
nc_row_move_has(const NcRowMove *move, const NcClaim *claim)
{
	for (int i = 0; i < move->nkeys; i++)
	{
		if (move->sources[i] == claim->search.source->definition.trigger &&
			move->keys[i] == claim->held.key)
			return true;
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
						  (NcHolder){false});
	else if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
		nc_row_move_end(trigger, event, &move);
}
