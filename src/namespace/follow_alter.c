/*
 * follow_alter.c
 *		Keeping a watch in step with ALTER TABLE and ALTER INDEX.
 *
 * Triggers refer to their column and index by name, so that they block no DDL.
 * When one is renamed we write the new name into them, which a dump then has
 * too.  The old name is kept beside it; see definition.c.
 *
 * These functions are called just after a catalog row has been updated.  Until
 * the command ends, the syscache still has the old row, and only SnapshotSelf
 * sees the new one.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_attribute.h"

#include "namespace/namespace.h"

#define MAX_FORMER_NAMES 4

/* Writes a trigger's arguments and its state back to pg_trigger. */
static void
update_trigger(const NcTrigger *trigger)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	int columns[] = {Anum_pg_trigger_tgnargs, Anum_pg_trigger_tgargs,
					 Anum_pg_trigger_tgenabled};
	Datum values[lengthof(columns)];
	bool nulls[lengthof(columns)] = {0};
	StringInfoData args;
	ListCell *cell;

	initStringInfo(&args);
	foreach(cell, trigger->args)
		appendBinaryStringInfo(&args, lfirst(cell),
							   (int) strlen(lfirst(cell)) + 1);
	values[0] = Int16GetDatum((int16) list_length(trigger->args));
	values[1] = PointerGetDatum(cstring_to_text_with_len(args.data, args.len));
	values[2] = CharGetDatum(trigger->enabled);

	foreach(cell, nc_catalog_rows_in(SnapshotSelf, TriggerRelationId,
									 TriggerOidIndexId, Anum_pg_trigger_oid,
									 trigger->oid))
	{
		HeapTuple row = heap_modify_tuple_by_cols(
			lfirst(cell), RelationGetDescr(catalog), lengthof(columns), columns,
			values, nulls);

		CatalogTupleUpdate(catalog, &row->t_self, row);
	}
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(trigger->table);
}

/*
 * Marks the triggers that a table has for a namespace which does not admit it.
 * A dump that does not list the admitted tables, such as one of the schema
 * alone, would otherwise pass them off as the restoring role's choice.
 */
void
nc_mark_as_refused(const NcDefinition *refused)
{
	ListCell *cell;

	foreach(cell, nc_triggers_on(refused->table))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition = nc_definition_read(trigger);

		if (definition == NULL || definition->was_refused ||
			OidIsValid(trigger->parent) ||
			strcmp(NameStr(definition->ns), NameStr(refused->ns)) != 0)
			continue;
		definition->was_refused = true;
		trigger->args = nc_definition_args(definition);
		update_trigger(trigger);
	}
	CommandCounterIncrement();
}

/* Gives *name a new value, and adds the old one to its former names. */
static void
rename_to(const char *new_name, Name name, List **former)
{
	List *kept = list_make1(pstrdup(NameStr(*name)));
	ListCell *cell;

	foreach(cell, *former)
	{
		if (strcmp(lfirst(cell), new_name) != 0 &&
			strcmp(lfirst(cell), NameStr(*name)) != 0)
			kept = lappend(kept, lfirst(cell));
	}
	*former = list_truncate(kept, MAX_FORMER_NAMES);
	namestrcpy(name, new_name);
}

/*
 * ALTER INDEX does not lock the table.  If we are to rewrite its triggers, we
 * wait for others who change them, with a lock that stops no write.
 */
static void
lock_if_index_is_named(Oid table, const char *index)
{
	ListCell *cell;

	foreach(cell, nc_definitions_on(table))
	{
		if (strcmp(NameStr(((NcDefinition *) lfirst(cell))->index), index) == 0)
			LockRelationOid(table, RowExclusiveLock);
	}
}

/* Rewrites those of a table's triggers that name this column or index. */
static void
follow_rename(Oid table, bool is_index, const char *old_name,
			  const char *new_name)
{
	ListCell *cell;

	if (old_name == NULL || strcmp(old_name, new_name) == 0)
		return;
	if (is_index)
		lock_if_index_is_named(table, old_name);

	foreach(cell, nc_triggers_on(table))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition = nc_definition_read(trigger);
		Name name;

		/* A partition's clones are neither read nor dumped. */
		if (definition == NULL || definition->unknown_argument != NULL ||
			OidIsValid(trigger->parent) || nc_definition_is_our_own(definition))
			continue;

		name = is_index ? &definition->index : &definition->column;
		if (strcmp(NameStr(*name), old_name) != 0)
			continue;
		rename_to(new_name, name,
				  is_index ? &definition->former_indexes :
							 &definition->former_columns);
		trigger->args = nc_definition_args(definition);
		update_trigger(trigger);
		if (!definition->from_truncate_trigger)
			nc_schedule_at_commit(trigger->oid);
	}
}

