/*
 * reserve.c
 *		namecheck_reserve() and namecheck_unreserve().
 *
 * They check the caller's rights, and then write as the table's owner.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "admin/arguments.h"
#include "policy/changes.h"
#include "policy/privileges.h"
#include "policy/tables.h"
#include "text/wildcard.h"

#define MAX_RESERVATION_BYTES 1000
#define MAX_DEAD_ROWS 100

/* In order, so that two overlapping lists cannot deadlock. */
#define RESERVE                                                                   \
	"INSERT INTO %1$s AS r"                                                       \
	" SELECT DISTINCT $2, name COLLATE \"C\", $3 FROM unnest($1) name ORDER BY 2" \
	" ON CONFLICT (namespace, name) DO UPDATE SET expires_at = $3"                \
	" WHERE r.expires_at IS DISTINCT FROM $3"

#define UNRESERVE "DELETE FROM %1$s WHERE namespace = $2 AND name = ANY ($1)"

/* Nobody waits for the tidying. */
#define DELETE_EXPIRED                                                         \
	"DELETE FROM %1$s WHERE ctid = ANY (ARRAY("                                \
	"SELECT ctid FROM %1$s WHERE ctid = ANY ($1)"                              \
	" AND (expires_at <= now()) IS TRUE FOR UPDATE SKIP LOCKED))"

PG_FUNCTION_INFO_V1(namecheck_reserve);
PG_FUNCTION_INFO_V1(namecheck_unreserve);

/* Checks one name of the list, and returns it as it is stored. */
static Datum
stored_reservation(Datum given, bool isnull, int position)
{
	NcName name = isnull ? (NcName){0} : nc_name_of_text(DatumGetTextPP(given));

	if (name.length > MAX_RESERVATION_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				 errmsg("name %d of the list has more than %d bytes", position,
						MAX_RESERVATION_BYTES),
				 errhint("Pass each name as an array element of its own.")));

	name = nc_trim(name);
	if (name.length == 0)
		ereport(ERROR,
				(errcode(isnull ? ERRCODE_NULL_VALUE_NOT_ALLOWED :
								  ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("name %d of the list is %s", position,
						isnull ? "null" : "empty"),
				 errhint("Leave it out, for example with array_remove().")));

	if (memchr(name.bytes, '\n', name.length) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("name %d of the list has several lines", position),
				 errhint("Pass each name as an array element of its own.")));

	name = nc_reservation_fold(name);
	return PointerGetDatum(cstring_to_text_with_len(name.bytes, name.length));
}

/* Checks the arguments, and returns the names as they are stored. */
static Datum
names_argument(FunctionCallInfo fcinfo, bool *has_wildcard)
{
	Datum *names;
	bool *nulls;
	int count;

	nc_require_arguments(fcinfo, 0, 1, "names and namespace");
	nc_require_may_configure(PG_GETARG_TEXT_PP(1), false);
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), TEXTOID, -1, false,
					  TYPALIGN_INT, &names, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		names[i] = stored_reservation(names[i], nulls[i], i + 1);
		*has_wildcard |=
			nc_has_wildcard(nc_name_of_text(DatumGetTextPP(names[i])));
	}
	return PointerGetDatum(
		construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

/*
 * Finds a namespace's expired reservations, as an array of TIDs or NULL.
 *
 * An old snapshot can keep any number of deleted rows in the index, which a
 * query would pass over again at each call.  So we start from the latest to
 * expire, and stop after a few that are deleted already.
 */
static ArrayBuildState *
find_expired(const char *ns)
{
	ArrayBuildState *found = NULL;
	ScanKeyData key;
	NcTableScan scan;

	ScanKeyInit(&key, NC_RESERVED_UNTIL_COLUMN, BTLessEqualStrategyNumber,
				F_TIMESTAMPTZ_LE,
				TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()));
	scan = nc_table_scan_begin(nc_table_require(NC_RESERVATIONS),
							   NC_RESERVATIONS_TABLE "_expiry", SnapshotAny, ns,
							   &key);
	for (int dead = 0; dead < MAX_DEAD_ROWS && nc_table_scan_previous(&scan);)
	{
		if (nc_table_scan_row_is_visible(&scan))
			found = accumArrayResult(found, PointerGetDatum(&scan.row->t_self),
									 false, TIDOID, CurrentMemoryContext);
		else
			dead++;
	}
	nc_table_scan_end(&scan);
	return found;
}

/* Deletes a namespace's expired reservations, which would pile up otherwise. */
static void
delete_expired(const char *ns)
{
	ArrayBuildState *found = find_expired(ns);

	if (found != NULL)
		nc_table_write(
			NC_RESERVATIONS, DELETE_EXPIRED,
			&(NcParameter){makeArrayResult(found, CurrentMemoryContext),
						   TIDARRAYOID},
			1);
}

/* Tells all sessions, in case the table's own trigger has been replaced. */
static void
send_change(const text *ns, bool has_wildcard)
{
	nc_change_send(nc_name_of_text(ns),
				   has_wildcard ? NC_SETTINGS_CHANGED : NC_NAME_RESERVED);
	CommandCounterIncrement();
}

Datum
namecheck_reserve(PG_FUNCTION_ARGS)
{
	bool has_wildcard = false;
	NcParameter parameters[] = {
		{names_argument(fcinfo, &has_wildcard), TEXTARRAYOID},
		{PG_GETARG_DATUM(1), TEXTOID},
		{PG_GETARG_DATUM(2), TIMESTAMPTZOID, PG_ARGISNULL(2)}};

	delete_expired(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	nc_table_write(NC_RESERVATIONS, RESERVE, parameters, lengthof(parameters));
	send_change(PG_GETARG_TEXT_PP(1), has_wildcard);
	PG_RETURN_VOID();
}

Datum
namecheck_unreserve(PG_FUNCTION_ARGS)
{
	bool has_wildcard = false;
	NcParameter parameters[] = {
		{names_argument(fcinfo, &has_wildcard), TEXTARRAYOID},
		{PG_GETARG_DATUM(1), TEXTOID}};

	nc_table_write(NC_RESERVATIONS, UNRESERVE, parameters,
				   lengthof(parameters));
	send_change(PG_GETARG_TEXT_PP(1), has_wildcard);
	PG_RETURN_VOID();
}
