/*
 * version.c
 *		The tables and columns that each version of the extension has, and
 *		finding those tables.
 *
 * After a restart with a new library, we run under the older catalog until
 * ALTER EXTENSION UPDATE.  Only this file knows what each version has, and only
 * update.c knows how to convert it.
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

/* A column as the extension's scripts create it. */
typedef struct Column
{
	const char *name;
	Oid type;
	bool is_searched; /* we scan by it, so its collation must be "C" */
	Catalog since;	  /* set only if the column is newer than its table */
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

/* Returns the installed version.  An unknown version counts as 1.2. */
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

/* True if the installed version of the extension has a table. */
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

/*
 * Returns a table's columns in the installed version, as a list for use in SQL.
 */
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

/*
 * Returns the name of the first column that a relation lacks, or has with
 * another type or collation than the scripts gave it.  Returns NULL if all
 * match.
 */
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
 * Returns the private table that has a relation's name and columns, or
 * NC_TABLES if none has.  A doorway or a user's copy of the table matches too.
 * That is harmless, since our triggers can safely read any tuple with those
 * columns.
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

/* True if a relation is a member of the extension. */
static bool
is_member(Oid relation)
{
	Oid extension = getExtensionOfObject(RelationRelationId, relation);

	return OidIsValid(extension) &&
		   extension == get_extension_oid("namecheck", true);
}

/* Returns a private table's doorway, or InvalidOid; see doorway.c. */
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

	/*
	 * Before 1.2 the tables are in a schema that another role may own, so the
	 * name alone does not prove that a table is ours.
	 */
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
 * Sets *oid to one of the private tables.  If the installed version has no such
 * table, sets it to InvalidOid.  If the table is missing or has been altered,
 * also returns an error.  Otherwise returns NULL.
 */
const NcErrorText *
nc_table_find(NcTable table, Oid *oid)
{
	return find_table(table, installed_catalog(), oid);
}

/* Like nc_table_find(), for each NcTable.  Returns the last error, if any. */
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

/* Returns the OID of a private table, or raises an error if it is unusable. */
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

/*
 * Like nc_table_require(), for the start of the update script from 1.1.
 * pg_extension already says 1.2 then, but the tables are still as in 1.1.
 */
Oid
nc_table_require_before_update(NcTable table)
{
	Oid oid;
	const NcErrorText *problem = find_table(table, CATALOG_1_1, &oid);

	if (problem != NULL)
		nc_raise(*problem);
	return oid;
}
