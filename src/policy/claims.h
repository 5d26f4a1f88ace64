/*
 * claims.h
 *		One person's wish for one name, as each source of a namespace sees it.
 *
 * Keep the cache pinned while using these.
 */
#ifndef NC_CLAIMS_H
#define NC_CLAIMS_H

#include "policy/holds.h"

/* Which of a source's rows are rivals? */
typedef enum NcRivalRows
{
	NC_NO_ROWS,	   /* none; only holds are */
	NC_OTHER_ROWS, /* all but the one that we have just written */
	NC_ALL_ROWS
} NcRivalRows;

/* The name in one source. */
typedef struct NcClaim
{
	NcSource *source;
	List *scope_row; /* see key/new_row.h */
	NcHeldName held;
	NcRivalRows rivals;
	bool was_held; /* the claimant had a hold on this key already */
} NcClaim;

typedef struct NcClaims
{
	NcSettings *settings;
	NcName name;
	NcClaimant claimant;
	List *list; /* of NcClaim; those on skeletons come last */
} NcClaims;

extern void nc_claims_add(NcClaims *claims, NcSource *source, List *scope_row,
						  NcRivalRows rivals);
extern NcClaims nc_claims_in_scope(NcNamespace *ns, NcName name, Jsonb *scope,
								   NcHolder holder);
extern bool nc_claims_are_granted(const NcClaims *claims);
extern NcVerdict nc_claims_race(NcClaims *claims);
extern void nc_claims_use_holds(NcClaims *claims);
extern List *nc_claims_store(const NcClaims *claims, NcHoldKind kind,
							 TimestampTz expires_at);
extern int nc_claims_drop(const NcClaims *claims, const NcHolder *holder,
						  NcHoldKind kind, List *kept);

#endif
