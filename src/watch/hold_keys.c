/*
 * hold_keys.c
 *		The unique keys, besides a source's hold_key, that a hold must cover.
 *
 * Suppose that hold_key is lower(name), and that the table or a partition also
 * has a unique index on replace(name, '.', '').  While "ab" is held, anyone
 * could insert "a.b", and that index would then refuse the holder's "ab".  So a
 * hold is stored under such other keys as well.
 */
#include "postgres.h"

#include "catalog/partition.h"

#include "watch/watch.h"

/* True if one of the key's parts reads the name.  The predicate is ignored. */
static bool
compares_names(const NcKey *key)
{
	for (int i = 0; i < key->nparts; i++)
	{
		if ((key->parts[i].reads & nc_input_bit(NC_NAME_INPUT)) != 0)
			return true;
	}
	return false;
}

/*
 * Picks from "keys" the unique ones that source->hold_key does not cover: those
 * in which two names can conflict even though their hold keys differ.
 */
List *
nc_choose_other_hold_keys(const NcSource *source, List *keys)
{
	List *chosen = NIL;
	ListCell *cell;

	foreach(cell, source->hold_key != NULL ? keys : NIL)
	{
		NcKey *key = lfirst(cell);

		if (key != source->hold_key && key->unique && key->searchable &&
			key->unsupported == NULL && compares_names(key) &&
			!nc_key_covers(source->hold_key, key))
			chosen = lappend(chosen, key);
	}
	return chosen;
}

/*
 * Lists the partitions that have unique indexes of their own.  Citus tables are
 * left out: a hold's rows must be equal on all nodes, and partitions' OIDs are
 * not.
 */
static List *
partitions_with_keys(NcSource *source)
{
	if (source->is_sharded || source->definition.shard != 0 ||
		source->definition.of_skeletons)
		return NIL;
	return nc_source_tree(source)->with_own_keys;
}

/* Returns "keys" followed by the other hold keys of one partition. */
static List *
add_keys_of(List *keys, NcSource *source, Oid partition)
{
	return list_concat_copy(
		keys, nc_choose_other_hold_keys(
				  source, nc_source_table(source, partition)->own_keys));
}

/* False if the source certainly has no other hold keys, in any partition. */
bool
nc_has_other_hold_keys(NcSource *source)
{
	return source->other_hold_keys != NIL ||
		   partitions_with_keys(source) != NIL;
}

/* Adds the keys of the partitions that a row may be routed through. */
static List *
add_keys_below(List *keys, NcSource *source, Oid oid, List *row)
{
	Relation table = get_rel_relkind(oid) == RELKIND_PARTITIONED_TABLE ?
						 try_table_open(oid, AccessShareLock) :
						 NULL;
	NcKey *key;
	ListCell *cell;

	check_stack_depth();
	if (table == NULL)
		return keys;

	/*
	 * The name may come from another role's hold, and must not be passed to a
	 * user's function.  So we prune only by a plain partition key.
	 */
	key = nc_source_table(source, oid)->partitioning.key;
	foreach(cell, nc_partitions_for_row(
					  table, key != NULL && key->plain ? key : NULL, row))
		keys = add_keys_below(add_keys_of(keys, source, lfirst_oid(cell)),
							  source, lfirst_oid(cell), row);
	table_close(table, AccessShareLock);
	return keys;
}

/* Lists the other keys that apply to a new row, a List of NcKnownColumn. */
List *
nc_other_hold_keys_for(NcSource *source, List *row)
{
	if (row == NIL || partitions_with_keys(source) == NIL)
		return source->other_hold_keys;
	return add_keys_below(source->other_hold_keys, source,
						  source->definition.table, row);
}

/*
 * Lists the other keys that apply to the rows of one table or partition.  This
 * takes no lock, as a writer may have locked only that partition.
 */
List *
nc_other_hold_keys_in(NcSource *source, Oid table)
{
	List *keys = source->other_hold_keys;
	ListCell *cell;

	if (partitions_with_keys(source) == NIL)
		return keys;
	foreach(cell, lcons_oid(table, get_partition_ancestors(table)))
	{
		if (list_member_oid(partitions_with_keys(source), lfirst_oid(cell)))
			keys = add_keys_of(keys, source, lfirst_oid(cell));
	}
	return keys;
}

/* Returns a number that identifies one of a source's other hold keys. */
uint64
nc_other_key_layout(const NcSource *source, const NcKey *key)
{
	uint64 layout = nc_key_layout(key, source->definition.fold);

	return key->table == source->definition.table ?
			   layout :
			   layout + nc_hash(&key->table, sizeof(Oid));
}

/*
 * Returns a number that changes whenever a source's holds must be hashed again.
 * A namespace's layout is made from these numbers.  A namespace that uses no
 * holds passes with_partitions = false, to avoid reading every partition.
 */
uint64
nc_source_layout(NcSource *source, bool with_partitions)
{
	List *keys = source->other_hold_keys;
	uint64 layout;
	ListCell *cell;

	if (source->hold_key == NULL)
		return 1;
	layout = nc_key_layout(source->hold_key, source->definition.fold);

	if (with_partitions && partitions_with_keys(source) != NIL)
	{
		keys = nc_choose_other_hold_keys(source, nc_source_other_keys(source));
		foreach(cell, nc_source_tree(source)->partitioned)
			layout += nc_source_table(source, lfirst_oid(cell))
						  ->partitioning.bounds_hash;
	}

	/*
	 * Weight the other keys, so that the sum changes if one of them trades
	 * places with the hold key.
	 */
	foreach(cell, keys)
		layout += 3 * nc_other_key_layout(source, lfirst(cell));
	return layout;
}
