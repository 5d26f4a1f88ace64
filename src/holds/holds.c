/*
 * holds.c
 *		Which holds, cool-downs and grants conflict with a candidate.
 *
 * Each of the three keeps a key from everyone but its holder until it expires.
 * A held name has one row in namecheck_hold for each distinct key that it has:
 * sources may compare names differently, a table may have several unique
 * indexes, and "lookalikes" adds the skeleton.  The functions that compute
 * those keys are at the end of the file.
 */
#include "postgres.h"

#include "core/unicode.h"
#include "holds/holds.h"

/* Returns a kind's name in namecheck_kept_names and username_explain(). */
const char *
nc_hold_kind_name(NcHoldKind kind)
{
	return kind == NC_HOLD ? "hold" : kind == NC_GRANT ? "grant" : "cooldown";
}

static bool
is_in_force(const NcHold *hold, NcHoldKind kind)
{
	return hold->kind == kind && hold->is_live &&
		   hold->expires_at > GetCurrentTimestamp();
}

/* Lists a holder's live or uncommitted grants of one name or one wildcard. */
List *
nc_grants_on(const NcHolds *holds, const NcHolder *holder,
			 const NcHeldName *held)
{
	List *grants = NIL;
	ListCell *cell;

	foreach(cell, nc_holds_on(holds, held))
	{
		NcHold *hold = lfirst(cell);

		if (hold->kind == NC_GRANT && nc_same_holder(&hold->holder, holder))
			grants = lappend(grants, hold);
	}
	return grants;
}

/* True if the holder has a grant for this name, by its key or by a wildcard. */
bool
nc_has_grant(NcHolds *holds, const NcHolder *holder, const NcHeldName *held,
			 NcName name)
{
	List *grants = NIL;
	ListCell *cell;

	if (!held->has_key || !holder->is_somebody)
		return false;

	/* By holder, since a search by key passes every renewal of a hold. */
	if (nc_may_be_held(holds, held))
		grants = holds->derived != NULL ?
					 nc_grants_on(holds, holder, held) :
					 nc_holds_in_series(holds, holder, NC_GRANT, held->key);
	foreach(cell, grants)
	{
		if (is_in_force(lfirst(cell), NC_GRANT) &&
			nc_hold_is_on(lfirst(cell), held))
			return true;
	}
	foreach(cell, nc_holds_of(holds, holder, NC_GRANT, held))
	{
		const NcHold *grant = lfirst(cell);

		if (is_in_force(grant, NC_GRANT) && name.length <= NC_MAX_NAME_BYTES &&
			nc_wildcard_matches(nc_name_of_string(grant->pattern),
								nc_case_fold(name)))
			return true;
	}
	return false;
}

/* True if a hold belongs to the candidate's holder, or to its row. */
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

/* True if the candidate owns an unexpired hold of this kind among "rows". */
static bool
has_own(List *rows, NcHoldKind kind, const NcCandidate *candidate)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		if (is_in_force(lfirst(cell), kind) && is_own(lfirst(cell), candidate))
			return true;
	}
	return false;
}

/*
 * True if the candidate may ignore another holder's hold.  "rows" are all the
 * holds on that key.
 *
 * A row may keep a key that it has.  Any grant overrides a cool-down, and any
 * hold on a mere look-alike.  If several holders are granted one name, the
 * first to write it gets it.
 */
static bool
is_lifted(const NcHold *hold, List *rows, const NcHeldName *held,
		  const NcCandidate *candidate)
{
	const NcLikeness *like = held->like;

	if ((like != NULL ? nc_hold_resembles(like, hold, like->present) :
						candidate->has_the_key) &&
		(hold->kind == NC_HOLD || candidate->rows != NIL))
		return true;
	if (like != NULL && nc_hold_resembles(like, hold, like->held))
		return true;
	return candidate->is_granted &&
		   (held->of_skeleton || hold->kind == NC_COOLDOWN ||
			(hold->kind == NC_GRANT && has_own(rows, NC_GRANT, candidate)));
}

/*
 * Finds the conflicting hold on a key that expires last.  With "in_race", an
 * uncommitted hold conflicts too.
 */
