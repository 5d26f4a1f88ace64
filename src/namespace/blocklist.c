/*
 * blocklist.c
 *		A namespace's blocked and allowed words.
 *
 * Each backend compiles them when it first needs them.  They have a cache entry
 * of their own, so that no change to another setting makes it do so again.
 */
#include "postgres.h"

#include "core/unicode.h"
#include "namespace/namespace.h"

#define PRIMARY_KEY NC_WORDS_TABLE "_pkey"

typedef struct WordsId
{
	NameData ns;
	Oid table;
} WordsId;

/* A kind of word, as the table has it. */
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

/* Reads the current row.  The table's constraint admits no unknown kind. */
static NcWord *
read_word(const NcTableScan *scan)
{
	NcWord *word = palloc0(sizeof(NcWord));
	NcName folded = nc_case_fold(nc_table_scan_text(scan, NC_WORD_COLUMN));

	word->text = pnstrdup(folded.bytes, folded.length);
	pfree((char *) folded.bytes);
	for (NcWordKind kind = 0; kind < NC_WORD_KINDS; kind++)
	{
		if (nc_name_equal(nc_table_scan_text(scan, NC_WORD_KIND_COLUMN),
						  nc_name_of_string(nc_word_kind_name(kind))))
			word->kind = kind;
	}
	return word;
}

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
