/*
 * watch.c
 *		namecheck_watch() and namecheck_unwatch().
 *
 * A source is two triggers with the same arguments.  The row trigger does the
 * work.  It has no UPDATE OF and no WHEN, which would block ALTER COLUMN TYPE
 * and miss what a BEFORE trigger changes.  The TRUNCATE trigger asks for a
 * rebuild, and is the witness that the column is watched should someone drop
 * the other.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "policy/privileges.h"
#include "catalog/identity.h"
#include "watch/schedule.h"

PG_FUNCTION_INFO_V1(namecheck_watch);
PG_FUNCTION_INFO_V1(namecheck_unwatch);

/* What the catalog has of one source. */
typedef struct Triggers
{
	NcTrigger *row;
	NcTrigger *witness;
} Triggers;

static NcDefinition
source_arguments(FunctionCallInfo fcinfo)
{
	NcDefinition definition = {0};

	nc_require_arguments(fcinfo, 0, 2, "table_name, column_name and namespace");
	definition.table = PG_GETARG_OID(0);
	namestrcpy(&definition.column, NameStr(*PG_GETARG_NAME(1)));
	definition.ns = nc_namespace_name(PG_GETARG_TEXT_PP(2));

	/* Before any lock, so that a stranger cannot hold up the table. */
	nc_require_owner(definition.table);
	return definition;
}

static void
lock_table(Oid table, LOCKMODE mode)
{
	LockRelationOid(table, mode);
	nc_require_owner(table);
	nc_cache_refresh();
}

static Triggers
find_triggers(const NcDefinition *wanted)
{
	Triggers found = {0};
	ListCell *cell;

	foreach(cell, nc_triggers_on(wanted->table, nc_trigger_function()))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition = nc_definition_read(trigger);

		if (definition != NULL && !OidIsValid(trigger->parent) &&
			nc_definition_same_source(definition, wanted))
			*(definition->from_truncate_trigger ? &found.witness : &found.row) =
				trigger;
	}
	return found;
}

static bool
drop_triggers(const NcDefinition *definition)
{
	bool dropped = false;

	for (;;)
	{
		Triggers found = find_triggers(definition);
		NcTrigger *trigger = found.row ? found.row : found.witness;
		ObjectAddress address;

		if (trigger == NULL)
			return dropped;
		ObjectAddressSet(address, TriggerRelationId, trigger->oid);
		performDeletion(&address, DROP_RESTRICT, 0);
		CommandCounterIncrement();
		dropped = true;
	}
}

static bool
name_is_in_use(const char *name, List *triggers)
{
	ListCell *cell;

	foreach(cell, triggers)
	{
		if (strcmp(NameStr(((NcTrigger *) lfirst(cell))->name), name) == 0)
			return true;
	}
	return false;
}

/*
 * Unique among all our triggers, not only the table's: ATTACH PARTITION fails
 * if the newcomer has a trigger with the name of one on the parent.
 */
static char *
choose_trigger_name(const NcDefinition *definition, const char *label)
{
	List *triggers = nc_triggers_calling(nc_trigger_function());
	char *table = psprintf("namecheck_%s", get_rel_name(definition->table));
	char *name = makeObjectName(table, NameStr(definition->column), label);

	for (int i = 1; name_is_in_use(name, triggers) ||
					OidIsValid(get_trigger_oid(definition->table, name, true));
		 i++)
		name = makeObjectName(table, NameStr(definition->column),
							  psprintf("%s%d", label, i));
	return name;
}

/*
 * Unlike CREATE TRIGGER and then ALTER TABLE, this works on a table with
 * deferred constraint checks pending.  Unlike DROP TRIGGER, replacing one does
 * not lock out readers.
 */
static void
create_trigger(const NcDefinition *definition, bool row, const NcTrigger *old)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	ListCell *cell;

	statement->replace = old != NULL;
	statement->trigname =
		old != NULL ? pstrdup(NameStr(old->name)) :
					  choose_trigger_name(definition, row ? "row" : "truncate");
	statement->funcname = list_make1(makeString(NC_TRIGGER_FUNCTION));
	statement->row = row;
	statement->timing = TRIGGER_TYPE_AFTER;
	statement->events =
		row ? nc_definition_events(definition) : TRIGGER_TYPE_TRUNCATE;
	foreach(cell, nc_definition_args(definition))
		statement->args = lappend(statement->args, makeString(lfirst(cell)));

	CreateTriggerFiringOn(statement, NULL, definition->table, InvalidOid,
						  InvalidOid, InvalidOid, nc_trigger_function(),
						  InvalidOid, NULL, false, false,
						  row ? TRIGGER_FIRES_ALWAYS : TRIGGER_FIRES_ON_ORIGIN);
	CommandCounterIncrement();
}

static bool
has_arguments_of(const NcTrigger *trigger, const NcDefinition *definition)
{
	List *args = nc_definition_args(definition);

	if (trigger == NULL || list_length(trigger->args) != list_length(args))
		return false;
	for (int i = 0; i < list_length(args); i++)
	{
		if (strcmp(list_nth(trigger->args, i), list_nth(args, i)) != 0)
			return false;
	}
	return true;
}

static bool
row_trigger_is_sound(const NcTrigger *trigger, NcDefinition definition)
{
	if (trigger == NULL || !has_arguments_of(trigger, &definition))
		return false;
	definition.trigger = trigger->oid;
	return nc_survey(&definition, NULL).problem.kind == NC_NO_PROBLEM;
}

