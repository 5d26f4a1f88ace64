/*
 * bloom.c
 *		The SQL type bloom: a varlena that holds a filter in its stored format,
 *		which docs/bloom.md specifies.
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "funcapi.h"
#include "libpq/pqformat.h"
#include "utils/float.h"
#include "utils/uuid.h"

#include "core/hash.h"
#include "type/type.h"

#define NC_GETARG_BLOOM(n) ((NcBloom *) PG_GETARG_VARLENA_P(n))
#define NC_GETARG_BLOOM_COPY(n)                                                \
	((NcBloom *) PG_DETOAST_DATUM_COPY(PG_GETARG_DATUM(n)))

/* The error for each NcFormatStatus. */
typedef struct ErrorText
{
	int sqlstate; /* 0 to use the caller's SQLSTATE */
	const char *detail;
	const char *hint;
} ErrorText;

#define HINT_ORIGIN                                                            \
	"Make a value with bloom_empty(), bloom_agg() or namecheck_export()."
#define HINT_NEWER "A newer release of namecheck may have written it."
#define HINT_DAMAGED "The value was damaged. Copy it again from its source."

static const ErrorText error_texts[] = {
	[NC_FORMAT_NOT_HEX] = {0, "The text is not hexadecimal.", HINT_ORIGIN},
	[NC_FORMAT_BAD_MAGIC] =
		{0, "The value does not start with the bytes \"NCBF\".", HINT_ORIGIN},
	[NC_FORMAT_UNKNOWN_VERSION] = {ERRCODE_FEATURE_NOT_SUPPORTED,
								   "The format version is unknown.",
								   HINT_NEWER},
	[NC_FORMAT_UNKNOWN_HASH] = {ERRCODE_FEATURE_NOT_SUPPORTED,
								"The hash function is unknown.", HINT_NEWER},
	[NC_FORMAT_BAD_SHAPE] =
		{0, "The block size, block count or number of hashes is out of range.",
		 HINT_DAMAGED},
	[NC_FORMAT_BAD_CAPACITY] = {0, "The capacity is out of range.",
								HINT_DAMAGED},
	[NC_FORMAT_BAD_RATE] = {0, "The false-positive rate is out of range.",
							HINT_DAMAGED},
	[NC_FORMAT_TOO_LARGE] = {ERRCODE_PROGRAM_LIMIT_EXCEEDED,
							 "The filter is larger than " CppAsString2(
								 NC_MAX_STORED_BYTES) " bytes.",
							 "Split the values among several filters."},
	[NC_FORMAT_TRUNCATED] = {0, "The value is truncated.", HINT_DAMAGED},
	[NC_FORMAT_PADDED] = {0, "The value has extra bytes at its end.",
						  HINT_DAMAGED}};

/*
 * Returns true for NC_FORMAT_OK.  Otherwise raises an error, or saves a soft
 * error in escontext and returns false.
 */
static bool
accept_status(NcFormatStatus status, int sqlstate, struct Node *escontext)
{
	const ErrorText *error = &error_texts[status];

	if (status != NC_FORMAT_OK)
		ereturn(escontext, false,
				errcode(error->sqlstate ? error->sqlstate : sqlstate),
				errmsg("invalid value for type bloom"),
				errdetail("%s", error->detail), errhint("%s", error->hint));
	return true;
}

/*
 * Parses a stored value's header.  Stored values are validated too, because a
 * newer release may have written them.
 */
static NcHeader
read_header(const uint8 *stored, size_t length)
{
	NcHeader header;

	accept_status(nc_format_read(stored, length, &header),
				  ERRCODE_DATA_CORRUPTED, NULL);
	return header;
}

/*
 * Hashing of elements, which is part of the stored format.
 *
 * An untyped literal or parameter resolves to text, so '42' must be found in a
 * filter that has the number 42.  Numbers and uuids are therefore hashed as
 * their canonical text.
 */

typedef uint64 (*NcElementHash)(Datum value);

