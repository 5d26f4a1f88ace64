/*
 * constraints.c
 *		Applying a table's CHECK constraints, domains and partition bounds to a
 *		name that is being checked.
 *
 * A condition is applied if the name and the scope give every column that it
 * reads.  The new row is assumed to meet all other conditions.
 *
 * Routing a row to its partition takes the partitioned table's lock, so it is
 * done only if it can change the verdict: the bounds leave a gap, a partition
 * has constraints of its own, or the watched table is itself a partition.
 *
 * Writes do not come here, since the server applies the constraints to them.
 */
#include "postgres.h"

#include "catalog/partition.h"

#include "namespace/namespace.h"

/* True if a column is the name or a scope column of one of these keys. */
static bool
is_input_of(List *keys, const NcKeyInput *column)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		const NcKey *key = lfirst(cell);

		for (int i = 0; i < key->nasked; i++)
		{
			if (key->inputs[i].type == column->type &&
				strcmp(NameStr(key->inputs[i].name), NameStr(column->name)) ==
					0)
				return true;
		}
	}
	return false;
}

/*
 * True if a name and a scope can give all inputs of a key, which may be NULL.
 * The types must agree too: we hold no lock, so the source may have been read
 * before an ALTER TABLE, and the key after it.
 */
static bool
can_be_decided(NcSource *source, const NcKey *key)
{
	for (int i = 0; key != NULL && i < key->ninputs; i++)
	{
		if (!is_input_of(source->chosen, &key->inputs[i]) &&
			!is_input_of(nc_source_other_keys(source), &key->inputs[i]))
			return false;
	}
	return key != NULL;
}

/* Lists the tables that a table is a partition of, nearest first. */
static List *
ancestors_of(Oid table)
{
	return get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
}

/*
 * Returns a new list of each NcConstraint that a name and a scope can decide.
 * "table" is the source's table, or a partition of it; for a partition, the
 * constraints that it inherits are left out.
 */
List *
nc_source_constraints(NcSource *source, Oid table)
{
	List *constraints = NIL;
	ListCell *cell;

	foreach(cell, nc_source_table(source, table)->constraints)
	{
		if (can_be_decided(source, ((NcConstraint *) lfirst(cell))->key))
			constraints = lappend(constraints, lfirst(cell));
	}
	return constraints;
}

/* Like nc_source_constraints(), for a source's table and all its partitions. */
List *
nc_source_all_constraints(NcSource *source)
{
	List *constraints = nc_source_constraints(source, source->definition.table);
	ListCell *cell;

	foreach(cell, nc_source_tree(source)->with_own_checks)
		constraints = list_concat(
			constraints, nc_source_constraints(source, lfirst_oid(cell)));
	return constraints;
}

/*
 * Returns a hash of the partition bounds that can refuse a name in some scope,
 * or 0 if none can.  Those are the bounds within the source's table that leave
 * a gap, and the bounds of the tables that it is a partition of.
 */
uint64
nc_source_partition_gaps(NcSource *source)
{
	List *ancestors = ancestors_of(source->definition.table);
	uint64 sum = 0;
	ListCell *cell;

	foreach(cell,
			list_concat_copy(ancestors, nc_source_tree(source)->partitioned))
	{
		const NcPartitioning *found =
			&nc_source_table(source, lfirst_oid(cell))->partitioning;

		if ((found->has_gaps ||
			 foreach_current_index(cell) < list_length(ancestors)) &&
			can_be_decided(source, found->key))
			sum += found->bounds_hash | 1;
	}
	return sum;
}

/* True if one of the source's constraints or partition keys is not plain. */
bool
nc_source_constraints_have_user_code(NcSource *source)
{
	ListCell *cell;

	foreach(cell, nc_source_all_constraints(source))
	{
		if (!((NcConstraint *) lfirst(cell))->key->plain)
			return true;
	}
	foreach(cell, list_concat(ancestors_of(source->definition.table),
							  nc_source_tree(source)->partitioned))
	{
		if (nc_source_table(source, lfirst_oid(cell))
				->partitioning.has_user_code)
			return true;
	}
	return false;
}

/* Sets the flags that let a source with no constraints skip this stage. */
static void
find_constraints(NcSource *source)
{
	uint64 version = nc_cache_version;
	int own =
		list_length(nc_source_constraints(source, source->definition.table));

	source->table_has_constraints = own > 0;
	source->partitions_have_constraints =
		list_length(nc_source_all_constraints(source)) > own ||
		nc_source_partition_gaps(source) != 0;
	source->constraints_at = version;
}

