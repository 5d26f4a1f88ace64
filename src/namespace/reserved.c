/*
 * reserved.c
 *		Matching a name against a namespace's reservations.
 *
 * Each backend keeps the wildcards in a matcher.  Exact reservations can be
 * many, so they stay in their table.  That table has a filter like a watched
 * one, and is searched only when the filter says maybe, so the answer is exact
 * in every state of the filter.
 *
 * namecheck_reserve() stores a name case-folded.  An "unfolded" row came from
 * an INSERT, or from release 1.0, which lowered by the database's locale.  Such
 * rows are rare, and are kept with the wildcards, as patterns with no star.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "namespace/namespace.h"

PG_FUNCTION_INFO_V1(namecheck_case_fold);

/* If this many rows are all wildcards, assume that an exact one follows. */
#define MAX_ROWS_SAMPLED 32

/* Folds case.  The partial index of the unfolded rows calls this. */
Datum
namecheck_case_fold(PG_FUNCTION_ARGS)
{
	NcName folded = nc_case_fold(nc_name_of_text(PG_GETARG_TEXT_PP(0)));

	PG_RETURN_TEXT_P(cstring_to_text_with_len(folded.bytes, folded.length));
}

/* Lowers a name by the database's locale, as release 1.0 stored it. */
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

/* Returns the expiry of a scan's current row, or DT_NOEND if it has none. */
TimestampTz
nc_reservation_expiry(const NcTableScan *scan)
{
	bool isnull;
	Datum value = nc_table_scan_value(scan, NC_RESERVED_UNTIL_COLUMN, &isnull);

	return isnull ? DT_NOEND : DatumGetTimestampTz(value);
}

/* Returns the expiry of the row with exactly this name, or else DT_NOBEGIN. */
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

/* True if a row has exactly this name, and has not expired. */
bool
nc_is_reserved_as(Oid table, const char *ns, NcName stored)
{
	return nc_reserved_until(table, ns, stored) > GetCurrentTimestamp();
}

/*
 * Starts a scan that returns at least a namespace's unfolded rows.  The 1.0
 * catalog has no index of them, and there the scan is empty, because every new
 * backend would otherwise read the whole table.
 */
NcTableScan
nc_unfolded_scan_begin(Oid table, Snapshot snapshot, const char *ns)
{
	bool has_index = OidIsValid(
		get_relname_relid(NC_UNFOLDED_INDEX, get_rel_namespace(table)));

	return nc_table_scan_begin(has_index ? table : InvalidOid,
							   NC_UNFOLDED_INDEX, snapshot, ns, NULL);
}

/* Ends a scan, and returns whether it had a row. */
static bool
has_row(NcTableScan scan)
{
	bool found = nc_table_scan_next(&scan);

	nc_table_scan_end(&scan);
	return found;
}

/* True if the namespace may have a reservation with no wildcard. */
static bool
may_have_exact(Oid table, const char *ns)
{
	NcTableScan all =
		nc_table_scan_begin(table, NC_RESERVATIONS_KEY, SnapshotAny, ns, NULL);
	bool found = false;

	for (int i = 0; !found && nc_table_scan_next(&all); i++)
		found =
			i == MAX_ROWS_SAMPLED || HeapTupleHasExternal(all.row) ||
			!nc_has_wildcard(nc_table_scan_text(&all, NC_RESERVED_NAME_COLUMN));
	nc_table_scan_end(&all);
	return found;
}

/*
 * Finds out which kinds of reservation a namespace has.  "ns" and "exceptions"
 * must live as long as the cache entry.
 *
 * Dead tuples count too.  That only costs a needless search, whereas skipping
 * them could take long while an old snapshot keeps many.
 */
