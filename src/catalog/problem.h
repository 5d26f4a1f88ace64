/*
 * problem.h
 *		Why a source can have no filter until something changes.
 */
#ifndef NC_PROBLEM_H
#define NC_PROBLEM_H

#include "compat.h"
#include "catalog/definition.h"

typedef enum NcProblemKind
{
	NC_NO_PROBLEM,

	/* The definition does not resolve. */
	NC_UNREADABLE_DEFINITION,
	NC_NO_COLUMN,
	NC_NOT_A_STRING,
	NC_NO_INDEX,
	NC_NAMED_INDEX_UNUSABLE, /* "relation" is another index, if any would do */
	NC_SEVERAL_INDEXES,		 /* "relation" is one, "reason" lists them */
	NC_UNSUPPORTED_INDEX,	 /* "relation", for "reason" */

	/* Rows of "relation" could arrive unannounced. */
	NC_NO_TRIGGER,
	NC_ALTERED_TRIGGER,	  /* "reason" says how */
	NC_UNSUPPORTED_TABLE, /* for "reason" */

	/* This server cannot keep a filter. */
	NC_NOT_PRELOADED,
	NC_UNLOGGED_ON_STANDBY,
	NC_UNTESTED_STANDBY,
	NC_REDO_NOT_SEEN
} NcProblemKind;

typedef struct NcProblem
{
	NcProblemKind kind;
	Oid relation;
	const char *reason;
} NcProblem;

/* In the styles of errcode(), errmsg() and errhint(). */
typedef struct NcErrorText
{
	int sqlstate;
	const char *cause;
	const char *cure;
} NcErrorText;

extern NcErrorText nc_explain_problem(const NcDefinition *definition,
									  NcProblem problem);
NC_NORETURN extern void nc_raise(NcErrorText diagnosis);

#endif
