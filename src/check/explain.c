/*
 * explain.c
 *		username_explain(): a verdict with its particulars, as JSON.
 */
#include "postgres.h"

#include "utils/json.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(username_explain);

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

/* Counts from 1.  Returns 0 if only the folded name has the character. */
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
	add_text(json, "constraint", verdict->constraint);
	add_text(json, "separators", verdict->separators);
	if (verdict->until != 0 && !TIMESTAMP_NOT_FINITE(verdict->until))
		add_text(json, "until",
				 JsonEncodeDateTime(NULL, TimestampTzGetDatum(verdict->until),
									TIMESTAMPTZOID, NULL));
}

Datum
username_explain(PG_FUNCTION_ARGS)
{
	NcQuestion question;
	NcVerdict verdict;
	StringInfo json = nc_json_begin("{}");
	char *entry;

	if (!nc_question_arguments(fcinfo, &question))
		PG_RETURN_NULL();
	verdict = nc_check(&question);
	entry = verdict.entry != NULL ? pstrdup(verdict.entry) : NULL;

	nc_json_add_bool(json, "available", verdict.reason == NC_AVAILABLE);
	add_text(json, "reason", nc_reason_name(verdict.reason));
	add_text(json, "message", nc_verdict_message(&verdict));
	add_text(json, "decided_by", nc_layer_name(verdict.layer));
	add_particulars(json, &verdict, question.name);
	if (entry != NULL && nc_owns_namespace(nc_namespace_for_check(question.ns)))
		add_text(json, "entry", entry);
	return nc_jsonb_datum(json->data);
}
