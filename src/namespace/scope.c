/*
 * scope.c
 *		Converting the JSON argument "scope" to values for a key's other
 *		columns.
 *
 * A scope must give every column, other than the name, of the index that a
 * source's filter follows.  It may also give the columns of other unique
 * indexes, which a check then searches too.
 *
 * Every check in a scoped namespace comes here, so the usual scope, a single
 * integer or string, is read directly from its on-disk format.  pg_upgrade
 * keeps that format stable.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/json.h"

#include "namespace/namespace.h"

/*
 * From numeric.c.  A numeric's digits are in base 10000, and follow a 16-bit
 * header.  For an integer that is not negative, the header is NUMERIC_SHORT
 * plus the weight, which is the first digit's exponent.
 */
#define NUMERIC_SHORT 0x8000
#define NUMERIC_BASE 10000
#define MAX_INT64_WEIGHT 4

/*
 * Finds a scope column by name among the inputs of some keys, or returns NULL.
 */
static const NcKeyInput *
find_input(List *keys, const char *column)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		const NcKey *key = lfirst(cell);

		for (int i = NC_NAME_INPUT + 1; key->searchable && i < key->nasked; i++)
		{
			if (strcmp(column, NameStr(key->inputs[i].name)) == 0)
				return &key->inputs[i];
		}
	}
	return NULL;
}

/*
 * Finds a column that the current user may give in a source's scope, or NULL.
 */
static const NcKeyInput *
find_scope_column(NcSource *source, const char *column)
{
	const NcKeyInput *input = find_input(source->chosen, column);

	if (input != NULL)
		return input;

	/*
	 * require_may_check() tested privileges only on the columns of
	 * source->chosen, so test them here for any other column.
	 */
	input = find_input(nc_source_other_keys(source), column);
	return input != NULL && nc_may_extend_scope(source, column) ? input : NULL;
}

/* True if some source of the namespace accepts a column in its scope. */
static bool
is_used(NcNamespace *ns, const char *column)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		/* With no usable index, we cannot tell what the scope columns are. */
		if (source->key == NULL || find_scope_column(source, column) != NULL)
			return true;
	}
	return ns->sources == NIL;
}

/*
 * Returns the scope's value for one of a key's inputs, or NULL if it has none.
 */
static inline JsonbValue *
find_value(const NcKey *key, int input, Jsonb *scope, JsonbValue *buffer)
{
	const char *column = NameStr(key->inputs[input].name);
	int length = (int) strlen(column);
	const JEntry *entries;
	char *data;

	if (scope == NULL)
		return NULL;

	/*
	 * An object with one pair has two JEntrys, followed by the key and the
	 * value.
	 */
	entries = scope->root.children;
	data = (char *) &entries[2];
	if (scope->root.header == (JB_FOBJECT | 1) &&
		JBE_OFFLENFLD(entries[0]) == length &&
		memcmp(data, column, length) == 0)
	{
		if (JBE_ISNUMERIC(entries[1]))
		{
			buffer->type = jbvNumeric;
			buffer->val.numeric = (Numeric) (data + INTALIGN(length));
			return buffer;
		}
		if (JBE_ISSTRING(entries[1]) && !JBE_HAS_OFF(entries[1]))
		{
			buffer->type = jbvString;
			buffer->val.string.val = data + length;
			buffer->val.string.len = (int) JBE_OFFLENFLD(entries[1]);
			return buffer;
		}
	}
	return getKeyJsonValueFromContainer(&scope->root, column, length, buffer);
}

/* Like find_value(), but raises an error if the scope lacks the column. */
static JsonbValue *
require_value(const NcKey *key, int input, Jsonb *scope, JsonbValue *buffer)
{
	const char *column = NameStr(key->inputs[input].name);
	JsonbValue *value = find_value(key, input, scope, buffer);
	StringInfoData quoted;

	if (value != NULL)
		return value;

	initStringInfo(&quoted);
	escape_json(&quoted, column);
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		 errmsg("scope lacks column \"%s\" of index %s", column,
				nc_relation_name(key->index)),
		 errhint(
			 "Pass it as in scope => '{%s: \"some value\"}'; null is a value too.",
			 quoted.data)));
}

