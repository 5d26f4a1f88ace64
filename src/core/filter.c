/*
 * filter.c
 *		Setting and testing bits.
 *
 * The cost of a large filter is its cache misses.  So batches prefetch, and a
 * test reads all of a key's bits instead of branching on each.
 */
#include "core/filter.h"

#include <math.h>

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

/* Returns a position's bit number in a 32-bit word of native byte order. */
INLINE uint32_t
bit_in_word(uint32_t position)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	position ^= 24;
#endif
	return position % 32;
}

/*
 * Applies an action to each of a key's bits.  Returns false if TEST found a
 * clear bit.  Callers pass a constant action, so with each round unrolled this
 * compiles to straight-line code.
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

/*
 * Prefetches the blocks of later hashes.  Call it before working on hashes[i],
 * for each i in turn.
 */
INLINE void
prefetch_ahead(NcFilter filter, const uint64_t *hashes, size_t i, size_t n)
{
	if (i == 0)
		for (size_t j = 0; j < n && j < NC_LOOKAHEAD; j++)
			prefetch(filter, hashes[j]);
	if (i + NC_LOOKAHEAD < n)
		prefetch(filter, hashes[i + NC_LOOKAHEAD]);
}

/*
 * The AVX2 path, which is chosen at run time, tests all of a key's bits at
 * once, one in each 32-bit lane.  It has its own loop for batches, because
 * fewer instructions for each key let the processor overlap more cache misses.
 */
#if defined(__x86_64__) && !defined(NC_PORTABLE)
#define HAVE_AVX2

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

#define M1 NC_PROBE_MULTIPLIER
#define M2 (M1 * M1)
#define M4 (M2 * M2)

static const uint32_t powers[NC_ROUND_PROBES] = {
	1, M1, M2, (M2 * M1), M4, (M4 * M1), (M4 * M2), (M4 * M2 * M1)};

/*
 * True if the AVX2 path can be used: a block must fit in two registers, and the
 * probes in one.
 */
static inline bool
avx2_suits(NcShape shape)
{
	return shape.block_shift == NC_MIN_BLOCK_SHIFT &&
		   shape.probes <= NC_ROUND_PROBES && __builtin_cpu_supports("avx2");
}

/* Returns a hash's block, as an array of two 256-bit halves. */
static inline __m256i *
halves_of(NcFilter filter, uint64_t hash)
{
	return (__m256i *) filter.data + 2 * nc_probe_block(filter.shape, hash);
}

/*
 * Returns the eight probes of a hash's first round.  From the top, each has 1
 * bit that picks the half of the block, 3 that pick the word and 5 that pick
 * the bit.
 */
AVX2 static inline __m256i
seeds_of(uint64_t hash)
{
	return _mm256_mullo_epi32(
		_mm256_set1_epi32((int) ((hash * NC_ROUND_MULTIPLIER) >> 32)),
		_mm256_loadu_si256((const __m256i *) powers));
}

/* Returns a mask of the lanes that the shape's probes use. */
AVX2 static inline __m256
lanes_of(NcShape shape)
{
	return _mm256_castsi256_ps(
		_mm256_cmpgt_epi32(_mm256_set1_epi32((int) shape.probes),
						   _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
}

AVX2 static inline bool
avx2_test(const __m256i *halves, uint64_t hash, __m256 lanes)
{
	__m256i seeds = seeds_of(hash);
	__m256i word = _mm256_srli_epi32(seeds, 28);
	__m256i low = _mm256_permutevar8x32_epi32(_mm256_loadu_si256(halves), word);
	__m256i high =
		_mm256_permutevar8x32_epi32(_mm256_loadu_si256(halves + 1), word);
	__m256i words = _mm256_castps_si256(
		_mm256_blendv_ps(_mm256_castsi256_ps(low), _mm256_castsi256_ps(high),
						 _mm256_castsi256_ps(seeds)));

	/* Shifting by 31 - bit moves each probed bit to its lane's sign. */
	__m256i shifts = _mm256_andnot_si256(_mm256_srli_epi32(seeds, 23),
										 _mm256_set1_epi32(31));

	return _mm256_testc_ps(
		_mm256_castsi256_ps(_mm256_sllv_epi32(words, shifts)), lanes);
}

AVX2 static bool
avx2_contains(const NcFilter *filter, uint64_t hash)
{
	return avx2_test(halves_of(*filter, hash), hash, lanes_of(filter->shape));
}

/*
 * Tests a batch.  A block's address is computed once, when it is prefetched,
 * and waits in "pending" until the key is tested.
 */
AVX2 static void
avx2_contains_many(const NcFilter *filter, const uint64_t *hashes, size_t n,
				   bool *found)
{
	NcFilter view = *filter;
	__m256 lanes = lanes_of(view.shape);
	const __m256i *pending[NC_LOOKAHEAD];
	size_t i;

	for (i = 0; i < n && i < NC_LOOKAHEAD; i++)
		nc_prefetch_block(pending[i] = halves_of(view, hashes[i]));
	for (i = 0; i + NC_LOOKAHEAD < n; i++)
	{
		const __m256i **place = &pending[i % NC_LOOKAHEAD];
		const __m256i *halves = *place;

		nc_prefetch_block(*place = halves_of(view, hashes[i + NC_LOOKAHEAD]));
		found[i] = avx2_test(halves, hashes[i], lanes);
	}
	for (; i < n; i++)
		found[i] = avx2_test(pending[i % NC_LOOKAHEAD], hashes[i], lanes);
}

#endif

INLINE bool
contains(NcFilter filter, uint64_t hash)
{
#ifdef HAVE_AVX2
	if (avx2_suits(filter.shape))
		return avx2_contains(&filter, hash);
#endif

	/*
	 * A filter with a low rate has many probes, in several cache lines.  The
	 * first two probes rule out most absent keys, so test them first.
	 */
	if (filter.shape.probes > NC_ROUND_PROBES)
	{
		NcFilter first = filter;

		first.shape.probes = 2;
		if (!walk(first, hash, TEST))
			return false;
	}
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
	/* A copy can stay in registers, since stores to "found" cannot alias it. */
	NcFilter view = *filter;

#ifdef HAVE_AVX2
	if (avx2_suits(view.shape))
	{
		avx2_contains_many(filter, hashes, n, found);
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

		/*
		 * Skip a key that is present, since a write would evict the cache line
		 * from other processors.
		 */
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
