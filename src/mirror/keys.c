/*
 * keys.c
 *		Telling a mirror how to compute a source's key, if it can.
 *
 * The key must have one part that reads the name, through a few functions that
 * we know.  Each other part must be a bare column of a type whose hash the core
 * can compute; see core/client/keys.c.
 */
#include "postgres.h"

#include "mirror/mirror.h"

static bool
is_lookalike_function(Oid function)
{
	return function == nc_own_function(NC_LOOKALIKE_FUNCTION) ||
		   function == nc_own_function(NC_SKELETON_FUNCTION);
}

static bool
is_known_call(const FuncExpr *call)
{
	const Const *second =
		list_length(call->args) > 1 ? lsecond(call->args) : NULL;

	return (call->funcid == F_LOWER_TEXT || call->funcid == F_UPPER_TEXT ||
			call->funcid == NC_CASEFOLD_FUNCTION ||
			is_lookalike_function(call->funcid)) &&
		   (second == NULL || (IsA(second, Const) && !second->constisnull));
}

/* Lists an expression's calls, innermost first.  False if one is not known. */
static bool
list_calls(Expr *expression, List **calls)
{
	*calls = NIL;
	for (;;)
	{
		if (IsA(expression, RelabelType))
			expression = ((RelabelType *) expression)->arg;
		else if (IsA(expression, CollateExpr))
			expression = ((CollateExpr *) expression)->arg;
		else if (IsA(expression, FuncExpr) &&
				 is_known_call((FuncExpr *) expression))
		{
			*calls = lcons(expression, *calls);
			expression = linitial(((FuncExpr *) expression)->args);
		}
		else
			return IsA(expression, Var);
	}
}

/*
 * True if a client can compute the part that reads the name.  The server also
 * applies a deciding key to the reservations, which a mirror cannot do.  So
 * that key may only lower the name, in which case folding has the same effect.
 */
static bool
can_compute_name(const NcSource *source, const NcKeyPart *part)
{
	List *calls;
	Oid function;

	if (!(part->method == NC_HASH_BYTES || part->is_citext) ||
		!list_calls(part->expression, &calls))
		return false;
	if (calls == NIL || source->definition.of_skeletons)
		return true;

	function = ((FuncExpr *) linitial(calls))->funcid;
	return list_length(calls) == 1 && !part->is_citext &&
		   (function == F_LOWER_TEXT || (function == NC_CASEFOLD_FUNCTION &&
										 source->column.fold != NC_FOLD_UPPER));
}

/* Returns the JSON for a part's scope column, or NULL if it is not one. */
static char *
column_json(const NcKey *key, const NcKeyPart *part)
{
	NcScopeType kind = NC_INTEGER_SCOPE;
	Oid hash =
		part->method == NC_HASH_FUNCTION ? part->hash.fn_oid : InvalidOid;
	int64 limit = 0;
	StringInfo json = nc_json_begin("{}");
	int32 typmod;
	Oid type;

	if (part->input == NC_NOT_AN_INPUT || part->is_citext)
		return NULL;
	typmod = key->inputs[part->input].typmod;
	type = getBaseTypeAndTypmod(key->inputs[part->input].type, &typmod);

	if (type == INT2OID && hash == F_HASHINT2EXTENDED)
		limit = PG_INT16_MAX;
	else if (type == INT4OID && hash == F_HASHINT4EXTENDED)
		limit = PG_INT32_MAX;
	else if (type == INT8OID && hash == F_HASHINT8EXTENDED)
		limit = PG_INT64_MAX;
	else if (type == UUIDOID && hash == F_UUID_HASH_EXTENDED)
		kind = NC_UUID_SCOPE;
	else if ((type == TEXTOID || type == VARCHAROID) &&
			 part->method == NC_HASH_BYTES)
	{
		kind = NC_TEXT_SCOPE;
		limit = typmod >= VARHDRSZ ? typmod - VARHDRSZ : INT_MAX;
	}
	else
		return NULL;

	nc_json_add_string(json, "column", NameStr(key->inputs[part->input].name));
	nc_json_add_int(json, "type", kind);
	nc_json_add_int(json, "limit", limit);
	return json->data;
}

static bool
reads_only_name(const NcKeyPart *part)
{
	return part->reads == nc_input_bit(NC_NAME_INPUT);
}

/* True if a condition might raise an error in a check, unlike in a mirror. */
static bool
is_risky(const NcKey *key, const NcKeyCondition *condition)
{
	return (condition->reads & nc_input_bit(NC_NAME_INPUT)) != 0 ||
		   condition->reads == 0 ||
		   (key->can_fail &&
			(condition->reads & ~nc_first_inputs(key->nasked)) == 0);
}

