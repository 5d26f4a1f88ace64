/*
 * describe.c
 *		namecheck_mirror_describe(): the tests, and where to start from.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "catalog/commands.h"
#include "mirror/cursor.h"
#include "mirror/description.h"
#include "watch/ask_filter.h"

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

/* Finds the client's copy of a source's filter, if it can go on with that. */
static const NcMirroredFilter *
find_good_filter(const Copy *copy, NcSource *source)
{
	int count =
		copy->cursor != NULL ? nc_mirror_cursor_filters(copy->cursor) : 0;

	for (int i = 0; i < count; i++)
	{
		const NcMirroredFilter *filter = &copy->cursor->filters[i];

		if (filter->trigger != source->definition.trigger)
			continue;
		if (nc_mirror_cursor_lacks(copy->cursor, i, source) < 0 ||
			(is_unfinished(copy, i) &&
			 !(nc_source_is_ready(source) &&
			   source->live.generation.id == filter->place.generation)))
			break;
		return filter;
	}
	return NULL;
}

/* Starts a copy of the live generation.  Returns what to wait for, or NULL. */
static const char *
start_filter(NcSource *source, NcMirroredFilter *filter)
{
	const NcGeneration *live = &source->live.generation;

	while (nc_source_is_ready(source))
	{
		*filter = (NcMirroredFilter){source->definition.trigger, live->stamp};
		if (nc_ring_join(&source->slot, live->id, &filter->place))
			return NULL;
		if (nc_generation_is_current(&source->live))
			return "there is no room in namecheck.memory for the latest hashes";
	}
	return psprintf(
		"the filter of table %s is not ready; a worker builds it, or else %s",
		nc_relation_name(source->definition.table),
		nc_rebuild_call(&source->definition));
}

static void
append_filter(StringInfo json, const NcSource *source, bool keep)
{
	NcShape shape = source->live.generation.filter.shape;

	appendStringInfo(json, "{\"id\":\"%u\",\"keep\":%s",
					 source->definition.trigger, keep ? "true" : "false");
	if (!keep)
		appendStringInfo(json,
						 ",\"shift\":%u,\"probes\":%u,\"blocks\":" UINT64_FORMAT
						 ",\"bytes\":" UINT64_FORMAT,
						 shape.block_shift, shape.probes, (uint64) shape.blocks,
						 (uint64) nc_shape_bytes(shape));
	appendStringInfoChar(json, '}');
}

/*
 * Appends the filters and the cursor.  Returns what to wait for, or NULL.  It
 * goes through all in any case, so that each missing build is asked for.
 */
static const char *
append_filters(StringInfo json, const NcDescription *description,
			   const Copy *copy)
{
	NcMirrorCursor *cursor = nc_mirror_cursor_create(
		description->version, list_length(description->sources));
	const char *awaited = NULL;
	ListCell *cell;

	appendStringInfoString(json, "\"filters\":[");
	foreach(cell, description->sources)
	{
		NcMirroredFilter *filter =
			&cursor->filters[foreach_current_index(cell)];
		const NcMirroredFilter *good = find_good_filter(copy, lfirst(cell));
		const char *missing = NULL;

		if (good != NULL)
			*filter = *good;
		else
			missing = start_filter(lfirst(cell), filter);
		awaited = awaited != NULL ? awaited : missing;
		if (awaited != NULL)
			continue;
		if (foreach_current_index(cell) > 0)
			appendStringInfoChar(json, ',');
		append_filter(json, lfirst(cell), good != NULL);
	}

	appendStringInfoString(json, "],\"cursor\":\"");
	enlargeStringInfo(json, 2 * (int) VARSIZE(cursor));
	json->len += (int) hex_encode(VARDATA(cursor), VARSIZE(cursor) - VARHDRSZ,
								  json->data + json->len);
	appendStringInfoChar(json, '"');
	return awaited;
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
