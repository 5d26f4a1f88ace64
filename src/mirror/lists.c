/*
 * lists.c
 *		The description's fields for blocked words, wildcards and patterns.
 *
 * Only a role that may read the lists gets the text of their entries.  For any
 * other role the entries are "hidden": its mirror gets a hash of each entry's
 * coarse key, and asks the database about a name that contains such a key.  An
 * entry that expires is hidden from every role, since a client's clock may
 * differ from ours.  Exact reservations are sent as a filter instead.
 */
#include "postgres.h"

#include "mirror/mirror.h"

/*
 * Limits on a pattern's quantifiers and alternatives.  With more, a client's
 * backtracking engine could take too long on some name.
 */
#define MAX_REPEATS 3
#define MAX_CHOICES 8

/* The characters that a portable pattern may escape with a backslash. */
#define PUNCTUATION "^$\\.*+?()[]{}|/"

/* The JSON arrays of the field "lists". */
typedef struct Lists
{
	bool shows_text; /* false if all entries are hidden */
	NcBuffer *entries[NC_LISTS];
	NcBuffer *hidden_words; /* keys that must match a whole word */
	NcBuffer *hidden_parts; /* keys that match anywhere in a name */
} Lists;

/* Adds a hidden entry, which is a hash of a text's coarse key. */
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

/* Returns the length of a text's coarse key. */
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

/*
 * Returns the piece between a wildcard's stars that has the longest coarse key.
 * The result is empty if all the keys are empty.
 */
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

/* Adds the blocked and allowed words.  Allowed words are never sent hidden. */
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

/*
 * Adds the reservations that a probe of the filter could miss: wildcards, and
 * names that are not stored case-folded.
 */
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

/* Returns the field "lists".  The caller must have called nc_cache_pin(). */
char *
nc_lists_json(NcSettings *settings, bool may_read)
{
	Lists lists = {may_read && GetDatabaseEncoding() == PG_UTF8,
				   .hidden_words = nc_json_begin("[]"),
				   .hidden_parts = nc_json_begin("[]")};
	NcBuffer *json = nc_json_begin("{}");

	for (NcEntryKind kind = 0; kind < NC_LISTS; kind++)
		lists.entries[kind] = nc_json_begin("[]");
	add_words(&lists, &settings->lists);
	add_reservations(&lists, &settings->lists);

	for (NcEntryKind kind = 0; kind < NC_LISTS; kind++)
		nc_json_add(json, nc_list_keys[kind], lists.entries[kind]->bytes);
	nc_json_add(json, "hidden_words", lists.hidden_words->bytes);
	nc_json_add(json, "hidden_parts", lists.hidden_parts->bytes);
	return json->bytes;
}

/*
 * Patterns
 */

/*
 * Skips the rest of a bracket expression.  Returns NULL unless the expression
 * has only plain characters and ranges.
 */
static const char *
skip_class(const char *rest)
{
	const char *first = rest + (rest[0] == '^');
	size_t length = strcspn(first, "\\[]");
	const char *body = pnstrdup(first, length);

	/* Python reserves "--", "&&", "~~" and "||" for set operations. */
	if (length == 0 || first[length] != ']' || strstr(body, "--") != NULL ||
		strpbrk(body, "&~|") != NULL)
		return NULL;
	return first + length + 1;
}

/* Skips the rest of a bound such as {2,5}, or returns NULL if malformed. */
static const char *
skip_bound(const char *rest)
{
	size_t length = strspn(rest, "0123456789,");

	return length > 0 && rest[0] != ',' && rest[length] == '}' ?
			   rest + length + 1 :
			   NULL;
}

/*
 * True if a valid regular expression means the same in JavaScript and in Python
 * as here, and is sure to match quickly there.  That rules out embedded
 * options, repeated groups, and the named classes and escaped letters that
 * depend on the locale.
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
	NcBuffer *json = nc_json_begin("{}");
	NcBuffer *sentences = nc_json_begin("{}");

	for (int i = 0; i < message->languages.length; i++)
		nc_json_add_string(sentences, message->languages.items[i],
						   message->texts.items[i]);
	nc_json_add_string(json, "pattern", pattern->source);
	nc_json_add(json, "message", sentences->bytes);
	return json->bytes;
}

/*
 * Adds the fields "patterns" and "pattern" to a description.  If any pattern is
 * not portable, leaves both fields empty and returns false.
 */
bool
nc_add_patterns(NcBuffer *json, List *patterns)
{
	NcBuffer *listed = nc_json_begin("[]");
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
	nc_json_add(json, "patterns", listed->bytes);
	nc_json_add_string(json, "pattern", lone);
	return are_portable;
}
