/*
 * candidate.c
 *		Comparing a candidate with the holds and rows that may conflict.
 *
 * A hold, a grant and a write each make claims: one for every key that the name
 * has in the namespace.  They share this code so that they agree on those keys.
 * A check makes no claims and waits for nobody; it goes by committed holds.
 */
#include "postgres.h"

#include "holds/holds.h"

/* Adds a claim for the name's key in one source, if it has a key there. */
void
nc_claims_add(NcCandidate *candidate, NcRowSearch search)
{
	NcSource *source = search.source;
	List *row = nc_row_with_name(search.scope_row, source, candidate->name);
	const NcHolds *holds = nc_claims_holds(candidate);
	NcClaim claim = {.search = search};
	NcValues inputs;

	if (row == NIL || source->hold_key == NULL)
		return;

	if (search.in_any_scope)
		claim.held = nc_held_name_in_any_scope(holds, source, candidate->name);
	else
	{
		uint64 known = nc_row_inputs(row, source->hold_key, &inputs);

		claim.held = nc_held_name_of_inputs(holds, source, &inputs, known);
	}

	claim.search.like = claim.held.like;

	/* An expression that mixes the name with the scope has no key alone. */
	if (search.in_any_scope && !claim.held.has_key)
		claim.held.key = nc_hash(candidate->name.bytes, candidate->name.length);
	if (search.in_any_scope || claim.held.has_key)
		candidate->claims =
			lappend(candidate->claims,
					memcpy(palloc(sizeof(claim)), &claim, sizeof(claim)));
}

/*
 * Adds a claim for each of the other_hold_keys of the sources that are claimed
 * already.  Without these, a stranger could take a held name from its holder by
 * storing a spelling that conflicts with it in a second unique index.
 */
void
nc_claims_add_other_keys(NcCandidate *candidate, NcRivalRows rivals)
{
	int count = list_length(candidate->claims);
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		const NcClaim *first = list_nth(candidate->claims, i);
		NcSource *source = first->search.source;

		foreach(cell,
				first->search.in_any_scope ? NIL : source->other_hold_keys)
		{
			NcKey *key = lfirst(cell);
			NcClaim *claim = palloc(sizeof(NcClaim));

			claim->search = (NcRowSearch){source, first->search.scope_row,
										  rivals, .other_index = key->index};
			claim->held = nc_held_name_in_other_key(
				nc_claims_holds(candidate), source, key,
				nc_row_with_name(first->search.scope_row, source,
								 candidate->name),
				first->held.scope);
			if (claim->held.has_key)
				candidate->claims = lappend(candidate->claims, claim);
		}
	}
}

/* Makes a candidate with its claims in every source, for a hold or a grant. */
NcCandidate
nc_claims_in_scope(NcNamespace *ns, NcName name, Jsonb *scope, NcHolder holder)
{
	NcCandidate candidate = {ns, name, scope, .holder = holder};
	ListCell *cell;

	nc_namespace_require_sources(ns);
	nc_holds_follow_keys(ns);
	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcSource *source = lfirst(cell);

		nc_source_require_hold_key(source);
		nc_claims_add(
			&candidate,
			(NcRowSearch){source, nc_scope_row(source, scope), NC_ALL_ROWS});
	}
	nc_claims_add_other_keys(&candidate, NC_ALL_ROWS);
	return candidate;
}

/* True if the candidate's holder has a grant for the name in some source. */
bool
nc_claims_are_granted(const NcCandidate *candidate)
{
	ListCell *cell;

	foreach(cell, candidate->claims)
	{
		const NcClaim *claim = lfirst(cell);

		if (!claim->held.of_skeleton &&
			!OidIsValid(claim->search.other_index) &&
			nc_has_grant(nc_claims_holds(candidate), &candidate->holder,
						 &claim->held, candidate->name))
			return true;
	}
	return false;
}

/* Searches for another holder's hold on the key of one claim. */
static NcRival
rival_hold(NcCandidate *candidate, const NcClaim *claim)
{
	NcHolds *holds = nc_claims_holds(candidate);

	if (claim->search.was_held || claim->search.in_any_scope ||
		!nc_settings_use_holds(candidate->ns->settings) ||
		!nc_may_be_held(holds, &claim->held))
		return (NcRival){{NC_AVAILABLE}};
	return nc_rival_hold(holds, &claim->held, candidate, true);
}

