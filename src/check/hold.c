/*
 * hold.c
 *		username_hold(), username_release() and namecheck_grant().
 */
#include "postgres.h"

#include "check/check.h"

/* As for a reservation. */
#define MAX_GRANT_BYTES 1000

PG_FUNCTION_INFO_V1(username_hold);
PG_FUNCTION_INFO_V1(username_release);
PG_FUNCTION_INFO_V1(namecheck_grant);

/* Unpacks how long a hold is to last. */
static Interval *
duration_argument(FunctionCallInfo fcinfo, int argument)
{
	Interval limit = {.day = NC_MAX_HOLD_DAYS};
	bool isnull = PG_ARGISNULL(argument);

	if (isnull ||
		!nc_interval_is_within(PG_GETARG_INTERVAL_P(argument), &limit))
		ereport(
			ERROR,
			(errcode(isnull ? ERRCODE_NULL_VALUE_NOT_ALLOWED :
							  ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("a hold must last longer than zero, and at most %d days",
					NC_MAX_HOLD_DAYS),
			 errhint(
				 "Pass a duration such as '10 minutes'. Holding the name again renews the hold.")));
	return PG_GETARG_INTERVAL_P(argument);
}

/* Finds a namespace in which the user may hold names. */
NcNamespace *
nc_namespace_for_holding(const text *name)
{
	NcNamespace *ns = nc_namespace_for_check(name);

	nc_namespace_require_sources(ns);
	nc_require_may_write(ns);
	if (!OidIsValid(ns->settings->holds.table))
		nc_table_require(NC_HOLDS);
	return ns;
}

/* Searches for an uncommitted hold of the same holder, in the same scope. */
static NcRival
look_for_other_request(void *arg)
{
	const NcCandidate *candidate = arg;
	const NcClaim *first = linitial(candidate->claims);
	ListCell *cell;

	foreach(cell, nc_holds_of(nc_claims_holds(candidate), &candidate->holder))
	{
		const NcHold *hold = lfirst(cell);

		if (hold->kind == NC_HOLD && nc_hold_is_in_scope(hold, &first->held) &&
			TransactionIdIsValid(hold->pending) &&
			hold->expires_at > GetCurrentTimestamp())
			return (NcRival){{NC_HELD}, hold->pending};
	}
	return (NcRival){{NC_AVAILABLE}};
}

/*
 * Marks the claims whose keys the holder has already, in its "earlier" holds.
 */
static void
note_earlier_rows(NcCandidate *candidate, List *earlier)
{
	ListCell *cell;

	foreach(cell, candidate->claims)
	{
		NcClaim *claim = lfirst(cell);

		claim->search.was_held =
			nc_hold_covers(&claim->held, nc_find_hold(earlier, &claim->held));
	}
	candidate->is_granted = nc_claims_are_granted(candidate);
}

/*
 * Holds a name that has passed a check, unless a concurrent rival wins.
 *
 * The new tuples are inserted before the holder's earlier ones are deleted.  So
 * a renewal leaves no gap, and of two concurrent requests by one holder, at
 * least one sees the other.  With "in_turn" we wait for that request and then
 * replace its hold, so that a user who types quickly ends up with one hold.
 */
static NcVerdict
hold(NcCandidate *candidate, TimestampTz until, bool in_turn)
{
	NcHolds *holds = nc_claims_holds(candidate);
	List *rows = nc_claims_store(candidate, NC_HOLD, until);
	List *earlier = nc_other_holds_of(holds, &candidate->holder, rows);
	NcVerdict verdict;
	ListCell *cell;

	if (earlier != NIL)
		note_earlier_rows(candidate, earlier);
	verdict = nc_claims_race(candidate);

	if (verdict.reason != NC_AVAILABLE)
	{
		foreach(cell, rows)
			nc_hold_delete(holds, lfirst(cell));
	}
	else if (earlier != NIL)
	{
		if (in_turn)
			nc_race(look_for_other_request, candidate);
		nc_claims_drop(candidate, &candidate->holder, NC_HOLD, rows);
	}
	nc_holds_sweep(holds);
	return verdict;
}

/* Makes the candidate for username_hold().  The cache must be pinned. */
NcCandidate
nc_claims_of_question(NcNamespace *ns, const NcQuestion *question)
{
	return nc_claims_in_scope(
		ns, question->name, nc_scope_argument(ns, question->scope),
		nc_holder_of_secret(&ns->settings->holds, *question->secret));
}

/* Holds a name that passed a check.  If a rival wins, sets *verdict. */
void
nc_take_hold(NcCandidate candidate, TimestampTz until, bool in_turn,
			 NcVerdict *verdict)
{
	NcVerdict raced;

	if (candidate.claims == NIL)
		return;
	raced = hold(&candidate, until, in_turn);
	if (raced.reason != NC_AVAILABLE)
		*verdict = raced;
}

/* Checks a name in an unsharded namespace, and holds it if it is available. */
static NcVerdict
check_and_hold(const NcQuestion *question, const Interval *duration)
{
	NcVerdict verdict = nc_check(question);
	NcNamespace *ns;

	if (verdict.reason != NC_AVAILABLE)
		return verdict;

	ns = nc_namespace_for_holding(question->ns);
	nc_cache_pin();
	nc_take_hold(nc_claims_of_question(ns, question),
				 nc_time_from_now(duration), true, &verdict);
	nc_cache_unpin();
	return verdict;
}

/* Makes a hold's result row, and counts its final verdict in the statistics. */
static Datum
counted_row(FunctionCallInfo fcinfo, const text *ns, const NcVerdict *verdict)
{
	Datum row = nc_verdict_row(fcinfo, verdict);

	nc_outcomes_count(&nc_namespace_for_check(ns)->outcomes, verdict);
	return row;
}

/* Holds a name.  A null name, namespace or scope gives null, as in a check. */
Datum
username_hold(PG_FUNCTION_ARGS)
{
	Interval *duration = duration_argument(fcinfo, 2);
	NcName secret = nc_secret_argument(fcinfo, 1);
	NcQuestion question;
	NcVerdict verdict;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(3) || PG_ARGISNULL(4))
		PG_RETURN_NULL();
	PreventCommandIfReadOnly("username_hold()");

	question =
		(NcQuestion){NC_GETARG_NAME(0), NC_GETARG_TEXT(3), PG_GETARG_DATUM(4),
					 .secret = &secret, .uncounted = true};
	if (nc_cluster != NULL)
		nc_cluster->lock_for_holds(question.ns);
	if (nc_namespace_for_holding(question.ns)->is_sharded)
		nc_cluster->hold(&question, duration, &verdict);
	else
		verdict = check_and_hold(&question, duration);
	return counted_row(fcinfo, question.ns, &verdict);
}

