/*
 * claims.h
 *		One person's wish for one name, as each source of a namespace sees it.
 *
 * Keep the cache pinned while using these.
 */
#ifndef NC_CLAIMS_H
#define NC_CLAIMS_H

#include "policy/holds.h"
#include "policy/rival_rows.h"

/* The name in one source. */
typedef struct NcClaim
{
	NcHeldName held;
	NcRowSearch search; /* for rows that are rivals */
} NcClaim;

typedef struct NcClaims
{
	NcNamespace *ns;
	NcName name;
	NcClaimant claimant;
	Jsonb *scope; /* for storing; NULL if there is none */
	List *list;	  /* of NcClaim; those on skeletons come last */
} NcClaims;

extern void nc_claims_add(NcClaims *claims, NcRowSearch search);
extern NcClaims nc_claims_in_scope(NcNamespace *ns, NcName name, Jsonb *scope,
								   NcHolder holder);
extern bool nc_claims_are_granted(const NcClaims *claims);
extern NcVerdict nc_claims_race(NcClaims *claims);
extern void nc_claims_use_holds(NcClaims *claims);
extern List *nc_claims_store(const NcClaims *claims, NcHoldKind kind,
							 TimestampTz expires_at);
extern List *nc_claims_store_as(const NcClaims *claims, NcHold model);
extern int nc_claims_drop(const NcClaims *claims, const NcHolder *holder,
						  NcHoldKind kind, List *kept);

static inline NcHolds *
nc_claims_holds(const NcClaims *claims)
{
	return &claims->ns->settings->holds;
}

#endif
