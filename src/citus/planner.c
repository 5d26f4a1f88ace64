/*
 * planner.c
 *		Planning the queries that carry our requests.
 *
 * nc_call_at_shard() names a table only to be routed, and reads none of it.  So
 * the sender needs no privilege on the table, and the receiver plans without
 * the shard.  The sender's planner still runs functions from the table's
 * indexes, constraints and policies; see catalog/identity.c for the role.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/planner.h"
#include "rewrite/rewriteManip.h"
#include "utils/plancache.h"

#include "citus/citus.h"

/* The query that we are sending. */
typedef struct Sending
{
	const char *text; /* only its address tells it from a user's */
	Oid table;
} Sending;

static Sending sending;
static planner_hook_type previous_hook;

/* Runs a query of nc_call_at_shard()'s, and returns SPI's status. */
int
nc_execute_routed(SPIPlanPtr plan, Oid table, Datum *values, const char *nulls)
{
	const CachedPlanSource *source = linitial(SPI_plan_get_plan_sources(plan));
	Sending outer = sending;
	volatile int status = 0;

	sending = (Sending){source->query_string, table};
	PG_TRY();
	{
		status = SPI_execute_plan(plan, values, nulls, true, 0);
	}
	PG_FINALLY();
	{
		sending = outer;
	}
	PG_END_TRY();
	return status;
}

/* Does it give just one row, computed without any of its tables' rows? */
static bool
ignores_its_tables(const Query *query)
{
	const Const *having = (const Const *) query->havingQual;

	return having != NULL && IsA(having, Const) && !having->constisnull &&
		   DatumGetBool(having->constvalue) && !query->hasAggs &&
		   !query->hasWindowFuncs && !query->hasTargetSRFs &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   query->limitCount == NULL && query->limitOffset == NULL &&
		   query->cteList == NIL && query->rtable != NIL;
}

/* Is it "SELECT namecheck_node_call(...) FROM ... HAVING true"? */
static bool
is_routed_call(const Query *query)
{
	const FuncExpr *call;

	if (!ignores_its_tables(query) || list_length(query->targetList) != 1)
		return false;

	call =
		(const FuncExpr *) linitial_node(TargetEntry, query->targetList)->expr;
	return IsA(call, FuncExpr) && call->funcid == nc_node_function() &&
		   !checkExprHasSubLink((Node *) call);
}

/* Returns a query with the same result and no FROM. */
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

/* The arguments and the result of call_planner(). */
typedef struct Planning
{
	planner_hook_type planner;
	Query *query;
	const char *text;
	int options;
	ParamListInfo parameters;
	PlannedStmt *result;
} Planning;

static void
call_planner(void *arg)
{
	Planning *call = arg;

	call->result =
		call->planner(call->query, call->text, call->options, call->parameters);
}

static PlannedStmt *
plan(Query *query, const char *text, int options, ParamListInfo parameters)
{
	planner_hook_type next = previous_hook ? previous_hook : standard_planner;
	Planning call = {next, query, text, options, parameters};

	if (text == NULL || text != sending.text)
	{
		if (is_routed_call(query) &&
			!nc_is_citus_table(
				linitial_node(RangeTblEntry, query->rtable)->relid))
			query = without_tables(query);
		return next(query, text, options, parameters);
	}

	nc_first_table_rights(query)->requiredPerms = ACL_NO_RIGHTS;
	nc_run_table_code(nc_relation_owner(sending.table), call_planner, &call);
	return call.result;
}

void
nc_citus_install_planner_hook(void)
{
	previous_hook = planner_hook;
	planner_hook = plan;
}
