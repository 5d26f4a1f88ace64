/*
 * worker.c
 *		The main functions of our background processes: workers and helpers.
 *
 * A worker builds the filters that its database requests, and exits when none
 * is left.  It gives turns of TURN_MS to each table owner in rotation, and to
 * each owner's builds in rotation.  So a build that is slow, large or blocked
 * by a lock does not delay the others, and neither does an owner with thousands
 * of sources.  Between turns it deletes expired rows, if asked; see expiry.c.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"

#include "build/build.h"

#define TURN_MS 100

/* A busy worker lists the database's sources at most this often. */
#define LIST_INTERVAL_MS 5000

/* A worker exits if locks keep all its builds from starting for this long. */
#define LOCK_PATIENCE_MS 10000

StaticAssertDecl(sizeof(NcScan) <= BGW_EXTRALEN,
				 "a helper's scan must fit in bgw_extra");

PGDLLEXPORT void nc_worker_main(Datum database);
PGDLLEXPORT void nc_helper_main(Datum number);

/* One table owner's pending work. */
typedef struct Queue
{
	NcOwner owner;
	List *waiting; /* the trigger OIDs of the sources not yet started */
	List *running; /* the NcBuilds that are started and not finished */
} Queue;

/* The worker's state, all in TopMemoryContext. */
static List *queues;		  /* the non-empty Queues, in order of turn */
static NcRequests requests;	  /* the last that this worker fetched */
static bool wants_list;		  /* all the database's sources are to be queued */
static TimestampTz listed_at; /* when they were last queued */
static NcBuild *taking_turn;  /* the build whose step is under way, or NULL */
static int locked_ms;		  /* how long no build has been able to start */

/* Sets up a worker or a helper, and connects it to a database. */
static void
connect_to(Oid database)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	/* Like autovacuum, connect even if the database allows no connections. */
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);

	/* A standby refuses "serializable", which a database may default to. */
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	pgstat_report_activity(STATE_RUNNING, "building filters");
	nc_steps_run_in_background();
	MemoryContextSwitchTo(TopMemoryContext);
}

/*
 * Records in the slot why a build has failed, for namecheck_status.  Workers
 * then leave the source alone until its key or its table stamp changes, or for
 * a time that doubles with each failure.
 */
static void
note_failure(NcBuild *build, const char *message, bool out_of_memory)
{
	NcScan *scan = &build->leader.scan;
	uint64 version = nc_source_version(scan->signature, scan->stamp);
	TimestampTz now = GetCurrentTimestamp();
	NcSlot *slot;

	nc_build_unregister(scan);

	/* A build that failed while planning does not know its slot yet. */
	if (!OidIsValid(scan->slot.source.trigger))
		return;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find_or_create(&scan->slot);
	if (slot != NULL)
	{
		NcHistory *history = &slot->history;
		int length = pg_mbcliplen(message, (int) strlen(message),
								  sizeof(history->failure) - 1);

		slot->owner = build->owner;
		if (history->failed_for != version)
			history->failures = 0;
		history->failed_for = version;
		history->retry_at =
			TimestampTzPlusMilliseconds(now, nc_back_off_ms(history->failures));
		history->failures++;
		history->out_of_memory = out_of_memory;
		strlcpy(history->failure, message, length + 1);
	}
	LWLockRelease(nc_shmem->lock);
}

/* Logs a step's error, aborts its transaction, and records the failure. */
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
	note_failure(build, too_slow ? NC_WATCHDOG_MESSAGE : error->message, false);
	FreeErrorData(error);
	RESUME_INTERRUPTS();
}

/*
 * If the watchdog is terminating this worker, records the failure of the
 * running build, and requests a new worker for the other builds.  The new
 * worker serves the failed build's owner last, since that owner's other keys
 * might hang too.
 */
static void
hand_over_at_exit(int code, Datum arg)
{
	if (taking_turn == NULL || !nc_watchdog_stop())
		return;
	note_failure(taking_turn, NC_WATCHDOG_MESSAGE, false);
	nc_worker_request(
		&(NcRequests){.everything = true, .culprit = taking_turn->owner},
		taking_turn->owner);
}

