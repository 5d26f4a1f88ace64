/*
 * cooldown.c
 *		Starting cool-downs, and keeping them with their rows.
 *
 * A cool-down's holder is the hash of its row's primary key, or in a table
 * without one, of the row's name and scope.  It also stores the row's present
 * name.  So whenever any of these changes, all of the row's cool-downs are
 * rewritten.  The lock on the row keeps two such rewrites apart.
 */
#include "postgres.h"

#include "replication/logicalworker.h"

#include "holds/holds.h"

/* Lists the cool-downs of a row's old identity. */
static List *
list_cooldowns(const NcRowChange *change)
{
	bool keeps_identity =
		nc_same_holder(&change->from.holder, &change->to.holder);
	List *rows = nc_holds_in_series(&change->ns->settings->holds,
									&change->from.holder, NC_COOLDOWN, 0);
	ListCell *cell;

	foreach(cell, rows)
	{
		if ((!keeps_identity &&
			 !nc_hold_is_of_rows_time(lfirst(cell), &change->from)) ||
			nc_hold_is_for_other_row(lfirst(cell), &change->from))
			rows = foreach_delete_current(rows, cell);
	}
	return rows;
}

/* Looks for a release or a migration that is deleting a row's cool-down. */
static NcRival
look_for_deletion(void *change)
{
	return nc_pending_among(list_cooldowns(change));
}

/* Lists the cool-downs that are on the row's keys, or on its skeletons. */
static List *
on_claims(const NcRowChange *change, List *rows, bool of_skeleton)
{
	List *found = NIL;
	ListCell *row;
	ListCell *cell;

	foreach(row,
			nc_with_derived_keys(&change->ns->settings->holds, list_copy(rows)))
	{
		foreach(cell, change->claims)
		{
			const NcHeldName *held = &((NcClaim *) lfirst(cell))->held;

			if (held->of_skeleton == of_skeleton &&
				nc_hold_is_on(lfirst(row), held) &&
				nc_hold_is_of_rows_time(lfirst(row), &change->from))
				found = lappend(found, lfirst(row));
		}
	}
	return found;
}

/*
 * Lists the cool-downs' rows that end because the row has taken a name back.
 * One on a mere look-alike of the row's name goes on.
 */
static List *
taken_back(const NcRowChange *change, List *rows)
{
	List *ended = on_claims(change, rows, false);
	ListCell *cell;

	foreach(cell, ended != NIL ? on_claims(change, rows, true) : NIL)
	{
		if (nc_has_row_of(ended, lfirst(cell)))
			ended = lappend(ended, lfirst(cell));
	}
	return ended;
}

/*
 * Rewrites a row's cool-downs for its new version, or after a DELETE for
 * nobody.  Returns the model for one more that begins now, and sets
 * *is_at_limit if the row may have no more.
 *
 * We wait for an open release, since a rollback would otherwise leave the
 * cool-down with an identity that another row may get.  A subscription takes
 * that risk, as all later changes would queue behind it.
 */
NcHold
nc_cooldowns_follow(const NcRowChange *change, bool *is_at_limit)
{
	NcHolds *holds = &change->ns->settings->holds;
	const NcOptions *options = &change->ns->settings->options;
	List *rows = list_cooldowns(change);
	NcHold model = {NC_COOLDOWN};
	List *counted = NIL;
	List *kept = NIL;
	List *ended;
	ListCell *cell;

	if (TransactionIdIsValid(nc_pending_among(rows).pending) &&
		!IsLogicalWorker())
	{
		nc_race(look_for_deletion, (void *) change);
		rows = list_cooldowns(change);
	}

	ended = taken_back(change, rows);
	model.written_at = GetCurrentTimestamp();
	foreach(cell, rows)
	{
		NcHold *hold = lfirst(cell);

		if (!hold->is_live || !nc_hold_delete(holds, hold) ||
			hold->expires_at <= model.written_at ||
			nc_hold_is_among(hold, ended))
			continue;
		kept = lappend(kept, hold);
		if (hold->expires_at != change->provisional_until &&
			!nc_has_row_of(counted, hold))
			counted = lappend(counted, hold);
	}
	*is_at_limit = list_length(counted) >= options->cooldown_limit;

	if (kept != NIL || options->cooldown != NULL)
		nc_hold_keep_for_row(&model, &change->to);
	foreach(cell, kept)
	{
		NcHold *hold = lfirst(cell);

		hold->holder = model.holder;
		hold->row_trigger = model.row_trigger;
		hold->row_key = model.row_key;
		hold->row_values = model.row_values;
		hold->written_at = model.written_at;
		if (hold->expires_at != change->provisional_until || !*is_at_limit)
			nc_hold_insert(holds, hold);
	}
	if (options->cooldown != NULL)
		model.expires_at = nc_time_from_now(options->cooldown);
	return model;
}