void
nc_column_was_altered(Oid table, AttrNumber attnum)
{
	ListCell *cell;

	if (nc_triggers_on(table) == NIL)
		return;

	foreach(cell, nc_catalog_rows_in(SnapshotSelf, AttributeRelationId,
									 AttributeRelidNumIndexId,
									 Anum_pg_attribute_attrelid, table))
	{
		Form_pg_attribute column =
			(Form_pg_attribute) GETSTRUCT((HeapTuple) lfirst(cell));

		if (column->attnum == attnum && !column->attisdropped)
			follow_rename(table, false, get_attname(table, attnum, true),
						  NameStr(column->attname));
	}
}

/* Returns the source that a trigger, or its clone, is for; or NULL. */
static NcDefinition *
definition_of(NcTrigger *trigger)
{
	while (trigger != NULL && OidIsValid(trigger->parent))
		trigger = nc_trigger_fetch(trigger->parent);
	return trigger != NULL ? nc_definition_read(trigger) : NULL;
}

/* Refuses to let a table's writes escape a policy, as a constraint would. */
static void
require_no_policy(const NcDefinition *definition, Oid table)
{
	const NcNamespace *ns = nc_namespace_latest(&definition->ns);

	if (nc_ownership_admits(&ns->settings->ownership, definition) &&
		(nc_settings_judge_names(ns->settings) || nc_namespace_has_races(ns)))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "cannot apply the policy of namespace \"%s\" to table %s without heap storage",
				 NameStr(ns->name), nc_relation_name(table)),
			 errhint("Stop watching the column first. Run: SELECT %s;",
					 nc_unwatch_call(definition))));
}

/*
 * Disables our row triggers on a table that no longer has heap storage.  To
 * fire an AFTER trigger the server fetches the row again, which not every
 * access method can do; with Citus's columnar, every INSERT would fail.
 */
static void
disable_row_triggers(Oid table)
{
	ListCell *cell;

	foreach(cell, nc_triggers_on(table))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition = definition_of(trigger);

		if (!TRIGGER_FOR_ROW(trigger->type) ||
			trigger->enabled == TRIGGER_DISABLED)
			continue;
		if (definition != NULL)
			require_no_policy(definition, table);
		trigger->enabled = TRIGGER_DISABLED;
		update_trigger(trigger);
		ereport(
			WARNING,
			(errmsg(
				 "namecheck has disabled its trigger \"%s\", because table %s no longer has heap storage",
				 NameStr(trigger->name), nc_relation_name(table)),
			 errdetail("The table has no filter."),
			 errhint(
				 "Go back to the heap access method and call namecheck_watch() again, or stop watching the column. Run: SELECT %s;",
				 definition != NULL ? nc_unwatch_call(definition) :
									  "namecheck_unwatch(...)")));
	}
}

static bool
is_heap_underneath(Oid access_method)
{
	HeapTuple row = SearchSysCacheCopy1(AMOID, ObjectIdGetDatum(access_method));

	return !HeapTupleIsValid(row) ||
		   GetTableAmRoutine(((Form_pg_am) GETSTRUCT(row))->amhandler) ==
			   GetHeapamTableAmRoutine();
}

void
nc_relation_was_altered(Oid relation)
{
	Form_pg_class old = nc_class_row(relation);
	ListCell *cell;

	foreach(cell, old == NULL ?
					  NIL :
					  nc_catalog_rows_in(SnapshotSelf, RelationRelationId,
										 ClassOidIndexId, Anum_pg_class_oid,
										 relation))
	{
		Form_pg_class altered =
			(Form_pg_class) GETSTRUCT((HeapTuple) lfirst(cell));

		if (altered->relkind == RELKIND_INDEX ||
			altered->relkind == RELKIND_PARTITIONED_INDEX)
			follow_rename(IndexGetRelation(relation, true), true,
						  NameStr(old->relname), NameStr(altered->relname));
		else if (altered->relkind == RELKIND_RELATION &&
				 altered->relam != old->relam &&
				 !is_heap_underneath(altered->relam))
			disable_row_triggers(relation);
	}
}
