/*
 * check.h
 *		The exact answer: would inserting this very string succeed now?
 */
#ifndef NC_CHECK_H
#define NC_CHECK_H

#include "policy/reason.h"

typedef struct NcQuestion
{
	NcName name;
	const text *ns;
	Datum scope;
	const NcName *held; /* the asker's present name, or NULL */
} NcQuestion;

extern NcVerdict nc_check(const NcQuestion *question);

#endif
