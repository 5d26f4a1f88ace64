/*
 * wildcard_list.h
 *		Matching a name against many patterns at once.
 */
#ifndef NC_WILDCARD_LIST_H
#define NC_WILDCARD_LIST_H

#include "datatype/timestamp.h"

#include "text/words.h"

typedef struct NcWildcard
{
	const char *entry; /* as it is stored */
	NcName pattern;	   /* case-folded; it need not have a star */
	TimestampTz expires_at;
} NcWildcard;

typedef struct NcWildcardList NcWildcardList;

extern NcWildcardList *nc_wildcard_list_compile(List *wildcards, bool loosely);
extern const char *nc_wildcard_list_match(NcWildcardList *list, NcLoose name,
										  const NcWords *exceptions);

#endif
