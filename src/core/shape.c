/*
 * shape.c
 *		Sizing of blocked Bloom filters.
 *
 * Keeping a key's bits in one block saves cache misses but costs accuracy,
 * because some blocks get more keys than others.  The loss is greater at lower
 * rates, and smaller with larger blocks.  So we take the smallest block size
 * that keeps the filter close to the size of an unblocked filter.
 *
 * We assume that keys have distinct hashes.  Hash collisions add keys / 2^64 to
 * the rate, whatever the shape.
 */
#include "core/filter.h"

#include <math.h>

#define LN2 0.693147180559945309417

/*
 * How much larger than the textbook's unblocked filter we allow a filter to be.
 */
#define ALLOWANCE 1.04

/* A term this small, relative to its sum, ends the summation. */
#define NEGLIGIBLE 1e-10

/*
 * We take the rate to be 1 once keys * probes exceeds this many times the
 * number of bits.
 */
#define SATURATED 30

static double
block_bits(NcShape shape)
{
	return (double) (UINT64_C(1) << shape.block_shift);
}

static double
total_bits(NcShape shape)
{
	return (double) shape.blocks * block_bits(shape);
}

/*
 * Returns the false positive rate of one block that holds "keys" keys.  That is
 * the mean of fill^probes, where "fill" is the fraction of bits set.  The usual
 * formula uses (mean fill)^probes, which is 1% too low for a block of one cache
 * line, so we correct it by the variance of the fill.
 */
static double
block_rate(NcShape shape, uint64_t keys)
{
	double bits = block_bits(shape);
	double probes = shape.probes;
	double throws = (double) keys * probes;
	double clear, both_clear, fill, variance;

	if (keys == 0)
		return 0;
	clear = exp(throws * log1p(-1 / bits));
	both_clear = exp(throws * log1p(-2 / bits));
	fill = 1 - clear;
	variance = both_clear - clear * clear + (clear - both_clear) / bits;
	return fmin(1, pow(fill, probes) * (1 + probes * (probes - 1) / 2 *
												variance / (fill * fill)));
}

/*
 * Averages block_rate() over the number of keys in a block, which has a
 * binomial distribution.  The usual Poisson approximation overstates the spread
 * in a filter of few blocks.  We give the likeliest number a weight of 1, and
 * derive each other weight from its neighbour's, so no factorial is needed.
 */
double
nc_shape_rate(NcShape shape, uint64_t keys)
{
	double others = (double) (shape.blocks - 1);
	uint64_t likeliest = keys / shape.blocks;
	double weight = 1;
	double weights = 1;
	double sum = block_rate(shape, likeliest);

	if (shape.blocks == 1)
		return sum;
	if ((double) keys * shape.probes > SATURATED * total_bits(shape))
		return 1;

	for (uint64_t load = likeliest; load > 0 && weight > NEGLIGIBLE; load--)
	{
		weight *= (double) load * others / (double) (keys - load + 1);
		weights += weight;
		sum += weight * block_rate(shape, load - 1);
	}

	/* Crowded blocks are rare, but at low rates cause most false positives. */
	weight = 1;
	for (uint64_t load = likeliest; load < keys; load++)
	{
		double term;

		weight *= (double) (keys - load) / ((double) (load + 1) * others);
		term = weight * block_rate(shape, load + 1);
		weights += weight;
		sum += term;
		if (term <= NEGLIGIBLE * sum)
			break;
	}
	return sum / weights;
}

/*
 * Sets shape->probes, the number of bits set for each key, and returns the
 * false positive rate.  We start from the standard optimum, ln(2) * bits /
 * keys; a blocked filter's optimum is no higher.  Fewer probes are faster, so
 * we reduce them while the rate gets no worse or stays within "enough".
 */
