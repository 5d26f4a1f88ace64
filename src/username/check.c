/*
 * check.c
 *		username_available() and username_check().
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "policy/verdict.h"
#include "username/arguments.h"

PG_FUNCTION_INFO_V1(username_available);
PG_FUNCTION_INFO_V1(username_check);

static NcQuestion
question_arguments(FunctionCallInfo fcinfo)
{
	return (NcQuestion){NC_GETARG_NAME(0), NC_GETARG_TEXT(1),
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
	NcName current_name;
	Datum values[4];
	bool nulls[4] = {0};
	TupleDesc desc;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		PG_RETURN_NULL();

	question = question_arguments(fcinfo);
	if (!PG_ARGISNULL(3))
	{
		current_name = NC_GETARG_NAME(3);
		question.current_name = &current_name;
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
