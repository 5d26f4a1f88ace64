/*
 * remote.c
 *		Sending a request to the node that has a given shard.
 *
 * We run this query, which Citus routes to the shard's node as it would any
 * other: as the current user, and over the connection that has the
 * transaction's writes to the shard.
 *
 *		SELECT namecheck_node_call($1, $2) FROM t WHERE name = $3 HAVING true
 *
 * With HAVING and no aggregate, the query returns one row and reads no tuple.
 * It names the table only to be routed.  So our planner hook drops the table's
 * privilege check on the sender, and removes the shard from the query on the
 * receiver.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "optimizer/planner.h"
#include "rewrite/rewriteManip.h"
#include "utils/plancache.h"
#include "utils/typcache.h"

#include "citus/citus.h"

/* The query that nc_call_at_shard() is executing, for the planner hook. */
typedef struct Sending
{
	const char *text; /* compared by address, as a user could copy the text */
	Oid table;
} Sending;

static Sending sending;
static planner_hook_type previous_hook;

/* How long to wait for the invalidation messages after a move commits. */
#define MOVE_PAUSE_MICROSECONDS 5000

/*
 * True if a query has the form "SELECT namecheck_node_call(...) FROM ... HAVING
 * true", and so returns the same row whatever its tables contain.
 */
static bool
is_routed_call(const Query *query)
{
	const Const *having = (const Const *) query->havingQual;
	const FuncExpr *call;

	if (having == NULL || !IsA(having, Const) || having->constisnull ||
		!DatumGetBool(having->constvalue) || query->hasAggs ||
		query->hasWindowFuncs || query->hasTargetSRFs ||
		query->groupClause != NIL || query->groupingSets != NIL ||
		query->limitCount != NULL || query->limitOffset != NULL ||
		query->cteList != NIL || query->rtable == NIL ||
		list_length(query->targetList) != 1)
		return false;

	call =
		(const FuncExpr *) linitial_node(TargetEntry, query->targetList)->expr;
	return IsA(call, FuncExpr) && call->funcid == nc_node_function() &&
		   !checkExprHasSubLink((Node *) call);
}

/* Returns a query with the same target list and no FROM clause. */
static Query *
without_tables(const Query *query)
{
	Query *bare = makeNode(Query);

	bare->commandType = CMD_SELECT;
	bare->canSetTag = query->canSetTag;
	bare->targetList = query->targetList;
	bare->jointree = makeFromExpr(NIL, NULL);
	return bare;
}

/*
 * The planner hook.  On the receiver, removes the shard from a routed call.
 *
 * On the sender, drops the privilege check on the table, and plans under
 * nc_enter_table_code().  Planning can evaluate functions from the table's
 * indexes, constraints and row-security policies, which must not get a
 * superuser's rights.
 */
static PlannedStmt *
plan(Query *query, const char *text, int options,
	 ParamListInfo parameters NC_EXPLAIN_STATE(ExplainState *explain))
{
	planner_hook_type next = previous_hook ? previous_hook : standard_planner;
	NcIdentity caller = {InvalidOid};
	PlannedStmt *result;

	if (text != NULL && text == sending.text)
	{
		nc_first_table_rights(query)->requiredPerms = ACL_NO_RIGHTS;
		caller = nc_enter_table_code(nc_relation_owner(sending.table));
	}
	else if (is_routed_call(query) &&
			 !nc_is_citus_table(
				 linitial_node(RangeTblEntry, query->rtable)->relid))
		query = without_tables(query);

	result = next(query, text, options, parameters NC_EXPLAIN_STATE(explain));
	nc_leave(caller);
	return result;
}

void
nc_citus_install_planner_hook(void)
{
	previous_hook = planner_hook;
	planner_hook = plan;
}

/* Copies out the first row of SPI's result, and calls SPI_finish(). */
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

/* Runs a query locally with a safe search_path, and returns its first row. */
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

/* Runs a utility command through SPI, so that Citus propagates it. */
void
nc_run_utility(const char *command)
{
	SPI_connect();
	if (SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not execute \"%s\"", command);
	SPI_finish();
}

/* Appends the clause "WHERE name = $n" by which Citus routes, and binds $n. */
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

/* Returns a plan's query string, at the address that the planner hook gets. */
static const char *
text_of(SPIPlanPtr plan)
{
	return ((CachedPlanSource *) linitial(SPI_plan_get_plan_sources(plan)))
		->query_string;
}

/*
 * Returns the plan for a table's routed query.  The plan is saved until the
 * NcCitusTable is freed.  We prepare a new plan if the query's text has
 * changed, as it does when a schema is renamed.
 */
static SPIPlanPtr
plan_for(NcCitusTable *table, const char *query, NcBound *bound)
{
	MemoryContextCallback *on_free;
	SPIPlanPtr plan;

	if (table->plan != NULL && strcmp(text_of(table->plan), query) == 0)
		return table->plan;

	on_free = MemoryContextAlloc(table->memory, sizeof(MemoryContextCallback));
	plan = SPI_prepare(query, bound->count, bound->types);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", query);
	*on_free = (MemoryContextCallback){free_plan, plan};
	MemoryContextRegisterResetCallback(table->memory, on_free);
	table->plan = plan;
	return plan;
}

/* Executes a routed query, and returns the reply, or NULL for a null. */
static StringInfo
execute_routed(NcCitusTable *table, const char *query, NcBound *bound)
{
	Sending outer = sending;
	SPIPlanPtr plan;
	Datum reply;
	bool isnull;

	SPI_connect();
	plan = plan_for(table, query, bound);
	sending = (Sending){text_of(plan), table->oid};
	PG_TRY();
	{
		finish_with_row(
			SPI_execute_plan(plan, bound->values, bound->nulls, true, 0),
			&reply, &isnull);
	}
	PG_FINALLY();
	{
		sending = outer;
	}
	PG_END_TRY();
	return isnull ? NULL : nc_message_of_bytea(reply);
}

/*
 * Sends a request to the node whose shard would store a value of the
 * distribution column.  Returns the reply, or NULL if the shard is no longer on
 * that node.  The caller must have called nc_cache_pin().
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
	StringInfo reply;
	int level;

	/* Lock the table before deparsing its name, as it may have been dropped. */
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

	/*
	 * By default, Citus refuses a distributed query inside a query on a shard.
	 * We lift that ban only in the client's own backend, since no other backend
	 * knows all of the transaction's connections.
	 */
	level =
		nc_serves_another_node() ?
			NewGUCNestLevel() :
			nc_set_for_now("citus.allow_nested_distributed_execution", "on");
	reply = execute_routed(table, query.data, &bound);
	AtEOXact_GUC(true, level);
	return reply;
}

/*
 * Prepares to retry a request after a node has replied that it lacks the shard
 * at a position.  Waits for any move of the shard to end, and drops our cached
 * metadata.
 */
void
nc_await_move(const NcSource *source, int position)
{
	const NcCitusTable *table = nc_table_of(source);

	if (position < table->nshards)
		nc_shard_is_settled_on(table->shards[position].id, NC_COORDINATOR,
							   true);

	/* Also wait for alter_distributed_table(), which replaces the table. */
	LockRelationOid(table->oid, AccessShareLock);
	UnlockRelationOid(table->oid, AccessShareLock);
	nc_citus_forget_table(source->definition.table);
	pg_usleep(MOVE_PAUSE_MICROSECONDS);
	CHECK_FOR_INTERRUPTS();
}
