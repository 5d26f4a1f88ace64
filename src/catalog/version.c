/*
 * version.c
 *		Which version of the extension's catalog a database has.
 *
 * This library serves an older catalog from a restart until ALTER EXTENSION
 * UPDATE.  Older catalogs have fewer tables and columns (see
 * namespace/tables.c), and keep them in the extension's schema.  update.c
 * converts them.
 */
#include "postgres.h"

#include "catalog/pg_extension.h"

#include "catalog/catalogs.h"

/* Returns the installed version.  An unknown one counts as the current. */
NcCatalog
nc_catalog(void)
{
	HeapTuple extension = nc_own_extension_row();
	const char *version;
	Relation catalog;
	bool isnull;

	if (!HeapTupleIsValid(extension))
		return NC_CATALOG_1_2;

	catalog = table_open(ExtensionRelationId, AccessShareLock);
	version = TextDatumGetCString(
		heap_getattr(extension, Anum_pg_extension_extversion,
					 RelationGetDescr(catalog), &isnull));
	table_close(catalog, AccessShareLock);

	if (strcmp(version, "1.0") == 0)
		return NC_CATALOG_1_0;
	return strcmp(version, "1.1") == 0 ? NC_CATALOG_1_1 : NC_CATALOG_1_2;
}

static Oid
relation_in(Oid schema, const char *name)
{
	return OidIsValid(schema) ? get_relname_relid(name, schema) : InvalidOid;
}

/*
 * Finds a relation by name in the extension's schema.  Other roles can create
 * relations there too; namespace/tables.c makes sure that a table is ours.
 */
Oid
nc_public_relation(const char *name)
{
	return relation_in(get_func_namespace(nc_trigger_function()), name);
}

/* Finds one of the tables that store policies and holds; see nc_catalog(). */
Oid
nc_own_relation(const char *name, NcCatalog catalog)
{
	if (catalog < NC_CATALOG_1_2)
		return nc_public_relation(name);
	return relation_in(get_namespace_oid(NC_PRIVATE_SCHEMA, true), name);
}
