/*
 * hold.h
 *		The parts of username_hold(), for a cluster to put together its own way.
 */
#ifndef NC_HOLD_H
#define NC_HOLD_H

#include "policy/claims.h"
#include "policy/question.h"

#define NC_MAX_HOLD_DAYS 30

extern NcNamespace *nc_namespace_for_holding(const text *name);
extern NcClaims nc_claims_of_question(NcNamespace *ns,
									  const NcQuestion *question);
extern void nc_take_hold(NcClaims claims, TimestampTz until, bool in_turn,
						 NcVerdict *verdict);

#endif
