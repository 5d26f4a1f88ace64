/*
 * holds.c
 *		Deciding which holds, cool-downs and grants conflict with a candidate.
 *
 * All three kinds keep a key from everyone but their holder until they expire.
 * The exceptions are in is_overridden().
 */
#include "postgres.h"

#include "core/unicode.h"
#include "holds/holds.h"

bool
nc_hold_has_expired(const NcHold *hold)
{
	return hold->expires_at <= GetCurrentTimestamp();
}

/* True if a tuple is of this kind, is live, and has not expired. */
bool
nc_hold_is_in_force(const NcHold *hold, NcHoldKind kind)
{
	return hold->kind == kind && hold->is_live && !nc_hold_has_expired(hold);
}

/*
 * Lists the tuples of a holder's grants of one name or one wildcard.
 *
 * We prefer the index on holders, because a search by key also reads every
 * other holder's grant of the name, and the dead tuples left by each renewal of
 * a hold on it.  But a stale tuple, or a skeleton from release 1.1, is stored
 * under another key than held->key, and only nc_holds_on() finds those.
 *
 * For a wildcard, that index lists all the holder's wildcards in the scope.  So
 * we first check that this one has been granted at all.
 */
List *
nc_grants_on(NcHolds *holds, const NcHolder *holder, const NcHeldName *held)
{
	List *tuples = NIL;
	ListCell *cell;

	if (!nc_may_be_held(holds, held))
		return NIL;
	if (holds->derived != NULL || (holds->has_skeletons && held->of_skeleton))
		tuples = nc_holds_on(holds, held);
	else if (!held->is_wildcard)
		tuples = nc_holds_with_kind(holds, holder, NC_GRANT, held->key);
	else if (nc_any_hold_has_key(holds, held->key))
		tuples = nc_holds_with_kind(holds, holder, NC_GRANT, held->scope);
	foreach(cell, tuples)
	{
		const NcHold *hold = lfirst(cell);

		if (hold->kind != NC_GRANT || !nc_same_holder(&hold->holder, holder) ||
			!nc_hold_is_on(hold, held))
			tuples = foreach_delete_current(tuples, cell);
	}
	return tuples;
}

/* True if a list of tuples includes a grant to this holder that is in force. */
static bool
has_grant_of(List *tuples, const NcHolder *holder)
{
	ListCell *cell;

	foreach(cell, tuples)
	{
		const NcHold *hold = lfirst(cell);

		if (nc_same_holder(&hold->holder, holder) &&
			nc_hold_is_in_force(hold, NC_GRANT))
			return true;
	}
	return false;
}

/* True if the holder has a grant for this name, by its key or by a wildcard. */
bool
nc_has_grant(NcHolds *holds, const NcHolder *holder, const NcHeldName *held,
			 NcName name)
{
	ListCell *cell;

	if (!held->has_key || !holder->is_somebody)
		return false;
	if (has_grant_of(nc_grants_on(holds, holder, held), holder))
		return true;
	foreach(cell, nc_holds_of(holds, holder, NC_GRANT, held))
	{
		const NcHold *grant = lfirst(cell);

		if (nc_hold_is_in_force(grant, NC_GRANT) &&
			name.length <= NC_MAX_NAME_BYTES &&
			nc_wildcard_matches(nc_name_of_string(grant->pattern),
								nc_case_fold(name)))
			return true;
	}
	return false;
}

/* True if a tuple belongs to the candidate's holder, or to its row. */
static bool
is_own(const NcHold *hold, const NcCandidate *candidate)
{
	ListCell *cell;

	foreach(cell, candidate->rows)
	{
		if (nc_hold_is_for_row(hold, lfirst(cell)))
			return true;
	}
	return nc_same_holder(&hold->holder, &candidate->holder);
}

/*
 * True if the candidate may ignore another holder's tuple.  "shares_grant"
 * means that the candidate's holder has a grant on the same key.
 */
static bool
is_overridden(const NcHold *hold, bool shares_grant, const NcHeldName *held,
			  const NcCandidate *candidate)
{
	const NcLikeness *like = held->like;

	/*
	 * A row may keep a key that its present name already has.  If a check's
	 * current_name belongs to no row that the user can see, we assume that the
	 * caller only holds that name, and ignore holds but not cool-downs or
	 * grants.
	 */
	if ((like != NULL ? nc_hold_resembles(like, hold, like->present) :
						candidate->has_the_key) &&
		(hold->kind == NC_HOLD || candidate->rows != NIL))
		return true;

	/*
	 * Ignore a look-alike of a name that the candidate's holder already holds,
	 * because that hold came first.
	 */
	if (like != NULL && nc_hold_resembles(like, hold, like->held))
		return true;

	/*
	 * A grant overrides any cool-down, and any tuple on a look-alike key.  It
	 * also overrides another holder's grant of the same name, so that the first
	 * of those holders to write the name gets it.
	 */
	return candidate->is_granted &&
		   (held->of_skeleton || hold->kind == NC_COOLDOWN ||
			(hold->kind == NC_GRANT && shares_grant));
}

