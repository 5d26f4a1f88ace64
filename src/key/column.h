/*
 * column.h
 *		The watched column's type: between text and what a row would store.
 */
#ifndef NC_COLUMN_H
#define NC_COLUMN_H

#include "catalog/problem.h"
#include "core_host.h"

typedef enum NcStorage
{
	NC_STORED_AS_TEXT, /* text, varchar, citext */
	NC_STORED_PADDED,  /* char(n) */
	NC_STORED_OTHERWISE
} NcStorage;

typedef struct NcColumn
{
	AttrNumber attnum;	/* invalid unless the column resolves */
	Oid base_type;		/* for a domain, the type beneath it */
	int32 typmod;		/* of that type */
	Oid collation;		/* the column's own */
	NcStorage storage;	/* how a value relates to a text datum */
	int max_characters; /* that a value can have */
	int max_bytes;		/* likewise */
	NcFold fold;		/* from the definition */
} NcColumn;

extern NcProblem nc_column_resolve(const NcDefinition *definition,
								   NcColumn *column);
extern NcName nc_column_fold(const NcColumn *column, NcName name);
extern bool nc_column_fit(const NcColumn *column, NcName *name);
extern bool nc_column_value(const NcColumn *column, NcName name, Datum *value);
extern NcName nc_column_name(const NcColumn *column, Datum value);
extern bool nc_collation_lowers_ascii(Oid collation);

#endif
