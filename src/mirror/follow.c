/*
 * follow.c
 *		namecheck_mirror_read() and namecheck_mirror_poll().
 *
 * docs/mirror-protocol.md specifies the replies.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "port/pg_bswap.h"

#include "mirror/cursor.h"
#include "mirror/description.h"
#include "watch/ask_filter.h"

#define MAX_PIECE_BYTES (16 * 1024 * 1024)

PG_FUNCTION_INFO_V1(namecheck_mirror_read);
PG_FUNCTION_INFO_V1(namecheck_mirror_poll);

typedef enum Status
{
	CURRENT = 0,
	OUT_OF_DATE = 1,
	OTHER_SERVER = 2
} Status;

/* Starts a bytea with the two bytes of every reply. */
static StringInfo
start_reply(Status status)
{
	StringInfo reply = makeStringInfo();

	appendStringInfoSpaces(reply, VARHDRSZ);
	appendStringInfoChar(reply, NC_MIRROR_PROTOCOL);
	appendStringInfoChar(reply, (char) status);
	return reply;
}

/* Adds room for so many bytes to a reply, and returns where they go. */
static char *
extend(StringInfo reply, int64 bytes)
{
	enlargeStringInfo(reply, (int) bytes);
	reply->len += (int) bytes;
	return reply->data + reply->len - bytes;
}

static void
append_count(StringInfo reply, uint32 count)
{
	for (int shift = 0; shift < 32; shift += 8)
		appendStringInfoChar(reply, (char) (count >> shift));
}

static Datum
end_reply(StringInfo reply)
{
	SET_VARSIZE(reply->data, reply->len);
	return PointerGetDatum(reply->data);
}

static bool
is_described_by(const NcMirrorCursor *cursor, const NcDescription *description)
{
	return description->unsupported == NULL &&
		   description->version == cursor->version &&
		   list_length(description->sources) ==
			   nc_mirror_cursor_filters(cursor);
}

/* Does a mirror still have the right tests?  If so, sets *sources. */
static Status
check_tests(const NcMirrorCursor *cursor, const text *ns, List **sources)
{
	const NcDescription *description = nc_description_get(ns, false);

	if (!nc_mirror_cursor_is_ours(cursor))
		return OTHER_SERVER;
	if (!is_described_by(cursor, description))
		description = nc_description_get(ns, true);
	*sources = description->sources;
	return is_described_by(cursor, description) ? CURRENT : OUT_OF_DATE;
}

NC_NORETURN static void
refuse_piece(void)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("the piece lies outside the filter, or is too long"),
			 errhint("Ask for 1 to %d of the bytes that the description gave.",
					 MAX_PIECE_BYTES)));
}

static bool
has_generation(NcSource *source, const NcMirroredFilter *filter)
{
	return nc_source_is_ready(source) &&
		   source->live.generation.id == filter->place.generation;
}

Datum
namecheck_mirror_read(PG_FUNCTION_ARGS)
{
	NcMirrorCursor *cursor = nc_mirror_cursor_read(PG_GETARG_DATUM(0));
	int number = PG_GETARG_INT32(1);
	int64 start = PG_GETARG_INT64(2);
	int length = PG_GETARG_INT32(3);
	List *sources = NIL;
	Status status = check_tests(cursor, PG_GETARG_TEXT_PP(4), &sources);
	NcSource *source;
	StringInfo reply;

	if (number < 0 || number >= nc_mirror_cursor_filters(cursor) || start < 0 ||
		length < 1 || length > MAX_PIECE_BYTES)
		refuse_piece();
	if (status != CURRENT)
		return end_reply(start_reply(status));

	/* A copy of the stopped server would take the last run's cursor too. */
	if (cursor->server != nc_shmem->server)
		return end_reply(start_reply(OTHER_SERVER));

	source = list_nth(sources, number);
	if (!has_generation(source, &cursor->filters[number]))
		return end_reply(start_reply(OUT_OF_DATE));
	if ((uint64) start + length >
		nc_shape_bytes(source->live.generation.filter.shape))
		refuse_piece();

	reply = start_reply(CURRENT);
	nc_generation_copy_bits(&source->live.generation, start, length,
							extend(reply, length));

	/* A generation that is live now and was before has been all along. */
	return end_reply(has_generation(source, &cursor->filters[number]) ?
						 reply :
						 start_reply(OUT_OF_DATE));
}

/* Appends the hashes that a filter lacks, and moves on.  False if too late. */
static bool
append_hashes(StringInfo reply, NcMirrorCursor *cursor, int number,
			  NcSource *source)
{
	NcRingPlace *place = &cursor->filters[number].place;
	int64 count = nc_mirror_cursor_lacks(cursor, number, source);
	char *hashes;

	append_count(reply, (uint32) count);
	if (count <= 0)
		return count == 0;

	hashes = extend(reply, count * (int64) sizeof(uint64));
	if (!nc_ring_copy(&source->slot, place, count, hashes))
		return false;
	place->position += count;

#ifdef WORDS_BIGENDIAN
	for (; count > 0; count--, hashes += sizeof(uint64))
	{
		uint64 hash;

		memcpy(&hash, hashes, sizeof(uint64));
		hash = pg_bswap64(hash);
		memcpy(hashes, &hash, sizeof(uint64));
	}
#endif
	return true;
}

Datum
namecheck_mirror_poll(PG_FUNCTION_ARGS)
{
	NcMirrorCursor *cursor = nc_mirror_cursor_read(PG_GETARG_DATUM(0));
	uint32 cursor_bytes = VARSIZE(cursor) - VARHDRSZ;
	List *sources = NIL;
	Status status = check_tests(cursor, PG_GETARG_TEXT_PP(1), &sources);
	StringInfo reply = start_reply(status);
	int cursor_offset;
	ListCell *cell;

	if (status != CURRENT)
		return end_reply(reply);

	append_count(reply, cursor_bytes);
	cursor_offset = reply->len;
	extend(reply, cursor_bytes);
	foreach(cell, sources)
	{
		/* A poll may be all that is left to notice a lost filter. */
		nc_source_is_ready(lfirst(cell));
		if (!append_hashes(reply, cursor, foreach_current_index(cell),
						   lfirst(cell)))
			return end_reply(start_reply(OUT_OF_DATE));
	}

	/* A copy of the stopped server takes the last run's cursors too. */
	cursor->server = nc_shmem->server;
	memcpy(reply->data + cursor_offset, VARDATA(cursor), cursor_bytes);
	return end_reply(reply);
}
