/*
 * reserved_key.h
 *		Names that a source's index would not tell from a reserved one.
 */
#ifndef NC_RESERVED_KEY_H
#define NC_RESERVED_KEY_H

#include "policy/reserved.h"

extern const char *nc_reservations_match_key(NcReservations *reservations,
											 NcSource *source, NcName name);

#endif
