/*
 * batch.c
 *		username_explain_many(): the checks of many callers in one statement.
 *
 * One caller's error must not fail the other callers' checks.  So the checks
 * run in a subtransaction, and after an error the remaining checks run in a new
 * one.
 */
#include "postgres.h"

#include "funcapi.h"

#include "mirror/mirror.h"

PG_FUNCTION_INFO_V1(username_explain_many);

/* The positions of the SQL function's arguments. */
enum
{
	NAMES,
	NAMESPACE,
	SCOPES,
	CURRENT_NAMES,
	HOLDERS,
	LANGUAGES,
	FOR_MIRROR
};

/* The elements of an array argument.  Both fields are NULL for a null array. */
typedef struct Column
{
	Datum *values;
	bool *nulls;
} Column;

typedef struct Batch
{
	const text *ns;
	Column columns[FOR_MIRROR]; /* indexed by argument position */
	Datum no_scope;				/* an empty jsonb object */
	bool for_mirror;
	int count;
	int next;			   /* the next check, or the one that failed */
	MemoryContext scratch; /* reset before each check */
	Datum (*results)[2];   /* each verdict and token, or 0 for a null */
} Batch;

/*
 * Unpacks an array argument.  The names must be unpacked first, and each other
 * array must have as many elements.
 */
static void
read_column(Batch *batch, FunctionCallInfo fcinfo, int argument)
{
	Column *column = &batch->columns[argument];
	int count;

	if (PG_ARGISNULL(argument))
		return;
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(argument), TEXTOID, -1, false,
					  TYPALIGN_INT, &column->values, &column->nulls, &count);
	if (argument == NAMES)
		batch->count = count;
	else if (count != batch->count)
		ereport(
			ERROR,
			(errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
			 errmsg("an array has %d elements, but there are %d names", count,
					batch->count),
			 errhint(
				 "Give one element for each name, or null for the array.")));
}

/*
 * Reads element batch->next of an array argument into *value, and returns
 * "value".  Returns NULL if the element or the array is null.
 */
static const NcName *
element(const Batch *batch, int argument, NcName *value)
{
	const Column *column = &batch->columns[argument];

	if (column->values == NULL || column->nulls[batch->next])
		return NULL;
	*value = nc_name_of_text(nc_text_argument(column->values[batch->next]));
	return value;
}

/* Runs the next check, and stores its results in the current memory context. */
static void
check_next(Batch *batch)
{
	NcQuestion question = {.ns = batch->ns, .scope = batch->no_scope};
	MemoryContext caller;
	NcName current_name;
	NcName secret;
	NcName given;
	NcName verdict;
	NcReason reason;
	bytea *token = NULL;

	if (element(batch, NAMES, &question.name) == NULL)
		return;
	question.current_name = element(batch, CURRENT_NAMES, &current_name);
	question.secret = element(batch, HOLDERS, &secret);

	caller = MemoryContextSwitchTo(batch->scratch);
	if (element(batch, SCOPES, &given) != NULL)
		question.scope = nc_jsonb_datum(nc_string_of(given));
	verdict = nc_explain(&question,
						 element(batch, LANGUAGES, &given) != NULL ?
							 nc_string_of(given) :
							 nc_language_setting,
						 &reason);
	if (batch->for_mirror && reason == NC_TAKEN)
		token = nc_taken_token(&question);
	MemoryContextSwitchTo(caller);

	batch->results[batch->next][0] = PointerGetDatum(
		cstring_to_text_with_len(verdict.bytes, verdict.length));
	if (token != NULL)
		batch->results[batch->next][1] =
			PointerGetDatum(DatumGetByteaPCopy(PointerGetDatum(token)));
}

/* Runs the remaining checks.  This is a callback for nc_try(). */
static void
check_rest(void *arg)
{
	Batch *batch = arg;

	for (; batch->next < batch->count; batch->next++)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(batch->scratch);
		check_next(batch);
	}
}

/*
 * True if an error must fail the whole batch, because each remaining check
 * would wait and then raise the same error.  A lock timeout is an example.
 */
static bool
ends_batch(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		   category == ERRCODE_TRANSACTION_ROLLBACK ||
		   category == ERRCODE_CONNECTION_EXCEPTION;
}

/* Runs all checks, and returns a row for each.  A failed check gives nulls. */
static void
check_all(Batch *batch, ReturnSetInfo *result)
{
	ErrorData *error;

	batch->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck batch", ALLOCSET_DEFAULT_SIZES);
	batch->results = palloc0(batch->count * sizeof(batch->results[0]));
	while ((error = nc_try(check_rest, batch)) != NULL)
	{
		if (ends_batch(error))
			ReThrowError(error);
		FreeErrorData(error);
		batch->next++;
	}

	for (int i = 0; i < batch->count; i++)
	{
		Datum *values = batch->results[i];

		tuplestore_putvalues(result->setResult, result->setDesc, values,
							 (bool[]){values[0] == 0, values[1] == 0});
	}
}

Datum
username_explain_many(PG_FUNCTION_ARGS)
{
	Batch batch = {.no_scope = nc_jsonb_datum("{}")};

	nc_require_arguments(fcinfo, NAMES, NAMESPACE, "names and namespace");
	nc_require_original(fcinfo, "username_explain",
						(Oid[]){TEXTOID, TEXTOID, JSONBOID, TEXTOID});
	batch.ns = NC_GETARG_TEXT(NAMESPACE);
	batch.for_mirror = !PG_ARGISNULL(FOR_MIRROR) && PG_GETARG_BOOL(FOR_MIRROR);
	read_column(&batch, fcinfo, NAMES);
	for (int argument = SCOPES; argument <= LANGUAGES; argument++)
		read_column(&batch, fcinfo, argument);

	/* Raise the errors that would be the same for every name. */
	nc_namespace_require_sources(nc_namespace_for_check(batch.ns));
	InitMaterializedSRF(fcinfo, 0);
	check_all(&batch, (ReturnSetInfo *) fcinfo->resultinfo);
	return (Datum) 0;
}