/* Returns a kind's name in namecheck_kept_names and username_explain(). */
const char *
nc_hold_kind_name(NcHoldKind kind)
{
	return kind == NC_HOLD ? "hold" : kind == NC_GRANT ? "grant" : "cooldown";
}

/*
 * Searches the tuples on one key for a hold, cool-down or grant that conflicts
 * with a candidate.  Of several, the one that expires last is returned.
 *
 * With "in_race", a pending tuple is returned for the caller to wait on, unless
 * a tuple that is not pending also conflicts.  Without it, other transactions'
 * uncommitted inserts and deletes are ignored.
 */
NcRival
nc_rival_hold(const NcCandidate *candidate, const NcHeldName *held,
			  bool in_race)
{
	const NcHolds *holds = nc_claims_holds(candidate);
	NcRival committed = {{NC_AVAILABLE}};
	NcRival pending = {{NC_AVAILABLE}};
	bool shares_grant;
	List *tuples;
	ListCell *cell;

	/* The candidate's own hold came first, so later holds do not conflict. */
	if (!in_race)
	{
		tuples = nc_holds_of(holds, &candidate->holder, NC_HOLD, held);
		if (nc_hold_covers(held->like, nc_find_hold(tuples, held)))
			return committed;
	}

	tuples = nc_holds_on(holds, held);
	shares_grant =
		candidate->is_granted && has_grant_of(tuples, &candidate->holder);
	foreach(cell, tuples)
	{
		const NcHold *hold = lfirst(cell);
		NcRival rival = {{held->of_skeleton ? NC_TOO_SIMILAR : NC_HELD,
						  NC_BY_HOLDS, .until = hold->expires_at,
						  .kept_by = nc_hold_kind_name(hold->kind)},
						 in_race ? hold->pending : InvalidTransactionId};

		if (hold->kind == NC_IN_USE || nc_hold_has_expired(hold) ||
			is_own(hold, candidate) ||
			is_overridden(hold, shares_grant, held, candidate))
			continue;
		if (held->of_skeleton)
			rival.verdict.similar_to = hold->name;
		if (TransactionIdIsValid(rival.pending))
			pending = rival;
		else if (hold->is_live && hold->expires_at > committed.verdict.until)
			committed = rival;
	}
	return nc_rival_found(&committed) ? committed : pending;
}

/* True if a list has a tuple with the same TID, whatever its derived key. */
bool
nc_has_same_tuple(List *tuples, const NcHold *hold)
{
	ListCell *cell;

	foreach(cell, tuples)
	{
		if (memcmp(&hold->place, &((NcHold *) lfirst(cell))->place,
				   sizeof(ItemPointerData)) == 0)
			return true;
	}
	return false;
}

/* True if a list has any tuple of the same hold, cool-down or grant. */
bool
nc_has_same_hold(List *tuples, const NcHold *hold)
{
	ListCell *cell;

	foreach(cell, tuples)
	{
		if (nc_same_hold(lfirst(cell), hold))
			return true;
	}
	return false;
}

/* Returns a list's first NC_HOLD tuple that is in force on a name, or NULL. */
NcHold *
nc_find_hold(List *tuples, const NcHeldName *held)
{
	ListCell *cell;

	foreach(cell, tuples)
	{
		NcHold *hold = lfirst(cell);

		if (nc_hold_is_on(hold, held) && nc_hold_is_in_force(hold, NC_HOLD))
			return hold;
	}
	return NULL;
}

/*
 * Deletes the live tuples of a list, and returns how many had not expired.  We
 * skip, without waiting, a tuple that another transaction is deleting.
 */
int
nc_holds_drop(const NcHolds *holds, List *tuples)
{
	int dropped = 0;
	ListCell *cell;

	foreach(cell, tuples)
	{
		const NcHold *hold = lfirst(cell);

		if (hold->is_live && nc_hold_delete(holds, hold))
			dropped += !nc_hold_has_expired(hold);
	}
	return dropped;
}

/*
 * Returns a list's first pending, unexpired tuple as a rival, so that the
 * caller can wait for its transaction with nc_race().
 */
NcRival
nc_pending_among(List *tuples)
{
	ListCell *cell;

	foreach(cell, tuples)
	{
		const NcHold *hold = lfirst(cell);

		if (TransactionIdIsValid(hold->pending) && !nc_hold_has_expired(hold))
			return (NcRival){{NC_HELD}, hold->pending};
	}
	return (NcRival){{NC_AVAILABLE}};
}

/* Adds an interval to the clock time, not to the transaction's start time. */
TimestampTz
nc_time_from_now(const Interval *duration)
{
	return DatumGetTimestampTz(DirectFunctionCall2(
		timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()),
		PointerGetDatum(duration)));
}
