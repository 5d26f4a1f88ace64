/*
 * lists.c
 *		What a mirror is told of a namespace's words, wildcards and patterns.
 *
 * Only a role that may read the lists gets their text.  Any other gets a hash
 * of each entry's coarse key, and asks the database about a name that contains
 * such a key.  An entry that expires is hidden from every role, as a client's
 * clock may differ from ours.  Exact reservations travel as a filter.
 */
#include "postgres.h"

#include "mirror/mirror.h"

/* More than this could take a backtracking engine too long on some name. */
#define MAX_REPEATS 3
#define MAX_CHOICES 8

#define PUNCTUATION "^$\\.*+?()[]{}|/"

/* The JSON arrays of the field "lists". */
typedef struct Lists
{
	bool shows_text;
	StringInfo entries[NC_LISTS];
	StringInfo hidden_words;
	StringInfo hidden_parts;
} Lists;

/* Adds a text's coarse key as a hidden entry. */
static void
hide(Lists *lists, NcName text, bool is_whole_word)
{
	NcLoose loose;

	nc_loose_skim(&loose, text);
	nc_json_add_int(
		is_whole_word && loose.key_length <= NC_HIDDEN_LETTERS ?
			lists->hidden_words :
			lists->hidden_parts,
		NULL,
		nc_hidden_entry(loose.key, Min(loose.key_length, NC_HIDDEN_LETTERS)));
	nc_loose_free(&loose);
}

static int
key_length(NcName text)
{
	NcLoose loose;
	int length;

	nc_loose_skim(&loose, text);
	length = loose.key_length;
	nc_loose_free(&loose);
	return length;
}

/* Returns the piece of a wildcard that has the longest key, if any has one. */
static NcName
longest_piece(NcName wildcard)
{
	NcName best = {"", 0};
	NcName piece;

	while (nc_next_piece(&wildcard, &piece))
	{
		if (key_length(piece) > key_length(best))
			best = piece;
	}
	return best;
}

static void
add_words(Lists *lists, const NcLists *stored)
{
	ListCell *cell;

	foreach(cell, nc_list_rows(nc_table_scan_begin(stored->words, "pkey", NULL,
												   NameStr(*stored->ns), NULL)))
	{
		const NcListRow *word = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (lists->shows_text)
			nc_json_add_string(lists->entries[word->kind], NULL,
							   word->text.bytes);
		else if (word->kind != NC_ALLOWED_WORD && key_length(word->text) > 0)
			hide(lists, word->text, word->kind == NC_WHOLE_WORD);
	}
}

/* Adds the wildcards, and the unfolded rows, which the filter can miss. */
static void
add_reservations(Lists *lists, const NcLists *stored)
{
	ListCell *cell;

	foreach(cell, nc_read_wildcards(stored))
	{
		const NcListRow *wildcard = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (lists->shows_text && wildcard->expires_at == DT_NOEND)
			nc_json_add_string(lists->entries[NC_RESERVED_NAME], NULL,
							   wildcard->text.bytes);
		else
			hide(lists, longest_piece(wildcard->text), false);
	}

	foreach(cell, nc_list_rows(nc_unfolded_scan_begin(
					  stored->reservations, NULL, NameStr(*stored->ns))))
	{
		NcName name = ((NcListRow *) lfirst(cell))->text;

		if (!nc_has_wildcard(name) && !nc_is_case_folded(name))
			hide(lists, name, false);
	}
}

