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

#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"

#include "build/build.h"

#define TURN_MS 100

/* A busy worker lists the database's sources at most this often. */
#define LIST_INTERVAL_MS 5000

/* How long a worker waits when locks keep all its builds from starting. */
#define LOCK_PATIENCE_MS 10000

StaticAssertDecl(sizeof(NcScan) <= BGW_EXTRALEN,
				 "a helper's scan must fit in bgw_extra");

PGDLLEXPORT void nc_worker_main(Datum database);
PGDLLEXPORT void nc_helper_main(Datum number);

/* One owner's pending work.  Sources are given by their triggers' OIDs. */
typedef struct Queue
{
	NcOwner owner;
	List *requested; /* sources that were requested individually */
	List *others;	 /* all the owner's sources, in reverse order */
	List *running;	 /* of NcBuild: started, and not finished */
} Queue;

/* All in TopMemoryContext. */
static List *queues;		  /* none is empty; the next in turn is first */
static List *unsorted;		  /* requested triggers that are in no queue yet */
static bool wants_others;	  /* the database's sources are to be listed */
static bool wants_expiry;	  /* expired rows are to be deleted */
static TimestampTz listed_at; /* when they were last listed */
static NcOwner culprit;		  /* see NcRequests */
static Queue *serving;		  /* the queue whose turn it is */
static NcBuild *taking_turn;  /* the build whose step is under way */

/* Sets up a worker or a helper, and connects it to a database. */
static void
connect_to(Oid database)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	/* Autovacuum also finds expired rows where no connections are allowed. */
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);

	/* A standby refuses "serializable", which a database may default to. */
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	pgstat_report_activity(STATE_RUNNING, "building filters");
	nc_steps_run_in_background();
	MemoryContextSwitchTo(TopMemoryContext);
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
	nc_build_note_failure(
		build, too_slow ? NC_WATCHDOG_MESSAGE : error->message, false);
	FreeErrorData(error);
	RESUME_INTERRUPTS();
}

/*
 * If the watchdog is terminating this worker, records the failure of the
 * running build and requests a new worker for the rest.  The new worker leaves
 * this owner's sources until last, since they might hang too.
 */
static void
hand_over_at_exit(int code, Datum arg)
{
	if (taking_turn == NULL || !nc_watchdog_stop())
		return;
	nc_build_note_failure(taking_turn, NC_WATCHDOG_MESSAGE, false);
	nc_worker_request(
		&(NcRequests){.everything = true, .culprit = serving->owner},
		serving->owner);
}

/*
 * Takes a build's steps until the deadline, or until the build ends or meets a
 * lock.  An error is logged and recorded in the slot, and the worker carries
 * on.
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
 * Gives a build a turn, and then frees it or puts it at the end of its queue.
 * Returns false if a lock has stopped the build.
 */
static bool
run(NcBuild *build, TimestampTz deadline)
{
	NcBuildResult result = take_turn(build, deadline);

	if (result == NC_BUILD_UNFINISHED || result == NC_BUILD_LOCKED)
		serving->running = lappend(serving->running, build);
	else
		nc_build_free(build);
	return result != NC_BUILD_LOCKED;
}

