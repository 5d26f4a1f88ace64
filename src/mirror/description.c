/*
 * description.c
 *		The policy, keys and filters that a mirror needs to judge names.
 *
 * core/client/stages.c runs the stages of a check on this description.  If you
 * change the stages in check/verdict.c, update stages.c and this file too.
 *
 * Each call from a mirror can reach a different backend.  So every backend
 * computes the description itself, and compares its hash with the hash in the
 * mirror's cursor.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "mirror/mirror.h"

/* nc_description_get() ignores "afresh" for a description this recent. */
#define MIN_AGE_MS 1000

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

/* Returns why the filter of holds or of reservations is unusable, or NULL. */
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

/*
 * Returns a hash of the constraints and partition bounds that can refuse a
 * name, or 0 if there are none.  The hash also changes when a function in a
 * constraint is replaced.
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

/* Returns the length in characters of the shortest of the watched columns. */
static int
column_length(const NcNamespace *ns)
{
	int limit = NC_MAX_NAME_BYTES;
	ListCell *cell;

	foreach(cell, ns->sources)
		limit = Min(limit, ((NcSource *) lfirst(cell))->column.max_characters);
	return limit;
}

/* Returns the fields that depend on neither a cursor nor the session. */
static char *
description_json(NcNamespace *ns, NcListRights rights, const char *keys)
{
	NcSettings *settings = ns->settings;
	uint64 conditions = hash_constraints(ns);
	NcBuffer *json = nc_json_begin("{}");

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
	nc_json_add(json, "keys", keys);
	return json->bytes;
}

/*
 * Computes a description.  Only the result goes in the namespace's memory
 * context, since the intermediate JSON can be large.
 */
static NcDescription *
describe(NcNamespace *ns, NcListRights rights)
{
	const char *unsupported = why_unsupported(ns);
	List *filters = NIL;
	const char *keys = unsupported == NULL ? nc_keys_json(ns, &filters) : NULL;
	const char *json = keys != NULL ? description_json(ns, rights, keys) : NULL;
	MemoryContext caller = MemoryContextSwitchTo(ns->memory);
	NcDescription *result = palloc(sizeof(NcDescription));
	ListCell *cell;

	*result = (NcDescription){ns, .made_at = GetCurrentTimestamp()};
	if (json == NULL)
		result->unsupported = unsupported != NULL ?
								  pstrdup(unsupported) :
								  "its tables have too many scope columns";
	else
	{
		result->json = pstrdup(json);
		result->version = nc_hash(json, strlen(json));
	}
	foreach(cell, filters)
	{
		NcMirrored *filter = palloc(sizeof(NcMirrored));

		*filter = *(NcMirrored *) lfirst(cell);
		result->filters = lappend(result->filters, filter);
		result->version =
			hash_combine64(result->version, nc_mirrored_id(filter));
	}
	MemoryContextSwitchTo(caller);
	return result;
}

/*
 * Refreshes the cache, and returns a namespace's description for the current
 * user.  Raises an error if the user may not mirror the namespace.
 *
 * One backend's cached settings can still have, say, an expired wildcard that
 * another backend's lack.  Checks are not affected, but the two backends would
 * disagree about the description's version indefinitely.  So a caller passes
 * "afresh" to describe a namespace, or if a cursor has another version.  We
 * then reload the settings, unless the description is newer than MIN_AGE_MS,
 * which lets many mirrors that start together share one description.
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
		*description = describe(ns, rights);
		nc_cache_unpin();
	}
	return *description;
}
