/*
 * ddl_hooks.c
 *		Where we hear of other people's DDL.
 *
 * Without preloading, a session that has not used the library hears nothing.
 * No answer depends on these hooks then, as there is no shared memory either.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_trigger.h"
#include "tcop/utility.h"

#include "admin/ddl_hooks.h"
#include "admin/drop_extension.h"
#include "admin/follow_alter.h"
#include "build/reclaim.h"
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

static void
process_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	nc_before_utility_statement(statement->utilityStmt);
	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment,
		destination, completion);
}

void
nc_ddl_install_hooks(void)
{
	previous_access_hook = object_access_hook;
	object_access_hook = at_object_access;
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
