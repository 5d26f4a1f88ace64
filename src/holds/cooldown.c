/*
 * cooldown.c
 *		Starting cool-downs, and keeping them with their rows.
 *
 * A cool-down's holder is a hash that identifies its row; see
 * nc_identify_row().  The cool-down also stores the row's primary key, and the
 * row's present name and scope.  So whenever one of those changes, all of the
 * row's cool-downs are rewritten.  Two transactions cannot do that at once,
 * because the writer has the row locked.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "replication/logicalworker.h"

#include "holds/holds.h"

/* Returns the command that wrote an event's row. */
static CommandId
command_of(const TriggerData *event)
{
	if (!nc_is_stored_here(event))
		return GetCurrentCommandId(false);
	return TRIGGER_FIRED_BY_INSERT(event->tg_event) ?
			   HeapTupleHeaderGetCmin(event->tg_trigtuple->t_data) :
			   HeapTupleHeaderGetCmax(event->tg_trigtuple->t_data);
}

/*
 * True if the row has been updated or deleted again since this event, as by a
 * trigger that fired before ours.
 */
static bool
is_superseded(const TriggerData *event)
{
	HeapTuple written = TRIGGER_FIRED_BY_INSERT(event->tg_event) ?
							event->tg_trigtuple :
							event->tg_newtuple;

	return written != NULL && nc_is_stored_here(event) &&
		   nc_row_was_deleted(written->t_data);
}

/* Identifies a row by its latest version, for use when is_superseded(). */
static NcRow
identify_latest(const NcRowChange *change)
{
	Relation table = change->event->tg_relation;
	TupleTableSlot *latest = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan_tid(table, SnapshotSelf);
	ItemPointerData place = change->after.slot->tts_tid;
	bool exists;
	NcRow row;

	table_tuple_get_latest_tid(scan, &place);
	table_endscan(scan);
	exists = table_tuple_fetch_row_version(table, &place, SnapshotSelf, latest);
	row =
		nc_identify_copy(&change->ns->settings->holds, change->trigger->source,
						 table, exists ? latest : change->after.slot);
	row.is_deleted = !exists;
	ExecDropSingleTupleTableSlot(latest);
	return row;
}

/*
 * Sets change->before.row and change->after.row.  A newly inserted row owns no
 * cool-downs, so its holder is left as nobody, unless another trigger has
 * already updated the row and may have started one.
 */
void
nc_identify_versions(NcRowChange *change)
{
	const NcHolds *holds = &change->ns->settings->holds;
	const NcSource *source = change->trigger->source;
	const TriggerData *event = change->event;
	NcRow *before = &change->before.row;
	NcRow *after = &change->after.row;

	if (change->before.slot != NULL)
	{
		*before = nc_identify_row(holds, source, event->tg_relation,
								  change->before.slot);
		before->time = NC_BEFORE_COMMAND;
	}
	else if (change->move != NULL)
		before->holder = change->move->holder;

	if (change->after.slot == NULL)
	{
		*after = *before;
		after->is_deleted = true;
	}
	else if (is_superseded(event))
		*after = identify_latest(change);
	else if (before->is_known_by_key && !nc_primary_key_changed(event))
	{
		/* The primary key is unchanged, so reuse its hash. */
		*after = *before;
		after->slot = change->after.slot;
	}
	else if (change->before.slot != NULL || change->move != NULL)
		*after = nc_identify_row(holds, source, event->tg_relation,
								 change->after.slot);
	after->time = NC_SINCE_COMMAND;
	before->command = after->command = command_of(event);
}

/* Lists the tuples of the cool-downs that a row's old version owns. */
static List *
list_cooldowns(const NcRowChange *change)
{
	const NcRow *before = &change->before.row;
	bool keeps_holder =
		nc_same_holder(&before->holder, &change->after.row.holder);
	const NcHolds *holds = &change->ns->settings->holds;
	List *tuples = nc_holds_with_kind(holds, &before->holder, NC_COOLDOWN, 0);
	ListCell *cell;

	for (int i = 0; i < (int) lengthof(before->former_holders); i++)
		tuples = list_concat(
			tuples, nc_holds_with_kind(holds, &before->former_holders[i],
									   NC_COOLDOWN, 0));
	foreach(cell, tuples)
	{
		if (nc_hold_is_for_other_row(lfirst(cell), before) ||
			(!keeps_holder && !nc_hold_is_of_rows_time(lfirst(cell), before)))
			tuples = foreach_delete_current(tuples, cell);
	}
	return tuples;
}

