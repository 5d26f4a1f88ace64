/*
 * check.c
 *		Checks and holds, answered by the node that has the name's shard.
 *
 * For an exact check, that node runs every stage, as the shard's trigger would
 * for a write.  The other nodes have copies of the holds, but those can be
 * outdated: a write that uses up a hold deletes it on the shard's node first.
 *
 * For username_maybe_taken(), each name is looked up only in its own shard's
 * filter, since the false positives of all filters would add up.  A shard that
 * is being moved gives "maybe".
 */
#include "postgres.h"

#include "citus/citus.h"

/* The expiry time that is sent for a check that takes no hold. */
#define NO_HOLD DT_NOBEGIN

/* Names that go to one shard, or to one node, in a single call. */
typedef struct Batch
{
	int position; /* of the first name's shard */
	int count;
	NcName names[NC_BATCH_NAMES];
	int origins[NC_BATCH_NAMES]; /* subscripts in the caller's array */
	bool maybes[NC_BATCH_NAMES];
} Batch;

/*
 * Appends a name to be checked.  To keep the request small, we replace an
 * overlong name by NC_MAX_NAME_BYTES + 1 spaces, which get the same verdict.
 */
static void
put_asked_name(StringInfo request, NcName name)
{
	if (name.length > NC_MAX_NAME_BYTES)
	{
		name.length = NC_MAX_NAME_BYTES + 1;
		name.bytes = memset(palloc(name.length), ' ', name.length);
	}
	nc_put_name(request, name);
}

static void
put_verdict(StringInfo reply, const NcVerdict *verdict)
{
	pq_sendint64(reply, verdict->reason);
	pq_sendint64(reply, verdict->layer);
	pq_sendint64(reply, verdict->limit);
	pq_sendint64(reply, verdict->resembles);
	pq_sendint64(reply, verdict->flaw);
	pq_sendint64(reply, verdict->clashes_with);
	pq_sendint64(reply, verdict->until);
	pq_sendint64(reply, verdict->character.code);
	nc_put_name(reply, verdict->character.text);
	nc_put_string(reply, verdict->separators);
	nc_put_string(reply, verdict->constraint);
	nc_put_string(reply, verdict->entry);
	nc_put_name(reply, verdict->similar_to);
	nc_put_string(reply, verdict->kept_by);
	pq_sendint64(reply, verdict->pattern);
}

/*
 * Reads what put_verdict() wrote.  A verdict also points to the namespace's
 * rules and to a pattern's message.  Those are not sent, but are taken from
 * this node's copy of the policy.
 */
static NcVerdict
get_verdict(StringInfo reply, const NcSettings *settings)
{
	NcVerdict verdict = {0};

	verdict.reason = (NcReason) pq_getmsgint64(reply);
	verdict.layer = (NcLayer) pq_getmsgint64(reply);
	verdict.limit = (int) pq_getmsgint64(reply);
	verdict.resembles = (pg_wchar) pq_getmsgint64(reply);
	verdict.flaw = (NcFlaw) pq_getmsgint64(reply);
	verdict.clashes_with = (pg_wchar) pq_getmsgint64(reply);
	verdict.until = pq_getmsgint64(reply);
	verdict.character.code = (pg_wchar) pq_getmsgint64(reply);
	verdict.character.text = nc_get_name(reply);
	verdict.rules = settings->rules;
	verdict.separators = nc_get_string(reply);
	verdict.constraint = nc_get_string(reply);
	verdict.entry = nc_get_string(reply);
	verdict.similar_to = nc_get_name(reply);
	verdict.kept_by = nc_get_string(reply);
	verdict.pattern = (int) pq_getmsgint64(reply);
	verdict.message =
		nc_patterns_message(settings->options.patterns, verdict.pattern);
	return verdict;
}

/*
 * Changes a verdict of "held" to "taken" if a tuple has the name.  Returns
 * false if the check must be retried.
 *
 * The INSERT of a name normally deletes its hold.  But a copy of the hold can
 * survive on another node.  If the shard then moves to that node, a check finds
 * both the hold and the tuple.
 */
static bool
prefer_taken(NcNamespace here, const NcQuestion *question, NcVerdict *verdict)
{
	NcSettings settings = *here.settings;
	NcVerdict without_holds;

	settings.holds.any = false;
	settings.options.cooldown = NULL;
	settings.lists.has_reservations = settings.lists.has_words = false;
	here.settings = &settings;
	if (!nc_judge(&here, question, &without_holds))
		return false;
	if (without_holds.reason == NC_TAKEN)
		*verdict = without_holds;
	return true;
}

