/*
 * trigger.c
 *		The trigger function of a watched table.
 *
 * The trigger adds each row to the filters, and then refuses a new name that a
 * check would refuse.  One trigger does both, because a second trigger would
 * double a bulk load's cost in time and in queued events.  Rows are added in
 * every session, but the policy is not enforced if session_replication_role is
 * "replica", in which an ordinary trigger would not fire.  For subscriptions,
 * see replicated.c.
 *
 * Trouble with a filter never fails a write.  But if the policy cannot be
 * applied, as when a needed index is missing, a new name is refused.
 */
#include "postgres.h"

#include "check/check.h"
#include "parser/parse_coerce.h"

PG_FUNCTION_INFO_V1(namecheck_trigger);

bool nc_enforce = true;

/*
 * True if a row is being loaded by a full restore.  pg_restore -j can create a
 * partitioned table's trigger before it has loaded the partitions, whose names
 * may be older than the rules.  We recognize a restore by two signs: the table
 * has no valid index yet, and check_function_bodies is off, as every dump sets
 * it.
 *
 * Any role can change that setting, so the session's role must also own the
 * table.  Such a role could disable the trigger anyway.
 */
static bool
is_being_restored(const NcSource *source)
{
	Oid table = source->definition.table;

	return !check_function_bodies && source->chosen == NIL &&
		   get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE &&
		   object_ownercheck(RelationRelationId, table, GetOuterUserId());
}

static const char *
what_is_wrong(NcReason reason)
{
	switch (reason)
	{
		case NC_RESERVED:
			return "is reserved in";
		case NC_BLOCKED:
			return "is blocked in";
		case NC_HELD:
			return "is held for someone else in";
		case NC_TAKEN:
			return "is taken in another table or column of";
		case NC_TOO_SIMILAR:
			return "looks too much like another in";
		default:
			return "breaks the rules of";
	}
}

/*
 * Raises the error that refuses a write.  The error's constraint name tells an
 * application the reason.  That name also ends the message, since Citus and
 * some ORMs drop the other fields.
 */
void
nc_refuse_write(const NcSource *source, Relation table, NcVerdict verdict)
{
	const char *column = NameStr(source->definition.column);
	const char *ns = NameStr(source->definition.ns);
	const char *code = psprintf("namecheck_%s", nc_reason_name(verdict.reason));

	ereport(
		ERROR,
		(errcode(verdict.reason == NC_TAKEN ? ERRCODE_UNIQUE_VIOLATION :
											  ERRCODE_CHECK_VIOLATION),
		 errmsg(
			 "name in column \"%s\" of relation \"%s\" %s namespace \"%s\" [%s]",
			 column, RelationGetRelationName(table),
			 what_is_wrong(verdict.reason), ns, code),
		 errdetail_internal("%s",
							nc_verdict_message(&verdict, nc_language_setting)),
		 errhint(
			 "Choose another name. To load names that already exist, set namecheck.enforce to off."),
		 errtableconstraint(table, code),
		 err_generic_string(PG_DIAG_COLUMN_NAME, column)));
}

/*
 * True if a source's column has been dropped, or no longer stores strings.  A
 * missing column counts as dropped only if the library is preloaded.  Otherwise
 * we may have missed a RENAME COLUMN, and the names may still be there.
 */
static bool
has_no_names(const NcSource *source)
{
	return source->problem.kind == NC_NOT_A_STRING ||
		   source->problem.kind == NC_VIRTUAL_COLUMN ||
		   (source->problem.kind == NC_NO_COLUMN && nc_shmem != NULL);
}

static const NcErrorText *
explain(const NcSource *source)
{
	NcErrorText text = nc_explain_problem(&source->definition, source->problem);

	return nc_error_text(text.sqlstate, text.cause, text.cure);
}

/*
 * Explains why a new name cannot be compared with the holds and with other
 * tables' rows, or returns NULL if it can.
 */
static const NcErrorText *
why_no_race(const NcNamespace *ns, const NcRowTrigger *trigger)
{
	const NcOptions *options = &ns->settings->options;
	ListCell *cell;

	if (!trigger->is_mapped &&
		(ns->is_exclusive || options->lookalikes || options->cooldown != NULL ||
		 nc_holds_are_in_force(&ns->settings->holds)))
		return explain(trigger->source);

	foreach(cell, ns->is_exclusive ? ns->sources : NIL)
	{
		const NcSource *other = lfirst(cell);

		if (other->hold_key == NULL && !has_no_names(other))
			return explain(other);
	}
	return ns->problem;
}

/*
 * Explains why the namespace's policy cannot be applied to a row, or returns
 * NULL if it can.
 */
