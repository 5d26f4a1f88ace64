/*
 * reserved_row.c
 *		The rows of the table of reservations.
 *
 * namecheck_reserve() stores a name case-folded.  A row that is "unfolded" came
 * from an INSERT, or from release 1.0, which lowers by the database's locale.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "namespace/namespace.h"

PG_FUNCTION_INFO_V1(namecheck_case_fold);

/* The index of the unfolded rows calls this. */
Datum
namecheck_case_fold(PG_FUNCTION_ARGS)
{
	NcName folded = nc_case_fold(nc_name_of_text(PG_GETARG_TEXT_PP(0)));

	PG_RETURN_TEXT_P(cstring_to_text_with_len(folded.bytes, folded.length));
}

/* Returns a name as release 1.0 would store it. */
NcName
nc_fold_by_locale(NcName name)
{
	char *lowered = palloc(name.length + 1);

	if (nc_name_lower_ascii(name, lowered))
		return (NcName){lowered, name.length};
	return nc_compose(nc_name_of_string(
		str_tolower(lowered, name.length, DEFAULT_COLLATION_OID)));
}

bool
nc_is_case_folded(NcName name)
{
	return nc_name_equal(name, nc_case_fold(name));
}

/* When the current row of a scan ends, which may be never. */
TimestampTz
nc_reservation_expiry(const NcTableScan *scan)
{
	bool isnull;
	Datum value = nc_table_scan_value(scan, NC_RESERVED_UNTIL_COLUMN, &isnull);

	return isnull ? DT_NOEND : DatumGetTimestampTz(value);
}

/* When the row with exactly this name ends; DT_NOBEGIN if there is none. */
TimestampTz
nc_reserved_until(Oid table, const char *ns, NcName stored)
{
	ScanKeyData key;
	NcTableScan scan;
	TimestampTz until;

	ScanKeyInit(
		&key, NC_RESERVED_NAME_COLUMN, BTEqualStrategyNumber, F_TEXTEQ,
		PointerGetDatum(cstring_to_text_with_len(stored.bytes, stored.length)));
	scan = nc_table_scan_begin(table, NC_RESERVATIONS_KEY, NULL, ns, &key);
	until =
		nc_table_scan_next(&scan) ? nc_reservation_expiry(&scan) : DT_NOBEGIN;
	nc_table_scan_end(&scan);
	return until;
}

/* Is a row with exactly this name in force? */
bool
nc_is_reserved_as(Oid table, const char *ns, NcName stored)
{
	return nc_reserved_until(table, ns, stored) > GetCurrentTimestamp();
}

/*
 * Starts a scan of a namespace's unfolded rows, and perhaps others.  Without
 * their index it finds none, as every new session would read the whole table.
 */
NcTableScan
nc_unfolded_scan_begin(Oid table, Snapshot snapshot, const char *ns)
{
	bool has_index = OidIsValid(
		get_relname_relid(NC_UNFOLDED_INDEX, get_rel_namespace(table)));

	return nc_table_scan_begin(has_index ? table : InvalidOid,
							   NC_UNFOLDED_INDEX, snapshot, ns, NULL);
}