/*
 * True if the keys that a row of a source has lost in a command should cool
 * down.  They need not if the row has lost none in its own indexes, if the name
 * has been released already, or if it has passed to another row, as in a swap.
 * In another source only this command's rows count: an older duplicate there
 * does not show that the name was handed on.
 */
bool
nc_name_is_given_up(NcCandidate *lost, const NcSource *source,
					CommandId command)
{
	bool lost_own_key = false;
	ListCell *cell;

	foreach(cell, lost->claims)
	{
		const NcClaim *claim = lfirst(cell);
		NcRowSearch search = claim->search;
		NcRival rival;

		if (claim->held.of_skeleton || search.in_any_scope)
			continue;

		lost_own_key |= search.source == source;
		search.rivals = search.source == source ? NC_ALL_ROWS : NC_NEW_ROWS;
		search.command = command;
		search.for_trigger = false;

		/* Pass over uncommitted rows, which could hide one of ours. */
		search.was_held = true;
		rival = nc_rival_row(&search, lost->name);
		if ((nc_rival_found(&rival) && !TransactionIdIsValid(rival.pending)) ||
			nc_was_released_since(&claim->held, command))
			return false;
	}
	return lost_own_key;
}

/* The state of nc_follow_primary_key_of(). */
typedef struct KeeperSearch
{
	const NcHolds *holds;
	NcSource *source;
	TimestampTz now;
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
identify_keeper_again(NcNamespace *ns, NcHold *hold, const void *arg)
{
	NcHolds *holds = &ns->settings->holds;
	KeeperSearch search = *(const KeeperSearch *) arg;
	NcHold changed = *hold;

	search.row_values = hold->row_values;
	if (hold->row_values == NULL || hold->row_trigger == NULL ||
		strcmp(hold->row_trigger,
			   NameStr(search.source->definition.trigger_name)) != 0 ||
		nc_try(find_keeper, &search) != NULL || search.row == NULL)
		return;

	nc_hold_keep_for_row(&changed, search.row);
	changed.written_at = search.now;
	if ((!nc_same_holder(&changed.holder, &hold->holder) ||
		 !nc_json_equal(changed.row_key, hold->row_key) ||
		 !nc_json_equal(changed.row_values, hold->row_values)) &&
		nc_hold_delete(holds, hold))
		nc_hold_insert(holds, &changed);
}

/*
 * Follows a change of a table's primary key in the cool-downs of its rows.  The
 * old key's columns may be gone, so each row is found by its present name.
 */
void
nc_follow_primary_key_of(const NameData *name, Oid table)
{
	NcNamespace *ns = nc_namespace_latest(name);
	const NcHolds *holds = &ns->settings->holds;
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, ns->is_sharded ? NIL : ns->sources)
	{
		NcSource *source = lfirst(cell);

		if (source->definition.table == table && source->hold_key != NULL &&
			source->hold_key->unique)
			nc_rewrite_holds(
				ns, nc_holds_with_layouts(holds, NC_NO_LAYOUT, PG_INT64_MAX),
				identify_keeper_again,
				&(KeeperSearch){holds, source, GetCurrentTimestamp()});
	}
	nc_cache_unpin();
}

/* Gives a cool-down to nobody, if its row was in the table of this trigger. */
static void
forget_keeper(NcNamespace *ns, NcHold *hold, const void *trigger)
{
	NcHold changed = *hold;

	if (!hold->holder.is_somebody || hold->row_trigger == NULL ||
		strcmp(hold->row_trigger, trigger) != 0)
		return;
	changed.holder = (NcHolder){false};
	changed.row_values = NULL;
	if (nc_hold_delete(&ns->settings->holds, hold))
		nc_hold_insert(&ns->settings->holds, &changed);
}

/*
 * Does for the cool-downs of a truncated table what a DELETE of each row would.
 * A new row with a reused primary key would otherwise inherit them.
 */
void
nc_follow_truncate(const NcDefinition *definition)
{
	NcNamespace *ns = nc_namespace_latest(&definition->ns);

	if (ns->is_sharded || !ns->settings->holds.any ||
		!nc_ownership_admits(&ns->settings->ownership, definition))
		return;
	nc_cache_pin();
	nc_rewrite_holds(
		ns,
		nc_holds_with_layouts(&ns->settings->holds, NC_NO_LAYOUT, PG_INT64_MAX),
		forget_keeper, NameStr(definition->trigger_name));
	nc_cache_unpin();
}
