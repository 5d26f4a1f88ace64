/*
 * problem.h
 *		Why a source can have no filter until something changes.
 */
#ifndef NC_PROBLEM_H
#define NC_PROBLEM_H

#include "catalog/definition.h"
#include "compat.h"

typedef enum NcProblemKind
{
	NC_NO_PROBLEM,

	/* The definition does not resolve. */
	NC_UNKNOWN_ARGUMENT,
	NC_NO_COLUMN,
	NC_NOT_A_STRING,
	NC_NO_INDEX,
	NC_NAMED_INDEX_UNUSABLE, /* "relation" is another index, if any would do */
	NC_SEVERAL_INDEXES,		 /* "relation" is one, "reason" lists them */
	NC_UNSUPPORTED_INDEX,	 /* "relation", for "reason" */
	NC_NO_SKELETON_INDEX,

	/* Rows of "relation" could get past the trigger. */
	NC_NO_TRIGGER,
	NC_ALTERED_TRIGGER,	  /* "reason" says how */
	NC_UNSUPPORTED_TABLE, /* for "reason" */

	NC_NOT_ADMITTED, /* the namespace is another role's */

	/* This server cannot keep a filter. */
	NC_IN_SHARDS,
	NC_NOT_PRELOADED,
	NC_UNLOGGED_ON_STANDBY,
	NC_UNTESTED_STANDBY,
	NC_REDO_NOT_SEEN
} NcProblemKind;

typedef struct NcProblem
{
	NcProblemKind kind;
	Oid relation;		/* a table or an index, as the kind says */
	const char *reason; /* some words for the message, likewise */
} NcProblem;

/* Words that can be raised as an error, sent as a warning or shown. */
typedef struct NcErrorText
{
	int sqlstate;
	const char *cause; /* in the style of errmsg() */
	const char *cure;  /* in the style of errhint() */
} NcErrorText;

extern NcErrorText nc_explain_problem(const NcDefinition *definition,
									  NcProblem problem);
extern const NcErrorText *nc_error_text(int sqlstate, const char *cause,
										const char *cure);
NC_NORETURN extern void nc_raise(NcErrorText text);
extern void nc_warn(NcErrorText text, const char *detail);

#endif
