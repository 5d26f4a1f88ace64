/*
 * version.c
 *		The tables and columns that each version of the extension has, and
 *		finding those tables.
 *
 * This library serves an older catalog from a restart until ALTER EXTENSION
 * UPDATE.  Only this file knows what each version has, and update.c how to
 * convert it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"

#include "namespace/namespace.h"

typedef enum Catalog
{
	NOT_INSTALLED,
	CATALOG_1_0,
	CATALOG_1_1,
	CATALOG_1_2
} Catalog;

/* A column as the scripts create it.  Searched columns have collation "C". */
typedef struct Column
{
	const char *name;
	Oid type;
	bool is_searched;
	Catalog since; /* set if added after its table */
} Column;

static const struct
{
	const char *name;
	Catalog since;
	Column columns[NC_MAX_COLUMNS];
} tables[] = {
	[NC_RULES] = {NC_RULES_TABLE,
				  CATALOG_1_0,
				  {{"namespace", TEXTOID, true},
				   {"min_length", INT4OID},
				   {"max_length", INT4OID},
				   {"alphabet", TEXTOID},
				   {"separators", TEXTOID}}},
	[NC_RESERVATIONS] = {NC_RESERVATIONS_TABLE,
						 CATALOG_1_0,
						 {{"namespace", TEXTOID, true},
						  {"name", TEXTOID, true},
						  {"expires_at", TIMESTAMPTZOID},
						  {"created_at", TIMESTAMPTZOID,
						   .since = CATALOG_1_2}}},
	[NC_WORDS] = {NC_WORDS_TABLE,
				  CATALOG_1_1,
				  {{"namespace", TEXTOID, true},
				   {"word", TEXTOID},
				   {"kind", TEXTOID}}},
	[NC_OPTIONS] = {NC_OPTIONS_TABLE,
					CATALOG_1_1,
					{{"namespace", TEXTOID, true},
					 {"option", TEXTOID},
					 {"value", TEXTOID}}},
	[NC_HOLDS] = {NC_HOLDS_TABLE,
				  CATALOG_1_1,
				  {{"namespace", TEXTOID},
				   {"key", TEXTOID, true},
				   {"kind", CHAROID},
				   {"scope", INT8OID},
				   {"holder", BYTEAOID},
				   {"expires_at", TIMESTAMPTZOID},
				   {"pattern", TEXTOID},
				   {"name", TEXTOID, .since = CATALOG_1_2},
				   {"scope_values", JSONBOID, .since = CATALOG_1_2},
				   {"row_trigger", TEXTOID, .since = CATALOG_1_2},
				   {"row_key", JSONBOID, .since = CATALOG_1_2},
				   {"layout", INT8OID, .since = CATALOG_1_2},
				   {"row_values", JSONBOID, .since = CATALOG_1_2},
				   {"created_at", TIMESTAMPTZOID, .since = CATALOG_1_2},
				   {"written_at", TIMESTAMPTZOID, .since = CATALOG_1_2}}},
	[NC_NAMESPACES] = {NC_NAMESPACES_TABLE,
					   CATALOG_1_2,
					   {{"namespace", TEXTOID, true},
						{"owner", OIDOID},
						{"owners", OIDARRAYOID},
						{"restorer", OIDOID},
						{"salt", BYTEAOID},
						{"moderators", OIDARRAYOID}}},
	[NC_SOURCES] = {NC_SOURCES_TABLE,
					CATALOG_1_2,
					{{"namespace", TEXTOID, true}, {"relation", OIDOID}}},
};

const char *
nc_table_name(NcTable table)
{
	return tables[table].name;
}

const char *
nc_table_column_name(NcTable table, AttrNumber column)
{
	return tables[table].columns[column - 1].name;
}

/* Returns the installed version.  An unknown one counts as the current. */
static Catalog
installed_catalog(void)
{
	Datum value = nc_catalog_value(ExtensionRelationId, nc_own_extension_row(),
								   Anum_pg_extension_extversion);
	const char *version = value != 0 ? TextDatumGetCString(value) : NULL;

	if (version == NULL)
		return NOT_INSTALLED;
	if (strcmp(version, "1.0") == 0)
		return CATALOG_1_0;
	return strcmp(version, "1.1") == 0 ? CATALOG_1_1 : CATALOG_1_2;
}

/* False until ALTER EXTENSION UPDATE has brought the catalog to our version. */
bool
nc_catalog_is_current(void)
{
	return installed_catalog() == CATALOG_1_2;
}

/* True if the installed version has one of our tables. */
bool
nc_catalog_has(NcTable table)
{
	return installed_catalog() >= tables[table].since;
}

/* Counts the columns that a table has in a version of the catalog. */
static int
count_columns(NcTable table, Catalog catalog)
{
	const Column *columns = tables[table].columns;
	int count = 0;

	while (count < NC_MAX_COLUMNS && columns[count].name != NULL &&
		   columns[count].since <= catalog)
		count++;
	return count;
}

