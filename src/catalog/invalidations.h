/*
 * invalidations.h
 *		Hearing of changes to the catalog, and finding whom they concern.
 *
 * cache.c decides what to do about them.
 */
#ifndef NC_INVALIDATIONS_H
#define NC_INVALIDATIONS_H

#include "lib/ilist.h"

/* Says whether something is still right after a relation's invalidation. */
typedef bool (*NcRecheck)(void *arg);

/* Something that is read from the catalog, and can be outdated. */
typedef struct NcDependent
{
	MemoryContext memory; /* holds it and its dependencies */
	slist_head dependencies;
	uint64 changes_at_start; /* invalidations heard when reading began */
} NcDependent;

/* A dependent's interest in one object of the catalog. */
typedef struct NcDependency
{
	NcDependent *dependent;
	NcRecheck recheck; /* NULL if any invalidation outdates the dependent */
	void *arg;		   /* for that */
} NcDependency;

/* True if nc_cache_refresh() has work to do.  The callbacks here set it. */
extern bool nc_cache_in_doubt;

extern void nc_invalidations_listen(void);
extern void nc_dependent_init(NcDependent *dependent, MemoryContext memory);
extern void nc_dependent_detach(NcDependent *dependent);
extern void nc_depend_on_relation(NcDependency dependency, Oid relation);
extern void nc_depend_on_row(NcDependent *dependent, int syscache, Oid oid);
extern void nc_follow_relations(void (*function)(Oid relation));

/* Each of these takes one piece of news, if there is any. */
extern const NcDependency *nc_next_changed_dependency(void);
extern bool nc_tell_follower(void);
extern bool nc_rights_have_changed(void);

#endif