void
nc_reservations_load(NcReservations *reservations, NcCacheEntry *entry,
					 Oid table, const NameData *ns, NcBlocklist *exceptions)
{
	const char *name = NameStr(*ns);

	*reservations = (NcReservations){ns, table, exceptions};
	reservations->has_exact = may_have_exact(table, name);
	reservations->has_patterns =
		has_row(nc_table_scan_begin(table, NC_WILDCARD_INDEX, SnapshotAny, name,
									NULL)) ||
		(reservations->has_exact &&
		 has_row(nc_unfolded_scan_begin(table, SnapshotAny, name)));
	reservations->any = reservations->has_exact || reservations->has_patterns;

	if (reservations->has_exact)
		reservations->trigger = get_trigger_oid(table, NC_FILTER_TRIGGER, true);
	else
		nc_change_depend_on(entry, nc_name_of_string(name), NC_NAME_RESERVED);
}

/* True if a reservation exists now.  Unlike "any", this reads the table. */
bool
nc_reservations_exist(const NcReservations *reservations)
{
	return reservations->any &&
		   has_row(nc_table_scan_begin(reservations->table, NC_RESERVATIONS_KEY,
									   NULL, NameStr(*reservations->ns), NULL));
}

/* Reads the unexpired wildcards, as a list of NcWildcard. */
List *
nc_reservations_wildcards(NcReservations *reservations)
{
	NcTableScan scan =
		nc_table_scan_begin(reservations->table, NC_WILDCARD_INDEX, NULL,
							NameStr(*reservations->ns), NULL);
	TimestampTz now = GetCurrentTimestamp();
	List *wildcards = NIL;

	while (nc_table_scan_next(&scan))
	{
		NcName name = nc_table_scan_text(&scan, NC_RESERVED_NAME_COLUMN);
		TimestampTz expiry = nc_reservation_expiry(&scan);
		NcWildcard *wildcard;

		if (!nc_has_wildcard(name) || expiry <= now)
			continue;
		wildcard = palloc(sizeof(NcWildcard));
		*wildcard =
			(NcWildcard){nc_string_of(name), nc_case_fold(name), expiry};
		wildcards = lappend(wildcards, wildcard);
	}
	nc_table_scan_end(&scan);
	return wildcards;
}

/* Clears the pointers to other cache entries after any invalidation. */
static inline void
forget_if_stale(NcReservations *reservations)
{
	if (likely(reservations->fetched_at == nc_cache_version))
		return;
	reservations->source = NULL;
	memset(reservations->sets, 0, sizeof(reservations->sets));
	reservations->fetched_at = nc_cache_version;
}

static inline NcReservedSet *
get_set(NcReservations *reservations, NcSetKind kind)
{
	forget_if_stale(reservations);
	if (unlikely(reservations->sets[kind] == NULL))
		reservations->sets[kind] = nc_reserved_set_get(
			&(NcSetId){*reservations->ns,
					   kind == NC_WORD_SET ? reservations->exceptions->table :
											 reservations->table,
					   .kind = kind});
	return reservations->sets[kind];
}

/*
 * Confirms a matcher's entry in its table, as a set may have some that are
 * gone.
 */
static bool
is_listed(void *arg, const char *entry, NcEntryKind kind)
{
	const NcReservations *reservations = arg;

	if (kind != NC_RESERVED_NAME)
		return nc_blocklist_has(reservations->exceptions, entry, kind);
	return nc_is_reserved_as(reservations->table, NameStr(*reservations->ns),
							 nc_name_of_string(entry));
}

/*
 * Returns the means to match with a namespace's words, and with no option.  It
 * is valid until the next call, or until a table's code runs.
 */
NcMatching
nc_plain_matching(NcReservations *reservations)
{
	NcMatching matching = {.is_listed = is_listed, .arg = reservations};

	if (reservations->exceptions->any)
		matching.exceptions =
			nc_reserved_set_matcher(get_set(reservations, NC_WORD_SET));
	return matching;
}

/* Returns the source whose filter has the exact reservations, or NULL. */
NcSource *
nc_reservations_source(NcReservations *reservations)
{
	forget_if_stale(reservations);
	if (unlikely(reservations->source == NULL) &&
		OidIsValid(reservations->trigger))
		reservations->source = nc_source_get(reservations->trigger);
	return reservations->source;
}

