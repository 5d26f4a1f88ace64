/*
 * next_generation.c
 *		The life of a next generation, from empty to live.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "shmem/next_generation.h"
#include "shmem/generation.h"

#define CLEAR_CHUNK_BYTES ((uint64) 256 * 1024)

/* This process's last ticket, for an exit that no PG_TRY block sees. */
static NcBuildRef last_ticket;

NcSlot *
nc_build_lock(NcBuildRef *ticket, LWLockMode mode)
{
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, mode);
	slot = nc_slot_find(&ticket->handle);
	if (slot != NULL && ticket->id != 0 && slot->build.id == ticket->id)
		return slot;
	LWLockRelease(nc_shmem->lock);
	return NULL;
}

bool
nc_build_holds(NcBuildRef *ticket)
{
	if (nc_build_lock(ticket, LW_SHARED) == NULL)
		return false;
	LWLockRelease(nc_shmem->lock);
	return true;
}

static bool
may_take_over(const NcBuild *build, NcBuilder builder)
{
	return build->id == 0 || builder == NC_BUILDER_FORCED ||
		   (builder == NC_BUILDER_MANUAL && !build->manual);
}

static void
abandon_at_exit(int code, Datum arg)
{
	nc_build_abandon(&last_ticket);
}

/* Makes the caller the builder of the source that ticket->handle names. */
NcBuildResult
nc_build_begin(NcBuildRef *ticket, NcBuilder builder)
{
	static bool exit_callback_set = false;
	NcBuildResult result = NC_BUILD_OK;
	NcSlot *slot;

	if (!exit_callback_set)
		on_shmem_exit(abandon_at_exit, 0);
	exit_callback_set = true;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find_or_create(&ticket->handle);
	if (slot == NULL)
		result = NC_BUILD_NO_SLOT;
	else if (!may_take_over(&slot->build, builder))
		result = NC_BUILD_BUSY;
	else
	{
		NcBuild *build = &slot->build;

		nc_slot_drop_build(slot);
		build->id = ticket->id = ++nc_shmem->last_id;
		build->manual = builder != NC_BUILDER_WORKER;
		build->total_blocks = build->done_blocks = build->scanned_names = 0;
		memset(&build->unclaimed, 0, sizeof(build->unclaimed));
		memset(build->claimed, 0, sizeof(build->claimed));
		last_ticket = *ticket;
	}
	LWLockRelease(nc_shmem->lock);
	return result;
}

/*
 * Gives "plan" its pages and makes it the slot's next generation.  Where two
 * generations do not fit, the live one goes first.  On NC_BUILD_NO_MEMORY,
 * *largest is the most that would have fitted.
 */
static NcBuildResult
allocate(NcBuildRef *ticket, NcGeneration *plan, uint64 total_blocks,
		 uint64 *largest)
{
	uint64 bytes = nc_generation_bytes(plan);
	NcSlot *slot = nc_build_lock(ticket, LW_EXCLUSIVE);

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
		plan->id = ticket->id;
		slot->next = *plan;
		slot->build.total_blocks = total_blocks;
	}
	*largest = nc_shmem_largest_free();
	LWLockRelease(nc_shmem->lock);
	return plan->filter.data != NULL ? NC_BUILD_OK : NC_BUILD_NO_MEMORY;
}

/*
 * Writers add to the generation while it is cleared, and we may wipe out their
 * bits.  That is harmless: their rows are in the heap, and the scan is still
 * to come.
 */
static bool
clear(NcBuildRef *ticket, uint64 bytes)
{
	for (uint64 done = 0; done < bytes; done += CLEAR_CHUNK_BYTES)
	{
		NcSlot *slot;

		CHECK_FOR_INTERRUPTS();
		slot = nc_build_lock(ticket, LW_SHARED);
		if (slot == NULL)
			return false;
		memset((char *) slot->next.filter.data + done, 0,
			   Min(CLEAR_CHUNK_BYTES, bytes - done));
		pg_atomic_write_u64(&slot->next_names, 0);
		LWLockRelease(nc_shmem->lock);
	}
	return true;
}

/* "Well past the target" is twice the rate, or a quarter more names. */
uint64
nc_overfull_at(uint64 capacity, double rate)
{
	uint64 at_twice_the_rate =
		nc_shape_capacity(nc_shape_for(capacity, rate), Min(2 * rate, 0.99));

	return Min(at_twice_the_rate, capacity + capacity / 4);
}

/*
 * Sizes a generation for the plan's capacity and rate, or as near as the arena
 * allows.  From the return on it is empty but for what writers announce, and
 * the scan may start.
 */
NcBuildResult
nc_build_publish(NcBuildRef *ticket, NcGeneration plan, uint64 total_blocks)
{
	NcBuildResult result;
	uint64 largest = 0;
	uint64 wanted;

	plan.filter.shape = nc_shape_for(plan.capacity, plan.target_rate);
	wanted = nc_generation_bytes(&plan);
	plan.overfull_at = nc_overfull_at(plan.capacity, plan.target_rate);

	result = allocate(ticket, &plan, total_blocks, &largest);
	if (result == NC_BUILD_NO_MEMORY && largest > 0)
	{
		/* Leave a little for the small sources that come after us. */
		uint64 room = largest - TYPEALIGN_DOWN(FPM_PAGE_SIZE, largest / 16);

		plan.filter.shape = nc_shape_within(
			plan.counting ? room / NC_COUNTER_BITS : room, plan.capacity);
		plan.missing_bytes =
			wanted - Min(wanted - 1, nc_generation_bytes(&plan));

		/* No rebuild can do better, short of many names having left. */
		plan.overfull_at = 2 * plan.capacity;
		result = allocate(ticket, &plan, total_blocks, &largest);
	}

	if (result == NC_BUILD_OK && !clear(ticket, nc_generation_bytes(&plan)))
		return NC_BUILD_LOST;
	return result;
}

bool
nc_build_add(NcBuildRef *ticket, const uint64 *hashes, int count)
{
	NcSlot *slot = nc_build_lock(ticket, LW_SHARED);

	if (slot == NULL)
		return false;
	nc_generation_add(&slot->next, hashes, count);
	LWLockRelease(nc_shmem->lock);
	return true;
}

/* The swap. */
bool
nc_build_finish(NcBuildRef *ticket, const NcHistory *history,
				uint64 *scanned_names)
{
	TimestampTz now = GetCurrentTimestamp();
	NcSlot *slot = nc_build_lock(ticket, LW_EXCLUSIVE);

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
nc_build_abandon(NcBuildRef *ticket)
{
	NcSlot *slot = nc_build_lock(ticket, LW_EXCLUSIVE);

	if (slot == NULL)
		return;
	nc_slot_drop_build(slot);
	LWLockRelease(nc_shmem->lock);
}

/* Keeps workers away from the source for a while, twice as long each time. */
void
nc_build_note_failure(NcSlotRef *handle, uint64 failed_for, const char *message,
					  bool out_of_memory)
{
	TimestampTz now = GetCurrentTimestamp();
	int length =
		pg_mbcliplen(message, (int) strlen(message), NC_FAILURE_SIZE - 1);
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find_or_create(handle);
	if (slot != NULL)
	{
		NcHistory *history = &slot->history;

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
