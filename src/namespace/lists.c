/*
 * lists.c
 *		Judging a name by a namespace's lists: reservations, then blocked words.
 *
 * Each backend keeps the wildcards and the words in the core's matcher; see
 * list_cache.c.  Exact reservations can be many, so they stay in their table.
 * That table has a filter, as a watched table does, and is searched only when
 * the filter says maybe.  The answer is therefore exact in every state of the
 * filter.
 *
 * The matching functions return the matched entry's stored text, or NULL.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/* may_have_exact() gives up and returns true after this many wildcards. */
#define MAX_ROWS_SAMPLED 32

/* The entry that a name matched.  It is small enough to return in registers. */
typedef struct Match
{
	const char *entry; /* NULL if there is none */
	NcReason reason;
} Match;

/*
 * True if the namespace may have a reservation that is not a wildcard.  We
 * assume that a toasted tuple is such a reservation without reading it, because
 * it may be dead and its TOAST data gone.
 */
static bool
may_have_exact(Oid table, const char *ns)
{
	NcTableScan all = nc_table_scan_begin(table, "pkey", SnapshotAny, ns, NULL);
	bool found = false;

	for (int i = 0; !found && nc_table_scan_next(&all); i++)
		found = i == MAX_ROWS_SAMPLED || HeapTupleHasExternal(all.row) ||
				!nc_has_wildcard(nc_list_row(all.table, all.row).text);
	nc_table_scan_end(&all);
	return found;
}

/*
 * Sets the flags in settings->lists that say which kinds of entry the namespace
 * has.  "tables" has the OID of each NcTable.
 *
 * Dead tuples of reservations set the flags too, which only costs a needless
 * search later.  Scanning past them could take long, since an old snapshot can
 * keep any number of them.
 */
void
nc_lists_load(NcSettings *settings, NcCacheEntry *entry, const Oid *tables)
{
	const char *ns = NameStr(settings->ns);
	NcLists *lists = &settings->lists;
	Oid table = tables[NC_RESERVATIONS];

	*lists =
		(NcLists){&settings->ns, &settings->options, table, tables[NC_WORDS]};
	lists->has_exact = may_have_exact(table, ns);
	lists->has_patterns =
		nc_table_scan_has_row(
			nc_table_scan_begin(table, "pattern", SnapshotAny, ns, NULL)) ||
		(lists->has_exact &&
		 nc_table_scan_has_row(nc_unfolded_scan_begin(table, SnapshotAny, ns)));
	lists->has_reservations = lists->has_exact || lists->has_patterns;
	lists->has_words = nc_table_scan_has_row(
		nc_table_scan_begin(lists->words, "pkey", NULL, ns, NULL));

	/*
	 * Once has_exact is set, more exact reservations do not change it, so only
	 * reload for the first one.
	 */
	if (lists->has_exact)
		lists->trigger = get_trigger_oid(table, NC_FILTER_TRIGGER, true);
	else
		nc_change_depend_on(entry, nc_name_of_string(ns), NC_NAME_RESERVED);
}

/*
 * True if the table has a live reservation.  has_reservations counts dead
 * tuples too.
 */
bool
nc_reservations_exist(const NcLists *lists)
{
	return lists->has_reservations &&
		   nc_table_scan_has_row(nc_table_scan_begin(
			   lists->reservations, "pkey", NULL, NameStr(*lists->ns), NULL));
}

/* Clears the pointers to other cache entries, if any entry has been dropped. */
static inline void
forget_if_stale(NcLists *lists)
{
	if (likely(lists->fetched_at == nc_cache_version))
		return;
	lists->source = NULL;
	memset(lists->caches, 0, sizeof(lists->caches));
	lists->fetched_at = nc_cache_version;
}

/* Returns this backend's cache of one part of the lists. */
static inline NcListCache *
get_cache(NcLists *lists, NcListPart part)
{
	forget_if_stale(lists);
	if (unlikely(lists->caches[part] == NULL))
		lists->caches[part] = nc_list_cache_get(&(NcListCacheKey){
			*lists->ns,
			part == NC_ALL_WORDS ? lists->words : lists->reservations,
			.part = part});
	return lists->caches[part];
}

/* Returns the source whose filter has the exact reservations, or NULL. */
NcSource *
nc_reservations_source(NcLists *lists)
{
	forget_if_stale(lists);
	if (unlikely(lists->source == NULL) && OidIsValid(lists->trigger))
		lists->source = nc_source_get(lists->trigger);
	return lists->source;
}

