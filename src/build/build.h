/*
 * build.h
 *		Building filters, and reporting on them.
 */
#ifndef NC_BUILD_H
#define NC_BUILD_H

#include "storage/bufmgr.h"
#include "storage/lock.h"

#include "check/check.h"

/*
 * build.c: building a source's filter, one step at a time.
 */

typedef struct NcBuild NcBuild;

extern NcBuild *nc_build_create(Oid trigger, const NcSizing *requested);
extern NcBuildResult nc_build_continue(NcBuild *build);
extern bool nc_build_has_generation(const NcBuild *build);
extern uint64 nc_build_names(const NcBuild *build);
extern void nc_build_note_failure(NcBuild *build, const char *message,
								  bool out_of_memory);
extern void nc_build_free(NcBuild *build);
extern NcErrorText nc_explain_failed_build(NcBuildResult result);

/*
 * page_reader.c: reading the rows of a heap page that are, or may yet be, live.
 */

/* Names one row version on a page, even after its place has been reused. */
typedef struct NcRowId
{
	OffsetNumber offset;
	TransactionId xmin;
} NcRowId;

typedef struct NcPageReader
{
	NcKey *key;
	Relation table;
	NcInputMap map; /* of the key's inputs in the table */

	/* The page that was read last.  Its pin keeps the rows in place. */
	Buffer buffer;
	int count;
	NcRowId rows[MaxHeapTuplesPerPage];
} NcPageReader;

extern NcPageReader *nc_page_reader_open(NcKey *key, Relation table);
extern void nc_page_reader_read(NcPageReader *reader, BlockNumber block,
								OffsetNumber first);
extern NcRowState nc_tuple_state(Relation table, BlockNumber block, NcRowId id,
								 ItemPointer root);
extern void nc_page_reader_close(NcPageReader *reader);

/* Fetches the key's inputs from one of the rows.  They point into the page. */
static inline void
nc_page_reader_inputs(const NcPageReader *reader, int row, NcValues *inputs)
{
	Page page = BufferGetPage(reader->buffer);
	ItemId item = PageGetItemId(page, reader->rows[row].offset);
	HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
						   .t_data = (HeapTupleHeader) PageGetItem(page, item)};
	int i = 0;

	do
		inputs->values[i] =
			heap_getattr(&tuple, reader->map.attnums[i], reader->table->rd_att,
						 &inputs->nulls[i]);
	while (++i < reader->key->ninputs);
}

/*
 * step.c: one short piece of work on a source's table, in nobody's way.
 */

/* A scan of a source.  It has no pointers, so helpers can be given a copy. */
typedef struct NcScan
{
	NcBuildRef build; /* its id is 0 unless the scan fills a generation */

	/* The source as it was at the start.  If it changes, the scan is void. */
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
extern NcBuildResult nc_step_open(const NcScan *scan, Oid table,
								  NcPageReader **reader);
extern void nc_step_close(NcPageReader *reader);
extern NcBuildResult nc_step_debug_pause(const NcScan *scan, bool inside_page);

/*
 * hash_rows.c: hashing a step's worth of a table's rows, within time and
 * memory.
 */

/* How far a range has been read. */
typedef struct NcCursor
{
	NcRange left;		  /* the blocks still to read */
	OffsetNumber offset;  /* the rows before this one on the first are done */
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

/* Takes a page's hashes.  Returns false if the scan has become pointless. */
typedef bool (*NcTakeHashes)(const NcPageHashes *page, void *arg);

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
 * manual.c: a build in the caller's own session, for namecheck_rebuild().
 */

extern uint64 nc_build_manually(Oid trigger, NcSizing requested);

/*
 * new_columns.c: forgetting a filter that was built on a column which is rolled
 * back.
 */

extern void nc_new_columns_install_hooks(void);
extern void nc_new_columns_note_build(Oid trigger);

/*
 * rebuild.c: the parts of namecheck_rebuild() that a cluster runs for each
 * shard.
 */

extern NcNamespace *nc_namespace_to_maintain(const text *given);
extern List *nc_copy_definitions(const NcNamespace *ns);
extern int64 nc_rebuild_sources(List *definitions, NcSizing requested);

/*
 * reclaim.c: freeing the slots of sources that are gone.
 */

extern void nc_reclaim_install_hooks(void);
extern void nc_reclaim_at_commit(Oid catalog, Oid object);
extern void nc_reclaim_all(void);

/*
 * scan.c: filling an empty generation from the heap, with helpers if it is
 * large.
 */

/* One process's part in a scan. */
typedef struct NcScanner
{
	NcScan scan;
	int number;		/* NC_LEADER, or a helper's */
	bool has_range; /* it has claimed one, which "cursor" is in */
	bool may_pause; /* it is at the start of one; see nc_step_debug_pause() */
	NcCursor cursor;

	/* For the leader alone. */
	List *tables;	/* OIDs of those that hold rows */
	int next_table; /* the first that has not been offered */
	int waited_ms;	/* for helpers, at the end */
} NcScanner;

extern void nc_scan_launch_helpers(const NcScan *scan, uint64 blocks);
extern NcBuildResult nc_scan_lead(NcScanner *leader);
extern void nc_scan_help(NcScanner *helper);

/*
 * status.c: the view namecheck_status.
 */

extern Datum nc_status_rows(FunctionCallInfo fcinfo, bool of_shards);
extern NcErrorText nc_explain_small_filter(const NcSlotCopy *slot);

/*
 * verify.c: looking for live names that a filter calls free.
 */

extern bool nc_verify(Oid trigger, int64 *missing);

/*
 * watchdog.c: a time limit on a user's key functions, in background processes.
 */

#define NC_WATCHDOG_MESSAGE                                                    \
	"a function of the key took more than a second for one row"

extern void nc_watchdog_install(void);
extern void nc_watchdog_start(void);
extern bool nc_watchdog_stop(void);

#endif
