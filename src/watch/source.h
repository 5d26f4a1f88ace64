/*
 * source.h
 *		A watched column, as one backend knows it.
 *
 * Call nc_cache_refresh() first.  What these functions return is the cache's.
 */
#ifndef NC_SOURCE_H
#define NC_SOURCE_H

#include "key/key.h"
#include "shmem/generation.h"
#include "watch/check_stats.h"
#include "watch/table_stamp.h"

/* In the tables of holds and of reservations. */
#define NC_NAMESPACE_COLUMN 1

typedef struct NcSource
{
	/* What a repeated check touches.  See ask_filter.h. */
	NcGenerationCopy live; /* the generation that was last fetched */
	uint64 trusted_at;	   /* nc_cache_version when it was found trustworthy */
	NcShortcut shortcut;   /* for a name that is asked about */
	int shortcut_bytes;	   /* if it has no more than so many */
	NcCheckStats stats;

	NcDefinition definition;
	bool is_tagged;	   /* its table is one of ours; see NC_TAGGED */
	bool is_sharded;   /* its table's rows are in shards; see cluster.h */
	NcProblem problem; /* with its column or its indexes */
	NcColumn column;
	NcKey *key;	  /* the filter's; NULL if there is a problem */
	List *chosen; /* keys whose scope a check must give; see nc_key_choose() */
	NcKey *hold_key; /* the first of those, if it can be hashed */
	List *all_keys;	 /* on the source's own table */
	NcSlotRef slot;

	/* For updates of other columns; see add_row.c. */
	List *key_columns;	   /* of String; NIL if no update may be passed over */
	bool signature_logged; /* standbys have been told which key is in use */

	/* Writers seldom need the tree, and partitions can be many. */
	NcTableTree *tree;
	uint64 tree_at; /* nc_cache_version when it was fetched */

	/* Set by taken.c: does "key" cover every other, on partitions too? */
	bool key_covers_all;
	uint64 key_covers_all_at; /* nc_cache_version when that was found */

	/* Set by constraints.c: can a name and a scope decide any constraint? */
	bool table_has_constraints;
	bool partitions_have_constraints;
	uint64 constraints_at; /* nc_cache_version when that was found */

	uint64 doubted_generation; /* the last that made us read the tree again */
	TimestampTz next_request;  /* no worker is asked for before this */
} NcSource;

extern NcSource *nc_source_resolve(NcCacheEntry *entry,
								   const NcDefinition *definition);
extern NcSource *nc_source_get(Oid trigger);
extern NcSource *nc_source_reload(Oid trigger);
extern void nc_source_forget(NcSource *source);
extern void nc_source_forget_tree(NcSource *source);
extern const NcTableTree *nc_source_tree(NcSource *source);
extern NcProblem nc_source_problem(NcSource *source);
extern bool nc_source_trusts(NcSource *source, const NcGeneration *generation);
extern bool nc_sources_share_column(const NcSource *a, const NcSource *b);
extern bool nc_source_has_blocks(NcSource *source);
extern bool nc_source_is_being_written(NcSource *source);

#endif
