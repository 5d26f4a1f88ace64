/*
 * status.h
 *		The view namecheck_status.
 */
#ifndef NC_STATUS_H
#define NC_STATUS_H

#include "watch/source.h"

extern Datum nc_status_rows(FunctionCallInfo fcinfo, bool of_shards);
extern NcErrorText nc_explain_small_filter(const NcSlotCopy *slot);

#endif
