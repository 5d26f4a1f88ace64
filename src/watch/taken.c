/*
 * taken.c
 *		Searching all of a source's indexes for a conflict with a new row.
 *
 * We search each unique index and exclusion constraint whose key can be
 * computed from the name and the scope, both on the table and on the partition
 * where the row would go.  We skip an index only if the name is known to be
 * free under the filter's key, and that key covers the index's; see
 * nc_key_covers().
 */
#include "postgres.h"

#include "watch/watch.h"

/* The state of nc_source_look_up(). */
typedef struct Check
{
	NcSource *source;
	List *row;
	List *present_row;
	bool is_elsewhere; /* the row is written to another source's table */
	bool key_is_free;  /* no row has the new row's value of source->key */
} Check;

/*
 * Lists the partitions that have unique indexes of their own.  Returns NIL for
 * a look-alike source, which searches only its one index.
 */
static List *
partitions_with_own_keys(NcSource *source)
{
	return source->definition.of_skeletons ?
			   NIL :
			   nc_source_tree(source)->with_own_keys;
}

/*
 * Returns a new list of the unique keys, on the source's table and on its
 * partitions, other than those in source->chosen.
 */
List *
nc_source_other_keys(NcSource *source)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, source->all_keys)
	{
		NcKey *key = lfirst(cell);

		if (key->unique && !list_member_ptr(source->chosen, key))
			keys = lappend(keys, key);
	}
	foreach(cell, partitions_with_own_keys(source))
		keys = list_concat(keys,
						   nc_source_table(source, lfirst_oid(cell))->own_keys);
	return keys;
}

/* True if a name that is free by the filter's key is free in every index. */
bool
nc_source_key_covers_all(NcSource *source)
{
	uint64 version = nc_cache_version;
	ListCell *cell;

	if (source->key_covers_all_at == version)
		return source->key_covers_all;

	source->key_covers_all_at = 0;
	source->key_covers_all = source->key != NULL;
	foreach(cell, nc_source_other_keys(source))
	{
		const NcKey *other = lfirst(cell);

		source->key_covers_all =
			source->key_covers_all &&
			(!other->searchable || nc_key_covers(source->key, other));
	}
	source->key_covers_all_at = version;
	return source->key_covers_all;
}

/* Raises an error if the source's indexes cannot give an exact answer. */
void
nc_source_require_exact(NcSource *source)
{
	NcErrorText text;

	if (source->chosen == NIL)
		nc_raise(nc_explain_problem(&source->definition, source->problem));
	if (source->is_sharded)
		nc_raise(
			nc_explain_problem(&source->definition, nc_source_problem(source)));
	if (nc_source_tree(source)->elsewhere.kind == NC_NO_PROBLEM)
		return;

	text = nc_explain_problem(&source->definition,
							  nc_source_tree(source)->elsewhere);
	text.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED;
	nc_raise(text);
}

/*
 * Raises an error if the source's names cannot be held, or compared with
 * another table's.
 */
void
nc_source_require_hold_key(NcSource *source)
{
	if (!source->is_sharded)
		nc_source_require_exact(source);
	if (source->hold_key == NULL)
		nc_raise(nc_explain_problem(&source->definition, source->problem));
}

/*
 * Searches the unique keys in a list, until one refuses the row.  This skips
 * the keys in source->chosen, which the caller has searched, and the keys that
 * the filter's key covers, if that key is known to be free.
 *
 * If an index's predicate reads a column that we do not know, the new row might
 * stay out of that index.  An error from its key is then no reason to refuse
 * the name.
 */
static NcLookup
ask_unique_keys(Check *check, Relation table, List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		NcKey *key = lfirst(cell);
		NcValues inputs;
		NcLookup result;

		if (!key->unique || list_member_ptr(check->source->chosen, key) ||
			(check->key_is_free && nc_key_covers(check->source->key, key)))
			continue;
		result = nc_index_lookup(table, key, check->row, check->present_row,
								 check->is_elsewhere ||
									 nc_row_inputs(check->row, key, &inputs) !=
										 nc_first_inputs(key->ninputs));
		if (nc_lookup_refuses(result))
			return result;
	}
	return NC_LOOKUP_ABSENT;
}

/*
 * Searches the partitions' own indexes, at each level that the row would be
 * routed through.  If the name and the scope do not decide the partition, every
 * partition is searched.
 */
static NcLookup
ask_partitions(Check *check, Relation table)
{
	NcLookup result = NC_LOOKUP_ABSENT;
	NcKey *key;
	ListCell *cell;

	check_stack_depth();
	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return result;

	key = nc_source_table(check->source, RelationGetRelid(table))
			  ->partitioning.key;
	foreach(cell, nc_partitions_for_row(table, key, check->row))
	{
		Relation partition = try_table_open(lfirst_oid(cell), AccessShareLock);

		if (partition == NULL)
			continue;

		/* An index may have gone while we waited for the lock. */
		nc_cache_refresh();
		result = ask_unique_keys(
			check, partition,
			nc_source_table(check->source, lfirst_oid(cell))->own_keys);
		if (!nc_lookup_refuses(result))
			result = ask_partitions(check, partition);
		table_close(partition, AccessShareLock);
		if (nc_lookup_refuses(result))
			break;
	}
	return result;
}

/* True if the name is too short to exceed any index's limit on key size. */
static bool
is_short(const Check *check)
{
	const NcSource *source = check->source;
	const NcKnownColumn *name =
		nc_row_column(check->row, NameStr(source->definition.column));

	return nc_column_name(&source->column, name->value).length <=
		   NC_ALWAYS_FITS_BYTES;
}

/*
 * Searches the indexes in source->chosen, then the table's other indexes, and
 * then those of its partitions.
 */
static NcLookup
ask_all(Check *check, Relation table)
{
	NcSource *source = check->source;
	NcLookup result = NC_LOOKUP_ABSENT;
	ListCell *cell;

	foreach(cell, check->key_is_free ? NIL : source->chosen)
	{
		result = nc_index_lookup(table, lfirst(cell), check->row,
								 check->present_row, check->is_elsewhere);
		if (nc_lookup_refuses(result))
			return result;
	}

	check->key_is_free =
		source->key != NULL && result == NC_LOOKUP_ABSENT && is_short(check);
	if (check->key_is_free && nc_source_key_covers_all(source))
		return NC_LOOKUP_ABSENT;

	result = ask_unique_keys(check, table, source->all_keys);
	if (!nc_lookup_refuses(result) && partitions_with_own_keys(source) != NIL)
		result = ask_partitions(check, table);
	return result;
}

/*
 * Finds out whether any of the source's indexes would refuse a row.
 * "present_row" is as for nc_index_lookup().  "is_elsewhere" means that the row
 * is written to another table, so an error by which one of these keys rejects
 * the name is ignored.  The caller must have called nc_cache_pin(), and fetched
 * the source after locking its table.
 */
NcLookup
nc_source_look_up(NcSource *source, List *row, List *present_row,
				  bool is_elsewhere, bool filter_says_free)
{
	Relation table = table_open(source->definition.table, NoLock);
	Check check = {source, row, present_row, is_elsewhere, filter_says_free};
	NcLookup result = ask_all(&check, table);

	table_close(table, NoLock);
	return result;
}
