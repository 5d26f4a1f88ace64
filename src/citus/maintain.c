/*
 * maintain.c
 *		namecheck_rebuild() and namecheck_verify() for all shards.
 *
 * All nodes work at once, each on its own shards.  But that takes connections
 * of its own, which would not see a watch that our transaction has just made.
 * So after a write we go from shard to shard.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "admin/arguments.h"
#include "admin/rebuild.h"
#include "build/verify.h"
#include "citus/layout.h"
#include "citus/maintain.h"
#include "citus/remote.h"
#include "citus/settings.h"
#include "citus/shards.h"
#include "citus/store_policy.h"

PG_FUNCTION_INFO_V1(namecheck_shard_maintain);

/* The elements of that function's result. */
enum
{
	NAMES,	   /* that were read, or that a filter lacks */
	PLACES,	   /* that were done */
	NOT_READY, /* filters that could not be verified */
	CHECKSUM,  /* of the node's policy, when verifying */
	RESULTS
};

/* Its arguments.  The first three are namecheck_rebuild()'s. */
enum
{
	NAMESPACE,
	RATE,
	CAPACITY,
	VERIFY,
	SHARD, /* null for all that the node has */
	ARGUMENTS
};

/* Adds up the results of all nodes ($1), picks an error, compares checksums. */
#define SUM_OF_NODES                                                           \
	"SELECT ARRAY[sum((result->>0)::bigint), sum((result->>1)::bigint),"       \
	"  sum((result->>2)::bigint)]::bigint[], min(node || ': ' || error),"      \
	"  count(DISTINCT result->>3) > 1"                                         \
	" FROM jsonb_to_recordset($1) AS n (node text, result jsonb, error text)"

static void
maintain_place(List *definitions, NcSizing requested, bool verify,
			   int64 *results)
{
	ListCell *cell;

	results[PLACES]++;
	if (!verify)
		results[NAMES] += nc_rebuild_sources(definitions, requested);
	foreach(cell, verify ? definitions : NIL)
		results[NOT_READY] += !nc_verify(
			((NcDefinition *) lfirst(cell))->trigger, &results[NAMES]);
}

/* Rebuilds or verifies shards that are on this node. */
Datum
namecheck_shard_maintain(PG_FUNCTION_ARGS)
{
	NcNamespace *ns = nc_namespace_to_maintain(fcinfo);
	NcSizing requested = nc_sizing_arguments(fcinfo, RATE, CAPACITY);
	int64 results[RESULTS] = {0};
	Datum elements[RESULTS];
	const NcCitusTable *table;
	List *places = NIL;
	ListCell *cell;

	nc_require_arguments(fcinfo, VERIFY, VERIFY, "verify");
	nc_require_can_answer(ns);
	table = nc_table_of(nc_routing_source(ns));
	nc_cache_pin();
	for (int place = 0; place < table->nshards; place++)
	{
		const NcShard *shard = &table->shards[place];
		const NcNamespace *here =
			shard->is_here && (PG_ARGISNULL(SHARD) ||
							   shard->id == (uint64) PG_GETARG_INT64(SHARD)) ?
				nc_namespace_at(ns, place, true) :
				NULL;

		if (here != NULL)
			places = lappend(places, nc_copy_definitions(here));
	}
	if (PG_GETARG_BOOL(VERIFY) && PG_ARGISNULL(SHARD))
		results[CHECKSUM] = nc_policy_checksum(&ns->name);
	nc_cache_unpin();

	foreach(cell, places)
		maintain_place(lfirst(cell), requested, PG_GETARG_BOOL(VERIFY),
					   results);
	for (int i = 0; i < RESULTS; i++)
		elements[i] = Int64GetDatum(results[i]);
	PG_RETURN_ARRAYTYPE_P(construct_array(elements, RESULTS, INT8OID,
										  sizeof(int64), FLOAT8PASSBYVAL,
										  TYPALIGN_DOUBLE));
}

static void
add_results(int64 *results, Datum array)
{
	Datum *elements;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), INT8OID, sizeof(int64),
					  FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &elements, NULL,
					  &count);
	for (int i = 0; i < Min(count, RESULTS); i++)
		results[i] += DatumGetInt64(elements[i]);
}

static void
on_all_nodes(NcCall call, int64 *results)
{
	Datum answers = nc_ask_all_nodes(
		psprintf("SELECT pg_catalog.to_json(%s)", nc_spell_call(call)));
	Datum values[3];
	bool nulls[3];

	nc_query_row(SUM_OF_NODES, &(NcParameter){answers, JSONBOID}, 1, values,
				 nulls);
	if (!nulls[1])
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("not every node could go through its shards"),
			 errdetail_internal("%s", TextDatumGetCString(values[1])),
			 errhint("The other nodes have finished. See namecheck_status.")));
	if (DatumGetBool(values[2]))
		ereport(
			WARNING,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("the nodes' copies of the policy differ"),
			 errhint(
				 "Unless it is being changed just now, repeat the namecheck_watch() call.")));
	add_results(results, values[0]);
}

static void
shard_by_shard(const NcSource *source, NcCall call, NcParameter *shard,
			   int64 *results)
{
	const NcCitusTable *table = nc_table_of(source);

	for (int place = 0; place < table->nshards; place++)
	{
		const text *value = nc_shard_route(source, place);
		Datum result;

		*shard =
			(NcParameter){UInt64GetDatum(table->shards[place].id), INT8OID};
		if (value != NULL && nc_call_at_shard(source, value, call, &result))
			add_results(results, result);
	}
}

/* Takes namecheck_rebuild()'s or namecheck_verify()'s arguments and place. */
int64
nc_citus_maintain(FunctionCallInfo fcinfo, bool verify)
{
	NcNamespace *ns = nc_namespace_to_maintain(fcinfo);
	const NcSource *source = nc_routing_source(ns);
	const NcCitusTable *table = nc_table_of(source);
	NcParameter arguments[ARGUMENTS] = {{PG_GETARG_DATUM(NAMESPACE), TEXTOID},
										{0, FLOAT8OID, true},
										{0, INT8OID, true},
										{BoolGetDatum(verify), BOOLOID},
										{0, INT8OID, true}};
	NcCall call = {"namecheck_shard_maintain", arguments, ARGUMENTS};
	int64 results[RESULTS] = {0};
	int shards = table->nshards;

	nc_namespace_require_sources(ns);
	for (int i = RATE; i < PG_NARGS(); i++)
	{
		arguments[i].value = PG_GETARG_DATUM(i);
		arguments[i].isnull = PG_ARGISNULL(i);
	}

	nc_cache_pin();
	if (nc_is_on_workers(table) && nc_may_read_shards_directly())
		on_all_nodes(call, results);
	else
		shard_by_shard(source, call, &arguments[SHARD], results);
	nc_cache_unpin();

	if (results[PLACES] < shards)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg("only %d of %d shards were reached", (int) results[PLACES],
					shards),
			 errhint(
				 "Try again in a transaction of its own, while no shard is moving.")));
	if (results[NOT_READY] > 0)
		ereport(WARNING,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("%d filters are not ready, so they were not verified",
						(int) results[NOT_READY]),
				 errdetail("Until a filter is ready it calls no name free."),
				 errhint("See the view namecheck_status.")));

	/* Zero must mean that every filter was verified. */
	fcinfo->isnull = results[NOT_READY] > 0 && results[NAMES] == 0;

	/* Each node has read all of a reference table's names. */
	return verify || shards > 1 ? results[NAMES] :
								  results[NAMES] / Max(results[PLACES], 1);
}
