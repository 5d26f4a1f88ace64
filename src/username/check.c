/*
 * check.c
 *		The exact answer: would inserting this very string succeed now?
 *
 * The layers run cheapest first: rules, reserved names, filter, index.  In a
 * namespace of several tables the name must suit them all.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "policy/privileges.h"
#include "watch/add_row.h"
#include "key/index_lookup.h"
#include "watch/ask_filter.h"
#include "username/check.h"
#include "policy/scope.h"

PG_FUNCTION_INFO_V1(username_available);
PG_FUNCTION_INFO_V1(username_check);

static NcVerdict
too_long(NcNamespace *ns, NcName name)
{
	int limit = nc_namespace_max_length(ns);

	/* Some limits are in bytes, and of no use to a person. */
	if (limit == NC_MAX_NAME_BYTES || (name.length <= NC_MAX_NAME_BYTES &&
									   nc_count_characters(name) <= limit))
		limit = 0;
	return (NcVerdict){NC_TOO_LONG, NC_BY_RULES, limit};
}

/*
 * Judges what the column would store, just as the trigger will.  But the rules
 * see the name before it is folded, or folding could let a look-alike by.
 */
static NcVerdict
judge_for_source(NcNamespace *ns, const NcSource *source,
				 const NcQuestion *question)
{
	const NcColumn *column = &source->column;
	NcVerdict verdict = {NC_AVAILABLE, NC_BY_RULES};
	NcName unfolded = question->name;
	NcName stored = nc_column_fold(column, unfolded);
	bool fits = nc_column_fit(column, &stored);

	if (question->held != NULL && fits &&
		nc_name_equal(stored, nc_column_fold(column, *question->held)))
		return verdict;

	nc_column_fit(column, &unfolded);
	if (ns->rules != NULL)
		verdict =
			nc_rules_judge(ns->rules, unfolded, column->fold != NC_FOLD_NONE);
	if (verdict.reason == NC_TOO_LONG ||
		(!fits && verdict.reason != NC_TOO_SHORT))
		return too_long(ns, stored);

	/* Folding can change the length, and map a letter out of the alphabet. */
	if (verdict.reason == NC_AVAILABLE && ns->rules != NULL &&
		column->fold != NC_FOLD_NONE)
		verdict = nc_rules_judge(ns->rules, stored, true);
	if (verdict.reason == NC_AVAILABLE &&
		nc_is_reserved_from(&ns->reservations, stored, question->held))
		return (NcVerdict){NC_RESERVED, NC_BY_RESERVED};
	return verdict;
}

static bool
is_askers_own(NcSource *source, NcKey *key, const NcName *held,
			  NcValues *inputs, const NcValues *parts)
{
	NcValues held_parts;

	return held != NULL &&
		   nc_column_value(&source->column, *held,
						   &inputs->values[NC_NAME_INPUT]) &&
		   nc_key_evaluate(key, NC_QUESTION, inputs, &held_parts) &&
		   nc_key_equal(key, parts, &held_parts);
}

static NcLookup
look_up(NcSource *source, const NcQuestion *question, Jsonb *scope)
{
	NcLookup result = NC_LOOKUP_ABSENT;
	Datum value;
	ListCell *cell;

	if (!nc_column_value(&source->column, question->name, &value))
		return NC_LOOKUP_OVERSIZE;

	foreach(cell, source->exact_keys)
	{
		NcKey *key = lfirst(cell);
		NcValues inputs;
		NcValues parts;

		nc_scope_inputs(key, scope, &inputs);
		inputs.values[NC_NAME_INPUT] = value;
		inputs.nulls[NC_NAME_INPUT] = false;
		if (nc_key_evaluate(key, NC_QUESTION, &inputs, &parts) &&
			!is_askers_own(source, key, question->held, &inputs, &parts))
			result = nc_index_lookup(source->definition.table, key, &parts);
		if (result != NC_LOOKUP_ABSENT)
			break;
	}
	return result;
}

static bool
filter_clears(NcSource *source, NcName name, Jsonb *scope)
{
	NcValues inputs;

	nc_scope_inputs(source->key, scope, &inputs);
	return !nc_source_maybe_has(source, name, &inputs) &&
		   name.length <= NC_ALWAYS_FITS_BYTES &&
		   !nc_source_is_being_written(source);
}

/*
 * Returns false if the catalog changed while we waited for a table.  The lock
 * is not kept, so a transaction that has only checked holds up no migration.
 */
static bool
ask_sources(NcNamespace *ns, const NcQuestion *question, Jsonb *scope,
			NcVerdict *verdict)
{
	uint64 epoch = ns->epoch;
	ListCell *cell;

	*verdict = (NcVerdict){NC_AVAILABLE, NC_BY_FILTER};
	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);
		Oid table = source->definition.table;
		NcLookup lookup = NC_LOOKUP_ABSENT;
		bool current;

		if (filter_clears(source, question->name, scope))
			continue;

		LockRelationOid(table, AccessShareLock);
		current = nc_cache_refresh() == epoch;
		if (current)
			lookup = look_up(source, question, scope);
		UnlockRelationOid(table, AccessShareLock);
		if (!current)
			return false;

		verdict->layer = NC_BY_INDEX;
		if (lookup != NC_LOOKUP_ABSENT)
		{
			verdict->reason =
				lookup == NC_LOOKUP_FOUND ? NC_TAKEN : NC_TOO_LONG;
			break;
		}
	}
	return true;
}

NcVerdict
nc_check(const NcQuestion *question)
{
	for (;;)
	{
		NcNamespace *ns = nc_namespace_for_check(question->ns);
		Jsonb *scope = nc_scope_argument(ns, question->scope);
		NcVerdict verdict;
		ListCell *cell;

		if (ns->sources == NIL)
			nc_raise(nc_explain_empty_namespace(NameStr(ns->name)));
		foreach(cell, ns->sources)
		{
			NcSource *source = lfirst(cell);

			if (source->exact_keys == NIL)
				nc_raise(
					nc_explain_problem(&source->definition, source->problem));
			verdict = judge_for_source(ns, source, question);
			if (verdict.reason != NC_AVAILABLE)
				return verdict;
		}

		if (ask_sources(ns, question, scope, &verdict))
			return verdict;
		CHECK_FOR_INTERRUPTS();
	}
}

static NcQuestion
question_arguments(FunctionCallInfo fcinfo)
{
	return (NcQuestion){NC_GETARG_NAME(0), nc_text_argument(PG_GETARG_DATUM(1)),
						PG_GETARG_DATUM(2)};
}

Datum
username_available(PG_FUNCTION_ARGS)
{
	NcQuestion question = question_arguments(fcinfo);

	PG_RETURN_BOOL(nc_check(&question).reason == NC_AVAILABLE);
}

/* Strict in all but current_name. */
Datum
username_check(PG_FUNCTION_ARGS)
{
	NcQuestion question;
	NcVerdict verdict;
	NcName held;
	Datum values[4];
	bool nulls[4] = {0};
	TupleDesc desc;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		PG_RETURN_NULL();

	question = question_arguments(fcinfo);
	if (!PG_ARGISNULL(3))
	{
		held = NC_GETARG_NAME(3);
		question.held = &held;
	}
	verdict = nc_check(&question);

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	values[0] = BoolGetDatum(verdict.reason == NC_AVAILABLE);
	values[1] = CStringGetTextDatum(nc_reason_name(verdict.reason));
	values[2] = CStringGetTextDatum(nc_verdict_message(&verdict));
	values[3] = CStringGetTextDatum(nc_layer_name(verdict.layer));
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(desc, values, nulls)));
}
