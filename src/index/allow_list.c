/*
 * allow_list.c
 *		Recognizing expressions that cannot run a user's code.
 *
 * Even a built-in function or node can reach a user's code, through a domain's
 * constraint, a partition key or a container's elements, and each PostgreSQL
 * release adds more ways.  So we list the few functions and nodes that cannot,
 * and call an expression "plain" if it consists only of listed ones.  A plain
 * expression is evaluated without the change of role in catalog/identity.c, so
 * list nothing whose result depends on the caller's privileges.
 *
 * We examine the stored expression without planning it, since planning runs
 * functions.  evaluate.c changes role, plans the expression, and then tests the
 * planned form against the list too.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"

#include "index/index.h"

/* clang-format off */
static const Oid quick_functions[] = {
	/* Making a key from a name */
	F_LOWER_TEXT, F_UPPER_TEXT, F_BTRIM_TEXT, F_BTRIM_TEXT_TEXT, F_REPLACE,
	F_TRANSLATE, F_TEXTCAT, F_TEXT_BPCHAR, F_TEXT_NAME,

	/* The conditions of partial indexes, each with its negator */
	F_TEXTEQ, F_TEXTNE, F_TEXTEQNAME, F_TEXTNENAME, F_NAMEEQTEXT, F_NAMENETEXT,
	F_NAMEEQ, F_NAMENE, F_BOOLEQ, F_BOOLNE, F_INT2EQ, F_INT2NE, F_INT24EQ,
	F_INT24NE, F_INT4EQ, F_INT4NE, F_INT8EQ, F_INT8NE, F_INT84EQ, F_INT84NE,
	F_UUID_EQ, F_UUID_NE, F_ENUM_EQ, F_ENUM_NE,

	/* For casting a setting to a tenant's id */
	F_TEXTOUT, F_INT4IN, F_INT8IN, F_UUID_IN};

/*
 * These functions run no user's code either, but may be slow, or fail on some
 * values.  A constraint or a policy that calls them is still plain, but an
 * index's key is not.  That is because a build evaluates a plain key for a
 * whole page without pausing, and a write evaluates it with no subtransaction.
 */
static const Oid other_functions[] = {
	/* Measuring and cutting */
	F_LENGTH_TEXT, F_LENGTH_BPCHAR, F_CHAR_LENGTH_TEXT, F_CHAR_LENGTH_BPCHAR,
	F_CHARACTER_LENGTH_TEXT, F_CHARACTER_LENGTH_BPCHAR, F_OCTET_LENGTH_TEXT,
	F_OCTET_LENGTH_BPCHAR, F_TEXTLEN, F_ASCII, F_STRPOS, F_POSITION_TEXT_TEXT,
	F_LEFT, F_RIGHT, F_SUBSTR_TEXT_INT4, F_SUBSTR_TEXT_INT4_INT4,
	F_SUBSTRING_TEXT_INT4, F_SUBSTRING_TEXT_INT4_INT4, F_SPLIT_PART,
	F_LTRIM_TEXT, F_LTRIM_TEXT_TEXT, F_RTRIM_TEXT, F_RTRIM_TEXT_TEXT,
	F_NORMALIZE, F_IS_NORMALIZED, F_VARCHAR_VARCHAR_INT4_BOOL,

	/* Comparing */
	F_INT4LT, F_INT4LE, F_INT4GT, F_INT4GE, F_INT84LT, F_INT84LE,
	F_INT84GT, F_INT84GE, F_TEXT_LT, F_TEXT_LE, F_TEXT_GT, F_TEXT_GE,
	F_BPCHAREQ, F_BPCHARNE, F_STARTS_WITH,

	/* Matching */
	F_TEXTLIKE, F_TEXTNLIKE, F_TEXTICLIKE, F_TEXTICNLIKE, F_BPCHARLIKE,
	F_BPCHARNLIKE, F_LIKE_ESCAPE_TEXT_TEXT, F_SIMILAR_TO_ESCAPE_TEXT,
	F_SIMILAR_TO_ESCAPE_TEXT_TEXT, F_TEXTREGEXEQ, F_TEXTREGEXNE,
	F_TEXTICREGEXEQ, F_TEXTICREGEXNE, F_BPCHARREGEXEQ, F_BPCHARREGEXNE,
	F_REGEXP_LIKE_TEXT_TEXT, F_REGEXP_LIKE_TEXT_TEXT_TEXT};
