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

#include "key/lasting_hash.h"
#include "policy/holds.h"
#include "policy/scope.h"
#include "text/case.h"
#include "text/wildcard.h"
#include "watch/ask_filter.h"

/* Works out a name's key and scope from the inputs of a source's hold_key. */
NcHeldName
nc_held_name_of_inputs(const NcHolds *holds, NcSource *source,
					   const NcValues *inputs, uint64 known)
{
	NcHeldName held = {.of_skeleton = source->definition.of_skeletons};
	NcKey *key = source->hold_key;
	uint64 hash = 0;

	held.has_key = nc_key_lasting_hash(key, inputs, known, &hash);
	held.key = nc_hold_key(holds, hash, held.of_skeleton);
	held.scope = nc_scope_lasting_hash(key, inputs);
	return held;
}

/* The same for a name that is asked about. */
NcHeldName
nc_held_name(const NcHolds *holds, NcSource *source, NcName name, Jsonb *scope)
{
	NcValues inputs;
	uint64 hash;

	if (likely(nc_source_hash_by_shortcut(source, name, &hash)))
		return (NcHeldName){true, nc_hold_key(holds, hash, false)};

	inputs.nulls[NC_NAME_INPUT] = false;
	if (source->hold_key == NULL ||
		!nc_column_value(&source->column, name, &inputs.values[NC_NAME_INPUT]))
		return (NcHeldName){false};
	nc_scope_inputs(source->hold_key, scope, &inputs);
	return nc_held_name_of_inputs(holds, source, &inputs,
								  nc_first_inputs(source->hold_key->nasked));
}

/* Likewise for a granted wildcard, whose key is no name's. */
NcHeldName
nc_held_wildcard(const NcHolds *holds, NcSource *source, NcName wildcard,
				 Jsonb *scope)
{
	NcValues inputs;
	uint64 scope_hash;

	nc_scope_inputs(source->hold_key, scope, &inputs);
	scope_hash = nc_scope_lasting_hash(source->hold_key, &inputs);
	return (NcHeldName){
		true,
		~nc_hold_key(holds,
					 nc_hash(wildcard.bytes, wildcard.length) + scope_hash,
					 false),
		scope_hash};
}

/* Has the holder a grant for this name, by its key or by a wildcard? */
bool
nc_has_grant(const NcHolds *holds, const NcHolder *holder,
			 const NcHeldName *held, NcName name)
{
	ListCell *cell;

	foreach(cell, nc_holds_of(holds, holder))
	{
		const NcHold *grant = lfirst(cell);

		if (grant->kind != NC_GRANT || !grant->is_live ||
			grant->expires_at <= GetCurrentTimestamp())
			continue;
		if (grant->pattern == NULL ?
				held->has_key && grant->key == held->key :
				grant->scope == held->scope &&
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
		if (nc_same_holder(&hold->holder, lfirst(cell)))
			return true;
	}
	return nc_same_holder(&hold->holder, &claimant->holder);
}

/* A grant lifts all but another's hold on the very name. */
static bool
is_lifted(const NcHold *hold, const NcHeldName *held,
		  const NcClaimant *claimant)
{
	if (claimant->has_the_key &&
		(hold->kind == NC_HOLD || claimant->rows != NIL))
		return true;
	return claimant->is_granted && (hold->kind != NC_HOLD || held->of_skeleton);
}

/*
 * Finds the row that keeps a key from a claimant the longest.  In a race, a row
 * that is not committed counts as well.
 */
NcRival
nc_rival_hold(const NcHolds *holds, const NcHeldName *held,
			  const NcClaimant *claimant, bool in_race)
{
	List *rows = nc_holds_with_key(holds, held->key);
	TimestampTz now = GetCurrentTimestamp();
	NcRival standing = {{NC_AVAILABLE}};
	NcRival pending = {{NC_AVAILABLE}};
	ListCell *cell;

	foreach(cell, rows)
	{
		const NcHold *hold = lfirst(cell);
		NcRival rival = {{held->of_skeleton ? NC_TOO_SIMILAR : NC_HELD,
						  NC_BY_HOLDS, .until = hold->expires_at},
						 in_race ? hold->pending : InvalidTransactionId};

		if (hold->kind == NC_IN_USE || hold->expires_at <= now)
			continue;

		/* Whatever came after the claimant's hold has no say. */
		if (!in_race && hold->kind == NC_HOLD && hold->is_live &&
			is_own(hold, claimant))
			return (NcRival){{NC_AVAILABLE}};
		if (is_own(hold, claimant) || is_lifted(hold, held, claimant))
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

/* Finds a holder's hold on this key, which has not expired, or returns NULL. */
NcHold *
nc_own_hold(const NcHolds *holds, const NcHolder *holder,
			const NcHeldName *held, List *other_than)
{
	ListCell *cell;

	foreach(cell, nc_holds_of(holds, holder))
	{
		NcHold *hold = lfirst(cell);

		if (hold->kind == NC_HOLD && hold->is_live && hold->key == held->key &&
			hold->expires_at > GetCurrentTimestamp() &&
			!is_among(hold, other_than))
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

	foreach(cell, nc_holds_of(holds, holder))
	{
		const NcHold *hold = lfirst(cell);

		if (hold->kind == kind && hold->is_live && !is_among(hold, kept) &&
			(kind == NC_HOLD ? hold->scope == held->scope :
							   hold->key == held->key) &&
			nc_hold_delete(holds, hold))
			dropped += hold->expires_at > GetCurrentTimestamp();
	}
	return dropped;
}

/* Gives a row's cool-downs to the same row under another identity. */
void
nc_holds_hand_over(NcHolds *holds, const NcHolder *from, const NcHolder *to)
{
	ListCell *cell;

	foreach(cell, nc_holds_of(holds, from))
	{
		NcHold *hold = lfirst(cell);

		hold->holder = *to;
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
