/*
 * status.h
 *		A sharded table's row in namecheck_status, from those of its shards.
 */
#ifndef NC_CITUS_STATUS_H
#define NC_CITUS_STATUS_H

#include "watch/source.h"

extern void nc_citus_describe_filters(NcSource *source, Datum *gathered,
									  Datum *values, bool *nulls);

#endif
