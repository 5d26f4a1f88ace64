/*
 * memory.c
 *		Setting up shared memory, and allocating the pages of generations.
 *
 * Locking.  One LWLock covers all that memory.h describes.
 *
 * - Changing a slot, the list of workers or the free pages needs it
 *   exclusively.
 * - Writing to a generation's bits, or to a slot's atomic counters, needs it
 *   shared, and the writer must have found the generation in its slot since
 *   it took the lock.  So nobody writes to pages that have been freed.
 * - Reading bits needs no lock.  The memory is never unmapped, and its version
 *   moves before a live generation's pages are freed, so a check that finds
 *   the version unchanged afterwards has read that generation.
 *
 * Nothing that sleeps, reads a catalog or raises an error runs under the lock,
 * and long work takes it once for each small piece.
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

/* The struct and the pages behind it.  Up to one page is lost to alignment. */
static Size
total_size(void)
{
	return add_size(sizeof(NcShmem),
					mul_size(total_pages() + 1, FPM_PAGE_SIZE));
}

/* Tells the postmaster how much we need. */
void
nc_shmem_request(void)
{
	RequestAddinShmemSpace(total_size());
	RequestAddinShmemSpace(hash_estimate_size(nc_max_sources, sizeof(NcSlot)));
	RequestNamedLWLockTranche("namecheck", 1);
}

/*
 * Asks for transparent huge pages, which spare most checks a miss in the TLB.
 * The kernel is free to say no.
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

static void
initialize(NcShmem *shmem)
{
	/* The manager's relative pointers start at the page that it lives in. */
	char *base = (char *) TYPEALIGN_DOWN(FPM_PAGE_SIZE, shmem);
	Size first_page = pages_for((char *) (shmem + 1) - base);

	memset(shmem, 0, sizeof(NcShmem));
	pg_atomic_init_u64(&shmem->version, 1);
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

/* Finds or creates the memory.  The caller holds AddinShmemInitLock. */
void
nc_shmem_attach(void)
{
	HASHCTL control = {.keysize = sizeof(NcSourceId),
					   .entrysize = sizeof(NcSlot)};
	bool found;

	nc_shmem = ShmemInitStruct("namecheck", total_size(), &found);
	if (!found)
		initialize(nc_shmem);
	nc_slots = ShmemInitHash("namecheck slots", nc_max_sources, nc_max_sources,
							 &control, HASH_ELEM | HASH_BLOBS);
}

/* Returns pages that hold garbage, or NULL if no free run is long enough. */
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

void
nc_shmem_free(void *pages, uint64 bytes)
{
	Assert(LWLockHeldByMeInMode(nc_shmem->lock, LW_EXCLUSIVE));
	FreePageManagerPut(&nc_shmem->free_pages,
					   fpm_pointer_to_page(nc_shmem->pages, pages),
					   pages_for(bytes));
	nc_shmem->free_bytes += nc_whole_pages(bytes);
}

/* The most bytes that one allocation could get. */
uint64
nc_shmem_largest_free(void)
{
	FreePageManager *free_pages = &nc_shmem->free_pages;

	return (uint64) fpm_largest(free_pages) * FPM_PAGE_SIZE;
}

/* Would an allocation of this size succeed now? */
bool
nc_shmem_has_room(uint64 bytes)
{
	bool result;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	result = nc_shmem_largest_free() >= bytes;
	LWLockRelease(nc_shmem->lock);
	return result;
}
