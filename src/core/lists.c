/*
 * lists.c
 *		Matching a name against many wildcards or words at once.
 *
 * One matcher serves wildcards, blocked words and allowed words.  Each entry
 * becomes a pattern of literal pieces: a word is one piece, and a wildcard has
 * those between its stars.  An automaton searches the name for one piece of
 * each pattern, so a name that matches nothing costs a single pass.  A pattern
 * of several pieces is then tried in full.  Allowed words are searched for only
 * around a match.
 */
#include "core/lists.h"

typedef struct Pattern
{
	const char *entry;
	int64_t expires_at;
	bool has_exceptions; /* an allowed word around a match cancels the match */

	/* If it has exactly one piece: */
	uint8_t start_edge; /* the weakest NcEdge at which a match may start */
	uint8_t end_edge;
	int length;

	/* Otherwise: */
	const char *wildcard; /* the whole pattern, folded or loose; else NULL */
	uint64_t tried_in;	  /* the last search that tried it in full */
} Pattern;

typedef struct NcMatcher
{
	NcAutomaton *automaton; /* reports indexes into "patterns" */
	Pattern *patterns;
	int count;

	/* Only while it is being compiled: */
	NcNeedle *pieces;
	int npieces;
	int capacity;
	int longest;	   /* the greatest length of a piece */
	uint64_t searches; /* so far */
} NcMatcher;

/* Each is NULL if it has no words. */
struct NcWords
{
	NcMatcher *blocked; /* in loose form */
	NcMatcher *allowed_loose;
	NcMatcher *allowed_folded;
};

/* The state of one search. */
typedef struct Search
{
	NcMatcher *matcher;
	NcLoose name;
	const NcWords *exceptions;
	const char *found;
	int start; /* the offsets of the current match in the name */
	int end;
	int window; /* where the search for allowed words around it starts */
} Search;

/*
 * True if a wildcard matches the whole name.  At a mismatch the latest star
 * takes one more character.  Earlier stars never need to, so the time is at
 * worst the product of the two lengths.
 */
bool
nc_wildcard_matches(NcName pattern, NcName name)
{
	NcName after_star = {0}; /* the pattern after the latest star */
	NcName star_rest = {0};	 /* the name after what that star has taken */

	while (name.length > 0)
	{
		if (pattern.length > 0 && pattern.bytes[0] == '*')
		{
			pattern = after_star = nc_name_after(pattern, 1);
			star_rest = name;
			if (pattern.length == 0)
				return true;
		}
		else if (pattern.length > 0 && pattern.bytes[0] == name.bytes[0])
		{
			pattern = nc_name_after(pattern, 1);
			name = nc_name_after(name, 1);
		}
		else if (after_star.bytes == NULL)
			return false;
		else
		{
			NcCharacter taken;

			nc_host_check_interrupts();
			nc_next_character(&star_rest, &taken);
			name = star_rest;
			pattern = after_star;
		}
	}

	while (pattern.length > 0 && pattern.bytes[0] == '*')
		pattern = nc_name_after(pattern, 1);
	return pattern.length == 0;
}

/* Takes the next piece off a wildcard.  Returns false if only stars remain. */
static bool
next_piece(NcName *rest, NcName *piece)
{
	while (rest->length > 0 && rest->bytes[0] == '*')
		*rest = nc_name_after(*rest, 1);
	*piece = (NcName){rest->bytes, 0};
	while (piece->length < rest->length && rest->bytes[piece->length] != '*')
		piece->length++;
	*rest = nc_name_after(*rest, piece->length);
	return piece->length > 0;
}

static NcMatcher *
begin_matcher(int max_patterns)
{
	NcMatcher *matcher = nc_alloc(1, sizeof(NcMatcher));

	matcher->patterns = nc_alloc(max_patterns, sizeof(Pattern));
	return matcher;
}

/* Adds a piece of the next pattern, with a zero byte at each anchored end. */
static void
add_piece(NcMatcher *matcher, NcName piece, bool at_start, bool at_end)
{
	int length = at_start + piece.length + at_end;
	char *bytes = nc_alloc(length, 1);

	memcpy(bytes + at_start, piece.bytes, piece.length);
	if (matcher->npieces == matcher->capacity)
		matcher->pieces = nc_grow(matcher->pieces, &matcher->capacity,
								  matcher->npieces + 1, sizeof(NcNeedle));
	matcher->pieces[matcher->npieces++] =
		(NcNeedle){{bytes, length}, matcher->count};
	matcher->longest = NC_MAX(matcher->longest, piece.length);
}

