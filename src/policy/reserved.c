/*
 * reserved.c
 *		Names that nobody may take.
 *
 * Reservations are stored folded.  Those with a wildcard are few, and each
 * backend keeps them.  Exact ones can be many, so their table is a source like
 * any other, and only the maybes of its filter are looked up.  The answer is
 * therefore exact in every state of that filter.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "watch/ask_filter.h"
#include "text/characters.h"
#include "policy/reserved.h"
#include "policy/tables.h"

#define PRIMARY_KEY "namecheck_reservation_pkey"
#define PATTERN_INDEX "namecheck_reservation_pattern"
#define NAME_COLUMN 2
#define EXPIRES_AT_COLUMN 3

typedef struct Pattern
{
	text *like;
	TimestampTz expires_at;
} Pattern;

/* ASCII is lowered first, so that "ADMIN" is "admin" in Turkish too. */
NcName
nc_reservation_fold(NcName name)
{
	char *lowered = palloc(name.length + 1);

	if (nc_name_lower_ascii(name, lowered))
		return (NcName){lowered, name.length};
	return nc_compose(nc_name_of_string(
		str_tolower(lowered, name.length, DEFAULT_COLLATION_OID)));
}

static NcName
row_name(const NcTableScan *scan, HeapTuple row)
{
	bool isnull;

	return nc_name_of_text(DatumGetTextPP(heap_getattr(
		row, NAME_COLUMN, RelationGetDescr(scan->table), &isnull)));
}

static TimestampTz
row_expiry(const NcTableScan *scan, HeapTuple row)
{
	bool isnull;
	Datum value = heap_getattr(row, EXPIRES_AT_COLUMN,
							   RelationGetDescr(scan->table), &isnull);

	return isnull ? DT_NOEND : DatumGetTimestampTz(value);
}

static bool
has_wildcard(NcName name)
{
	return memchr(name.bytes, '*', name.length) != NULL;
}

/* No server encoding has an ASCII byte inside a longer character. */
static text *
like_pattern(NcName name)
{
	StringInfoData like;

	initStringInfo(&like);
	for (int i = 0; i < name.length; i++)
	{
		if (strchr("%_\\", name.bytes[i]) != NULL)
			appendStringInfoChar(&like, '\\');
		appendStringInfoChar(&like, name.bytes[i] == '*' ? '%' : name.bytes[i]);
	}
	return cstring_to_text_with_len(like.data, like.len);
}

static List *
load_patterns(const char *ns)
{
	NcTableScan scan =
		nc_table_scan_begin(NC_RESERVATIONS, PATTERN_INDEX, ns, NULL);
	List *patterns = NIL;
	HeapTuple row;

	while (HeapTupleIsValid(row = nc_table_scan_next(&scan)))
	{
		Pattern *pattern = palloc(sizeof(Pattern));

		*pattern = (Pattern){like_pattern(row_name(&scan, row)),
							 row_expiry(&scan, row)};
		patterns = lappend(patterns, pattern);
	}
	nc_table_scan_end(&scan);
	return patterns;
}

static bool
has_exact_names(const char *ns)
{
	NcTableScan scan =
		nc_table_scan_begin(NC_RESERVATIONS, PRIMARY_KEY, ns, NULL);
	bool found = false;
	HeapTuple row;

	while (!found && HeapTupleIsValid(row = nc_table_scan_next(&scan)))
		found = !has_wildcard(row_name(&scan, row));
	nc_table_scan_end(&scan);
	return found;
}

/* Into the current memory context, which "ns" must outlast. */
NcReservations
nc_reservations_load(const char *ns)
{
	NcReservations reservations = {.ns = ns,
								   .patterns = load_patterns(ns),
								   .has_exact = has_exact_names(ns)};
	List *filters = reservations.has_exact ? nc_sources_in("") : NIL;

	reservations.any = reservations.has_exact || reservations.patterns != NIL;
	reservations.filter = filters != NIL ? linitial(filters) : NULL;
	return reservations;
}

static bool
matches_pattern(List *patterns, const text *folded)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		const Pattern *pattern = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (DatumGetBool(DirectFunctionCall2Coll(
				textlike, C_COLLATION_OID, PointerGetDatum(folded),
				PointerGetDatum(pattern->like))) &&
			GetCurrentTimestamp() < pattern->expires_at)
			return true;
	}
	return false;
}

static bool
matches_exactly(const NcReservations *reservations, NcName folded)
{
	NcValues no_scope;
	NcTableScan scan;
	HeapTuple row;
	bool found;

	if (reservations->filter != NULL &&
		!nc_source_maybe_has(reservations->filter, folded, &no_scope))
		return false;

	scan = nc_table_scan_begin(NC_RESERVATIONS, PRIMARY_KEY, reservations->ns,
							   &folded);
	row = nc_table_scan_next(&scan);
	found =
		HeapTupleIsValid(row) && GetCurrentTimestamp() < row_expiry(&scan, row);
	nc_table_scan_end(&scan);
	return found;
}

/* Allocates nothing for a short ASCII name that is not reserved. */
bool
nc_reservations_match(const NcReservations *reservations, NcName name)
{
	union
	{
		text header;
		char bytes[VARHDRSZ + NC_SHORT_NAME_BYTES];
		int32 alignment;
	} buffer;
	text *folded = &buffer.header;

	if (name.length <= NC_SHORT_NAME_BYTES &&
		nc_name_lower_ascii(name, buffer.bytes + VARHDRSZ))
	{
		SET_VARSIZE(folded, VARHDRSZ + name.length);
		name.bytes = buffer.bytes + VARHDRSZ;
	}
	else
	{
		name = nc_reservation_fold(name);
		folded = cstring_to_text_with_len(name.bytes, name.length);
	}

	return matches_pattern(reservations->patterns, folded) ||
		   (reservations->has_exact && matches_exactly(reservations, name));
}
