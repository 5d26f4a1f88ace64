/*
 * next_generation.c
 *		The life of a slot's next generation, from empty to live.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "shmem/shmem.h"

#define CLEAR_CHUNK_BYTES ((uint64) 256 * 1024)

NcSlot *
nc_next_lock(NcBuildRef *build, LWLockMode mode)
{
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, mode);
	slot = nc_slot_find(&build->slot);
	if (slot != NULL && build->id != 0 && slot->build.id == build->id)
		return slot;
	LWLockRelease(nc_shmem->lock);
	return NULL;
}

/* Is this still the slot's build? */
bool
nc_next_exists(NcBuildRef *build)
{
	if (nc_next_lock(build, LW_SHARED) == NULL)
		return false;
	LWLockRelease(nc_shmem->lock);
	return true;
}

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
 * build->id.  If no slot is free, it takes another source's where that is fair.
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
 * Gives "plan" its pages and makes it the slot's next generation.  Where two
 * generations do not fit, the live one goes first.
 */
static NcBuildResult
try_to_allocate(NcBuildRef *build, NcGeneration *plan, uint64 total_blocks)
{
	uint64 bytes = nc_generation_bytes(plan);
	NcSlot *slot = nc_next_lock(build, LW_EXCLUSIVE);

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
 * Zeroes the next generation.  Writers already add to it, and we may wipe out
 * their bits.  That is harmless: their rows are in the heap, and the scan is
 * still to come.
 */
static bool
clear(NcBuildRef *build, uint64 bytes)
{
	for (uint64 done = 0; done < bytes; done += CLEAR_CHUNK_BYTES)
	{
		NcSlot *slot;

		CHECK_FOR_INTERRUPTS();
		slot = nc_next_lock(build, LW_SHARED);
		if (slot == NULL)
			return false;
		memset((char *) slot->next.filter.data + done, 0,
			   Min(CLEAR_CHUNK_BYTES, bytes - done));
		pg_atomic_write_u64(&slot->next_names, 0);
		LWLockRelease(nc_shmem->lock);
	}
	return true;
}

/* How many names double a filter's rate, or overfill it by a quarter. */
uint64
nc_overfull_at(uint64 capacity, double rate)
{
	uint64 at_twice_the_rate =
		nc_shape_capacity(nc_shape_for(capacity, rate), Min(2 * rate, 0.99));

	return Min(at_twice_the_rate, nc_capacity_for(capacity));
}

/* Reshapes a plan to make the best of less memory than it wanted. */
static void
shrink(NcGeneration *plan, uint64 room)
{
	uint64 wanted = nc_generation_bytes(plan);
	uint64 fitting = (uint64) ((double) room / plan->bytes_per_name) + 1;
	uint64 names = Min(nc_capacity_for(plan->expected_names), plan->capacity);

	plan->filter.shape = nc_shape_within(
		plan->counting ? room / NC_COUNTER_BITS : room, Max(fitting, names));
	plan->missing_bytes = wanted - Min(wanted - 1, nc_generation_bytes(plan));

	/* If even its rows lack room, a rebuild could not soon do better. */
	plan->overfull_at = fitting >= names ?
							nc_overfull_at(fitting, plan->target_rate) :
							2 * names;
}

/*
 * Sizes the next generation for the plan's capacity and rate, or as near as
 * memory allows.  From the return on it is empty but for what writers add, and
 * the scan may start.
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

		/* Another build was quicker to take the room, so start again. */
		if (result == NC_BUILD_NO_MEMORY)
			return NC_BUILD_LOST;
	}

	if (result != NC_BUILD_OK)
		return result;

	return clear(build, nc_generation_bytes(&plan)) ? NC_BUILD_OK :
													  NC_BUILD_LOST;
}

/* Adds hashes that the scan has found. */
bool
nc_next_add(NcBuildRef *build, const uint64 *hashes, int count)
{
	NcSlot *slot = nc_next_lock(build, LW_SHARED);

	if (slot == NULL)
		return false;
	nc_generation_add(&slot->next, hashes, count);
	LWLockRelease(nc_shmem->lock);
	return true;
}

/* Makes the finished generation live, and frees the old one. */
bool
nc_next_make_live(NcBuildRef *build, const NcHistory *history,
				  uint64 *scanned_names)
{
	TimestampTz now = GetCurrentTimestamp();
	NcSlot *slot = nc_next_lock(build, LW_EXCLUSIVE);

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
	NcSlot *slot = build->id != 0 ? nc_next_lock(build, LW_EXCLUSIVE) : NULL;

	build->id = 0;
	if (slot == NULL)
		return;
	nc_slot_drop_build(slot);
	LWLockRelease(nc_shmem->lock);
}

/*
 * Records why a build failed, for the status.  That also keeps workers away
 * from the source for a while, twice as long each time.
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
