/*
 * status.c
 *		A sharded table's row in namecheck_status, from those of its shards.
 */
#include "postgres.h"

#include "citus/citus.h"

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

/* The rows of namecheck_status for this node's own shards. */
Datum
namecheck_shard_status(PG_FUNCTION_ARGS)
{
	return nc_status_rows(fcinfo, true);
}

/*
 * Sets the columns from "state" on.  The nodes are asked once for all sources:
 * *gathered is 0 at first, and then has their answers, in the memory above the
 * caller's own.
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
