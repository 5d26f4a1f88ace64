/*
 * hold_table.h
 *		The rows of namecheck_hold: holds, cool-downs and grants.
 */
#ifndef NC_HOLD_TABLE_H
#define NC_HOLD_TABLE_H

#include "utils/jsonb.h"

#include "watch/source.h"

#define NC_HOLDER_BYTES 16
#define NC_HOLD_KEY_COLUMN 2

/* Layouts, as derived_keys.c explains them.  Real ones are higher. */
#define NC_LAYOUT_UNKNOWN 0 /* a row of release 1.1, which has no values */
#define NC_NO_LAYOUT 1		/* no key could be computed when it was written */

/* These are stored. */
typedef enum NcHoldKind
{
	NC_HOLD = 'h',
	NC_COOLDOWN = 'c',
	NC_GRANT = 'g',
	NC_IN_USE = 'n' /* no hold; it shows that the namespace has had some */
} NcHoldKind;

/* A namespace's secret, which is mixed into its holders' hashes. */
typedef struct NcSalt
{
	bool is_set; /* not under an older catalog */
	uint8 bytes[NC_HOLDER_BYTES];
} NcSalt;

/* Whom a name is kept for. */
typedef struct NcHolder
{
	bool is_somebody;
	uint8 hash[NC_HOLDER_BYTES]; /* of a secret, or of a row's primary key */
	NcSalt salt;				 /* that the hash includes */
} NcHolder;

/* One row. */
typedef struct NcHold
{
	NcHoldKind kind;
	uint64 key;	  /* see nc_hold_key() */
	uint64 scope; /* see NcLastingHash */
	NcHolder holder;
	TimestampTz expires_at; /* DT_NOEND for never */
	const char *pattern;	/* for a grant with a wildcard, in place of a key */

	/* What the hashes were computed from.  Rows from release 1.1 have none. */
	NcName name;
	Jsonb *scope_values;
	const char *row_trigger; /* stands for the table of a cool-down's row */
	Jsonb *row_key;			 /* that row's primary key */
	Jsonb *row_values;		 /* and its present name and scope */
	int64 layout;

	/* Set in a copy that has a derived key; see derived_keys.c. */
	const struct NcHold *stored;
	bool in_any_scope;

	/* Set when it is read or written. */
	ItemPointerData place;
	bool is_live;		   /* committed or our own, and not deleted by either */
	TransactionId pending; /* another that is inserting or deleting it */
} NcHold;

/* What a backend keeps of one namespace's holds. */
typedef struct NcHolds
{
	const char *ns;
	uint64 ns_hash;
	Oid table;		 /* invalid under the 1.0 catalog */
	bool any;		 /* the namespace has had some, perhaps uncommitted */
	bool announced;	 /* and every session has been told so */
	bool has_values; /* the table has the columns of the 1.2 catalog */
	NcSalt salt;
	MemoryContext memory; /* the cache entry's */

	/* Set by derived_keys.c. */
	uint64 followed_at; /* the version of the namespace that these are for */
	int64 layout;
	struct NcDerivedKeys *derived; /* NULL if no row is stale */
	bool some_in_any_scope;
	Oid derived_by;	 /* set if another role might derive other keys */
	uint64 stale_at; /* a version for which a parallel query found stale rows */

	/* The filter of the keys, which all namespaces share. */
	Oid trigger;
	NcSource *source;
	uint64 source_at; /* nc_cache_version when it was fetched */
} NcHolds;

extern NcSalt nc_salt_generate(void);
extern NcSalt nc_salt_of_bytes(NcName bytes);
extern Datum nc_salt_datum(const NcSalt *salt);
extern NcHolder nc_holder_add_salt(NcHolder holder, const NcSalt *salt);
extern NcHolder nc_holder_of_bytes(NcName bytes, const NcSalt *salt);

extern void nc_holds_load(NcHolds *holds, Oid table, const char *ns,
						  const NcSalt *new_salt);
extern uint64 nc_hold_key(const NcHolds *holds, uint64 lasting_hash,
						  bool of_skeleton);
extern NcSource *nc_holds_source(NcHolds *holds);
extern bool nc_holds_maybe_have(NcHolds *holds, uint64 key);
extern List *nc_holds_with_key(const NcHolds *holds, uint64 key);
extern List *nc_holds_with_holder(const NcHolds *holds, const NcHolder *holder);
extern List *nc_holds_with_layouts(const NcHolds *holds, int64 first,
								   int64 last);
extern bool nc_holds_are_in_force(const NcHolds *holds);
extern void nc_hold_insert(NcHolds *holds, NcHold *hold);
extern bool nc_hold_delete(const NcHolds *holds, const NcHold *hold);
extern void nc_holds_sweep(const NcHolds *holds);
extern bool nc_hold_row_marks_use(Relation table, HeapTuple row);
extern HeapTuple nc_hold_row_salted(HeapTuple row, TupleDesc desc,
									const NcSalt *salt);
extern void nc_holds_add_salt(Oid table, const char *ns);

extern bool nc_same_holder(const NcHolder *a, const NcHolder *b);

#endif
