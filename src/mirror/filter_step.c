/*
 * filter_step.c
 *		Starting, downloading and updating a mirror's copy of one filter.
 *
 * A mirror first notes its position in the source's ring of recent hashes, then
 * downloads the filter's bits in pieces, and polls the ring from then on.
 *
 * The filters of holds and of reservations are "tagged": all namespaces share
 * them, and each hash in their rings follows its namespace's tag.  A mirror
 * could test guesses against any bits or hashes that it receives.  So we send
 * it only hashes with its own tag, and bits computed from its own rows.
 */
#include "postgres.h"

#include "access/relscan.h"

#include "mirror/mirror.h"

#define MAX_PIECE_BYTES (16 * 1024 * 1024)

/*
 * One namespace's part of a tagged filter, which this backend keeps during a
 * download so that it need not scan the table again for each piece.
 */
typedef struct NcNamespaceBits
{
	NcFilter filter;
	bool is_complete;		/* false while it is being filled or updated */
	NcMirroredFilter as_of; /* it has the hashes before this ring position */
} NcNamespaceBits;

/* Lengthens a buffer, and returns the address of the new bytes. */
static char *
extend(StringInfo data, int64 bytes)
{
	enlargeStringInfo(data, (int) bytes);
	data->len += (int) bytes;
	return data->data + data->len - bytes;
}

/* Appends a number in little-endian order. */
void
nc_append_number(StringInfo data, uint64 number, int bytes)
{
	for (int i = 0; i < bytes; i++)
		appendStringInfoChar(data, (char) (number >> 8 * i));
}

/* Raises an error unless the piece that a mirror asked for is valid. */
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
 * True if an id names this run of this server, or the previous run, whose rings
 * were loaded from disk at startup.
 */
bool
nc_is_our_server(uint64 server)
{
	return nc_shmem != NULL && server != 0 &&
		   (server == nc_shmem->server || server == nc_shmem->saved_by);
}

/*
 * Returns how many ring entries a copy of a source's filter lacks, or -1 if the
 * ring cannot bring the copy up to date.  This does for mirrors what
 * nc_source_trusts() does for checks: it keeps a copy that may have missed a
 * write from calling a taken name free.  The source must have no problem.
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

/*
 * Returns in *hashes what a copy of a filter lacks, and advances the copy's
 * ring position.  Returns the number of hashes, or -1 if some have been lost.
 */
static int64
take_new_hashes(NcSource *source, const char *ns, NcMirroredFilter *filter,
				uint64 **hashes)
{
	NcRingPlace *place = &filter->place;
	int64 count = count_lacking(source, filter);
	int64 kept = 0;
	uint64 *entries;
	uint64 tag;

	if (count < 0)
		return -1;
	*hashes = entries = palloc(count * sizeof(uint64));
	if (count == 0)
		return 0;
	if (!nc_ring_copy(&source->slot, place, count, entries))
		return -1;
	place->position += count;
	place->seal = nc_ring_seal(place);
	if (!source->is_tagged)
		return count;

	tag = nc_ring_tag(nc_name_of_string(ns));
	for (int64 i = 0; i + 1 < count; i += 2)
	{
		if (entries[i] == tag)
			entries[kept++] = entries[i + 1];
	}
	return kept;
}

/* True if the generation that a copy was started from is still live. */
static bool
has_generation(NcSource *source, const NcMirroredFilter *filter)
{
	return nc_source_is_ready(source) &&
		   source->live.generation.id == filter->place.generation;
}

/*
 * Records the ring position from which a new copy of the live generation must
 * poll.  Returns NULL, or else a message that says what the mirror must await.
 */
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

/* Lets a mirror keep its copy of a filter if possible, or starts a new one. */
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

/* True if the scan's current tuple can never become visible again. */
static bool
is_dead(SysScanDesc scan, HeapTuple tuple)
{
	Buffer buffer = ((BufferHeapTupleTableSlot *) scan->slot)->buffer;
	NcRowState state;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	state = nc_row_state(tuple->t_data);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return state == NC_ROW_DEAD;
}

