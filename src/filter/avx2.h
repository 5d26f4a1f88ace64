/*
 * avx2.h
 *		The vector path, chosen at run time.
 */
#ifndef NC_FILTER_AVX2_H
#define NC_FILTER_AVX2_H

#include "filter/positions.h"

#if defined(__x86_64__) && !defined(NC_PORTABLE)
#define NC_HAVE_AVX2

/* The block must fit two registers, and the probes one. */
static inline bool
nc_avx2_suits(NcShape shape)
{
	return shape.block_shift == NC_MIN_BLOCK_SHIFT &&
		   shape.probes <= NC_ROUND_PROBES && __builtin_cpu_supports("avx2");
}

extern bool nc_avx2_contains(const void *block, uint64_t hash, uint32_t probes);

#endif
#endif
