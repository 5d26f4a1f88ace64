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

	if (claim->was_held || !nc_settings_use_holds(claims->settings) ||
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
						 claim->rivals == NC_OTHER_ROWS, claim->was_held);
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
 * Whoever held a key has won it before, so another claim to it that is not
 * committed is a latecomer's, and will lose.  But a committed row still counts,
 * as a write that is not enforced gets past a hold.  This goes key by key: two
 * spellings of one name can have different skeletons.
 */
NcVerdict
nc_claims_race(NcClaims *claims)
{
	return nc_race(look_for_rival, claims);
}

/* Looks for an unused hold of ours that another transaction is changing. */
static NcRival
look_for_renewal(void *arg)
{
	const NcClaims *claims = arg;
	ListCell *row;
	ListCell *cell;

	foreach(row,
			nc_holds_of(&claims->settings->holds, &claims->claimant.holder))
	{
		const NcHold *hold = lfirst(row);

		if (hold->kind != NC_HOLD || !TransactionIdIsValid(hold->pending) ||
			hold->expires_at <= GetCurrentTimestamp())
			continue;
		foreach(cell, claims->list)
		{
			const NcClaim *claim = lfirst(cell);

			if (!claim->was_held && claim->held.key == hold->key)
				return (NcRival){{NC_HELD}, hold->pending};
		}
	}
	return (NcRival){{NC_AVAILABLE}};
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

/*
 * Deletes what holds the claimant has on the keys, and adds them to *used.
 * Returns true if each key has had one.
 */
static bool
use_holds_now(NcClaims *claims, List **used)
{
	const NcHolds *holds = &claims->settings->holds;
	List *rows = nc_holds_of(holds, &claims->claimant.holder);
	bool had_all = true;
	ListCell *cell;

	foreach(cell, claims->list)
	{
		NcClaim *claim = lfirst(cell);
		NcHold *hold = nc_hold_on_key(rows, claim->held.key);

		/* Sources that compare alike share one row. */
		if (hold != NULL && !has_key(*used, hold->key) &&
			nc_hold_delete(holds, hold))
			*used = lappend(*used, hold);
		claim->was_held = has_key(*used, claim->held.key);
		had_all = had_all && claim->was_held;
	}
	return had_all;
}

/*
 * Uses up the claimant's hold on the name of a row that it has written.  A hold
 * on a look-alike stays, but its row for the skeleton is deleted and put back.
 * Only one transaction can do that at a time, so two writes by one holder
 * cannot both get ahead of the race.
 *
 * We wait for a hold that is being renewed.  A write that went ahead without it
 * could lose to a latecomer, or win and leave the hold to be used again.
 */
void
nc_claims_use_holds(NcClaims *claims)
{
	const NcClaim *own = linitial(claims->list);
	List *used = NIL;
	ListCell *cell;

	if (!claims->claimant.holder.is_somebody)
		return;

	if (!use_holds_now(claims, &used) &&
		nc_race(look_for_renewal, claims).reason == NC_AVAILABLE)
		use_holds_now(claims, &used);

	if (own->was_held)
		nc_claims_drop(claims, &claims->claimant.holder, NC_HOLD, NIL);
	else
	{
		foreach(cell, used)
			nc_hold_insert(&claims->settings->holds, lfirst(cell));
	}
}

/* Keeps each key for the claimant's holder.  Returns the new NcHold rows. */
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
