/*
 * automaton.c
 *		Finding any of many strings in a text, in one pass over it.
 *
 * This is Aho and Corasick's automaton, over bytes.  A state is a prefix of
 * some string, and states are numbered shortest first.  Most steps are among
 * the short ones, so those have a full table, which makes a step one load.  The
 * others list their children, which keeps a long list small.
 *
 * Each step must wait for the last, and in a long list many miss the CPU's
 * cache.  So a small Bloom filter of the strings' endings comes first.  Its
 * loads overlap, and it shows that most texts have no string at all.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "text/automaton.h"

#define MAX_TABLE_CELLS (128 * 1024)
#define MAX_FILTER_WORDS (1024 * 1024)
#define NO_STRING (-1)
#define ROOT 0

/* A string's ending has the most bytes of these that it can. */
static const int ending_lengths[] = {7, 5, 4, 3, 2, 1};

typedef struct State
{
	int first_child; /* children have consecutive numbers */
	int fallback;	 /* the longest proper suffix that is a state */
	int string;		 /* the first of those that end here, or NO_STRING */
	uint16 nchildren;
	uint8 class; /* of the byte that leads here */
} State;

struct NcAutomaton
{
	/* The filter has two bits in one of its words for each ending. */
	uint64 *filter;
	uint32 filter_mask; /* the number of words, less one */
	int nmasks;			/* one for each length of ending that occurs */
	uint64 ending_masks[lengthof(ending_lengths)];

	uint8 classes[256]; /* the bytes that are in no string share one */
	int nclasses;
	int nstates;
	int ntabled; /* the states that have a row in "table" */
	int *table;	 /* the next state, by state and class */
	State *states;
	int *next_string; /* for each string, another that ends where it does */
};

/* A string, with its place in the caller's array. */
typedef struct Sorted
{
	NcName text;
	int string;
} Sorted;

/* The sorted strings that start with a state's prefix. */
typedef struct Run
{
	int first;
	int end;
	int depth; /* the prefix's length */
} Run;

/* Returns the filter's word for an ending, and sets *bits to its bits there. */
static inline uint64 *
filter_word(const NcAutomaton *automaton, uint64 ending, uint64 *bits)
{
	uint64 hash = (ending ^ (ending >> 29)) * UINT64CONST(0x9E3779B97F4A7C15);

	*bits = (UINT64CONST(1) << (hash >> 58)) |
			(UINT64CONST(1) << ((hash >> 52) & 63));
	return &automaton->filter[(hash >> 30) & automaton->filter_mask];
}

static void
add_ending(NcAutomaton *automaton, NcName string)
{
	const int *length = ending_lengths;
	uint64 ending = 0;
	uint64 *word;
	uint64 bits;
	uint64 mask;

	while (*length > string.length)
		length++;
	for (int i = string.length - *length; i < string.length; i++)
		ending = (ending << BITS_PER_BYTE) | (uint8) string.bytes[i];
	word = filter_word(automaton, ending, &bits);
	*word |= bits;

	mask = (UINT64CONST(1) << (*length * BITS_PER_BYTE)) - 1;
	for (int i = 0; i < automaton->nmasks; i++)
	{
		if (automaton->ending_masks[i] == mask)
			return;
	}
	automaton->ending_masks[automaton->nmasks++] = mask;
}

/* Returns the text's byte that ends at an offset, or a zero byte around it. */
static inline uint8
byte_before(NcName text, int end)
{
	return end > 0 && end <= text.length ? text.bytes[end - 1] : 0;
}

/* Might some string end somewhere in the text? */
static bool
may_have_string(const NcAutomaton *automaton, NcName text)
{
	bool found = false;

	for (int i = 0; i < automaton->nmasks && !found; i++)
	{
		uint64 mask = automaton->ending_masks[i];
		uint64 ending = 0;

		for (int end = 1; end <= text.length + 1; end++)
		{
			const uint64 *word;
			uint64 bits;

			ending =
				((ending << BITS_PER_BYTE) | byte_before(text, end)) & mask;
			word = filter_word(automaton, ending, &bits);
			found |= (*word & bits) == bits;
		}
	}
	return found;
}

static inline int
step(const NcAutomaton *automaton, int from, uint8 class)
{
	while (from >= automaton->ntabled)
	{
		const State *state = &automaton->states[from];

		for (int i = 0; i < state->nchildren; i++)
		{
			if (automaton->states[state->first_child + i].class == class)
				return state->first_child + i;
		}
		from = state->fallback;
	}
	return automaton->table[from * automaton->nclasses + class];
}

static int
compare_sorted(const void *a, const void *b)
{
	return nc_name_compare(((const Sorted *) a)->text,
						   ((const Sorted *) b)->text);
}

