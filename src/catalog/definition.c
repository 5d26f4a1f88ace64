/*
 * definition.c
 *		The arguments of namecheck_watch(), as its triggers store them.
 *
 * The arguments of a trigger are a stored format, which lives on in dumps:
 *
 *		version, namespace, column [, 'option=value' ...]
 *
 * Every version keeps the first three, so that an older library can at least
 * tell which namespace it cannot answer for.  Version 1 has the options index,
 * fold, rate, capacity and counting.  Version 2 adds deletes, skeletons,
 * former_column and former_index, and version 3 adds refused and custom_key.
 * The lowest version that will do is written.  Defaults are left out.  There is
 * no OID or column number, which a restore would change.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_index.h"
#include "common/shortest_dec.h"
#include "optimizer/optimizer.h"

#include "catalog/catalogs.h"

#define FIRST_VERSION "1"
#define SECOND_VERSION "2"
#define THIRD_VERSION "3"

const char *
nc_fold_name(NcFold fold)
{
	return fold == NC_FOLD_LOWER ? "lower" : "upper";
}

/* Parses "lower" or "upper".  Returns false for anything else. */
bool
nc_fold_parse(const char *name, NcFold *fold)
{
	for (*fold = NC_FOLD_LOWER; *fold <= NC_FOLD_UPPER; (*fold)++)
	{
		if (pg_strcasecmp(name, nc_fold_name(*fold)) == 0)
			return true;
	}
	*fold = NC_FOLD_NONE;
	return false;
}

/* Copies a string into a Name.  Returns false if it is too long. */
static bool
read_name(const char *value, Name name)
{
	if (strlen(value) >= NAMEDATALEN)
		return false;
	namestrcpy(name, value);
	return true;
}

/* If the option starts with the prefix, sets *value to the rest. */
static bool
is_option(char *option, const char *prefix, char **value)
{
	*value = option + Min(strlen(prefix), strlen(option));
	return strncmp(option, prefix, strlen(prefix)) == 0;
}

/* Parses one trigger argument.  Returns false if we do not understand it. */
static bool
read_option(char *option, NcDefinition *definition)
{
	NcSizing sizing = definition->sizing;
	char *value;
	char *end = "";

	if (is_option(option, "index=", &value))
		return read_name(value, &definition->index);
	if (is_option(option, "fold=", &value))
		return nc_fold_parse(value, &definition->fold);

	if (is_option(option, "former_column=", &value))
		definition->former_columns = lappend(definition->former_columns, value);
	else if (is_option(option, "former_index=", &value))
		definition->former_indexes = lappend(definition->former_indexes, value);
	else if (strcmp(option, "counting=on") == 0)
		definition->counting = true;
	else if (strcmp(option, "deletes=on") == 0)
		definition->sees_deletes = true;
	else if (strcmp(option, "skeletons=on") == 0)
		definition->of_skeletons = true;
	else if (strcmp(option, "refused=on") == 0)
		definition->refusal = NC_REFUSED;
	else if (strcmp(option, "refused=until_grant") == 0)
		definition->refusal = NC_REFUSED_UNTIL_GRANT;
	else if (strcmp(option, "custom_key=on") == 0)
		definition->has_custom_key = true;
	else if (is_option(option, "rate=", &value))
		sizing.rate = strtod(value, &end);
	else if (is_option(option, "capacity=", &value) &&
			 nc_capacity_is_valid(strtoi64(value, NULL, 10)))
		sizing.capacity = strtoi64(value, &end, 10);
	else
		return false;

	if (*end != '\0' || !nc_rate_is_valid(sizing.rate))
		return false;
	definition->sizing = sizing;
	return true;
}

/* True if the key of an index, given as a pg_index tuple, uses a column. */
static bool
index_reads(HeapTuple row, AttrNumber attnum)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(row);
	Bitmapset *columns = NULL;

	for (int i = 0; i < index->indnkeyatts; i++)
	{
		if (index->indkey.values[i] == attnum)
			return true;
	}
	pull_varattnos(
		nc_catalog_tree(IndexRelationId, row, Anum_pg_index_indexprs), 1,
		&columns);
	return bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, columns);
}

/*
 * True if a table has a valid index with this name, or, if "name" is NULL, any
 * valid unique or exclusion index.  If "on_column" is valid, the index's key
 * must also use that column.
 */
