/*
 * watch.h
 *		A source: one watched column and its filter.
 */
#ifndef NC_WATCH_H
#define NC_WATCH_H

#include "core/rules.h"
#include "index/index.h"

/*
 * counters.c: counting checks, for the views namecheck_status and
 * namecheck_checks.
 */

/* A namespace uses all the counters, one per outcome; a source uses two. */
#define NC_COUNTERS 15
#define NC_COUNT_PROBES 0
#define NC_COUNT_MAYBES 1

/* The counts of a source or a namespace that are not yet in shared memory. */
typedef struct NcCheckStats
{
	bool is_pending; /* linked in nc_pending_counts */

	/*
	 * For a source: whether it last had a trusted generation, and the table's
	 * reltuples.  schedule.c needs these at commit, when it cannot read
	 * catalogs.
	 */
	bool trusted;
	double row_estimate;

	uint64 counts[NC_COUNTERS];
	const NameData *ns; /* where a namespace's counts go; NULL for a source */
	NcSlotRef slot;		/* where a source's counts go */
	dlist_node in_list;
	MemoryContextCallback on_free;
} NcCheckStats;

extern dlist_head nc_pending_counts;

extern void nc_namespace_counts_request(void);
extern void nc_namespace_counts_attach(void);
extern void nc_pending_counts_flush(void);
extern void nc_check_stats_init(NcCheckStats *stats, NcSourceId source);
extern void nc_outcomes_init(NcCheckStats *stats, const NameData *ns);
extern void nc_outcomes_count(NcCheckStats *stats, const NcVerdict *verdict);
extern void nc_outcomes_report(ReturnSetInfo *result, const NameData *ns);

/* Queues counts for the next flush.  Call this whenever one is increased. */
static inline void
nc_check_stats_mark(NcCheckStats *stats)
{
	if (unlikely(!stats->is_pending))
	{
		stats->is_pending = true;
		dlist_push_head(&nc_pending_counts, &stats->in_list);
	}
}

/* Counts probes of a source's filter, and how many of them said "maybe". */
static inline void
nc_check_stats_count(NcCheckStats *stats, uint64 probes, uint64 maybes)
{
	nc_check_stats_mark(stats);
	stats->counts[NC_COUNT_PROBES] += probes;
	stats->counts[NC_COUNT_MAYBES] += maybes;
}

/*
 * table_stamp.c: noticing that a tuple may have bypassed a source's trigger.
 */

/* A source's table with all its partitions, as the catalog has them now. */
typedef struct NcTableTree
{
	uint64 stamp;		   /* the table stamp */
	NcProblem problem;	   /* why tuples can bypass the trigger now, if so */
	NcProblem elsewhere;   /* set if Citus or TimescaleDB has the rows */
	List *partitioned;	   /* OIDs of the partitioned tables */
	List *leaves;		   /* OIDs of the tables that hold rows */
	List *with_own_keys;   /* partitions with their own unique indexes */
	List *with_own_checks; /* partitions with their own CHECK constraints */
	Oid unlogged;		   /* a leaf that is unlogged, if any */
	bool hides_deletes;	   /* rows can vanish with no trigger or new stamp */
	bool has_new_trigger;  /* the reading transaction wrote a trigger */
	double row_estimate;   /* total reltuples; negative if unknown */
} NcTableTree;

extern NcTableTree *nc_table_tree_get(const NcDefinition *definition,
									  Oid stamped_index);
extern void nc_table_tree_forget(Oid trigger, Oid stamped_index);
extern NcProblem nc_table_tree_problem(const NcDefinition *definition);

/*
 * source.c: a watched column, as one backend caches it.
 *
 * Call nc_cache_refresh() first.  The results belong to the cache.
 */

/* The attribute number of the column "namespace" in our own tables. */
#define NC_NAMESPACE_COLUMN 1

