/*
 * taken.h
 *		The exact answer for one source: would its indexes refuse a new row?
 */
#ifndef NC_TAKEN_H
#define NC_TAKEN_H

#include "key/index_lookup.h"
#include "watch/source.h"

extern List *nc_source_other_keys(NcSource *source);
extern bool nc_source_key_covers_all(NcSource *source);
extern void nc_source_require_exact(NcSource *source);
extern void nc_source_require_hold_key(NcSource *source);
extern NcLookup nc_source_look_up(NcSource *source, List *row,
								  List *present_row, bool filter_says_free);

#endif
