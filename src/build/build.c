/*
 * build.c
 *		Building a source's filter, one step at a time.
 *
 * A build looks at the source, samples its tables, sets up an empty generation,
 * scans, and makes the generation live.  If the source changes on the way, or
 * the generation is taken from us, it starts again from the top.
 *
 * Whoever drives it, worker.c or manual.c, may do other things between steps.
 */
#include "postgres.h"

#include <math.h>

#include "storage/ipc.h"

#include "build/build.h"

/* At the default rate this fills most of a page, the least we can allocate. */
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
	bool manual;		  /* it is namecheck_rebuild()'s, not a worker's */
	NcSizing requested;	  /* a field is 0 if the DBA did not give it */
	MemoryContext memory; /* holds all of this */
	MemoryContextCallback on_free;
	dlist_node in_process;
	Phase phase;
	int restarts;

	/* Set by the planning. */
	NcOwner owner;
	double share; /* of its table's names: 1, unless it is a shard */
	NcScanner leader;
	NcGeneration generation; /* what is to be allocated */
	NcHistory history;		 /* what the slot is to remember */

	/* Set by the sampling. */
	int sampled_tables;
	uint64 sampled_names;
	uint64 blocks;

	int scans;	  /* that have gone live */
	uint64 names; /* read by the last of those */
};

/* This process's builds, so that none is left half done when it exits. */
static dlist_head all_builds = DLIST_STATIC_INIT(all_builds);

static void
abandon_at_exit(int code, Datum arg)
{
	dlist_iter iter;

	dlist_foreach(iter, &all_builds)
		nc_next_abandon(
			&dlist_container(NcBuild, in_process, iter.cur)->leader.scan.build);
}

static void
on_free(void *arg)
{
	NcBuild *build = arg;

	nc_next_abandon(&build->leader.scan.build);
	dlist_delete(&build->in_process);
}

/*
 * Sets up a build of a trigger's source.  "requested" is NULL for a worker's,
 * which ends at once if none is due.  The build is abandoned when it is freed,
 * also with the current memory context after an error.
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
 * Chooses the rate and capacity for a build: this call's, else the last manual
 * rebuild's, else the watch's.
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
 * Chooses a capacity.  One set earlier holds until the table outgrows it.  It
 * is for the whole table, so a shard gets its share.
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
 * Raises an error if the source cannot be built now.  A statement takes its
 * list of triggers as it starts.  So one that encloses us may not fire a
 * trigger that this transaction has made, and may yet write rows that we would
 * miss.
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
	build->leader = (NcScanner){nc_scan_of(source)};
	build->leader.tables = list_copy(tree->leaves);
	MemoryContextSwitchTo(caller);
}

/* The first step: finds out what to build, if anything. */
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

/* A step that frees what dropped sources have left, before others lose any. */
static NcBuildResult
reclaim_step(void *arg)
{
	nc_reclaim_all();
	return NC_BUILD_OK;
}

static bool
space_is_short(const NcGeneration *generation)
{
	NcGeneration sized = *generation;

	sized.filter.shape = nc_shape_for(sized.capacity, sized.target_rate);
	return nc_slots_are_full() ||
		   !nc_shmem_has_room(nc_generation_bytes(&sized));
}

/* Takes the slot, and gives it an empty generation that writers add to. */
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
		nc_scan_launch_helpers(scan, build->blocks);
		build->phase = SCANNING;
	}
	return result;
}

/* Did the sample miss so many names that the filter starts out too full? */
static bool
was_undersized(const NcBuild *build)
{
	uint64 capacity = build->generation.capacity;

	return build->names > capacity + capacity / 50 &&
		   choose_capacity(build, build->names) > capacity;
}

/* The last step: makes the generation live, if the source is unchanged. */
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

	/* A worker may go on to thousands of other sources. */
	if (!build->manual)
		nc_source_forget(source);
	return NC_BUILD_OK;
}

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
			result = nc_scan_lead(&build->leader);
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
 * Takes a build's next step.  After NC_BUILD_UNFINISHED or NC_BUILD_LOCKED it
 * wants to be called again.  NC_BUILD_OK means that the source is ready, gone,
 * or in no need of a worker.  Any other result is a failure.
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

/* Has the build come so far that giving it up would waste some work? */
bool
nc_build_has_generation(const NcBuild *build)
{
	return build->leader.scan.build.id != 0;
}

/* The names that a finished build has read. */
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
