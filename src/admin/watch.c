/*
 * watch.c
 *		namecheck_watch() and namecheck_unwatch().
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/pg_trigger.h"
#include "lib/stringinfo.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "admin/arguments.h"
#include "admin/create_triggers.h"
#include "catalog/commands.h"
#include "policy/privileges.h"
#include "type/bloom.h"
#include "watch/schedule.h"

PG_FUNCTION_INFO_V1(namecheck_watch);
PG_FUNCTION_INFO_V1(namecheck_unwatch);

/* What the catalog has of one source.  Either may be NULL. */
typedef struct Triggers
{
	NcTrigger *row;
	NcTrigger *truncate;
} Triggers;

/* Unpacks the table, the column and the namespace, and checks the owner. */
static NcDefinition
source_arguments(FunctionCallInfo fcinfo)
{
	NcDefinition definition = {0};

	nc_require_arguments(fcinfo, 0, 2, "table_name, column_name and namespace");
	definition.table = PG_GETARG_OID(0);
	namestrcpy(&definition.column, NameStr(*PG_GETARG_NAME(1)));
	definition.ns = nc_namespace_name(PG_GETARG_TEXT_PP(2));
	if (nc_definition_is_for_reservations(&definition))
		ereport(ERROR, (errcode(ERRCODE_RESERVED_NAME),
						errmsg("namespace \"%s\" is the extension's own",
							   NameStr(definition.ns)),
						errhint("Choose another name.")));

	/* Before any lock, so that a stranger cannot hold up the table. */
	nc_require_owner(definition.table);
	return definition;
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

/* Locks a table, which may have changed hands while we waited. */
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

	foreach(cell, nc_triggers_on(wanted->table))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition = nc_definition_read(trigger);

		if (definition == NULL || OidIsValid(trigger->parent) ||
			!nc_definition_same_source(definition, wanted))
			continue;
		if (definition->from_truncate_trigger)
			found.truncate = trigger;
		else
			found.row = trigger;
	}
	return found;
}

static NcTrigger *
either(Triggers found)
{
	return found.row != NULL ? found.row : found.truncate;
}

/* Drops all of a source's triggers.  Returns false if it had none. */
static bool
drop_triggers(const NcDefinition *definition)
{
	bool dropped = false;
	NcTrigger *trigger;

	while ((trigger = either(find_triggers(definition))) != NULL)
	{
		ObjectAddress address;

		ObjectAddressSet(address, TriggerRelationId, trigger->oid);
		performDeletion(&address, DROP_RESTRICT, 0);
		CommandCounterIncrement();
		dropped = true;
	}
	return dropped;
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
	if (!has_arguments_of(trigger, &definition))
		return false;
	definition.trigger = trigger->oid;
	return nc_table_tree_problem(&definition).kind == NC_NO_PROBLEM;
}

/* Raises an error if the definition cannot work; otherwise returns its key. */
static NcKey *
validate(const NcDefinition *definition)
{
	const NcOptions *options = &nc_settings_get(&definition->ns)->options;
	NcProblem problem = nc_table_tree_problem(definition);
	NcSource *source = NULL;

	if (!nc_options_admit_owner(options, nc_relation_owner(definition->table)))
		problem = (NcProblem){NC_OWNER_NOT_LISTED};
	if (problem.kind == NC_NO_PROBLEM)
	{
		source = nc_source_resolve(NULL, definition);
		problem = source->problem;
	}
	if (problem.kind != NC_NO_PROBLEM)
		nc_raise(nc_explain_problem(definition, problem));
	return source->key;
}

/*
 * Drops the table's watch on a column that is gone, if there is just one such.
 * A migration that replaces a column, and watches the new one, means to move
 * it.
 */
static void
drop_watch_on_missing_column(const NcDefinition *definition)
{
	List *missing = NIL;
	ListCell *cell;

	foreach(cell, nc_definitions_on(definition->table))
	{
		NcDefinition *other = lfirst(cell);

		if (strcmp(NameStr(other->ns), NameStr(definition->ns)) == 0 &&
			get_attnum(other->table, NameStr(other->column)) ==
				InvalidAttrNumber)
			missing = lappend(missing, other);
	}
	if (list_length(missing) != 1)
		return;

	ereport(NOTICE,
			(errmsg("no longer watching column \"%s\", which does not exist",
					NameStr(((NcDefinition *) linitial(missing))->column))));
	drop_triggers(linitial(missing));
}

