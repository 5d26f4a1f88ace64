/*
 * filter_step.c
 *		Starting, downloading and updating a mirror's copy of one filter.
 *
 * A mirror first notes its position in the source's ring of recent hashes, then
 * downloads the filter's bits in pieces, and polls the ring from then on.
 *
 * The filters of holds and of reservations are "tagged": all namespaces share
 * these filters, and each hash in their rings is preceded by a tag for its
 * namespace.  Given another namespace's bits or hashes, a mirror could test
 * whether a guessed name is held or reserved there.  So we send a mirror only
 * the hashes with its namespace's tag, and bits that we compute from its
 * namespace's rows alone.
 */
#include "postgres.h"

#include "access/relscan.h"

#include "mirror/mirror.h"

#define MAX_PIECE_BYTES (16 * 1024 * 1024)

/*
 * The bits that a tagged filter would have if it held only one namespace's
 * rows.  A backend keeps them during a download, so that it need not scan the
 * table again for each piece.
 */
typedef struct NcNamespaceBits
{
	NcFilter filter;
	bool is_complete;  /* false if an error interrupted an update */
	NcCopyState as_of; /* the ring position that the bits reflect */
} NcNamespaceBits;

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
 * True if a server ID is that of this postmaster, or of the previous postmaster
 * if its rings were loaded from disk at startup.
 */
bool
nc_is_our_server(uint64 server)
{
	return nc_shmem != NULL && server != 0 &&
		   (server == nc_shmem->server || server == nc_shmem->saved_by);
}

/*
 * Returns the number of ring entries that a mirror's copy lacks, or -1 if the
 * ring cannot bring the copy up to date.  The caller must have checked
 * nc_source_problem().
 *
 * This is the mirrors' counterpart of nc_source_trusts().  A copy that may have
 * missed a write gets -1, so that the mirror cannot call a taken name free.
 */
static int64
count_lacking(NcSource *source, const NcCopyState *copy)
{
	if (!nc_is_our_server(copy->server) ||
		copy->trigger != source->definition.trigger ||
		copy->stamp != nc_source_tree(source)->stamp)
		return -1;
	return nc_ring_count_since(&source->slot, source->key->signature,
							   &copy->place);
}

/*
 * Sets *hashes to the hashes that a mirror's copy lacks, and advances the
 * copy's ring position.  Returns the number of hashes, or -1 if some have been
 * lost.
 */
