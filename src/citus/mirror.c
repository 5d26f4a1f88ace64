/*
 * mirror.c
 *		Serving a mirror the filters of all shards, from any node.
 *
 * The node that the mirror connects to has its own copy of the policy and the
 * holds.  For the shards' filters it sends one request to each node.
 */
#include "postgres.h"

#include "citus/citus.h"

/* Differs between nodes whose byte order or struct padding differs. */
#define FORMAT ((uint32) (1 << 24 | sizeof(Message)))

/*
 * One NcFilterStep in a request or a reply.  In a reply, data_bytes follow it.
 */
typedef struct Message
{
	uint32 format;
	uint32 data_bytes;
	uint64 shard;
	NameData column;
	bool of_skeletons;
	uint64 key; /* see NcMirrored */
	NcFilterStep step;
} Message;

/*
 * True if a client can compute a name's shard, because Citus hashes exactly the
 * bytes that the client uses as the key.
 */
static bool
client_can_route(const NcSource *source)
{
#ifdef WORDS_BIGENDIAN
	return false;
#else
	Oid type = source->column.base_type;

	return nc_table_of(source)->nshards > 1 &&
		   (source->key->form == NC_KEY_CITEXT ||
			(source->key->form == NC_KEY_BARE &&
			 (type == TEXTOID || type == VARCHAROID) &&
			 get_collation_isdeterministic(source->column.collation)));
#endif
}

/* Lists an NcMirrored for each of a source's shards. */
List *
nc_citus_mirrored_shards(NcSource *source)
{
	const NcCitusTable *table = nc_table_of(source);
	bool has_range = client_can_route(source);
	List *filters = NIL;

	for (int place = 0; place < table->nshards; place++)
	{
		const NcShard *shard = &table->shards[place];
		NcMirrored *filter = palloc(sizeof(NcMirrored));

		*filter = (NcMirrored){source, shard->id, has_range, shard->first_hash,
							   shard->last_hash};
		filters = lappend(filters, filter);
	}
	return filters;
}

static Message
read_message(StringInfo bytes)
{
	Message message;

	memcpy(&message, nc_get_bytes(bytes, sizeof(Message)), sizeof(Message));
	nc_require_well_formed(message.format == FORMAT);
	NameStr(message.column)[NAMEDATALEN - 1] = '\0';
	return message;
}

static void
write_message(StringInfo bytes, Message *message, const StringInfoData *data)
{
	message->format = FORMAT;
	message->data_bytes = data != NULL ? data->len : 0;
	message->step.data = NULL;
	nc_put_bytes(bytes, message, sizeof(Message));
	if (data != NULL)
		nc_put_bytes(bytes, data->data, data->len);
}

/* Finds the source that a message is for, or NULL if its shard is not here. */
static NcSource *
addressee(const NcNamespace *ns, const Message *message)
{
	ListCell *cell;

	foreach(cell, message->of_skeletons ? ns->skeletons : ns->sources)
	{
		NcSource *source = lfirst(cell);
		int place = source->is_sharded ?
						nc_place_of_shard(nc_table_of(source), message->shard) :
						-1;

		if (place >= 0 && strcmp(NameStr(source->definition.column),
								 NameStr(message->column)) == 0)
			return nc_namespace_at(ns, place, false) != NULL ?
					   nc_shard_source(source, place) :
					   NULL;
	}
	return NULL;
}

/* Says why a shard's filter cannot be sent to the mirror, or returns NULL. */
static const char *
why_not_served(const NcNamespace *ns, NcSource *shard, const Message *message)
{
	const NcErrorText *problem = nc_why_cannot_answer(ns);
	const char *why_not;

	if (problem != NULL)
		return problem->cause;
	if (shard == NULL)
		return "a shard is moving, or has lost its trigger";
	if ((why_not = nc_why_not_mirrored(shard)) != NULL)
		return why_not;
	if (message->step.kind == NC_START_COPY &&
		message->key != nc_hash_of_key(shard))
		return "a shard's key is not yet that of its table";
	return NULL;
}

