/*
 * prune.h
 *		Which partitions of a table are worth searching.
 */
#ifndef NC_PRUNE_H
#define NC_PRUNE_H

#include "partitioning/partdefs.h"

#include "key/new_row.h"

extern List *nc_partitions_for_values(PartitionKey partitioning,
									  PartitionDesc desc,
									  const NcValues *values);
extern List *nc_partitions_for_key(Relation table, const NcKey *key,
								   const NcValues *parts, uint64 known);
extern List *nc_partitions_for_row(Relation table, List *row);

#endif