/*
 * Checks a name in this node's shards at a position, and takes a hold unless
 * hold_until is NO_HOLD.  Returns false if the shards are no longer here.
 */
static bool
decide_here(NcNamespace *ns, int position, const NcQuestion *question,
			TimestampTz hold_until, NcVerdict *verdict)
{
	NcNamespace *here = nc_namespace_at(ns, position, true);

	if (here == NULL || !nc_judge(here, question, verdict))
		return false;
	if (verdict->reason == NC_HELD)
		return prefer_taken(*here, question, verdict);
	if (verdict->reason != NC_AVAILABLE || hold_until == NO_HOLD)
		return true;

	/*
	 * If the shards are on workers, do not wait for the same holder's other
	 * uncommitted hold, whose transaction may be waiting for us on another
	 * node.  The holder may then keep both holds.
	 */
	nc_note_change_here();
	nc_take_hold(nc_claims_of_question(here, question), hold_until,
				 !nc_is_on_workers(nc_table_of(nc_routing_source(ns))),
				 verdict);
	return true;
}

/* Sends a check to the shard's node.  Returns false if the shard has moved. */
static bool
decide_elsewhere(const NcNamespace *ns, const NcQuestion *question,
				 TimestampTz hold_until, NcVerdict *verdict)
{
	const NcSource *source = nc_routing_source(ns);
	StringInfo request = nc_request_begin(NC_REQUEST_CHECK);
	StringInfo reply;

	put_asked_name(request, question->name);
	nc_put_json(request, DatumGetJsonbP(question->scope));
	put_asked_name(request, question->current_name != NULL ?
								*question->current_name :
								(NcName){NULL});
	nc_put_string(request,
				  nc_holder_token(list_make1(&ns->settings->holds),
								  question->secret != NULL ?
									  *question->secret :
									  nc_name_of_string(nc_holder_setting)));
	pq_sendint64(request, hold_until);

	reply = nc_call_at_shard(source, nc_routed_value(source, question->name),
							 request);
	if (reply != NULL)
		*verdict = get_verdict(reply, ns->settings);
	return reply != NULL;
}

/*
 * Checks a name on the node that has its shard, and holds the name there until
 * hold_until unless that is NO_HOLD.  Returns false if the shard has moved and
 * the caller must retry.  The caller must have called nc_cache_pin().
 */
bool
nc_citus_decide(NcNamespace *ns, const NcQuestion *question,
				TimestampTz hold_until, NcVerdict *verdict)
{
	NcSource *source = nc_routing_source(ns);
	const NcCitusTable *table = nc_table_of(source);
	int position;

	nc_namespace_require_sources(ns);
	position = nc_position_of_name(source, question->name);
	if (table->shards[position].is_here && nc_may_read_shards_directly() ?
			decide_here(ns, position, question, hold_until, verdict) :
			decide_elsewhere(ns, question, hold_until, verdict))
		return true;
	nc_await_move(source, position);
	return false;
}

/* Like nc_citus_decide(), for a check that takes no hold. */
bool
nc_citus_judge(NcNamespace *ns, const NcQuestion *question, NcVerdict *verdict)
{
	return nc_citus_decide(ns, question, NO_HOLD, verdict);
}

/*
 * Raises an error unless the user may take a hold that expires at a given time.
 * We allow one day more than the maximum, since the sender's clock may be ahead
 * of ours.
 */
static void
require_may_hold(const NcNamespace *ns, TimestampTz until)
{
	PreventCommandIfReadOnly("username_hold()");
	nc_require_may_write(ns);
	if (until <= 0 ||
		until > GetCurrentTimestamp() + (NC_MAX_HOLD_DAYS + 1) * USECS_PER_DAY)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("a hold cannot end at that time"),
			 errhint(
				 "Call username_hold(), and see that the nodes' clocks agree.")));
}

/*
 * Serves the request from decide_elsewhere().  The user needs the same
 * privileges as for username_check() or username_hold().  Only a moderator is
 * told which list entry, look-alike or kind of hold caused a refusal.
 */
