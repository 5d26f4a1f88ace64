/*
 * arguments.c
 *		Validating arguments that several SQL functions share.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/* Validates a namespace's name, and pads it with zeros to be a hash key. */
NameData
nc_namespace_name(const text *ns)
{
	NcName given = nc_name_of_text(ns);
	NameData name = {0};

	if (given.length == 0 || given.length >= NAMEDATALEN)
		ereport(ERROR,
				(errcode(given.length == 0 ? ERRCODE_INVALID_NAME :
											 ERRCODE_NAME_TOO_LONG),
				 errmsg("a namespace must have between 1 and %d bytes",
						NAMEDATALEN - 1),
				 errhint("Leave the argument out to use the namespace \"%s\".",
						 NC_DEFAULT_NAMESPACE)));
	memcpy(NameStr(name), given.bytes, given.length);
	return name;
}

/*
 * Raises an error if any argument from "first" to "last" is null; "names" is
 * for the message.  SQL functions that make changes call this and are not
 * STRICT, so that a null argument cannot make a migration silently do nothing.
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

/* Validates the arguments for a filter's rate and capacity.  A null gives 0. */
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

/*
 * True if an interval is positive and at most "limit".  "1 day -2 hours" is
 * accepted, but "1 month -2 days" is not: the length of a month varies, so the
 * days and the time together must not be negative.
 */
bool
nc_interval_is_within(const Interval *interval, const Interval *limit)
{
	Interval days_and_time = {interval->time, interval->day};
	int sign = DatumGetInt32(
		DirectFunctionCall2(interval_cmp, PointerGetDatum(&days_and_time),
							PointerGetDatum(&(Interval){0})));

	return interval->month >= 0 && sign >= 0 &&
		   (interval->month > 0 || sign > 0) &&
		   DatumGetBool(DirectFunctionCall2(
			   interval_le, PointerGetDatum(interval), PointerGetDatum(limit)));
}
