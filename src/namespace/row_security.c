/*
 * row_security.c
 *		Keeping a check from revealing what row-security policies hide.
 *
 * A role may check a name if it could learn the answer anyway, by a SELECT or
 * by a write that fails.  A write reaches the unique index only if its row
 * passes the policies first.  So under row security we refuse a check unless
 * some INSERT or UPDATE with that name and scope could pass them.
 *
 * A check knows only the name and the scope columns.  We split a policy into
 * terms at AND, OR and NOT, and evaluate each term that reads only known
 * columns.  A term that reads only other columns, such as "age >= 18", is
 * assumed to pass, since the user chooses the rest of the row.  A term that
 * reads both kinds, such as "username <> email", is assumed to fail.
 *
 * We read policies from pg_policy and not from the relcache, because a check
 * must not wait for a lock on the table.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/heap.h"
#include "catalog/pg_policy.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/rls.h"

#include "namespace/namespace.h"

/* The policies of one source's table, as they apply to one user. */
typedef struct NcRowSecurity
{
	NcSource *source;

	/*
	 * Each condition is constant false if the user may not make such a write.
	 */
	Expr *inserted;	 /* what the row of an INSERT must meet */
	Expr *updatable; /* what a row must meet before an UPDATE */
	Expr *updated;	 /* what it must meet afterwards */
	bool reads_name; /* some condition reads the watched column */

	/*
	 * The last scope that passed, so that a batch evaluates the policies once.
	 */
	Jsonb *passed_scope;	  /* NULL for the empty scope */
	TimestampTz passed_in;	  /* the start time of that statement */
	CommandId passed_command; /* and its command ID */
} NcRowSecurity;

/*
 * The state of constant_for(), for one operand of a condition's AND, OR or NOT.
 */
typedef struct Term
{
	const NcSource *source;
	List *row;		   /* the NcKnownColumns that the name and the scope give */
	bool reads_known;  /* the term reads a column in "row" */
	bool is_undecided; /* it reads a column that is not in "row" */
	bool reads_unknown; /* it reads such a column, other than the name */
} Term;

/* The state of decide(). */
typedef struct Decision
{
	const NcSource *source;
	bool has_mixed; /* some term reads both known and unknown columns */
} Decision;

/* True if a policy's polroles include the current user. */
static bool
applies_to_user(Datum roles)
{
	ArrayType *array = DatumGetArrayTypeP(roles);
	const Oid *oids = (const Oid *) ARR_DATA_PTR(array);

	for (int i = 0; i < ARR_DIMS(array)[0]; i++)
	{
		if (oids[i] == ACL_ID_PUBLIC || has_privs_of_role(GetUserId(), oids[i]))
			return true;
	}
	return false;
}

/*
 * Reads polqual or polwithcheck from a pg_policy tuple; NULL if it is null.
 * Generated columns are expanded, since the name and the scope may be enough to
 * compute them.
 */
static Expr *
read_expression(HeapTuple row, AttrNumber column)
{
	return (Expr *) nc_expand_generated(
		nc_catalog_tree(PolicyRelationId, row, column),
		((Form_pg_policy) GETSTRUCT(row))->polrelid);
}

/* Returns copies of a table's pg_policy tuples. */
static List *
policy_rows(Oid table)
{
	return nc_catalog_rows(PolicyRelationId, PolicyPolrelidPolnameIndexId,
						   Anum_pg_policy_polrelid, table);
}

/* True if all of a table's policies are plain, or row security is disabled. */
bool
nc_policies_are_plain(Oid table)
{
	Form_pg_class class = nc_class_row(table);
	List *expressions = NIL;
	ListCell *cell;

	foreach(cell,
			class != NULL && class->relrowsecurity ? policy_rows(table) : NIL)
	{
		expressions = lappend(
			expressions, read_expression(lfirst(cell), Anum_pg_policy_polqual));
		expressions =
			lappend(expressions,
					read_expression(lfirst(cell), Anum_pg_policy_polwithcheck));
	}
	return nc_expression_is_plain((Node *) expressions);
}

/*
 * Combines the policies that apply to the current user's INSERT or UPDATE into
 * one condition, as the rewriter does.  "on_new_row" selects the WITH CHECK
 * expressions; otherwise we take the USING expressions.  The result is constant
 * false if there is no permissive policy, or if the user lacks the privilege.
 */
