/*
 * cursor.h
 *		What a mirror has, as it hands that back to us with each call.
 */
#ifndef NC_MIRROR_CURSOR_H
#define NC_MIRROR_CURSOR_H

#include "shmem/ring.h"
#include "watch/source.h"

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

#endif
