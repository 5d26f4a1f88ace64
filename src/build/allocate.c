/*
 * allocate.c
 *		Sizing a build's generation, and finding a slot and memory for it.
 *
 * A build can lose its generation at any moment: to another build, to a writer
 * with another key signature, or to a source that needs the memory.  So a build
 * reaches its slot only through nc_build_lock(), which detects that.
 */
#include "postgres.h"

#include <math.h>

#include "storage/ipc.h"

#include "build/build.h"

/*
 * At the default rate, this many names nearly fill the smallest allocation,
 * which is one page.
 */
#define MIN_CAPACITY 3000

#define CLEAR_CHUNK_BYTES ((uint64) 256 * 1024)

/* Builds that this process has registered, and not yet unregistered. */
static int registered;

/*
 * Takes the lock and returns the slot whose next generation a scan is filling.
 * If the build has been lost, returns NULL without holding the lock.
 */
NcSlot *
nc_build_lock(NcScan *scan, LWLockMode mode)
{
	NcSlot *slot = scan->build_id != 0 ? nc_slot_lock(&scan->slot, mode) : NULL;

	if (slot == NULL || slot->build.id == scan->build_id)
		return slot;
	LWLockRelease(nc_shmem->lock);
	return NULL;
}

/* True if the scan's build has not been lost. */
bool
nc_build_exists(NcScan *scan)
{
	if (nc_build_lock(scan, LW_SHARED) == NULL)
		return false;
	LWLockRelease(nc_shmem->lock);
	return true;
}

/* Ends the scan's build, and frees its generation unless that has gone live. */
void
nc_build_unregister(NcScan *scan)
{
	NcSlot *slot = nc_build_lock(scan, LW_EXCLUSIVE);

	if (scan->build_id != 0)
		registered--;
	scan->build_id = 0;
	if (slot == NULL)
		return;
	nc_slot_drop_build(slot);
	LWLockRelease(nc_shmem->lock);
}

/* Frees the unfinished generations of all builds that this process leads. */
static void
abandon_at_exit(int code, Datum arg)
{
	HASH_SEQ_STATUS scan;
	NcSlot *slot;

	if (registered == 0)
		return;
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	hash_seq_init(&scan, nc_slots);
	while ((slot = hash_seq_search(&scan)) != NULL)
	{
		if (slot->build.pid == MyProcPid)
			nc_slot_drop_build(slot);
	}
	LWLockRelease(nc_shmem->lock);
}

/*
 * Returns the number of names at which a filter is overfull.  That is when its
 * false-positive rate has doubled, or at 125% of capacity if that comes first.
 */
static uint64
overfull_at(uint64 capacity, double rate)
{
	uint64 at_twice_the_rate =
		nc_shape_capacity(nc_shape_for(capacity, rate), Min(2 * rate, 0.99));

	return Min(at_twice_the_rate, nc_capacity_for(capacity));
}

/*
 * Chooses the capacity for a table with this many names.  A capacity passed to
 * this namecheck_rebuild() call is always used.  One that was set earlier is
 * used unless the filter would be overfull.
 */
uint64
nc_build_capacity(const NcBuild *build, uint64 names)
{
	uint64 given =
		(uint64) ceil((double) build->sizing.capacity * build->share);

	if (given != 0 && (build->requested.capacity != 0 ||
					   names <= overfull_at(given, build->sizing.rate)))
		return given;
	return Max(nc_capacity_for(names), MIN_CAPACITY);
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

	/* If even the present names do not fit, rebuild only once they double. */
	plan->overfull_at =
		fitting >= names ? overfull_at(fitting, plan->target_rate) : 2 * names;
}

/*
 * Registers the build in its source's slot, and sets scan->build_id.  A manual
 * build takes over from any other build of the source.
 */
static NcBuildResult
try_to_register(NcBuild *build)
{
	NcScan *scan = &build->leader.scan;
	NcBuildResult result = NC_BUILD_OK;
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find_or_create(&scan->slot);
	if (slot == NULL)
		result = NC_BUILD_NO_SLOT;
	else if (slot->build.id != 0 && !build->manual)
		result = NC_BUILD_BUSY;
	else
	{
		nc_slot_drop_build(slot);
		scan->build_id = ++nc_shmem->last_id;
		slot->build = (NcBuildState){scan->build_id, MyProcPid, build->blocks};
		slot->owner = build->owner;
		slot->had_rows = build->blocks > 0;
		registered++;
	}
	LWLockRelease(nc_shmem->lock);
	return result;
}

