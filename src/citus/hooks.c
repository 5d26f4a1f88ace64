/*
 * hooks.c
 *		Joining a Citus cluster, on a server that has loaded Citus.
 *
 * Citus must be the first library to be preloaded, so our hooks run before its
 * own.  Without it none is installed.  src/README.md has the design.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_trigger.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "build/reclaim.h"
#include "catalog/cluster.h"
#include "catalog/subtransaction.h"
#include "citus/check.h"
#include "citus/copy_policy.h"
#include "citus/holds.h"
#include "citus/hooks.h"
#include "citus/layout.h"
#include "citus/maintain.h"
#include "citus/maybe.h"
#include "citus/mirror.h"
#include "citus/planner.h"
#include "citus/settings.h"
#include "citus/shards.h"
#include "citus/status.h"
#include "citus/triggers.h"

typedef enum Purpose
{
	OTHER,
	DISTRIBUTES, /* a table, and copies its rows with the triggers in place */
	ADDS_NODE
} Purpose;

/* Citus's functions that we must hear of.  No DDL goes with these. */
static const struct
{
	const char *name;
	Purpose purpose;
} functions[] = {
	{"create_distributed_table", DISTRIBUTES},
	{"create_distributed_table_concurrently", DISTRIBUTES},
	{"create_reference_table", DISTRIBUTES},
	{"citus_add_node", ADDS_NODE},
	{"citus_activate_node", ADDS_NODE},
	{"master_add_node", ADDS_NODE},
	{"master_activate_node", ADDS_NODE},
	{"start_metadata_sync_to_node", ADDS_NODE},
	{"start_metadata_sync_to_all_nodes", ADDS_NODE},
};

static const NcCluster citus = {
	.is_sharded = nc_is_citus_table,
	.recognize_shard = nc_recognize_shard,
	.share_of_names = nc_shard_share,
	.find_problem = nc_layout_problem,
	.why_no_policy = nc_why_no_policy,
	.judge = nc_citus_judge,
	.maybe_taken = nc_citus_maybe_taken,
	.hold = nc_citus_hold,
	.maintain = nc_citus_maintain,
	.describe_filters = nc_citus_describe_filters,
	.is_being_filled = nc_shard_is_being_filled,
	.sender_enforces = nc_sender_enforces,
	.problem_of_shard = nc_problem_of_shard,
	.beside_shard = nc_namespace_beside_shard,
	.require_fit = nc_require_fit_for_cluster,
	.create_trigger = nc_citus_create_trigger,
	.drop_trigger = nc_citus_drop_trigger,
	.copy_namespace = nc_copy_namespace,
	.lock_policy = nc_lock_policy_for_change,
	.note_row = nc_note_row,
	.copy_rows = nc_copy_noted_rows,
	.lock_for_holds = nc_citus_lock_for_holds,
	.repeat_call = nc_citus_repeat_call,
	.mirrored_shards = nc_citus_mirrored_shards,
	.step_on_shards = nc_citus_step_on_shards,
};

static needs_fmgr_hook_type previous_needs_hook;
static fmgr_hook_type previous_function_hook;
static object_access_hook_type previous_access_hook;
static ExecutorStart_hook_type previous_start_hook;
static ProcessUtility_hook_type previous_utility_hook;

static Purpose
purpose_of(Oid function)
{
	const char *name = get_func_namespace(function) == PG_CATALOG_NAMESPACE ?
						   get_func_name(function) :
						   NULL;

	for (int i = 0; name != NULL && i < (int) lengthof(functions); i++)
	{
		if (strcmp(name, functions[i].name) == 0)
			return functions[i].purpose;
	}
	return OTHER;
}

static bool
needs_function_hook(Oid function)
{
	return (previous_needs_hook && previous_needs_hook(function)) ||
		   purpose_of(function) != OTHER;
}

static void
after_distributing(void)
{
	ListCell *cell;

	nc_note_distributing(false);
	CommandCounterIncrement();
	foreach(cell, nc_citus_tables_just_changed())
		nc_note_table(lfirst_oid(cell));
	nc_copy_noted_namespaces();
	nc_reclaim_all();
}

static void
around_function(FmgrHookEventType event, FmgrInfo *function, Datum *arg)
{
	Purpose purpose;

	if (previous_function_hook)
		previous_function_hook(event, function, arg);
	if (event == FHET_ABORT ||
		(purpose = purpose_of(function->fn_oid)) == OTHER ||
		!OidIsValid(nc_trigger_function()))
		return;

	nc_note_write();
	if (event == FHET_START && purpose == DISTRIBUTES)
		nc_note_distributing(true);
	else if (purpose == DISTRIBUTES)
		after_distributing();
	else if (event == FHET_END)
		nc_copy_all_namespaces();
}

static bool
is_our_table(Oid relation)
{
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		if (nc_own_relation(nc_table_name(table)) == relation)
			return true;
	}
	return false;
}

