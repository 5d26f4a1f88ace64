/*
 * skeleton.c
 *		username_skeleton(): the key by which look-alikes are indexed.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "text/skeleton.h"

PG_FUNCTION_INFO_V1(username_skeleton);

Datum
username_skeleton(PG_FUNCTION_ARGS)
{
	NcName skeleton = nc_skeleton(nc_name_of_text(PG_GETARG_TEXT_PP(0)),
								  nc_name_of_text(PG_GETARG_TEXT_PP(1)));

	PG_RETURN_TEXT_P(cstring_to_text_with_len(skeleton.bytes, skeleton.length));
}
