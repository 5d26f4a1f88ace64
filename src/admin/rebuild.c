/*
 * rebuild.c
 *		namecheck_rebuild() and namecheck_verify().
 */
#include "postgres.h"

#include "utils/rel.h"

#include "policy/privileges.h"
#include "watch/ask_filter.h"
#include "build/build.h"
#include "admin/status.h"

PG_FUNCTION_INFO_V1(namecheck_rebuild);
PG_FUNCTION_INFO_V1(namecheck_verify);

typedef struct Verification
{
	BlockNumber next_block;
	bool table_done;
	int64 missing;
} Verification;

static List *
sources_argument(FunctionCallInfo fcinfo)
{
	NameData ns;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	ns = nc_namespace_name(PG_GETARG_TEXT_PP(0));
	return nc_owned_sources(NameStr(ns));
}

static void
warn_if_cramped(NcSource *source)
{
	NcSlotCopy report;
	NcErrorText diagnosis;

	nc_slot_fetch(&source->handle, &report);
	if (report.live.missing_bytes == 0)
		return;

	diagnosis = nc_explain_small_filter(&report);
	ereport(WARNING,
			(errcode(diagnosis.sqlstate), errmsg("%s", diagnosis.cause),
			 errhint("%s", diagnosis.cure)));
}

Datum
namecheck_rebuild(PG_FUNCTION_ARGS)
{
	List *sources = sources_argument(fcinfo);
	NcSizing requested = nc_sizing_arguments(fcinfo, 1, 2);
	uint64 names = 0;
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, sources)
	{
		NcSource *source = lfirst(cell);

		names += nc_rebuild_manually(&source->definition, requested);
		warn_if_cramped(source);
	}
	nc_cache_unpin();
	PG_RETURN_INT64((int64) names);
}

/*
 * A row that is not live yet need not be in the filter, nor one that is live no
 * more.  So a miss counts only between two sightings of the live row.
 */
static bool
is_missing(NcSource *source, NcPageReader *reader, int row)
{
	uint64 hash = reader->hashes[row];

	return !nc_source_maybe_has_hash(source, hash) &&
		   nc_page_reader_row_is_live(reader, row) &&
		   !nc_source_maybe_has_hash(source, hash) &&
		   nc_page_reader_row_is_live(reader, row);
}

static NcBuildResult
verify_step(NcJob *job, NcSource *source, NcPageReader *reader, void *arg)
{
	Verification *state = arg;
	BlockNumber blocks = RelationGetNumberOfBlocks(reader->table);

	for (int i = 0; i < NC_RANGE_BLOCKS && state->next_block < blocks; i++)
	{
		nc_page_reader_read(reader, state->next_block++);
		for (int row = 0; row < reader->count; row++)
			state->missing += is_missing(source, reader, row);
	}
	state->table_done = state->next_block >= blocks;
	return nc_source_is_ready(source) ? NC_BUILD_OK : NC_BUILD_LOST;
}

/* Returns false if the source is not ready from start to end. */
static bool
verify_source(NcSource *source, Verification *state)
{
	NcJob job = {.strategy = GetAccessStrategy(BAS_BULKREAD)};
	ListCell *cell;

	if (!nc_source_is_ready(source))
		return false;

	job.terms = nc_job_terms(source);
	foreach(cell, list_copy(source->survey.leaves))
	{
		state->next_block = 0;
		do
		{
			if (nc_job_step(&job, lfirst_oid(cell), verify_step, state) !=
				NC_BUILD_OK)
				return false;
		} while (!state->table_done);
	}
	return true;
}

Datum
namecheck_verify(PG_FUNCTION_ARGS)
{
	List *sources = sources_argument(fcinfo);
	Verification state = {0};
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, sources)
	{
		NcSource *source = lfirst(cell);

		if (!verify_source(source, &state))
			ereport(
				WARNING,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg(
					 "the filter for column \"%s\" of table %s is not ready, so it was not verified",
					 NameStr(source->definition.column),
					 nc_relation_name(source->definition.table)),
				 errdetail("Until it is ready it calls no name free."),
				 errhint("See the view namecheck_status.")));
	}
	nc_cache_unpin();
	PG_RETURN_INT64(state.missing);
}
