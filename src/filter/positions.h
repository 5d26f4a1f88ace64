/*
 * positions.h
 *		Which bits belong to a hash.
 *
 * This is part of the stored format; docs/bloom.md specifies it.
 *
 * The hash's high bits pick the block.  Probes come in rounds of eight: a round
 * draws a 32-bit seed from the whole hash, and each probe takes the top bits of
 * that seed times a power of one multiplier.  So a round is a single vector
 * multiplication, and yet low rates are not limited by a 32-bit seed.
 *
 * Both multipliers are from Steele and Vigna's tables of multipliers with good
 * spectral scores.
 */
#ifndef NC_POSITIONS_H
#define NC_POSITIONS_H

#include "filter/shape.h"

#define NC_ROUND_PROBES 8
#define NC_ROUND_MULTIPLIER UINT64_C(0xf1357aea2e62a9c5)
#define NC_PROBE_MULTIPLIER UINT32_C(0x93d765dd)

#define NC_CACHE_LINE 64

/* How many keys a batch prefetches ahead of the one it works on. */
#define NC_LOOKAHEAD 16

/* Prefetches a block of the least size.  In a datum, it straddles two lines. */
static inline void
nc_prefetch_block(const void *block)
{
	__builtin_prefetch(block);
	if ((uintptr_t) block % NC_CACHE_LINE != 0)
		__builtin_prefetch((const char *) block + NC_CACHE_LINE - 1);
}

typedef struct NcProbe
{
	uint64_t round;
	uint32_t seed;
} NcProbe;

/* floor(hash * blocks / 2^64), which allows any number of blocks. */
static inline uint64_t
nc_probe_block(NcShape shape, uint64_t hash)
{
#ifdef __SIZEOF_INT128__
	return (uint64_t) (((__uint128_t) hash * shape.blocks) >> 64);
#else
	uint64_t low = (uint32_t) hash, high = hash >> 32;
	uint64_t blocks_low = (uint32_t) shape.blocks;
	uint64_t blocks_high = shape.blocks >> 32;
	uint64_t middle = high * blocks_low + (low * blocks_low >> 32);

	return high * blocks_high + (middle >> 32) +
		   ((low * blocks_high + (uint32_t) middle) >> 32);
#endif
}

static inline NcProbe
nc_probe_start(uint64_t hash)
{
	return (NcProbe){.round = hash};
}

/* Position i within the block; call for each i in turn.  They may repeat. */
static inline uint32_t
nc_probe_next(NcProbe *probe, NcShape shape, uint32_t i)
{
	if (i % NC_ROUND_PROBES == 0)
	{
		probe->round *= NC_ROUND_MULTIPLIER;
		probe->seed = (uint32_t) (probe->round >> 32);
	}
	else
		probe->seed *= NC_PROBE_MULTIPLIER;
	return probe->seed >> (32 - shape.block_shift);
}

#endif