typedef struct NcSource
{
	/* The fields that every check reads come first, to share cache lines. */
	NcGenerationCopy live; /* the generation that was last fetched */
	uint64 trusted_at;	   /* nc_cache_version when it was found trustworthy */
	NcShortcut shortcut;   /* how to hash a checked name without the executor */
	NcCheckStats stats;

	NcDefinition definition;
	bool is_tagged;	   /* its table is one of ours; see NC_TAGGED */
	bool is_sharded;   /* its table's rows are in Citus shards */
	NcProblem problem; /* a problem with its column or its indexes */
	NcColumn column;
	NcKey *key;			   /* the filter's; NULL if there is a problem */
	List *chosen;		   /* keys to search first; see nc_key_choose() */
	NcKey *hold_key;	   /* the first of "chosen", if it can be hashed */
	List *all_keys;		   /* of the indexes on the source's own table */
	List *other_hold_keys; /* other unique keys that a hold must cover too */
	NcSlotRef slot;

	/* For UPDATEs that change no key; see pass_over() in add_row.c. */
	List *key_columns;	   /* of String; see list_key_columns() */
	bool signature_logged; /* standbys have been told which key is in use */

	/*
	 * Fetched on demand by nc_source_tree(), since writers seldom need it and a
	 * table can have many partitions.
	 */
	NcTableTree *tree;
	uint64 tree_at; /* nc_cache_version when it was fetched */

	/* The cached result of nc_source_key_covers_all(). */
	bool key_covers_all;
	uint64 key_covers_all_at; /* nc_cache_version when that was found */

	/*
	 * Whether the table, and whether its partitions, have a constraint that
	 * reads only the name and the scope.  A gap in the partition bounds counts
	 * as one.  Cached by namespace/constraints.c.
	 */
	bool table_has_constraints;
	bool partitions_have_constraints;
	uint64 constraints_at; /* nc_cache_version when that was found */

	uint64 doubted_generation; /* see nc_source_fetch_generation() */
	TimestampTz next_request;  /* earliest time to request a worker again */
} NcSource;

/*
 * The constraints, partition key and unique keys of a source's table, or of one
 * of its partitions.
 */
typedef struct NcTableRules
{
	List *constraints; /* of NcConstraint; a partition has only its own */
	NcPartitioning partitioning;
	List *own_keys; /* unique keys that a partition has and its parent lacks */
} NcTableRules;

extern NcSource *nc_source_resolve(NcCacheEntry *entry,
								   const NcDefinition *definition);
extern NcSource *nc_source_get(Oid trigger);
extern NcSource *nc_source_reload(Oid trigger);
extern void nc_source_forget(NcSource *source);
extern void nc_source_forget_tree(NcSource *source);
extern const NcTableTree *nc_source_tree(NcSource *source);
extern const NcTableRules *nc_source_table(const NcSource *source, Oid table);
extern NcProblem nc_source_problem(NcSource *source);
extern bool nc_source_trusts(NcSource *source, const NcGeneration *generation);
extern bool nc_sources_share_column(const NcSource *a, const NcSource *b);
extern bool nc_table_has_blocks(Oid table);
extern bool nc_source_has_blocks(NcSource *source);
extern bool nc_source_is_being_written(NcSource *source);

/*
 * add_row.c: adding a row that was just written to the filters, here and on
 * standbys.
 */

/* A source, as its row trigger on the table or on one partition sees it. */
typedef struct NcRowTrigger
{
	Oid oid;
	Oid source_trigger;	   /* "oid", or for a clone, the root's trigger */
	TimestampTz failed_in; /* start of the last statement whose key failed */
	uint64 no_holds_at;	   /* nc_cache_version when no holds were in use */

	uint64 resolved_at; /* nc_cache_version when the rest was set */
	NcSource *source;	/* NULL if the trigger names none */
	AttrNumber column;	/* in this table; invalid if it does not resolve */
	bool is_mapped;		/* "map" is set */
	NcInputMap map;		/* where this table has hold_key's inputs */

	/*
	 * The attribute numbers of source->key_columns in this table.  The count is
	 * 0 if any is missing.
	 */
	int nkey_columns;
	AttrNumber key_columns[NC_MAX_INPUTS];
} NcRowTrigger;

extern NcRowTrigger *nc_row_trigger_get(const TriggerData *event);
extern void nc_source_add_name(NcSource *source, Relation table, const char *ns,
							   NcName name);