static int
compare_pieces(const void *a, const void *b)
{
	return nc_name_compare(((const NcNeedle *) a)->text,
						   ((const NcNeedle *) b)->text);
}

/*
 * Reduces sorted pieces to one for each pattern, keeping their order.  We keep
 * the piece that the fewest patterns share, and among those the longest, so
 * that finding it in a name leaves few patterns to try.
 */
static void
keep_rarest_pieces(NcNeedle *pieces, int npieces, int npatterns)
{
	int *chosen = nc_alloc(npatterns, sizeof(int));
	int *sharers = nc_alloc(npatterns, sizeof(int));

	for (int first = 0, end = 0; first < npieces; first = end)
	{
		while (end < npieces &&
			   compare_pieces(&pieces[first], &pieces[end]) == 0)
			end++;
		for (int i = first; i < end; i++)
		{
			int number = pieces[i].number;

			if (sharers[number] == 0 || end - first < sharers[number] ||
				(end - first == sharers[number] &&
				 pieces[i].text.length > pieces[chosen[number]].text.length))
			{
				chosen[number] = i;
				sharers[number] = end - first;
			}
		}
	}
	for (int i = 0, kept = 0; i < npieces; i++)
	{
		if (chosen[pieces[i].number] == i)
			pieces[kept++] = pieces[i];
		else
			nc_free(pieces[i].text.bytes);
	}
	nc_free(chosen);
	nc_free(sharers);
}

/* Builds the automaton.  Returns NULL if there are no patterns. */
static NcMatcher *
finish_matcher(NcMatcher *matcher)
{
	matcher->patterns =
		nc_host_realloc(matcher->patterns, matcher->count * sizeof(Pattern));
	if (matcher->count == 0)
		return NULL;
	nc_sort(matcher->pieces, matcher->npieces, sizeof(NcNeedle),
			compare_pieces);
	if (matcher->npieces > matcher->count)
		keep_rarest_pieces(matcher->pieces, matcher->npieces, matcher->count);
	matcher->automaton = nc_automaton_build(matcher->pieces, matcher->count);
	for (int i = 0; i < matcher->count; i++)
		nc_free(matcher->pieces[i].text.bytes);
	nc_free(matcher->pieces);
	return matcher;
}

/* True if a letter just before or after a piece would be in another word. */
static bool
is_word_edge_beside(NcName piece, bool before)
{
	char *text =
		nc_sprintf(before ? "x%.*s" : "%.*sx", piece.length, piece.bytes);
	NcLoose loose = nc_loose(nc_name_of_string(text));
	NcEdge edge = loose.edges[before ? 1 : loose.text.length - 1];

	nc_free(loose.text.bytes);
	nc_free(text);
	return edge == NC_WORD_EDGE;
}

/*
 * Appends the loose form of a wildcard, piece by piece.  Returns false if that
 * would match far more than was meant.
 *
 * A separator or a digit next to a star must remain the edge of a word, or
 * "*_bot" would match "robot".  We can enforce that only for a single piece.
 */
static bool
loosen_wildcard(NcName wildcard, NcBuffer *text, Pattern *pattern)
{
	NcName rest = wildcard;
	NcName piece;
	int npieces = 0;

	for (; next_piece(&rest, &piece); npieces++)
	{
		NcName loose = nc_loose(piece).text;

		if (piece.bytes != wildcard.bytes)
			nc_buffer_append_byte(text, '*');
		nc_buffer_append(text, loose);
		nc_free(loose.bytes);
		if (loose.length == 0)
			return false;

		if (piece.bytes != wildcard.bytes && is_word_edge_beside(piece, true))
			pattern->start_edge = NC_WORD_EDGE;
		if (rest.length > 0 && is_word_edge_beside(piece, false))
			pattern->end_edge = NC_WORD_EDGE;
	}
	if (wildcard.bytes[wildcard.length - 1] == '*')
		nc_buffer_append_byte(text, '*');
	return npieces == 1 ||
		   (npieces > 1 && pattern->start_edge != NC_WORD_EDGE &&
			pattern->end_edge != NC_WORD_EDGE);
}

