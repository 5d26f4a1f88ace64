/*
 * asker.c
 *		What holds, cool-downs and grants mean for a check.
 *
 * A check waits for nobody, so it goes by what is committed.  The asker is the
 * holder that the question or the session names, and the row that has the
 * question's current_name.
 */
#include "postgres.h"

#include "holds/holds.h"

static void
identify(NcAsker *asker)
{
	const NcQuestion *question = asker->question;
	const NcHolds *holds = &asker->ns->settings->holds;
	NcClaimant *claimant = &asker->claimant;
	ListCell *cell;

	if (asker->is_known)
		return;
	asker->is_known = true;
	nc_holds_follow_keys(asker->ns);
	claimant->holder = question->secret != NULL ?
						   nc_holder_of_secret(holds, *question->secret) :
						   nc_session_holder(holds);

	foreach(cell, asker->ns->sources)
	{
		NcSource *source = lfirst(cell);
		NcHeldName held =
			nc_held_name(holds, source, question->name, asker->scope);
		NcRow *row = question->current_name == NULL ?
						 NULL :
						 nc_row_by_name(holds, source, *question->current_name,
										asker->scope, true);

		claimant->is_granted =
			claimant->is_granted ||
			nc_has_grant(holds, &claimant->holder, &held, question->name);
		if (row != NULL)
			claimant->rows = lappend(claimant->rows, row);
	}
}

bool
nc_asker_is_granted(NcAsker *asker)
{
	if (!asker->ns->settings->holds.any)
		return false;
	identify(asker);
	return asker->claimant.is_granted;
}

/*
 * True if the only row that has the name in a source is the one that has
 * current_name in another column, since one row may have a name in both.
 */
bool
nc_only_asker_has(NcAsker *asker, NcSource *source)
{
	ListCell *cell;

	if (list_length(asker->ns->sources) == 1 ||
		!nc_source_key_covers_all(source))
		return false;

	identify(asker);
	foreach(cell, asker->claimant.rows)
	{
		const NcRow *row = lfirst(cell);
		NcRowSearch search = {source, nc_scope_row(source, asker->scope),
							  NC_ALL_ROWS, .own_row = row->slot};

		if (row->source->definition.table == source->definition.table &&
			!nc_sources_share_column(row->source, source))
			return nc_rival_row(&search, asker->question->name)
					   .verdict.reason == NC_AVAILABLE;
	}
	return false;
}

/* The slow part of nc_is_held_from(), for a key that the filter may have. */
static pg_noinline NcVerdict
ask_table(NcAsker *asker, NcSource *source, const NcHeldName *held)
{
	const NcName *current_name = asker->question->current_name;
	const NcHolds *holds = &asker->ns->settings->holds;
	NcHeldName current = {false};

	identify(asker);
	if (current_name != NULL)
		current = nc_held_name(holds, source, *current_name, asker->scope);
	asker->claimant.has_the_key = current.has_key && current.key == held->key;
	return nc_rival_hold(holds, held, &asker->claimant, false).verdict;
}

/* Is one of the name's keys kept for someone else?  If so, sets *verdict. */
bool
nc_is_held_from(NcAsker *asker, List *sources, NcVerdict *verdict)
{
	NcHolds *holds = &asker->ns->settings->holds;
	ListCell *cell;

	nc_holds_follow_keys(asker->ns);
	foreach(cell, sources)
	{
		NcHeldName held = nc_held_name(holds, lfirst(cell),
									   asker->question->name, asker->scope);
		NcVerdict found;

		if (likely(!nc_may_be_held(holds, &held)))
			continue;
		found = ask_table(asker, lfirst(cell), &held);
		if (found.reason != NC_AVAILABLE)
		{
			*verdict = found;
			return true;
		}
	}
	return false;
}

/* Is one of the name's keys kept for anyone, or about to be? */
bool
nc_is_maybe_held(NcNamespace *ns, List *sources, NcName name, Jsonb *scope)
{
	NcHolds *holds = &ns->settings->holds;
	ListCell *cell;

	if (!nc_holds_follow_keys(ns))
		return true;
	foreach(cell, sources)
	{
		NcHeldName held = nc_held_name(holds, lfirst(cell), name, scope);

		if (nc_may_be_held(holds, &held) &&
			nc_rival_hold(holds, &held, &(NcClaimant){{false}}, true)
					.verdict.reason != NC_AVAILABLE)
			return true;
	}
	return false;
}
