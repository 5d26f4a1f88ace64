/*
 * choose.c
 *		Comparing keys, and choosing the index that a filter follows.
 *
 * A comparison returns true only for what it can prove.  False may mean that it
 * cannot tell.
 */
#include "postgres.h"

#include "index/index.h"

/*
 * True if inputs of two keys are the same column.  Columns are matched by name,
 * since the keys may be on different partitions.
 */
static bool
same_column(const NcKey *a, int a_input, const NcKey *b, int b_input)
{
	if (a_input == NC_NAME_INPUT || b_input == NC_NAME_INPUT)
		return a_input == b_input;
	return strcmp(NameStr(a->inputs[a_input].name),
				  NameStr(b->inputs[b_input].name)) == 0;
}

/*
 * True if expressions of two keys are equal.  Their Vars are input numbers, so
 * each input in "reads", which are those of the first expression, must be the
 * same column in both keys.
 */
static bool
same_expression(const NcKey *a, Expr *of_a, uint64 reads, const NcKey *b,
				Expr *of_b)
{
	for (int i = 0; i < a->ninputs; i++)
	{
		if ((reads & nc_input_bit(i)) != 0 &&
			(i >= b->ninputs || !same_column(a, i, b, i)))
			return false;
	}
	return equal(of_a, of_b);
}

/* True if two parts compare the same value in the same way. */
static bool
same_part(const NcKey *wide, const NcKeyPart *a, const NcKey *narrow,
		  const NcKeyPart *b)
{
	if (nc_part_equality(a) != nc_part_equality(b) ||
		(a->method == NC_HASH_BYTES ? b->method != NC_HASH_BYTES :
									  a->collation != b->collation))
		return false;
	if (a->input != NC_NOT_AN_INPUT && b->input != NC_NOT_AN_INPUT)
		return same_column(wide, a->input, narrow, b->input);
	return same_expression(wide, a->expression, a->reads, narrow,
						   b->expression);
}

/* True if a part's equality holds only between identical values. */
static bool
compares_exactly(const NcKeyPart *part)
{
	switch (nc_part_equality(part))
	{
		case F_TEXTEQ:
		case F_NAMEEQ:
			return get_collation_isdeterministic(part->collation);
		case F_BOOLEQ:
		case F_INT2EQ:
		case F_INT4EQ:
		case F_INT8EQ:
		case F_UUID_EQ:
		case F_ENUM_EQ:
			return true;
		default:
			return false;
	}
}

/*
 * True if "part" compares the name as citext, and "wide" is lower(name) under
 * the default collation, which is how citext compares.
 */
static bool
is_lower_of_citext(const NcKey *wide, const NcKeyPart *part)
{
	return wide->form == NC_KEY_LOWER && part->input == NC_NAME_INPUT &&
		   part->is_citext &&
		   ((FuncExpr *) wide->parts[0].expression)->inputcollid ==
			   DEFAULT_COLLATION_OID;
}

/*
 * True if any two rows that conflict in the key "narrow" must also have equal
 * values for the given part of the key "wide".
 */
static bool
is_implied(const NcKey *wide, const NcKeyPart *part, const NcKey *narrow)
{
	uint64 identical = 0; /* inputs of "wide" that such rows share exactly */

	for (int i = 0; i < narrow->nparts; i++)
	{
		const NcKeyPart *other = &narrow->parts[i];

		if (same_part(wide, part, narrow, other) ||
			is_lower_of_citext(wide, other))
			return true;
		if (other->input == NC_NOT_AN_INPUT || !compares_exactly(other))
			continue;
		for (int input = 0; input < wide->ninputs; input++)
		{
			if (same_column(wide, input, narrow, other->input))
				identical |= nc_input_bit(input);
		}
	}
	return (part->reads & ~identical) == 0;
}