/* Adds a wildcard's pieces, and then its pattern. */
static void
add_wildcard(NcMatcher *matcher, NcName wildcard, Pattern pattern)
{
	NcName rest = wildcard;
	NcName piece;
	int npieces = 0;

	for (; next_piece(&rest, &piece); npieces++)
	{
		add_piece(matcher, piece, piece.bytes == wildcard.bytes,
				  rest.length == 0);
		pattern.length = piece.length;
	}

	/* With nothing but stars, search for the start that every name has. */
	if (npieces == 0)
		add_piece(matcher, (NcName){"", 0}, true, false);
	if (npieces != 1)
		pattern.wildcard = nc_string_of(wildcard);
	matcher->patterns[matcher->count++] = pattern;
}

/*
 * Compiles a vector of NcWildcard, for loose names or for case-folded ones.
 * Their entries must outlast the result, which is NULL if nothing can match.
 */
NcWildcardList *
nc_wildcard_list_compile(NcVector wildcards, bool loosely)
{
	NcMatcher *matcher = begin_matcher(wildcards.length);
	NcBuffer loose = {0};

	for (int i = 0; i < wildcards.length; i++)
	{
		const NcWildcard *wildcard = wildcards.items[i];
		bool has_star = nc_has_wildcard(wildcard->pattern);
		Pattern pattern = {.entry = wildcard->entry,
						   .expires_at = wildcard->expires_at,
						   .has_exceptions = has_star,
						   .start_edge = NC_CHARACTER_EDGE,
						   .end_edge = NC_CHARACTER_EDGE};

		nc_host_check_interrupts();
		loose.length = 0;
		if (!loosely)
			add_wildcard(matcher, wildcard->pattern, pattern);
		else if (has_star &&
				 loosen_wildcard(wildcard->pattern, &loose, &pattern))
			add_wildcard(matcher, nc_buffer_finish(&loose), pattern);
	}
	nc_free(loose.bytes);
	return finish_matcher(matcher);
}

/* Compiles either the allowed words of a list or the blocked ones. */
static NcMatcher *
compile_words(NcVector words, bool allowed, bool loosely)
{
	NcMatcher *matcher = begin_matcher(words.length);

	for (int i = 0; i < words.length; i++)
	{
		const NcWord *word = words.items[i];
		NcEdge edge =
			word->kind == NC_WHOLE_WORD ? NC_WORD_EDGE : NC_CHARACTER_EDGE;
		NcName piece = nc_name_of_string(word->text);

		nc_host_check_interrupts();
		if ((word->kind == NC_ALLOWED_WORD) != allowed)
			continue;
		if (loosely)
			piece = nc_loose(piece).text;
		if (piece.length > 0)
		{
			add_piece(matcher, piece, false, false);
			matcher->patterns[matcher->count++] =
				(Pattern){.entry = word->text,
						  .expires_at = NC_NEVER_EXPIRES,
						  .has_exceptions = true,
						  .start_edge = edge,
						  .end_edge = edge,
						  .length = piece.length};
		}
		if (loosely)
			nc_free(piece.bytes);
	}
	return finish_matcher(matcher);
}

/* Compiles a vector of NcWord, whose texts must outlast the result. */
NcWords *
nc_words_compile(NcVector words)
{
	NcWords *result = nc_alloc(1, sizeof(NcWords));

	result->blocked = compile_words(words, false, true);
	result->allowed_loose = compile_words(words, true, true);
	result->allowed_folded = compile_words(words, true, false);
	return result;
}

/*
 * True if the name has a word edge at an offset where the allowed word found at
 * "start" has none.  "therapist" must not excuse "the_rapist".
 */
static bool
splits_word(NcLoose name, int offset, const Pattern *allowed, int start)
{
	NcLooseBuffer buffer;

	return name.edges != NULL && name.edges[offset] == NC_WORD_EDGE &&
		   nc_loose_in(nc_name_of_string(allowed->entry), &buffer)
				   .edges[offset - start] != NC_WORD_EDGE;
}

/* An NcFound, which stops at an allowed word that covers the current match. */
static bool
found_allowed(void *arg, int number, int end)
{
	const Search *search = arg;
	const Pattern *word = &search->matcher->patterns[number];
	int start = search->window + end - word->length;

	return start <= search->start && search->end <= start + word->length &&
		   !splits_word(search->name, search->start, word, start) &&
		   !splits_word(search->name, search->end, word, start);
}

