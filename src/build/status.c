/*
 * status.c
 *		The view namecheck_status.
 *
 * Reading the view waits for no table lock and runs none of a key's functions.
 * Like a check, it requests a worker for any build that is due.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "utils/ruleutils.h"

#include "build/build.h"

/* After this many failures in a row, the state is "unavailable". */
#define PERSISTENT_FAILURES 3

PG_FUNCTION_INFO_V1(namecheck_status_rows);

enum StatusColumn
{
	NAMESPACE,
	TABLE_NAME,
	COLUMN_NAME,
	KEY,
	STATE,
	DETAIL,
	NAMES,
	CAPACITY,
	BYTES,
	TARGET_FPR,
	ESTIMATED_FPR,
	CHECKS,
	MAYBES,
	BUILT_AT,
	PROGRESS,

	/* Only namecheck_shard_status() returns these. */
	SHARD,
	OF_SKELETONS,
	ALL_COLUMNS
};

typedef struct Row
{
	Datum values[ALL_COLUMNS];
	bool nulls[ALL_COLUMNS];
} Row;

/* The columns "state" and "detail". */
typedef struct State
{
	const char *name;
	const char *detail; /* NULL if all is well */
} State;

static void
set(Row *row, enum StatusColumn column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

static void
set_text(Row *row, enum StatusColumn column, const char *value)
{
	if (value != NULL)
		set(row, column, CStringGetTextDatum(value));
}

/* Returns the warning for a filter that was shrunk for lack of memory. */
NcErrorText
nc_explain_small_filter(const NcSlotCopy *slot)
{
	const NcGeneration *live = &slot->live;

	/* The present setting plus the shortfall, rounded up to megabytes. */
	uint64 needed_mb = ((uint64) nc_memory_kb * 1024 + live->missing_bytes) /
						   ((uint64) 1024 * 1024) +
					   1;

	return (NcErrorText){
		ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
		psprintf(
			"namecheck.memory is too small for a false-positive rate of %g, so the filter gives %.3g",
			live->target_rate, nc_shape_rate(live->filter.shape, slot->names)),
		psprintf("Set namecheck.memory to at least " UINT64_FORMAT
				 "MB and restart the server.",
				 needed_mb)};
}

/* Turns an error's message and hint into two sentences for "detail". */
static const char *
sentences(NcErrorText text)
{
	bool is_our_name =
		strncmp(text.cause, "namecheck", strlen("namecheck")) == 0;
	char *detail = psprintf("%s. %s", text.cause, text.cure);

	if (!is_our_name)
		detail[0] = (char) pg_ascii_toupper(detail[0]);
	return detail;
}

static State
unavailable(NcErrorText text)
{
	return (State){"unavailable", sentences(text)};
}

/* Requests a build if one is due, and describes what will happen next. */
static const char *
outlook(NcSource *source, const NcSlotCopy *slot)
{
	const char *obstacle;
	bool requested;

	if (slot->build_id != 0)
		return "It is being built now.";

	if (nc_builds_are_futile(slot))
		return "That keeps happening, so the next build will wait. Check that the key's functions work for the table's owner, and that a standby has the primary's collation versions.";

	requested = !nc_source_is_due(source) ||
				nc_schedule_now(source->definition.trigger);
	if (slot->history.failures > 0)
		obstacle = psprintf("The last build failed%s: %s",
							requested ? " and will be retried" : "",
							slot->history.failure);
	else if (!requested)
		obstacle =
			nc_auto_rebuild ?
				"No background worker is free to build it; see max_worker_processes" :
				"namecheck.auto_rebuild is off";
	else
		return "A background worker will build it.";
	return psprintf("%s. Run: SELECT %s;", obstacle,
					nc_rebuild_call(&source->definition));
}

/* Returns the state of a source whose filter is trusted. */
static State
state_if_ready(NcSource *source, const NcSlotCopy *slot)
{
	const char *detail = NULL;

	if (nc_generation_needs_replacing(slot,
									  nc_source_tree(source)->row_estimate))
		detail = psprintf("The filter %s, and needs replacing. %s",
						  slot->names > slot->live.overfull_at ?
							  "is overfull" :
							  "holds many deleted names",
						  outlook(source, slot));
	else if (slot->live.missing_bytes > 0)
		detail = sentences(nc_explain_small_filter(slot));
	return (State){"ready", detail};
}

/* Returns the state of a source that has no trusted filter, with the cause. */
static State
state_if_not_ready(NcSource *source, const NcSlotCopy *slot)
{
	const NcHistory *history = &slot->history;
	const char *next = outlook(source, slot);
	bool failing =
		history->failures > 0 && slot->build_id == 0 &&
		history->failed_for == nc_source_version(source->key->signature,
												 nc_source_tree(source)->stamp);
	State state = {"stale"};

	if (!slot->has_slot && !nc_source_can_get_slot(source))
		return unavailable(nc_explain_failed_build(NC_BUILD_NO_SLOT));
	if (failing && history->out_of_memory)
		return unavailable(nc_explain_failed_build(NC_BUILD_NO_MEMORY));

	if (slot->live.id != 0 && slot->live.signature != source->key->signature)
		state.detail = "The key has changed since the filter was built";
	else if (slot->live.id != 0)
		state.detail =
			"The table, its partitions or its trigger have changed since the filter was built";
	else if (history->lost_generation)
		state.detail = "A write could not be added to the filter";
	else
		state = (State){"building", "There is no filter yet"};

	if (failing && history->failures >= PERSISTENT_FAILURES)
		state.name = "unavailable";
	state.detail = psprintf("%s. %s", state.detail, next);
	return state;
}

/*
 * Returns a source's state, reporting the most basic problem first.  For a
 * sharded table with no problem, the state's name is NULL, and the filters of
 * its shards decide.
 */
static State
find_state(NcSource *source, const NcSlotCopy *slot)
{
	const NcDefinition *definition = &source->definition;
	const NcSettings *settings = nc_settings_get(&definition->ns);
	NcProblem problem = nc_source_problem(source);
	const NcErrorText *error = NULL;

	if (definition->shard != 0)
		error = nc_cluster->problem_of_shard(nc_namespace_get(&definition->ns),
											 source);
	if (error == NULL)
		error = settings->problem;
	if (!nc_ownership_admits(&settings->ownership, definition))
		problem = (NcProblem){NC_NOT_ADMITTED};
	if (error == NULL && problem.kind == NC_IN_SHARDS)
	{
		error = nc_namespace_get(&definition->ns)->problem;
		problem = source->problem.kind != NC_NO_PROBLEM ?
					  source->problem :
					  nc_source_tree(source)->problem;
		if (error == NULL && problem.kind == NC_NO_PROBLEM)
			return (State){NULL};
	}

	if (error != NULL)
		return unavailable(*error);
	if (problem.kind != NC_NO_PROBLEM)
		return (State){problem.kind == NC_REDO_NOT_SEEN ? "building" :
														  "unavailable",
					   sentences(nc_explain_problem(definition, problem))};
	if (nc_source_trusts(source, &slot->live))
		return state_if_ready(source, slot);
	return state_if_not_ready(source, slot);
}

/*
 * Deparses the key's columns.  That needs a lock on the table, so we return
 * NULL if a migration has locked the table.
 */
static const char *
describe_key(const NcSource *source)
{
	Oid table = source->definition.table;
	const char *key = NULL;

	if (source->key == NULL ||
		!ConditionalLockRelationOid(table, AccessShareLock))
		return NULL;
	if (OidIsValid(nc_relation_owner(source->key->index)))
		key = pg_get_indexdef_columns(source->key->index, true);
	UnlockRelationOid(table, AccessShareLock);
	return key;
}

/* Fills in the columns that describe the live generation. */
static void
describe_generation(Row *row, const NcSlotCopy *slot)
{
	const NcGeneration *live = &slot->live;

	set(row, NAMES, Int64GetDatum((int64) slot->names));
	set(row, CAPACITY, Int64GetDatum((int64) live->capacity));
	set(row, BYTES, Int64GetDatum((int64) nc_generation_bytes(live)));
	set(row, TARGET_FPR, Float8GetDatum(live->target_rate));
	set(row, ESTIMATED_FPR,
		Float8GetDatum(nc_shape_rate(live->filter.shape, slot->names)));
	set(row, BUILT_AT, TimestampTzGetDatum(live->built_at));
}

/*
 * Fills in a source's row.  citus/ asks the other nodes about their shards only
 * once for all rows, and keeps their replies in *gathered.
 */
static void
describe_source(Row *row, NcSource *source, Datum *gathered)
{
	const NcDefinition *definition = &source->definition;
	State state;
	NcSlotCopy slot;

	nc_slot_fetch(&source->slot, &slot);
	state = find_state(source, &slot);

	memset(row->nulls, true, sizeof(row->nulls));
	set_text(row, NAMESPACE, NameStr(definition->ns));
	set(row, TABLE_NAME, ObjectIdGetDatum(definition->table));
	set(row, COLUMN_NAME, NameGetDatum(&definition->column));
	set_text(row, KEY, describe_key(source));
	set_text(row, STATE, state.name);
	set_text(row, DETAIL, state.detail);
	set(row, TARGET_FPR, Float8GetDatum(definition->sizing.rate));
	set(row, CHECKS, Int64GetDatum((int64) slot.checks));
	set(row, MAYBES, Int64GetDatum((int64) slot.maybes));
	set(row, SHARD, Int64GetDatum((int64) definition->shard));
	set(row, OF_SKELETONS, BoolGetDatum(definition->of_skeletons));
	if (slot.live.id != 0)
		describe_generation(row, &slot);
	if (slot.build_id != 0)
		set(row, PROGRESS, Float8GetDatum(slot.progress));
	if (state.name == NULL)
		nc_cluster->describe_filters(source, gathered, &row->values[STATE],
									 &row->nulls[STATE]);
}

/*
 * True if the user may see a source's row.  In the 1.0 catalog, the source on
 * the table of reservations has no namespace, and is never shown.
 */
static bool
may_see(const NcDefinition *definition)
{
	return NameStr(definition->ns)[0] != '\0' &&
		   (has_privs_of_role(GetUserId(), ROLE_PG_MONITOR) ||
			has_privs_of_role(GetUserId(),
							  nc_relation_owner(definition->table)));
}

/*
 * Adds a source's row, reading the source afresh from the catalog.  The source
 * is not left in the cache, as there can be thousands.
 */
static void
add_row(ReturnSetInfo *result, Oid trigger, Datum *gathered)
{
	NcSource *source = nc_source_reload(trigger);
	Row row = {0};

	if (source == NULL)
		return;
	if (!nc_source_is_unused(&source->definition))
	{
		nc_cache_pin();
		describe_source(&row, source, gathered);
		nc_cache_unpin();
		tuplestore_putvalues(result->setResult, result->setDesc, row.values,
							 row.nulls);
	}
	nc_source_forget(source);
}

/* Sorts users' sources before the extension's own, and then by trigger OID. */
static int
compare_own_last(const ListCell *first, const ListCell *second)
{
	const NcDefinition *a = lfirst(first);
	const NcDefinition *b = lfirst(second);
	int order = nc_definition_is_our_own(a) - nc_definition_is_our_own(b);

	return order != 0 ? order :
						(a->trigger > b->trigger) - (a->trigger < b->trigger);
}

/* Returns the status rows of shards if "of_shards", else of other sources. */
Datum
nc_status_rows(FunctionCallInfo fcinfo, bool of_shards)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck status", ALLOCSET_DEFAULT_SIZES);
	Datum gathered = 0;
	List *definitions;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	nc_pending_counts_flush();
	nc_reclaim_all();

	nc_cache_refresh();
	definitions = nc_definitions_in(NULL);
	list_sort(definitions, compare_own_last);
	foreach(cell, definitions)
	{
		NcDefinition *definition = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		if (may_see(definition) && (definition->shard != 0) == of_shards)
			add_row((ReturnSetInfo *) fcinfo->resultinfo, definition->trigger,
					&gathered);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	return (Datum) 0;
}

Datum
namecheck_status_rows(PG_FUNCTION_ARGS)
{
	return nc_status_rows(fcinfo, false);
}