/*
 * Takes a build's steps until the deadline, or until the build ends or meets a
 * lock.  Then frees the build, or appends it to the queue if it is unfinished.
 * Returns false if a lock has stopped the build.  An error ends only the build.
 */
static bool
take_turn(Queue *queue, NcBuild *build, TimestampTz deadline)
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
			note_failure(build, nc_explain_failed_build(result).cause,
						 result == NC_BUILD_NO_MEMORY);
	}
	PG_CATCH();
	{
		recover_from_error(build);
		result = NC_BUILD_LOST;
	}
	PG_END_TRY();
	taking_turn = NULL;

	/* LOCK_PATIENCE_MS does not apply once a build has a generation to lose. */
	if (result != NC_BUILD_LOCKED || build->leader.scan.build_id != 0)
		locked_ms = 0;
	if (result == NC_BUILD_UNFINISHED || result == NC_BUILD_LOCKED)
		queue->running = lappend(queue->running, build);
	else
		nc_build_free(build);
	return result != NC_BUILD_LOCKED;
}

/* Finds or adds an owner's queue, in the current memory context. */
static Queue *
queue_of(NcOwner owner)
{
	Queue *queue;
	ListCell *cell;

	foreach(cell, queues)
	{
		queue = lfirst(cell);
		if (nc_owners_common_levels(queue->owner, owner) == NC_OWNER_LEVELS)
			return queue;
	}
	queue = palloc0(sizeof(Queue));
	queue->owner = owner;
	queues = lappend(queues, queue);
	return queue;
}

/*
 * A step that puts all the database's sources in their owners' queues.  It
 * skips a queue that still has sources waiting, and then leaves wants_list set,
 * so that it runs again later.
 */
static NcBuildResult
list_step(void *arg)
{
	List *busy = NIL;
	ListCell *cell;

	foreach(cell, queues)
	{
		if (((Queue *) lfirst(cell))->waiting != NIL)
			busy = lappend(busy, lfirst(cell));
	}
	foreach(cell, nc_definitions_in(NULL))
	{
		const NcDefinition *definition = lfirst(cell);
		NcOwner owner = nc_owner_of_table(definition->table);
		MemoryContext caller;
		Queue *queue;

		if (nc_source_is_unused(definition))
			continue;
		caller = MemoryContextSwitchTo(TopMemoryContext);
		queue = queue_of(owner);
		if (!list_member_ptr(busy, queue))
			queue->waiting = lappend_oid(queue->waiting, definition->trigger);
		MemoryContextSwitchTo(caller);
	}
	wants_list = busy != NIL;
	listed_at = GetCurrentTimestamp();
	return NC_BUILD_OK;
}

/* A step that puts each requested source at the front of its owner's queue. */
static NcBuildResult
request_step(void *arg)
{
	for (int i = requests.count - 1; i >= 0; i--)
	{
		Oid trigger = requests.triggers[i];
		NcOwner owner = nc_owner_of_trigger(trigger);
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
		Queue *queue = queue_of(owner);

		queue->waiting =
			lcons_oid(trigger, list_delete_oid(queue->waiting, trigger));
		MemoryContextSwitchTo(caller);
	}
	return NC_BUILD_OK;
}

/* Adds the latest requests to the queues. */
static void
queue_requests(void)
{
	bool any_waiting = false;
	ListCell *cell;

	foreach(cell, queues)
		any_waiting |= ((Queue *) lfirst(cell))->waiting != NIL;

	wants_list |= requests.everything;
	if (wants_list && (!any_waiting ||
					   TimestampDifferenceExceeds(
						   listed_at, GetCurrentTimestamp(), LIST_INTERVAL_MS)))
		nc_step_run(list_step, NULL);

	/* If a recovery conflict cancels the step, queue all sources instead. */
	if (requests.count > 0 && nc_step_run(request_step, NULL) != NC_BUILD_OK)
		wants_list = true;
}

