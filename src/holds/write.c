/*
 * write.c
 *		The effect of a written row on holds, cool-downs and other tables.
 *
 * A row takes the keys that its new version has and its old version lacks, and
 * gives up those that only the old version has.  So a row that keeps its name
 * is never refused, even if the name has a look-alike or is in another table.
 */
#include "postgres.h"

#include "access/tableam.h"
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
	NcCandidate candidate; /* has no claims if the index omits the row */
	NcRow row;			   /* set only where cool-downs can matter */
	const NcRowMove *move; /* set if the version was in another partition */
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
	Oid function;
	Oid parameter;

	getTypeInputInfo(conversion->to->base_type, &function, &parameter);
	conversion->value =
		OidInputFunctionCall(function, (char *) conversion->text, parameter,
							 conversion->to->base_typmod);
}

/*
 * Gives a search the written row's values for a key's first "count" inputs,
 * other than the name.  Where the row has no column of that name, as a global
 * name has no tenant, any value counts.  Returns false if a value cannot be in
 * the key's table at all.
 */
bool
nc_search_take_columns(NcRowSearch *search, const NcKey *key, int count,
					   TupleTableSlot *row)
{
	for (int i = NC_NAME_INPUT + 1; i < count; i++)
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

/* The arguments of add_claim(). */
typedef struct ClaimCall
{
	NcCandidate *candidate;
	const NcRowSearch *search;
} ClaimCall;

static void
add_claim(void *arg)
{
	ClaimCall *call = arg;

	nc_claims_add(call->candidate, *call->search);
}

/*
 * Adds the claims in the other sources, and then those on skeletons.  A name
 * that a source's key rejects cannot be in that source, and has no claim there.
 */
static void
claim_elsewhere(Version *version)
{
	const NcSource *own = version->trigger->source;
	NcNamespace *ns = version->ns;
	ListCell *cell;

	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcSource *other = lfirst(cell);
		NcRowSearch search = {
			other, .rivals = ns->is_exclusive ? NC_ALL_ROWS : NC_NO_ROWS,
			.for_trigger = true};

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

		if (nc_search_take_columns(&search, other->hold_key,
								   other->hold_key->nasked, version->slot))
			nc_key_accepts(other->hold_key, add_claim,
						   &(ClaimCall){&version->candidate, &search});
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

	nc_search_take_columns(&own->search, source->hold_key,
						   source->hold_key->nasked, version->slot);
	version->candidate.name =
		nc_column_name(&source->column, version->inputs.values[NC_NAME_INPUT]);
	version->candidate.claims = list_make1(own);
	claim_elsewhere(version);

	/* Other indexes refuse conflicting rows, so only holds need a search. */
	if (nc_settings_use_holds(version->ns->settings))
		nc_claims_add_other_keys(&version->candidate, version->slot);
}

/* True if computing a row's claims is sure to run no user's code. */
static bool
keys_cannot_fail(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		if ((source->hold_key != NULL && !source->hold_key->plain) ||
			nc_has_other_hold_keys(source))
			return false;
	}
	return true;
}

/*
 * Like find_claims(), but returns false if a key's code raises an error.  It is
 * for a name that the write is not asking for, which must not make it fail.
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
bool
nc_column_changed(const TriggerData *event, AttrNumber attnum)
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
			nc_column_changed(event, column->attnum))
			return true;
	}
	return false;
}

/*
 * True if an UPDATE has changed one of a key's first inputs, but for the name.
 */
static bool
changes_inputs(const TriggerData *event, const NcKey *key, int count)
{
	for (int i = NC_NAME_INPUT + 1; i < count; i++)
	{
		if (nc_column_changed(event,
							  nc_slot_column(event->tg_newslot,
											 NameStr(key->inputs[i].name))))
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
	ListCell *cell;
	ListCell *other;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		if (list_length(ns->sources) > 1 && source->hold_key != NULL &&
			changes_inputs(event, source->hold_key, source->hold_key->nasked))
			return true;
		foreach(other, nc_settings_use_holds(ns->settings) ?
						   nc_other_hold_keys_in(
							   source, RelationGetRelid(event->tg_relation)) :
						   NIL)
		{
			if (changes_inputs(event, lfirst(other),
							   ((NcKey *) lfirst(other))->ninputs))
				return true;
		}
	}
	return false;
}

