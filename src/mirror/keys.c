/*
 * keys.c
 *		The description's field "keys": how a mirror computes each source's key,
 *		and which filter it then probes.
 *
 * A key can be mirrored if exactly one of its parts reads the name, through a
 * few functions that we know.  Each other part must be a bare column of a type
 * whose hash the core can compute; see core/client/keys.c.
 */
#include "postgres.h"

#include "mirror/mirror.h"

/*
 * The character maps and scope columns that all of a description's keys share.
 * A key refers to each by its position in the list.
 */
typedef struct Shared
{
	const NcRules *rules;  /* map only this alphabet; NULL to map all */
	bool for_reservations; /* see NcCaseFunction */
	List *functions; /* for each map, its function and collation as a string */
	List *maps;		 /* of JSON strings */
	List *columns;	 /* of JSON strings */
} Shared;

static bool
is_lookalike_function(Oid function)
{
	return function == nc_own_function(NC_LOOKALIKE_FUNCTION) ||
		   function == nc_own_function(NC_SKELETON_FUNCTION);
}

/* True if a mirror can compute a function call on a name. */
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

/*
 * Sets *calls to the function calls that an expression applies to a column,
 * innermost first.  Returns false if the expression has anything else.
 */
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
 * True if a mirror can compute the key part that reads the name.
 *
 * The server refuses a name whose key in a unique index equals a reservation's
 * key.  A mirror cannot compute the reservations' keys, and finds them by case
 * folding instead.  That finds the same reservations only if the key does no
 * more than lower or fold the name's case.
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

/*
 * Returns the JSON for a key part that is a scope column, or NULL if a mirror
 * cannot hash the part.
 */
static char *
column_json(const NcKey *key, const NcKeyPart *part)
{
	NcScopeType kind = NC_INTEGER_SCOPE;
	Oid hash =
		part->method == NC_HASH_FUNCTION ? part->hash.fn_oid : InvalidOid;
	int64 limit = 0;
	NcBuffer *json = nc_json_begin("{}");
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
	return json->bytes;
}

static bool
reads_only_name(const NcKeyPart *part)
{
	return part->reads == nc_input_bit(NC_NAME_INPUT);
}

/*
 * True if a condition of a partial index reads the name, reads no column, or
 * could raise an error in a check.  A mirror evaluates no conditions, so its
 * answer might then differ from the server's.
 */
static bool
is_risky(const NcKey *key, const NcKeyCondition *condition)
{
	return (condition->reads & nc_input_bit(NC_NAME_INPUT)) != 0 ||
		   condition->reads == 0 ||
		   (key->can_fail &&
			(condition->reads & ~nc_first_inputs(key->nasked)) == 0);
}

/*
 * True if a mirror can compute source->key, which must not be NULL.  Always
 * false on a big-endian server, since mirrors compute little-endian hashes.
 */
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

/* Returns a string's position in a list, appending the string if need be. */
static int
position_in(List **strings, char *string)
{
	ListCell *cell;

	foreach(cell, *strings)
	{
		if (strcmp(lfirst(cell), string) == 0)
			return foreach_current_index(cell);
	}
	*strings = lappend(*strings, string);
	return list_length(*strings) - 1;
}

/* Returns the position of a case function's map, as JSON. */
static char *
map_position(Shared *shared, Oid function, Oid collation)
{
	NcCaseFunction call = {function, collation, shared->for_reservations};
	int position =
		position_in(&shared->functions, psprintf("%u %u", function, collation));

	if (position == list_length(shared->maps))
		shared->maps =
			lappend(shared->maps, nc_character_map(call, shared->rules));
	return psprintf("%d", position);
}

/*
 * Returns the conversions from a stored name to its key, as a JSON array.  A
 * number selects a character map, and null stands for the look-alike key.  A
 * string stands for the skeleton, and lists the characters to ignore.
 */
static char *
steps_json(Shared *shared, const NcKeyPart *part)
{
	NcBuffer *json = nc_json_begin("[]");
	List *calls;
	ListCell *cell;

	list_calls(part->expression, &calls);
	foreach(cell, calls)
	{
		const FuncExpr *call = lfirst(cell);

		if (!is_lookalike_function(call->funcid))
			nc_json_add(json, NULL,
						map_position(shared, call->funcid, call->inputcollid));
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
		nc_json_add(json, NULL,
					map_position(shared, F_LOWER_TEXT, DEFAULT_COLLATION_OID));
	return json->bytes;
}

/* Like steps_json(), for a skeleton that ignores the given characters. */
static char *
skeleton_json(const char *ignored)
{
	NcBuffer *json = nc_json_begin("[]");

	nc_json_add_string(json, NULL, ignored);
	return json->bytes;
}

/*
 * Returns a JSON object that describes a source's key.  If "ignored" is not
 * NULL, the key is instead the skeleton that ignores those characters.
 */
static NcBuffer *
key_json(Shared *shared, const NcSource *source, const char *ignored)
{
	const NcKey *key = source->key;
	NcFold fold = source->column.fold;
	Oid folder = fold == NC_FOLD_LOWER ? F_LOWER_TEXT : F_UPPER_TEXT;
	NcBuffer *json = nc_json_begin("{}");
	NcBuffer *parts = nc_json_begin("[]");

	nc_json_add(json, "fold",
				fold != NC_FOLD_NONE ?
					map_position(shared, folder, DEFAULT_COLLATION_OID) :
					NULL);
	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];

		if (reads_only_name(part))
			nc_json_add(json, "steps",
						ignored != NULL ? skeleton_json(ignored) :
										  steps_json(shared, part));
		nc_json_add_int(
			parts, NULL,
			reads_only_name(part) ?
				-1 :
				position_in(&shared->columns, column_json(key, part)));
	}
	nc_json_add(json, "parts", parts->bytes);
	nc_json_add_bool(json, "of_lookalikes", source->definition.of_skeletons);
	return json;
}

