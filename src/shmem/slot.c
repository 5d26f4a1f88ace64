/*
 * slot.c
 *		Finding, creating and freeing the slots of sources.
 *
 * Freeing a slot, or dropping a generation, is always safe.  At worst it costs
 * a rebuild.
 */
#include "postgres.h"

#include "shmem/shmem.h"

/* Returns NULL if the source has no slot. */
NcSlot *
nc_slot_find(NcSlotRef *ref)
{
	Assert(LWLockHeldByMe(nc_shmem->lock));
	if (ref->slot == NULL || !nc_same_source(ref->slot->source, ref->source))
		ref->slot = hash_search(nc_slots, &ref->source, HASH_FIND, NULL);
	return ref->slot;
}

/* Returns NULL if every slot is in use. */
NcSlot *
nc_slot_find_or_create(NcSlotRef *ref)
{
	NcSlot *slot = nc_slot_find(ref);

	Assert(LWLockHeldByMeInMode(nc_shmem->lock, LW_EXCLUSIVE));
	if (slot != NULL || hash_get_num_entries(nc_slots) >= nc_max_sources)
		return slot;
	slot = hash_search(nc_slots, &ref->source, HASH_ENTER_NULL, NULL);
	if (slot == NULL)
		return NULL;

	memset(slot, 0, sizeof(NcSlot));
	slot->source = ref->source;
	pg_atomic_init_u64(&slot->live_names, 0);
	pg_atomic_init_u64(&slot->next_names, 0);
	pg_atomic_init_u64(&slot->checks, 0);
	pg_atomic_init_u64(&slot->maybes, 0);
	SpinLockInit(&slot->build.mutex);
	SpinLockInit(&slot->ring.mutex);
	ref->slot = slot;
	return slot;
}

static void
free_generation(NcGeneration *generation)
{
	if (generation->id != 0)
		nc_shmem_free(generation->filter.data, nc_generation_bytes(generation));
	memset(generation, 0, sizeof(NcGeneration));
}

/* Frees the live generation, and makes every backend fetch its copy again. */
void
nc_slot_drop_live(NcSlot *slot)
{
	/* A full barrier: the version has moved before any page is reused. */
	pg_atomic_fetch_add_u64(&nc_shmem->version, 1);
	if (slot->live.has_misses)
		nc_slot_drop_ring(slot);
	free_generation(&slot->live);
}

/* Frees the next generation.  Its builder finds out at its next call. */
void
nc_slot_drop_build(NcSlot *slot)
{
	free_generation(&slot->next);
	slot->build.id = 0;
}

/* Frees the ring.  Mirrors find out at their next poll. */
void
nc_slot_drop_ring(NcSlot *slot)
{
	NcRing *ring = &slot->ring;

	if (ring->id != 0)
		nc_shmem_free(ring->hashes, ring->size * sizeof(uint64));
	ring->id = 0;
}

static void
free_slot(NcSlot *slot)
{
	nc_slot_drop_ring(slot);
	nc_slot_drop_live(slot);
	nc_slot_drop_build(slot);
	hash_search(nc_slots, &slot->source, HASH_REMOVE, NULL);

	/* Backends may still have it as their hint. */
	slot->source = (NcSourceId){InvalidOid, InvalidOid};
}

/* Frees all that a source has in shared memory. */
void
nc_slot_free(NcSourceId source)
{
	NcSlotRef ref = {source};

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	if (nc_slot_find(&ref) != NULL)
		free_slot(ref.slot);
	LWLockRelease(nc_shmem->lock);
}

/* The same for every source of a database.  Replay may call this. */
void
nc_slots_free_database(Oid database)
{
	HASH_SEQ_STATUS scan;
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	hash_seq_init(&scan, nc_slots);
	while ((slot = hash_seq_search(&scan)) != NULL)
	{
		if (slot->source.database == database)
			free_slot(slot);
	}
	LWLockRelease(nc_shmem->lock);
}

bool
nc_slots_are_full(void)
{
	bool full;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	full = hash_get_num_entries(nc_slots) >= nc_max_sources;
	LWLockRelease(nc_shmem->lock);
	return full;
}

static uint64
slot_bytes(const NcSlot *slot)
{
	uint64 bytes = slot->ring.id != 0 ? slot->ring.size * sizeof(uint64) : 0;

	if (slot->live.id != 0)
		bytes += nc_whole_pages(nc_generation_bytes(&slot->live));
	if (slot->next.id != 0)
		bytes += nc_whole_pages(nc_generation_bytes(&slot->next));
	return bytes;
}

/* Returns a new array of the slots in use, in all databases. */
NcSlotSummary *
nc_slots_list(int *count)
{
	NcSlotSummary *list = palloc(nc_max_sources * sizeof(NcSlotSummary));
	HASH_SEQ_STATUS scan;
	NcSlot *slot;

	*count = 0;
	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	hash_seq_init(&scan, nc_slots);
	while ((slot = hash_seq_search(&scan)) != NULL)
	{
		uint64 names = nc_slot_live_names(slot);

		list[(*count)++] = (NcSlotSummary){
			slot->source, slot->owner,		slot->had_rows || names > 0,
			names,		  slot_bytes(slot), slot->live.filter.data};
	}
	LWLockRelease(nc_shmem->lock);
	return list;
}
