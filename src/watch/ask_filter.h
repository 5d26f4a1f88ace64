/*
 * ask_filter.h
 *		Asking a source's filter about a name.
 *
 * Every function here answers "maybe" (true) unless it can prove otherwise.
 * Call nc_cache_refresh() after the check has begun and before these.
 *
 * "inputs" has the scope of the source's key.  Its name is overwritten.
 */
#ifndef NC_ASK_FILTER_H
#define NC_ASK_FILTER_H

#include "key/evaluate.h"
#include "watch/source.h"

/* The most names that nc_source_maybe_has_many() takes. */
#define NC_BATCH_NAMES 256

extern bool nc_source_fetch_generation(NcSource *source);
extern bool nc_source_hash_slowly(NcSource *source, NcName name,
								  NcValues *inputs, uint64 *hash);
extern void nc_source_maybe_has_many(NcSource *source, const NcName *names,
									 int count, NcValues *inputs, bool *maybes);

/* Is source->live a generation that can be trusted?  It is fetched if not. */
static inline bool
nc_source_is_ready(NcSource *source)
{
	if (likely(source->trusted_at == nc_cache_version &&
			   nc_generation_is_current(&source->live)))
		return true;
	return nc_source_fetch_generation(source);
}

static inline bool
nc_source_hash_by_shortcut(const NcSource *source, NcName name, uint64 *hash)
{
	return likely(name.length <= source->shortcut_bytes) &&
		   nc_hash_by_shortcut(source->shortcut, name, hash);
}

/* Hashes a name.  Returns false if it has no hash, and thus is a "maybe". */
static inline bool
nc_source_hash(NcSource *source, NcName name, NcValues *inputs, uint64 *hash)
{
	return nc_source_hash_by_shortcut(source, name, hash) ||
		   nc_source_hash_slowly(source, name, inputs, hash);
}

/* Starts fetching a name's bits, for a caller with other work to do first. */
static inline void
nc_source_prefetch(const NcSource *source, NcName name)
{
	uint64 hash;

	if (source->trusted_at == nc_cache_version &&
		!source->live.generation.counting &&
		nc_source_hash_by_shortcut(source, name, &hash))
		nc_filter_prefetch(&source->live.generation.filter, hash);
}

/* Reads a hash's bits, and again if the generation was replaced meanwhile. */
static inline bool
nc_source_maybe_has_hash(NcSource *source, uint64 hash)
{
	while (nc_source_is_ready(source))
	{
		bool found = nc_generation_contains(&source->live, hash);

		if (likely(nc_generation_is_current(&source->live)))
			return found;
	}
	return true;
}

/*
 * Asks the filter of one of our own tables about a hash that the caller has
 * made as "shortcut" would.  The source may be NULL.  The check is counted.
 */
static inline bool
nc_own_source_maybe_has(NcSource *source, NcShortcut shortcut, uint64 hash)
{
	bool maybe;

	if (unlikely(source == NULL || source->shortcut != shortcut))
		return true;
	maybe = nc_source_maybe_has_hash(source, hash);
	nc_check_stats_count(&source->stats, 1, maybe);
	return maybe;
}

/* Might a row have this name?  The check is counted. */
static inline bool
nc_source_maybe_has(NcSource *source, NcName name, NcValues *inputs)
{
	uint64 hash;
	bool maybe = !nc_source_is_ready(source) ||
				 !nc_source_hash(source, name, inputs, &hash) ||
				 nc_source_maybe_has_hash(source, hash);

	nc_check_stats_count(&source->stats, 1, maybe);
	return maybe;
}

#endif
