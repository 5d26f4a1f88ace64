/*
 * row_security.c
 *		Keeping a check from revealing what privileges and policies hide.
 *
 * A role may check a name if it could learn the answer anyway, by reading or by
 * a write that fails.  A write learns that a name is taken only if its row
 * passes the policies first.  So under row security a check is refused unless
 * some INSERT or UPDATE with that name and scope could pass them.
 *
 * A condition that the name and the scope decide is evaluated.  One that reads
 * only other columns is assumed to pass, since the user chooses the rest of the
 * row.  One that reads both kinds of column is assumed to fail.
 *
 * Policies are read from the catalog, since a check must not wait for a lock on
 * the table.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/heap.h"
#include "catalog/pg_namespace.h"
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

/* The policies' conditions on one row: a new row, or a row to be updated. */
typedef struct Conditions
{
	List *permissive;  /* one of these must hold */
	List *restrictive; /* and all of these */
} Conditions;

struct NcRowSecurity
{
	NcSource *source;

	/* Each is constant false if the user lacks the right to such a write. */
	Expr *inserted;	 /* what a new row must meet */
	Expr *updatable; /* what a row must meet before an UPDATE */
	Expr *updated;	 /* and after it */

	bool reads_name;

	/* The last scope that passed, for the rest of that statement. */
	MemoryContext memory;
	Jsonb *passed_scope; /* NULL for none */
	TimestampTz passed_in;
	CommandId passed_command;
};

/* What constant_for() knows, and what it finds out about one term. */
typedef struct Term
{
	const NcSource *source;
	List *row; /* the known columns */
	bool reads_known;
	bool reads_unknown; /* other than the name */
	bool is_undecided;	/* it reads any column that the row lacks */
} Term;

/* The state of decide(). */
typedef struct Decision
{
	const NcSource *source;
	bool has_mixed; /* a condition reads both known and unknown columns */
} Decision;

/* True if a policy's array of roles covers the current user. */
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
 * Reads one expression of a policy, or returns NULL.  Generated columns are
 * expanded, since the name and the scope may decide them.
 */
static Expr *
read_expression(HeapTuple row, AttrNumber column)
{
	return (Expr *) nc_expand_generated(
		nc_catalog_tree(PolicyRelationId, row, column),
		((Form_pg_policy) GETSTRUCT(row))->polrelid);
}

static void
add_condition(Conditions *conditions, Form_pg_policy policy, Expr *expression)
{
	List **list = policy->polpermissive ? &conditions->permissive :
										  &conditions->restrictive;

	if (expression != NULL)
		*list = lappend(*list, expression);
}

/*
 * Combines conditions as the server does.  The result is constant false if
 * there is no permissive policy, or if the user lacks the privilege.
 */
static Expr *
join_conditions(Conditions conditions, bool has_right)
{
	if (!has_right || conditions.permissive == NIL)
		return (Expr *) makeBoolConst(false, false);
	return make_andclause(
		lcons(make_orclause(conditions.permissive), conditions.restrictive));
}

static List *
policy_rows(Oid table)
{
	return nc_catalog_rows(PolicyRelationId, PolicyPolrelidPolnameIndexId,
						   Anum_pg_policy_polrelid, table);
}

/* True unless row security could run a user's code, for any role. */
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

/* Reads the table's policies for the current user. */
static void
read_policies(NcRowSecurity *security)
{
	Oid table = security->source->definition.table;
	bool may_update = nc_may_use_key(security->source, ACL_UPDATE);
	Conditions inserted = {0};
	Conditions updatable = {0};
	Conditions updated = {0};
	ListCell *cell;

	foreach(cell, policy_rows(table))
	{
		HeapTuple row = lfirst(cell);
		Form_pg_policy policy = (Form_pg_policy) GETSTRUCT(row);
		Expr *using = read_expression(row, Anum_pg_policy_polqual);
		Expr *check = read_expression(row, Anum_pg_policy_polwithcheck);

		if (!applies_to_user(nc_catalog_value(PolicyRelationId, row,
											  Anum_pg_policy_polroles)))
			continue;
		if (policy->polcmd == '*' || policy->polcmd == ACL_INSERT_CHR)
			add_condition(&inserted, policy, check != NULL ? check : using);
		if (policy->polcmd == '*' || policy->polcmd == ACL_UPDATE_CHR)
		{
			add_condition(&updatable, policy, using);
			add_condition(&updated, policy, check != NULL ? check : using);
		}
	}

	security->inserted =
		join_conditions(inserted, nc_may_use_key(security->source, ACL_INSERT));
	security->updatable = join_conditions(updatable, may_update);
	security->updated = join_conditions(updated, may_update);
}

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

