/*
 * write.c
 *		The effect of a written row on holds, grants and other tables.
 *
 * A row takes the keys that its new version has and its old version lacks, and
 * gives up the keys that only its old version has.  So a row that keeps its
 * name is never refused, even if the name has a look-alike or is also in
 * another table.  cooldown.c deals with the keys that are given up.
 */
#include "postgres.h"

#include "holds/holds.h"

/*
 * The latest row that used up a grant.  If the row has the name in several
 * watched columns, the grant must also count for the triggers that fire later.
 */
static struct
{
	TransactionId subtransaction;
	Oid table;
	ItemPointerData place;
	NcHolder holder;
	uint64 name; /* see nc_caseless_key() */
} last_granted;

/* True if an UPDATE changed a key's first "count" inputs, ignoring the name. */
static bool
changes_inputs(const TriggerData *event, const NcKey *key, int count)
{
	for (int i = NC_NAME_INPUT + 1; i < count; i++)
	{
		const char *column = NameStr(key->inputs[i].name);

		if (nc_column_changed(event, nc_slot_column(event->tg_newslot, column)))
			return true;
	}
	return false;
}

/*
 * True if an UPDATE has changed a column that gives the row's scope in another
 * source or another index.  The row's own key need not have that column.
 */
bool
nc_changes_a_scope(const NcNamespace *ns, const TriggerData *event)
{
	Oid table = RelationGetRelid(event->tg_relation);
	ListCell *cell;
	ListCell *other;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		if (list_length(ns->sources) > 1 && source->hold_key != NULL &&
			changes_inputs(event, source->hold_key, source->hold_key->nasked))
			return true;
		if (!nc_settings_use_holds(ns->settings))
			continue;
		foreach(other, nc_other_hold_keys_in(source, table))
		{
			const NcKey *key = lfirst(other);

			if (changes_inputs(event, key, key->ninputs))
				return true;
		}
	}
	return false;
}

/* True for an UPDATE that changes no column that the row's claims depend on. */
static bool
keeps_claims(const NcRowChange *change)
{
	const NcRowTrigger *trigger = change->trigger;

	if (!TRIGGER_FIRED_BY_UPDATE(change->event->tg_event))
		return false;
	for (int i = 0; i < trigger->source->hold_key->ninputs; i++)
	{
		if (nc_column_changed(change->event, trigger->map.attnums[i]))
			return false;
	}
	return !nc_changes_a_scope(change->ns, change->event);
}

/*
 * Initializes *change for a trigger event.  has_keys is false if the source has
 * no index.  It is also false if nc_distrust_user_code() has found user-defined
 * code in a namespace that has several roles' tables and no owner, since one
 * role's code would run in another role's write.
 */
static void
start_change(NcRowChange *change, NcNamespace *ns, const NcRowTrigger *trigger,
			 const TriggerData *event)
{
	bool inserting = TRIGGER_FIRED_BY_INSERT(event->tg_event);

	*change = (NcRowChange){
		ns,
		trigger,
		event,
		trigger->is_mapped && !(ns->is_shared_by_chance && ns->problem != NULL),
		{inserting ? NULL : event->tg_trigslot, {ns}},
		{inserting ? event->tg_trigslot : event->tg_newslot, {ns}}};
}

/* Computes the claims of an NcRowChange's old version. */
static void
claim_before(void *arg)
{
	NcRowChange *change = arg;

	nc_claims_add_written(&change->before.candidate, change->trigger,
						  change->before.slot);
}

/* Computes the claims of an NcRowChange's new version. */
static void
claim_after(void *arg)
{
	NcRowChange *change = arg;

	nc_claims_add_written(&change->after.candidate, change->trigger,
						  change->after.slot);
}

/* True if computing a row's claims might run user-defined code. */
static bool
keys_can_fail(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		if ((source->hold_key != NULL && !source->hold_key->plain) ||
			nc_has_other_hold_keys(source))
			return true;
	}
	return false;
}

/*
 * Runs claim_before() or claim_after() for a version whose name is not being
 * judged.  An error in a key's function must not fail such a write, so the
 * error only clears change->has_keys.
 */
static void
try_to_claim(NcRowChange *change, NcCallback claim, NcRowVersion *version)
{
	if (!change->has_keys || version->slot == NULL)
		return;
	if (!keys_can_fail(change->ns))
		claim(change);
	else if (nc_try(claim, change) != NULL)
	{
		version->candidate.claims = NIL;
		change->has_keys = false;
	}
}

/*
 * True if a list has a claim on the same key in the same source.  For a
 * look-alike key, the two names must also have identical appearances.
 */
