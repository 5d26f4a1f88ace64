/*
 * version.h
 *		Which version of the extension's catalog a database has.
 */
#ifndef NC_VERSION_H
#define NC_VERSION_H

#define NC_PRIVATE_SCHEMA "namecheck_data"

typedef enum NcCatalog
{
	NC_CATALOG_1_0,
	NC_CATALOG_1_1,
	NC_CATALOG_1_2
} NcCatalog;

extern NcCatalog nc_catalog(void);
extern Oid nc_own_relation(const char *name);
extern Oid nc_public_relation(const char *name);

#endif
