/*
 * choose.c
 *		Which of a column's indexes a filter follows.
 */
#include "postgres.h"

#include "index/index.h"

/* Does another unique key cover it?  Of two that are alike, the older stays. */
static bool
is_redundant(const NcKey *key, List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		NcKey *other = lfirst(cell);

		if (other != key && other->unique && nc_key_covers(other, key) &&
			(other->index < key->index || !nc_key_covers(key, other)))
			return true;
	}
	return false;
}

/* The unique keys that no other covers. */
static List *
widest_keys(List *keys)
{
	List *widest = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		NcKey *key = lfirst(cell);

		if (key->unique && !is_redundant(key, keys))
			widest = lappend(widest, key);
	}
	return widest;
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

static bool
is_candidate(const NcKey *key)
{
	return key->valid && key->direct;
}

static bool
is_no_skeleton(const NcKey *key)
{
	return !key->of_skeleton;
}

static bool
is_supported(const NcKey *key)
{
	return key->unsupported == NULL;
}

static bool
is_searchable(const NcKey *key)
{
	return key->searchable;
}

static List *
keys_where(List *keys, bool (*test)(const NcKey *key))
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		if (test(lfirst(cell)))
			result = lappend(result, lfirst(cell));
	}
	return result;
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
 * Chooses the key for a source's filter from those of its table.
 *
 * With no problem, *chosen is that one key.  Otherwise it holds those that an
 * exact check can still go by: a migration that adds or drops an index may take
 * the filter away, but should not take the sign-up form too.
 */
NcProblem
nc_key_choose(const NcDefinition *definition, List *keys, List **chosen)
{
	const char *name = NameStr(definition->index);
	List *candidates = keys_where(keys, is_candidate);
	NcKey *named = name[0] != '\0' ? find_named(candidates, name) : NULL;
	List *widest = named ? list_make1(named) :
						   widest_keys(keys_where(candidates, is_no_skeleton));
	NcKey *key;

	/* An index for look-alikes decides only where there is no other. */
	if (widest == NIL)
		widest = widest_keys(candidates);

	*chosen = keys_where(widest, is_supported);
	if (name[0] != '\0' && named == NULL)
	{
		if (*chosen == NIL)
			*chosen = list_truncate(keys_where(candidates, is_supported), 1);
		return (NcProblem){NC_NAMED_INDEX_UNUSABLE, first_index(*chosen)};
	}
	if (widest == NIL)
		return (NcProblem){NC_NO_INDEX};
	if (list_length(widest) > 1 && *chosen != NIL)
		return (NcProblem){NC_SEVERAL_INDEXES, first_index(*chosen),
						   list_indexes(widest)};
	if (*chosen != NIL)
		return (NcProblem){NC_NO_PROBLEM};

	*chosen = keys_where(widest, is_searchable);
	key = linitial(widest);
	return (NcProblem){NC_UNSUPPORTED_INDEX, key->index, key->unsupported};
}

/*
 * Chooses the key for a filter of look-alikes, or returns NULL.  It must have
 * the rows and the scope of the key that decides whether a name is taken.
 */
NcKey *
nc_key_choose_skeleton(List *keys, const NcKey *deciding)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		NcKey *key = lfirst(cell);

		if (key->of_skeleton && is_candidate(key) && is_supported(key) &&
			equal(key->stored_predicate, deciding->stored_predicate) &&
			nc_keys_have_same_scope(key, deciding))
			return key;
	}
	return NULL;
}