static bool
has_index(Oid table, const char *name, AttrNumber on_column)
{
	ListCell *cell;

	foreach(cell, nc_index_rows(table))
	{
		Form_pg_index index =
			(Form_pg_index) GETSTRUCT((HeapTuple) lfirst(cell));
		const char *its_name = get_rel_name(index->indexrelid);

		if (index->indisvalid && its_name != NULL &&
			(name != NULL ? strcmp(name, its_name) == 0 :
							index->indisunique || index->indisexclusion) &&
			(on_column == InvalidAttrNumber ||
			 index_reads(lfirst(cell), on_column)))
			return true;
	}
	return false;
}

/*
 * Switches a definition back to a former column or index name, if a new column
 * or index has taken that name.
 *
 * For example, a migration renames the watched column "name" to "old_name", and
 * adds a new column "name".  The source follows the rename, but moves to the
 * new column once that has an index, or once "old_name" is dropped.
 */
static void
return_to_former_names(NcDefinition *definition)
{
	Oid table = definition->table;
	const char *index = NameStr(definition->index);
	ListCell *cell;

	foreach(cell, definition->former_indexes)
	{
		if (has_index(table, lfirst(cell), InvalidAttrNumber))
		{
			namestrcpy(&definition->index, lfirst(cell));
			break;
		}
	}

	foreach(cell, definition->former_columns)
	{
		AttrNumber attnum = get_attnum(table, lfirst(cell));

		if (attnum > 0 &&
			(get_attnum(table, NameStr(definition->column)) <= 0 ||
			 has_index(table, index[0] != '\0' ? index : NULL, attnum)))
		{
			namestrcpy(&definition->column, lfirst(cell));
			break;
		}
	}
}

/*
 * True if "ns" is reserved for internal use.  The sources on namecheck_hold and
 * namecheck_reservation have their table's name as their namespace.  In the 1.0
 * catalog, the source on namecheck_reservation has the namespace "".
 */
bool
nc_namespace_is_our_own(const char *ns)
{
	return ns[0] == '\0' || strcmp(ns, NC_RESERVATIONS_TABLE) == 0 ||
		   strcmp(ns, NC_HOLDS_TABLE) == 0;
}

/*
 * True if a definition's table is eligible for its namespace.  Temporary tables
 * never are, because any role can create one and put our trigger on it.
 */
static bool
may_be_source(const NcDefinition *definition)
{
	Oid table = definition->table;
	const char *ns = NameStr(definition->ns);
	char kind = get_rel_relkind(table);

	if (nc_definition_is_our_own(definition))
		return table ==
			   nc_own_relation(ns[0] != '\0' ? ns : NC_RESERVATIONS_TABLE);
	return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
		   !isAnyTempNamespace(get_rel_namespace(table));
}

/* Parses a trigger's arguments.  Returns NULL if they name no source. */
NcDefinition *
nc_definition_read(const NcTrigger *trigger)
{
	NcDefinition *definition = palloc0(sizeof(NcDefinition));
	List *args = trigger->args;
	const char *version;

	definition->trigger = trigger->oid;
	definition->trigger_name = trigger->name;
	definition->table = trigger->table;
	definition->from_truncate_trigger = !TRIGGER_FOR_ROW(trigger->type);
	definition->sizing.rate = NC_DEFAULT_RATE;
	if (list_length(args) < NC_FIXED_ARGS ||
		!read_name(list_nth(args, NC_NAMESPACE_ARG), &definition->ns) ||
		!read_name(list_nth(args, NC_COLUMN_ARG), &definition->column) ||
		!may_be_source(definition))
		return NULL;

	version = list_nth(args, NC_VERSION_ARG);
	if (strcmp(version, FIRST_VERSION) != 0 &&
		strcmp(version, SECOND_VERSION) != 0 &&
		strcmp(version, THIRD_VERSION) != 0)
	{
		definition->unknown_argument = version;
		args = NIL;
	}

	for (int i = NC_FIXED_ARGS; i < list_length(args); i++)
	{
		if (!read_option(list_nth(args, i), definition))
			definition->unknown_argument = list_nth(args, i);
	}
	if (nc_cluster != NULL)
		nc_cluster->recognize_shard(definition);
	return_to_former_names(definition);
	return definition;
}

/* True if a list has the row trigger of the same source as "wanted". */
static bool
has_row_trigger(const NcDefinition *wanted, List *definitions)
{
	ListCell *cell;

	foreach(cell, definitions)
	{
		NcDefinition *other = lfirst(cell);

		if (!other->from_truncate_trigger &&
			nc_definition_same_source(wanted, other))
			return true;
	}
	return false;
}

/*
 * Reads the definition of each source on a table.  Where the row trigger has
 * been dropped, the TRUNCATE trigger still shows that the column is watched.
 */
