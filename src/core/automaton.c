/*
 * automaton.c
 *		Finding any of many strings in a text, in one pass over it.
 *
 * This is the Aho-Corasick automaton, over bytes.  A state is a prefix of some
 * string, and states are numbered shortest first.  Most transitions start from
 * short prefixes, so those states have a full table row, which makes a
 * transition one load.  The others only list their children, to save memory.
 *
 * Each transition depends on the previous one, so with many strings the CPU's
 * cache misses add up.  A large automaton therefore has a prefilter: a Bloom
 * filter of the strings' last bytes, whose loads overlap, and which rules out
 * most texts.  It halves the time for 10,000 strings, and gains nothing for
 * 2,000.
 */
#include "core/lists.h"

#define MAX_TABLE_CELLS (128 * 1024)
#define MIN_FILTERED_STRINGS 1024
#define MAX_FILTER_WORDS (1024 * 1024)
#define NO_STRING (-1)
#define ROOT 0

/* The prefilter takes a string's last N bytes, for the largest N that fits. */
static const int ending_lengths[] = {7, 5, 4, 3, 2, 1};

typedef struct State
{
	int first_child; /* children have consecutive numbers */
	int fallback;	 /* the longest proper suffix that is a state */
	int string;		 /* the first of those that end here, or NO_STRING */
	uint16_t nchildren;
	uint8_t class; /* of the byte that leads here */
} State;

struct NcAutomaton
{
	/* The prefilter, or NULL.  Each ending sets two bits in one word. */
	uint64_t *filter;
	uint32_t filter_mask; /* the number of words, less one */
	int nmasks;			  /* one for each length of ending that occurs */
	uint64_t ending_masks[NC_LENGTHOF(ending_lengths)];

	uint8_t classes[256]; /* the bytes that are in no string share one */
	int nclasses;
	int nstates;
	int ntabled; /* the states that have a row in "table" */
	int *table;	 /* the next state, by state and class */
	State *states;
	int *next_string; /* for each string, another that ends where it does */
};

/* The sorted strings that start with a state's prefix. */
typedef struct Run
{
	int first;
	int end;
	int depth; /* the prefix's length */
} Run;

/* Returns the filter's word for an ending, and sets *bits to its bits there. */
static inline uint64_t *
filter_word(const NcAutomaton *automaton, uint64_t ending, uint64_t *bits)
{
	uint64_t hash = (ending ^ (ending >> 29)) * UINT64_C(0x9E3779B97F4A7C15);

	*bits =
		(UINT64_C(1) << (hash >> 58)) | (UINT64_C(1) << ((hash >> 52) & 63));
	return &automaton->filter[(hash >> 30) & automaton->filter_mask];
}

static void
add_ending(NcAutomaton *automaton, NcName string)
{
	const int *length = ending_lengths;
	uint64_t ending = 0;
	uint64_t *word;
	uint64_t bits;
	uint64_t mask;

	while (*length > string.length)
		length++;
	for (int i = string.length - *length; i < string.length; i++)
		ending = (ending << 8) | (uint8_t) string.bytes[i];
	word = filter_word(automaton, ending, &bits);
	*word |= bits;

	mask = (UINT64_C(1) << (*length * 8)) - 1;
	for (int i = 0; i < automaton->nmasks; i++)
	{
		if (automaton->ending_masks[i] == mask)
			return;
	}
	automaton->ending_masks[automaton->nmasks++] = mask;
}

static void
build_prefilter(NcAutomaton *automaton, const NcNeedle *strings, int count)
{
	int words = MIN_FILTERED_STRINGS;

	while (words < count && words < MAX_FILTER_WORDS)
		words *= 2;
	automaton->filter_mask = words - 1;
	automaton->filter = nc_alloc(words, sizeof(uint64_t));
	for (int i = 0; i < count; i++)
		add_ending(automaton, strings[i].text);
}

/* Returns the text's byte that ends at an offset, or a zero byte around it. */
static inline uint8_t
byte_before(NcName text, int end)
{
	return end > 0 && end <= text.length ? text.bytes[end - 1] : 0;
}

/* False if the prefilter shows that the text contains none of the strings. */
static bool
may_have_string(const NcAutomaton *automaton, NcName text)
{
	bool found = false;

	for (int i = 0; i < automaton->nmasks && !found; i++)
	{
		uint64_t mask = automaton->ending_masks[i];
		uint64_t ending = 0;

		for (int end = 1; end <= text.length + 1; end++)
		{
			const uint64_t *word;
			uint64_t bits;

			ending = ((ending << 8) | byte_before(text, end)) & mask;
			word = filter_word(automaton, ending, &bits);
			found |= (*word & bits) == bits;
		}
	}
	return found;
}

