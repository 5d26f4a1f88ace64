/*
 * desk.c
 *		Showing who a name is kept for: namecheck_kept_names and
 *		username_resolve().
 */
#include "postgres.h"

#include "funcapi.h"
#include "parser/parse_relation.h"

#include "holds/holds.h"

PG_FUNCTION_INFO_V1(namecheck_kept_name_rows);
PG_FUNCTION_INFO_V1(username_resolve);

static const NullableDatum null_value = {.isnull = true};

/*
 * Reads a column of the current tuple.  Null if the table has no such column.
 */
static NullableDatum
stored(const NcTableScan *scan, const char *column)
{
	int attnum = attnameAttNum(scan->table, column, false);
	NullableDatum result = null_value;

	if (attnum != InvalidAttrNumber)
		result.value =
			nc_table_scan_value(scan, (AttrNumber) attnum, &result.isnull);
	return result;
}

/* Returns the table of a cool-down's row, if that table is still watched. */
static NullableDatum
table_of_row(const NcNamespace *ns, NullableDatum trigger)
{
	const NcSource *source = nc_source_with_trigger(
		ns, trigger.isnull ? NULL : TextDatumGetCString(trigger.value));

	if (source == NULL)
		return null_value;
	return (NullableDatum){ObjectIdGetDatum(source->definition.table)};
}

/*
 * Adds the scan's current tuple, a hold or a reservation, to the result.
 *
 * A hold has a tuple for each of its keys.  We normally return no key, so that
 * the DISTINCT in namecheck_kept_names merges those tuples.  But a tuple from
 * release 1.1 has no name, and only its key tells it from another hold's.
 */
static void
put_tuple(ReturnSetInfo *result, const NcTableScan *scan, const NcNamespace *ns,
		  const char *kind, NullableDatum until)
{
	NullableDatum name = stored(scan, "name");
	NullableDatum row[] = {stored(scan, "namespace"),
						   name.isnull ? stored(scan, "pattern") : name,
						   {CStringGetTextDatum(kind)},
						   until,
						   stored(scan, "created_at"),
						   stored(scan, "scope_values"),
						   table_of_row(ns, stored(scan, "row_trigger")),
						   stored(scan, "row_key"),
						   name.isnull ? stored(scan, "key") : null_value};
	Datum values[lengthof(row)];
	bool nulls[lengthof(row)];

	for (int i = 0; i < (int) lengthof(row); i++)
	{
		values[i] = row[i].value;
		nulls[i] = row[i].isnull;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/*
 * Adds the current tuple to the result, unless it has expired, is an NC_IN_USE
 * marker, or is a reservation with no expiry.
 */
static void
show_tuple(ReturnSetInfo *result, const NcTableScan *scan,
		   const NcNamespace *ns)
{
	NullableDatum kind = stored(scan, "kind");
	NullableDatum until = stored(scan, "expires_at");

	until.isnull |= DatumGetTimestampTz(until.value) == DT_NOEND;
	if (!until.isnull &&
		DatumGetTimestampTz(until.value) <= GetCurrentTimestamp())
		return;

	/* Only the table of holds has the column "kind". */
	if (kind.isnull && !until.isnull)
		put_tuple(result, scan, ns, "reservation", until);
	else if (!kind.isnull && DatumGetChar(kind.value) != NC_IN_USE)
		put_tuple(result, scan, ns, nc_hold_kind_name(DatumGetChar(kind.value)),
				  until);
}

/* Returns the rows behind the view namecheck_kept_names. */
Datum
namecheck_kept_name_rows(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	nc_dump_rows(result, NC_HOLDS, nc_moderates, show_tuple);
	nc_dump_rows(result, NC_RESERVATIONS, nc_moderates, show_tuple);
	return (Datum) 0;
}

/* Raises an error unless the user may SELECT each source's name and scope. */
static void
require_may_resolve(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);

		if (!nc_may_select_key(source))
			ereport(
				ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg(
					 "permission denied to resolve names in namespace \"%s\"",
					 NameStr(ns->name)),
				 errhint(
					 "The role needs SELECT on column \"%s\" of table %s, and on any scope columns.",
					 NameStr(source->definition.column),
					 nc_relation_name(source->definition.table))));
	}
}

/* Returns the cool-down on a name that expires last, or NULL. */
static const NcHold *
find_cooldown(const NcNamespace *ns, NcName name, Jsonb *scope)
{
	const NcHolds *holds = &ns->settings->holds;
	const NcHold *found = NULL;
	ListCell *source;
	ListCell *cell;

	foreach(source, ns->sources)
	{
		NcHeldName held;

		nc_source_require_hold_key(lfirst(source));
		held = nc_held_name(holds, lfirst(source), name, scope);
		foreach(cell, held.has_key ? nc_holds_on(holds, &held) : NIL)
		{
			const NcHold *hold = lfirst(cell);

			if (nc_hold_is_in_force(hold, NC_COOLDOWN) &&
				(found == NULL || hold->expires_at > found->expires_at))
				found = hold;
		}
	}
	return found;
}

/*
 * Returns the present name of a cool-down's row.  Returns NULL if the row is
 * deleted or is hidden from the user.  Also returns NULL if the row has moved
 * to another scope, since in the given scope its name may belong to another
 * row.
 */
static char *
present_name(const NcNamespace *ns, const NcHold *cooldown, Jsonb *scope)
{
	NcSource *source = nc_source_with_trigger(ns, cooldown->row_trigger);
	const NcRow *row;
	bool isnull;
	Datum value;

	if (source == NULL)
		return NULL;
	row = nc_row_of_cooldown(&ns->settings->holds, source, cooldown, scope);
	if (row == NULL || !nc_hold_is_for_row(cooldown, row) ||
		!nc_tuple_is_visible(row->source, row->slot))
		return NULL;
	value = slot_getattr(
		row->slot,
		nc_slot_column(row->slot, NameStr(source->definition.column)), &isnull);
	return isnull ? NULL : nc_string_of(nc_column_name(&source->column, value));
}

/* Returns the present name of the row that a name is cooling down for. */
Datum
username_resolve(PG_FUNCTION_ARGS)
{
	NameData ns_name = nc_namespace_name(PG_GETARG_TEXT_PP(1));
	NcNamespace *ns = nc_namespace_latest(&ns_name);
	NcName name = nc_name_of_text(PG_GETARG_TEXT_PP(0));
	const NcHold *cooldown = NULL;
	const char *present;
	Jsonb *scope;

	nc_distrust_user_code(ns);
	require_may_resolve(ns);
	nc_namespace_require_sources(ns);

	nc_cache_pin();
	scope = nc_scope_argument(ns, PG_GETARG_DATUM(2));
	if (nc_settings_use_holds(ns->settings) && nc_holds_follow_keys(ns))
		cooldown = find_cooldown(ns, name, scope);
	present = cooldown != NULL ? present_name(ns, cooldown, scope) : NULL;
	nc_cache_unpin();

	if (present == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(present));
}
