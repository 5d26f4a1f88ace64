/*
 * table_stamp.h
 *		Could a row have got past a source's trigger?
 */
#ifndef NC_TABLE_STAMP_H
#define NC_TABLE_STAMP_H

#include "catalog/problem.h"

/* A source's table with all its partitions, as the catalog has them now. */
typedef struct NcTableTree
{
	uint64 stamp;		 /* changes whenever rows may have got past */
	NcProblem problem;	 /* why they can get past now, if they can */
	NcProblem elsewhere; /* another extension has the rows of some table */
	List *partitioned;	 /* OIDs of the partitioned tables */
	List *leaves;		 /* OIDs of the tables that hold rows */
	List
		*with_own_keys; /* of the partitions with unique indexes of their own */
	List *with_own_checks; /* and of those with CHECK constraints */
	Oid unlogged;		   /* a leaf that is unlogged, if any */
	bool has_new_trigger;  /* one was written by the loading transaction */
	double row_estimate;   /* the planner's; negative if it has none */
} NcTableTree;

extern NcTableTree *nc_table_tree_get(const NcDefinition *definition,
									  Oid stamped_index);
extern void nc_table_tree_forget(Oid trigger, Oid stamped_index);
extern NcProblem nc_table_tree_problem(const NcDefinition *definition);

#endif
