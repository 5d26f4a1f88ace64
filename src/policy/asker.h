/*
 * asker.h
 *		What holds, cool-downs and grants mean for a check.
 */
#ifndef NC_ASKER_H
#define NC_ASKER_H

#include "policy/holds.h"
#include "policy/question.h"

/* One check.  Who is asking is worked out only if it comes to matter. */
typedef struct NcAsker
{
	NcNamespace *ns;
	const NcQuestion *question;
	Jsonb *scope;
	bool is_known;
	NcClaimant claimant;
} NcAsker;

extern bool nc_only_asker_has(NcAsker *asker, NcSource *source);
extern bool nc_asker_is_granted(NcAsker *asker);
extern bool nc_is_held_from(NcAsker *asker, List *sources, NcVerdict *verdict);
extern bool nc_is_maybe_held(NcNamespace *ns, List *sources, NcName name,
							 Jsonb *scope);

#endif
