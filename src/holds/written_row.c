/*
 * written_row.c
 *		What a write means for holds, cool-downs and other tables.
 *
 * A row takes the keys that its new version has and its old one lacks, and
 * gives up those that only the old one has.  So a row whose name stays is never
 * refused, whatever it resembles and whichever other table has the name.
 */
#include "postgres.h"

#include "parser/parse_coerce.h"
#include "utils/datum.h"

#include "holds/holds.h"

/* The old or the new version of a row. */
typedef struct Version
{
	NcNamespace *ns;
	const NcRowTrigger *trigger;
	TupleTableSlot *slot;  /* NULL if there is no such version */
	NcValues inputs;	   /* of the source's hold_key */
	NcCandidate candidate; /* none if the index leaves the row out */
	NcRow row;			   /* set only where cool-downs can matter */
	const NcRowMove *move; /* in place of claims, if in another partition */
} Version;

/* The argument of convert_value(). */
typedef struct Conversion
{
	const char *text;
	const NcKeyInput *to;
	Datum value;
} Conversion;

static void
convert_value(void *arg)
{
	Conversion *conversion = arg;
	int32 typmod = conversion->to->typmod;
	Oid function;
	Oid parameter;

	getTypeInputInfo(getBaseTypeAndTypmod(conversion->to->type, &typmod),
					 &function, &parameter);
	conversion->value = OidInputFunctionCall(
		function, (char *) conversion->text, parameter, typmod);
}

/*
 * Gives a search the written row's values for another source's scope.  Where
 * the row has no column of that name, as a global name has no tenant, any value
 * counts.  Returns false if a value cannot be in that source at all.
 */
static bool
take_scope(NcRowSearch *search, TupleTableSlot *row)
{
	const NcKey *key = search->source->hold_key;

	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		const char *column = NameStr(key->inputs[i].name);
		AttrNumber attnum = nc_slot_column(row, column);
		Conversion conversion = {.to = &key->inputs[i]};
		bool isnull;

		if (!AttributeNumberIsValid(attnum))
		{
			search->in_any_scope = true;
			continue;
		}
		conversion.value = slot_getattr(row, attnum, &isnull);
		if (!isnull &&
			TupleDescAttr(row->tts_tupleDescriptor, attnum - 1)->atttypid !=
				key->inputs[i].type)
		{
			conversion.text = nc_column_as_text(row, attnum);
			if (nc_try(convert_value, &conversion) != NULL)
				return false;
		}
		search->scope_row =
			nc_row_with(search->scope_row, column, conversion.value, isnull);
	}
	return true;
}

/* Adds the claims in the other sources, and then those on skeletons. */
static void
claim_elsewhere(Version *version)
{
	const NcSource *own = version->trigger->source;
	NcNamespace *ns = version->ns;
	ListCell *cell;

	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcSource *other = lfirst(cell);
		NcRowSearch search = {other, .rivals = ns->is_exclusive ? NC_ALL_ROWS :
																  NC_NO_ROWS};

		if (other->definition.trigger == own->definition.trigger ||
			other->hold_key == NULL)
			continue;
		if (other->definition.of_skeletons &&
			nc_sources_share_column(own, other))
			search.rivals = NC_OTHER_ROWS;
		else if (other->definition.of_skeletons && !ns->is_exclusive)
			continue;
		else if (other->definition.table == own->definition.table)
			search.own_row = version->slot;

		if (take_scope(&search, version->slot))
			nc_claims_add(&version->candidate, search);
	}
}

/* Works out a version's claims.  The first is in its own source. */
static void
find_claims(void *arg)
{
	Version *version = arg;
	NcSource *source = version->trigger->source;
	NcClaim *own;

	if (version->slot == NULL || version->inputs.nulls[NC_NAME_INPUT])
		return;

	own = palloc0(sizeof(NcClaim));
	own->search.source = source;
	own->held = nc_held_name_of_inputs(&version->ns->settings->holds, source,
									   &version->inputs, NC_ALL_INPUTS);
	if (!own->held.has_key)
		return;

	take_scope(&own->search, version->slot);
	version->candidate.name =
		nc_column_name(&source->column, version->inputs.values[NC_NAME_INPUT]);
	version->candidate.claims = list_make1(own);
	claim_elsewhere(version);

	/* Those indexes refuse conflicting rows themselves, so only holds matter.
	 */
	if (nc_settings_use_holds(version->ns->settings))
		nc_claims_add_other_keys(&version->candidate, NC_NO_ROWS);
}

static bool
keys_cannot_fail(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);

		if ((source->hold_key != NULL && !source->hold_key->plain) ||
			source->other_hold_keys != NIL)
			return false;
	}
	return true;
}

