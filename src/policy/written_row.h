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

#endif
