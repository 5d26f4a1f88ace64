/*
 * words.c
 *		Finding blocked words in a name, and the allowed words that excuse them.
 *
 * A name that has no blocked word costs one pass of one automaton.  The allowed
 * words are looked for only around a match.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "text/automaton.h"
#include "text/words.h"

/* A word that an automaton looks for. */
typedef struct Sought
{
	const char *text; /* as it was listed */
	int length;		  /* of the form that is looked for */
	NcWordKind kind;
} Sought;

/* Some words, in one form. */
typedef struct Finder
{
	NcAutomaton *automaton; /* NULL if there are none */
	Sought *words;
	int count;
	int longest;
} Finder;

struct NcWords
{
	Finder blocked; /* loose */
	Finder allowed_loosely;
	Finder allowed_as_folded;
};

/* The state of a search for a blocked word. */
typedef struct BlockedSearch
{
	const NcWords *words;
	NcLoose name;
	const char *found;
} BlockedSearch;

/* The state of a search for an allowed word around a match. */
typedef struct AllowedSearch
{
	const Finder *finder;
	NcLoose name;
	NcSpan match;
	int offset; /* in the name, of the part that is searched */
} AllowedSearch;

/* Compiles the allowed words of a list, or else the others. */
static Finder
compile_finder(List *words, bool allowed, bool loosely)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck words", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	NcName *forms = palloc(list_length(words) * sizeof(NcName));
	Sought *sought = palloc(list_length(words) * sizeof(Sought));
	Finder finder = {0};
	int count = 0;
	ListCell *cell;

	foreach(cell, words)
	{
		const NcWord *word = lfirst(cell);
		NcName form = nc_name_of_string(word->text);

		CHECK_FOR_INTERRUPTS();
		if ((word->kind == NC_ALLOWED_WORD) != allowed)
			continue;
		forms[count] = loosely ? nc_loose(form).text : form;
		sought[count] = (Sought){word->text, forms[count].length, word->kind};
		finder.longest = Max(finder.longest, forms[count].length);
		count += forms[count].length > 0;
	}

	MemoryContextSwitchTo(caller);
	if (count > 0)
	{
		finder.count = count;
		finder.automaton = nc_automaton_build(forms, count);
		finder.words = memcpy(palloc(count * sizeof(Sought)), sought,
							  count * sizeof(Sought));
	}
	MemoryContextDelete(scratch);
	return finder;
}

/* Compiles a list of NcWord, whose texts must last as long as the result. */
NcWords *
nc_words_compile(List *words)
{
	NcWords *result = palloc(sizeof(NcWords));

	result->blocked = compile_finder(words, false, true);
	result->allowed_loosely = compile_finder(words, true, true);
	result->allowed_as_folded = compile_finder(words, true, false);
	return result;
}

/*
 * Does a word of the name start or end at this offset, where the allowed word
 * that starts at "start" runs on?  "therapist" must not excuse "the_rapist".
 */
static bool
splits_word(NcLoose name, int offset, const Sought *allowed, int start)
{
	NcLooseBuffer buffer;

	return name.edges != NULL && nc_loose_is_word_edge(name, offset) &&
		   !nc_loose_is_word_edge(
			   nc_loose_in(nc_name_of_string(allowed->text), &buffer),
			   offset - start);
}

static bool
found_allowed(void *arg, int string, int end)
{
	const AllowedSearch *search = arg;
	const Sought *word = &search->finder->words[string];
	int start = search->offset + end - word->length;

	return start <= search->match.start &&
		   search->match.end <= start + word->length &&
		   !splits_word(search->name, search->match.start, word, start) &&
		   !splits_word(search->name, search->match.end, word, start);
}

/* Does a match lie inside an allowed word? */
bool
nc_words_allow(const NcWords *words, NcLoose name, NcSpan match)
{
	AllowedSearch search = {NULL, name, match};
	int end;

	if (words == NULL)
		return false;
	search.finder = name.edges != NULL ? &words->allowed_loosely :
										 &words->allowed_as_folded;
	if (search.finder->automaton == NULL ||
		match.end - match.start > search.finder->longest)
		return false;

	search.offset = Max(match.end - search.finder->longest, 0);
	end = Min(match.start + search.finder->longest, name.text.length);
	return nc_automaton_search(
		search.finder->automaton,
		(NcName){name.text.bytes + search.offset, end - search.offset},
		found_allowed, &search);
}

static bool
found_blocked(void *arg, int string, int end)
{
	BlockedSearch *search = arg;
	const Sought *word = &search->words->blocked.words[string];
	NcSpan match = {end - word->length, end};
	NcEdge needed =
		word->kind == NC_WHOLE_WORD ? NC_WORD_EDGE : NC_CHARACTER_EDGE;

	if (Min(search->name.edges[match.start], search->name.edges[end]) <
			needed ||
		nc_words_allow(search->words, search->name, match))
		return false;
	search->found = word->text;
	return true;
}

/* Returns a blocked word that the name has outside any allowed one, or NULL. */
const char *
nc_words_find_blocked(const NcWords *words, NcLoose name)
{
	BlockedSearch search = {words, name};

	if (words->blocked.automaton != NULL)
		nc_automaton_search(words->blocked.automaton, name.text, found_blocked,
							&search);
	return search.found;
}

/* Returns a new list of the texts of one kind of blocked word. */
List *
nc_words_blocked(const NcWords *words, NcWordKind kind)
{
	List *texts = NIL;

	for (int i = 0; words != NULL && i < words->blocked.count; i++)
	{
		if (words->blocked.words[i].kind == kind)
			texts = lappend(texts, (char *) words->blocked.words[i].text);
	}
	return texts;
}
