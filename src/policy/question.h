/*
 * question.h
 *		The arguments of an exact check.
 */
#ifndef NC_QUESTION_H
#define NC_QUESTION_H

#include "policy/hold_table.h"

typedef struct NcQuestion
{
	NcName name;
	const text *ns;
	Datum scope;				/* a jsonb */
	const NcName *current_name; /* the asker's own, or NULL */
	const NcName *secret;		/* the holder's; NULL for the session's */
	bool uncounted;				/* namecheck_checks is to leave it out */
} NcQuestion;

#endif
