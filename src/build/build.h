/*
 * build.h
 *		Building filters, and reporting on them.
 *
 * See shmem/shmem.h for the locking rules.
 */
#ifndef NC_BUILD_H
#define NC_BUILD_H

#include "storage/bufmgr.h"

#include "check/check.h"

/* A step that reads tuples stops after about this long. */
#define NC_STEP_MS 2

/* How often a step that returned NC_BUILD_LOCKED is tried again. */
#define NC_LOCK_POLL_MS 10

#define NC_WATCHDOG_MESSAGE                                                    \
	"a function of the key took more than a second for one row"

/* The result of a step, or of a whole build. */
typedef enum NcBuildResult
{
	NC_BUILD_OK,
	NC_BUILD_UNFINISHED, /* all is well, and there are more steps to take */
	NC_BUILD_LOCKED,	 /* the step must wait for another backend */
	NC_BUILD_BUSY,		 /* another process is building the source */
	NC_BUILD_LOST,		 /* the generation was dropped, or the source changed */
	NC_BUILD_NO_SLOT,
	NC_BUILD_NO_MEMORY
} NcBuildResult;

/* What a build or a verification scans.  Helpers get a copy in bgw_extra. */
typedef struct NcScan
{
	NcSlotRef slot;
	uint64 build_id; /* of the generation being filled; 0 if there is none */

	/* The source as the scan began.  Any change gives NC_BUILD_LOST. */
	uint64 signature;
	uint64 stamp;
	NcSizing defined;

	int range_lock; /* the leader's namecheck.debug_range_lock */
} NcScan;

/* A position in a range of blocks.  A zeroed cursor has nothing to read. */
typedef struct NcCursor
{
	NcRange left;		 /* the blocks that are still to be read */
	OffsetNumber offset; /* where to resume in the first block, or 0 */
	uint64 names;		 /* found in the range so far */
	int waited_ms;		 /* spent in nc_step_await_inserter() on this tuple */
} NcCursor;

/* Identifies a tuple on a page, even if its line pointer is later reused. */
typedef struct NcRowId
{
	OffsetNumber offset;
	TransactionId xmin;
} NcRowId;

/* The hashes of one page's tuples. */
typedef struct NcPageHashes
{
	BlockNumber block;
	int count;
	uint64 hashes[MaxHeapTuplesPerPage];
	NcRowId rows[MaxHeapTuplesPerPage];
} NcPageHashes;

/* One process's part in a build's scan. */
typedef struct NcScanner
{
	NcScan scan;
	int number;		 /* 0 for the leader; helpers count from 1 */
	NcCursor cursor; /* in the range that the process has claimed */
	bool may_pause;	 /* nc_step_debug_pause() is due before that range */

	/* Only the leader uses these. */
	List *tables;	/* OIDs of the source's leaf tables */
	int next_table; /* index of the first table not yet offered */
	int waited_ms;	/* time spent waiting for helpers at the end */
} NcScanner;

typedef enum NcBuildPhase
{
	NC_PLANNING,
	NC_SAMPLING,
	NC_SCANNING,
	NC_FINISHING,
	NC_BUILT
} NcBuildPhase;

/* A build, as its leader sees it. */
typedef struct NcBuild
{
	Oid trigger;		/* identifies the source */
	bool manual;		/* run by namecheck_rebuild(), not by a worker */
	NcSizing requested; /* namecheck_rebuild()'s arguments; 0 if omitted */
	NcBuildPhase phase;
	int restarts; /* times that the build was lost and started again */
	int scans;	  /* complete scans so far; see finish_step() */
	uint64 names; /* found by the last complete scan */

	/* Set while planning. */
	NcOwner owner;
	NcSizing sizing;   /* for the whole table, even if the source is a shard */
	double share;	   /* the shard's fraction of that table's names, or 1 */
	NcGeneration plan; /* the generation to allocate */
	NcScanner leader;

	/* Set while sampling. */
	int sampled_tables;
	uint64 sampled_names; /* an estimate of the names in those tables */
	uint64 blocks;		  /* their total size */
} NcBuild;

