/*
 * hold.c
 *		username_hold(), username_release(), namecheck_grant() and
 *		namecheck_release().
 */
#include "postgres.h"

#include "check/check.h"

/* The same limit as for a reservation. */
#define MAX_GRANT_BYTES 1000

PG_FUNCTION_INFO_V1(username_hold);
PG_FUNCTION_INFO_V1(username_release);
PG_FUNCTION_INFO_V1(namecheck_grant);
PG_FUNCTION_INFO_V1(namecheck_release);

/* The transaction in which this backend last took a hold on a Citus table. */
static TransactionId last_sharded_hold;

/* Unpacks a hold's duration, and raises an error if it is out of range. */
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

/*
 * Finds a namespace, and raises an error unless the user may hold names in it.
 */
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
 * On Citus, takes the locks for a change of holds.  Privileges are checked
 * first, so that a role without them blocks nobody.
 */
static void
begin_holding(const text *ns)
{
	if (nc_cluster == NULL)
		return;
	nc_namespace_for_holding(ns);
	nc_cluster->lock_for_holds(ns);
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

/* Holds a name.  A null name, namespace or scope gives null, as in a check. */
Datum
username_hold(PG_FUNCTION_ARGS)
{
	Interval *duration = duration_argument(fcinfo, 2);
	NcName secret = nc_secret_argument(fcinfo, 1);
	NcQuestion question;
	NcVerdict verdict;
	Datum row;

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

	/*
	 * Form the result before the next lookup refreshes the cache, which could
	 * free memory that the verdict points to.
	 */
	row = nc_verdict_row(fcinfo, &verdict);
	nc_outcomes_count(&nc_namespace_for_check(question.ns)->outcomes, &verdict);
	return row;
}

/*
 * On Citus, raises an error if this transaction has taken a hold through its
 * connection to the name's shard, since this backend could not end that
 * uncommitted hold.  We simply check the name, which raises the error for us.
 */
static void
require_shard_sees_changes(const NcQuestion *question)
{
	NameData ns = nc_namespace_name(question->ns);

	if (nc_namespace_latest(&ns)->is_sharded)
		nc_check(&(NcQuestion){question->name, question->ns, question->scope,
							   .uncounted = true});
}

/* Lists the tuples of the holder's hold, if it is on the question's name. */
static List *
find_hold(NcNamespace *ns, void *question)
{
	NcCandidate candidate = nc_claims_of_question(ns, question);
	List *tuples = nc_claims_holder_has(&candidate, NIL);
	ListCell *cell;

	foreach(cell, tuples)
	{
		const NcClaim *first = linitial(candidate.claims);

		if (!nc_hold_has_expired(lfirst(cell)) &&
			nc_hold_is_on(lfirst(cell), &first->held))
			return tuples;
	}
	return NIL;
}

/*
 * Ends a holder's hold.  On Citus this waits for nobody, because a pending
 * tuple may belong to the transaction's own connection to the shard.
 */
Datum
username_release(PG_FUNCTION_ARGS)
{
	NcName secret = nc_secret_argument(fcinfo, 1);
	NcQuestion question;
	NcNamespace *ns;
	bool released;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(2) || PG_ARGISNULL(3))
		PG_RETURN_NULL();
	PreventCommandIfReadOnly("username_release()");

	question = (NcQuestion){NC_GETARG_NAME(0), NC_GETARG_TEXT(2),
							PG_GETARG_DATUM(3), .secret = &secret};
	begin_holding(question.ns);
	require_shard_sees_changes(&question);

	ns = nc_namespace_for_holding(question.ns);
	nc_cache_pin();
	if (!nc_row_security_apply(ns->policies, &question.name,
							   nc_scope_argument(ns, question.scope)))
		elog(ERROR, "cannot release a name in a parallel query");
	released =
		ns->is_sharded ?
			nc_holds_drop(&ns->settings->holds, find_hold(ns, &question)) > 0 :
			nc_revoke_holds(&ns->name, find_hold, &question) != NIL;
	nc_cache_unpin();
	if (nc_cluster != NULL)
		nc_cluster->copy_holds(question.ns);
	PG_RETURN_BOOL(released);
}

/* Unpacks and trims the name or wildcard to be granted. */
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

/*
 * Checks privileges and takes locks for namecheck_grant() or
 * namecheck_release().  Returns the namespace's name.
 */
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
granted_claims(NcNamespace *ns, const NcQuestion *question)
{
	return nc_has_wildcard(question->name) ?
			   nc_claims_of_wildcard(ns, question) :
			   nc_claims_of_question(ns, question);
}

/* Lists the tuples of the holder's earlier grant of the same name. */
static List *
find_grant(NcNamespace *ns, void *question)
{
	NcCandidate candidate = granted_claims(ns, question);

	return nc_claims_tuples(&candidate, true);
}

/* Stores a grant. A grant of one name also keeps that name from others. */
static void
grant(NcNamespace *ns, const NcQuestion *question, TimestampTz expires_at)
{
	NcCandidate candidate = granted_claims(ns, question);
	NcHold model = {NC_GRANT, .holder = candidate.holder,
					.expires_at = expires_at};

	if (nc_has_wildcard(question->name))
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
 * Grants a name, replacing the holder's earlier grant of it.  An expiry in the
 * past therefore just revokes the earlier grant.
 */
Datum
namecheck_grant(PG_FUNCTION_ARGS)
{
	NcName secret = nc_secret_argument(fcinfo, 1);
	NcQuestion question = {.scope = PG_GETARG_DATUM(3), .secret = &secret};
	TimestampTz expires_at =
		PG_ARGISNULL(4) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(4);
	NameData name;

	nc_require_arguments(fcinfo, 0, 3, "name, namespace and scope");
	question.name = name_argument(fcinfo);
	name = begin_granting(PG_GETARG_TEXT_PP(2), "namecheck_grant()");
	nc_revoke_holds(&name, find_grant, &question);
	if (expires_at > GetCurrentTimestamp())
	{
		NcNamespace *ns = nc_namespace_latest(&name);

		nc_cache_pin();
		grant(ns, &question, expires_at);
		nc_cache_unpin();
	}
	if (nc_cluster != NULL)
		nc_cluster->copy_holds(PG_GETARG_TEXT_PP(2));
	PG_RETURN_VOID();
}

/*
 * Ends every hold, cool-down and grant on a name.  A null scope counts as an
 * empty one.  If nothing is found, we try again without surrounding spaces,
 * which a pasted name often has.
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
		require_shard_sees_changes(
			&(NcQuestion){name, PG_GETARG_TEXT_PP(1), scope});
	ended = nc_release_name(&ns, name, scope);
	if (ended == 0 && nc_trim(name).length < name.length)
		ended = nc_release_name(&ns, nc_trim(name), scope);
	if (nc_cluster != NULL)
		nc_cluster->copy_holds(PG_GETARG_TEXT_PP(1));
	PG_RETURN_INT64(ended);
}
