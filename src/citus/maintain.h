/*
 * maintain.h
 *		namecheck_rebuild() and namecheck_verify() for all shards.
 */
#ifndef NC_CITUS_MAINTAIN_H
#define NC_CITUS_MAINTAIN_H

#include "citus/request.h"
#include "policy/namespace.h"

extern bool nc_citus_maintain(NcNamespace *ns, const NcSizing *requested,
							  int64 *names);
extern NcHandler nc_serve_maintain;

#endif
