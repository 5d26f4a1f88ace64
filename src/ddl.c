/*
 * ddl.c
 *		Where we hear of other people's DDL.
 *
 * Without preloading, a session that has not used the library hears nothing.
 * There is no shared memory then, and what else the hooks would have done is
 * either done later, or has a safe default.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "commands/extension.h"

#include "build/build.h"
#include "ddl.h"

static object_access_hook_type previous_access_hook;
static ProcessUtility_hook_type previous_utility_hook;

static void
at_object_access(ObjectAccessType access, Oid catalog, Oid object, int column,
				 void *arg)
{
	if (previous_access_hook)
		previous_access_hook(access, catalog, object, column, arg);

	if (access == OAT_POST_ALTER && catalog == RelationRelationId)
	{
		if (column > 0)
			nc_column_was_altered(object, (AttrNumber) column);
		else
			nc_relation_was_altered(object);
	}
	if (nc_shmem == NULL)
		return;

	if (access == OAT_POST_CREATE && catalog == TriggerRelationId)
		nc_trigger_was_created(object);
	if (access == OAT_DROP)
		nc_reclaim_at_commit(catalog, object);
	if (access == OAT_DROP && catalog == DatabaseRelationId)
		nc_workers_wait_for_exit(object);
}

/* Finds the table that a statement names, or whose index it names. */
static List *
add_table(List *tables, const RangeVar *name)
{
	Oid oid = name != NULL ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
	Oid indexed = IndexGetRelation(oid, true);

	return OidIsValid(oid) ?
			   lappend_oid(tables, OidIsValid(indexed) ? indexed : oid) :
			   tables;
}

/* Lists the tables whose keys a statement may change.  Call it beforehand. */
static List *
tables_altered_by(Node *statement)
{
	List *tables = NIL;
	ListCell *cell;

	if (IsA(statement, IndexStmt))
		return add_table(NIL, ((IndexStmt *) statement)->relation);
	if (IsA(statement, AlterTableStmt))
		return add_table(NIL, ((AlterTableStmt *) statement)->relation);
	if (IsA(statement, RenameStmt))
		return add_table(NIL, ((RenameStmt *) statement)->relation);
	if (IsA(statement, CreateTrigStmt))
		return add_table(NIL, ((CreateTrigStmt *) statement)->relation);
	if (IsA(statement, DropStmt) &&
		((DropStmt *) statement)->removeType == OBJECT_INDEX)
	{
		foreach(cell, ((DropStmt *) statement)->objects)
			tables = add_table(tables, makeRangeVarFromNameList(lfirst(cell)));
	}
	return tables;
}

static bool
has_primary_key(List *constraints)
{
	ListCell *cell;

	foreach(cell, constraints)
	{
		if (lfirst_node(Constraint, cell)->contype == CONSTR_PRIMARY)
			return true;
	}
	return false;
}

/* True if an ALTER TABLE can drop, add or retype a primary key. */
static bool
may_change_primary_key(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);
		AlterTableType type = command->subtype;

		if (type == AT_AlterColumnType || type == AT_DropColumn ||
			type == AT_DropConstraint ||
			(type == AT_AddConstraint &&
			 has_primary_key(list_make1(command->def))) ||
			(type == AT_AddColumn &&
			 has_primary_key(((ColumnDef *) command->def)->constraints)))
			return true;
	}
	return false;
}

/* True for ALTER COLUMN TYPE with a USING that is more than a cast. */
static bool
changes_values(const AlterTableCmd *command)
{
	Node *using = command->subtype == AT_AlterColumnType ?
					  castNode(ColumnDef, command->def)->raw_default :
					  NULL;

	while (using != NULL && IsA(using, TypeCast))
		using = ((TypeCast *) using)->arg;
	return using != NULL && !(IsA(using, ColumnRef) &&
							  equal(llast(((ColumnRef *) using)->fields),
									makeString(command->name)));
}

static void
forget_changed_columns(const NameData *ns, const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		if (changes_values(lfirst(cell)))
			nc_forget_column_in_holds(ns,
									  ((AlterTableCmd *) lfirst(cell))->name);
	}
}

/* Updates the holds of a table's namespaces after a statement on it. */
static void
follow_keys_of(Oid table, Node *statement)
{
	const RenameStmt *rename = (RenameStmt *) statement;
	bool renames_column =
		IsA(statement, RenameStmt) && rename->renameType == OBJECT_COLUMN;
	List *done = NIL;
	ListCell *cell;

	foreach(cell, nc_definitions_on(table))
	{
		NcDefinition *definition = lfirst(cell);
		String *name = makeString(NameStr(definition->ns));

		if (nc_definition_is_our_own(definition) || list_member(done, name) ||
			!nc_ownership_admits(
				&nc_namespace_latest(&definition->ns)->settings->ownership,
				definition))
			continue;
		done = lappend(done, name);
		if (renames_column)
			nc_rename_column_in_holds(&definition->ns, table, rename->subname,
									  rename->newname);
		if (IsA(statement, AlterTableStmt))
			forget_changed_columns(&definition->ns,
								   (AlterTableStmt *) statement);
		if (renames_column ||
			(IsA(statement, AlterTableStmt) &&
			 may_change_primary_key((AlterTableStmt *) statement)))
			nc_follow_primary_key_of(&definition->ns, table);
		nc_rekey_holds(&definition->ns);
	}
}

/* Does what a finished statement on a table means for us. */
static void
follow_table(Oid table, Node *statement)
{
	if (IsA(statement, CreateTrigStmt))
		nc_admit_created_trigger(get_trigger_oid(
			table, ((CreateTrigStmt *) statement)->trigname, true));
	if (IsA(statement, AlterTableStmt))
		nc_mend_doorway(table);
	follow_keys_of(table, statement);
}

static void
process_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *statement = planned->utilityStmt;

	/* The steps of one statement, or of a script, may leave things half done.
	 */
	bool is_followed = !IsBinaryUpgrade && !creating_extension &&
					   (context != PROCESS_UTILITY_SUBCOMMAND ||
						IsA(statement, CreateTrigStmt));
	List *tables = is_followed ? tables_altered_by(statement) : NIL;

	/* Ask now: a CALL that rolls back can free its own statement. */
	bool reassigns = IsA(statement, ReassignOwnedStmt);
	ListCell *cell;

	if (IsA(statement, CreateTrigStmt) && tables != NIL)
		nc_protect_doorway(linitial_oid(tables));
	nc_before_utility_statement(statement);
	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		planned, query, read_only_tree, context, parameters, environment,
		destination, completion);

	if ((tables == NIL && !reassigns) || !OidIsValid(nc_trigger_function()))
		return;

	/* A CONCURRENTLY command leaves no snapshot. */
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (reassigns)
		nc_follow_reassign_owned((ReassignOwnedStmt *) statement);
	foreach(cell, tables)
		follow_table(lfirst_oid(cell), statement);
	PopActiveSnapshot();
}

void
nc_ddl_install_hooks(void)
{
	previous_access_hook = object_access_hook;
	object_access_hook = at_object_access;
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
