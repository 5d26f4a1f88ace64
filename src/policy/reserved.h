/*
 * reserved.h
 *		Names that nobody may take.
 *
 * The functions that match return the entry that did, as it is stored, or NULL.
 */
#ifndef NC_RESERVED_H
#define NC_RESERVED_H

#include "policy/blocklist.h"
#include "policy/reserved_row.h"
#include "policy/reserved_set.h"
#include "watch/source.h"

/* What a backend keeps of one namespace's reservations. */
typedef struct NcReservations
{
	const NameData *ns;
	Oid table;
	NcBlocklist *exceptions; /* its allowed words excuse wildcards */
	bool any;				 /* either of the next two is set */
	bool has_patterns;		 /* there may be wildcards, or unfolded rows */
	bool has_exact;			 /* there may be rows with no wildcard */
	Oid trigger; /* of the exact names' filter, which all namespaces share */

	/* Other entries of the cache.  Each is NULL until it is needed. */
	uint64 fetched_at; /* they are good while nc_cache_version is this */
	NcSource *source;
	struct NcPatterns *patterns;
	NcReservedSet *loose_set;
} NcReservations;

extern void nc_reservations_load(NcReservations *reservations,
								 NcCacheEntry *entry, Oid table,
								 const NameData *ns, NcBlocklist *exceptions);
extern NcSource *nc_reservations_source(NcReservations *reservations);
extern List *nc_reservations_wildcards(NcReservations *reservations);
extern const char *nc_reservations_match(NcReservations *reservations,
										 NcName name);
extern const char *nc_reservations_match_loosely(NcReservations *reservations,
												 NcLoose name);
extern const char *nc_reservations_match_pattern(NcReservations *reservations,
												 NcName folded);

#endif
