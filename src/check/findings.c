/*
 * findings.c
 *		The rows that namecheck_audit() returns.
 *
 * These functions leave garbage in the current memory context.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/json.h"

#include "check/check.h"

/* Adds a field to a JSON object that lacks its closing brace. */
static void
add_field(StringInfo object, const char *field, const char *value)
{
	if (object->len > 1)
		appendStringInfoChar(object, ',');
	escape_json(object, field);
	appendStringInfoChar(object, ':');
	if (value == NULL)
		appendStringInfoString(object, "null");
	else
		escape_json(object, value);
}

static StringInfo
begin_object(void)
{
	StringInfo object = makeStringInfo();

	appendStringInfoChar(object, '{');
	return object;
}

static char *
end_object(StringInfo object)
{
	appendStringInfoChar(object, '}');
	return object->data;
}

/* Prints one of a row's inputs, or returns NULL.  No domain's code is run. */
char *
nc_input_as_text(const NcKey *key, const NcValues *inputs, int input)
{
	Oid output;
	bool is_varlena;

	if (inputs->nulls[input])
		return NULL;
	getTypeOutputInfo(key->inputs[input].type, &output, &is_varlena);
	return OidOutputFunctionCall(output, inputs->values[input]);
}

/* A row's scope as a check would be given it, or NULL if the key has none. */
const char *
nc_scope_as_json(const NcKey *key, const NcValues *inputs)
{
	StringInfo object;

	if (key->nasked == 1)
		return NULL;
	object = begin_object();
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
		add_field(object, NameStr(key->inputs[i].name),
				  nc_input_as_text(key, inputs, i));
	return end_object(object);
}

/* Returns a row, adding to its detail what every row has. */
static void
report(ReturnSetInfo *result, const NcStoredName *stored, const char *reason,
	   StringInfo detail)
{
	Datum values[4];
	bool nulls[4] = {0};

	add_field(detail, "column", NameStr(stored->source->definition.column));
	if (stored->scope != NULL)
		appendStringInfo(detail, ",\"scope\":%s", stored->scope);

	values[0] = ObjectIdGetDatum(stored->source->definition.table);
	values[1] = PointerGetDatum(
		cstring_to_text_with_len(stored->name.bytes, stored->name.length));
	values[2] = CStringGetTextDatum(reason);
	values[3] =
		DirectFunctionCall1(jsonb_in, CStringGetDatum(end_object(detail)));
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Reports a name that would be refused if it were new. */
void
nc_report_refused(ReturnSetInfo *result, const NcStoredName *stored,
				  const NcVerdict *verdict)
{
	StringInfo detail = begin_object();

	add_field(detail, "message", nc_verdict_message(verdict));
	if (verdict->constraint != NULL)
		add_field(detail, "constraint", verdict->constraint);
	report(result, stored, nc_reason_name(verdict->reason), detail);
}

/* Reports a name that looks like another. */
void
nc_report_pair(ReturnSetInfo *result, const NcStoredName *stored,
			   const NcStoredName *other)
{
	StringInfo detail = begin_object();
	Datum table = ObjectIdGetDatum(other->source->definition.table);

	add_field(detail, "other_name",
			  pnstrdup(other->name.bytes, other->name.length));
	add_field(detail, "other_table",
			  DatumGetCString(DirectFunctionCall1(regclassout, table)));
	add_field(detail, "other_column",
			  NameStr(other->source->definition.column));
	report(result, stored, nc_reason_name(NC_TOO_SIMILAR), detail);
}
