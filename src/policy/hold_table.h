/*
 * hold_table.h
 *		The rows of namecheck_hold: holds, cool-downs and grants.
 */
#ifndef NC_HOLD_TABLE_H
#define NC_HOLD_TABLE_H

#include "watch/source.h"

#define NC_HOLDER_BYTES 16
#define NC_HOLD_KEY_COLUMN 2

/* These are stored. */
typedef enum NcHoldKind
{
	NC_HOLD = 'h',
	NC_COOLDOWN = 'c',
	NC_GRANT = 'g',
	NC_IN_USE = 'n' /* no hold; it shows that the namespace has had some */
} NcHoldKind;

/* Whom a name is kept for. */
typedef struct NcHolder
{
	bool is_somebody;
	uint8 hash[NC_HOLDER_BYTES]; /* of a secret, or of a row's primary key */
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
	Oid table;		/* invalid under the 1.0 catalog */
	bool any;		/* the namespace has had some, perhaps uncommitted */
	bool announced; /* and every session has been told so */

	/* The filter of the keys, which all namespaces share. */
	Oid trigger;
	NcSource *source;
	uint64 source_at; /* nc_cache_version when it was fetched */
} NcHolds;

extern void nc_holds_load(NcHolds *holds, Oid table, const char *ns);
extern uint64 nc_hold_key(const NcHolds *holds, uint64 lasting_hash,
						  bool of_skeleton);
extern NcSource *nc_holds_source(NcHolds *holds);
extern bool nc_holds_maybe_have(NcHolds *holds, uint64 key);
extern List *nc_holds_with_key(const NcHolds *holds, uint64 key);
extern List *nc_holds_of(const NcHolds *holds, const NcHolder *holder);
extern void nc_hold_insert(NcHolds *holds, NcHold *hold);
extern bool nc_hold_delete(const NcHolds *holds, const NcHold *hold);
extern void nc_holds_sweep(const NcHolds *holds);
extern bool nc_hold_row_marks_use(Relation table, HeapTuple row);

static inline bool
nc_same_holder(const NcHolder *a, const NcHolder *b)
{
	return a->is_somebody && b->is_somebody &&
		   memcmp(a->hash, b->hash, NC_HOLDER_BYTES) == 0;
}

#endif
