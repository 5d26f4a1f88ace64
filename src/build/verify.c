/*
 * verify.c
 *		Looking for live names that a filter calls free.
 *
 * It scans in steps like a build, but asks the live generation in place of
 * filling a new one.
 */
#include "postgres.h"

#include "build/build.h"

typedef struct Verification
{
	NcScan scan;
	NcCursor cursor;
	List *suspects; /* of NcPageHashes, with the rows that the filter lacked */
	MemoryContext memory; /* holds those */
	int64 missing;
} Verification;

/* Notes the page's rows that the filter lacks, for confirm_step(). */
static bool
find_suspects(const NcPageHashes *page, void *arg)
{
	Verification *state = arg;
	NcSource *source = nc_source_get(state->scan.build.slot.source.trigger);
	NcPageHashes *suspects = NULL;

	for (int i = 0; source != NULL && i < page->count; i++)
	{
		if (nc_source_maybe_has_hash(source, page->hashes[i]))
			continue;
		if (suspects == NULL)
		{
			MemoryContext caller = MemoryContextSwitchTo(state->memory);

			suspects = palloc0(sizeof(NcPageHashes));
			suspects->block = page->block;
			state->suspects = lappend(state->suspects, suspects);
			MemoryContextSwitchTo(caller);
		}
		suspects->hashes[suspects->count] = page->hashes[i];
		suspects->rows[suspects->count++] = page->rows[i];
	}
	return source != NULL && nc_source_is_ready(source);
}

static NcBuildResult
read_step(void *arg)
{
	Verification *state = arg;

	return nc_hash_rows(&state->scan, &state->cursor, find_suspects, state);
}

static bool
is_live(Relation table, const NcPageHashes *page, int i)
{
	return nc_tuple_state(table, page->block, page->rows[i], NULL) ==
		   NC_ROW_LIVE;
}

/*
 * A step that counts the real misses among one page's suspects.  A row that is
 * not live yet need not be in the filter, nor one that is live no more.  So a
 * miss counts only between two sightings of the live row.
 */
static NcBuildResult
confirm_step(void *arg)
{
	Verification *state = arg;
	NcPageHashes *suspects = llast(state->suspects);
	NcPageReader *reader;
	NcBuildResult result =
		nc_step_open(&state->scan, state->cursor.left.table, &reader);
	NcSource *source;

	if (result != NC_BUILD_OK)
		return result;

	source = nc_source_get(state->scan.build.slot.source.trigger);
	for (int i = 0; source != NULL && i < suspects->count; i++)
		state->missing +=
			is_live(reader->table, suspects, i) &&
			!nc_source_maybe_has_hash(source, suspects->hashes[i]) &&
			is_live(reader->table, suspects, i);
	nc_step_close(reader);
	state->suspects = list_delete_last(state->suspects);
	pfree(suspects);
	return NC_BUILD_OK;
}

static bool
verify_table(Verification *state, Oid table)
{
	state->cursor = nc_cursor_at((NcRange){table, 0, MaxBlockNumber});
	while (state->suspects != NIL || !nc_cursor_is_done(&state->cursor))
	{
		NcBuildResult result = nc_step_run(
			state->suspects != NIL ? confirm_step : read_step, state);

		if (result == NC_BUILD_LOCKED)
			nc_step_wait_for_lock();
		else if (result != NC_BUILD_OK)
			return false;
	}
	return true;
}

/*
 * Adds to *missing the live names that a source's filter calls free.  Returns
 * false if the source is not ready from start to end.
 */
bool
nc_verify(Oid trigger, int64 *missing)
{
	Verification state = {.memory = CurrentMemoryContext};
	NcSource *source;
	bool ready = true;
	ListCell *cell;

	nc_cache_refresh();
	source = nc_source_get(trigger);
	if (source == NULL || !nc_source_is_ready(source))
		return false;

	state.scan = nc_scan_of(source);
	foreach(cell, list_copy(nc_source_tree(source)->leaves))
		ready = ready && verify_table(&state, lfirst_oid(cell));
	if (state.missing > 0)
		nc_ring_note_misses(&state.scan.build.slot);
	*missing += state.missing;
	return ready;
}
