/*
 * rebuild.c
 *		namecheck_rebuild() and namecheck_verify(), which run in the caller's
 *		backend.
 */
#include "postgres.h"

#include "build/build.h"

PG_FUNCTION_INFO_V1(namecheck_rebuild);
PG_FUNCTION_INFO_V1(namecheck_verify);

/*
 * Two rebuilds of one source take turns by means of an advisory lock, the only
 * kind that a standby grants in exclusive mode.  This value goes in the last
 * field of the lock tag.  pg_advisory_lock() puts 1 or 2 there, so users'
 * advisory locks cannot conflict with ours.
 */
#define ADVISORY_LOCK_KIND 0x4E43

/*
 * Builds a source's filter, taking over from any worker, and returns the number
 * of names read.
 *
 * We release the advisory lock while we wait for a table or an index.  The
 * backend that has locked that relation may itself be about to rebuild this
 * source, which would otherwise be a deadlock.
 */
static uint64
build_in_session(Oid trigger, NcSizing requested)
{
	NcBuild *build = nc_build_create(trigger, &requested);
	volatile NcBuildResult result = NC_BUILD_LOCKED;
	volatile uint64 names = 0;
	LOCKTAG turn;

	SET_LOCKTAG_ADVISORY(turn, MyDatabaseId, TriggerRelationId, trigger,
						 ADVISORY_LOCK_KIND);
	PG_TRY();
	{
		while (result == NC_BUILD_LOCKED)
		{
			LockAcquire(&turn, ExclusiveLock, false, false);
			do
				result = nc_build_continue(build);
			while (result == NC_BUILD_UNFINISHED);
			LockRelease(&turn, ExclusiveLock, false);

			if (result == NC_BUILD_LOCKED)
				nc_step_wait_for_lock();
		}
		names = build->names;
	}
	PG_FINALLY();
	{
		nc_build_free(build);
	}
	PG_END_TRY();

	if (result != NC_BUILD_OK)
		nc_raise(nc_explain_failed_build(result));
	return names;
}

/* A scan that looks for live names that a filter reports as free. */
typedef struct Verification
{
	NcScan scan;
	NcCursor cursor;
	int64 missing; /* missing names found so far */
} Verification;

/*
 * Rechecks the page's i'th hash, which the filter lacked, and returns true if
 * it really is missing.  A tuple that is uncommitted or deleted need not be in
 * the filter, so the tuple must be live both before and after the recheck.
 *
 * Unlike other code in a step, this may wait for the table's lock.  If the key
 * is plain, the step has that lock already.  If not, the step holds no lock at
 * this point, so waiting is safe.
 */
static bool
is_missing(NcSource *source, Oid oid, const NcPageHashes *page, int i)
{
	Relation table = try_table_open(oid, AccessShareLock);
	NcRowId row = page->rows[i];
	bool missing;

	if (table == NULL)
		return false;
	missing = nc_tuple_state(table, page->block, row, NULL) == NC_ROW_LIVE &&
			  !nc_source_maybe_has_hash(source, page->hashes[i]) &&
			  nc_tuple_state(table, page->block, row, NULL) == NC_ROW_LIVE;
	table_close(table, AccessShareLock);
	return missing;
}

/* NcTakeHashes callback: counts the page's names that the filter lacks. */
static bool
count_missing(const NcPageHashes *page, void *arg)
{
	Verification *state = arg;
	NcSource *source = nc_source_get(state->scan.slot.source.trigger);

	for (int i = 0; source != NULL && i < page->count; i++)
	{
		if (!nc_source_maybe_has_hash(source, page->hashes[i]) &&
			is_missing(source, state->cursor.left.table, page, i))
			state->missing++;
	}
	return source != NULL && nc_source_is_ready(source);
}

static NcBuildResult
verify_step(void *arg)
{
	Verification *state = arg;

	return nc_hash_rows(&state->scan, &state->cursor, count_missing, state);
}

/* Verifies one leaf table.  Returns false if the verification was cut short. */
static bool
verify_table(Verification *state, Oid table)
{
	state->cursor = (NcCursor){{table, 0, MaxBlockNumber}};
	while (!nc_range_is_empty(state->cursor.left))
	{
		NcBuildResult result = nc_step_run(verify_step, state);

		if (result == NC_BUILD_LOCKED)
			nc_step_wait_for_lock();
		else if (result != NC_BUILD_OK)
			return false;
	}
	return true;
}

/*
 * Adds to *missing the number of live names that a source's filter reports as
 * free.  Returns false unless the filter was ready from start to end.
 */
