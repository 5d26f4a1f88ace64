/*
 * reserved.c
 *		Matching a name against a namespace's reservations.
 *
 * Each backend compiles the wildcards.  Exact reservations can be many, so they
 * stay in their table.  That table has a filter like a watched one, and is
 * searched only when the filter says maybe, so the answer is exact in every
 * state of the filter.
 *
 * namecheck_reserve() stores a name case-folded.  An "unfolded" row came from
 * an INSERT, or from release 1.0, which lowered by the database's locale.  Such
 * rows are rare, and are compiled with the wildcards, as patterns with no star.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "namespace/namespace.h"

PG_FUNCTION_INFO_V1(namecheck_case_fold);

/* If this many rows are all wildcards, assume that an exact one follows. */
#define MAX_ROWS_SAMPLED 32

/* The cache key of NcPatterns. */
typedef struct PatternsId
{
	NameData ns;
	Oid table;
} PatternsId;

/* A namespace's wildcards, and its unfolded rows, which the filter can miss. */
typedef struct NcPatterns
{
	MemoryContext memory;	/* the cache entry's */
	List *wildcards;		/* of NcWildcard */
	NcWildcardList *folded; /* compiled for case-folded names */
	NcWildcardList *loose;	/* for loose forms; compiled on first use */
	bool loose_is_compiled;
} NcPatterns;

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

/*
 * Runs a scan to its end, and appends an NcWildcard for each unexpired row: for
 * the wildcards if "starred", and otherwise for the unfolded exact rows.
 */
static List *
read_patterns(List *wildcards, NcTableScan scan, bool starred)
{
	TimestampTz now = GetCurrentTimestamp();

	while (nc_table_scan_next(&scan))
	{
		NcName name = nc_table_scan_text(&scan, NC_RESERVED_NAME_COLUMN);
		NcWildcard *wildcard;

		if (nc_has_wildcard(name) != starred ||
			nc_reservation_expiry(&scan) <= now ||
			(!starred && nc_is_case_folded(name)))
			continue;
		wildcard = palloc(sizeof(NcWildcard));
		*wildcard =
			(NcWildcard){pnstrdup(name.bytes, name.length), nc_case_fold(name),
						 nc_reservation_expiry(&scan)};
		wildcards = lappend(wildcards, wildcard);
	}
	nc_table_scan_end(&scan);
	return wildcards;
}

/* Reads and compiles a namespace's NcPatterns, for the cache. */
static void *
load_patterns(NcCacheEntry *entry, const void *key)
{
	const PatternsId *id = key;
	const char *ns = NameStr(id->ns);
	NcPatterns *patterns = palloc0(sizeof(NcPatterns));

	nc_cache_depend_on(entry, id->table);
	nc_change_depend_on(entry, nc_name_of_string(ns), NC_SETTINGS_CHANGED);

	patterns->memory = CurrentMemoryContext;
	patterns->wildcards = read_patterns(
		NIL, nc_table_scan_begin(id->table, NC_WILDCARD_INDEX, NULL, ns, NULL),
		true);
	patterns->wildcards =
		read_patterns(patterns->wildcards,
					  nc_unfolded_scan_begin(id->table, NULL, ns), false);
	patterns->folded =
		nc_wildcard_list_compile(nc_vector_of_list(patterns->wildcards), false);
	return patterns;
}

static NcCache all_patterns = {"namecheck wildcards", sizeof(PatternsId),
							   load_patterns};

/* Clears the pointers to other cache entries after any invalidation. */
static inline void
forget_if_stale(NcReservations *reservations)
{
	if (likely(reservations->fetched_at == nc_cache_version))
		return;
	reservations->source = NULL;
	reservations->patterns = NULL;
	reservations->loose_set = NULL;
	reservations->fetched_at = nc_cache_version;
}

static NcPatterns *
get_patterns(NcReservations *reservations)
{
	forget_if_stale(reservations);
	if (unlikely(reservations->patterns == NULL))
		reservations->patterns =
			nc_cache_get(&all_patterns,
						 &(PatternsId){*reservations->ns, reservations->table});
	return reservations->patterns;
}

/* Matches a case-folded name against the wildcards and the unfolded rows. */
const char *
nc_reservations_match_pattern(NcReservations *reservations, NcName folded)
{
	if (!reservations->has_patterns)
		return NULL;
	return nc_wildcard_list_match(get_patterns(reservations)->folded,
								  (NcLoose){folded},
								  nc_blocklist_words(reservations->exceptions));
}