/* clang-format on */

/*
 * True if a function is one of our look-alike functions, is in quick_functions,
 * or, unless "quick_only", is in other_functions.
 */
static bool
is_listed(Oid function, bool quick_only)
{
	for (int i = 0; i < (int) lengthof(quick_functions); i++)
	{
		if (quick_functions[i] == function)
			return true;
	}
	for (int i = 0; !quick_only && i < (int) lengthof(other_functions); i++)
	{
		if (other_functions[i] == function)
			return true;
	}
	return function == nc_own_function(NC_LOOKALIKE_FUNCTION) ||
		   function == nc_own_function(NC_SKELETON_FUNCTION);
}

/* Reads a text column of a pg_proc tuple; "" if it is null. */
static char *
function_text(HeapTuple function, AttrNumber column)
{
	Datum value = nc_catalog_value(ProcedureRelationId, function, column);

	return value != 0 ? TextDatumGetCString(value) : "";
}

/*
 * True if a function is a listed built-in under another name, as citext's "~"
 * is, or belongs to citext's library.  Only a superuser can create either.  A
 * function with default arguments does not qualify, since a default could call
 * anything.
 */
static bool
is_harmless_addition(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	Oid language;

	if (!HeapTupleIsValid(tuple) ||
		((Form_pg_proc) GETSTRUCT(tuple))->pronargdefaults > 0)
		return false;
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	if (language == INTERNALlanguageId)
		return is_listed(
			fmgr_internal_function(function_text(tuple, Anum_pg_proc_prosrc)),
			false);
	return language == ClanguageId &&
		   strcmp(function_text(tuple, Anum_pg_proc_probin),
				  "$libdir/citext") == 0;
}

/* For check_functions_in_node(): true if a function is not allowed. */
static bool
is_unlisted(Oid function, void *quick_only)
{
	return !is_listed(function, *(bool *) quick_only) &&
		   (*(bool *) quick_only || !is_harmless_addition(function));
}

/*
 * True for a call of current_setting() on a constant that names a setting which
 * every role may read.  Any other call would let a table's owner read settings
 * with the privileges of the caller.
 */
static bool
reads_public_setting(Node *node)
{
	FuncExpr *call = (FuncExpr *) node;
	Const *name;

	if (!IsA(node, FuncExpr) || (call->funcid != F_CURRENT_SETTING_TEXT &&
								 call->funcid != F_CURRENT_SETTING_TEXT_BOOL))
		return false;
	name = linitial(call->args);
	return IsA(name, Const) && !name->constisnull &&
		   (GetConfigOptionFlags(TextDatumGetCString(name->constvalue), true) &
			GUC_SUPERUSER_ONLY) == 0;
}

/*
 * True if a function must not run in a parallel query.
 * satisfies_hash_partition() is marked safe, but simplifies another table's
 * partition key, which can run any function.
 */
static bool
is_parallel_unsafe(Oid function, void *context)
{
	return function == F_SATISFIES_HASH_PARTITION ||
		   func_parallel(function) != PROPARALLEL_SAFE;
}

/*
 * True for the node types that call no functions other than those that
 * check_functions_in_node() reports.
 */
static bool
is_listed_node(Node *node)
{
	switch (nodeTag(node))
	{
		case T_List:
		case T_Var:
		case T_Const:
		case T_RelabelType:
		case T_CollateExpr:
		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_ScalarArrayOpExpr:
		case T_ArrayExpr:
		case T_ArrayCoerceExpr:
		case T_CoerceViaIO:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_CoalesceExpr:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_SQLValueFunction:
			return true;
		default:
			return false;
	}
}

