/*
 * reserved.h
 *		Names that nobody may take.
 */
#ifndef NC_RESERVED_H
#define NC_RESERVED_H

#include "watch/source.h"

/* The columns of namecheck_reservation, after the namespace. */
#define NC_RESERVED_NAME_COLUMN 2
#define NC_RESERVED_UNTIL_COLUMN 3

/* The name of the row trigger that makes that table a source. */

/* What a backend keeps of one namespace's reservations. */
typedef struct NcReservations
{
	const char *ns;
	Oid table;
	bool any;		/* either of the next two is set */
	List *patterns; /* those with a wildcard */
	bool has_exact; /* there may be some without */

	/* The filter of the exact names, which all namespaces share. */
	Oid trigger;
	NcSource *source;
	uint64 source_at; /* nc_cache_version when it was fetched */
} NcReservations;

extern void nc_reservations_load(NcReservations *reservations,
								 NcCacheEntry *entry, Oid table,
								 const char *ns);
extern NcName nc_reservation_fold(NcName name);
extern bool nc_reservations_match(NcReservations *reservations, NcName name);

static inline bool
nc_is_reserved(NcReservations *reservations, NcName name)
{
	return reservations->any && nc_reservations_match(reservations, name);
}

#endif
