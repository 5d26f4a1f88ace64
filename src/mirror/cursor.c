/*
 * cursor.c
 *		What a mirror has, as it hands that back to us with each call.
 *
 * The server keeps nothing for a mirror.  A cursor grants nothing either: each
 * call checks its caller's rights.  A forged one can only mislead its forger,
 * since its places in rings are sealed.
 */
#include "postgres.h"

#include "mirror/mirror.h"

#define HEADER_BYTES offsetof(NcMirrorCursor, filters)

void
nc_require_protocol(int protocol)
{
	if (protocol != NC_MIRROR_PROTOCOL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("mirror protocol %d is not supported", protocol),
						errhint("This server speaks protocol %d.",
								NC_MIRROR_PROTOCOL)));
}

/* Returns a cursor of this server, whose filters the caller must fill in. */
NcMirrorCursor *
nc_mirror_cursor_create(uint64 version, int nfilters)
{
	Size size = HEADER_BYTES + nfilters * sizeof(NcMirroredFilter);
	NcMirrorCursor *cursor = palloc0(size);

	SET_VARSIZE(cursor, size);
	cursor->protocol = NC_MIRROR_PROTOCOL;
	cursor->server = nc_shmem->server;
	cursor->version = version;
	return cursor;
}

/* Returns an aligned copy of an argument, or raises an error. */
NcMirrorCursor *
nc_mirror_cursor_read(Datum value)
{
	NcMirrorCursor *cursor = (NcMirrorCursor *) PG_DETOAST_DATUM_COPY(value);

	if (VARSIZE(cursor) > VARHDRSZ)
		nc_require_protocol(cursor->protocol);
	if (VARSIZE(cursor) <= HEADER_BYTES ||
		(VARSIZE(cursor) - HEADER_BYTES) % sizeof(NcMirroredFilter) != 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("malformed mirror cursor"),
			 errhint(
				 "Pass the bytes that the last description or poll gave.")));
	return cursor;
}

/* Is it this run of this server, or the run whose rings we have? */
bool
nc_is_our_server(uint64 server)
{
	return nc_shmem != NULL && server != 0 &&
		   (server == nc_shmem->server || server == nc_shmem->saved_by);
}
