/*
 * filter.h
 *		A blocked Bloom filter over memory that the caller owns.
 *
 * Bit p of the filter is bit p % 8 of byte p / 8, on every machine.  Which
 * addresses are touched depends on the shape and the hash alone, so probing
 * memory that is being reused gives a worthless answer but does no harm.
 */
#ifndef NC_FILTER_FILTER_H
#define NC_FILTER_FILTER_H

#include <stddef.h>

#include "filter/shape.h"

/* What a pass over the bits reveals. */
typedef struct NcBitCount
{
	double keys; /* estimated; infinite once every bit is set */
	double rate; /* the false-positive rate of these very bits */
} NcBitCount;

/* These may run beside nc_filter_add_shared(). */
extern void nc_filter_prefetch(const NcFilter *filter, uint64_t hash);
extern bool nc_filter_contains(const NcFilter *filter, uint64_t hash);
extern void nc_filter_contains_many(const NcFilter *filter,
									const uint64_t *hashes, size_t n,
									bool *found);
extern NcBitCount nc_filter_count_bits(const NcFilter *filter);

/*
 * Adds atomically, and returns how many hashes found one of their bits clear.
 * It is no memory barrier: the caller's commit or unlock publishes the bits.
 */
extern size_t nc_filter_add_shared(const NcFilter *filter,
								   const uint64_t *hashes, size_t n);

/* These are for memory with one writer.  Two filters must agree in shape. */
extern void nc_filter_add(const NcFilter *filter, uint64_t hash);
extern void nc_filter_add_many(const NcFilter *filter, const uint64_t *hashes,
							   size_t n);
extern void nc_filter_union(const NcFilter *into, const NcFilter *other);
extern void nc_filter_intersect(const NcFilter *into, const NcFilter *other);

#endif