typedef NcBuildResult (*NcStep)(void *arg);

/* Receives a page's hashes.  Returns false to stop with NC_BUILD_LOST. */
typedef bool (*NcTakeHashes)(const NcPageHashes *page, void *arg);

static inline bool
nc_range_is_empty(NcRange range)
{
	return range.start >= range.end;
}

/* Returns the tuple at an offset, or NULL if the line pointer has no tuple. */
static inline HeapTupleHeader
nc_tuple_at(Page page, OffsetNumber offset)
{
	ItemId item = PageGetItemId(page, offset);

	return ItemIdIsNormal(item) ? (HeapTupleHeader) PageGetItem(page, item) :
								  NULL;
}

static inline TimestampTz
nc_deadline_in(int milliseconds)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
}

/* step.c */
extern int nc_debug_range_lock;

extern NcScan nc_scan_of(NcSource *source);
extern void nc_steps_run_in_background(void);
extern NcBuildResult nc_step_run(NcStep step, void *arg);
extern void nc_step_wait_for_lock(void);
extern bool nc_step_try_lock(Oid relation);
extern NcBuildResult nc_step_await_inserter(NcCursor *cursor);
extern NcSource *nc_step_source(const NcScan *scan);
extern NcBuildResult nc_step_open(const NcScan *scan, Oid oid, Relation *table,
								  NcSource **source);
extern NcBuildResult nc_step_debug_pause(const NcScan *scan, bool inside_page);
extern void nc_watchdog_start(void);
extern bool nc_watchdog_stop(void);

/* hash_rows.c */
extern NcBuildResult nc_hash_rows(const NcScan *scan, NcCursor *cursor,
								  NcTakeHashes take, void *arg);
extern NcBuildResult nc_estimate_names(const NcScan *scan, Oid table,
									   BlockNumber sample_blocks, uint64 *names,
									   BlockNumber *blocks);

/* confirm.c */
extern NcRowState nc_tuple_state(Relation table, BlockNumber block, NcRowId id,
								 ItemPointer root);
extern NcBuildResult nc_hash_and_confirm(const NcScan *scan, NcKey *key,
										 NcCursor *cursor, const NcRowId *rows,
										 const NcValues *inputs, int *count,
										 NcPageHashes *page);

/* allocate.c */
extern NcSlot *nc_build_lock(NcScan *scan, LWLockMode mode);
extern bool nc_build_exists(NcScan *scan);
extern void nc_build_unregister(NcScan *scan);
extern uint64 nc_build_capacity(const NcBuild *build, uint64 names);
extern NcBuildResult nc_build_allocate(NcBuild *build);

/* scan.c */
extern void nc_scan_launch_helpers(const NcScan *scan, uint64 blocks);
extern NcBuildResult nc_scan_lead(NcScanner *leader);
extern void nc_scan_help(NcScanner *helper);

/* build.c */
extern NcBuild *nc_build_create(Oid trigger, const NcSizing *requested);
extern NcBuildResult nc_build_continue(NcBuild *build);
extern void nc_build_free(NcBuild *build);
extern NcErrorText nc_explain_failed_build(NcBuildResult result);

/* rebuild.c; citus/ calls these for each shard */
extern NcNamespace *nc_namespace_to_maintain(const text *given);
extern List *nc_copy_definitions(const NcNamespace *ns);
extern int64 nc_rebuild_sources(List *definitions, NcSizing requested);
extern bool nc_verify(Oid trigger, int64 *missing);

/* reclaim.c */
extern void nc_reclaim_install_hooks(void);
extern void nc_reclaim_at_commit(Oid catalog, Oid object);
extern void nc_reclaim_note_build(const NcSource *source);
extern void nc_reclaim_all(void);

/* expiry.c */
extern void nc_expiry_install_hooks(void);
extern NcBuildResult nc_expiry_step(void *arg);

/* status.c */
extern Datum nc_status_rows(FunctionCallInfo fcinfo, bool of_shards);
extern NcErrorText nc_explain_small_filter(const NcSlotCopy *slot);

#endif
