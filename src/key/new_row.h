/*
 * new_row.h
 *		The row that a check is about, as far as its name and scope tell.
 */
#ifndef NC_NEW_ROW_H
#define NC_NEW_ROW_H

#include "key/evaluate.h"

/* A column of the new row whose value we know.  A row is a List of these. */
typedef struct NcKnownColumn
{
	const char *name; /* the same in every partition */
	Datum value;
	bool isnull;
} NcKnownColumn;

extern List *nc_row_with(List *row, const char *name, Datum value, bool isnull);
extern const NcKnownColumn *nc_row_column(List *row, const char *name);
extern uint64 nc_row_inputs(List *row, const NcKey *key, NcValues *inputs);
extern Expr *nc_row_substitute(List *row, Oid table, Expr *expression);
extern Const *nc_evaluate_constant(Expr *expression);

#endif
