/*
 * scan.c
 *		Filling a published generation from the heap.
 *
 * The scan waits for no writer.  A row version is in the heap before it is
 * announced.  If it was announced before the generation was published, the scan
 * meets it; if after, its own trigger adds it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/paths.h"
#include "utils/rel.h"

#include "shmem/ranges.h"
#include "build/scan.h"
#include "build/worker.h"

#define SAMPLE_BLOCKS 128
#define MIN_SAMPLE_BLOCKS 16 /* for each partition */
#define DEBUG_RANGE_BLOCKS 4
#define HELPER_PATIENCE_MS 100

typedef struct Sample
{
	BlockNumber wanted;
	BlockNumber blocks;
	uint64 names;
} Sample;

typedef struct RangeScan
{
	NcRange range;
	uint64 names;
} RangeScan;

/* One block from the middle of each of "wanted" equal stretches. */
static NcBuildResult
sample_step(NcJob *job, NcSource *source, NcPageReader *reader, void *arg)
{
	Sample *sample = arg;
	uint64 blocks = RelationGetNumberOfBlocks(reader->table);
	uint64 stretches = Min(blocks, sample->wanted);
	uint64 names = 0;

	for (uint64 i = 0; i < stretches; i++)
	{
		nc_page_reader_read(reader, (2 * i + 1) * blocks / (2 * stretches));
		names += reader->count;
	}
	sample->blocks = blocks;
	sample->names = stretches > 0 ? names * blocks / stretches : 0;
	return NC_BUILD_OK;
}

/*
 * The planner's statistics will not do: after a bulk load there are none, and
 * they count rows that have no name or that the index leaves out.
 */
NcBuildResult
nc_scan_estimate(NcJob *job, List *tables, uint64 *names, uint64 *blocks)
{
	ListCell *cell;

	*names = *blocks = 0;
	foreach(cell, tables)
	{
		Sample sample = {
			Max(SAMPLE_BLOCKS / list_length(tables), MIN_SAMPLE_BLOCKS)};
		NcBuildResult result =
			nc_job_step(job, lfirst_oid(cell), sample_step, &sample);

		if (result != NC_BUILD_OK)
			return result;
		*names += sample.names;
		*blocks += sample.blocks;
	}
	return NC_BUILD_OK;
}

static NcBuildResult
range_step(NcJob *job, NcSource *source, NcPageReader *reader, void *arg)
{
	RangeScan *scan = arg;

	/* VACUUM may have cut off empty blocks since the range was offered. */
	BlockNumber blocks = RelationGetNumberOfBlocks(reader->table);
	BlockNumber end = Min(scan->range.end, blocks);

	scan->names = 0;
	for (BlockNumber block = scan->range.start; block < end; block++)
	{
		nc_page_reader_read(reader, block);
		if (!nc_build_add(&job->terms.ticket, reader->hashes, reader->count))
			return NC_BUILD_LOST;
		scan->names += reader->count;
	}
	return NC_BUILD_OK;
}

static NcBuildResult
scan_range(NcJob *job, int lane, NcRange range)
{
	RangeScan scan = {range};
	NcBuildResult result =
		range.start > 0 ? nc_job_debug_pause(job) : NC_BUILD_OK;

	if (result == NC_BUILD_OK)
		result = nc_job_step(job, range.table, range_step, &scan);
	if (result == NC_BUILD_OK)
		nc_ranges_complete(&job->terms.ticket, lane, scan.names);
	return result;
}

static BlockNumber
range_length(const NcJob *job)
{
	return job->terms.range_lock != 0 ? DEBUG_RANGE_BLOCKS : NC_RANGE_BLOCKS;
}

static NcBuildResult
scan_what_is_offered(NcJob *job)
{
	NcBuildResult result = NC_BUILD_OK;
	NcRange range;

	while (result == NC_BUILD_OK &&
		   nc_ranges_claim(&job->terms.ticket, NC_LEADER_LANE,
						   range_length(job), &range))
		result = scan_range(job, NC_LEADER_LANE, range);
	return result;
}

/* Helpers are a bonus: we go on with however many we get. */
static void
launch_helpers(NcJob *job, uint64 blocks)
{
	uint64 wanted = Min(max_parallel_maintenance_workers, max_parallel_workers);

	wanted = Min(wanted, blocks / Max(min_parallel_table_scan_size, 1));
	wanted = Min(wanted, NC_MAX_LANES - 1);
	for (int lane = 1; lane <= (int) wanted; lane++)
	{
		if (!nc_helper_launch(&job->terms, lane))
			break;
	}
}

/* Gives helpers a moment to finish, then does whatever they have not. */
static NcBuildResult
finish_for_helpers(NcJob *job)
{
	NcBuildRef *ticket = &job->terms.ticket;
	NcBuildResult result = NC_BUILD_OK;
	NcRange range;

	for (int i = 0; i < HELPER_PATIENCE_MS && nc_ranges_outstanding(ticket);
		 i++)
		nc_job_nap(1);
	while (result == NC_BUILD_OK && nc_ranges_take_back(ticket, &range))
		result = scan_range(job, NC_LEADER_LANE, range);
	return result;
}

/*
 * Blocks that are added after we have measured a table hold only rows that were
 * announced after the publishing.  If the ticket is lost, the result may still
 * be NC_BUILD_OK; the swap will tell.
 */
NcBuildResult
nc_scan_lead(NcJob *job, List *tables, uint64 blocks)
{
	ListCell *cell;

	launch_helpers(job, blocks);
	foreach(cell, tables)
	{
		NcRange all = {lfirst_oid(cell)};
		NcBuildResult result = nc_job_table_size(job, all.table, &all.end);

		if (result == NC_BUILD_OK)
		{
			nc_ranges_offer(&job->terms.ticket, all);
			result = scan_what_is_offered(job);
		}
		if (result != NC_BUILD_OK)
			return result;
	}
	return finish_for_helpers(job);
}

/*
 * A helper that cannot go on just leaves, its range still in its lane.  That is
 * also what becomes of one who cannot see the leader's uncommitted DDL.
 */
void
nc_scan_help(NcJob *job, int lane)
{
	/* The leader may be between two partitions, but then not for long. */
	for (int idle = 0; idle < HELPER_PATIENCE_MS; idle++)
	{
		NcRange range;

		while (nc_ranges_claim(&job->terms.ticket, lane, range_length(job),
							   &range))
		{
			if (scan_range(job, lane, range) != NC_BUILD_OK)
				return;
			idle = 0;
		}
		if (!nc_build_holds(&job->terms.ticket))
			return;
		nc_job_nap(1);
	}
}
