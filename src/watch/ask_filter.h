/*
 * ask_filter.h
 *		Asking a source's filter about a name.
 *
 * Every function here answers "maybe" (true) unless it can prove otherwise.
 * Call nc_cache_refresh() after the check has begun and before these.
 */
#ifndef NC_ASK_FILTER_H
#define NC_ASK_FILTER_H

#include "key/evaluate.h"
#include "watch/source.h"

/* The most names that nc_source_maybe_has_many() takes. */
#define NC_PROBE_BATCH 256

extern bool nc_source_look_again(NcSource *source);
extern bool nc_source_hash_slowly(NcSource *source, NcName name,
								  NcValues *scope, uint64 *hash);
extern void nc_source_maybe_has_many(NcSource *source, const NcName *names,
									 int count, NcValues *scope, bool *maybes);

/* Does source->live show a generation that can be trusted? */
static inline bool
nc_source_is_ready(NcSource *source)
{
	if (likely(source->trusted && nc_generation_is_current(&source->live)))
		return true;
	return nc_source_look_again(source);
}

/* Like nc_key_hash_quickly(), this must agree with nc_key_hash(). */
static inline bool
nc_source_hash_quickly(const NcSource *source, NcName name, uint64 *hash)
{
	if (unlikely(name.length > source->shortcut_bytes))
		return false;
	if (source->shortcut != NC_SHORTCUT_BYTES)
		return source->shortcut == NC_SHORTCUT_LOWER &&
			   nc_hash_lowered(name, hash);
	*hash = nc_hash(name.bytes, name.length);
	return true;
}

/* Returns false for a name that has no hash, and thus is a "maybe". */
static inline bool
nc_source_hash(NcSource *source, NcName name, NcValues *scope, uint64 *hash)
{
	return nc_source_hash_quickly(source, name, hash) ||
		   nc_source_hash_slowly(source, name, scope, hash);
}

/* For a caller with other work to do before it asks. */
static inline void
nc_source_prefetch(const NcSource *source, NcName name)
{
	uint64 hash;

	if (source->trusted && !source->live.generation.counting &&
		nc_source_hash_quickly(source, name, &hash))
		nc_filter_prefetch(&source->live.generation.filter, hash);
}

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

/* "scope" has the key's other asked inputs; its name input is overwritten. */
static inline bool
nc_source_maybe_has(NcSource *source, NcName name, NcValues *scope)
{
	uint64 hash;
	bool maybe = !nc_source_is_ready(source) ||
				 !nc_source_hash(source, name, scope, &hash) ||
				 nc_source_maybe_has_hash(source, hash);

	nc_check_stats_count(source->usage, 1, maybe);
	return maybe;
}

#endif
