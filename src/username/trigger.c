/*
 * trigger.c
 *		The trigger function of a watched table.
 *
 * It announces each row, and then enforces the rules and reservations on a name
 * that is new.  One trigger does both because a second would double what a bulk
 * load pays, in time and in queued events.  Only the enforcing can refuse a
 * write, and it behaves like an ordinary trigger: replica-role sessions, such
 * as logical replication's, are left alone.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "watch/add_row.h"
#include "watch/schedule.h"
#include "policy/namespace.h"
#include "username/trigger.h"

PG_FUNCTION_INFO_V1(namecheck_trigger);

bool nc_enforce = true;

static bool
read_name(const NcRowTrigger *target, TupleTableSlot *row, NcName *name)
{
	bool isnull;
	Datum value = slot_getattr(row, target->column, &isnull);

	if (!isnull)
		*name = nc_column_name(&target->source->column, value);
	return !isnull;
}

/* The constraint's name tells an application which reason it was. */
NC_NORETURN static void
refuse(const NcRowTrigger *target, Relation table, NcVerdict verdict)
{
	const NcDefinition *definition = &target->source->definition;
	const char *column = NameStr(definition->column);
	const char *ns = NameStr(definition->ns);

	ereport(
		ERROR,
		(errcode(ERRCODE_CHECK_VIOLATION),
		 verdict.reason == NC_RESERVED ?
			 errmsg(
				 "name in column \"%s\" of relation \"%s\" is reserved in namespace \"%s\"",
				 column, RelationGetRelationName(table), ns) :
			 errmsg(
				 "name in column \"%s\" of relation \"%s\" breaks the rules of namespace \"%s\"",
				 column, RelationGetRelationName(table), ns),
		 errdetail_internal("%s", nc_verdict_message(&verdict)),
		 errhint(
			 "Choose another name. To load names that already exist, set namecheck.enforce to off."),
		 errtableconstraint(
			 table, psprintf("namecheck_%s", nc_reason_name(verdict.reason))),
		 err_generic_string(PG_DIAG_COLUMN_NAME, column)));
}

static void
enforce(const NcRowTrigger *target, const TriggerData *event)
{
	NcNamespace *ns = nc_namespace_get(&target->source->definition.ns);
	bool updating = TRIGGER_FIRED_BY_UPDATE(event->tg_event);
	NcVerdict verdict = {NC_AVAILABLE};
	const NcName *held = NULL;
	NcName old_name;
	NcName name;

	if ((ns->rules == NULL && !ns->reservations.any) ||
		!read_name(target, updating ? event->tg_newslot : event->tg_trigslot,
				   &name))
		return;
	if (updating && read_name(target, event->tg_trigslot, &old_name))
		held = &old_name;
	if (held != NULL && nc_name_equal(name, *held))
		return;

	if (ns->rules != NULL)
		verdict = nc_rules_judge(ns->rules, name,
								 target->source->column.fold != NC_FOLD_NONE);
	if (verdict.reason == NC_AVAILABLE &&
		nc_is_reserved_from(&ns->reservations, name, held))
		verdict.reason = NC_RESERVED;
	if (verdict.reason != NC_AVAILABLE)
		refuse(target, event->tg_relation, verdict);
}

static bool
is_enforced(const NcRowTrigger *target, const TriggerData *event)
{
	return nc_enforce &&
		   SessionReplicationRole != SESSION_REPLICATION_ROLE_REPLICA &&
		   !TRIGGER_FIRED_BY_DELETE(event->tg_event) &&
		   AttributeNumberIsValid(target->column) &&
		   !nc_definition_is_internal(&target->source->definition);
}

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

Datum
namecheck_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	NcRowTrigger *target;

	if (!TRIGGER_FIRED_FOR_ROW(event->tg_event))
	{
		nc_schedule_at_commit();
		return PointerGetDatum(NULL);
	}

	/* Somebody recreated us wrongly, as the status says.  Let the row by. */
	if (!TRIGGER_FIRED_AFTER(event->tg_event))
		return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(event->tg_event) ?
								   event->tg_newtuple :
								   event->tg_trigtuple);

	target = nc_row_trigger_get(event);
	if (target->source != NULL)
	{
		nc_add_row(target, event);
		if (is_enforced(target, event))
			enforce(target, event);
	}
	return PointerGetDatum(NULL);
}
