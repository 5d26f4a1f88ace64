/*
 * memory.c
 *		Our shared memory: its setup, its page allocator, and the slots of
 *		sources.
 *
 * It is always safe to free a slot or to drop a generation: checks answer
 * "maybe" until the filter has been rebuilt.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "storage/pg_shmem.h"
#include "storage/shmem.h"

#include "shmem/shmem.h"

int nc_memory_kb;
int nc_max_sources;
NcShmem *nc_shmem = NULL;
HTAB *nc_slots = NULL;

static Size
pages_for(uint64 bytes)
{
	return nc_whole_pages(bytes) / FPM_PAGE_SIZE;
}

static Size
total_pages(void)
{
	return pages_for((uint64) nc_memory_kb * 1024);
}

/* Returns the size of NcShmem and its pages, plus one page for alignment. */
static Size
total_size(void)
{
	return add_size(sizeof(NcShmem),
					mul_size(total_pages() + 1, FPM_PAGE_SIZE));
}

/* Requests our shared memory and LWLock.  Called from shmem_request_hook. */
void
nc_shmem_request(void)
{
	RequestAddinShmemSpace(total_size());
	RequestAddinShmemSpace(hash_estimate_size(nc_max_sources, sizeof(NcSlot)));
	RequestNamedLWLockTranche("namecheck", 1);
}

/*
 * Asks the kernel for transparent huge pages, which spare most checks a TLB
 * miss.  A refusal is harmless.
 */
static void
ask_for_huge_pages(char *pages)
{
#ifdef MADV_HUGEPAGE
	pages = (char *) TYPEALIGN_DOWN(sysconf(_SC_PAGESIZE), pages);
	if (huge_pages != HUGE_PAGES_OFF)
		(void) madvise(pages, total_pages() * FPM_PAGE_SIZE, MADV_HUGEPAGE);
#endif
}

/* Initializes newly created shared memory, with all its pages free. */
static void
initialize(NcShmem *shmem)
{
	/* A FreePageManager needs a base address at or below its own address. */
	char *base = (char *) TYPEALIGN_DOWN(FPM_PAGE_SIZE, shmem);
	Size first_page = pages_for((char *) (shmem + 1) - base);

	memset(shmem, 0, sizeof(NcShmem));
	pg_atomic_init_u64(&shmem->version, 1);
	pg_atomic_init_u64(&shmem->overtakes, 0);
	pg_atomic_init_u32(&shmem->redo_seen, 0);
	shmem->lock = &GetNamedLWLockTranche("namecheck")->lock;
	shmem->pages = base;
	if (!pg_strong_random(&shmem->server, sizeof(shmem->server)) ||
		!pg_strong_random(shmem->secret, sizeof(shmem->secret)))
		elog(FATAL, "could not generate a random number");
	shmem->free_bytes = (uint64) total_pages() * FPM_PAGE_SIZE;
	FreePageManagerInitialize(&shmem->free_pages, base);
	FreePageManagerPut(&shmem->free_pages, first_page, total_pages());
	ask_for_huge_pages(base);
}

/* Finds or creates our shared memory.  The caller holds AddinShmemInitLock. */
void
nc_shmem_attach(void)
{
	HASHCTL control = {.keysize = sizeof(NcSourceId),
					   .entrysize = sizeof(NcSlot)};
	bool found;

	nc_shmem = ShmemInitStruct("namecheck", total_size(), &found);
	if (!found)
		initialize(nc_shmem);
	nc_slots = nc_shmem_init_hash("namecheck slots", nc_max_sources, &control,
								  HASH_ELEM | HASH_BLOBS);
}

/* Allocates contiguous pages, not zeroed.  Returns NULL on failure. */
void *
nc_shmem_allocate(uint64 bytes)
{
	Size first_page;

	Assert(LWLockHeldByMeInMode(nc_shmem->lock, LW_EXCLUSIVE));
	if (!FreePageManagerGet(&nc_shmem->free_pages, pages_for(bytes),
							&first_page))
		return NULL;
	nc_shmem->free_bytes -= nc_whole_pages(bytes);
	return fpm_page_to_pointer(nc_shmem->pages, first_page);
}

/* Frees pages from nc_shmem_allocate(), given the same size. */
void
nc_shmem_free(void *pages, uint64 bytes)
{
	Assert(LWLockHeldByMeInMode(nc_shmem->lock, LW_EXCLUSIVE));
	FreePageManagerPut(&nc_shmem->free_pages,
					   fpm_pointer_to_page(nc_shmem->pages, pages),
					   pages_for(bytes));
	nc_shmem->free_bytes += nc_whole_pages(bytes);
}

/*
 * Returns the size of the largest allocation that would succeed now, and would
 * leave at least "reserved" bytes free.
 */
uint64
nc_shmem_room(uint64 reserved)
{
	FreePageManager *manager = &nc_shmem->free_pages;
	uint64 room;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	room = Min((uint64) fpm_largest(manager) * FPM_PAGE_SIZE,
			   nc_shmem->free_bytes - Min(reserved, nc_shmem->free_bytes));
	LWLockRelease(nc_shmem->lock);
	return room;
}

/* Returns a source's slot or NULL, and remembers its address in *ref. */
static inline NcSlot *
find_slot(NcSlotRef *ref)
{
	if (ref->slot == NULL || !nc_same_source(ref->slot->source, ref->source))
		ref->slot = hash_search(nc_slots, &ref->source, HASH_FIND, NULL);
	return ref->slot;
}

