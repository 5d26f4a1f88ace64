/*
 * maybe.h
 *		username_maybe_taken(), answered by the nodes that have the shards.
 */
#ifndef NC_CITUS_MAYBE_H
#define NC_CITUS_MAYBE_H

#include "citus/request.h"
#include "username/maybe.h"

extern void nc_citus_maybe_taken(NcNamespace *ns, Jsonb *scope,
								 const NcName *names, int count, bool *maybes);
extern NcHandler nc_serve_maybe;

#endif