static Expr *
read_condition(const NcSource *source, AclMode command, bool on_new_row)
{
	char polcmd = command == ACL_INSERT ? ACL_INSERT_CHR : ACL_UPDATE_CHR;
	List *permissive = NIL;
	List *restrictive = NIL;
	ListCell *cell;

	foreach(cell, policy_rows(source->definition.table))
	{
		HeapTuple row = lfirst(cell);
		Form_pg_policy policy = (Form_pg_policy) GETSTRUCT(row);
		List **list = policy->polpermissive ? &permissive : &restrictive;
		Expr *expression = NULL;

		if ((policy->polcmd != '*' && policy->polcmd != polcmd) ||
			!applies_to_user(nc_catalog_value(PolicyRelationId, row,
											  Anum_pg_policy_polroles)))
			continue;
		if (on_new_row)
			expression = read_expression(row, Anum_pg_policy_polwithcheck);
		if (expression == NULL)
			expression = read_expression(row, Anum_pg_policy_polqual);
		if (expression != NULL)
			*list = lappend(*list, expression);
	}
	if (permissive == NIL || !nc_may_use_key(source, command))
		return (Expr *) makeBoolConst(false, false);
	return make_andclause(lcons(make_orclause(permissive), restrictive));
}

/* True if a node is CURRENT_USER, in any of its spellings. */
static bool
is_current_user(Node *node)
{
	if (IsA(node, FuncExpr))
		return ((FuncExpr *) node)->funcid == F_CURRENT_USER;
	return IsA(node, SQLValueFunction) &&
		   (((SQLValueFunction *) node)->op == SVFOP_CURRENT_USER ||
			((SQLValueFunction *) node)->op == SVFOP_CURRENT_ROLE ||
			((SQLValueFunction *) node)->op == SVFOP_USER);
}

/* Copies an expression or a query, replacing CURRENT_USER with a constant. */
static Node *
with_user_named(Node *node, void *context)
{
	if (node == NULL)
		return NULL;
	if (is_current_user(node))
		return (Node *) makeConst(
			NAMEOID, -1, C_COLLATION_OID, NAMEDATALEN,
			DirectFunctionCall1(
				namein, CStringGetDatum(GetUserNameFromId(GetUserId(), false))),
			false, false);
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, with_user_named,
										   context, 0);
	return expression_tree_mutator(node, with_user_named, context);
}

/* True if an expression reads a column of the row, at any depth of subquery. */
static bool
reads_column(Expr *expression, AttrNumber column)
{
	ListCell *cell;

	foreach(cell, pull_vars_of_level((Node *) expression, 0))
	{
		if (IsA(lfirst(cell), Var) &&
			lfirst_node(Var, cell)->varattno == column)
			return true;
	}
	return false;
}

/*
 * Reads the current user's policies into the namespace's memory.  Returns an
 * NcRowSecurity for each source whose table enforces row security on that user.
 */
List *
nc_row_security_load(const NcNamespace *ns)
{
	MemoryContext caller = MemoryContextSwitchTo(ns->memory);
	List *policies = NIL;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);
		AttrNumber name = source->column.attnum;
		NcRowSecurity *security;

		if (check_enable_rls(source->definition.table, InvalidOid, true) !=
			RLS_ENABLED)
			continue;
		security = palloc0(sizeof(NcRowSecurity));
		security->source = source;
		security->inserted = read_condition(source, ACL_INSERT, true);
		security->updatable = read_condition(source, ACL_UPDATE, false);
		security->updated = read_condition(source, ACL_UPDATE, true);
		security->reads_name = reads_column(security->inserted, name) ||
							   reads_column(security->updatable, name) ||
							   reads_column(security->updated, name);
		policies = lappend(policies, security);
	}
	MemoryContextSwitchTo(caller);
	return policies;
}

/*
 * Callback of replace_rte_variables(): replaces a Var with the row's value if
 * that is known, and records in the Term which kinds of column were read.
 *
 * A Var for the watched column never sets reads_unknown, even if the row lacks
 * the name.  In that case either the condition is on the old row of an UPDATE,
 * which can have any name, or the condition will be evaluated again with the
 * name.
 */
