/*
 * holds.h
 *		Keeping holds and grants on every node.
 */
#ifndef NC_CITUS_HOLDS_H
#define NC_CITUS_HOLDS_H

#include "policy/verdict.h"

extern void nc_citus_lock_for_holds(const text *name);
extern void nc_citus_hold(const NcQuestion *question, const Interval *duration,
						  NcVerdict *verdict);
extern bool nc_citus_is_repeating(void);
extern void nc_citus_repeat_call(FunctionCallInfo fcinfo, const text *ns);

#endif
