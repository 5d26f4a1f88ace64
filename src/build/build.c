/*
 * build.c
 *		Building a source's filter, one step at a time.
 *
 * A build reads the source's definition, samples its tables, allocates an empty
 * generation, scans the heap, and makes the generation live.  If the source
 * changes meanwhile, or the generation is dropped, the build starts again.  Its
 * caller, worker.c or rebuild.c, may do other work between steps.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/paths.h"
#include "storage/ipc.h"

#include "build/build.h"

/*
 * The scan, by a leader and, for a large table, some helper processes.
 *
 * The scan need not wait for writers, because a tuple is in the heap before its
 * trigger fires.  If the trigger fired before the generation existed, the scan
 * finds the tuple; if after, the trigger adds the hash.  For the same reason,
 * blocks that are appended after we have measured a table need not be read.
 */

#define RANGE_BLOCKS 256
#define DEBUG_RANGE_BLOCKS 4
#define HELPER_PATIENCE_MS 100

/* One process's part in a scan. */
typedef struct Scanner
{
	NcScan scan;
	int number;		/* NC_LEADER, or a helper's */
	bool has_range; /* "cursor" is in a range that it has claimed */
	bool may_pause; /* at a range's start; see nc_step_debug_pause() */
	NcCursor cursor;

	/* For the leader alone. */
	List *tables;	/* OIDs of the leaf tables */
	int next_table; /* index of the first table not yet offered */
	int waited_ms;	/* time spent waiting for helpers at the end */
} Scanner;

/* Starts as many helpers as the settings allow.  The leader needs none. */
static void
launch_helpers(const NcScan *scan, uint64 blocks)
{
	uint64 wanted = Min(max_parallel_maintenance_workers, max_parallel_workers);

	wanted = Min(wanted, blocks / Max(min_parallel_table_scan_size, 1));
	wanted = Min(wanted, NC_MAX_SCAN_PROCESSES - 1);
	for (int number = 1; number <= (int) wanted; number++)
	{
		if (!nc_helper_launch(number, scan, sizeof(NcScan)))
			break;
	}
}

static void
start_range(Scanner *scanner, NcRange range)
{
	scanner->has_range = true;
	scanner->may_pause = range.start > 0;
	scanner->cursor = nc_cursor_at(range);
}

/* Claims the next blocks on offer.  Returns false if there are none. */
static bool
claim_range(Scanner *scanner)
{
	NcRange range;

	if (!nc_ranges_claim(&scanner->scan.build, scanner->number,
						 scanner->scan.range_lock != 0 ? DEBUG_RANGE_BLOCKS :
														 RANGE_BLOCKS,
						 &range))
		return false;
	start_range(scanner, range);
	return true;
}

static bool
add_to_generation(const NcPageHashes *page, void *build)
{
	return nc_next_add(build, page->hashes, page->count);
}

/* A step that hashes the next tuples of the scanner's range. */
static NcBuildResult
read_step(void *arg)
{
	Scanner *scanner = arg;
	NcBuildRef *build = &scanner->scan.build;
	bool inside_page = scanner->cursor.offset > FirstOffsetNumber;
	NcBuildResult result = NC_BUILD_OK;

	if (scanner->may_pause || inside_page)
		result = nc_step_debug_pause(&scanner->scan, inside_page);
	if (result != NC_BUILD_OK)
		return result;

	scanner->may_pause = false;
	result = nc_hash_rows(&scanner->scan, &scanner->cursor, add_to_generation,
						  build);
	if (result == NC_BUILD_OK && nc_cursor_is_done(&scanner->cursor))
	{
		nc_ranges_complete(build, scanner->number, scanner->cursor.names);
		scanner->has_range = false;
	}
	return result;
}

