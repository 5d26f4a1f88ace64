/*
 * mirror.c
 *		Serving a mirror the filters of all shards, from any node.
 *
 * The node that the mirror connects to serves the policy and the holds from its
 * own copy.  Each operation on a shard's filter (an NcFilterStep; see
 * mirror/filter_step.c) is forwarded to the shard's node, with one request for
 * each node.
 */
#include "postgres.h"

#include "citus/citus.h"

/* The leading part of an NcFilterStep, which nodes exchange as bytes. */
#define STEP_BYTES ((int) offsetof(NcFilterStep, filter))

/*
 * True if a mirror can compute a name's shard, because Citus hashes exactly the
 * bytes that the mirror uses as the key.  Otherwise the mirror probes the
 * filters of all shards.
 */
static bool
client_can_route(const NcSource *source)
{
	Oid type = source->column.base_type;

	return nc_table_of(source)->nshards > 1 &&
		   (source->key->form == NC_KEY_CITEXT ||
			(source->key->form == NC_KEY_BARE &&
			 (type == TEXTOID || type == VARCHAROID) &&
			 get_collation_isdeterministic(source->column.collation)));
}

/* Lists an NcMirrored for each of a source's shards. */
List *
nc_citus_mirrored_shards(NcSource *source)
{
	const NcCitusTable *table = nc_table_of(source);
	uint64 key = nc_hash_of_key(source);
	bool has_range = client_can_route(source);
	List *filters = NIL;

	for (int position = 0; position < table->nshards; position++)
	{
		const NcShard *shard = &table->shards[position];
		NcMirrored *filter = palloc(sizeof(NcMirrored));

		*filter = (NcMirrored){source,
							   shard->id,
							   key,
							   has_range,
							   .first_hash = shard->first_hash,
							   .last_hash = shard->last_hash};
		filters = lappend(filters, filter);
	}
	return filters;
}

/*
 * Appends a step, preceded by its size so that the receiver can detect a
 * different struct layout.
 */
static void
put_step(StringInfo message, const NcFilterStep *step)
{
	pq_sendint64(message, STEP_BYTES);
	pq_sendbytes(message, (const char *) step, STEP_BYTES);
}

static void
get_step(StringInfo message, NcFilterStep *step)
{
	nc_require_well_formed(pq_getmsgint64(message) == STEP_BYTES);
	pq_copymsgbytes(message, (char *) step, STEP_BYTES);
}

/*
 * Reads a shard ID, a column name and the flag of_skeletons from a request.
 * Returns the shard's source that matches them, or NULL if the shard is not on
 * this node.
 */
static NcSource *
get_shard_source(StringInfo request, const NcNamespace *ns)
{
	uint64 shard = pq_getmsgint64(request);
	const char *column = nc_get_string(request);
	bool of_skeletons = pq_getmsgbyte(request);
	ListCell *cell;

	nc_require_well_formed(column != NULL);
	foreach(cell, of_skeletons ? ns->skeletons : ns->sources)
	{
		NcSource *source = lfirst(cell);
		int position = nc_position_of_shard(nc_table_of(source), shard);

		if (position >= 0 &&
			strcmp(NameStr(source->definition.column), column) == 0)
			return nc_namespace_at(ns, position, false) != NULL ?
					   nc_shard_source(source, position) :
					   NULL;
	}
	return NULL;
}

/*
 * Returns why a shard's filter cannot be sent to a mirror, or NULL.  "key" is
 * the nc_hash_of_key() that the shard must have, or 0 for any.
 */
static const char *
why_not_served(const NcNamespace *ns, NcSource *shard, uint64 key)
{
	const NcErrorText *problem = nc_why_cannot_answer(ns);
	const char *why_not;

	if (problem != NULL)
		return problem->cause;
	if (shard == NULL)
		return "a shard is moving, or has lost its trigger";
	if ((why_not = nc_why_not_mirrored(shard)) != NULL)
		return why_not;
	if (key != 0 && key != nc_hash_of_key(shard))
		return "a shard's key is not yet that of its table";
	return NULL;
}

/*
 * Serves the request from step_on_node().  The reply has each step, followed by
 * its data.
 */