static double
choose_probes(NcShape *shape, uint64_t keys, double enough)
{
	double textbook = ceil(LN2 * total_bits(*shape) / (double) keys);
	double rate;

	shape->probes = (uint32_t) fmin(textbook, NC_MAX_PROBES);
	rate = nc_shape_rate(*shape, keys);
	while (shape->probes > 1)
	{
		NcShape fewer = {shape->blocks, shape->block_shift, shape->probes - 1};
		double fewer_rate = nc_shape_rate(fewer, keys);

		if (fewer_rate > fmax(rate, enough))
			break;
		*shape = fewer;
		rate = fewer_rate;
	}
	return rate;
}

/*
 * Reduces the number of blocks as far as the rate allows.  Filters can be
 * merged only if they have the same shape, so all machines should get the same
 * result.  We therefore stop the search at a precision of 1 in 4,096, before
 * rounding differences between maths libraries matter.
 */
static NcShape
trim_blocks(NcShape shape, uint64_t keys, double rate)
{
	uint64_t too_few = shape.blocks - shape.blocks / 8 - 1;

	while (shape.blocks - too_few > 1 + shape.blocks / 4096)
	{
		NcShape middle = shape;

		middle.blocks = too_few + (shape.blocks - too_few) / 2;
		if (nc_shape_rate(middle, keys) <= rate)
			shape = middle;
		else
			too_few = middle.blocks;
	}
	return shape;
}

NcShape
nc_shape_for(uint64_t capacity, double rate)
{
	double bits = ALLOWANCE * (double) capacity * -log(rate) / (LN2 * LN2);
	NcShape shape = {.block_shift = NC_MIN_BLOCK_SHIFT};

	for (;;)
	{
		shape.blocks = (uint64_t) ceil(bits / block_bits(shape));
		if (choose_probes(&shape, capacity, 0) <= rate)
			break;
		if (shape.block_shift < NC_MAX_BLOCK_SHIFT)
			shape.block_shift++;
		else
			bits *= ALLOWANCE;
	}
	shape = trim_blocks(shape, capacity, rate);
	choose_probes(&shape, capacity, rate);
	return shape;
}

NcShape
nc_shape_within(uint64_t bytes, uint64_t keys)
{
	NcShape shape = {.block_shift = NC_MIN_BLOCK_SHIFT};
	NcShape best = shape;
	double best_rate = INFINITY;
	double allowed;

	if (keys == 0)
		keys = 1;
	allowed = exp(-LN2 * LN2 * 8 * (double) bytes / ALLOWANCE / (double) keys);

	/*
	 * At a rate above one half, a single probe is best, and small blocks lose
	 * nothing.
	 */
	allowed = allowed > NC_MAX_RATE ? 1 : fmax(allowed, NC_MIN_RATE);

	for (; shape.block_shift <= NC_MAX_BLOCK_SHIFT; shape.block_shift++)
	{
		double rate;

		shape.blocks = bytes / nc_shape_block_bytes(shape);
		if (shape.blocks == 0)
			break;
		rate = choose_probes(&shape, keys, 0);
		if (rate < best_rate)
		{
			best = shape;
			best_rate = rate;
		}
		if (rate <= allowed)
			break;
	}
	return best;
}

uint64_t
nc_shape_capacity(NcShape shape, double rate)
{
	uint64_t keys = 0;
	uint64_t too_many = nc_shape_bytes(shape);

	while (nc_shape_rate(shape, too_many) <= rate)
	{
		keys = too_many;
		too_many *= 2;
	}
	while (too_many - keys > 1)
	{
		uint64_t middle = keys + (too_many - keys) / 2;

		if (nc_shape_rate(shape, middle) <= rate)
			keys = middle;
		else
			too_many = middle;
	}
	return keys;
}

double
nc_shape_keys(NcShape shape, uint64_t bits_set)
{
	/* The chance that one key sets a given bit. */
	double hit = -expm1(shape.probes * log1p(-1 / block_bits(shape))) /
				 (double) shape.blocks;

	return log1p(-(double) bits_set / total_bits(shape)) / log1p(-hit);
}
