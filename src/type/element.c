/*
 * element.c
 *		Hashing of SQL values.  Part of the stored format.
 */
#include "postgres.h"

#include "utils/uuid.h"

#include "core/hash.h"
#include "type/type.h"

uint64
nc_element_hash_bytes(Datum value)
{
	bytea *bytes = (bytea *) DatumGetPointer(value);

	/* This runs for each row of a scan, and nearly all values are inline. */
	if (unlikely(VARATT_IS_EXTERNAL(bytes) || VARATT_IS_COMPRESSED(bytes)))
		bytes = DatumGetByteaPP(value);
	return nc_hash(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

uint64
nc_element_hash_bigint(Datum value)
{
	char digits[MAXINT8LEN + 1];
	int length = pg_lltoa(DatumGetInt64(value), digits);

	return nc_hash(digits, length);
}

/* Spells the value as uuid_out() does, without its allocation. */
uint64
nc_element_hash_uuid(Datum value)
{
	static const char digits[] = "0123456789abcdef";
	const pg_uuid_t *uuid = DatumGetUUIDP(value);
	char spelling[2 * UUID_LEN + 4];
	char *next = spelling;

#pragma GCC unroll 16
	for (int i = 0; i < UUID_LEN; i++)
	{
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*next++ = '-';
		*next++ = digits[uuid->data[i] >> 4];
		*next++ = digits[uuid->data[i] & 15];
	}
	return nc_hash(spelling, sizeof(spelling));
}
