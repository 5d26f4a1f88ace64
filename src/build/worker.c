/*
 * worker.c
 *		What the background processes do: a database's worker, and helpers.
 *
 * A worker builds what it is asked for, and exits when nothing is left.  It
 * takes turns among its builds, so that one that is slow, large or locked out
 * does not keep the others waiting.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "build/build.h"
#include "build/scan.h"
#include "build/watchdog.h"
#include "shmem/workers.h"

#define TURN_MS 100
#define LOCK_POLL_MS 10

/* How long a worker stays for builds that are locked out from the start. */
#define LOCK_PATIENCE_MS 10000

StaticAssertDecl(sizeof(NcScan) <= BGW_EXTRALEN,
				 "a helper's scan must fit in bgw_extra");

PGDLLEXPORT void nc_worker_main(Datum database);
PGDLLEXPORT void nc_helper_main(Datum number);

/* A build that has had a turn, and needs more. */
typedef struct Running
{
	Oid trigger;
	NcBuild *build;
} Running;

/* All in TopMemoryContext. */
static List *requested;		 /* triggers that were asked for by name */
static List *others;		 /* the rest of the database's, the last first */
static bool wants_others;	 /* they are to be listed, once those are done */
static List *running;		 /* of Running */
static NcBuild *taking_turn; /* the one whose step is under way */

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
	nc_steps_run_in_background();
	MemoryContextSwitchTo(TopMemoryContext);
}

/* Logs the error that a step raised, and notes it as the build's failure. */
static void
recover_from_error(NcBuild *build)
{
	bool too_slow = nc_watchdog_stop();
	ErrorData *error;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(TopMemoryContext);
	error = CopyErrorData();
	if (!too_slow)
		EmitErrorReport();
	AbortOutOfAnyTransaction();
	FlushErrorState();
	MemoryContextSwitchTo(TopMemoryContext);
	if (too_slow)
		ereport(LOG, (errmsg("namecheck gave up a build, because %s",
							 NC_WATCHDOG_MESSAGE)));
	nc_build_note_failure(
		build, too_slow ? NC_WATCHDOG_MESSAGE : error->message, false);
	FreeErrorData(error);
	RESUME_INTERRUPTS();
}

/*
 * If the watchdog is ending this process, marks the build that is to blame, and
 * has a new worker go on with the rest.
 */
static void
hand_over_at_exit(int code, Datum arg)
{
	if (taking_turn == NULL || !nc_watchdog_stop())
		return;
	nc_build_note_failure(taking_turn, NC_WATCHDOG_MESSAGE, false);
	nc_worker_request(&(NcRequests){.everything = true});
}

/*
 * Takes a build's steps until the deadline, or until it ends or meets a lock.
 * A failure goes to the log and the slot, and is no reason to neglect the rest.
 */
static NcBuildResult
take_turn(NcBuild *build, TimestampTz deadline)
{
	volatile NcBuildResult result = NC_BUILD_LOST;

	taking_turn = build;
	PG_TRY();
	{
		do
			result = nc_build_continue(build);
		while (result == NC_BUILD_UNFINISHED &&
			   GetCurrentTimestamp() < deadline);

		if (result == NC_BUILD_LOST || result == NC_BUILD_NO_MEMORY)
			nc_build_note_failure(build, nc_explain_failed_build(result).cause,
								  result == NC_BUILD_NO_MEMORY);
	}
	PG_CATCH();
	{
		recover_from_error(build);
		result = NC_BUILD_LOST;
	}
	PG_END_TRY();
	taking_turn = NULL;
	return result;
}

static TimestampTz
end_of_turn(void)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TURN_MS);
}

/*
 * Gives a build a turn, and then either frees it or puts it last in line.
 * Returns false if a lock has stopped it.
 */
static bool
run(Running *next, TimestampTz deadline)
{
	NcBuildResult result = take_turn(next->build, deadline);

	if (result == NC_BUILD_UNFINISHED || result == NC_BUILD_LOCKED)
		running = lappend(running, next);
	else
	{
		nc_build_free(next->build);
		pfree(next);
	}
	return result != NC_BUILD_LOCKED;
}

