/*
 * rebuild.h
 *		The parts of namecheck_rebuild() that a cluster runs for each shard.
 */
#ifndef NC_REBUILD_H
#define NC_REBUILD_H

#include "policy/namespace.h"

extern NcNamespace *nc_namespace_to_maintain(const text *given);
extern List *nc_copy_definitions(const NcNamespace *ns);
extern int64 nc_rebuild_sources(List *definitions, NcSizing requested);

#endif
