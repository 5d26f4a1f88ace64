/*
 * index.h
 *		What an index or a constraint computes, and searching an index.
 */
#ifndef NC_INDEX_H
#define NC_INDEX_H

#include "access/stratnum.h"
#include "nodes/execnodes.h"

#include "catalog/catalogs.h"
#include "core/lists.h"
#include "core/hash.h"
#include "core/lookalike.h"

/*
 * allow_list.c: recognizing expressions that cannot run a user's code.
 */

extern bool nc_expression_is_plain(Node *expression);
extern bool nc_expression_is_quick(Node *expression);
extern bool nc_expression_is_parallel_safe(Node *expression);
extern bool nc_expression_is_executable(Node *expression, Oid role);
extern bool nc_support_function_is_plain(Oid function);

/*
 * search_path.c: finding the functions that depend on search_path.
 */

extern bool nc_function_sets_path(Oid function);
extern Oid nc_path_dependent_function(Node *expression);

/*
 * column.c: converting between a name and the watched column's values.
 */

typedef enum NcStorage
{
	NC_STORED_AS_TEXT, /* text, varchar, citext */
	NC_STORED_PADDED,  /* char(n) */
	NC_STORED_OTHERWISE
} NcStorage;

typedef struct NcColumn
{
	AttrNumber attnum;	/* invalid unless the column resolves */
	Oid base_type;		/* for a domain, the type beneath it */
	int32 typmod;		/* of the base type */
	Oid collation;		/* the column's own */
	NcStorage storage;	/* how a value relates to a text datum */
	int max_characters; /* longest value, in characters */
	int max_bytes;		/* longest value, in bytes */
	NcFold fold;		/* copied from the NcDefinition */
} NcColumn;

extern NcProblem nc_column_resolve(const NcDefinition *definition,
								   NcColumn *column);
extern NcName nc_column_fold(const NcColumn *column, NcName name);
extern bool nc_column_fit(const NcColumn *column, NcName *name);
extern bool nc_column_value(const NcColumn *column, NcName name, Datum *value);
extern NcName nc_column_name(const NcColumn *column, Datum value);
extern bool nc_locale_is_missing(Oid collation);

/*
 * lower.c: computing lower() from a lookup table.
 */

typedef struct NcLowering NcLowering;

extern NcLowering *nc_lowering_of(Oid collation);
extern bool nc_lower_by_table(NcLowering *lowering, NcName *name,
							  NcKeyBuffer *buffer);
extern NcName nc_lower(NcName name, Oid collation);

/*
 * NcKey: what an index compares.
 *
 * The table columns that a key reads are its "inputs": first the watched
 * column, then the scope, then the columns that only the predicate reads.  The
 * index's key columns are its "parts".  For example, an index on (tenant,
 * lower(name)) WHERE active has the inputs name, tenant and active, two parts
 * and one condition.
 *
 * The Vars in a key's expressions refer to inputs and not to a table, so one
 * key serves for the rows of every partition, and for names that are in no row.
 */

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
	Oid base_type; /* for a domain, the type beneath it */
	int32 base_typmod;
} NcKeyInput;

typedef enum NcHashMethod
{
	NC_HASH_NONE,
	NC_HASH_BYTES,
	NC_HASH_FUNCTION, /* the type's hash function */

	/* For the extension's own tables; see nc_key_set_method(). */
	NC_HASH_LOOSELY, /* the coarse key of the loose form */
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
	int input;	  /* if a bare column, its input; else NC_NOT_AN_INPUT */
	uint64 reads; /* a bit for each input in the expression */
	Oid collation;
	bool lowers_name; /* the expression is lower() of the name */
	bool is_citext;	  /* it is compared as citext */

	/* Two values conflict if all these operators hold; usually just "=". */
	int noperators;
	NcOperator operators[2];
	Oid search_function; /* the index's own comparison or hash function */

	NcHashMethod method; /* gives conflicting values the same hash */
	FmgrInfo hash;		 /* for NC_HASH_FUNCTION */
} NcKeyPart;

