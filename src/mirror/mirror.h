/*
 * mirror.h
 *		Serving clients' copies of the filters.
 */
#ifndef NC_MIRROR_H
#define NC_MIRROR_H

#include "build/build.h"

/*
 * characters.c: tables that say what each ASCII character of a name becomes.
 *
 * Each function returns a JSON array, for the field "characters".
 */

extern bool nc_key_goes_by_character(const NcSource *source);
extern char *nc_characters_of_key(NcSource *source, const NcRules *rules);
extern char *nc_characters_lowered(void);
extern char *nc_characters_loosened(void);

/*
 * description.c: what a mirror must test before it calls a name available.
 */

/* A filter that a mirror copies. */
typedef struct NcMirrored
{
	NcSource *source;
	uint64 shard;	/* of a sharded source; otherwise 0 */
	bool has_range; /* only names with these routing hashes can be in it */
	int32 first_hash;
	int32 last_hash;
	uint64 characters; /* nc_hash_of_characters(), which the shard must share */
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
} NcDescription;

extern const NcDescription *nc_description_get(const text *name, bool afresh);
extern const char *nc_why_not_mirrored(NcSource *source);
extern uint64 nc_hash_of_characters(NcSource *source, const NcNamespace *ns);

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

/* As the protocol numbers them. */
typedef enum NcMirrorStatus
{
	NC_CURRENT = 0,
	NC_OUT_OF_DATE = 1,
	NC_OTHER_SERVER = 2
} NcMirrorStatus;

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
extern void nc_append_count(StringInfo data, uint32 count);

#endif
