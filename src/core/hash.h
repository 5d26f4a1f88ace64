/*
 * hash.h
 *		The hash function of every filter.
 *
 * Stored filters and WAL records depend on its values, which xxHash has kept
 * stable since 0.8.0.
 */
#ifndef NC_CORE_HASH_H
#define NC_CORE_HASH_H

#include <stddef.h>
#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#if XXH_VERSION_NUMBER < 800
#error "xxHash 0.8.0 or later is required"
#endif

static inline uint64_t
nc_hash(const void *data, size_t len)
{
	return XXH3_64bits(data, len);
}

#endif