/* Returns the cache's list of NcWildcard, some of which may have expired. */
List *
nc_reservations_wildcards(NcReservations *reservations)
{
	return reservations->has_patterns ? get_patterns(reservations)->wildcards :
										NIL;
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

/* True if some namespace may have a reservation with this loose hash. */
static bool
filter_maybe_has(NcReservations *reservations, uint64 hash)
{
	return nc_own_source_maybe_has(nc_reservations_source(reservations),
								   NC_SHORTCUT_LOOSE, hash);
}

/* Matches one spelling of a name, byte for byte. */
static const char *
match_spelling(NcReservations *reservations, NcName spelling)
{
	if (reservations->has_exact &&
		filter_maybe_has(reservations, nc_hash_loosely(spelling)) &&
		nc_is_reserved_as(reservations->table, NameStr(*reservations->ns),
						  spelling))
		return pnstrdup(spelling.bytes, spelling.length);
	return nc_reservations_match_pattern(reservations, spelling);
}

/*
 * Matches a name without regard to case.  Nothing is allocated for a short
 * ASCII name that is not reserved.
 *
 * Any other name is tried case-folded, and then as the database's locale lowers
 * it, which is how citext compares and how release 1.0 stored its rows.
 */
const char *
nc_reservations_match(NcReservations *reservations, NcName name)
{
	char lowered[NC_SHORT_NAME_BYTES];
	const char *entry;
	NcName folded;
	NcName local;

	if (name.length <= NC_SHORT_NAME_BYTES &&
		nc_name_lower_ascii(name, lowered))
		return match_spelling(reservations, (NcName){lowered, name.length});

	folded = nc_case_fold(name);
	entry = match_spelling(reservations, folded);
	if (entry != NULL)
		return entry;
	local = nc_fold_by_locale(name);
	return nc_name_equal(local, folded) ? NULL :
										  match_spelling(reservations, local);
}

/* The NcSetHasher for loose forms. */
static void
hash_loosely(void *arg, NcSetMember *members, int count)
{
	for (int i = 0; i < count; i++)
	{
		NcLooseBuffer buffer;
		NcName loose = nc_loose_in(members[i].name, &buffer).text;

		members[i].hash = nc_hash(loose.bytes, loose.length);
		members[i].has_hash = loose.length > 0;
	}
}

/* Finds an exact reservation that has this loose form. */
static const char *
match_exact_loosely(NcReservations *reservations, NcName loose)
{
	uint64 hash = nc_hash(loose.bytes, loose.length);
	ListCell *cell;

	if (likely(!filter_maybe_has(reservations, hash)))
		return NULL;

	forget_if_stale(reservations);
	if (unlikely(reservations->loose_set == NULL))
		reservations->loose_set = nc_reserved_set_get(
			&(NcSetId){*reservations->ns, reservations->table});

	foreach(cell, nc_reserved_set_find(reservations->loose_set, hash,
									   hash_loosely, NULL))
	{
		NcName stored = nc_name_of_string(lfirst(cell));

		if (nc_name_equal(nc_loose(stored).text, loose) &&
			nc_is_reserved_as(reservations->table, NameStr(*reservations->ns),
							  stored))
			return stored.bytes;
	}
	return NULL;
}

/* Matches a loose form against the wildcards and the unfolded rows. */
static const char *
match_pattern_loosely(NcReservations *reservations, NcLoose name)
{
	NcPatterns *patterns = get_patterns(reservations);

	if (unlikely(!patterns->loose_is_compiled))
	{
		/* Reparent this only on success, so that an error frees it. */
		MemoryContext memory = AllocSetContextCreate(
			CurrentMemoryContext, "namecheck wildcards", ALLOCSET_SMALL_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(memory);

		patterns->loose = nc_wildcard_list_compile(
			nc_vector_of_list(patterns->wildcards), true);
		patterns->loose_is_compiled = true;
		MemoryContextSwitchTo(caller);
		MemoryContextSetParent(memory, patterns->memory);
	}
	return nc_wildcard_list_match(patterns->loose, name,
								  nc_blocklist_words(reservations->exceptions));
}

/*
 * Matches a loose form against all reservations, for the option "lookalikes".
 */
const char *
nc_reservations_match_loosely(NcReservations *reservations, NcLoose name)
{
	const char *entry = NULL;

	if (reservations->has_exact)
		entry = match_exact_loosely(reservations, name.text);
	if (entry == NULL && reservations->has_patterns)
		entry = match_pattern_loosely(reservations, name);
	return entry;
}
