/*
 * boost.h
 *		Boost.Bloom's fastest filter of one cache line a key, callable from C.
 */
#ifndef NC_BENCH_BOOST_H
#define NC_BENCH_BOOST_H

#include <stddef.h>
#include <stdint.h>

/* The memory must have a cache line to spare, for Boost to align it. */
extern void boost_create(void *memory, uint64_t bytes);
extern void boost_add(const uint64_t *hashes, size_t n);
extern size_t boost_count_found(const uint64_t *hashes, size_t n);

#endif