/* Takes a key's inputs from the new row; false unless it has them all. */
static bool
read_inputs(NcSource *source, List *row, const NcKey *key, NcValues *inputs)
{
	return key != NULL &&
		   nc_row_inputs(row, key, inputs) == nc_first_inputs(key->ninputs) &&
		   can_be_decided(source, key);
}

/* Returns the name of one table's first constraint to refuse a row, or NULL. */
static const char *
first_violated(NcSource *source, Oid table, List *row)
{
	ListCell *cell;

	foreach(cell, nc_source_table(source, table)->constraints)
	{
		NcConstraint *constraint = lfirst(cell);
		const char *violated;
		NcValues inputs;

		if (!read_inputs(source, row, constraint->key, &inputs))
			continue;
		violated = nc_constraint_violated(constraint, &inputs);
		if (violated != NULL)
			return violated;
	}
	return NULL;
}

/*
 * Routes a row one level down.  Sets *partition, to InvalidOid if no partition
 * takes the row.  Returns false if the table is not partitioned, or if the name
 * and the scope do not decide the partition.
 *
 * The lock is not kept, so a transaction that has only checked a name holds up
 * no migration.
 */
static bool
route(NcSource *source, Oid table, List *row, Oid *partition)
{
	NcKey *key = nc_source_table(source, table)->partitioning.key;
	NcValues inputs;
	Relation relation;
	List *matches;

	if (!read_inputs(source, row, key, &inputs))
		return false;
	relation = try_table_open(table, AccessShareLock);
	if (relation == NULL)
		return false;

	/* The partitions' constraints may have changed while we waited. */
	nc_cache_refresh();
	matches = nc_partitions_for_row(relation, key, row);
	table_close(relation, AccessShareLock);
	*partition = matches != NIL ? linitial_oid(matches) : InvalidOid;
	return true;
}

/* False if a row is outside a table's partition bound, or an ancestor's. */
static bool
is_within_bounds(NcSource *source, Oid table, List *row)
{
	ListCell *cell;

	foreach(cell, ancestors_of(table))
	{
		Oid parent = lfirst_oid(cell);
		Oid partition;

		/* If the table was detached while we waited, it has no bound now. */
		if (route(source, parent, row, &partition) && partition != table)
			return !list_member_oid(ancestors_of(table), parent);
		table = parent;
	}
	return true;
}

/*
 * True if a row belongs in the source's table, or in another table of the same
 * partition tree that the namespace watches.  Without the second case, watching
 * two sibling partitions would refuse every name.
 */
static bool
belongs_in_watched_table(NcSource *source, List *row)
{
	List *ancestors = ancestors_of(source->definition.table);
	ListCell *cell;

	if (ancestors == NIL ||
		is_within_bounds(source, source->definition.table, row))
		return true;

	foreach(cell, nc_namespace_get(&source->definition.ns)->sources)
	{
		Oid other = ((NcSource *) lfirst(cell))->definition.table;

		if (other != source->definition.table &&
			llast_oid(lcons_oid(other, ancestors_of(other))) ==
				llast_oid(ancestors) &&
			is_within_bounds(source, other, row))
			return true;
	}
	return false;
}

/*
 * True if a constraint or a partition bound refuses a row.  Sets *violated to
 * the constraint's name, or to NULL for a bound.
 */
static bool
is_refused(NcSource *source, List *row, const char **violated)
{
	Oid table = source->definition.table;

	*violated = first_violated(source, table, row);
	if (*violated != NULL || !source->partitions_have_constraints)
		return *violated != NULL;
	if (!belongs_in_watched_table(source, row))
		return true;

	while (*violated == NULL && route(source, table, row, &table))
	{
		if (!OidIsValid(table))
			return true;
		*violated = first_violated(source, table, row);
	}
	return *violated != NULL;
}

/* The part of nc_judge_constraints() that is not inline. */
void
nc_constraints_apply(NcSource *source, NcName name, Jsonb *scope,
					 NcVerdict *verdict)
{
	const char *violated;
	List *row;

	if (source->constraints_at != nc_cache_version)
		find_constraints(source);
	if (!source->table_has_constraints && !source->partitions_have_constraints)
		return;

	row = nc_row_with_name(nc_scope_row(source, scope), source, name);
	if (row != NIL && is_refused(source, row, &violated))
		*verdict =
			(NcVerdict){NC_BAD_FORMAT, NC_BY_RULES, .constraint = violated};
}
