/*
 * name.h
 *		A name as a run of bytes, and what can be done with it without a locale.
 */
#ifndef NC_NAME_H
#define NC_NAME_H

#include "fmgr.h"

#include "compat.h"

/* A longer name is "too long" or "maybe" without being looked at. */
#define NC_MAX_NAME_BYTES (1024 * 1024)

/* Names up to this size are lowered on the stack. */
#define NC_SHORT_NAME_BYTES 128

/* A string in the database's encoding. */
typedef struct NcName
{
	const char *bytes; /* not terminated */
	int length;		   /* in bytes */
} NcName;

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

/* Cuts off the spaces at the end, as char(n) does. */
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

/* Orders names by their bytes, as strcmp() would. */
static inline int
nc_name_compare(NcName a, NcName b)
{
	int order = memcmp(a.bytes, b.bytes, Min(a.length, b.length));

	return order != 0 ? order : a.length - b.length;
}

/* Lowers A to Z into "lowered", and returns whether all of it was ASCII. */
static inline bool
nc_name_lower_ascii(NcName name, char *lowered)
{
	unsigned char seen = 0;

	Assert(name.length >= 0);
	for (int i = 0; i < name.length; i++)
	{
		unsigned char c = name.bytes[i];

		seen |= c;
		lowered[i] = (char) (c + ((unsigned char) (c - 'A') < 26 ? 32 : 0));
	}
	return !IS_HIGHBIT_SET(seen);
}

#endif
