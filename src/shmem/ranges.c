/*
 * ranges.c
 *		Handing out the block ranges of a build's scan.
 *
 * The leader offers one table at a time.  Each process has a lane, which holds
 * the range that it is scanning.  A range leaves a lane only when its names
 * have been added, or for the leader's lane, so the scan is whole once nothing
 * is on offer and every lane is empty.  The leader thus needs nothing from a
 * helper that is stuck or dead: scanning a range twice does no harm.
 */
#include "postgres.h"

#include "shmem/ranges.h"

static bool
is_empty(NcRange range)
{
	return range.start >= range.end;
}

static NcSlot *
lock_ranges(NcBuildRef *ticket)
{
	NcSlot *slot = nc_build_lock(ticket, LW_SHARED);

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

/* The last offer must have been claimed in full. */
void
nc_ranges_offer(NcBuildRef *ticket, NcRange blocks)
{
	NcSlot *slot = lock_ranges(ticket);

	if (slot == NULL)
		return;
	Assert(is_empty(slot->build.unclaimed));
	slot->build.unclaimed = blocks;
	unlock_ranges(slot);
}

/* Returns false if nothing is on offer. */
bool
nc_ranges_claim(NcBuildRef *ticket, int lane, BlockNumber length,
				NcRange *range)
{
	NcSlot *slot = lock_ranges(ticket);

	if (slot == NULL)
		return false;
	Assert(is_empty(slot->build.claimed[lane]));
	*range = slot->build.unclaimed;
	range->end = range->start + Min(length, range->end - range->start);
	slot->build.unclaimed.start = range->end;
	slot->build.claimed[lane] = *range;
	unlock_ranges(slot);
	return !is_empty(*range);
}

void
nc_ranges_complete(NcBuildRef *ticket, int lane, uint64 names)
{
	NcSlot *slot = lock_ranges(ticket);
	NcRange *range;

	if (slot == NULL)
		return;

	/* If the leader has taken the range back, the leader counts it. */
	range = &slot->build.claimed[lane];
	if (!is_empty(*range))
	{
		slot->build.scanned_names += names;
		slot->build.done_blocks += range->end - range->start;
		range->start = range->end;
	}
	unlock_ranges(slot);
}

static NcRange *
find_claimed(NcBuild *build)
{
	for (int lane = 0; lane < NC_MAX_LANES; lane++)
	{
		if (!is_empty(build->claimed[lane]))
			return &build->claimed[lane];
	}
	return NULL;
}

bool
nc_ranges_outstanding(NcBuildRef *ticket)
{
	NcSlot *slot = lock_ranges(ticket);
	bool result;

	if (slot == NULL)
		return false;
	result = find_claimed(&slot->build) != NULL;
	unlock_ranges(slot);
	return result;
}

/* Moves some helper's range to the leader's lane, which must be empty. */
bool
nc_ranges_take_back(NcBuildRef *ticket, NcRange *range)
{
	NcSlot *slot = lock_ranges(ticket);
	NcRange *claimed;

	if (slot == NULL)
		return false;
	Assert(is_empty(slot->build.claimed[NC_LEADER_LANE]));
	claimed = find_claimed(&slot->build);
	if (claimed != NULL)
	{
		*range = slot->build.claimed[NC_LEADER_LANE] = *claimed;
		claimed->start = claimed->end;
	}
	unlock_ranges(slot);
	return claimed != NULL;
}
