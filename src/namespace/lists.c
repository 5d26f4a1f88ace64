/*
 * lists.c
 *		Judging a name by a namespace's lists: reservations, then blocked words.
 */
#include "postgres.h"

#include "namespace/namespace.h"

#define PRIMARY_KEY NC_WORDS_TABLE "_pkey"

/* What a name matched.  It is small, so that it is returned in registers. */
typedef struct Match
{
	const char *entry; /* NULL if nothing */
	NcReason reason;
} Match;

/* Returns the value that the column "kind" has for a kind of word. */
const char *
nc_word_kind_name(NcEntryKind kind)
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

/* The inverse of nc_word_kind_name().  A constraint allows no other name. */
NcEntryKind
nc_word_kind_named(NcName name)
{
	for (NcEntryKind kind = 0; kind < NC_WORD_KINDS; kind++)
	{
		if (nc_name_equal(name, nc_name_of_string(nc_word_kind_name(kind))))
			return kind;
	}
	return NC_WHOLE_WORD;
}

NcEntryKind
nc_word_kind_of_row(const NcTableScan *scan)
{
	return nc_word_kind_named(nc_table_scan_text(scan, NC_WORD_KIND_COLUMN));
}

/* True if the table has a word of this kind now. */
bool
nc_blocklist_has(const NcBlocklist *blocklist, const char *word,
				 NcEntryKind kind)
{
	ScanKeyData key;
	NcTableScan scan;
	bool found;

	ScanKeyInit(&key, NC_WORD_COLUMN, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(word));
	scan = nc_table_scan_begin(blocklist->table, PRIMARY_KEY, NULL,
							   NameStr(*blocklist->ns), &key);
	found = nc_table_scan_next(&scan) && nc_word_kind_of_row(&scan) == kind;
	nc_table_scan_end(&scan);
	return found;
}

/* Like nc_plain_matching(), but with the namespace's options. */
NcMatching
nc_settings_matching(NcSettings *settings)
{
	NcMatching matching = nc_plain_matching(&settings->reservations);

	matching.lookalikes = settings->options.lookalikes;
	matching.languages = settings->options.languages;
	return matching;
}

/*
 * Matches a name against the reservations, by their spelling and by the
 * source's keys, and then against the blocked words.
 */
static Match
match(NcSettings *settings, NcSource *source, NcName name)
{
	NcReservations *reservations = &settings->reservations;
	NcMatching matching = nc_settings_matching(settings);
	Match found = {NULL, NC_RESERVED};
	NcLoose loose;

	nc_loose_skim(&loose, name);
	if (reservations->any)
		found.entry = nc_reservations_match(reservations, &loose, &matching);
	if (found.entry == NULL && reservations->any &&
		!(nc_source_key_covers_all(source) && source->key->form == NC_KEY_BARE))
	{
		found.entry = nc_reservations_match_key(reservations, source, &loose);
		matching = nc_settings_matching(settings);
	}
	if (found.entry == NULL && settings->blocklist.any)
	{
		const char *word =
			nc_matcher_find(matching.exceptions, &loose, &matching);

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
 * Judges a name, as a source's column stores it, by the lists.  "current_name"
 * is the name that the row has now, or NULL.  A row may keep a listed name, and
 * may change its case.  But capitals must not bring out a word that its name
 * did not show, as from "bigtoad" to "BigToad".
 */
NcVerdict
nc_judge_by_lists(NcSettings *settings, NcSource *source, NcName name,
				  const NcName *current_name)
{
	Match found = {NULL};

	if (nc_has_lists(settings))
		found = match(settings, source, name);
	if (found.entry == NULL ||
		(current_name != NULL && differ_only_in_case(name, *current_name) &&
		 match(settings, source, *current_name).entry != NULL))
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
