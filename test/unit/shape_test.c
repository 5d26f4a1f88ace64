/*
 * shape_test.c
 *		Sizing keeps its promises over the whole range of parameters.
 */
#include <math.h>

#include "core/filter.h"
#include "unit.h"

static double
textbook_bits(uint64_t keys, double rate)
{
	return (double) keys * -log(rate) / (M_LN2 * M_LN2);
}

static bool
is_valid(NcShape shape)
{
	return shape.blocks >= 1 && shape.block_shift >= NC_MIN_BLOCK_SHIFT &&
		   shape.block_shift <= NC_MAX_BLOCK_SHIFT && shape.probes >= 1 &&
		   shape.probes <= NC_MAX_PROBES;
}

/* Evenly spread over the orders of magnitude from low to high. */
static double
random_between(uint64_t n, double low, double high)
{
	return low * pow(high / low, (double) (nth_hash(n) >> 11) / 0x1p53);
}

/* Filters from different releases merge only while these stay as they are. */
static void
test_pinned_shapes(void)
{
	static const struct
	{
		uint64_t capacity;
		double rate;
		NcShape shape;
	} pinned[] = {{1, 0.5, {1, 9, 1}},
				  {1000, 0.01, {20, 9, 5}},
				  {1000000, 0.01, {19374, 9, 6}},
				  {1000000, 0.001, {7166, 11, 10}},
				  {1000000, 0.0001, {9717, 11, 13}},
				  {NC_MAX_CAPACITY, NC_MIN_RATE, {2701155451, 14, 29}}};

	for (size_t i = 0; i < LENGTH(pinned); i++)
		check(nc_shape_equal(nc_shape_for(pinned[i].capacity, pinned[i].rate),
							 pinned[i].shape),
			  "the shape for %" PRIu64 " at %g", pinned[i].capacity,
			  pinned[i].rate);
	check(nc_shape_bytes(nc_shape_for(1000000000, 0.01)) <= 1250000000,
		  "a billion keys at 1%% take at most 1.25 GB");
}

static void
test_shape_for(void)
{
	bool valid = true, accurate = true, compact = true, inverse = true;

	for (uint64_t i = 0; i < 1000; i++)
	{
		uint64_t keys = (uint64_t) random_between(2 * i, 1, NC_MAX_CAPACITY);
		double rate = random_between(2 * i + 1, NC_MIN_RATE, NC_MAX_RATE);
		NcShape shape = nc_shape_for(keys, rate);
		uint64_t capacity = nc_shape_capacity(shape, rate);
		uint64_t bytes = nc_shape_bytes(shape) - nc_shape_block_bytes(shape);

		valid &= is_valid(shape);
		accurate &= nc_shape_rate(shape, keys) <= rate;
		compact &= 8 * (double) bytes <= 1.04 * textbook_bits(keys, rate);
		inverse &= capacity >= keys && nc_shape_rate(shape, capacity) <= rate &&
				   nc_shape_rate(shape, capacity + 1) > rate;
	}
	check(valid, "every shape is within the format's bounds");
	check(accurate, "every shape keeps its rate at capacity");
	check(compact, "every shape is within 4%% and a block of the textbook");
	check(inverse, "capacity is the last count that keeps the rate");
}

static void
test_shape_within(void)
{
	bool fits = true, good = true;

	for (uint64_t i = 0; i < 1000; i++)
	{
		uint64_t bytes = (uint64_t) random_between(2 * i, 1024, 1e11);
		uint64_t keys =
			(uint64_t) ((double) bytes * random_between(2 * i + 1, 1e-4, 1e6));
		NcShape shape = nc_shape_within(bytes, keys);
		double rate = nc_shape_rate(shape, keys);

		fits &= is_valid(shape) && nc_shape_bytes(shape) <= bytes &&
				rate >= 0 && rate <= 1;
		if (nc_rate_is_valid(rate) && bytes > 100000)
			good &= 8 * (double) bytes <= 1.05 * textbook_bits(keys, rate) ||
					rate < 2 * NC_MIN_RATE;
	}
	check(fits, "a shape fits its budget, from empty to hopelessly overfull");
	check(good, "and makes good use of it");
}

static void
test_rate(double target)
{
	NcShape shape = nc_shape_for(100000, target);
	double previous = nc_shape_rate(shape, 0);
	bool rising = previous == 0;

	for (uint64_t keys = 1; keys < UINT64_MAX / 2; keys += keys / 2 + 1)
	{
		double rate = nc_shape_rate(shape, keys);

		rising &= rate >= previous - 1e-12 && rate <= 1 + 1e-12;
		previous = rate;
	}
	check(rising && previous == 1, "a filter for %g goes from 0 up to 1",
		  target);
	check(fabs(nc_shape_rate(shape, nc_shape_capacity(shape, 0.99)) - 0.99) <
			  1e-4,
		  "and has a capacity at 99%%");
}

int
main(void)
{
	test_pinned_shapes();
	test_shape_for();
	test_shape_within();
	test_rate(NC_MAX_RATE);
	test_rate(0.01);
	test_rate(NC_MIN_RATE);
	return done_testing();
}
