/*
 * layout.c
 *		Which tables and options can work in a cluster, and whether this node
 *		can answer for them.
 *
 * One node decides whether a name is available.  That node must have the whole
 * policy, and every tuple that could conflict with the name.  This file refuses
 * any way of distributing the tables that would break that rule.
 */
#include "postgres.h"

#include "citus/citus.h"

static const NcErrorText *
unsupported(const char *cause, const char *cure)
{
	return nc_error_text(ERRCODE_FEATURE_NOT_SUPPORTED, cause, cure);
}

static const char *
table_name(const NcSource *source)
{
	return nc_relation_name(source->definition.table);
}

/* True if any two names that are equal under a key hash to the same shard. */
static bool
conflicts_share_a_shard(const NcKey *key, const NcColumn *column)
{
	bool is_text =
		column->base_type == TEXTOID || column->base_type == VARCHAROID;

	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];

		if (part->input == NC_NAME_INPUT &&
			(part->method == NC_HASH_BYTES ||
			 (part->collation == column->collation &&
			  part->is_citext != is_text)))
			return true;
	}
	return false;
}

/* Returns why a source on a hash-distributed table is unsupported, or NULL. */
static const NcErrorText *
problem_of_hashed(const NcSource *source)
{
	ListCell *cell;

	if (source->column.attnum != nc_table_of(source)->column ||
		source->column.storage != NC_STORED_AS_TEXT)
		return unsupported(
			psprintf(
				"table %s is not distributed by a column \"%s\" of type text, varchar or citext",
				table_name(source), NameStr(source->definition.column)),
			"Keep the names in a table of their own that is distributed by name, and watch that.");

	/*
	 * Refuse any domain.  If a domain has a constraint, Citus prunes all shards
	 * from a query, and so could not route our requests.
	 */
	if (get_atttype(source->definition.table, source->column.attnum) !=
		source->column.base_type)
		return unsupported(
			psprintf(
				"table %s is distributed by a column whose type is a domain",
				table_name(source)),
			"Give the column the domain's base type and a CHECK constraint, before you distribute the table.");

	foreach(cell, source->chosen)
	{
		const NcKey *key = lfirst(cell);

		if (!conflicts_share_a_shard(key, &source->column))
			return unsupported(
				psprintf(
					"index %s compares names that can be in different shards",
					nc_relation_name(key->index)),
				"Use an index on the bare column. To ignore case, make the column citext, or store it lowered and watch it with fold.");
	}
	return NULL;
}

static const NcErrorText *
problem_of_option(const NcSource *source, const char *option, const char *why)
{
	return unsupported(
		psprintf("the option \"%s\" is not supported for table %s, because %s",
				 option, table_name(source), why),
		"Leave the option off, or reset it with namecheck_set_option() and a null value.");
}

/* Returns why a sharded source is unsupported with these options, or NULL. */
static const NcErrorText *
problem_of_source(const NcSource *source, const NcOptions *options)
{
	const NcCitusTable *table = nc_table_of(source);

	if (table->kind == NC_CITUS_UNSUPPORTED)
		return unsupported(
			psprintf("table %s is a kind of Citus table that is not supported",
					 table_name(source)),
			"Distribute it by its name column with citus.shard_replication_factor at 1, or make it a reference table.");
	if (table->kind == NC_CITUS_LOCAL && table->local_group != NC_COORDINATOR)
		return unsupported(
			psprintf("only the coordinator can answer for table %s",
					 table_name(source)),
			"Connect to the coordinator, or make it a reference table.");
	if (nc_is_on_workers(table) && options->cooldown != NULL)
		return problem_of_option(
			source, NC_COOLDOWN_OPTION,
			"a cool-down would not follow its shard to another node");
	if (table->kind != NC_CITUS_HASHED)
		return NULL;
	if (options->lookalikes)
		return problem_of_option(
			source, NC_LOOKALIKES_OPTION,
			"names that look alike are in different shards");
	return problem_of_hashed(source);
}

/* Returns a source's colocation ID, or 0 for a table on the coordinator. */
static int32
colocation_of(const NcSource *source)
{
	return source->is_sharded ? nc_table_of(source)->colocation : 0;
}

/*
 * True if the sources store any given name in colocated shards, which Citus
 * keeps on one node.
 */
bool
nc_tables_stay_together(List *sources)
{
	ListCell *cell;

	foreach(cell, sources)
	{
		const NcSource *first = linitial(sources);
		const NcSource *source = lfirst(cell);

		if (colocation_of(source) != colocation_of(first) ||
			(source->is_sharded &&
			 nc_table_of(source)->kind == NC_CITUS_HASHED &&
			 source->definition.fold != first->definition.fold))
			return false;
	}
	return true;
}

/* Returns why these sources cannot form a namespace, or NULL. */
static const NcErrorText *
problem_of_sources(const NcNamespace *ns, List *sources)
{
	ListCell *cell;

	if (!nc_catalog_has(NC_OPTIONS))
		return unsupported(
			"version 1.0 of the extension does not support Citus",
			"Update it, and then repeat the namecheck_watch() call. Run: ALTER EXTENSION namecheck UPDATE;");
	foreach(cell, sources)
	{
		const NcSource *source = lfirst(cell);
		const NcErrorText *problem =
			source->is_sharded ?
				problem_of_source(source, &ns->settings->options) :
				NULL;

		if (problem != NULL)
			return problem;
		if (source->is_sharded && nc_is_on_workers(nc_table_of(source)) &&
			!nc_citus_can_reach_all_nodes())
			return unsupported("this version of Citus is not supported",
							   "Use Citus 13.1 or later.");
	}
	if (!nc_tables_stay_together(sources))
		return unsupported(
			psprintf(
				"the tables of namespace \"%s\" would have the same name on different nodes",
				NameStr(ns->name)),
			"Distribute them all with colocate_with and watch them with the same fold, or make them all reference tables, or use separate namespaces.");
	return NULL;
}

