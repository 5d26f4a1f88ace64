/*
 * index_lookup.h
 *		Searching one index for a row that a new row would conflict with.
 */
#ifndef NC_INDEX_LOOKUP_H
#define NC_INDEX_LOOKUP_H

#include "key/new_row.h"

typedef enum NcLookup
{
	NC_LOOKUP_ABSENT,	/* no row has the new row's key */
	NC_LOOKUP_NO_KEY,	/* the index has no say, and was not searched */
	NC_LOOKUP_FOUND,	/* the index would refuse the row as a duplicate */
	NC_LOOKUP_OVERSIZE, /* the index would refuse so large a key */
} NcLookup;

/* A shorter name is not worth a lookup merely to learn whether it fits. */
#define NC_ALWAYS_FITS_BYTES 256

extern NcLookup nc_index_lookup(Relation table, NcKey *key, List *row,
								List *present_row);

/* Says whether a row that has the key counts. */
typedef bool (*NcRowTest)(Relation table, TupleTableSlot *row, void *arg);

extern bool nc_index_search(Relation table, NcKey *key, List *row,
							Snapshot snapshot, NcRowTest test, void *arg);
extern bool nc_index_search_any_scope(Relation table, NcKey *key, List *row,
									  Snapshot snapshot, NcRowTest test,
									  void *arg);
extern bool nc_index_lacks_row(Relation table, NcKey *key,
							   const NcValues *parts, ItemPointer place,
							   TransactionId xmin);

static inline bool
nc_lookup_refuses(NcLookup lookup)
{
	return lookup == NC_LOOKUP_FOUND || lookup == NC_LOOKUP_OVERSIZE;
}

#endif
