/*
 * build.c
 *		Building a source's filter, from the plan to the swap.
 *
 * An attempt samples the table, takes the slot's ticket, publishes an empty
 * generation, scans and swaps.  If the source changes on the way, or the ticket
 * is lost, the attempt comes to nothing and another starts from the top.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "build/build.h"
#include "build/reclaim.h"
#include "build/scan.h"
#include "watch/schedule.h"

#define MIN_CAPACITY 10000
#define MAX_ATTEMPTS 10
#define RIVAL_POLL_MS 10
#define FIRST_PATIENCE_MS 1000

typedef struct Rebuild
{
	Oid trigger;
	NcBuilder builder;
	NcSizing requested; /* a field is 0 if the DBA did not give it */
	MemoryContext memory;
	NcJob job;

	/* From the plan. */
	bool needless; /* the source is gone, or a worker has nothing to do */
	NcGeneration generation;
	NcHistory history;
	List *tables;

	/* From the last scan that was completed. */
	bool scanned;
	uint64 names;
} Rebuild;

NcErrorText
nc_explain_shortage(NcBuildResult result)
{
	if (result == NC_BUILD_NO_SLOT)
		return (NcErrorText){
			ERRCODE_PROGRAM_LIMIT_EXCEEDED,
			"this server already has filters for " CppAsString2(
				NC_MAX_SOURCES) " sources, which is the most it can have",
			"Stop watching a column, or drop a database that is not needed."};
	return (NcErrorText){ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
						 "other filters take up all of namecheck.memory",
						 "Raise namecheck.memory and restart the server."};
}

/* What the DBA asks for now, or else asked for earlier, or else has defined. */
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

static NcBuildResult
plan_task(NcJob *job, void *arg)
{
	Rebuild *rebuild = arg;
	MemoryContext caller;
	NcSource *source;
	NcSlotCopy report;

	/* Build for what a new session would find. */
	nc_cache_refresh();
	nc_cache_reset();
	source = nc_source_get(rebuild->trigger);
	rebuild->needless =
		source == NULL ||
		(job->background && !rebuild->scanned && !nc_source_is_due(source));
	if (rebuild->needless)
		return NC_BUILD_OK;
	if (nc_source_problem(source).kind != NC_NO_PROBLEM)
		nc_raise(
			nc_explain_problem(&source->definition, nc_source_problem(source)));

	job->terms = nc_job_terms(source);
	nc_slot_fetch(&source->handle, &report);
	rebuild->history = (NcHistory){
		.column = source->column.attnum,
		.defined = source->definition.sizing,
		.used = choose_sizing(rebuild->requested, source->definition.sizing,
							  &report.history)};
	rebuild->generation =
		(NcGeneration){.counting = source->definition.counting,
					   .signature = job->terms.signature,
					   .stamp = job->terms.stamp,
					   .target_rate = rebuild->history.used.rate,
					   .row_estimate = source->survey.row_estimate};

	caller = MemoryContextSwitchTo(rebuild->memory);
	rebuild->tables = list_copy(source->survey.leaves);
	MemoryContextSwitchTo(caller);
	return NC_BUILD_OK;
}

/* A standing capacity holds until the table has outgrown it. */
static uint64
choose_capacity(const Rebuild *rebuild, uint64 names)
{
	NcSizing sizing = rebuild->history.used;

	if (rebuild->requested.capacity != 0 ||
		(sizing.capacity != 0 &&
		 names <= nc_overfull_at(sizing.capacity, sizing.rate)))
		return sizing.capacity;
	return Max(names + names / 4, MIN_CAPACITY);
}

static NcBuildResult
fill_and_swap(Rebuild *rebuild, uint64 blocks)
{
	NcJob *job = &rebuild->job;
	NcBuildRef *ticket = &job->terms.ticket;
	NcBuildResult result =
		nc_build_publish(ticket, rebuild->generation, blocks);

	if (result == NC_BUILD_OK)
		result = nc_scan_lead(job, rebuild->tables, blocks);
	if (result == NC_BUILD_OK)
		result = nc_job_check(job);
	if (result != NC_BUILD_OK)
		return result;
	if (!nc_build_finish(ticket, &rebuild->history, &rebuild->names))
		return NC_BUILD_LOST;
	rebuild->scanned = true;
	return NC_BUILD_OK;
}

static NcBuildResult
attempt(Rebuild *rebuild)
{
	NcJob *job = &rebuild->job;
	volatile NcBuildResult result;
	uint64 names;
	uint64 blocks;

	job->terms.ticket.id = 0;
	result = nc_job_task(job, plan_task, rebuild);
	if (result != NC_BUILD_OK || rebuild->needless)
		return result;
	result = nc_scan_estimate(job, rebuild->tables, &names, &blocks);
	if (result == NC_BUILD_OK)
		result = nc_build_begin(&job->terms.ticket, rebuild->builder);
	if (result != NC_BUILD_OK)
		return result;

	rebuild->generation.capacity =
		choose_capacity(rebuild, rebuild->scanned ? rebuild->names : names);
	PG_TRY();
	{
		result = fill_and_swap(rebuild, blocks);
	}
	PG_FINALLY();
	{
		nc_build_abandon(&job->terms.ticket);
	}
	PG_END_TRY();
	return result;
}

