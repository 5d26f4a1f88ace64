/*
 * filter.c
 *		Setting and testing bits, in portable C.
 *
 * A large filter's cost is its cache misses, so batches prefetch, and a test
 * reads all its bits rather than branch on each.
 */
#include "filter/filter.h"

#include <math.h>

#include "filter/avx2.h"
#include "filter/positions.h"

#define INLINE static inline __attribute__((always_inline))

typedef enum Action
{
	PREFETCH,
	TEST,
	SET,
	SET_ATOMICALLY
} Action;

INLINE uint32_t *
block_of(NcFilter filter, uint64_t hash)
{
	return (uint32_t *) filter.data + (nc_probe_block(filter.shape, hash)
									   << (filter.shape.block_shift - 5));
}

/* Where a position lies in its 32-bit word, given that bytes are in order. */
INLINE uint32_t
bit_in_word(uint32_t position)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	position ^= 24;
#endif
	return position % 32;
}

/*
 * Does one thing to each of a key's bits.  Unrolled by rounds and with the
 * action a constant, it compiles to straight code.  Returns false if TEST found
 * a clear bit.
 */
INLINE bool
walk(NcFilter filter, uint64_t hash, Action action)
{
	uint32_t *block = block_of(filter, hash);
	NcProbe probe = nc_probe_start(hash);
	uint32_t all = 1;

	for (uint32_t left = filter.shape.probes;; left -= NC_ROUND_PROBES)
	{
#pragma GCC unroll 8
		for (uint32_t i = 0; i < NC_ROUND_PROBES; i++)
		{
			uint32_t position = nc_probe_next(&probe, filter.shape, i);
			uint32_t *word = &block[position / 32];
			uint32_t bit = bit_in_word(position);

			if (action == PREFETCH)
				__builtin_prefetch(word);
			else if (action == TEST)
				all &= __atomic_load_n(word, __ATOMIC_RELAXED) >> bit;
			else if (action == SET)
				*word |= 1U << bit;
			else
				__atomic_fetch_or(word, 1U << bit, __ATOMIC_RELAXED);
			if (i + 1 >= left)
				return all;
		}
	}
}

INLINE void
prefetch(NcFilter filter, uint64_t hash)
{
	if (filter.shape.block_shift == NC_MIN_BLOCK_SHIFT)
		nc_prefetch_block(block_of(filter, hash));
	else
		walk(filter, hash, PREFETCH);
}

/* Call before working on hashes[i], for each i in turn. */
INLINE void
prefetch_ahead(NcFilter filter, const uint64_t *hashes, size_t i, size_t n)
{
	if (i == 0)
		for (size_t j = 0; j < n && j < NC_LOOKAHEAD; j++)
			prefetch(filter, hashes[j]);
	if (i + NC_LOOKAHEAD < n)
		prefetch(filter, hashes[i + NC_LOOKAHEAD]);
}

INLINE bool
contains(NcFilter filter, uint64_t hash)
{
#ifdef NC_HAVE_AVX2
	if (nc_avx2_suits(filter.shape))
		return nc_avx2_contains(&filter, hash);
#endif
	return walk(filter, hash, TEST);
}

void
nc_filter_prefetch(const NcFilter *filter, uint64_t hash)
{
	prefetch(*filter, hash);
}

bool
nc_filter_contains(const NcFilter *filter, uint64_t hash)
{
	return contains(*filter, hash);
}

void
nc_filter_contains_many(const NcFilter *filter, const uint64_t *hashes,
						size_t n, bool *found)
{
	/* A copy stays in registers; stores might alias the original. */
	NcFilter view = *filter;

#ifdef NC_HAVE_AVX2
	if (nc_avx2_suits(view.shape))
	{
		nc_avx2_contains_many(filter, hashes, n, found);
		return;
	}
#endif
	for (size_t i = 0; i < n; i++)
	{
		prefetch_ahead(view, hashes, i, n);
		found[i] = walk(view, hashes[i], TEST);
	}
}

void
nc_filter_add(const NcFilter *filter, uint64_t hash)
{
	walk(*filter, hash, SET);
}

void
nc_filter_add_many(const NcFilter *filter, const uint64_t *hashes, size_t n)
{
	NcFilter view = *filter;

#ifdef NC_HAVE_AVX2
	if (nc_avx2_suits(view.shape))
	{
		nc_avx2_add_many(filter, hashes, n);
		return;
	}
#endif
	for (size_t i = 0; i < n; i++)
	{
		prefetch_ahead(view, hashes, i, n);
		walk(view, hashes[i], SET);
	}
}

size_t
nc_filter_add_shared(const NcFilter *filter, const uint64_t *hashes, size_t n)
{
	NcFilter view = *filter;
	size_t added = 0;

	for (size_t i = 0; i < n; i++)
	{
		prefetch_ahead(view, hashes, i, n);

		/* A known key must not take the cache line away from readers. */
		if (contains(view, hashes[i]))
			continue;
		walk(view, hashes[i], SET_ATOMICALLY);
		added++;
	}
	return added;
}

void
nc_filter_union(const NcFilter *into, const NcFilter *other)
{
	uint64_t words = nc_shape_bytes(into->shape) / sizeof(uint64_t);
	uint64_t *target = into->data;
	const uint64_t *source = other->data;

	for (uint64_t i = 0; i < words; i++)
		target[i] |= source[i];
}

void
nc_filter_intersect(const NcFilter *into, const NcFilter *other)
{
	uint64_t words = nc_shape_bytes(into->shape) / sizeof(uint64_t);
	uint64_t *target = into->data;
	const uint64_t *source = other->data;

	for (uint64_t i = 0; i < words; i++)
		target[i] &= source[i];
}

NcBitCount
nc_filter_count_bits(const NcFilter *filter)
{
	NcShape shape = filter->shape;
	uint64_t block_words = nc_shape_block_bytes(shape) / sizeof(uint64_t);
	const uint64_t *word = filter->data;
	uint64_t bits_set = 0;
	double rates = 0;

	for (uint64_t block = 0; block < shape.blocks; block++)
	{
		int set = 0;

		for (uint64_t i = 0; i < block_words; i++)
			set += __builtin_popcountll(*word++);
		bits_set += set;
		rates += pow(set / (64 * (double) block_words), shape.probes);
	}
	return (NcBitCount){.keys = nc_shape_keys(shape, bits_set),
						.rate = rates / (double) shape.blocks};
}