/*
 * Raises an error if a scope lacks one of a key's columns.  "key" may be NULL.
 */
static void
require_values(const NcKey *key, Jsonb *scope)
{
	JsonbValue buffer;

	for (int i = NC_NAME_INPUT + 1; key != NULL && i < key->nasked; i++)
		require_value(key, i, scope, &buffer);
}

/* Advances to a JSON object's next key, and returns it, or NULL at the end. */
static char *
next_column(JsonbIterator **iterator)
{
	JsonbIteratorToken token;
	JsonbValue item;

	while ((token = JsonbIteratorNext(iterator, &item, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			return pnstrdup(item.val.string.val, item.val.string.len);
	}
	return NULL;
}

/*
 * True in the usual case, which needs no further validation: the namespace has
 * one source, and the scope has exactly the columns of that source's key.
 */
static bool
is_usual(const NcNamespace *ns, Jsonb *scope)
{
	const NcKey *key = list_length(ns->sources) == 1 ?
						   ((NcSource *) linitial(ns->sources))->key :
						   NULL;
	JsonbValue buffer;

	if (key == NULL || !JB_ROOT_IS_OBJECT(scope) ||
		JB_ROOT_COUNT(scope) != key->nasked - 1)
		return false;
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		if (find_value(key, i, scope, &buffer) == NULL)
			return false;
	}
	return true;
}

/*
 * Detoasts a scope argument, and raises an error if it has an unknown column or
 * lacks a required one.  A check calls this first, so that the error does not
 * depend on which stage would have answered.
 */
Jsonb *
nc_scope_validate(NcNamespace *ns, Datum scope)
{
	Jsonb *object = DatumGetJsonbP(scope);
	JsonbIterator *iterator;
	const char *column;
	ListCell *cell;

	if (is_usual(ns, object))
		return object;

	if (!JB_ROOT_IS_OBJECT(object))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("scope must be a JSON object"),
			 errhint(
				 "Its keys are column names, as in '{\"realm_id\": \"acme\"}'.")));

	iterator = JsonbIteratorInit(&object->root);
	while ((column = next_column(&iterator)) != NULL)
	{
		if (!is_used(ns, column))
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg(
					 "no index in namespace \"%s\" has \"%s\" as a scope column",
					 NameStr(ns->name), column),
				 errhint(
					 "The column \"key\" of namecheck_status shows each index's columns.")));
	}

	foreach(cell, ns->sources)
		require_values(((NcSource *) lfirst(cell))->key, object);
	return object;
}

/* Returns a JSON value as text for the input function of a column's type. */
static char *
value_text(JsonbValue *value, const NcKeyInput *input)
{
	if (input->base_type == JSONBOID || input->base_type == JSONOID)
		return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value->type == jbvNumeric)
		return DatumGetCString(DirectFunctionCall1(
			numeric_out, NumericGetDatum(value->val.numeric)));
	if (value->type == jbvBool)
		return pstrdup(value->val.boolean ? "true" : "false");
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("scope column \"%s\" is given an array or an object",
						   NameStr(input->name)),
					errhint("Pass a string, a number, a boolean or null.")));
}

/*
 * Error context callback: adds a hint that names the column with the bad value.
 */
static void
hint_at_column(void *column)
{
	if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_DATA_EXCEPTION)
		errhint("Give scope column \"%s\" a value of its type, or null.",
				(const char *) column);
}

/* Reads a numeric if it is an integer from 0 to "limit", or returns false. */
static bool
read_integer(Numeric numeric, int64 limit, int64 *result)
{
	const uint16 *words = (const uint16 *) VARDATA(numeric);
	int64 sum = 0;
	int ndigits;

	if (VARATT_IS_EXTENDED(numeric) || words[0] < NUMERIC_SHORT ||
		words[0] > NUMERIC_SHORT + MAX_INT64_WEIGHT)
		return false;

	/* Trailing zero digits are not stored. */
	ndigits = (int) ((VARSIZE(numeric) - VARHDRSZ) / sizeof(uint16)) - 1;
	for (int i = 0; i <= words[0] - NUMERIC_SHORT; i++)
	{
		if (pg_mul_s64_overflow(sum, NUMERIC_BASE, &sum) ||
			pg_add_s64_overflow(sum, i < ndigits ? words[i + 1] : 0, &sum))
			return false;
	}
	*result = sum;
	return sum <= limit;
}