/* Did the sample miss so many names that the filter starts out too full? */
static bool
was_undersized(const Rebuild *rebuild)
{
	uint64 capacity = rebuild->generation.capacity;

	return rebuild->names > capacity + capacity / 50 &&
		   choose_capacity(rebuild, rebuild->names) > capacity;
}

/*
 * Waits for another namecheck_rebuild(), and returns false if that stands still
 * for too long.  It may be waiting for a lock of ours, and the deadlock
 * detector cannot see this wait.
 */
static bool
wait_for_rival(NcSlotRef *handle, int patience_ms)
{
	NcSlotCopy last = {0};

	for (int idle_ms = 0; idle_ms < patience_ms; idle_ms += RIVAL_POLL_MS)
	{
		NcSlotCopy report;

		nc_slot_fetch(handle, &report);
		if (report.build_id == 0)
			return true;
		if (report.build_id != last.build_id ||
			report.done_blocks != last.done_blocks)
			idle_ms = 0;
		last = report;
		nc_job_nap(RIVAL_POLL_MS);
	}
	return false;
}

static NcBuildResult
keep_trying(Rebuild *rebuild)
{
	int patience_ms = FIRST_PATIENCE_MS;
	NcBuildResult result = NC_BUILD_LOST;

	for (int lost = 0; lost < MAX_ATTEMPTS;)
	{
		bool is_second_scan = rebuild->scanned;

		result = attempt(rebuild);
		if (rebuild->builder == NC_BUILDER_FORCED)
			rebuild->builder = NC_BUILDER_MANUAL;

		if (result == NC_BUILD_LOST)
			lost++;
		else if (result == NC_BUILD_BUSY && !rebuild->job.background)
		{
			if (wait_for_rival(&rebuild->job.terms.ticket.handle, patience_ms))
				continue;

			/* Longer each time, lest two slow builds rob each other forever. */
			rebuild->builder = NC_BUILDER_FORCED;
			patience_ms *= 2;
		}
		else if (result != NC_BUILD_OK || is_second_scan ||
				 !was_undersized(rebuild))
			break;
	}
	return result;
}

static void
init_rebuild(Rebuild *rebuild, Oid trigger, NcBuilder builder)
{
	*rebuild = (Rebuild){.trigger = trigger,
						 .builder = builder,
						 .memory = CurrentMemoryContext,
						 .job.background = builder == NC_BUILDER_WORKER,
						 .job.strategy = GetAccessStrategy(BAS_BULKREAD)};
}

static NcErrorText
diagnose_failure(NcBuildResult result)
{
	if (result != NC_BUILD_LOST)
		return nc_explain_shortage(result);
	return (NcErrorText){
		ERRCODE_OBJECT_IN_USE,
		"the table's definition kept changing while its filter was being built",
		"Try again when the migration has finished."};
}

/* Returns the number of names read.  The source is ready, or else gone. */
uint64
nc_rebuild_manually(const NcDefinition *definition, NcSizing requested)
{
	Rebuild rebuild;
	NcBuildResult result;

	nc_reclaim();
	init_rebuild(&rebuild, definition->trigger, NC_BUILDER_MANUAL);
	rebuild.requested = requested;
	result = keep_trying(&rebuild);
	if (result != NC_BUILD_OK)
		nc_raise(diagnose_failure(result));
	return rebuild.names;
}

static void
note_failure(Rebuild *rebuild, const char *message, bool out_of_memory)
{
	NcJobTerms *terms = &rebuild->job.terms;

	if (OidIsValid(terms->ticket.handle.source.trigger))
		nc_build_note_failure(&terms->ticket.handle,
							  nc_attempt_id(terms->signature, terms->stamp),
							  message, out_of_memory);
}

/*
 * For a worker, outside any transaction.  A failure goes to the log and to the
 * slot, and is no reason to neglect the database's other sources.
 */
NcBuildResult
nc_rebuild_if_due(Oid trigger)
{
	Rebuild *rebuild = palloc(sizeof(Rebuild));
	volatile NcBuildResult result = NC_BUILD_LOST;

	init_rebuild(rebuild, trigger, NC_BUILDER_WORKER);
	PG_TRY();
	{
		result = keep_trying(rebuild);
		if (result == NC_BUILD_LOST || result == NC_BUILD_NO_MEMORY)
			note_failure(rebuild, diagnose_failure(result).cause,
						 result == NC_BUILD_NO_MEMORY);
	}
	PG_CATCH();
	{
		ErrorData *error;

		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(rebuild->memory);
		EmitErrorReport();
		error = CopyErrorData();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		MemoryContextSwitchTo(rebuild->memory);
		note_failure(rebuild, error->message, false);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return result;
}
