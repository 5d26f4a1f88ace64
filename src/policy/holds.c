/*
 * holds.c
 *		What holds, cool-downs and grants mean for someone who wants a name.
 *
 * Each keeps a key from everyone but its holder, until it expires.  A name has
 * a row for each source, as they may compare differently, and with "lookalikes"
 * one for each skeleton too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "policy/holds.h"
#include "text/case.h"
#include "text/wildcard.h"

static bool
is_in_force(const NcHold *hold, NcHoldKind kind)
{
	return hold->kind == kind && hold->is_live &&
		   hold->expires_at > GetCurrentTimestamp();
}

/* Has the holder a grant for this name, by its key or by a wildcard? */
bool
nc_has_grant(const NcHolds *holds, const NcHolder *holder,
			 const NcHeldName *held, NcName name)
{
	ListCell *cell;

	foreach(cell, held->has_key ? nc_holds_of(holds, holder) : NIL)
	{
		const NcHold *grant = lfirst(cell);

		if (!is_in_force(grant, NC_GRANT))
			continue;
		if (grant->pattern == NULL ?
				nc_hold_is_on(grant, held) :
				nc_hold_is_in_scope(grant, held) &&
					name.length <= NC_MAX_NAME_BYTES &&
					nc_wildcard_matches(nc_name_of_string(grant->pattern),
										nc_case_fold(name)))
			return true;
	}
	return false;
}

static bool
is_own(const NcHold *hold, const NcClaimant *claimant)
{
	ListCell *cell;

	foreach(cell, claimant->rows)
	{
		if (nc_hold_is_for_row(hold, lfirst(cell)))
			return true;
	}
	return nc_same_holder(&hold->holder, &claimant->holder);
}

/* Is one of a key's rows the claimant's own, of this kind and in force? */
static bool
has_own(List *rows, NcHoldKind kind, const NcClaimant *claimant)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		if (is_in_force(lfirst(cell), kind) && is_own(lfirst(cell), claimant))
			return true;
	}
	return false;
}

/*
 * May the claimant pass over another's row, which is one of the key's "rows"?
 * Any grant lifts a cool-down, and whatever is only a look-alike.  Of several
 * holders who are granted the very name, the first to write gets it.
 */
static bool
is_lifted(const NcHold *hold, List *rows, const NcHeldName *held,
		  const NcClaimant *claimant)
{
	if (claimant->has_the_key &&
		(hold->kind == NC_HOLD || claimant->rows != NIL))
		return true;
	return claimant->is_granted &&
		   (held->of_skeleton || hold->kind == NC_COOLDOWN ||
			(hold->kind == NC_GRANT && has_own(rows, NC_GRANT, claimant)));
}

/*
 * Finds the row that keeps a key from a claimant the longest.  In a race, a row
 * that is not committed counts as well.
 */
NcRival
nc_rival_hold(const NcHolds *holds, const NcHeldName *held,
			  const NcClaimant *claimant, bool in_race)
{
	List *rows = nc_holds_on(holds, held);
	TimestampTz now = GetCurrentTimestamp();
	NcRival standing = {{NC_AVAILABLE}};
	NcRival pending = {{NC_AVAILABLE}};
	ListCell *cell;

	/* Whatever came after the claimant's hold has no say. */
	if (!in_race && has_own(rows, NC_HOLD, claimant))
		return standing;

	foreach(cell, rows)
	{
		const NcHold *hold = lfirst(cell);
		NcRival rival = {{held->of_skeleton ? NC_TOO_SIMILAR : NC_HELD,
						  NC_BY_HOLDS, .until = hold->expires_at},
						 in_race ? hold->pending : InvalidTransactionId};

		if (hold->kind == NC_IN_USE || hold->expires_at <= now ||
			is_own(hold, claimant) || is_lifted(hold, rows, held, claimant))
			continue;
		if (TransactionIdIsValid(rival.pending))
			pending = rival;
		else if (hold->is_live && hold->expires_at > standing.verdict.until)
			standing = rival;
	}
	return nc_rival_found(&standing) ? standing : pending;
}

static bool
is_among(const NcHold *hold, List *holds)
{
	ListCell *cell;

	foreach(cell, holds)
	{
		if (memcmp(&hold->place, &((NcHold *) lfirst(cell))->place,
				   sizeof(ItemPointerData)) == 0)
			return true;
	}
	return false;
}

/* Lists a holder's rows that are live or pending, other than these. */
List *
nc_other_holds_of(const NcHolds *holds, const NcHolder *holder, List *these)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, nc_holds_of(holds, holder))
	{
		if (!is_among(lfirst(cell), these))
			others = lappend(others, lfirst(cell));
	}
	return others;
}

/* Finds among a holder's rows its hold on a name, or returns NULL. */
NcHold *
nc_find_hold(List *rows, const NcHeldName *held)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		NcHold *hold = lfirst(cell);

		if (nc_hold_is_on(hold, held) && is_in_force(hold, NC_HOLD))
			return hold;
	}
	return NULL;
}

/*
 * Deletes a holder's rows of one kind, other than those in "kept", and returns
 * how many had not expired.  A holder has one hold in a scope, so for holds
 * that is all rows in the name's scope; otherwise only those for its key.
 *
 * A row that another transaction is deleting is left to that one.
 */
int
nc_holds_drop(const NcHolds *holds, const NcHolder *holder, NcHoldKind kind,
			  const NcHeldName *held, List *kept)
{
	int dropped = 0;
	ListCell *cell;

	foreach(cell, nc_other_holds_of(holds, holder, kept))
	{
		const NcHold *hold = lfirst(cell);

		if (hold->kind == kind && hold->is_live &&
			(kind == NC_HOLD ? nc_hold_is_in_scope(hold, held) :
							   nc_hold_is_on(hold, held)) &&
			nc_hold_delete(holds, hold))
			dropped += hold->expires_at > GetCurrentTimestamp();
	}
	return dropped;
}

/* Gives a row's cool-downs to its new identity, which may be nobody's. */
void
nc_holds_hand_over(NcHolds *holds, const NcHolder *from, const NcRow *to)
{
	ListCell *cell;

	foreach(cell, nc_holds_with_holder(holds, from))
	{
		NcHold *hold = lfirst(cell);

		nc_hold_keep_for_row(hold, to);
		if (hold->is_live && nc_hold_delete(holds, hold) &&
			hold->expires_at > GetCurrentTimestamp())
			nc_hold_insert(holds, hold);
	}
}

/* Holds go by the clock, and not by the start of the transaction. */
TimestampTz
nc_time_from_now(const Interval *duration)
{
	return DatumGetTimestampTz(DirectFunctionCall2(
		timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()),
		PointerGetDatum(duration)));
}
