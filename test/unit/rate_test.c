/*
 * rate_test.c
 *		Measured rates and estimates, on sequential and on real names.
 */
#include <math.h>

#include "unit.h"

#define MAX_WORDS 200000

typedef uint64_t (*Names)(uint64_t n);

static char words[MAX_WORDS][32];
static uint64_t word_count;

static void
load_words(void)
{
	const char *path = getenv("WORDS");
	FILE *file;

	if (path == NULL || *path == '\0')
		path = "/usr/share/dict/american-english";
	file = fopen(path, "r");
	if (file == NULL)
		bail_out(path);
	while (word_count < MAX_WORDS &&
		   fscanf(file, "%31s", words[word_count]) == 1)
		word_count++;
	if (fclose(file) != 0 || word_count == 0)
		bail_out(path);
}

/* A different pair of words for each n. */
static uint64_t
real_name(uint64_t n)
{
	const char *first = words[n % word_count];
	const char *second =
		words[(n / word_count + n % word_count * 7919) % word_count];
	char name[64];
	char *end = stpcpy(stpcpy(stpcpy(name, first), "."), second);

	return nc_hash(name, end - name);
}

static uint64_t
sequential_name(uint64_t n)
{
	char name[32];

	return nc_hash(name, snprintf(name, sizeof(name), "user%" PRIu64, n));
}

typedef struct Trial
{
	uint64_t misses;
	double rate;		 /* measured on free names */
	double counted_rate; /* as the bits imply */
	double worst_count;	 /* the largest relative error of the estimate */
} Trial;

/* Small filters vary a lot, so this averages over as many as it takes. */
static Trial
run_trial(Names names, NcShape shape, uint64_t keys, uint64_t probes)
{
	uint64_t filters = keys > 200000 ? 1 : 200000 / keys;
	NcFilter filter = new_filter(shape);
	uint64_t next = 0, maybes = 0;
	Trial trial = {0};

	for (uint64_t f = 0; f < filters; f++)
	{
		NcBitCount count;

		memset(filter.data, 0, nc_shape_bytes(shape));
		for (uint64_t i = 0; i < keys; i++)
			nc_filter_add(&filter, names(next + i));
		for (uint64_t i = 0; i < keys; i++)
			trial.misses += !nc_filter_contains(&filter, names(next++));
		for (uint64_t i = 0; i < probes / filters; i++)
			maybes += nc_filter_contains(&filter, names(next++));

		count = nc_filter_count_bits(&filter);
		trial.counted_rate += count.rate / (double) filters;
		trial.worst_count =
			fmax(trial.worst_count, fabs(count.keys / (double) keys - 1));
	}
	trial.rate = (double) maybes / (double) probes;
	free_filter(filter);
	return trial;
}

/* Within four standard deviations of sampling, and 2% for the filter's luck. */
static bool
agrees(double measured, double expected, uint64_t probes)
{
	return fabs(measured - expected) <=
		   4 * sqrt(expected / (double) probes) + 0.02 * expected;
}

static void
test_target(const char *kind, Names names, uint64_t capacity, double target)
{
	uint64_t probes = target < 0.01 ? 2000000 : 400000;
	NcShape shape = nc_shape_for(capacity, target);
	double expected = nc_shape_rate(shape, capacity);
	Trial trial = run_trial(names, shape, capacity, probes);

	/* Whole blocks leave a tiny filter with room to spare. */
	bool on_target =
		expected <= target && (capacity < 10000 || expected > 0.99 * target);

	check(trial.misses == 0 && on_target &&
			  agrees(trial.rate, expected, probes) &&
			  fabs(trial.counted_rate / expected - 1) < 0.05,
		  "%" PRIu64
		  " %s names at %g: expected %.3g, measured %.3g, count %.3g",
		  capacity, kind, target, expected, trial.rate, trial.counted_rate);
}

static void
test_default_rate(void)
{
	NcShape shape = nc_shape_for(1000000, 0.01);
	Trial trial = run_trial(real_name, shape, 1000000, 1000000);

	check(8 * nc_shape_bytes(shape) <= 10000000,
		  "at most 10 bits a name at 1%%");
	check(trial.misses == 0, "none of a million real names is missed");
	check(trial.rate <= 0.0105, "%.4f%% of a million free names are maybes",
		  100 * trial.rate);
}

static void
test_estimates(double target)
{
	NcShape shape = nc_shape_for(20000, target);
	Trial overfull = run_trial(real_name, shape, 80000, 400000);
	double worst = 0;

	for (uint64_t keys = 200; keys <= 20000; keys *= 10)
		worst = fmax(worst, run_trial(real_name, shape, keys, 1).worst_count);
	check(worst <= 0.02, "counts at %g are off by at most %.2f%%", target,
		  100 * worst);
	check(agrees(overfull.rate, overfull.counted_rate, 400000) &&
			  agrees(overfull.rate, nc_shape_rate(shape, 80000), 400000),
		  "four times overfull, the rate of %.3g is foreseen and reported",
		  overfull.rate);
}

int
main(void)
{
	static const double targets[] = {0.1, 0.01, 0.001, 0.0001};
	static const uint64_t capacities[] = {1, 10, 100, 300000};

	load_words();
	test_default_rate();
	for (size_t t = 0; t < LENGTH(targets); t++)
	{
		for (size_t c = 0; c < LENGTH(capacities); c++)
		{
			test_target("sequential", sequential_name, capacities[c],
						targets[t]);
			test_target("real", real_name, capacities[c], targets[t]);
		}
		test_estimates(targets[t]);
	}
	return done_testing();
}
