/*
 * bloom.c
 *		Making, combining and describing bloom values.
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/float.h"

#include "type/type.h"

void
nc_require_valid_capacity(int64 capacity)
{
	if (!nc_capacity_is_valid(capacity))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("capacity %lld is out of range", (long long) capacity),
			errhint(
				"Give the number of distinct values to hold, from 1 to %lld.",
				(long long) NC_MAX_CAPACITY));
}

void
nc_require_valid_rate(double rate)
{
	if (!nc_rate_is_valid(rate))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("false-positive rate %g is out of range", rate),
				errhint("Give a fraction from %g to %g, such as 0.01 for 1%%.",
						NC_MIN_RATE, NC_MAX_RATE));
}

NcBloom *
nc_bloom_create(NcShape shape, uint64_t capacity, double rate)
{
	NcHeader header = {shape, capacity, rate};
	uint64 bytes = nc_shape_bytes(shape);
	NcBloom *bloom;

	nc_require_valid_capacity((int64) capacity);
	nc_require_valid_rate(rate);
	if (bytes > NC_MAX_STORED_BYTES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("bloom filter is too large"),
			errdetail(
				"A capacity of %llu at rate %g takes %llu bytes, and the limit is %d.",
				(unsigned long long) capacity, rate, (unsigned long long) bytes,
				NC_MAX_STORED_BYTES),
			errhint(
				"Lower the capacity, raise the rate, or split the values among several filters."));

	bloom = palloc0(VARHDRSZ + NC_HEADER_BYTES + bytes);
	SET_VARSIZE(bloom, VARHDRSZ + NC_HEADER_BYTES + bytes);
	nc_format_write(&header, bloom->stored);
	return bloom;
}

NcBloom *
nc_bloom_create_for(int64 capacity, double rate)
{
	/* Sizing costs far more than a small filter, and GROUP BY repeats it. */
	static NcHeader last;

	nc_require_valid_capacity(capacity);
	nc_require_valid_rate(rate);
	if (last.capacity != (uint64) capacity || last.rate != rate)
		last = (NcHeader){nc_shape_for(capacity, rate), capacity, rate};
	return nc_bloom_create(last.shape, capacity, rate);
}

NcBloom *
nc_bloom_copy(const NcBloom *bloom)
{
	return memcpy(palloc(VARSIZE(bloom)), bloom, VARSIZE(bloom));
}

NcHeader
nc_bloom_header(const NcBloom *bloom)
{
	return nc_bloom_read_header(bloom->stored, VARSIZE(bloom) - VARHDRSZ);
}

NcFilter
nc_bloom_filter(NcBloom *bloom)
{
	return (NcFilter){nc_bloom_header(bloom).shape,
					  bloom->stored + NC_HEADER_BYTES};
}

static char *
describe(NcHeader header)
{
	return psprintf("capacity %llu, rate %s, %llu x %u bits, %u hashes",
					(unsigned long long) header.capacity,
					float8out_internal(header.rate),
					(unsigned long long) header.shape.blocks,
					1U << header.shape.block_shift, header.shape.probes);
}

static void
combine(NcBloom *into, NcBloom *other,
		void (*operation)(const NcFilter *, const NcFilter *))
{
	NcHeader a = nc_bloom_header(into);
	NcHeader b = nc_bloom_header(other);
	NcFilter target = nc_bloom_filter(into);
	NcFilter source = nc_bloom_filter(other);

	if (!nc_shape_equal(a.shape, b.shape) || a.capacity != b.capacity ||
		a.rate != b.rate)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"cannot combine bloom filters with different parameters: (%s) and (%s)",
				describe(a), describe(b)),
			errhint(
				"Build both with the same capacity and false-positive rate."));
	operation(&target, &source);
}

void
nc_bloom_unite(NcBloom *into, NcBloom *other)
{
	combine(into, other, nc_filter_union);
}

void
nc_bloom_narrow(NcBloom *into, NcBloom *other)
{
	combine(into, other, nc_filter_intersect);
}

PG_FUNCTION_INFO_V1(nc_bloom_empty);
Datum
nc_bloom_empty(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(
		nc_bloom_create_for(PG_GETARG_INT64(0), PG_GETARG_FLOAT8(1)));
}

static Datum
add_element(FunctionCallInfo fcinfo, NcElementHash hash)
{
	NcBloom *result = NC_GETARG_BLOOM_COPY(0);
	NcFilter filter = nc_bloom_filter(result);

	nc_filter_add(&filter, hash(PG_GETARG_DATUM(1)));
	PG_RETURN_POINTER(result);
}

NC_FOR_EACH_ELEMENT_TYPE(nc_bloom_add, add_element)

PG_FUNCTION_INFO_V1(nc_bloom_union);
Datum
nc_bloom_union(PG_FUNCTION_ARGS)
{
	NcBloom *result = NC_GETARG_BLOOM_COPY(0);

	nc_bloom_unite(result, NC_GETARG_BLOOM(1));
	PG_RETURN_POINTER(result);
}

PG_FUNCTION_INFO_V1(nc_bloom_intersect);
Datum
nc_bloom_intersect(PG_FUNCTION_ARGS)
{
	NcBloom *result = NC_GETARG_BLOOM_COPY(0);

	nc_bloom_narrow(result, NC_GETARG_BLOOM(1));
	PG_RETURN_POINTER(result);
}

PG_FUNCTION_INFO_V1(nc_bloom_info);
Datum
nc_bloom_info(PG_FUNCTION_ARGS)
{
	NcBloom *bloom = NC_GETARG_BLOOM(0);
	NcFilter filter = nc_bloom_filter(bloom);
	NcBitCount count = nc_filter_count_bits(&filter);
	bool countless = isinf(count.keys);
	Datum values[] = {Int64GetDatum((int64) nc_shape_bytes(filter.shape)),
					  Int32GetDatum((int32) filter.shape.probes),
					  Int64GetDatum((int64) nc_bloom_header(bloom).capacity),
					  Int64GetDatum(countless ? 0 : llround(count.keys)),
					  Float8GetDatum(count.rate)};
	bool nulls[] = {false, false, false, countless, false};
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(columns, values, nulls)));
}
