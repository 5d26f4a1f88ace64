/*
 * namespace.c
 *		Putting a namespace together from its sources and its settings.
 *
 * The cache entry holds only the OIDs of the namespace's triggers.  The
 * NcNamespace points into other cache entries, so we rebuild it whenever any
 * entry has been dropped.  That is cheap, because only the dropped entries are
 * read from the catalog again.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/* A namespace's entry in all_members. */
typedef struct Members
{
	List *triggers;		  /* one OID for each source */
	MemoryContext memory; /* the cache entry's context */
	NcNamespace *latest;  /* NULL until nc_namespace_get() builds it */
} Members;

void (*nc_keys_changed_hook)(const NameData *name);

static void *load_members(NcCacheEntry *entry, const void *key);

static NcCache all_members = {"namecheck namespaces", sizeof(NameData),
							  load_members};

/*
 * Invalidation callback.  A table may have gained our trigger, so drop the
 * entry of each namespace that the table's triggers name.
 */
static void
relation_changed(Oid relation)
{
	ListCell *cell;

	foreach(cell, nc_definitions_on(relation))
		nc_cache_forget(&all_members, &((NcDefinition *) lfirst(cell))->ns);
}

/*
 * The load function of all_members.  It skips the triggers on Citus shards; see
 * NcCluster.
 */
static void *
load_members(NcCacheEntry *entry, const void *key)
{
	Members *members = palloc0(sizeof(Members));
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck definitions", ALLOCSET_DEFAULT_SIZES);
	List *definitions;
	ListCell *cell;

	nc_follow_relations(relation_changed);
	nc_cache_depend_on(entry, TriggerRelationId);
	members->memory = MemoryContextSwitchTo(scratch);
	definitions = nc_definitions_in(NameStr(*(const NameData *) key));
	MemoryContextSwitchTo(members->memory);

	foreach(cell, definitions)
	{
		NcDefinition *definition = lfirst(cell);

		if (definition->shard != 0)
			continue;
		members->triggers = lappend_oid(members->triggers, definition->trigger);
		nc_cache_depend_on(entry, definition->table);
	}
	if (members->triggers == NIL)
		nc_cache_limit_misses(entry);
	MemoryContextDelete(scratch);
	return members;
}

/*
 * Returns an error if we cannot tell which tables belong to a namespace, or
 * else NULL.
 *
 * An older catalog stores the option "owners" as role names.  If a listed role
 * does not exist, it may have been renamed, and we might wrongly refuse to
 * admit its table.
 */
const NcErrorText *
nc_doubt_about_owners(const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	const char *missing = nc_missing_role(ns->settings->options.owners);

	if (missing == NULL || nc_ownership_is_recorded(ownership))
		return NULL;

	/*
	 * The missing role does no harm if every table is admitted and "owners"
	 * still lists an existing role, or if the namespace has no tables at all.
	 */
	if (ns->left_out == NIL && (ownership->owners != NIL || ns->sources == NIL))
		return NULL;

	return nc_error_text(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		psprintf(
			"the option \"owners\" of namespace \"%s\" lists role \"%s\", which does not exist",
			NameStr(ns->name), missing),
		"Set the option again with namecheck_set_option().");
}

/*
 * True if tables of several roles are in a namespace, and neither a recorded
 * owner nor the option "owners" says that they belong together.
 */
static bool
is_shared_by_chance(const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	ListCell *cell;

	if (ownership->owners != NIL || (nc_ownership_is_recorded(ownership) &&
									 !nc_ownership_awaits_tables(ownership)))
		return false;
	foreach(cell, ns->sources)
	{
		const NcSource *first = linitial(ns->sources);

		if (nc_relation_owner(((NcSource *) lfirst(cell))->definition.table) !=
			nc_relation_owner(first->definition.table))
			return true;
	}
	return false;
}

/*
 * Adds a source to ns->sources, ns->skeletons or ns->left_out, or ignores it.
 */
static void
add_source(NcNamespace *ns, NcSource *source)
{
	const NcOptions *options = &ns->settings->options;
	bool admitted =
		nc_ownership_admits(&ns->settings->ownership, &source->definition);

	if (source->definition.of_skeletons)
	{
		if (admitted && options->lookalikes && source->hold_key != NULL)
			ns->skeletons = lappend(ns->skeletons, source);
	}
	else if (admitted)
	{
		ns->sources = lappend(ns->sources, source);
		ns->is_sharded |= source->is_sharded;
		ns->takes_scope |= source->key != NULL && source->key->nasked > 1;
	}
	else
		ns->left_out = lappend(ns->left_out, source);
}

/* True if a list has a source on the same column as "source". */
static bool
has_column_of(List *sources, const NcSource *source)
{
	ListCell *cell;

	foreach(cell, sources)
	{
		if (nc_sources_share_column(lfirst(cell), source))
			return true;
	}
	return false;
}

/*
 * Returns an error if the option "lookalikes" is on, and some watched column
 * has no index on its look-alike key.  Otherwise returns NULL.
 */
static const NcErrorText *
missing_skeletons(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->settings->options.lookalikes ? ns->sources : NIL)
	{
		const NcSource *source = lfirst(cell);
		NcErrorText text;

		if (source->hold_key == NULL || has_column_of(ns->skeletons, source))
			continue;
		text = nc_explain_problem(&source->definition,
								  (NcProblem){NC_NO_SKELETON_INDEX});
		return nc_error_text(text.sqlstate, text.cause, text.cure);
	}
	return NULL;
}

