/*
 * description.h
 *		What a mirror must test before it calls a name available.
 */
#ifndef NC_DESCRIPTION_H
#define NC_DESCRIPTION_H

#include "policy/namespace.h"

/* A filter that a mirror copies. */
typedef struct NcMirrored
{
	NcSource *source;
	uint64 shard;	/* of a sharded source; otherwise 0 */
	bool has_range; /* only names with these routing hashes can be in it */
	int32 first_hash;
	int32 last_hash;
	uint64 characters; /* nc_hash_of_characters(), which the shard must share */
} NcMirrored;

/* It lasts as long as its namespace in the cache. */
typedef struct NcDescription
{
	NcNamespace *ns;
	const char *unsupported; /* why there is none; else the rest is set */
	List *filters;			 /* of NcMirrored, by their numbers */
	char *json;				 /* the fields that do not depend on a cursor */
	uint64 version;			 /* a hash of both */
} NcDescription;

extern const NcDescription *nc_description_get(const text *name, bool afresh);
extern const char *nc_why_not_mirrored(NcSource *source);
extern uint64 nc_hash_of_characters(NcSource *source, const NcNamespace *ns);

/* Names a filter from one description to the next. */
static inline uint64
nc_mirrored_id(const NcMirrored *filter)
{
	return filter->shard << 32 | filter->source->definition.trigger;
}

#endif
