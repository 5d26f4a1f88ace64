/*
 * reserved_set.h
 *		A namespace's exact reservations, by a hash of the caller's choosing.
 */
#ifndef NC_RESERVED_SET_H
#define NC_RESERVED_SET_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "core_host.h"

/* Tells one set from another.  It is compared as bytes, and has no padding. */
typedef struct NcSetId
{
	NameData ns;
	Oid table;		  /* of the reservations */
	Oid index;		  /* whose key is hashed; InvalidOid for the loose form */
	uint64 signature; /* of whatever else decides the hashes */
} NcSetId;

/* A reservation on its way into a set. */
typedef struct NcSetMember
{
	NcName name; /* as it is stored */
	uint64 hash;
	bool has_hash; /* if not, it is left out */
} NcSetMember;

/* Hashes some reservations.  Its garbage is freed. */
typedef void (*NcSetHasher)(void *arg, NcSetMember *members, int count);

typedef struct NcReservedSet NcReservedSet;

extern NcReservedSet *nc_reserved_set_get(const NcSetId *id);
extern List *nc_reserved_set_find(NcReservedSet *set, uint64 hash,
								  NcSetHasher hasher, void *arg);
extern void nc_reserved_set_announce(NcName ns, const ItemPointerData *row);

#endif