/*
 * Takes the lock and returns a source's slot.  If the source has no slot, or
 * the library is not preloaded, returns NULL without holding the lock.
 */
NcSlot *
nc_slot_lock(NcSlotRef *ref, LWLockMode mode)
{
	if (nc_shmem == NULL)
		return NULL;

	LWLockAcquire(nc_shmem->lock, mode);
	if (find_slot(ref) == NULL)
		LWLockRelease(nc_shmem->lock);
	return ref->slot;
}

/* Returns a source's slot, creating it if need be.  NULL if all are in use. */
NcSlot *
nc_slot_find_or_create(NcSlotRef *ref)
{
	NcSlot *slot = find_slot(ref);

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
	SpinLockInit(&slot->mutex);
	ref->slot = slot;
	return slot;
}

/* Copies a slot, for namecheck_status and for deciding on a build. */
void
nc_slot_fetch(NcSlotRef *ref, NcSlotCopy *copy)
{
	NcSlot *slot = nc_slot_lock(ref, LW_SHARED);

	memset(copy, 0, sizeof(NcSlotCopy));
	if (slot == NULL)
		return;

	copy->has_slot = true;
	copy->owner = slot->owner;
	copy->live = slot->live;
	copy->names = nc_slot_live_names(slot);
	copy->checks = pg_atomic_read_u64(&slot->checks);
	copy->maybes = pg_atomic_read_u64(&slot->maybes);
	copy->build_id = slot->build.id;
	SpinLockAcquire(&slot->mutex);
	copy->progress = Min(1, (double) slot->build.done_blocks /
								(double) Max(slot->build.total_blocks, 1));
	SpinLockRelease(&slot->mutex);
	copy->discards = slot->discards;
	copy->discarded_at = slot->discarded_at;
	copy->history = slot->history;
	LWLockRelease(nc_shmem->lock);
}

/* Adds to a source's statistics, unless the source has no slot yet. */
void
nc_slot_count_checks(NcSlotRef *ref, uint64 checks, uint64 maybes)
{
	NcSlot *slot = nc_slot_lock(ref, LW_SHARED);

	if (slot == NULL)
		return;
	pg_atomic_fetch_add_u64(&slot->checks, (int64) checks);
	pg_atomic_fetch_add_u64(&slot->maybes, (int64) maybes);
	LWLockRelease(nc_shmem->lock);
}

static void
free_generation(NcGeneration *generation)
{
	if (generation->id != 0)
		nc_shmem_free(generation->filter.data, nc_generation_bytes(generation));
	memset(generation, 0, sizeof(NcGeneration));
}

/*
 * Frees the live generation, and invalidates every backend's NcGenerationCopy.
 * If namecheck_verify() found names missing from the generation, the mirrors'
 * copies lack them too.  We then free the ring, to make mirrors download again.
 */
void
nc_slot_drop_live(NcSlot *slot)
{
	/* A full barrier: readers see the new version before a page is reused. */
	pg_atomic_fetch_add_u64(&nc_shmem->version, 1);
	if (slot->live.has_misses)
		nc_slot_drop_ring(slot);
	free_generation(&slot->live);
}

/* Frees the next generation.  Its build finds out in nc_build_lock(). */
void
nc_slot_drop_build(NcSlot *slot)
{
	free_generation(&slot->next);
	slot->build.id = 0;
}

/* Frees the ring.  Each mirror's next poll tells it to download again. */
void
nc_slot_drop_ring(NcSlot *slot)
{
	NcRing *ring = &slot->ring;

	if (ring->id != 0)
		nc_shmem_free(ring->hashes, ring->size * sizeof(uint64));
	ring->id = ring->size = 0;
}

/* Frees both generations and the ring, but keeps the slot and its history. */
void
nc_slot_drop_all(NcSlot *slot)
{
	nc_slot_drop_ring(slot);
	nc_slot_drop_live(slot);
	nc_slot_drop_build(slot);
}

static void
free_slot(NcSlot *slot)
{
	nc_slot_drop_all(slot);
	hash_search(nc_slots, &slot->source, HASH_REMOVE, NULL);

	/* An NcSlotRef may still point here, and find_slot() must not match it. */
	slot->source = (NcSourceId){InvalidOid, InvalidOid};
}

/* Frees a source's slot, with its generations and its ring. */
void
nc_slot_free(NcSourceId source)
{
	NcSlot *slot = nc_slot_lock(&(NcSlotRef){source}, LW_EXCLUSIVE);

	if (slot == NULL)
		return;
	free_slot(slot);
	LWLockRelease(nc_shmem->lock);
}

/*
 * Frees the slots of a database, or with InvalidOid all slots.  The startup
 * process may call this during replay.
 */
void
nc_slots_free_database(Oid database)
{
	HASH_SEQ_STATUS scan;
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	hash_seq_init(&scan, nc_slots);
	while ((slot = hash_seq_search(&scan)) != NULL)
	{
		if (!OidIsValid(database) || slot->source.database == database)
			free_slot(slot);
	}
	LWLockRelease(nc_shmem->lock);
}

/* True if namecheck.max_sources slots are in use. */
bool
nc_slots_are_full(void)
{
	bool full;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	full = hash_get_num_entries(nc_slots) >= nc_max_sources;
	LWLockRelease(nc_shmem->lock);
	return full;
}