/* Defines the SQL-callable function <name>_<type>, which calls body(). */
#define NC_ELEMENT_FUNCTION(name, body, type)                                  \
	PG_FUNCTION_INFO_V1(name##_##type);                                        \
	Datum name##_##type(PG_FUNCTION_ARGS)                                      \
	{                                                                          \
		return body(fcinfo, hash_element_##type);                              \
	}

/* Defines the functions <name>_bytes, <name>_bigint and <name>_uuid. */
#define NC_FOR_EACH_ELEMENT_TYPE(name, body)                                   \
	NC_ELEMENT_FUNCTION(name, body, bytes)                                     \
	NC_ELEMENT_FUNCTION(name, body, bigint)                                    \
	NC_ELEMENT_FUNCTION(name, body, uuid)

/* Hashes a text or a bytea. */
static uint64
hash_element_bytes(Datum value)
{
	bytea *bytes = (bytea *) DatumGetPointer(value);

	/* Avoid a function call for an inline value: this runs for every row. */
	if (unlikely(VARATT_IS_EXTERNAL(bytes) || VARATT_IS_COMPRESSED(bytes)))
		bytes = DatumGetByteaPP(value);
	return nc_hash(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

static uint64
hash_element_bigint(Datum value)
{
	char digits[MAXINT8LEN + 1];
	int length = pg_lltoa(DatumGetInt64(value), digits);

	return nc_hash(digits, length);
}

/* Hashes the text that uuid_out() would give, without allocating it. */
static uint64
hash_element_uuid(Datum value)
{
	static const char digits[] = "0123456789abcdef";
	const pg_uuid_t *uuid = DatumGetUUIDP(value);
	char spelling[2 * UUID_LEN + 4];
	char *next = spelling;

#pragma GCC unroll 16
	for (int i = 0; i < UUID_LEN; i++)
	{
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*next++ = '-';
		*next++ = digits[uuid->data[i] >> 4];
		*next++ = digits[uuid->data[i] & 15];
	}
	return nc_hash(spelling, sizeof(spelling));
}

/*
 * Creating, combining and describing values.
 */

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

/* Returns an empty value of this shape.  Raises an error if it is too large. */
NcBloom *
nc_bloom_create(NcShape shape, uint64_t capacity, double rate)
{
	NcHeader header = {shape, capacity, rate};
	uint64 bytes = nc_shape_bytes(shape);
	NcBloom *bloom;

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

/* Returns an empty value that is sized for a capacity and a rate. */
static NcBloom *
create_for(int64 capacity, double rate)
{
	/*
	 * Remember the last shape: nc_shape_for() is slow, and GROUP BY asks for
	 * the same size for every group.
	 */
	static NcHeader last;

	nc_require_valid_capacity(capacity);
	nc_require_valid_rate(rate);
	if (last.capacity != (uint64) capacity || last.rate != rate)
		last = (NcHeader){nc_shape_for(capacity, rate), capacity, rate};
	return nc_bloom_create(last.shape, capacity, rate);
}

static NcBloom *
copy_bloom(const NcBloom *bloom)
{
	return memcpy(palloc(VARSIZE(bloom)), bloom, VARSIZE(bloom));
}

static NcHeader
header_of(const NcBloom *bloom)
{
	return read_header(bloom->stored, VARSIZE(bloom) - VARHDRSZ);
}

/* Returns a filter that points to the value's bits, without copying them. */
NcFilter
nc_bloom_filter(NcBloom *bloom)
{
	return (NcFilter){header_of(bloom).shape, bloom->stored + NC_HEADER_BYTES};
}

/* Describes a value's parameters, for an error message. */
static char *
describe(NcHeader header)
{
	return psprintf("capacity %llu, rate %s, %llu x %u bits, %u hashes",
					(unsigned long long) header.capacity,
					float8out_internal(header.rate),
					(unsigned long long) header.shape.blocks,
					1U << header.shape.block_shift, header.shape.probes);
}

/* Unites or intersects "into" with "other", whose parameters must match. */
static void
combine(NcBloom *into, NcBloom *other,
		void (*operation)(const NcFilter *, const NcFilter *))
{
	NcHeader a = header_of(into);
	NcHeader b = header_of(other);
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

PG_FUNCTION_INFO_V1(nc_bloom_empty);
Datum
nc_bloom_empty(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(create_for(PG_GETARG_INT64(0), PG_GETARG_FLOAT8(1)));
}

/* bloom_add(): returns a copy of the value with one element added. */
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

	combine(result, NC_GETARG_BLOOM(1), nc_filter_union);
	PG_RETURN_POINTER(result);
}

PG_FUNCTION_INFO_V1(nc_bloom_intersect);
Datum
nc_bloom_intersect(PG_FUNCTION_ARGS)
{
	NcBloom *result = NC_GETARG_BLOOM_COPY(0);

	combine(result, NC_GETARG_BLOOM(1), nc_filter_intersect);
	PG_RETURN_POINTER(result);
}

/* bloom_info(): a value's size, and estimates from the bits that are set. */
PG_FUNCTION_INFO_V1(nc_bloom_info);
Datum
nc_bloom_info(PG_FUNCTION_ARGS)
{
	NcBloom *bloom = NC_GETARG_BLOOM(0);
	NcFilter filter = nc_bloom_filter(bloom);
	NcBitCount count = nc_filter_count_bits(&filter);
	bool saturated = isinf(count.keys);
	Datum values[] = {Int64GetDatum((int64) nc_shape_bytes(filter.shape)),
					  Int32GetDatum((int32) filter.shape.probes),
					  Int64GetDatum((int64) header_of(bloom).capacity),
					  Int64GetDatum(saturated ? 0 : llround(count.keys)),
					  Float8GetDatum(count.rate)};
	bool nulls[] = {false, false, false, saturated, false};
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(columns, values, nulls)));
}

/*
 * Input and output.  Binary output and the cast to bytea use byteasend().
 */

/* Validates bytes in the stored format, and copies them to a new value. */
static NcBloom *
from_binary(const char *bytes, int length)
{
	NcHeader header;

	accept_status(nc_format_read((const uint8 *) bytes, length, &header),
				  ERRCODE_INVALID_BINARY_REPRESENTATION, NULL);
	return (NcBloom *) cstring_to_text_with_len(bytes, length);
}

/* Parses a value in bytea's hex format. */
PG_FUNCTION_INFO_V1(nc_bloom_in);
Datum
nc_bloom_in(PG_FUNCTION_ARGS)
{
	const char *input = PG_GETARG_CSTRING(0);
	size_t length = strlen(input) / 2;
	NcBloom *bloom = palloc(VARHDRSZ + length);
	NcFormatStatus status =
		nc_format_unhex(input, bloom->stored, length, &length);
	NcHeader header;

	if (status == NC_FORMAT_OK)
		status = nc_format_read(bloom->stored, length, &header);
	if (!accept_status(status, ERRCODE_INVALID_TEXT_REPRESENTATION,
					   fcinfo->context))
		PG_RETURN_NULL();
	SET_VARSIZE(bloom, VARHDRSZ + length);
	PG_RETURN_POINTER(bloom);
}

/* Prints a value in bytea's hex format, whatever bytea_output says. */
PG_FUNCTION_INFO_V1(nc_bloom_out);
Datum
nc_bloom_out(PG_FUNCTION_ARGS)
{
	const NcBloom *bloom = NC_GETARG_BLOOM(0);
	size_t length = VARSIZE(bloom) - VARHDRSZ;
	char *output = palloc(2 * length + sizeof("\\x"));
	char *end = stpcpy(output, "\\x");

	end += hex_encode((const char *) bloom->stored, length, end);
	*end = '\0';
	PG_RETURN_CSTRING(output);
}

PG_FUNCTION_INFO_V1(nc_bloom_recv);
Datum
nc_bloom_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int length = message->len - message->cursor;

	PG_RETURN_POINTER(from_binary(pq_getmsgbytes(message, length), length));
}

PG_FUNCTION_INFO_V1(nc_bloom_from_bytea);
Datum
nc_bloom_from_bytea(PG_FUNCTION_ARGS)
{
	bytea *bytes = PG_GETARG_BYTEA_PP(0);

	PG_RETURN_POINTER(
		from_binary(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)));
}

/*
 * Testing an element against a value, which may be large and toasted.
 *
 * For a value that is out of line and not compressed, each of the first few
 * tests fetches only the slice that it needs.  Once those fetches have cost
 * about as much as detoasting the whole value, we detoast it and cache it in
 * fn_extra.  A compressed value is cached at once.
 */

/* contains_by_slices() takes about as long as detoasting this many bytes. */
#define SLICE_COST 16384

/* A call site's fn_extra: the last toasted value that it was passed. */
typedef struct ProbeCache
{
	/*
	 * A copy of the toasted datum.  Comparing addresses would not do, as the
	 * next row's datum can have the same address.
	 */
	struct varlena *toasted;
	Size slices_left; /* tests by slices to go before we detoast it */
	void *memory;	  /* the detoasted bits; NULL until they are fetched */
	NcFilter filter;  /* points into "memory" */
} ProbeCache;

/* Returns the call site's cache, emptied if it was for another value. */
static ProbeCache *
cache_for(FmgrInfo *flinfo, struct varlena *toasted)
{
	ProbeCache *cache = flinfo->fn_extra;
	Size size = VARSIZE_ANY(toasted);
	struct varatt_external pointer;

	if (cache == NULL)
		cache = flinfo->fn_extra =
			MemoryContextAllocZero(flinfo->fn_mcxt, sizeof(ProbeCache));

	if (cache->toasted != NULL)
	{
		if (VARSIZE_ANY(cache->toasted) == size &&
			memcmp(cache->toasted, toasted, size) == 0)
			return cache;
		pfree(cache->toasted);
		if (cache->memory != NULL)
			pfree(cache->memory);
		*cache = (ProbeCache){0};
	}

	cache->toasted =
		memcpy(MemoryContextAlloc(flinfo->fn_mcxt, size), toasted, size);
	if (VARATT_IS_EXTERNAL_ONDISK(toasted))
	{
		VARATT_EXTERNAL_GET_POINTER(pointer, toasted);
		if (!VARATT_EXTERNAL_IS_COMPRESSED(pointer))
			cache->slices_left = pointer.va_rawsize / SLICE_COST;
	}
	return cache;
}

/* Tests a hash by fetching only the header and one block from TOAST. */
static bool
contains_by_slices(struct varlena *toasted, uint64 hash)
{
	struct varlena *start = detoast_attr_slice(toasted, 0, NC_HEADER_BYTES);
	Size length = toast_raw_datum_size(PointerGetDatum(toasted)) - VARHDRSZ;
	NcShape shape = read_header((uint8 *) VARDATA(start), length).shape;
	int32 block_bytes = (int32) nc_shape_block_bytes(shape);
	int32 offset = (int32) nc_probe_block(shape, hash) * block_bytes;
	struct varlena *slice =
		detoast_attr_slice(toasted, NC_HEADER_BYTES + offset, block_bytes);

	/*
	 * Test the block as a one-block filter.  The bits that a hash picks within
	 * a block do not depend on the number of blocks.
	 */
	NcFilter block = {{1, shape.block_shift, shape.probes},
					  memcpy(palloc(block_bytes), VARDATA(slice), block_bytes)};

	return nc_filter_contains(&block, hash);
}

/*
 * Detoasts the cached value, and aligns its bits to a cache line so that a test
 * reads as few lines as possible.
 */
static void
detoast_into_cache(ProbeCache *cache, MemoryContext context)
{
	NcBloom *bloom = (NcBloom *) detoast_attr(cache->toasted);
	NcFilter filter = nc_bloom_filter(bloom);
	Size bytes = nc_shape_bytes(filter.shape);
	char *memory = MemoryContextAlloc(context, bytes + NC_CACHE_LINE);
	char *aligned = memory + -(uintptr_t) memory % NC_CACHE_LINE;

	cache->memory = memory;
	cache->filter =
		(NcFilter){filter.shape, memcpy(aligned, filter.data, bytes)};
	pfree(bloom);
}

/* Tests a hash against a compressed or out-of-line value. */
static bool
contains_toasted(FmgrInfo *flinfo, struct varlena *toasted, uint64 hash)
{
	ProbeCache *cache = cache_for(flinfo, toasted);

	if (cache->slices_left > 0)
	{
		cache->slices_left--;
		return contains_by_slices(toasted, hash);
	}
	if (cache->memory == NULL)
		detoast_into_cache(cache, flinfo->fn_mcxt);
	return nc_filter_contains(&cache->filter, hash);
}

/* bloom_contains(): false if the element was certainly never added. */
static Datum
contains_element(FunctionCallInfo fcinfo, NcElementHash hash_element)
{
	struct varlena *given = PG_GETARG_RAW_VARLENA_P(0);
	uint64 hash = hash_element(PG_GETARG_DATUM(1));
	NcFilter filter;

	if (VARATT_IS_EXTERNAL_ONDISK(given) || VARATT_IS_COMPRESSED(given))
		PG_RETURN_BOOL(contains_toasted(fcinfo->flinfo, given, hash));

	filter = nc_bloom_filter(NC_GETARG_BLOOM(0));
	PG_RETURN_BOOL(nc_filter_contains(&filter, hash));
}

NC_FOR_EACH_ELEMENT_TYPE(nc_bloom_contains, contains_element)

/*
 * bloom_agg and bloom_union_agg.  They have the same state type, and the same
 * support functions except for the transition function.
 */

/* Hashes are added in batches, so that their blocks can be prefetched. */
#define BATCH 64

typedef struct BloomState
{
	NcBloom *bloom;
	NcHeader header; /* parsed from "bloom" */
	NcFilter filter; /* points into "bloom" */
	size_t pending;	 /* number of "hashes" that are not yet added */
	uint64_t hashes[BATCH];
} BloomState;

static MemoryContext
aggregate_context(FunctionCallInfo fcinfo)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "bloom aggregate function called in non-aggregate context");
	return context;
}

