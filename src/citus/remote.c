/*
 * remote.c
 *		Asking other nodes, over Citus's connections, as the current user.
 *
 *	nc_call_at_shard	one node; in our transaction
 *	nc_ask_all_nodes	all at once; sees only what is committed
 *
 * Changes go by broadcast.c.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "utils/typcache.h"

#include "citus/citus.h"

/* For the news of a commit, which comes just after the commit itself. */
#define MOVE_PAUSE_MICROSECONDS 5000

/* A prepared query, which lasts as long as its table's entry in the cache. */
typedef struct SavedPlan
{
	const char *query;
	SPIPlanPtr plan;
	MemoryContextCallback on_free;
} SavedPlan;

/* Copies the first row of SPI's result out, and finishes with SPI. */
static void
finish_with_row(int status, Datum *values, bool *nulls)
{
	TupleDesc desc;

	if (status != SPI_OK_SELECT || SPI_processed == 0)
		elog(ERROR, "a query on the cluster returned no row");

	desc = SPI_tuptable->tupdesc;
	heap_deform_tuple(SPI_copytuple(SPI_tuptable->vals[0]), desc, values,
					  nulls);
	SPI_finish();
}

/* Runs a query of ours here, and returns its one row. */
void
nc_query_row(const char *query, const NcParameter *parameters, int count,
			 Datum *values, bool *nulls)
{
	int level = nc_set_for_now("search_path", "pg_catalog, pg_temp");
	NcBound bound = {0};

	nc_bind(&bound, parameters, count);
	SPI_connect();
	finish_with_row(SPI_execute_with_args(query, count, bound.types,
										  bound.values, bound.nulls, false, 0),
					values, nulls);
	AtEOXact_GUC(true, level);
}

/* Runs DDL or the like as SQL, so that Citus passes it on to other nodes. */
void
nc_run_utility(const char *command)
{
	SPI_connect();
	if (SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not execute \"%s\"", command);
	SPI_finish();
}

/* Appends "WHERE name = $n", by which Citus finds the shard, and binds $n. */
static void
append_route(StringInfo query, NcBound *bound, const NcSource *source,
			 const text *value)
{
	Oid equals =
		lookup_type_cache(source->column.base_type, TYPECACHE_EQ_OPR)->eq_opr;
	Form_pg_operator row = (Form_pg_operator) GETSTRUCT(
		SearchSysCacheCopy1(OPEROID, ObjectIdGetDatum(equals)));

	nc_bind(bound, &(NcParameter){PointerGetDatum(value), row->oprright}, 1);
	appendStringInfo(query, " WHERE %s OPERATOR(%s.%s) $%d",
					 quote_identifier(NameStr(source->definition.column)),
					 quote_identifier(get_namespace_name(row->oprnamespace)),
					 NameStr(row->oprname), bound->count);
}

static void
free_plan(void *arg)
{
	SPI_freeplan(arg);
}

static SPIPlanPtr
plan_for(NcCitusTable *table, const char *query, NcBound *bound)
{
	MemoryContext caller;
	SPIPlanPtr plan;
	SavedPlan *saved;
	ListCell *cell;

	foreach(cell, table->plans)
	{
		saved = lfirst(cell);
		if (strcmp(saved->query, query) == 0)
			return saved->plan;
	}

	plan = SPI_prepare(query, bound->count, bound->types);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", query);

	caller = MemoryContextSwitchTo(table->memory);
	saved = palloc(sizeof(SavedPlan));
	*saved = (SavedPlan){pstrdup(query), plan, {free_plan, plan}};
	MemoryContextRegisterResetCallback(table->memory, &saved->on_free);
	table->plans = lappend(table->plans, saved);
	MemoryContextSwitchTo(caller);
	return plan;
}

/*
 * Sends a request to the node that has a value's shard, over the connection
 * that has our transaction's writes to it.  Returns the reply, or NULL if the
 * shard is no longer there.  The cache must be pinned.
 *
 * It is an ordinary query, which Citus routes.  With HAVING and no aggregate,
 * the server returns one row and never reads the table.
 */
StringInfo
nc_call_at_shard(const NcSource *source, const text *value,
				 const StringInfoData *request)
{
	NcCitusTable *table = nc_table_of(source);
	NcParameter arguments[] = {
		{CStringGetTextDatum(NameStr(source->definition.ns)), TEXTOID},
		{nc_message_to_bytea(request), BYTEAOID}};
	StringInfoData query;
	NcBound bound = {0};
	Datum reply;
	bool isnull;
	int level;

	/* As the query will, but before we spell out a name that may be gone. */
	LockRelationOid(table->oid, AccessShareLock);
	if (get_rel_name(table->oid) == NULL)
		return NULL;

	nc_bind(&bound, arguments, lengthof(arguments));
	initStringInfo(&query);
	appendStringInfo(&query, "SELECT %s($1, $2) FROM %s",
					 nc_qualified_function(nc_node_function()),
					 nc_relation_name(table->oid));
	if (table->kind == NC_CITUS_HASHED)
		append_route(&query, &bound, source, value);
	appendStringInfoString(&query, " HAVING true");

	nc_send_settings();

	/* Within a query on a shard this is right only in the session's backend. */
	level =
		nc_serves_another_node() ?
			NewGUCNestLevel() :
			nc_set_for_now("citus.allow_nested_distributed_execution", "on");
	SPI_connect();
	finish_with_row(nc_execute_routed(plan_for(table, query.data, &bound),
									  table->oid, bound.values, bound.nulls),
					&reply, &isnull);
	AtEOXact_GUC(true, level);
	return isnull ? NULL : nc_message_of_bytea(reply);
}

/* Prepares for another try, after a node has said that a shard is not there. */
void
nc_await_move(const NcSource *source, int place)
{
	const NcCitusTable *table = nc_table_of(source);

	if (place < table->nshards)
		nc_shard_is_settled_on(table->shards[place].id, NC_COORDINATOR, true);

	/* Or the table is being replaced, and then we wait as a query would. */
	LockRelationOid(table->oid, AccessShareLock);
	UnlockRelationOid(table->oid, AccessShareLock);
	nc_citus_forget_table(source->definition.table);
	pg_usleep(MOVE_PAUSE_MICROSECONDS);
	CHECK_FOR_INTERRUPTS();
}

/*
 * Runs a query that returns JSON.  The result is a jsonb array with an object
 * for each node: its "groupid", its "node", and a "result" or an "error".
 */
Datum
nc_ask_all_nodes(const char *query)
{
	Datum result;
	bool isnull;

	nc_query_row(
		"SELECT jsonb_agg(jsonb_build_object("
		"  'groupid', coalesce(groupid, 0),"
		"  'node', coalesce(nodename || ':' || nodeport, 'the coordinator'),"
		"  'result', CASE WHEN success THEN nullif(result, '')::jsonb END,"
		"  'error', CASE WHEN NOT success THEN result END))"
		" FROM run_command_on_all_nodes($1) LEFT JOIN pg_dist_node USING (nodeid)",
		&(NcParameter){CStringGetTextDatum(query), TEXTOID}, 1, &result,
		&isnull);
	return result;
}
