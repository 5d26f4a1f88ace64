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
	uint64 server;	/* identifies one run of one server; see NcShmem */
	uint64 version; /* of the description that the mirror has */
	NcMirroredFilter filters[FLEXIBLE_ARRAY_MEMBER];
} Cursor;

#define HEADER_BYTES offsetof(Cursor, filters)

static int
count_filters(const Cursor *cursor)
{
	return (int) ((VARSIZE(cursor) - HEADER_BYTES) / sizeof(NcMirroredFilter));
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

/* Returns a cursor of this server, whose filters the caller must fill in. */
static Cursor *
create_cursor(uint64 version, int nfilters)
{
	Size size = HEADER_BYTES + nfilters * sizeof(NcMirroredFilter);
	Cursor *cursor = palloc0(size);

	SET_VARSIZE(cursor, size);
	cursor->protocol = NC_MIRROR_PROTOCOL;
	cursor->server = nc_shmem->server;
	cursor->version = version;
	return cursor;
}

/* Returns an aligned copy of a cursor, or raises an error if it is invalid. */
static Cursor *
read_cursor(Datum value)
{
	Cursor *cursor = (Cursor *) PG_DETOAST_DATUM_COPY(value);

	if (VARSIZE(cursor) > VARHDRSZ)
		require_protocol(cursor->protocol);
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
 * Makes the step that starts a copy of a filter.  If the mirror's old cursor
 * lists the filter, the step carries that state, so the copy may be kept.
 */
static NcFilterStep
first_step(const NcMirrored *filter, const Cursor *old, ArrayType *unfinished)
{
	NcFilterStep step = {
		NC_START_COPY, {nc_mirrored_id(filter)}, .data = makeStringInfo()};

	for (int i = 0; old != NULL && i < count_filters(old); i++)
	{
		if (old->filters[i].id != step.filter.id)
			continue;
		step.filter = old->filters[i];
		step.is_unfinished = contains_number(unfinished, i);
		break;
	}
	return step;
}

/* Returns one element of the reply's "filters". */
static char *
filter_json(const NcFilterStep *step)
{
	StringInfo json = nc_json_begin("{}");

	nc_json_add_string(json, "id", psprintf(UINT64_FORMAT, step->filter.id));
	nc_json_add_bool(json, "keep", step->keep);
	if (!step->keep)
	{
		nc_json_add_int(json, "shift", step->shape.block_shift);
		nc_json_add_int(json, "probes", step->shape.probes);
		nc_json_add_int(json, "blocks", (int64) step->shape.blocks);
		nc_json_add_int(json, "bytes", (int64) nc_shape_bytes(step->shape));
	}
	return json->data;
}

static char *
cursor_in_hex(const Cursor *cursor)
{
	char *digits = palloc0(2 * (Size) VARSIZE(cursor));

	hex_encode(VARDATA(cursor), VARSIZE(cursor) - VARHDRSZ, digits);
	return digits;
}

/* Adds what every description has to a JSON object, and returns it as jsonb. */
static Datum
finish_description(StringInfo json, const Cursor *old, const char *state,
				   const char *detail)
{
	nc_json_add_int(json, "protocol", NC_MIRROR_PROTOCOL);
	nc_json_add_int(json, "core", NC_CORE_VERSION);
	nc_json_add_bool(json, "other_server",
					 old != NULL && !nc_is_our_server(old->server));
	nc_json_add_string(json, "state", state);
	if (detail != NULL)
		nc_json_add_string(json, "detail", detail);
	return nc_jsonb_datum(json->data);
}

/*
 * Tells a mirror what to test, and which filters to download.  "old" is the
 * mirror's last cursor, and "unfinished" numbers the filters of that cursor
 * whose download was not completed.  Either may be NULL.
 */
static Datum
describe_namespace(const text *ns, const Cursor *old, ArrayType *unfinished)
{
	const NcDescription *description = nc_description_get(ns, true);
	int count = list_length(description->filters);
	StringInfo filters = nc_json_begin("[]");
	StringInfo json;
	NcFilterStep *steps;
	Cursor *cursor;

	if (description->unsupported != NULL)
		return finish_description(nc_json_begin("{}"), old, "unsupported",
								  description->unsupported);

	json = nc_json_begin(description->json);
	cursor = create_cursor(description->version, count);

	/* Start every filter, so that all the missing builds are requested. */
	steps = palloc(count * sizeof(NcFilterStep));
	for (int i = 0; i < count; i++)
		steps[i] =
			first_step(list_nth(description->filters, i), old, unfinished);
	nc_take_steps(description, description->filters, steps);

	for (int i = 0; i < count; i++)
	{
		if (steps[i].status != NC_CURRENT)
			return finish_description(nc_json_begin("{}"), old, "waiting",
									  steps[i].data->len > 0 ?
										  steps[i].data->data :
										  "a shard could not be reached");
		nc_json_add(filters, NULL, filter_json(&steps[i]));
		cursor->filters[i] = steps[i].filter;
	}

	/* Not in the cached description, since it depends on the session. */
	nc_json_add_string(json, "language", nc_language_setting);
	nc_json_add(json, "filters", filters->data);
	nc_json_add_string(json, "cursor", cursor_in_hex(cursor));
	return finish_description(json, old, "ready", NULL);
}

/* Starts a bytea with the protocol version and the status. */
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
 * Checks that a cursor is from this server and matches the namespace's current
 * description, which is returned in *description.
 */
static NcMirrorStatus
check_tests(const Cursor *cursor, const text *ns,
			const NcDescription **description)
{
	*description = nc_description_get(ns, false);
	if (!nc_is_our_server(cursor->server))
		return NC_OTHER_SERVER;
	if (!is_described_by(cursor, *description))
		*description = nc_description_get(ns, true);
	return is_described_by(cursor, *description) ? NC_CURRENT : NC_OUT_OF_DATE;
}

/* Returns "length" bytes of the cursor's filter "number", from "start" on. */
static Datum
read_piece(const text *ns, const Cursor *cursor, int number, int64 start,
		   int32 length)
{
	NcFilterStep step = {NC_READ_BITS, .start = start, .length = length,
						 .data = start_reply(NC_CURRENT)};
	const NcDescription *description;

	step.status = check_tests(cursor, ns, &description);
	nc_require_piece(number >= 0 && number < count_filters(cursor));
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

/* Returns an advanced cursor, and each filter's hashes since the old one. */
static Datum
poll_filters(const text *ns, Cursor *cursor)
{
	int cursor_bytes = (int) (VARSIZE(cursor) - VARHDRSZ);
	int count = count_filters(cursor);
	const NcDescription *description;
	NcMirrorStatus status = check_tests(cursor, ns, &description);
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
	nc_append_number(reply, cursor_bytes, 4);
	appendBinaryStringInfo(reply, VARDATA(cursor), cursor_bytes);
	for (int i = 0; i < count; i++)
		appendBinaryStringInfo(reply, steps[i].data->data, steps[i].data->len);
	return end_reply(reply);
}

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

Datum
namecheck_mirror_read(PG_FUNCTION_ARGS)
{
	return read_piece(PG_GETARG_TEXT_PP(4), read_cursor(PG_GETARG_DATUM(0)),
					  PG_GETARG_INT32(1), PG_GETARG_INT64(2),
					  PG_GETARG_INT32(3));
}

Datum
namecheck_mirror_poll(PG_FUNCTION_ARGS)
{
	return poll_filters(PG_GETARG_TEXT_PP(1), read_cursor(PG_GETARG_DATUM(0)));
}
