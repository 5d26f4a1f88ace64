/*
 * next_generation.c
 *		A slot's next generation: allocating it, sharing out the scan that fills
 *		it, and making it live.
 *
 * See memory.c for the locking rules.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "shmem/shmem.h"

#define CLEAR_CHUNK_BYTES ((uint64) 256 * 1024)

/*
 * Takes the lock and returns the build's slot.  If the build has been lost,
 * returns NULL with the lock released.
 */
static NcSlot *
lock_build(NcBuildRef *build, LWLockMode mode)
{
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, mode);
	slot = nc_slot_find(&build->slot);
	if (slot != NULL && build->id != 0 && slot->build.id == build->id)
		return slot;
	LWLockRelease(nc_shmem->lock);
	return NULL;
}

/* True if the build has not been lost. */
bool
nc_next_exists(NcBuildRef *build)
{
	if (lock_build(build, LW_SHARED) == NULL)
		return false;
	LWLockRelease(nc_shmem->lock);
	return true;
}

/* Registers a new build in the source's slot, without evicting any slot. */
static NcBuildResult
try_to_begin(NcBuildRef *build, NcOwner owner, bool has_rows, bool take_over)
{
	NcBuildResult result = NC_BUILD_OK;
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find_or_create(&build->slot);
	if (slot == NULL)
		result = NC_BUILD_NO_SLOT;
	else if (slot->build.id != 0 && !take_over)
		result = NC_BUILD_BUSY;
	else
	{
		NcProgress *progress = &slot->build;

		nc_slot_drop_build(slot);
		slot->owner = owner;
		slot->had_rows = has_rows;
		progress->id = build->id = ++nc_shmem->last_id;
		progress->total_blocks = progress->done_blocks = 0;
		progress->scanned_names = 0;
		memset(&progress->unclaimed, 0, sizeof(progress->unclaimed));
		memset(progress->claimed, 0, sizeof(progress->claimed));
	}
	LWLockRelease(nc_shmem->lock);
	return result;
}

/*
 * Makes the caller the builder of the source in build->slot, and sets
 * build->id.  With "take_over", a build in progress is dropped.  If no slot is
 * free, fair_share.c may choose another source's slot to evict.
 */
NcBuildResult
nc_next_begin(NcBuildRef *build, NcOwner owner, bool has_rows, bool take_over)
{
	NcBuildResult result;
	NcSourceId loser;

	while ((result = try_to_begin(build, owner, has_rows, take_over)) ==
			   NC_BUILD_NO_SLOT &&
		   nc_choose_slot_to_take(owner, has_rows, &loser))
	{
		nc_slot_free(loser);
		CHECK_FOR_INTERRUPTS();
	}
	return result;
}

/*
 * Allocates pages for "plan" and installs it as the slot's next generation.  If
 * two generations do not fit, the slot's live generation is dropped first.
 */
static NcBuildResult
try_to_allocate(NcBuildRef *build, NcGeneration *plan, uint64 total_blocks)
{
	uint64 bytes = nc_generation_bytes(plan);
	NcSlot *slot = lock_build(build, LW_EXCLUSIVE);

	if (slot == NULL)
		return NC_BUILD_LOST;

	plan->filter.data = nc_shmem_allocate(bytes);
	if (plan->filter.data == NULL && slot->live.id != 0)
	{
		nc_slot_drop_live(slot);
		plan->filter.data = nc_shmem_allocate(bytes);
	}
	if (plan->filter.data != NULL)
	{
		plan->id = build->id;
		slot->next = *plan;
		slot->build.total_blocks = total_blocks;
	}
	LWLockRelease(nc_shmem->lock);
	return plan->filter.data != NULL ? NC_BUILD_OK : NC_BUILD_NO_MEMORY;
}

/*
 * Zeroes the next generation, and returns false if the build is lost.
 *
 * Writers are already adding to the generation, and we may erase their bits.
 * That is harmless: their tuples are in the heap, and the scan has not started.
 */
static bool
clear(NcBuildRef *build, uint64 bytes)
{
	for (uint64 done = 0; done < bytes; done += CLEAR_CHUNK_BYTES)
	{
		NcSlot *slot;

		CHECK_FOR_INTERRUPTS();
		slot = lock_build(build, LW_SHARED);
		if (slot == NULL)
			return false;
		memset((char *) slot->next.filter.data + done, 0,
			   Min(CLEAR_CHUNK_BYTES, bytes - done));
		pg_atomic_write_u64(&slot->next_names, 0);
		LWLockRelease(nc_shmem->lock);
	}
	return true;
}

/*
 * Returns the number of names at which a filter should be rebuilt: where its
 * false-positive rate has doubled, or a quarter over capacity if that is less.
 */
uint64
nc_overfull_at(uint64 capacity, double rate)
{
	uint64 at_twice_the_rate =
		nc_shape_capacity(nc_shape_for(capacity, rate), Min(2 * rate, 0.99));

	return Min(at_twice_the_rate, nc_capacity_for(capacity));
}

/* Reshapes a planned generation to fit in "room" bytes. */
static void
shrink(NcGeneration *plan, uint64 room)
{
	uint64 wanted = nc_generation_bytes(plan);
	uint64 fitting = (uint64) ((double) room / plan->bytes_per_name) + 1;
	uint64 names = Min(nc_capacity_for(plan->expected_names), plan->capacity);

	plan->filter.shape = nc_shape_within(
		plan->counting ? room / NC_COUNTER_BITS : room, Max(fitting, names));
	plan->missing_bytes = wanted - Min(wanted - 1, nc_generation_bytes(plan));

	/*
	 * If the present rows already overfill it, rebuild only when they double.
	 */
	plan->overfull_at = fitting >= names ?
							nc_overfull_at(fitting, plan->target_rate) :
							2 * names;
}