/*
 * Searches for a hold or a row that conflicts with one claim.  A hold can
 * become a row at any moment, and a row a cool-down, so searching in that order
 * ensures that we see one or the other.
 */
static NcRival
rival_in_source(NcCandidate *candidate, const NcClaim *claim)
{
	NcRival rival = rival_hold(candidate, claim);

	if (nc_rival_found(&rival) || claim->search.rivals == NC_NO_ROWS ||
		(claim->held.of_skeleton && candidate->is_granted))
		return rival;

	rival = nc_rival_row(&claim->search, candidate->name);
	if (nc_rival_found(&rival) ||
		candidate->ns->settings->options.cooldown == NULL)
		return rival;
	return rival_hold(candidate, claim);
}

/*
 * Searches for a rival to any claim.  A committed rival is preferred to an
 * uncommitted one, since it decides the race with no waiting.
 */
static NcRival
look_for_rival(void *arg)
{
	NcCandidate *candidate = arg;
	NcRival pending = {{NC_AVAILABLE}};
	ListCell *cell;

	foreach(cell, candidate->claims)
	{
		NcRival rival = rival_in_source(candidate, lfirst(cell));

		if (nc_rival_found(&rival) && !TransactionIdIsValid(rival.pending))
			return rival;
		if (!nc_rival_found(&pending))
			pending = rival;
	}
	return pending;
}

/*
 * Decides whether the candidate wins its claims.  The caller has already made
 * them visible, by writing a row or a hold.
 *
 * A holder has won its key already, so it ignores uncommitted rows: their
 * writers will find the hold and fail.  A committed row still conflicts, since
 * a write with namecheck.enforce off gets past a hold.  This is decided for
 * each key, as two spellings of one name can have different skeletons.
 */
NcVerdict
nc_claims_race(NcCandidate *candidate)
{
	return nc_race(look_for_rival, candidate);
}

/* Looks for an unused hold of ours that another transaction is changing. */
static NcRival
look_for_renewal(void *arg)
{
	const NcCandidate *candidate = arg;
	ListCell *row;
	ListCell *cell;

	foreach(row, nc_holds_of(nc_claims_holds(candidate), &candidate->holder))
	{
		const NcHold *hold = lfirst(row);

		if (hold->kind != NC_HOLD || !TransactionIdIsValid(hold->pending) ||
			hold->expires_at <= GetCurrentTimestamp())
			continue;
		foreach(cell, candidate->claims)
		{
			const NcClaim *claim = lfirst(cell);

			if (!claim->search.was_held && nc_hold_is_on(hold, &claim->held))
				return (NcRival){{NC_HELD}, hold->pending};
		}
	}
	return (NcRival){{NC_AVAILABLE}};
}

/*
 * Deletes the holder's holds on the claimed keys, and appends them to *used.
 * Returns true if every key was held.
 */
static bool
use_holds_now(NcCandidate *candidate, List **used)
{
	const NcHolds *holds = nc_claims_holds(candidate);
	List *rows = nc_holds_of(holds, &candidate->holder);
	bool had_all = true;
	ListCell *cell;

	foreach(cell, candidate->claims)
	{
		NcClaim *claim = lfirst(cell);
		NcHold *hold = nc_find_hold(rows, &claim->held);

		/* Sources that compare alike share one row. */
		if (hold != NULL && nc_find_hold(*used, &claim->held) == NULL &&
			nc_hold_delete(holds, hold))
			*used = lappend(*used, hold);
		claim->search.was_held =
			nc_hold_covers(&claim->held, nc_find_hold(*used, &claim->held));
		had_all =
			had_all && (claim->search.was_held || claim->search.in_any_scope);
	}
	return had_all;
}

/*
 * Consumes the holder's hold on the name of a row that it has written.
 *
 * A hold on a mere look-alike stays, but its tuple for the skeleton is deleted
 * and inserted again.  Only one transaction at a time can delete the tuple, so
 * two writes by one holder cannot both skip the race.
 *
 * We wait for a hold that another transaction is renewing.  A write that went
 * ahead without the hold could lose to a later writer, or win and leave the
 * hold to be used a second time.
 */