/* True if the queue has an unfinished build of the source. */
static bool
is_running(const Queue *queue, Oid trigger)
{
	ListCell *cell;

	foreach(cell, queue->running)
	{
		if (((NcBuild *) lfirst(cell))->trigger == trigger)
			return true;
	}
	return false;
}

/*
 * Gives a queue up to two turns.  The first is spent starting its waiting
 * builds, most of which finish at once.  The second goes to the first
 * unfinished build that is not stopped by a lock.  Returns false if locks
 * stopped every build.
 */
static bool
serve_queue(Queue *queue)
{
	TimestampTz deadline = nc_deadline_in(TURN_MS);
	bool progress = false;

	nc_worker_charge_to(queue->owner);
	while (queue->waiting != NIL && GetCurrentTimestamp() < deadline)
	{
		Oid trigger = linitial_oid(queue->waiting);

		queue->waiting = list_delete_first(queue->waiting);
		if (!is_running(queue, trigger))
			progress |=
				take_turn(queue, nc_build_create(trigger, NULL), deadline);
	}
	for (int left = list_length(queue->running); left > 0; left--)
	{
		NcBuild *build = linitial(queue->running);

		queue->running = list_delete_first(queue->running);
		if (take_turn(queue, build, nc_deadline_in(TURN_MS)))
			return true;
	}
	return progress;
}

/*
 * Moves an owner's queue to the back.  The queues of roles that share its
 * administrators move back too, to just before it.  So an administrator's roles
 * divide its turns among them, and creating roles gains no turns.
 */
static void
send_to_back(NcOwner owner)
{
	List *reordered = NIL;
	ListCell *cell;

	for (int levels = 0; levels <= NC_OWNER_LEVELS; levels++)
	{
		foreach(cell, queues)
		{
			Queue *queue = lfirst(cell);

			if (nc_owners_common_levels(queue->owner, owner) == levels)
				reordered = lappend(reordered, queue);
		}
	}
	list_free(queues);
	queues = reordered;
}

/* Serves the first queue that can make progress.  False if none can. */
static bool
serve_next_queue(void)
{
	ListCell *cell;

	send_to_back(requests.culprit);
	foreach(cell, queues)
	{
		Queue *queue = lfirst(cell);
		NcOwner owner = queue->owner;
		bool progress = serve_queue(queue);

		if (queue->waiting == NIL && queue->running == NIL)
		{
			queues = foreach_delete_current(queues, cell);
			pfree(queue);
		}
		if (progress)
		{
			send_to_back(owner);
			return true;
		}
	}
	return false;
}

/* The entry point of a database's worker. */
void
nc_worker_main(Datum database)
{
	bool wants_expiry = false;

	/*
	 * Exit callbacks run in reverse order, so this one runs after our NcWorker
	 * entry is freed, and its request can start a new worker.
	 */
	on_shmem_exit(hand_over_at_exit, 0);
	if (!nc_worker_register(DatumGetObjectId(database)))
		return;
	connect_to(DatumGetObjectId(database));

	while (locked_ms < LOCK_PATIENCE_MS && nc_worker_take_requests(&requests))
	{
		queue_requests();
		if (wants_expiry || requests.expiry)
			wants_expiry =
				nc_step_run(nc_expiry_step, NULL) == NC_BUILD_UNFINISHED;
		if (serve_next_queue() || wants_expiry)
			continue;

		if (queues != NIL || wants_list)
		{
			locked_ms += NC_LOCK_POLL_MS;
			nc_nap(NC_LOCK_POLL_MS);
		}
		else if (nc_worker_leave(true))
			return;
	}
}

/* The entry point of a helper, which scans for another process's build. */
void
nc_helper_main(Datum number)
{
	NcScanner helper = {.number = DatumGetInt32(number)};

	memcpy(&helper.scan, MyBgworkerEntry->bgw_extra, sizeof(NcScan));
	if (!nc_build_exists(&helper.scan))
		return;
	connect_to(helper.scan.slot.source.database);
	nc_scan_help(&helper);
}