/* True if the given condition of "wide" is also a condition of "narrow". */
static bool
has_condition(const NcKey *narrow, const NcKey *wide,
			  const NcKeyCondition *condition)
{
	for (int i = 0; i < narrow->nconditions; i++)
	{
		if (same_expression(wide, condition->expression, condition->reads,
							narrow, narrow->conditions[i].expression))
			return true;
	}
	return false;
}

/*
 * True if two rows that conflict in the key "narrow" must also conflict in the
 * key "wide", provided that they have a value under "wide".  A name that is
 * free in "wide" is then free in "narrow" too.  For example, an index on
 * lower(name) covers one on (name), and that covers one on (id, name).
 */
bool
nc_key_covers(const NcKey *wide, const NcKey *narrow)
{
	if (wide->unsupported != NULL)
		return false;

	/* "wide" must not leave out rows that "narrow" has. */
	for (int i = 0; i < wide->nconditions; i++)
	{
		if (!has_condition(narrow, wide, &wide->conditions[i]) &&
			!(wide->table == narrow->table &&
			  equal(wide->stored_predicate, narrow->stored_predicate)))
			return false;
	}
	for (int i = 0; i < wide->nparts; i++)
	{
		if (!is_implied(wide, &wide->parts[i], narrow))
			return false;
	}
	return true;
}

/* True if two keys have scope columns of the same names and types. */
bool
nc_keys_have_same_scope(const NcKey *a, const NcKey *b)
{
	int matched = 0;

	for (int i = NC_NAME_INPUT + 1; i < a->nasked; i++)
	{
		for (int j = NC_NAME_INPUT + 1; j < b->nasked; j++)
			matched +=
				same_column(a, i, b, j) && getBaseType(a->inputs[i].type) ==
											   getBaseType(b->inputs[j].type);
	}
	return a->nasked == b->nasked && matched == a->nasked - 1;
}

/*
 * True if another unique key covers this key.  Of two keys that cover each
 * other, the one with the higher index OID is the redundant one.
 */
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

/* Lists the unique keys that no other key covers. */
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

/* Returns the key of the index with this name, or NULL. */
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

/* True if a key's index is valid, and reads the watched column directly. */
static bool
is_candidate(const NcKey *key)
{
	return key->valid && key->direct;
}

static bool
is_not_of_skeleton(const NcKey *key)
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

/* Returns the names of the keys' indexes with commas between, for a message. */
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
 * Chooses the key that a source's filter follows, from the keys of its table.
 *
 * If no problem is returned, *chosen has exactly that key.  Otherwise *chosen
 * has the keys that an exact check can still search, so that a migration which
 * adds or drops an index disables the filter but not the checks.
 */
NcProblem
nc_key_choose(const NcDefinition *definition, List *keys, List **chosen)
{
	const char *name = NameStr(definition->index);
	List *candidates = keys_where(keys, is_candidate);
	NcKey *named = name[0] != '\0' ? find_named(candidates, name) : NULL;
	List *widest = named ?
					   list_make1(named) :
					   widest_keys(keys_where(candidates, is_not_of_skeleton));
	NcKey *key;

	/* A unique index on a look-alike key is used only if there is no other. */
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
 * Chooses the key for a look-alike source, or returns NULL.  Its index must
 * have the same predicate and scope as "deciding", the key that decides whether
 * a name is taken.  We prefer an index on username_lookalike_key() to one on
 * username_skeleton(), which finds fewer look-alikes.
 */
NcKey *
nc_key_choose_skeleton(List *keys, const NcKey *deciding)
{
	NcKey *chosen = NULL;
	ListCell *cell;

	foreach(cell, keys)
	{
		NcKey *key = lfirst(cell);

		if (key->of_skeleton && is_candidate(key) && is_supported(key) &&
			equal(key->stored_predicate, deciding->stored_predicate) &&
			nc_keys_have_same_scope(key, deciding) &&
			(chosen == NULL ||
			 key->of_lookalike_key > chosen->of_lookalike_key))
			chosen = key;
	}
	return chosen;
}