/* Deletes a holder's hold on a name.  Returns false if it has no such hold. */
static bool
release(NcNamespace *ns, NcName name, Jsonb *scope, NcHolder holder)
{
	const NcHolds *holds = &ns->settings->holds;
	const NcClaim *first;
	NcCandidate candidate;

	if (!nc_row_security_apply(ns->policies, &name, scope))
		elog(ERROR, "cannot release a name in a parallel query");

	candidate = nc_claims_in_scope(ns, name, scope, holder);
	if (candidate.claims == NIL)
		return false;
	first = linitial(candidate.claims);
	return nc_find_hold(nc_holds_of(holds, &holder), &first->held) &&
		   nc_claims_drop(&candidate, &holder, NC_HOLD, NIL) > 0;
}

Datum
username_release(PG_FUNCTION_ARGS)
{
	NcName secret = nc_secret_argument(fcinfo, 1);
	bool released = false;
	bool again;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(2) || PG_ARGISNULL(3))
		PG_RETURN_NULL();
	PreventCommandIfReadOnly("username_release()");

	if (nc_cluster != NULL)
		nc_cluster->lock_for_holds(NC_GETARG_TEXT(2));

	/* This fails if the shard's connection has a hold that we could not end. */
	if (nc_namespace_for_holding(NC_GETARG_TEXT(2))->is_sharded)
		nc_check(&(NcQuestion){NC_GETARG_NAME(0), NC_GETARG_TEXT(2),
							   PG_GETARG_DATUM(3), .uncounted = true});

	do
	{
		NcNamespace *ns = nc_namespace_for_holding(NC_GETARG_TEXT(2));
		NcHolder holder = nc_holder_of_secret(&ns->settings->holds, secret);

		nc_cache_pin();
		released |= release(ns, NC_GETARG_NAME(0),
							nc_scope_argument(ns, PG_GETARG_DATUM(3)), holder);
		again = nc_holds_were_rekeyed(ns, &holder);
		nc_cache_unpin();
	} while (again);
	if (nc_cluster != NULL)
		nc_cluster->copy_holds(NC_GETARG_TEXT(2));
	PG_RETURN_BOOL(released);
}

