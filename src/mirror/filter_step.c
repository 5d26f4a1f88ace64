/*
 * filter_step.c
 *		One step in keeping a mirror's copy of one filter.
 */
#include "postgres.h"

#include "port/pg_bswap.h"

#include "mirror/mirror.h"

#define MAX_PIECE_BYTES (16 * 1024 * 1024)

/* Adds room for so many bytes, and returns where they go. */
static char *
extend(StringInfo data, int64 bytes)
{
	enlargeStringInfo(data, (int) bytes);
	data->len += (int) bytes;
	return data->data + data->len - bytes;
}

void
nc_append_count(StringInfo data, uint32 count)
{
	for (int shift = 0; shift < 32; shift += 8)
		appendStringInfoChar(data, (char) (count >> shift));
}

void
nc_require_piece(bool is_valid)
{
	if (!is_valid)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("the piece lies outside the filter, or is too long"),
			 errhint("Ask for 1 to %d of the bytes that the description gave.",
					 MAX_PIECE_BYTES)));
}

/*
 * Returns how many hashes a mirror's copy of a source's filter lacks, or -1 if
 * it cannot be brought up to date.  This is nc_source_trusts() for mirrors, and
 * their promise rests on it.  The source must have no problem.
 */
static int64
count_lacking(NcSource *source, const NcMirroredFilter *filter)
{
	if (!nc_is_our_server(filter->server) ||
		filter->trigger != source->definition.trigger ||
		filter->stamp != nc_source_tree(source)->stamp)
		return -1;
	return nc_ring_count_since(&source->slot, source->key->signature,
							   &filter->place);
}

static bool
has_generation(NcSource *source, const NcMirroredFilter *filter)
{
	return nc_source_is_ready(source) &&
		   source->live.generation.id == filter->place.generation;
}

/* Starts a copy of the live generation.  Returns what to wait for, or NULL. */
static const char *
join_ring(NcSource *source, NcFilterStep *step)
{
	const NcGeneration *live = &source->live.generation;

	while (nc_source_is_ready(source))
	{
		step->filter.trigger = source->definition.trigger;
		step->filter.stamp = live->stamp;
		step->shape = live->filter.shape;
		if (nc_ring_join(&source->slot, live->id, source->is_tagged,
						 &step->filter.place))
			return NULL;
		if (nc_generation_is_current(&source->live))
			return "there is no room in namecheck.memory for the latest hashes";
	}
	return psprintf(
		"the filter of table %s is not ready; a worker builds it, or else %s",
		nc_relation_name(source->definition.table),
		nc_rebuild_call(&source->definition));
}

static NcMirrorStatus
start_copy(NcSource *source, NcFilterStep *step)
{
	const char *awaited;

	step->keep =
		count_lacking(source, &step->filter) >= 0 &&
		(!step->is_unfinished || has_generation(source, &step->filter));
	step->filter.server = nc_shmem->server;
	if (step->keep || (awaited = join_ring(source, step)) == NULL)
		return NC_CURRENT;
	appendStringInfoString(step->data, awaited);
	return NC_OUT_OF_DATE;
}

static NcMirrorStatus
read_bits(NcSource *source, const char *ns, NcFilterStep *step)
{
	char *bits;

	nc_require_piece(step->start >= 0 && step->length >= 1 &&
					 step->length <= MAX_PIECE_BYTES);

	/* A copy of the stopped server would take the last run's cursor too. */
	if (step->filter.server != nc_shmem->server)
		return NC_OTHER_SERVER;
	if (!has_generation(source, &step->filter))
		return NC_OUT_OF_DATE;

	nc_require_piece((uint64) step->start + step->length <=
					 nc_shape_bytes(source->live.generation.filter.shape));
	bits = extend(step->data, step->length);
	if (source->is_tagged)
		nc_copy_bits_of_namespace(source, ns, step->start, step->length, bits);
	else
		nc_generation_copy_bits(&source->live.generation, step->start,
								step->length, bits);

	/* A generation that is live now and was before has been all along. */
	return has_generation(source, &step->filter) ? NC_CURRENT : NC_OUT_OF_DATE;
}

static NcMirrorStatus
poll_hashes(NcSource *source, const char *ns, NcFilterStep *step)
{
	NcRingPlace *place = &step->filter.place;
	int64 count;
	uint64 *hashes;

	/* A poll may be all that is left to notice a lost filter. */
	nc_source_is_ready(source);
	count = count_lacking(source, &step->filter);
	if (count < 0)
		return NC_OUT_OF_DATE;

	hashes = palloc(count * sizeof(uint64));
	if (count > 0 && !nc_ring_copy(&source->slot, place, count, hashes))
		return NC_OUT_OF_DATE;
	place->position += count;
	if (count > 0)
		place->seal = nc_ring_seal(place);
	if (source->is_tagged)
		count = nc_keep_hashes_of_namespace(ns, hashes, count);

	/* A copy of the stopped server takes the last run's cursors too. */
	step->filter.server = nc_shmem->server;

#ifdef WORDS_BIGENDIAN
	for (int64 i = 0; i < count; i++)
		hashes[i] = pg_bswap64(hashes[i]);
#endif
	nc_append_count(step->data, (uint32) count);
	appendBinaryStringInfo(step->data, (char *) hashes,
						   (int) (count * sizeof(uint64)));
	pfree(hashes);
	return NC_CURRENT;
}

/* "ns" is the mirrored namespace, which a tagged source is not part of. */
static void
take_step(NcSource *source, const char *ns, NcFilterStep *step)
{
	if (step->kind == NC_START_COPY)
		step->status = start_copy(source, step);
	else if (step->kind == NC_READ_BITS)
		step->status = read_bits(source, ns, step);
	else
		step->status = poll_hashes(source, ns, step);
}

/* Takes a step with a source of this server's, which must have no problem. */
void
nc_take_step(NcSource *source, NcFilterStep *step)
{
	take_step(source, NameStr(source->definition.ns), step);
}

/* Takes a step for each of some NcMirrored, wherever their filters are. */
void
nc_take_steps(const NcDescription *description, List *filters,
			  NcFilterStep *steps)
{
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, filters)
	{
		const NcMirrored *filter = lfirst(cell);

		if (filter->shard == 0)
			take_step(filter->source, NameStr(description->ns->name),
					  &steps[foreach_current_index(cell)]);
	}
	if (description->ns->is_sharded)
		nc_cluster->step_on_shards(description->ns, filters, steps);
	nc_cache_unpin();
}
