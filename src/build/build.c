/*
 * build.c
 *		The phases of a build.
 *
 * A build reads the source's definition, samples its tables, allocates an empty
 * generation, scans the heap, and makes the generation live.  If the source
 * changes meanwhile, or the generation is dropped, the build starts again.
 * Each phase is made of steps, and the caller may do other work between them.
 */
#include "postgres.h"

#include "build/build.h"

#define MAX_RESTARTS 10
#define SAMPLE_BLOCKS 128	 /* for the whole source */
#define MIN_SAMPLE_BLOCKS 16 /* for each partition */

/*
 * Sets up a build of a trigger's source.  "requested" is NULL for a worker's
 * build, which ends at once if no build is due.  The caller must call
 * nc_build_free() even after an error, unless the process is exiting.
 */
NcBuild *
nc_build_create(Oid trigger, const NcSizing *requested)
{
	NcBuild *build = palloc0(sizeof(NcBuild));

	build->trigger = trigger;
	build->manual = requested != NULL;
	if (requested != NULL)
		build->requested = *requested;
	return build;
}

/* Frees a build, and its generation if that is unfinished. */
void
nc_build_free(NcBuild *build)
{
	nc_build_unregister(&build->leader.scan);
	list_free(build->leader.tables);
	pfree(build);
}

/*
 * Raises an error if the source cannot be built now.
 *
 * One such case is a build from within a statement that writes to the table, if
 * this transaction created the trigger.  A statement reads its table's triggers
 * when it starts, so it may not know of ours.  The tuples that it wrote after
 * our scan would then never reach the filter.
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

/*
 * Chooses the rate and the capacity.  An argument of namecheck_rebuild() comes
 * first.  Otherwise we keep the last build's value, unless namecheck_watch()
 * has changed the source's sizing since that build.
 */
static NcSizing
choose_sizing(NcSource *source, NcSizing requested)
{
	NcSizing sizing = source->definition.sizing;
	NcSlotCopy slot;

	nc_slot_fetch(&source->slot, &slot);
	if (nc_same_sizing(slot.history.defined, sizing))
		sizing = slot.history.used;
	if (requested.rate != 0)
		sizing.rate = requested.rate;
	if (requested.capacity != 0)
		sizing.capacity = requested.capacity;
	return sizing;
}

/* Records the source's present key, tables and sizing in the build. */
static void
make_plan(NcBuild *build, NcSource *source)
{
	const NcTableTree *tree = nc_source_tree(source);
	NcScan scan = nc_scan_of(source);
	MemoryContext caller;

	build->owner = nc_owner_of_table(source->definition.table);
	build->sizing = choose_sizing(source, build->requested);
	build->share = source->definition.shard != 0 ?
					   nc_cluster->share_of_names(source->definition.shard) :
					   1;
	build->plan = (NcGeneration){.counting = source->definition.counting,
								 .signature = source->key->signature,
								 .stamp = tree->stamp,
								 .target_rate = build->sizing.rate,
								 .row_estimate = tree->row_estimate};
	build->sampled_tables = 0;
	build->sampled_names = build->blocks = 0;

	caller = MemoryContextSwitchTo(GetMemoryChunkContext(build));
	list_free(build->leader.tables);
	build->leader = (NcScanner){scan};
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
		nc_reclaim_note_build(source);
		make_plan(build, source);
		build->phase = NC_SAMPLING;
		return NC_BUILD_OK;
	}

	if (source != NULL)
		nc_source_forget(source);
	build->phase = NC_BUILT;
	return NC_BUILD_OK;
}

/* A step that counts the next table's blocks, and estimates its names. */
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

	if (result != NC_BUILD_OK)
		return result;
	build->sampled_tables++;
	build->blocks += blocks;
	build->sampled_names += names;
	return NC_BUILD_OK;
}

/*
 * True if the scan found too many names for the capacity, and planning again
 * would choose a larger one.
 */
static bool
was_undersized(const NcBuild *build)
{
	uint64 capacity = build->plan.capacity;

	return build->names > capacity + capacity / 50 &&
		   nc_build_capacity(build, build->names) > capacity;
}

/*
 * The last step: replaces the live generation, if the source is unchanged.  If
 * the first scan has proved the generation too small, the build runs once more.
 */
static NcBuildResult
finish_step(void *arg)
{
	NcBuild *build = arg;
	NcScan *scan = &build->leader.scan;
	NcSource *source = nc_step_source(scan);
	TimestampTz now = GetCurrentTimestamp();
	NcSlot *slot = source != NULL ? nc_build_lock(scan, LW_EXCLUSIVE) : NULL;

	if (slot == NULL)
		return NC_BUILD_LOST;

	build->names = slot->build.scanned_names;
	nc_slot_drop_live(slot);
	slot->live = slot->next;
	slot->live.built_at = now;
	pg_atomic_write_u64(&slot->live_names,
						build->names + pg_atomic_read_u64(&slot->next_names));
	memset(&slot->next, 0, sizeof(NcGeneration));
	slot->build.id = 0;
	slot->history = (NcHistory){build->sizing, scan->defined};
	LWLockRelease(nc_shmem->lock);
	nc_build_unregister(scan);

	build->scans++;
	build->phase =
		build->scans == 1 && was_undersized(build) ? NC_PLANNING : NC_BUILT;

	/* Keep the cache small: a worker may go on to thousands of sources. */
	if (!build->manual)
		nc_source_forget(source);
	return NC_BUILD_OK;
}

/* Runs one step of the build's current phase. */
static NcBuildResult
take_step(NcBuild *build)
{
	NcBuildResult result = NC_BUILD_OK;

	switch (build->phase)
	{
		case NC_PLANNING:
			return nc_step_run(plan_step, build);
		case NC_SAMPLING:
			if (build->sampled_tables < list_length(build->leader.tables))
				return nc_step_run(sample_step, build);
			result = nc_build_allocate(build);
			if (result != NC_BUILD_OK)
				break;
			nc_scan_launch_helpers(&build->leader.scan, build->blocks);
			build->phase = NC_SCANNING;
			break;
		case NC_SCANNING:
			result = nc_scan_lead(&build->leader);
			if (result == NC_BUILD_OK)
				build->phase = NC_FINISHING;
			break;
		case NC_FINISHING:
			return nc_step_run(finish_step, build);
		case NC_BUILT:
			break;
	}
	return result;
}

/*
 * Takes a build's next step.  After NC_BUILD_UNFINISHED or NC_BUILD_LOCKED,
 * call this again.  NC_BUILD_OK means that the source is ready, has been
 * dropped, or needs no build.  Any other result is a failure.
 */
NcBuildResult
nc_build_continue(NcBuild *build)
{
	NcScan *scan = &build->leader.scan;
	NcBuildResult result = take_step(build);

	CHECK_FOR_INTERRUPTS();
	if (result == NC_BUILD_LOCKED && scan->build_id != 0 &&
		!nc_build_exists(scan))
		result = NC_BUILD_LOST;
	if (result == NC_BUILD_LOST && ++build->restarts < MAX_RESTARTS)
	{
		nc_build_unregister(scan);
		build->phase = NC_PLANNING;
		return NC_BUILD_UNFINISHED;
	}
	if (result == NC_BUILD_OK && build->phase != NC_BUILT)
		return NC_BUILD_UNFINISHED;
	return result;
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
