/*
 * maintain.c
 *		Rebuilding, verifying and describing the filters of all shards.
 *
 * Normally all nodes work in parallel, each on its own shards.  That takes new
 * connections, which would not see a watch that our transaction has just
 * created.  So after a write we visit the shards one by one, over the
 * transaction's own connections.
 */
#include "postgres.h"

#include "citus/citus.h"

/* The integers of a reply. */
enum
{
	NAMES,	   /* names read, or missing from a filter */
	PLACES,	   /* groups of colocated shards processed */
	NOT_READY, /* filters that could not be verified */
	CHECKSUM,  /* of the node's policy, when verifying */
	RESULTS
};

/* Stands for all the shards that a node has. */
#define ALL_SHARDS 0

/* Joins the replies of all nodes ($1), and picks one of their errors. */
#define JOIN_REPLIES                                                           \
	"SELECT string_agg(decode(result, 'hex'), ''), min(node || ': ' || error)" \
	" FROM jsonb_to_recordset($1) AS n (node text, result text, error text)"

/* What a request asks for. */
typedef struct Task
{
	NcSizing requested;
	bool verify;
} Task;

/*
 * Adds up the filters of a table ($2) for a namespace, a column and a kind of
 * key ($3 to $5), from what the nodes have said ($1).  A shard of which its
 * node says nothing is unavailable, and the worst shard gives the state.  The
 * copies of a reference table have the same names, so those count once.
 */
#define SUM_OF_SHARDS                                                          \
	"WITH nodes AS (SELECT * FROM jsonb_to_recordset($1)"                      \
	"  AS n (groupid int, node text, result jsonb, error text)),"              \
	" filters AS (SELECT groupid, f.* FROM nodes, jsonb_to_recordset(result)"  \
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

static StringInfo
make_request(const Task *task, uint64 shard)
{
	StringInfo request = nc_request_begin(NC_REQUEST_MAINTAIN);

	nc_put_string(request, psprintf("%.17g", task->requested.rate));
	nc_put_int(request, (int64) task->requested.capacity);
	nc_put_int(request, task->verify);
	nc_put_int(request, (int64) shard);
	return request;
}

static Task
get_task(StringInfo request)
{
	const char *rate = nc_get_string(request);
	int64 capacity = nc_get_int(request);
	Task task = {.verify = nc_get_int(request) != 0};

	nc_require_well_formed(rate != NULL);
	task.requested.rate = strtod(rate, NULL);
	task.requested.capacity = capacity;
	if (task.requested.rate != 0)
		nc_require_valid_rate(task.requested.rate);
	if (capacity != 0)
		nc_require_valid_capacity(capacity);
	return task;
}

/* Rebuilds or verifies the sources of one group of colocated shards. */
static void
maintain_place(List *definitions, const Task *task, int64 *results)
{
	ListCell *cell;

	results[PLACES]++;
	if (!task->verify)
		results[NAMES] += nc_rebuild_sources(definitions, task->requested);
	foreach(cell, task->verify ? definitions : NIL)
		results[NOT_READY] += !nc_verify(
			((NcDefinition *) lfirst(cell))->trigger, &results[NAMES]);
}

/* Rebuilds or verifies shards that are on this node. */
bool
nc_serve_maintain(const text *name, StringInfo request, StringInfo reply)
{
	NcNamespace *ns = nc_namespace_to_maintain(name);
	NameData padded = ns->name;
	Task task = get_task(request);
	uint64 wanted = nc_get_int(request);
	int64 results[RESULTS] = {0};
	const NcCitusTable *table;
	List *places = NIL;
	ListCell *cell;

	nc_require_can_answer(ns);
	table = nc_table_of(nc_routing_source(ns));
	nc_cache_pin();
	for (int place = 0; place < table->nshards; place++)
	{
		const NcShard *shard = &table->shards[place];
		const NcNamespace *here =
			shard->is_here && (wanted == ALL_SHARDS || wanted == shard->id) ?
				nc_namespace_at(ns, place, true) :
				NULL;

		if (here != NULL)
			places = lappend(places, nc_copy_definitions(here));
	}
	if (task.verify && wanted == ALL_SHARDS)
		results[CHECKSUM] = nc_policy_checksum(&ns->name);
	nc_cache_unpin();

	foreach(cell, places)
		maintain_place(lfirst(cell), &task, results);

	/* Each node rekeys its own copies of the holds, in its own transaction. */
	ns = nc_namespace_latest(&padded);
	if (!task.verify && (wanted == ALL_SHARDS || !nc_needs_copies(ns)))
		nc_rekey_local_holds(ns);

	for (int i = 0; i < RESULTS; i++)
		nc_put_int(reply, results[i]);
	return true;
}

/* Adds a reply to the results, and returns its checksum. */
static int64
add_results(int64 *results, StringInfo reply)
{
	for (int i = 0; i < CHECKSUM; i++)
		results[i] += nc_get_int(reply);
	return nc_get_int(reply);
}

/* Runs a task on all nodes in parallel, and compares their policies. */
static void
on_all_nodes(const NameData *ns, const Task *task, int64 *results)
{
	Datum answers = nc_ask_all_nodes(
		psprintf("SELECT pg_catalog.to_json(pg_catalog.encode(%s, 'hex'))",
				 nc_spell_call(ns, make_request(task, ALL_SHARDS))));
	bool copies_differ = false;
	StringInfo replies;
	int64 checksum;
	Datum values[2];
	bool nulls[2];

	nc_query_row(JOIN_REPLIES, &(NcParameter){answers, JSONBOID}, 1, values,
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

	for (int place = 0; place < table->nshards; place++)
	{
		const text *value = nc_shard_route(source, place);
		StringInfo request = make_request(task, table->shards[place].id);
		StringInfo reply =
			value != NULL ? nc_call_at_shard(source, value, request) : NULL;

		if (reply != NULL)
			add_results(results, reply);
	}
}

/*
 * Rebuilds all shards, or verifies them if "requested" is NULL.  Returns false
 * if a filter was not ready to be verified.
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

	/* Each node has read all of a reference table's names. */
	*names = task.verify || shards > 1 ?
				 results[NAMES] :
				 results[NAMES] / Max(results[PLACES], 1);
	return results[NOT_READY] == 0;
}

/* The rows of namecheck_status for this node's own shards. */
Datum
namecheck_shard_status(PG_FUNCTION_ARGS)
{
	return nc_status_rows(fcinfo, true);
}

/*
 * Computes a sharded table's columns of namecheck_status, from "state" on.  The
 * nodes are asked once for all sources: *gathered is 0 on the first call, and
 * then has their replies, in the parent of the current memory context.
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
		MemoryContext caller =
			MemoryContextSwitchTo(MemoryContextGetParent(CurrentMemoryContext));

		parameters[0].value = *gathered = nc_ask_all_nodes(psprintf(
			"SELECT coalesce(pg_catalog.json_agg(s), '[]') FROM %s() s",
			nc_qualified_function(nc_own_function("namecheck_shard_status"))));
		MemoryContextSwitchTo(caller);
	}
	nc_query_row(SUM_OF_SHARDS, parameters, lengthof(parameters), values,
				 nulls);
}
