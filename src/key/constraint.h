/*
 * constraint.h
 *		A table's CHECK constraints, and those of its columns' domains.
 */
#ifndef NC_CONSTRAINT_H
#define NC_CONSTRAINT_H

#include "key/evaluate.h"

/* One of the conditions that a constraint joins with AND. */
typedef struct NcConstraint
{
	NameData name; /* the whole constraint's */
	NcKey *key;	   /* has that condition, and no parts */
} NcConstraint;

extern List *nc_constraints_on(Oid table, const NameData *column,
							   bool only_own);
extern bool nc_table_has_own_checks(Oid table);

#endif
