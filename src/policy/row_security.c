/*
 * row_security.c
 *		Keeping a check from telling what a table's policies hide.
 *
 * A write learns that a name is taken only if its row passes the policies
 * first.  So a check is refused unless some INSERT or UPDATE with that name and
 * scope could pass them.  A condition on any other column is taken to go the
 * user's way, since the user chooses the rest of the row.
 *
 * Policies are read from the catalog, since a check must not wait for a lock on
 * the table.  A write runs them as the caller, who has named the table.  But a
 * check names only a namespace, which a stranger's table may have joined.  So a
 * policy that could reach the owner's code runs as the owner, unless the owner
 * could act as the caller anyway.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_policy.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/identity.h"
#include "key/allow_list.h"
#include "key/new_row.h"
#include "policy/row_security.h"
#include "policy/scope.h"

/* What the policies demand of a row in one role: new, or to be updated. */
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

	Oid run_as; /* the table's owner, or invalid for the user */
	bool reads_name;
	bool parallel_safe;

	/* The last scope that passed, for the rest of that statement. */
	MemoryContext memory;
	Jsonb *passed_scope;
	TimestampTz passed_in;
	CommandId passed_command;
};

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

static Expr *
read_expression(HeapTuple row, AttrNumber column, TupleDesc desc)
{
	bool isnull;
	Datum value = heap_getattr(row, column, desc, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(value));
}

static void
add_condition(Conditions *conditions, Form_pg_policy policy, Expr *expression)
{
	List **list = policy->polpermissive ? &conditions->permissive :
										  &conditions->restrictive;

	if (expression != NULL)
		*list = lappend(*list, expression);
}

/* Joins conditions as the server does.  With no permissive one, none passes. */
static Expr *
join_conditions(Conditions conditions, bool has_right)
{
	if (!has_right || conditions.permissive == NIL)
		return (Expr *) makeBoolConst(false, false);
	return make_andclause(
		lcons(make_orclause(conditions.permissive), conditions.restrictive));
}

/* Reads the table's policies for the current user. */
static void
read_policies(NcRowSecurity *security)
{
	Relation catalog = table_open(PolicyRelationId, AccessShareLock);
	TupleDesc desc = RelationGetDescr(catalog);
	Oid table = security->source->definition.table;
	AttrNumber column = security->source->column.attnum;
	bool may_update = nc_may_use_column(table, column, ACL_UPDATE);
	Conditions inserted = {0};
	Conditions updatable = {0};
	Conditions updated = {0};
	ListCell *cell;

	foreach(cell,
			nc_catalog_rows(PolicyRelationId, PolicyPolrelidPolnameIndexId,
							Anum_pg_policy_polrelid, table))
	{
		HeapTuple row = lfirst(cell);
		Form_pg_policy policy = (Form_pg_policy) GETSTRUCT(row);
		Expr *using = read_expression(row, Anum_pg_policy_polqual, desc);
		Expr *check = read_expression(row, Anum_pg_policy_polwithcheck, desc);
		bool isnull;

		if (!applies_to_user(
				heap_getattr(row, Anum_pg_policy_polroles, desc, &isnull)))
			continue;
		if (policy->polcmd == '*' || policy->polcmd == ACL_INSERT_CHR)
			add_condition(&inserted, policy, check != NULL ? check : using);
		if (policy->polcmd == '*' || policy->polcmd == ACL_UPDATE_CHR)
		{
			add_condition(&updatable, policy, using);
			add_condition(&updated, policy, check != NULL ? check : using);
		}
	}
	table_close(catalog, AccessShareLock);

	security->inserted =
		join_conditions(inserted, nc_may_use_column(table, column, ACL_INSERT));
	security->updatable = join_conditions(updatable, may_update);
	security->updated = join_conditions(updated, may_update);
}

/* Has a role the user's rights, or the run of the database, as it is? */
static bool
may_act_as_user(Oid role)
{
	HeapTuple extension = nc_own_extension_row();

	return has_privs_of_role(role, GetUserId()) ||
		   has_privs_of_role(role, ROLE_PG_DATABASE_OWNER) ||
		   (HeapTupleIsValid(extension) &&
			has_privs_of_role(
				role, ((Form_pg_extension) GETSTRUCT(extension))->extowner));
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

static bool
reads_column(List *expressions, AttrNumber attnum)
{
	ListCell *cell;

	foreach(cell, pull_vars_of_level((Node *) expressions, 0))
	{
		if (IsA(lfirst(cell), Var) &&
			lfirst_node(Var, cell)->varattno == attnum)
			return true;
	}
	return false;
}

/*
 * Reads a source's policies into the namespace's memory.  Returns NULL if there
 * is nothing to apply: with no scope, only a policy on the name could set one
 * check apart from another.
 */
NcRowSecurity *
nc_row_security_load(const NcNamespace *ns, NcSource *source)
{
	NcRowSecurity found = {source, .memory = ns->memory};
	NcRowSecurity *security;
	MemoryContext caller;
	List *all;
	Oid owner;

	read_policies(&found);
	all = list_make3(found.inserted, found.updatable, found.updated);
	found.reads_name = reads_column(all, source->column.attnum);
	found.parallel_safe = nc_expression_is_parallel_safe((Node *) all);
	if (!found.reads_name && !nc_source_has_scope(source))
		return NULL;

	owner = nc_relation_owner(source->definition.table);
	if (!nc_expression_is_plain((Node *) all) && !may_act_as_user(owner))
	{
		found.run_as = owner;
		found.parallel_safe = false;
	}

	caller = MemoryContextSwitchTo(ns->memory);
	security = memcpy(palloc(sizeof(found)), &found, sizeof(found));
	security->inserted = copyObject(found.inserted);
	security->updatable = copyObject(found.updatable);
	security->updated = copyObject(found.updated);
	MemoryContextSwitchTo(caller);
	return security;
}

/*
 * Puts the row's values into a condition.  A part that reads an unknown column
 * becomes "wanted", the value that would help the row to pass.
 */
static Expr *
decide(Expr *condition, Oid table, List *row, bool wanted)
{
	BoolExpr *joined = (BoolExpr *) condition;
	List *parts = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!IsA(condition, BoolExpr))
	{
		condition = nc_row_substitute(row, table, condition);
		return condition ? condition : (Expr *) makeBoolConst(wanted, false);
	}

	foreach(cell, joined->args)
		parts = lappend(parts, decide(lfirst(cell), table, row,
									  wanted != (joined->boolop == NOT_EXPR)));
	return makeBoolExpr(joined->boolop, parts, -1);
}

