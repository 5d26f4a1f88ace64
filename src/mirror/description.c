/*
 * description.c
 *		All that a mirror needs to judge a namespace's names.
 *
 * core/client/stages.c runs the stages of a check on what is described here, so
 * both must change with check/verdict.c.  Each call from a mirror can reach a
 * different backend.  So every backend computes the description itself, and
 * compares its hash with the hash in the mirror's cursor.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "mirror/mirror.h"

/* A description is not computed afresh more often than this. */
#define MIN_AGE_MS 1000

/* A description while it is being computed. */
typedef struct Draft
{
	NcNamespace *ns;
	List *filters; /* of NcMirrored */
	NcKeyTables tables;
} Draft;

/* Adds a source's filter, or its shards', and returns them as a JSON array. */
static char *
add_filters(Draft *draft, NcSource *source)
{
	StringInfo all = nc_json_begin("[]");
	uint64 key = source->is_sharded ? nc_hash_of_key(source) : 0;
	ListCell *cell;

	foreach(cell, source->is_sharded ? nc_cluster->mirrored_shards(source) :
									   list_make1(palloc0(sizeof(NcMirrored))))
	{
		NcMirrored *filter = lfirst(cell);
		StringInfo json = nc_json_begin("{}");

		filter->source = source;
		filter->key = key;
		nc_json_add_int(json, "filter", list_length(draft->filters));
		if (filter->has_range)
			nc_json_add(
				json, "range",
				psprintf("[%d,%d]", filter->first_hash, filter->last_hash));
		nc_json_add(all, NULL, json->data);
		draft->filters = lappend(draft->filters, filter);
	}
	return all->data;
}

/* Adds the filter of holds or of reservations.  Returns its number as JSON. */
static char *
add_own_filter(Draft *draft, NcSource *source)
{
	add_filters(draft, source);
	return psprintf("%d", list_length(draft->filters) - 1);
}

/* Returns why a client cannot rely on a miss in a source's filter, or NULL. */
const char *
nc_why_not_mirrored(NcSource *source)
{
	NcProblem problem =
		source->is_sharded ? source->problem : nc_source_problem(source);
	const char *table = nc_relation_name(source->definition.table);

	if (problem.kind != NC_NO_PROBLEM)
		return nc_explain_problem(&source->definition, problem).cause;
	if (!nc_key_can_be_mirrored(source))
		return psprintf("a client could not reproduce the key of index %s",
						nc_relation_name(source->key->index));
	if (!nc_source_key_covers_all(source))
		return psprintf(
			"table %s has another unique index on the name, which its filter does not cover",
			table);
	return NULL;
}

/* Returns why our holds or reservations have no usable filter, or NULL. */
static const char *
why_own_not_mirrored(NcSource *source, NcShortcut shortcut, const char *table)
{
	if (source != NULL && source->shortcut == shortcut &&
		nc_source_problem(source).kind == NC_NO_PROBLEM)
		return NULL;
	return psprintf("table %s has no filter; namecheck_status says why", table);
}

/* Returns why a namespace cannot be mirrored, or NULL. */
static const char *
why_unsupported(NcNamespace *ns)
{
	NcHolds *holds = &ns->settings->holds;
	NcLists *lists = &ns->settings->lists;
	const char *why_not = NULL;
	ListCell *cell;

	if (ns->problem != NULL)
		return ns->problem->cause;
	if (ns->is_sharded && nc_shmem == NULL)
		return "namecheck is not preloaded on this node";
	if (ns->sources == NIL)
		return nc_explain_empty_namespace(ns).cause;
	nc_holds_follow_keys(ns);
	if (holds->derived != NULL)
		return "some holds were hashed for other keys, until namecheck_rebuild() or their expiry";

	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		if ((why_not = nc_why_not_mirrored(lfirst(cell))) != NULL)
			return why_not;
	}
	if (holds->any)
		why_not = why_own_not_mirrored(nc_holds_source(holds),
									   NC_SHORTCUT_GIVEN, NC_HOLDS_TABLE);
	if (why_not == NULL && lists->has_exact)
		why_not =
			why_own_not_mirrored(nc_reservations_source(lists),
								 NC_SHORTCUT_LOOSE, NC_RESERVATIONS_TABLE);
	return why_not;
}

/* Returns the field "keys", and lists the filters that it refers to. */
static char *
keys_json(Draft *draft)
{
	NcNamespace *ns = draft->ns;
	NcHolds *holds = &ns->settings->holds;
	NcLists *lists = &ns->settings->lists;
	StringInfo json = nc_json_begin("{}");
	StringInfo sources = nc_json_begin("[]");
	ListCell *cell;

	draft->tables = (NcKeyTables){ns->settings->rules, lists->has_reservations};
	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcSource *source = lfirst(cell);
		StringInfo key = nc_key_json(&draft->tables, source);

		nc_json_add(key, "filters", add_filters(draft, source));
		nc_json_add_int(
			key, "hold_mask",
			(int64) nc_hold_key(holds, 0, source->definition.of_skeletons));
		nc_json_add(sources, NULL, key->data);
	}
	nc_json_add(json, "sources", sources->data);
	nc_json_add(json, "holds",
				holds->any ? add_own_filter(draft, nc_holds_source(holds)) :
							 NULL);
	nc_json_add(json, "reservations",
				lists->has_exact ?
					add_own_filter(draft, nc_reservations_source(lists)) :
					NULL);
	nc_json_add(
		json, "locale",
		lists->has_reservations ?
			psprintf("%d", nc_number_of_map(&draft->tables, F_LOWER_TEXT,
											DEFAULT_COLLATION_OID)) :
			NULL);
	nc_add_key_tables(json, &draft->tables);
	return json->data;
}