/*
 * The same, but an error in a key's code is not raised.  That is for a name
 * which the write is not asking for, and so cannot be refused.
 */
static bool
try_to_find_claims(Version *version)
{
	if (keys_cannot_fail(version->ns))
		find_claims(version);
	else if (nc_try(find_claims, version) != NULL)
	{
		version->candidate.claims = NIL;
		return false;
	}
	return true;
}

static void
start_version(Version *version, NcNamespace *ns, const NcRowTrigger *trigger,
			  TupleTableSlot *slot)
{
	version->ns = ns;
	version->trigger = trigger;
	version->slot = slot;
	version->candidate = (NcCandidate){ns};
	version->row = (NcRow){{false}};
	version->move = NULL;
	if (slot != NULL && trigger->is_mapped)
		nc_key_read_slot(trigger->source->hold_key, &trigger->map, slot,
						 &version->inputs);
}

/* True if an UPDATE has changed a column, which may be invalid. */
static bool
changes_column(const TriggerData *event, AttrNumber attnum)
{
	Form_pg_attribute column;
	bool was_null;
	bool is_null;
	Datum old;
	Datum new;

	if (!AttributeNumberIsValid(attnum))
		return false;
	column = TupleDescAttr(RelationGetDescr(event->tg_relation), attnum - 1);
	old = slot_getattr(event->tg_trigslot, attnum, &was_null);
	new = slot_getattr(event->tg_newslot, attnum, &is_null);
	return was_null || is_null ?
			   was_null != is_null :
			   !datum_image_eq(old, new, column->attbyval, column->attlen);
}

/* True if an UPDATE has changed any column of a string type. */
bool
nc_changes_a_string(const TriggerData *event)
{
	TupleDesc desc = RelationGetDescr(event->tg_relation);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (!column->attisdropped &&
			TypeCategory(column->atttypid) == TYPCATEGORY_STRING &&
			changes_column(event, column->attnum))
			return true;
	}
	return false;
}

/*
 * True if an UPDATE has changed a column that gives the row's scope in some
 * source.  The row's own key need not have that column; see take_scope().
 */
bool
nc_changes_a_scope(const NcNamespace *ns, const TriggerData *event)
{
	ListCell *cell;

	foreach(cell, list_length(ns->sources) > 1 ? ns->sources : NIL)
	{
		const NcKey *key = ((NcSource *) lfirst(cell))->hold_key;

		for (int i = NC_NAME_INPUT + 1; key != NULL && i < key->nasked; i++)
		{
			if (changes_column(event,
							   nc_slot_column(event->tg_newslot,
											  NameStr(key->inputs[i].name))))
				return true;
		}
	}
	return false;
}

/* True for an UPDATE that leaves alone all that the row's claims depend on. */
static bool
keeps_claims(const NcNamespace *ns, const NcRowTrigger *trigger,
			 const TriggerData *event)
{
	if (!TRIGGER_FIRED_BY_UPDATE(event->tg_event))
		return false;

	for (int i = 0; i < trigger->source->hold_key->ninputs; i++)
	{
		if (changes_column(event, trigger->map.attnums[i]))
			return false;
	}
	return !nc_changes_a_scope(ns, event);
}

/* Returns those of one version's claims whose keys another does not have. */
static NcCandidate
claims_only_of(const Version *version, const Version *other)
{
	NcCandidate only = version->candidate;
	ListCell *cell;
	ListCell *theirs;

	only.claims = list_copy(only.claims);
	foreach(cell, version->candidate.claims)
	{
		const NcClaim *claim = lfirst(cell);

		if (other->move != NULL && nc_row_move_has(other->move, claim))
			only.claims = list_delete_ptr(only.claims, lfirst(cell));
		foreach(theirs, other->candidate.claims)
		{
			const NcClaim *their = lfirst(theirs);

			if (their->search.source == claim->search.source &&
				their->held.key == claim->held.key)
				only.claims = list_delete_ptr(only.claims, lfirst(cell));
		}
	}
	return only;
}

/* Sets a written row's holder from namecheck.holder, and looks for a grant. */
static void
identify_holder(NcCandidate *candidate)
{
	if (nc_claims_holds(candidate)->any)
		candidate->holder = nc_session_holder(nc_claims_holds(candidate));
	candidate->is_granted = nc_claims_are_granted(candidate);
}

/* False if the row's keys cannot be computed, or it is not safe to try. */
static bool
can_compute_keys(const NcNamespace *ns, const NcRowTrigger *trigger)
{
	return trigger->is_mapped &&
		   !(ns->is_shared_by_chance && ns->problem != NULL);
}