/* True if this worker has an unfinished build of the source. */
static bool
is_running(Oid trigger)
{
	ListCell *in_queues;
	ListCell *cell;

	foreach(in_queues, queues)
	{
		foreach(cell, ((Queue *) lfirst(in_queues))->running)
		{
			if (nc_build_trigger(lfirst(cell)) == trigger)
				return true;
		}
	}
	return false;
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

/* A step that puts each requested source in its owner's queue. */
static NcBuildResult
sort_step(void *arg)
{
	while (unsorted != NIL)
	{
		Oid trigger = linitial_oid(unsorted);
		NcOwner owner = nc_owner_of_trigger(trigger);
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
		Queue *queue = queue_of(owner);

		queue->requested = list_append_unique_oid(queue->requested, trigger);
		unsorted = list_delete_first(unsorted);
		MemoryContextSwitchTo(caller);
	}
	return NC_BUILD_OK;
}

/*
 * A step that puts all the database's sources in their owners' queues.  A queue
 * that has not finished its previous list keeps that list, and the step is
 * repeated later.
 */
static NcBuildResult
list_step(void *arg)
{
	List *definitions = nc_definitions_in(NULL);
	List *unfinished = NIL;
	ListCell *cell;

	foreach(cell, queues)
	{
		if (((Queue *) lfirst(cell))->others != NIL)
			unfinished = lappend(unfinished, lfirst(cell));
	}
	for (int i = list_length(definitions) - 1; i >= 0; i--)
	{
		const NcDefinition *definition = list_nth(definitions, i);
		NcOwner owner = nc_owner_of_table(definition->table);
		MemoryContext caller;
		Queue *queue;

		if (nc_source_is_unused(definition))
			continue;
		caller = MemoryContextSwitchTo(TopMemoryContext);
		queue = queue_of(owner);
		if (!list_member_ptr(unfinished, queue))
			queue->others = lappend_oid(queue->others, definition->trigger);
		MemoryContextSwitchTo(caller);
	}
	wants_others = unfinished != NIL;
	listed_at = GetCurrentTimestamp();
	return NC_BUILD_OK;
}

/* True if any queue has a source whose build has not been started. */
static bool
any_source_is_waiting(void)
{
	ListCell *cell;

	foreach(cell, queues)
	{
		const Queue *queue = lfirst(cell);

		if (queue->requested != NIL || queue->others != NIL)
			return true;
	}
	return false;
}

/* Moves new requests from shared memory into the queues. */
static void
take_requests(void)
{
	NcRequests requests;

	nc_worker_take_requests(&requests);
	culprit = requests.culprit;
	wants_others |= requests.everything;
	wants_expiry |= requests.expiry;
	for (int i = 0; i < requests.count; i++)
		unsorted = lappend_oid(unsorted, requests.triggers[i]);

	if (unsorted != NIL)
		nc_step_run(sort_step, NULL);
	if (wants_others &&
		(!any_source_is_waiting() ||
		 TimestampDifferenceExceeds(listed_at, GetCurrentTimestamp(),
									LIST_INTERVAL_MS)))
		nc_step_run(list_step, NULL);
}

/* Removes and returns a queue's next source, or InvalidOid if it has none. */
static Oid
next_trigger(Queue *queue)
{
	Oid trigger = InvalidOid;

	if (queue->requested != NIL)
	{
		trigger = linitial_oid(queue->requested);
		queue->requested = list_delete_first(queue->requested);
	}
	else if (queue->others != NIL)
	{
		trigger = llast_oid(queue->others);
		queue->others = list_delete_last(queue->others);
	}
	return trigger;
}

/*
 * Starts the current queue's builds for the length of one turn; most finish
 * within it.  Returns false if no build made progress.
 */
static bool
start_builds(void)
{
	TimestampTz deadline = end_of_turn();
	bool progress = false;
	Oid trigger;

	while (GetCurrentTimestamp() < deadline &&
		   OidIsValid(trigger = next_trigger(serving)))
	{
		if (!is_running(trigger))
			progress |= run(nc_build_create(trigger, NULL), deadline);
	}
	return progress;
}

/*
 * Runs one of the current queue's unfinished builds for one time slice.  A
 * build that cannot get its lock goes to the end of the queue, and we try the
 * next.  Returns false if none could run.
 */
static bool
continue_a_build(void)
{
	for (int left = list_length(serving->running); left > 0; left--)
	{
		NcBuild *next = linitial(serving->running);

		serving->running = list_delete_first(serving->running);
		if (run(next, end_of_turn()))
			return true;
	}
	return false;
}

/*
 * Moves an owner's queue to the back, and the queues of roles with the same
 * administrator just before it.  So those roles share their administrator's
 * turns, and creating roles gains no turns.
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

/*
 * Gives a turn to the first queue that can make progress, and returns false if
 * none can.  The more roles an owner shares with the culprit, whose function
 * hung the previous worker, the later its queue is tried.
 */
static bool
serve_a_queue(void)
{
	ListCell *cell;

	for (int levels = 0; levels <= NC_OWNER_LEVELS; levels++)
	{
		foreach(cell, queues)
		{
			NcOwner owner = ((Queue *) lfirst(cell))->owner;
			bool progress;

			if (nc_owners_common_levels(owner, culprit) != levels)
				continue;

			serving = lfirst(cell);
			nc_worker_charge_to(owner);
			progress = start_builds();
			progress |= continue_a_build();
			if (serving->requested == NIL && serving->others == NIL &&
				serving->running == NIL)
			{
				queues = foreach_delete_current(queues, cell);
				pfree(serving);
			}
			if (progress)
			{
				send_to_back(owner);
				return true;
			}
		}
	}
	return false;
}

/* True if exiting now would throw away a half-filled generation. */
static bool
has_work_to_lose(void)
{
	ListCell *in_queues;
	ListCell *cell;

	foreach(in_queues, queues)
	{
		foreach(cell, ((Queue *) lfirst(in_queues))->running)
		{
			if (nc_build_has_generation(lfirst(cell)))
				return true;
		}
	}
	return false;
}

/* The entry point of a database's worker. */
void
nc_worker_main(Datum database)
{
	int locked_ms = 0;

	/* Callbacks run in reverse order, so this runs after our entry is freed. */
	on_shmem_exit(hand_over_at_exit, 0);
	if (!nc_worker_register(DatumGetObjectId(database)))
		return;
	connect_to(DatumGetObjectId(database));

	/* Exit if a migration blocks us for long: other databases need workers. */
	while ((locked_ms < LOCK_PATIENCE_MS || has_work_to_lose()) &&
		   !nc_worker_must_make_way())
	{
		take_requests();
		wants_expiry = wants_expiry &&
					   nc_step_run(nc_expiry_step, NULL) == NC_BUILD_UNFINISHED;
		if (serve_a_queue() || wants_expiry)
			locked_ms = 0;
		else if (queues != NIL || unsorted != NIL || wants_others)
		{
			locked_ms += NC_LOCK_POLL_MS;
			nc_nap(NC_LOCK_POLL_MS);
		}
		else if (nc_worker_leave_unless_asked())
			return;
	}
}

/*
 * The entry point of a helper, which scans ranges for another process's build.
 */
void
nc_helper_main(Datum number)
{
	NcScan scan;

	memcpy(&scan, MyBgworkerEntry->bgw_extra, sizeof(NcScan));
	if (!nc_next_exists(&scan.build))
		return;
	connect_to(scan.build.slot.source.database);
	nc_scan_help(&scan, DatumGetInt32(number));
}