static NcName
name_argument(FunctionCallInfo fcinfo)
{
	NcName name = nc_trim(nc_name_of_text(PG_GETARG_TEXT_PP(0)));

	if (name.length == 0 || name.length > MAX_GRANT_BYTES)
		ereport(
			ERROR,
			(errcode(name.length == 0 ? ERRCODE_INVALID_PARAMETER_VALUE :
										ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
			 errmsg("a granted name must have between 1 and %d bytes",
					MAX_GRANT_BYTES),
			 errhint("Pass a name, in which * stands for any characters.")));
	return name;
}

/* Grants a name by its keys, which also keeps it from everyone else. */
static void
grant_name(NcNamespace *ns, NcName name, Jsonb *scope, NcHolder holder,
		   TimestampTz expires_at)
{
	NcCandidate candidate = nc_claims_in_scope(ns, name, scope, holder);

	if (candidate.claims == NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("no index in namespace \"%s\" would have this name",
					NameStr(ns->name)),
			 errhint(
				 "See that it fits the column, and that no part of the scope is null.")));

	nc_claims_drop(&candidate, &holder, NC_GRANT, NIL);
	if (expires_at > GetCurrentTimestamp())
		nc_claims_store(&candidate, NC_GRANT, expires_at);
}

/* Grants the names that a wildcard matches, in each source's scope. */
static void
grant_wildcard(NcNamespace *ns, NcName wildcard, Jsonb *scope, NcHolder holder,
			   TimestampTz expires_at)
{
	NcHolds *holds = &ns->settings->holds;
	NcName folded = nc_case_fold(wildcard);
	ListCell *cell;

	nc_holds_follow_keys(ns);
	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);
		NcHold grant = {NC_GRANT,
						.holder = holder,
						.expires_at = expires_at,
						.pattern = pnstrdup(folded.bytes, folded.length),
						.name = folded,
						.scope_values = scope,
						.layout = ns->layout};
		NcHeldName held;

		nc_source_require_hold_key(source);
		held = nc_held_wildcard(holds, source, folded, scope);
		grant.key = held.key;
		grant.scope = held.scope;
		nc_holds_drop(holds, &holder, NC_GRANT, &held, NIL);
		if (held.has_key && expires_at > GetCurrentTimestamp())
			nc_hold_insert(holds, &grant);
	}
}

/*
 * Grants a name.  This replaces an earlier grant, so a past expiry revokes it.
 */
Datum
namecheck_grant(PG_FUNCTION_ARGS)
{
	NcName secret = nc_secret_argument(fcinfo, 1);
	TimestampTz expires_at =
		PG_ARGISNULL(4) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(4);
	NameData ns_name;
	NcName name;
	bool again;

	nc_require_arguments(fcinfo, 0, 3, "name, namespace and scope");
	PreventCommandIfReadOnly("namecheck_grant()");
	name = name_argument(fcinfo);
	ns_name = nc_namespace_name(PG_GETARG_TEXT_PP(2));
	nc_begin_granting(PG_GETARG_TEXT_PP(2));
	if (nc_cluster != NULL)
		nc_cluster->lock_for_holds(PG_GETARG_TEXT_PP(2));

	do
	{
		NcNamespace *ns = nc_namespace_get(&ns_name);
		NcHolder holder = nc_holder_of_secret(&ns->settings->holds, secret);

		nc_namespace_require_sources(ns);
		nc_cache_pin();
		(nc_has_wildcard(name) ? grant_wildcard : grant_name)(
			ns, name, nc_scope_argument(ns, PG_GETARG_DATUM(3)), holder,
			expires_at);
		again = nc_holds_were_rekeyed(ns, &holder);
		nc_cache_unpin();
	} while (again);
	if (nc_cluster != NULL)
		nc_cluster->copy_holds(PG_GETARG_TEXT_PP(2));
	PG_RETURN_VOID();
}
