/*
 * generation.c
 *		Reading and adding to a source's generations.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "shmem/generation.h"

#define DISCARD_MEMORY_MS (10 * 60 * 1000)

void
nc_generation_fetch(NcSlotRef *handle, NcGenerationCopy *view)
{
	NcSlot *slot;

	memset(view, 0, sizeof(NcGenerationCopy));
	if (nc_shmem == NULL)
		return;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	view->version = pg_atomic_read_u64(&nc_shmem->version);
	slot = nc_slot_find(handle);
	if (slot != NULL)
		view->generation = slot->live;
	LWLockRelease(nc_shmem->lock);
}

void
nc_slot_fetch(NcSlotRef *handle, NcSlotCopy *report)
{
	NcSlot *slot;

	memset(report, 0, sizeof(NcSlotCopy));
	if (nc_shmem == NULL)
		return;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(handle);
	if (slot != NULL)
	{
		report->has_slot = true;
		report->live = slot->live;
		/* Counting is approximate, and may have gone a little below zero. */
		report->names = Max((int64) pg_atomic_read_u64(&slot->live_names), 0);
		report->checks = pg_atomic_read_u64(&slot->checks);
		report->maybes = pg_atomic_read_u64(&slot->maybes);
		report->build_id = slot->build.id;
		SpinLockAcquire(&slot->build.mutex);
		report->done_blocks = slot->build.done_blocks;
		SpinLockRelease(&slot->build.mutex);
		report->total_blocks = slot->build.total_blocks;
		report->discards = slot->discards;
		report->discarded_at = slot->discarded_at;
		report->history = slot->history;
	}
	LWLockRelease(nc_shmem->lock);
}

/* Checks from before a source's first build go uncounted. */
void
nc_generation_count_checks(NcSlotRef *handle, uint64 checks, uint64 maybes)
{
	NcSlot *slot;

	if (nc_shmem == NULL)
		return;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(handle);
	if (slot != NULL)
	{
		pg_atomic_fetch_add_u64(&slot->checks, (int64) checks);
		pg_atomic_fetch_add_u64(&slot->maybes, (int64) maybes);
	}
	LWLockRelease(nc_shmem->lock);
}

uint64
nc_generation_add(const NcGeneration *generation, const uint64 *hashes,
				  int count)
{
	Assert(LWLockHeldByMe(nc_shmem->lock));
	if (generation->counting)
		return nc_counting_add(&generation->filter, hashes, count);
	return nc_filter_add_shared(&generation->filter, hashes, count);
}

static bool
has_other_key(const NcGeneration *generation, uint64 signature)
{
	return generation->id != 0 && generation->signature != signature;
}

static bool
misses_key(const NcSlot *slot, uint64 signature)
{
	return has_other_key(&slot->live, signature) ||
		   has_other_key(&slot->next, signature);
}

/* Adds to a generation that can take the hashes, and counts the names. */
static void
add_if_same_key(const NcGeneration *generation, pg_atomic_uint64 *names,
				uint64 signature, const uint64 *hashes, int count,
				bool inserted)
{
	uint64 added;

	if (generation->id == 0 || generation->signature != signature)
		return;

	added = nc_generation_add(generation, hashes, count);
	if (inserted || added > 0)
		pg_atomic_fetch_add_u64(names, inserted ? count : (int64) added);
}

/*
 * A generation of another key has missed a name, for good.  One that appears
 * between the caller's hold of the lock and ours has not been scanned for yet,
 * and its scan will meet the row.
 */
static void
discard_other_keys(NcSlotRef *handle, uint64 signature)
{
	TimestampTz now = GetCurrentTimestamp();
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find(handle);
	if (slot != NULL && misses_key(slot, signature))
	{
		if (TimestampDifferenceExceeds(slot->discarded_at, now,
									   DISCARD_MEMORY_MS))
			slot->discards = 0;
		slot->discards++;
		slot->discarded_at = now;
	}
	if (slot != NULL && has_other_key(&slot->live, signature))
	{
		nc_slot_drop_live(slot);
		slot->history.lost_generation = true;
	}
	if (slot != NULL && has_other_key(&slot->next, signature))
		nc_slot_drop_build(slot);
	LWLockRelease(nc_shmem->lock);
}

/*
 * Makes every generation of a source hold these hashes, or cease to exist.
 * Their rows must be in the heap already.  "inserted" says that they are new
 * rows; otherwise only a hash that sets a bit counts as one more name.
 *
 * Returns true if the source is left with no generation, or an overfull one.
 * Never raises an error, allocates or reads a catalog: replay calls it too.
 */
bool
nc_slot_add_hashes(NcSlotRef *handle, uint64 signature, const uint64 *hashes,
				   int count, bool inserted)
{
	NcSlot *slot;
	bool missed = false;
	bool wants_build = true;

	if (nc_shmem == NULL)
		return false;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(handle);
	if (slot != NULL)
	{
		add_if_same_key(&slot->live, &slot->live_names, signature, hashes,
						count, inserted);
		add_if_same_key(&slot->next, &slot->next_names, signature, hashes,
						count, inserted);
		missed = misses_key(slot, signature);
		wants_build = slot->live.id == 0 ||
					  (int64) pg_atomic_read_u64(&slot->live_names) >
						  (int64) slot->live.overfull_at;
	}
	LWLockRelease(nc_shmem->lock);

	if (missed)
		discard_other_keys(handle, signature);
	return missed || wants_build;
}
