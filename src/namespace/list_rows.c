/*
 * list_rows.c
 *		Reading the tables of reservations and words.
 *
 * Both tables have the primary key (namespace, text).  The third column is a
 * reservation's expiry, or a word's kind.
 *
 * namecheck_reserve() stores a name case-folded.  A reservation that is stored
 * any other way is called "unfolded".  It came from a direct INSERT, or from
 * release 1.0, which lowered names by the database's locale.  A lookup of the
 * case-folded name would miss an unfolded row, so a partial index lists them.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "utils/formatting.h"

#include "namespace/namespace.h"

#define TEXT_COLUMN 2
#define KIND_COLUMN 3

/* nc_delete_expired_reservations() gives up after this many dead tuples. */
#define MAX_DEAD_TUPLES 100

PG_FUNCTION_INFO_V1(namecheck_case_fold);

const char *const nc_word_kinds[NC_WORD_KINDS] = {
	[NC_WHOLE_WORD] = "word",
	[NC_ANYWHERE] = "anywhere",
	[NC_ALLOWED_WORD] = "allowed",
};

/* Folds case, for the predicate of the index of unfolded reservations. */
Datum
namecheck_case_fold(PG_FUNCTION_ARGS)
{
	NcName folded = nc_case_fold(nc_name_of_text(PG_GETARG_TEXT_PP(0)));

	PG_RETURN_TEXT_P(cstring_to_text_with_len(folded.bytes, folded.length));
}

/*
 * Lowers a name by the database's locale, as release 1.0 stored reservations.
 */
NcName
nc_fold_by_locale(NcName name)
{
	char *lowered = palloc(name.length + 1);

	if (nc_name_lower_ascii(name, lowered))
		return (NcName){lowered, name.length};
	return nc_compose(nc_name_of_string(
		str_tolower(lowered, name.length, DEFAULT_COLLATION_OID)));
}

/*
 * Copies a tuple of either table.  The third column's type tells which table.
 */
NcListRow
nc_list_row(Relation table, HeapTuple tuple)
{
	TupleDesc desc = RelationGetDescr(table);
	NcListRow row = {nc_name_of_string(nc_row_text(table, tuple, TEXT_COLUMN)),
					 NC_RESERVED_NAME, DT_NOEND};

	if (TupleDescAttr(desc, KIND_COLUMN - 1)->atttypid == TEXTOID)
	{
		const char *kind = nc_row_text(table, tuple, KIND_COLUMN);

		row.kind = NC_ALLOWED_WORD;
		while (row.kind != NC_WHOLE_WORD &&
			   strcmp(kind, nc_word_kinds[row.kind]) != 0)
			row.kind--;
	}
	else if (!heap_attisnull(tuple, NC_RESERVED_UNTIL_COLUMN, desc))
	{
		bool isnull;

		row.expires_at = DatumGetTimestampTz(
			heap_getattr(tuple, NC_RESERVED_UNTIL_COLUMN, desc, &isnull));
	}
	return row;
}

/* Reads the rest of a scan as a List of NcListRow, and ends the scan. */
List *
nc_list_rows(NcTableScan scan)
{
	List *rows = NIL;

	while (nc_table_scan_next(&scan))
	{
		NcListRow *row = palloc(sizeof(NcListRow));

		*row = nc_list_row(scan.table, scan.row);
		rows = lappend(rows, row);
	}
	nc_table_scan_end(&scan);
	return rows;
}

/*
 * Starts a scan of a namespace's unfolded reservations, which may return other
 * reservations too.  Under the 1.0 catalog, which has no index of them, the
 * scan is empty: every new backend would otherwise read the whole table.
 */
NcTableScan
nc_unfolded_scan_begin(Oid table, Snapshot snapshot, const char *ns)
{
	bool has_index = OidIsValid(get_relname_relid(
		NC_RESERVATIONS_TABLE "_unfolded", get_rel_namespace(table)));

	return nc_table_scan_begin(has_index ? table : InvalidOid, "unfolded",
							   snapshot, ns, NULL);
}

/* Returns a namespace's unexpired wildcards, as a List of NcListRow. */
List *
nc_read_wildcards(const NcLists *lists)
{
	List *rows = nc_list_rows(nc_table_scan_begin(
		lists->reservations, "pattern", NULL, NameStr(*lists->ns), NULL));
	TimestampTz now = GetCurrentTimestamp();
	List *wildcards = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		NcListRow *row = lfirst(cell);

		if (nc_has_wildcard(row->text) && row->expires_at > now)
			wildcards = lappend(wildcards, row);
	}
	return wildcards;
}

/*
 * Looks up an entry by its stored text, and returns its expiry.  That is
 * DT_NOEND for a permanent entry, and DT_NOBEGIN if the list has no such entry.
 */
TimestampTz
nc_listed_until(const NcLists *lists, NcName text, NcEntryKind kind)
{
	TimestampTz until = DT_NOBEGIN;
	ScanKeyData key;
	NcTableScan scan;

	ScanKeyInit(
		&key, TEXT_COLUMN, BTEqualStrategyNumber, F_TEXTEQ,
		PointerGetDatum(cstring_to_text_with_len(text.bytes, text.length)));
	scan = nc_table_scan_begin(kind == NC_RESERVED_NAME ? lists->reservations :
														  lists->words,
							   "pkey", NULL, NameStr(*lists->ns), &key);
	if (nc_table_scan_next(&scan))
	{
		NcListRow row = nc_list_row(scan.table, scan.row);

		if (row.kind == kind)
			until = row.expires_at;
	}
	nc_table_scan_end(&scan);
	return until;
}

/*
 * Deletes a namespace's expired reservations, skipping any for which we would
 * have to wait for a lock.  No cache needs an invalidation, since every match
 * is confirmed against the row's expiry.
 *
 * An old snapshot can keep any number of dead tuples in the index, and a
 * forward scan would pass over them all at each call.  So we scan backward from
 * the latest expiry, and stop after MAX_DEAD_TUPLES.
 */
void
nc_delete_expired_reservations(const NameData *ns)
{
	Oid table = nc_table_require(NC_RESERVATIONS);
	ScanKeyData key;
	NcTableScan scan;

	if (!ConditionalLockRelationOid(table, RowExclusiveLock))
		return;

	/* heap_delete() raises an error for a tuple that this command inserted. */
	CommandCounterIncrement();
	ScanKeyInit(&key, NC_RESERVED_UNTIL_COLUMN, BTLessEqualStrategyNumber,
				F_TIMESTAMPTZ_LE,
				TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()));
	scan =
		nc_table_scan_begin(table, "expiry", SnapshotAny, NameStr(*ns), &key);
	for (int dead = 0; dead < MAX_DEAD_TUPLES && nc_table_scan_previous(&scan);)
	{
		if (table_tuple_satisfies_snapshot(scan.table, scan.scan->slot,
										   SnapshotSelf))
			nc_table_delete(scan.table, scan.row->t_self, false);
		else
			dead++;
	}
	nc_table_scan_end(&scan);
}
