/*
 * bloom.h
 *		The bloom type: a varlena that holds a filter's stored form.
 */
#ifndef NC_TYPE_BLOOM_H
#define NC_TYPE_BLOOM_H

#include "fmgr.h"

#include "core/filter.h"

#define NC_DEFAULT_RATE 0.01

typedef struct NcBloom
{
	int32 vl_len_;
	uint8 stored[FLEXIBLE_ARRAY_MEMBER]; /* the header, then the bits */
} NcBloom;

#define NC_GETARG_BLOOM(n) ((NcBloom *) PG_GETARG_VARLENA_P(n))
#define NC_GETARG_BLOOM_COPY(n)                                                \
	((NcBloom *) PG_DETOAST_DATUM_COPY(PG_GETARG_DATUM(n)))

/* These raise an error for a parameter or a size beyond the limits. */
extern void nc_require_valid_capacity(int64 capacity);
extern void nc_require_valid_rate(double rate);
extern NcBloom *nc_bloom_create(NcShape shape, uint64_t capacity, double rate);
extern NcBloom *nc_bloom_create_for(int64 capacity, double rate);

extern NcBloom *nc_bloom_copy(const NcBloom *bloom);
extern NcHeader nc_bloom_header(const NcBloom *bloom);

/* A view of the value's own bits. */
extern NcFilter nc_bloom_filter(NcBloom *bloom);

/* These change "into", and raise an error unless the parameters agree. */
extern void nc_bloom_unite(NcBloom *into, NcBloom *other);
extern void nc_bloom_narrow(NcBloom *into, NcBloom *other);

#endif