/* The NcSetHasher for coarse keys. */
static void
hash_loosely(void *arg, NcSetMember *members, int count)
{
	for (int i = 0; i < count; i++)
	{
		members[i].hash = nc_hash_loosely(members[i].name);
		members[i].has_hash = true;
	}
}

/* Returns a copy of a spelling if it is reserved, byte for byte, or NULL. */
static const char *
if_reserved(const NcReservations *reservations, NcName spelling)
{
	return nc_is_reserved_as(reservations->table, NameStr(*reservations->ns),
							 spelling) ?
			   nc_string_of(spelling) :
			   NULL;
}

/*
 * Finds an exact reservation among those with the hash of a reading's coarse
 * key.  A name is tried case-folded, and then as the database's locale lowers
 * it, which is how release 1.0 stored its rows.
 */
static pg_noinline const char *
find_exact(NcReservations *reservations, const NcLoose *name, uint64 hash,
		   const NcMatching *matching)
{
	const char *entry = if_reserved(reservations, nc_case_fold(name->text));
	ListCell *cell;

	if (entry == NULL && (name->contents & NC_HAS_NON_ASCII) != 0)
		entry = if_reserved(reservations, nc_fold_by_locale(name->text));
	if (entry != NULL || !matching->lookalikes)
		return entry;

	foreach(cell, nc_reserved_set_find(get_set(reservations, NC_EXACT_SET),
									   hash, hash_loosely, NULL))
	{
		NcName stored = nc_name_of_string(lfirst(cell));

		if (entry == NULL && nc_reservation_matches(stored, name, matching))
			entry = if_reserved(reservations, stored);
	}
	return entry;
}

/* Matches one spelling.  A name that is not reserved costs one filter probe. */
static inline const char *
match_spelling(NcReservations *reservations, const NcLoose *name,
			   const NcMatching *matching, bool patterns_only)
{
	const NcLoose *reading =
		reservations->has_exact && !patterns_only ? name : NULL;
	const char *entry = NULL;

	for (; reading != NULL;
		 reading = matching->lookalikes ? reading->second : NULL)
	{
		uint64 hash = nc_loose_hash(reading);

		if (nc_own_source_maybe_has(nc_reservations_source(reservations),
									NC_SHORTCUT_LOOSE, hash))
			entry = find_exact(reservations, reading, hash, matching);
		if (entry != NULL)
			return entry;
	}
	if (reservations->has_patterns)
		entry = nc_matcher_find(
			nc_reserved_set_matcher(get_set(reservations, NC_PATTERN_SET)),
			name, matching);
	return entry != NULL ? pstrdup(entry) : NULL;
}

/* Matches another spelling of a name, without case but with no look-alikes. */
const char *
nc_reservations_match_plainly(NcReservations *reservations, NcName name,
							  bool patterns_only)
{
	NcMatching matching = nc_plain_matching(reservations);
	const char *entry;
	NcLoose loose;

	nc_loose_skim(&loose, name);
	entry = match_spelling(reservations, &loose, &matching, patterns_only);
	nc_loose_free(&loose);
	return entry;
}

/*
 * Matches a name against all reservations.  A locale may lower a capital beyond
 * ASCII to another letter than case folding does, so that spelling is tried
 * too.
 */
const char *
nc_reservations_match(NcReservations *reservations, const NcLoose *name,
					  const NcMatching *matching)
{
	const char *entry = match_spelling(reservations, name, matching, false);
	int needed = NC_HAS_NON_ASCII | NC_MAY_HAVE_CAPITAL;
	NcName local;

	if (entry != NULL || (name->contents & needed) != needed)
		return entry;
	local = nc_fold_by_locale(name->text);
	return nc_name_equal(local, nc_case_fold(name->text)) ?
			   NULL :
			   nc_reservations_match_plainly(reservations, local, false);
}
