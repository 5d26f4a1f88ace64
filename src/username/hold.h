/*
 * hold.h
 *		The parts of username_hold(), for a cluster to put together its own way.
 */
#ifndef NC_HOLD_H
#define NC_HOLD_H

#include "policy/claims.h"
#include "policy/question.h"

extern Interval *nc_duration_argument(FunctionCallInfo fcinfo, int argument);
extern NcNamespace *nc_namespace_for_holding(const text *name);
extern NcClaims nc_claims_of_question(NcNamespace *ns,
									  const NcQuestion *question);
extern void nc_take_hold(NcClaims claims, const Interval *duration,
						 bool in_turn, NcVerdict *verdict);

#endif