void
nc_claims_use_holds(NcCandidate *candidate)
{
	const NcClaim *own = linitial(candidate->claims);
	List *used = NIL;
	ListCell *cell;

	if (!candidate->holder.is_somebody)
		return;

	if (!use_holds_now(candidate, &used) &&
		nc_race(look_for_renewal, candidate).reason == NC_AVAILABLE)
		use_holds_now(candidate, &used);

	if (own->search.was_held)
		nc_claims_drop(candidate, &candidate->holder, NC_HOLD, NIL);
	else
	{
		foreach(cell, used)
			nc_hold_insert(nc_claims_holds(candidate), lfirst(cell));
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
 * Invalidates the namespace in all backends if its keys changed while we were
 * storing holds.  A backend that has already derived the keys of stale rows
 * would otherwise miss the rows that we stored.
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

/* Inserts a copy of "model" for each claimed key, and returns the copies. */
List *
nc_claims_store_as(const NcCandidate *candidate, NcHold model)
{
	List *stored = NIL;
	ListCell *cell;

	model.name = candidate->name;
	model.scope_values = candidate->scope;
	model.layout = candidate->ns->layout;
	foreach(cell, candidate->claims)
	{
		const NcClaim *claim = lfirst(cell);
		NcHold *hold;

		if (claim->search.in_any_scope || has_key(stored, claim->held.key))
			continue;
		hold = memcpy(palloc(sizeof(NcHold)), &model, sizeof(NcHold));
		hold->key = claim->held.key;
		hold->scope = claim->held.scope;
		nc_hold_insert(nc_claims_holds(candidate), hold);
		stored = lappend(stored, hold);
	}
	announce_if_stale(candidate->ns);
	return stored;
}

/* Inserts a hold or a grant on each claimed key, for the candidate's holder. */
List *
nc_claims_store(const NcCandidate *candidate, NcHoldKind kind,
				TimestampTz expires_at)
{
	return nc_claims_store_as(
		candidate,
		(NcHold){kind, .holder = candidate->holder, .expires_at = expires_at});
}

/* Calls nc_holds_drop() for each claim. */
int
nc_claims_drop(const NcCandidate *candidate, const NcHolder *holder,
			   NcHoldKind kind, List *kept)
{
	int dropped = 0;
	ListCell *cell;

	foreach(cell, candidate->claims)
	{
		const NcClaim *claim = lfirst(cell);

		if (!claim->search.in_any_scope)
			dropped += nc_holds_drop(nc_claims_holds(candidate), holder, kind,
									 &claim->held, kept);
	}
	return dropped;
}

/* Finds a check's holder, its grants, and the row that has current_name. */
static void
identify(NcCandidate *candidate)
{
	const NcHolds *holds = &candidate->ns->settings->holds;
	ListCell *cell;

	if (candidate->is_identified)
		return;
	candidate->is_identified = true;
	nc_holds_follow_keys(candidate->ns);
	candidate->holder = candidate->secret != NULL ?
							nc_holder_of_secret(holds, *candidate->secret) :
							nc_session_holder(holds);

	foreach(cell, candidate->ns->sources)
	{
		NcSource *source = lfirst(cell);
		NcHeldName held =
			nc_held_name(holds, source, candidate->name, candidate->scope);
		NcRow *row = candidate->current_name == NULL ?
						 NULL :
						 nc_row_by_name(holds, source, *candidate->current_name,
										candidate->scope);

		candidate->is_granted =
			candidate->is_granted ||
			nc_has_grant(holds, &candidate->holder, &held, candidate->name);

		/* A hidden row would reveal whose previous name is cooling down. */
		if (row != NULL && nc_row_is_visible(row))
			candidate->rows = lappend(candidate->rows, row);
	}
}

/* True if a check's holder has a grant for the name. */
bool
nc_candidate_is_granted(NcCandidate *candidate)
{
	if (!candidate->ns->settings->holds.any)
		return false;
	identify(candidate);
	return candidate->is_granted;
}

/*
 * Returns the row being renamed if it is in a source's table, with current_name
 * in another column; or NULL.  One row may use a name in both columns.
 */
const TupleTableSlot *
nc_own_row_beside(NcCandidate *candidate, const NcSource *source)
{
	ListCell *cell;

	if (list_length(candidate->ns->sources) == 1)
		return NULL;

	identify(candidate);
	foreach(cell, candidate->rows)
	{
		const NcRow *row = lfirst(cell);

		if (row->source->definition.table == source->definition.table &&
			!nc_sources_share_column(row->source, source))
			return row->slot;
	}
	return NULL;
}

/* True if the only row with the name in a source is that of
 * nc_own_row_beside(). */
bool
nc_only_own_row_has_name(NcCandidate *candidate, NcSource *source)
{
	NcRowSearch search = {source, nc_scope_row(source, candidate->scope),
						  NC_ALL_ROWS};

	if (nc_source_key_covers_all(source))
		search.own_row = nc_own_row_beside(candidate, source);
	return search.own_row != NULL &&
		   nc_rival_row(&search, candidate->name).verdict.reason ==
			   NC_AVAILABLE;
}

/* Computes a name's hashes under "other_key", or if NULL the hold_key. */
static inline NcHeldName
held_name_under(const NcCandidate *candidate, NcSource *source,
				NcKey *other_key, NcName name)
{
	const NcHolds *holds = nc_claims_holds(candidate);

	if (other_key == NULL)
		return nc_held_name(holds, source, name, candidate->scope);
	return nc_held_name_in_other_key(
		holds, source, other_key,
		nc_row_with_name(nc_scope_row(source, candidate->scope), source, name),
		0);
}

/* Searches namecheck_hold for a key that its filter may have. */
static pg_noinline NcVerdict
search_holds(NcCandidate *candidate, NcSource *source, NcKey *other_key,
			 const NcHeldName *held)
{
	NcHeldName current = {false};

	identify(candidate);
	if (candidate->current_name != NULL)
		current = held_name_under(candidate, source, other_key,
								  *candidate->current_name);
	candidate->has_the_key = current.has_key && current.key == held->key;
	if (candidate->has_the_key && held->like != NULL)
		held->like->present = nc_likeness_appearance(current.like);
	return nc_rival_hold(nc_claims_holds(candidate), held, candidate, false)
		.verdict;
}

/* True if one key of the name is held for someone else; then sets *verdict. */
static inline bool
key_is_held(NcCandidate *candidate, NcSource *source, NcKey *other_key,
			NcVerdict *verdict)
{
	NcHeldName held =
		held_name_under(candidate, source, other_key, candidate->name);
	NcVerdict found;

	if (likely(!nc_may_be_held(nc_claims_holds(candidate), &held)))
		return false;
	found = search_holds(candidate, source, other_key, &held);
	if (found.reason != NC_AVAILABLE)
		*verdict = found;
	return found.reason != NC_AVAILABLE;
}

/*
 * True if a hold, cool-down or grant keeps any of the name's keys in these
 * sources for someone else.  If so, sets *verdict.
 */
bool
nc_is_held_for_another(NcCandidate *candidate, List *sources,
					   NcVerdict *verdict)
{
	ListCell *cell;
	ListCell *key;

	nc_holds_follow_keys(candidate->ns);
	foreach(cell, sources)
	{
		NcSource *source = lfirst(cell);

		if (key_is_held(candidate, source, NULL, verdict))
			return true;
		foreach(key, source->other_hold_keys)
		{
			if (key_is_held(candidate, source, lfirst(key), verdict))
				return true;
		}
	}
	return false;
}

/* True if the name is held for anyone in these sources, even uncommitted. */
bool
nc_is_maybe_held(const NcCandidate *candidate, List *sources)
{
	NcHolds *holds = nc_claims_holds(candidate);
	bool maybe;

	nc_cache_pin();
	maybe = !nc_holds_follow_keys(candidate->ns);
	for (int i = 0; !maybe && i < list_length(sources); i++)
	{
		NcHeldName held = nc_held_name(holds, list_nth(sources, i),
									   candidate->name, candidate->scope);

		maybe = nc_may_be_held(holds, &held) &&
				nc_rival_hold(holds, &held, candidate, true).verdict.reason !=
					NC_AVAILABLE;
	}
	nc_cache_unpin();
	return maybe;
}
