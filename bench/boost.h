/*
 * boost.h
 *		Boost.Bloom's fastest filters, callable from C.
 */
#ifndef NC_BENCH_BOOST_H
#define NC_BENCH_BOOST_H

#include <stddef.h>
#include <stdint.h>

typedef struct BoostFilter
{
	/* The memory must have a cache line to spare, for Boost to align it. */
	void (*create)(void *memory, uint64_t bytes);
	void (*add)(const uint64_t *hashes, size_t n);
	size_t (*count_found)(const uint64_t *hashes, size_t n);
} BoostFilter;

extern const BoostFilter boost_block;	   /* block<uint64_t[8], 6> */
extern const BoostFilter boost_multiblock; /* fast_multiblock64<7> */

#endif
