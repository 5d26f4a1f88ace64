/*
 * unfolded_index.c
 *		Creating the index of the reservations that are not stored case-folded.
 *
 * The update script cannot, as it must name no table that exists already.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "admin/unfolded_index.h"
#include "policy/reserved_row.h"

/* name <> namecheck_case_fold(name) */
static Node *
make_predicate(void)
{
	Expr *name = (Expr *) makeVar(1, NC_RESERVED_NAME_COLUMN, TEXTOID, -1,
								  C_COLLATION_OID, 0);
	Expr *folded = (Expr *) makeFuncExpr(
		nc_own_function("namecheck_case_fold"), TEXTOID, list_make1(name),
		C_COLLATION_OID, C_COLLATION_OID, COERCE_EXPLICIT_CALL);
	Node *predicate =
		(Node *) make_opclause(get_negator(TextEqualOperator), BOOLOID, false,
							   name, folded, InvalidOid, C_COLLATION_OID);

	fix_opfuncids(predicate);
	return predicate;
}

void
nc_create_unfolded_index(void)
{
	IndexStmt *statement = makeNode(IndexStmt);
	IndexElem *column = makeNode(IndexElem);

	column->name = "namespace";
	statement->idxname = NC_UNFOLDED_INDEX;
	statement->idxcomment = "finds the names that are not stored case-folded";
	statement->accessMethod = "btree";
	statement->indexParams = list_make1(column);
	statement->whereClause = make_predicate();
	statement->transformed = true;
	nc_define_index(nc_table_require(NC_RESERVATIONS), statement);
}