/*
 * The core's callback to confirm a match: true if the entry is in its table and
 * has not expired.  A list cache keeps entries that have been removed.
 */
static bool
is_in_force(void *lists, const char *entry, NcEntryKind kind)
{
	return nc_listed_until(lists, nc_name_of_string(entry), kind) >
		   GetCurrentTimestamp();
}

/*
 * Returns the arguments for the core's matching functions.  The result points
 * into a list cache, so fetch it again after running a table's code.
 */
NcMatching
nc_lists_matching(NcLists *lists, bool lookalikes)
{
	NcMatching matching = {.lookalikes = lookalikes,
						   .languages = lists->options->languages,
						   .is_listed = is_in_force,
						   .arg = lists};

	if (lists->has_words)
		matching.exceptions =
			nc_list_cache_matcher(get_cache(lists, NC_ALL_WORDS));
	return matching;
}

/* The NcHasher that hashes each reservation's coarse key. */
static void
hash_loosely(void *arg, NcHashedName *names, int count)
{
	for (int i = 0; i < count; i++)
	{
		names[i].hash = nc_hash_loosely(names[i].name);
		names[i].has_hash = true;
	}
}

/*
 * Returns a copy of "text" if exactly those bytes are reserved, or else NULL.
 */
const char *
nc_if_reserved(const NcLists *lists, NcName text)
{
	return nc_listed_until(lists, text, NC_RESERVED_NAME) >
				   GetCurrentTimestamp() ?
			   nc_string_of(text) :
			   NULL;
}

/*
 * Searches the exact reservations.  The caller has probed their filter with
 * "hash", and got "maybe".
 *
 * We look up the name case-folded, and then as release 1.0 would have stored
 * it.  With look-alikes, we also compare the name with every reservation that
 * has the same coarse key.
 */
static pg_noinline const char *
find_exact(NcLists *lists, const NcLoose *name, uint64 hash,
		   const NcMatching *matching)
{
	const char *entry = nc_if_reserved(lists, nc_case_fold(name->text));
	ListCell *cell;

	if (entry == NULL && (name->contents & NC_HAS_NON_ASCII) != 0)
		entry = nc_if_reserved(lists, nc_fold_by_locale(name->text));
	if (entry != NULL || !matching->lookalikes)
		return entry;

	foreach(cell, nc_list_cache_find(get_cache(lists, NC_EXACT_NAMES), hash,
									 hash_loosely, NULL))
	{
		NcName stored = nc_name_of_string(lfirst(cell));

		if (entry == NULL && nc_reservation_matches(stored, name, matching))
			entry = nc_if_reserved(lists, stored);
	}
	return entry;
}

/*
 * Matches one spelling of a name against the exact reservations, unless
 * "patterns_only", and then against the wildcards.  With look-alikes a name can
 * have a second loose form (NcLoose.second), and we probe the filter for each.
 */
static inline const char *
match_spelling(NcLists *lists, const NcLoose *name, const NcMatching *matching,
			   bool patterns_only)
{
	const NcLoose *reading = lists->has_exact && !patterns_only ? name : NULL;
	const char *entry = NULL;

	for (; reading != NULL;
		 reading = matching->lookalikes ? reading->second : NULL)
	{
		uint64 hash = nc_loose_hash(reading);

		if (nc_own_source_maybe_has(nc_reservations_source(lists),
									NC_SHORTCUT_LOOSE, hash))
			entry = find_exact(lists, reading, hash, matching);
		if (entry != NULL)
			return entry;
	}
	if (lists->has_patterns)
		entry = nc_matcher_find(
			nc_list_cache_matcher(get_cache(lists, NC_PATTERNS)), name,
			matching);
	return entry != NULL ? pstrdup(entry) : NULL;
}

/* Matches a name against the reservations, ignoring case and nothing else. */
const char *
nc_match_reserved_plainly(NcLists *lists, NcName name, bool patterns_only)
{
	NcMatching matching = nc_lists_matching(lists, false);
	const char *entry;
	NcLoose loose;

	nc_loose_skim(&loose, name);
	entry = match_spelling(lists, &loose, &matching, patterns_only);
	nc_loose_free(&loose);
	return entry;
}

/*
 * Matches a name against the reservations, without applying any index's key.
 * The database's locale may lower a non-ASCII capital differently from case
 * folding, so the locale's spelling is tried too.
 */
