/*
 * own_rows.c
 *		One namespace's part of the filters of holds and of reservations.
 *
 * All namespaces share those two filters, and a mirror could test guesses
 * against any bits or hashes that it gets.  So its bits are computed from the
 * rows of its namespace, and its hashes are picked from the ring by their tag.
 *
 * The mirror misses nothing.  A tuple that is in the heap when the scan starts
 * is read, unless it is dead.  Any later one, even of an UPDATE that leaves the
 * name alone, reaches the ring after the mirror has taken its place there.
 */
#include "postgres.h"

#include "access/relscan.h"

#include "mirror/mirror.h"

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

/* Adds to a filter the namespace's rows that are or may yet be live. */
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
 * Copies some of the bits that the source's live generation would have with no
 * other namespace's rows.  The cache must be pinned.
 */
void
nc_copy_bits_of_namespace(NcSource *source, const char *ns, uint64 start,
						  uint64 length, char *bits)
{
	NcFilter filter = source->live.generation.filter;

	filter.data = palloc_extended(nc_shape_bytes(filter.shape),
								  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	add_rows(&filter, source, ns);
	memcpy(bits, (char *) filter.data + start, length);
	pfree(filter.data);
}

/*
 * Reduces "count" entries of a ring, in NC_TAGGED pairs, to the hashes of one
 * namespace, in place.  Returns how many those are.
 */
int64
nc_keep_hashes_of_namespace(const char *ns, uint64 *entries, int64 count)
{
	uint64 tag = nc_ring_tag(nc_name_of_string(ns));
	int64 kept = 0;

	for (int64 i = 0; i + 1 < count; i += 2)
	{
		if (entries[i] == tag)
			entries[kept++] = entries[i + 1];
	}
	return kept;
}
