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

#include "catalog/pg_collation.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "policy/changes.h"
#include "policy/reserved.h"
#include "policy/tables.h"
#include "text/characters.h"
#include "text/wildcard.h"
#include "watch/ask_filter.h"

#define PRIMARY_KEY NC_RESERVATIONS_TABLE "_pkey"
#define PATTERN_INDEX NC_RESERVATIONS_TABLE "_pattern"

/* A reservation with a wildcard. */
typedef struct Pattern
{
	NcName text;
	TimestampTz expires_at;
} Pattern;

/*
 * Lowers and composes a name, as reservations are stored and compared.  ASCII
 * is lowered first, so that "ADMIN" is "admin" in Turkish too.
 */
NcName
nc_reservation_fold(NcName name)
{
	char *lowered = palloc(name.length + 1);

	if (nc_name_lower_ascii(name, lowered))
		return (NcName){lowered, name.length};
	return nc_compose(nc_name_of_string(
		str_tolower(lowered, name.length, DEFAULT_COLLATION_OID)));
}

static TimestampTz
row_expiry(const NcTableScan *scan)
{
	bool isnull;
	Datum value = nc_table_scan_value(scan, NC_RESERVED_UNTIL_COLUMN, &isnull);

	return isnull ? DT_NOEND : DatumGetTimestampTz(value);
}

/* Reads the wildcards that are still in force, and counts all of them. */
static List *
load_patterns(Oid table, const char *ns, int *count)
{
	NcTableScan scan =
		nc_table_scan_begin(table, PATTERN_INDEX, NULL, ns, NULL);
	TimestampTz now = GetCurrentTimestamp();
	List *patterns = NIL;

	while (nc_table_scan_next(&scan))
	{
		bool isnull;
		NcName name = nc_name_of_text(DatumGetTextPP(
			nc_table_scan_value(&scan, NC_RESERVED_NAME_COLUMN, &isnull)));
		Pattern *pattern;

		*count += nc_has_wildcard(name);
		if (!nc_has_wildcard(name) || row_expiry(&scan) <= now)
			continue;
		pattern = palloc(sizeof(Pattern));
		*pattern = (Pattern){{pnstrdup(name.bytes, name.length), name.length},
							 row_expiry(&scan)};
		patterns = lappend(patterns, pattern);
	}
	nc_table_scan_end(&scan);
	return patterns;
}

/*
 * Has the namespace more than so many rows?  Dead ones count too.  Erring that
 * way is harmless, and skipping them could take long under an old snapshot.
 */
static bool
has_more_rows_than(Oid table, const char *ns, int count)
{
	NcTableScan scan =
		nc_table_scan_begin(table, PRIMARY_KEY, SnapshotAny, ns, NULL);

	while (count >= 0 && nc_table_scan_next(&scan))
		count--;
	nc_table_scan_end(&scan);
	return count < 0;
}

/* Reads a namespace's reservations for a cache entry, which "ns" is part of. */
void
nc_reservations_load(NcReservations *reservations, NcCacheEntry *entry,
					 Oid table, const char *ns)
{
	int npatterns = 0;

	*reservations = (NcReservations){.ns = ns, .table = table};
	reservations->patterns = load_patterns(table, ns, &npatterns);
	reservations->has_exact = has_more_rows_than(table, ns, npatterns);
	reservations->any =
		reservations->has_exact || reservations->patterns != NIL;

	if (reservations->has_exact)
		reservations->trigger = get_trigger_oid(table, NC_FILTER_TRIGGER, true);
	else
		nc_change_depend_on(entry, nc_name_of_string(ns), NC_NAME_RESERVED);
}

static bool
matches_pattern(List *patterns, NcName folded)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		const Pattern *pattern = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (nc_wildcard_matches(pattern->text, folded) &&
			GetCurrentTimestamp() < pattern->expires_at)
			return true;
	}
	return false;
}

/* Might any namespace have reserved exactly this? */
static bool
filter_maybe_has(NcReservations *reservations, NcName folded)
{
	NcValues no_scope;

	if (unlikely(reservations->source_at != nc_cache_version))
	{
		uint64 version = nc_cache_version;

		reservations->source = nc_source_get(reservations->trigger);
		reservations->source_at = version;
	}
	return reservations->source == NULL ||
		   nc_source_maybe_has(reservations->source, folded, &no_scope);
}

static bool
table_has(const NcReservations *reservations, NcName folded)
{
	ScanKeyData key;
	NcTableScan scan;
	bool found;

	ScanKeyInit(
		&key, NC_RESERVED_NAME_COLUMN, BTEqualStrategyNumber, F_TEXTEQ,
		PointerGetDatum(cstring_to_text_with_len(folded.bytes, folded.length)));
	scan = nc_table_scan_begin(reservations->table, PRIMARY_KEY, NULL,
							   reservations->ns, &key);
	found =
		nc_table_scan_next(&scan) && GetCurrentTimestamp() < row_expiry(&scan);
	nc_table_scan_end(&scan);
	return found;
}

/*
 * Is the name reserved?  For a short ASCII name that is not, nothing is
 * allocated.
 */
bool
nc_reservations_match(NcReservations *reservations, NcName name)
{
	char lowered[NC_SHORT_NAME_BYTES];

	if (name.length <= NC_SHORT_NAME_BYTES &&
		nc_name_lower_ascii(name, lowered))
		name.bytes = lowered;
	else
		name = nc_reservation_fold(name);

	return matches_pattern(reservations->patterns, name) ||
		   (reservations->has_exact && filter_maybe_has(reservations, name) &&
			table_has(reservations, name));
}
