/*
 * memory.c
 *		Our shared memory: its setup, its page allocator, and the slots of
 *		sources.
 *
 * LOCKING RULES
 *
 * One LWLock, nc_shmem->lock, protects NcShmem and every NcSlot.  Comments in
 * this folder call it "the lock".
 *
 * - Changing a slot, the array of workers or the free pages needs the lock in
 *   exclusive mode.
 * - Writing to a generation's bits, to a ring or to a slot's atomic counters
 *   needs the lock in shared mode, and the writer must have found the slot
 *   since it took the lock.  So no process writes to pages that have been
 *   freed.
 * - A build's progress and a ring's head change under the shared lock, so each
 *   also has a spinlock.  A spinlock is taken only while holding the lock, and
 *   never together with another.
 * - Reading a generation's bits needs no lock.  The memory is never unmapped,
 *   and nc_shmem->version is incremented before a live generation's pages are
 *   freed.  So a reader that finds the version unchanged after reading has read
 *   a live generation.
 * - Nothing that sleeps, reads a catalog or raises an error runs under the
 *   lock.  Long work takes the lock once for each small piece.
 *
 * trigger_list.c and watch/counters.c have LWLocks of their own.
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

/* The size of NcShmem and the pages after it, plus one page for alignment. */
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
	/* FreePageManager's relative pointers need a base at or below itself. */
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

/* Allocates contiguous pages, not zeroed.  Returns NULL if no run fits. */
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

static void
free_pages(void *pages, uint64 bytes)
{
	Assert(LWLockHeldByMeInMode(nc_shmem->lock, LW_EXCLUSIVE));
	FreePageManagerPut(&nc_shmem->free_pages,
					   fpm_pointer_to_page(nc_shmem->pages, pages),
					   pages_for(bytes));
	nc_shmem->free_bytes += nc_whole_pages(bytes);
}

/* Returns the size of the largest possible allocation.  Needs the lock. */
uint64
nc_shmem_largest_free(void)
{
	FreePageManager *manager = &nc_shmem->free_pages;

	return (uint64) fpm_largest(manager) * FPM_PAGE_SIZE;
}

/* True if an allocation of this size would succeed now. */
bool
nc_shmem_has_room(uint64 bytes)
{
	bool result;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	result = nc_shmem_largest_free() >= bytes;
	LWLockRelease(nc_shmem->lock);
	return result;
}

/*
 * Slots.
 *
 * Freeing a slot or dropping a generation is always safe: checks answer "maybe"
 * until the filter has been rebuilt.
 */

/* Returns a source's slot, or NULL, and remembers its address in *ref. */
NcSlot *
nc_slot_find(NcSlotRef *ref)
{
	Assert(LWLockHeldByMe(nc_shmem->lock));
	if (ref->slot == NULL || !nc_same_source(ref->slot->source, ref->source))
		ref->slot = hash_search(nc_slots, &ref->source, HASH_FIND, NULL);
	return ref->slot;
}

/* Returns a source's slot, creating it if need be.  NULL if all are in use. */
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
		free_pages(generation->filter.data, nc_generation_bytes(generation));
	memset(generation, 0, sizeof(NcGeneration));
}

/*
 * Frees the live generation, and invalidates every backend's NcGenerationCopy.
 * If the generation is known to lack names, the ring goes too, so that mirrors
 * download the replacement.
 */
void
nc_slot_drop_live(NcSlot *slot)
{
	/*
	 * This is a full barrier, so the version changes before a page is reused.
	 */
	pg_atomic_fetch_add_u64(&nc_shmem->version, 1);
	if (slot->live.has_misses)
		nc_slot_drop_ring(slot);
	free_generation(&slot->live);
}

/*
 * Frees the next generation.  The builder's next call reports the build lost.
 */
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
		free_pages(ring->hashes, ring->size * sizeof(uint64));
	ring->id = 0;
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

	/* Backends may still point here from an NcSlotRef, which must not match. */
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

bool
nc_slots_are_full(void)
{
	bool full;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	full = hash_get_num_entries(nc_slots) >= nc_max_sources;
	LWLockRelease(nc_shmem->lock);
	return full;
}

/* Returns the memory that a slot's generations and ring take up. */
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

/* Returns a palloc'd array of the slots in use, in all databases. */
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
