/*
 * hooks.c
 *		The server hooks for a Citus cluster, and the table of NcCluster
 *		callbacks.
 *
 * The hooks notice new nodes and changes to a namespace's tables, after which
 * some node may lack a copy of the namespace; see policy.c.
 *
 * Citus must be preloaded before namecheck.  Our hooks are therefore installed
 * after Citus's, and are called first.  If Citus is not loaded, we install no
 * hook.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"

#include "citus/citus.h"

/* What one of Citus's SQL functions does. */
typedef enum Purpose
{
	OTHER,
	DISTRIBUTES, /* copies a table's rows to shards that have triggers */
	ADDS_NODE
} Purpose;

/*
 * Citus's functions that change tables or nodes.  They are not utility
 * statements, so we notice them with the fmgr hook.
 */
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

/* Looks a function up in functions[]. */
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

/*
 * Copies the namespaces of newly distributed tables to all nodes, and frees the
 * filters that those tables had on this node.
 */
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

/* The fmgr hook, which runs before and after each function in functions[]. */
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

/* True if a relation is one of the extension's tables of policies or holds. */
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

/*
 * The object access hook.  Notes the namespaces that must be copied again, when
 * one of our triggers is created or dropped, or one of our tables is truncated.
 */
static void
at_object_access(ObjectAccessType access, Oid catalog, Oid object, int column,
				 void *arg)
{
	NcTrigger *trigger;
	NcDefinition *definition;

	if (previous_access_hook)
		previous_access_hook(access, catalog, object, column, arg);
	if (access == OAT_TRUNCATE && is_our_table(object))
		nc_note_all_namespaces();
	if (catalog != TriggerRelationId ||
		(access != OAT_POST_CREATE && access != OAT_DROP))
		return;

	trigger = nc_trigger_being_written(object);
	if (trigger == NULL || trigger->function != nc_trigger_function() ||
		OidIsValid(trigger->parent))
		return;
	if (access == OAT_POST_CREATE)
		nc_note_table(trigger->table);
	else if ((definition = nc_definition_read(trigger)) != NULL)
		nc_note_watch(definition);
}

/* True if a statement can change a table's owner or a role's memberships. */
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

/*
 * Cuts *query down to the text of one statement, and returns a matching
 * PlannedStmt.  Citus sends the whole query string to other nodes, and that
 * string can have several statements, as pg_restore's does.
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
 * Explains that a Citus table looks empty without Citus, or returns NULL for
 * any other table.  This is called only if Citus is not loaded.
 */
static const char *
why_shards_are_lost(Oid table)
{
	return nc_is_citus_table(table) ?
			   "Citus keeps its rows in shards, and is not preloaded" :
			   NULL;
}

/*
 * The ProcessUtility hook.  Whatever depends on the parse tree is decided
 * before the statement runs, since Citus may change the tree.
 */
static void
process_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *tree = statement->utilityStmt;
	VariableSetStmt *set =
		IsA(tree, VariableSetStmt) ? (VariableSetStmt *) tree : NULL;
	NcShardWrite write = nc_begin_utility_write(tree);
	const char *trigger;
	Oid dropping_from = IsA(tree, DropStmt) ?
							nc_table_of_trigger_command(tree, &trigger) :
							InvalidOid;
	bool may_change_owners = changes_owners(tree);
	bool updates = updates_extension(tree);
	bool issues_ticket = set != NULL && set->name != NULL &&
						 strcmp(set->name, NC_TICKET_SETTING) == 0;
	int level = 0;

	/*
	 * Citus refuses triggers by default, since a trigger may query other
	 * shards.  Ours do not, so we lift the ban.  We also use one connection to
	 * each node, so that the rest of the transaction sees the triggers on all
	 * shards.
	 */
	if (context != PROCESS_UTILITY_SUBCOMMAND && nc_is_about_our_trigger(tree))
	{
		level = nc_set_for_now("citus.enable_unsafe_triggers", "on");
		nc_use_one_connection();
		statement = with_own_text(statement, &query);
	}
	else if (IsA(tree, TransactionStmt))
		nc_follow_transaction((const TransactionStmt *) tree);
	else if (set != NULL && nc_set_is_for_another_role(set, statement, query))
		return;
	else if (set != NULL && nc_set_needs_confining())
	{
		statement = with_own_text(statement, &query);
		query = nc_confine_set(set, query);
	}

	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment,
		destination, completion);

	if (issues_ticket && superuser())
		nc_issue_ticket();
	if (may_change_owners && !creating_extension)
		nc_note_role_change();
	if (updates)
		nc_copy_after_update();
	if (level > 0)
		AtEOXact_GUC(true, level);
	if (OidIsValid(dropping_from))
		nc_drop_leftover_triggers(dropping_from);
	nc_end_shard_write(write);
}

/*
 * The transaction callback.  Callbacks run in reverse order of registration, so
 * ours runs before Citus's.  The policy must be sent before
 * nc_broadcast_at_xact() prepares the other nodes' transactions.
 */
static void
at_transaction_event(XactEvent event, void *arg)
{
	nc_policy_at_xact(event);
	nc_discard_journal();
	nc_broadcast_at_xact(event);
	nc_settings_at_xact(event);
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		nc_policy_at_subabort();
		nc_withdraw_ticket();
	}
	nc_settings_at_subxact(event, subtransaction);
}

static const NcCluster citus = {
	.is_sharded = nc_is_citus_table,
	.recognize_shard = nc_recognize_shard,
	.table_of_shard = nc_table_of_shard,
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
	.why_not_enforceable = nc_why_shard_is_not_enforceable,
	.beside_shard = nc_namespace_beside_shard,
	.require_fit = nc_require_fit_for_cluster,
	.create_trigger = nc_citus_create_trigger,
	.drop_trigger = nc_citus_drop_trigger,
	.after_watch = nc_copy_after_watch,
	.lock_policy = nc_lock_policy_for_change,
	.follows_coordinator = nc_follows_coordinator,
	.note_ownership = nc_note_ownership,
	.note_row = nc_note_row,
	.copy_rows = nc_copy_noted_rows,
	.lock_for_holds = nc_citus_lock_for_holds,
	.note_hold = nc_citus_note_hold,
	.copy_holds = nc_citus_copy_holds,
	.mirrored_shards = nc_citus_mirrored_shards,
	.step_on_shards = nc_citus_step_on_shards,
};

/* Installs the hooks, if Citus has been loaded and has defined its settings. */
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
	nc_define_ticket_setting();
	nc_citus_install_planner_hook();
	nc_citus_install_executor_hook();
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
	previous_needs_hook = needs_fmgr_hook;
	needs_fmgr_hook = needs_function_hook;
	previous_function_hook = fmgr_hook;
	fmgr_hook = around_function;
	previous_access_hook = object_access_hook;
	object_access_hook = at_object_access;
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