static Node *
constant_for(NC_REPLACED_VAR *var, replace_rte_variables_context *context)
{
	Term *term = context->callback_arg;
	const char *name =
		get_attname(term->source->definition.table, var->varattno, true);
	const NcKnownColumn *column =
		name != NULL ? nc_row_column(term->row, name) : NULL;
	int16 length;
	bool by_value;

	/* A whole-row Var has no attribute name, and reads both kinds of column. */
	term->reads_known |= column != NULL || name == NULL;
	if (column == NULL)
	{
		term->reads_unknown |=
			name == NULL || var->varattno != term->source->column.attnum;
		term->is_undecided = true;
		return (Node *) var;
	}
	get_typlenbyval(var->vartype, &length, &by_value);
	return (Node *) makeConst(var->vartype, var->vartypmod, var->varcollid,
							  length, column->value, column->isnull, by_value);
}

/*
 * Copies a condition, replacing its column references with the values in "row".
 * The result reads no column.
 *
 * "wanted" is the value of this condition that would help the row to pass; it
 * flips under a NOT.  A term that reads only unknown columns becomes the
 * constant "wanted".  A term that reads both known and unknown columns becomes
 * !wanted.
 */
static Expr *
decide(Decision *decision, Expr *condition, List *row, bool wanted)
{
	BoolExpr *joined = (BoolExpr *) condition;
	List *parts = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!IsA(condition, BoolExpr))
	{
		Term term = {decision->source, row};
		Node *decided = replace_rte_variables((Node *) copyObject(condition), 1,
											  0, constant_for, &term, NULL);
		bool mixed = term.reads_known && term.reads_unknown;

		decision->has_mixed |= mixed;
		return (Expr *) (term.is_undecided ?
							 makeBoolConst(wanted != mixed, false) :
							 decided);
	}

	foreach(cell, joined->args)
		parts = lappend(parts, decide(decision, lfirst(cell), row,
									  wanted != (joined->boolop == NOT_EXPR)));
	return makeBoolExpr(joined->boolop, parts, -1);
}

/* Plans and runs a SELECT that has already been through the rewriter. */
static bool
returns_a_row(Query *query)
{
	QueryDesc *run = CreateQueryDesc(
		pg_plan_query(query, "", 0, NULL NC_EXPLAIN_STATE(NULL)), "",
		GetActiveSnapshot(), InvalidSnapshot, None_Receiver, NULL, NULL, 0);
	bool found;

	ExecutorStart(run, 0);
	nc_executor_run(run);
	found = run->estate->es_processed > 0;
	ExecutorFinish(run);
	ExecutorEnd(run);
	FreeQueryDesc(run);
	return found;
}

/* Evaluates a condition that has subqueries, as "SELECT WHERE condition". */
static bool
is_true_in_query(Expr *condition)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->hasSubLinks = true;
	query->jointree = makeFromExpr(NIL, (Node *) condition);
	AcquireRewriteLocks(query, true, false);
	return returns_a_row(linitial(QueryRewrite(query)));
}

/*
 * Evaluates the result of decide(), as the role that runs the table's code.
 *
 * That role can be the table's owner: under FORCE ROW LEVEL SECURITY a member
 * of the owning role is subject to policies, and we switch to the owner to run
 * them.  CURRENT_USER must still mean the caller, so we first replace it with a
 * constant.
 */
static bool
is_true(Expr *condition, Oid table)
{
	Expr *named = (Expr *) with_user_named((Node *) condition, NULL);
	NcIdentity caller = nc_enter_table_code(nc_relation_owner(table));
	bool result;

	if (checkExprHasSubLink((Node *) named))
		result = is_true_in_query(named);
	else
	{
		Const *value = (Const *) evaluate_expr(expression_planner(named),
											   BOOLOID, -1, InvalidOid);

		result = !value->constisnull && DatumGetBool(value->constvalue);
	}
	nc_leave(caller);
	return result;
}

/*
 * Returns a condition that is true if some INSERT or UPDATE with this name and
 * scope could pass the policies.
 */
static Expr *
write_condition(NcRowSecurity *security, Decision *decision, const NcName *name,
				Jsonb *scope)
{
	List *any_name = nc_scope_row(security->source, scope);
	List *row = name != NULL ?
					nc_row_with_name(any_name, security->source, *name) :
					NIL;

	if (row == NIL)
		row = any_name;
	return make_orclause(
		list_make2(decide(decision, security->inserted, row, true),
				   make_andclause(list_make2(
					   decide(decision, security->updatable, any_name, true),
					   decide(decision, security->updated, row, true)))));
}