bool
nc_serve_check(const text *name, StringInfo request, StringInfo reply)
{
	NcNamespace *ns = nc_namespace_for_check(name);
	NcQuestion question = {nc_get_name(request), name};
	Jsonb *scope = nc_get_json(request);
	NcName current_name = nc_get_name(request);
	NcName secret = nc_get_name(request);
	TimestampTz hold_until = pq_getmsgint64(request);
	NcVerdict verdict;
	NcSource *source;
	bool decided;

	nc_require_well_formed(question.name.bytes != NULL && scope != NULL &&
						   secret.bytes != NULL);
	question.scope = JsonbPGetDatum(scope);
	question.current_name = current_name.bytes != NULL ? &current_name : NULL;
	question.secret = &secret;

	nc_require_can_answer(ns);
	if (hold_until != NO_HOLD)
	{
		require_may_hold(ns, hold_until);
		nc_require_well_formed(
			nc_holder_of_secret(&ns->settings->holds, secret).is_somebody);
	}

	source = nc_routing_source(ns);
	nc_cache_pin();
	decided = decide_here(ns, nc_position_of_name(source, question.name),
						  &question, hold_until, &verdict);
	nc_cache_unpin();
	if (!decided)
	{
		nc_citus_forget_table(source->definition.table);
		return false;
	}

	if (!nc_moderates(ns))
	{
		verdict.entry = verdict.kept_by = NULL;
		verdict.similar_to = (NcName){NULL};
	}
	put_verdict(reply, &verdict);
	return true;
}

/*
 * Answers a batch from a local shard's filter.  If the shard has moved, every
 * answer stays "maybe".
 */
static void
ask_here(NcNamespace *ns, Jsonb *scope, Batch *batch)
{
	NcNamespace *here = nc_namespace_at(ns, batch->position, false);

	if (here != NULL)
		nc_maybe_taken(here, scope, batch->names, batch->count, batch->maybes);
}

/* Sends a batch to its node.  Without a reply, every answer stays "maybe". */
static void
ask_elsewhere(NcNamespace *ns, Jsonb *scope, Batch *batch)
{
	const NcSource *source = nc_routing_source(ns);
	StringInfo request;
	StringInfo reply;

	/* Citus cannot route from a parallel query, or from a query on a shard. */
	if (IsInParallelMode() || nc_serves_another_node())
		return;

	request = nc_request_begin(NC_REQUEST_MAYBE);
	if (scope != NULL)
		nc_put_json(request, scope);
	else
		nc_put_string(request, "{}");
	for (int i = 0; i < batch->count; i++)
		put_asked_name(request, batch->names[i]);

	reply = nc_call_at_shard(source, nc_routed_value(source, batch->names[0]),
							 request);
	for (int i = 0; reply != NULL && i < batch->count; i++)
		batch->maybes[i] = pq_getmsgbyte(reply) != 0;
}

/*
 * Groups names into batches, and answers each batch.  With here_only, names on
 * other nodes get "maybe".
 *
 * Until the transaction has written, all names for the same remote node share a
 * batch.  After that, each shard gets its own batch, because only the
 * connection that wrote to a shard can see the write.
 */
static void
answer(NcNamespace *ns, Jsonb *scope, const NcName *names, int count,
	   bool here_only, bool *maybes)
{
	const NcSource *source = nc_routing_source(ns);
	const NcShard *shards = nc_table_of(source)->shards;
	bool directly = here_only || nc_may_read_shards_directly();
	Batch *batch = palloc(sizeof(Batch));
	int positions[NC_BATCH_NAMES]; /* of each name's shard; -1 once answered */

	for (int i = 0; i < count; i++)
		positions[i] = nc_position_of_name(source, names[i]);

	for (int first = 0; first < count; first++)
	{
		const NcShard *shard;

		if (positions[first] < 0)
			continue;
		batch->position = positions[first];
		batch->count = 0;
		shard = &shards[batch->position];
		for (int i = first; i < count; i++)
		{
			if (positions[i] != batch->position &&
				(positions[i] < 0 || shard->is_here || !directly ||
				 shards[positions[i]].group != shard->group))
				continue;
			positions[i] = -1;
			batch->names[batch->count] = names[i];
			batch->maybes[batch->count] = true;
			batch->origins[batch->count++] = i;
		}

		if (shard->is_here && directly)
			ask_here(ns, scope, batch);
		else if (!here_only)
			ask_elsewhere(ns, scope, batch);
		for (int i = 0; i < batch->count; i++)
			maybes[batch->origins[i]] = batch->maybes[i];
	}
	pfree(batch);
}

/* Like nc_maybe_taken(), for up to NC_BATCH_NAMES names in shards. */
void
nc_citus_maybe_taken(NcNamespace *ns, Jsonb *scope, const NcName *names,
					 int count, bool *maybes)
{
	nc_cache_pin();
	answer(ns, scope, names, count, false, maybes);
	nc_cache_unpin();
}

/* Serves the request from ask_elsewhere(), with one reply byte per name. */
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
	pq_sendbytes(reply, (char *) maybes, count);
	return true;
}