/* Evaluates a condition with subqueries, by running SELECT WHERE condition. */
static bool
is_true_in_query(Expr *condition)
{
	Query *query = makeNode(Query);
	QueryDesc *run;
	bool found;

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->hasSubLinks = true;
	query->jointree = makeFromExpr(NIL, (Node *) condition);
	AcquireRewriteLocks(query, true, false);

	run = CreateQueryDesc(
		pg_plan_query(linitial(QueryRewrite(query)), "", 0, NULL), "",
		GetActiveSnapshot(), InvalidSnapshot, None_Receiver, NULL, NULL, 0);
	ExecutorStart(run, 0);
	nc_executor_run(run);
	found = run->estate->es_processed > 0;
	ExecutorFinish(run);
	ExecutorEnd(run);
	FreeQueryDesc(run);
	return found;
}

static bool
is_true(Expr *condition)
{
	Const *result;

	if (checkExprHasSubLink((Node *) condition))
		return is_true_in_query(condition);
	result = nc_evaluate_constant(condition);
	return !result->constisnull && DatumGetBool(result->constvalue);
}

/* Could some write with this name and scope pass the policies? */
static bool
could_pass(NcRowSecurity *security, const NcName *name, Jsonb *scope)
{
	NcSource *source = security->source;
	Oid table = source->definition.table;
	List *any_name = nc_scope_row(source, scope);
	List *row = name != NULL ? nc_row_with_name(any_name, source, *name) : NIL;
	NcIdentity identity;
	Expr *condition;
	bool passes;

	if (row == NIL)
		row = any_name;
	condition = make_orclause(
		list_make2(decide(security->inserted, table, row, true),
				   make_andclause(list_make2(
					   decide(security->updatable, table, any_name, true),
					   decide(security->updated, table, row, true)))));
	if (!OidIsValid(security->run_as))
		return is_true(condition);

	condition = (Expr *) with_user_named((Node *) condition, NULL);
	identity = nc_identity_assume(security->run_as);
	passes = is_true(condition);
	nc_identity_restore(identity);
	return passes;
}

/* Has this scope passed earlier in this very statement, whatever the name? */
static bool
has_passed(const NcRowSecurity *security, const Jsonb *scope)
{
	return security->passed_scope != NULL && scope != NULL &&
		   security->passed_in == GetCurrentStatementStartTimestamp() &&
		   security->passed_command == GetCurrentCommandId(false) &&
		   VARSIZE(scope) == VARSIZE(security->passed_scope) &&
		   memcmp(scope, security->passed_scope, VARSIZE(scope)) == 0;
}

static void
remember_pass(NcRowSecurity *security, const Jsonb *scope)
{
	Jsonb *copy;

	if (security->reads_name || scope == NULL)
		return;
	copy = MemoryContextAlloc(security->memory, VARSIZE(scope));
	if (security->passed_scope != NULL)
		pfree(security->passed_scope);
	security->passed_scope = memcpy(copy, scope, VARSIZE(scope));
	security->passed_in = GetCurrentStatementStartTimestamp();
	security->passed_command = GetCurrentCommandId(false);
}

/*
 * Raises an error unless the user may ask about this name in this scope.  The
 * name may be NULL for any.  Returns false if we cannot tell, because some
 * policy is not fit to run in the parallel query that we are in.
 */
bool
nc_row_security_apply(List *policies, const NcName *name, Jsonb *scope)
{
	ListCell *cell;

	foreach(cell, policies)
	{
		NcRowSecurity *security = lfirst(cell);
		bool passes;

		if (!security->parallel_safe && IsInParallelMode())
			return false;
		if (has_passed(security, scope))
			continue;

		nc_cache_pin();
		passes = could_pass(security, name, scope);
		nc_cache_unpin();
		if (!passes)
			ereport(
				ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg(
					 "permission denied to check a name that the row-level security policies of table %s would not let you write",
					 nc_relation_name(security->source->definition.table)),
				 errhint(
					 security->run_as ?
						 "Ask in a scope that is your own. Functions that these policies call see the table's owner as current_user, unless that role is a member of yours." :
						 "Ask in a scope that is your own.")));
		remember_pass(security, scope);
	}
	return true;
}
