/*
 * check.c
 *		Exact checks and holds, decided by the node that has the name's shard.
 *
 * That node goes through all the stages, as its trigger would for the write.
 * Only there is a hold deleted when a row uses it up.
 */
#include "postgres.h"

#include "citus/citus.h"

/* In place of a hold's end, for a plain check. */
#define NO_HOLD DT_NOBEGIN

/* Appends a name.  A huge one is replaced by the shortest that is too long. */
void
nc_put_asked_name(StringInfo request, NcName name)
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
	nc_put_int(reply, verdict->reason);
	nc_put_int(reply, verdict->layer);
	nc_put_int(reply, verdict->limit);
	nc_put_int(reply, verdict->resembles);
	nc_put_int(reply, verdict->until);
	nc_put_int(reply, verdict->character.code);
	nc_put_name(reply, verdict->character.text);
	nc_put_string(reply, verdict->allowed);
	nc_put_string(reply, verdict->separators);
	nc_put_string(reply, verdict->constraint);
	nc_put_string(reply, verdict->entry);
}

static NcVerdict
get_verdict(StringInfo reply)
{
	NcVerdict verdict = {0};

	verdict.reason = (NcReason) nc_get_int(reply);
	verdict.layer = (NcLayer) nc_get_int(reply);
	verdict.limit = (int) nc_get_int(reply);
	verdict.resembles = (pg_wchar) nc_get_int(reply);
	verdict.until = nc_get_int(reply);
	verdict.character.code = (pg_wchar) nc_get_int(reply);
	verdict.character.text = nc_get_name(reply);
	verdict.allowed = nc_get_string(reply);
	verdict.separators = nc_get_string(reply);
	verdict.constraint = nc_get_string(reply);
	verdict.entry = nc_get_string(reply);
	return verdict;
}

/*
 * A copy of a hold can outlive the row's arrival, and meet the row when its
 * shard moves.  So before we call a name held, we ask if it is simply taken.
 */
static bool
prefer_taken(NcNamespace here, const NcQuestion *question, NcVerdict *verdict)
{
	NcSettings settings = *here.settings;
	NcVerdict without_holds;

	settings.holds.any = false;
	settings.options.cooldown = NULL;
	settings.reservations.any = settings.blocklist.any = false;
	here.settings = &settings;
	if (!nc_judge(&here, question, &without_holds))
		return false;
	if (without_holds.reason == NC_TAKEN)
		*verdict = without_holds;
	return true;
}

/* Decides with this node's shards.  False if they are not here after all. */
static bool
decide_here(NcNamespace *ns, int place, const NcQuestion *question,
			TimestampTz hold_until, NcVerdict *verdict)
{
	NcNamespace *here = nc_namespace_at(ns, place, true);

	if (here == NULL || !nc_judge(here, question, verdict))
		return false;
	if (verdict->reason == NC_HELD)
		return prefer_taken(*here, question, verdict);
	if (verdict->reason != NC_AVAILABLE || hold_until == NO_HOLD)
		return true;

	/* Waiting in turn could be a deadlock with a request on another node. */
	nc_note_change_here();
	nc_take_hold(nc_claims_of_question(here, question), hold_until,
				 !nc_is_on_workers(nc_table_of(nc_routing_source(ns))),
				 verdict);
	return true;
}

static bool
decide_elsewhere(const NcNamespace *ns, const text *value,
				 const NcQuestion *question, TimestampTz hold_until,
				 NcVerdict *verdict)
{
	StringInfo request = nc_request_begin(NC_REQUEST_CHECK);
	StringInfo reply;

	nc_put_asked_name(request, question->name);
	nc_put_json(request, DatumGetJsonbP(question->scope));
	nc_put_asked_name(request, question->current_name != NULL ?
								   *question->current_name :
								   (NcName){NULL});
	nc_put_string(request,
				  nc_holder_token(list_make1(&ns->settings->holds),
								  question->secret != NULL ?
									  *question->secret :
									  nc_name_of_string(nc_holder_setting)));
	nc_put_int(request, hold_until);

	reply = nc_call_at_shard(nc_routing_source(ns), value, request);
	if (reply != NULL)
		*verdict = get_verdict(reply);
	return reply != NULL;
}

/*
 * Has a name checked, and held until that time on the deciding node.
 * False means "start again".  The cache must be pinned.
 */
bool
nc_citus_decide(NcNamespace *ns, const NcQuestion *question,
				TimestampTz hold_until, NcVerdict *verdict)
{
	NcSource *source = nc_routing_source(ns);
	const NcCitusTable *table = nc_table_of(source);
	const text *value;
	int place;

	nc_namespace_require_sources(ns);
	value = nc_routed_value(source, question->name);
	place = nc_place_of_value(source, value);
	if (table->shards[place].is_here && nc_may_read_shards_directly() ?
			decide_here(ns, place, question, hold_until, verdict) :
			decide_elsewhere(ns, value, question, hold_until, verdict))
		return true;
	nc_await_move(source, place);
	return false;
}

bool
nc_citus_judge(NcNamespace *ns, const NcQuestion *question, NcVerdict *verdict)
{
	return nc_citus_decide(ns, question, NO_HOLD, verdict);
}

/* The end of a hold is by the sender's clock, which may be ahead of ours. */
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

/* Serves decide_elsewhere(), with the rights that the usual functions need. */
bool
nc_serve_check(const text *name, StringInfo request, StringInfo reply)
{
	NcNamespace *ns = nc_namespace_for_check(name);
	NcQuestion question = {nc_get_name(request), name};
	Jsonb *scope = nc_get_json(request);
	NcName current_name = nc_get_name(request);
	NcName secret = nc_get_name(request);
	TimestampTz hold_until = nc_get_int(request);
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
	decided = decide_here(
		ns, nc_place_of_value(source, nc_routed_value(source, question.name)),
		&question, hold_until, &verdict);
	nc_cache_unpin();
	if (!decided)
	{
		nc_citus_forget_table(source->definition.table);
		return false;
	}

	if (!nc_owns_namespace(ns))
		verdict.entry = NULL;
	put_verdict(reply, &verdict);
	return true;
}
