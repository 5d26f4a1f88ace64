/*
 * writes.c
 *		Hearing of each write, to tell the other nodes our settings first.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "tcop/utility.h"

#include "catalog/subtransaction.h"
#include "citus/metadata.h"
#include "citus/settings.h"
#include "citus/writes.h"

static ExecutorStart_hook_type previous_start_hook;
static ProcessUtility_hook_type previous_utility_hook;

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

static void
process_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *tree = statement->utilityStmt;

	if (!IsA(tree, ExplainStmt) && GetCommandLogLevel(tree) != LOGSTMT_ALL)
		nc_note_write();
	if (IsA(tree, CopyStmt) && ((CopyStmt *) tree)->is_from &&
		nc_settings_need_sending())
		before_write(
			RangeVarGetRelid(((CopyStmt *) tree)->relation, NoLock, true));

	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment,
		destination, completion);
}

void
nc_citus_install_write_hooks(void)
{
	previous_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
