/*
 * check.c
 *		Exact checks and holds, decided by the node that has the name's shard.
 *
 * That node goes through all the stages, as its trigger would for the write.
 * Only there is a hold deleted when a row uses it up.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "citus/check.h"
#include "citus/layout.h"
#include "citus/remote.h"
#include "citus/settings.h"
#include "citus/shards.h"
#include "citus/verdict_bytes.h"
#include "policy/holder.h"
#include "policy/privileges.h"
#include "username/arguments.h"
#include "username/check.h"
#include "username/hold.h"

/* In place of a hold's end, for a plain check. */
#define NO_HOLD DT_NOBEGIN

PG_FUNCTION_INFO_V1(namecheck_shard_check);

/*
 * Unpacks the end of a hold, by the sender's clock, which may be ahead of ours.
 * It comes as a number, since Citus would write a time in the session's style.
 */
TimestampTz
nc_expiry_argument(FunctionCallInfo fcinfo, int argument)
{
	TimestampTz until = PG_GETARG_INT64(argument);

	if (until <= 0 ||
		until > GetCurrentTimestamp() + (NC_MAX_HOLD_DAYS + 1) * USECS_PER_DAY)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("a hold cannot end at that time"),
			 errhint(
				 "Call username_hold(), and see that the nodes' clocks agree.")));
	return until;
}

/* Makes a text argument, or a null.  A huge name is cut to what shows that. */
NcParameter
nc_name_parameter(const NcName *name)
{
	StringInfoData filler;

	if (name == NULL)
		return (NcParameter){0, TEXTOID, true};
	if (name->length <= NC_MAX_NAME_BYTES)
		return (NcParameter){PointerGetDatum(cstring_to_text_with_len(
								 name->bytes, name->length)),
							 TEXTOID};

	/* Its own bytes may end inside a character. */
	initStringInfo(&filler);
	appendStringInfoSpaces(&filler, NC_MAX_NAME_BYTES + 1);
	return (NcParameter){CStringGetTextDatum(filler.data), TEXTOID};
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
decide_elsewhere(const NcSource *source, const text *value,
				 const NcQuestion *question, TimestampTz hold_until,
				 NcVerdict *verdict)
{
	NcName session = nc_name_of_string(nc_holder_setting);
	NcParameter arguments[] = {
		nc_name_parameter(&question->name),
		{PointerGetDatum(question->ns), TEXTOID},
		{question->scope, JSONBOID},
		nc_name_parameter(question->current_name),
		nc_name_parameter(question->secret ? question->secret : &session),
		{Int64GetDatum(hold_until), INT8OID, hold_until == NO_HOLD}};
	Datum bytes;

	if (!nc_call_at_shard(
			source, value,
			(NcCall){"namecheck_shard_check", arguments, lengthof(arguments)},
			&bytes))
		return false;
	*verdict = nc_verdict_from_bytes(bytes);
	return true;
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
			decide_elsewhere(source, value, question, hold_until, verdict))
		return true;
	nc_await_move(source, place);
	return false;
}

bool
nc_citus_judge(NcNamespace *ns, const NcQuestion *question, NcVerdict *verdict)
{
	return nc_citus_decide(ns, question, NO_HOLD, verdict);
}

/*
 * The far end of decide_elsewhere().  Returns null if the shard is not here.
 * Anyone can call it, so it checks the same rights as the usual functions.
 */
Datum
namecheck_shard_check(PG_FUNCTION_ARGS)
{
	TimestampTz hold_until =
		PG_ARGISNULL(5) ? NO_HOLD : nc_expiry_argument(fcinfo, 5);
	NcQuestion question;
	NcVerdict verdict;
	NcNamespace *ns;
	NcSource *source;
	NcName secret;
	bool decided;

	if (!nc_question_arguments(fcinfo, &question) || PG_ARGISNULL(4))
		PG_RETURN_NULL();
	secret = hold_until != NO_HOLD ? nc_secret_argument(fcinfo, 4) :
									 NC_GETARG_NAME(4);
	question.secret = &secret;
	if (hold_until != NO_HOLD)
		PreventCommandIfReadOnly("username_hold()");

	ns = nc_namespace_for_check(question.ns);
	nc_require_can_answer(ns);
	if (hold_until != NO_HOLD)
		nc_require_may_write(ns);

	source = nc_routing_source(ns);
	nc_cache_pin();
	decided = decide_here(
		ns, nc_place_of_value(source, nc_routed_value(source, question.name)),
		&question, hold_until, &verdict);
	nc_cache_unpin();
	if (!decided)
	{
		nc_citus_forget_table(source->definition.table);
		PG_RETURN_NULL();
	}

	if (!nc_owns_namespace(ns))
		verdict.entry = NULL;
	return nc_verdict_to_bytes(&verdict);
}
