/*
 * holds.h
 *		What holds, cool-downs and grants mean for someone who wants a name.
 */
#ifndef NC_HOLDS_H
#define NC_HOLDS_H

#include "utils/jsonb.h"

#include "key/evaluate.h"
#include "policy/derived_keys.h"
#include "policy/holder.h"
#include "policy/namespace.h"
#include "policy/race.h"

/* Someone who wants a name. */
typedef struct NcClaimant
{
	NcHolder holder;  /* for holds and grants */
	List *rows;		  /* of NcRow: the asker's own row, for cool-downs */
	bool is_granted;  /* the holder has a grant for this name */
	bool has_the_key; /* by its own word, as a row or as a hold */
} NcClaimant;

extern bool nc_has_grant(const NcHolds *holds, const NcHolder *holder,
						 const NcHeldName *held, NcName name);
extern NcRival nc_rival_hold(const NcHolds *holds, const NcHeldName *held,
							 const NcClaimant *claimant, bool in_race);
extern List *nc_other_holds_of(const NcHolds *holds, const NcHolder *holder,
							   List *these);
extern NcHold *nc_find_hold(List *rows, const NcHeldName *held);
extern int nc_holds_drop(const NcHolds *holds, const NcHolder *holder,
						 NcHoldKind kind, const NcHeldName *held, List *kept);
extern void nc_hold_hand_over(NcHolds *holds, const NcHold *hold,
							  const NcRow *to);
extern void nc_follow_primary_key_of(const NameData *name, Oid table);
extern bool nc_holds_were_rekeyed(const NcNamespace *ns,
								  const NcHolder *holder);
extern TimestampTz nc_time_from_now(const Interval *duration);

#endif