/*
 * Converts a common value without calling an input function, or returns false.
 */
static inline bool
convert_directly(const JsonbValue *value, const NcKeyInput *input,
				 Datum *result)
{
	Oid type = input->base_type;
	int64 integer;

	/*
	 * A varchar's limit counts characters, but a string with no more bytes than
	 * the limit certainly fits.
	 */
	if (value->type == jbvString &&
		(type == TEXTOID ||
		 (type == VARCHAROID &&
		  (input->base_typmod < 0 ||
		   value->val.string.len <= input->base_typmod - VARHDRSZ))))
		*result = PointerGetDatum(cstring_to_text_with_len(
			value->val.string.val, value->val.string.len));
	else if (value->type == jbvNumeric && type == INT8OID &&
			 read_integer(value->val.numeric, PG_INT64_MAX, &integer))
		*result = Int64GetDatum(integer);
	else if (value->type == jbvNumeric && type == INT4OID &&
			 read_integer(value->val.numeric, PG_INT32_MAX, &integer))
		*result = Int32GetDatum((int32) integer);
	else
		return false;
	return true;
}

/*
 * Converts a JSON value by the input function of the column's type.  For a
 * domain we use the base type, so that no domain constraint runs.
 */
static pg_noinline Datum
convert_by_input_function(JsonbValue *value, const NcKeyInput *input)
{
	ErrorContextCallback on_error = {error_context_stack, hint_at_column,
									 (void *) NameStr(input->name)};
	char *text = value_text(value, input);
	Oid function;
	Oid parameter;
	Datum result;

	getTypeInputInfo(input->base_type, &function, &parameter);
	error_context_stack = &on_error;
	result =
		OidInputFunctionCall(function, text, parameter, input->base_typmod);
	error_context_stack = on_error.previous;
	return result;
}

/* Converts a JSON value to a scope column's type. */
static inline Datum
convert(JsonbValue *value, const NcKeyInput *input, bool *isnull)
{
	Datum result = 0;

	*isnull = value->type == jbvNull;
	if (*isnull || convert_directly(value, input, &result))
		return result;
	return convert_by_input_function(value, input);
}

/* Sets a key's inputs, other than the name, from a scope. */
void
nc_scope_fill(const NcKey *key, Jsonb *scope, NcValues *inputs)
{
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		JsonbValue buffer;

		inputs->values[i] = convert(require_value(key, i, scope, &buffer),
									&key->inputs[i], &inputs->nulls[i]);
	}
}

/*
 * Returns the source's columns that a scope gives, as a List of NcKnownColumn.
 */
List *
nc_scope_row(NcSource *source, Jsonb *scope)
{
	JsonbIterator *iterator = scope ? JsonbIteratorInit(&scope->root) : NULL;
	List *row = NIL;
	const char *column;
	ListCell *cell;

	foreach(cell, source->chosen)
		require_values(lfirst(cell), scope);

	while ((column = next_column(&iterator)) != NULL)
	{
		const NcKeyInput *input = find_scope_column(source, column);
		JsonbValue item;
		Datum value;
		bool isnull;

		if (input == NULL)
			continue;
		JsonbIteratorNext(&iterator, &item, true);
		value = convert(&item, input, &isnull);
		row = nc_row_with(row, column, value, isnull);
	}
	return row;
}

/*
 * Adds a name to "row", a List of NcKnownColumn, as the source's column would
 * store it.  Returns the new list, or NIL if the name is too long for the
 * column or the column is gone.
 */
List *
nc_row_with_name(List *row, const NcSource *source, NcName name)
{
	Datum value;

	if (!AttributeNumberIsValid(source->column.attnum) ||
		!nc_column_value(&source->column, name, &value))
		return NIL;
	return nc_row_with(row, NameStr(source->definition.column), value, false);
}