/* Registers the build, evicting another source's slot if none is free. */
static NcBuildResult
register_build(NcBuild *build)
{
	static bool has_exit_callback = false;
	NcBuildResult result;
	NcSourceId loser;

	if (!has_exit_callback)
		on_shmem_exit(abandon_at_exit, 0);
	has_exit_callback = true;

	while ((result = try_to_register(build)) == NC_BUILD_NO_SLOT &&
		   nc_choose_slot_to_take(build->owner, build->blocks > 0, &loser))
	{
		nc_slot_free(loser);
		CHECK_FOR_INTERRUPTS();
	}
	return result;
}

/*
 * Allocates pages for the plan, and makes it the slot's next generation.  If
 * two generations do not fit, the slot's live generation is dropped first.
 */
static NcBuildResult
try_to_allocate(NcScan *scan, const NcGeneration *plan)
{
	NcSlot *slot = nc_build_lock(scan, LW_EXCLUSIVE);
	void *pages;

	if (slot == NULL)
		return NC_BUILD_LOST;

	pages = nc_shmem_allocate(nc_generation_bytes(plan));
	if (pages == NULL && slot->live.id != 0)
	{
		nc_slot_drop_live(slot);
		pages = nc_shmem_allocate(nc_generation_bytes(plan));
	}
	if (pages != NULL)
	{
		slot->next = *plan;
		slot->next.id = scan->build_id;
		slot->next.filter.data = pages;
	}
	LWLockRelease(nc_shmem->lock);
	return pages != NULL ? NC_BUILD_OK : NC_BUILD_NO_MEMORY;
}

/* Makes a generation fit, by evicting other sources or by shrinking it. */
static NcBuildResult
allocate_what_fits(NcBuild *build)
{
	NcGeneration *plan = &build->plan;
	uint64 room =
		nc_make_room(build->owner, nc_needed_bytes(plan, plan->expected_names));

	if (room == 0)
		return NC_BUILD_NO_MEMORY;
	if (room < nc_generation_bytes(plan))
		shrink(plan, room);

	/* If another build has taken the memory first, we start again. */
	if (try_to_allocate(&build->leader.scan, plan) != NC_BUILD_OK)
		return NC_BUILD_LOST;
	return NC_BUILD_OK;
}

/*
 * Zeroes the next generation.
 *
 * Writers are already adding to the generation, and we may erase their bits.
 * That is harmless: their tuples are already in the heap, so the scan, which
 * starts after this, will add them again.
 */
static NcBuildResult
clear(NcScan *scan, uint64 bytes)
{
	for (uint64 done = 0; done < bytes; done += CLEAR_CHUNK_BYTES)
	{
		NcSlot *slot;

		CHECK_FOR_INTERRUPTS();
		slot = nc_build_lock(scan, LW_SHARED);
		if (slot == NULL)
			return NC_BUILD_LOST;
		memset((char *) slot->next.filter.data + done, 0,
			   Min(CLEAR_CHUNK_BYTES, bytes - done));
		pg_atomic_write_u64(&slot->next_names, 0);
		LWLockRelease(nc_shmem->lock);
	}
	return NC_BUILD_OK;
}

static NcBuildResult
reclaim_step(void *arg)
{
	nc_reclaim_all();
	return NC_BUILD_OK;
}

/*
 * Gives the source's slot an empty next generation, of the size that the build
 * wants or else as large as memory allows.  On NC_BUILD_OK, writers are adding
 * to the generation and the scan may start.
 */
NcBuildResult
nc_build_allocate(NcBuild *build)
{
	NcGeneration *plan = &build->plan;
	NcBuildResult result = NC_BUILD_OK;

	plan->expected_names =
		build->scans > 0 ? build->names : build->sampled_names;
	plan->capacity = nc_build_capacity(build, plan->expected_names);
	plan->overfull_at = overfull_at(plan->capacity, plan->target_rate);
	plan->filter.shape = nc_shape_for(plan->capacity, plan->target_rate);
	plan->bytes_per_name =
		(double) nc_generation_bytes(plan) / (double) plan->capacity;

	/* Free the slots of dropped sources before we evict any other source. */
	if (nc_slots_are_full() || nc_shmem_room(0) < nc_generation_bytes(plan))
		result = nc_step_run(reclaim_step, NULL);
	if (result == NC_BUILD_OK)
		result = register_build(build);
	if (result == NC_BUILD_OK)
		result = try_to_allocate(&build->leader.scan, plan);
	if (result == NC_BUILD_NO_MEMORY)
		result = allocate_what_fits(build);
	if (result == NC_BUILD_OK)
		result = clear(&build->leader.scan, nc_generation_bytes(plan));
	return result;
}
