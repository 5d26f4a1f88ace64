/*
 * desk.c
 *		Showing who a name is kept for: namecheck_kept_names and
 *		username_resolve().
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "funcapi.h"
#include "parser/parse_relation.h"
#include "utils/tuplestore.h"

#include "holds/holds.h"

PG_FUNCTION_INFO_V1(namecheck_kept_name_rows);
PG_FUNCTION_INFO_V1(username_resolve);

/*
 * namecheck_kept_names
 */

/* A column of the result, or of the scanned table. */
typedef struct Cell
{
	Datum value;
	bool isnull;
} Cell;

static const Cell null_cell = {0, true};

static Cell
text_cell(const char *value)
{
	return (Cell){CStringGetTextDatum(value)};
}

static Cell
stored(const NcTableScan *scan, const char *column)
{
	Cell cell;

	cell.value = nc_table_scan_value(
		scan, (AttrNumber) attnameAttNum(scan->table, column, false),
		&cell.isnull);
	return cell;
}

/* Reads the current tuple's expiry.  Null means never, as infinity does. */
static Cell
expiry(const NcTableScan *scan)
{
	Cell cell = stored(scan, "expires_at");

	cell.isnull |= DatumGetTimestampTz(cell.value) == DT_NOEND;
	return cell;
}

static bool
has_passed(Cell time)
{
	return !time.isnull &&
		   DatumGetTimestampTz(time.value) <= GetCurrentTimestamp();
}

/* Finds the source that has a trigger of this name, or returns NULL. */
static NcSource *
source_with_trigger(const NcNamespace *ns, const char *trigger)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		if (namestrcmp(&source->definition.trigger_name, trigger) == 0)
			return source;
	}
	return NULL;
}

/* Returns the table of a cool-down's row, if that is still watched. */
static Cell
table_of_row(const NcNamespace *ns, Cell trigger)
{
	const NcSource *source =
		trigger.isnull ?
			NULL :
			source_with_trigger(ns, TextDatumGetCString(trigger.value));

	return source != NULL ? (Cell){ObjectIdGetDatum(source->definition.table)} :
							null_cell;
}

/* Adds a row to the result.  Columns after the first "count" are null. */
static void
put_cells(ReturnSetInfo *result, const Cell *cells, int count)
{
	Datum values[NC_MAX_COLUMNS];
	bool nulls[NC_MAX_COLUMNS];

	for (int i = 0; i < result->setDesc->natts; i++)
	{
		values[i] = i < count ? cells[i].value : 0;
		nulls[i] = i >= count || cells[i].isnull;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void
put_reservation(ReturnSetInfo *result, const NcTableScan *scan,
				const NcNamespace *ns)
{
	Cell until = expiry(scan);
	Cell row[] = {stored(scan, "namespace"), stored(scan, "name"),
				  text_cell("reservation"), until, stored(scan, "created_at")};

	if (!until.isnull && !has_passed(until))
		put_cells(result, row, lengthof(row));
}

/*
 * Adds one tuple of a hold, which has a tuple for each of its keys.  The view
 * merges them, unless they are from release 1.1 and have only their hash.
 */
static void
put_hold(ReturnSetInfo *result, const NcTableScan *scan, const NcNamespace *ns)
{
	NcHoldKind kind = (NcHoldKind) DatumGetChar(stored(scan, "kind").value);
	Cell name = stored(scan, "name");
	Cell until = expiry(scan);
	Cell row[] = {stored(scan, "namespace"),
				  name.isnull ? stored(scan, "pattern") : name,
				  text_cell(nc_hold_kind_name(kind)),
				  until,
				  stored(scan, "created_at"),
				  stored(scan, "scope_values"),
				  table_of_row(ns, stored(scan, "row_trigger")),
				  stored(scan, "row_key"),
				  name.isnull ? stored(scan, "key") : null_cell};

	if (kind != NC_IN_USE && !has_passed(until))
		put_cells(result, row, lengthof(row));
}

Datum
namecheck_kept_name_rows(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	nc_dump_rows(result, NC_HOLDS, nc_moderates, put_hold);
	nc_dump_rows(result, NC_RESERVATIONS, nc_moderates, put_reservation);
	return (Datum) 0;
}

/*
 * username_resolve()
 */

/* Raises an error unless the user may SELECT each source's name and scope. */
static void
require_may_resolve(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);
		const NcKey *key = source->hold_key;
		Oid table = source->definition.table;
		bool may =
			nc_may_use_column(table, source->column.attnum, ACL_SELECT) &&
			object_aclcheck(NamespaceRelationId, get_rel_namespace(table),
							GetUserId(), ACL_USAGE) == ACLCHECK_OK;

		for (int i = NC_NAME_INPUT + 1; key != NULL && i < key->nasked; i++)
			may &= nc_may_use_column(table, key->inputs[i].attnum, ACL_SELECT);
		if (!may)
			ereport(
				ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg(
					 "permission denied to resolve names in namespace \"%s\"",
					 NameStr(ns->name)),
				 errhint(
					 "The role needs SELECT on column \"%s\" of table %s, and on any scope columns.",
					 NameStr(source->definition.column),
					 nc_relation_name(table))));
	}
}

/* Finds the latest cool-down on a name, under any source's key, or NULL. */
static const NcHold *
find_cooldown(const NcNamespace *ns, NcName name, Jsonb *scope)
{
	const NcHolds *holds = &ns->settings->holds;
	TimestampTz latest = GetCurrentTimestamp();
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

			if (hold->kind != NC_COOLDOWN || !hold->is_live ||
				hold->expires_at <= latest)
				continue;
			found = hold;
			latest = hold->expires_at;
		}
	}
	return found;
}

/* The arguments and the result of find_row(). */
typedef struct RowSearch
{
	const NcHolds *holds;
	NcSource *source;
	const char *name;
	Jsonb *scope;
	NcRow *row;
} RowSearch;

static void
find_row(void *arg)
{
	RowSearch *search = arg;

	search->row =
		nc_row_by_name(search->holds, search->source,
					   nc_name_of_string(search->name), search->scope);
}

/*
 * Returns the present name of a cool-down's row, or NULL if the row is deleted,
 * is hidden from the user, or has left the scope, where that name may be
 * another's.
 */
static char *
present_name(const NcNamespace *ns, const NcHold *cooldown, Jsonb *scope)
{
	RowSearch search = {&ns->settings->holds, .scope = scope};
	const char *column;
	bool isnull;
	Datum value;

	if (cooldown->row_values == NULL || cooldown->row_trigger == NULL)
		return NULL;
	search.source = source_with_trigger(ns, cooldown->row_trigger);
	if (search.source == NULL)
		return NULL;
	column = NameStr(search.source->definition.column);
	search.name = nc_json_member(cooldown->row_values, column);
	if (search.name == NULL)
		return NULL;

	/* Row security may hide the name that the key is about to run on. */
	nc_key_run_in_secret(search.source->hold_key, find_row, &search);
	if (search.row == NULL || !nc_hold_is_for_row(cooldown, search.row) ||
		!nc_tuple_is_visible(search.row->source, search.row->slot))
		return NULL;
	value = slot_getattr(search.row->slot,
						 nc_slot_column(search.row->slot, column), &isnull);
	return isnull ? NULL :
					nc_string_of(nc_column_name(&search.source->column, value));
}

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