extern bool nc_add_row(NcRowTrigger *trigger, const TriggerData *event);

/*
 * probe.c: testing a name against a source's filter.
 *
 * Every function here answers "maybe" (true) unless it can prove otherwise.  A
 * check must call nc_cache_refresh() before it calls these.
 *
 * The argument "inputs" holds the scope columns of the source's key.  The
 * functions overwrite its element for the name.
 */

/* The most names that nc_source_maybe_has_many() takes. */
#define NC_BATCH_NAMES 256

extern bool nc_source_fetch_generation(NcSource *source);
extern bool nc_source_hash_slowly(NcSource *source, NcName name,
								  NcValues *inputs, uint64 *hash);
extern bool nc_source_added_first(NcSource *source, NcName name,
								  NcValues *inputs);
extern void nc_source_maybe_has_many(NcSource *source, const NcName *names,
									 int count, NcValues *inputs, bool *maybes);

/*
 * True if the source has a trusted generation in source->live, after fetching
 * the current one if necessary.
 */
static inline bool
nc_source_is_ready(NcSource *source)
{
	if (likely(source->trusted_at == nc_cache_version &&
			   nc_generation_is_current(&source->live)))
		return true;
	return nc_source_fetch_generation(source);
}

/* Like nc_hash_by_shortcut(), for a name as it is given to a check. */
static inline bool
nc_source_hash_by_shortcut(const NcSource *source, NcName name, uint64 *hash)
{
	if (source->shortcut == NC_NO_SHORTCUT)
		return false;
	if (unlikely(source->column.fold != NC_FOLD_NONE))
		name = nc_column_fold(&source->column, name);
	return likely(name.length <= NC_ALWAYS_FITS_BYTES) &&
		   (name.length <= source->column.max_characters ||
			nc_count_characters(name) <= source->column.max_characters) &&
		   nc_hash_by_shortcut(source->key, name, hash);
}

/* Hashes a name.  If this returns false, the filter must answer "maybe". */
static inline bool
nc_source_hash(NcSource *source, NcName name, NcValues *inputs, uint64 *hash)
{
	if (!nc_source_hash_by_shortcut(source, name, hash))
		return nc_source_hash_slowly(source, name, inputs, hash);
	*hash = nc_hash_in_scope(source->key, *hash, inputs);
	return true;
}

/* Prefetches a hash's block of the filter, while the caller does other work. */
static inline void
nc_source_prefetch(const NcSource *source, uint64 hash)
{
	if (source->trusted_at == nc_cache_version &&
		!source->live.generation.counting)
		nc_filter_prefetch(&source->live.generation.filter, hash);
}

/*
 * True if the filter may contain a hash.  We read the bits without a lock, and
 * so must test again if the generation was replaced meanwhile.
 */
static inline bool
nc_source_maybe_has_hash(NcSource *source, uint64 hash)
{
	while (nc_source_is_ready(source))
	{
		bool found = nc_generation_contains(&source->live, hash);

		if (likely(nc_generation_is_current(&source->live)))
			return found;
	}
	return true;
}

/* Like nc_source_maybe_has_hash(), but the check is counted. */
static inline bool
nc_source_probe(NcSource *source, uint64 hash)
{
	bool maybe = nc_source_maybe_has_hash(source, hash);

	nc_check_stats_count(&source->stats, 1, maybe);
	return maybe;
}

/*
 * Like nc_source_probe(), for the source on namecheck_hold or
 * namecheck_reservation, which may be NULL.  "shortcut" says how the caller
 * computed the hash.  If the source hashes in another way, the answer is
 * "maybe".
 */
static inline bool
nc_own_source_maybe_has(NcSource *source, NcShortcut shortcut, uint64 hash)
{
	return unlikely(source == NULL || source->shortcut != shortcut) ||
		   nc_source_probe(source, hash);
}

