/*
 * verdict_bytes.h
 *		A verdict as one node sends it to another.
 */
#ifndef NC_CITUS_VERDICT_BYTES_H
#define NC_CITUS_VERDICT_BYTES_H

#include "policy/reason.h"

extern Datum nc_verdict_to_bytes(const NcVerdict *verdict);
extern NcVerdict nc_verdict_from_bytes(Datum value);

#endif
