/*
 * ask_filter.c
 *		Asking a source's filter about a name: the paths that are not inline.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "watch/ask_filter.h"
#include "watch/schedule.h"

static void
update_view(NcSource *source)
{
	if (nc_generation_is_current(&source->live))
		return;

	/* The survey comes first, as it outdates the view. */
	source->trusted = false;
	source->usage->row_estimate = nc_source_survey(source)->row_estimate;
	nc_generation_fetch(&source->handle, &source->live);
	source->trusted = source->usage->trusted =
		nc_source_trusts(source, &source->live.generation);
}

/* Takes the arena's lock only if some generation has come or gone. */
bool
nc_source_look_again(NcSource *source)
{
	if (nc_shmem == NULL)
		return false;

	update_view(source);
	if (!source->trusted)
	{
		nc_schedule_for_reader(source);
		update_view(source);
	}
	return source->trusted;
}

bool
nc_source_hash_slowly(NcSource *source, NcName name, NcValues *scope,
					  uint64 *hash)
{
	NcValues parts;

	scope->nulls[NC_NAME_INPUT] = false;
	if (!nc_column_value(&source->column, name,
						 &scope->values[NC_NAME_INPUT]) ||
		!nc_key_evaluate(source->key, NC_QUESTION, scope, &parts))
		return false;
	*hash = nc_key_hash(source->key, &parts);
	return true;
}

static bool
probe_many(NcSource *source, const uint64 *hashes, int count, bool *found)
{
	const NcGenerationCopy *view = &source->live;

	while (nc_source_is_ready(source))
	{
		if (view->generation.counting)
		{
			for (int i = 0; i < count; i++)
				found[i] = nc_generation_contains(view, hashes[i]);
		}
		else
			nc_filter_contains_many(&view->generation.filter, hashes, count,
									found);
		if (nc_generation_is_current(view))
			return true;
	}
	return false;
}

/* Sets maybes[i] for each name that may be there, and clears none. */
void
nc_source_maybe_has_many(NcSource *source, const NcName *names, int count,
						 NcValues *scope, bool *maybes)
{
	uint64 hashes[NC_PROBE_BATCH];
	bool hashed[NC_PROBE_BATCH];
	bool found[NC_PROBE_BATCH];
	bool ready = nc_source_is_ready(source);
	int nmaybes = 0;

	Assert(count <= NC_PROBE_BATCH);
	for (int i = 0; ready && i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		hashes[i] = 0;
		hashed[i] = nc_source_hash(source, names[i], scope, &hashes[i]);
	}
	ready = ready && probe_many(source, hashes, count, found);

	for (int i = 0; i < count; i++)
	{
		bool maybe = !ready || !hashed[i] || found[i];

		maybes[i] |= maybe;
		nmaybes += maybe;
	}
	nc_check_stats_count(source->usage, count, nmaybes);
}
