/*
 * describe.c
 *		namecheck_mirror_describe(): the tests, and where to start from.
 */
#include "postgres.h"

#include "utils/json.h"

#include "mirror/mirror.h"

PG_FUNCTION_INFO_V1(namecheck_mirror_describe);

/* What the client has already. */
typedef struct Copy
{
	const NcMirrorCursor *cursor; /* NULL if nothing */
	ArrayType *unfinished;		  /* the numbers of some of its filters */
} Copy;

static bool
is_unfinished(const Copy *copy, int number)
{
	ArrayIterator numbers = array_create_iterator(copy->unfinished, 0, NULL);
	Datum value;
	bool isnull;

	while (array_iterate(numbers, &value, &isnull))
	{
		if (!isnull && DatumGetInt32(value) == number)
			return true;
	}
	return false;
}

/* Makes the step that starts a filter, from the client's copy if it has one. */
static NcFilterStep
first_step(const Copy *copy, const NcMirrored *filter)
{
	NcFilterStep step = {
		NC_START_COPY, {nc_mirrored_id(filter)}, .data = makeStringInfo()};
	int count =
		copy->cursor != NULL ? nc_mirror_cursor_filters(copy->cursor) : 0;

	for (int i = 0; i < count; i++)
	{
		if (copy->cursor->filters[i].id != step.filter.id)
			continue;
		step.filter = copy->cursor->filters[i];
		step.is_unfinished = is_unfinished(copy, i);
		break;
	}
	return step;
}

static void
append_filter(StringInfo json, const NcFilterStep *step)
{
	NcShape shape = step->shape;

	appendStringInfo(json, "{\"id\":\"" UINT64_FORMAT "\",\"keep\":%s",
					 step->filter.id, step->keep ? "true" : "false");
	if (!step->keep)
		appendStringInfo(json,
						 ",\"shift\":%u,\"probes\":%u,\"blocks\":" UINT64_FORMAT
						 ",\"bytes\":" UINT64_FORMAT,
						 shape.block_shift, shape.probes, (uint64) shape.blocks,
						 (uint64) nc_shape_bytes(shape));
	appendStringInfoChar(json, '}');
}

/*
 * Appends the filters and the cursor.  Returns what to wait for, or NULL.  All
 * are started in any case, so that each missing build is asked for.
 */
static const char *
append_filters(StringInfo json, const NcDescription *description,
			   const Copy *copy)
{
	int count = list_length(description->filters);
	NcMirrorCursor *cursor =
		nc_mirror_cursor_create(description->version, count);
	NcFilterStep *steps = palloc(count * sizeof(NcFilterStep));

	for (int i = 0; i < count; i++)
		steps[i] = first_step(copy, list_nth(description->filters, i));
	nc_take_steps(description, description->filters, steps);

	appendStringInfoString(json, "\"filters\":[");
	for (int i = 0; i < count; i++)
	{
		if (steps[i].status != NC_CURRENT)
			return steps[i].data->len > 0 ? steps[i].data->data :
											"a shard could not be reached";
		if (i > 0)
			appendStringInfoChar(json, ',');
		append_filter(json, &steps[i]);
		cursor->filters[i] = steps[i].filter;
	}

	appendStringInfoString(json, "],\"cursor\":\"");
	enlargeStringInfo(json, 2 * (int) VARSIZE(cursor));
	json->len += (int) hex_encode(VARDATA(cursor), VARSIZE(cursor) - VARHDRSZ,
								  json->data + json->len);
	appendStringInfoChar(json, '"');
	return NULL;
}

static Datum
reply(const char *state, const char *detail, const char *fields)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfo(&json, "{\"protocol\":%d,\"state\":\"%s\",",
					 NC_MIRROR_PROTOCOL, state);
	if (detail != NULL)
	{
		appendStringInfoString(&json, "\"detail\":");
		escape_json(&json, detail);
	}
	appendStringInfo(&json, "%s}", fields);
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
}

Datum
namecheck_mirror_describe(PG_FUNCTION_ARGS)
{
	const NcDescription *description;
	const char *awaited;
	StringInfoData fields;
	Copy copy;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_NULL();
	nc_require_protocol(PG_GETARG_INT32(0));
	copy.cursor =
		PG_ARGISNULL(2) ? NULL : nc_mirror_cursor_read(PG_GETARG_DATUM(2));
	copy.unfinished = PG_ARGISNULL(3) ? construct_empty_array(INT4OID) :
										PG_GETARG_ARRAYTYPE_P(3);

	description = nc_description_get(PG_GETARG_TEXT_PP(1), true);
	if (description->unsupported != NULL)
		return reply("unsupported", description->unsupported, "");

	initStringInfo(&fields);
	appendStringInfo(&fields, "%s,", description->json);
	awaited = append_filters(&fields, description, &copy);
	return awaited != NULL ? reply("waiting", awaited, "") :
							 reply("ready", NULL, fields.data);
}