/* A step that measures the next table, and offers its blocks for claiming. */
static NcBuildResult
offer_step(void *arg)
{
	Scanner *leader = arg;
	NcRange all = {list_nth_oid(leader->tables, leader->next_table)};
	Relation table;
	NcSource *source;
	NcBuildResult result =
		nc_step_open(&leader->scan, all.table, &table, &source);

	if (result != NC_BUILD_OK)
		return result;

	all.end = RelationGetNumberOfBlocks(table);
	table_close(table, AccessShareLock);
	nc_ranges_offer(&leader->scan.build, all);
	leader->next_table++;
	return NC_BUILD_OK;
}

/*
 * Takes the leader's next step.  Returns NC_BUILD_OK when no work is left,
 * which is also the case if the build is lost; finish_step() finds out which.
 */
static NcBuildResult
lead_scan(Scanner *leader)
{
	NcBuildRef *build = &leader->scan.build;
	NcBuildResult result = NC_BUILD_OK;
	NcRange range;

	if (leader->has_range || claim_range(leader))
		result = nc_step_run(read_step, leader);
	else if (leader->next_table < list_length(leader->tables))
		result = nc_step_run(offer_step, leader);
	else if (!nc_ranges_outstanding(build))
		return NC_BUILD_OK;
	else if (leader->waited_ms++ < HELPER_PATIENCE_MS)
		nc_nap(1);
	else if (nc_ranges_take_back(build, &range))
		start_range(leader, range);
	return result == NC_BUILD_OK ? NC_BUILD_UNFINISHED : result;
}

/*
 * A helper's main loop.  A helper that cannot go on just returns, and the
 * leader takes over its range.  That includes a helper that computes another
 * table stamp because it cannot see the leader's uncommitted DDL.
 */
void
nc_scan_help(const NcScan *scan, int number)
{
	Scanner helper = {*scan, number};
	int idle_ms = 0;

	while (idle_ms < HELPER_PATIENCE_MS && nc_next_exists(&helper.scan.build) &&
		   !nc_helpers_are_in_the_way())
	{
		NcBuildResult result;

		/* Wait briefly, as the leader may be about to offer a partition. */
		if (!helper.has_range && !claim_range(&helper))
		{
			idle_ms++;
			nc_nap(1);
			continue;
		}

		idle_ms = 0;
		result = nc_step_run(read_step, &helper);
		if (result == NC_BUILD_LOCKED)
			nc_nap(NC_LOCK_POLL_MS);
		else if (result != NC_BUILD_OK)
			return;
	}
}

/*
 * The phases of a build.
 */

/* At the default rate this fills most of a page, the smallest allocation. */
#define MIN_CAPACITY 3000

#define MAX_RESTARTS 10
#define SAMPLE_BLOCKS 128
#define MIN_SAMPLE_BLOCKS 16 /* for each partition */

typedef enum Phase
{
	PLANNING,
	SAMPLING,
	SCANNING,
	FINISHING,
	DONE
} Phase;

struct NcBuild
{
	Oid trigger;
	bool manual;		  /* run by namecheck_rebuild(), not by a worker */
	NcSizing requested;	  /* a field is 0 if the DBA did not give it */
	MemoryContext memory; /* holds this struct and its lists */
	MemoryContextCallback on_free;
	dlist_node in_process;
	Phase phase;
	int restarts;

	/* Set by plan_step(). */
	NcOwner owner;
	double share; /* fraction of the table's names; 1 unless a shard */
	Scanner leader;
	NcGeneration generation; /* what is to be allocated */
	NcHistory history;		 /* what the slot is to remember */

	/* Set by sample_step(). */
	int sampled_tables;
	uint64 sampled_names;
	uint64 blocks;

	int scans;	  /* generations that this build has made live */
	uint64 names; /* names that the last scan found */
};

/* This process's builds, which must be abandoned if it exits. */
static dlist_head all_builds = DLIST_STATIC_INIT(all_builds);

static void
abandon_at_exit(int code, Datum arg)
{
	dlist_iter iter;

	dlist_foreach(iter, &all_builds)
		nc_next_abandon(
			&dlist_container(NcBuild, in_process, iter.cur)->leader.scan.build);
}

