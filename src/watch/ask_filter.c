/*
 * ask_filter.c
 *		Asking a source's filter about a name: the parts that are not inline.
 */
#include "postgres.h"

#include "watch/watch.h"

/* The arguments and the result of hash_name(). */
typedef struct HashCall
{
	NcKey *key;
	const NcValues *inputs;
	uint64 *hash;
	bool has_hash;
} HashCall;

/*
 * Brings source->live up to date, and returns whether it can be trusted.  If
 * not, a build is asked for.  Shared memory is locked only if some generation
 * has come or gone.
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

	/* We may be the ones who are wrong: an UPDATE of pg_trigger is silent. */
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

static void
hash_name(void *arg)
{
	HashCall *call = arg;

	call->has_hash =
		nc_key_hash(call->key, call->inputs, nc_first_inputs(call->key->nasked),
					call->hash);
}

/*
 * Hashes a name with the executor.  Returns false if it has no hash, or if the
 * caller cannot compute one; an exact check then asks the index.
 */
bool
nc_source_hash_slowly(NcSource *source, NcName name, NcValues *inputs,
					  uint64 *hash)
{
	HashCall call = {source->key, inputs, hash};

	inputs->nulls[NC_NAME_INPUT] = false;
	return nc_column_value(&source->column, name,
						   &inputs->values[NC_NAME_INPUT]) &&
		   nc_key_try(source->key, hash_name, &call) && call.has_hash;
}

/* Reads many hashes' bits from one generation.  False if none is trusted. */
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

/* Sets maybes[i] for each name that may be there, and clears none. */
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
