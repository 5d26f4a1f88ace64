/*
 * build.h
 *		Building filters, and reporting on them.
 */
#ifndef NC_BUILD_H
#define NC_BUILD_H

#include "storage/bufmgr.h"

#include "check/check.h"

/*
 * step.c: running one short piece of a build, which never waits for a lock.
 */

/* How often a step that returned NC_BUILD_LOCKED is tried again. */
#define NC_LOCK_POLL_MS 10

#define NC_WATCHDOG_MESSAGE                                                    \
	"a function of the key took more than a second for one row"

/* A scan of a source.  It is copied to helpers through bgw_extra. */
typedef struct NcScan
{
	NcBuildRef build; /* its id is 0 unless the scan fills a generation */

	/* The source at the start.  If any of these changes, the scan is lost. */
	uint64 signature;
	uint64 stamp;
	NcSizing defined;

	int range_lock; /* the leader's namecheck.debug_range_lock */
} NcScan;

typedef NcBuildResult (*NcStep)(void *arg);

extern int nc_debug_range_lock;

extern NcScan nc_scan_of(NcSource *source);
extern void nc_steps_run_in_background(void);
extern NcBuildResult nc_step_run(NcStep step, void *arg);
extern void nc_step_wait_for_lock(void);

/* For use inside a step. */
extern bool nc_step_try_lock(Oid relation);
extern NcBuildResult nc_step_await_inserter(Oid table, bool is_first_try);
extern NcSource *nc_step_source(const NcScan *scan);
extern NcBuildResult nc_step_open(const NcScan *scan, Oid oid, Relation *table,
								  NcSource **source);
extern NcBuildResult nc_step_debug_pause(const NcScan *scan, bool inside_page);
extern void nc_watchdog_start(void);
extern bool nc_watchdog_stop(void);

/*
 * hash_rows.c: reading heap pages and hashing their tuples' keys.
 */

/* Identifies a tuple on a page, even if its line pointer is later reused. */
typedef struct NcRowId
{
	OffsetNumber offset;
	TransactionId xmin;
} NcRowId;

/* How far a range of blocks has been read. */
typedef struct NcCursor
{
	NcRange left;		  /* the blocks still to read */
	OffsetNumber offset;  /* the next tuple to read in the first of them */
	uint64 names;		  /* found so far */
	bool awaits_inserter; /* see nc_step_await_inserter() */
} NcCursor;

/* The names found on one page. */
typedef struct NcPageHashes
{
	BlockNumber block;
	int count;
	uint64 hashes[MaxHeapTuplesPerPage];
	NcRowId rows[MaxHeapTuplesPerPage];
} NcPageHashes;

/* Receives a page's hashes.  Returns false to end the scan as lost. */
typedef bool (*NcTakeHashes)(const NcPageHashes *page, void *arg);

extern NcRowState nc_tuple_state(Relation table, BlockNumber block, NcRowId id,
								 ItemPointer root);
extern NcBuildResult nc_hash_rows(const NcScan *scan, NcCursor *cursor,
								  NcTakeHashes take, void *arg);
extern NcBuildResult nc_estimate_names(const NcScan *scan, Oid table,
									   BlockNumber sample_blocks, uint64 *names,
									   BlockNumber *blocks);

static inline NcCursor
nc_cursor_at(NcRange range)
{
	return (NcCursor){range, FirstOffsetNumber};
}

static inline bool
nc_cursor_is_done(const NcCursor *cursor)
{
	return cursor->left.start >= cursor->left.end;
}

/*
 * build.c: building a source's filter, one step at a time.
 */

typedef struct NcBuild NcBuild;

extern NcBuild *nc_build_create(Oid trigger, const NcSizing *requested);
extern NcBuildResult nc_build_continue(NcBuild *build);
extern Oid nc_build_trigger(const NcBuild *build);
extern bool nc_build_has_generation(const NcBuild *build);
extern uint64 nc_build_names(const NcBuild *build);
extern void nc_build_note_failure(NcBuild *build, const char *message,
								  bool out_of_memory);
extern void nc_build_free(NcBuild *build);
extern NcErrorText nc_explain_failed_build(NcBuildResult result);
extern void nc_scan_help(const NcScan *scan, int number);

/*
 * rebuild.c: namecheck_rebuild() and namecheck_verify().  citus/ calls these
 * for each shard.
 */

extern NcNamespace *nc_namespace_to_maintain(const text *given);
extern List *nc_copy_definitions(const NcNamespace *ns);
extern int64 nc_rebuild_sources(List *definitions, NcSizing requested);
extern bool nc_verify(Oid trigger, int64 *missing);

/*
 * reclaim.c: freeing slots after a DROP or a rollback.
 */

extern void nc_reclaim_install_hooks(void);
extern void nc_reclaim_at_commit(Oid catalog, Oid object);
extern void nc_reclaim_note_build(Oid trigger);
extern void nc_reclaim_all(void);

/*
 * expiry.c: deleting expired holds and reservations.
 */

extern void nc_expiry_install_hooks(void);
extern NcBuildResult nc_expiry_step(void *arg);

/*
 * status.c: the view namecheck_status.
 */

extern Datum nc_status_rows(FunctionCallInfo fcinfo, bool of_shards);
extern NcErrorText nc_explain_small_filter(const NcSlotCopy *slot);

#endif
