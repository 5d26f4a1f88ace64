/*
 * written_row.h
 *		What a write means for holds, cool-downs and other tables.
 */
#ifndef NC_WRITTEN_ROW_H
#define NC_WRITTEN_ROW_H

#include "policy/namespace.h"
#include "watch/add_row.h"

extern NcVerdict nc_settle_write(NcNamespace *ns, const NcRowTrigger *trigger,
								 const TriggerData *event, NcVerdict so_far,
								 bool enforce);
extern void nc_follow_primary_key(NcNamespace *ns, const NcRowTrigger *trigger,
								  const TriggerData *event);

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