/* True if the current match of a search lies inside an allowed word. */
static bool
is_excepted(Search search)
{
	NcName name = search.name.text;

	if (search.exceptions == NULL)
		return false;
	search.matcher = search.name.edges != NULL ?
						 search.exceptions->allowed_loose :
						 search.exceptions->allowed_folded;
	if (search.matcher == NULL ||
		search.end - search.start > search.matcher->longest)
		return false;

	search.window = NC_MAX(search.end - search.matcher->longest, 0);
	name.length = NC_MIN(search.start + search.matcher->longest, name.length);
	return nc_automaton_search(search.matcher->automaton,
							   nc_name_after(name, search.window),
							   found_allowed, &search);
}

/*
 * True if a match may start or end at this offset.  In UTF-8, equal bytes are
 * always whole characters; in EUC, only counting from the start can tell.
 */
static bool
is_at_edge(NcLoose name, int offset, NcEdge weakest)
{
	if (name.edges != NULL)
		return name.edges[offset] >= weakest;
	return nc_host_encoding() == NULL ||
		   nc_clip(name.text, offset).length == offset;
}

/* Returns the first or last offset of a piece that the name must contain. */
static int
find_piece(NcName name, NcName piece, bool first)
{
	int offset = first ? 0 : name.length - piece.length;

	while (memcmp(name.bytes + offset, piece.bytes, piece.length) != 0)
	{
		nc_allow_cancel(offset);
		offset += first ? 1 : -1;
	}
	return offset;
}

/*
 * Tries a wildcard in full, at most once in a search.  Sets the widest match,
 * since an allowed word that covers the widest covers all the others.
 */
static bool
matches_in_full(Pattern *pattern, Search *search)
{
	NcName name = search->name.text;
	NcName rest, piece, last;

	if (pattern->tried_in == search->matcher->searches)
		return false;
	pattern->tried_in = search->matcher->searches;
	rest = nc_name_of_string(pattern->wildcard);
	if (!nc_wildcard_matches(rest, name))
		return false;

	/* An empty piece is found at once, so "*" covers the whole name. */
	next_piece(&rest, &last);
	search->start = find_piece(name, last, true);
	while (next_piece(&rest, &piece))
		last = piece;
	search->end = find_piece(name, last, false) + last.length;
	return true;
}

/* Tests the edges around a pattern's only piece, and sets the match. */
static bool
matches_by_piece(const Pattern *pattern, Search *search, int end)
{
	search->end = NC_MIN(end, search->name.text.length);
	search->start = search->end - pattern->length;
	return is_at_edge(search->name, search->start, pattern->start_edge) &&
		   is_at_edge(search->name, search->end, pattern->end_edge);
}

/* An NcFound, which stops at a pattern that matches and is in force. */
static bool
found_piece(void *arg, int number, int end)
{
	Search *search = arg;
	Pattern *pattern = &search->matcher->patterns[number];

	if (!(pattern->wildcard != NULL ? matches_in_full(pattern, search) :
									  matches_by_piece(pattern, search, end)) ||
		(pattern->has_exceptions && is_excepted(*search)) ||
		(pattern->expires_at != NC_NEVER_EXPIRES &&
		 nc_host_now() >= pattern->expires_at))
		return false;
	search->found = pattern->entry;
	return true;
}

/*
 * Returns an unexpired entry that matches the name outside any allowed word, or
 * NULL.  "list" and "exceptions" may be NULL.
 */
const char *
nc_wildcard_list_match(NcWildcardList *list, NcLoose name,
					   const NcWords *exceptions)
{
	Search search = {.matcher = list, .name = name, .exceptions = exceptions};

	if (list == NULL)
		return NULL;
	list->searches++;
	nc_automaton_search(list->automaton, name.text, found_piece, &search);
	return search.found;
}

/* Returns a blocked word that the name has outside any allowed one, or NULL. */
const char *
nc_words_find_blocked(const NcWords *words, NcLoose name)
{
	return nc_wildcard_list_match(words->blocked, name, words);
}

/* Returns the texts of one kind of blocked word.  "words" may be NULL. */
NcVector
nc_words_blocked(const NcWords *words, NcWordKind kind)
{
	const NcMatcher *blocked = words != NULL ? words->blocked : NULL;
	NcVector texts = {0};

	for (int i = 0; blocked != NULL && i < blocked->count; i++)
	{
		const Pattern *word = &blocked->patterns[i];

		if ((word->start_edge == NC_WORD_EDGE) == (kind == NC_WHOLE_WORD))
			nc_vector_append(&texts, word->entry);
	}
	return texts;
}
