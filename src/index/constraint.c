/*
 * constraint.c
 *		Reading and evaluating the CHECK constraints of a table and its domains.
 *
 * Like keys, constraints are read from the catalog, with no lock on the table.
 * Each is split at its ANDs, since one false condition refuses a row.  So for
 * CHECK (length(name) > 2 AND age > 0), we can apply the first condition
 * without knowing the age.
 *
 * A constraint refuses a row by being false, or by raising an error for which
 * nc_is_rejection() is true, such as a failed cast.  Any other error is raised
 * to the caller, since we cannot tell whether the name would be accepted.  A
 * constraint that is not plain runs in a read-only subtransaction.
 */
#include "postgres.h"

#include "catalog/pg_attribute.h"
#include "catalog/pg_constraint.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "index/index.h"

/* The state of nc_read_constraints(). */
typedef struct Loading
{
	NcCacheEntry *entry;
	MemoryContext memory; /* the entry's */
	Oid table;
	const NcColumn *column;
	List *constraints;
} Loading;

static Form_pg_constraint
form_of(const ListCell *cell)
{
	return (Form_pg_constraint) GETSTRUCT((HeapTuple) lfirst(cell));
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(NameStr(form_of(a)->conname), NameStr(form_of(b)->conname));
}

/*
 * Picks the enforced CHECKs from pg_constraint tuples, and sorts them by name,
 * which is the order in which the server applies them.  "only_own" leaves out
 * inherited constraints.
 */
static List *
checks_among(List *rows, bool only_own)
{
	List *checks = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		Form_pg_constraint row = form_of(cell);

		if (row->contype == CONSTRAINT_CHECK &&
			nc_constraint_is_enforced(row) &&
			!(only_own && row->coninhcount > 0))
			checks = lappend(checks, lfirst(cell));
	}
	list_sort(checks, compare_names);
	return checks;
}

static List *
checks_of_table(Oid table, bool only_own)
{
	return checks_among(nc_catalog_rows(ConstraintRelationId,
										ConstraintRelidTypidNameIndexId,
										Anum_pg_constraint_conrelid, table),
						only_own);
}

/* True if a partition has a CHECK that it does not inherit. */
bool
nc_table_has_own_checks(Oid table)
{
	return checks_of_table(table, true) != NIL;
}

static Node *
expression_of(HeapTuple row)
{
	return nc_catalog_tree(ConstraintRelationId, row,
						   Anum_pg_constraint_conbin);
}

static bool
depend_on_function(Oid function, void *entry)
{
	nc_cache_depend_on_row(entry, PROCOID, function);
	return false;
}

/* Walker: makes a cache entry depend on each function in an expression. */
static bool
depend_on_functions(Node *node, NcCacheEntry *entry)
{
	if (node == NULL)
		return false;
	check_functions_in_node(node, depend_on_function, entry);
	return expression_tree_walker(node, depend_on_functions, entry);
}

/*
 * Adds one condition of a constraint.  We wrap it in IS NOT FALSE, because a
 * CHECK accepts a null result, whereas nc_key_evaluate() treats null as false.
 */
static void
add_condition(Loading *loading, const NameData *name, Expr *condition)
{
	BooleanTest *test = makeNode(BooleanTest);
	MemoryContext caller = MemoryContextSwitchTo(loading->memory);
	NcConstraint *constraint;
	NcKey *key;

	test->arg = condition;
	test->booltesttype = IS_NOT_FALSE;
	test->location = -1;
	key = nc_key_of_expressions(loading->table, loading->column, NIL,
								(Expr *) test);
	if (key != NULL)
	{
		constraint = palloc(sizeof(NcConstraint));
		*constraint = (NcConstraint){*name, key};
		loading->constraints = lappend(loading->constraints, constraint);
	}
	MemoryContextSwitchTo(caller);

	if (key != NULL)
	{
		Node *expanded = (Node *) key->conditions[0].expression;

		key->plain = nc_expression_is_plain(expanded);
		depend_on_functions(expanded, loading->entry);
	}
}

/* Adds each of the conditions that a constraint joins with AND. */
static void
add_conditions(Loading *loading, const NameData *name, Node *expression)
{
	ListCell *cell;

	check_stack_depth();
	if (is_andclause(expression))
	{
		foreach(cell, ((BoolExpr *) expression)->args)
			add_conditions(loading, name, lfirst(cell));
	}
	else if (expression != NULL)
		add_condition(loading, name, (Expr *) expression);
}

/* Puts a column in place of a domain constraint's VALUE. */
static Node *
replace_value(Node *node, Var *column)
{
	if (node != NULL && IsA(node, CoerceToDomainValue))
		return (Node *) makeRelabelType(
			(Expr *) copyObject(column), exprType(node), exprTypmod(node),
			exprCollation(node), COERCE_IMPLICIT_CAST);
	return expression_tree_mutator(node, replace_value, column);
}

