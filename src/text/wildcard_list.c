/*
 * wildcard_list.c
 *		Matching a name against many patterns at once.
 *
 * A pattern is literal pieces with stars between.  An automaton looks for one
 * piece of each, and only a pattern whose piece is found is tried in full.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "text/automaton.h"
#include "text/wildcard.h"
#include "text/wildcard_list.h"

/* A wildcard, in the form that is matched. */
typedef struct Pattern
{
	const NcWildcard *wildcard;
	NcName text;	  /* folded or loose */
	int npieces;	  /* with none, it matches any name */
	NcName first;	  /* its first piece */
	NcName last;	  /* its last piece */
	bool starts_word; /* it does so in a loose name, to count */
	bool ends_word;
	uint64 tried_in; /* the last search that tried it in full */
} Pattern;

struct NcWildcardList
{
	NcAutomaton *automaton; /* its strings pair off with the patterns */
	Pattern *patterns;
	uint64 searches; /* so far */
};

/* A piece, with a zero byte at each end that is an end of its pattern. */
typedef struct Piece
{
	NcName text;
	int pattern;
} Piece;

/* The state of one search. */
typedef struct Search
{
	NcWildcardList *list;
	NcLoose name;
	const NcWords *exceptions;
	const char *found;
} Search;

/* Takes the next piece off a pattern; false if only stars are left. */
static bool
next_piece(NcName *rest, NcName *piece)
{
	while (rest->length > 0 && rest->bytes[0] == '*')
		*rest = (NcName){rest->bytes + 1, rest->length - 1};
	*piece = (NcName){rest->bytes, 0};
	while (piece->length < rest->length && rest->bytes[piece->length] != '*')
		piece->length++;
	*rest = (NcName){rest->bytes + piece->length, rest->length - piece->length};
	return piece->length > 0;
}

static bool
starts_with_piece(NcName pattern, NcName piece)
{
	return piece.bytes == pattern.bytes;
}

static bool
ends_with_piece(NcName pattern, NcName piece)
{
	return piece.bytes + piece.length == pattern.bytes + pattern.length;
}

/* Would a letter just before the piece, or after it, be in another word? */
static bool
is_word_edge_beside(NcName piece, bool before)
{
	NcLoose loose = nc_loose(nc_name_of_string(
		psprintf(before ? "x%.*s" : "%.*sx", piece.length, piece.bytes)));

	return nc_loose_is_word_edge(loose, before ? 1 : loose.text.length - 1);
}

/*
 * Makes a pattern loose, piece by piece.  Returns false if it would then match
 * far more than it was meant to.
 *
 * A separator or a digit next to a star must stay the edge of a word, or
 * "*_bot" would take "robot".  We can check that only for a single piece.
 */
static bool
loosen_pattern(Pattern *pattern)
{
	NcName rest = pattern->text;
	NcName piece;
	StringInfoData text;
	int npieces = 0;

	initStringInfo(&text);
	while (next_piece(&rest, &piece))
	{
		NcName loose = nc_loose(piece).text;

		if (loose.length == 0)
			return false;
		if (!starts_with_piece(pattern->text, piece))
		{
			pattern->starts_word |= is_word_edge_beside(piece, true);
			appendStringInfoChar(&text, '*');
		}
		if (!ends_with_piece(pattern->text, piece))
			pattern->ends_word |= is_word_edge_beside(piece, false);
		appendBinaryStringInfo(&text, loose.bytes, loose.length);
		npieces++;
	}
	if (pattern->text.bytes[pattern->text.length - 1] == '*')
		appendStringInfoChar(&text, '*');
	pattern->text = (NcName){text.data, text.len};
	return npieces == 1 ||
		   (npieces > 1 && !pattern->starts_word && !pattern->ends_word);
}

/* Notes a pattern's pieces in it, and appends them to a list of Piece. */
static List *
add_pieces(List *pieces, Pattern *pattern, int number)
{
	NcName rest = pattern->text;
	NcName literal;

	while (next_piece(&rest, &literal))
	{
		Piece *piece = palloc(sizeof(Piece));
		char *padded = palloc0(literal.length + 2);
		int before = starts_with_piece(pattern->text, literal);
		int after = ends_with_piece(pattern->text, literal);

		memcpy(padded + before, literal.bytes, literal.length);
		*piece = (Piece){{padded, before + literal.length + after}, number};
		pieces = lappend(pieces, piece);
		if (pattern->npieces++ == 0)
			pattern->first = literal;
		pattern->last = literal;
	}
	return pieces;
}

static int
compare_pieces(const ListCell *a, const ListCell *b)
{
	return nc_name_compare(((const Piece *) lfirst(a))->text,
						   ((const Piece *) lfirst(b))->text);
}

/*
 * Chooses the piece to look for of each pattern: the one that fewest patterns
 * share, and of those the longest.  With no piece, it is the start of the name.
 */
