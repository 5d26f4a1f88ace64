/*
 * description.h
 *		What a mirror must test before it calls a name available.
 */
#ifndef NC_DESCRIPTION_H
#define NC_DESCRIPTION_H

#include "policy/namespace.h"

/* It lasts as long as its namespace in the cache. */
typedef struct NcDescription
{
	const char *unsupported; /* why there is none; else the rest is set */
	List *sources;			 /* whose filters are copied, by their numbers */
	char *json;				 /* the fields that do not depend on a cursor */
	uint64 version;			 /* a hash of both */
} NcDescription;

extern const NcDescription *nc_description_get(const text *name, bool afresh);

#endif
