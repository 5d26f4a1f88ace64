/*
 * hold.c
 *		username_hold(), username_release(), namecheck_grant() and
 *		namecheck_release().
 */
#include "postgres.h"

#include "check/check.h"

/* As for a reservation. */
#define MAX_GRANT_BYTES 1000

PG_FUNCTION_INFO_V1(username_hold);
PG_FUNCTION_INFO_V1(username_release);
PG_FUNCTION_INFO_V1(namecheck_grant);
PG_FUNCTION_INFO_V1(namecheck_release);

/* The transaction in which this backend last took a hold on a Citus table. */
static TransactionId last_sharded_hold;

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

/*
 * Checks privileges before locking, so that a role without them blocks nobody.
 */
static void
begin_holding(const text *ns)
{
	if (nc_cluster == NULL)
		return;
	nc_namespace_for_holding(ns);
	nc_cluster->lock_for_holds(ns);
}

/* Searches for an uncommitted hold of the same holder, in the same scope. */
static NcRival
look_for_other_request(void *candidate)
{
	return nc_pending_among(nc_claims_holder_has(candidate, NIL));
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
	List *rows;
	List *earlier;
	NcVerdict verdict;

	/* First, while the filter can still rule out a grant of the name. */
	candidate->is_granted = nc_claims_are_granted(candidate);
	rows = nc_claims_store(
		candidate,
		(NcHold){NC_HOLD, .holder = candidate->holder, .expires_at = until});
	earlier = nc_claims_holder_has(candidate, rows);
	note_earlier_rows(candidate, earlier);
	verdict = nc_claims_race(candidate);

	if (verdict.reason != NC_AVAILABLE)
		nc_holds_drop(holds, rows);
	else if (earlier != NIL)
	{
		if (in_turn)
			nc_race(look_for_other_request, candidate);
		nc_holds_drop(holds, nc_claims_holder_has(candidate, rows));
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
	begin_holding(question.ns);
	if (nc_namespace_for_holding(question.ns)->is_sharded)
	{
		last_sharded_hold = GetTopTransactionId();
		nc_cluster->hold(&question, duration, &verdict);
	}
	else
		verdict = check_and_hold(&question, duration);
	return counted_row(fcinfo, question.ns, &verdict);
}

/* The arguments of username_release() or namecheck_grant(). */
typedef struct Request
{
	NcName name;
	NcName secret;
	Datum scope;
} Request;

/* Makes a request's candidate.  The cache must be pinned. */
static NcCandidate
claims_of(NcNamespace *ns, const Request *request)
{
	return nc_claims_of_question(ns, &(NcQuestion){request->name,
												   .scope = request->scope,
												   .secret = &request->secret});
}

/*
 * On Citus, raises an error if the transaction's connection to the name's shard
 * has a hold that we could not end.
 */
static void
require_shard_sees_changes(const text *ns, NcName name, Datum scope)
{
	NameData padded = nc_namespace_name(ns);

	if (nc_namespace_latest(&padded)->is_sharded)
		nc_check(&(NcQuestion){name, ns, scope, .uncounted = true});
}

/* Lists the rows of a holder's hold, if that is on the request's name. */
static List *
find_hold(NcNamespace *ns, void *request)
{
	NcCandidate candidate = claims_of(ns, request);
	List *rows = nc_claims_holder_has(&candidate, NIL);
	ListCell *cell;

	foreach(cell, rows)
	{
		const NcHold *hold = lfirst(cell);

		if (hold->expires_at > GetCurrentTimestamp() &&
			nc_hold_is_on(hold,
						  &((NcClaim *) linitial(candidate.claims))->held))
			return rows;
	}
	return NIL;
}

/*
 * Ends a holder's hold.  On Citus this waits for nobody, as the transaction's
 * own connection to the shard may have the row.
 */
Datum
username_release(PG_FUNCTION_ARGS)
{
	Request request = {.secret = nc_secret_argument(fcinfo, 1),
					   .scope = PG_GETARG_DATUM(3)};
	NameData name;
	NcNamespace *ns;
	bool released;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(2) || PG_ARGISNULL(3))
		PG_RETURN_NULL();
	PreventCommandIfReadOnly("username_release()");
	request.name = NC_GETARG_NAME(0);
	begin_holding(NC_GETARG_TEXT(2));

	require_shard_sees_changes(NC_GETARG_TEXT(2), request.name, request.scope);

	ns = nc_namespace_for_holding(NC_GETARG_TEXT(2));
	name = ns->name;
	nc_cache_pin();
	if (!nc_row_security_apply(ns->policies, &request.name,
							   nc_scope_argument(ns, request.scope)))
		elog(ERROR, "cannot release a name in a parallel query");
	released =
		ns->is_sharded ?
			nc_holds_drop(&ns->settings->holds, find_hold(ns, &request)) > 0 :
			nc_revoke_holds(&name, find_hold, &request) != NIL;
	nc_cache_unpin();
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

/* Begins a grant or a release, and returns the namespace's name. */
static NameData
begin_granting(const text *ns, const char *function)
{
	PreventCommandIfReadOnly(function);
	nc_begin_granting(ns);
	nc_table_require(NC_HOLDS);
	if (nc_cluster != NULL)
		nc_cluster->lock_for_holds(ns);
	return nc_namespace_name(ns);
}

/* Makes the candidate for a grant of a name or a wildcard. */
static NcCandidate
granted_claims(NcNamespace *ns, const Request *request)
{
	if (!nc_has_wildcard(request->name))
		return claims_of(ns, request);
	return nc_claims_of_wildcard(
		ns, request->name, nc_scope_argument(ns, request->scope),
		nc_holder_of_secret(&ns->settings->holds, request->secret));
}

/* Lists the rows of the holder's earlier grant. */
static List *
find_grant(NcNamespace *ns, void *request)
{
	NcCandidate candidate = granted_claims(ns, request);

	return nc_claims_rows(&candidate, true);
}

/* Stores a grant.  That of one name also keeps it from everyone else. */
static void
grant(NcNamespace *ns, const Request *request, TimestampTz expires_at)
{
	NcCandidate candidate = granted_claims(ns, request);
	NcHold model = {NC_GRANT, .holder = candidate.holder,
					.expires_at = expires_at};

	if (nc_has_wildcard(request->name))
		model.pattern = pnstrdup(candidate.name.bytes, candidate.name.length);
	else if (candidate.claims == NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("no index in namespace \"%s\" would have this name",
					NameStr(ns->name)),
			 errhint(
				 "See that it fits the column, and that no part of the scope is null.")));
	nc_claims_store(&candidate, model);
}

