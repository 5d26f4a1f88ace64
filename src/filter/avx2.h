/*
 * avx2.h
 *		The vector path, chosen at run time.
 */
#ifndef NC_FILTER_AVX2_H
#define NC_FILTER_AVX2_H

#include <stddef.h>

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

/* Each does the same as its namesake in filter.h, for a shape that suits. */
extern bool nc_avx2_contains(const NcFilter *filter, uint64_t hash);
extern void nc_avx2_contains_many(const NcFilter *filter,
								  const uint64_t *hashes, size_t n,
								  bool *found);
extern void nc_avx2_add_many(const NcFilter *filter, const uint64_t *hashes,
							 size_t n);

#endif
#endif
