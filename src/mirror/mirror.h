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
 * cursor.c: what a mirror has, as it hands that back to us with each call.
 */

#define NC_MIRROR_PROTOCOL 1

/* A mirror's copy of one filter. */
typedef struct NcMirroredFilter
{
	uint64 id; /* see nc_mirrored_id() */
	uint64
		server; /* that has the filter; for a shard, maybe not the cursor's */
	uint64 trigger; /* of its source there */
	uint64 stamp;	/* of its table */
	NcRingPlace place;
} NcMirroredFilter;

/* A bytea, in this server's byte order.  It has no padding. */
typedef struct NcMirrorCursor
{
	int32 vl_len_;
	uint8 protocol;
	uint8 unused[3];
	uint64 server;	/* see NcShmem */
	uint64 version; /* of the description */
	NcMirroredFilter filters[FLEXIBLE_ARRAY_MEMBER];
} NcMirrorCursor;

extern void nc_require_protocol(int protocol);
extern NcMirrorCursor *nc_mirror_cursor_create(uint64 version, int nfilters);
extern NcMirrorCursor *nc_mirror_cursor_read(Datum value);
extern bool nc_is_our_server(uint64 server);

static inline int
nc_mirror_cursor_filters(const NcMirrorCursor *cursor)
{
	return (int) ((VARSIZE(cursor) - offsetof(NcMirrorCursor, filters)) /
				  sizeof(NcMirroredFilter));
}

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
} NcMirrored;

/* It lasts as long as its namespace in the cache. */
typedef struct NcDescription
{
	NcNamespace *ns;
	const char *unsupported; /* why there is none; else the rest is set */
	List *filters;			 /* of NcMirrored, by their numbers */
	char *json;				 /* the fields that do not depend on a cursor */
	uint64 version;			 /* a hash of both */
} NcDescription;

extern const NcDescription *nc_description_get(const text *name, bool afresh);
extern const char *nc_why_not_mirrored(NcSource *source);
extern uint64 nc_hash_of_characters(NcSource *source, const NcNamespace *ns);

/* Names a filter from one description to the next. */
static inline uint64
nc_mirrored_id(const NcMirrored *filter)
{
	return filter->shard << 32 | filter->source->definition.trigger;
}

/*
 * filter_step.c: one step in keeping a mirror's copy of one filter.
 *
 * A step has all that it needs in it, so that it can be taken on another node.
 */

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

typedef struct NcFilterStep
{
	NcStepKind kind;
	NcMirroredFilter filter; /* what the mirror has, if anything; is updated */
	bool is_unfinished;		 /* for a start: it lacks some of those bits */
	int64 start;			 /* for a read */
	int32 length;

	NcMirrorStatus status;
	bool keep;	   /* for a start: the mirror's copy is still good */
	NcShape shape; /* if not, that of the new one */

	/* Gets the bits; a count and the hashes; or what a start must wait for. */
	StringInfo data;
} NcFilterStep;

extern void nc_take_step(NcSource *source, NcFilterStep *step);
extern void nc_take_steps(const NcDescription *description, List *filters,
						  NcFilterStep *steps);
extern void nc_require_piece(bool is_valid);
extern void nc_append_count(StringInfo data, uint32 count);

/*
 * lists.c: wildcards and blocked words, as tests that a client can make.
 */

/* Lists of strings, for the fields of those names. */
typedef struct NcListTests
{
	List *lowered_patterns;
	List *loose_patterns;
	List *loose_words;
} NcListTests;

extern NcListTests nc_list_tests(NcSettings *settings);
extern char *nc_loose_classes(void);

/*
 * own_rows.c: one namespace's part of the filters of holds and of reservations.
 */

extern void nc_copy_bits_of_namespace(NcSource *source, const char *ns,
									  uint64 start, uint64 length, char *bits);
extern int64 nc_keep_hashes_of_namespace(const char *ns, uint64 *entries,
										 int64 count);

#endif