/* Notes where a watch comes or goes, by whatever command. */
static void
at_object_access(ObjectAccessType access, Oid catalog, Oid object, int column,
				 void *arg)
{
	ListCell *cell;

	if (previous_access_hook)
		previous_access_hook(access, catalog, object, column, arg);
	if (access == OAT_TRUNCATE && is_our_table(object))
		nc_note_all_namespaces();
	if (catalog != TriggerRelationId ||
		(access != OAT_POST_CREATE && access != OAT_DROP))
		return;

	foreach(cell, nc_catalog_rows_in(SnapshotSelf, catalog, TriggerOidIndexId,
									 Anum_pg_trigger_oid, object))
	{
		Form_pg_trigger row =
			(Form_pg_trigger) GETSTRUCT((HeapTuple) lfirst(cell));
		NcTrigger *trigger;
		NcDefinition *definition;

		if (row->tgfoid != nc_trigger_function() || OidIsValid(row->tgparentid))
			continue;
		if (access == OAT_POST_CREATE)
			nc_note_table(row->tgrelid);
		else if ((trigger = nc_trigger_fetch(object)) != NULL &&
				 (definition = nc_definition_read(trigger)) != NULL &&
				 definition->shard == 0)
			nc_note_namespace(&definition->ns);
	}
}

/* Any query in a subtransaction makes Citus begin one on the other nodes. */
static void
query_nothing(void *table)
{
	SPI_connect();
	SPI_execute(psprintf("SELECT FROM %s WHERE false",
						 nc_relation_name(*(Oid *) table)),
				true, 0);
	SPI_finish();
}

/* Sends our settings ahead of a write that names a watched Citus table. */
static void
before_write(Oid table)
{
	if (nc_triggers_on(table) == NIL || !nc_is_citus_table(table))
		return;

	/* Citus would send a lone statement with no BEGIN, and so with none. */
	if (!IsTransactionBlock())
		nc_try(query_nothing, &table);
	nc_send_settings();
}

static void
start_executor(QueryDesc *query, int flags)
{
	const PlannedStmt *plan = query->plannedstmt;
	ListCell *cell;

	if ((query->operation != CMD_SELECT || plan->hasModifyingCTE) &&
		(flags & EXEC_FLAG_EXPLAIN_ONLY) == 0 && !IsInParallelMode())
	{
		nc_note_write();
		foreach(cell, plan->rtable)
		{
			const RangeTblEntry *entry = lfirst(cell);

			if (entry->rtekind == RTE_RELATION && nc_settings_need_sending())
				before_write(entry->relid);
		}
	}
	(previous_start_hook ? previous_start_hook : standard_ExecutorStart)(query,
																		 flags);
}

/* Can a statement change whose tables the option "owners" admits? */
static bool
changes_owners(Node *tree)
{
	ListCell *cell;

	foreach(cell,
			IsA(tree, AlterTableStmt) ? ((AlterTableStmt *) tree)->cmds : NIL)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_ChangeOwner)
			return true;
	}
	return IsA(tree, ReassignOwnedStmt) || IsA(tree, GrantRoleStmt) ||
		   IsA(tree, AlterRoleStmt) || IsA(tree, CreateRoleStmt) ||
		   (IsA(tree, RenameStmt) &&
			((RenameStmt *) tree)->renameType == OBJECT_ROLE);
}

static void
process_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *tree = statement->utilityStmt;
	DropStmt *drop = IsA(tree, DropStmt) &&
							 ((DropStmt *) tree)->removeType == OBJECT_TRIGGER ?
						 (DropStmt *) copyObject(tree) :
						 NULL;
	bool may_change_owners = changes_owners(tree);

	if (!IsA(tree, ExplainStmt) && GetCommandLogLevel(tree) != LOGSTMT_ALL)
		nc_note_write();
	if (IsA(tree, CopyStmt) && ((CopyStmt *) tree)->is_from &&
		nc_settings_need_sending())
		before_write(
			RangeVarGetRelid(((CopyStmt *) tree)->relation, NoLock, true));

	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment,
		destination, completion);

	if (drop != NULL)
		nc_after_drop_trigger(drop);
	if (may_change_owners)
		nc_note_mixed_namespaces();
}

static const char *
why_shards_are_lost(Oid table)
{
	return nc_is_citus_table(table) ?
			   "Citus keeps its rows in shards, and is not preloaded" :
			   NULL;
}

void
nc_citus_install_hooks(void)
{
	const char *setting = "citus.enable_unsafe_triggers";

	nc_why_shards_are_lost = why_shards_are_lost;
	if (GetConfigOption(setting, true, false) == NULL ||
		(GetConfigOptionFlags(setting, false) & GUC_CUSTOM_PLACEHOLDER) != 0)
		return;

	nc_cluster = &citus;
	nc_citus_define_settings();
	nc_copy_policy_install_hooks();
	nc_citus_install_planner_hook();

	previous_needs_hook = needs_fmgr_hook;
	needs_fmgr_hook = needs_function_hook;
	previous_function_hook = fmgr_hook;
	fmgr_hook = around_function;
	previous_access_hook = object_access_hook;
	object_access_hook = at_object_access;
	previous_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
