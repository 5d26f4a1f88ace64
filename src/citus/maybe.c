/*
 * maybe.c
 *		username_maybe_taken(), answered by the nodes that have the shards.
 *
 * Each name is looked for in its own shard's filter alone, or the false
 * positives of all would add up.  A shard that is on the move gives "maybe".
 */
#include "postgres.h"

#include "citus/citus.h"

/* Names that are answered together. */
typedef struct Batch
{
	int place; /* of the first name's shard */
	int count;
	NcName names[NC_BATCH_NAMES];
	int positions[NC_BATCH_NAMES]; /* in the caller's array */
	bool maybes[NC_BATCH_NAMES];
} Batch;

static void
ask_here(NcNamespace *ns, Jsonb *scope, Batch *batch)
{
	NcNamespace *here = nc_namespace_at(ns, batch->place, false);

	if (here != NULL)
		nc_maybe_taken(here, scope, batch->names, batch->count, batch->maybes);
}

static void
ask_elsewhere(NcNamespace *ns, Jsonb *scope, Batch *batch)
{
	const NcSource *source = nc_routing_source(ns);
	StringInfo request;
	StringInfo reply;

	/* Citus runs no query from a parallel one, or from within a shard's. */
	if (IsInParallelMode() || nc_serves_another_node())
		return;

	request = nc_request_begin(NC_REQUEST_MAYBE);
	if (scope != NULL)
		nc_put_json(request, scope);
	else
		nc_put_string(request, "{}");
	for (int i = 0; i < batch->count; i++)
		nc_put_asked_name(request, batch->names[i]);

	reply = nc_call_at_shard(source, nc_routed_value(source, batch->names[0]),
							 request);
	for (int i = 0; reply != NULL && i < batch->count; i++)
		batch->maybes[i] = *nc_get_bytes(reply, 1) != 0;
}

/*
 * Answers for names a batch at a time.  With "here_only" no other node is
 * asked. A batch is one shard's names, or one other node's while the
 * transaction has written nothing, as its writes to two shards may be on two
 * connections.
 */
static void
answer(NcNamespace *ns, Jsonb *scope, const NcName *names, int count,
	   bool here_only, bool *maybes)
{
	const NcSource *source = nc_routing_source(ns);
	const NcShard *shards = nc_table_of(source)->shards;
	bool directly = here_only || nc_may_read_shards_directly();
	Batch *batch = palloc(sizeof(Batch));
	int places[NC_BATCH_NAMES];

	for (int i = 0; i < count; i++)
		places[i] =
			nc_place_of_value(source, nc_routed_value(source, names[i]));

	for (int first = 0; first < count; first++)
	{
		const NcShard *shard;

		if (places[first] < 0)
			continue;
		batch->place = places[first];
		batch->count = 0;
		shard = &shards[batch->place];
		for (int i = first; i < count; i++)
		{
			if (places[i] != batch->place &&
				(places[i] < 0 || shard->is_here || !directly ||
				 shards[places[i]].group != shard->group))
				continue;
			places[i] = -1;
			batch->names[batch->count] = names[i];
			batch->maybes[batch->count] = true;
			batch->positions[batch->count++] = i;
		}

		if (shard->is_here && directly)
			ask_here(ns, scope, batch);
		else if (!here_only)
			ask_elsewhere(ns, scope, batch);
		for (int i = 0; i < batch->count; i++)
			maybes[batch->positions[i]] = batch->maybes[i];
	}
	pfree(batch);
}

/* Sets maybes[i] for each of up to NC_BATCH_NAMES names. */
void
nc_citus_maybe_taken(NcNamespace *ns, Jsonb *scope, const NcName *names,
					 int count, bool *maybes)
{
	nc_cache_pin();
	answer(ns, scope, names, count, false, maybes);
	nc_cache_unpin();
}

/* Serves ask_elsewhere(), with a byte for each name. */
bool
nc_serve_maybe(const text *name, StringInfo request, StringInfo reply)
{
	NcNamespace *ns = nc_namespace_for_check(name);
	Jsonb *scope = nc_get_json(request);
	NcName names[NC_BATCH_NAMES];
	bool maybes[NC_BATCH_NAMES];
	int count = 0;

	for (; count < NC_BATCH_NAMES && nc_message_has_more(request); count++)
	{
		names[count] = nc_get_name(request);
		nc_require_well_formed(names[count].bytes != NULL);
	}
	nc_require_well_formed(scope != NULL && !nc_message_has_more(request));
	if (nc_why_cannot_answer(ns) != NULL)
		return false;

	nc_cache_pin();
	answer(ns, nc_scope_argument(ns, JsonbPGetDatum(scope)), names, count, true,
		   maybes);
	nc_cache_unpin();
	nc_put_bytes(reply, maybes, count);
	return true;
}