static int64
take_new_hashes(NcSource *source, const char *ns, NcCopyState *copy,
				uint64 **hashes)
{
	NcRingPlace *place = &copy->place;
	int64 count = count_lacking(source, copy);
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
has_generation(NcSource *source, const NcCopyState *copy)
{
	return nc_source_is_ready(source) &&
		   source->live.generation.id == copy->place.generation;
}

/*
 * Starts a new copy of the live generation, by recording the ring position from
 * which the mirror must poll.  Returns NULL on success, and otherwise a message
 * that says what the mirror must wait for.
 */
static const char *
join_ring(NcSource *source, NcFilterStep *step)
{
	const NcGeneration *live = &source->live.generation;

	while (nc_source_is_ready(source))
	{
		step->copy.trigger = source->definition.trigger;
		step->copy.stamp = live->stamp;
		step->shape = live->filter.shape;
		if (nc_ring_join(&source->slot, live->id, source->is_tagged,
						 &step->copy.place))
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

	step->keep = count_lacking(source, &step->copy) >= 0 &&
				 (!step->is_unfinished || has_generation(source, &step->copy));
	step->copy.server = nc_shmem->server;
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

/*
 * Scans the table of holds or of reservations, and adds one namespace's tuples
 * to a filter.  That includes the tuples that may yet become live.
 */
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
 * Adds to an NcNamespaceBits the hashes that have reached the ring since its
 * bits were computed.  Returns false if the table must be scanned again
 * instead.
 *
 * The bits may be left over from another mirror's download.  The present mirror
 * polls only from its own, later ring position, so any hashes before that
 * position must be in the bits that it downloads.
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

/*
 * Copies a piece of a tagged filter, as computed from one namespace's rows.
 * The whole filter is computed once, and saved until its last piece is read or
 * the namespace leaves the cache.
 *
 * No row is missed.  The scan reads every tuple that is in the heap when the
 * scan starts, unless the tuple is dead.  Any later tuple, even from an UPDATE
 * that leaves the name alone, reaches the ring after the mirror's position.
 */
static void
copy_namespace_bits(const NcNamespace *ns, const NcFilterStep *step, char *bits)
{
	NcSource *source = step->filter->source;
	NcFilter live = source->live.generation.filter;
	uint64 bytes = nc_shape_bytes(live.shape);
	NcNamespaceBits *saved = step->filter->saved;

	if (saved == NULL || !update_saved_bits(saved, source, NameStr(ns->name)))
	{
		step->filter->saved = NULL;
		if (saved != NULL)
			pfree(saved);
		step->filter->saved = saved = MemoryContextAllocExtended(
			ns->memory, MAXALIGN(sizeof(NcNamespaceBits)) + bytes,
			MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
		saved->as_of = step->copy;
		saved->filter = live;
		saved->filter.data =
			(void *) ((char *) saved + MAXALIGN(sizeof(NcNamespaceBits)));
		add_rows(&saved->filter, source, NameStr(ns->name));
	}
	saved->is_complete = true;

	memcpy(bits, (char *) saved->filter.data + step->start, step->length);
	if ((uint64) step->start + step->length == bytes)
	{
		step->filter->saved = NULL;
		pfree(saved);
	}
}

/* Appends one piece of a filter's bits to the step's data. */
static NcMirrorStatus
read_bits(const NcNamespace *ns, NcFilterStep *step)
{
	NcSource *source = step->filter->source;
	char *bits;

	nc_require_piece(step->start >= 0 && step->length >= 1 &&
					 step->length <= MAX_PIECE_BYTES);

	/*
	 * Refuse a cursor from before a restart.  Two servers that were started
	 * from copies of one data directory would otherwise both accept the cursor,
	 * although their bits may differ by now.
	 */
	if (step->copy.server != nc_shmem->server)
		return NC_OTHER_SERVER;
	if (!has_generation(source, &step->copy))
		return NC_OUT_OF_DATE;

	nc_require_piece((uint64) step->start + step->length <=
					 nc_shape_bytes(source->live.generation.filter.shape));
	enlargeStringInfo(step->data, step->length);
	bits = step->data->data + step->data->len;
	step->data->len += step->length;
	if (source->is_tagged)
		copy_namespace_bits(ns, step, bits);
	else
		nc_generation_copy_bits(&source->live.generation, step->start,
								step->length, bits);

	/* The bits are valid if the generation was not replaced meanwhile. */
	return has_generation(source, &step->copy) ? NC_CURRENT : NC_OUT_OF_DATE;
}

/*
 * Appends to the step's data a count, the source's era, and the hashes that the
 * mirror lacks.  The protocol is little-endian.  We need not swap bytes, since
 * nc_key_can_be_mirrored() is false on a big-endian server.
 */
static NcMirrorStatus
poll_hashes(const NcNamespace *ns, NcFilterStep *step)
{
	NcSource *source = step->filter->source;
	uint64 *hashes;
	int32 count;
	uint64 era;

	/* Request a build if the filter is lost; mirrors may be its only users. */
	nc_source_is_ready(source);
	count = (int32) take_new_hashes(source, NameStr(ns->name), &step->copy,
									&hashes);
	if (count < 0)
		return NC_OUT_OF_DATE;

	/*
	 * Bind the cursor to this postmaster, so that another server started from a
	 * copy of our data directory refuses it.
	 */
	step->copy.server = nc_shmem->server;

	era = nc_source_era(source);
	appendBinaryStringInfo(step->data, (char *) &count, sizeof(count));
	appendBinaryStringInfo(step->data, (char *) &era, sizeof(era));
	appendBinaryStringInfo(step->data, (char *) hashes,
						   (int) (count * sizeof(uint64)));
	pfree(hashes);
	return NC_CURRENT;
}

/*
 * Runs a step on a filter of this server, for a mirror of a namespace.  The
 * caller must have checked nc_source_problem() for the filter's source.
 */
void
nc_take_step(const NcNamespace *ns, NcFilterStep *step)
{
	if (step->kind == NC_START_COPY)
		step->status = start_copy(step->filter->source, step);
	else if (step->kind == NC_READ_BITS)
		step->status = read_bits(ns, step);
	else
		step->status = poll_hashes(ns, step);
}

/* Runs each step on the server that has its filter. */
void
nc_take_steps(NcNamespace *ns, NcFilterStep *steps, int count)
{
	nc_cache_pin();
	for (int i = 0; i < count; i++)
	{
		if (steps[i].filter->shard == 0)
			nc_take_step(ns, &steps[i]);
	}
	if (ns->is_sharded)
		nc_cluster->step_on_shards(ns, steps, count);
	nc_cache_unpin();
}