static bool
has_claim(List *claims, const NcClaim *claim)
{
	NcLikeness *like = claim->held.like;
	ListCell *cell;

	foreach(cell, claims)
	{
		const NcClaim *other = lfirst(cell);

		if (other->search.source == claim->search.source &&
			other->held.key == claim->held.key &&
			(like == NULL || nc_likeness_is_kept(like, nc_likeness_appearance(
														   other->held.like))))
			return true;
	}
	return false;
}

/*
 * Returns a version's candidate without the claims that the row's other version
 * also has.  "move" stands for the old version if that was in another
 * partition.
 */
static NcCandidate
claims_only_of(const NcRowVersion *version, const NcRowVersion *other,
			   const NcRowMove *move)
{
	NcCandidate only = version->candidate;
	ListCell *cell;

	only.claims = NIL;
	foreach(cell, version->candidate.claims)
	{
		if (!has_claim(other->candidate.claims, lfirst(cell)) &&
			!(move != NULL && nc_row_move_has(move, lfirst(cell))))
			only.claims = lappend(only.claims, lfirst(cell));
	}
	return only;
}

/* Sets the new version's holder from namecheck.holder, and finds any grant. */
static void
identify_holder(NcRowVersion *after)
{
	NcCandidate *candidate = &after->candidate;
	NcHolds *holds = nc_claims_holds(candidate);

	if (holds->any)
		candidate->holder =
			nc_holder_of_secret(holds, nc_name_of_string(nc_holder_setting));
	candidate->is_identified = true;
	candidate->is_granted =
		nc_claims_are_granted(candidate) ||
		(candidate->claims != NIL &&
		 last_granted.subtransaction == GetCurrentTransactionId() &&
		 last_granted.table == after->slot->tts_tableOid &&
		 ItemPointerEquals(&last_granted.place, &after->slot->tts_tid) &&
		 nc_same_holder(&last_granted.holder, &candidate->holder) &&
		 last_granted.name == nc_caseless_key(holds, candidate->name));
}

/* True if the session's holder has a grant for a written row's new name. */
bool
nc_write_is_granted(NcNamespace *ns, const NcWrittenRow *write)
{
	NcRowChange change;

	start_change(&change, ns, write->trigger, write->event);
	if (!ns->settings->holds.any || !change.has_keys)
		return false;
	nc_holds_follow_keys(ns);
	claim_after(&change);
	identify_holder(&change.after);
	return change.after.candidate.is_granted;
}

/*
 * Deletes the grant that a written row has used, and any cool-downs on the
 * name.  Otherwise, if the row gave up the name later, those cool-downs would
 * keep it from taking the name back.
 */
static void
use_grant(const NcRowVersion *after)
{
	const NcCandidate *candidate = &after->candidate;
	const NcHolds *holds = nc_claims_holds(candidate);
	ListCell *cell;

	foreach(cell, nc_claims_tuples(candidate, false))
	{
		if (((NcHold *) lfirst(cell))->kind == NC_COOLDOWN)
			nc_holds_drop(holds, list_make1(lfirst(cell)));
	}
	if (nc_holds_drop(holds, nc_claims_tuples(candidate, true)) == 0)
		return;
	last_granted.subtransaction = GetCurrentTransactionId();
	last_granted.table = after->slot->tts_tableOid;
	last_granted.place = after->slot->tts_tid;
	last_granted.holder = candidate->holder;
	last_granted.name = nc_caseless_key(holds, candidate->name);
}

/*
 * Sets *contested to the wanted keys that another row still has, as a deferred
 * constraint allows.  That row may give up the name before we commit, so
 * check/deferred.c must look for cool-downs again at commit.
 */
static void
find_contested(const NcRowChange *change, const NcCandidate *wanted,
			   NcCandidate *contested)
{
	const NcRowVersion *after = &change->after;
	ListCell *cell;

	foreach(cell, wanted->claims)
	{
		NcRowSearch search = ((NcClaim *) lfirst(cell))->search;
		const NcKey *key = search.other_key != NULL ? search.other_key :
													  search.source->hold_key;

		if (search.source != change->trigger->source || !key->deferrable)
			continue;
		search.own_row = after->slot;
		if (nc_rival_row(&search, wanted->name).verdict.reason != NC_AVAILABLE)
			*contested = (NcCandidate){
				wanted->ns, wanted->name,
				nc_claims_scope(&after->candidate, after->slot),
				.claims = lappend(contested->claims, lfirst(cell))};
	}
}

/*
 * Races for the wanted keys.  If we win, also searches the sources' other
 * unique indexes, which take no part in the race because they have no filter.
 */
static NcVerdict
race_for_keys(NcCandidate *wanted)
{
	NcVerdict verdict = nc_claims_race(wanted);
	ListCell *cell;

	foreach(cell, wanted->claims)
	{
		if (verdict.reason == NC_AVAILABLE &&
			nc_is_taken_in_other_index(&((NcClaim *) lfirst(cell))->search,
									   wanted->name))
			verdict = (NcVerdict){NC_TAKEN, NC_BY_INDEX};
	}
	return verdict;
}

