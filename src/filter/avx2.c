/*
 * avx2.c
 *		All of a key's probes at once, one in each 32-bit lane.
 *
 * A batch's loop is here too.  The fewer instructions a key takes, the more
 * keys' cache misses the processor can wait for at once.
 */
#include "filter/avx2.h"

#ifdef NC_HAVE_AVX2

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

#define M1 NC_PROBE_MULTIPLIER
#define M2 (M1 * M1)
#define M4 (M2 * M2)

static const uint32_t powers[NC_ROUND_PROBES] = {
	1, M1, M2, (M2 * M1), M4, (M4 * M1), (M4 * M2), (M4 * M2 * M1)};

/* The two halves of a hash's block. */
static inline __m256i *
block_of(NcFilter filter, uint64_t hash)
{
	return (__m256i *) filter.data + 2 * nc_probe_block(filter.shape, hash);
}

/* From the top, a seed has 1 bit of half, 3 of word and 5 of bit. */
AVX2 static inline __m256i
seeds_of(uint64_t hash)
{
	return _mm256_mullo_epi32(
		_mm256_set1_epi32((int) ((hash * NC_ROUND_MULTIPLIER) >> 32)),
		_mm256_loadu_si256((const __m256i *) powers));
}

AVX2 static inline bool
contains(NcFilter filter, uint64_t hash)
{
	const __m256i *halves = block_of(filter, hash);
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
	uint32_t set = (uint32_t) _mm256_movemask_ps(
		_mm256_castsi256_ps(_mm256_sllv_epi32(words, shifts)));

	return (~set << (32 - filter.shape.probes)) == 0;
}

AVX2 static inline void
add(NcFilter filter, uint64_t hash)
{
	__m256i *halves = block_of(filter, hash);
	__m256i low = _mm256_loadu_si256(halves);
	__m256i high = _mm256_loadu_si256(halves + 1);
	__m256i one = _mm256_set1_epi32(1);
	__m256i low_starts = _mm256_setr_epi32(0, 32, 64, 96, 128, 160, 192, 224);
	__m256i high_starts = _mm256_add_epi32(low_starts, _mm256_set1_epi32(256));
	__m256i positions = _mm256_srli_epi32(seeds_of(hash), 23);

	/* Only in the position's own word is the shift below 32; others give 0. */
#pragma GCC unroll 8
	for (uint32_t i = 0; i < NC_ROUND_PROBES; i++)
	{
		__m256i position =
			_mm256_permutevar8x32_epi32(positions, _mm256_set1_epi32((int) i));

		low |= _mm256_sllv_epi32(one, position ^ low_starts);
		high |= _mm256_sllv_epi32(one, position ^ high_starts);
		if (i + 1 == filter.shape.probes)
			break;
	}
	_mm256_storeu_si256(halves, low);
	_mm256_storeu_si256(halves + 1, high);
}

AVX2 bool
nc_avx2_contains(const NcFilter *filter, uint64_t hash)
{
	return contains(*filter, hash);
}

AVX2 void
nc_avx2_contains_many(const NcFilter *filter, const uint64_t *hashes, size_t n,
					  bool *found)
{
	NcFilter view = *filter;

	for (size_t i = 0; i < n && i < NC_LOOKAHEAD; i++)
		nc_prefetch_block(block_of(view, hashes[i]));
	for (size_t i = 0; i < n; i++)
	{
		if (i + NC_LOOKAHEAD < n)
			nc_prefetch_block(block_of(view, hashes[i + NC_LOOKAHEAD]));
		found[i] = contains(view, hashes[i]);
	}
}

AVX2 void
nc_avx2_add_many(const NcFilter *filter, const uint64_t *hashes, size_t n)
{
	NcFilter view = *filter;

	for (size_t i = 0; i < n && i < NC_LOOKAHEAD; i++)
		nc_prefetch_block(block_of(view, hashes[i]));
	for (size_t i = 0; i < n; i++)
	{
		if (i + NC_LOOKAHEAD < n)
			nc_prefetch_block(block_of(view, hashes[i + NC_LOOKAHEAD]));
		add(view, hashes[i]);
	}
}

#endif
