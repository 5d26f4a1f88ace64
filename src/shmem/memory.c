/*
 * memory.c
 *		Shared memory: the slots, and the pages that generations live in.
 *
 * Locking.  One LWLock covers the arena.
 *
 * - Changing a slot, the roster or the free pages needs it exclusively.
 * - Writing to a generation's bits, or to a slot's atomic counters, needs it
 *   shared, and the writer must have found the generation in its slot since
 *   it took the lock.  So nobody writes to pages that have been freed.
 * - Reading bits needs no lock.  The arena is never unmapped, and its version
 *   moves before a live generation's pages are freed, so a reader that finds
 *   the version unchanged after a probe has read that generation.
 *
 * Nothing that sleeps, reads a catalog or raises an error runs under the lock,
 * and long jobs take it once for each small piece.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "shmem/memory.h"

int nc_memory_kb;
NcShmem *nc_shmem = NULL;

static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

static Size
pages_for(uint64 bytes)
{
	return (bytes + FPM_PAGE_SIZE - 1) / FPM_PAGE_SIZE;
}

static Size
arena_pages(void)
{
	return pages_for((uint64) nc_memory_kb * 1024);
}

static Size
arena_size(void)
{
	/* Up to one page is lost to alignment. */
	return add_size(sizeof(NcShmem),
					mul_size(arena_pages() + 1, FPM_PAGE_SIZE));
}

static void
request_memory(void)
{
	if (previous_request_hook)
		previous_request_hook();

	RequestAddinShmemSpace(arena_size());
	RequestNamedLWLockTranche("namecheck", 1);
}

static void
initialize_arena(NcShmem *arena)
{
	/* The manager's relative pointers start at the page that it lives in. */
	char *base = (char *) TYPEALIGN_DOWN(FPM_PAGE_SIZE, arena);
	Size first_page = pages_for((char *) (arena + 1) - base);

	memset(arena, 0, sizeof(NcShmem));
	pg_atomic_init_u64(&arena->version, 1);
	pg_atomic_init_u32(&arena->redo_seen, 0);
	arena->lock = &GetNamedLWLockTranche("namecheck")->lock;
	arena->pages = base;
	FreePageManagerInitialize(&arena->free_pages, base);
	FreePageManagerPut(&arena->free_pages, first_page, arena_pages());
}

static void
attach_memory(void)
{
	bool found;

	if (previous_startup_hook)
		previous_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	nc_shmem = ShmemInitStruct("namecheck", arena_size(), &found);
	if (!found)
		initialize_arena(nc_shmem);
	LWLockRelease(AddinShmemInitLock);
}

void
nc_shmem_install_hooks(void)
{
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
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
	return fpm_page_to_pointer(nc_shmem->pages, first_page);
}

uint64
nc_shmem_largest_free(void)
{
	FreePageManager *free_pages = &nc_shmem->free_pages;

	return (uint64) fpm_largest(free_pages) * FPM_PAGE_SIZE;
}

static void
free_generation(NcGeneration *generation)
{
	Assert(LWLockHeldByMeInMode(nc_shmem->lock, LW_EXCLUSIVE));
	if (generation->id != 0)
		FreePageManagerPut(
			&nc_shmem->free_pages,
			fpm_pointer_to_page(nc_shmem->pages, generation->filter.data),
			pages_for(nc_generation_bytes(generation)));
	memset(generation, 0, sizeof(NcGeneration));
}

/* Also sends every reader to look at its slot again. */
void
nc_slot_drop_live(NcSlot *slot)
{
	/* A full barrier: the version has moved before any page is reused. */
	pg_atomic_fetch_add_u64(&nc_shmem->version, 1);
	free_generation(&slot->live);
}

/* The builder finds out when it next shows its ticket. */
void
nc_slot_drop_build(NcSlot *slot)
{
	free_generation(&slot->next);
	slot->build.id = 0;
}

static NcSlot *
search_slots(NcSourceId source)
{
	for (int i = 0; i < nc_shmem->slots_used; i++)
	{
		if (nc_same_source(nc_shmem->slots[i].source, source))
			return &nc_shmem->slots[i];
	}
	return NULL;
}

NcSlot *
nc_slot_find(NcSlotRef *handle)
{
	Assert(LWLockHeldByMe(nc_shmem->lock));
	if (handle->slot == NULL ||
		!nc_same_source(handle->slot->source, handle->source))
		handle->slot = search_slots(handle->source);
	return handle->slot;
}

static NcSlot *
free_slot(void)
{
	NcSlot *slot = search_slots((NcSourceId){InvalidOid, InvalidOid});

	if (slot == NULL && nc_shmem->slots_used < NC_MAX_SOURCES)
		slot = &nc_shmem->slots[nc_shmem->slots_used];
	return slot;
}

/* Returns NULL if every slot is in use. */
NcSlot *
nc_slot_find_or_create(NcSlotRef *handle)
{
	NcSlot *slot = nc_slot_find(handle);

	Assert(LWLockHeldByMeInMode(nc_shmem->lock, LW_EXCLUSIVE));
	if (slot != NULL)
		return slot;
	slot = free_slot();
	if (slot == NULL)
		return NULL;
	if (slot == &nc_shmem->slots[nc_shmem->slots_used])
		nc_shmem->slots_used++;

	memset(slot, 0, sizeof(NcSlot));
	slot->source = handle->source;
	pg_atomic_init_u64(&slot->live_names, 0);
	pg_atomic_init_u64(&slot->next_names, 0);
	pg_atomic_init_u64(&slot->checks, 0);
	pg_atomic_init_u64(&slot->maybes, 0);
	SpinLockInit(&slot->build.mutex);
	handle->slot = slot;
	return slot;
}

bool
nc_shmem_has_free_slot(void)
{
	bool result;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	result = free_slot() != NULL;
	LWLockRelease(nc_shmem->lock);
	return result;
}

/* Lists the sources that have a slot, in all databases. */
int
nc_shmem_list_sources(NcSourceId sources[NC_MAX_SOURCES])
{
	int count = 0;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	for (int i = 0; i < nc_shmem->slots_used; i++)
	{
		if (OidIsValid(nc_shmem->slots[i].source.database))
			sources[count++] = nc_shmem->slots[i].source;
	}
	LWLockRelease(nc_shmem->lock);
	return count;
}

/* Frees all that a source holds.  At worst that costs a rebuild. */
void
nc_shmem_forget(NcSourceId source)
{
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = search_slots(source);
	if (slot != NULL)
	{
		nc_slot_drop_live(slot);
		nc_slot_drop_build(slot);
		slot->source = (NcSourceId){InvalidOid, InvalidOid};
	}
	LWLockRelease(nc_shmem->lock);
}