/* Adds a member to a JSON object, whose value is an array of JSON strings. */
static void
add_array(NcBuffer *json, const char *key, List *elements)
{
	NcBuffer *array = nc_json_begin("[]");
	ListCell *cell;

	foreach(cell, elements)
		nc_json_add(array, NULL, lfirst(cell));
	nc_json_add(json, key, array->bytes);
}

/*
 * Appends a source's filter to *filters, or for a sharded source the filter of
 * each shard.  Returns a JSON array of their positions and hash ranges.
 */
static char *
add_filters(List **filters, NcSource *source)
{
	NcBuffer *all = nc_json_begin("[]");
	ListCell *cell;

	foreach(cell, source->is_sharded ? nc_cluster->mirrored_shards(source) :
									   list_make1(palloc0(sizeof(NcMirrored))))
	{
		NcMirrored *filter = lfirst(cell);
		NcBuffer *json = nc_json_begin("{}");

		filter->source = source;
		nc_json_add_int(json, "filter", list_length(*filters));
		if (filter->has_range)
			nc_json_add(
				json, "range",
				psprintf("[%d,%d]", filter->first_hash, filter->last_hash));
		nc_json_add(all, NULL, json->bytes);
		*filters = lappend(*filters, filter);
	}
	return all->bytes;
}

/* Appends the filter of holds or reservations, and returns its position. */
static char *
add_tagged_filter(List **filters, NcSource *source)
{
	add_filters(filters, source);
	return psprintf("%d", list_length(*filters) - 1);
}

/*
 * Returns the field "keys", and appends an NcMirrored to *filters for each
 * filter that the field refers to.  Returns NULL if the keys have too many
 * scope columns.  Every source must have passed nc_key_can_be_mirrored().
 */
char *
nc_keys_json(NcNamespace *ns, List **filters)
{
	NcHolds *holds = &ns->settings->holds;
	NcLists *lists = &ns->settings->lists;
	List *sources = list_concat_copy(ns->sources, ns->skeletons);
	Shared shared = {ns->settings->rules, lists->has_reservations};
	NcBuffer *json = nc_json_begin("{}");
	List *keys = NIL;
	ListCell *cell;

	/*
	 * A column's "fold" can turn a character from outside the alphabet into a
	 * letter of the alphabet.  So if any source has a fold, the maps must cover
	 * all characters.
	 */
	foreach(cell, sources)
	{
		if (((NcSource *) lfirst(cell))->column.fold != NC_FOLD_NONE)
			shared.rules = NULL;
	}

	foreach(cell, sources)
	{
		NcSource *source = lfirst(cell);
		const char *positions = add_filters(filters, source);
		List *arguments = list_make1(NULL);
		ListCell *argument;

		/* Add a key for each skeleton that a hold from 1.1 may be on. */
		if (holds->has_skeletons && source->definition.of_skeletons &&
			source->key->of_lookalike_key)
			arguments =
				list_concat(arguments, nc_skeleton_arguments(holds, NULL));
		foreach(argument, arguments)
		{
			NcBuffer *key = key_json(&shared, source, lfirst(argument));

			nc_json_add(key, "filters", positions);
			nc_json_add_int(
				key, "hold_mask",
				(int64) nc_hold_key(holds, 0, source->definition.of_skeletons));
			keys = lappend(keys, key->bytes);
		}
	}
	add_array(json, "sources", keys);
	nc_json_add(
		json, "holds",
		holds->any ? add_tagged_filter(filters, nc_holds_source(holds)) : NULL);
	nc_json_add(json, "reservations",
				lists->has_exact ?
					add_tagged_filter(filters, nc_reservations_source(lists)) :
					NULL);
	nc_json_add(json, "locale",
				lists->has_reservations ?
					map_position(&shared, F_LOWER_TEXT, DEFAULT_COLLATION_OID) :
					NULL);
	add_array(json, "maps", shared.maps);
	add_array(json, "scope", shared.columns);
	return list_length(shared.columns) <= NC_MAX_SCOPE_COLUMNS ? json->bytes :
																 NULL;
}

/*
 * Hashes the description of a source's key.  Citus nodes use the hash to check
 * that a shard has the same key as its distributed table.
 */
uint64
nc_hash_of_key(const NcSource *source)
{
	Shared shared = {0};
	NcBuffer *json = key_json(&shared, source, NULL);

	add_array(json, "maps", shared.maps);
	add_array(json, "scope", shared.columns);
	return nc_hash(json->bytes, json->length);
}
