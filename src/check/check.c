/*
 * check.c
 *		username_available(), username_check() and username_explain().
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "utils/json.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(username_available);
PG_FUNCTION_INFO_V1(username_check);
PG_FUNCTION_INFO_V1(username_explain);

char *nc_language_setting;

/* Unpacks the arguments name, namespace and scope. */
static NcQuestion
name_and_scope(FunctionCallInfo fcinfo)
{
	return (NcQuestion){NC_GETARG_NAME(0), NC_GETARG_TEXT(1),
						PG_GETARG_DATUM(2)};
}

/* Unpacks a check's arguments.  False if any but current_name is null. */
static bool
question_arguments(FunctionCallInfo fcinfo, NcQuestion *question)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return false;

	*question = name_and_scope(fcinfo);
	if (!PG_ARGISNULL(3))
	{
		NcName *current_name = palloc(sizeof(NcName));

		*current_name = NC_GETARG_NAME(3);
		question->current_name = current_name;
	}
	return true;
}

/*
 * Raises an error unless the user may execute the older function of the given
 * name and argument types.  A newer variant of a function calls this, because a
 * DBA may have revoked EXECUTE on the original before the variant existed.
 */
void
nc_require_original(FunctionCallInfo fcinfo, const char *name,
					const Oid types[4])
{
	Oid original = GetSysCacheOid3(
		PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
		PointerGetDatum(buildoidvector(types, 4)),
		ObjectIdGetDatum(get_func_namespace(fcinfo->flinfo->fn_oid)));

	if (object_aclcheck(ProcedureRelationId, original, GetUserId(),
						ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, name);
}

/* Makes the row (available, reason, message, decided_by). */
Datum
nc_verdict_row(FunctionCallInfo fcinfo, const NcVerdict *verdict)
{
	Datum values[] = {
		BoolGetDatum(verdict->reason == NC_AVAILABLE),
		CStringGetTextDatum(nc_reason_name(verdict->reason)),
		CStringGetTextDatum(nc_verdict_message(verdict, nc_language_setting)),
		CStringGetTextDatum(nc_layer_name(verdict->layer))};
	bool nulls[lengthof(values)] = {0};
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(heap_form_tuple(desc, values, nulls));
}

Datum
username_available(PG_FUNCTION_ARGS)
{
	NcQuestion question = name_and_scope(fcinfo);

	PG_RETURN_BOOL(nc_check(&question).reason == NC_AVAILABLE);
}

Datum
username_check(PG_FUNCTION_ARGS)
{
	NcQuestion question;
	NcVerdict verdict;

	if (!question_arguments(fcinfo, &question))
		PG_RETURN_NULL();
	verdict = nc_check(&question);
	return nc_verdict_row(fcinfo, &verdict);
}

/* Checks a name, and returns username_explain()'s object as JSON text. */
NcName
nc_explain(const NcQuestion *question, const char *language, NcReason *reason)
{
	/*
	 * Test this before the check.  The lookup refreshes the cache, which could
	 * free memory that the verdict points to.
	 */
	bool is_moderator = nc_moderates(nc_namespace_for_check(question->ns));
	NcVerdict verdict = nc_check(question);
	const char *until = NULL;

	if (verdict.until != 0 && !TIMESTAMP_NOT_FINITE(verdict.until))
		until = JsonEncodeDateTime(NULL, TimestampTzGetDatum(verdict.until),
								   TIMESTAMPTZOID, NULL);
	*reason = verdict.reason;
	return nc_verdict_json(&verdict, question->name, language, until,
						   is_moderator);
}

Datum
username_explain(PG_FUNCTION_ARGS)
{
	NcQuestion question;
	NcReason reason;

	if (!question_arguments(fcinfo, &question))
		PG_RETURN_NULL();
	return nc_jsonb_datum(
		nc_explain(&question, nc_language_setting, &reason).bytes);
}
