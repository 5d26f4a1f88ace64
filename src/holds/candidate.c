/*
 * candidate.c
 *		Comparing a candidate with the holds and rows that may conflict.
 *
 * A hold, a grant and a write each make claims: one for every key that the name
 * has in the namespace.  They share this code so that they agree on those keys.
 * A check makes no claims and waits for nobody; it goes by committed holds.
 */
#include "postgres.h"

#include "core/unicode.h"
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
 * Adds a claim like "first" for another key of its source, if the name has that
 * key.  A written row gives further scope columns, and in its own table also
 * those that a partial index reads.
 */
static void
add_other_key(NcCandidate *candidate, const NcClaim *first, NcKey *key,
			  TupleTableSlot *written, bool is_own_table)
{
	NcClaim *claim = palloc(sizeof(NcClaim));
	NcRowSearch whole;

	claim->search = (NcRowSearch){first->search.source, first->search.scope_row,
								  written != NULL ? NC_NO_ROWS : NC_ALL_ROWS,
								  .other_key = key};
	if (written != NULL &&
		!nc_search_take_columns(&claim->search, key, key->nasked, written))
		return;
	whole = claim->search;
	if (is_own_table)
		nc_search_take_columns(&whole, key, key->ninputs, written);
	claim->held = nc_held_name_in_other_key(
		nc_claims_holds(candidate), whole.source, key,
		nc_row_with_name(whole.scope_row, whole.source, candidate->name),
		first->held.scope);
	if (claim->held.has_key)
		candidate->claims = lappend(candidate->claims, claim);
}

/*
 * Adds the claims for the other keys of the sources that are claimed already.
 * "written" is NULL for a hold or a grant.  For a write, the indexes themselves
 * refuse conflicting rows, so these claims conflict only with holds.
 */
void
nc_claims_add_other_keys(NcCandidate *candidate, TupleTableSlot *written)
{
	int count = list_length(candidate->claims);
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		const NcClaim *first = list_nth(candidate->claims, i);
		const NcClaim *own = linitial(candidate->claims);
		NcSource *source = first->search.source;
		bool is_own_table =
			written != NULL &&
			source->definition.table == own->search.source->definition.table;

		if (first->search.in_any_scope || !nc_has_other_hold_keys(source))
			continue;
		foreach(cell,
				is_own_table ?
					nc_other_hold_keys_in(source, written->tts_tableOid) :
					nc_other_hold_keys_for(
						source, nc_row_with_name(first->search.scope_row,
												 source, candidate->name)))
			add_other_key(candidate, first, lfirst(cell), written,
						  is_own_table);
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
	nc_claims_add_other_keys(&candidate, NULL);
	return candidate;
}

/*
 * Like nc_claims_in_scope(), for a granted wildcard.  It conflicts with no row.
 */
