/*
 * protocol.c
 *		The SQL functions that a mirror calls: describe, read and poll.
 *
 * docs/mirror-protocol.md specifies the replies.
 *
 * A mirror's state travels in a cursor, which the mirror passes back with each
 * call, so any backend can serve any call.  A cursor grants no rights: each
 * call checks the caller's.  The ring positions in a cursor are signed (see
 * nc_ring_seal()), so a forged cursor can only mislead the client that sent it.
 */
#include "postgres.h"

#include "mirror/mirror.h"

PG_FUNCTION_INFO_V1(namecheck_mirror_describe);
PG_FUNCTION_INFO_V1(namecheck_mirror_read);
PG_FUNCTION_INFO_V1(namecheck_mirror_poll);

/* A cursor is a bytea, in this server's byte order.  It has no padding. */
typedef struct Cursor
{
	int32 vl_len_;
	uint8 protocol;
	uint8 unused[3];
	uint64 server;	/* NcShmem.server of the server that issued it */
	uint64 version; /* of the description that the mirror has */
	NcCopyState filters[FLEXIBLE_ARRAY_MEMBER];
} Cursor;

#define HEADER_BYTES offsetof(Cursor, filters)

static int
count_filters(const Cursor *cursor)
{
	return (int) ((VARSIZE(cursor) - HEADER_BYTES) / sizeof(NcCopyState));
}

static void
require_protocol(int protocol)
{
	if (protocol != NC_MIRROR_PROTOCOL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("mirror protocol %d is not supported", protocol),
						errhint("This server speaks protocol %d.",
								NC_MIRROR_PROTOCOL)));
}

/* Returns an aligned copy of a cursor, or raises an error if it is invalid. */
static Cursor *
read_cursor(Datum value)
{
	Cursor *cursor = (Cursor *) PG_DETOAST_DATUM_COPY(value);

	if (VARSIZE(cursor) > VARHDRSZ)
		require_protocol(cursor->protocol);
	if (VARSIZE(cursor) <= HEADER_BYTES ||
		(VARSIZE(cursor) - HEADER_BYTES) % sizeof(NcCopyState) != 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("malformed mirror cursor"),
			 errhint(
				 "Pass the bytes that the last description or poll gave.")));
	return cursor;
}

/* True if an int4 array, which may be NULL, contains a number. */
static bool
contains_number(ArrayType *numbers, int number)
{
	ArrayIterator iterator;
	Datum value;
	bool isnull;

	if (numbers == NULL)
		return false;
	iterator = array_create_iterator(numbers, 0, NULL);
	while (array_iterate(iterator, &value, &isnull))
	{
		if (!isnull && DatumGetInt32(value) == number)
			return true;
	}
	return false;
}

/*
 * Makes the step that starts a mirror's copy of a filter.  If the mirror's old
 * cursor lists the filter, the step carries the old state, so that the mirror
 * may be able to keep its copy.
 */
static NcFilterStep
first_step(NcMirrored *filter, const Cursor *old, ArrayType *unfinished)
{
	NcFilterStep step = {NC_START_COPY,
						 {nc_mirrored_id(filter)},
						 .filter = filter,
						 .data = makeStringInfo()};

	for (int i = 0; old != NULL && i < count_filters(old); i++)
	{
		if (old->filters[i].id != step.copy.id)
			continue;
		step.copy = old->filters[i];
		step.is_unfinished = contains_number(unfinished, i);
		break;
	}
	return step;
}

/* Returns one element of the reply's "filters". */
static char *
filter_json(const NcFilterStep *step)
{
	NcBuffer *json = nc_json_begin("{}");

	nc_json_add_string(json, "id", psprintf(UINT64_FORMAT, step->copy.id));
	nc_json_add_bool(json, "keep", step->keep);
	if (!step->keep)
	{
		nc_json_add_int(json, "shift", step->shape.block_shift);
		nc_json_add_int(json, "probes", step->shape.probes);
		nc_json_add_int(json, "blocks", (int64) step->shape.blocks);
		nc_json_add_int(json, "bytes", (int64) nc_shape_bytes(step->shape));
	}
	return json->bytes;
}

/* Returns the hexadecimal cursor for the copies that steps have started. */
static char *
new_cursor(uint64 version, const NcFilterStep *steps, int count)
{
	Size size = HEADER_BYTES + count * sizeof(NcCopyState);
	Cursor *cursor = palloc0(size);
	char *digits = palloc0(2 * size);

	cursor->protocol = NC_MIRROR_PROTOCOL;
	cursor->server = nc_shmem->server;
	cursor->version = version;
	for (int i = 0; i < count; i++)
		cursor->filters[i] = steps[i].copy;
	hex_encode((char *) cursor + VARHDRSZ, size - VARHDRSZ, digits);
	return digits;
}

/* Adds the fields that every description has, and returns the jsonb. */
static Datum
finish_description(NcBuffer *json, const Cursor *old, const char *state,
				   const char *detail)
{
	nc_json_add_int(json, "protocol", NC_MIRROR_PROTOCOL);
	nc_json_add_int(json, "core", NC_CORE_VERSION);
	nc_json_add_bool(json, "other_server",
					 old != NULL && !nc_is_our_server(old->server));
	nc_json_add_string(json, "state", state);
	if (detail != NULL)
		nc_json_add_string(json, "detail", detail);
	return nc_jsonb_datum(json->bytes);
}

/*
 * Returns a namespace's description, and starts the mirror's copy of each
 * filter.  "old" is the mirror's last cursor.  "unfinished" has the positions
 * in that cursor of the filters whose download was not completed.  Either may
 * be NULL.
 */
