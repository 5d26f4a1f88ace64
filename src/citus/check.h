/*
 * check.h
 *		Exact checks and holds, decided by the node that has the name's shard.
 */
#ifndef NC_CITUS_CHECK_H
#define NC_CITUS_CHECK_H

#include "policy/tables.h"
#include "policy/verdict.h"

extern bool nc_citus_judge(NcNamespace *ns, const NcQuestion *question,
						   NcVerdict *verdict);
extern bool nc_citus_decide(NcNamespace *ns, const NcQuestion *question,
							TimestampTz hold_until, NcVerdict *verdict);
extern TimestampTz nc_expiry_argument(FunctionCallInfo fcinfo, int argument);
extern NcParameter nc_name_parameter(const NcName *name);

#endif
