/*
 * index_lookup.h
 *		The exact answer, from the index.
 */
#ifndef NC_INDEX_LOOKUP_H
#define NC_INDEX_LOOKUP_H

#include "key/evaluate.h"

typedef enum NcLookup
{
	NC_LOOKUP_ABSENT,
	NC_LOOKUP_FOUND,
	NC_LOOKUP_OVERSIZE /* the index would refuse so large a key */
} NcLookup;

/* A shorter name is not worth a lookup merely to learn whether it fits. */
#define NC_ALWAYS_FITS_BYTES 256

extern NcLookup nc_index_lookup(Oid table, NcKey *key, const NcValues *parts);

/* prune.c */
extern List *nc_partitions_for(Relation table, const NcKey *key,
							   const NcValues *parts);

#endif