/* True if a client can compute a source's key.  The source must have one. */
bool
nc_key_can_be_mirrored(const NcSource *source)
{
	const NcKey *key = source->key;
	int names = 0;

#ifdef WORDS_BIGENDIAN
	return false;
#endif
	for (int i = 0; i < key->nconditions; i++)
	{
		if (is_risky(key, &key->conditions[i]))
			return false;
	}
	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];

		names += reads_only_name(part);
		if (reads_only_name(part) ? !can_compute_name(source, part) :
									column_json(key, part) == NULL)
			return false;
	}
	return names == 1 && list_length(source->chosen) == 1 &&
		   source->column.storage == NC_STORED_AS_TEXT;
}

/* Returns the number of a function's map, after adding it if it is new. */
int
nc_number_of_map(NcKeyTables *tables, Oid function, Oid collation)
{
	NcCaseFunction *wanted = palloc(sizeof(NcCaseFunction));
	ListCell *cell;

	*wanted = (NcCaseFunction){function, collation, tables->for_reservations};
	foreach(cell, tables->functions)
	{
		if (nc_same_case_function(*(NcCaseFunction *) lfirst(cell), *wanted))
			return foreach_current_index(cell);
	}
	tables->functions = lappend(tables->functions, wanted);
	return list_length(tables->functions) - 1;
}

/* Likewise for a scope column. */
static int
number_of_column(NcKeyTables *tables, char *json)
{
	ListCell *cell;

	foreach(cell, tables->columns)
	{
		if (strcmp(lfirst(cell), json) == 0)
			return foreach_current_index(cell);
	}
	tables->columns = lappend(tables->columns, json);
	return list_length(tables->columns) - 1;
}

/*
 * Returns the steps from a stored name to its key, as a JSON array.  A step is
 * a map's number, null for the look-alike key, or what a skeleton ignores.
 */
static char *
steps_json(NcKeyTables *tables, const NcKeyPart *part)
{
	StringInfo json = nc_json_begin("[]");
	List *calls;
	ListCell *cell;

	list_calls(part->expression, &calls);
	foreach(cell, calls)
	{
		const FuncExpr *call = lfirst(cell);

		if (!is_lookalike_function(call->funcid))
			nc_json_add_int(
				json, NULL,
				nc_number_of_map(tables, call->funcid, call->inputcollid));
		else if (call->funcid == nc_own_function(NC_LOOKALIKE_FUNCTION))
			nc_json_add(json, NULL, NULL);
		else if (list_length(call->args) == 1)
			nc_json_add_string(json, NULL, "");
		else
			nc_json_add_string(
				json, NULL,
				TextDatumGetCString(
					((Const *) lsecond(call->args))->constvalue));
	}
	if (part->is_citext)
		nc_json_add_int(
			json, NULL,
			nc_number_of_map(tables, F_LOWER_TEXT, DEFAULT_COLLATION_OID));
	return json->data;
}

/* Starts the JSON object for a source whose key can be mirrored. */
StringInfo
nc_key_json(NcKeyTables *tables, const NcSource *source)
{
	const NcKey *key = source->key;
	NcFold fold = source->column.fold;
	StringInfo json = nc_json_begin("{}");
	StringInfo parts = nc_json_begin("[]");

	if (fold == NC_FOLD_NONE)
		nc_json_add(json, "fold", NULL);
	else
		nc_json_add_int(json, "fold",
						nc_number_of_map(tables,
										 fold == NC_FOLD_LOWER ? F_LOWER_TEXT :
																 F_UPPER_TEXT,
										 DEFAULT_COLLATION_OID));
	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];

		if (reads_only_name(part))
			nc_json_add(json, "steps", steps_json(tables, part));
		nc_json_add_int(parts, NULL,
						reads_only_name(part) ?
							-1 :
							number_of_column(tables, column_json(key, part)));
	}
	nc_json_add(json, "parts", parts->data);
	nc_json_add_bool(json, "of_lookalikes", source->definition.of_skeletons);

	/* A fold turns characters outside the alphabet into its letters. */
	if (fold != NC_FOLD_NONE)
		tables->rules = NULL;
	return json;
}

/* Adds the maps and the scope columns that the keys refer to, to an object. */
void
nc_add_key_tables(StringInfo json, const NcKeyTables *tables)
{
	StringInfo maps = nc_json_begin("[]");
	StringInfo columns = nc_json_begin("[]");
	ListCell *cell;

	foreach(cell, tables->functions)
		nc_json_add(
			maps, NULL,
			nc_character_map(*(NcCaseFunction *) lfirst(cell), tables->rules));
	foreach(cell, tables->columns)
		nc_json_add(columns, NULL, lfirst(cell));
	nc_json_add(json, "maps", maps->data);
	nc_json_add(json, "scope", columns->data);
}

/* Hashes a key's description, to compare a shard with its table. */
uint64
nc_hash_of_key(const NcSource *source)
{
	NcKeyTables tables = {0};
	StringInfo json = nc_key_json(&tables, source);

	nc_add_key_tables(json, &tables);
	return nc_hash(json->data, json->len);
}
