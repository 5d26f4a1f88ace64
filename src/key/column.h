/*
 * column.h
 *		The watched column's type: between text and what a row would store.
 */
#ifndef NC_COLUMN_H
#define NC_COLUMN_H

#include "compat.h"
#include "catalog/problem.h"

/* A longer name is "too long" or "maybe" without being looked at. */
#define NC_MAX_NAME_BYTES (1024 * 1024)

/* Names up to this size are folded on the stack. */
#define NC_SHORT_NAME_BYTES 128

/* A name in the database's encoding, not terminated. */
typedef struct NcName
{
	const char *bytes;
	int length;
} NcName;

typedef enum NcStorage
{
	NC_STORED_AS_TEXT, /* text, varchar, citext */
	NC_STORED_PADDED,  /* char(n) */
	NC_STORED_OTHERWISE
} NcStorage;

typedef struct NcColumn
{
	AttrNumber attnum; /* invalid unless the column resolves */
	Oid base_type;
	int32 typmod;
	Oid collation;
	NcStorage storage;
	int max_characters;
	int max_bytes;
	NcFold fold;
} NcColumn;

extern NcProblem nc_column_resolve(const NcDefinition *definition,
								   NcColumn *column);
extern NcName nc_column_fold(const NcColumn *column, NcName name);
extern bool nc_column_fit(const NcColumn *column, NcName *name);
extern bool nc_column_value(const NcColumn *column, NcName name, Datum *value);
extern NcName nc_column_name(const NcColumn *column, Datum value);
extern bool nc_collation_lowers_ascii(Oid collation);

static inline NcName
nc_name_of_text(const text *value)
{
	return (NcName){VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value)};
}

static inline NcName
nc_name_of_string(const char *string)
{
	return (NcName){string, (int) strlen(string)};
}

static inline NcName
nc_name_unpadded(NcName name)
{
	while (name.length > 0 && name.bytes[name.length - 1] == ' ')
		name.length--;
	return name;
}

static inline bool
nc_name_equal(NcName a, NcName b)
{
	return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

/* Lowers A to Z into "lowered", and returns whether all of it was ASCII. */
static inline bool
nc_name_lower_ascii(NcName name, char *lowered)
{
	unsigned char seen = 0;

	for (int i = 0; i < name.length; i++)
	{
		unsigned char c = name.bytes[i];

		seen |= c;
		lowered[i] = (char) (c + ((unsigned char) (c - 'A') < 26 ? 32 : 0));
	}
	return !IS_HIGHBIT_SET(seen);
}

#endif
