/*
 * generation.c
 *		Reading a source's generations, and adding a writer's hashes to them.
 */
#include "postgres.h"

#include "shmem/shmem.h"

/* A slot's count of discards is reset after this long without a discard. */
#define DISCARD_MEMORY_MS (10 * 60 * 1000)

/* Copies a source's live NcGeneration, whose id is 0 if there is none. */
void
nc_generation_fetch(NcSlotRef *ref, NcGenerationCopy *copy)
{
	NcSlot *slot;

	memset(copy, 0, sizeof(NcGenerationCopy));
	if (nc_shmem == NULL)
		return;

	/* Read the version first, so that a concurrent change outdates the copy. */
	copy->version = pg_atomic_read_u64(&nc_shmem->version);
	slot = nc_slot_lock(ref, LW_SHARED);
	if (slot == NULL)
		return;
	copy->generation = slot->live;
	LWLockRelease(nc_shmem->lock);
}

/*
 * Copies a byte range of a generation's bits; counters are converted to bits.
 * No lock is taken, so the caller must check afterwards that the generation is
 * still live.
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

/*
 * Adds hashes to one generation, and returns how many were not yet present.
 * The caller must hold the lock.
 */
uint64
nc_generation_add(const NcGeneration *generation, const uint64 *hashes,
				  int count)
{
	Assert(LWLockHeldByMe(nc_shmem->lock));
	if (generation->counting)
		return nc_counting_add(&generation->filter, hashes, count);
	return nc_filter_add_shared(&generation->filter, hashes, count);
}

/* True if the generation exists and was built for another key signature. */
static bool
has_other_key(const NcGeneration *generation, uint64 signature)
{
	return generation->id != 0 && generation->signature != signature;
}

/*
 * Adds hashes to a generation if its key signature matches, and increments
 * *names, its count of names.  An UPDATE often keeps the row's name, so an
 * UPDATE's hash is counted only if the filter lacked it.
 *
 * Returns true if the filter lacked a hash and no other writer changed *names
 * meanwhile.  Two writers of the same hash cannot both get true.  Suppose A
 * increments *names first.  If B read *names before that, B notices the change.
 * If B read it afterwards, B also sees A's bits, and finds the hash present.
 */
static bool
add_if_same_key(const NcGeneration *generation, pg_atomic_uint64 *names,
				uint64 signature, const uint64 *hashes, int count,
				NcWrite write)
{
	uint64 added = 0;
	uint64 new_names;
	uint64 before;

	if (generation->id == 0 || generation->signature != signature)
		return false;

	before = pg_atomic_read_u64(names);
	pg_read_barrier();
	if (write == NC_TAGGED)
	{
		for (int i = 1; i < count; i += 2)
			added += nc_generation_add(generation, &hashes[i], 1);
	}
	else
		added = nc_generation_add(generation, hashes, count);
	new_names = write == NC_INSERTED ? count : added;
	return new_names > 0 &&
		   pg_atomic_fetch_add_u64(names, (int64) new_names) == before &&
		   added > 0;
}

/*
 * Drops whichever of a slot's generations and ring were not made for a writer's
 * key signature.  The writer could not add its hash to them, so they may lack a
 * name.  The caller must hold the lock in exclusive mode.
 */
static void
discard_other_keys(NcSlot *slot, uint64 signature, TimestampTz now)
{
	bool drop_live = has_other_key(&slot->live, signature);
	bool drop_next = has_other_key(&slot->next, signature);

	if (slot->ring.signature != signature)
		nc_slot_drop_ring(slot);
	if (drop_live)
	{
		nc_slot_drop_live(slot);
		slot->history.lost_generation = true;
	}
	if (drop_next)
		nc_slot_drop_build(slot);
	if (!drop_live && !drop_next)
		return;

	if (TimestampDifferenceExceeds(slot->discarded_at, now, DISCARD_MEMORY_MS))
		slot->discards = 0;
	slot->discards++;
	slot->discarded_at = now;
}

/*
 * Adds hashes to both generations of a source and to its ring, and drops any of
 * the three that has another key signature.  The tuples must already be in the
 * heap.  Returns true if a build may be due.
 *
 * The startup process calls this during replay, so it must not raise an error,
 * allocate memory or read a catalog.
 */
bool
nc_slot_add_hashes(NcSlotRef *ref, uint64 signature, const uint64 *hashes,
				   int count, NcWrite write)
{
	NcSlot *slot;
	bool must_discard;
	bool wants_build;
	TimestampTz now;

	if (nc_shmem == NULL)
		return false;

	ref->first_in = 0;
	ref->overtakes = pg_atomic_read_u64(&nc_shmem->overtakes);
	slot = nc_slot_lock(ref, LW_SHARED);
	if (slot == NULL)
		return true;

	if (add_if_same_key(&slot->live, &slot->live_names, signature, hashes,
						count, write) &&
		count == 1)
	{
		ref->first_in = slot->live.id;
		ref->first_hash = hashes[0];
	}
	add_if_same_key(&slot->next, &slot->next_names, signature, hashes, count,
					write);
	must_discard = has_other_key(&slot->live, signature) ||
				   has_other_key(&slot->next, signature);
	if (slot->ring.id != 0 && slot->ring.signature != signature)
		must_discard = true;
	else if (slot->ring.id != 0 && write != NC_MOVED)
		nc_ring_append(slot, hashes, count);
	wants_build =
		slot->live.id == 0 || nc_slot_live_names(slot) > slot->live.overfull_at;
	LWLockRelease(nc_shmem->lock);
	if (!must_discard)
		return wants_build;

	/*
	 * Dropping needs the lock in exclusive mode.  A build may create a
	 * generation before we get the lock again.  That generation does not need
	 * our hashes, since its scan will find our tuples.
	 */
	now = GetCurrentTimestamp();
	slot = nc_slot_lock(ref, LW_EXCLUSIVE);
	if (slot != NULL)
	{
		discard_other_keys(slot, signature, now);
		LWLockRelease(nc_shmem->lock);
	}
	return true;
}

/*
 * True if our last nc_slot_add_hashes() was the first to add this hash to the
 * generation.  We then need not search the index for rivals, because every
 * other writer of the hash does search, and finds our tuple.
 */
bool
nc_slot_added_first(const NcSlotRef *ref, uint64 generation, uint64 hash)
{
	pg_read_barrier();
	return ref->first_in == generation && ref->first_hash == hash &&
		   ref->overtakes == pg_atomic_read_u64(&nc_shmem->overtakes);
}

/*
 * Makes nc_slot_added_first() false for every hash that has been added so far.
 *
 * The first writer of a hash skips its search, trusting later writers to find
 * its tuple and give way.  A later writer with a hold or a grant does not give
 * way, so it calls this before it commits.  The first writer then searches
 * after all, and finds the later writer's tuple.
 */
void
nc_overtake_first_writers(void)
{
	if (nc_shmem != NULL)
		pg_atomic_fetch_add_u64(&nc_shmem->overtakes, 1);
}

/* Discards every generation and ring on the server.  Called during replay. */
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
