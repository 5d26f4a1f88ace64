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

/* True if the holder has a grant for this name, by its key or by a wildcard. */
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
	List *rows = nc_holds_on(holds, held);
	TimestampTz now = GetCurrentTimestamp();
	NcRival standing = {{NC_AVAILABLE}};
	NcRival pending = {{NC_AVAILABLE}};
	ListCell *cell;

	/* The candidate's own hold came first, so later holds do not conflict. */
	if (!in_race &&
		nc_hold_covers(
			held, nc_find_hold(nc_holds_of(holds, &candidate->holder), held)))
		return standing;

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

/* Lists a holder's live or uncommitted holds, except those in "these". */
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

/* Rewrites a cool-down to belong to a row version, or to nobody. */
void
nc_hold_hand_over(NcHolds *holds, const NcHold *hold, const NcRow *to)
{
	NcHold changed = *hold;

	nc_hold_keep_for_row(&changed, to);
	if (nc_same_holder(&changed.holder, &hold->holder) &&
		nc_json_equal(changed.row_key, hold->row_key) &&
		nc_json_equal(changed.row_values, hold->row_values))
		return;
	if (hold->is_live && nc_hold_delete(holds, hold) &&
		hold->expires_at > GetCurrentTimestamp())
		nc_hold_insert(holds, &changed);
}

/* The arguments and the result of find_keeper(). */
typedef struct KeeperSearch
{
	const NcHolds *holds;
	NcSource *source;
	Jsonb *row_values;
	NcRow *row;
} KeeperSearch;

static void
find_keeper(void *arg)
{
	KeeperSearch *search = arg;
	const char *name = nc_json_member(
		search->row_values, NameStr(search->source->definition.column));

	if (name != NULL)
		search->row =
			nc_row_by_name(search->holds, search->source,
						   nc_name_of_string(name), search->row_values);
}

/* Finds a cool-down's row by its name, and stores the row's new identity. */
static void
identify_keeper_again(NcNamespace *ns, NcHold *hold, const void *source)
{
	NcHolds *holds = &ns->settings->holds;
	KeeperSearch search = {holds, (NcSource *) source, hold->row_values};

	if (hold->row_values != NULL && hold->row_trigger != NULL &&
		strcmp(hold->row_trigger,
			   NameStr(search.source->definition.trigger_name)) == 0 &&
		nc_try(find_keeper, &search) == NULL && search.row != NULL)
		nc_hold_hand_over(holds, hold, search.row);
}

/*
 * Follows a change of a table's primary key in the cool-downs of its rows.  The
 * old key's columns may be gone, so each row is found by its present name.
 */
void
nc_follow_primary_key_of(const NameData *name, Oid table)
{
	NcNamespace *ns = nc_namespace_latest(name);
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, ns->is_sharded ? NIL : ns->sources)
	{
		const NcSource *source = lfirst(cell);

		if (source->definition.table == table && source->hold_key != NULL &&
			source->hold_key->unique)
			nc_rewrite_holds(ns,
							 nc_holds_with_layouts(&ns->settings->holds,
												   NC_NO_LAYOUT, PG_INT64_MAX),
							 identify_keeper_again, source);
	}
	nc_cache_unpin();
}

/* The argument of look_for_rekeying(). */
typedef struct HolderRows
{
	const NcNamespace *ns;
	const NcHolder *holder;
} HolderRows;

/* Searches for a holder's tuple that a migration is rewriting for new keys. */
static NcRival
look_for_rekeying(void *arg)
{
	const HolderRows *rows = arg;
	ListCell *cell;

	foreach(cell,
			nc_holds_with_holder(&rows->ns->settings->holds, rows->holder))
	{
		const NcHold *hold = lfirst(cell);

		if (TransactionIdIsValid(hold->pending) && hold->name.bytes != NULL &&
			hold->layout != rows->ns->layout)
			return (NcRival){{NC_HELD}, hold->pending};
	}
	return (NcRival){{NC_AVAILABLE}};
}

/*
 * Waits for any migration that is rewriting a holder's rows for new keys, and
 * returns true if there was one.  A release or a revocation must then be
 * repeated, since nc_holds_drop() cannot delete those rows.
 */
bool
nc_holds_were_rekeyed(const NcNamespace *ns, const NcHolder *holder)
{
	HolderRows rows = {ns, holder};
	bool waited = TransactionIdIsValid(look_for_rekeying(&rows).pending) &&
				  nc_race(look_for_rekeying, &rows).reason == NC_AVAILABLE;

	return waited || nc_namespace_latest(&ns->name)->layout != ns->layout;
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

/* Computes a name's hashes from the inputs of a source's hold_key. */
NcHeldName
nc_held_name_of_inputs(const NcHolds *holds, NcSource *source,
					   const NcValues *inputs, uint64 known)
{
	NcHeldName held = {.of_skeleton = source->definition.of_skeletons};
	NcLastingHash hash = {0};
	NcValues parts;

	held.has_key =
		nc_key_evaluate(source->hold_key, inputs, known, &parts, NULL);
	if (held.has_key)
		hash = nc_key_lasting_hash(source->hold_key, inputs, &parts);
	held.key = nc_hold_key(holds, hash.key, held.of_skeleton);
	held.scope = hash.scope;
	held.unscoped = nc_hold_key(holds, hash.key - hash.scope, held.of_skeleton);
	if ((known & nc_input_bit(NC_NAME_INPUT)) == 0)
		return held;
	if (held.of_skeleton)
		held.like = nc_likeness(
			holds, source,
			nc_column_name(&source->column, inputs->values[NC_NAME_INPUT]));
	else if (unlikely(holds->some_in_any_scope))
		held.caseless = nc_caseless_key(
			holds,
			nc_column_name(&source->column, inputs->values[NC_NAME_INPUT]));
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
	uint64 hash;

	if (likely(!holds->some_in_any_scope &&
			   nc_source_hash_by_shortcut(source, name, &hash)))
	{
		bool of_skeleton = source->definition.of_skeletons;

		return (NcHeldName){
			true, nc_hold_key(holds, hash, of_skeleton),
			.of_skeleton = of_skeleton,
			.like = of_skeleton ? nc_likeness(holds, source, name) : NULL};
	}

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
	held = nc_held_name_of_inputs(holds, source, &inputs,
								  nc_first_inputs(source->hold_key->nasked) &
									  ~nc_input_bit(NC_NAME_INPUT));
	held.key = ~nc_hold_key(
		holds, nc_hash(wildcard.bytes, wildcard.length) + held.scope, false);
	held.caseless = nc_caseless_key(holds, wildcard);
	return held;
}

/*
 * Computes a row's hashes under one of a source's other_hold_keys.  The key's
 * layout is mixed in, so that equal values of different keys do not conflict.
 * "scope" is the scope's hash under the hold_key, which all of a hold's rows
 * share so that they are replaced and released together.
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

	held.has_key =
		row != NIL && nc_key_evaluate_if_accepted(key, &inputs, known, &parts);
	if (held.has_key)
		hash = nc_key_lasting_hash(key, &inputs, &parts);
	held.key = held.unscoped = nc_hold_key(
		holds, hash.key + nc_key_layout(key, source->definition.fold), false);
	return held;
}
