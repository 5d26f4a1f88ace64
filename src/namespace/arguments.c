/*
 * arguments.c
 *		Unpacking the arguments that several of the DBA's functions take.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/*
 * Raises an error if one of a run of arguments is null.  A migration that did
 * nothing because of a null would go unnoticed.
 */
void
nc_require_arguments(FunctionCallInfo fcinfo, int first, int last,
					 const char *names)
{
	for (int i = first; i <= last; i++)
	{
		if (PG_ARGISNULL(i))
			ereport(ERROR,
					(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					 errmsg("%s must not be null", names),
					 errhint("To get an argument's default, leave it out.")));
	}
}

/* Checks a rate and a capacity.  A null gives 0. */
NcSizing
nc_sizing_arguments(FunctionCallInfo fcinfo, int rate_arg, int capacity_arg)
{
	NcSizing sizing = {0};

	if (!PG_ARGISNULL(rate_arg))
	{
		sizing.rate = PG_GETARG_FLOAT8(rate_arg);
		nc_require_valid_rate(sizing.rate);
	}
	if (!PG_ARGISNULL(capacity_arg))
	{
		nc_require_valid_capacity(PG_GETARG_INT64(capacity_arg));
		sizing.capacity = PG_GETARG_INT64(capacity_arg);
	}
	return sizing;
}
