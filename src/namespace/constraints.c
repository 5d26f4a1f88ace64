/*
 * constraints.c
 *		Applying a table's CHECK constraints, domains and partition bounds to a
 *		name that is being checked.
 *
 * A check knows only the name and the scope columns, so we apply a condition
 * only if it reads no other column.  We assume that the new row would meet all
 * other conditions.
 *
 * Routing a row to its partition takes a lock on the partitioned table.  So we
 * route only if that can change the verdict: the bounds leave a gap, a
 * partition has constraints of its own, or the watched table is itself a
 * partition.
 *
 * Writes do not come here, since the server applies the constraints to them.
 */
#include "postgres.h"

#include "catalog/partition.h"

#include "namespace/namespace.h"

/* True if one of the keys has this column as its name or as a scope column. */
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
 * True if a name and a scope can give all the inputs of a constraint's or a
 * partition key's NcKey.  False if "key" is NULL.
 *
 * The columns' types must agree as well as their names.  We hold no lock, so
 * the source may have been read before an ALTER TABLE, and the key after it.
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

/*
 * Lists a partition's ancestors, nearest first.  Returns NIL for any other
 * table.
 */
static List *
ancestors_of(Oid table)
{
	return get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
}

/*
 * Returns a new List of the NcConstraints that read only the name and the
 * scope.  "table" is the source's table or one of its partitions.  For a
 * partition, inherited constraints are left out.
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
 * Returns a hash of the partition bounds that could refuse a name, or 0 if none
 * could.  In the source's table and its partitions, those are the bounds that
 * leave a gap.  If that table is itself a partition, all its ancestors' bounds
 * count too.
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

/*
 * True if a check could run a constraint or a partition key that is not plain.
 */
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

/*
 * Sets the flags that let nc_judge_constraints() skip a source with no
 * applicable constraints.
 */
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

/*
 * Fills a key's inputs from "row", a List of NcKnownColumn.  Returns false if
 * the row lacks some input.
 */
static bool
read_inputs(NcSource *source, List *row, const NcKey *key, NcValues *inputs)
{
	return key != NULL &&
		   nc_row_inputs(row, key, inputs) == nc_first_inputs(key->ninputs) &&
		   can_be_decided(source, key);
}

/*
 * Returns the name of a table's first constraint that refuses the row, or NULL.
 */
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
 * Routes a row one level down from "table".  Sets *partition to the partition
 * that takes the row, or to InvalidOid if none does.  Returns false if the
 * table is not partitioned, or if the name and the scope do not decide the
 * partition.
 *
 * We release the lock at once, so that a transaction which has only checked a
 * name does not block a migration.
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

/* False if a row violates the partition bound of a table or of an ancestor. */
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
 * True if a row is within the bounds of the source's table, or of another
 * watched table in the same partition tree.  Without the second case, a
 * namespace that watches two sibling partitions would refuse every name.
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

/* The slow path of nc_judge_constraints(). */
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
