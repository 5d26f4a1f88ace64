/*
 * take.c
 *		Racing for a candidate's claims, and storing or using up its holds.
 *
 * race.c explains the protocol.  This file supplies the search for rivals, and
 * the changes to namecheck_hold that come before and after it.
 */
#include "postgres.h"

#include "holds/holds.h"

/* True if the candidate's holder has a grant for the name in some source. */
bool
nc_claims_are_granted(const NcCandidate *candidate)
{
	ListCell *cell;

	foreach(cell, candidate->claims)
	{
		const NcClaim *claim = lfirst(cell);

		if (!claim->held.of_skeleton && claim->search.other_key == NULL &&
			nc_has_grant(nc_claims_holds(candidate), &candidate->holder,
						 &claim->held, candidate->name))
			return true;
	}
	return false;
}

/*
 * True if we must search namecheck_hold for rivals to a claim.  We need not if
 * our holder already held the key, or if the filter proves that no tuple has
 * the key.
 */
static bool
may_lose_to_hold(const NcCandidate *candidate, const NcClaim *claim)
{
	return !claim->search.was_held && !claim->search.in_any_scope &&
		   nc_settings_use_holds(candidate->ns->settings) &&
		   nc_may_be_held(nc_claims_holds(candidate), &claim->held);
}

/*
 * Searches for a hold or a row that conflicts with one claim.
 *
 * Another transaction's commit can turn a hold into a row, or a row into a
 * cool-down, at any moment.  So we search the holds, then the rows, and then
 * the holds again, which ensures that we see the rival in one of its forms.
 * The last search is skipped if no transaction has ended since the first.
 */
static NcRival
find_rival(const NcCandidate *candidate, const NcClaim *claim)
{
	NcRival rival = {{NC_AVAILABLE}};
	uint64 ended = 0;

	if (may_lose_to_hold(candidate, claim))
	{
		ended = nc_transactions_ended();
		rival = nc_rival_hold(candidate, &claim->held, true);
	}
	if (nc_rival_found(&rival) || claim->search.rivals == NC_NO_ROWS ||
		(claim->held.of_skeleton && candidate->is_granted))
		return rival;

	rival = nc_rival_row(&claim->search, candidate->name);
	if (nc_rival_found(&rival) ||
		candidate->ns->settings->options.cooldown == NULL ||
		(ended != 0 && ended == nc_transactions_ended()) ||
		!may_lose_to_hold(candidate, claim))
		return rival;
	return nc_rival_hold(candidate, &claim->held, true);
}

/*
 * Searches for a rival to any claim.  A committed rival is preferred to a
 * pending one, since it decides the race with no waiting.
 */
static NcRival
look_for_rival(void *arg)
{
	NcCandidate *candidate = arg;
	NcRival pending = {{NC_AVAILABLE}};
	ListCell *cell;

	foreach(cell, candidate->claims)
	{
		NcRival rival = find_rival(candidate, lfirst(cell));

		/*
		 * username_hold() has not looked up the holder's grants yet.  Do so now
		 * that there is a rival, which a grant may override.
		 */
		if (nc_rival_found(&rival) && !candidate->is_identified)
		{
			candidate->is_identified = true;
			candidate->is_granted = nc_claims_are_granted(candidate);
			if (candidate->is_granted)
				rival = find_rival(candidate, lfirst(cell));
		}
		if (nc_rival_found(&rival) && !TransactionIdIsValid(rival.pending))
			return rival;
		if (!nc_rival_found(&pending))
			pending = rival;
	}
	return pending;
}

/*
 * Decides whether the candidate wins all its claims.  The caller has already
 * made them visible, by writing a row or a hold.
 *
 * On a key that the holder held, we ignore uncommitted rows, because their
 * writers will find the hold and fail.  We must still search for committed
 * rows, since a row can be written despite a hold when namecheck.enforce is
 * off.
 */
NcVerdict
nc_claims_race(NcCandidate *candidate)
{
	return nc_race(look_for_rival, candidate);
}

/*
 * Lists the tuples of the holder's holds, on any name, in the scopes of the
 * candidate's claims.  Tuples that are in "except" are left out.
 */
List *
nc_claims_holder_has(const NcCandidate *candidate, List *except)
{
	const NcClaim *previous = NULL;
	List *tuples = NIL;
	ListCell *cell;
	ListCell *tuple;

	foreach(cell, candidate->claims)
	{
		const NcClaim *claim = lfirst(cell);

		if (claim->search.in_any_scope ||
			(previous != NULL && previous->held.scope == claim->held.scope))
			continue;
		previous = claim;
		foreach(tuple, nc_holds_of(nc_claims_holds(candidate),
								   &candidate->holder, NC_HOLD, &claim->held))
		{
			if (!nc_has_same_tuple(except, lfirst(tuple)))
				tuples = lappend(tuples, lfirst(tuple));
		}
	}
	return tuples;
}

