/*
 * maintain.h
 *		namecheck_rebuild() and namecheck_verify() for all shards.
 */
#ifndef NC_CITUS_MAINTAIN_H
#define NC_CITUS_MAINTAIN_H

#include "fmgr.h"

extern int64 nc_citus_maintain(FunctionCallInfo fcinfo, bool verify);

#endif
