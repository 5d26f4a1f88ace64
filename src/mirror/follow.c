/*
 * follow.c
 *		namecheck_mirror_read() and namecheck_mirror_poll().
 *
 * docs/mirror-protocol.md specifies the replies.
 */
#include "postgres.h"

#include "mirror/mirror.h"

PG_FUNCTION_INFO_V1(namecheck_mirror_read);
PG_FUNCTION_INFO_V1(namecheck_mirror_poll);

/* Starts a bytea with the two bytes of every reply. */
static StringInfo
start_reply(NcMirrorStatus status)
{
	StringInfo reply = makeStringInfo();

	appendStringInfoSpaces(reply, VARHDRSZ);
	appendStringInfoChar(reply, NC_MIRROR_PROTOCOL);
	appendStringInfoChar(reply, (char) status);
	return reply;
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
		   list_length(description->filters) ==
			   nc_mirror_cursor_filters(cursor);
}

/* Does a mirror still have the right tests?  Sets *description to ours. */
static NcMirrorStatus
check_tests(const NcMirrorCursor *cursor, const text *ns,
			const NcDescription **description)
{
	*description = nc_description_get(ns, false);
	if (!nc_is_our_server(cursor->server))
		return NC_OTHER_SERVER;
	if (!is_described_by(cursor, *description))
		*description = nc_description_get(ns, true);
	return is_described_by(cursor, *description) ? NC_CURRENT : NC_OUT_OF_DATE;
}

Datum
namecheck_mirror_read(PG_FUNCTION_ARGS)
{
	NcMirrorCursor *cursor = nc_mirror_cursor_read(PG_GETARG_DATUM(0));
	int number = PG_GETARG_INT32(1);
	NcFilterStep step = {NC_READ_BITS, .start = PG_GETARG_INT64(2),
						 .length = PG_GETARG_INT32(3),
						 .data = start_reply(NC_CURRENT)};
	const NcDescription *description;

	step.status = check_tests(cursor, PG_GETARG_TEXT_PP(4), &description);
	nc_require_piece(number >= 0 && number < nc_mirror_cursor_filters(cursor));
	if (step.status == NC_CURRENT)
	{
		step.filter = cursor->filters[number];
		nc_take_steps(description,
					  list_make1(list_nth(description->filters, number)),
					  &step);
	}
	return end_reply(step.status == NC_CURRENT ? step.data :
												 start_reply(step.status));
}

Datum
namecheck_mirror_poll(PG_FUNCTION_ARGS)
{
	NcMirrorCursor *cursor = nc_mirror_cursor_read(PG_GETARG_DATUM(0));
	int cursor_bytes = (int) (VARSIZE(cursor) - VARHDRSZ);
	int count = nc_mirror_cursor_filters(cursor);
	const NcDescription *description;
	NcMirrorStatus status =
		check_tests(cursor, PG_GETARG_TEXT_PP(1), &description);
	StringInfo reply = start_reply(status);
	NcFilterStep *steps;

	if (status != NC_CURRENT)
		return end_reply(reply);

	steps = palloc(count * sizeof(NcFilterStep));
	for (int i = 0; i < count; i++)
		steps[i] = (NcFilterStep){NC_POLL_HASHES, cursor->filters[i],
								  .data = makeStringInfo()};
	nc_take_steps(description, description->filters, steps);
	for (int i = 0; i < count; i++)
	{
		if (steps[i].status != NC_CURRENT)
			return end_reply(start_reply(NC_OUT_OF_DATE));
		cursor->filters[i] = steps[i].filter;
	}

	cursor->server = nc_shmem->server;
	nc_append_count(reply, cursor_bytes);
	appendBinaryStringInfo(reply, VARDATA(cursor), cursor_bytes);
	for (int i = 0; i < count; i++)
		appendBinaryStringInfo(reply, steps[i].data->data, steps[i].data->len);
	return end_reply(reply);
}
