/*
 * worker_pool.c
 *		Starting background workers and helpers, and passing requests to them.
 *
 * A database has at most one worker, and the server at most NC_MAX_WORKERS, so
 * that builds leave background processes for parallel queries and replication.
 * When no worker is free, a role that keeps at least two more workers busy than
 * the waiting role must give up a worker.
 *
 * build/worker.c has the work that these processes do.
 */
#include "postgres.h"

#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/wait_event.h"

#include "shmem/shmem.h"

#define WORKER_TYPE "namecheck worker"
#define HELPER_TYPE "namecheck helper"

/* After this long, we assume that fork() has failed for a launched worker. */
#define LAUNCH_TIMEOUT_MS 10000

/* No helper runs for this long after a worker could not be launched. */
#define CROWDED_MS 10000

/* For nc_workers_wait_for_exit(). */
#define EXIT_POLL_MS 5
#define EXIT_PATIENCE_MS 5000

/* In a worker, its entry in nc_shmem->workers. */
static NcWorker *my_entry;

/* Sleeps until the timeout or until the latch is set, and checks interrupts. */
void
nc_nap(int milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* Fills in the BackgroundWorker struct for a worker or a helper. */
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

/*
 * True if a worker recently could not be launched for lack of a background
 * process.  Helpers then exit, since their builds can finish without them.
 */
bool
nc_helpers_are_in_the_way(void)
{
	TimestampTz crowded_at;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	crowded_at = nc_shmem->crowded_at;
	LWLockRelease(nc_shmem->lock);
	return !TimestampDifferenceExceeds(crowded_at, GetCurrentTimestamp(),
									   CROWDED_MS);
}

/* Starts a helper for a scan.  Returns false if no process is free. */
bool
nc_helper_launch(int number, const void *extra, Size size)
{
	BackgroundWorker helper =
		describe_process(HELPER_TYPE, "nc_helper_main", Int32GetDatum(number));

	memcpy(helper.bgw_extra, extra, size);
	return !nc_helpers_are_in_the_way() &&
		   RegisterDynamicBackgroundWorker(&helper, NULL);
}

/* Adds a source to a list of requests.  On overflow, requests every source. */
void
nc_requests_add(NcRequests *requests, Oid trigger)
{
	for (int i = 0; i < requests->count; i++)
	{
		if (requests->triggers[i] == trigger)
			return;
	}
	if (requests->count < NC_MAX_REQUESTS)
		requests->triggers[requests->count++] = trigger;
	else
		requests->everything = true;
}

/* Returns a database's worker entry, or with InvalidOid a free one, or NULL. */
static NcWorker *
find_entry(Oid database)
{
	for (int i = 0; i < NC_MAX_WORKERS; i++)
	{
		if (nc_shmem->workers[i].database == database)
			return &nc_shmem->workers[i];
	}
	return NULL;
}

/* Frees the entries of workers that were launched but never registered. */
static void
free_entries_never_started(TimestampTz now)
{
	for (int i = 0; i < NC_MAX_WORKERS; i++)
	{
		NcWorker *entry = &nc_shmem->workers[i];

		if (entry->pid == 0 && TimestampDifferenceExceeds(
								   entry->launched_at, now, LAUNCH_TIMEOUT_MS))
			entry->database = InvalidOid;
	}
}

/* Starts the worker for a new entry.  On failure, frees the entry. */
static bool
launch_worker(NcWorker *entry, Oid database)
{
	BackgroundWorker worker = describe_process(WORKER_TYPE, "nc_worker_main",
											   ObjectIdGetDatum(database));
	TimestampTz now;

	if (RegisterDynamicBackgroundWorker(&worker, NULL))
		return true;

	now = GetCurrentTimestamp();
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	nc_shmem->crowded_at = now;
	if (entry->database == database && entry->pid == 0)
		entry->database = InvalidOid;
	LWLockRelease(nc_shmem->lock);
	return false;
}

/*
 * Tells a worker to exit and hand its entry to this database.  The role that it
 * is building for must have at least two more workers than "owner".  Returns
 * true if a worker has been told to, by this call or an earlier one.
 */
static bool
displace_a_worker(NcOwner owner)
{
	NcShare shares[NC_MAX_WORKERS];
	NcShare *loser;
	bool displaced = false;
	int count = 0;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	for (int i = 0; i < NC_MAX_WORKERS; i++)
	{
		const NcWorker *entry = &nc_shmem->workers[i];

		if (!OidIsValid(entry->database))
			continue;
		displaced |= entry->successor == MyDatabaseId;

		/* The newest worker goes first, as it has the least work to lose. */
		shares[count++] = (NcShare){.owner = OidIsValid(entry->successor) ?
												 entry->successor_owner :
												 entry->owner,
									.source.database = entry->database,
									.amount = 1,
									.order = PG_INT64_MAX - entry->launched_at};
	}
	loser = displaced ? NULL : nc_shares_choose_loser(shares, count, owner);
	if (loser != NULL)
	{
		NcWorker *entry = find_entry(loser->source.database);

		entry->successor = MyDatabaseId;
		entry->successor_owner = owner;
	}
	LWLockRelease(nc_shmem->lock);
	return displaced || loser != NULL;
}

/*
 * Passes requests to this database's worker, starting one if need be.  "owner"
 * is the owner of one of the requested sources.  Returns false if no worker can
 * be started, either now or in place of another database's worker.
 */
bool
nc_worker_request(const NcRequests *requests, NcOwner owner)
{
	TimestampTz now = GetCurrentTimestamp();
	NcWorker *entry;
	bool is_new;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	free_entries_never_started(now);
	entry = find_entry(MyDatabaseId);
	is_new = entry == NULL;
	if (is_new && (entry = find_entry(InvalidOid)) != NULL)
		*entry = (NcWorker){MyDatabaseId, .launched_at = now, .owner = owner};
	if (entry != NULL)
	{
		entry->requests.everything |= requests->everything;
		entry->requests.expiry |= requests->expiry;
		for (int i = 0; i < requests->count; i++)
			nc_requests_add(&entry->requests, requests->triggers[i]);
		if (OidIsValid(requests->culprit.roles[0]))
			entry->requests.culprit = requests->culprit;
	}
	LWLockRelease(nc_shmem->lock);

	if (entry != NULL && (!is_new || launch_worker(entry, MyDatabaseId)))
		return true;

	/* Deleting expired rows is not worth interrupting a build. */
	return !requests->expiry && displace_a_worker(owner);
}

/*
 * Gives up this worker's entry, and returns true.  If displace_a_worker() has
 * promised the entry to another database, we launch that database's worker in
 * it, so that no third database can take the entry first.
 *
 * With "unless_asked", keeps the entry and returns false if a build has been
 * requested.  We test that and give up the entry without releasing the lock, so
 * no such request is lost.  A request for expiry may be lost, but autovacuum
 * repeats it.
 */
bool
nc_worker_leave(bool unless_asked)
{
	TimestampTz now = GetCurrentTimestamp();
	NcWorker *entry = my_entry;
	Oid successor = InvalidOid;

	if (entry == NULL)
		return true;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	if (!unless_asked ||
		(!entry->requests.everything && entry->requests.count == 0))
	{
		NcOwner owner = entry->successor_owner;

		if (find_entry(entry->successor) == NULL)
			successor = entry->successor;
		*entry = (NcWorker){.database = successor,
							.launched_at = now,
							.requests.everything = true,
							.owner = owner};
		my_entry = NULL;
	}
	LWLockRelease(nc_shmem->lock);
	if (OidIsValid(successor))
		launch_worker(entry, successor);
	return my_entry == NULL;
}

static void
leave_at_exit(int code, Datum arg)
{
	nc_worker_leave(false);
}

/*
 * Registers this process as a database's worker.  Returns false if no entry is
 * waiting for it.
 */
bool
nc_worker_register(Oid database)
{
	NcWorker *entry;

	on_shmem_exit(leave_at_exit, 0);

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	entry = find_entry(database);
	if (entry != NULL && entry->pid == 0)
	{
		entry->pid = MyProcPid;
		my_entry = entry;
	}
	LWLockRelease(nc_shmem->lock);
	return my_entry != NULL;
}

/*
 * Fetches the requests made since the last call.  Returns false if this worker
 * must exit so that another database can have its entry.
 */
bool
nc_worker_take_requests(NcRequests *requests)
{
	bool may_stay;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	*requests = my_entry->requests;
	my_entry->requests.everything = my_entry->requests.expiry = false;
	my_entry->requests.count = 0;
	may_stay = !OidIsValid(my_entry->successor);
	LWLockRelease(nc_shmem->lock);
	return may_stay;
}

/* Records whose source this worker is building, for displace_a_worker(). */
void
nc_worker_charge_to(NcOwner owner)
{
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	my_entry->owner = owner;
	LWLockRelease(nc_shmem->lock);
}

/* True if one of our workers or helpers is connected to the database. */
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
 * Waits for our workers and helpers to leave a database that is being dropped.
 * They exit by themselves as soon as they see the lock on the database.  If we
 * did not wait, DROP DATABASE WITH (FORCE) would try to terminate them, and
 * that fails for any role but a superuser.
 */
void
nc_workers_wait_for_exit(Oid database)
{
	for (int waited = 0; waited < EXIT_PATIENCE_MS && any_process_in(database);
		 waited += EXIT_POLL_MS)
		nc_nap(EXIT_POLL_MS);
}
