/*
 * generation.c
 *		Reading a source's generations, adding hashes to them, and removing
 *		hashes from a counting generation.
 *
 * See memory.c for the locking rules.
 */
#include "postgres.h"

#include "shmem/shmem.h"

/* A slot's count of discards starts again after this long without one. */
#define DISCARD_MEMORY_MS (10 * 60 * 1000)

/* Copies the live generation's descriptor, whose id is 0 if there is none. */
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

/* Copies a slot, for namecheck_status and for deciding on a build. */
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

/* Adds to a source's statistics, unless the source has no slot yet. */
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

/* Adds hashes to one generation.  Returns how many were not yet present. */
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

/*
 * Adds hashes to a generation if its key signature matches, and updates its
 * count of names.  An UPDATE often keeps its name, so its hash counts as a new
 * name only if the filter lacked it.
 *
 * Returns true if the filter lacked a hash, and the count has not moved
 * meanwhile.  Two writers of one hash cannot both get true: if the second read
 * the count after the first had raised it, then it also saw the first's bits.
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
 * Drops the generations and the ring that have another key signature than the
 * writer.  The writer's hash is of no use to them, so they now lack a name.
 */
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
 * Adds hashes to both generations of a source and to its ring, and drops any of
 * the three that has another key signature.  The tuples must already be in the
 * heap.
 *
 * Returns true if the source is left with no live generation, or an overfull
 * one.  Replay calls this too, so it never raises an error, allocates memory or
 * reads a catalog.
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

	ref->first_in = 0;
	ref->overtakes = pg_atomic_read_u64(&nc_shmem->overtakes);
	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(ref);
	if (slot != NULL)
	{
		if (add_if_same_key(&slot->live, &slot->live_names, signature, hashes,
							count, write) &&
			count == 1)
		{
			ref->first_in = slot->live.id;
			ref->first_hash = hashes[0];
		}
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

	/*
	 * Dropping needs the exclusive lock.  A generation that is created while we
	 * hold no lock is safe, since its scan will find the tuples.
	 */
	now = GetCurrentTimestamp();
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find(ref);
	if (slot != NULL)
		discard_other_keys(slot, signature, now);
	LWLockRelease(nc_shmem->lock);
	return true;
}

/*
 * True if the latest add through "ref" was the first of this hash to reach the
 * generation.  Every other writer of the hash then searches for our tuple.
 */
bool
nc_slot_added_first(const NcSlotRef *ref, uint64 generation, uint64 hash)
{
	pg_read_barrier();
	return ref->first_in == generation && ref->first_hash == hash &&
		   ref->overtakes == pg_atomic_read_u64(&nc_shmem->overtakes);
}

/*
 * Makes nc_slot_added_first() false for all adds so far.  A writer that may
 * have ignored an earlier writer's tuple calls this before it commits, since it
 * is then up to the earlier one to search.
 */
void
nc_overtake_first_writers(void)
{
	if (nc_shmem != NULL)
		pg_atomic_fetch_add_u64(&nc_shmem->overtakes, 1);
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

/*
 * Removing deleted names from a counting generation.
 *
 * No other code decrements a counter.  A counter that is too high is harmless,
 * but one that is too low reports a live name as free.  So a hash is removed
 * only
 *
 * - after the commit, when the tuple is certainly dead;
 * - if the subtransaction that deleted the tuple was not rolled back;
 * - from the generation that was live when the trigger fired.  The tuple was
 *   not dead before then, so that generation has counted it, by its scan or by
 *   a trigger.  A later generation might not have.
 *
 * In every other case, such as a prepared transaction, the hash is forgotten,
 * and the name stays a "maybe" until the next rebuild.
 */

#define CHUNK_HASHES 254
#define MAX_CHUNKS 32768 /* about 64MB, or 8 million names */

/* Hashes that one subtransaction wants removed from one generation. */
typedef struct Chunk
{
	struct Chunk *older;
	NcSlotRef slot;
	uint64 generation;
	SubTransactionId subtransaction;
	int count;
	uint64 hashes[CHUNK_HASHES];
} Chunk;

/* This transaction's chunks, in TopTransactionContext. */
static Chunk *newest;
static int chunks;

/*
 * Finds a chunk with room for a hash of this generation and subtransaction, or
 * returns NULL.  It looks a few chunks back, because the triggers of a table
 * with several sources fire alternately.
 */
static Chunk *
find_open_chunk(uint64 generation, SubTransactionId subtransaction)
{
	Chunk *chunk = newest;

	for (int i = 0; i < 8 && chunk != NULL; i++, chunk = chunk->older)
	{
		if (chunk->subtransaction != subtransaction)
			break;
		if (chunk->generation == generation && chunk->count < CHUNK_HASHES)
			return chunk;
	}
	return NULL;
}

/*
 * Queues a hash for removal from a generation when this transaction commits.
 * The hash is forgotten if memory is short.
 */
void
nc_remove_at_commit(NcSlotRef slot, uint64 generation, uint64 hash)
{
	SubTransactionId subtransaction = GetCurrentSubTransactionId();
	Chunk *chunk = find_open_chunk(generation, subtransaction);

	if (chunk == NULL)
	{
		if (chunks == MAX_CHUNKS)
			return;
		chunk = MemoryContextAllocExtended(TopTransactionContext, sizeof(Chunk),
										   MCXT_ALLOC_NO_OOM);
		if (chunk == NULL)
			return;
		chunk->older = newest;
		chunk->slot = slot;
		chunk->generation = generation;
		chunk->subtransaction = subtransaction;
		chunk->count = 0;
		newest = chunk;
		chunks++;
	}
	chunk->hashes[chunk->count++] = hash;
}

/* Removes a chunk's hashes, if their generation is still the live one. */
static void
remove_hashes(Chunk *chunk)
{
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(&chunk->slot);
	if (slot != NULL && slot->live.id == chunk->generation)
		pg_atomic_fetch_sub_u64(&slot->live_names,
								(int64) nc_counting_remove(&slot->live.filter,
														   chunk->hashes,
														   chunk->count));
	LWLockRelease(nc_shmem->lock);
}

/* Removes the queued hashes after a commit, and otherwise forgets them. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		return;

	if (event == XACT_EVENT_COMMIT)
	{
		for (Chunk *chunk = newest; chunk != NULL; chunk = chunk->older)
			remove_hashes(chunk);
	}
	newest = NULL;
	chunks = 0;
}

/*
 * Forgets the hashes of an aborted subtransaction and of its children.
 * Subtransaction IDs only grow, so these are the newest chunks, with IDs from
 * the aborted one upwards.
 */
static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;

	while (newest != NULL && newest->subtransaction >= subtransaction)
	{
		Chunk *chunk = newest;

		newest = chunk->older;
		chunks--;
		pfree(chunk);
	}
}

void
nc_remove_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
