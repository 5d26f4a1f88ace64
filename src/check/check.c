/*
 * check.c
 *		username_available() and username_check().
 */
#include "postgres.h"

#include "funcapi.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(username_available);
PG_FUNCTION_INFO_V1(username_check);

static NcQuestion
name_and_scope(FunctionCallInfo fcinfo)
{
	return (NcQuestion){NC_GETARG_NAME(0), NC_GETARG_TEXT(1),
						PG_GETARG_DATUM(2)};
}

/* Returns false if any argument but current_name is null. */
bool
nc_question_arguments(FunctionCallInfo fcinfo, NcQuestion *question)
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

/* Makes the row (available, reason, message, decided_by). */
Datum
nc_verdict_row(FunctionCallInfo fcinfo, const NcVerdict *verdict)
{
	Datum values[] = {BoolGetDatum(verdict->reason == NC_AVAILABLE),
					  CStringGetTextDatum(nc_reason_name(verdict->reason)),
					  CStringGetTextDatum(nc_verdict_message(verdict)),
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

	if (!nc_question_arguments(fcinfo, &question))
		PG_RETURN_NULL();
	verdict = nc_check(&question);
	return nc_verdict_row(fcinfo, &verdict);
}
