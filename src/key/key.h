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

#include "access/stratnum.h"
#include "nodes/execnodes.h"

#include "catalog/cache.h"
#include "key/column.h"

#define NC_MAX_INPUTS 64 /* so that a set of them fits in a uint64 */
#define NC_NAME_INPUT 0
#define NC_NOT_AN_INPUT (-1)

/* A column that a key reads. */
typedef struct NcKeyInput
{
	NameData name;	   /* the same in every partition */
	AttrNumber attnum; /* in the index's own table */
	Oid type;
	int32 typmod;
	bool is_varlena;
} NcKeyInput;

typedef enum NcHashMethod
{
	NC_HASH_NONE,
	NC_HASH_BYTES,
	NC_HASH_FUNCTION, /* the type's, where equal values can differ in bytes */

	/* For the extension's own tables; see nc_key_set_method(). */
	NC_HASH_LOOSELY, /* the bytes of the loose form */
	NC_HASH_GIVEN	 /* the value is a hash already, in hexadecimal */
} NcHashMethod;

/* An operator that the index can be searched with. */
typedef struct NcOperator
{
	StrategyNumber strategy; /* in the index's operator family */
	FmgrInfo function;
} NcOperator;

/* One key column of the index. */
typedef struct NcKeyPart
{
	Expr *expression;
	int input;	  /* if the expression is nothing but an input */
	uint64 reads; /* a bit for each input in the expression */
	Oid collation;
	bool lowers_name; /* the expression is lower() of the name */
	bool is_citext;	  /* it is compared as citext */

	/* Two values conflict if all of these hold.  It is usually just "=". */
	int noperators;
	NcOperator operators[2];
	Oid search_function; /* the index's own comparison or hash function */

	NcHashMethod method; /* gives conflicting values the same hash */
	FmgrInfo hash;		 /* for NC_HASH_FUNCTION */
} NcKeyPart;

/* One of the conditions that a partial index joins with AND. */
typedef struct NcKeyCondition
{
	Expr *expression;
	uint64 reads; /* a bit for each input in the expression */
} NcKeyCondition;

/* The common keys, which need no executor. */
typedef enum NcKeyForm
{
	NC_KEY_GENERAL,
	NC_KEY_BARE,  /* the column's bytes */
	NC_KEY_LOWER, /* the bytes of lower(column) */
	NC_KEY_CITEXT /* the same, lowered by the database's collation */
} NcKeyForm;

/* How to hash a short name without the executor. */
typedef enum NcShortcut
{
	NC_NO_SHORTCUT,
	NC_SHORTCUT_BYTES, /* hash it as it is */
	NC_SHORTCUT_LOWER, /* if it is ASCII, lower it and hash that */
	NC_SHORTCUT_LOOSE, /* as NC_HASH_LOOSELY */
	NC_SHORTCUT_GIVEN  /* as NC_HASH_GIVEN */
} NcShortcut;

/* A key's expressions, compiled by evaluate.c. */
typedef struct NcKeyStates
{
	MemoryContext memory; /* a child of the key's */
	ExprContext *context; /* NULL unless the states are fit for use */
	ExprState **parts;
	ExprState **conditions;
	Oid role;		   /* whose EXECUTE rights were checked */
	uint64 version;	   /* see catalog_version() */
	char *search_path; /* that inlining used */
	bool plain;		   /* the key is plain, and still so after planning */
} NcKeyStates;

typedef struct NcKey
{
	Oid index;
	Oid table;			 /* that the index is on */
	Oid owner;			 /* of that table */
	bool unique;		 /* it is a unique index or an exclusion constraint */
	bool valid;			 /* it has all rows, and is not still being built */
	bool nulls_distinct; /* a null conflicts with nothing */
	bool compares_by_equality; /* an exclusion constraint need not */
	bool direct;			   /* a part reads the watched column itself */
	bool of_skeleton;		   /* and does so through username_skeleton() */
	bool searchable;		   /* index_lookup.c can find a conflicting row */
	const char *unsupported;   /* why no filter can follow it, or NULL */
	uint64 signature;		   /* see signature.c; only if a filter can */

	int ninputs;
	int nasked; /* the name and the scope: all that the parts read */
	NcKeyInput *inputs;
	int nparts;
	NcKeyPart *parts;
	int nconditions;
	NcKeyCondition *conditions;
	Node *stored_predicate; /* as the catalog has it, to compare with others */

	NcKeyForm form;
	NcShortcut shortcut; /* for a row that meets the conditions */
	bool plain;			 /* it runs no user's code; see allow_list.c */
	bool can_fail;		 /* some name may make it raise an error */
	bool parallel_safe;	 /* it may run in a parallel query */

	/* Set up on first use, by evaluate.c. */
	MemoryContext memory; /* holds the key */
	NcKeyStates states;
	NcKeyStates secret_states; /* for the search_path of secrecy.c */
	bool in_secret;			   /* secrecy.c is running the key */
	Oid ready_for;			   /* the role that may run "states" directly */
	uint64 ready_at;		   /* nc_cache_version when that was set */
	bool running;			   /* a user's function of it is being called */

	struct NcKeyTraits *traits; /* set on first use, by policy/reserved_key.c */
} NcKey;

static inline uint64
nc_input_bit(int input)
{
	return UINT64CONST(1) << input;
}

/* The set of the first so many inputs, from 1 up. */
static inline uint64
nc_first_inputs(int count)
{
	return PG_UINT64_MAX >> (NC_MAX_INPUTS - count);
}

#endif