/* Abandons a build when its memory is freed, which a FATAL error also does. */
static void
on_free(void *arg)
{
	NcBuild *build = arg;

	nc_next_abandon(&build->leader.scan.build);
	dlist_delete(&build->in_process);
}

/*
 * Sets up a build of a trigger's source.  "requested" is NULL for a worker's
 * build, which ends at once if no build is due.  The build is abandoned by
 * nc_build_free(), or when the current memory context is reset after an error.
 */
NcBuild *
nc_build_create(Oid trigger, const NcSizing *requested)
{
	static bool exit_callback_set = false;
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck build", ALLOCSET_SMALL_SIZES);
	NcBuild *build = MemoryContextAllocZero(memory, sizeof(NcBuild));

	if (!exit_callback_set)
		on_shmem_exit(abandon_at_exit, 0);
	exit_callback_set = true;

	build->trigger = trigger;
	build->manual = requested != NULL;
	if (requested != NULL)
		build->requested = *requested;
	build->memory = memory;
	build->on_free = (MemoryContextCallback){.func = on_free, .arg = build};
	MemoryContextRegisterResetCallback(memory, &build->on_free);
	dlist_push_tail(&all_builds, &build->in_process);
	return build;
}

void
nc_build_free(NcBuild *build)
{
	MemoryContextDelete(build->memory);
}

/*
 * Chooses the rate and the capacity.  Each comes from this call's arguments,
 * else from the last build if the watch's sizing is unchanged, else from the
 * watch.
 */
static NcSizing
choose_sizing(NcSizing requested, NcSizing defined, const NcHistory *history)
{
	NcSizing sizing =
		nc_same_sizing(history->defined, defined) ? history->used : defined;

	if (requested.rate != 0)
		sizing.rate = requested.rate;
	if (requested.capacity != 0)
		sizing.capacity = requested.capacity;
	return sizing;
}

/*
 * Chooses the capacity for a number of names.  A capacity that was set earlier
 * is kept until the table outgrows it.  It applies to the whole table, so a
 * shard gets a fraction.
 */
static uint64
choose_capacity(const NcBuild *build, uint64 names)
{
	NcSizing sizing = build->history.used;

	sizing.capacity = (uint64) ceil((double) sizing.capacity * build->share);
	if (sizing.capacity != 0 &&
		(build->requested.capacity != 0 ||
		 names <= nc_overfull_at(sizing.capacity, sizing.rate)))
		return sizing.capacity;
	return Max(nc_capacity_for(names), MIN_CAPACITY);
}

/*
 * Raises an error if the source cannot be built now.
 *
 * A statement reads its table's triggers when it starts.  So an enclosing
 * statement may not fire a trigger that this transaction has created, and could
 * write tuples after our scan that no trigger adds.
 */
static void
require_buildable(NcSource *source)
{
	NcProblem problem = nc_source_problem(source);

	if (problem.kind != NC_NO_PROBLEM)
		nc_raise(nc_explain_problem(&source->definition, problem));
	if (nc_source_tree(source)->has_new_trigger &&
		nc_source_is_being_written(source))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg(
				 "cannot build a filter for table %s inside a statement that writes to it",
				 nc_relation_name(source->definition.table)),
			 errdetail(
				 "The statement may have begun before the table was watched."),
			 errhint("Call namecheck_rebuild() in a statement of its own.")));
}

