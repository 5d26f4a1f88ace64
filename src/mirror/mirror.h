/*
 * mirror.h
 *		Serving clients' copies of the filters.
 */
#ifndef NC_MIRROR_H
#define NC_MIRROR_H

#include "build/build.h"
#include "core/protocol.h"

/*
 * characters.c: what a function of case does to each character.
 */

typedef struct NcCaseFunction
{
	Oid oid;
	Oid collation;
	bool for_reservations; /* the namespace has some */
} NcCaseFunction;

extern const char *nc_character_map(NcCaseFunction function,
									const NcRules *rules);

static inline bool
nc_same_case_function(NcCaseFunction a, NcCaseFunction b)
{
	return a.oid == b.oid && a.collation == b.collation &&
		   a.for_reservations == b.for_reservations;
}

/*
 * keys.c: how a mirror computes a source's key.
 */

/* What the keys of a description share, and refer to by number. */
typedef struct NcKeyTables
{
	const NcRules *rules; /* whose alphabet the maps must cover; NULL for all */
	bool for_reservations;
	List *functions; /* of NcCaseFunction */
	List *columns;	 /* of the scope, each as JSON */
} NcKeyTables;

extern bool nc_key_can_be_mirrored(const NcSource *source);
extern StringInfo nc_key_json(NcKeyTables *tables, const NcSource *source);
extern int nc_number_of_map(NcKeyTables *tables, Oid function, Oid collation);
extern void nc_add_key_tables(StringInfo json, const NcKeyTables *tables);
extern uint64 nc_hash_of_key(const NcSource *source);

/*
 * lists.c: what a mirror is told of words, wildcards and patterns.
 */

extern char *nc_lists_json(NcSettings *settings, bool may_read);
extern bool nc_add_patterns(StringInfo json, List *patterns);

/*
 * taken.c: which taken names a mirror may remember.
 */

extern uint64 nc_source_era(NcSource *source);
extern bytea *nc_taken_token(const NcQuestion *question);

/*
 * description.c: all that a mirror needs to judge names.
 */

/* A filter that a mirror copies. */
typedef struct NcMirrored
{
	NcSource *source;
	uint64 shard;	/* of a sharded source; otherwise 0 */
	bool has_range; /* only names with these routing hashes can be in it */
	int32 first_hash;
	int32 last_hash;
	uint64 key; /* nc_hash_of_key(), which the shard must share */
	struct NcNamespaceBits *saved; /* during a download; see filter_step.c */
	MemoryContext memory;		   /* for "saved"; that of the description */
} NcMirrored;

/* A description lives in its namespace's cache entry. */
typedef struct NcDescription
{
	NcNamespace *ns;
	const char *unsupported; /* why it cannot be mirrored, or NULL */
	List *filters;			 /* of NcMirrored, by their numbers */
	char *json;				 /* the fields that do not depend on a cursor */
	uint64 version;			 /* a hash of "filters" and "json" */
	TimestampTz made_at;
} NcDescription;

extern const NcDescription *nc_description_get(const text *name, bool afresh);
extern const char *nc_why_not_mirrored(NcSource *source);

/* Returns an id for a filter that stays the same across descriptions. */
static inline uint64
nc_mirrored_id(const NcMirrored *filter)
{
	return filter->shard << 32 | filter->source->definition.trigger;
}

/*
 * filter_step.c: starting, downloading and updating a mirror's copy of one
 * filter.
 */

/* The state of a mirror's copy of one filter.  A cursor has one per filter. */
typedef struct NcMirroredFilter
{
	uint64 id;		/* see nc_mirrored_id() */
	uint64 server;	/* the server that has the filter, such as a shard's node */
	uint64 trigger; /* OID of the source's trigger on that server */
	uint64 stamp;	/* the table's stamp when the copy was started */
	NcRingPlace place;
} NcMirroredFilter;

typedef enum NcStepKind
{
	NC_START_COPY,
	NC_READ_BITS,
	NC_POLL_HASHES
} NcStepKind;

/* One request and its result.  It can be sent to another node as it is. */
typedef struct NcFilterStep
{
	NcStepKind kind;
	NcMirroredFilter filter; /* what the mirror has, if anything; is updated */
	bool is_unfinished;		 /* for a start: the last download was cut short */
	int64 start;			 /* for a read */
	int32 length;

	NcMirrorStatus status;
	bool keep;	   /* for a start: the mirror's copy is still good */
	NcShape shape; /* otherwise, the shape of the new copy */

	/* Receives a read's bits, a poll's hashes, or why a start must wait. */
	StringInfo data;
} NcFilterStep;

extern bool nc_is_our_server(uint64 server);
extern void nc_take_step(NcSource *source, NcFilterStep *step);
extern void nc_take_steps(const NcDescription *description, List *filters,
						  NcFilterStep *steps);
extern void nc_require_piece(bool is_valid);
extern void nc_append_number(StringInfo data, uint64 number, int bytes);

#endif