/*
 * True if a part is a bigint column.  The server folds a bigint to 32 bits
 * before hashing it, so different values easily get the same hash.
 */
static inline bool
nc_part_is_bigint(const NcKeyPart *part)
{
	return part->input >= 0 && part->method == NC_HASH_FUNCTION &&
		   part->hash.fn_oid == F_HASHINT8EXTENDED;
}

/* One of the conditions that a partial index joins with AND. */
typedef struct NcKeyCondition
{
	Expr *expression;
	uint64 reads; /* a bit for each input in the expression */
} NcKeyCondition;

/* The common keys that have a single part. */
typedef enum NcKeyForm
{
	NC_KEY_GENERAL,
	NC_KEY_BARE,  /* the column's bytes */
	NC_KEY_LOWER, /* the bytes of lower(column) */
	NC_KEY_CITEXT /* the column's bytes, lowered as citext does */
} NcKeyForm;

/* How to hash the part that reads the name, without the executor. */
typedef enum NcShortcut
{
	NC_NO_SHORTCUT,
	NC_SHORTCUT_BYTES,	  /* hash it as it is */
	NC_SHORTCUT_LOWER,	  /* hash its lower(), if lower.c can compute it */
	NC_SHORTCUT_LOOSE,	  /* as NC_HASH_LOOSELY */
	NC_SHORTCUT_GIVEN,	  /* as NC_HASH_GIVEN */
	NC_SHORTCUT_LOOKALIKE /* hash its look-alike key */
} NcShortcut;

/* A key's expressions, compiled by evaluate.c. */
typedef struct NcKeyStates
{
	MemoryContext memory; /* a child of the key's */
	ExprContext *context; /* NULL until compiled, and after an error */
	ExprState **parts;
	ExprState **conditions;
	Oid role;		   /* whose EXECUTE rights were checked */
	uint64 version;	   /* see catalog_version() */
	char *search_path; /* in effect when SQL functions were inlined */
	bool plain;		   /* the key is plain, and still so after planning */
} NcKeyStates;

typedef struct NcKey
{
	Oid index;
	Oid table;			 /* that the index is on */
	Oid owner;			 /* of that table */
	bool unique;		 /* it is a unique index or an exclusion constraint */
	bool deferrable;	 /* its constraint can be checked at commit */
	bool valid;			 /* indisvalid: the index has all rows */
	bool nulls_distinct; /* a null conflicts with nothing */
	bool compares_by_equality; /* the index is a B-tree or a hash index */
	bool direct;			   /* reads the name, not via a generated column */
	bool of_skeleton;		   /* a part calls a look-alike function */
	bool of_lookalike_key;	   /* that function is username_lookalike_key() */
	bool searchable;		   /* index_lookup.c can find a conflicting row */
	const char *unsupported;   /* why no filter can follow it, or NULL */
	uint64 signature;		   /* see signature.c */

	int ninputs;
	int nasked; /* how many inputs are the name or the scope */
	NcKeyInput *inputs;
	int nparts;
	int name_part; /* the part that a shortcut hashes */
	NcKeyPart *parts;
	int nconditions;
	NcKeyCondition *conditions;
	List *expressions;		/* of all the parts, and then of the conditions */
	Node *stored_predicate; /* as the catalog has it, to compare with others */

	NcKeyForm form;
	NcShortcut shortcut;  /* for a row that meets the conditions */
	NcLowering *lowering; /* for NC_SHORTCUT_LOWER */
	bool plain;			  /* it runs no user's code; see allow_list.c */
	bool can_fail;		  /* some name may make it raise an error */
	bool parallel_safe;	  /* it may run in a parallel query */

	/* Set up on first use, by evaluate.c. */
	MemoryContext memory; /* holds the key */
	NcKeyStates states;
	NcKeyStates secret_states; /* for the search_path of secrecy.c */
	bool in_secret;			   /* secrecy.c is running the key */
	Oid ready_for;			   /* see nc_key_is_ready() */
	uint64 ready_at;		   /* nc_cache_version when ready_for was set */
	bool running;			   /* it is being evaluated; detects recursion */

	/*
	 * Why nc_key_evaluate() last returned false: the condition that failed or
	 * the part that was null, and the inputs that this expression reads.
	 */
	Expr *excluded_by;
	uint64 excluded_reads;

	/* The heap TID of the last index entry that a search visited. */
	ItemPointerData last_found;

	/* Set on first use, by namespace/reserved_key.c. */
	struct NcKeyTraits *traits;
} NcKey;