/* Returns the type that a domain is over, or InvalidOid for any other type. */
static Oid
type_beneath(Oid type)
{
	return GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype,
						   ObjectIdGetDatum(type));
}

/* Adds the constraints of a column's domain, after its base domains'. */
static void
add_domain(Loading *loading, Oid type, Var *column)
{
	Oid beneath = type_beneath(type);
	ListCell *cell;

	check_stack_depth();
	if (!OidIsValid(beneath))
		return;
	add_domain(loading, beneath, column);

	/*
	 * ALTER DOMAIN invalidates the pg_type tuple, except when it renames a
	 * constraint.  So we depend on each constraint's tuple as well.
	 */
	nc_cache_depend_on_row(loading->entry, TYPEOID, type);
	foreach(cell, checks_among(nc_catalog_rows(
								   ConstraintRelationId, ConstraintTypidIndexId,
								   Anum_pg_constraint_contypid, type),
							   false))
	{
		nc_cache_depend_on_row(loading->entry, CONSTROID, form_of(cell)->oid);
		add_conditions(loading, &form_of(cell)->conname,
					   replace_value(expression_of(lfirst(cell)), column));
	}
}

/* Adds the domain constraints of all the table's columns. */
static void
add_domains(Loading *loading)
{
	ListCell *cell;

	foreach(cell, nc_catalog_rows(AttributeRelationId, AttributeRelidNumIndexId,
								  Anum_pg_attribute_attrelid, loading->table))
	{
		Form_pg_attribute column =
			(Form_pg_attribute) GETSTRUCT((HeapTuple) lfirst(cell));

		if (column->attnum > 0 && !column->attisdropped)
			add_domain(loading, column->atttypid,
					   makeVar(1, column->attnum, column->atttypid,
							   column->atttypmod, column->attcollation, 0));
	}
}

/*
 * Lists an NcConstraint for each condition of a table's CHECKs and domains.
 * "only_own" leaves out the constraints that a partition inherits.
 */
List *
nc_read_constraints(NcCacheEntry *entry, Oid table, const NcColumn *column,
					bool only_own)
{
	Loading loading = {entry, CurrentMemoryContext, table, column};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "namecheck constraint rows",
							  ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	/* A partition's domains are its parent's, and so count as inherited. */
	MemoryContextSwitchTo(scratch);
	if (!only_own)
		add_domains(&loading);
	foreach(cell, checks_of_table(table, only_own))
		add_conditions(&loading, &form_of(cell)->conname,
					   expression_of(lfirst(cell)));
	MemoryContextSwitchTo(loading.memory);
	MemoryContextDelete(scratch);
	return loading.constraints;
}

/* Callback of nc_try().  Ending the subtransaction restores XactReadOnly. */
static void
evaluate_read_only(void *evaluation)
{
	XactReadOnly = true;
	nc_run_evaluation(evaluation);
}

/*
 * Evaluates a plain constraint that is already compiled.  An error that rejects
 * the value is swallowed, and leaves has_key false.  We catch it without a
 * subtransaction, which would cost more than the whole check.  That is safe
 * because functions on the allow-list hold no resource but memory when they
 * reject a value.
 */
static void
evaluate_plain(NcEvaluation *evaluation)
{
	MemoryContext memory = CurrentMemoryContext;

	PG_TRY();
	{
		nc_run_evaluation(evaluation);
	}
	PG_CATCH();
	{
		if (!nc_is_rejection(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		FlushErrorState();
	}
	PG_END_TRY();
}

/*
 * Returns the name of the constraint that refuses a row with these inputs, or
 * NULL.  That is the given constraint, or a domain constraint that failed in a
 * cast inside it.  The caller must have called nc_cache_pin().
 */
const char *
nc_constraint_violated(NcConstraint *constraint, const NcValues *inputs)
{
	NcEvaluation evaluation = {constraint->key, inputs, NC_ALL_INPUTS};
	const char *name = NameStr(constraint->name);
	ErrorData *error = NULL;

	/* The constraint may itself call username_check(); do not recurse. */
	if (constraint->key->running)
		return NULL;

	if (nc_key_is_ready(constraint->key))
		evaluate_plain(&evaluation);
	else
		error = nc_try(evaluate_read_only, &evaluation);
	if (error == NULL)
		return evaluation.has_key ? NULL : name;
	if (error->sqlerrcode == ERRCODE_READ_ONLY_SQL_TRANSACTION)
		error->hint = psprintf(
			"A check of a name must not write. Move the write from constraint \"%s\" of table %s to a trigger.",
			name, nc_relation_name(constraint->key->table));
	if (!nc_is_rejection(error->sqlerrcode))
		ReThrowError(error);
	return error->datatype_name != NULL && error->constraint_name != NULL ?
			   error->constraint_name :
			   name;
}
