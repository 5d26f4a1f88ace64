/*
 * triggers.c
 *		Creating and dropping our triggers on Citus tables.
 *
 * Citus propagates only DDL that it sees as SQL, so we run SQL commands.  When
 * Citus later creates a shard, it fills the shard and then adds the table's
 * triggers.
 *
 * Citus refuses triggers by default.  Our ProcessUtility hook recognizes these
 * commands, and turns on citus.enable_unsafe_triggers for them.  pg_restore
 * sends the same commands, so a restore works too.
 */
#include "postgres.h"

#include "catalog/pg_partitioned_table.h"
#include "parser/parse_func.h"

#include "citus/citus.h"

/*
 * Refuses a table that is partitioned by an expression, since each node would
 * evaluate the expression's functions with the caller's privileges.
 */
static void
refuse_key_expressions(Oid table)
{
	HeapTuple row = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(table));

	if (HeapTupleIsValid(row) &&
		!heap_attisnull(row, Anum_pg_partitioned_table_partexprs, NULL))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg(
				 "cannot watch Citus table %s, which is partitioned by an expression",
				 nc_relation_name(table)),
			 errhint(
				 "Keep the names in a table of their own, and watch that.")));
}

/* Creates or replaces a source's row trigger, or if !row its TRUNCATE one. */
void
nc_citus_create_trigger(const NcDefinition *definition, const char *name,
						bool row)
{
	const char *table = nc_relation_name(definition->table);
	bool deletes =
		(nc_definition_events(definition) & TRIGGER_TYPE_DELETE) != 0;
	StringInfoData arguments;
	ListCell *cell;

	refuse_key_expressions(definition->table);
	initStringInfo(&arguments);
	foreach(cell, nc_definition_args(definition))
		appendStringInfo(&arguments, "%s%s", arguments.len > 0 ? ", " : "",
						 quote_literal_cstr(lfirst(cell)));

	nc_run_utility(psprintf(
		"CREATE OR REPLACE TRIGGER %s AFTER %s%s ON %s FOR EACH %s EXECUTE FUNCTION %s(%s)",
		quote_identifier(name), row ? "INSERT OR UPDATE" : "TRUNCATE",
		row && deletes ? " OR DELETE" : "", table, row ? "ROW" : "STATEMENT",
		nc_qualified_function(nc_trigger_function()), arguments.data));
	if (row)
		nc_run_utility(psprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s",
								table, quote_identifier(name)));
}

/* Drops a trigger.  IF EXISTS allows for shards that have lost it already. */
void
nc_citus_drop_trigger(const NcTrigger *trigger)
{
	nc_run_utility(psprintf("DROP TRIGGER IF EXISTS %s ON %s",
							quote_identifier(NameStr(trigger->name)),
							nc_relation_name(trigger->table)));
}

/*
 * Returns the table of a DROP TRIGGER or an ENABLE ALWAYS TRIGGER, and sets
 * *trigger to the trigger's name.  Returns InvalidOid for any other statement.
 */
Oid
nc_table_of_trigger_command(const Node *tree, const char **trigger)
{
	const DropStmt *drop = (const DropStmt *) tree;
	const AlterTableStmt *alter = (const AlterTableStmt *) tree;

	if (IsA(tree, DropStmt) && drop->removeType == OBJECT_TRIGGER)
	{
		List *names = list_copy(linitial(drop->objects));

		*trigger = strVal(llast(names));
		return RangeVarGetRelid(
			makeRangeVarFromNameList(list_delete_last(names)), NoLock, true);
	}
	if (IsA(tree, AlterTableStmt) && list_length(alter->cmds) == 1)
	{
		const AlterTableCmd *command = linitial(alter->cmds);

		*trigger = command->name;
		if (command->subtype == AT_EnableAlwaysTrig)
			return RangeVarGetRelid(alter->relation, NoLock, true);
	}
	return InvalidOid;
}

/* True if a command creates, enables or drops our trigger on a Citus table. */
bool
nc_is_about_our_trigger(const Node *tree)
{
	const CreateTrigStmt *create = (const CreateTrigStmt *) tree;
	const NcTrigger *trigger;
	const char *name;
	Oid table;

	if (IsA(tree, CreateTrigStmt))
		return nc_is_citus_table(
				   RangeVarGetRelid(create->relation, NoLock, true)) &&
			   OidIsValid(nc_trigger_function()) &&
			   LookupFuncName(create->funcname, 0, NULL, true) ==
				   nc_trigger_function();

	table = nc_table_of_trigger_command(tree, &name);
	trigger = OidIsValid(table) && nc_is_citus_table(table) ?
				  nc_trigger_named(table, name) :
				  NULL;
	return trigger != NULL && trigger->function == nc_trigger_function();
}

/*
 * If a table is a shard, drops any TRUNCATE trigger of ours whose row trigger
 * is gone.  Citus copies both triggers to a new shard, but propagates the drop
 * of only the row trigger.
 */
void
nc_drop_leftover_triggers(Oid table)
{
	ListCell *cell;

	foreach(cell, nc_definitions_on(table))
	{
		const NcDefinition *definition = lfirst(cell);

		if (definition->shard != 0 && definition->from_truncate_trigger &&
			object_ownercheck(RelationRelationId, table, GetUserId()))
			nc_source_uninstall(definition);
	}
}