static const NcErrorText *
why_not_enforceable(const NcNamespace *ns, const NcRowTrigger *trigger)
{
	const NcSource *source = trigger->source;
	bool has_races = nc_namespace_has_races(ns);

	if (ns->settings->problem != NULL)
		return ns->settings->problem;
	if (!has_races && !nc_settings_judge_names(ns->settings))
		return NULL;
	if (source->definition.unknown_argument != NULL ||
		!AttributeNumberIsValid(trigger->column))
		return nc_has_policy(ns) ? explain(source) : NULL;

	/*
	 * Reservations are matched by the index's key, so they cannot be applied
	 * once an index with a custom key is gone.  Triggers from release 1.1 do
	 * not record whether the key was custom, so we assume that it was.
	 */
	if (unlikely(source->chosen == NIL) &&
		(source->definition.has_custom_key || !nc_catalog_is_current()) &&
		nc_reservations_exist(&ns->settings->lists))
		return explain(source);
	return has_races ? why_no_race(ns, trigger) : NULL;
}

/*
 * Raises an error if the policy cannot be applied.  "problem" is a reason that
 * Citus has already found for a shard, or NULL.
 */
static void
require_enforceable(const NcNamespace *ns, const NcRowTrigger *trigger,
					const NcErrorText *problem)
{
	if (problem == NULL)
		problem = why_not_enforceable(ns, trigger);
	if (problem != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "cannot apply the policy of namespace \"%s\" to a new name: %s",
				 NameStr(ns->name), problem->cause),
			 errdetail(
				 "New names are refused until this is mended, unless namecheck.enforce is off."),
			 errhint("%s", problem->cure)));
}

/* True if an UPDATE has changed any column of a string type. */
static bool
changes_a_string(const TriggerData *event)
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
 * True if an INSERT or UPDATE gives a row a name that it did not have, which is
 * returned in *name.  "old_name" is NULL if the row had none.
 */
static bool
has_new_name(const NcRowTrigger *trigger, const TriggerData *event,
			 const NcName *old_name, NcName *name)
{
	bool updating = TRIGGER_FIRED_BY_UPDATE(event->tg_event);

	/* If the watched column cannot be found, any string may be the name. */
	if (!nc_row_trigger_name(
			trigger, updating ? event->tg_newslot : event->tg_trigslot, name))
		return !AttributeNumberIsValid(trigger->column) &&
			   (!updating || changes_a_string(event));
	if (updating)
		return old_name == NULL || !nc_name_equal(*name, *old_name);
	return !nc_row_moved_with_name(trigger, event, *name);
}

/* Returns the namespace whose policy applies to a source's rows, or NULL. */
NcNamespace *
nc_namespace_of_rows(const NcSource *source)
{
	NcNamespace *ns;

	if (source == NULL || has_no_names(source))
		return NULL;

	ns = nc_namespace_get(&source->definition.ns);
	if (unlikely(ns->left_out != NIL || source->definition.shard != 0) &&
		!nc_ownership_admits(&ns->settings->ownership, &source->definition))
		return NULL;
	return ns;
}

/*
 * True if the namespace has a policy for writes, or if we failed to load its
 * policy.
 */
static inline bool
may_have_policy(const NcNamespace *ns)
{
	return nc_settings_judge_names(ns->settings) ||
		   nc_namespace_has_races(ns) || ns->settings->problem != NULL;
}

/* Runs the stages on a written row, and raises an error if one refuses it. */
static void
enforce(const NcRowTrigger *trigger, const TriggerData *event, NcNamespace *ns)
{
	NcSource *source = trigger->source;
	bool is_shard = source->definition.shard != 0;
	bool has_races = nc_namespace_has_races(ns);
	NcWrittenRow write = {trigger, event,
						  nc_enforce && !is_being_restored(source)};
	const NcErrorText *problem = NULL;
	const NcName *old_name = NULL;
	NcName old;
	NcName name = {""};
	NcVerdict verdict;
	bool is_new = false;

	if (unlikely(is_shard))
	{
		if (nc_cluster->is_being_filled(event->tg_relation))
			return;
		problem = nc_cluster->why_not_enforceable(ns, source);
		write.enforce &= nc_cluster->sender_enforces();
	}
	if (unlikely(ns->is_shared_by_chance) && has_races)
		nc_distrust_user_code(ns);

	if (write.enforce && !TRIGGER_FIRED_BY_DELETE(event->tg_event))
	{
		if (TRIGGER_FIRED_BY_UPDATE(event->tg_event) &&
			nc_row_trigger_name(trigger, event->tg_trigslot, &old))
			old_name = &old;
		is_new = has_new_name(trigger, event, old_name, &name);
	}
	if (is_new)
		require_enforceable(ns, trigger, problem);

	nc_cache_pin();
	verdict = nc_judge_write(
		is_shard && has_races ? nc_cluster->beside_shard(ns, source) : ns,
		&write, is_new ? &name : NULL, old_name);

	/*
	 * An unchanged name also needs the policy if the row has moved to another
	 * scope, or has entered a partial index.
	 */
	if (write.enforce && write.takes_key)
		require_enforceable(ns, trigger, problem);
	if (unlikely(write.contested.claims != NIL))
		nc_recheck_at_commit(&write.contested,
							 RelationGetRelid(event->tg_relation));
	nc_cache_unpin();
	if (verdict.reason != NC_AVAILABLE)
		nc_refuse_write(source, event->tg_relation, verdict);
}