/* Warns if another role's table shares the namespace, and nobody chose that. */
static void
warn_of_other_owners(const NcDefinition *definition)
{
	NcNamespace *ns = nc_namespace_get(&definition->ns);
	ListCell *cell;

	foreach(cell, ns->settings->options.owners == NIL ? ns->sources : NIL)
	{
		Oid table = ((NcSource *) lfirst(cell))->definition.table;

		if (nc_relation_owner(table) == nc_relation_owner(definition->table))
			continue;
		ereport(
			WARNING,
			(errmsg("namespace \"%s\" also has table %s, of another owner",
					NameStr(definition->ns), nc_relation_name(table)),
			 errdetail(
				 "Each owner's key functions see every name that is checked there."),
			 errhint(
				 "Use a namespace of your own, or say whose tables belong with namecheck_set_option('owners', ...).")));
		return;
	}
}

static void
note_if(bool dropped, StringInfo list, const char *argument)
{
	if (dropped)
		appendStringInfo(list, "%s%s", list->len > 0 ? ", " : "", argument);
}

/* Warns of the options that an earlier call set, and that this one leaves out.
 */
static void
warn_of_dropped_options(const NcDefinition *old, const NcDefinition *new)
{
	StringInfoData list;

	initStringInfo(&list);
	note_if(NameStr(old->index)[0] != '\0' && NameStr(new->index)[0] == '\0',
			&list, "index_name");
	note_if(old->fold != NC_FOLD_NONE && new->fold == NC_FOLD_NONE, &list,
			"fold");
	note_if(old->sizing.rate != NC_DEFAULT_RATE &&
				new->sizing.rate == NC_DEFAULT_RATE,
			&list, "false_positive_rate");
	note_if(old->sizing.capacity != 0 && new->sizing.capacity == 0, &list,
			"capacity");
	note_if(old->counting && !new->counting, &list, "counting");
	if (list.len > 0)
		ereport(
			WARNING,
			(errmsg("the watch on column \"%s\" no longer has: %s",
					NameStr(new->column), list.data),
			 errdetail("It was set up by %s.", nc_watch_call(old)),
			 errhint(
				 "Each call replaces all the options, so repeat those that you want to keep.")));
}

/* Locks out writers, and brings the triggers in line with a definition. */
static void
install(const NcDefinition *definition)
{
	Triggers found;

	lock_table(definition->table, ShareRowExclusiveLock);
	validate(definition);
	found = find_triggers(definition);
	if (either(found) != NULL)
		warn_of_dropped_options(nc_definition_read(either(found)), definition);
	else
	{
		warn_of_other_owners(definition);
		drop_watch_on_missing_column(definition);
	}

	if (!row_trigger_is_sound(found.row, *definition))
		nc_create_source_trigger(definition, true, found.row);
	if (!has_arguments_of(found.truncate, definition))
		nc_create_source_trigger(definition, false, found.truncate);
}

/* It never scans, since its lock blocks sign-ups until the migration commits.
 */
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
		!has_arguments_of(found.truncate, &definition))
		install(&definition);
	nc_mend_own_triggers();
	nc_schedule_at_commit(find_triggers(&definition).row->oid);

	if (!key->unique)
		ereport(
			WARNING,
			(errmsg("index %s is not unique", nc_relation_name(key->index)),
			 errdetail(
				 "Nothing settles a race: two people who are told that a name is free can both take it.")));
	PG_RETURN_VOID();
}

/* If the column is watched under a later name, puts that in the definition. */
static void
follow_rename(NcDefinition *definition)
{
	ListCell *cell;
	ListCell *name;

	foreach(cell, nc_definitions_on(definition->table))
	{
		NcDefinition *other = lfirst(cell);

		foreach(name, other->former_columns)
		{
			if (strcmp(NameStr(other->ns), NameStr(definition->ns)) == 0 &&
				strcmp(lfirst(name), NameStr(definition->column)) == 0)
			{
				definition->column = other->column;
				return;
			}
		}
	}
}

Datum
namecheck_unwatch(PG_FUNCTION_ARGS)
{
	NcDefinition definition = source_arguments(fcinfo);

	PreventCommandIfReadOnly("namecheck_unwatch()");
	if (either(find_triggers(&definition)) == NULL)
		follow_rename(&definition);
	if (either(find_triggers(&definition)) != NULL)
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
