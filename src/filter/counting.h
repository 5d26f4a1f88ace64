/*
 * counting.h
 *		A filter that can forget: a 4-bit counter in place of each bit.
 *
 * The shape and positions are the plain filter's, and the data takes
 * NC_COUNTER_BITS * nc_shape_bytes() bytes.  Any number of processes may call
 * these functions at once.  None is a memory barrier.
 */
#ifndef NC_FILTER_COUNTING_H
#define NC_FILTER_COUNTING_H

#include "filter/filter.h"

#define NC_COUNTER_BITS 4

extern bool nc_counting_contains(const NcFilter *filter, uint64_t hash);

/* Returns how many hashes raised some counter from zero. */
extern size_t nc_counting_add(const NcFilter *filter, const uint64_t *hashes,
							  size_t n);

/*
 * Returns how many hashes brought some counter to zero.  Each removal must pair
 * with a finished add to this very filter, or other keys go missing.
 */
extern size_t nc_counting_remove(const NcFilter *filter, const uint64_t *hashes,
								 size_t n);

/* Writes a stretch of the equal plain filter, to the start of "bits". */
extern void nc_counting_to_bits(const NcFilter *counters, void *bits,
								uint64_t first_byte, uint64_t bytes);

#endif