/* Copies an expression, with the user's name in place of CURRENT_USER. */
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

/* Lists the numbers of the columns that a condition reads; 0 is the row. */
static List *
columns_of(Node *condition)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, pull_vars_of_level(condition, 0))
	{
		if (IsA(lfirst(cell), Var))
			columns = lappend_int(columns, lfirst_node(Var, cell)->varattno);
	}
	return columns;
}

/* Reads a source's policies into the namespace's memory. */
static NcRowSecurity *
load_policies(const NcNamespace *ns, NcSource *source)
{
	NcRowSecurity found = {source, .memory = ns->memory};
	NcRowSecurity *security;
	MemoryContext caller;

	read_policies(&found);
	found.reads_name =
		list_member_int(columns_of((Node *) list_make3(
							found.inserted, found.updatable, found.updated)),
						source->column.attnum);

	caller = MemoryContextSwitchTo(ns->memory);
	security = memcpy(palloc(sizeof(found)), &found, sizeof(found));
	security->inserted = copyObject(found.inserted);
	security->updatable = copyObject(found.updatable);
	security->updated = copyObject(found.updated);
	MemoryContextSwitchTo(caller);
	return security;
}

/*
 * Raises an error unless the user may check names against a source.  Returns
 * the policies that each check must then pass, or NULL.
 */
NcRowSecurity *
nc_source_admit_user(const NcNamespace *ns, NcSource *source)
{
	Oid table = source->definition.table;
	Oid schema = get_rel_namespace(table);

	/* The table has just been dropped, so there is nothing to hide. */
	if (!OidIsValid(schema))
		return NULL;

	if (object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE) !=
			ACLCHECK_OK ||
		!(nc_may_use_key(source, ACL_INSERT) ||
		  nc_may_use_key(source, ACL_UPDATE) ||
		  nc_may_use_key(source, ACL_SELECT)))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to check names in namespace \"%s\"",
					NameStr(source->definition.ns)),
			 errhint(
				 "The role needs INSERT or UPDATE on column \"%s\" of table %s and on any scope columns, or SELECT with no row security in force.",
				 NameStr(source->definition.column), nc_relation_name(table))));

	if (check_enable_rls(table, InvalidOid, true) != RLS_ENABLED)
		return NULL;
	return load_policies(ns, source);
}

/*
 * Callback of replace_rte_variables(): returns the row's value for a Var.
 *
 * A missing name does not count as unknown: either the condition is on the row
 * before an UPDATE, or it will be evaluated again with the name.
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

	/* A reference to the whole row has no name, and reads every column. */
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
 * Puts the row's values into a condition.  A term that reads only unknown
 * columns becomes the constant "wanted", which is the value that helps the row
 * to pass.  A term that mixes known and unknown columns becomes the opposite.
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

/* Plans and runs a SELECT that has been rewritten. */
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

/* Evaluates a condition with subqueries, by running SELECT WHERE condition. */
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
 * Evaluates the result of decide() as the table's code.  Under FORCE ROW LEVEL
 * SECURITY a member of the owner is subject to policies, and runs them as the
 * owner, so CURRENT_USER is first replaced by the caller's name.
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

/* Returns the condition for some write with this name and scope to pass. */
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

/* True if this scope has already passed, for any name, in this command. */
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

/* Records that a scope passed, unless the policies also read the name. */
static void
remember_pass(NcRowSecurity *security, const Jsonb *scope)
{
	Jsonb *copy = NULL;

	if (security->reads_name)
		return;
	if (scope != NULL)
		copy = memcpy(MemoryContextAlloc(security->memory, VARSIZE(scope)),
					  scope, VARSIZE(scope));
	if (security->passed_scope != NULL)
		pfree(security->passed_scope);
	security->passed_scope = copy;
	security->passed_in = GetCurrentStatementStartTimestamp();
	security->passed_command = GetCurrentCommandId(false);
}

/*
 * Raises an error unless the user may check this name in this scope.  A NULL
 * name stands for any name.  Returns false if we cannot tell, because we are in
 * a parallel query and a policy is not parallel safe.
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

/* Parser hook: resolves tableoid and ctid without asking for a privilege. */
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
 * True if the caller's own SELECT of a source's column would show a tuple.  The
 * query only applies row security, so a grant on that column alone is enough.
 * It gets the caller's policies, and then runs as the table's code does.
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