/* Takes the steps in a request. */
static void
serve(const NcNamespace *ns, StringInfo request, StringInfo reply)
{
	StringInfoData data;

	initStringInfo(&data);
	while (nc_message_has_more(request))
	{
		Message message = read_message(request);
		NcSource *shard = addressee(ns, &message);
		const char *why_not = why_not_served(ns, shard, &message);

		CHECK_FOR_INTERRUPTS();
		resetStringInfo(&data);
		message.step.data = &data;
		if (why_not == NULL)
			nc_take_step(shard, &message.step);
		else
			appendStringInfoString(&data, why_not);

		/*
		 * Report any failure as out of date.  In particular a restart of this
		 * node must not be taken for a restart of the mirror's own node.
		 */
		if (why_not != NULL || message.step.status != NC_CURRENT)
			message.step.status = NC_OUT_OF_DATE;
		write_message(reply, &message, &data);
	}
}

/* Serves step_on_node(). */
bool
nc_serve_mirror(const text *name, StringInfo request, StringInfo reply)
{
	NameData padded = nc_namespace_name(name);
	NcNamespace *ns = nc_namespace_latest(&padded);

	nc_require_may_mirror(ns);
	nc_cache_pin();
	serve(ns, request, reply);
	nc_cache_unpin();
	return true;
}

/* Returns the group that has a filter's shard, or -1 if the shard is gone. */
static int32
group_of(const NcMirrored *filter)
{
	const NcCitusTable *table = nc_table_of(filter->source);
	int place = nc_place_of_shard(table, filter->shard);

	if (place < 0)
		return -1;
	return table->shards[place].is_here ? table->local_group :
										  table->shards[place].group;
}

/*
 * Sends a request to a group's node, routed by any of its shards.  Returns NULL
 * if no shard can route it.
 */
static StringInfo
ask_node(NcNamespace *ns, int32 group, StringInfo request)
{
	const NcSource *source = nc_routing_source(ns);
	const NcCitusTable *table = nc_table_of(source);

	if (group == table->local_group)
	{
		StringInfo reply = makeStringInfo();

		/* Skip the header, as namecheck_node_call() would. */
		nc_request_kind(request);
		serve(ns, request, reply);
		return reply;
	}
	for (int place = 0; place < table->nshards; place++)
	{
		const text *value = table->shards[place].group == group ?
								nc_shard_route(source, place) :
								NULL;

		if (value != NULL)
			return nc_call_at_shard(source, value, request);
	}
	return NULL;
}

/* Takes the steps for the filters at these list positions, all in one group. */
static void
step_on_node(NcNamespace *ns, int32 group, List *positions, List *filters,
			 NcFilterStep *steps)
{
	StringInfo request = nc_request_begin(NC_REQUEST_MIRROR);
	StringInfo reply;
	ListCell *cell;

	foreach(cell, positions)
	{
		const NcMirrored *filter = list_nth(filters, lfirst_int(cell));
		Message message;

		memset(&message, 0, sizeof(Message));
		message.shard = filter->shard;
		message.column = filter->source->definition.column;
		message.of_skeletons = filter->source->definition.of_skeletons;
		message.key = filter->key;
		message.step = steps[lfirst_int(cell)];
		write_message(request, &message, NULL);
	}
	reply = ask_node(ns, group, request);
	if (reply == NULL)
		return;

	foreach(cell, positions)
	{
		NcFilterStep *step = &steps[lfirst_int(cell)];
		Message message = read_message(reply);

		message.step.data = step->data;
		*step = message.step;
		appendBinaryStringInfo(step->data,
							   nc_get_bytes(reply, message.data_bytes),
							   (int) message.data_bytes);
	}
}

/*
 * Takes the steps for those filters that belong to shards, with one request to
 * each node.  The cache must be pinned.
 */
void
nc_citus_step_on_shards(NcNamespace *ns, List *filters, NcFilterStep *steps)
{
	int32 *groups = palloc(list_length(filters) * sizeof(int32));
	List *all_groups = NIL;
	ListCell *cell;

	for (int i = 0; i < list_length(filters); i++)
	{
		const NcMirrored *filter = list_nth(filters, i);

		groups[i] = filter->shard != 0 ? group_of(filter) : -1;
		if (filter->shard != 0)
			steps[i].status = NC_OUT_OF_DATE;
		if (groups[i] >= 0)
			all_groups = list_append_unique_int(all_groups, groups[i]);
	}

	foreach(cell, all_groups)
	{
		List *positions = NIL;

		for (int i = 0; i < list_length(filters); i++)
		{
			if (groups[i] == lfirst_int(cell))
				positions = lappend_int(positions, i);
		}
		step_on_node(ns, lfirst_int(cell), positions, filters, steps);
	}
}
