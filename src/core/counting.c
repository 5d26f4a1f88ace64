/*
 * counting.c
 *		Saturating counters.  This is the only code that removes a key from a
 *		filter.
 *
 * A counter must never fall below the number of live keys that use it.  A
 * counter that has reached its maximum has lost count, so it never decreases
 * again.
 *
 * Counter p is in byte p / 2, in the low half if p is even.
 */
#include "core/filter.h"

#define COUNTER_MAX ((1U << NC_COUNTER_BITS) - 1)

/*
 * Smaller than NC_LOOKAHEAD, because a key's counters span several cache lines.
 */
#define LOOKAHEAD 8

static inline uint8_t *
block_of(const NcFilter *filter, uint64_t hash)
{
	return (uint8_t *) filter->data + (nc_probe_block(filter->shape, hash)
									   << (filter->shape.block_shift - 1));
}

static inline uint32_t
shift_of(uint32_t position)
{
	return position % 2 * NC_COUNTER_BITS;
}

static inline uint32_t
counter_in(uint8_t pair, uint32_t position)
{
	return (pair >> shift_of(position)) & COUNTER_MAX;
}

/*
 * Increments or decrements a counter, unless it is saturated or would go below
 * zero.  Returns its previous value.
 */
static inline uint32_t
step_counter(uint8_t *block, uint32_t position, bool up)
{
	uint8_t *pair = &block[position / 2];
	uint8_t seen = __atomic_load_n(pair, __ATOMIC_RELAXED);
	uint32_t one = 1U << shift_of(position);

	for (;;)
	{
		uint32_t counter = counter_in(seen, position);

		if (counter == COUNTER_MAX || (counter == 0 && !up))
			return counter;
		if (__atomic_compare_exchange_n(
				pair, &seen, (uint8_t) (up ? seen + one : seen - one), true,
				__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return counter;
	}
}

/* Adds or removes hashes.  Returns how many took a counter from or to zero. */
static inline size_t
step_keys(const NcFilter *filter, const uint64_t *hashes, size_t n, bool up)
{
	NcShape shape = filter->shape;
	size_t crossings = 0;
	size_t fetched = 0;

	for (size_t i = 0; i < n; i++)
	{
		uint8_t *block = block_of(filter, hashes[i]);
		NcProbe probe = nc_probe_start(hashes[i]);
		bool crossed = false;

		for (; fetched < n && fetched <= i + LOOKAHEAD; fetched++)
		{
			const uint8_t *coming = block_of(filter, hashes[fetched]);
			NcProbe ahead = nc_probe_start(hashes[fetched]);

			for (uint32_t j = 0; j < shape.probes; j++)
				__builtin_prefetch(
					&coming[nc_probe_next(&ahead, shape, j) / 2]);
		}
		for (uint32_t j = 0; j < shape.probes; j++)
			crossed |= step_counter(block, nc_probe_next(&probe, shape, j),
									up) == (up ? 0 : 1);
		crossings += crossed;
	}
	return crossings;
}

bool
nc_counting_contains(const NcFilter *filter, uint64_t hash)
{
	NcShape shape = filter->shape;
	const uint8_t *block = block_of(filter, hash);
	NcProbe probe = nc_probe_start(hash);
	bool all = true;

	for (uint32_t i = 0; i < shape.probes; i++)
	{
		uint32_t position = nc_probe_next(&probe, shape, i);
		uint8_t pair = __atomic_load_n(&block[position / 2], __ATOMIC_RELAXED);

		all &= counter_in(pair, position) != 0;
	}
	return all;
}

size_t
nc_counting_add(const NcFilter *filter, const uint64_t *hashes, size_t n)
{
	return step_keys(filter, hashes, n, true);
}

size_t
nc_counting_remove(const NcFilter *filter, const uint64_t *hashes, size_t n)
{
	return step_keys(filter, hashes, n, false);
}

void
nc_counting_to_bits(const NcFilter *counters, void *bits, uint64_t first_byte,
					uint64_t bytes)
{
	for (uint64_t i = first_byte; i < first_byte + bytes; i++)
	{
		const uint8_t *pairs =
			(const uint8_t *) counters->data + i * NC_COUNTER_BITS;
		uint8_t byte = 0;

		for (uint32_t bit = 0; bit < 8; bit++)
		{
			uint8_t pair = __atomic_load_n(&pairs[bit / 2], __ATOMIC_RELAXED);

			byte |= (counter_in(pair, bit) != 0) << bit;
		}
		((uint8_t *) bits)[i - first_byte] = byte;
	}
}