NcRival
nc_rival_hold(const NcHolds *holds, const NcHeldName *held,
			  const NcCandidate *candidate, bool in_race)
{
	TimestampTz now = GetCurrentTimestamp();
	NcRival standing = {{NC_AVAILABLE}};
	NcRival pending = {{NC_AVAILABLE}};
	List *rows;
	ListCell *cell;

	/* The candidate's own hold came first, so later holds do not conflict. */
	if (!in_race &&
		nc_hold_covers(held, nc_find_hold(nc_holds_of(holds, &candidate->holder,
													  NC_HOLD, held),
										  held)))
		return standing;

	rows = nc_holds_on(holds, held);
	foreach(cell, rows)
	{
		const NcHold *hold = lfirst(cell);
		NcRival rival = {{held->of_skeleton ? NC_TOO_SIMILAR : NC_HELD,
						  NC_BY_HOLDS, .until = hold->expires_at,
						  .kept_by = nc_hold_kind_name(hold->kind)},
						 in_race ? hold->pending : InvalidTransactionId};

		if (hold->kind == NC_IN_USE || hold->expires_at <= now ||
			is_own(hold, candidate) || is_lifted(hold, rows, held, candidate))
			continue;
		if (held->of_skeleton)
			rival.verdict.similar_to = hold->name;
		if (TransactionIdIsValid(rival.pending))
			pending = rival;
		else if (hold->is_live && hold->expires_at > standing.verdict.until)
			standing = rival;
	}
	return nc_rival_found(&standing) ? standing : pending;
}

/* True if a list has the same tuple, perhaps under another derived key. */
bool
nc_hold_is_among(const NcHold *hold, List *holds)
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

/* True if a list has any row of the same hold. */
bool
nc_has_row_of(List *rows, const NcHold *hold)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		if (nc_same_hold(lfirst(cell), hold))
			return true;
	}
	return false;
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
 * Deletes the live rows of a list, and returns how many had not expired.  A row
 * that another transaction is deleting is left to that one.
 */
int
nc_holds_drop(const NcHolds *holds, List *rows)
{
	int dropped = 0;
	ListCell *cell;

	foreach(cell, rows)
	{
		const NcHold *hold = lfirst(cell);

		if (hold->is_live && nc_hold_delete(holds, hold))
			dropped += hold->expires_at > GetCurrentTimestamp();
	}
	return dropped;
}

/* For nc_race(): makes a rival of the first unexpired row that is pending. */
NcRival
nc_pending_among(List *rows)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		const NcHold *hold = lfirst(cell);

		if (TransactionIdIsValid(hold->pending) &&
			hold->expires_at > GetCurrentTimestamp())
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

/*
 * Hashes a case-folded name, for a hold whose index key cannot be computed.
 * The result differs from the key that any index would give the name.
 */
uint64
nc_caseless_key(const NcHolds *holds, NcName name)
{
	if (name.length <= NC_MAX_NAME_BYTES)
		name = nc_case_fold(name);
	return nc_hold_key(holds, nc_hash(name.bytes, name.length) + 1, false);
}

/* A scope column of type bigint, and its value. */
typedef struct Bigint
{
	const char *column;
	int64 value;
} Bigint;

/* Lists a Bigint for each known input that a key compares as a bigint. */
static List *
list_bigints(const NcKey *key, const NcValues *inputs, uint64 known)
{
	List *bigints = NIL;

	for (int i = 0; i < key->nparts; i++)
	{
		int input = key->parts[i].input;
		Bigint *bigint;

		if (!nc_part_is_bigint(&key->parts[i]) ||
			(known & nc_input_bit(input)) == 0 || inputs->nulls[input])
			continue;
		bigint = palloc(sizeof(Bigint));
		*bigint = (Bigint){NameStr(key->inputs[input].name),
						   DatumGetInt64(inputs->values[input])};
		bigints = lappend(bigints, bigint);
	}
	return bigints;
}

/*
 * False if a hold's stored scope has another value for one of these columns.
 * Equal hashes do not show that, because PostgreSQL folds a bigint to 32 bits.
 */
bool
nc_hold_has_bigints(const NcHold *hold, List *bigints)
{
	ListCell *cell;

	foreach(cell,
			hold->scope_values != NULL && !hold->in_any_scope ? bigints : NIL)
	{
		const Bigint *bigint = lfirst(cell);
		const char *stored = nc_json_member(hold->scope_values, bigint->column);
		char *end;

		if (stored != NULL && strtoi64(stored, &end, 10) != bigint->value &&
			*end == '\0')
			return false;
	}
	return true;
}

/* Completes a name's hashes.  name.bytes is NULL if only the scope is known. */
static NcHeldName
held_name_of_hash(const NcHolds *holds, const NcSource *source, NcName name,
				  NcLastingHash hash)
{
	bool of_skeleton = source->definition.of_skeletons;
	NcHeldName held = {
		true, nc_hold_key(holds, hash.key, of_skeleton), hash.scope,
		of_skeleton,
		.unscoped = nc_hold_key(holds, hash.key - hash.scope, of_skeleton)};

	if (name.bytes != NULL && of_skeleton)
		held.like = nc_likeness(holds, source, name);
	else if (name.bytes != NULL && unlikely(holds->some_in_any_scope))
		held.caseless = nc_caseless_key(holds, name);
	return held;
}