/* Returns a comma-separated list of a table's columns, for use in SQL. */
char *
nc_table_columns(NcTable table, bool with_types)
{
	const Column *columns = tables[table].columns;
	int count = count_columns(table, installed_catalog());
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < count; i++)
		appendStringInfo(
			&list, "%s%s %s", i > 0 ? ", " : "", columns[i].name,
			with_types ? format_type_be_qualified(columns[i].type) : "");
	return list.data;
}

/* Returns the name of a column that differs from the scripts', or NULL. */
static const char *
altered_column(NcTable table, Relation relation, Catalog catalog)
{
	TupleDesc desc = RelationGetDescr(relation);
	int count = count_columns(table, catalog);

	for (int i = 0; i < count; i++)
	{
		const Column *expected = &tables[table].columns[i];
		Form_pg_attribute found =
			i < desc->natts ? TupleDescAttr(desc, i) : NULL;

		if (found == NULL ||
			strcmp(NameStr(found->attname), expected->name) != 0 ||
			found->atttypid != expected->type ||
			(expected->is_searched && found->attcollation != C_COLLATION_OID))
			return expected->name;
	}
	return NULL;
}

/*
 * Returns which of our tables has a relation's name and columns, or NC_TABLES.
 * The relation may be a user's copy, but our triggers can safely read its
 * tuples.
 */
NcTable
nc_which_table(Relation relation)
{
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		if (strcmp(RelationGetRelationName(relation), tables[table].name) ==
				0 &&
			altered_column(table, relation, installed_catalog()) == NULL)
			return table;
	}
	return NC_TABLES;
}

/* True if a relation is one of the extension's objects. */
static bool
is_member(Oid relation)
{
	Oid extension = getExtensionOfObject(RelationRelationId, relation);

	return OidIsValid(extension) &&
		   extension == get_extension_oid("namecheck", true);
}

/* Returns a table's doorway, or InvalidOid; see doorway.c. */
Oid
nc_table_doorway(NcTable table)
{
	Oid oid = get_relname_relid(tables[table].name,
								get_func_namespace(nc_trigger_function()));

	return nc_catalog_is_current() && is_member(oid) ? oid : InvalidOid;
}

/* Like nc_table_find(), for a given version of the catalog. */
static const NcErrorText *
find_table(NcTable table, Catalog catalog, Oid *oid)
{
	const char *name = tables[table].name;
	const char *column = NULL;
	Relation relation;
	bool is_ours;

	*oid = InvalidOid;
	if (catalog < tables[table].since)
		return NULL;

	/* Before 1.2, the tables are in a schema that another role may own. */
	relation = try_relation_open(nc_own_relation(name), AccessShareLock);
	is_ours = relation != NULL &&
			  relation->rd_rel->relkind == RELKIND_RELATION &&
			  (catalog >= CATALOG_1_2 || is_member(RelationGetRelid(relation)));
	if (is_ours && (column = altered_column(table, relation, catalog)) == NULL)
		*oid = RelationGetRelid(relation);
	if (relation != NULL)
		relation_close(relation, AccessShareLock);

	if (OidIsValid(*oid))
		return NULL;
	return nc_error_text(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		is_ours ?
			psprintf(
				"column \"%s\" of table \"%s\" is not as this version of namecheck expects",
				column, name) :
			psprintf("the extension's table \"%s\" is missing", name),
		"Undo the change to the table, or install the namecheck library that matches the extension's version.");
}

/*
 * Finds one of our tables.  *oid is invalid if the installed version has no
 * such table, or if something is wrong with it; then the result says what.
 */
const NcErrorText *
nc_table_find(NcTable table, Oid *oid)
{
	return find_table(table, installed_catalog(), oid);
}

/* Like nc_table_find(), for all NC_TABLES.  Returns the last problem. */
const NcErrorText *
nc_table_find_all(Oid *oids)
{
	Catalog catalog = installed_catalog();
	const NcErrorText *last = NULL;

	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		const NcErrorText *problem = find_table(table, catalog, &oids[table]);

		if (problem != NULL)
			last = problem;
	}
	return last;
}

/* Returns the OID of one of our tables, or raises an error. */
Oid
nc_table_require(NcTable table)
{
	Oid oid;
	const NcErrorText *problem = nc_table_find(table, &oid);

	if (problem != NULL)
		nc_raise(*problem);
	if (!OidIsValid(oid))
		nc_raise((NcErrorText){
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			psprintf("this version of the extension has no table \"%s\"",
					 tables[table].name),
			"Run: ALTER EXTENSION namecheck UPDATE;"});
	return oid;
}

/* Like nc_table_require(), at the start of the update from 1.1. */
Oid
nc_table_require_before_update(NcTable table)
{
	Oid oid;
	const NcErrorText *problem = find_table(table, CATALOG_1_1, &oid);

	if (problem != NULL)
		nc_raise(*problem);
	return oid;
}
