/*
 * configure.c
 *		Setting rules and reservations.
 *
 * The functions check the caller's rights and then write as the tables' owner.
 * A restore cannot use them, and need not be a superuser's, so anyone may also
 * try to INSERT into the tables; a trigger makes the same checks there.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "policy/privileges.h"
#include "policy/reserved.h"
#include "policy/rules.h"
#include "policy/tables.h"
#include "username/trigger.h"

#define MAX_RESERVATION_BYTES 1000

#define SET_RULES                                                              \
	"INSERT INTO %s VALUES ($1, $2, $3, $4, $5)"                               \
	" ON CONFLICT (namespace) DO UPDATE"                                       \
	" SET (min_length, max_length, alphabet, separators) = ($2, $3, $4, $5)"

#define DROP_RULES "DELETE FROM %s WHERE namespace = $1"

/* In order, so that two overlapping lists cannot deadlock. */
#define RESERVE                                                                   \
	"INSERT INTO %s AS r"                                                         \
	" SELECT DISTINCT $2, name COLLATE \"C\", $3 FROM unnest($1) name ORDER BY 2" \
	" ON CONFLICT (namespace, name) DO UPDATE SET expires_at = $3"                \
	" WHERE r.expires_at IS DISTINCT FROM $3"

#define UNRESERVE "DELETE FROM %s WHERE namespace = $2 AND name = ANY ($1)"

/* Cool-downs would pile up otherwise.  Nobody waits for the tidying. */
#define DELETE_EXPIRED                                                         \
	"DELETE FROM %s WHERE ctid = ANY (ARRAY("                                  \
	"SELECT ctid FROM %s WHERE namespace = $2 AND expires_at <= now()"         \
	" FOR UPDATE SKIP LOCKED))"

PG_FUNCTION_INFO_V1(namecheck_set_rules);
PG_FUNCTION_INFO_V1(namecheck_drop_rules);
PG_FUNCTION_INFO_V1(namecheck_reserve);
PG_FUNCTION_INFO_V1(namecheck_unreserve);
PG_FUNCTION_INFO_V1(namecheck_guard_insert);
PG_FUNCTION_INFO_V1(namecheck_invalidate);

static void
require_namespace(Datum ns)
{
	NameData name = nc_namespace_name(DatumGetTextPP(ns));

	nc_require_may_configure(NameStr(name));
}

Datum
namecheck_set_rules(PG_FUNCTION_ARGS)
{
	NcParameter rule[] = {{PG_GETARG_DATUM(0), TEXTOID},
						  {PG_GETARG_DATUM(1), INT4OID},
						  {PG_GETARG_DATUM(2), INT4OID},
						  {PG_GETARG_DATUM(3), TEXTOID},
						  {PG_GETARG_DATUM(4), TEXTOID}};

	nc_require_arguments(fcinfo, 0, 4,
						 "the arguments of namecheck_set_rules()");
	require_namespace(PG_GETARG_DATUM(0));
	nc_rules_compile(PG_GETARG_INT32(1), PG_GETARG_INT32(2),
					 PG_GETARG_TEXT_PP(3), PG_GETARG_TEXT_PP(4));
	nc_table_write(NC_RULES, psprintf(SET_RULES, nc_table_name(NC_RULES)), rule,
				   lengthof(rule));
	PG_RETURN_VOID();
}

Datum
namecheck_drop_rules(PG_FUNCTION_ARGS)
{
	NcParameter ns = {PG_GETARG_DATUM(0), TEXTOID};

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	require_namespace(ns.value);
	nc_table_write(NC_RULES, psprintf(DROP_RULES, nc_table_name(NC_RULES)), &ns,
				   1);
	PG_RETURN_VOID();
}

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
names_argument(FunctionCallInfo fcinfo)
{
	Datum *names;
	bool *nulls;
	int count;

	nc_require_arguments(fcinfo, 0, 1, "names and namespace");
	require_namespace(PG_GETARG_DATUM(1));
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), TEXTOID, -1, false,
					  TYPALIGN_INT, &names, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		names[i] = stored_reservation(names[i], nulls[i], i + 1);
	}
	return PointerGetDatum(
		construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

Datum
namecheck_reserve(PG_FUNCTION_ARGS)
{
	NcParameter parameters[] = {
		{names_argument(fcinfo), TEXTARRAYOID},
		{PG_GETARG_DATUM(1), TEXTOID},
		{PG_GETARG_DATUM(2), TIMESTAMPTZOID, PG_ARGISNULL(2)}};
	const char *table = nc_table_name(NC_RESERVATIONS);

	nc_table_write(NC_RESERVATIONS, psprintf(DELETE_EXPIRED, table, table),
				   parameters, lengthof(parameters));
	nc_table_write(NC_RESERVATIONS, psprintf(RESERVE, table), parameters,
				   lengthof(parameters));
	PG_RETURN_VOID();
}

Datum
namecheck_unreserve(PG_FUNCTION_ARGS)
{
	NcParameter parameters[] = {{names_argument(fcinfo), TEXTARRAYOID},
								{PG_GETARG_DATUM(1), TEXTOID}};

	nc_table_write(NC_RESERVATIONS,
				   psprintf(UNRESERVE, nc_table_name(NC_RESERVATIONS)),
				   parameters, lengthof(parameters));
	PG_RETURN_VOID();
}

/* BEFORE INSERT, for each row of either table. */
Datum
namecheck_guard_insert(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	Relation table = event->tg_relation;
	bool is_rule = nc_is_table(table, NC_RULES);
	bool isnull = true;
	Datum ns = 0;

	if (is_rule || nc_is_table(table, NC_RESERVATIONS))
		ns = heap_getattr(event->tg_trigtuple, 1, RelationGetDescr(table),
						  &isnull);
	if (!isnull && GetUserId() != table->rd_rel->relowner)
		require_namespace(ns);

	/* A rule that cannot be read would fail every write to the namespace. */
	if (is_rule)
		nc_rules_from_row(event->tg_trigtuple, RelationGetDescr(table));
	return PointerGetDatum(event->tg_trigtuple);
}

/* AFTER any change, for each row: logical replication fires no other kind. */
Datum
namecheck_invalidate(PG_FUNCTION_ARGS)
{
	CacheInvalidateRelcache(nc_trigger_event(fcinfo)->tg_relation);
	return PointerGetDatum(NULL);
}