/*
 * Adds a new row version to the table's filters of look-alike keys, if their
 * own triggers have yet to fire.  A write must be in every filter before it
 * searches for rivals, or two look-alikes could each miss the other.  We cannot
 * rely on the order of the triggers, because users can rename them.  Adding a
 * key twice is harmless.
 *
 * Returns true if the cache may have been refreshed.
 */
static bool
add_skeletons_early(const TriggerData *event)
{
	const TriggerDesc *triggers = event->tg_relation->trigdesc;
	List *later = NIL;
	ListCell *cell;

	/* Copy the OIDs, since a relcache invalidation can free the trigdesc. */
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *other = &triggers->triggers[i];

		if (other->tgfoid == event->tg_trigger->tgfoid &&
			TRIGGER_FOR_ROW(other->tgtype) &&
			strcmp(other->tgname, event->tg_trigger->tgname) > 0)
			later = lappend_oid(later, other->tgoid);
	}
	foreach(cell, later)
	{
		TriggerData early = *event;
		Trigger other = {.tgoid = lfirst_oid(cell)};
		NcRowTrigger *trigger;

		early.tg_trigger = &other;
		trigger = nc_row_trigger_get(&early);
		if (trigger->source != NULL && trigger->source->definition.of_skeletons)
			nc_add_row(trigger, &early);
	}
	return later != NIL;
}

/*
 * True for a DELETE that the trigger sees only so that mirrors learn of the
 * freed name.
 */
static inline bool
is_only_for_mirrors(const NcSource *source, const TriggerData *event)
{
	return TRIGGER_FIRED_BY_DELETE(event->tg_event) &&
		   !TRIGGER_FOR_DELETE(nc_definition_events(&source->definition));
}

/* Schedules a truncated table's rebuilds, and updates its rows' cool-downs. */
static void
follow_truncate(Relation table)
{
	ListCell *cell;

	foreach(cell, nc_definitions_on(RelationGetRelid(table)))
	{
		NcDefinition *definition = lfirst(cell);

		nc_schedule_at_commit(definition->trigger);
		if (definition->of_skeletons || nc_definition_is_our_own(definition))
			continue;
		if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
			nc_follow_replicated_truncate(definition, table);
		else
			nc_follow_truncate(definition);
	}
}

/* The function behind both the row trigger and the TRUNCATE trigger. */
Datum
namecheck_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	NcRowTrigger *trigger;
	bool key_may_differ;
	NcNamespace *ns;

	if (!TRIGGER_FIRED_FOR_ROW(event->tg_event))
	{
		follow_truncate(event->tg_relation);
		return PointerGetDatum(NULL);
	}

	/* Someone made this a BEFORE trigger, as namecheck_status will report. */
	if (!TRIGGER_FIRED_AFTER(event->tg_event))
		return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(event->tg_event) ?
								   event->tg_newtuple :
								   event->tg_trigtuple);

	trigger = nc_row_trigger_get(event);
	if (trigger->source == NULL)
		return PointerGetDatum(NULL);

	key_may_differ = nc_add_row(trigger, event);
	if (is_only_for_mirrors(trigger->source, event) ||
		trigger->source->definition.of_skeletons ||
		nc_definition_is_our_own(&trigger->source->definition))
		return PointerGetDatum(NULL);
	if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
	{
		nc_follow_replicated_write(event);
		return PointerGetDatum(NULL);
	}

	/*
	 * Refresh the cache, in case another transaction has just taken the
	 * namespace's first hold.  Our row is already in the filter, so either we
	 * learn of that hold now, or its transaction will find our row.
	 */
	if (key_may_differ)
		trigger = nc_row_trigger_get(event);
	ns = nc_namespace_of_rows(trigger->source);
	if (ns != NULL && unlikely(ns->settings->options.lookalikes) &&
		key_may_differ && !TRIGGER_FIRED_BY_DELETE(event->tg_event) &&
		add_skeletons_early(event))
	{
		trigger = nc_row_trigger_get(event);
		ns = nc_namespace_of_rows(trigger->source);
	}
	if (ns == NULL ||
		(!may_have_policy(ns) && trigger->source->definition.shard == 0))
		return PointerGetDatum(NULL);
	if (key_may_differ || nc_changes_a_scope(ns, event))
		enforce(trigger, event, ns);
	else if (ns->settings->holds.any)
		nc_follow_primary_key(ns, trigger, event);
	return PointerGetDatum(NULL);
}
