/*
 * scope.c
 *		The other columns of a composite key, from a caller's JSON.
 *
 * A scope must give the columns of the index that a source follows.  It may
 * also give the columns of other unique indexes, which are then searched too.
 */
#include "postgres.h"

#include "utils/json.h"
#include "utils/rls.h"

#include "namespace/namespace.h"

/*
 * True if the user has one of these privileges on a column, or on any column if
 * the number is invalid.  Also true if the table or the column has been
 * dropped: every answer is then "maybe", which reveals nothing.
 */
bool
nc_may_use_column(Oid table, AttrNumber column, AclMode mode)
{
	bool missing = false;

	if (pg_class_aclcheck_ext(table, GetUserId(), mode, &missing) ==
		ACLCHECK_OK)
		return true;
	if (!AttributeNumberIsValid(column))
		return missing || pg_attribute_aclcheck_all(table, GetUserId(), mode,
													ACLMASK_ANY) == ACLCHECK_OK;
	return pg_attribute_aclcheck_ext(table, column, GetUserId(), mode,
									 &missing) == ACLCHECK_OK ||
		   missing;
}

/*
 * True if the user can choose a scope column's value in a command, which is
 * ACL_INSERT, ACL_UPDATE or ACL_SELECT.  For an UPDATE, SELECT on the column is
 * enough, since the WHERE clause can pick a row in that scope.
 */
static bool
may_choose(Oid table, AttrNumber column, AclMode command)
{
	return nc_may_use_column(table, column,
							 command == ACL_UPDATE ? ACL_UPDATE | ACL_SELECT :
													 command);
}

/*
 * True if such a command could tell the user whether a name is taken in a scope
 * of the user's choice.  A SELECT cannot while row security hides rows.
 */
bool
nc_may_use_key(const NcSource *source, AclMode command)
{
	Oid table = source->definition.table;
	ListCell *cell;

	foreach(cell, source->chosen)
	{
		const NcKey *key = lfirst(cell);

		for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
		{
			if (!may_choose(table, key->inputs[i].attnum, command))
				return false;
		}
	}
	return nc_may_use_column(table, source->column.attnum, command) &&
		   (command != ACL_SELECT ||
			check_enable_rls(table, InvalidOid, true) != RLS_ENABLED);
}

/* Finds a column in the scope of one of these keys. */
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

/* Finds a column that the user may give as the scope of a source, or NULL. */
static const NcKeyInput *
find_scope_column(NcSource *source, const char *column)
{
	static const AclMode commands[] = {ACL_INSERT, ACL_UPDATE, ACL_SELECT};
	Oid table = source->definition.table;
	const NcKeyInput *input = find_input(source->chosen, column);

	if (input != NULL)
		return input;

	/* The right to check names covers only the chosen keys' columns. */
	input = find_input(nc_source_other_keys(source), column);
	for (int i = 0; input != NULL && i < (int) lengthof(commands); i++)
	{
		if (nc_may_use_key(source, commands[i]) &&
			may_choose(table, get_attnum(table, column), commands[i]))
			return input;
	}
	return NULL;
}

/* True if some source of the namespace accepts this scope column. */
static bool
is_used(NcNamespace *ns, const char *column)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		/* A source with no usable index cannot tell its scope columns. */
		if (source->key == NULL || find_scope_column(source, column) != NULL)
			return true;
	}
	return ns->sources == NIL;
}

/* Fetches one of a key's inputs from the scope, or returns NULL. */
static JsonbValue *
find_value(const NcKey *key, int input, Jsonb *scope, JsonbValue *buffer)
{
	const char *column = NameStr(key->inputs[input].name);

	return scope == NULL ?
			   NULL :
			   getKeyJsonValueFromContainer(&scope->root, column,
											(int) strlen(column), buffer);
}

/* Like find_value(), but the scope must have it. */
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

/* Raises an error if a scope lacks a column of a key, which may be NULL. */
static void
require_values(const NcKey *key, Jsonb *scope)
{
	JsonbValue buffer;

	for (int i = NC_NAME_INPUT + 1; key != NULL && i < key->nasked; i++)
		require_value(key, i, scope, &buffer);
}

/* Moves to a JSON object's next key, and returns it; NULL at the end. */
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
 * True in the usual case: there is one source, and a scope has just its
 * columns.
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
 * Returns a scope argument, or raises an error if it has too few or too many
 * columns.  Checks call this first, so that the error does not depend on which
 * stage would have answered.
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

/* Returns the text that a column's input function should be given. */
static char *
value_text(JsonbValue *value, Oid type)
{
	if (type == JSONBOID || type == JSONOID)
		return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value->type == jbvNumeric)
		return DatumGetCString(DirectFunctionCall1(
			numeric_out, NumericGetDatum(value->val.numeric)));
	return pstrdup(value->val.boolean ? "true" : "false");
}

/* Error context callback: names the column whose value could not be read. */
static void
hint_at_column(void *column)
{
	if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_DATA_EXCEPTION)
		errhint("Give scope column \"%s\" a value of its type, or null.",
				(const char *) column);
}

/* Converts the common values with no input function.  False for the others. */
static bool
convert_directly(const JsonbValue *value, const NcKeyInput *input,
				 Datum *result)
{
	Oid type = input->base_type;

	if (value->type == jbvString && type == TEXTOID)
		*result = PointerGetDatum(cstring_to_text_with_len(
			value->val.string.val, value->val.string.len));
	else if (value->type == jbvNumeric &&
			 (type == INT4OID || type == INT8OID) &&
			 DatumGetInt32(DirectFunctionCall1(
				 numeric_scale, NumericGetDatum(value->val.numeric))) == 0)
		*result =
			DirectFunctionCall1(type == INT4OID ? numeric_int4 : numeric_int8,
								NumericGetDatum(value->val.numeric));
	else
		return false;
	return true;
}

/*
 * Converts a JSON value to a column's type.  For a domain the base type is
 * used, so that no domain constraint runs.
 */
static Datum
convert(JsonbValue *value, const NcKeyInput *input, bool *isnull)
{
	ErrorContextCallback on_error = {error_context_stack, hint_at_column,
									 (void *) NameStr(input->name)};
	Oid function;
	Oid parameter;
	Datum result;
	char *text;

	*isnull = value->type == jbvNull;
	if (*isnull)
		return 0;
	if (!IsAJsonbScalar(value) && input->base_type != JSONBOID &&
		input->base_type != JSONOID)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("scope column \"%s\" is given an array or an object",
						NameStr(input->name)),
				 errhint("Pass a string, a number, a boolean or null.")));

	error_context_stack = &on_error;
	if (!convert_directly(value, input, &result))
	{
		getTypeInputInfo(input->base_type, &function, &parameter);
		text = value_text(value, input->base_type);
		result =
			OidInputFunctionCall(function, text, parameter, input->base_typmod);
	}
	error_context_stack = on_error.previous;
	return result;
}

/* The part of nc_scope_inputs() that is not inline. */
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

/* Returns the columns that a scope gives, as a List of NcKnownColumn. */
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
 * Adds the name to a row, as the column would store it.  Returns NIL if the
 * name is too long for the column.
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