const char *
nc_match_reserved(NcLists *lists, const NcLoose *name,
				  const NcMatching *matching)
{
	const char *entry = match_spelling(lists, name, matching, false);
	int needed = NC_HAS_NON_ASCII | NC_MAY_HAVE_CAPITAL;
	NcName local;

	if (entry != NULL || (name->contents & needed) != needed)
		return entry;
	local = nc_fold_by_locale(name->text);
	return nc_name_equal(local, nc_case_fold(name->text)) ?
			   NULL :
			   nc_match_reserved_plainly(lists, local, false);
}

/*
 * Matches a name against the reservations by its spelling, then against the
 * reservations by the source's keys, and last against the blocked words.
 */
static Match
match(NcLists *lists, NcSource *source, NcName name)
{
	NcMatching matching = nc_lists_matching(lists, lists->options->lookalikes);
	Match found = {NULL, NC_RESERVED};
	NcLoose loose;

	nc_loose_skim(&loose, name);
	if (lists->has_reservations)
		found.entry = nc_match_reserved(lists, &loose, &matching);
	if (found.entry == NULL && lists->has_reservations &&
		!(nc_source_key_covers_all(source) && source->key->form == NC_KEY_BARE))
		found.entry = nc_match_reserved_by_keys(lists, source, &loose);
	if (found.entry == NULL && lists->has_words)
	{
		const char *word;

		/*
		 * One matcher has both the blocked and the allowed words.  Fetch it
		 * again, since a key's code may have refreshed the cache.
		 */
		matching.exceptions =
			nc_list_cache_matcher(get_cache(lists, NC_ALL_WORDS));
		word = nc_matcher_find(matching.exceptions, &loose, &matching);
		found = (Match){word != NULL ? pstrdup(word) : NULL, NC_BLOCKED};
	}
	nc_loose_free(&loose);
	return found;
}

/* True if two names are equal under case folding or the database's lower(). */
static bool
differ_only_in_case(NcName name, NcName other)
{
	return other.length <= NC_MAX_NAME_BYTES &&
		   (nc_name_equal(nc_case_fold(name), nc_case_fold(other)) ||
			nc_name_equal(nc_fold_by_locale(name), nc_fold_by_locale(other)));
}

/*
 * Judges a name, as the source's column would store it, by the lists.
 *
 * "current_name" is the name that the row has now, or NULL.  A row may keep a
 * listed name, and may change its case.  But a change of case must not turn an
 * unlisted name into a listed one.  If the word "toad" is blocked, "bigtoad" is
 * allowed, but cannot become "BigToad".
 */
NcVerdict
nc_judge_by_lists(NcSettings *settings, NcSource *source, NcName name,
				  const NcName *current_name)
{
	Match found = {NULL};

	if (nc_has_lists(settings))
		found = match(&settings->lists, source, name);
	if (found.entry == NULL ||
		(current_name != NULL && differ_only_in_case(name, *current_name) &&
		 match(&settings->lists, source, *current_name).entry != NULL))
		return (NcVerdict){NC_AVAILABLE, NC_BY_RULES};
	return (NcVerdict){found.reason, NC_BY_RESERVED, .entry = found.entry};
}

/* Compiles a key's expressions, which checks EXECUTE on their functions. */
static void
compile_key(void *key)
{
	NcValues inputs = {0};
	uint64 hash;

	nc_key_hash(key, &inputs, 0, &hash);
}

/*
 * True if the caller has the privileges to evaluate the source's unique keys,
 * other than the key that its filter follows.
 */
static bool
can_run_other_keys(NcSource *source)
{
	ListCell *cell;

	if (likely(nc_source_key_covers_all(source)))
		return true;
	foreach(cell, nc_source_other_keys(source))
	{
		NcKey *key = lfirst(cell);

		if (key->searchable && !key->plain &&
			!nc_key_try(key, compile_key, key))
			return false;
	}
	return true;
}

/*
 * True if a name, as some source's column would store it, may be reserved or
 * blocked.  Also true if the caller lacks the privileges to evaluate a key that
 * could make the name reserved.
 */
bool
nc_is_listed(const NcNamespace *ns, NcName name)
{
	NcLists *lists = &ns->settings->lists;
	bool listed = name.length > NC_MAX_NAME_BYTES;
	ListCell *cell;

	if (!nc_has_lists(ns->settings))
		return false;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);
		NcName stored = name;

		if (listed)
			break;
		if (unlikely(source->column.fold != NC_FOLD_NONE))
			stored = nc_column_fold(&source->column, name);
		if (unlikely(nc_name_unpadded(stored).length < stored.length))
			nc_column_fit(&source->column, &stored);
		listed = (lists->has_reservations && !can_run_other_keys(source)) ||
				 match(lists, source, stored).entry != NULL;
	}
	return listed;
}