/* Returns the state that follows "from" on a byte of this class. */
static inline int
step(const NcAutomaton *automaton, int from, uint8_t class)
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

/* Counts the distinct prefixes, and gives each byte that occurs a class. */
static int
survey_strings(NcAutomaton *automaton, const NcNeedle *sorted, int count)
{
	bool occurs[256] = {0};
	int prefixes = 1;

	for (int i = 0; i < count; i++)
	{
		NcName text = sorted[i].text;
		int shared = 0;

		while (i > 0 &&
			   shared < NC_MIN(text.length, sorted[i - 1].text.length) &&
			   text.bytes[shared] == sorted[i - 1].text.bytes[shared])
			shared++;
		prefixes += text.length - shared;
		for (int j = shared; j < text.length; j++)
			occurs[(uint8_t) text.bytes[j]] = true;
	}

	automaton->nclasses = memchr(occurs, false, sizeof(occurs)) != NULL;
	for (int byte = 0; byte < NC_LENGTHOF(occurs); byte++)
		automaton->classes[byte] = occurs[byte] ? automaton->nclasses++ : 0;
	return prefixes;
}

/*
 * Records the strings that end at a state, and creates its children.  States
 * must be expanded in order, since this relies on all shorter ones.
 */
static void
expand_state(NcAutomaton *automaton, int number, const NcNeedle *sorted,
			 Run *runs)
{
	State *state = &automaton->states[number];
	Run run = runs[number];
	int i = run.first;

	state->string =
		number == ROOT ? NO_STRING : automaton->states[state->fallback].string;
	for (; i < run.end && sorted[i].text.length == run.depth; i++)
	{
		automaton->next_string[sorted[i].number] = state->string;
		state->string = sorted[i].number;
	}

	state->first_child = automaton->nstates;
	while (i < run.end)
	{
		char byte = sorted[i].text.bytes[run.depth];
		uint8_t class = automaton->classes[(uint8_t) byte];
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

/* Fills a state's table row: its fallback's row, plus its own children. */
static void
fill_row(NcAutomaton *automaton, int number)
{
	const State *state = &automaton->states[number];
	size_t width = automaton->nclasses;
	int *row = &automaton->table[number * width];

	if (number != ROOT)
		memcpy(row, &automaton->table[state->fallback * width],
			   width * sizeof(int));
	for (int i = 0; i < state->nchildren; i++)
		row[automaton->states[state->first_child + i].class] =
			state->first_child + i;
}

/*
 * Builds an automaton, which keeps no pointer to the strings.  They must be
 * sorted by nc_name_compare(), not empty, and numbered from 0 to count - 1.
 */
NcAutomaton *
nc_automaton_build(const NcNeedle *sorted, int count)
{
	NcAutomaton *automaton = nc_alloc(1, sizeof(NcAutomaton));
	int nstates = survey_strings(automaton, sorted, count);
	Run *runs = nc_alloc(nstates, sizeof(Run));

	if (count >= MIN_FILTERED_STRINGS)
		build_prefilter(automaton, sorted, count);
	automaton->ntabled = NC_MIN(nstates, MAX_TABLE_CELLS / automaton->nclasses);
	automaton->table =
		nc_alloc(automaton->ntabled, automaton->nclasses * sizeof(int));
	automaton->next_string = nc_alloc(count, sizeof(int));
	automaton->states = nc_alloc(nstates, sizeof(State));

	automaton->states[automaton->nstates++] = (State){0};
	runs[ROOT] = (Run){0, count, 0};
	for (int number = 0; number < nstates; number++)
	{
		nc_allow_cancel(number);
		expand_state(automaton, number, sorted, runs);
		if (number < automaton->ntabled)
			fill_row(automaton, number);
	}
	nc_free(runs);
	return automaton;
}

/*
 * Calls "found" for every occurrence of every string, until it returns true,
 * and returns whether it did.
 *
 * The text is read as if it had a zero byte at each end, so a zero byte anchors
 * a string there.  The last one ends at the text's length plus one.
 */
bool
nc_automaton_search(const NcAutomaton *automaton, NcName text, NcFound found,
					void *arg)
{
	int state = ROOT;

	if (automaton->filter != NULL && !may_have_string(automaton, text))
		return false;

	for (int end = 0; end <= text.length + 1; end++)
	{
		state =
			step(automaton, state, automaton->classes[byte_before(text, end)]);
		for (int string = automaton->states[state].string; string != NO_STRING;
			 string = automaton->next_string[string])
		{
			nc_host_check_interrupts();
			if (found(arg, string, end))
				return true;
		}
	}
	return false;
}