/* Raises an error if the definition cannot work; otherwise returns its key. */
static NcKey *
validate(const NcDefinition *definition)
{
	NcProblem problem = nc_survey(definition, NULL).problem;
	NcSource *source = NULL;

	if (problem.kind == NC_NO_PROBLEM)
	{
		source = nc_source_resolve(definition);
		problem = source->problem;
	}
	if (problem.kind != NC_NO_PROBLEM)
		nc_raise(nc_explain_problem(definition, problem));
	return source->key;
}

/* A migration that renames the column and watches it again means to move it. */
static void
drop_orphan(const NcDefinition *definition)
{
	List *orphans = NIL;
	NcDefinition *orphan;
	ListCell *cell;

	foreach(cell, nc_sources_in(NameStr(definition->ns)))
	{
		NcSource *source = lfirst(cell);

		if (source->definition.table == definition->table &&
			source->problem.kind == NC_NO_COLUMN)
			orphans = lappend(orphans, &source->definition);
	}
	if (list_length(orphans) != 1)
		return;

	orphan = linitial(orphans);
	ereport(NOTICE,
			(errmsg("no longer watching column \"%s\", which does not exist",
					NameStr(orphan->column))));
	drop_triggers(orphan);
}

/* A restore with --disable-triggers alters the reservations' trigger too. */
static void
mend_internal_source(void)
{
	ListCell *cell;

	nc_cache_refresh();
	foreach(cell, nc_sources_in(""))
	{
		NcSource *source = lfirst(cell);
		NcDefinition *definition = &source->definition;

		if (nc_source_survey(source)->problem.kind == NC_ALTERED_TRIGGER)
		{
			NcIdentity identity =
				nc_identity_assume(nc_relation_owner(definition->table));

			create_trigger(definition, true,
						   nc_trigger_fetch(definition->trigger));
			nc_identity_restore(identity);
		}
	}
}

static void
install(const NcDefinition *definition)
{
	Triggers found;

	lock_table(definition->table, ShareRowExclusiveLock);
	validate(definition);
	found = find_triggers(definition);
	if (found.row == NULL && found.witness == NULL)
		drop_orphan(definition);
	if (!row_trigger_is_sound(found.row, *definition))
		create_trigger(definition, true, found.row);
	if (!has_arguments_of(found.witness, definition))
		create_trigger(definition, false, found.witness);
}

static void
option_arguments(FunctionCallInfo fcinfo, NcDefinition *definition)
{
	nc_require_arguments(fcinfo, 5, 5, "false_positive_rate");
	nc_require_arguments(fcinfo, 7, 7, "counting");
	definition->sizing = nc_sizing_arguments(fcinfo, 5, 6);
	definition->counting = PG_GETARG_BOOL(7);

	if (!PG_ARGISNULL(3))
	{
		Oid index = PG_GETARG_OID(3);

		if (IndexGetRelation(index, true) != definition->table)
			ereport(
				ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("%s is not an index of table %s",
						nc_relation_name(index),
						nc_relation_name(definition->table)),
				 errhint(
					 "Name one of the table's indexes, or leave index_name out.")));
		namestrcpy(&definition->index, get_rel_name(index));
	}

	if (!PG_ARGISNULL(4) &&
		!nc_fold_parse(text_to_cstring(PG_GETARG_TEXT_PP(4)),
					   &definition->fold))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("unknown fold \"%s\"",
							   text_to_cstring(PG_GETARG_TEXT_PP(4))),
						errhint("Use 'lower' or 'upper', or leave fold out.")));
}

/* It never scans: its lock blocks sign-ups until the migration commits. */
Datum
namecheck_watch(PG_FUNCTION_ARGS)
{
	NcDefinition definition = source_arguments(fcinfo);
	Triggers found;
	NcKey *key;

	PreventCommandIfReadOnly("namecheck_watch()");
	lock_table(definition.table, AccessShareLock);
	option_arguments(fcinfo, &definition);
	key = validate(&definition);

	/* If there is nothing to change, writers need not wait at all. */
	found = find_triggers(&definition);
	if (!row_trigger_is_sound(found.row, definition) ||
		!has_arguments_of(found.witness, &definition))
		install(&definition);
	mend_internal_source();
	nc_schedule_at_commit();

	if (!key->unique)
		ereport(
			WARNING,
			(errmsg("index %s is not unique", nc_relation_name(key->index)),
			 errdetail(
				 "Nothing settles a race: two people who are told that a name is free can both take it.")));
	PG_RETURN_VOID();
}

Datum
namecheck_unwatch(PG_FUNCTION_ARGS)
{
	NcDefinition definition = source_arguments(fcinfo);
	Triggers found = find_triggers(&definition);

	PreventCommandIfReadOnly("namecheck_unwatch()");
	if (found.row != NULL || found.witness != NULL)
		lock_table(definition.table, AccessExclusiveLock);
	if (!drop_triggers(&definition))
		ereport(
			NOTICE,
			(errmsg(
				"column \"%s\" of table %s is not watched in namespace \"%s\", skipping",
				NameStr(definition.column), nc_relation_name(definition.table),
				NameStr(definition.ns))));
	PG_RETURN_VOID();
}
