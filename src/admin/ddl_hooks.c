/*
 * ddl_hooks.c
 *		Where we hear of other people's DDL.
 *
 * Without preloading, a session that has not used the library hears nothing.
 * There is no shared memory then, and what else the hooks would have done is
 * either done later, or has a safe default.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "admin/admission.h"
#include "admin/create_triggers.h"
#include "admin/ddl_hooks.h"
#include "admin/drop_extension.h"
#include "admin/follow_alter.h"
#include "build/reclaim.h"
#include "catalog/objects.h"
#include "catalog/triggers.h"
#include "shmem/workers.h"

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

/* Does what a finished statement on a table means for us. */
static void
follow_table(Oid table, Node *statement)
{
	if (IsA(statement, CreateTrigStmt))
		nc_admit_created_trigger(get_trigger_oid(
			table, ((CreateTrigStmt *) statement)->trigname, true));
	if (IsA(statement, AlterTableStmt))
		nc_mend_doorway(table);
	nc_follow_keys_of(table, statement);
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
	List *tables = is_followed ? nc_tables_altered_by(statement) : NIL;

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