static Datum
describe_namespace(const text *ns, const Cursor *old, ArrayType *unfinished)
{
	const NcDescription *description = nc_description_get(ns, true);
	int count = list_length(description->filters);
	NcBuffer *filters = nc_json_begin("[]");
	NcBuffer *json;
	NcFilterStep *steps;

	if (description->unsupported != NULL)
		return finish_description(nc_json_begin("{}"), old, "unsupported",
								  description->unsupported);

	/* Start all copies before testing any, to request all missing builds. */
	steps = palloc(count * sizeof(NcFilterStep));
	for (int i = 0; i < count; i++)
		steps[i] =
			first_step(list_nth(description->filters, i), old, unfinished);
	nc_take_steps(description->ns, steps, count);

	for (int i = 0; i < count; i++)
	{
		if (steps[i].status != NC_CURRENT)
			return finish_description(nc_json_begin("{}"), old, "waiting",
									  steps[i].data->len > 0 ?
										  steps[i].data->data :
										  "a shard could not be reached");
		nc_json_add(filters, NULL, filter_json(&steps[i]));
	}

	/* The cached description lacks the language, which is the session's. */
	json = nc_json_begin(description->json);
	nc_json_add_string(json, "language", nc_language_setting);
	nc_json_add(json, "filters", filters->bytes);
	nc_json_add_string(json, "cursor",
					   new_cursor(description->version, steps, count));
	return finish_description(json, old, "ready", NULL);
}

/* Starts the bytea reply to a read or a poll, with the protocol and status. */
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

/* True if a cursor was issued with this description. */
static bool
is_described_by(const Cursor *cursor, const NcDescription *description)
{
	return description->unsupported == NULL &&
		   description->version == cursor->version &&
		   list_length(description->filters) == count_filters(cursor);
}

/*
 * Returns NC_CURRENT if a cursor is from this server and matches the
 * namespace's current description.  Sets *description to that description.
 */
static NcMirrorStatus
check_cursor(const Cursor *cursor, const text *ns,
			 const NcDescription **description)
{
	*description = nc_description_get(ns, false);
	if (!nc_is_our_server(cursor->server))
		return NC_OTHER_SERVER;
	if (!is_described_by(cursor, *description))
		*description = nc_description_get(ns, true);
	return is_described_by(cursor, *description) ? NC_CURRENT : NC_OUT_OF_DATE;
}

/* namecheck_mirror_describe(protocol, namespace, cursor, unfinished) */
Datum
namecheck_mirror_describe(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_NULL();
	require_protocol(PG_GETARG_INT32(0));
	return describe_namespace(
		PG_GETARG_TEXT_PP(1),
		PG_ARGISNULL(2) ? NULL : read_cursor(PG_GETARG_DATUM(2)),
		PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3));
}

/*
 * namecheck_mirror_read(cursor, filter, start, length, namespace)
 *
 * Returns a range of bytes from one filter's bits.  "filter" is a subscript in
 * the cursor's array of filters.
 */
Datum
namecheck_mirror_read(PG_FUNCTION_ARGS)
{
	const Cursor *cursor = read_cursor(PG_GETARG_DATUM(0));
	int number = PG_GETARG_INT32(1);
	NcFilterStep step = {NC_READ_BITS, .start = PG_GETARG_INT64(2),
						 .length = PG_GETARG_INT32(3),
						 .data = start_reply(NC_CURRENT)};
	const NcDescription *description;

	step.status = check_cursor(cursor, PG_GETARG_TEXT_PP(4), &description);
	nc_require_piece(number >= 0 && number < count_filters(cursor));
	if (step.status == NC_CURRENT)
	{
		step.copy = cursor->filters[number];
		step.filter = list_nth(description->filters, number);
		nc_take_steps(description->ns, &step, 1);
	}
	return end_reply(step.status == NC_CURRENT ? step.data :
												 start_reply(step.status));
}

/*
 * namecheck_mirror_poll(cursor, namespace)
 *
 * Returns the next cursor, and the hashes that have reached each filter's ring
 * since the given cursor.
 */
Datum
namecheck_mirror_poll(PG_FUNCTION_ARGS)
{
	Cursor *cursor = read_cursor(PG_GETARG_DATUM(0));
	int32 cursor_bytes = (int32) (VARSIZE(cursor) - VARHDRSZ);
	int count = count_filters(cursor);
	const NcDescription *description;
	NcMirrorStatus status =
		check_cursor(cursor, PG_GETARG_TEXT_PP(1), &description);
	StringInfo reply = start_reply(status);
	NcFilterStep *steps;

	if (status != NC_CURRENT)
		return end_reply(reply);

	steps = palloc(count * sizeof(NcFilterStep));
	for (int i = 0; i < count; i++)
		steps[i] = (NcFilterStep){NC_POLL_HASHES, cursor->filters[i],
								  .filter = list_nth(description->filters, i),
								  .data = makeStringInfo()};
	nc_take_steps(description->ns, steps, count);
	for (int i = 0; i < count; i++)
	{
		if (steps[i].status != NC_CURRENT)
			return end_reply(start_reply(NC_OUT_OF_DATE));
		cursor->filters[i] = steps[i].copy;
	}

	cursor->server = nc_shmem->server;
	appendBinaryStringInfo(reply, (char *) &cursor_bytes, sizeof(cursor_bytes));
	appendBinaryStringInfo(reply, VARDATA(cursor), cursor_bytes);
	for (int i = 0; i < count; i++)
		appendBinaryStringInfo(reply, steps[i].data->data, steps[i].data->len);
	return end_reply(reply);
}