/* True for an UPDATE that changes no column that the row's claims depend on. */
static bool
keeps_claims(const NcNamespace *ns, const NcRowTrigger *trigger,
			 const TriggerData *event)
{
	if (!TRIGGER_FIRED_BY_UPDATE(event->tg_event))
		return false;

	for (int i = 0; i < trigger->source->hold_key->ninputs; i++)
	{
		if (nc_column_changed(event, trigger->map.attnums[i]))
			return false;
	}
	return !nc_changes_a_scope(ns, event);
}

/* Returns a version's candidate, less the claims that "other" has too. */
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
				their->held.key == claim->held.key &&
				(claim->held.like == NULL ||
				 nc_likeness_is_kept(claim->held.like,
									 nc_likeness_appearance(their->held.like))))
				only.claims = list_delete_ptr(only.claims, lfirst(cell));
		}
	}
	return only;
}

/*
 * The latest row that used up a grant.  It may want the name in more columns.
 */
static struct
{
	TransactionId subtransaction;
	Oid table;
	ItemPointerData place;
	NcHolder holder;
	uint64 name; /* see nc_caseless_key() */
} last_granted;

/* Sets a written row's holder from namecheck.holder, and looks for a grant. */
static void
identify_holder(Version *new)
{
	NcCandidate *candidate = &new->candidate;
	NcHolds *holds = nc_claims_holds(candidate);

	if (holds->any)
		candidate->holder = nc_session_holder(holds);
	candidate->is_granted =
		nc_claims_are_granted(candidate) ||
		(candidate->claims != NIL &&
		 last_granted.subtransaction == GetCurrentTransactionId() &&
		 last_granted.table == new->slot->tts_tableOid &&ItemPointerEquals(
								   &last_granted.place, &new->slot->tts_tid) &&
		 nc_same_holder(&last_granted.holder, &candidate->holder) &&
		 last_granted.name == nc_caseless_key(holds, candidate->name));
}

/*
 * Uses up a grant, and ends the cool-downs that it has overridden.  Those would
 * later keep the row from taking its own old name back.
 */