static inline uint64
nc_input_bit(int input)
{
	return UINT64CONST(1) << input;
}

/* Returns a bit for each of the first "count" inputs; count is at least 1. */
static inline uint64
nc_first_inputs(int count)
{
	return PG_UINT64_MAX >> (NC_MAX_INPUTS - count);
}

/* The function of a part's "=", or InvalidOid if it compares otherwise. */
static inline Oid
nc_part_equality(const NcKeyPart *part)
{
	return part->noperators == 1 ? part->operators[0].function.fn_oid :
								   InvalidOid;
}

/*
 * choose.c: comparing keys, and choosing the index that a filter follows.
 */

extern NcProblem nc_key_choose(const NcDefinition *definition, List *keys,
							   List **chosen);
extern NcKey *nc_key_choose_skeleton(List *keys, const NcKey *deciding);
extern bool nc_key_covers(const NcKey *wide, const NcKey *narrow);
extern bool nc_keys_have_same_scope(const NcKey *a, const NcKey *b);

/*
 * evaluate.c: evaluating a key's expressions, for a row or for a name.
 *
 * These functions leak memory into the current memory context.
 */

/* Values for a key's inputs, or for its parts. */
typedef struct NcValues
{
	Datum values[NC_MAX_INPUTS];
	bool nulls[NC_MAX_INPUTS];
} NcValues;

/* The attribute number of each of a key's inputs, in one table or partition. */
typedef struct NcInputMap
{
	AttrNumber attnums[NC_MAX_INPUTS];
} NcInputMap;

/* A value for the argument "known", when the inputs come from a tuple. */
#define NC_ALL_INPUTS PG_UINT64_MAX

/* A call of nc_key_evaluate(), for the functions that take an NcCallback. */
typedef struct NcEvaluation
{
	NcKey *key;
	const NcValues *inputs;
	uint64 known;
	NcValues *parts; /* NULL if they are not wanted */
	uint64 *hash;	 /* NULL if it is not wanted */
	bool has_key;	 /* the result */
} NcEvaluation;

extern bool nc_key_map_inputs(const NcKey *key, Relation table,
							  NcInputMap *map);
extern void nc_key_read_slot(const NcKey *key, const NcInputMap *map,
							 TupleTableSlot *row, NcValues *inputs);
extern bool nc_key_evaluate(NcKey *key, const NcValues *inputs, uint64 known,
							NcValues *parts, uint64 *hash);
extern bool nc_key_hash(NcKey *key, const NcValues *inputs, uint64 known,
						uint64 *hash);
extern void nc_run_evaluation(void *evaluation);
extern bool nc_key_evaluate_if_accepted(NcKey *key, const NcValues *inputs,
										uint64 known, NcValues *parts);
extern bool nc_key_try(NcKey *key, NcCallback callback, void *arg);

/* True for the errors by which a key or a constraint refuses a value. */
static inline bool
nc_is_rejection(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		   category == ERRCODE_PLPGSQL_ERROR;
}

/* Like nc_enter_table_code(), but does nothing for a plain key. */
static inline NcIdentity
nc_enter_key_code(const NcKey *key)
{
	return key->plain ? (NcIdentity){InvalidOid} :
						nc_enter_table_code(key->owner);
}

/*
 * True if the key is plain and has been compiled for the current user, so that
 * evaluating it needs no change of role and cannot fail for lack of a right.
 */
static inline bool
nc_key_is_ready(const NcKey *key)
{
	return key->ready_for == GetUserId() && key->ready_at == nc_cache_version;
}

/*
 * hash.c: hashing a key's value, for a filter.
 */

