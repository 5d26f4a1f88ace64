/*
 * writes.c
 *		Hearing of each write, so that the shards' triggers know what we do.
 *
 * They need our settings, and to see our uncommitted holds and policy.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "tcop/utility.h"
#include "utils/guc.h"

#include "catalog/subtransaction.h"
#include "citus/metadata.h"
#include "citus/settings.h"
#include "citus/writes.h"

static ExecutorStart_hook_type previous_start_hook;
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

/* Returns a watched Citus table that a statement names, or InvalidOid. */
static Oid
watched_table_in(const QueryDesc *query)
{
	ListCell *cell;

	foreach(cell, query->plannedstmt->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION &&
			is_watched_citus_table(entry->relid))
			return entry->relid;
	}
	return InvalidOid;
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

/* Sends our settings ahead of a write, if it names a watched Citus table. */
static void
before_write(Oid table)
{
	if (!OidIsValid(table))
		return;

	/* Citus would send a lone statement with no BEGIN, and so with none. */
	if (!IsTransactionBlock())
		nc_try(query_nothing, &table);
	nc_send_settings();
}

static void
start_executor(QueryDesc *query, int flags)
{
	if (writes_rows(query) && (flags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
	{
		nc_note_write();
		if (nc_settings_need_sending())
			before_write(watched_table_in(query));
	}
	(previous_start_hook ? previous_start_hook : standard_ExecutorStart)(query,
																		 flags);
}

/*
 * Keeps a write on the connections that have our changes.  For COPY, and so for
 * INSERT ... SELECT, Citus would open one that has touched no other shard,
 * whatever its pool's size.
 */
static void
run_executor(QueryDesc *query, ScanDirection direction,
			 uint64 count NC_EXECUTE_ONCE(bool once))
{
	int level = 0;

	if (nc_has_sent_changes() && writes_rows(query) &&
		OidIsValid(watched_table_in(query)))
		level = nc_use_one_connection();
	(previous_run_hook ? previous_run_hook : standard_ExecutorRun)(
		query, direction, count NC_EXECUTE_ONCE(once));
	if (level > 0)
		AtEOXact_GUC(true, level);
}

/* Returns the watched Citus table that a COPY fills, or InvalidOid. */
static Oid
watched_table_filled_by(const Node *tree)
{
	Oid table = IsA(tree, CopyStmt) && ((const CopyStmt *) tree)->is_from ?
					RangeVarGetRelid(((const CopyStmt *) tree)->relation,
									 NoLock, true) :
					InvalidOid;

	return OidIsValid(table) && is_watched_citus_table(table) ? table :
																InvalidOid;
}

static void
process_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *tree = statement->utilityStmt;
	Oid filled = watched_table_filled_by(tree);
	int level = 0;

	if (!IsA(tree, ExplainStmt) && GetCommandLogLevel(tree) != LOGSTMT_ALL)
		nc_note_write();
	if (OidIsValid(filled) && nc_settings_need_sending())
		before_write(filled);
	if (OidIsValid(filled) && nc_has_sent_changes())
		level = nc_use_one_connection();

	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment,
		destination, completion);
	if (level > 0)
		AtEOXact_GUC(true, level);
}

void
nc_citus_install_write_hooks(void)
{
	previous_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	previous_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
