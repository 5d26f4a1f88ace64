/*
 * written_row.h
 *		What a write means for holds, cool-downs and other tables.
 */
#ifndef NC_WRITTEN_ROW_H
#define NC_WRITTEN_ROW_H

#include "policy/row_move.h"

extern NcVerdict nc_settle_write(NcNamespace *ns, const NcRowTrigger *trigger,
								 const TriggerData *event, NcVerdict so_far,
								 bool enforce, bool *takes_key);
extern bool nc_changes_a_string(const TriggerData *event);
extern bool nc_changes_a_scope(const NcNamespace *ns, const TriggerData *event);
extern void nc_follow_primary_key(NcNamespace *ns, const NcRowTrigger *trigger,
								  const TriggerData *event);

#endif
