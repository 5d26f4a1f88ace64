/*
 * tables.h
 *		Reading and writing the extension's own tables.
 */
#ifndef NC_TABLES_H
#define NC_TABLES_H

#include "access/genam.h"

#include "catalog/problem.h"
#include "catalog/version.h"
#include "core_host.h"

/* The name of the row trigger that makes one of them a source. */
#define NC_FILTER_TRIGGER "filter"

#define NC_MAX_PARAMETERS 8
#define NC_MAX_COLUMNS 13

/* The first column of each is the namespace. */
typedef enum NcTable
{
	NC_RULES,
	NC_RESERVATIONS,
	NC_WORDS,
	NC_OPTIONS,
	NC_HOLDS,
	NC_NAMESPACES,
	NC_SOURCES,
	NC_TABLES
} NcTable;

/* So many have a doorway, and mean the same on any server; the rest have OIDs.
 */
#define NC_POLICY_TABLES (NC_HOLDS + 1)

/* A scan of one namespace's rows. */
typedef struct NcTableScan
{
	Relation table; /* NULL if there is nothing to scan */
	SysScanDesc scan;
	HeapTuple row; /* the current one */
} NcTableScan;

/* A value for a statement's $1, $2 and so on. */
typedef struct NcParameter
{
	Datum value;
	Oid type;
	bool isnull;
} NcParameter;

/* Parameters as SPI takes them. */
typedef struct NcBound
{
	Oid types[NC_MAX_PARAMETERS];
	Datum values[NC_MAX_PARAMETERS];
	char nulls[NC_MAX_PARAMETERS];
	int count;
} NcBound;

extern const NcErrorText *nc_table_find(NcTable table, Oid *oid);
extern const NcErrorText *nc_table_verify(NcTable table, Oid oid,
										  NcCatalog catalog);
extern Oid nc_table_require(NcTable table);
extern NcTable nc_which_table(Relation relation);
extern const char *nc_table_name(NcTable table);
extern const char *nc_table_column_name(NcTable table, AttrNumber column);
extern char *nc_table_columns(NcTable table, bool with_types);

extern Oid nc_table_index(Relation table, const char *name);
extern NcTableScan nc_table_scan_begin(Oid table, const char *index,
									   Snapshot snapshot, const char *ns,
									   ScanKey second_key);
extern NcTableScan nc_table_scan_all(Oid table, Snapshot snapshot);
extern NameData *nc_table_scan_namespace(const NcTableScan *scan);
extern bool nc_table_scan_next(NcTableScan *scan);
extern bool nc_table_scan_previous(NcTableScan *scan);
extern bool nc_table_scan_row_is_visible(const NcTableScan *scan);
extern Datum nc_table_scan_value(const NcTableScan *scan, AttrNumber column,
								 bool *isnull);
extern NcName nc_table_scan_text(const NcTableScan *scan, AttrNumber column);
extern void nc_table_scan_end(NcTableScan *scan);

extern void nc_bind(NcBound *bound, const NcParameter *parameters, int count);
extern Datum nc_table_read(NcTable table, const char *query,
						   const NcParameter *parameters, int count);
extern void nc_table_write(NcTable table, const char *statement,
						   const NcParameter *parameters, int count);
extern void nc_table_insert(Oid oid, HeapTuple row, TupleDesc desc);

#endif