extern uint64 nc_hash_parts(NcKey *key, const NcValues *parts);
extern uint64 nc_hash_scoped(NcKey *key, uint64 name_hash,
							 const NcValues *inputs);
extern uint64 nc_hash_part(NcKeyPart *part, Datum value);
extern uint64 nc_hash_lookalike_key(NcName name);
extern uint64 nc_hash_given(NcName digits);
extern void nc_key_set_method(NcKey *key, NcHashMethod method);

/*
 * Hashes a key's part for a name, with no executor.  Returns false if the
 * shortcut does not apply to this name.
 */
static inline bool
nc_hash_by_shortcut(const NcKey *key, NcName name, uint64 *hash)
{
	NcShortcut shortcut = key->shortcut;
	NcKeyBuffer buffer;

	if (shortcut == NC_SHORTCUT_BYTES ||
		(shortcut == NC_SHORTCUT_LOWER &&
		 nc_lower_by_table(key->lowering, &name, &buffer)))
		*hash = nc_hash(name.bytes, name.length);
	else if (shortcut == NC_SHORTCUT_LOOSE &&
			 name.length <= NC_SHORT_NAME_BYTES && nc_is_ascii(name))
		*hash = nc_hash_loosely(name);
	else if (shortcut == NC_SHORTCUT_GIVEN)
		*hash = nc_hash_given(name);
	else if (shortcut == NC_SHORTCUT_LOOKALIKE &&
			 name.length <= (int) sizeof(NcKeyBuffer) / 2)
		*hash = nc_hash_lookalike_key(name);
	else
		return false;
	return true;
}

/* Returns the whole key's hash, given the result of nc_hash_by_shortcut(). */
static inline uint64
nc_hash_in_scope(NcKey *key, uint64 name_hash, const NcValues *inputs)
{
	return likely(key->nparts == 1) ? name_hash :
									  nc_hash_scoped(key, name_hash, inputs);
}