/* Adds to a filter a namespace's tuples that are live or may yet commit. */
static void
add_rows(const NcFilter *filter, const NcSource *source, const char *ns)
{
	MemoryContext row_memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck row", ALLOCSET_SMALL_SIZES);
	Relation table = table_open(source->definition.table, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, NC_NAMESPACE_COLUMN, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(ns));
	scan = systable_beginscan(table, InvalidOid, false, SnapshotAny, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		MemoryContext caller = MemoryContextSwitchTo(row_memory);
		bool isnull;
		Datum value = slot_getattr(scan->slot, source->column.attnum, &isnull);

		if (!isnull && !is_dead(scan, tuple))
		{
			NcName name = nc_name_of_text(DatumGetTextPP(value));

			nc_filter_add(filter, source->shortcut == NC_SHORTCUT_GIVEN ?
									  nc_hash_given(name) :
									  nc_hash_loosely(name));
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_memory);
		CHECK_FOR_INTERRUPTS();
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	MemoryContextDelete(row_memory);
}

/*
 * Adds to saved bits the hashes that have reached the ring since they were
 * computed.  Returns false if the table must be scanned again instead.
 *
 * The bits may have been computed for another mirror.  A mirror that joined the
 * ring later will never poll the hashes in between, so they must be added here.
 */
static bool
update_saved_bits(NcNamespaceBits *saved, NcSource *source, const char *ns)
{
	uint64 *hashes;
	int64 count;

	if (!saved->is_complete ||
		saved->as_of.place.generation != source->live.generation.id)
		return false;

	saved->is_complete = false;
	count = take_new_hashes(source, ns, &saved->as_of, &hashes);
	for (int64 i = 0; i < count; i++)
		nc_filter_add(&saved->filter, hashes[i]);
	return count >= 0;
}

static void
forget_saved_bits(NcMirrored *mirrored)
{
	if (mirrored->saved == NULL)
		return;
	pfree(mirrored->saved);
	mirrored->saved = NULL;
}

/*
 * Copies a piece of the bits that a tagged filter would have if it held only
 * one namespace's rows.  The whole filter is computed once, and saved until the
 * last piece is read or the description leaves the cache.
 *
 * No row is missed.  The scan reads every tuple that is in the heap when it
 * starts, unless the tuple is dead.  Any later tuple, even from an UPDATE that
 * leaves the name alone, reaches the ring after the step's position.
 */
static void
copy_namespace_bits(NcMirrored *mirrored, const char *ns,
					const NcFilterStep *step, char *bits)
{
	NcSource *source = mirrored->source;
	NcFilter live = source->live.generation.filter;
	uint64 bytes = nc_shape_bytes(live.shape);
	NcNamespaceBits *saved = mirrored->saved;

	if (saved == NULL || !update_saved_bits(saved, source, ns))
	{
		forget_saved_bits(mirrored);
		mirrored->saved = saved = MemoryContextAllocExtended(
			mirrored->memory, MAXALIGN(sizeof(NcNamespaceBits)) + bytes,
			MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
		saved->as_of = step->filter;
		saved->filter = live;
		saved->filter.data =
			(void *) ((char *) saved + MAXALIGN(sizeof(NcNamespaceBits)));
		add_rows(&saved->filter, source, ns);
	}
	saved->is_complete = true;

	memcpy(bits, (char *) saved->filter.data + step->start, step->length);
	if ((uint64) step->start + step->length == bytes)
		forget_saved_bits(mirrored);
}

/* Appends one piece of a filter's bits to the step's data. */
static NcMirrorStatus
read_bits(NcMirrored *mirrored, const char *ns, NcFilterStep *step)
{
	NcSource *source = mirrored->source;
	char *bits;

	nc_require_piece(step->start >= 0 && step->length >= 1 &&
					 step->length <= MAX_PIECE_BYTES);

	/*
	 * Refuse a cursor from before a restart.  Two clones of the stopped server
	 * would both accept it, although their bits may differ by now.
	 */
	if (step->filter.server != nc_shmem->server)
		return NC_OTHER_SERVER;
	if (!has_generation(source, &step->filter))
		return NC_OUT_OF_DATE;

	nc_require_piece((uint64) step->start + step->length <=
					 nc_shape_bytes(source->live.generation.filter.shape));
	bits = extend(step->data, step->length);
	if (source->is_tagged)
		copy_namespace_bits(mirrored, ns, step, bits);
	else
		nc_generation_copy_bits(&source->live.generation, step->start,
								step->length, bits);

	/* The bits are valid if the generation was not replaced meanwhile. */
	return has_generation(source, &step->filter) ? NC_CURRENT : NC_OUT_OF_DATE;
}

/* Appends a count, the era and a copy's missing hashes to the step's data. */
static NcMirrorStatus
poll_hashes(NcSource *source, const char *ns, NcFilterStep *step)
{
	int64 count;
	uint64 *hashes;

	/* Request a build if the filter is lost; mirrors may be its only users. */
	nc_source_is_ready(source);
	count = take_new_hashes(source, ns, &step->filter, &hashes);
	if (count < 0)
		return NC_OUT_OF_DATE;

	/* Bind the cursor to this run, so that a clone of the server refuses it. */
	step->filter.server = nc_shmem->server;

	nc_append_number(step->data, count, 4);
	nc_append_number(step->data, nc_source_era(source), 8);
	appendBinaryStringInfo(step->data, (char *) hashes,
						   (int) (count * sizeof(uint64)));
	pfree(hashes);
	return NC_CURRENT;
}

/*
 * Takes one step.  "ns" is the mirrored namespace, which for a tagged source
 * differs from the source's own.
 */
static void
take_step(NcMirrored *mirrored, const char *ns, NcFilterStep *step)
{
	if (step->kind == NC_START_COPY)
		step->status = start_copy(mirrored->source, step);
	else if (step->kind == NC_READ_BITS)
		step->status = read_bits(mirrored, ns, step);
	else
		step->status = poll_hashes(mirrored->source, ns, step);
}

/* Takes a step for a shard on this server.  The source must have no problem. */
void
nc_take_step(NcSource *source, NcFilterStep *step)
{
	Assert(!source->is_tagged);
	take_step(&(NcMirrored){source}, NameStr(source->definition.ns), step);
}

/* Takes steps[i] for the i'th NcMirrored, here or on the node of its shard. */
void
nc_take_steps(const NcDescription *description, List *filters,
			  NcFilterStep *steps)
{
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, filters)
	{
		NcMirrored *filter = lfirst(cell);

		if (filter->shard == 0)
			take_step(filter, NameStr(description->ns->name),
					  &steps[foreach_current_index(cell)]);
	}
	if (description->ns->is_sharded)
		nc_cluster->step_on_shards(description->ns, filters, steps);
	nc_cache_unpin();
}
