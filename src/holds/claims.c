/*
 * claims.c
 *		One person's wish for one name, as each source of a namespace sees it.
 *
 * A hold, a grant and a write all start here, so they agree on which keys a
 * name has, and on who else could have them.
 */
#include "postgres.h"

#include "holds/holds.h"

/* Adds the name's key in one source, if it has one there. */
void
nc_claims_add(NcClaims *claims, NcRowSearch search)
{
	NcSource *source = search.source;
	List *row = nc_row_with_name(search.scope_row, source, claims->name);
	const NcHolds *holds = nc_claims_holds(claims);
	NcClaim claim = {.search = search};
	NcValues inputs;

	if (row == NIL || source->hold_key == NULL)
		return;

	if (search.in_any_scope)
		claim.held = nc_held_name_in_any_scope(holds, source, claims->name);
	else
	{
		uint64 known = nc_row_inputs(row, source->hold_key, &inputs);

		claim.held = nc_held_name_of_inputs(holds, source, &inputs, known);
	}

	/* An expression that mixes the name with the scope has no key alone. */
	if (search.in_any_scope && !claim.held.has_key)
		claim.held.key = nc_hash(claims->name.bytes, claims->name.length);
	if (search.in_any_scope || claim.held.has_key)
		claims->list = lappend(
			claims->list, memcpy(palloc(sizeof(claim)), &claim, sizeof(claim)));
}

/* Makes the claims for a function's arguments, in every source. */
NcClaims
nc_claims_in_scope(NcNamespace *ns, NcName name, Jsonb *scope, NcHolder holder)
{
	NcClaims claims = {ns, name, {holder}, scope};
	ListCell *cell;

	nc_namespace_require_sources(ns);
	nc_holds_follow_keys(ns);
	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcSource *source = lfirst(cell);

		nc_source_require_hold_key(source);
		nc_claims_add(
			&claims,
			(NcRowSearch){source, nc_scope_row(source, scope), NC_ALL_ROWS});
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
			nc_has_grant(nc_claims_holds(claims), &claims->claimant.holder,
						 &claim->held, claims->name))
			return true;
	}
	return false;
}

static NcRival
rival_hold(NcClaims *claims, const NcClaim *claim)
{
	NcHolds *holds = nc_claims_holds(claims);

	if (claim->search.was_held || claim->search.in_any_scope ||
		!nc_settings_use_holds(claims->ns->settings) ||
		!nc_may_be_held(holds, &claim->held))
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

	if (nc_rival_found(&rival) || claim->search.rivals == NC_NO_ROWS ||
		(claim->held.of_skeleton && claims->claimant.is_granted))
		return rival;

	rival = nc_rival_row(&claim->search, claims->name);
	if (nc_rival_found(&rival) ||
		claims->ns->settings->options.cooldown == NULL)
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

	foreach(row, nc_holds_of(nc_claims_holds(claims), &claims->claimant.holder))
	{
		const NcHold *hold = lfirst(row);

		if (hold->kind != NC_HOLD || !TransactionIdIsValid(hold->pending) ||
			hold->expires_at <= GetCurrentTimestamp())
			continue;
		foreach(cell, claims->list)
		{
			const NcClaim *claim = lfirst(cell);

			if (!claim->search.was_held && nc_hold_is_on(hold, &claim->held))
				return (NcRival){{NC_HELD}, hold->pending};
		}
	}
	return (NcRival){{NC_AVAILABLE}};
}

/*
 * Deletes what holds the claimant has on the keys, and adds them to *used.
 * Returns true if each key has had one.
 */
static bool
use_holds_now(NcClaims *claims, List **used)
{
	const NcHolds *holds = nc_claims_holds(claims);
	List *rows = nc_holds_of(holds, &claims->claimant.holder);
	bool had_all = true;
	ListCell *cell;

	foreach(cell, claims->list)
	{
		NcClaim *claim = lfirst(cell);
		NcHold *hold = nc_find_hold(rows, &claim->held);

		/* Sources that compare alike share one row. */
		if (hold != NULL && nc_find_hold(*used, &claim->held) == NULL &&
			nc_hold_delete(holds, hold))
			*used = lappend(*used, hold);
		claim->search.was_held = nc_find_hold(*used, &claim->held) != NULL;
		had_all =
			had_all && (claim->search.was_held || claim->search.in_any_scope);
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

	if (own->search.was_held)
		nc_claims_drop(claims, &claims->claimant.holder, NC_HOLD, NIL);
	else
	{
		foreach(cell, used)
			nc_hold_insert(nc_claims_holds(claims), lfirst(cell));
	}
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
 * Tells all sessions if the keys changed while we computed ours.  One that has
 * derived the stale rows' keys already would otherwise miss these.
 */
static void
announce_if_stale(const NcNamespace *ns)
{
	nc_cache_refresh();
	if (unlikely(ns->version != nc_cache_version) &&
		nc_namespace_get(&ns->name)->layout != ns->layout)
		nc_change_send_now(nc_name_of_string(NameStr(ns->name)),
						   NC_SETTINGS_CHANGED);
}

/* Stores a row like the model for each key.  Returns the new NcHold rows. */
List *
nc_claims_store_as(const NcClaims *claims, NcHold model)
{
	List *stored = NIL;
	ListCell *cell;

	model.name = claims->name;
	model.scope_values = claims->scope;
	model.layout = claims->ns->layout;
	foreach(cell, claims->list)
	{
		const NcClaim *claim = lfirst(cell);
		NcHold *hold;

		if (claim->search.in_any_scope || has_key(stored, claim->held.key))
			continue;
		hold = memcpy(palloc(sizeof(NcHold)), &model, sizeof(NcHold));
		hold->key = claim->held.key;
		hold->scope = claim->held.scope;
		nc_hold_insert(nc_claims_holds(claims), hold);
		stored = lappend(stored, hold);
	}
	announce_if_stale(claims->ns);
	return stored;
}

/* Keeps each key for the claimant's holder. */
List *
nc_claims_store(const NcClaims *claims, NcHoldKind kind, TimestampTz expires_at)
{
	return nc_claims_store_as(claims,
							  (NcHold){kind, .holder = claims->claimant.holder,
									   .expires_at = expires_at});
}

/* Calls nc_holds_drop() for each claim. */
int
nc_claims_drop(const NcClaims *claims, const NcHolder *holder, NcHoldKind kind,
			   List *kept)
{
	int dropped = 0;
	ListCell *cell;

	foreach(cell, claims->list)
	{
		const NcClaim *claim = lfirst(cell);

		if (!claim->search.in_any_scope)
			dropped += nc_holds_drop(nc_claims_holds(claims), holder, kind,
									 &claim->held, kept);
	}
	return dropped;
}
