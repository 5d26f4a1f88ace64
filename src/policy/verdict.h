/*
 * verdict.h
 *		The one answer to "may I have this name?", for checks and for writes.
 */
#ifndef NC_VERDICT_H
#define NC_VERDICT_H

#include "policy/namespace.h"
#include "policy/question.h"

extern NcVerdict nc_judge_stored_name(NcSettings *settings, NcSource *source,
									  NcName name, const NcName *current_name);
extern bool nc_judge(NcNamespace *ns, const NcQuestion *question,
					 NcVerdict *verdict);
extern NcVerdict nc_check(const NcQuestion *question);

#endif