/*
 * Callback for nc_race(): finds another transaction, such as a release or a
 * migration, that is deleting one of the row's cool-downs.
 */
static NcRival
look_for_deletion(void *change)
{
	return nc_pending_among(list_cooldowns(change));
}

/*
 * Given a row's cool-down tuples, lists the ones that end because the row has
 * taken their name back.  A match on the look-alike key counts only if the same
 * cool-down also matches on an ordinary key.  So a row that takes "rnaria" does
 * not end its cool-down on "maria".
 */
static List *
taken_back(const NcRowChange *change, List *tuples)
{
	List *ended = NIL;
	List *similar = NIL;
	ListCell *tuple;
	ListCell *cell;

	foreach(tuple, nc_with_derived_keys(&change->ns->settings->holds,
										list_copy(tuples)))
	{
		NcHold *hold = lfirst(tuple);

		foreach(cell, change->after.candidate.claims)
		{
			const NcHeldName *held = &((NcClaim *) lfirst(cell))->held;

			if (!nc_hold_is_on(hold, held) ||
				!nc_hold_is_of_rows_time(hold, &change->before.row))
				continue;
			if (held->of_skeleton)
				similar = lappend(similar, hold);
			else
				ended = lappend(ended, hold);
		}
	}
	foreach(cell, similar)
	{
		if (nc_has_same_hold(ended, lfirst(cell)))
			ended = lappend(ended, lfirst(cell));
	}
	return ended;
}

/*
 * Deletes the tuples of a row's cool-downs, and returns the ones to insert
 * again, which have neither expired nor been taken back.
 *
 * If another transaction is deleting one of the tuples, we wait for it.  If we
 * skipped the tuple and that transaction rolled back, the cool-down would be
 * left with the row's old identity, which another row may get.  A
 * subscription's worker takes that risk and does not wait, because waiting
 * would delay all later changes.
 */
static List *
delete_cooldowns(NcRowChange *change)
{
	List *tuples = list_cooldowns(change);
	List *continuing = NIL;
	List *ended;
	ListCell *cell;

	if (TransactionIdIsValid(nc_pending_among(tuples).pending) &&
		!IsLogicalWorker())
	{
		nc_race(look_for_deletion, change);
		tuples = list_cooldowns(change);
	}

	ended = taken_back(change, tuples);
	foreach(cell, tuples)
	{
		NcHold *hold = lfirst(cell);

		if (hold->is_live &&
			nc_hold_delete(&change->ns->settings->holds, hold) &&
			!nc_hold_has_expired(hold) && !nc_has_same_tuple(ended, hold))
			continuing = lappend(continuing, hold);
	}
	return continuing;
}

/*
 * Inserts a row's continuing cool-downs again, with the row's identity from
 * "model".  Returns true if the row has reached cooldown_limit.
 *
 * The DELETE half of a move between partitions starts a cool-down even at the
 * limit, because the INSERT half may take an old name back and so make room.
 * If the row is still at the limit in the INSERT half, we drop that cool-down
 * here.
 */
static bool
reinsert_cooldowns(const NcRowChange *change, List *tuples, const NcHold *model)
{
	TimestampTz of_move =
		change->move != NULL ? change->move->cooling_until : 0;
	List *counted = NIL;
	bool is_at_limit;
	ListCell *cell;

	foreach(cell, tuples)
	{
		NcHold *hold = lfirst(cell);

		if (hold->expires_at != of_move && !nc_has_same_hold(counted, hold))
			counted = lappend(counted, hold);
	}
	is_at_limit =
		list_length(counted) >= change->ns->settings->options.cooldown_limit;

	foreach(cell, tuples)
	{
		NcHold *hold = lfirst(cell);

		hold->holder = model->holder;
		hold->row_trigger = model->row_trigger;
		hold->row_key = model->row_key;
		hold->row_values = model->row_values;
		hold->written_at = model->written_at;
		if (hold->expires_at != of_move || !is_at_limit)
			nc_hold_insert(&change->ns->settings->holds, hold);
	}
	return is_at_limit;
}

/*
 * True if the keys that a row has lost should cool down.  Returns false if the
 * row lost no key in its own source, if the same command has called
 * namecheck_release() on the name, or if another row now has the name, as after
 * a swap.
 *
 * In other sources we look only for rows that this command wrote.  An older row
 * there was already a duplicate, and did not get the name from our row.
 */
