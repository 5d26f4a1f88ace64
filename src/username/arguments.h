/*
 * arguments.h
 *		Unpacking a name or a namespace, which a caller can make any size.
 */
#ifndef NC_USERNAME_ARGUMENTS_H
#define NC_USERNAME_ARGUMENTS_H

#include "core_host.h"

/*
 * Detoasts a text argument.  Of a huge one we fetch only enough to see that it
 * is, which may end inside a character; so look at the length first.
 */
static inline const text *
nc_text_argument(Datum value)
{
	if (likely(!VARATT_IS_COMPRESSED(DatumGetPointer(value)) &&
			   !VARATT_IS_EXTERNAL(DatumGetPointer(value))))
		return (const text *) DatumGetPointer(value);
	return DatumGetTextPSlice(value, 0, NC_MAX_NAME_BYTES + 1);
}

#define NC_GETARG_TEXT(n) nc_text_argument(PG_GETARG_DATUM(n))
#define NC_GETARG_NAME(n) nc_name_of_text(NC_GETARG_TEXT(n))

#endif
