/*
 * grant.c
 *		namecheck_grant().
 */
#include "postgres.h"

#include "holds/holds.h"

/* As for a reservation. */
#define MAX_GRANT_BYTES 1000

PG_FUNCTION_INFO_V1(namecheck_grant);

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

/* A second grant of a name replaces the first, so a past expiry revokes it. */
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
