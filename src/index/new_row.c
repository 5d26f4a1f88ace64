/*
 * new_row.c
 *		The row that a check is about, as far as its name and scope tell.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "index/index.h"

/* The state of substitute(). */
typedef struct Substitution
{
	List *row;
	Oid table;	   /* whose column numbers the Vars have */
	Index depth;   /* of subqueries around the present node */
	bool complete; /* every Var of the table so far was known */
} Substitution;

/* Returns a copy of a row with one more column, or with a new value for one. */
List *
nc_row_with(List *row, const char *name, Datum value, bool isnull)
{
	NcKnownColumn *column = palloc(sizeof(NcKnownColumn));

	*column = (NcKnownColumn){name, value, isnull};
	return lcons(column, list_copy(row));
}

/* Returns NULL if the column's value is not known. */
const NcKnownColumn *
nc_row_column(List *row, const char *name)
{
	ListCell *cell;

	foreach(cell, row)
	{
		const NcKnownColumn *column = lfirst(cell);

		if (strcmp(column->name, name) == 0)
			return column;
	}
	return NULL;
}

/* Fills in those of a key's inputs that are known, and returns that set. */
uint64
nc_row_inputs(List *row, const NcKey *key, NcValues *inputs)
{
	uint64 known = 0;

	for (int i = 0; i < key->ninputs; i++)
	{
		const NcKnownColumn *column =
			nc_row_column(row, NameStr(key->inputs[i].name));

		if (column == NULL)
			continue;
		inputs->values[i] = column->value;
		inputs->nulls[i] = column->isnull;
		known |= nc_input_bit(i);
	}
	return known;
}

static Node *
constant_for(Var *var, Substitution *substitution)
{
	const char *name = get_attname(substitution->table, var->varattno, true);
	const NcKnownColumn *column =
		name != NULL ? nc_row_column(substitution->row, name) : NULL;
	int16 length;
	bool by_value;

	if (column == NULL)
	{
		substitution->complete = false;
		return (Node *) var;
	}
	get_typlenbyval(var->vartype, &length, &by_value);
	return (Node *) makeConst(var->vartype, var->vartypmod, var->varcollid,
							  length, column->value, column->isnull, by_value);
}

static Node *
substitute(Node *node, Substitution *substitution)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && ((Var *) node)->varlevelsup == substitution->depth)
		return constant_for((Var *) node, substitution);
	if (!IsA(node, Query))
		return expression_tree_mutator(node, substitute, substitution);

	substitution->depth++;
	node = (Node *) query_tree_mutator((Query *) node, substitute, substitution,
									   0);
	substitution->depth--;
	return node;
}

/*
 * Copies an expression on a table, with the row's values in place of its
 * columns.  Returns NULL if it reads a column that is not known.
 */
Expr *
nc_row_substitute(List *row, Oid table, Expr *expression)
{
	Substitution substitution = {row, table, .complete = true};
	Node *result = substitute((Node *) copyObject(expression), &substitution);

	return substitution.complete ? (Expr *) result : NULL;
}

/* Evaluates an expression with no Vars or subqueries, as the current user. */
Const *
nc_evaluate_constant(Expr *expression)
{
	Node *planned = (Node *) expression_planner(expression);

	return (Const *) evaluate_expr((Expr *) planned, exprType(planned),
								   exprTypmod(planned), exprCollation(planned));
}
