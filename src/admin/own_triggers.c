/*
 * own_triggers.c
 *		The trigger functions of the extension's own tables.
 *
 * A restore cannot call namecheck_set_rules() and its kin, and need not be a
 * superuser's.  So anyone may try to INSERT into the tables, and a trigger
 * makes the same checks as those functions.  Another tells all sessions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "catalog/cluster.h"
#include "policy/changes.h"
#include "policy/privileges.h"
#include "policy/tables.h"
#include "text/wildcard.h"
#include "username/trigger.h"

#define NAMESPACE_COLUMN 1

PG_FUNCTION_INFO_V1(namecheck_guard_insert);
PG_FUNCTION_INFO_V1(namecheck_invalidate);

/* Reads a text column.  A null, which the table will refuse, is empty. */
static text *
read_text(Relation table, HeapTuple row, AttrNumber column)
{
	bool isnull;
	Datum value = heap_getattr(row, column, RelationGetDescr(table), &isnull);

	return isnull ? cstring_to_text("") : DatumGetTextPP(value);
}

/* Raises an error for a row that would make its namespace unreadable. */
static void
require_readable(NcTable which, Relation table, HeapTuple row)
{
	NcOptions options = {0};
	const NcErrorText *problem = NULL;

	if (which == NC_RULES)
		nc_rules_from_row(row, RelationGetDescr(table));
	if (which == NC_OPTIONS)
		problem = nc_option_parse(
			&options, text_to_cstring(read_text(table, row, NC_OPTION_COLUMN)),
			text_to_cstring(read_text(table, row, NC_VALUE_COLUMN)));
	if (problem != NULL)
		nc_raise(*problem);
}

/*
 * BEFORE INSERT OR UPDATE, for each row.  Nobody has the right to UPDATE unless
 * it was granted, so for that only the row is checked.
 */
Datum
namecheck_guard_insert(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	Relation table = event->tg_relation;
	NcTable which = nc_which_table(table);
	HeapTuple row = TRIGGER_FIRED_BY_UPDATE(event->tg_event) ?
						event->tg_newtuple :
						event->tg_trigtuple;
	bool must_configure =
		TRIGGER_FIRED_BY_INSERT(event->tg_event) &&
		!has_privs_of_role(GetUserId(), table->rd_rel->relowner);

	if (row == NULL)
		return PointerGetDatum(NULL);
	if (which == NC_TABLES && must_configure)
		nc_require_owner(RelationGetRelid(table));
	else if (must_configure)
		nc_require_may_configure(
			read_text(table, row, NAMESPACE_COLUMN),
			which == NC_OPTIONS &&
				strcmp(text_to_cstring(read_text(table, row, NC_OPTION_COLUMN)),
					   NC_OWNERS_OPTION) == 0);

	require_readable(which, table, row);
	return PointerGetDatum(row);
}

/* Tells the sessions that use a row's namespace.  The row may be NULL. */
static void
send_change(NcTable which, Relation table, HeapTuple row, bool is_new)
{
	NcName ns;
	NcName name;

	if (row == NULL)
		return;

	ns = nc_name_of_text(read_text(table, row, NAMESPACE_COLUMN));
	if (which == NC_HOLDS && !nc_hold_row_marks_use(table, row))
		return;
	name = nc_name_of_text(which == NC_RESERVATIONS ?
							   read_text(table, row, NC_RESERVED_NAME_COLUMN) :
							   cstring_to_text(""));
	if (which != NC_RESERVATIONS || nc_has_wildcard(name) ||
		!nc_is_case_folded(name))
		nc_change_send(ns, NC_SETTINGS_CHANGED);
	if (which == NC_RESERVATIONS && is_new && !nc_has_wildcard(name))
		nc_reserved_set_announce(ns, &row->t_self);
	if (which == NC_WORDS)
		nc_change_send(ns, NC_WORDS_CHANGED);
}

/* AFTER any change, for each row: logical replication fires no other kind. */
Datum
namecheck_invalidate(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	Relation table = event->tg_relation;
	NcTable which = nc_which_table(table);

	if (which == NC_TABLES)
		CacheInvalidateRelcache(table);
	else
	{
		send_change(which, table, event->tg_trigtuple,
					TRIGGER_FIRED_BY_INSERT(event->tg_event));
		send_change(which, table, event->tg_newtuple, true);
	}
	if (nc_cluster != NULL)
	{
		nc_cluster->note_row(table, event->tg_trigtuple);
		nc_cluster->note_row(table, event->tg_newtuple);

		/* nc_table_write() copies them at its end, as the user. */
		if (!InSecurityRestrictedOperation())
			nc_cluster->copy_rows();
	}
	return PointerGetDatum(NULL);
}
