/*
 * rival_rows.h
 *		Looking for a row that has a name, even if it is not committed yet.
 */
#ifndef NC_RIVAL_ROWS_H
#define NC_RIVAL_ROWS_H

#include "policy/race.h"
#include "watch/source.h"

extern NcRival nc_rival_row(NcSource *known, NcName name, List *scope_row,
							bool has_our_row, bool was_held);
extern List *nc_rows_with_name(NcSource *known, NcName name, List *scope_row);

#endif
