/*
 * worker.c
 *		What the background processes do: a database's worker, and helpers.
 *
 * A worker builds what it is asked for, and exits when nothing is left.  It
 * takes turns among the owners of tables, and among each owner's builds.  So a
 * build that is slow, large or locked out does not keep the others waiting, and
 * neither does an owner with thousands of sources.
 */
#include "postgres.h"

#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"

#include "build/build.h"

#define TURN_MS 100
#define LOCK_POLL_MS 10

/* A busy worker lists the database's sources at most this often. */
#define LIST_INTERVAL_MS 5000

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

/* The work that there is for one owner. */
typedef struct Queue
{
	NcOwner owner;
	List *requested; /* triggers that were asked for by name */
	List *others;	 /* the rest of the owner's, the last first */
	List *running;	 /* of Running */
} Queue;

/* All in TopMemoryContext. */
static List *queues;		  /* none is empty; the next in turn is first */
static List *unsorted;		  /* requested triggers that are in no queue yet */
static bool wants_others;	  /* the database's sources are to be listed */
static TimestampTz listed_at; /* when they last were */
static NcOwner culprit;		  /* see NcRequests */
static Queue *serving;		  /* the queue whose turn it is */
static NcBuild *taking_turn;  /* the build whose step is under way */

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
 * has a new worker go on with the rest.  That one leaves the same owner's other
 * sources until last, since they might end it too.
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
		serving->running = lappend(serving->running, next);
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
	ListCell *in_queues;
	ListCell *cell;

	foreach(in_queues, queues)
	{
		foreach(cell, ((Queue *) lfirst(in_queues))->running)
		{
			if (((Running *) lfirst(cell))->trigger == trigger)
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
 * that is not through its previous list keeps that, and gets a new one later.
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
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
		Queue *queue = queue_of(owner);

		if (!list_member_ptr(unfinished, queue))
			queue->others = lappend_oid(queue->others, definition->trigger);
		MemoryContextSwitchTo(caller);
	}
	wants_others = unfinished != NIL;
	listed_at = GetCurrentTimestamp();
	return NC_BUILD_OK;
}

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

static void
take_requests(void)
{
	NcRequests requests;

	nc_worker_take_requests(&requests);
	culprit = requests.culprit;
	wants_others |= requests.everything;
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

/* Returns a queue's next source to look at, or InvalidOid if there is none. */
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
 * Starts new builds for the length of one turn; most are over within it.
 * Returns false if none got anywhere.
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
	for (int left = list_length(serving->running); left > 0; left--)
	{
		Running *next = linitial(serving->running);

		serving->running = list_delete_first(serving->running);
		if (run(next, end_of_turn()))
			return true;
	}
	return false;
}

/*
 * Moves an owner's queue to the back, and the queues of related roles just
 * before it, so that roles with one administrator share that role's turns.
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
 * Gives a turn to the first queue that can use one; false if none can.  The
 * more an owner has in common with the culprit, the later it is tried.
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

/* Would leaving now throw away a generation that is half filled? */
static bool
has_work_to_lose(void)
{
	ListCell *in_queues;
	ListCell *cell;

	foreach(in_queues, queues)
	{
		foreach(cell, ((Queue *) lfirst(in_queues))->running)
		{
			if (nc_build_has_generation(((Running *) lfirst(cell))->build))
				return true;
		}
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
	while ((locked_ms < LOCK_PATIENCE_MS || has_work_to_lose()) &&
		   !nc_worker_must_make_way())
	{
		take_requests();
		if (serve_a_queue())
			locked_ms = 0;
		else if (queues != NIL || unsorted != NIL || wants_others)
		{
			locked_ms += LOCK_POLL_MS;
			nc_nap(LOCK_POLL_MS);
		}
		else if (nc_worker_leave_unless_asked())
			return;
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
