/*
 * ddl.c
 *		The hooks that react to users' DDL.
 *
 * If the library is not preloaded, DDL can run in a backend that has not loaded
 * it, and so without these hooks.  That is safe: there is no shared memory to
 * update, and the rest of their work is done by a later command or has a safe
 * default.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/objectaccess.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_am.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"

#include "build/build.h"
#include "ddl.h"

static object_access_hook_type previous_access_hook;
static ProcessUtility_hook_type previous_utility_hook;

/* Returns the definition of a trigger or of its topmost parent, or NULL. */
static NcDefinition *
definition_of(NcTrigger *trigger)
{
	trigger = nc_trigger_topmost(trigger);
	return trigger != NULL ? nc_definition_read(trigger) : NULL;
}

/*
 * Raises an error if a trigger that we are about to disable enforces a policy,
 * since writes would then escape that policy.
 */
static void
require_no_policy(const NcDefinition *definition, Oid table)
{
	const NcNamespace *ns = nc_namespace_latest(&definition->ns);

	if (nc_ownership_admits(&ns->settings->ownership, definition) &&
		nc_has_policy(ns))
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
		nc_trigger_update(trigger);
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

/* True if a table access method uses the heap's routines. */
static bool
is_heap_underneath(Oid access_method)
{
	HeapTuple row = SearchSysCacheCopy1(AMOID, ObjectIdGetDatum(access_method));

	return !HeapTupleIsValid(row) ||
		   GetTableAmRoutine(((Form_pg_am) GETSTRUCT(row))->amhandler) ==
			   GetHeapamTableAmRoutine();
}

/*
 * Reacts to the rename of an index, or a change of a table's access method.  In
 * the object access hook, the syscache still has the old pg_class tuple, and
 * only SnapshotSelf sees the new one.
 */
static void
relation_was_altered(Oid relation)
{
	Form_pg_class old = nc_class_row(relation);
	HeapTuple row =
		nc_catalog_row_in(SnapshotSelf, RelationRelationId, relation);
	Form_pg_class altered;

	if (old == NULL || row == NULL)
		return;

	altered = (Form_pg_class) GETSTRUCT(row);
	if (altered->relkind == RELKIND_INDEX ||
		altered->relkind == RELKIND_PARTITIONED_INDEX)
		nc_follow_rename(IndexGetRelation(relation, true), true,
						 NameStr(old->relname), NameStr(altered->relname));
	else if (altered->relkind == RELKIND_RELATION &&
			 altered->relam != old->relam &&
			 !is_heap_underneath(altered->relam))
		disable_row_triggers(relation);
}

/*
 * True if a DROP names the extension or its schema, and the current user owns
 * the named object.
 */
static bool
drop_removes_extension(const DropStmt *drop, Form_pg_extension extension)
{
	ListCell *cell;

	foreach(cell, drop->objects)
	{
		const char *name = strVal(lfirst(cell));

		if (drop->removeType == OBJECT_EXTENSION ?
				strcmp(name, NameStr(extension->extname)) == 0 &&
					has_privs_of_role(GetUserId(), extension->extowner) :
				get_namespace_oid(name, true) == extension->extnamespace &&
					object_ownercheck(NamespaceRelationId,
									  extension->extnamespace, GetUserId()))
			return true;
	}
	return false;
}

/*
 * True if a DROP OWNED names the extension's owner, and the current user has
 * the privileges of every role that it names.
 */
static bool
drop_owned_removes_extension(const DropOwnedStmt *drop,
							 Form_pg_extension extension)
{
	bool takes = false;
	ListCell *cell;

	foreach(cell, drop->roles)
	{
		Oid role = get_rolespec_oid(lfirst(cell), false);

		if (!has_privs_of_role(GetUserId(), role))
			return false;
		takes |= role == extension->extowner;
	}
	return takes;
}

/* True for DROP EXTENSION, DROP SCHEMA or DROP OWNED with CASCADE. */
static bool
is_cascading_drop(Node *statement)
{
	const DropStmt *drop = (DropStmt *) statement;

	if (IsA(statement, DropOwnedStmt))
		return ((DropOwnedStmt *) statement)->behavior == DROP_CASCADE;
	return IsA(statement, DropStmt) && drop->behavior == DROP_CASCADE &&
		   (drop->removeType == OBJECT_EXTENSION ||
			drop->removeType == OBJECT_SCHEMA);
}

/* Lists our own tables, and the watched ones with their partitions. */
static List *
tables_to_lock(void)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, nc_tables_with_trigger(NC_BY_NAMESPACE, NULL))
	{
		if (nc_triggers_on(lfirst_oid(cell)) != NIL)
			tables = lappend_oid(tables, lfirst_oid(cell));
	}
	for (int i = 0; i < list_length(tables); i++)
	{
		Oid table = list_nth_oid(tables, i);

		if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
			tables = list_concat(tables, nc_relation_children(table));
	}
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		Oid oid;

		nc_table_find(table, &oid);
		if (OidIsValid(oid))
			tables = lappend_oid(tables, oid);
	}
	return tables;
}

/*
 * Locks our tables and all watched tables, if a statement is about to drop the
 * extension.
 *
 * DROP EXTENSION ... CASCADE would lock our tables first, and then wait for
 * each watched table to drop its triggers.  That deadlocks with a writer that
 * has locked a watched table, and next needs a lock on one of our tables to
 * read the rules.
 */