static const NcErrorText *
missing_copy(const NcNamespace *ns)
{
	return nc_error_text(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		psprintf("this node does not have all of namespace \"%s\"",
				 NameStr(ns->name)),
		"See namecheck_status on the coordinator, and repeat the namecheck_watch() call there. Every node needs Citus's metadata. If this transaction distributes the table, begin it with SET LOCAL citus.multi_shard_modify_mode = 'sequential'.");
}

/*
 * Returns an error text if this node is a worker that lacks a complete copy of
 * a sharded namespace, and otherwise NULL.
 */
const NcErrorText *
nc_why_no_policy(const NcNamespace *ns)
{
	if (ns->settings->options.is_copy ||
		nc_table_of(nc_routing_source(ns))->local_group == NC_COORDINATOR)
		return NULL;
	return missing_copy(ns);
}

/* Returns why this node cannot answer for a sharded namespace, or NULL. */
const NcErrorText *
nc_layout_problem(const NcNamespace *ns)
{
	const NcErrorText *problem = problem_of_sources(ns, ns->sources);

	return problem != NULL ? problem : nc_why_no_policy(ns);
}

/*
 * Returns why this backend cannot serve another node's request for a namespace,
 * or NULL.  The sender found the namespace sharded, so if it is not sharded
 * here, this node lacks Citus's metadata.
 */
const NcErrorText *
nc_why_cannot_answer(const NcNamespace *ns)
{
	if (!ns->is_sharded)
		return missing_copy(ns);
	return ns->problem != NULL ? ns->problem : nc_unseen_changes();
}

void
nc_require_can_answer(const NcNamespace *ns)
{
	const NcErrorText *problem = nc_why_cannot_answer(ns);

	if (problem != NULL)
		nc_raise(*problem);
}

/* Like nc_why_cannot_answer(), but NULL if the shard is not admitted. */
const NcErrorText *
nc_problem_of_shard(const NcNamespace *ns, const NcSource *shard)
{
	return nc_ownership_admits(&ns->settings->ownership, &shard->definition) ?
			   nc_why_cannot_answer(ns) :
			   NULL;
}

/*
 * True if we may trust namecheck.sender_has_no_policy, which any role can set.
 *
 * With a current catalog, every node should have a record of the namespace's
 * owner.  A node without that record may have lost the policy too, so there we
 * trust only the shard's owner, who could disable the trigger anyway.
 */
static bool
may_believe_sender(const NcNamespace *ns, const NcSource *shard)
{
	bool ownership_is_copied =
		nc_catalog_is_current() && nc_citus_can_reach_all_nodes();

	return !ownership_is_copied ||
		   nc_ownership_is_recorded(&ns->settings->ownership) ||
		   object_ownercheck(RelationRelationId, shard->definition.table,
							 GetUserId());
}

/*
 * Returns why the policy cannot be enforced for a new name in a shard, or NULL.
 *
 * If there is no policy, a write can go on even though this backend could not
 * answer a check.  But the backend may be unable to tell whether there is a
 * policy: it may lack a complete copy of the namespace, or not see its
 * transaction's changes.  It then relies on namecheck.sender_has_no_policy.
 */
const NcErrorText *
nc_why_shard_is_not_enforceable(const NcNamespace *ns, const NcSource *shard)
{
	const NcErrorText *problem = nc_why_cannot_answer(ns);
	bool knows_policy;

	if (problem == NULL || nc_has_policy(ns))
		return problem;
	knows_policy = nc_unseen_changes() == NULL &&
				   (ns->settings->options.is_copy ||
					(ns->is_sharded && nc_why_no_policy(ns) == NULL));
	if (knows_policy ||
		(nc_sender_has_no_policy() && may_believe_sender(ns, shard)))
		return NULL;
	return problem;
}

/*
 * Raises an error if adding a source to a namespace, or replacing the source,
 * would give tables or options that a cluster does not support.
 */
void
nc_require_fit_for_cluster(const NcNamespace *ns, NcSource *source)
{
	const NcErrorText *problem = NULL;
	List *sources = list_make1(source);
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		if (!nc_definition_same_source(&((NcSource *) lfirst(cell))->definition,
									   &source->definition))
			sources = lappend(sources, lfirst(cell));
	}

	if (nc_is_shard(source->definition.table))
		problem = unsupported(
			psprintf("table %s is only a shard", table_name(source)),
			"Watch the table that it is part of, on the coordinator.");
	else if (source->is_sharded || ns->is_sharded)
		problem = problem_of_sources(ns, sources);
	if (problem != NULL)
		nc_raise(*problem);
}

/*
 * True if every node must have a copy of a namespace.  That is so even if a
 * Citus table is unsupported, because the triggers on its shards must still
 * know whether there is a policy.
 */
bool
nc_needs_copies(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);

		if (source->is_sharded && nc_table_of(source)->kind != NC_CITUS_LOCAL)
			return nc_catalog_has(NC_OPTIONS) && nc_citus_can_reach_all_nodes();
	}
	return false;
}