bool
nc_serve_mirror(const text *name, StringInfo request, StringInfo reply)
{
	NcNamespace *ns = nc_namespace_named(name);
	StringInfo data = makeStringInfo();

	nc_require_may_mirror(ns);
	nc_cache_pin();
	while (nc_message_has_more(request))
	{
		NcMirrored filter = {get_shard_source(request, ns)};
		const char *why_not =
			why_not_served(ns, filter.source, pq_getmsgint64(request));
		NcFilterStep step = {.filter = &filter, .data = data};

		CHECK_FOR_INTERRUPTS();
		get_step(request, &step);
		resetStringInfo(data);
		if (why_not == NULL)
			nc_take_step(ns, &step);
		else
			appendStringInfoString(data, why_not);

		/*
		 * Report any failure as NC_OUT_OF_DATE.  NC_OTHER_SERVER would tell the
		 * mirror that the node it is connected to has restarted, when only this
		 * node has.
		 */
		if (why_not != NULL || step.status != NC_CURRENT)
			step.status = NC_OUT_OF_DATE;
		put_step(reply, &step);
		pq_sendint32(reply, data->len);
		pq_sendbytes(reply, data->data, data->len);
	}
	nc_cache_unpin();
	return true;
}

/* Returns the node group that has a filter's shard, or -1 if there is none. */
static int32
group_of(const NcMirrored *filter)
{
	const NcCitusTable *table = nc_table_of(filter->source);
	int position = nc_position_of_shard(table, filter->shard);

	return position >= 0 ? table->shards[position].group : -1;
}

/*
 * Sends a request to a group's node, by addressing it to any shard on that
 * node.  Returns NULL if nc_shard_route() finds a value for none of them.
 */
static StringInfo
ask_node(NcNamespace *ns, int32 group, StringInfo request)
{
	const NcSource *source = nc_routing_source(ns);
	const NcCitusTable *table = nc_table_of(source);

	if (group == table->local_group)
		return nc_serve_request(cstring_to_text(NameStr(ns->name)), request);
	for (int position = 0; position < table->nshards; position++)
	{
		const text *value = table->shards[position].group == group ?
								nc_shard_route(source, position) :
								NULL;

		if (value != NULL)
			return nc_call_at_shard(source, value, request);
	}
	return NULL;
}

/* Runs a list of steps, whose shards are all on one group's node. */
static void
step_on_node(NcNamespace *ns, int32 group, List *steps)
{
	StringInfo request = nc_request_begin(NC_REQUEST_MIRROR);
	StringInfo reply;
	ListCell *cell;

	foreach(cell, steps)
	{
		const NcFilterStep *step = lfirst(cell);
		const NcSource *source = step->filter->source;

		pq_sendint64(request, step->filter->shard);
		nc_put_string(request, NameStr(source->definition.column));
		pq_sendbyte(request, source->definition.of_skeletons);
		pq_sendint64(request,
					 step->kind == NC_START_COPY ? step->filter->key : 0);
		put_step(request, step);
	}

	reply = ask_node(ns, group, request);
	foreach(cell, reply != NULL ? steps : NIL)
	{
		NcFilterStep *step = lfirst(cell);
		int length;

		get_step(reply, step);
		length = (int) pq_getmsgint(reply, 4);
		appendBinaryStringInfo(step->data, pq_getmsgbytes(reply, length),
							   length);
	}
}

/*
 * Runs the steps whose filters belong to shards, with one request to each node.
 * A step whose shard cannot be reached gets NC_OUT_OF_DATE.  The caller must
 * have called nc_cache_pin().
 */
void
nc_citus_step_on_shards(NcNamespace *ns, NcFilterStep *steps, int count)
{
	int32 *groups = palloc(count * sizeof(int32));
	List *distinct = NIL;
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		groups[i] = group_of(steps[i].filter);
		if (steps[i].filter->shard != 0)
			steps[i].status = NC_OUT_OF_DATE;
		if (groups[i] >= 0)
			distinct = list_append_unique_int(distinct, groups[i]);
	}

	foreach(cell, distinct)
	{
		List *on_node = NIL;

		for (int i = 0; i < count; i++)
		{
			if (groups[i] == lfirst_int(cell))
				on_node = lappend(on_node, &steps[i]);
		}
		step_on_node(ns, lfirst_int(cell), on_node);
	}
}
