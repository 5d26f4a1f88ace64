/*
 * reserved.h
 *		Names that nobody may take.
 */
#ifndef NC_RESERVED_H
#define NC_RESERVED_H

#include "watch/source.h"

typedef struct NcReservations
{
	const char *ns;
	bool any;
	List *patterns;
	bool has_exact;
	NcSource *filter; /* of the exact names of all namespaces, or NULL */
} NcReservations;

extern NcReservations nc_reservations_load(const char *ns);
extern NcName nc_reservation_fold(NcName name);
extern bool nc_reservations_match(const NcReservations *reservations,
								  NcName name);

static inline bool
nc_is_reserved(const NcReservations *reservations, NcName name)
{
	return reservations->any && nc_reservations_match(reservations, name);
}

/* Whoever holds a name that is reserved may keep it, in any case. */
static inline bool
nc_is_reserved_from(const NcReservations *reservations, NcName name,
					const NcName *held)
{
	return nc_is_reserved(reservations, name) &&
		   !(held != NULL && held->length <= NC_MAX_NAME_BYTES &&
			 nc_name_equal(nc_reservation_fold(name),
						   nc_reservation_fold(*held)));
}

#endif