List *
nc_definitions_on(Oid table)
{
	List *all = NIL;
	List *result = NIL;
	ListCell *cell;

	foreach(cell, nc_triggers_on(table))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition =
			OidIsValid(trigger->parent) ? NULL : nc_definition_read(trigger);

		if (definition != NULL)
			all = lappend(all, definition);
	}
	foreach(cell, all)
	{
		NcDefinition *definition = lfirst(cell);

		if (!definition->from_truncate_trigger ||
			!has_row_trigger(definition, all))
			result = lappend(result, definition);
	}
	return result;
}

static int
compare_by_trigger(const ListCell *a, const ListCell *b)
{
	Oid first = ((NcDefinition *) lfirst(a))->trigger;
	Oid second = ((NcDefinition *) lfirst(b))->trigger;

	return (first > second) - (first < second);
}

/*
 * Reads the definitions of a namespace's sources, or of all sources if "ns" is
 * NULL.  The result is ordered by trigger OID, so normally oldest first.
 */
List *
nc_definitions_in(const char *ns)
{
	List *result = NIL;
	ListCell *table;
	ListCell *cell;

	foreach(table, nc_tables_with_trigger(NC_BY_NAMESPACE, ns))
	{
		CHECK_FOR_INTERRUPTS();
		foreach(cell, nc_definitions_on(lfirst_oid(table)))
		{
			NcDefinition *definition = lfirst(cell);

			if (ns == NULL || strcmp(NameStr(definition->ns), ns) == 0)
				result = lappend(result, definition);
		}
	}
	list_sort(result, compare_by_trigger);
	return result;
}

/* Returns the trigger arguments that store a definition, as C strings. */
List *
nc_definition_args(const NcDefinition *definition)
{
	bool needs_second = definition->sees_deletes || definition->of_skeletons ||
						definition->former_columns != NIL ||
						definition->former_indexes != NIL;
	bool needs_third =
		definition->refusal != NC_NOT_REFUSED || definition->has_custom_key;
	List *args = list_make3(pstrdup(needs_third	 ? THIRD_VERSION :
									needs_second ? SECOND_VERSION :
												   FIRST_VERSION),
							pstrdup(NameStr(definition->ns)),
							pstrdup(NameStr(definition->column)));
	ListCell *cell;

	if (NameStr(definition->index)[0] != '\0')
		args = lappend(args, psprintf("index=%s", NameStr(definition->index)));
	if (definition->fold != NC_FOLD_NONE)
		args =
			lappend(args, psprintf("fold=%s", nc_fold_name(definition->fold)));
	if (definition->sizing.rate != NC_DEFAULT_RATE)
		args = lappend(args, psprintf("rate=%s", double_to_shortest_decimal(
													 definition->sizing.rate)));
	if (definition->sizing.capacity != 0)
		args = lappend(args, psprintf("capacity=" UINT64_FORMAT,
									  definition->sizing.capacity));
	if (definition->counting)
		args = lappend(args, pstrdup("counting=on"));
	if (definition->sees_deletes)
		args = lappend(args, pstrdup("deletes=on"));
	if (definition->of_skeletons)
		args = lappend(args, pstrdup("skeletons=on"));
	if (definition->refusal == NC_REFUSED)
		args = lappend(args, pstrdup("refused=on"));
	if (definition->refusal == NC_REFUSED_UNTIL_GRANT)
		args = lappend(args, pstrdup("refused=until_grant"));
	if (definition->has_custom_key)
		args = lappend(args, pstrdup("custom_key=on"));
	foreach(cell, definition->former_columns)
		args =
			lappend(args, psprintf("former_column=%s", (char *) lfirst(cell)));
	foreach(cell, definition->former_indexes)
		args =
			lappend(args, psprintf("former_index=%s", (char *) lfirst(cell)));
	return args;
}

/* Returns the events that a source's row trigger must fire for. */
int16
nc_definition_events(const NcDefinition *definition)
{
	return TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE |
		   (definition->counting || definition->sees_deletes ?
				TRIGGER_TYPE_DELETE :
				0);
}

/* True if two definitions describe one source, whatever their options. */
bool
nc_definition_same_source(const NcDefinition *a, const NcDefinition *b)
{
	return a->table == b->table && a->of_skeletons == b->of_skeletons &&
		   strcmp(NameStr(a->ns), NameStr(b->ns)) == 0 &&
		   strcmp(NameStr(a->column), NameStr(b->column)) == 0;
}
