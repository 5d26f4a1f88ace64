/*
 * status.c
 *		The view namecheck_status.
 *
 * Reading it waits for no table's lock and runs none of a key's code.  Like a
 * check, it asks for a worker where one is due.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"

#include "build/build.h"
#include "build/reclaim.h"
#include "watch/schedule.h"
#include "admin/status.h"

/* After so many failures in a row, waiting is no longer the cure. */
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
	STATUS_COLUMNS
};

typedef struct Row
{
	Datum values[STATUS_COLUMNS];
	bool nulls[STATUS_COLUMNS];
} Row;

typedef struct Condition
{
	const char *state;
	const char *detail;
} Condition;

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

NcErrorText
nc_explain_small_filter(const NcSlotCopy *report)
{
	const NcGeneration *live = &report->live;

	/* This has slack: a build that does not fit leaves some room unused. */
	uint64 needed_mb = ((uint64) nc_memory_kb * 1024 + live->missing_bytes) /
						   ((uint64) 1024 * 1024) +
					   1;

	return (NcErrorText){
		ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
		psprintf(
			"namecheck.memory is too small for a false-positive rate of %g, so the filter gives %.3g",
			live->target_rate,
			nc_shape_rate(live->filter.shape, report->names)),
		psprintf("Set namecheck.memory to at least " UINT64_FORMAT
				 "MB and restart the server.",
				 needed_mb)};
}

static const char *
sentences(NcErrorText diagnosis)
{
	bool is_our_name =
		strncmp(diagnosis.cause, "namecheck", strlen("namecheck")) == 0;
	char *detail = psprintf("%s. %s", diagnosis.cause, diagnosis.cure);

	if (!is_our_name)
		detail[0] = (char) pg_ascii_toupper(detail[0]);
	return detail;
}

/* What is being done about a filter that needs a build. */
static const char *
outlook(NcSource *source, const NcSlotCopy *report)
{
	const char *obstacle;
	bool requested;

	if (report->build_id != 0)
		return "It is being built now.";

	if (nc_builds_are_futile(report))
		return "That keeps happening, so the next build will wait. Check that the key's functions work for the table's owner, and that a standby has the primary's collation versions.";

	requested = !nc_source_is_due(source) || nc_schedule_now();
	if (report->history.failures > 0)
		obstacle = psprintf("The last build failed%s: %s",
							requested ? " and will be retried" : "",
							report->history.failure);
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

static Condition
condition_if_ready(NcSource *source, const NcSlotCopy *report)
{
	const char *detail = NULL;

	if (nc_generation_is_worn(report, source->survey.row_estimate))
		detail = psprintf("The filter %s, and needs replacing. %s",
						  report->names > report->live.overfull_at ?
							  "is overfull" :
							  "holds many deleted names",
						  outlook(source, report));
	else if (report->live.missing_bytes > 0)
		detail = sentences(nc_explain_small_filter(report));
	return (Condition){"ready", detail};
}

static Condition
condition_if_not_ready(NcSource *source, const NcSlotCopy *report)
{
	const NcHistory *history = &report->history;
	const char *next = outlook(source, report);
	bool failing = history->failures > 0 && report->build_id == 0 &&
				   history->failed_for == nc_attempt_id(source->key->signature,
														source->survey.stamp);
	Condition condition = {"stale"};

	if (!report->has_slot && !nc_shmem_has_free_slot())
		return (Condition){"unavailable",
						   sentences(nc_explain_shortage(NC_BUILD_NO_SLOT))};
	if (failing && history->out_of_memory)
		return (Condition){"unavailable",
						   sentences(nc_explain_shortage(NC_BUILD_NO_MEMORY))};

	if (report->live.id != 0 &&
		report->live.signature != source->key->signature)
		condition.detail = "The key has changed since the filter was built";
	else if (report->live.id != 0)
		condition.detail =
			"The table, its partitions or its trigger have changed since the filter was built";
	else if (history->lost_generation)
		condition.detail = "A write could not be added to the filter";
	else
		condition = (Condition){"building", "There is no filter yet"};

	if (failing && history->failures >= PERSISTENT_FAILURES)
		condition.state = "unavailable";
	condition.detail = psprintf("%s. %s", condition.detail, next);
	return condition;
}

static Condition
find_condition(NcSource *source, const NcSlotCopy *report)
{
	NcProblem problem = nc_source_problem(source);

	if (problem.kind != NC_NO_PROBLEM)
		return (Condition){
			problem.kind == NC_REDO_NOT_SEEN ? "building" : "unavailable",
			sentences(nc_explain_problem(&source->definition, problem))};
	if (nc_source_trusts(source, &report->live))
		return condition_if_ready(source, report);
	return condition_if_not_ready(source, report);
}

/* Deparsing locks the table, so while a migration holds it the key is null. */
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

static void
describe_generation(Row *row, const NcSlotCopy *report)
{
	const NcGeneration *live = &report->live;

	set(row, NAMES, Int64GetDatum((int64) report->names));
	set(row, CAPACITY, Int64GetDatum((int64) live->capacity));
	set(row, BYTES, Int64GetDatum((int64) nc_generation_bytes(live)));
	set(row, TARGET_FPR, Float8GetDatum(live->target_rate));
	set(row, ESTIMATED_FPR,
		Float8GetDatum(nc_shape_rate(live->filter.shape, report->names)));
	set(row, BUILT_AT, TimestampTzGetDatum(live->built_at));
}

static void
describe_source(Row *row, NcSource *source)
{
	const NcDefinition *definition = &source->definition;
	Condition condition;
	NcSlotCopy report;

	nc_slot_fetch(&source->handle, &report);
	condition = find_condition(source, &report);

	memset(row->nulls, true, sizeof(row->nulls));
	set_text(row, NAMESPACE, NameStr(definition->ns));
	set(row, TABLE_NAME, ObjectIdGetDatum(definition->table));
	set(row, COLUMN_NAME, NameGetDatum(&definition->column));
	set_text(row, KEY, describe_key(source));
	set_text(row, STATE, condition.state);
	set_text(row, DETAIL, condition.detail);
	set(row, TARGET_FPR, Float8GetDatum(definition->sizing.rate));
	set(row, CHECKS, Int64GetDatum((int64) report.checks));
	set(row, MAYBES, Int64GetDatum((int64) report.maybes));
	if (report.live.id != 0)
		describe_generation(row, &report);
	if (report.build_id != 0)
		set(row, PROGRESS,
			Float8GetDatum(Min((double) report.done_blocks /
								   (double) Max(report.total_blocks, 1),
							   1.0)));
}

Datum
namecheck_status_rows(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	bool monitors = has_privs_of_role(GetUserId(), ROLE_PG_MONITOR);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	nc_check_stats_flush();
	nc_reclaim();

	/* Report what a new session would find. */
	nc_cache_refresh();
	nc_cache_reset();
	foreach(cell, nc_source_definitions())
	{
		NcDefinition *definition = lfirst(cell);
		NcSource *source;
		Row row = {0};

		CHECK_FOR_INTERRUPTS();
		if (nc_definition_is_internal(definition) ||
			!(monitors ||
			  has_privs_of_role(GetUserId(),
								nc_relation_owner(definition->table))))
			continue;

		source = nc_source_get(definition->trigger);
		if (source == NULL)
			continue;
		describe_source(&row, source);
		tuplestore_putvalues(result->setResult, result->setDesc, row.values,
							 row.nulls);
	}
	return (Datum) 0;
}
