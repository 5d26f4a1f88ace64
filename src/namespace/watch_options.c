/*
 * watch_options.c
 *		What a namespace's options need of each watched table.
 *
 * A cool-down needs the row trigger to fire on DELETE, and so does following a
 * row to another partition.  Look-alikes need a second source on the column,
 * whose key is the skeleton.  Both are installed only with their option, so
 * that they cost nothing without it.
 */
#include "postgres.h"

#include "utils/ruleutils.h"

#include "namespace/namespace.h"

#define USUAL_SEPARATORS "._-"

static NcDefinition
source_of_names(const NcDefinition *definition, const NcNamespace *ns)
{
	const NcOptions *options = &ns->settings->options;
	NcDefinition result = *definition;

	result.sees_deletes =
		options->cooldown != NULL ||
		((ns->is_exclusive || options->lookalikes) &&
		 get_rel_relkind(definition->table) == RELKIND_PARTITIONED_TABLE);
	return result;
}

static NcDefinition
source_of_skeletons(const NcDefinition *definition)
{
	NcDefinition result = *definition;

	result.of_skeletons = true;
	result.sees_deletes = result.counting = false;
	return result;
}

/* Spells out an index with the rows and the scope of a source's own. */
static char *
skeleton_index_command(const NcSource *source, const NcRules *rules)
{
	const NcKey *key = source->hold_key;
	bool is_partitioned =
		get_rel_relkind(key->table) == RELKIND_PARTITIONED_TABLE;
	StringInfoData command;

	initStringInfo(&command);
	appendStringInfo(&command, "CREATE INDEX %sON %s (",
					 is_partitioned ? "" : "CONCURRENTLY ",
					 nc_relation_name(key->table));
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
		appendStringInfo(&command, "%s, ",
						 quote_identifier(NameStr(key->inputs[i].name)));
	appendStringInfo(&command, "%s(%s, %s))",
					 DatumGetCString(DirectFunctionCall1(
						 regprocout, ObjectIdGetDatum(nc_own_function(
										 NC_SKELETON_FUNCTION)))),
					 quote_identifier(NameStr(source->definition.column)),
					 quote_literal_cstr(rules != NULL ? rules->separators :
														USUAL_SEPARATORS));
	if (key->stored_predicate != NULL)
		appendStringInfo(
			&command, " WHERE %s",
			deparse_expression(
				key->stored_predicate,
				deparse_context_for(get_rel_name(key->table), key->table),
				false, false));
	return command.data;
}

static void
require_skeleton_index(const NcSource *source, const NcRules *rules)
{
	NcDefinition definition = source_of_skeletons(&source->definition);

	if (nc_source_resolve(NULL, &definition)->hold_key == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "the option \"lookalikes\" needs an index on the skeleton of column \"%s\" of table %s",
				 NameStr(definition.column),
				 nc_relation_name(definition.table)),
			 errhint("First run: %s;", skeleton_index_command(source, rules))));
}

/* Raises an error unless a source can do what the namespace's options ask. */
void
nc_require_fit_for_options(const NcNamespace *ns, NcSource *source)
{
	const NcOptions *options = &ns->settings->options;

	if (nc_cluster != NULL)
		nc_cluster->require_fit(ns, source);
	if (options->exclusive || options->cooldown != NULL || options->lookalikes)
		nc_source_require_hold_key(source);
	if (options->lookalikes)
		require_skeleton_index(source, ns->settings->rules);
}

/* Are a column's triggers as its definition and the options want them? */
bool
nc_watch_is_installed(const NcDefinition *definition, const NcNamespace *ns)
{
	NcDefinition names = source_of_names(definition, ns);
	NcDefinition skeletons = source_of_skeletons(definition);

	return nc_source_is_installed(&names) &&
		   (ns->settings->options.lookalikes ?
				nc_source_is_installed(&skeletons) :
				nc_installed_definition(&skeletons) == NULL);
}

/* Makes them so.  The caller has locked out writers. */
void
nc_watch_install(const NcDefinition *definition, const NcNamespace *ns)
{
	NcDefinition names = source_of_names(definition, ns);
	NcDefinition skeletons = source_of_skeletons(definition);
	bool lookalikes = ns->settings->options.lookalikes;

	nc_source_install(&names);
	if (lookalikes)
		nc_source_install(&skeletons);
	else
		nc_source_uninstall(&skeletons);
}

/*
 * Has the caller's partitioned tables follow rows that move, once a second
 * source has made their namespace exclusive.
 */
void
nc_follow_exclusive(const NameData *name)
{
	const NcNamespace *ns = nc_namespace_latest(name);
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, ns->sources)
	{
		const NcDefinition *old = &((NcSource *) lfirst(cell))->definition;
		NcDefinition names = source_of_names(old, ns);

		if (!names.sees_deletes || old->sees_deletes ||
			old->unknown_argument != NULL ||
			!has_privs_of_role(GetUserId(), nc_relation_owner(old->table)))
			continue;
		nc_lock_own_table(old->table, ShareRowExclusiveLock);
		nc_source_install(&names);
	}
	nc_cache_unpin();
}

/* Drops all of a column's triggers.  Returns false if it had none. */
bool
nc_watch_uninstall(const NcDefinition *definition)
{
	NcDefinition skeletons = source_of_skeletons(definition);
	bool had_skeletons = nc_source_uninstall(&skeletons);

	return nc_source_uninstall(definition) || had_skeletons;
}