/*
 * Takes the keys that are new to a row, in three steps.  First we use up the
 * writer's hold on the name, if any.  Then we race for the keys.  If we win, we
 * use up any grant.
 *
 * The hold must come first because using it sets was_held, which makes the race
 * ignore uncommitted rivals.  Without that, the holder could lose the name to a
 * transaction that wrote it after the hold was taken.
 */
static NcVerdict
take_name(NcRowChange *change, NcWrittenRow *write)
{
	NcCandidate *candidate = &change->after.candidate;
	NcVerdict verdict = {NC_AVAILABLE};
	NcCandidate wanted;

	identify_holder(&change->after);
	candidate->rows = list_make2(&change->before.row, &change->after.row);
	nc_claims_use_holds(candidate);

	wanted = claims_only_of(&change->after, &change->before, change->move);
	write->takes_key = wanted.claims != NIL;
	if (write->enforce)
	{
		if (change->ns->settings->options.cooldown != NULL &&
			!candidate->is_granted)
			find_contested(change, &wanted, &write->contested);
		verdict = race_for_keys(&wanted);
	}

	/*
	 * With a hold or a grant, we may have ignored another transaction's
	 * uncommitted look-alike.  If that transaction was the first to add the key
	 * to the filter, it would skip its own search, trusting us to give way.
	 * Make it search, so that it finds our row.
	 */
	if (candidate->holder.is_somebody && change->ns->skeletons != NIL)
		nc_overtake_first_writers();
	if (verdict.reason == NC_AVAILABLE && candidate->is_granted)
		use_grant(&change->after);
	return verdict;
}

/*
 * Ends every hold, cool-down and grant on a name that a replicated row has
 * taken.  The publisher has decided who gets the name, and sends no holder.
 */
static void
take_replicated_name(const NcRowChange *change)
{
	NcCandidate taken =
		claims_only_of(&change->after, &change->before, change->move);
	NcHolds *holds = nc_claims_holds(&taken);
	bool may_be_held = false;
	ListCell *cell;

	foreach(cell, taken.claims)
		may_be_held |= nc_may_be_held(holds, &((NcClaim *) lfirst(cell))->held);
	if (may_be_held)
		nc_holds_drop(holds, nc_claims_tuples(&taken, false));
}

/*
 * Transfers a row's cool-downs if an UPDATE that kept the row's claims has
 * changed its primary key.  The caller need not call nc_cache_pin().
 */
void
nc_follow_primary_key(NcNamespace *ns, const NcRowTrigger *trigger,
					  const TriggerData *event)
{
	NcRowChange change;

	if (!nc_settings_use_holds(ns->settings) || !nc_primary_key_changed(event))
		return;

	nc_cache_pin();
	start_change(&change, ns, trigger, event);
	nc_identify_versions(&change);
	nc_update_cooldowns(&change, (NcCandidate){ns});
	nc_cache_unpin();
}

/*
 * Races for a written row's new keys, and updates holds and cool-downs to match
 * the row.  The caller has added the row to the filters.
 *
 * Without write->enforce there is no race.  Nor is there one if the row's keys
 * cannot be computed; the caller has then already refused any new name that
 * needs a race.
 */
NcVerdict
nc_settle_write(NcNamespace *ns, NcWrittenRow *write)
{
	const TriggerData *event = write->event;
	bool uses_holds = nc_settings_use_holds(ns->settings);
	NcVerdict verdict = {NC_AVAILABLE};
	NcRowChange change;

	if (TRIGGER_FIRED_BY_DELETE(event->tg_event) && !uses_holds &&
		!nc_row_is_leaving(event))
		return verdict;

	start_change(&change, ns, write->trigger, event);
	if (change.has_keys && keeps_claims(&change))
	{
		nc_follow_primary_key(ns, write->trigger, event);
		return verdict;
	}

	change.move = nc_row_move_end(write->trigger, event);
	if (change.has_keys)
		nc_holds_follow_keys(ns);
	if (change.has_keys && write->enforce)
		claim_after(&change);
	else
		try_to_claim(&change, claim_after, &change.after);
	try_to_claim(&change, claim_before, &change.before);

	/* Existing cool-downs continue even after the option is turned off. */
	if (uses_holds)
		nc_identify_versions(&change);
	if (write->is_replicated)
		take_replicated_name(&change);
	else if (change.after.candidate.claims != NIL)
		verdict = take_name(&change, write);
	if (verdict.reason == NC_AVAILABLE &&
		(change.before.slot != NULL || change.move != NULL))
		nc_update_cooldowns(
			&change, claims_only_of(&change.before, &change.after, NULL));
	return verdict;
}
