/*
 * ranges.c
 *		Handing out the block ranges of a build's scan.
 *
 * The leader offers one table at a time, and each process claims one range at a
 * time.  A claim ends only when its names have been added, or by passing to the
 * leader.  So the scan is whole once nothing is on offer or claimed, and the
 * leader needs nothing from a helper that is stuck or dead: scanning a range
 * twice does no harm.
 */
#include "postgres.h"

#include "shmem/shmem.h"

static bool
is_empty(NcRange range)
{
	return range.start >= range.end;
}

static NcSlot *
lock_ranges(NcBuildRef *build)
{
	NcSlot *slot = nc_next_lock(build, LW_SHARED);

	if (slot != NULL)
		SpinLockAcquire(&slot->build.mutex);
	return slot;
}

static void
unlock_ranges(NcSlot *slot)
{
	SpinLockRelease(&slot->build.mutex);
	LWLockRelease(nc_shmem->lock);
}

/* Offers a table's blocks.  The last offer must have been claimed in full. */
void
nc_ranges_offer(NcBuildRef *build, NcRange blocks)
{
	NcSlot *slot = lock_ranges(build);

	if (slot == NULL)
		return;
	Assert(is_empty(slot->build.unclaimed));
	slot->build.unclaimed = blocks;
	unlock_ranges(slot);
}

/* Claims the next blocks on offer.  Returns false if there are none. */
bool
nc_ranges_claim(NcBuildRef *build, int process, BlockNumber length,
				NcRange *range)
{
	NcSlot *slot = lock_ranges(build);

	if (slot == NULL)
		return false;
	Assert(is_empty(slot->build.claimed[process]));
	*range = slot->build.unclaimed;
	range->end = range->start + Min(length, range->end - range->start);
	slot->build.unclaimed.start = range->end;
	slot->build.claimed[process] = *range;
	unlock_ranges(slot);
	return !is_empty(*range);
}

/* Ends a process's claim, once the names in it have been added. */
void
nc_ranges_complete(NcBuildRef *build, int process, uint64 names)
{
	NcSlot *slot = lock_ranges(build);
	NcRange *range;

	if (slot == NULL)
		return;

	/* If the leader has taken the range back, the leader counts it. */
	range = &slot->build.claimed[process];
	if (!is_empty(*range))
	{
		slot->build.scanned_names += names;
		slot->build.done_blocks += range->end - range->start;
		range->start = range->end;
	}
	unlock_ranges(slot);
}

static NcRange *
find_claimed(NcProgress *progress)
{
	for (int process = 0; process < NC_MAX_SCAN_PROCESSES; process++)
	{
		if (!is_empty(progress->claimed[process]))
			return &progress->claimed[process];
	}
	return NULL;
}

/* Does any process still have a claim? */
bool
nc_ranges_outstanding(NcBuildRef *build)
{
	NcSlot *slot = lock_ranges(build);
	bool result;

	if (slot == NULL)
		return false;
	result = find_claimed(&slot->build) != NULL;
	unlock_ranges(slot);
	return result;
}

/* Passes some helper's claim to the leader, who must have none. */
bool
nc_ranges_take_back(NcBuildRef *build, NcRange *range)
{
	NcSlot *slot = lock_ranges(build);
	NcRange *claimed;

	if (slot == NULL)
		return false;
	Assert(is_empty(slot->build.claimed[NC_LEADER]));
	claimed = find_claimed(&slot->build);
	if (claimed != NULL)
	{
		*range = slot->build.claimed[NC_LEADER] = *claimed;
		claimed->start = claimed->end;
	}
	unlock_ranges(slot);
	return claimed != NULL;
}
