/*
 * scan.c
 *		Sharing a build's scan between its leader and any helper processes.
 *
 * The leader offers the blocks of one table at a time, and each process claims
 * one range of blocks at a time.  A claim ends only when the range's hashes
 * have been added, or when the leader takes the range over.  So the scan is
 * complete once no block is on offer or claimed.  The leader needs no reply
 * from a helper that is stuck or dead, because scanning a range twice does no
 * harm.
 *
 * The scan need not wait for writers, because a tuple is in the heap before its
 * trigger fires.  If the trigger fired before the generation existed, the scan
 * finds the tuple; if after, the trigger adds the hash.  For the same reason,
 * blocks that are appended after we have measured a table need not be read.
 */
#include "postgres.h"

#include "optimizer/paths.h"

#include "build/build.h"

#define RANGE_BLOCKS 256
#define DEBUG_RANGE_BLOCKS 4 /* with namecheck.debug_range_lock */

/* How long the leader waits for its helpers, and an idle helper for work. */
#define PATIENCE_MS 100

/* Starts the helpers for a scan, by the same settings as CREATE INDEX. */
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

/*
 * Locks the scan's slot, so that we can claim or return a range of blocks.
 * This takes the LWLock in shared mode, and then the slot's spinlock.  Returns
 * NULL, with neither held, if the build has lost its generation.
 */
static NcSlot *
lock_ranges(NcScanner *scanner)
{
	NcSlot *slot = nc_build_lock(&scanner->scan, LW_SHARED);

	if (slot != NULL)
		SpinLockAcquire(&slot->mutex);
	return slot;
}

static void
unlock_ranges(NcSlot *slot)
{
	SpinLockRelease(&slot->mutex);
	LWLockRelease(nc_shmem->lock);
}

/* Moves the first "length" blocks of *from to the scanner's claim. */
static void
claim(NcScanner *scanner, NcSlot *slot, NcRange *from, BlockNumber length)
{
	NcRange range = *from;

	range.end = range.start + Min(length, range.end - range.start);
	from->start = range.end;
	slot->build.claimed[scanner->number] = range;
	scanner->cursor = (NcCursor){range};
	scanner->may_pause = range.start > 0;
}

/*
 * True if the scanner has blocks to read.  If it has finished its range, adds
 * that range to the build's totals, and claims the next blocks on offer.
 */
static bool
find_blocks(NcScanner *scanner)
{
	NcRange finished;
	NcSlot *slot;

	if (!nc_range_is_empty(scanner->cursor.left))
		return true;
	slot = lock_ranges(scanner);
	if (slot == NULL)
		return false;

	/* Our claim is empty if the leader took it over; the leader counts it. */
	finished = slot->build.claimed[scanner->number];
	if (!nc_range_is_empty(finished))
	{
		slot->build.scanned_names += scanner->cursor.names;
		slot->build.done_blocks += finished.end - finished.start;
	}
	claim(scanner, slot, &slot->build.unclaimed,
		  scanner->scan.range_lock != 0 ? DEBUG_RANGE_BLOCKS : RANGE_BLOCKS);
	unlock_ranges(slot);
	return !nc_range_is_empty(scanner->cursor.left);
}

/* NcTakeHashes callback: adds a page's hashes to the next generation. */
static bool
add_to_generation(const NcPageHashes *page, void *scan)
{
	NcSlot *slot = nc_build_lock(scan, LW_SHARED);

	if (slot == NULL)
		return false;
	nc_generation_add(&slot->next, page->hashes, page->count);
	LWLockRelease(nc_shmem->lock);
	return true;
}

/* A step that hashes the next tuples of the scanner's range. */
static NcBuildResult
read_step(void *arg)
{
	NcScanner *scanner = arg;
	bool inside_page = scanner->cursor.offset > FirstOffsetNumber;

	if ((scanner->may_pause || inside_page) &&
		nc_step_debug_pause(&scanner->scan, inside_page) != NC_BUILD_OK)
		return NC_BUILD_LOCKED;

	scanner->may_pause = false;
	return nc_hash_rows(&scanner->scan, &scanner->cursor, add_to_generation,
						&scanner->scan);
}

/* A step that offers all the next table's blocks for claiming. */
static NcBuildResult
offer_step(void *arg)
{
	NcScanner *leader = arg;
	NcRange all = {list_nth_oid(leader->tables, leader->next_table)};
	Relation table;
	NcSource *source;
	NcSlot *slot;
	NcBuildResult result =
		nc_step_open(&leader->scan, all.table, &table, &source);

	if (result != NC_BUILD_OK)
		return result;
	all.end = RelationGetNumberOfBlocks(table);
	table_close(table, AccessShareLock);

	slot = lock_ranges(leader);
	if (slot == NULL)
		return NC_BUILD_LOST;
	Assert(nc_range_is_empty(slot->build.unclaimed));
	slot->build.unclaimed = all;
	unlock_ranges(slot);
	leader->next_table++;
	return NC_BUILD_OK;
}

/*
 * Returns NC_BUILD_OK if no helper has a claim.  Otherwise waits briefly, or
 * takes a helper's range over if the leader has waited long enough.
 */
static NcBuildResult
await_helpers(NcScanner *leader)
{
	NcSlot *slot = lock_ranges(leader);
	bool is_patient = leader->waited_ms++ < PATIENCE_MS;
	NcRange *unfinished = NULL;

	if (slot == NULL)
		return NC_BUILD_LOST;
	for (int number = 1; number < NC_MAX_SCAN_PROCESSES; number++)
	{
		if (!nc_range_is_empty(slot->build.claimed[number]))
			unfinished = &slot->build.claimed[number];
	}
	if (unfinished != NULL && !is_patient)
		claim(leader, slot, unfinished, RANGE_BLOCKS);
	unlock_ranges(slot);

	if (unfinished == NULL)
		return NC_BUILD_OK;
	if (is_patient)
		nc_nap(1);
	return NC_BUILD_UNFINISHED;
}

/* Takes the leader's next step.  Returns NC_BUILD_OK when the scan is done. */
NcBuildResult
nc_scan_lead(NcScanner *leader)
{
	NcBuildResult result;

	if (find_blocks(leader))
		result = nc_step_run(read_step, leader);
	else if (leader->next_table < list_length(leader->tables))
		result = nc_step_run(offer_step, leader);
	else
		return await_helpers(leader);
	return result == NC_BUILD_OK ? NC_BUILD_UNFINISHED : result;
}

/*
 * A helper's main loop.  A helper that cannot go on just returns, and the
 * leader takes its range over.  That happens, for example, if the helper
 * computes another table stamp because it cannot see the leader's uncommitted
 * DDL.
 */
void
nc_scan_help(NcScanner *helper)
{
	int idle_ms = 0;

	while (idle_ms < PATIENCE_MS && nc_build_exists(&helper->scan) &&
		   !nc_helpers_are_in_the_way())
	{
		NcBuildResult result;

		/* Wait briefly, as the leader may be about to offer a partition. */
		if (!find_blocks(helper))
		{
			idle_ms++;
			nc_nap(1);
			continue;
		}

		idle_ms = 0;
		result = nc_step_run(read_step, helper);
		if (result == NC_BUILD_LOCKED)
			nc_nap(NC_LOCK_POLL_MS);
		else if (result != NC_BUILD_OK)
			return;
	}
}
