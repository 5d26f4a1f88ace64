/*
 * check.c
 *		username_available(), username_check() and username_explain().
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/json.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(username_available);
PG_FUNCTION_INFO_V1(username_check);
PG_FUNCTION_INFO_V1(username_explain);

char *nc_language_setting;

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

/* Adds a string to a JSON object, unless it is NULL. */
static void
add_text(StringInfo json, const char *key, const char *value)
{
	if (value != NULL)
		nc_json_add_string(json, key, value);
}

/* Likewise, unless it is zero. */
static void
add_number(StringInfo json, const char *key, int value)
{
	if (value != 0)
		nc_json_add_int(json, key, value);
}

/* Returns a character's position in a name, from 1, or 0 if it is absent. */
static int
position_of(NcName character, NcName name)
{
	NcCharacter next;

	for (int position = 1; nc_next_character(&name, &next); position++)
	{
		if (nc_name_equal(next.text, character))
			return position;
	}
	return 0;
}

static void
add_particulars(StringInfo json, const NcVerdict *verdict, NcName name)
{
	NcName character = verdict->character.text;

	add_number(json, "limit", verdict->limit);
	if (character.length > 0)
	{
		add_text(json, "character",
				 pnstrdup(character.bytes, character.length));
		add_number(json, "position", position_of(character, name));
	}
	add_number(json, "pattern", verdict->pattern);
	add_text(json, "constraint", verdict->constraint);
	add_text(json, "separators", verdict->separators);
	if (verdict->until != 0 && !TIMESTAMP_NOT_FINITE(verdict->until))
		add_text(json, "until",
				 JsonEncodeDateTime(NULL, TimestampTzGetDatum(verdict->until),
									TIMESTAMPTZOID, NULL));
}

/* Adds what stands in a name's way, which only a moderator may know. */
static void
add_cause(StringInfo json, const NcVerdict *verdict)
{
	NcName similar = verdict->similar_to;

	add_text(json, "entry", verdict->entry);
	add_text(json, "kind", verdict->kept_by);
	if (similar.bytes != NULL)
		add_text(json, "similar_to", pnstrdup(similar.bytes, similar.length));
}

Datum
username_explain(PG_FUNCTION_ARGS)
{
	NcQuestion question;
	NcVerdict verdict;
	StringInfo json = nc_json_begin("{}");
	bool is_moderator;

	if (!question_arguments(fcinfo, &question))
		PG_RETURN_NULL();

	/* Ask first, as refreshing the cache would free what a verdict points to.
	 */
	is_moderator = nc_moderates(nc_namespace_for_check(question.ns));
	verdict = nc_check(&question);

	nc_json_add_bool(json, "available", verdict.reason == NC_AVAILABLE);
	add_text(json, "reason", nc_reason_name(verdict.reason));
	add_text(json, "message",
			 nc_verdict_message(&verdict, nc_language_setting));
	add_text(json, "decided_by", nc_layer_name(verdict.layer));
	add_particulars(json, &verdict, question.name);
	if (is_moderator)
		add_cause(json, &verdict);
	return nc_jsonb_datum(json->data);
}