/* Counts the distinct prefixes, and gives each byte that occurs a class. */
static int
survey_strings(NcAutomaton *automaton, const Sorted *sorted, int count)
{
	bool occurs[256] = {0};
	int prefixes = 1;

	for (int i = 0; i < count; i++)
	{
		NcName text = sorted[i].text;
		int shared = 0;

		while (i > 0 && shared < Min(text.length, sorted[i - 1].text.length) &&
			   text.bytes[shared] == sorted[i - 1].text.bytes[shared])
			shared++;
		prefixes += text.length - shared;
		for (int j = shared; j < text.length; j++)
			occurs[(uint8) text.bytes[j]] = true;
	}

	automaton->nclasses = memchr(occurs, false, sizeof(occurs)) != NULL;
	for (int byte = 0; byte < (int) lengthof(occurs); byte++)
		automaton->classes[byte] = occurs[byte] ? automaton->nclasses++ : 0;
	return prefixes;
}

/* Gives a state its strings, and makes its children.  Go in order of number. */
static void
expand_state(NcAutomaton *automaton, int number, const Sorted *sorted,
			 Run *runs)
{
	State *state = &automaton->states[number];
	Run run = runs[number];
	int i = run.first;

	state->string =
		number == ROOT ? NO_STRING : automaton->states[state->fallback].string;
	for (; i < run.end && sorted[i].text.length == run.depth; i++)
	{
		automaton->next_string[sorted[i].string] = state->string;
		state->string = sorted[i].string;
	}

	state->first_child = automaton->nstates;
	while (i < run.end)
	{
		char byte = sorted[i].text.bytes[run.depth];
		uint8 class = automaton->classes[(uint8) byte];
		int first = i;

		while (i < run.end && sorted[i].text.bytes[run.depth] == byte)
			i++;
		runs[automaton->nstates] = (Run){first, i, run.depth + 1};
		automaton->states[automaton->nstates++] =
			(State){.class = class,
					.fallback = number == ROOT ?
									ROOT :
									step(automaton, state->fallback, class)};
		state->nchildren++;
	}
}

/* Fills a state's row: that of its fallback, but for its own children. */
static void
fill_row(NcAutomaton *automaton, int number)
{
	const State *state = &automaton->states[number];
	Size width = automaton->nclasses;
	int *row = &automaton->table[number * width];

	if (number != ROOT)
		memcpy(row, &automaton->table[state->fallback * width],
			   width * sizeof(int));
	for (int i = 0; i < state->nchildren; i++)
		row[automaton->states[state->first_child + i].class] =
			state->first_child + i;
}

/* Builds an automaton, which does not keep the strings.  None may be empty. */
NcAutomaton *
nc_automaton_build(const NcName *strings, int count)
{
	NcAutomaton *automaton = palloc0(sizeof(NcAutomaton));
	Sorted *sorted = palloc(count * sizeof(Sorted));
	Run *runs;
	int nstates;

	automaton->filter_mask =
		pg_nextpower2_32(Min(Max(count, 64), MAX_FILTER_WORDS)) - 1;
	automaton->filter = palloc0((automaton->filter_mask + 1) * sizeof(uint64));
	for (int i = 0; i < count; i++)
	{
		add_ending(automaton, strings[i]);
		sorted[i] = (Sorted){strings[i], i};
	}
	qsort(sorted, count, sizeof(Sorted), compare_sorted);
	nstates = survey_strings(automaton, sorted, count);

	automaton->ntabled = Min(nstates, MAX_TABLE_CELLS / automaton->nclasses);
	automaton->table =
		palloc0(sizeof(int) * automaton->ntabled * automaton->nclasses);
	automaton->next_string = palloc(count * sizeof(int));
	automaton->states =
		palloc_extended(nstates * sizeof(State), MCXT_ALLOC_HUGE);
	runs = palloc_extended(nstates * sizeof(Run), MCXT_ALLOC_HUGE);

	automaton->states[automaton->nstates++] = (State){0};
	runs[ROOT] = (Run){0, count, 0};
	for (int number = 0; number < nstates; number++)
	{
		CHECK_FOR_INTERRUPTS();
		expand_state(automaton, number, sorted, runs);
		if (number < automaton->ntabled)
			fill_row(automaton, number);
	}
	pfree(runs);
	pfree(sorted);
	return automaton;
}

/*
 * Reports every occurrence of every string, until "found" stops it; then it
 * returns true.  The zero byte after the text ends at its length plus one.
 */
bool
nc_automaton_search(const NcAutomaton *automaton, NcName text, NcFound found,
					void *arg)
{
	int state = ROOT;

	if (!may_have_string(automaton, text))
		return false;

	for (int end = 0; end <= text.length + 1; end++)
	{
		state =
			step(automaton, state, automaton->classes[byte_before(text, end)]);
		for (int string = automaton->states[state].string; string != NO_STRING;
			 string = automaton->next_string[string])
		{
			CHECK_FOR_INTERRUPTS();
			if (found(arg, string, end))
				return true;
		}
	}
	return false;
}