static NcName *
choose_pieces(Pattern *patterns, int count)
{
	NcName *chosen = palloc(count * sizeof(NcName));
	int *sharers = palloc(count * sizeof(int));
	List *pieces = NIL;

	for (int i = 0; i < count; i++)
	{
		chosen[i] = (NcName){"", 1};
		sharers[i] = PG_INT32_MAX;
		pieces = add_pieces(pieces, &patterns[i], i);
	}
	list_sort(pieces, compare_pieces);

	for (int first = 0, end = 0; first < list_length(pieces); first = end)
	{
		while (end < list_length(pieces) &&
			   compare_pieces(list_nth_cell(pieces, first),
							  list_nth_cell(pieces, end)) == 0)
			end++;
		for (int i = first; i < end; i++)
		{
			const Piece *piece = list_nth(pieces, i);
			int number = piece->pattern;

			if (end - first > sharers[number] ||
				(end - first == sharers[number] &&
				 piece->text.length <= chosen[number].length))
				continue;
			chosen[number] = piece->text;
			sharers[number] = end - first;
		}
	}
	return chosen;
}

/*
 * Compiles a list of NcWildcard, which must last as long as the result.  That
 * is for loose names or for folded ones, and NULL if it could match none.
 */
NcWildcardList *
nc_wildcard_list_compile(List *wildcards, bool loosely)
{
	NcWildcardList *list = palloc0(sizeof(NcWildcardList));
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "namecheck wildcards",
												  ALLOCSET_DEFAULT_SIZES);
	NcName *pieces;
	int count = 0;
	ListCell *cell;

	list->patterns = palloc(list_length(wildcards) * sizeof(Pattern));
	MemoryContextSwitchTo(scratch);
	foreach(cell, wildcards)
	{
		const NcWildcard *wildcard = lfirst(cell);
		Pattern pattern = {wildcard, wildcard->pattern};

		CHECK_FOR_INTERRUPTS();
		if (loosely &&
			(!nc_has_wildcard(pattern.text) || !loosen_pattern(&pattern)))
			continue;
		if (loosely)
			pattern.text.bytes =
				MemoryContextStrdup(caller, pattern.text.bytes);
		list->patterns[count++] = pattern;
	}
	pieces = choose_pieces(list->patterns, count);

	MemoryContextSwitchTo(caller);
	list->automaton = count > 0 ? nc_automaton_build(pieces, count) : NULL;
	MemoryContextDelete(scratch);
	return count > 0 ? list : NULL;
}

/* Does a character start at this offset?  In EUC, only counting can tell. */
static bool
is_character_edge(NcLoose name, int offset)
{
	if (name.edges != NULL)
		return name.edges[offset] != NC_NO_EDGE;
	return GetDatabaseEncoding() == PG_UTF8 ||
		   pg_mbcliplen(name.text.bytes, name.text.length, offset) == offset;
}

/* Finds the offset of a piece that the name has, from its start or its end. */
static int
find_piece(NcName name, NcName piece, bool from_start)
{
	int offset = from_start ? 0 : name.length - piece.length;

	while (memcmp(name.bytes + offset, piece.bytes, piece.length) != 0)
	{
		CHECK_FOR_INTERRUPTS();
		offset += from_start ? 1 : -1;
	}
	return offset;
}

/* Does the pattern's only piece, found to end at "end", make a match? */
static bool
matches_by_piece(const Pattern *pattern, NcLoose name, int end, NcSpan *match)
{
	match->end = Min(end, name.text.length);
	match->start = match->end - pattern->first.length;
	return is_character_edge(name, match->start) &&
		   is_character_edge(name, match->end) &&
		   (!pattern->starts_word ||
			nc_loose_is_word_edge(name, match->start)) &&
		   (!pattern->ends_word || nc_loose_is_word_edge(name, match->end));
}

/*
 * Tries a pattern in full, once in a search.  The match is the widest: if an
 * allowed word has that inside it, it has every other.
 */
static bool
matches_in_full(Pattern *pattern, const Search *search, NcSpan *match)
{
	NcName name = search->name.text;

	if (pattern->tried_in == search->list->searches)
		return false;
	pattern->tried_in = search->list->searches;
	if (!nc_wildcard_matches(pattern->text, name))
		return false;

	*match = (NcSpan){0, name.length};
	if (pattern->npieces > 0)
		*match = (NcSpan){find_piece(name, pattern->first, true),
						  find_piece(name, pattern->last, false) +
							  pattern->last.length};
	return true;
}

static bool
found_piece(void *arg, int string, int end)
{
	Search *search = arg;
	Pattern *pattern = &search->list->patterns[string];
	NcSpan match;

	if (!(pattern->npieces == 1 ?
			  matches_by_piece(pattern, search->name, end, &match) :
			  matches_in_full(pattern, search, &match)) ||
		(nc_has_wildcard(pattern->text) &&
		 nc_words_allow(search->exceptions, search->name, match)) ||
		GetCurrentTimestamp() >= pattern->wildcard->expires_at)
		return false;
	search->found = pattern->wildcard->entry;
	return true;
}

/*
 * Returns the entry of a wildcard that is in force, and matches the name other
 * than inside an allowed word; or NULL.  A folded name has no edges.
 */
const char *
nc_wildcard_list_match(NcWildcardList *list, NcLoose name,
					   const NcWords *exceptions)
{
	Search search = {list, name, exceptions};

	if (list == NULL)
		return NULL;
	list->searches++;
	nc_automaton_search(list->automaton, name.text, found_piece, &search);
	return search.found;
}