/* Returns the field "lists".  The cache must be pinned. */
char *
nc_lists_json(NcSettings *settings, bool may_read)
{
	Lists lists = {may_read && GetDatabaseEncoding() == PG_UTF8,
				   .hidden_words = nc_json_begin("[]"),
				   .hidden_parts = nc_json_begin("[]")};
	StringInfo json = nc_json_begin("{}");

	for (NcEntryKind kind = 0; kind < NC_LISTS; kind++)
		lists.entries[kind] = nc_json_begin("[]");
	add_words(&lists, &settings->lists);
	add_reservations(&lists, &settings->lists);

	for (NcEntryKind kind = 0; kind < NC_LISTS; kind++)
		nc_json_add(json, nc_list_keys[kind], lists.entries[kind]->data);
	nc_json_add(json, "hidden_words", lists.hidden_words->data);
	nc_json_add(json, "hidden_parts", lists.hidden_parts->data);
	return json->data;
}

/*
 * Patterns
 */

/* Skips a class of plain characters and ranges.  NULL for any other class. */
static const char *
skip_class(const char *rest)
{
	const char *first = rest + (rest[0] == '^');
	size_t length = strcspn(first, "\\[]");
	const char *body = pnstrdup(first, length);

	/* Python reserves doubled signs for operations on sets. */
	if (length == 0 || first[length] != ']' || strstr(body, "--") != NULL ||
		strpbrk(body, "&~|") != NULL)
		return NULL;
	return first + length + 1;
}

/* Skips the rest of a bound such as {2,5}.  NULL if it is not one. */
static const char *
skip_bound(const char *rest)
{
	size_t length = strspn(rest, "0123456789,");

	return length > 0 && rest[0] != ',' && rest[length] == '}' ?
			   rest + length + 1 :
			   NULL;
}

/*
 * True if a valid expression means the same to JavaScript and to Python, and is
 * sure to be quick there.  That rules out options, named classes and escaped
 * letters, which depend on the locale, and groups that repeat.
 */
static bool
is_portable(const char *rest)
{
	int repeats = 0;
	int choices = 0;
	char previous = '(';

	while (rest != NULL && rest[0] != '\0')
	{
		char sign = *rest++;

		if (nc_code_in(sign, "*+{") && nc_code_in(previous, "()"))
			return false;
		repeats += nc_code_in(sign, "*+{");
		choices += nc_code_in(sign, "?|");
		if (sign == '\\')
			rest = nc_code_in(rest[0], PUNCTUATION) ? rest + 1 : NULL;
		else if (sign == '[')
			rest = skip_class(rest);
		else if (sign == '{')
			rest = skip_bound(rest);
		else if (sign == '(' && rest[0] == '?')
			rest = nc_code_in(rest[1], ":=!") ? rest + 2 : NULL;
		previous = sign;
	}
	return rest != NULL && repeats <= MAX_REPEATS && choices <= MAX_CHOICES;
}

static char *
pattern_json(const NcPattern *pattern)
{
	const NcTranslations *message = &pattern->message;
	StringInfo json = nc_json_begin("{}");
	StringInfo sentences = nc_json_begin("{}");

	for (int i = 0; i < message->languages.length; i++)
		nc_json_add_string(sentences, message->languages.items[i],
						   message->texts.items[i]);
	nc_json_add_string(json, "pattern", pattern->source);
	nc_json_add(json, "message", sentences->data);
	return json->data;
}

/*
 * Adds the fields "patterns" and "pattern".  Returns false, and leaves both
 * empty, unless a client can match all of the patterns.
 */
bool
nc_add_patterns(StringInfo json, List *patterns)
{
	StringInfo listed = nc_json_begin("[]");
	const char *lone = NULL;
	bool are_portable = true;
	ListCell *cell;

	foreach(cell, patterns)
		are_portable &= GetDatabaseEncoding() == PG_UTF8 &&
						is_portable(((NcPattern *) lfirst(cell))->source);
	foreach(cell, are_portable ? patterns : NIL)
	{
		const NcPattern *pattern = lfirst(cell);

		if (pattern->position > 0)
			nc_json_add(listed, NULL, pattern_json(pattern));
		else
			lone = pattern->source;
	}
	nc_json_add(json, "patterns", listed->data);
	nc_json_add_string(json, "pattern", lone);
	return are_portable;
}
