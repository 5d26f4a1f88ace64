/*
 * own_triggers.c
 *		The trigger functions of the extension's own tables.
 */
#include "postgres.h"

#include "replication/logicalworker.h"

#include "namespace/namespace.h"

#define NAMESPACE_COLUMN 1

PG_FUNCTION_INFO_V1(namecheck_skip_replicated);
PG_FUNCTION_INFO_V1(namecheck_invalidate);

/* Reads a text column.  A null, which the table will refuse, is empty. */
static text *
read_text(Relation table, HeapTuple row, AttrNumber column)
{
	bool isnull;
	Datum value = heap_getattr(row, column, RelationGetDescr(table), &isnull);

	return isnull ? cstring_to_text("") : DatumGetTextPP(value);
}

/*
 * BEFORE any change of a row that has OIDs.  A publication of all tables sends
 * such rows, but here they would name other roles and tables.
 */
Datum
namecheck_skip_replicated(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);

	if (IsLogicalWorker())
		return PointerGetDatum(NULL);
	return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(event->tg_event) ?
							   event->tg_newtuple :
							   event->tg_trigtuple);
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
