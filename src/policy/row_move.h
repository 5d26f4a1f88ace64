/*
 * row_move.h
 *		Following a row that an UPDATE moves to another partition.
 */
#ifndef NC_ROW_MOVE_H
#define NC_ROW_MOVE_H

#include "commands/trigger.h"

#include "policy/claims.h"
#include "watch/add_row.h"

/* Keys beyond these count as new to the row. */
#define NC_MAX_MOVED_KEYS 64

/* What a row was in the partition that it has left. */
typedef struct NcRowMove
{
	NcHolder row;	 /* set only where cool-downs can matter */
	uint64 caseless; /* see nc_caseless_hash() */
	int nkeys;
	Oid sources[NC_MAX_MOVED_KEYS]; /* the trigger of each key's source */
	uint64 keys[NC_MAX_MOVED_KEYS];
} NcRowMove;

extern uint64 nc_caseless_hash(const NcClaims *claims);
extern bool nc_row_is_leaving(const TriggerData *event);
extern void nc_row_move_begin(const NcRowTrigger *trigger,
							  const TriggerData *event, const NcClaims *claims,
							  NcHolder row);
extern bool nc_row_move_end(const NcRowTrigger *trigger,
							const TriggerData *event, NcRowMove *move);
extern bool nc_row_moved_with_name(const NcRowTrigger *trigger,
								   const TriggerData *event, NcName name);
extern bool nc_row_move_has(const NcRowMove *move, const NcClaim *claim);

/* Fetches the name of a row, which may be NULL.  False if it has none. */
static inline bool
nc_row_trigger_name(const NcRowTrigger *trigger, TupleTableSlot *row,
					NcName *name)
{
	bool isnull = true;
	Datum value = row != NULL && AttributeNumberIsValid(trigger->column) ?
					  slot_getattr(row, trigger->column, &isnull) :
					  0;

	if (!isnull)
		*name = nc_column_name(&trigger->source->column, value);
	return !isnull;
}

#endif
