/*
 * trigger.c
 *		The trigger function of a watched table.
 *
 * It adds each row to the filters, and then refuses a new name that a check
 * would refuse.  One trigger does both because a second would double
 * what a bulk load pays, in time and in queued events.  Only the enforcing can
 * refuse a write, and it behaves like an ordinary trigger: replica-role
 * sessions, such as logical replication's, are left alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog/cluster.h"
#include "policy/lists.h"
#include "policy/verdict.h"
#include "policy/written_row.h"
#include "username/trigger.h"
#include "watch/add_row.h"
#include "watch/schedule.h"

#define NOT_ENFORCED                                                           \
	"The write is not held to the namespace's rules, lists or holds."

PG_FUNCTION_INFO_V1(namecheck_trigger);

bool nc_enforce = true;

/* Is this the first warning about a source in this transaction? */
static bool
is_first_warning(const NcSource *source)
{
	static TimestampTz transaction;
	static List *warned;
	MemoryContext caller;

	if (transaction != GetCurrentTransactionStartTimestamp())
	{
		transaction = GetCurrentTransactionStartTimestamp();
		list_free(warned);
		warned = NIL;
	}
	if (list_member_oid(warned, source->definition.trigger))
		return false;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	warned = lappend_oid(warned, source->definition.trigger);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
warn_of(const NcSource *source, NcProblem problem, const char *detail)
{
	if (is_first_warning(source))
		nc_warn(nc_explain_problem(&source->definition, problem), detail);
}

static bool
has_anything_to_enforce(const NcSettings *settings)
{
	return settings->rules != NULL || nc_has_lists(settings) ||
		   settings->options.pattern != NULL;
}

/*
 * Can the settings be applied to this trigger's rows?  Whatever keeps them from
 * that in whole or in part gets a warning, since the write must go on.
 */
static bool
can_enforce(const NcRowTrigger *trigger, const NcSettings *settings)
{
	const NcSource *source = trigger->source;
	bool can = !source->definition.unknown_version &&
			   AttributeNumberIsValid(trigger->column);

	if (settings->problem != NULL && is_first_warning(source))
		nc_warn(*settings->problem,
				"The write is held only to the settings that could be read.");

	if (source->definition.unknown_argument != NULL)
		warn_of(source, source->problem, can ? NULL : NOT_ENFORCED);
	else if (!can && source->problem.kind != NC_NO_PROBLEM &&
			 has_anything_to_enforce(settings))
		warn_of(source, source->problem, NOT_ENFORCED);
	else if (settings->options.owners != NIL &&
			 !nc_options_admit_owner(
				 &settings->options,
				 nc_relation_owner(source->definition.table)))
		warn_of(source, (NcProblem){NC_OWNER_NOT_LISTED},
				"Checks do not ask this table.");
	return can;
}

/*
 * Is this row part of a full restore?  pg_restore -j can create a partitioned
 * table's trigger before it has loaded the partitions, whose names may be older
 * than the rules.  But the table has no valid index until all are loaded, and
 * every dump turns check_function_bodies off.
 *
 * Anyone can set that, so the session's own role must also own the table.  Such
 * a role could disable the trigger anyway.
 */
static bool
is_being_restored(const NcSource *source)
{
	Oid table = source->definition.table;

	return !check_function_bodies && source->chosen == NIL &&
		   get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE &&
		   object_ownercheck(RelationRelationId, table, GetOuterUserId());
}

/* Fetches a row's name.  Returns false if it is null. */
static bool
read_name(const NcRowTrigger *trigger, TupleTableSlot *row, NcName *name)
{
	bool isnull;
	Datum value = slot_getattr(row, trigger->column, &isnull);

	if (!isnull)
		*name = nc_column_name(&trigger->source->column, value);
	return !isnull;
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
			return "is taken in another table of";
		case NC_TOO_SIMILAR:
			return "looks too much like another in";
		default:
			return "breaks the rules of";
	}
}

/* Refuses the write.  The constraint's name tells an application the reason. */
NC_NORETURN static void
refuse(const NcSource *source, Relation table, NcVerdict verdict)
{
	const char *column = NameStr(source->definition.column);
	const char *ns = NameStr(source->definition.ns);

	ereport(
		ERROR,
		(errcode(verdict.reason == NC_TAKEN ? ERRCODE_UNIQUE_VIOLATION :
											  ERRCODE_CHECK_VIOLATION),
		 errmsg("name in column \"%s\" of relation \"%s\" %s namespace \"%s\"",
				column, RelationGetRelationName(table),
				what_is_wrong(verdict.reason), ns),
		 errdetail_internal("%s", nc_verdict_message(&verdict)),
		 errhint(
			 "Choose another name. To load names that already exist, set namecheck.enforce to off."),
		 errtableconstraint(
			 table, psprintf("namecheck_%s", nc_reason_name(verdict.reason))),
		 err_generic_string(PG_DIAG_COLUMN_NAME, column)));
}

/* Applies the rules and the lists to an inserted or updated row. */
static NcVerdict
judge_row(const NcRowTrigger *trigger, const TriggerData *event,
		  NcSettings *settings)
{
	bool updating = TRIGGER_FIRED_BY_UPDATE(event->tg_event);
	NcName old_name;
	NcName name;

	if (!can_enforce(trigger, settings) || !has_anything_to_enforce(settings) ||
		!read_name(trigger, updating ? event->tg_newslot : event->tg_trigslot,
				   &name))
		return (NcVerdict){NC_AVAILABLE};

	return nc_judge_stored_name(
		settings, trigger->source, name,
		updating && read_name(trigger, event->tg_trigslot, &old_name) ?
			&old_name :
			NULL);
}