/*
 * Lists all the tuples of the holds, cool-downs and grants on a candidate's
 * name, for the caller to delete.  With "own_grants", lists only the holder's
 * grants.
 *
 * Holds on other names must not be listed, although they can have the same
 * look-alike key.  With "own_grants", that also applies to the keys of a
 * source's other unique indexes.  So a tuple on such a "shared" key is listed
 * only if it stores this very name, or if its hold was also found by an
 * unshared key.
 *
 * If some index has no scope, its key can match a hold from another scope.  We
 * then list only the matching tuple, so that the hold stays in force in its own
 * scope.
 */
List *
nc_claims_tuples(const NcCandidate *candidate, bool own_grants)
{
	NcHolds *holds = nc_claims_holds(candidate);
	bool has_scope = false;
	List *in_scope = NIL;
	List *shared = NIL;
	List *unshared = NIL;
	List *tuples = NIL;
	ListCell *cell;

	nc_holds_lock(holds);
	foreach(cell, candidate->claims)
	{
		const NcClaim *claim = lfirst(cell);
		bool is_other = claim->search.other_key != NULL;
		List *on_key;

		if (claim->search.in_any_scope)
			continue;
		on_key = own_grants ?
					 nc_grants_on(holds, &candidate->holder, &claim->held) :
					 nc_holds_on(holds, &claim->held);
		if (claim->held.of_skeleton || (own_grants && is_other))
			shared = list_concat(shared, on_key);
		else
			unshared = list_concat(unshared, on_key);
		if (claim->held.scope != 0 && !is_other)
		{
			has_scope = true;
			in_scope = list_concat(in_scope, on_key);
		}
	}
	foreach(cell, list_concat_copy(unshared, shared))
	{
		NcHold *hold = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (nc_has_same_tuple(tuples, hold) ||
			!(nc_has_same_hold(unshared, hold) ||
			  (hold->name.bytes != NULL &&
			   nc_name_equal(hold->name, candidate->name))))
			continue;
		tuples = lappend(tuples, hold);
		if (!has_scope || hold->scope_values == NULL ||
			nc_has_same_hold(in_scope, hold))
			tuples = list_concat(tuples, nc_hold_siblings(holds, hold));
	}
	return tuples;
}

static bool
has_key(List *tuples, uint64 key)
{
	ListCell *cell;

	foreach(cell, tuples)
	{
		if (((NcHold *) lfirst(cell))->key == key)
			return true;
	}
	return false;
}

/*
 * Stores a hold, cool-down or grant, by inserting a copy of "model" for each
 * distinct key that the candidate claims.  Returns the inserted tuples.
 */
List *
nc_claims_store(const NcCandidate *candidate, NcHold model)
{
	const NcNamespace *ns = candidate->ns;
	List *stored = NIL;
	ListCell *cell;

	model.name = candidate->name;
	model.scope_values = candidate->scope;
	model.layout = ns->layout;
	if (model.written_at == 0)
		model.written_at = GetCurrentTimestamp();
	model.created_at = model.written_at;
	foreach(cell, candidate->claims)
	{
		const NcClaim *claim = lfirst(cell);
		NcHold *hold;

		if (claim->search.in_any_scope || has_key(stored, claim->held.key))
			continue;
		hold = palloc(sizeof(NcHold));
		*hold = model;
		hold->key = claim->held.key;
		hold->scope = claim->held.scope;
		nc_hold_insert(nc_claims_holds(candidate), hold);
		stored = lappend(stored, hold);
	}

	/*
	 * If DDL changed the keys meanwhile, our tuples are stale already.  Another
	 * backend may have listed the stale tuples before we inserted ours, so make
	 * all backends list them again.
	 */
	nc_cache_refresh();
	if (unlikely(ns->version != nc_cache_version) &&
		nc_namespace_get(&ns->name)->layout != ns->layout)
		nc_change_send_now(nc_name_of_string(NameStr(ns->name)),
						   NC_SETTINGS_CHANGED);
	return stored;
}

/*
 * Sets was_held in each claim on whose key the holder has a hold among "own";
 * see nc_hold_covers().  This is decided key by key, since two spellings of a
 * name can have different look-alike keys.  Returns true if every key was held.
 */
static bool
mark_held_claims(NcCandidate *candidate, List *own)
{
	bool all_held = true;
	ListCell *cell;

	foreach(cell, candidate->claims)
	{
		NcClaim *claim = lfirst(cell);

		claim->search.was_held =
			nc_hold_covers(claim->held.like, nc_find_hold(own, &claim->held));
		all_held &= claim->search.was_held || claim->search.in_any_scope;
	}
	return all_held;
}

