/*
 * check.h
 *		Exact checks and holds, decided by the node that has the name's shard.
 */
#ifndef NC_CITUS_CHECK_H
#define NC_CITUS_CHECK_H

#include "citus/request.h"
#include "policy/verdict.h"

extern bool nc_citus_judge(NcNamespace *ns, const NcQuestion *question,
						   NcVerdict *verdict);
extern bool nc_citus_decide(NcNamespace *ns, const NcQuestion *question,
							TimestampTz hold_until, NcVerdict *verdict);
extern NcHandler nc_serve_check;
extern void nc_put_asked_name(StringInfo request, NcName name);

#endif