/* Returns the operator that a node applies, or InvalidOid. */
static Oid
operator_of(Node *node)
{
	if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		return ((OpExpr *) node)->opno;
	return IsA(node, ScalarArrayOpExpr) ? ((ScalarArrayOpExpr *) node)->opno :
										  InvalidOid;
}

/* True for a built-in operator, or for a superuser's, such as citext's. */
static bool
is_trusted_operator(Oid opno)
{
	return opno < FirstNormalObjectId ||
		   superuser_arg(GetSysCacheOid1(OPEROID, Anum_pg_operator_oprowner,
										 ObjectIdGetDatum(opno)));
}

/*
 * True if an operator is untrusted, or the planner could replace it by a
 * function that is not listed.  The planner rewrites NOT (a op b) to use the
 * operator's negator, so the negator must be allowed too.  A boolean operator
 * with no negator is refused, even a built-in one, because any role can give it
 * a negator later.
 */
static bool
is_unlisted_operator(Oid opno, bool *quick_only)
{
	Oid negator = get_negator(opno);

	if (!is_trusted_operator(opno))
		return true;
	if (!OidIsValid(negator))
		return get_op_rettype(opno) == BOOLOID;
	return !is_trusted_operator(negator) || get_negator(negator) != opno ||
		   is_unlisted(get_opcode(negator), quick_only);
}

/* Walker: finds a node, a function or an operator that is not listed. */
static bool
has_unlisted(Node *node, bool *quick_only)
{
	if (node == NULL)
		return false;
	return !is_listed_node(node) ||
		   (!reads_public_setting(node) &&
			check_functions_in_node(node, is_unlisted, quick_only)) ||
		   (OidIsValid(operator_of(node)) &&
			is_unlisted_operator(operator_of(node), quick_only)) ||
		   expression_tree_walker(node, has_unlisted, quick_only);
}

/* True if an expression cannot run a user's code. */
bool
nc_expression_is_plain(Node *expression)
{
	return !has_unlisted(expression, &(bool){false});
}

/* True if an expression is plain, and calls only quick functions. */
bool
nc_expression_is_quick(Node *expression)
{
	return !has_unlisted(expression, &(bool){true});
}

/* Walker: finds what must not run in a parallel query, negators included. */
static bool
has_parallel_hazard(Node *node, void *context)
{
	Oid negator;

	if (node == NULL)
		return false;
	negator = get_negator(operator_of(node));
	return !is_listed_node(node) ||
		   check_functions_in_node(node, is_parallel_unsafe, NULL) ||
		   (OidIsValid(get_opcode(negator)) &&
			is_parallel_unsafe(get_opcode(negator), NULL)) ||
		   expression_tree_walker(node, has_parallel_hazard, context);
}

/* True if an expression may be evaluated inside a parallel query. */
bool
nc_expression_is_parallel_safe(Node *expression)
{
	return !has_parallel_hazard(expression, NULL);
}

/* For check_functions_in_node(): true if a role lacks EXECUTE. */
static bool
is_denied(Oid function, void *role)
{
	return object_aclcheck(ProcedureRelationId, function, *(Oid *) role,
						   ACL_EXECUTE) != ACLCHECK_OK;
}

/* Walker: finds a function on which a role lacks EXECUTE. */
static bool
has_denied_function(Node *node, Oid *role)
{
	return node != NULL &&
		   (check_functions_in_node(node, is_denied, role) ||
			expression_tree_walker(node, has_denied_function, role));
}

/* True if a role has EXECUTE on each function that an expression names. */
bool
nc_expression_is_executable(Node *expression, Oid role)
{
	return !has_denied_function(expression, &role);
}

/*
 * True if a comparison or hash function of an operator class is plain.  It must
 * be written in C, which takes a superuser, and its argument must be a base
 * type or an enum, because a container's function calls those of its elements.
 */
bool
nc_support_function_is_plain(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool plain;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	plain =
		(form->prolang == INTERNALlanguageId || form->prolang == ClanguageId) &&
		(form->proargtypes.values[0] == ANYENUMOID ||
		 get_typtype(form->proargtypes.values[0]) == TYPTYPE_BASE);
	ReleaseSysCache(tuple);
	return plain;
}
