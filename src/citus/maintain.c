/*
 * maintain.c
 *		Rebuilding, verifying and describing the filters of all shards.
 *
 * Normally all nodes work in parallel, each on its own shards.  Citus opens new
 * connections for that, which would not see a watch that our transaction has
 * just created.  So once the transaction has written, we visit the shards one
 * by one, over the transaction's own connections.
 */
#include "postgres.h"

#include "citus/citus.h"

/* The subscripts of the int64 values in a reply. */
enum
{
	NAMES,	   /* names read, or missing from a filter */
	POSITIONS, /* sets of colocated shards that were processed */
	NOT_READY, /* filters that could not be verified */
	CHECKSUM,  /* of the node's policy, when verifying */
	RESULTS
};

/* The shard ID that selects all the shards on a node. */
#define ALL_SHARDS 0

/* Runs the query in $1 on every node, with a result row for each node. */
#define ON_ALL_NODES                                                           \
	" FROM (SELECT coalesce(groupid, 0) AS groupid,"                           \
	"  coalesce(nodename || ':' || nodeport, 'the coordinator') AS node,"      \
	"  CASE WHEN success THEN nullif(result, '') END AS result,"               \
	"  CASE WHEN NOT success THEN result END AS error"                         \
	" FROM run_command_on_all_nodes($1)"                                       \
	" LEFT JOIN pg_dist_node USING (nodeid)) nodes"

/* The arguments of namecheck_rebuild() or namecheck_verify(). */
typedef struct Task
{
	NcSizing requested;
	bool verify;
} Task;

/*
 * Computes a distributed table's status from the status rows of all nodes ($1).
 * $2 to $5 identify the source: its table, namespace, column and of_skeletons.
 *
 * A shard with no status row is unavailable, and the worst shard gives the
 * table's state.  Every node has all of a reference table's names, so we divide
 * "names" and "capacity" by the shard's number of placements.
 */
#define SUM_OF_SHARDS                                                          \
	"WITH nodes AS (SELECT * FROM jsonb_to_recordset($1)"                      \
	"  AS n (groupid int, node text, result text, error text)),"               \
	" filters AS (SELECT groupid, f.*"                                         \
	"  FROM nodes, jsonb_to_recordset(result::jsonb)"                          \
	"  AS f (namespace text, column_name name, shard bigint,"                  \
	"   of_skeletons boolean, state text, detail text, names bigint,"          \
	"   capacity bigint, bytes bigint, target_fpr float8,"                     \
	"   estimated_fpr float8, checks bigint, maybes bigint,"                   \
	"   built_at timestamptz, progress float8)"                                \
	"  WHERE (namespace, column_name, of_skeletons) = ($3, $4, $5)),"          \
	" shards AS (SELECT f.*, count(*) OVER (PARTITION BY shardid) AS copies,"  \
	"   array_position('{unavailable, stale, building, ready}',"               \
	"    coalesce(state, 'unavailable')) AS rank,"                             \
	"   'Shard ' || shardid || ' on ' || node || ': ' || CASE"                 \
	"    WHEN state IS NOT NULL THEN detail"                                   \
	"    WHEN error IS NOT NULL THEN 'The node did not answer: ' || error"     \
	"    ELSE 'It has no committed watch. Unless a migration or a move is"     \
	" under way, call namecheck_unwatch() and then namecheck_watch().'"        \
	"   END AS said"                                                           \
	"  FROM pg_dist_shard JOIN pg_dist_placement p USING (shardid)"            \
	"  JOIN nodes USING (groupid)"                                             \
	"  LEFT JOIN filters f ON (f.groupid, f.shard) = (p.groupid, shardid)"     \
	"  WHERE logicalrelid = $2)"                                               \
	"SELECT ('{unavailable, stale, building, ready}'::text[])"                 \
	"   [coalesce(min(rank), 1)],"                                             \
	"  (array_agg(said ORDER BY rank, said))[1],"                              \
	"  sum(names::numeric / copies)::bigint,"                                  \
	"  sum(capacity::numeric / copies)::bigint, sum(bytes)::bigint,"           \
	"  max(target_fpr), avg(estimated_fpr),"                                   \
	"  coalesce(sum(checks), 0)::bigint, coalesce(sum(maybes), 0)::bigint,"    \
	"  min(built_at),"                                                         \
	"  CASE WHEN count(progress) > 0"                                          \
	"   THEN avg(coalesce(progress, (state = 'ready')::int)) END"              \
	" FROM shards"

