/*
 * key.h
 *		What an index compares.
 *
 * A key is a function of a few of the table's columns, its inputs: first the
 * watched column, then the scope, then those that only the predicate reads.
 * Its expressions refer to inputs, not to a table, so one key serves the rows
 * of every partition, and names that are in no row at all.
 */
#ifndef NC_KEY_H
#define NC_KEY_H

#include "access/htup.h"
#include "access/stratnum.h"
#include "fmgr.h"
#include "nodes/execnodes.h"

#include "key/column.h"

#define NC_MAX_INPUTS (2 * INDEX_MAX_KEYS)
#define NC_NAME_INPUT 0
#define NC_NOT_AN_INPUT (-1)

typedef struct NcKeyInput
{
	NameData name;
	AttrNumber attnum; /* in the source's own table */
	Oid type;
	int32 typmod;
} NcKeyInput;

typedef enum NcHashMethod
{
	NC_HASH_BYTES,
	NC_HASH_FUNCTION /* the type's, where equal values can differ in bytes */
} NcHashMethod;

/* One key column of the index. */
typedef struct NcKeyPart
{
	Expr *expression;
	int input; /* if the expression is nothing but an input */
	bool reads_name;
	Oid collation;
	FmgrInfo equals;
	NcHashMethod method;
	FmgrInfo hash;
	ExprState *state;
} NcKeyPart;

/* The common keys, which need no executor. */
typedef enum NcKeyForm
{
	NC_KEY_GENERAL,
	NC_KEY_BARE, /* the column's bytes */
	NC_KEY_LOWER /* the bytes of lower(column) */
} NcKeyForm;

typedef struct NcKey
{
	Oid index;
	const char *unsupported; /* why it cannot be used, or NULL */
	bool unique;
	bool nulls_distinct;
	StrategyNumber equality;
	uint64 signature;

	int ninputs;
	int nasked; /* the name and the scope */
	NcKeyInput inputs[NC_MAX_INPUTS];
	int nparts;
	NcKeyPart *parts;
	List *predicate;	   /* conjuncts */
	List *asked_predicate; /* those that the name and the scope decide */
	Node *stored_predicate;

	NcKeyForm form;
	bool lowers_ascii;	 /* see nc_collation_lowers_ascii() */
	bool runs_user_code; /* so it must run as the owner, and may fail */
	Oid owner;

	/* Set up on first use, by evaluate.c. */
	MemoryContext memory;
	MemoryContext compiled; /* a child of that */
	bool running;
	ExprContext *context; /* NULL unless all of this is fit for use */
	ExprState *predicate_state;
	ExprState *asked_predicate_state;
} NcKey;

/* key.c */
extern NcKey *nc_key_describe(HeapTuple index_row, const NcColumn *column);

/* signature.c */
extern void nc_key_compute_signature(NcKey *key);

/* choose.c */
extern NcProblem nc_key_choose(const NcDefinition *definition,
							   const NcColumn *column, List **keys,
							   List **indexes_seen);

#endif
