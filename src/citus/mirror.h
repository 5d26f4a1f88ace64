/*
 * mirror.h
 *		Serving a mirror the filters of all shards, from any node.
 */
#ifndef NC_CITUS_MIRROR_H
#define NC_CITUS_MIRROR_H

#include "citus/request.h"
#include "mirror/filter_step.h"

extern List *nc_citus_mirrored_shards(NcSource *source);
extern void nc_citus_step_on_shards(NcNamespace *ns, List *filters,
									NcFilterStep *steps);
extern NcHandler nc_serve_mirror;

#endif