PG_FUNCTION_INFO_V1(namecheck_shard_status);

/* Builds a request to run a task on one shard, or on ALL_SHARDS of a node. */
static StringInfo
make_request(const Task *task, uint64 shard)
{
	StringInfo request = nc_request_begin(NC_REQUEST_MAINTAIN);

	pq_sendfloat8(request, task->requested.rate);
	pq_sendint64(request, (int64) task->requested.capacity);
	pq_sendint64(request, task->verify);
	pq_sendint64(request, (int64) shard);
	return request;
}

/* Reads and validates a task.  A zero rate or capacity means the default. */
static Task
get_task(StringInfo request)
{
	Task task = {0};

	task.requested.rate = pq_getmsgfloat8(request);
	task.requested.capacity = pq_getmsgint64(request);
	task.verify = pq_getmsgint64(request) != 0;
	if (task.requested.rate != 0)
		nc_require_valid_rate(task.requested.rate);
	if (task.requested.capacity != 0)
		nc_require_valid_capacity((int64) task.requested.capacity);
	return task;
}

/* Rebuilds or verifies the sources of one set of colocated shards. */
static void
maintain_shards(List *definitions, const Task *task, int64 *results)
{
	ListCell *cell;

	results[POSITIONS]++;
	if (!task->verify)
		results[NAMES] += nc_rebuild_sources(definitions, task->requested);
	foreach(cell, task->verify ? definitions : NIL)
		results[NOT_READY] += !nc_verify(
			((NcDefinition *) lfirst(cell))->trigger, &results[NAMES]);
}

/*
 * Serves the request from make_request(), for one shard or all shards on this
 * node.  We copy the definitions first, so that we can call nc_cache_unpin()
 * before the builds.
 */
bool
nc_serve_maintain(const text *name, StringInfo request, StringInfo reply)
{
	NcNamespace *ns = nc_namespace_to_maintain(name);
	Task task = get_task(request);
	uint64 wanted = pq_getmsgint64(request);
	int64 results[RESULTS] = {0};
	const NcCitusTable *table;
	List *positions = NIL;
	ListCell *cell;

	nc_require_can_answer(ns);
	table = nc_table_of(nc_routing_source(ns));
	nc_cache_pin();
	for (int position = 0; position < table->nshards; position++)
	{
		const NcShard *shard = &table->shards[position];
		const NcNamespace *here =
			shard->is_here && (wanted == ALL_SHARDS || wanted == shard->id) ?
				nc_namespace_at(ns, position, true) :
				NULL;

		if (here != NULL)
			positions = lappend(positions, nc_copy_definitions(here));
	}
	if (task.verify && wanted == ALL_SHARDS)
		results[CHECKSUM] = nc_policy_checksum(&ns->name);
	nc_cache_unpin();

	foreach(cell, positions)
		maintain_shards(lfirst(cell), &task, results);

	/* Each node rewrites its own stale holds, in its own transaction. */
	ns = nc_namespace_named(name);
	if (!task.verify && (wanted == ALL_SHARDS || !nc_needs_copies(ns)))
		nc_rekey_local_holds(ns);

	for (int i = 0; i < RESULTS; i++)
		pq_sendint64(reply, results[i]);
	return true;
}

/* Adds one node's reply to the results, and returns the reply's checksum. */
static int64
add_results(int64 *results, StringInfo reply)
{
	for (int i = 0; i < CHECKSUM; i++)
		results[i] += pq_getmsgint64(reply);
	return pq_getmsgint64(reply);
}

/* Runs a task on all nodes in parallel, and warns if their policies differ. */
static void
on_all_nodes(const NameData *ns, const Task *task, int64 *results)
{
	const char *query =
		psprintf("SELECT pg_catalog.encode(%s, 'hex')",
				 nc_deparse_request(ns, make_request(task, ALL_SHARDS)));
	bool copies_differ = false;
	StringInfo replies;
	int64 checksum;
	Datum values[2];
	bool nulls[2];

	nc_query_row("SELECT string_agg(decode(result, 'hex'), ''),"
				 " min(node || ': ' || error)" ON_ALL_NODES,
				 &(NcParameter){CStringGetTextDatum(query), TEXTOID}, 1, values,
				 nulls);
	if (!nulls[1])
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("not every node could go through its shards"),
			 errdetail_internal("%s", TextDatumGetCString(values[1])),
			 errhint("The other nodes have finished. See namecheck_status.")));

	nc_require_well_formed(!nulls[0]);
	replies = nc_message_of_bytea(values[0]);
	checksum = add_results(results, replies);
	while (nc_message_has_more(replies))
		copies_differ |= add_results(results, replies) != checksum;
	if (copies_differ)
		ereport(
			WARNING,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("the nodes' copies of the policy differ"),
			 errhint(
				 "Unless it is being changed just now, repeat the namecheck_watch() call.")));
}

