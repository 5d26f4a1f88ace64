/*
 * shards.h
 *		From a name to its shard, and from a shard to its source.
 *
 * A "place" is a shard's position in its NcCitusTable.  The tables of a
 * namespace are colocated, so it is the same in all of them.
 */
#ifndef NC_CITUS_SHARDS_H
#define NC_CITUS_SHARDS_H

#include "citus/metadata.h"
#include "policy/namespace.h"

extern void nc_recognize_shard(NcDefinition *definition);
extern Oid nc_table_of_shard(const NcDefinition *definition);
extern bool nc_is_shard(Oid table);

extern NcSource *nc_routing_source(const NcNamespace *ns);
extern const text *nc_routed_value(const NcSource *source, NcName name);
extern int nc_place_of_value(const NcSource *source, const text *value);
extern int nc_place_of_shard(const NcCitusTable *table, uint64 shard);
extern const text *nc_shard_route(const NcSource *source, int place);

extern NcSource *nc_shard_source(const NcSource *source, int place);
extern NcNamespace *nc_namespace_at(const NcNamespace *ns, int place,
									bool exact);
extern NcNamespace *nc_namespace_beside_shard(const NcNamespace *ns,
											  NcSource *shard);

static inline NcCitusTable *
nc_table_of(const NcSource *source)
{
	return nc_citus_table(source->definition.table);
}

#endif
