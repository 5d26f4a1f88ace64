/*
 * aggregate.c
 *		bloom_agg and bloom_union_agg, which share their state and all their
 *		support functions but the transition.
 */
#include "postgres.h"

#include "type/type.h"

/* A hash waits in a batch while its block is fetched and the scan goes on. */
#define BATCH 64

typedef struct BloomState
{
	NcBloom *bloom;
	NcHeader header;
	NcFilter filter;
	size_t pending;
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

/* The state takes over the value, and will change it. */
static BloomState *
make_state(NcBloom *bloom)
{
	BloomState *state = palloc(sizeof(BloomState));

	state->bloom = bloom;
	state->header = nc_bloom_header(bloom);
	state->filter = nc_bloom_filter(bloom);
	state->pending = 0;
	return state;
}

/* The state's value, brought up to date. */
static NcBloom *
settle(BloomState *state)
{
	nc_filter_add_many(&state->filter, state->hashes, state->pending);
	state->pending = 0;
	return state->bloom;
}

static BloomState *
absorb(FunctionCallInfo fcinfo, BloomState *state, NcBloom *bloom)
{
	if (state == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(aggregate_context(fcinfo));

		state = make_state(nc_bloom_copy(bloom));
		MemoryContextSwitchTo(caller);
	}
	else
		nc_bloom_unite(state->bloom, bloom);
	return state;
}

/* bloom_agg's transition: hashes one value, to be added with its batch. */
static inline Datum
accumulate_element(FunctionCallInfo fcinfo, NcElementHash hash)
{
	BloomState *state = state_argument(fcinfo, 0);
	bool has_rate = PG_NARGS() > 3;
	int64 capacity;
	double rate;

	if (PG_ARGISNULL(1))
		return state_result(fcinfo, state);

	/* Skipping such a row would make its value test as absent. */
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

		state = make_state(nc_bloom_create_for(capacity, rate));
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
		settle(state);
	PG_RETURN_POINTER(state);
}

NC_FOR_EACH_ELEMENT_TYPE(nc_bloom_agg_step, accumulate_element)

PG_FUNCTION_INFO_V1(nc_bloom_union_agg_step);
Datum
nc_bloom_union_agg_step(PG_FUNCTION_ARGS)
{
	BloomState *state = state_argument(fcinfo, 0);

	if (!PG_ARGISNULL(1))
		state = absorb(fcinfo, state, NC_GETARG_BLOOM(1));
	return state_result(fcinfo, state);
}

PG_FUNCTION_INFO_V1(nc_bloom_agg_combine);
Datum
nc_bloom_agg_combine(PG_FUNCTION_ARGS)
{
	BloomState *state = state_argument(fcinfo, 0);
	BloomState *other = state_argument(fcinfo, 1);

	if (other != NULL)
		state = absorb(fcinfo, state, settle(other));
	return state_result(fcinfo, state);
}

/*
 * Also the serialization function.  It returns a copy, since a window goes on
 * adding to the state.
 */
PG_FUNCTION_INFO_V1(nc_bloom_agg_final);
Datum
nc_bloom_agg_final(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(nc_bloom_copy(settle(state_argument(fcinfo, 0))));
}

PG_FUNCTION_INFO_V1(nc_bloom_agg_deserialize);
Datum
nc_bloom_agg_deserialize(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(make_state(NC_GETARG_BLOOM_COPY(0)));
}