static void
lock_before_drop(Node *statement)
{
	HeapTuple row;
	Form_pg_extension extension;

	if (!is_cascading_drop(statement) || XactReadOnly)
		return;
	row = nc_own_extension_row();
	if (!HeapTupleIsValid(row))
		return;

	extension = (Form_pg_extension) GETSTRUCT(row);
	if (IsA(statement, DropStmt) ?
			drop_removes_extension((DropStmt *) statement, extension) :
			drop_owned_removes_extension((DropOwnedStmt *) statement,
										 extension))
		nc_lock_all(tables_to_lock(), AccessExclusiveLock);
}

/* The object access hook: reacts to single objects being changed. */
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
			relation_was_altered(object);
	}
	if (access == OAT_POST_CREATE && catalog == TriggerRelationId)
		nc_protect_own_tables(object);
	if (nc_shmem == NULL)
		return;

	if (access == OAT_POST_CREATE && catalog == TriggerRelationId)
		nc_trigger_was_created(object);
	if (access == OAT_DROP)
		nc_reclaim_at_commit(catalog, object);
	if (access == OAT_DROP && catalog == DatabaseRelationId)
		nc_workers_wait_for_exit(object);
}

/* Appends the OID of a named table, or of a named index's table. */
static List *
add_table(List *tables, const RangeVar *name)
{
	Oid oid = name != NULL ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
	Oid indexed = IndexGetRelation(oid, true);

	return OidIsValid(oid) ?
			   lappend_oid(tables, OidIsValid(indexed) ? indexed : oid) :
			   tables;
}

/*
 * Lists the tables that a GRANT names.  For ALL TABLES IN SCHEMA, lists the
 * watched tables in those schemas.
 */
static List *
tables_granted_on(const GrantStmt *grant)
{
	List *tables = NIL;
	ListCell *cell;

	if (grant->targtype == ACL_TARGET_OBJECT)
	{
		foreach(cell, grant->objects)
			tables = add_table(tables, lfirst(cell));
	}
	else if (OidIsValid(nc_trigger_function()))
	{
		foreach(cell, nc_tables_with_trigger(NC_BY_NAMESPACE, NULL))
		{
			char *schema =
				get_namespace_name(get_rel_namespace(lfirst_oid(cell)));

			if (schema != NULL &&
				list_member(grant->objects, makeString(schema)))
				tables = lappend_oid(tables, lfirst_oid(cell));
		}
	}
	return tables;
}

/*
 * Lists the tables whose keys or admission a statement may change.  Call this
 * before the statement runs, while its names still resolve.
 */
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
	if (IsA(statement, GrantStmt) && ((GrantStmt *) statement)->is_grant &&
		((GrantStmt *) statement)->objtype == OBJECT_TABLE)
		return tables_granted_on((GrantStmt *) statement);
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

/*
 * Removes from the holds' stored scopes each column that ALTER COLUMN TYPE ...
 * USING has given new values.
 */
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

/* Lists the names of the columns that a statement adds or retypes. */
static List *
columns_written_by(Node *statement)
{
	List *names = NIL;
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt))
		return NIL;
	foreach(cell, ((AlterTableStmt *) statement)->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AlterColumnType)
			names = lappend(names, command->name);
		else if (command->subtype == AT_AddColumn)
			names = lappend(names, ((ColumnDef *) command->def)->colname);
	}
	return names;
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
			nc_follow_primary_key_of(&definition->ns, table,
									 columns_written_by(statement));
		nc_rekey_holds(&definition->ns);
	}
}

/*
 * Updates admissions, doorways, triggers and holds after a statement on a
 * table.
 */
static void
follow_table(Oid table, Node *statement)
{
	if (IsA(statement, GrantStmt))
	{
		nc_admit_granted_table(table);
		return;
	}

	/*
	 * At this point CREATE INDEX CONCURRENTLY has released its lock on the
	 * table, but has not committed.  If other DDL has taken the lock, waiting
	 * for it could deadlock, so we skip the updates below, and the table's next
	 * DDL does them.  Until then, checks compute the holds' new hashes as they
	 * need them.
	 */
	if (IsA(statement, IndexStmt) && ((IndexStmt *) statement)->concurrent &&
		!ConditionalLockRelationOid(table, RowExclusiveLock))
		return;

	if (IsA(statement, CreateTrigStmt))
		nc_admit_created_trigger(get_trigger_oid(
			table, ((CreateTrigStmt *) statement)->trigname, true));
	if (IsA(statement, AlterTableStmt))
		nc_mend_doorway(table);
	nc_record_custom_keys(table);
	follow_keys_of(table, statement);
}

/* The ProcessUtility hook: runs a statement, and then follows its effects. */
static void
process_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *statement = planned->utilityStmt;

	/*
	 * Do not react in pg_upgrade, in an extension script, or to a subcommand
	 * other than CREATE TRIGGER.  The table may be in an intermediate state.
	 */
	bool is_followed = !IsBinaryUpgrade && !creating_extension &&
					   (context != PROCESS_UTILITY_SUBCOMMAND ||
						IsA(statement, CreateTrigStmt));
	List *tables = is_followed ? tables_altered_by(statement) : NIL;

	/*
	 * Test the statement's type before it runs, because a CALL that rolls back
	 * can free the parse tree.
	 */
	bool reassigns = IsA(statement, ReassignOwnedStmt);
	ListCell *cell;

	lock_before_drop(statement);
	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		planned, query, read_only_tree, context, parameters, environment,
		destination, completion);

	if ((tables == NIL && !reassigns) || !OidIsValid(nc_trigger_function()))
		return;

	/* Push a snapshot, since none is active after a CONCURRENTLY command. */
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
