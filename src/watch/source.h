/*
 * source.h
 *		A watched column, as one backend knows it.
 *
 * Call nc_cache_refresh() first.  What these functions return is the cache's.
 */
#ifndef NC_SOURCE_H
#define NC_SOURCE_H

#include "shmem/generation.h"
#include "catalog/cache.h"
#include "watch/table_stamp.h"
#include "watch/check_stats.h"

/* How to hash a name that is asked about, where no executor is needed. */
typedef enum NcShortcut
{
	NC_NO_SHORTCUT,
	NC_SHORTCUT_BYTES,
	NC_SHORTCUT_LOWER
} NcShortcut;

typedef struct NcSource
{
	/* What a repeated check touches. */
	NcGenerationCopy live;
	bool trusted; /* the view's generation holds every name */
	NcShortcut shortcut;
	int shortcut_bytes; /* for names up to this size */
	NcCheckStats *usage;

	NcDefinition definition;
	NcProblem problem; /* with resolving the definition */
	NcColumn column;
	NcKey *key;		  /* NULL if there is a problem */
	List *exact_keys; /* see nc_key_choose() */
	NcSlotRef handle;
	MemoryContext memory;

	bool surveyed; /* writers seldom need it, and partitions can be many */
	NcSurvey survey;
	TimestampTz next_request; /* for a worker */
} NcSource;

extern NcSource *nc_source_resolve(const NcDefinition *definition);
extern NcSource *nc_source_get(Oid trigger);
extern List *nc_source_definitions(void);
extern List *nc_sources_in(const char *ns);
extern const NcSurvey *nc_source_survey(NcSource *source);
extern NcProblem nc_source_problem(NcSource *source);
extern bool nc_source_trusts(NcSource *source, const NcGeneration *generation);

#endif
