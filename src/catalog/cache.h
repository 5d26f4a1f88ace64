/*
 * cache.h
 *		The lifetime of what a backend remembers from the catalog.
 *
 * All of it lives in one memory context and is dropped together, which starts a
 * new epoch.  A module that caches anything notes the epoch, and starts afresh
 * when it has moved.  A refresh frees the old epoch's memory, so whoever
 * holds on to any across one, or across user code, must pin the cache.
 */
#ifndef NC_CACHE_H
#define NC_CACHE_H

#include "utils/hsearch.h"
#include "utils/inval.h"

extern uint64 nc_cache_epoch;
extern bool nc_cache_in_doubt;
extern MemoryContext nc_cache_memory;

extern void nc_cache_revalidate(void);
extern void nc_cache_reset(void);
extern void nc_cache_pin(void);
extern void nc_cache_unpin(void);
extern void nc_cache_depend_on(Oid relation);
extern HTAB *nc_cache_create_table(const char *name, Size key_size,
								   Size entry_size);

/*
 * Catches up with every catalog change whose COMMIT has returned.  A check
 * takes no lock, so it would not hear of them otherwise.
 */
static inline uint64
nc_cache_refresh(void)
{
	AcceptInvalidationMessages();
	if (unlikely(nc_cache_in_doubt))
		nc_cache_revalidate();
	return nc_cache_epoch;
}

#endif
