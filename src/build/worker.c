/*
 * worker.c
 *		The background processes: a database's worker, and a scan's helpers.
 *
 * A worker builds whatever is due in its database, and exits.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "shmem/workers.h"
#include "build/build.h"
#include "build/reclaim.h"
#include "build/scan.h"
#include "watch/schedule.h"
#include "build/worker.h"

#define WORKER_TYPE "namecheck worker"
#define HELPER_TYPE "namecheck helper"

#define LOCKED_RETRY_MS 100
#define MAX_LOCKED_PASSES 100
#define EXIT_POLL_MS 5
#define EXIT_PATIENCE_MS 5000

StaticAssertDecl(sizeof(NcJobTerms) <= BGW_EXTRALEN,
				 "a helper's terms must fit in bgw_extra");

typedef struct Agenda
{
	MemoryContext memory;
	List *triggers;
} Agenda;

static BackgroundWorker
describe_process(const char *type, const char *function, Datum arg)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS |
								   BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "namecheck",
							   .bgw_main_arg = arg};

	strlcpy(worker.bgw_name, type, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, type, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function,
			sizeof(worker.bgw_function_name));
	return worker;
}

bool
nc_worker_launch(void)
{
	BackgroundWorker worker = describe_process(WORKER_TYPE, "nc_worker_main",
											   ObjectIdGetDatum(MyDatabaseId));

	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

bool
nc_helper_launch(const NcJobTerms *terms, int lane)
{
	BackgroundWorker worker =
		describe_process(HELPER_TYPE, "nc_helper_main", Int32GetDatum(lane));

	memcpy(worker.bgw_extra, terms, sizeof(NcJobTerms));
	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

static bool
any_process_in(Oid database)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		int pid = process->pid;
		const char *type = process->databaseId == database && pid != 0 ?
							   GetBackgroundWorkerTypeByPid(pid) :
							   NULL;

		if (type != NULL &&
			(strcmp(type, WORKER_TYPE) == 0 || strcmp(type, HELPER_TYPE) == 0))
			return true;
	}
	return false;
}

/*
 * For DROP DATABASE, which has the database's lock, so they are on their way
 * out.  WITH (FORCE) would not wait, and only a superuser may terminate them.
 */
void
nc_workers_wait_for_exit(Oid database)
{
	for (int waited = 0; waited < EXIT_PATIENCE_MS && any_process_in(database);
		 waited += EXIT_POLL_MS)
		nc_job_nap(EXIT_POLL_MS);
}

static void
connect_to(Oid database)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);

	/* A standby refuses "serializable", which a database may default to. */
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	pgstat_report_activity(STATE_RUNNING, "building filters");
}

/* Most databases reserve no name, and should not pay a slot for that. */
static bool
is_unused_internal(const NcDefinition *definition)
{
	Relation table;
	bool empty;

	if (!nc_definition_is_internal(definition) ||
		!ConditionalLockRelationOid(definition->table, AccessShareLock))
		return false;

	table = try_table_open(definition->table, NoLock);
	if (table == NULL)
		return true;
	empty = RelationGetNumberOfBlocks(table) == 0;
	table_close(table, AccessShareLock);
	return empty;
}

static NcBuildResult
agenda_task(NcJob *job, void *arg)
{
	Agenda *agenda = arg;
	ListCell *cell;

	nc_reclaim();

	/* A commit asks for us before it sends its invalidations. */
	nc_cache_refresh();
	nc_cache_reset();
	foreach(cell, nc_source_definitions())
	{
		NcDefinition *definition = lfirst(cell);
		NcSource *source = nc_source_get(definition->trigger);

		if (source != NULL && nc_source_is_due(source) &&
			!is_unused_internal(definition))
		{
			MemoryContext caller = MemoryContextSwitchTo(agenda->memory);

			agenda->triggers =
				lappend_oid(agenda->triggers, definition->trigger);
			MemoryContextSwitchTo(caller);
		}
	}
	return NC_BUILD_OK;
}

/* Returns false if a lock has kept us from some of the work. */
static bool
make_pass(void)
{
	Agenda agenda = {CurrentMemoryContext};
	NcJob job = {.background = true};
	bool done = nc_job_task(&job, agenda_task, &agenda) == NC_BUILD_OK;
	ListCell *cell;

	foreach(cell, agenda.triggers)
	{
		if (nc_rebuild_if_due(lfirst_oid(cell)) == NC_BUILD_LOCKED)
			done = false;
	}
	return done;
}

void
nc_worker_main(Datum database)
{
	MemoryContext memory = AllocSetContextCreate(
		TopMemoryContext, "namecheck worker", ALLOCSET_DEFAULT_SIZES);

	if (!nc_roster_join(DatumGetObjectId(database)))
		return;
	connect_to(DatumGetObjectId(database));

	/* A long migration must not keep our place from other databases. */
	for (int locked = 0; locked < MAX_LOCKED_PASSES;)
	{
		MemoryContextSwitchTo(memory);
		MemoryContextReset(memory);
		if (!make_pass())
		{
			locked++;
			nc_job_nap(LOCKED_RETRY_MS);
		}
		else if (nc_roster_leave_unless_asked())
			return;
	}
}

void
nc_helper_main(Datum lane)
{
	NcJob job = {.background = true};

	memcpy(&job.terms, MyBgworkerEntry->bgw_extra, sizeof(NcJobTerms));
	if (!nc_build_holds(&job.terms.ticket))
		return;
	connect_to(job.terms.ticket.handle.source.database);

	MemoryContextSwitchTo(TopMemoryContext);
	job.strategy = GetAccessStrategy(BAS_BULKREAD);
	nc_scan_help(&job, DatumGetInt32(lane));
}