/* True if the session's holder has a grant for a written row's new name. */
bool
nc_write_is_granted(NcNamespace *ns, const NcWrittenRow *write)
{
	const TriggerData *event = write->event;
	Version new;

	if (!ns->settings->holds.any || !can_compute_keys(ns, write->trigger))
		return false;

	start_version(&new, ns, write->trigger,
				  TRIGGER_FIRED_BY_INSERT(event->tg_event) ?
					  event->tg_trigslot :
					  event->tg_newslot);
	nc_holds_follow_keys(ns);
	find_claims(&new);
	identify_holder(&new.candidate);
	return new.candidate.is_granted;
}

/*
 * Takes the new version's name, unless somebody has a better claim.  One who
 * has a hold has won the race before, and must not lose it now to a latecomer.
 */
static NcVerdict
take_name(Version *new, Version *old, NcWrittenRow *write)
{
	NcCandidate *candidate = &new->candidate;
	bool enforce = write->enforce;
	NcVerdict verdict = {NC_AVAILABLE};
	NcCandidate wanted;
	ListCell *cell;

	identify_holder(candidate);
	candidate->rows = list_make1(&old->row);

	nc_claims_use_holds(candidate);
	wanted = claims_only_of(new, old);
	write->takes_key = wanted.claims != NIL;
	if (enforce)
		verdict = nc_claims_race(&wanted);
	foreach(cell, enforce ? wanted.claims : NIL)
	{
		if (verdict.reason == NC_AVAILABLE &&
			nc_is_taken_in_other_index(&((NcClaim *) lfirst(cell))->search,
									   candidate->name))
			verdict = (NcVerdict){NC_TAKEN, NC_BY_INDEX};
	}
	if (verdict.reason != NC_AVAILABLE)
		return verdict;

	if (candidate->is_granted)
		nc_claims_drop(candidate, &candidate->holder, NC_GRANT, NIL);
	nc_claims_drop(candidate, &old->row.holder, NC_COOLDOWN, NIL);
	return verdict;
}

static bool
differs_only_in_case(const Version *old, const Version *new)
{
	if (new->candidate.claims == NIL)
		return false;
	return nc_caseless_hash(&new->candidate) ==
		   (old->move != NULL ? old->move->caseless :
								nc_caseless_hash(&old->candidate));
}

/* Has some row the old name still, as after a statement that swaps two? */
static bool
is_still_taken(const Version *old)
{
	const NcClaim *own = linitial(old->candidate.claims);
	NcRival rival = nc_rival_row(&own->search, old->candidate.name);

	return nc_rival_found(&rival) && !TransactionIdIsValid(rival.pending);
}

/* Makes a cool-down that begins now, for a row or for nobody. */
static NcHold
new_cooldown(const NcNamespace *ns, const NcRow *keeper)
{
	NcHold cooldown = {NC_COOLDOWN, .expires_at = nc_time_from_now(
										ns->settings->options.cooldown)};

	nc_hold_keep_for_row(&cooldown, keeper);
	return cooldown;
}

/* Returns a version's values for all the scope columns of its claims. */
static Jsonb *
scope_of(const Version *version)
{
	List *names = NIL;
	ListCell *claim;
	ListCell *cell;

	foreach(claim, version->candidate.claims)
	{
		foreach(cell, ((NcClaim *) lfirst(claim))->search.scope_row)
			names =
				lappend(names, (void *) ((NcKnownColumn *) lfirst(cell))->name);
	}
	return names != NIL ? nc_columns_as_json(version->slot, names) : NULL;
}

/* Keeps the old version's name for a row, or for nobody. */
static void
give_up_name(Version *old, Version *new, const NcRow *keeper)
{
	NcCandidate given_up = claims_only_of(old, new);

	if (given_up.claims == NIL || differs_only_in_case(old, new) ||
		is_still_taken(old))
		return;

	given_up.scope = scope_of(old);
	nc_claims_store_as(&given_up, new_cooldown(old->ns, keeper));
	nc_holds_sweep(&old->ns->settings->holds);
}

/*
 * The same where the old name's keys cannot be computed, as while the index is
 * gone.  They are derived later, for every scope.
 */
static void
give_up_name_with_no_key(Version *old, Version *new, const NcRow *keeper)
{
	NcHolds *holds = &old->ns->settings->holds;
	NcHold cooldown = new_cooldown(old->ns, keeper);
	NcName new_name;

	if (!nc_row_trigger_name(old->trigger, old->slot, &cooldown.name) ||
		(nc_row_trigger_name(new->trigger, new->slot, &new_name) &&
		 nc_caseless_key(holds, new_name) ==
			 nc_caseless_key(holds, cooldown.name)))
		return;

	cooldown.key = nc_caseless_key(holds, cooldown.name);
	cooldown.layout = NC_NO_LAYOUT;
	nc_hold_insert(holds, &cooldown);
	nc_change_send(nc_name_of_string(holds->ns), NC_SETTINGS_CHANGED);
}

