/*
 * shape.h
 *		How large a filter is, and what false-positive rate that buys.
 */
#ifndef NC_FILTER_SHAPE_H
#define NC_FILTER_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#define NC_MIN_RATE 1e-9
#define NC_MAX_RATE 0.5
#define NC_MAX_CAPACITY INT64_C(1000000000000)

#define NC_MIN_BLOCK_SHIFT 9 /* one cache line */
#define NC_MAX_BLOCK_SHIFT 15
#define NC_MAX_PROBES 32

/* Has no padding, so it can be copied and compared as bytes. */
typedef struct NcShape
{
	uint64_t blocks;	  /* any number from 1 up */
	uint32_t block_shift; /* a block has 2^block_shift bits */
	uint32_t probes;	  /* bits a key sets, all in one block */
} NcShape;

/* Memory of such a shape.  filter.h has what can be done with it. */
typedef struct NcFilter
{
	NcShape shape;
	void *data; /* 8-aligned; fastest when aligned to a cache line */
} NcFilter;

/* The shape for a capacity from 1 and a rate within the limits above. */
extern NcShape nc_shape_for(uint64_t capacity, double rate);

/* The best shape for so many keys in at most so many bytes (64 or more). */
extern NcShape nc_shape_within(uint64_t bytes, uint64_t keys);

/* The expected false-positive rate with so many distinct keys. */
extern double nc_shape_rate(NcShape shape, uint64_t keys);

/* The most keys that keep the expected rate, which is at most 0.99. */
extern uint64_t nc_shape_capacity(NcShape shape, double rate);

/* How many keys are expected to set so many bits; infinite for all bits. */
extern double nc_shape_keys(NcShape shape, uint64_t bits_set);

/* False for NaN too. */
static inline bool
nc_rate_is_valid(double rate)
{
	return rate >= NC_MIN_RATE && rate <= NC_MAX_RATE;
}

static inline bool
nc_capacity_is_valid(int64_t capacity)
{
	return capacity >= 1 && capacity <= NC_MAX_CAPACITY;
}

static inline uint64_t
nc_shape_block_bytes(NcShape shape)
{
	return UINT64_C(1) << (shape.block_shift - 3);
}

static inline uint64_t
nc_shape_bytes(NcShape shape)
{
	return shape.blocks * nc_shape_block_bytes(shape);
}

static inline bool
nc_shape_equal(NcShape a, NcShape b)
{
	return a.blocks == b.blocks && a.block_shift == b.block_shift &&
		   a.probes == b.probes;
}

#endif