/*
 * Adds up the hashes of the constraints; 0 if there are none.
 * A constraint's signature also changes when a function in it is replaced.
 */
static uint64
hash_constraints(NcNamespace *ns)
{
	uint64 sum = 0;
	List *constraints = NIL;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		constraints =
			list_concat(constraints, nc_source_all_constraints(source));
		sum += nc_source_partition_gaps(source);
	}
	foreach(cell, constraints)
	{
		NcKey *key = ((NcConstraint *) lfirst(cell))->key;

		nc_key_compute_signature(key, NULL);
		sum += key->signature;
	}
	return sum;
}

/* Returns the most characters that every source's column can store. */
static int
column_length(const NcNamespace *ns)
{
	int limit = NC_MAX_NAME_BYTES;
	ListCell *cell;

	foreach(cell, ns->sources)
		limit = Min(limit, ((NcSource *) lfirst(cell))->column.max_characters);
	return limit;
}

/* Returns the fields that do not depend on a cursor or a session's settings. */
static char *
draft_json(Draft *draft, NcListRights rights)
{
	NcNamespace *ns = draft->ns;
	NcSettings *settings = ns->settings;
	uint64 conditions = hash_constraints(ns);
	StringInfo json = nc_json_begin("{}");

	if (!nc_add_patterns(json, settings->options.patterns))
		conditions += nc_patterns_hash(settings->options.patterns);
	nc_json_add_string(
		json, "conditions",
		conditions != 0 ? psprintf("%016llx", (unsigned long long) conditions) :
						  NULL);
	nc_json_add(json, "rules",
				settings->rules != NULL ? nc_rules_json(ns, "") : NULL);
	nc_json_add_int(json, "max_length", nc_namespace_max_length(ns));
	nc_json_add_int(json, "column_length", column_length(ns));
	nc_json_add_bool(json, "utf8", GetDatabaseEncoding() == PG_UTF8);
	nc_json_add_bool(json, "addresses", nc_namespace_has_addresses(ns));
	nc_json_add_bool(json, "lookalikes", settings->options.lookalikes);
	nc_json_add_bool(json, "moderates", rights == NC_MODERATES_LISTS);
	nc_json_add(json, "lists",
				nc_lists_json(settings, rights != NC_LISTS_ARE_HIDDEN));
	nc_json_add(json, "keys", keys_json(draft));
	return json->data;
}

/* Computes a description in the current memory context. */
static NcDescription
describe(NcNamespace *ns, NcListRights rights)
{
	NcDescription result = {ns, why_unsupported(ns)};
	Draft draft = {ns};
	ListCell *cell;

	if (result.unsupported != NULL)
		return result;
	result.json = draft_json(&draft, rights);
	if (list_length(draft.tables.columns) > NC_MAX_SCOPE_COLUMNS)
		return (NcDescription){ns, "its tables have too many scope columns"};

	result.filters = draft.filters;
	result.version = nc_hash(result.json, strlen(result.json));
	foreach(cell, result.filters)
		result.version =
			hash_combine64(result.version, nc_mirrored_id(lfirst(cell)));
	return result;
}

/* Copies a description into the memory context of its cache entry. */
static NcDescription *
copy_description(NcDescription description, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	NcDescription *copy = palloc(sizeof(NcDescription));
	ListCell *cell;

	*copy = (NcDescription){
		description.ns,
		description.unsupported ? pstrdup(description.unsupported) : NULL,
		list_copy(description.filters),
		description.json ? pstrdup(description.json) : NULL,
		description.version,
		GetCurrentTimestamp()};
	foreach(cell, copy->filters)
	{
		NcMirrored *filter = palloc(sizeof(NcMirrored));

		*filter = *(NcMirrored *) lfirst(cell);
		filter->memory = memory;
		lfirst(cell) = filter;
	}
	MemoryContextSwitchTo(caller);
	return copy;
}

/*
 * Refreshes the cache, and returns a namespace's description for the current
 * user.  Raises an error if the user may not mirror it.
 *
 * A backend's cached settings may still hold something that has gone, such as
 * an expired wildcard.  That does not affect checks, but two backends would
 * disagree about the version indefinitely.  So a caller that has reason to
 * doubt the description passes "afresh", which reloads the settings unless that
 * was just done.  Many mirrors that start together thus share one description.
 */
const NcDescription *
nc_description_get(const text *name, bool afresh)
{
	NameData padded = nc_namespace_name(name);
	NcNamespace *ns = nc_namespace_latest(&padded);
	NcListRights rights;
	NcDescription **description;

	nc_require_may_mirror(ns);
	rights = nc_moderates(ns)		   ? NC_MODERATES_LISTS :
			 nc_may_read_namespace(ns) ? NC_READS_LISTS :
										 NC_LISTS_ARE_HIDDEN;
	description = &ns->descriptions[rights];
	if (afresh && *description != NULL &&
		TimestampDifferenceExceeds((*description)->made_at,
								   GetCurrentTimestamp(), MIN_AGE_MS))
	{
		nc_settings_forget(&padded);
		return nc_description_get(name, false);
	}

	if (*description == NULL)
	{
		nc_cache_pin();
		*description = copy_description(describe(ns, rights), ns->memory);
		nc_cache_unpin();
	}
	return *description;
}
