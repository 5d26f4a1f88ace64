/*
 * reserve.c
 *		namecheck_reserve() and namecheck_unreserve().
 *
 * They check the caller's rights, and then write as the table's owner.
 */
#include "postgres.h"

#include "namespace/namespace.h"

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

static int
compare_entries(const void *a, const void *b)
{
	return nc_name_compare((*(NcEntry *const *) a)->stored,
						   (*(NcEntry *const *) b)->stored);
}

static List *
add_spelling(List *spellings, const NcEntry *entry, NcName stored)
{
	NcEntry *spelling = palloc(sizeof(NcEntry));

	*spelling = (NcEntry){
		entry->given, {pnstrdup(stored.bytes, stored.length), stored.length}};
	return lappend(spellings, spelling);
}

/*
 * Checks the arguments, and returns the entries.  Most locales lower a dotted
 * "I" to a plain "i", which case folding does not.  An index on lower() would
 * take both spellings for one name, so such an entry stands for both.
 */
static List *
reservations_argument(FunctionCallInfo fcinfo)
{
	List *entries = nc_entries_argument(fcinfo, "name");

	for (int i = list_length(entries) - 1; i >= 0; i--)
	{
		const NcEntry *entry = list_nth(entries, i);
		NcName lowered = nc_case_fold(nc_fold_by_locale(entry->given));

		CHECK_FOR_INTERRUPTS();
		if (!nc_name_equal(lowered, entry->stored))
			entries = add_spelling(entries, entry, lowered);
	}
	return entries;
}

/*
 * Returns the unfolded spellings under which the entries may be stored: those
 * that the index finds and, for a catalog with none, those of release 1.0.
 */
static List *
unfolded_spellings(List *entries, Oid table, const char *ns)
{
	NcEntry **sorted = palloc(list_length(entries) * sizeof(NcEntry *));
	NcTableScan scan = nc_unfolded_scan_begin(table, NULL, ns);
	List *spellings = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		NcEntry *entry = lfirst(cell);

		sorted[foreach_current_index(cell)] = entry;
		if (!nc_is_ascii(entry->given) &&
			!nc_is_case_folded(nc_fold_by_locale(entry->given)))
			spellings =
				add_spelling(spellings, entry, nc_fold_by_locale(entry->given));
	}
	qsort(sorted, list_length(entries), sizeof(NcEntry *), compare_entries);

	while (nc_table_scan_next(&scan))
	{
		NcName name = nc_table_scan_text(&scan, NC_RESERVED_NAME_COLUMN);
		NcEntry *row = &(NcEntry){name, nc_case_fold(name)};
		NcEntry **found = bsearch(&row, sorted, list_length(entries),
								  sizeof(NcEntry *), compare_entries);

		if (found != NULL && !nc_name_equal(name, row->stored))
			spellings = add_spelling(spellings, *found, name);
	}
	nc_table_scan_end(&scan);
	return spellings;
}

/* Returns the entries that have a row with no expiry. */
static List *
find_permanent(List *entries, Oid table, const char *ns)
{
	List *permanent = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		NcEntry *entry = lfirst(cell);

		if (nc_reserved_until(table, ns, entry->stored) == DT_NOEND)
			permanent = lappend(permanent, entry);
	}
	return permanent;
}

/* Runs a statement on some entries, with the caller's other arguments. */
static void
write_entries(const char *statement, List *entries, FunctionCallInfo fcinfo)
{
	NcParameter parameters[3] = {nc_entries_parameter(entries),
								 {PG_GETARG_DATUM(1), TEXTOID}};

	if (PG_NARGS() > 2)
		parameters[2] =
			(NcParameter){PG_GETARG_DATUM(2), TIMESTAMPTZOID, PG_ARGISNULL(2)};
	nc_table_write(NC_RESERVATIONS, statement, parameters, PG_NARGS());
}

/*
 * Ends a change.  The table's own trigger has told all sessions of each row,
 * unless someone has replaced it; then they must read everything again.
 */
static void
finish_change(Oid table, const char *ns)
{
	NcTrigger *trigger = nc_trigger_named(table, "invalidate");
	int events =
		TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE;

	if (trigger == NULL || trigger->enabled != TRIGGER_FIRES_ALWAYS ||
		!trigger->unconditional ||
		trigger->type != (TRIGGER_TYPE_ROW | events) ||
		trigger->function != nc_own_function("namecheck_invalidate"))
	{
		nc_change_send(nc_name_of_string(ns), NC_SETTINGS_CHANGED);
		nc_change_send(nc_name_of_string(ns), NC_ANY_BLOCK_CHANGED);
	}
	CommandCounterIncrement();
}

Datum
namecheck_reserve(PG_FUNCTION_ARGS)
{
	List *entries = reservations_argument(fcinfo);
	const char *ns = text_to_cstring(PG_GETARG_TEXT_PP(1));
	Oid table = nc_table_require(NC_RESERVATIONS);
	List *replaced = unfolded_spellings(entries, table, ns);

	nc_warn_of_reservations(entries, nc_settings_argument(fcinfo));
	if (!PG_ARGISNULL(2) && PG_GETARG_TIMESTAMPTZ(2) != DT_NOEND)
		nc_warn_of_entries(
			find_permanent(list_concat_copy(entries, replaced), table, ns),
			"reservations that were permanent will now expire",
			"To undo that, reserve them again with no expires_at. To keep a name for its last holder, set the option cooldown.");

	delete_expired(ns);
	if (replaced != NIL)
		write_entries(UNRESERVE, replaced, fcinfo);
	write_entries(RESERVE, entries, fcinfo);
	finish_change(table, ns);
	PG_RETURN_VOID();
}

/* Warns of the names that a wildcard keeps reserved. */
static void
warn_of_covered(List *entries, NcSettings *settings)
{
	NcReservations *reservations = &settings->reservations;
	const char *first = NULL;
	List *covered = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		NcEntry *entry = lfirst(cell);
		const char *cover;

		CHECK_FOR_INTERRUPTS();
		if (nc_has_wildcard(entry->stored))
			continue;
		cover = nc_reservations_match_pattern(reservations, entry->stored);
		if (cover == NULL && settings->options.lookalikes)
			cover = nc_reservations_match_loosely(reservations,
												  nc_loose(entry->stored));
		if (cover == NULL)
			continue;
		covered = lappend(covered, entry);
		first = first != NULL ? first : cover;
	}
	if (covered != NIL)
		nc_warn_of_entries(
			covered, "names are still reserved by another entry",
			psprintf(
				"The first matches \"%s\". Unreserve that, or make an exception to a wildcard with namecheck_allow().",
				first));
}

Datum
namecheck_unreserve(PG_FUNCTION_ARGS)
{
	List *entries = reservations_argument(fcinfo);
	const char *ns = text_to_cstring(PG_GETARG_TEXT_PP(1));
	Oid table = nc_table_require(NC_RESERVATIONS);

	write_entries(
		UNRESERVE,
		list_concat_copy(entries, unfolded_spellings(entries, table, ns)),
		fcinfo);
	finish_change(table, ns);
	warn_of_covered(entries, nc_settings_argument(fcinfo));
	PG_RETURN_VOID();
}