static inline bool
nc_is_toasted(Datum value)
{
	return VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
		   VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

static inline bool
nc_row_is_toasted(const NcKey *key, const NcValues *inputs)
{
	for (int i = 0; i < key->ninputs; i++)
	{
		if (key->inputs[i].is_varlena && !inputs->nulls[i] &&
			nc_is_toasted(inputs->values[i]))
			return true;
	}
	return false;
}

/*
 * True if a row can be hashed without detoasting and without a user's code.  A
 * build hashes all such rows of a page in one step.  The trigger relies on that
 * when it skips an UPDATE within a page; see "Updates" in src/README.md.
 */
static inline bool
nc_row_is_quick(const NcKey *key, const NcValues *inputs)
{
	return key->plain && !nc_row_is_toasted(key, inputs);
}

/*
 * Like nc_hash_by_shortcut(), for a tuple.  Returns false if its name is null,
 * an input is toasted, or the index has a predicate.
 */
static inline bool
nc_hash_row_by_shortcut(const NcKey *key, const NcValues *inputs, uint64 *hash)
{
	const text *value = (text *) DatumGetPointer(inputs->values[NC_NAME_INPUT]);

	return key->shortcut != NC_NO_SHORTCUT && key->nconditions == 0 &&
		   !inputs->nulls[NC_NAME_INPUT] && !nc_row_is_toasted(key, inputs) &&
		   nc_hash_by_shortcut(key, nc_name_of_text(value), hash);
}

/*
 * column.c: the new row that a check is about, of which we know only the name
 * and the scope.
 */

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

/*
 * constraint.c: a table's CHECK constraints, and those of its columns' domains.
 */

/* One of the conditions that a constraint joins with AND. */
typedef struct NcConstraint
{
	NameData name; /* the whole constraint's */
	NcKey *key;	   /* has the condition, and no parts */
} NcConstraint;

extern List *nc_read_constraints(NcCacheEntry *entry, Oid table,
								 const NcColumn *column, bool only_own);
extern bool nc_table_has_own_checks(Oid table);
extern const char *nc_constraint_violated(NcConstraint *constraint,
										  const NcValues *inputs);

/*
 * index_lookup.c: searching one index for a row that a new row would conflict
 * with.
 */

typedef enum NcLookup
{
	NC_LOOKUP_ABSENT,	/* no row has the new row's key */
	NC_LOOKUP_NO_KEY,	/* the row has no key to search for */
	NC_LOOKUP_FOUND,	/* the index would refuse the row as a duplicate */
	NC_LOOKUP_OVERSIZE, /* the index would refuse so large a key */
} NcLookup;

/* A name of up to this size is assumed to fit in any index, without a test. */
#define NC_ALWAYS_FITS_BYTES 256

extern NcLookup nc_index_lookup(Relation table, NcKey *key, List *row,
								List *present_row, bool may_omit_row);

/* Callback: true if a stored row that has the key counts as a match. */
typedef bool (*NcRowTest)(Relation table, TupleTableSlot *row, void *arg);

extern NcLookup nc_index_search(Relation table, NcKey *key, List *row,
								Snapshot snapshot, NcRowTest test, void *arg);
extern NcLookup nc_index_search_any_scope(Relation table, NcKey *key, List *row,
										  Snapshot snapshot, NcRowTest test,
										  void *arg);
extern bool nc_index_has_entry(Relation table, Relation index, NcKey *key,
							   const NcValues *parts, ItemPointer tid);

static inline bool
nc_lookup_refuses(NcLookup lookup)
{
	return lookup == NC_LOOKUP_FOUND || lookup == NC_LOOKUP_OVERSIZE;
}

/*
 * lasting_hash.c: hashes of keys and rows that can be stored, dumped and
 * restored.
 */

typedef struct NcLastingHash
{
	uint64 key;	  /* of the name in its scope */
	uint64 scope; /* of the scope alone, or 0 if there is none */
} NcLastingHash;

extern NcLastingHash nc_key_lasting_hash(NcKey *key, const NcValues *inputs,
										 const NcValues *parts);
extern NcLastingHash nc_lasting_hash_in_scope(NcKey *key, uint64 name_hash,
											  const NcValues *inputs);
extern uint64 nc_key_layout(const NcKey *key, NcFold fold);
extern void nc_append_lasting_value(StringInfo bytes, Datum value, bool isnull,
									Oid type);

/*
 * key.c: reading the keys of a table's indexes from the catalog.
 */

extern List *nc_keys_on(NcCacheEntry *entry, Oid table, const NcColumn *column);
extern Node *nc_expand_generated(Node *expression, Oid table);
extern NcKey *nc_key_of_expressions(Oid table, const NcColumn *column,
									List *parts, Expr *condition);

/*
 * partitions.c: partition keys, and finding the partitions that can hold a row.
 */

/* How a table is partitioned.  All fields are zero if it is not. */
typedef struct NcPartitioning
{
	NcKey *key;			/* its parts are the partition key; may be NULL */
	bool has_user_code; /* the partition key is not plain */
	bool has_gaps;		/* there may be rows that no partition takes */
	uint64 bounds_hash; /* of all the partitions' bounds */
} NcPartitioning;

extern NcPartitioning nc_read_partitioning(Oid table, const NcColumn *column);
extern List *nc_partitions_for_key(Relation table, const NcKey *key,
								   const NcValues *parts, uint64 known);
extern List *nc_partitions_for_row(Relation table, NcKey *key, List *row);

/*
 * secrecy.c: running a key on values that the caller may not see.
 */

extern bool nc_key_try_in_secret(NcKey *key, NcCallback callback, void *arg);
extern bool nc_key_accepts(NcKey *key, NcCallback callback, void *arg);
extern void nc_key_run_in_secret(NcKey *key, NcCallback callback, void *arg);

/*
 * temporary.c: whether a session's temporary objects could affect a key.
 */

extern bool nc_key_may_reach_temporary_object(const NcKey *key);

/*
 * signature.c: one number for everything that decides a key's hashes.
 */

extern void nc_key_compute_signature(NcKey *key, NcCacheEntry *entry);

#endif