/* Works out which row each version is. */
static void
identify(Version *old, Version *new, Relation table)
{
	const NcSource *source = old->trigger->source;
	const NcHolds *holds = &old->ns->settings->holds;

	if (new->slot != NULL)
		new->row = nc_identify_row(holds, source, table, new->slot);
	if (old->slot != NULL)
		old->row = nc_identify_row(holds, source, table, old->slot);
	else if (old->move != NULL)
		old->row.holder = old->move->row;
}

/* Ends the cool-downs that a move began before it knew the new name. */
static void
cancel_cooldown(const Version *old)
{
	for (int i = 0; i < old->move->nkeys; i++)
		nc_holds_drop(&old->ns->settings->holds, &old->row.holder, NC_COOLDOWN,
					  &(NcHeldName){true, old->move->keys[i]}, NIL);
}

/* Gives a row's cool-downs to its new version, or to nobody if there is none.
 */
static void
hand_over(Version *old, const Version *new)
{
	NcHolds *holds = &old->ns->settings->holds;
	ListCell *cell;

	foreach(cell, nc_holds_with_holder(holds, &old->row.holder))
		nc_hold_hand_over(holds, lfirst(cell), &new->row);
}

/* Does the same for an UPDATE that has left the name and the scope alone. */
void
nc_follow_primary_key(NcNamespace *ns, const NcRowTrigger *trigger,
					  const TriggerData *event)
{
	Version old;
	Version new;

	if (!nc_primary_key_changed(event->tg_relation, event->tg_trigslot,
								event->tg_newslot))
		return;

	nc_cache_pin();
	start_version(&old, ns, trigger, event->tg_trigslot);
	start_version(&new, ns, trigger, event->tg_newslot);
	identify(&old, &new, event->tg_relation);
	hand_over(&old, &new);
	nc_cache_unpin();
}

/*
 * Finishes the verdict on a written row, whose name is in the filters by now,
 * and keeps the holds in step with it.  "so_far" is a refusal that a grant can
 * lift, or none.  Without "enforce" there is no race.  Sets *takes_key if the
 * row has a key that it lacked before.
 *
 * The cache must be pinned.  If the trigger is not mapped, the caller has made
 * sure that the row takes no new name, or may take any.
 */
NcVerdict
nc_settle_write(NcNamespace *ns, NcWrittenRow *write)
{
	const NcRowTrigger *trigger = write->trigger;
	const TriggerData *event = write->event;
	bool inserting = TRIGGER_FIRED_BY_INSERT(event->tg_event);
	bool cools_down = ns->settings->options.cooldown != NULL;
	bool is_leaving = nc_row_is_leaving(event);
	NcVerdict verdict = {NC_AVAILABLE};
	bool has_keys = can_compute_keys(ns, trigger);
	NcRowMove move;
	Version old;
	Version new;

	if (TRIGGER_FIRED_BY_DELETE(event->tg_event) && !cools_down && !is_leaving)
		return verdict;

	start_version(&old, ns, trigger, inserting ? NULL : event->tg_trigslot);
	start_version(&new, ns, trigger,
				  inserting ? event->tg_trigslot : event->tg_newslot);
	if (has_keys && keeps_claims(ns, trigger, event))
	{
		nc_follow_primary_key(ns, trigger, event);
		return verdict;
	}

	if (inserting && nc_row_move_end(trigger, event, &move))
		old.move = &move;
	if (has_keys)
		nc_holds_follow_keys(ns);
	if (has_keys && write->enforce)
		find_claims(&new);
	else if (has_keys)
		has_keys = try_to_find_claims(&new);
	has_keys = has_keys && try_to_find_claims(&old);

	/* Cool-downs that have begun go on, even if the option is off by now. */
	if (nc_settings_use_holds(ns->settings) && (!inserting || old.move))
		identify(&old, &new, event->tg_relation);
	if (new.candidate.claims != NIL)
		verdict = take_name(&new, &old, write);
	if (verdict.reason != NC_AVAILABLE)
		return verdict;

	if (cools_down && old.move != NULL && differs_only_in_case(&old, &new))
		cancel_cooldown(&old);
	if (is_leaving)
		nc_row_move_begin(trigger, event, &old.candidate, old.row.holder);
	else
		hand_over(&old, &new);

	/* A row that is leaving for another partition keeps its name for itself. */
	if (cools_down && !inserting)
		(has_keys ? give_up_name : give_up_name_with_no_key)(
			&old, &new, is_leaving ? &old.row : &new.row);
	return verdict;
}
