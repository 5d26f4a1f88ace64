/*
 * verdict.h
 *		The one answer to "may I have this name?", for checks and for writes.
 */
#ifndef NC_VERDICT_H
#define NC_VERDICT_H

#include "policy/settings.h"

/* The arguments of an exact check. */
typedef struct NcQuestion
{
	NcName name;
	const text *ns;
	Datum scope;				/* a jsonb */
	const NcName *current_name; /* the asker's own, or NULL */
	const NcHolder *holder;		/* NULL for the session's */
} NcQuestion;

extern NcVerdict nc_judge_stored_name(NcSettings *settings, NcSource *source,
									  NcName name, const NcName *current_name);
extern NcVerdict nc_check(const NcQuestion *question);

#endif
