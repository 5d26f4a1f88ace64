/*
 * scan.c
 *		Filling an empty generation from the heap, with helpers if it is large.
 *
 * The scan waits for no writer.  A row version is in the heap before its
 * trigger fires.  If that was before the generation existed, the scan meets the
 * row; if after, the trigger adds it.  So blocks that appear after we have
 * measured a table need not be read.
 */
#include "postgres.h"

#include "optimizer/paths.h"

#include "build/build.h"

#define RANGE_BLOCKS 256
#define DEBUG_RANGE_BLOCKS 4
#define HELPER_PATIENCE_MS 100
#define LOCK_POLL_MS 10

/* Starts as many helpers as the settings allow.  We can do without any. */
void
nc_scan_launch_helpers(const NcScan *scan, uint64 blocks)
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
start_range(NcScanner *scanner, NcRange range)
{
	scanner->has_range = true;
	scanner->may_pause = range.start > 0;
	scanner->cursor = nc_cursor_at(range);
}

/* Claims the next blocks on offer, if there are any. */
static bool
claim_range(NcScanner *scanner)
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

/* A step that reads on in the scanner's range. */
static NcBuildResult
read_step(void *arg)
{
	NcScanner *scanner = arg;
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

/* A step that measures the next table, and offers its blocks. */
static NcBuildResult
offer_step(void *arg)
{
	NcScanner *leader = arg;
	NcRange all = {list_nth_oid(leader->tables, leader->next_table)};
	NcPageReader *reader;
	NcBuildResult result = nc_step_open(&leader->scan, all.table, &reader);

	if (result != NC_BUILD_OK)
		return result;

	all.end = RelationGetNumberOfBlocks(reader->table);
	nc_step_close(reader);
	nc_ranges_offer(&leader->scan.build, all);
	leader->next_table++;
	return NC_BUILD_OK;
}

/*
 * Takes the leader's next step.  Returns NC_BUILD_OK once the scan is whole, or
 * once the build is lost; making it live will tell which.
 */
NcBuildResult
nc_scan_lead(NcScanner *leader)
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
 * Does all of a helper's work.  One that cannot go on just leaves, and the
 * leader takes its range back.  That is also what becomes of one who cannot see
 * the leader's uncommitted DDL.
 */
void
nc_scan_help(NcScanner *helper)
{
	int idle_ms = 0;

	while (idle_ms < HELPER_PATIENCE_MS &&
		   nc_next_exists(&helper->scan.build) && !nc_helpers_are_in_the_way())
	{
		NcBuildResult result;

		/* The leader may be between two partitions, but then not for long. */
		if (!helper->has_range && !claim_range(helper))
		{
			idle_ms++;
			nc_nap(1);
			continue;
		}

		idle_ms = 0;
		result = nc_step_run(read_step, helper);
		if (result == NC_BUILD_LOCKED)
			nc_nap(LOCK_POLL_MS);
		else if (result != NC_BUILD_OK)
			return;
	}
}