/* Returns why a namespace cannot answer checks, or NULL. */
static const NcErrorText *
find_problem(const NcNamespace *ns)
{
	const NcErrorText *problem = ns->settings->problem;

	if (problem == NULL)
		problem = nc_doubt_about_owners(ns);
	if (problem == NULL && ns->is_sharded)
		problem = nc_cluster->find_problem(ns);
	return problem != NULL ? problem : missing_skeletons(ns);
}

/*
 * Computes a namespace's layout, which is a hash of its distinct keys,
 * independent of their order.  The result is above NC_NO_LAYOUT.
 */
static int64
find_layout(const NcNamespace *ns)
{
	List *layouts = NIL;
	uint64 sum = 0;
	ListCell *cell;

	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		uint64 layout =
			nc_source_layout(lfirst(cell), nc_settings_use_holds(ns->settings));

		if (!list_member_int(layouts, (int) layout))
			sum += layout;
		layouts = lappend_int(layouts, (int) layout);
	}
	return (int64) (sum >> 2) + NC_NO_LAYOUT + 1;
}

/*
 * Builds an NcNamespace from other cache entries.  Its memory context is a
 * child of the caller's, so that an error frees it; the caller must reparent
 * it.
 */
static NcNamespace *
assemble(const NameData *name, List *triggers, uint64 version)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck namespace", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	NcNamespace *ns = palloc0(sizeof(NcNamespace));
	ListCell *cell;

	ns->name = *name;
	ns->name_length = (int) strlen(NameStr(*name));
	ns->version = version;
	ns->memory = memory;
	nc_outcomes_init(&ns->outcomes, &ns->name);
	ns->settings = nc_settings_get(name);
	foreach(cell, triggers)
	{
		NcSource *source = nc_source_get(lfirst_oid(cell));

		if (source != NULL)
			add_source(ns, source);
	}

	/*
	 * Ignore a source of skeletons if its column has no ordinary source,
	 * because privileges are checked only for ordinary sources.
	 */
	foreach(cell, ns->skeletons)
	{
		if (!has_column_of(ns->sources, lfirst(cell)))
			ns->skeletons = foreach_delete_current(ns->skeletons, cell);
	}
	ns->is_shared_by_chance = is_shared_by_chance(ns);
	ns->is_exclusive = list_length(ns->sources) > 1 &&
					   (ns->settings->options.exclusive_is_set ?
							ns->settings->options.exclusive :
							!ns->is_shared_by_chance);
	ns->layout = find_layout(ns);
	ns->problem = find_problem(ns);
	MemoryContextSwitchTo(caller);
	return ns;
}

/* Returns a namespace, which may have no sources.  "name" is zero-padded. */
NcNamespace *
nc_namespace_get(const NameData *name)
{
	uint64 version = nc_cache_version;
	Members *members = nc_cache_get(&all_members, name);

	if (members->latest == NULL || members->latest->version != version)
	{
		NcNamespace *ns = assemble(name, members->triggers, version);

		if (members->latest != NULL)
			nc_cache_free_later(members->latest->memory);
		MemoryContextSetParent(ns->memory, members->memory);
		members->latest = ns;
	}
	return members->latest;
}

/* Like nc_namespace_get(), but processes pending invalidations first. */
NcNamespace *
nc_namespace_latest(const NameData *name)
{
	nc_cache_refresh();
	return nc_namespace_get(name);
}

/* Returns the error for a namespace that has no source. */
NcErrorText
nc_explain_empty_namespace(const NcNamespace *ns)
{
	if (ns->left_out != NIL)
		return (NcErrorText){
			ERRCODE_UNDEFINED_OBJECT,
			psprintf(
				"namespace \"%s\" admits none of the tables that have its trigger",
				NameStr(ns->name)),
			"See namecheck_status for the cause."};
	return (NcErrorText){
		ERRCODE_UNDEFINED_OBJECT,
		psprintf("no column is watched in namespace \"%s\"", NameStr(ns->name)),
		"Call namecheck_watch() on the column that holds the names."};
}

/*
 * Raises an error unless a namespace has a source and can give exact answers.
 */
void
nc_namespace_require_sources(const NcNamespace *ns)
{
	if (ns->problem != NULL)
		nc_raise(*ns->problem);
	if (ns->sources == NIL)
		nc_raise(nc_explain_empty_namespace(ns));
}

/*
 * Returns a namespace's rules, or NULL if it has none.  Raises an error if its
 * settings are unreadable, or have not been copied to this Citus node.
 */
const NcRules *
nc_namespace_require_rules(const NameData *name)
{
	const NcNamespace *ns = nc_cluster != NULL ? nc_namespace_get(name) : NULL;
	const NcErrorText *problem =
		ns != NULL && ns->is_sharded ? nc_cluster->why_no_policy(ns) : NULL;

	if (problem != NULL)
		nc_raise(*problem);
	return nc_settings_require(name)->rules;
}

/*
 * Returns the longest name, in characters, that the rules and all columns
 * allow.
 */
int
nc_namespace_max_length(const NcNamespace *ns)
{
	const NcRules *rules = ns->settings->rules;
	int limit = rules != NULL ? rules->max_length : NC_MAX_NAME_BYTES;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		const NcColumn *column = &((NcSource *) lfirst(cell))->column;

		if (AttributeNumberIsValid(column->attnum))
			limit = Min(limit, column->max_characters);
	}
	return limit;
}

/*
 * True if the namespace's policy, holds or exclusiveness can refuse a name.
 * Use this to decide whether a write must fail closed.  Unlike
 * nc_settings_judge_names(), it is not made true by deleted reservations.
 */
bool
nc_has_policy(const NcNamespace *ns)
{
	const NcSettings *settings = ns->settings;

	return settings->rules != NULL || settings->options.patterns != NIL ||
		   settings->lists.has_words || nc_namespace_has_races(ns) ||
		   nc_reservations_exist(&settings->lists);
}