/* Searches for a pending hold of the candidate's holder, in the same scope. */
static NcRival
look_for_other_request(void *candidate)
{
	return nc_pending_among(nc_claims_holder_has(candidate, NIL));
}

/*
 * Holds a name that has passed a check, replacing the holder's earlier hold. If
 * a concurrent rival wins, holds nothing and sets *verdict.
 *
 * The new tuples are inserted before the earlier ones are deleted.  So a
 * renewal leaves no gap, and of two concurrent requests by one holder, at least
 * one sees the other.  With "in_turn" we wait for that other request and then
 * replace its hold, so that a user who types quickly ends up with only one
 * hold.
 */
void
nc_take_hold(NcCandidate candidate, TimestampTz until, bool in_turn,
			 NcVerdict *verdict)
{
	NcHolds *holds = nc_claims_holds(&candidate);
	NcHold model = {NC_HOLD, .holder = candidate.holder, .expires_at = until};
	List *stored;
	List *earlier;
	NcVerdict raced;

	if (candidate.claims == NIL)
		return;

	stored = nc_claims_store(&candidate, model);
	earlier = nc_claims_holder_has(&candidate, stored);
	mark_held_claims(&candidate, earlier);
	raced = nc_claims_race(&candidate);
	if (raced.reason != NC_AVAILABLE)
	{
		*verdict = raced;
		nc_holds_drop(holds, stored);
	}
	else if (earlier != NIL)
	{
		if (in_turn)
			nc_race(look_for_other_request, &candidate);
		nc_holds_drop(holds, nc_claims_holder_has(&candidate, stored));
	}
	nc_holds_sweep(holds);
}

/*
 * Callback for nc_race(): finds a pending hold of the same holder, on a claimed
 * key for which delete_own_holds() has not set was_held.
 */
static NcRival
look_for_renewal(void *arg)
{
	const NcCandidate *candidate = arg;
	List *unused = NIL;
	ListCell *tuple;
	ListCell *cell;

	foreach(tuple, nc_claims_holder_has(candidate, NIL))
	{
		foreach(cell, candidate->claims)
		{
			const NcClaim *claim = lfirst(cell);

			if (!claim->search.was_held &&
				nc_hold_is_on(lfirst(tuple), &claim->held))
				unused = lappend(unused, lfirst(tuple));
		}
	}
	return nc_pending_among(unused);
}

/*
 * Deletes the holder's NC_HOLD tuples on the claimed keys, without waiting, and
 * appends them to *used.  Returns true if every key was held.
 */
static bool
delete_own_holds(NcCandidate *candidate, List **used)
{
	List *own = nc_claims_holder_has(candidate, NIL);
	ListCell *cell;

	foreach(cell, candidate->claims)
	{
		const NcHeldName *held = &((NcClaim *) lfirst(cell))->held;
		NcHold *hold = nc_find_hold(own, held);

		/* Sources that compare names alike share one tuple. */
		if (hold != NULL && nc_find_hold(*used, held) == NULL &&
			nc_hold_delete(nc_claims_holds(candidate), hold))
			*used = lappend(*used, hold);
	}
	return mark_held_claims(candidate, *used);
}

/*
 * Uses up the holder's hold on the name of a row that it has written.
 *
 * This deletes the hold and sets was_held in the claims.  If another
 * transaction is renewing the hold, we wait for it.  If we did not wait, we
 * would race without was_held, and could lose to a later writer, or win and
 * leave the renewed hold to be used a second time.
 *
 * If the holder holds "maria" but writes "rnaria", the hold remains, and still
 * lets us ignore uncommitted look-alikes.  Two writes by one holder must not
 * ignore each other in that way.  So we delete the hold's tuple on the
 * look-alike key and insert it again, which only one transaction at a time can
 * do.
 */
void
nc_claims_use_holds(NcCandidate *candidate)
{
	NcHolds *holds = nc_claims_holds(candidate);
	const NcClaim *own = linitial(candidate->claims);
	List *used = NIL;
	ListCell *cell;

	if (!candidate->holder.is_somebody)
		return;

	if (!delete_own_holds(candidate, &used) &&
		nc_race(look_for_renewal, candidate).reason == NC_AVAILABLE)
		delete_own_holds(candidate, &used);

	if (own->search.was_held)
		nc_holds_drop(holds, nc_claims_holder_has(candidate, NIL));
	else
	{
		foreach(cell, used)
			nc_hold_insert(holds, lfirst(cell));
	}
}
