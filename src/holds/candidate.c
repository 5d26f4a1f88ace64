/*
 * candidate.c
 *		Comparing the name in a check with the holds.
 *
 * An exact check takes part in no race, and ignores other transactions'
 * uncommitted holds.  Most names have no hold, so we ask the filter on
 * namecheck_hold first.  Only after a "maybe" do we look up the holder and the
 * row to be renamed.
 */
#include "postgres.h"

#include "holds/holds.h"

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

	/* Reuse the scope's values if the previous source has the same columns. */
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
 * Returns the hashes of a check's name in a source, or NULL if the source's
 * shortcut does not apply.  Several stages need the same hashes, so the
 * candidate caches them for the source that was last passed.
 */
const NcHashes *
nc_candidate_hashes(NcCandidate *candidate, NcSource *source)
{
	if (candidate->hashes.source != source)
		candidate->hashes = compute_hashes(candidate, source);
	return candidate->hashes.are_known ? &candidate->hashes : NULL;
}

/*
 * Like nc_may_be_held(), for a check's name in a source.  *held is valid only
 * if the result is true, because we avoid computing all of it for a name that
 * the filter rules out.
 */
static pg_attribute_always_inline bool
may_be_held_in(NcCandidate *candidate, NcSource *source, NcHeldName *held)
{
	NcHolds *holds = nc_claims_holds(candidate);
	bool has_one_key =
		holds->derived == NULL &&
		!(holds->has_skeletons && source->definition.of_skeletons);
	const NcHashes *hashes =
		has_one_key ? nc_candidate_hashes(candidate, source) : NULL;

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

/* Sets a check's "holder", "is_granted" and "rows", on the first call only. */
static void
identify(NcCandidate *candidate)
{
	NcHolds *holds = nc_claims_holds(candidate);
	ListCell *cell;

	if (candidate->is_identified)
		return;
	candidate->is_identified = true;
	nc_holds_follow_keys(candidate->ns);
	candidate->holder =
		nc_holder_of_secret(holds, candidate->secret != NULL ?
									   *candidate->secret :
									   nc_name_of_string(nc_holder_setting));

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

		/*
		 * Ignore a row that the user cannot see.  Otherwise the row's
		 * cool-downs would show as available, which would reveal its old names.
		 */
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
 * Returns the row to be renamed, if that row is in this source's table but has
 * current_name in another watched column.  Otherwise returns NULL.  One row may
 * have the same name in two columns, so the caller does not count the returned
 * row as a conflict.
 */
static const TupleTableSlot *
own_row_in(NcCandidate *candidate, const NcSource *source)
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

/*
 * True if no row but the one to be renamed has the name in this source, as when
 * a user changes their username to their own nickname.  False unless
 * current_name is in another column than the source's.
 */
bool
nc_only_own_row_has_name(NcCandidate *candidate, NcSource *source)
{
	NcRowSearch search = {source, nc_scope_row(source, candidate->scope),
						  NC_ALL_ROWS};

	if (nc_source_key_covers_all(source))
		search.own_row = own_row_in(candidate, source);
	return search.own_row != NULL &&
		   nc_rival_row(&search, candidate->name).verdict.reason ==
			   NC_AVAILABLE;
}

/*
 * Searches a source of look-alike keys for a row that is too similar to a
 * check's name.  "row" has the name and the scope.  The caller has locked the
 * table.
 */
NcLookup
nc_look_up_similar(NcCandidate *candidate, NcSource *source, List *row,
				   NcName *similar_to)
{
	const NcHolds *holds = nc_claims_holds(candidate);
	NcHeldName held =
		nc_held_name(holds, source, candidate->name, candidate->scope);
	NcRowSearch search = {source, .rivals = NC_ALL_ROWS, .like = held.like};

	if (!held.has_key)
		return NC_LOOKUP_NO_KEY;
	if (candidate->current_name != NULL)
	{
		NcHeldName present = nc_held_name(
			holds, source, *candidate->current_name, candidate->scope);

		if (present.has_key && present.key == held.key &&
			nc_likeness_is_kept(held.like,
								nc_likeness_appearance(present.like)))
			return NC_LOOKUP_NO_KEY;
		search.own_row = own_row_in(candidate, source);
	}
	return nc_committed_rival_row(&search, row, similar_to);
}

/* Lists the claims that a name would make in one source, in a check's scope. */
static List *
claims_in_source(const NcCandidate *candidate, NcSource *source, NcName name)
{
	NcCandidate claims = {candidate->ns, name};

	nc_claims_add(
		&claims, (NcRowSearch){source, nc_scope_row(source, candidate->scope)});
	nc_claims_add_other_keys(&claims, NULL);
	return claims.claims;
}

/*
 * True if a tuple on one key of a check's name keeps the name for someone else.
 * If so, sets *verdict.
 */
static pg_noinline bool
key_is_held(NcCandidate *candidate, NcSource *source, const NcHeldName *held,
			NcVerdict *verdict)
{
	List *present = NIL;
	NcRival rival;
	ListCell *cell;

	identify(candidate);
	if (candidate->current_name != NULL)
		present = claims_in_source(candidate, source, *candidate->current_name);
	candidate->has_the_key = false;
	foreach(cell, present)
	{
		const NcHeldName *current = &((NcClaim *) lfirst(cell))->held;

		if (current->key != held->key)
			continue;
		candidate->has_the_key = true;
		if (held->like != NULL)
			held->like->present = nc_likeness_appearance(current->like);
	}
	rival = nc_rival_hold(candidate, held, false);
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
		if (!nc_has_other_hold_keys(source))
			continue;
		foreach(other, claims_in_source(candidate, source, candidate->name))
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

/*
 * True if a name is kept for anyone in these sources, even by an uncommitted
 * hold.  Also true if we cannot tell, as with stale holds in a parallel query.
 * This is for username_maybe_taken(); the caller need not call nc_cache_pin().
 */
bool
nc_is_maybe_held(NcCandidate *candidate, List *sources)
{
	bool maybe;

	nc_cache_pin();
	maybe = !nc_holds_follow_keys(candidate->ns);
	for (int i = 0; !maybe && i < list_length(sources); i++)
	{
		NcHeldName held;

		maybe = may_be_held_in(candidate, list_nth(sources, i), &held) &&
				nc_rival_hold(candidate, &held, true).verdict.reason !=
					NC_AVAILABLE;
	}
	nc_cache_unpin();
	return maybe;
}
