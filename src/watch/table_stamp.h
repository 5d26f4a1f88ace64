/*
 * table_stamp.h
 *		Could a row have reached a source's table unannounced?
 */
#ifndef NC_TABLE_STAMP_H
#define NC_TABLE_STAMP_H

#include "key/key.h"

/* The table and its partitions, as the catalog has them now. */
typedef struct NcSurvey
{
	NcProblem problem;
	uint64 stamp;
	List *leaves;		 /* OIDs of the tables that hold rows */
	Oid unlogged;		 /* one of them that is, if any */
	double row_estimate; /* the planner's; negative if it has none */
} NcSurvey;

extern NcSurvey nc_survey(const NcDefinition *definition, const NcKey *key);

#endif