/* Computes a name's hashes from the inputs of a source's hold_key. */
NcHeldName
nc_held_name_of_inputs(const NcHolds *holds, NcSource *source,
					   const NcValues *inputs, uint64 known)
{
	NcKey *key = source->hold_key;
	NcLastingHash hash = {0};
	NcName name = {NULL};
	bool has_name = (known & nc_input_bit(NC_NAME_INPUT)) != 0 &&
					!inputs->nulls[NC_NAME_INPUT];
	bool has_key = true;
	NcHeldName held;
	NcValues parts;

	if (has_name && (nc_first_inputs(key->nasked) & ~known) == 0 &&
		nc_hash_row_by_shortcut(key, inputs, &hash.key))
		hash = nc_lasting_hash_in_scope(key, hash.key, inputs);
	else if (nc_key_evaluate(key, inputs, known, &parts, NULL))
		hash = nc_key_lasting_hash(key, inputs, &parts);
	else
		has_key = false;

	if (has_name)
		name = nc_column_name(&source->column, inputs->values[NC_NAME_INPUT]);
	held = held_name_of_hash(holds, source, name, hash);
	held.has_key = has_key;
	held.bigints = list_bigints(key, inputs, known);
	return held;
}

/* Sets the first input of a key.  Returns false if the column refuses it. */
static bool
set_name(const NcSource *source, NcName name, NcValues *inputs)
{
	inputs->nulls[NC_NAME_INPUT] = false;
	return source->hold_key != NULL &&
		   nc_column_value(&source->column, name,
						   &inputs->values[NC_NAME_INPUT]);
}

/* Computes the hashes of a name in a scope that is given as JSON. */
NcHeldName
nc_held_name(const NcHolds *holds, NcSource *source, NcName name, Jsonb *scope)
{
	NcValues inputs;

	if (!set_name(source, name, &inputs))
		return (NcHeldName){false};
	nc_scope_inputs(source->hold_key, scope, &inputs);
	return nc_held_name_of_inputs(holds, source, &inputs,
								  nc_first_inputs(source->hold_key->nasked));
}

/* Computes a name's hashes with no scope, so that "key" equals "unscoped". */
NcHeldName
nc_held_name_in_any_scope(const NcHolds *holds, NcSource *source, NcName name)
{
	NcValues inputs = {0};
	NcHeldName held;

	memset(inputs.nulls, true, sizeof(inputs.nulls));
	if (!set_name(source, name, &inputs))
		return (NcHeldName){false};
	held = nc_held_name_of_inputs(holds, source, &inputs,
								  nc_input_bit(NC_NAME_INPUT));
	held.key = held.unscoped;
	return held;
}

/* Computes the hashes of a granted wildcard.  No name has the same key. */
NcHeldName
nc_held_wildcard(const NcHolds *holds, NcSource *source, NcName wildcard,
				 Jsonb *scope)
{
	NcValues inputs = {0};
	NcHeldName held;

	nc_scope_inputs(source->hold_key, scope, &inputs);
	inputs.nulls[NC_NAME_INPUT] = true;
	held = nc_held_name_of_inputs(holds, source, &inputs,
								  nc_first_inputs(source->hold_key->nasked) &
									  ~nc_input_bit(NC_NAME_INPUT));
	held.key = ~nc_hold_key(
		holds, nc_hash(wildcard.bytes, wildcard.length) + held.scope, false);
	held.caseless = nc_caseless_key(holds, wildcard);
	return held;
}

/*
 * Computes a row's hashes under one of a source's other keys.  The key's
 * layout is mixed in, so that equal values of different keys do not conflict.
 * "scope" is the scope's hash under the hold_key, which all of a hold's rows
 * share so that they are replaced and released together.  A row that lacks one
 * of the key's scope columns has no such key, as a check then skips the index.
 */
NcHeldName
nc_held_name_in_other_key(const NcHolds *holds, const NcSource *source,
						  NcKey *key, List *row, uint64 scope)
{
	NcHeldName held = {.scope = scope};
	NcLastingHash hash = {0};
	NcValues inputs;
	NcValues parts;
	uint64 known = nc_row_inputs(row, key, &inputs);

	held.has_key = row != NIL && (nc_first_inputs(key->nasked) & ~known) == 0 &&
				   nc_key_evaluate_if_accepted(key, &inputs, known, &parts);
	if (held.has_key)
		hash = nc_key_lasting_hash(key, &inputs, &parts);
	held.key = held.unscoped =
		nc_hold_key(holds, hash.key + nc_other_key_layout(source, key), false);
	return held;
}
