/*
 * type.h
 *		The bloom type.
 */
#ifndef NC_TYPE_H
#define NC_TYPE_H

#include "core/filter.h"
#include "server.h"

#define NC_DEFAULT_RATE 0.01

typedef struct NcBloom
{
	int32 vl_len_;
	uint8 stored[FLEXIBLE_ARRAY_MEMBER]; /* the header, then the bits */
} NcBloom;

/* These raise an error for a parameter that is out of range. */
extern void nc_require_valid_capacity(int64 capacity);
extern void nc_require_valid_rate(double rate);

extern NcBloom *nc_bloom_create(NcShape shape, uint64_t capacity, double rate);
extern NcFilter nc_bloom_filter(NcBloom *bloom);

#endif