/* Raises the error for a check that the policies do not allow. */
NC_NORETURN static void
refuse(const Decision *decision)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg(
			 "permission denied to check a name that the row-level security policies of table %s would not let you write",
			 nc_relation_name(decision->source->definition.table)),
		 decision->has_mixed ?
			 errdetail(
				 "A condition reads the name or the scope together with another column, so a check cannot evaluate it.") :
			 0,
		 errhint(
			 "Ask in a scope that is your own, or wrap the check in a SECURITY DEFINER function that sets its search_path.")));
}

/* True if this scope has already passed in the current command. */
static bool
has_passed(const NcRowSecurity *security, const Jsonb *scope)
{
	const Jsonb *passed = security->passed_scope;

	if (security->passed_in != GetCurrentStatementStartTimestamp() ||
		security->passed_command != GetCurrentCommandId(false))
		return false;
	if (scope == NULL || passed == NULL)
		return scope == passed;
	return VARSIZE(scope) == VARSIZE(passed) &&
		   memcmp(scope, passed, VARSIZE(scope)) == 0;
}

/* Records that a scope passed, unless the outcome also depended on the name. */
static void
remember_pass(NcRowSecurity *security, const Jsonb *scope)
{
	Jsonb *copy = NULL;

	if (security->reads_name)
		return;
	if (scope != NULL)
		copy = memcpy(
			MemoryContextAlloc(GetMemoryChunkContext(security), VARSIZE(scope)),
			scope, VARSIZE(scope));
	if (security->passed_scope != NULL)
		pfree(security->passed_scope);
	security->passed_scope = copy;
	security->passed_in = GetCurrentStatementStartTimestamp();
	security->passed_command = GetCurrentCommandId(false);
}

/*
 * Raises an error unless the policies let the current user check this name in
 * this scope.  A NULL name stands for any name.  Returns false if we cannot
 * tell, because we are in a parallel query and a policy is not parallel safe.
 */
bool
nc_row_security_apply(List *policies, const NcName *name, Jsonb *scope)
{
	ListCell *cell;

	foreach(cell, policies)
	{
		NcRowSecurity *security = lfirst(cell);
		Decision decision = {security->source};
		Expr *condition;

		if (has_passed(security, scope))
			continue;
		condition = write_condition(security, &decision, name, scope);
		if (IsInParallelMode() &&
			!nc_expression_is_parallel_safe((Node *) condition))
			return false;

		nc_cache_pin();
		if (!is_true(condition, security->source->definition.table))
			refuse(&decision);
		nc_cache_unpin();
		remember_pass(security, scope);
	}
	return true;
}

/*
 * Parser hook: resolves tableoid and ctid to Vars without marking the columns
 * as needing SELECT privilege.
 */
static Node *
system_column(ParseState *parser, ColumnRef *column)
{
	const FormData_pg_attribute *attribute =
		SystemAttributeByName(strVal(linitial(column->fields)));

	return (Node *) makeVar(1, attribute->attnum, attribute->atttypid, -1,
							InvalidOid, 0);
}

static void
set_up_parser(ParseState *parser, void *arg)
{
	parser->p_pre_columnref_hook = system_column;
}

/*
 * True if the current user's own SELECT of the source's column would return
 * this tuple.
 *
 * Under row security we run a query for the tuple's TID.  The query selects no
 * column, so a grant on the watched column alone is enough.  It is rewritten
 * with the caller's policies, and then run as the role that runs the table's
 * code; see is_true().
 */
bool
nc_tuple_is_visible(const NcSource *source, const TupleTableSlot *tuple)
{
	Oid table = source->definition.table;
	NcIdentity caller;
	const char *sql;
	Node *query;
	bool visible;

	if (!nc_may_use_column(table, source->column.attnum, ACL_SELECT))
		return false;
	if (check_enable_rls(table, InvalidOid, true) != RLS_ENABLED)
		return true;

	sql = psprintf("SELECT FROM %s WHERE tableoid OPERATOR(pg_catalog.=) '%u'"
				   " AND ctid OPERATOR(pg_catalog.=) '(%u,%u)'",
				   nc_relation_name(table), tuple->tts_tableOid,
				   ItemPointerGetBlockNumber(&tuple->tts_tid),
				   ItemPointerGetOffsetNumber(&tuple->tts_tid));
	query = linitial(pg_analyze_and_rewrite_withcb(
		linitial(pg_parse_query(sql)), sql, set_up_parser, NULL, NULL));
	query = with_user_named(query, NULL);

	caller = nc_enter_table_code(nc_relation_owner(table));
	visible = returns_a_row((Query *) query);
	nc_leave(caller);
	return visible;
}
