/*
 * cache.h
 *		What a backend remembers from the catalog, and when it must forget.
 *
 * Each entry has a memory context, and a list of what it was read from.  When
 * one of those changes, the next nc_cache_refresh() drops that entry alone.
 *
 * A pointer to an entry is good until the next refresh.  To keep it longer,
 * pin the cache; do so too around a user's code, which may well check a name.
 * A pointer from one entry to another is good while nc_cache_version stays as
 * it was when the pointer was fetched.
 */
#ifndef NC_CACHE_H
#define NC_CACHE_H

#include "utils/hsearch.h"
#include "utils/inval.h"

#include "catalog/invalidations.h"

typedef struct NcCacheEntry NcCacheEntry;

/* Reads a value into the current memory context, which is the entry's. */
typedef void *(*NcCacheLoad)(NcCacheEntry *entry, const void *key);

/* One kind of entry. */
typedef struct NcCache
{
	const char *name; /* for its memory contexts */
	Size key_size;	  /* keys are compared as bytes */
	NcCacheLoad load;
	HTAB *entries; /* made on first use */
} NcCache;

/* Moves when any entry is dropped, and when roles or schemas change. */
extern uint64 nc_cache_version;

extern void *nc_cache_get(NcCache *cache, const void *key);
extern void nc_cache_forget(NcCache *cache, const void *key);
extern void nc_cache_forget_all(NcCache *cache);
extern void nc_cache_free_later(MemoryContext memory);
extern void nc_cache_pin(void);
extern void nc_cache_unpin(void);
extern void nc_cache_catch_up(void);

/* For a cache's load function. */
extern void nc_cache_depend_on(NcCacheEntry *entry, Oid relation);
extern void nc_cache_recheck_on(NcCacheEntry *entry, Oid relation,
								NcRecheck recheck, void *arg);
extern void nc_cache_depend_on_function(NcCacheEntry *entry, Oid function);
extern void nc_cache_depend_on_row(NcCacheEntry *entry, int syscache, Oid oid);
extern void nc_cache_keep_few(NcCacheEntry *entry);
extern void nc_cache_keep_briefly(NcCacheEntry *entry);

/*
 * Catches up with every catalog change whose COMMIT has returned.  A check
 * takes no lock, so it would not hear of them otherwise.
 */
static inline void
nc_cache_refresh(void)
{
	AcceptInvalidationMessages();
	if (unlikely(nc_cache_in_doubt))
		nc_cache_catch_up();
}

#endif