/* Records the source's present key, tables and sizing in the build. */
static void
make_plan(NcBuild *build, NcSource *source)
{
	const NcTableTree *tree = nc_source_tree(source);
	NcSizing defined = source->definition.sizing;
	MemoryContext caller;
	NcSlotCopy slot;

	nc_slot_fetch(&source->slot, &slot);
	build->owner = nc_owner_of_table(source->definition.table);
	build->share = source->definition.shard != 0 ?
					   nc_cluster->share_of_names(source->definition.shard) :
					   1;
	build->history = (NcHistory){
		.defined = defined,
		.used = choose_sizing(build->requested, defined, &slot.history)};
	build->generation = (NcGeneration){.counting = source->definition.counting,
									   .signature = source->key->signature,
									   .stamp = tree->stamp,
									   .target_rate = build->history.used.rate,
									   .row_estimate = tree->row_estimate};
	build->sampled_tables = 0;
	build->sampled_names = build->blocks = 0;

	caller = MemoryContextSwitchTo(build->memory);
	list_free(build->leader.tables);
	build->leader = (Scanner){nc_scan_of(source)};
	build->leader.tables = list_copy(tree->leaves);
	MemoryContextSwitchTo(caller);
}

/* The first step: plans the build, or ends it if there is nothing to do. */
static NcBuildResult
plan_step(void *arg)
{
	NcBuild *build = arg;
	NcSource *source = nc_source_reload(build->trigger);

	if (source != NULL &&
		(build->manual || build->scans > 0 || nc_source_is_due(source)))
	{
		require_buildable(source);
		make_plan(build, source);
		build->phase = SAMPLING;
		return NC_BUILD_OK;
	}

	if (source != NULL)
		nc_source_forget(source);
	build->phase = DONE;
	return NC_BUILD_OK;
}

/* A step that estimates the names in the next table. */
static NcBuildResult
sample_step(void *arg)
{
	NcBuild *build = arg;
	List *tables = build->leader.tables;
	BlockNumber blocks;
	uint64 names;
	NcBuildResult result = nc_estimate_names(
		&build->leader.scan, list_nth_oid(tables, build->sampled_tables),
		Max(SAMPLE_BLOCKS / list_length(tables), MIN_SAMPLE_BLOCKS), &names,
		&blocks);

	if (result == NC_BUILD_OK)
	{
		build->sampled_tables++;
		build->sampled_names += names;
		build->blocks += blocks;
	}
	return result;
}

/* A step that frees dropped sources' slots, before any other is evicted. */
static NcBuildResult
reclaim_step(void *arg)
{
	nc_reclaim_all();
	return NC_BUILD_OK;
}

/* True if the planned generation might not get a slot or enough memory. */
static bool
space_is_short(const NcGeneration *generation)
{
	NcGeneration sized = *generation;

	sized.filter.shape = nc_shape_for(sized.capacity, sized.target_rate);
	return nc_slots_are_full() ||
		   !nc_shmem_has_room(nc_generation_bytes(&sized));
}

/* Gives the source's slot an empty next generation, and starts the helpers. */
static NcBuildResult
start_generation(NcBuild *build)
{
	NcGeneration *generation = &build->generation;
	NcScan *scan = &build->leader.scan;
	NcBuildResult result = NC_BUILD_OK;

	generation->expected_names =
		build->scans > 0 ? build->names : build->sampled_names;
	generation->capacity = choose_capacity(build, generation->expected_names);

	if (space_is_short(generation))
		result = nc_step_run(reclaim_step, NULL);
	if (result == NC_BUILD_OK)
		result = nc_next_begin(&scan->build, build->owner, build->blocks > 0,
							   build->manual);
	if (result == NC_BUILD_OK)
		result = nc_next_allocate(&scan->build, build->owner, *generation,
								  build->blocks);
	if (result == NC_BUILD_OK)
	{
		launch_helpers(scan, build->blocks);
		build->phase = SCANNING;
	}
	return result;
}

/* True if the sample missed so many names that the new filter is too full. */
static bool
was_undersized(const NcBuild *build)
{
	uint64 capacity = build->generation.capacity;

	return build->names > capacity + capacity / 50 &&
		   choose_capacity(build, build->names) > capacity;
}

/*
 * The last step: makes the generation live, if the source is unchanged.  If the
 * first scan proves the generation too small, the build runs once more.
 */
