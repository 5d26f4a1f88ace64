/*
 * writes.c
 *		Hearing of each write, so that the shards' triggers know what we do.
 *
 * They need our settings, and to see our uncommitted holds and policy.  And
 * they cannot tell other nodes of the holds that they use up, so we do.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "citus/citus.h"

static ExecutorRun_hook_type previous_run_hook;
static ProcessUtility_hook_type previous_utility_hook;

static bool
is_watched_citus_table(Oid table)
{
	return nc_triggers_on(table) != NIL && nc_is_citus_table(table);
}

static bool
writes_rows(const QueryDesc *query)
{
	return (query->operation != CMD_SELECT ||
			query->plannedstmt->hasModifyingCTE) &&
		   !IsInParallelMode();
}

/* Lists the watched Citus tables that a statement names, if it writes. */
static List *
watched_tables_in(const QueryDesc *query)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, writes_rows(query) ? query->plannedstmt->rtable : NIL)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION &&
			!list_member_oid(tables, entry->relid) &&
			is_watched_citus_table(entry->relid))
			tables = lappend_oid(tables, entry->relid);
	}
	return tables;
}

/* Lists the NcDefinition of each row trigger of ours that tables have. */
static List *
definitions_of(List *tables)
{
	List *definitions = NIL;
	ListCell *table;
	ListCell *cell;

	foreach(table, tables)
	{
		foreach(cell, nc_triggers_on(lfirst_oid(table)))
		{
			NcTrigger *trigger = lfirst(cell);
			NcDefinition *definition;

			/* A partition's trigger is a clone. */
			while (trigger != NULL && OidIsValid(trigger->parent))
				trigger = nc_trigger_fetch(trigger->parent);
			definition = trigger != NULL ? nc_definition_read(trigger) : NULL;
			if (definition != NULL && !definition->from_truncate_trigger)
				definitions = lappend(definitions, definition);
		}
	}
	return definitions;
}

/* True if this node knows that none of a list of namespaces has a policy. */
static bool
have_no_policy(List *namespaces)
{
	ListCell *cell;

	foreach(cell, namespaces)
	{
		const NcNamespace *ns = lfirst(cell);

		if (nc_has_policy(ns) ||
			(ns->is_sharded && nc_why_no_policy(ns) != NULL))
			return false;
	}
	return true;
}

/*
 * Works out what the shards must be told of a write to some tables, and returns
 * the holder's rows that it may use up.
 *
 * Sending a setting takes a transaction block on the other nodes.  So we say
 * that there is no policy only if a shard may be unable to tell.
 */
static List *
describe_write(List *tables)
{
	NcName secret = nc_name_of_string(nc_holder_setting);
	bool is_in_doubt = nc_has_sent_changes();
	List *namespaces = NIL;
	List *all_holds = NIL;
	List *usable = NIL;
	ListCell *cell;

	nc_cache_refresh();
	nc_cache_pin();
	foreach(cell, definitions_of(tables))
	{
		const NcDefinition *definition = lfirst(cell);
		NcNamespace *ns = nc_namespace_get(&definition->ns);
		bool is_admitted =
			nc_ownership_admits(&ns->settings->ownership, definition);

		is_in_doubt |= !is_admitted || ns->problem != NULL;
		if (!is_admitted || list_member_ptr(namespaces, ns))
			continue;
		namespaces = lappend(namespaces, ns);
		all_holds = lappend(all_holds, &ns->settings->holds);
		usable = list_concat(usable, nc_list_usable_holds(ns, secret));
	}
	nc_describe_write(nc_holder_token(all_holds, secret),
					  is_in_doubt && have_no_policy(namespaces));
	nc_cache_unpin();
	return usable;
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

/* A write to watched Citus tables that is under way. */
typedef struct Write
{
	List *usable;  /* see nc_list_usable_holds() */
	int guc_level; /* 0 if we have changed no setting for it */
} Write;

/*
 * Sends our settings ahead of a write, and keeps it on the connections that
 * have our changes.  For COPY, and so for INSERT ... SELECT, Citus would open
 * one that has touched no other shard, whatever its pool's size.
 */
static Write
begin_write(List *tables)
{
	Write write = {NIL};

	if (tables == NIL)
		return write;

	write.usable = describe_write(tables);
	if (nc_settings_need_sending())
	{
		/* Citus would send a lone statement with no BEGIN, and so with none. */
		if (!IsTransactionBlock())
			nc_try(query_nothing, &linitial_oid(tables));
		nc_send_settings();
	}
	if (nc_has_sent_changes())
		write.guc_level = nc_use_one_connection();
	return write;
}

static void
end_write(Write write)
{
	if (write.guc_level > 0)
		AtEOXact_GUC(true, write.guc_level);
	nc_drop_used_holds(write.usable);
}

static void
run_executor(QueryDesc *query, ScanDirection direction,
			 uint64 count NC_EXECUTE_ONCE(bool once))
{
	Write write = begin_write(watched_tables_in(query));

	if (writes_rows(query))
		nc_note_write();
	(previous_run_hook ? previous_run_hook : standard_ExecutorRun)(
		query, direction, count NC_EXECUTE_ONCE(once));
	end_write(write);
}

/* Lists the watched Citus table that a COPY fills, if any. */
static List *
watched_tables_filled_by(const Node *tree)
{
	Oid table = IsA(tree, CopyStmt) && ((const CopyStmt *) tree)->is_from ?
					RangeVarGetRelid(((const CopyStmt *) tree)->relation,
									 NoLock, true) :
					InvalidOid;

	return OidIsValid(table) && is_watched_citus_table(table) ?
			   list_make1_oid(table) :
			   NIL;
}

static void
process_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *tree = statement->utilityStmt;
	Write write = begin_write(watched_tables_filled_by(tree));

	if (!IsA(tree, ExplainStmt) && GetCommandLogLevel(tree) != LOGSTMT_ALL)
		nc_note_write();
	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment,
		destination, completion);
	end_write(write);
}

void
nc_citus_install_write_hooks(void)
{
	previous_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