/* True if a row may have this name.  The check is counted. */
static inline bool
nc_source_maybe_has(NcSource *source, NcName name, NcValues *inputs)
{
	uint64 hash;
	bool maybe = !nc_source_is_ready(source) ||
				 !nc_source_hash(source, name, inputs, &hash) ||
				 nc_source_maybe_has_hash(source, hash);

	nc_check_stats_count(&source->stats, 1, maybe);
	return maybe;
}

/*
 * schedule.c: when a source needs a build, and asking a worker for it.
 */

extern bool nc_auto_rebuild;

extern void nc_schedule_install_hooks(void);
extern NcOwner nc_owner_of_table(Oid table);
extern NcOwner nc_owner_of_trigger(Oid trigger);
extern bool nc_schedule_now(Oid trigger);
extern void nc_schedule_at_commit(Oid trigger);
extern void nc_schedule_for_check(NcSource *source);
extern void nc_schedule_for_write(NcSource *source);
extern bool nc_generation_needs_replacing(const NcSlotCopy *slot,
										  double row_estimate);
extern bool nc_builds_are_futile(const NcSlotCopy *slot);
extern bool nc_source_can_get_slot(NcSource *source);
extern bool nc_source_is_unused(const NcDefinition *definition);
extern bool nc_source_is_due(NcSource *source);

/*
 * Returns a number that changes with a source's key or table stamp.  After a
 * failed build we back off, but retry at once if this number has changed.
 */
static inline uint64
nc_source_version(uint64 signature, uint64 stamp)
{
	return signature ^ stamp;
}

/*
 * hold_keys.c: the other unique keys that a hold must cover.
 */

extern List *nc_choose_other_hold_keys(const NcSource *source, List *keys);
extern bool nc_has_other_hold_keys(NcSource *source);
extern List *nc_other_hold_keys_for(NcSource *source, List *row);
extern List *nc_other_hold_keys_in(NcSource *source, Oid table);
extern uint64 nc_other_key_layout(const NcSource *source, const NcKey *key);
extern uint64 nc_source_layout(NcSource *source, bool with_partitions);

/* taken.c: searching a source's indexes, for an exact answer. */

extern List *nc_source_other_keys(NcSource *source);
extern bool nc_source_key_covers_all(NcSource *source);
extern void nc_source_require_exact(NcSource *source);
extern void nc_source_require_hold_key(NcSource *source);
extern NcLookup nc_source_look_up(NcSource *source, List *row,
								  List *present_row, bool is_elsewhere,
								  bool filter_says_free);

/*
 * recent_rows.c: proving that a popular name is taken, from its row alone.
 */

extern void nc_recent_rows_request(void);
extern void nc_recent_rows_attach(void);
extern void nc_recent_rows_add(const NcSource *source, uint64 hash);
extern bool nc_recent_rows_have(const NcSource *source, uint64 hash,
								NcName name, const NcValues *scope);

/* install.c: creating, finding and dropping a source's triggers. */

/* The properties of a trigger to create. */
typedef struct NcTriggerSpec
{
	const char *name;
	const char *function;
	int16 type;	  /* TRIGGER_TYPE_* bits */
	char enabled; /* TRIGGER_FIRES_* */
	List *args;	  /* of C strings */
} NcTriggerSpec;

extern void nc_trigger_create(Oid table, NcTriggerSpec spec, bool replace);
extern void nc_require_owner(Oid table);
extern void nc_lock_own_table(Oid table, LOCKMODE mode);
extern NcDefinition *nc_installed_definition(const NcDefinition *wanted);
extern bool nc_source_is_installed(const NcDefinition *definition);
extern void nc_source_install(const NcDefinition *definition);
extern bool nc_source_uninstall(const NcDefinition *definition);

/*
 * rewrite.c: rewriting the arguments of a source's triggers.
 */

extern void nc_trigger_update(const NcTrigger *trigger);
extern void nc_set_refusal(const NcDefinition *of, NcRefusal refusal);
extern bool nc_has_custom_key(List *keys);
extern void nc_record_custom_keys(Oid table);
extern void nc_follow_rename(Oid table, bool is_index, const char *old_name,
							 const char *new_name);
extern void nc_column_was_altered(Oid table, AttrNumber attnum);

#endif