static NcBuildResult
finish_step(void *arg)
{
	NcBuild *build = arg;
	NcScan *scan = &build->leader.scan;
	NcSource *source = nc_step_source(scan);

	if (source == NULL ||
		!nc_next_make_live(&scan->build, &build->history, &build->names))
		return NC_BUILD_LOST;

	scan->build.id = 0;
	build->scans++;
	build->phase = build->scans == 1 && was_undersized(build) ? PLANNING : DONE;

	/* Keep the cache small: a worker may go on to thousands of sources. */
	if (!build->manual)
		nc_source_forget(source);
	return NC_BUILD_OK;
}

/* Runs one step of the build's current phase. */
static NcBuildResult
take_step(NcBuild *build)
{
	NcBuildResult result;

	switch (build->phase)
	{
		case PLANNING:
			return nc_step_run(plan_step, build);
		case SAMPLING:
			if (build->sampled_tables < list_length(build->leader.tables))
				return nc_step_run(sample_step, build);
			return start_generation(build);
		case SCANNING:
			result = lead_scan(&build->leader);
			if (result == NC_BUILD_OK)
				build->phase = FINISHING;
			return result;
		case FINISHING:
			return nc_step_run(finish_step, build);
		case DONE:
			break;
	}
	return NC_BUILD_OK;
}

/*
 * Takes a build's next step.  After NC_BUILD_UNFINISHED or NC_BUILD_LOCKED,
 * call it again.  NC_BUILD_OK means that the source is ready, has been dropped,
 * or needs no build.  Any other result is a failure.
 */
NcBuildResult
nc_build_continue(NcBuild *build)
{
	NcBuildRef *ref = &build->leader.scan.build;
	NcBuildResult result = take_step(build);

	CHECK_FOR_INTERRUPTS();
	if (result == NC_BUILD_LOCKED && ref->id != 0 && !nc_next_exists(ref))
		result = NC_BUILD_LOST;
	if (result == NC_BUILD_LOST && ++build->restarts < MAX_RESTARTS)
	{
		nc_next_abandon(ref);
		build->phase = PLANNING;
		return NC_BUILD_UNFINISHED;
	}
	if (result == NC_BUILD_OK && build->phase != DONE)
		return NC_BUILD_UNFINISHED;
	return result;
}

Oid
nc_build_trigger(const NcBuild *build)
{
	return build->trigger;
}

/* True if the build has a generation, so that abandoning it wastes work. */
bool
nc_build_has_generation(const NcBuild *build)
{
	return build->leader.scan.build.id != 0;
}

/* Returns the number of names that a finished build has read. */
uint64
nc_build_names(const NcBuild *build)
{
	return build->names;
}

/* Records in the source's slot that a worker's build has failed. */
void
nc_build_note_failure(NcBuild *build, const char *message, bool out_of_memory)
{
	NcScan *scan = &build->leader.scan;

	nc_next_abandon(&scan->build);
	if (OidIsValid(scan->build.slot.source.trigger))
		nc_slot_note_failure(&scan->build.slot, build->owner,
							 nc_source_version(scan->signature, scan->stamp),
							 message, out_of_memory);
}

/* Returns the error for a failure that nc_build_continue() has reported. */
NcErrorText
nc_explain_failed_build(NcBuildResult result)
{
	if (result == NC_BUILD_NO_SLOT)
		return (NcErrorText){
			ERRCODE_PROGRAM_LIMIT_EXCEEDED,
			psprintf(
				"this server already has filters for %d sources, which is the most it can have",
				nc_max_sources),
			"Raise namecheck.max_sources and restart the server, or stop watching a column."};
	if (result == NC_BUILD_NO_MEMORY)
		return (NcErrorText){ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
							 "other filters take up all of namecheck.memory",
							 "Raise namecheck.memory and restart the server."};
	return (NcErrorText){
		ERRCODE_OBJECT_IN_USE,
		"the table's definition kept changing while its filter was being built",
		"Try again when the migration has finished."};
}
