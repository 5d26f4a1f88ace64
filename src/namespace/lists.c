/*
 * lists.c
 *		Judging a name by a namespace's lists: reservations, then blocked words.
 *
 * Each backend compiles the blocked and allowed words on first use.  They have
 * their own cache entry, so that changing another setting does not discard it.
 */
#include "postgres.h"

#include "namespace/namespace.h"

#define PRIMARY_KEY NC_WORDS_TABLE "_pkey"

/* The cache key of a namespace's compiled words. */
typedef struct WordsId
{
	NameData ns;
	Oid table;
} WordsId;

/* What a name matched.  It is small, so that it is returned in registers. */
typedef struct Match
{
	const char *entry; /* NULL if nothing */
	NcReason reason;
} Match;

/* Returns the value that the column "kind" has for a kind of word. */
const char *
nc_word_kind_name(NcWordKind kind)
{
	static const char *const names[] = {
		[NC_WHOLE_WORD] = "word",
		[NC_ANYWHERE] = "anywhere",
		[NC_ALLOWED_WORD] = "allowed",
	};

	return names[kind];
}

/* Finds out whether a namespace has words.  "ns" must outlast the result. */
void
nc_blocklist_load(NcBlocklist *blocklist, Oid table, const NameData *ns)
{
	NcTableScan scan =
		nc_table_scan_begin(table, PRIMARY_KEY, NULL, NameStr(*ns), NULL);

	*blocklist = (NcBlocklist){ns, table, nc_table_scan_next(&scan)};
	nc_table_scan_end(&scan);
}

/* Reads the kind of a scan's current row.  A constraint limits its values. */
NcWordKind
nc_word_kind_of_row(const NcTableScan *scan)
{
	NcName name = nc_table_scan_text(scan, NC_WORD_KIND_COLUMN);

	for (NcWordKind kind = 0; kind < NC_WORD_KINDS; kind++)
	{
		if (nc_name_equal(name, nc_name_of_string(nc_word_kind_name(kind))))
			return kind;
	}
	return NC_WHOLE_WORD;
}

/* Reads a scan's current row. */
static NcWord *
read_word(const NcTableScan *scan)
{
	NcWord *word = palloc0(sizeof(NcWord));
	NcName folded = nc_case_fold(nc_table_scan_text(scan, NC_WORD_COLUMN));

	word->text = pnstrdup(folded.bytes, folded.length);
	pfree((char *) folded.bytes);
	word->kind = nc_word_kind_of_row(scan);
	return word;
}

/* Reads and compiles a namespace's words, for the cache. */
static void *
load_words(NcCacheEntry *entry, const void *key)
{
	const WordsId *id = key;
	List *words = NIL;
	NcTableScan scan;
	NcWords *compiled;

	nc_cache_depend_on(entry, id->table);
	nc_change_depend_on(entry, nc_name_of_string(NameStr(id->ns)),
						NC_WORDS_CHANGED);

	scan = nc_table_scan_begin(id->table, PRIMARY_KEY, NULL, NameStr(id->ns),
							   NULL);
	while (nc_table_scan_next(&scan))
		words = lappend(words, read_word(&scan));
	nc_table_scan_end(&scan);

	compiled = nc_words_compile(nc_vector_of_list(words));
	list_free_deep(words);
	return compiled;
}

static NcCache all_words = {"namecheck words", sizeof(WordsId), load_words};

/* Returns the cache's compiled words, or NULL if the namespace has none. */
const NcWords *
nc_blocklist_words(NcBlocklist *blocklist)
{
	if (blocklist->any && unlikely(blocklist->words_at != nc_cache_version))
	{
		uint64 version = nc_cache_version;

		blocklist->words = nc_cache_get(
			&all_words, &(WordsId){*blocklist->ns, blocklist->table});
		blocklist->words_at = version;
	}
	return blocklist->words;
}

/* Matches a name's loose form against reservations and blocked words. */
static Match
match_loosely(NcSettings *settings, NcName name)
{
	NcLooseBuffer buffer;
	NcLoose loose = nc_loose_in(name, &buffer);
	const char *entry = NULL;

	if (settings->options.lookalikes)
		entry = nc_reservations_match_loosely(&settings->reservations, loose);
	if (entry != NULL || !settings->blocklist.any)
		return (Match){entry, NC_RESERVED};
	return (Match){
		nc_words_find_blocked(nc_blocklist_words(&settings->blocklist), loose),
		NC_BLOCKED};
}

/*
 * Matches a name against the reservations (without case, by the source's keys,
 * and loosely), and then against the blocked words.
 */
static inline Match
match(NcSettings *settings, NcSource *source, NcName name)
{
	const char *entry = NULL;

	if (settings->reservations.any)
	{
		entry = nc_reservations_match(&settings->reservations, name);
		if (entry == NULL && !(nc_source_key_covers_all(source) &&
							   source->key->form == NC_KEY_BARE))
			entry = nc_reservations_match_key(&settings->reservations, source,
											  name);
	}
	if (entry == NULL &&
		(settings->blocklist.any || settings->options.lookalikes))
		return match_loosely(settings, name);
	return (Match){entry, NC_RESERVED};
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
 * Judges a name, as a source's column stores it, by the lists.  "current_name"
 * is the name that the row has now, or NULL.  A row may keep a listed name, and
 * may change its case.
 */
NcVerdict
nc_judge_by_lists(NcSettings *settings, NcSource *source, NcName name,
				  const NcName *current_name)
{
	Match found = {NULL};

	if (nc_has_lists(settings))
		found = match(settings, source, name);
	if (found.entry == NULL ||
		(current_name != NULL && differ_only_in_case(name, *current_name)))
		return (NcVerdict){NC_AVAILABLE, NC_BY_RULES};
	return (NcVerdict){found.reason, NC_BY_RESERVED, .entry = found.entry};
}

/* Prepares a key's expressions, which checks the right to their functions. */
static void
compile_key(void *key)
{
	NcValues inputs = {0};
	uint64 hash;

	nc_key_hash(key, &inputs, 0, &hash);
}

/* True if the caller can run the unique keys that the filter does not cover. */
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
 * True if a name, as any source would store it, may be reserved or blocked.
 * That includes the case that the caller lacks the right to find out.
 */
bool
nc_is_listed(const NcNamespace *ns, NcName name)
{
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
		listed =
			(ns->settings->reservations.any && !can_run_other_keys(source)) ||
			match(ns->settings, source, stored).entry != NULL;
	}
	return listed;
}