static bool
has_skeletons(const NcNamespace *ns, const NcSource *source)
{
	ListCell *cell;

	foreach(cell, ns->skeletons)
	{
		if (nc_sources_share_column(source, lfirst(cell)))
			return true;
	}
	return false;
}

/* Warns if a migration has left "exclusive" or "lookalikes" without effect. */
static void
warn_of_lapsed_options(const NcNamespace *ns, const NcSource *source)
{
	const NcOptions *options = &ns->settings->options;
	ListCell *cell;

	if (options->lookalikes && !has_skeletons(ns, source))
		warn_of(source, (NcProblem){NC_NO_SKELETON_INDEX},
				"The write is not compared with the names that it resembles.");

	foreach(cell, options->exclusive ? ns->sources : NIL)
	{
		const NcSource *other = lfirst(cell);

		if (other->definition.table != source->definition.table &&
			!nc_sources_agree(source, other))
			warn_of(source,
					(NcProblem){NC_KEYS_DISAGREE, other->definition.table},
					"The write is not compared with that table's names.");
	}
}

/* Goes on to holds, other tables and look-alikes; see nc_settle_write(). */
static NcVerdict
settle(const NcRowTrigger *trigger, const TriggerData *event, NcVerdict so_far,
	   bool enforcing)
{
	NcSource *source = trigger->source;
	NcNamespace *ns = nc_namespace_get(&source->definition.ns);

	if (!trigger->is_mapped && source->problem.kind != NC_NO_PROBLEM &&
		!is_being_restored(source))
		warn_of(source, source->problem,
				"The write is not compared with holds or other tables.");
	if (!trigger->is_mapped ||
		!nc_options_admit_owner(&ns->settings->options,
								nc_relation_owner(source->definition.table)))
		return so_far;

	if (source->definition.shard != 0)
		ns = nc_cluster->beside_shard(ns, source);
	if (enforcing && check_function_bodies)
		warn_of_lapsed_options(ns, source);
	return nc_settle_write(ns, trigger, event, so_far, enforcing);
}

/* Warns if this node cannot hold a shard's rows to all of the policy. */
static void
warn_of_cluster(const NcSource *shard)
{
	const NcErrorText *problem = nc_cluster->problem_of_shard(
		nc_namespace_get(&shard->definition.ns), shard);

	if (problem != NULL && is_first_warning(shard))
		nc_warn(*problem, "The write may not be held to all of the policy.");
}

/* Refuses a row if its name may not be had, and keeps the holds in step. */
static void
enforce(const NcRowTrigger *trigger, const TriggerData *event)
{
	NcSource *source = trigger->source;
	NcSettings *settings = nc_settings_get(&source->definition.ns);
	NcVerdict verdict = {NC_AVAILABLE};
	bool enforcing = nc_enforce;

	if (unlikely(source->definition.shard != 0))
	{
		if (nc_cluster->is_being_filled(event->tg_relation))
			return;
		warn_of_cluster(source);
		enforcing &= nc_cluster->sender_enforces();
	}
	if (enforcing && !TRIGGER_FIRED_BY_DELETE(event->tg_event))
		verdict = judge_row(trigger, event, settings);
	if (unlikely(nc_settings_have_races(settings)) &&
		(verdict.reason == NC_AVAILABLE || verdict.layer == NC_BY_RESERVED))
	{
		nc_cache_pin();
		verdict = settle(trigger, event, verdict, enforcing);
		nc_cache_unpin();
	}
	if (verdict.reason != NC_AVAILABLE && !is_being_restored(source))
		refuse(source, event->tg_relation, verdict);
}

/* Returns what a trigger function was called for, or raises an error. */
TriggerData *
nc_trigger_event(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(
			ERROR,
			(errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			 errmsg("function %s() can only be called as a trigger",
					get_func_name(fcinfo->flinfo->fn_oid)),
			 errhint(
				 "Use namecheck_watch(), namecheck_set_rules() and namecheck_reserve().")));
	return (TriggerData *) fcinfo->context;
}

static void
rebuild_after_truncate(Oid table)
{
	ListCell *cell;

	foreach(cell, nc_definitions_on(table))
		nc_schedule_at_commit(((NcDefinition *) lfirst(cell))->trigger);
}

Datum
namecheck_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	NcRowTrigger *trigger;

	if (!TRIGGER_FIRED_FOR_ROW(event->tg_event))
	{
		rebuild_after_truncate(RelationGetRelid(event->tg_relation));
		return PointerGetDatum(NULL);
	}

	/* Somebody recreated us wrongly, as the status says.  Let the row by. */
	if (!TRIGGER_FIRED_AFTER(event->tg_event))
		return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(event->tg_event) ?
								   event->tg_newtuple :
								   event->tg_trigtuple);

	trigger = nc_row_trigger_get(event);
	if (trigger->source == NULL)
		return PointerGetDatum(NULL);

	if (!nc_add_row(trigger, event) ||
		SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA ||
		trigger->source->definition.of_skeletons ||
		nc_definition_is_our_own(&trigger->source->definition))
		return PointerGetDatum(NULL);

	/* Either we hear of a namespace's first hold now, or it saw our row. */
	trigger = nc_row_trigger_get(event);
	if (trigger->source != NULL)
		enforce(trigger, event);
	return PointerGetDatum(NULL);
}