static BloomState *
state_argument(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : (BloomState *) PG_GETARG_POINTER(n);
}

static Datum
state_result(FunctionCallInfo fcinfo, BloomState *state)
{
	fcinfo->isnull = state == NULL;
	return PointerGetDatum(state);
}

/* Makes an aggregate state that owns "bloom" and will modify it. */
static BloomState *
make_state(NcBloom *bloom)
{
	BloomState *state = palloc(sizeof(BloomState));

	state->bloom = bloom;
	state->header = header_of(bloom);
	state->filter = nc_bloom_filter(bloom);
	state->pending = 0;
	return state;
}

/* Adds the pending hashes, and returns the state's value. */
static NcBloom *
flush_batch(BloomState *state)
{
	nc_filter_add_many(&state->filter, state->hashes, state->pending);
	state->pending = 0;
	return state->bloom;
}

/* Adds a value's bits to the state, which is created if it is NULL. */
static BloomState *
unite_with_state(FunctionCallInfo fcinfo, BloomState *state, NcBloom *bloom)
{
	if (state == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(aggregate_context(fcinfo));

		state = make_state(copy_bloom(bloom));
		MemoryContextSwitchTo(caller);
	}
	else
		combine(state->bloom, bloom, nc_filter_union);
	return state;
}

/* bloom_agg's transition function: hashes an element into the next batch. */
static inline Datum
accumulate_element(FunctionCallInfo fcinfo, NcElementHash hash)
{
	BloomState *state = state_argument(fcinfo, 0);
	bool has_rate = PG_NARGS() > 3;
	int64 capacity;
	double rate;

	if (PG_ARGISNULL(1))
		return state_result(fcinfo, state);

	/* Skipping a row with a null capacity or rate would lose its element. */
	if (PG_ARGISNULL(2) || (has_rate && PG_ARGISNULL(3)))
		ereport(
			ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("capacity and false-positive rate must not be null"),
			errhint("Pass constants, as in bloom_agg(name, 100000, 0.01)."));
	capacity = PG_GETARG_INT64(2);
	rate = has_rate ? PG_GETARG_FLOAT8(3) : NC_DEFAULT_RATE;

	if (unlikely(state == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(aggregate_context(fcinfo));

		state = make_state(create_for(capacity, rate));
		MemoryContextSwitchTo(caller);
	}
	else if (state->header.capacity != (uint64) capacity ||
			 state->header.rate != rate)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"capacity and false-positive rate must be the same in every row of a group"),
			errdetail(
				"One row has capacity %llu and rate %g, and another has capacity %lld and rate %g.",
				(unsigned long long) state->header.capacity, state->header.rate,
				(long long) capacity, rate),
			errhint("Pass constants, as in bloom_agg(name, 100000, 0.01)."));

	state->hashes[state->pending] = hash(PG_GETARG_DATUM(1));
	nc_filter_prefetch(&state->filter, state->hashes[state->pending]);
	if (++state->pending == BATCH)
		flush_batch(state);
	PG_RETURN_POINTER(state);
}

