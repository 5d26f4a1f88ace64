/*
 * race.h
 *		One winner for a name, where no single index decides.
 */
#ifndef NC_RACE_H
#define NC_RACE_H

#include "core/rules.h"

/* The best claim to a name that one look has found, other than our own. */
typedef struct NcRival
{
	NcVerdict verdict;	   /* ours if that claim stands; "available" for none */
	TransactionId pending; /* whose end will tell; invalid if it stands now */
} NcRival;

typedef NcRival (*NcLookForRival)(void *arg);

extern NcVerdict nc_race(NcLookForRival look, void *arg);

static inline bool
nc_rival_found(const NcRival *rival)
{
	return rival->verdict.reason != NC_AVAILABLE;
}

#endif