/*
 * Grants a name.  This replaces an earlier grant, so a past expiry revokes it.
 */
Datum
namecheck_grant(PG_FUNCTION_ARGS)
{
	Request request = {.secret = nc_secret_argument(fcinfo, 1),
					   .scope = PG_GETARG_DATUM(3)};
	TimestampTz expires_at =
		PG_ARGISNULL(4) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(4);
	NameData name;

	nc_require_arguments(fcinfo, 0, 3, "name, namespace and scope");
	request.name = name_argument(fcinfo);
	name = begin_granting(PG_GETARG_TEXT_PP(2), "namecheck_grant()");
	nc_revoke_holds(&name, find_grant, &request);
	if (expires_at > GetCurrentTimestamp())
	{
		NcNamespace *ns = nc_namespace_latest(&name);

		nc_cache_pin();
		grant(ns, &request, expires_at);
		nc_cache_unpin();
	}
	if (nc_cluster != NULL)
		nc_cluster->copy_holds(PG_GETARG_TEXT_PP(2));
	PG_RETURN_VOID();
}

/*
 * Ends all that keeps a name.  A null scope is an empty one, and a name that
 * has nothing on it is tried again without the spaces that pasting it may have
 * added.
 */
Datum
namecheck_release(PG_FUNCTION_ARGS)
{
	Datum scope = PG_ARGISNULL(2) ? nc_jsonb_datum("{}") : PG_GETARG_DATUM(2);
	NameData ns;
	NcName name;
	int64 ended;

	nc_require_arguments(fcinfo, 0, 1, "name and namespace");
	name = nc_name_of_text(PG_GETARG_TEXT_PP(0));
	ns = begin_granting(PG_GETARG_TEXT_PP(1), "namecheck_release()");
	if (last_sharded_hold == GetTopTransactionId())
		require_shard_sees_changes(PG_GETARG_TEXT_PP(1), name, scope);
	ended = nc_release_name(&ns, name, scope);
	if (ended == 0 && nc_trim(name).length < name.length)
		ended = nc_release_name(&ns, nc_trim(name), scope);
	if (nc_cluster != NULL)
		nc_cluster->copy_holds(PG_GETARG_TEXT_PP(1));
	PG_RETURN_INT64(ended);
}
