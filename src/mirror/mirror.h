/*
 * mirror.h
 *		Serving mirrors, which are clients' copies of a namespace's filters.
 */
#ifndef NC_MIRROR_H
#define NC_MIRROR_H

#include "build/build.h"
#include "core/protocol.h"

/*
 * description.c: the policy, keys and filters that a mirror needs.
 */

/* A filter that a mirror copies: that of a source, or of one of its shards. */
typedef struct NcMirrored
{
	NcSource *source;
	uint64 shard; /* the shard's ID; 0 unless the source is sharded */
	uint64 key;	  /* nc_hash_of_key(), which the shard must match */

	/* If has_range, hashtext() of each key in the shard is in this range. */
	bool has_range;
	int32 first_hash;
	int32 last_hash;

	struct NcNamespaceBits *saved; /* kept during a download, or NULL */
} NcMirrored;

/* A description is stored in its namespace's cache entry. */
typedef struct NcDescription
{
	NcNamespace *ns;
	const char *unsupported; /* why it cannot be mirrored, or NULL */
	List *filters;			 /* of NcMirrored, in the order of the cursor */
	char *json;				 /* the fields that do not depend on a cursor */
	uint64 version;			 /* a hash of "filters" and "json" */
	TimestampTz made_at;
} NcDescription;

extern const NcDescription *nc_description_get(const text *name, bool afresh);
extern const char *nc_why_not_mirrored(NcSource *source);

/* Returns an ID for a filter that stays the same across descriptions. */
static inline uint64
nc_mirrored_id(const NcMirrored *filter)
{
	return filter->shard << 32 | filter->source->definition.trigger;
}

/*
 * keys.c, characters.c and lists.c: the description's larger fields.
 */

/* A call of lower(), upper() or casefold(). */
typedef struct NcCaseFunction
{
	Oid oid;
	Oid collation;
	bool for_reservations; /* the namespace has reservations */
} NcCaseFunction;

extern bool nc_key_can_be_mirrored(const NcSource *source);
extern char *nc_keys_json(NcNamespace *ns, List **filters);
extern uint64 nc_hash_of_key(const NcSource *source);
extern char *nc_character_map(NcCaseFunction function, const NcRules *rules);
extern char *nc_lists_json(NcSettings *settings, bool may_read);
extern bool nc_add_patterns(NcBuffer *json, List *patterns);

/*
 * taken.c: which taken names a mirror may remember.
 */

extern uint64 nc_source_era(NcSource *source);
extern bytea *nc_taken_token(const NcQuestion *question);

/*
 * filter_step.c: starting, downloading and updating a mirror's copy of one
 * filter.
 */

/* The state of a mirror's copy of one filter.  A cursor has one per filter. */
typedef struct NcCopyState
{
	uint64 id;		/* see nc_mirrored_id() */
	uint64 server;	/* NcShmem.server of the server that has the filter */
	uint64 trigger; /* OID of the source's trigger on that server */
	uint64 stamp;	/* the table stamp when the copy was started */
	NcRingPlace place;
} NcCopyState;

typedef enum NcStepKind
{
	NC_START_COPY,
	NC_READ_BITS,
	NC_POLL_HASHES
} NcStepKind;

/*
 * The arguments and results of a "step", which is one operation on a mirror's
 * copy of a filter.  It is unrelated to the steps of a build.
 */
typedef struct NcFilterStep
{
	NcStepKind kind;
	NcCopyState copy; /* the mirror's state, which the step advances */

	/* For NC_START_COPY. */
	bool is_unfinished; /* in: the mirror's last download was cut short */
	bool keep;			/* out: the mirror's copy is still valid */
	NcShape shape;		/* out: if !keep, the shape of the new copy */

	/* For NC_READ_BITS: the bytes to read. */
	int64 start;
	int32 length;

	NcMirrorStatus status;

	/* Citus nodes exchange the fields above as bytes, so pointers go below. */
	NcMirrored *filter;
	StringInfo data; /* receives bits, hashes, or why a start must wait */
} NcFilterStep;

extern bool nc_is_our_server(uint64 server);
extern void nc_take_step(const NcNamespace *ns, NcFilterStep *step);
extern void nc_take_steps(NcNamespace *ns, NcFilterStep *steps, int count);
extern void nc_require_piece(bool is_valid);

#endif
