/*
 * choose.c
 *		Which of a column's indexes decides whether a name is taken.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_index.h"
#include "lib/stringinfo.h"
#include "utils/lsyscache.h"

#include "key/key.h"

/* The keys of the valid indexes that involve the column. */
static List *
column_keys(Oid table, const NcColumn *column, List **indexes_seen)
{
	List *rows = nc_catalog_rows(IndexRelationId, IndexIndrelidIndexId,
								 Anum_pg_index_indrelid, table);
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		HeapTuple row = lfirst(cell);
		Form_pg_index index = (Form_pg_index) GETSTRUCT(row);
		NcKey *key = index->indisvalid ? nc_key_describe(row, column) : NULL;

		if (key != NULL)
		{
			keys = lappend(keys, key);
			*indexes_seen = lappend_oid(*indexes_seen, key->index);
		}
	}
	list_free_deep(rows);
	return keys;
}

/* The part that compares the name as the column itself would, if any. */
static const NcKeyPart *
bare_part(const NcKey *key, const NcColumn *column)
{
	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];

		if (part->input == NC_NAME_INPUT &&
			(part->method == NC_HASH_BYTES ||
			 part->collation == column->collation))
			return part;
	}
	return NULL;
}

static bool
asks_for(const NcKey *key, AttrNumber attnum)
{
	for (int i = 0; i < key->nasked; i++)
	{
		if (key->inputs[i].attnum == attnum)
			return true;
	}
	return false;
}

/* Names that are equal in the bare column stay equal in the expression. */
static bool
is_expression_over(const NcKey *wide, const NcKey *key, const NcColumn *column)
{
	const NcKeyPart *bare = bare_part(key, column);

	if (bare == NULL || bare_part(wide, column) != NULL ||
		!get_collation_isdeterministic(bare->collation))
		return false;

	/* With citext, only lower() is known to. */
	if (bare->method != NC_HASH_BYTES && column->storage == NC_STORED_AS_TEXT &&
		wide->form != NC_KEY_LOWER)
		return false;

	for (int i = 0; i < wide->nasked; i++)
	{
		if (!asks_for(key, wide->inputs[i].attnum))
			return false;
	}
	return true;
}

/* Expressions can be compared only if both keys number their inputs alike. */
static bool
same_value(const NcKey *wide, const NcKeyPart *a, const NcKey *key,
		   const NcKeyPart *b)
{
	if (a->input != NC_NOT_AN_INPUT && b->input != NC_NOT_AN_INPUT)
		return wide->inputs[a->input].attnum == key->inputs[b->input].attnum;

	for (int i = 0; i < wide->nasked; i++)
	{
		if (i >= key->nasked || wide->inputs[i].attnum != key->inputs[i].attnum)
			return false;
	}
	return equal(a->expression, b->expression);
}

static bool
has_all_parts_of(const NcKey *key, const NcKey *wide)
{
	for (const NcKeyPart *a = wide->parts; a < wide->parts + wide->nparts; a++)
	{
		bool found = false;

		for (const NcKeyPart *b = key->parts; b < key->parts + key->nparts; b++)
			found |=
				a->equals.fn_oid == b->equals.fn_oid &&
				(a->method == NC_HASH_BYTES ? b->method == NC_HASH_BYTES :
											  a->collation == b->collation) &&
				same_value(wide, a, key, b);
		if (!found)
			return false;
	}
	return true;
}

/*
 * Does "wide" refuse every row that "key" refuses?  So it is with lower(name)
 * beside name, and with name beside (id, name), unless "wide" leaves rows out.
 */
static bool
covers(const NcKey *wide, const NcKey *key, const NcColumn *column)
{
	return wide->unique && wide->unsupported == NULL &&
		   (wide->stored_predicate == NULL ||
			equal(wide->stored_predicate, key->stored_predicate)) &&
		   (has_all_parts_of(key, wide) ||
			is_expression_over(wide, key, column));
}

/* Of two that cover each other, the older stays. */
static bool
is_redundant(const NcKey *key, List *keys, const NcColumn *column)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		NcKey *other = lfirst(cell);

		if (other != key && covers(other, key, column) &&
			(other->index < key->index || !covers(key, other, column)))
			return true;
	}
	return false;
}

static List *
deciding_keys(List *keys, const NcColumn *column)
{
	List *deciding = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		NcKey *key = lfirst(cell);

		if (key->unique && !is_redundant(key, keys, column))
			deciding = lappend(deciding, key);
	}
	return deciding;
}

static NcKey *
find_named(List *keys, const char *name)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		NcKey *key = lfirst(cell);
		const char *index = get_rel_name(key->index);

		if (index != NULL && strcmp(index, name) == 0)
			return key;
	}
	return NULL;
}

static List *
supported_keys(List *keys)
{
	List *supported = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		if (((NcKey *) lfirst(cell))->unsupported == NULL)
			supported = lappend(supported, lfirst(cell));
	}
	return supported;
}

static Oid
first_index(List *keys)
{
	return keys == NIL ? InvalidOid : ((NcKey *) linitial(keys))->index;
}

static const char *
list_indexes(List *keys)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, keys)
		appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
						 nc_relation_name(((NcKey *) lfirst(cell))->index));
	return list.data;
}

/*
 * With no problem, *keys is the one key of the source.  Otherwise it holds
 * those that an exact check can still go by: a migration that adds or renames
 * an index takes the filter away, but should not take the sign-up form too.
 */
NcProblem
nc_key_choose(const NcDefinition *definition, const NcColumn *column,
			  List **keys, List **indexes_seen)
{
	const char *name = NameStr(definition->index);
	List *all = column_keys(definition->table, column, indexes_seen);
	NcKey *named = name[0] != '\0' ? find_named(all, name) : NULL;
	List *deciding = named ? list_make1(named) : deciding_keys(all, column);
	NcKey *key;

	*keys = supported_keys(deciding);
	if (name[0] != '\0' && named == NULL)
	{
		if (*keys == NIL)
			*keys = list_truncate(supported_keys(all), 1);
		return (NcProblem){NC_NAMED_INDEX_UNUSABLE, first_index(*keys)};
	}
	if (deciding == NIL)
		return (NcProblem){NC_NO_INDEX};
	if (list_length(deciding) > 1 && *keys != NIL)
		return (NcProblem){NC_SEVERAL_INDEXES, first_index(*keys),
						   list_indexes(deciding)};

	key = linitial(deciding);
	if (key->unsupported != NULL)
		return (NcProblem){NC_UNSUPPORTED_INDEX, key->index, key->unsupported};
	return (NcProblem){NC_NO_PROBLEM};
}
