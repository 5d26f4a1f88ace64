/*
 * generation.c
 *		Reading and adding to a source's generations.
 */
#include "postgres.h"

#include "shmem/shmem.h"

/* Discards that are further apart than this are not counted together. */
#define DISCARD_MEMORY_MS (10 * 60 * 1000)

/* Copies the live generation; its id is 0 if there is none. */
void
nc_generation_fetch(NcSlotRef *ref, NcGenerationCopy *copy)
{
	NcSlot *slot;

	memset(copy, 0, sizeof(NcGenerationCopy));
	if (nc_shmem == NULL)
		return;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	copy->version = pg_atomic_read_u64(&nc_shmem->version);
	slot = nc_slot_find(ref);
	if (slot != NULL)
		copy->generation = slot->live;
	LWLockRelease(nc_shmem->lock);
}

/*
 * Copies some bytes of a generation's bits, or of the bits that its counters
 * stand for.  They count only if it is still live afterwards.
 */
void
nc_generation_copy_bits(const NcGeneration *generation, uint64 start,
						uint64 length, char *bits)
{
	if (generation->counting)
		nc_counting_to_bits(&generation->filter, bits, start, length);
	else
		memcpy(bits, (char *) generation->filter.data + start, length);
}

/* Copies what the status, and the decision to build, need of a slot. */
void
nc_slot_fetch(NcSlotRef *ref, NcSlotCopy *copy)
{
	NcSlot *slot;

	memset(copy, 0, sizeof(NcSlotCopy));
	if (nc_shmem == NULL)
		return;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(ref);
	if (slot != NULL)
	{
		copy->has_slot = true;
		copy->owner = slot->owner;
		copy->live = slot->live;
		copy->names = nc_slot_live_names(slot);
		copy->checks = pg_atomic_read_u64(&slot->checks);
		copy->maybes = pg_atomic_read_u64(&slot->maybes);
		copy->build_id = slot->build.id;
		SpinLockAcquire(&slot->build.mutex);
		copy->done_blocks = slot->build.done_blocks;
		SpinLockRelease(&slot->build.mutex);
		copy->total_blocks = slot->build.total_blocks;
		copy->discards = slot->discards;
		copy->discarded_at = slot->discarded_at;
		copy->history = slot->history;
	}
	LWLockRelease(nc_shmem->lock);
}

/* Adds to a source's statistics.  Until its first build it has none. */
void
nc_slot_count_checks(NcSlotRef *ref, uint64 checks, uint64 maybes)
{
	NcSlot *slot;

	if (nc_shmem == NULL)
		return;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(ref);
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
either_has_other_key(const NcSlot *slot, uint64 signature)
{
	return has_other_key(&slot->live, signature) ||
		   has_other_key(&slot->next, signature);
}

static bool
ring_has_other_key(const NcSlot *slot, uint64 signature)
{
	return slot->ring.id != 0 && slot->ring.signature != signature;
}

/* Adds to a generation that can take the hashes, and counts the names. */
static void
add_if_same_key(const NcGeneration *generation, pg_atomic_uint64 *names,
				uint64 signature, const uint64 *hashes, int count,
				NcWrite write)
{
	uint64 added = 0;

	if (generation->id == 0 || generation->signature != signature)
		return;

	if (write == NC_TAGGED)
	{
		for (int i = 1; i < count; i += 2)
			added += nc_generation_add(generation, &hashes[i], 1);
	}
	else
		added = nc_generation_add(generation, hashes, count);
	if (write == NC_INSERTED)
		added = count;
	if (added > 0)
		pg_atomic_fetch_add_u64(names, (int64) added);
}

/* Drops the generations of another key, which have missed a name for good. */
static void
discard_other_keys(NcSlot *slot, uint64 signature, TimestampTz now)
{
	if (ring_has_other_key(slot, signature))
		nc_slot_drop_ring(slot);
	if (!either_has_other_key(slot, signature))
		return;

	if (TimestampDifferenceExceeds(slot->discarded_at, now, DISCARD_MEMORY_MS))
		slot->discards = 0;
	slot->discards++;
	slot->discarded_at = now;

	if (has_other_key(&slot->live, signature))
	{
		nc_slot_drop_live(slot);
		slot->history.lost_generation = true;
	}
	if (has_other_key(&slot->next, signature))
		nc_slot_drop_build(slot);
}

/*
 * Makes every generation of a source hold these hashes, or cease to exist.
 * Likewise its ring.  Their rows must be in the heap already.  Unless they are
 * new rows, only a hash that sets a bit counts as one more name.
 *
 * Returns true if the source is left with no generation, or an overfull one.
 * Never raises an error, allocates or reads a catalog: replay calls it too.
 */
bool
nc_slot_add_hashes(NcSlotRef *ref, uint64 signature, const uint64 *hashes,
				   int count, NcWrite write)
{
	NcSlot *slot;
	bool missed = false;
	bool wants_build = true;
	TimestampTz now;

	if (nc_shmem == NULL)
		return false;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(ref);
	if (slot != NULL)
	{
		add_if_same_key(&slot->live, &slot->live_names, signature, hashes,
						count, write);
		add_if_same_key(&slot->next, &slot->next_names, signature, hashes,
						count, write);
		if (slot->ring.id != 0 && slot->ring.signature == signature &&
			write != NC_MOVED)
			nc_ring_append(&slot->ring, hashes, count);
		missed = either_has_other_key(slot, signature) ||
				 ring_has_other_key(slot, signature);
		wants_build = slot->live.id == 0 ||
					  nc_slot_live_names(slot) > slot->live.overfull_at;
	}
	LWLockRelease(nc_shmem->lock);
	if (!missed)
		return wants_build;

	/* A generation that appears meanwhile will find the rows by its scan. */
	now = GetCurrentTimestamp();
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find(ref);
	if (slot != NULL)
		discard_other_keys(slot, signature, now);
	LWLockRelease(nc_shmem->lock);
	return true;
}

/* Discards every generation on the server.  Replay may call this. */
void
nc_generations_discard_all(void)
{
	TimestampTz now = GetCurrentTimestamp();
	HASH_SEQ_STATUS scan;
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	hash_seq_init(&scan, nc_slots);
	while ((slot = hash_seq_search(&scan)) != NULL)
		discard_other_keys(slot, NC_NO_SIGNATURE, now);
	LWLockRelease(nc_shmem->lock);
}