NcCandidate
nc_claims_of_wildcard(NcNamespace *ns, NcName wildcard, Jsonb *scope,
					  NcHolder holder)
{
	NcCandidate candidate = {ns, nc_case_fold(wildcard), scope,
							 .holder = holder};
	ListCell *cell;

	nc_namespace_require_sources(ns);
	nc_holds_follow_keys(ns);
	foreach(cell, ns->sources)
	{
		NcClaim *claim = palloc0(sizeof(NcClaim));

		nc_source_require_hold_key(lfirst(cell));
		claim->held = nc_held_wildcard(&ns->settings->holds, lfirst(cell),
									   candidate.name, scope);
		if (claim->held.has_key)
			candidate.claims = lappend(candidate.claims, claim);
	}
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

		if (!claim->held.of_skeleton && claim->search.other_key == NULL &&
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

/*
 * Lists the holder's holds in the scopes of its claims, except those in "kept".
 * They are live or uncommitted, and may have expired.
 */
List *
nc_claims_holder_has(const NcCandidate *candidate, List *kept)
{
	const NcClaim *previous = NULL;
	List *rows = NIL;
	ListCell *cell;
	ListCell *row;

	foreach(cell, candidate->claims)
	{
		const NcClaim *claim = lfirst(cell);

		if (claim->search.in_any_scope ||
			(previous != NULL && previous->held.scope == claim->held.scope))
			continue;
		previous = claim;
		foreach(row, nc_holds_of(nc_claims_holds(candidate), &candidate->holder,
								 NC_HOLD, &claim->held))
		{
			if (!nc_hold_is_among(lfirst(row), kept))
				rows = lappend(rows, lfirst(row));
		}
	}
	return rows;
}

/*
 * Lists the live or uncommitted rows of the holds on a candidate's name, and
 * locks them in place.  With "own_grants", only the holder's grants are listed.
 *
 * A row on a look-alike key can be another name's, as can a grant's row on a
 * second index's key.  Such a row is listed only if it stores this very name,
 * or if its hold is found anyway.  A hold in another scope can share the key of
 * an unscoped index, and then only that row is listed.
 */
List *
nc_claims_rows(const NcCandidate *candidate, bool own_grants)
{
	const NcHolds *holds = nc_claims_holds(candidate);
	bool has_scope = false;
	List *in_scope = NIL;
	List *doubtful = NIL;
	List *found = NIL;
	List *rows = NIL;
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
			doubtful = list_concat(doubtful, on_key);
		else
			found = list_concat(found, on_key);
		if (claim->held.scope != 0 && !is_other)
		{
			has_scope = true;
			in_scope = list_concat(in_scope, on_key);
		}
	}
	foreach(cell, list_concat_copy(found, doubtful))
	{
		NcHold *hold = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (nc_hold_is_among(hold, rows) ||
			!(nc_has_row_of(found, hold) ||
			  (hold->name.bytes != NULL &&
			   nc_name_equal(hold->name, candidate->name))))
			continue;
		rows = lappend(rows, hold);
		if (!has_scope || hold->scope_values == NULL ||
			nc_has_row_of(in_scope, hold))
			rows = list_concat(rows, nc_hold_siblings(holds, hold));
	}
	return rows;
}

/* Looks for an unused hold of ours that another transaction is changing. */
static NcRival
look_for_renewal(void *arg)
{
	const NcCandidate *candidate = arg;
	List *unused = NIL;
	ListCell *row;
	ListCell *cell;

	foreach(row, nc_claims_holder_has(candidate, NIL))
	{
		foreach(cell, candidate->claims)
		{
			const NcClaim *claim = lfirst(cell);

			if (!claim->search.was_held &&
				nc_hold_is_on(lfirst(row), &claim->held))
				unused = lappend(unused, lfirst(row));
		}
	}
	return nc_pending_among(unused);
}

/*
 * Deletes the holder's holds on the claimed keys, and appends them to *used.
 * Returns true if every key was held.
 */
static bool
use_holds_now(NcCandidate *candidate, List **used)
{
	const NcHolds *holds = nc_claims_holds(candidate);
	List *rows = nc_claims_holder_has(candidate, NIL);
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
		nc_holds_drop(nc_claims_holds(candidate),
					  nc_claims_holder_has(candidate, NIL));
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
nc_claims_store(const NcCandidate *candidate, NcHold model)
{
	List *stored = NIL;
	ListCell *cell;

	model.name = candidate->name;
	model.scope_values = candidate->scope;
	model.layout = candidate->ns->layout;
	if (model.written_at == 0)
		model.written_at = GetCurrentTimestamp();
	model.created_at = model.written_at;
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

/* True if two keys have the same columns of one table, in the same order. */
static bool
have_same_inputs(const NcKey *a, const NcKey *b)
{
	bool same = a->table == b->table && a->nasked == b->nasked;

	for (int i = 0; same && i < a->nasked; i++)
		same = a->inputs[i].attnum == b->inputs[i].attnum &&
			   a->inputs[i].type == b->inputs[i].type;
	return same;
}

static pg_noinline NcHashes
compute_hashes(const NcCandidate *candidate, NcSource *source)
{
	const NcHashes *previous = &candidate->hashes;
	NcHashes hashes = {source};
	uint64 hash;

	hashes.are_known =
		nc_source_hash_by_shortcut(source, candidate->name, &hash);
	if (!hashes.are_known)
		return hashes;

	/* A source of look-alikes usually has the scope that was just converted. */
	if (previous->scope != NULL &&
		have_same_inputs(previous->source->key, source->key))
		hashes.scope = previous->scope;
	else if (source->key->nasked > 1)
	{
		hashes.scope = palloc(sizeof(NcValues));
		nc_scope_fill(source->key, candidate->scope, hashes.scope);
	}
	hashes.for_filter = nc_hash_in_scope(source->key, hash, hashes.scope);
	if (nc_settings_use_holds(candidate->ns->settings))
		hashes.for_holds =
			nc_lasting_hash_in_scope(source->key, hash, hashes.scope);
	return hashes;
}

/*
 * Returns a check's hashes in a source, or NULL if they take the executor.
 * Several stages need them in turn, so the latest are kept.
 */
const NcHashes *
nc_candidate_hashes(NcCandidate *candidate, NcSource *source)
{
	if (candidate->hashes.source != source)
		candidate->hashes = compute_hashes(candidate, source);
	return candidate->hashes.are_known ? &candidate->hashes : NULL;
}

/*
 * Like nc_may_be_held(), for a check's name in a source.  Sets *held only if
 * the result is true, which spares most names that work.
 */
static inline bool
may_be_held_in(NcCandidate *candidate, NcSource *source, NcHeldName *held)
{
	NcHolds *holds = nc_claims_holds(candidate);
	const NcHashes *hashes =
		holds->derived == NULL ? nc_candidate_hashes(candidate, source) : NULL;

	if (hashes == NULL)
	{
		*held = nc_held_name(holds, source, candidate->name, candidate->scope);
		return nc_may_be_held(holds, held);
	}
	if (!nc_holds_maybe_have(holds,
							 nc_hold_key(holds, hashes->for_holds.key,
										 source->definition.of_skeletons)))
		return false;
	*held = nc_held_name(holds, source, candidate->name, candidate->scope);
	return true;
}

/* Finds a check's holder, its grants, and the row that has current_name. */
static void
identify(NcCandidate *candidate)
{
	NcHolds *holds = nc_claims_holds(candidate);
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
		if (row != NULL && nc_tuple_is_visible(row->source, row->slot))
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

/* True if no row but nc_own_row_beside() has the name in a source. */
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

/* Computes a check's claims in one source, for its name or its current_name. */
static List *
claims_in_source(const NcCandidate *candidate, NcSource *source, NcName name)
{
	NcCandidate claims = {candidate->ns, name};

	nc_claims_add(
		&claims, (NcRowSearch){source, nc_scope_row(source, candidate->scope)});
	nc_claims_add_other_keys(&claims, NULL);
	return claims.claims;
}

/* True if one key of the name is held for someone else; then sets *verdict. */
static pg_noinline bool
key_is_held(NcCandidate *candidate, NcSource *source, const NcHeldName *held,
			NcVerdict *verdict)
{
	NcRival rival;
	ListCell *cell;

	identify(candidate);
	candidate->has_the_key = false;
	foreach(cell,
			candidate->current_name != NULL ?
				claims_in_source(candidate, source, *candidate->current_name) :
				NIL)
	{
		const NcHeldName *current = &((NcClaim *) lfirst(cell))->held;

		if (current->key != held->key)
			continue;
		candidate->has_the_key = true;
		if (held->like != NULL)
			held->like->present = nc_likeness_appearance(current->like);
	}
	rival = nc_rival_hold(nc_claims_holds(candidate), held, candidate, false);
	if (nc_rival_found(&rival))
		*verdict = rival.verdict;
	return nc_rival_found(&rival);
}

/*
 * True if a hold, cool-down or grant keeps any of the name's keys in these
 * sources for someone else.  If so, sets *verdict.
 */
bool
nc_is_held_for_another(NcCandidate *candidate, List *sources,
					   NcVerdict *verdict)
{
	NcHolds *holds = nc_claims_holds(candidate);
	ListCell *cell;
	ListCell *other;

	nc_holds_follow_keys(candidate->ns);
	foreach(cell, sources)
	{
		NcSource *source = lfirst(cell);
		NcHeldName held;

		if (unlikely(may_be_held_in(candidate, source, &held)) &&
			key_is_held(candidate, source, &held, verdict))
			return true;
		foreach(other,
				nc_has_other_hold_keys(source) ?
					claims_in_source(candidate, source, candidate->name) :
					NIL)
		{
			const NcClaim *claim = lfirst(other);

			if (claim->search.other_key != NULL &&
				nc_may_be_held(holds, &claim->held) &&
				key_is_held(candidate, source, &claim->held, verdict))
				return true;
		}
	}
	return false;
}

/* True if the name is held for anyone in these sources, even uncommitted. */
bool
nc_is_maybe_held(NcCandidate *candidate, List *sources)
{
	NcHolds *holds = nc_claims_holds(candidate);
	bool maybe;

	nc_cache_pin();
	maybe = !nc_holds_follow_keys(candidate->ns);
	for (int i = 0; !maybe && i < list_length(sources); i++)
	{
		NcHeldName held;

		maybe = may_be_held_in(candidate, list_nth(sources, i), &held) &&
				nc_rival_hold(holds, &held, candidate, true).verdict.reason !=
					NC_AVAILABLE;
	}
	nc_cache_unpin();
	return maybe;
}
