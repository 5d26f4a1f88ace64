/*
 * events.c
 *		Hearing of new nodes, and of changes to a namespace's tables.
 *
 * Each means that some node may lack a namespace; see copy_policy.c.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"

#include "citus/citus.h"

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

static needs_fmgr_hook_type previous_needs_hook;
static fmgr_hook_type previous_function_hook;
static object_access_hook_type previous_access_hook;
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
	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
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
				 (definition = nc_definition_read(trigger)) != NULL)
			nc_note_watch(definition);
	}
}

/* Can a statement change which tables a namespace admits by role? */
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

static bool
updates_extension(Node *tree)
{
	return IsA(tree, AlterExtensionStmt) &&
		   strcmp(((AlterExtensionStmt *) tree)->extname, "namecheck") == 0;
}

static void
process_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	bool may_change_owners = changes_owners(statement->utilityStmt);
	bool updates = updates_extension(statement->utilityStmt);

	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment,
		destination, completion);

	if (may_change_owners && !creating_extension)
		nc_note_mixed_namespaces();
	if (updates)
		nc_copy_after_update();
}

void
nc_citus_install_event_hooks(void)
{
	previous_needs_hook = needs_fmgr_hook;
	needs_fmgr_hook = needs_function_hook;
	previous_function_hook = fmgr_hook;
	fmgr_hook = around_function;
	previous_access_hook = object_access_hook;
	object_access_hook = at_object_access;
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
