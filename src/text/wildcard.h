/*
 * wildcard.h
 *		Matching a name against a pattern in which * is any run of characters.
 */
#ifndef NC_WILDCARD_H
#define NC_WILDCARD_H

#include "text/name.h"

extern bool nc_wildcard_matches(NcName pattern, NcName name);

/* No server encoding has an ASCII byte inside a longer character. */
static inline bool
nc_has_wildcard(NcName name)
{
	return memchr(name.bytes, '*', name.length) != NULL;
}

#endif