bool
nc_verify(Oid trigger, int64 *missing)
{
	Verification state = {0};
	NcSource *source;
	NcSlot *slot;
	bool ready = true;
	ListCell *cell;

	nc_cache_refresh();
	source = nc_source_get(trigger);
	if (source == NULL || !nc_source_is_ready(source))
		return false;

	state.scan = nc_scan_of(source);
	foreach(cell, list_copy(nc_source_tree(source)->leaves))
		ready = ready && verify_table(&state, lfirst_oid(cell));

	/*
	 * Distrust the count if the source has changed.  After a table rewrite,
	 * is_missing() may have read unrelated tuples.
	 */
	if (nc_step_source(&state.scan) == NULL)
		return false;

	/* Mirrors lack those names too.  Drop the ring, so they download again. */
	if (state.missing > 0 &&
		(slot = nc_slot_lock(&state.scan.slot, LW_EXCLUSIVE)) != NULL)
	{
		slot->live.has_misses = true;
		nc_slot_drop_ring(slot);
		LWLockRelease(nc_shmem->lock);
	}
	*missing += state.missing;
	return ready;
}

/* Finds a namespace, and requires the caller to own one of its tables. */
NcNamespace *
nc_namespace_to_maintain(const text *given)
{
	NameData name = nc_namespace_name(given);
	NcNamespace *ns = nc_namespace_latest(&name);

	if (ns->sources == NIL)
		nc_raise(nc_explain_empty_namespace(ns));
	nc_require_may_maintain(ns);
	return ns;
}

static NcNamespace *
namespace_argument(FunctionCallInfo fcinfo)
{
	nc_require_arguments(fcinfo, 0, 0, "namespace");
	return nc_namespace_to_maintain(PG_GETARG_TEXT_PP(0));
}

/*
 * Returns copies of the definitions of the namespace's sources whose tables the
 * caller owns.  The copies survive a cache refresh, but they are shallow: the
 * lists and strings that they point to do not.
 */
List *
nc_copy_definitions(const NcNamespace *ns)
{
	List *definitions = NIL;
	ListCell *cell;

	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcDefinition *definition = palloc(sizeof(NcDefinition));

		*definition = ((NcSource *) lfirst(cell))->definition;
		if (nc_owns_table(definition->table))
			definitions = lappend(definitions, definition);
	}
	return definitions;
}

/* Warns if a source's filter was shrunk for lack of memory. */
static void
warn_if_too_small(Oid trigger)
{
	NcSlotRef ref = {{MyDatabaseId, trigger}};
	NcSlotCopy slot;

	nc_slot_fetch(&ref, &slot);
	if (slot.live.missing_bytes > 0)
		nc_warn(nc_explain_small_filter(&slot), NULL);
}

/*
 * Builds the source of each NcDefinition.  Returns the number of names read,
 * not counting the sources of look-alike keys, which read the same rows again.
 */
int64
nc_rebuild_sources(List *definitions, NcSizing requested)
{
	uint64 names = 0;
	ListCell *cell;

	foreach(cell, definitions)
	{
		NcDefinition *definition = lfirst(cell);
		uint64 found = build_in_session(definition->trigger, requested);

		names += definition->of_skeletons ? 0 : found;
		warn_if_too_small(definition->trigger);
	}
	return (int64) names;
}

/* Rebuilds a namespace's filters, and returns the number of names read. */
Datum
namecheck_rebuild(PG_FUNCTION_ARGS)
{
	NcNamespace *ns = namespace_argument(fcinfo);
	NcSizing requested = nc_sizing_arguments(fcinfo, 1, 2);
	NameData name = ns->name;
	int64 names;

	if (ns->is_sharded)
		nc_cluster->maintain(ns, &requested, &names);
	else
		names = nc_rebuild_sources(nc_copy_definitions(ns), requested);
	nc_rekey_holds(&name);
	PG_RETURN_INT64(names);
}

/* Returns the number of live names that a namespace's filters lack. */
Datum
namecheck_verify(PG_FUNCTION_ARGS)
{
	NcNamespace *ns = namespace_argument(fcinfo);
	int64 missing = 0;
	bool complete = nc_owns_all_tables(ns->sources);
	ListCell *cell;

	if (ns->is_sharded)
		complete = nc_cluster->maintain(ns, NULL, &missing);

	foreach(cell, ns->is_sharded ? NIL : nc_copy_definitions(ns))
	{
		NcDefinition *definition = lfirst(cell);

		if (nc_verify(definition->trigger, &missing))
			continue;
		complete = false;
		ereport(
			WARNING,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "the filter for column \"%s\" of table %s is not ready, so it was not verified",
				 NameStr(definition->column),
				 nc_relation_name(definition->table)),
			 errdetail("Until it is ready it calls no name free."),
			 errhint("See the view namecheck_status.")));
	}

	/* Zero must mean that every filter was verified. */
	if (!complete && missing == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(missing);
}