static bool
is_given_up(const NcRowChange *change, const NcCandidate *lost)
{
	bool lost_own_key = false;
	ListCell *cell;

	foreach(cell, lost->claims)
	{
		const NcClaim *claim = lfirst(cell);
		NcRowSearch search = claim->search;
		bool is_own = search.source == change->trigger->source;
		NcRival rival;

		if (claim->held.of_skeleton || search.in_any_scope)
			continue;

		lost_own_key |= is_own;
		search.rivals = is_own ? NC_ALL_ROWS : NC_NEW_ROWS;
		search.command = change->before.row.command;
		search.for_trigger = false;

		/*
		 * Ignore rows that other transactions are inserting.  The scan stops at
		 * its first match, so such a row could hide the row that got the name.
		 */
		search.was_held = true;
		rival = nc_rival_row(&search, lost->name);
		if ((nc_rival_found(&rival) && !TransactionIdIsValid(rival.pending)) ||
			nc_was_released_since(&claim->held, search.command))
			return false;
	}
	return lost_own_key;
}

/*
 * Starts a cool-down on the keys that a row has lost.  The cool-down covers the
 * old name's look-alike keys even if the new name shares them, since the row
 * may be renamed again before the cool-down ends.
 */
static void
start_cooldown(const NcRowChange *change, NcCandidate lost, NcHold model)
{
	const NcRowVersion *before = &change->before;
	ListCell *cell;

	if (!is_given_up(change, &lost))
		return;

	foreach(cell, before->candidate.claims)
	{
		if (((NcClaim *) lfirst(cell))->held.of_skeleton)
			lost.claims = list_append_unique_ptr(lost.claims, lfirst(cell));
	}
	lost.scope = nc_claims_scope(&before->candidate, before->slot);
	nc_claims_store(&lost, model);
	nc_holds_sweep(&change->ns->settings->holds);
}

/*
 * Starts a cool-down when the old name's keys cannot be computed, as while the
 * index is missing.  We store a stale tuple with no scope.  derived_keys.c
 * computes its keys later, and the cool-down applies in every scope.
 */
static void
start_cooldown_with_no_key(const NcRowChange *change, NcHold model)
{
	NcHolds *holds = &change->ns->settings->holds;
	NcName new_name;

	if (!nc_row_trigger_name(change->trigger, change->before.slot,
							 &model.name) ||
		(nc_row_trigger_name(change->trigger, change->after.slot, &new_name) &&
		 nc_name_equal(new_name, model.name)))
		return;

	model.key = nc_caseless_key(holds, model.name);
	model.layout = NC_NO_LAYOUT;
	model.created_at = model.written_at;
	nc_hold_insert(holds, &model);
	nc_change_send(nc_name_of_string(holds->ns), NC_SETTINGS_CHANGED);
}

/*
 * Makes a temporary holder that owns a row's cool-downs between the DELETE and
 * the INSERT of a move.  We cannot keep the row's old holder, since the same
 * command may give the row's old primary key to another row.
 */
static NcHolder
holder_in_transit(const NcRowChange *change)
{
	const ItemPointerData *place = &change->before.slot->tts_tid;
	uint32 parts[] = {GetCurrentTransactionId(), change->trigger->oid,
					  ItemPointerGetBlockNumber(place),
					  ItemPointerGetOffsetNumber(place)};

	return nc_holder_of_bytes((NcName){(const char *) parts, sizeof(parts)},
							  &change->ns->settings->holds.salt);
}

/*
 * Transfers a row's cool-downs to its new version, or after a DELETE to nobody.
 * Then starts a cool-down on "lost", which has the claims that only the old
 * version makes.
 */
void
nc_update_cooldowns(NcRowChange *change, NcCandidate lost)
{
	const Interval *duration = change->ns->settings->options.cooldown;
	bool is_leaving = nc_row_is_leaving(change->event);
	NcRow *after = &change->after.row;
	NcHold model = {NC_COOLDOWN};
	List *continuing;
	bool is_at_limit;

	if (is_leaving && after->holder.is_somebody)
	{
		after->holder = holder_in_transit(change);
		after->is_deleted = false;
	}

	continuing = delete_cooldowns(change);
	model.written_at = GetCurrentTimestamp();
	if (continuing != NIL || duration != NULL)
		nc_hold_keep_for_row(&model, after);
	is_at_limit = reinsert_cooldowns(change, continuing, &model);

	if (duration != NULL && change->before.slot != NULL &&
		(!is_at_limit || is_leaving))
	{
		model.expires_at = nc_time_from_now(duration);
		if (change->has_keys)
			start_cooldown(change, lost, model);
		else
			start_cooldown_with_no_key(change, model);
	}
	if (is_leaving)
		nc_row_move_begin(change->trigger, change->event,
						  change->before.candidate.claims, after->holder,
						  model.expires_at);
}
