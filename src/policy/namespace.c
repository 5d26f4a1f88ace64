/*
 * namespace.c
 *		The sources that share names, as a check or a DBA's function needs them.
 *
 * What is cached is the list of a namespace's triggers.  The NcNamespace points
 * to other entries, and is put together again whenever any has been dropped.
 * That reads no catalog for those that have not.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/cluster.h"
#include "policy/namespace.h"

/* A namespace's entry in the cache. */
typedef struct Members
{
	List *triggers;		  /* one OID for each source */
	MemoryContext memory; /* the entry's */
	NcNamespace *latest;  /* NULL until it is asked for */
} Members;

/* Checks a namespace's name, and pads it with zeros to be a hash key. */
NameData
nc_namespace_name(const text *ns)
{
	NcName given = nc_name_of_text(ns);
	NameData name = {0};

	if (given.length == 0 || given.length >= NAMEDATALEN)
		ereport(ERROR,
				(errcode(given.length == 0 ? ERRCODE_INVALID_NAME :
											 ERRCODE_NAME_TOO_LONG),
				 errmsg("a namespace must have between 1 and %d bytes",
						NAMEDATALEN - 1),
				 errhint("Leave the argument out to use the namespace \"%s\".",
						 NC_DEFAULT_NAMESPACE)));
	memcpy(NameStr(name), given.bytes, given.length);
	return name;
}

static void *load_members(NcCacheEntry *entry, const void *key);

static NcCache all_members = {"namecheck namespaces", sizeof(NameData),
							  load_members};

/* Forgets the namespaces that an invalidated table may just have joined. */
static void
relation_changed(Oid relation)
{
	ListCell *cell;

	if (!OidIsValid(relation))
	{
		nc_cache_forget_all(&all_members);
		return;
	}
	foreach(cell, nc_definitions_on(relation))
		nc_cache_forget(&all_members, &((NcDefinition *) lfirst(cell))->ns);
}

static void *
load_members(NcCacheEntry *entry, const void *key)
{
	Members *members = palloc0(sizeof(Members));
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck definitions", ALLOCSET_DEFAULT_SIZES);
	List *definitions;
	ListCell *cell;

	nc_follow_relations(relation_changed);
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
		nc_cache_keep_few(entry);
	MemoryContextDelete(scratch);
	return members;
}

/*
 * Says why we cannot tell which tables belong, or returns NULL.  If a listed
 * owner has been renamed, a table that we leave out may be that role's.
 */
static const NcErrorText *
doubt_about_owners(const NcNamespace *ns)
{
	const char *missing = nc_options_missing_owner(&ns->settings->options);

	if (ns->left_out == NIL || missing == NULL)
		return NULL;

	return nc_error_text(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		psprintf(
			"the option \"owners\" of namespace \"%s\" lists role \"%s\", which does not exist",
			NameStr(ns->name), missing),
		"Set the option again with namecheck_set_option().");
}

static void
add_source(NcNamespace *ns, NcSource *source)
{
	const NcOptions *options = &ns->settings->options;
	bool admitted = nc_options_admit_owner(
		options, nc_relation_owner(source->definition.table));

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

/*
 * Is a skeleton's column still watched?  Its other triggers may have been
 * dropped by hand, and then nobody's right to ask about it would be checked.
 */
static bool
has_source_for(const NcNamespace *ns, const NcSource *skeleton)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		if (nc_sources_share_column(lfirst(cell), skeleton))
			return true;
	}
	return false;
}

/* Puts a namespace together, in memory that goes with the caller's on error. */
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
	foreach(cell, ns->skeletons)
	{
		if (!has_source_for(ns, lfirst(cell)))
			ns->skeletons = foreach_delete_current(ns->skeletons, cell);
	}
	ns->problem = ns->settings->problem != NULL ? ns->settings->problem :
												  doubt_about_owners(ns);
	if (ns->is_sharded && ns->problem == NULL)
		ns->problem = nc_cluster->find_problem(ns);
	MemoryContextSwitchTo(caller);
	return ns;
}

/* Returns a namespace, which may have no sources.  The name must be padded. */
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

/* The same, but it refreshes the cache first. */
NcNamespace *
nc_namespace_latest(const NameData *name)
{
	nc_cache_refresh();
	return nc_namespace_get(name);
}

/* Says that the option "owners" keeps a watched table out of its namespace. */
void
nc_warn_of_table_left_out(const NcDefinition *definition)
{
	nc_warn(nc_explain_problem(definition, (NcProblem){NC_OWNER_NOT_LISTED}),
			"Checks do not ask that table, and can call its names available.");
}

/* Says why a namespace has no source. */
NcErrorText
nc_explain_empty_namespace(const NcNamespace *ns)
{
	if (ns->left_out != NIL)
		return (NcErrorText){
			ERRCODE_UNDEFINED_OBJECT,
			psprintf(
				"the option \"owners\" of namespace \"%s\" lists the owner of none of its watched tables",
				NameStr(ns->name)),
			"Set the option again with namecheck_set_option(), or give the tables to a role that it lists."};
	return (NcErrorText){
		ERRCODE_UNDEFINED_OBJECT,
		psprintf("no column is watched in namespace \"%s\"", NameStr(ns->name)),
		"Call namecheck_watch() on the column that holds the names."};
}

/* Raises an error if a namespace can give no exact answer. */
void
nc_namespace_require_sources(const NcNamespace *ns)
{
	if (ns->problem != NULL)
		nc_raise(*ns->problem);
	if (ns->sources == NIL)
		nc_raise(nc_explain_empty_namespace(ns));
}

/* Returns a namespace's rules or NULL, or an error if we cannot tell. */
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

/* The most characters that the rules and every column allow. */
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