static void
use_grant(const Version *new)
{
	const NcCandidate *candidate = &new->candidate;
	const NcHolds *holds = nc_claims_holds(candidate);
	ListCell *cell;

	foreach(cell, nc_claims_rows(candidate, false))
	{
		if (((NcHold *) lfirst(cell))->kind == NC_COOLDOWN)
			nc_holds_drop(holds, list_make1(lfirst(cell)));
	}
	if (nc_holds_drop(holds, nc_claims_rows(candidate, true)) == 0)
		return;
	last_granted.subtransaction = GetCurrentTransactionId();
	last_granted.table = new->slot->tts_tableOid;
	last_granted.place = new->slot->tts_tid;
	last_granted.holder = candidate->holder;
	last_granted.name = nc_caseless_key(holds, candidate->name);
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
	identify_holder(&new);
	return new.candidate.is_granted;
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

/*
 * Finds the wanted keys that another row still has, as a deferred constraint
 * allows.  That row may give the name up before we commit, so the caller must
 * look for cool-downs again then.
 */
static void
find_contested(const Version *new, const NcCandidate *wanted,
			   NcCandidate *contested)
{
	ListCell *cell;

	foreach(cell, wanted->claims)
	{
		NcRowSearch search = ((NcClaim *) lfirst(cell))->search;
		NcRival rival;

		if (search.source != new->trigger->source ||
			!(search.other_key != NULL ? search.other_key :
										 search.source->hold_key)
				 ->deferrable)
			continue;
		search.own_row = new->slot;
		rival = nc_rival_row(&search, wanted->name);
		if (nc_rival_found(&rival))
			*contested = (NcCandidate){
				wanted->ns, wanted->name, scope_of(new),
				.claims = lappend(contested->claims, lfirst(cell))};
	}
}

/*
 * Races for the keys that are new to a row.  If it wins, the hold or grant that
 * kept the name for it is deleted.  The hold is consumed before the race, so
 * that its holder cannot lose to a later writer.
 */
static NcVerdict
take_name(Version *new, Version *old, NcWrittenRow *write)
{
	NcCandidate *candidate = &new->candidate;
	bool enforce = write->enforce;
	NcVerdict verdict = {NC_AVAILABLE};
	NcCandidate wanted;
	ListCell *cell;

	identify_holder(new);
	candidate->rows = list_make2(&old->row, &new->row);

	nc_claims_use_holds(candidate);
	wanted = claims_only_of(new, old);
	write->takes_key = wanted.claims != NIL;
	if (enforce && new->ns->settings->options.cooldown != NULL &&
		!candidate->is_granted)
		find_contested(new, &wanted, &write->contested);
	if (enforce)
		verdict = nc_claims_race(&wanted);

	/* A hold or a grant lets its holder pass look-alikes that came first. */
	if (candidate->holder.is_somebody && new->ns->skeletons != NIL)
		nc_overtake_first_writers();
	foreach(cell, enforce ? wanted.claims : NIL)
	{
		if (verdict.reason == NC_AVAILABLE &&
			nc_is_taken_in_other_index(&((NcClaim *) lfirst(cell))->search,
									   candidate->name))
			verdict = (NcVerdict){NC_TAKEN, NC_BY_INDEX};
	}
	if (verdict.reason == NC_AVAILABLE && candidate->is_granted)
		use_grant(new);
	return verdict;
}

/*
 * Ends every hold, cool-down and grant on a name that a replicated row has
 * taken.  The publisher has decided who gets it, and does not send the holder.
 */
static void
take_replicated_name(const Version *new, const Version *old)
{
	NcCandidate taken = claims_only_of(new, old);
	NcHolds *holds = nc_claims_holds(&taken);
	bool may_be_held = false;
	ListCell *cell;

	foreach(cell, taken.claims)
		may_be_held |= nc_may_be_held(holds, &((NcClaim *) lfirst(cell))->held);
	if (may_be_held)
		nc_holds_drop(holds, nc_claims_rows(&taken, false));
}

/*
 * Starts a cool-down on the keys that a row has lost.  It gets all the old
 * skeletons, since it may outlast the row's hold on them.
 */
static void
give_up_name(Version *old, Version *new, NcHold cooldown)
{
	NcCandidate lost = claims_only_of(old, new);
	ListCell *cell;

	if (!nc_name_is_given_up(&lost, old->trigger->source, old->row.command))
		return;

	foreach(cell, old->candidate.claims)
	{
		if (((NcClaim *) lfirst(cell))->held.of_skeleton)
			lost.claims = list_append_unique_ptr(lost.claims, lfirst(cell));
	}
	lost.scope = scope_of(old);
	nc_claims_store(&lost, cooldown);
	nc_holds_sweep(&old->ns->settings->holds);
}

/*
 * Starts a cool-down when the old name's keys cannot be computed, as while the
 * index is missing.  The keys are derived later, and apply in every scope.
 */
static void
give_up_name_with_no_key(Version *old, Version *new, NcHold cooldown)
{
	NcHolds *holds = &old->ns->settings->holds;
	NcName new_name;

	if (!nc_row_trigger_name(old->trigger, old->slot, &cooldown.name) ||
		(nc_row_trigger_name(new->trigger, new->slot, &new_name) &&
		 nc_name_equal(new_name, cooldown.name)))
		return;

	cooldown.key = nc_caseless_key(holds, cooldown.name);
	cooldown.layout = NC_NO_LAYOUT;
	cooldown.created_at = cooldown.written_at;
	nc_hold_insert(holds, &cooldown);
	nc_change_send(nc_name_of_string(holds->ns), NC_SETTINGS_CHANGED);
}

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
 * True if a trigger that fired before ours has updated or deleted the new row.
 */
static bool
is_superseded(const TriggerData *event)
{
	HeapTuple new = TRIGGER_FIRED_BY_INSERT(event->tg_event) ?
						event->tg_trigtuple :
						event->tg_newtuple;

	return new != NULL &&nc_is_stored_here(event) &&
		   nc_row_was_deleted(new->t_data);
}

/* Identifies a superseded row by its latest version. */
static NcRow
identify_latest(const Version *new, Relation table)
{
	TupleTableSlot *copy = MakeSingleTupleTableSlot(
		CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsVirtual);
	TupleTableSlot *latest = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan_tid(table, SnapshotSelf);
	ItemPointerData place = new->slot->tts_tid;
	bool exists;
	NcRow row;

	table_tuple_get_latest_tid(scan, &place);
	table_endscan(scan);
	exists = table_tuple_fetch_row_version(table, &place, SnapshotSelf, latest);
	row =
		nc_identify_row(&new->ns->settings->holds, new->trigger->source, table,
						exists ? ExecCopySlot(copy, latest) : new->slot);
	row.is_deleted = !exists;
	ExecDropSingleTupleTableSlot(latest);
	return row;
}

/* Works out which row the old version was, and which row it is now. */
static void
identify(Version *old, Version *new, const TriggerData *event)
{
	const NcSource *source = old->trigger->source;
	const NcHolds *holds = &old->ns->settings->holds;
	Relation table = event->tg_relation;

	if (old->slot != NULL)
	{
		old->row = nc_identify_row(holds, source, table, old->slot);
		old->row.time = NC_BEFORE_COMMAND;
	}
	else if (old->move != NULL)
		old->row.holder = old->move->row;

	if (new->slot == NULL)
	{
		new->row = old->row;
		new->row.is_deleted = true;
	}
	else if (is_superseded(event))
		new->row = identify_latest(new, table);
	else if (old->slot != NULL || old->move != NULL)
		new->row = nc_identify_row(holds, source, table, new->slot);
	new->row.time = NC_SINCE_COMMAND;
	old->row.command = new->row.command = command_of(event);
}

/*
 * Returns the holder of a row's cool-downs between two partitions.  It is like
 * no other, since another row may be taking over this row's old identity.
 */
static NcHolder
holder_in_transit(const Version *old)
{
	const ItemPointerData *place = &old->slot->tts_tid;
	uint32 parts[] = {GetCurrentTransactionId(), old->trigger->oid,
					  ItemPointerGetBlockNumber(place),
					  ItemPointerGetOffsetNumber(place)};

	return nc_holder_of_bytes((NcName){(const char *) parts, sizeof(parts)},
							  &old->ns->settings->holds.salt);
}

/*
 * Passes a row's cool-downs on to its new version; see nc_cooldowns_follow().
 */
static NcHold
follow_row(const Version *old, const Version *new, bool *is_at_limit)
{
	return nc_cooldowns_follow(
		&(NcRowChange){old->ns, old->row, new->row, new->candidate.claims,
					   old->move != NULL ? old->move->cooling_until : 0},
		is_at_limit);
}

/* Transfers a row's cool-downs if an UPDATE has changed its primary key. */
void
nc_follow_primary_key(NcNamespace *ns, const NcRowTrigger *trigger,
					  const TriggerData *event)
{
	bool is_at_limit;
	Version old;
	Version new;

	if (!nc_primary_key_changed(event))
		return;

	nc_cache_pin();
	start_version(&old, ns, trigger, event->tg_trigslot);
	start_version(&new, ns, trigger, event->tg_newslot);
	identify(&old, &new, event);
	follow_row(&old, &new, &is_at_limit);
	nc_cache_unpin();
}

/*
 * Updates a row's cool-downs, and starts one on the name that it has given up.
 *
 * The first half of a move cannot know whether the row is taking a name back,
 * so it leaves the limit to the second half.
 */
static void
cool_down(Version *old, Version *new, const TriggerData *event, bool has_keys)
{
	bool is_leaving = nc_row_is_leaving(event);
	NcHold cooldown = {NC_COOLDOWN};
	bool is_at_limit = false;

	if (is_leaving && old->row.holder.is_somebody)
	{
		new->row.holder = holder_in_transit(old);
		new->row.is_deleted = false;
	}
	if (nc_settings_use_holds(old->ns->settings) &&
		(old->slot != NULL || old->move != NULL))
		cooldown = follow_row(old, new, &is_at_limit);
	if (old->ns->settings->options.cooldown != NULL && old->slot != NULL &&
		(!is_at_limit || is_leaving))
		(has_keys ? give_up_name : give_up_name_with_no_key)(old, new,
															 cooldown);
	if (is_leaving)
		nc_row_move_begin(old->trigger, event, &old->candidate, new->row.holder,
						  cooldown.expires_at);
}

/*
 * Races for a written row's new keys, and updates holds and cool-downs to match
 * the row.  The caller has added the row to the filters, and pinned the cache.
 *
 * Without write->enforce there is no race.  If the row's keys cannot be
 * computed, the caller has refused any new name that would need them.
 */
NcVerdict
nc_settle_write(NcNamespace *ns, NcWrittenRow *write)
{
	const NcRowTrigger *trigger = write->trigger;
	const TriggerData *event = write->event;
	bool inserting = TRIGGER_FIRED_BY_INSERT(event->tg_event);
	NcVerdict verdict = {NC_AVAILABLE};
	bool has_keys = can_compute_keys(ns, trigger);
	NcRowMove move;
	Version old;
	Version new;

	if (TRIGGER_FIRED_BY_DELETE(event->tg_event) &&
		!nc_settings_use_holds(ns->settings) && !nc_row_is_leaving(event))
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

	/* Existing cool-downs continue even after the option is turned off. */
	if (nc_settings_use_holds(ns->settings))
		identify(&old, &new, event);
	if (write->is_replicated)
		take_replicated_name(&new, &old);
	else if (new.candidate.claims != NIL)
		verdict = take_name(&new, &old, write);
	if (verdict.reason == NC_AVAILABLE)
		cool_down(&old, &new, event, has_keys);
	return verdict;
}
