/*
 * triggers.c
 *		Creating and dropping our triggers on a Citus table and its shards.
 *
 * Citus passes on only DDL that it sees as SQL.  It then also gives the
 * triggers to each shard that it makes later, once that has its rows.  A
 * restore sends the same DDL, so one hook clears the way for both.
 */
#include "postgres.h"

#include "catalog/pg_partitioned_table.h"
#include "parser/parse_func.h"

#include "citus/citus.h"

static ProcessUtility_hook_type previous_utility_hook;

/* Each node would run a partition key's functions with the caller's rights. */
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

/* Creates or replaces a trigger, as watch/install.c would. */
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

/* A shard may have lost the trigger already. */
void
nc_citus_drop_trigger(const NcTrigger *trigger)
{
	nc_run_utility(psprintf("DROP TRIGGER IF EXISTS %s ON %s",
							quote_identifier(NameStr(trigger->name)),
							nc_relation_name(trigger->table)));
}

/* Finds the table whose trigger a statement drops, or returns InvalidOid. */
static Oid
table_losing_trigger(const Node *tree, const char **trigger)
{
	const DropStmt *drop = (const DropStmt *) tree;
	List *names;

	if (!IsA(tree, DropStmt) || drop->removeType != OBJECT_TRIGGER)
		return InvalidOid;
	names = list_copy(linitial(drop->objects));
	*trigger = strVal(llast(names));
	return RangeVarGetRelid(makeRangeVarFromNameList(list_delete_last(names)),
							NoLock, true);
}

/* The same for a trigger that it sets to ENABLE ALWAYS, as ours must be. */
static Oid
table_enabling_trigger(const Node *tree, const char **trigger)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) tree;
	const AlterTableCmd *command =
		IsA(tree, AlterTableStmt) && list_length(alter->cmds) == 1 ?
			linitial(alter->cmds) :
			NULL;

	if (command == NULL || command->subtype != AT_EnableAlwaysTrig)
		return InvalidOid;
	*trigger = command->name;
	return RangeVarGetRelid(alter->relation, NoLock, true);
}

/* Does a statement create, enable or drop one of ours on a Citus table? */
static bool
is_about_our_trigger(const Node *tree)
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

	table = table_losing_trigger(tree, &name);
	if (!OidIsValid(table))
		table = table_enabling_trigger(tree, &name);
	trigger = OidIsValid(table) && nc_is_citus_table(table) ?
				  nc_trigger_named(table, name) :
				  NULL;
	return trigger != NULL && trigger->function == nc_trigger_function();
}

/*
 * Leaves a statement with only its own part of the query's text.  Citus sends
 * all the text to each shard, and pg_restore has two statements in it.
 */
static PlannedStmt *
with_own_text(const PlannedStmt *statement, const char **query)
{
	PlannedStmt *alone = palloc(sizeof(PlannedStmt));

	*alone = *statement;
	if (statement->stmt_location > 0)
		*query += statement->stmt_location;
	if (statement->stmt_location >= 0 && statement->stmt_len > 0)
		*query = pnstrdup(*query, statement->stmt_len);
	alone->stmt_location = alone->stmt_len = 0;
	return alone;
}

/*
 * Drops a shard's TRUNCATE trigger after its row trigger.  Citus copies both to
 * a new shard, but drops only the row trigger there.
 */
static void
after_dropping_trigger(Oid table)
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

/*
 * Has Citus accept our triggers.  It calls any unsafe because one may query
 * other shards, which ours do not.  With one connection to each node, the rest
 * of the transaction sees them all.
 */
static void
process_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	const char *name;
	Oid dropping_from = table_losing_trigger(statement->utilityStmt, &name);
	int level = 0;

	if (context != PROCESS_UTILITY_SUBCOMMAND &&
		is_about_our_trigger(statement->utilityStmt))
	{
		level = nc_set_for_now("citus.enable_unsafe_triggers", "on");
		nc_use_one_connection();
		statement = with_own_text(statement, &query);
	}

	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment,
		destination, completion);

	if (level > 0)
		AtEOXact_GUC(true, level);
	if (OidIsValid(dropping_from))
		after_dropping_trigger(dropping_from);
}

void
nc_citus_install_trigger_hook(void)
{
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
