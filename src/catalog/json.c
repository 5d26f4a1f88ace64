/*
 * json.c
 *		Building JSON objects and arrays.
 *
 * An object or array is a StringInfo that holds valid JSON text after every
 * call, so there is nothing to close.  The nc_json_add functions append a
 * member to an object, or an element to an array if "key" is NULL.  To nest a
 * value, build it first and pass its text to nc_json_add().
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/json.h"

#include "catalog/catalogs.h"

/* Starts from the text of an object or array, such as "{}" or "[]". */
StringInfo
nc_json_begin(const char *initial)
{
	StringInfo json = makeStringInfo();

	appendStringInfoString(json, initial);
	return json;
}

/* Removes the closing bracket, and appends what must precede a new value. */
static void
begin_value(StringInfo json, const char *key)
{
	Assert(json->data[0] == (key != NULL ? '{' : '['));
	if (--json->len > 1)
		appendStringInfoChar(json, ',');
	if (key != NULL)
	{
		escape_json(json, key);
		appendStringInfoChar(json, ':');
	}
}

static void
end_value(StringInfo json)
{
	appendStringInfoChar(json, json->data[0] == '{' ? '}' : ']');
}

/* Adds a value that is already JSON text.  NULL becomes a JSON null. */
void
nc_json_add(StringInfo json, const char *key, const char *value)
{
	begin_value(json, key);
	appendStringInfoString(json, value != NULL ? value : "null");
	end_value(json);
}

/* Adds a string, quoted and escaped.  NULL becomes a JSON null. */
void
nc_json_add_string(StringInfo json, const char *key, const char *value)
{
	begin_value(json, key);
	if (value != NULL)
		escape_json(json, value);
	else
		appendStringInfoString(json, "null");
	end_value(json);
}

void
nc_json_add_int(StringInfo json, const char *key, int64 value)
{
	begin_value(json, key);
	appendStringInfo(json, INT64_FORMAT, value);
	end_value(json);
}

void
nc_json_add_bool(StringInfo json, const char *key, bool value)
{
	nc_json_add(json, key, value ? "true" : "false");
}

/* Parses JSON text into a jsonb datum. */
Datum
nc_jsonb_datum(const char *json)
{
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json));
}
