/*
 * claims.c
 *		One person's wish for one name, as each source of a namespace sees it.
 *
 * A hold, a grant and a write all start here, so they agree on which keys a
 * name has, and on who else could have them.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "policy/claims.h"
#include "policy/rival_rows.h"
#include "policy/scope.h"
#include "watch/taken.h"

/* Adds the name's key in one source, if it has one there. */
void
nc_claims_add(NcClaims *claims, NcSource *source, List *scope_row,
			  NcRivalRows rivals)
{
	List *row = nc_row_with_name(scope_row, source, claims->name);
	NcClaim *claim;
	NcValues inputs;
	uint64 known;

	if (row == NIL || source->hold_key == NULL)
		return;

	known = nc_row_inputs(row, source->hold_key, &inputs);
	claim = palloc(sizeof(NcClaim));
	*claim = (NcClaim){source, scope_row,
					   nc_held_name_of_inputs(&claims->settings->holds, source,
											  &inputs, known),
					   rivals};
	if (claim->held.has_key)
		claims->list = lappend(claims->list, claim);
}

/* Makes the claims for a function's arguments, in every source. */
NcClaims
nc_claims_in_scope(NcNamespace *ns, NcName name, Jsonb *scope, NcHolder holder)
{
	NcClaims claims = {ns->settings, name, {holder}};
	ListCell *cell;

	nc_namespace_require_sources(ns);
	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcSource *source = lfirst(cell);

		nc_source_require_hold_key(source);
		nc_claims_add(&claims, source, nc_scope_row(source, scope),
					  NC_ALL_ROWS);
	}
	return claims;
}

bool
nc_claims_are_granted(const NcClaims *claims)
{
	ListCell *cell;

	foreach(cell, claims->list)
	{
		const NcClaim *claim = lfirst(cell);

		if (!claim->held.of_skeleton &&
			nc_has_grant(&claims->settings->holds, &claims->claimant.holder,
						 &claim->held, claims->name))
			return true;
	}
	return false;
}

static NcRival
rival_hold(NcClaims *claims, const NcClaim *claim)
{
	NcHolds *holds = &claims->settings->holds;

	if (claims->has_hold || !nc_settings_use_holds(claims->settings) ||
		!nc_holds_maybe_have(holds, claim->held.key))
		return (NcRival){{NC_AVAILABLE}};
	return nc_rival_hold(holds, &claim->held, &claims->claimant, true);
}

/*
 * A hold can become a row at any moment, and a row a cool-down.  We look in
 * that order, so that neither slips between two looks.
 */
static NcRival
rival_in_source(NcClaims *claims, const NcClaim *claim)
{
	NcRival rival = rival_hold(claims, claim);

	if (nc_rival_found(&rival) || claim->rivals == NC_NO_ROWS ||
		(claim->held.of_skeleton && claims->claimant.is_granted))
		return rival;

	rival = nc_rival_row(claim->source, claims->name, claim->scope_row,
						 claim->rivals == NC_OTHER_ROWS, claims->has_hold);
	if (nc_rival_found(&rival) || claims->settings->options.cooldown == NULL)
		return rival;
	return rival_hold(claims, claim);
}

/* There is no need to wait for one rival if another has won already. */
static NcRival
look_for_rival(void *arg)
{
	NcClaims *claims = arg;
	NcRival pending = {{NC_AVAILABLE}};
	ListCell *cell;

	foreach(cell, claims->list)
	{
		NcRival rival = rival_in_source(claims, lfirst(cell));

		if (nc_rival_found(&rival) && !TransactionIdIsValid(rival.pending))
			return rival;
		if (!nc_rival_found(&pending))
			pending = rival;
	}
	return pending;
}

/*
 * Settles claims that a row or a hold of ours has made visible.
 *
 * Whoever has a hold has won before, so a claim that is not committed is a
 * latecomer's, and will lose.  But a row can get past a hold, if it is the same
 * holder's or was not enforced, and that one still counts.
 */
NcVerdict
nc_claims_race(NcClaims *claims)
{
	return nc_race(look_for_rival, claims);
}

/* Looks for a hold of the claimant's that another transaction is changing. */
static NcRival
look_for_renewal(void *arg)
{
	const NcClaims *claims = arg;
	const NcClaim *first = linitial(claims->list);
	ListCell *cell;

	foreach(cell,
			nc_holds_of(&claims->settings->holds, &claims->claimant.holder))
	{
		const NcHold *hold = lfirst(cell);

		if (hold->kind == NC_HOLD && hold->key == first->held.key &&
			TransactionIdIsValid(hold->pending) &&
			hold->expires_at > GetCurrentTimestamp())
			return (NcRival){{NC_HELD}, hold->pending};
	}
	return (NcRival){{NC_AVAILABLE}};
}

/*
 * Waits until the claimant's own hold on the name is settled.  False if there
 * can be none to use.  A write that went ahead without it could lose to a
 * latecomer, or win and leave the hold to be used again.
 */
bool
nc_claims_await_renewal(NcClaims *claims)
{
	return claims->claimant.holder.is_somebody &&
		   nc_race(look_for_renewal, claims).reason == NC_AVAILABLE;
}

static bool
has_key(List *holds, uint64 key)
{
	ListCell *cell;

	foreach(cell, holds)
	{
		if (((NcHold *) lfirst(cell))->key == key)
			return true;
	}
	return false;
}

/* Keeps each of the keys for the claimant's holder.  Returns the new NcHolds.
 */
List *
nc_claims_store(const NcClaims *claims, NcHoldKind kind, TimestampTz expires_at)
{
	NcHolds *holds = &claims->settings->holds;
	List *stored = NIL;
	ListCell *cell;

	foreach(cell, claims->list)
	{
		const NcHeldName *held = &((NcClaim *) lfirst(cell))->held;
		NcHold *hold;

		if (has_key(stored, held->key))
			continue;
		hold = palloc(sizeof(NcHold));
		*hold = (NcHold){kind, held->key, held->scope, claims->claimant.holder,
						 expires_at};
		nc_hold_insert(holds, hold);
		stored = lappend(stored, hold);
	}
	return stored;
}

/* Calls nc_holds_drop() for each claim. */
int
nc_claims_drop(const NcClaims *claims, const NcHolder *holder, NcHoldKind kind,
			   List *kept)
{
	int dropped = 0;
	ListCell *cell;

	foreach(cell, claims->list)
		dropped += nc_holds_drop(&claims->settings->holds, holder, kind,
								 &((NcClaim *) lfirst(cell))->held, kept);
	return dropped;
}
