/*
 * probe.c
 *		Testing names against a source's filter.
 *
 * These are the slow paths.  The fast paths are inline, in watch.h.
 */
#include "postgres.h"

#include "watch/watch.h"

/*
 * Brings source->live up to date, and returns true if it can be trusted.  If
 * not, requests a build.  The lock on shared memory is taken only if some live
 * generation has changed since the last call.
 */
bool
nc_source_fetch_generation(NcSource *source)
{
	const NcGeneration *live = &source->live.generation;
	bool trusted;

	source->trusted_at = 0;
	if (nc_shmem == NULL)
		return false;
	if (!nc_generation_is_current(&source->live))
		nc_generation_fetch(&source->slot, &source->live);
	trusted = nc_source_trusts(source, live);

	/*
	 * Our cached table stamp may be outdated, since a direct UPDATE of
	 * pg_trigger sends no invalidation.  So compute it again, but only once for
	 * each generation.
	 */
	if (!trusted && live->id != 0 && live->id != source->doubted_generation)
	{
		source->doubted_generation = live->id;
		nc_source_forget_tree(source);
		trusted = nc_source_trusts(source, live);
	}

	source->stats.trusted = trusted;
	if (trusted)
	{
		source->stats.row_estimate = nc_source_tree(source)->row_estimate;
		source->trusted_at = source->tree_at;
	}
	else
		nc_schedule_for_check(source);
	return trusted;
}

/*
 * Hashes a name with the executor.  Returns false if the name has no key, or if
 * the current user cannot compute it; an exact check then searches the index.
 */
bool
nc_source_hash_slowly(NcSource *source, NcName name, NcValues *inputs,
					  uint64 *hash)
{
	NcEvaluation call = {source->key, inputs,
						 nc_first_inputs(source->key->nasked), .hash = hash};

	inputs->nulls[NC_NAME_INPUT] = false;
	return nc_column_value(&source->column, name,
						   &inputs->values[NC_NAME_INPUT]) &&
		   nc_key_try(source->key, nc_run_evaluation, &call) && call.has_key;
}

/*
 * True if the row that this backend wrote last was the first to put the name's
 * hash in the filter.  Then no earlier row has the name, and any later writer
 * of the name will search the index and find our row.
 */
bool
nc_source_added_first(NcSource *source, NcName name, NcValues *inputs)
{
	uint64 hash;

	return nc_source_hash(source, name, inputs, &hash) &&
		   nc_source_is_ready(source) &&
		   nc_slot_added_first(&source->slot, source->live.generation.id, hash);
}

/* Tests many hashes against one generation.  False if none can be trusted. */
static bool
look_up_hashes(NcSource *source, const uint64 *hashes, int count, bool *found)
{
	const NcGenerationCopy *live = &source->live;

	while (nc_source_is_ready(source))
	{
		if (live->generation.counting)
		{
			for (int i = 0; i < count; i++)
				found[i] = nc_generation_contains(live, hashes[i]);
		}
		else
			nc_filter_contains_many(&live->generation.filter, hashes, count,
									found);
		if (nc_generation_is_current(live))
			return true;
	}
	return false;
}

/*
 * Sets maybes[i] to true for each name that the source may have.  Other
 * elements are left as they are, so that a caller can combine several sources.
 */
void
nc_source_maybe_has_many(NcSource *source, const NcName *names, int count,
						 NcValues *inputs, bool *maybes)
{
	uint64 hashes[NC_BATCH_NAMES];
	bool hashed[NC_BATCH_NAMES];
	bool found[NC_BATCH_NAMES];
	bool ready = nc_source_is_ready(source);
	int nmaybes = 0;

	Assert(count <= NC_BATCH_NAMES);
	for (int i = 0; ready && i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		hashes[i] = 0;
		hashed[i] = nc_source_hash(source, names[i], inputs, &hashes[i]);
	}
	ready = ready && look_up_hashes(source, hashes, count, found);

	for (int i = 0; i < count; i++)
	{
		bool maybe = !ready || !hashed[i] || found[i];

		maybes[i] |= maybe;
		nmaybes += maybe;
	}
	nc_check_stats_count(&source->stats, count, nmaybes);
}