static bool
is_running(Oid trigger)
{
	ListCell *cell;

	foreach(cell, running)
	{
		if (((Running *) lfirst(cell))->trigger == trigger)
			return true;
	}
	return false;
}

/* A step that lists all the database's sources. */
static NcBuildResult
list_step(void *arg)
{
	List *definitions = nc_definitions_in(NULL);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	for (int i = list_length(definitions) - 1; i >= 0; i--)
		others = lappend_oid(
			others, ((NcDefinition *) list_nth(definitions, i))->trigger);
	MemoryContextSwitchTo(caller);
	wants_others = false;
	return NC_BUILD_OK;
}

/* Returns the next source to look at, or InvalidOid if there is none. */
static Oid
next_trigger(void)
{
	Oid trigger = InvalidOid;

	if (requested == NIL && others == NIL && wants_others)
		nc_step_run(list_step, NULL);

	if (requested != NIL)
	{
		trigger = linitial_oid(requested);
		requested = list_delete_first(requested);
	}
	else if (others != NIL)
	{
		trigger = llast_oid(others);
		others = list_delete_last(others);
	}
	return trigger;
}

static void
take_requests(void)
{
	NcRequests requests;

	nc_worker_take_requests(&requests);
	wants_others |= requests.everything;
	for (int i = 0; i < requests.count; i++)
		requested = list_append_unique_oid(requested, requests.triggers[i]);
}

/*
 * Starts new builds for the length of one turn; most are over within it.
 * Returns false if none got anywhere.
 */
static bool
start_builds(void)
{
	TimestampTz deadline = end_of_turn();
	bool progress = false;
	Oid trigger;

	take_requests();
	while (GetCurrentTimestamp() < deadline &&
		   OidIsValid(trigger = next_trigger()))
	{
		Running *started;

		if (is_running(trigger))
			continue;
		started = palloc(sizeof(Running));
		*started = (Running){trigger, nc_build_create(trigger, NULL)};
		progress |= run(started, deadline);
	}
	return progress;
}

/* Gives a turn to the first build that no lock stops; false if none. */
static bool
continue_a_build(void)
{
	for (int left = list_length(running); left > 0; left--)
	{
		Running *next = linitial(running);

		running = list_delete_first(running);
		if (run(next, end_of_turn()))
			return true;
	}
	return false;
}

/* Would leaving now throw away a generation that is half filled? */
static bool
has_work_to_lose(void)
{
	ListCell *cell;

	foreach(cell, running)
	{
		if (nc_build_has_generation(((Running *) lfirst(cell))->build))
			return true;
	}
	return false;
}

void
nc_worker_main(Datum database)
{
	int locked_ms = 0;

	/* First, so that it runs after we have left the list of workers. */
	on_shmem_exit(hand_over_at_exit, 0);
	if (!nc_worker_register(DatumGetObjectId(database)))
		return;
	connect_to(DatumGetObjectId(database));

	/* A long migration must not keep our place from other databases. */
	while (locked_ms < LOCK_PATIENCE_MS || has_work_to_lose())
	{
		bool started = start_builds();

		if (continue_a_build() || started)
		{
			locked_ms = 0;
			continue;
		}
		if (running == NIL && requested == NIL && others == NIL &&
			!wants_others)
		{
			if (nc_worker_leave_unless_asked())
				return;
			continue;
		}
		locked_ms += LOCK_POLL_MS;
		nc_nap(LOCK_POLL_MS);
	}
}

void
nc_helper_main(Datum number)
{
	NcScanner helper = {.number = DatumGetInt32(number)};

	memcpy(&helper.scan, MyBgworkerEntry->bgw_extra, sizeof(NcScan));
	if (!nc_next_exists(&helper.scan.build))
		return;
	connect_to(helper.scan.build.slot.source.database);
	nc_scan_help(&helper);
}
