/*
 * prune.h
 *		Which partitions of a table are worth searching.
 *
 * Call these as the table's owner.  Merely fetching a partition key simplifies
 * its expressions, and so runs their functions.
 */
#ifndef NC_PRUNE_H
#define NC_PRUNE_H

#include "partitioning/partdefs.h"

#include "key/new_row.h"

extern List *nc_partitions_for_values(PartitionKey partitioning,
									  PartitionDesc desc,
									  const NcValues *values);
extern List *nc_partitions_for_key(Relation table, const NcKey *key,
								   const NcValues *parts);
extern List *nc_partitions_for_row(Relation table, List *row);

#endif
