/*
 * type.h
 *		The bloom type.
 */
#ifndef NC_TYPE_H
#define NC_TYPE_H

#include "fmgr.h"

#include "core/filter.h"
#include "server.h"

/*
 * bloom.c: the bloom type: a varlena that holds a filter's stored form.
 */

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

/*
 * element.c: the types that a bloom can hold, and how each is hashed.
 *
 * An untyped literal or parameter resolves to text and must find the number or
 * uuid that it spells, so those are hashed as their canonical text.
 */

typedef uint64 (*NcElementHash)(Datum value);

extern uint64 nc_element_hash_bytes(Datum value); /* text and bytea */
extern uint64 nc_element_hash_bigint(Datum value);
extern uint64 nc_element_hash_uuid(Datum value);

#define NC_ELEMENT_FUNCTION(name, body, type)                                  \
	PG_FUNCTION_INFO_V1(name##_##type);                                        \
	Datum name##_##type(PG_FUNCTION_ARGS)                                      \
	{                                                                          \
		return body(fcinfo, nc_element_hash_##type);                           \
	}

/* Defines the SQL-callable name_bytes, name_bigint and name_uuid. */
#define NC_FOR_EACH_ELEMENT_TYPE(name, body)                                   \
	NC_ELEMENT_FUNCTION(name, body, bytes)                                     \
	NC_ELEMENT_FUNCTION(name, body, bigint)                                    \
	NC_ELEMENT_FUNCTION(name, body, uuid)

/*
 * validate.c: refusing bytes that are no bloom value, with the reason.
 */

struct Node;

extern bool nc_bloom_accept_status(NcFormatStatus status, int sqlstate,
								   struct Node *escontext);

/* The header of a value of that length, from its first bytes alone. */
extern NcHeader nc_bloom_read_header(const uint8 *stored, size_t length);

#endif
