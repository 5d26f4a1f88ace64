/*
 * planner.c
 *		Planning the queries that carry our calls, with no owner's code as the
 *		caller.
 *
 * nc_call_at_shard() names a table only to be routed.  But the planner runs
 * functions from a table's indexes, constraints and policies, as whoever asks.
 * So the sender plans as the table's owner, and the receiver without the shard.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"

#include "catalog/identity.h"
#include "catalog/objects.h"
#include "citus/metadata.h"
#include "citus/planner.h"
#include "citus/remote.h"

#define ROUTED_PREFIX "namecheck_shard_"

static planner_hook_type previous_hook;

/* Is it "SELECT namecheck_shard_...(...) FROM ... HAVING true"? */
static bool
is_routed_call(const Query *query)
{
	const Const *having = (const Const *) query->havingQual;
	const FuncExpr *call;
	const char *name;

	if (having == NULL || !IsA(having, Const) || having->constisnull ||
		!DatumGetBool(having->constvalue) || query->hasAggs ||
		query->hasSubLinks || query->groupClause != NIL ||
		query->groupingSets != NIL || query->cteList != NIL ||
		query->rtable == NIL || list_length(query->targetList) != 1)
		return false;

	call =
		(const FuncExpr *) linitial_node(TargetEntry, query->targetList)->expr;
	name = IsA(call, FuncExpr) ? get_func_name(call->funcid) : NULL;
	return name != NULL &&
		   strncmp(name, ROUTED_PREFIX, strlen(ROUTED_PREFIX)) == 0 &&
		   call->funcid == nc_own_function(name);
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

static PlannedStmt *
plan(Query *query, const char *text, int options, ParamListInfo parameters)
{
	planner_hook_type next = previous_hook ? previous_hook : standard_planner;
	NcIdentity identity;
	PlannedStmt *result;
	Oid table;

	if (!is_routed_call(query))
		return next(query, text, options, parameters);

	table = linitial_node(RangeTblEntry, query->rtable)->relid;
	if (!nc_is_citus_table(table))
		return next(without_tables(query), text, options, parameters);

	/* Another's query of this shape could have code of its own. */
	if (!nc_is_sent_query(text))
		return next(query, text, options, parameters);

	identity = nc_identity_assume(nc_relation_owner(table));
	result = next(query, text, options, parameters);
	nc_identity_restore(identity);
	return result;
}

void
nc_citus_install_planner_hook(void)
{
	previous_hook = planner_hook;
	planner_hook = plan;
}
