/*
 * scope.c
 *		The other columns of a composite key, from a caller's JSON.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "policy/scope.h"

static bool
is_scope_column(const NcKey *key, const JsonbValue *column)
{
	NcName name = {column->val.string.val, column->val.string.len};

	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		if (nc_name_equal(name,
						  nc_name_of_string(NameStr(key->inputs[i].name))))
			return true;
	}
	return false;
}

static bool
is_used(NcNamespace *ns, const JsonbValue *column)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		/* With no key to go by, we cannot blame the caller. */
		if (source->key == NULL || is_scope_column(source->key, column))
			return true;
	}
	return ns->sources == NIL;
}

static JsonbValue *
find_column(const NcKey *key, int input, Jsonb *scope, JsonbValue *buffer)
{
	const char *column = NameStr(key->inputs[input].name);
	JsonbValue *value =
		scope == NULL ? NULL :
						getKeyJsonValueFromContainer(
							&scope->root, column, (int) strlen(column), buffer);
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

/* A wrong scope is an error whichever layer would have answered. */
Jsonb *
nc_scope_validate(NcNamespace *ns, Datum scope)
{
	Jsonb *object = DatumGetJsonbP(scope);
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	JsonbIteratorToken token;
	JsonbValue item;
	ListCell *cell;

	if (!JB_ROOT_IS_OBJECT(object))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("scope must be a JSON object"),
			 errhint(
				 "Its keys are column names, as in '{\"realm_id\": \"acme\"}'.")));

	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		if (token == WJB_KEY && !is_used(ns, &item))
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg(
					 "no index in namespace \"%s\" has \"%s\" as a scope column",
					 NameStr(ns->name),
					 pnstrdup(item.val.string.val, item.val.string.len)),
				 errhint(
					 "The column \"key\" of namecheck_status shows each index's columns.")));
	}

	foreach(cell, ns->sources)
	{
		const NcKey *key = ((NcSource *) lfirst(cell))->key;

		for (int i = NC_NAME_INPUT + 1; key != NULL && i < key->nasked; i++)
			find_column(key, i, object, &item);
	}
	return object;
}

static char *
value_text(JsonbValue *value, Oid type, const char *column)
{
	if (type == JSONBOID || type == JSONOID)
		return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);

	switch (value->type)
	{
		case jbvString:
			return pnstrdup(value->val.string.val, value->val.string.len);
		case jbvNumeric:
			return DatumGetCString(DirectFunctionCall1(
				numeric_out, NumericGetDatum(value->val.numeric)));
		case jbvBool:
			return pstrdup(value->val.boolean ? "true" : "false");
		default:
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("scope column \"%s\" is given an array or an object",
						column),
				 errhint("Pass a string, a number, a boolean or null.")));
	}
}

/* As a domain's base type, so that none of a table owner's code runs. */
void
nc_scope_fill(const NcKey *key, Jsonb *scope, NcValues *inputs)
{
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		const NcKeyInput *input = &key->inputs[i];
		int32 typmod = input->typmod;
		JsonbValue buffer;
		JsonbValue *value = find_column(key, i, scope, &buffer);
		Oid type;
		Oid function;
		Oid parameter;

		inputs->nulls[i] = value->type == jbvNull;
		if (inputs->nulls[i])
			continue;
		type = getBaseTypeAndTypmod(input->type, &typmod);
		getTypeInputInfo(type, &function, &parameter);
		inputs->values[i] = OidInputFunctionCall(
			function, value_text(value, type, NameStr(input->name)), parameter,
			typmod);
	}
}
