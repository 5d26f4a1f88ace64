/*
 * tables.h
 *		Reading and writing the extension's tables of rules and reservations.
 */
#ifndef NC_TABLES_H
#define NC_TABLES_H

#include "access/genam.h"

#include "key/column.h"

/* Both start with the namespace; a reservation goes on with its name. */
typedef enum NcTable
{
	NC_RULES,
	NC_RESERVATIONS
} NcTable;

typedef struct NcTableScan
{
	Relation table;
	SysScanDesc scan;
} NcTableScan;

typedef struct NcParameter
{
	Datum value;
	Oid type;
	bool isnull;
} NcParameter;

extern bool nc_is_table(Relation relation, NcTable table);
extern NcTableScan nc_table_scan_begin(NcTable table, const char *index,
									   const char *ns, const NcName *name);
extern HeapTuple nc_table_scan_next(NcTableScan *scan);
extern void nc_table_scan_end(NcTableScan *scan);
extern char *nc_table_name(NcTable table);
extern void nc_table_write(NcTable table, const char *statement,
						   const NcParameter *parameters, int count);

#endif