/*
 * Allocates the next generation for the plan's capacity and rate, or as near as
 * memory allows.  On NC_BUILD_OK, writers are adding to the generation and the
 * scan may start.
 */
NcBuildResult
nc_next_allocate(NcBuildRef *build, NcOwner owner, NcGeneration plan,
				 uint64 total_blocks)
{
	NcBuildResult result;
	uint64 wanted;

	plan.filter.shape = nc_shape_for(plan.capacity, plan.target_rate);
	wanted = nc_generation_bytes(&plan);
	plan.bytes_per_name = (double) wanted / (double) plan.capacity;
	plan.overfull_at = nc_overfull_at(plan.capacity, plan.target_rate);

	result = try_to_allocate(build, &plan, total_blocks);
	if (result == NC_BUILD_NO_MEMORY)
	{
		uint64 room =
			nc_make_room(owner, nc_needed_bytes(&plan, plan.expected_names));

		if (room == 0)
			return result;
		if (room < wanted)
			shrink(&plan, room);
		result = try_to_allocate(build, &plan, total_blocks);

		/* Another build took the freed memory first, so start again. */
		if (result == NC_BUILD_NO_MEMORY)
			return NC_BUILD_LOST;
	}

	if (result != NC_BUILD_OK)
		return result;

	return clear(build, nc_generation_bytes(&plan)) ? NC_BUILD_OK :
													  NC_BUILD_LOST;
}

/* Adds hashes that the scan has found.  Returns false if the build is lost. */
bool
nc_next_add(NcBuildRef *build, const uint64 *hashes, int count)
{
	NcSlot *slot = lock_build(build, LW_SHARED);

	if (slot == NULL)
		return false;
	nc_generation_add(&slot->next, hashes, count);
	LWLockRelease(nc_shmem->lock);
	return true;
}

/*
 * Makes the finished generation live, and frees the old one.  Returns false if
 * the build is lost.
 */
bool
nc_next_make_live(NcBuildRef *build, const NcHistory *history,
				  uint64 *scanned_names)
{
	TimestampTz now = GetCurrentTimestamp();
	NcSlot *slot = lock_build(build, LW_EXCLUSIVE);

	if (slot == NULL)
		return false;

	nc_slot_drop_live(slot);
	slot->live = slot->next;
	slot->live.built_at = now;
	pg_atomic_write_u64(&slot->live_names,
						slot->build.scanned_names +
							pg_atomic_read_u64(&slot->next_names));
	memset(&slot->next, 0, sizeof(NcGeneration));
	*scanned_names = slot->build.scanned_names;
	slot->build.id = 0;
	slot->history = *history;
	LWLockRelease(nc_shmem->lock);
	return true;
}

/* Frees the half-built generation, if the caller still has one. */
void
nc_next_abandon(NcBuildRef *build)
{
	NcSlot *slot = build->id != 0 ? lock_build(build, LW_EXCLUSIVE) : NULL;

	build->id = 0;
	if (slot == NULL)
		return;
	nc_slot_drop_build(slot);
	LWLockRelease(nc_shmem->lock);
}

/*
 * Records why a build failed, for namecheck_status.  Workers then leave the
 * source alone for a time that doubles with each failure, unless its
 * nc_source_version() stops being "failed_for".
 */
void
nc_slot_note_failure(NcSlotRef *ref, NcOwner owner, uint64 failed_for,
					 const char *message, bool out_of_memory)
{
	TimestampTz now = GetCurrentTimestamp();
	int length =
		pg_mbcliplen(message, (int) strlen(message), NC_FAILURE_SIZE - 1);
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find_or_create(ref);
	if (slot != NULL)
	{
		NcHistory *history = &slot->history;

		slot->owner = owner;
		if (history->failed_for != failed_for)
			history->failures = 0;
		history->failed_for = failed_for;
		history->retry_at =
			TimestampTzPlusMilliseconds(now, nc_back_off_ms(history->failures));
		history->failures++;
		history->out_of_memory = out_of_memory;
		strlcpy(history->failure, message, length + 1);
	}
	LWLockRelease(nc_shmem->lock);
}

/*
 * Sharing out the scan.
 *
 * The leader offers one table's blocks at a time, and each process claims one
 * range of blocks at a time.  A claim ends only when the range's hashes have
 * been added, or when the leader takes the range over.  So the scan is complete
 * once nothing is on offer or claimed.  The leader needs no reply from a helper
 * that is stuck or dead, because scanning a range twice does no harm.
 */

static bool
is_empty(NcRange range)
{
	return range.start >= range.end;
}

/* Like lock_build(), but also takes the spinlock on the build's progress. */
static NcSlot *
lock_ranges(NcBuildRef *build)
{
	NcSlot *slot = lock_build(build, LW_SHARED);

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

/* Offers a table's blocks.  The previous offer must be fully claimed. */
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

/* Claims up to "length" blocks on offer.  Returns false if there are none. */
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

/* Ends a process's claim, once the range's hashes have been added. */
void
nc_ranges_complete(NcBuildRef *build, int process, uint64 names)
{
	NcSlot *slot = lock_ranges(build);
	NcRange *range;

	if (slot == NULL)
		return;

	/* The claim is empty if the leader has taken it over, and will count it. */
	range = &slot->build.claimed[process];
	if (!is_empty(*range))
	{
		slot->build.scanned_names += names;
		slot->build.done_blocks += range->end - range->start;
		range->start = range->end;
	}
	unlock_ranges(slot);
}

/* Returns any range that is claimed and not complete, or NULL. */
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

/* True if any process still has a claim. */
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

/*
 * Moves any one helper's claim to the leader, which must have no claim.
 * Returns false if no helper has a claim.
 */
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
