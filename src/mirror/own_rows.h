/*
 * own_rows.h
 *		One namespace's part of the filters of holds and of reservations.
 */
#ifndef NC_OWN_ROWS_H
#define NC_OWN_ROWS_H

#include "watch/source.h"

extern void nc_copy_bits_of_namespace(NcSource *source, const char *ns,
									  uint64 start, uint64 length, char *bits);
extern int64 nc_keep_hashes_of_namespace(const char *ns, uint64 *entries,
										 int64 count);

#endif
