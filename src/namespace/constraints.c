/*
 * constraints.c
 *		The verdict's stage for a table's own CHECK and domain constraints.
 *
 * A condition has a say if the name and the scope give every column that it
 * reads.  The new row is taken to meet the others.  A partition's own have a
 * say if the name and the scope send the row there.  A row that no partition
 * takes is refused too.
 *
 * The trigger needs none of this, as the constraints speak for themselves.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/* Is this column the name or a scope column in one of these keys? */
static bool
is_asked_by(List *keys, const NcKeyInput *column)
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
 * Can a check give all of a key's inputs?  The types must agree too: we hold no
 * lock, so the source may have been read before an ALTER TABLE, and the key
 * after it.
 */
static bool
can_be_decided(NcSource *source, const NcKey *key)
{
	for (int i = 0; i < key->ninputs; i++)
	{
		if (!is_asked_by(source->chosen, &key->inputs[i]) &&
			!is_asked_by(nc_source_other_keys(source), &key->inputs[i]))
			return false;
	}
	return true;
}

static List *
all_constraints(const NcSource *source, Oid table)
{
	return nc_constraints_on(table, &source->definition.column,
							 table != source->definition.table);
}

/*
 * Returns a new list of the NcConstraint that a name and a scope can decide,
 * for a source's table, or for a partition apart from those above it.
 */
List *
nc_source_constraints(NcSource *source, Oid table)
{
	List *constraints = NIL;
	ListCell *cell;

	foreach(cell, all_constraints(source, table))
	{
		if (can_be_decided(source, ((NcConstraint *) lfirst(cell))->key))
			constraints = lappend(constraints, lfirst(cell));
	}
	return constraints;
}

/* The same for a source's table together with all its partitions. */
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
 * Returns 0 unless a name and a scope can show that no partition takes a row.
 * Otherwise the result is a hash of the partition bounds that leave a gap.
 */
uint64
nc_source_partition_gaps(NcSource *source)
{
	uint64 sum = 0;
	ListCell *cell;

	foreach(cell, nc_source_tree(source)->partitioned)
	{
		NcRoute *route =
			nc_route_get(lfirst_oid(cell), &source->definition.column);

		if (route != NULL && can_be_decided(source, nc_route_key(route)))
			sum += nc_route_gaps(route);
	}
	return sum;
}

/* Notes where a source has constraints, so that others pay nothing. */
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
	return nc_row_inputs(row, key, inputs) == nc_first_inputs(key->ninputs) &&
		   can_be_decided(source, key);
}

/* Returns the name of one table's first constraint to refuse a row, or NULL. */
static const char *
first_violated(NcSource *source, Oid table, List *row)
{
	ListCell *cell;

	foreach(cell, all_constraints(source, table))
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
 * Moves *table to the partition that the row goes to, or to InvalidOid if that
 * is not known.  Returns false if no partition takes the row.
 */
static bool
descend(NcSource *source, Oid *table, List *row)
{
	NcRoute *route = nc_route_get(*table, &source->definition.column);
	NcValues inputs;

	*table = InvalidOid;
	if (route == NULL ||
		!read_inputs(source, row, nc_route_key(route), &inputs))
		return true;
	*table = nc_route_follow(route, &inputs);
	return OidIsValid(*table);
}

/* The part of nc_judge_constraints() that is not inline. */
void
nc_constraints_apply(NcSource *source, NcName name, Jsonb *scope,
					 NcVerdict *verdict)
{
	Oid table = source->definition.table;
	List *row;

	if (source->constraints_at != nc_cache_version)
		find_constraints(source);
	if (!source->table_has_constraints && !source->partitions_have_constraints)
		return;

	row = nc_row_with_name(nc_scope_row(source, scope), source, name);
	while (row != NIL && OidIsValid(table))
	{
		const char *violated = first_violated(source, table, row);

		if (violated == NULL && !source->partitions_have_constraints)
			return;
		if (violated != NULL || !descend(source, &table, row))
		{
			*verdict =
				(NcVerdict){NC_BAD_FORMAT, NC_BY_RULES, .constraint = violated};
			return;
		}
	}
}