/* Runs a task on each shard in turn, inside our transaction. */
static void
shard_by_shard(const NcSource *source, const Task *task, int64 *results)
{
	const NcCitusTable *table = nc_table_of(source);

	for (int position = 0; position < table->nshards; position++)
	{
		const text *value = nc_shard_route(source, position);
		StringInfo request = make_request(task, table->shards[position].id);
		StringInfo reply =
			value != NULL ? nc_call_at_shard(source, value, request) : NULL;

		if (reply != NULL)
			add_results(results, reply);
	}
}

/*
 * Rebuilds all shards, or verifies them if "requested" is NULL.  Sets *names to
 * the number of names that a rebuild read, or that a verification found
 * missing.  Returns false if a filter was not ready to be verified.
 */
bool
nc_citus_maintain(NcNamespace *ns, const NcSizing *requested, int64 *names)
{
	const NcSource *source = nc_routing_source(ns);
	const NcCitusTable *table = nc_table_of(source);
	Task task = {requested != NULL ? *requested : (NcSizing){0},
				 .verify = requested == NULL};
	int64 results[RESULTS] = {0};
	int shards = table->nshards;

	nc_namespace_require_sources(ns);
	nc_cache_pin();
	if (nc_is_on_workers(table) && nc_may_read_shards_directly())
		on_all_nodes(&ns->name, &task, results);
	else
		shard_by_shard(source, &task, results);
	nc_cache_unpin();

	if (results[POSITIONS] < shards)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg("only %d of %d shards were reached",
					(int) results[POSITIONS], shards),
			 errhint(
				 "Try again in a transaction of its own, while no shard is moving.")));
	if (results[NOT_READY] > 0)
		ereport(WARNING,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("%d filters are not ready, so they were not verified",
						(int) results[NOT_READY]),
				 errdetail("Until a filter is ready it calls no name free."),
				 errhint("See the view namecheck_status.")));

	/* For a reference table, each node's rebuild has counted every name. */
	*names = task.verify || shards > 1 ?
				 results[NAMES] :
				 results[NAMES] / Max(results[POSITIONS], 1);
	return results[NOT_READY] == 0;
}

/* Returns the rows of namecheck_status for this node's own shards. */
Datum
namecheck_shard_status(PG_FUNCTION_ARGS)
{
	return nc_status_rows(fcinfo, true);
}

/*
 * Computes a sharded source's columns of namecheck_status, from "state" on.
 *
 * We query the nodes only once for all sources.  *gathered must be 0 on the
 * first call, which stores the replies there, allocated in the parent of the
 * current memory context.
 */
void
nc_citus_describe_filters(NcSource *source, Datum *gathered, Datum *values,
						  bool *nulls)
{
	const NcDefinition *definition = &source->definition;
	NcParameter parameters[] = {
		{*gathered, JSONBOID},
		{ObjectIdGetDatum(definition->table), OIDOID},
		{CStringGetTextDatum(NameStr(definition->ns)), TEXTOID},
		{NameGetDatum(&definition->column), NAMEOID},
		{BoolGetDatum(definition->of_skeletons), BOOLOID}};

	if (*gathered == 0)
	{
		const char *query = psprintf(
			"SELECT coalesce(pg_catalog.json_agg(s), '[]') FROM %s() s",
			nc_qualified_function(nc_own_function("namecheck_shard_status")));
		MemoryContext caller =
			MemoryContextSwitchTo(MemoryContextGetParent(CurrentMemoryContext));
		bool isnull;

		nc_query_row("SELECT jsonb_agg(nodes)" ON_ALL_NODES,
					 &(NcParameter){CStringGetTextDatum(query), TEXTOID}, 1,
					 gathered, &isnull);
		parameters[0].value = *gathered;
		MemoryContextSwitchTo(caller);
	}
	nc_query_row(SUM_OF_SHARDS, parameters, lengthof(parameters), values,
				 nulls);
}