NC_FOR_EACH_ELEMENT_TYPE(nc_bloom_agg_step, accumulate_element)

/* bloom_union_agg's transition function. */
PG_FUNCTION_INFO_V1(nc_bloom_union_agg_step);
Datum
nc_bloom_union_agg_step(PG_FUNCTION_ARGS)
{
	BloomState *state = state_argument(fcinfo, 0);

	if (!PG_ARGISNULL(1))
		state = unite_with_state(fcinfo, state, NC_GETARG_BLOOM(1));
	return state_result(fcinfo, state);
}

PG_FUNCTION_INFO_V1(nc_bloom_agg_combine);
Datum
nc_bloom_agg_combine(PG_FUNCTION_ARGS)
{
	BloomState *state = state_argument(fcinfo, 0);
	BloomState *other = state_argument(fcinfo, 1);

	if (other != NULL)
		state = unite_with_state(fcinfo, state, flush_batch(other));
	return state_result(fcinfo, state);
}

/*
 * The final function, and also the serialization function.  It returns a copy,
 * since a window aggregate goes on adding to the state.
 */
PG_FUNCTION_INFO_V1(nc_bloom_agg_final);
Datum
nc_bloom_agg_final(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(copy_bloom(flush_batch(state_argument(fcinfo, 0))));
}

PG_FUNCTION_INFO_V1(nc_bloom_agg_deserialize);
Datum
nc_bloom_agg_deserialize(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(make_state(NC_GETARG_BLOOM_COPY(0)));
}
