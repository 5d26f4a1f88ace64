/*
 * store_policy.c
 *		The rows of the extension's tables as JSON, and storing such a copy.
 *
 * In each statement $1 is a namespace, $2 some values of the second column or
 * null for all, and $3 the rows that there are to be for those.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "admin/arguments.h"
#include "catalog/cluster.h"
#include "citus/locks.h"
#include "citus/metadata.h"
#include "citus/settings.h"
#include "citus/store_policy.h"
#include "policy/privileges.h"

PG_FUNCTION_INFO_V1(namecheck_store_rows);

static bool is_storing;

/* Spells out a condition that leaves out the mark of a copy. */
static const char *
without_mark(NcTable table)
{
	return table == NC_OPTIONS ? " AND option <> '" NC_COPIED_OPTION "'" : "";
}

/* Spells out "FROM table WHERE ...", for nc_table_write() and its kin. */
static char *
selected_rows(NcTable table, bool all)
{
	return psprintf(
		"FROM %%1$s WHERE namespace = $1%s",
		all ? "" :
			  psprintf(" AND %s = ANY ($2)", nc_table_column_name(table, 2)));
}

/* Reads the rows that $1 and $2 select. */
Datum
nc_rows_as_json(NcTable table, const NcParameter *selection, bool mark_as_copy)
{
	return nc_table_read(
		table,
		psprintf("SELECT coalesce(json_agg(r), '[]') FROM (SELECT %s %s%s%s) r",
				 nc_table_columns(table, false),
				 selected_rows(table, selection[1].isnull), without_mark(table),
				 mark_as_copy ? " UNION SELECT $1, '" NC_COPIED_OPTION
								"', 'on'" :
								""),
		selection, 2);
}

/* Hashes a namespace's rules, lists and options alike on every node. */
int64
nc_policy_checksum(const NameData *ns)
{
	NcParameter name = {CStringGetTextDatum(NameStr(*ns)), TEXTOID};
	int level = nc_set_for_now("timezone", "UTC");
	int64 checksum = 0;

	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
	{
		if (table == NC_HOLDS)
			continue;
		checksum ^= DatumGetInt64(nc_table_read(
			table,
			psprintf("SELECT coalesce(bit_xor(hashtextextended("
					 "to_json(ROW(%s))::text COLLATE \"C\", 0)), 0) %s%s",
					 nc_table_columns(table, false), selected_rows(table, true),
					 without_mark(table)),
			&name, 1));
	}
	AtEOXact_GUC(true, level);
	return checksum;
}

/*
 * Writes only what differs, so that a row which stays disturbs nobody.  A hold
 * that another is deleting is left to that one, who may be waiting for us.
 */
static void
store(NcTable table, const NcParameter *parameters)
{
	const char *columns = nc_table_columns(table, false);
	const char *present = selected_rows(table, parameters[1].isnull);
	const char *wanted =
		psprintf("FROM json_to_recordset($3) AS r (%s) WHERE namespace = $1",
				 nc_table_columns(table, true));
	const char *unwanted =
		psprintf("%s AND ROW(%s)::text NOT IN (SELECT r::text %s)", present,
				 columns, wanted);

	if (table == NC_HOLDS)
		unwanted = psprintf(
			"FROM %%1$s WHERE ctid = ANY (ARRAY(SELECT ctid %s FOR UPDATE SKIP LOCKED))",
			unwanted);
	nc_table_write(table, psprintf("DELETE %s", unwanted), parameters, 3);
	nc_table_write(table,
				   psprintf("INSERT INTO %%1$s SELECT * %s EXCEPT SELECT %s %s",
							wanted, columns, present),
				   parameters, 3);
}

/* Is the write that has fired a trigger a copy of the coordinator's? */
bool
nc_is_storing_rows(void)
{
	return is_storing;
}

static NcTable
table_argument(FunctionCallInfo fcinfo, int argument)
{
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(argument));

	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
	{
		if (strcmp(name, nc_table_name(table)) == 0 &&
			(table != NC_RULES || PG_ARGISNULL(1)))
			return table;
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot store such rows in table \"%s\"", name),
					errhint("Install the same namecheck on every node.")));
}

/* The far end of copy_policy.c.  It needs the right to set the policy. */
Datum
namecheck_store_rows(PG_FUNCTION_ARGS)
{
	NcParameter parameters[] = {
		{PG_GETARG_DATUM(0), TEXTOID},
		{PG_GETARG_DATUM(1), TEXTARRAYOID, PG_ARGISNULL(1)},
		{PG_GETARG_DATUM(2), JSONOID}};
	NameData ns;
	NcTable table;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	nc_require_arguments(fcinfo, 2, 3, "rows and table_name");
	ns = nc_namespace_name(PG_GETARG_TEXT_PP(0));
	table = table_argument(fcinfo, 3);

	/* A worker with no metadata looks like a coordinator.  It needs none. */
	if (nc_citus_local_group() == NC_COORDINATOR)
		PG_RETURN_VOID();
	nc_require_owns_namespace(nc_namespace_latest(&ns));

	/* The last change may have committed elsewhere, and not yet here. */
	nc_lock_namespace(&ns, NC_LOCK_POLICY, ExclusiveLock);

	is_storing = true;
	PG_TRY();
	{
		store(table, parameters);
	}
	PG_FINALLY();
	{
		is_storing = false;
	}
	PG_END_TRY();

	/* As nc_table_write() fires no guard, see that the rows can be read. */
	CommandCounterIncrement();
	nc_cache_refresh();
	nc_settings_require(&ns);
	PG_RETURN_VOID();
}
