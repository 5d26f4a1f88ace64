/*
 * workers.c
 *		Starting background workers, and passing requests to them.
 *
 * A database has at most one worker, and at most NC_MAX_WORKERS databases have
 * one at a time, so that builds leave background processes for parallel queries
 * and replication.  When no worker is free, a role that keeps at least two more
 * workers busy than the waiting role must give one up.
 *
 * See memory.c for the locking rules, and build/worker.c for the work itself.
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

/* A worker that has not registered by then is given up, as fork() can fail. */
#define LAUNCH_TIMEOUT_MS 10000

/* No helper runs for this long after a worker could not be launched. */
#define CROWDED_MS 10000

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
 * True if a worker has recently found no background process free.  Helpers then
 * exit, since they only speed up a build.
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

/* Takes an entry for a new worker of this database; NULL if none is free. */
static NcWorker *
claim_entry(NcOwner owner, TimestampTz now)
{
	NcWorker *entry = find_entry(InvalidOid);

	if (entry != NULL)
		*entry = (NcWorker){
			.database = MyDatabaseId, .launched_at = now, .owner = owner};
	return entry;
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

/* Starts the worker for a claimed entry.  On failure, frees the entry. */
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
 * Tells a worker to exit and pass its entry to this database, if that worker's
 * role has at least two more workers than "owner".  Returns false if no worker
 * will do so.
 */
static bool
displace_a_worker(NcOwner owner)
{
	NcShare shares[NC_MAX_WORKERS];
	NcShareGroup rival;
	bool displaced = false;
	int count = 0;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	for (int i = 0; i < NC_MAX_WORKERS; i++)
	{
		const NcWorker *entry = &nc_shmem->workers[i];

		if (!OidIsValid(entry->database))
			continue;
		displaced |= entry->successor == MyDatabaseId;

		/*
		 * The newest worker is displaced first: it has the least work to lose.
		 */
		shares[count++] =
			(NcShare){OidIsValid(entry->successor) ? entry->successor_owner :
													 entry->owner,
					  i, 1, PG_INT64_MAX - entry->launched_at};
	}
	if (!displaced && nc_shares_find_rival(shares, count, owner, &rival) >= 2)
	{
		NcWorker *loser =
			&nc_shmem->workers[nc_shares_largest_owner(rival).shares[0].item];

		loser->successor = MyDatabaseId;
		loser->successor_owner = owner;
		displaced = true;
	}
	LWLockRelease(nc_shmem->lock);
	return displaced;
}

/*
 * Passes requests to this database's worker, starting one if need be.  "owner"
 * is the owner of one of the requested sources.  Returns false if no worker is
 * available.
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
	if (is_new)
		entry = claim_entry(owner, now);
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
	return (entry != NULL && (!is_new || launch_worker(entry, MyDatabaseId))) ||
		   (!requests->expiry && displace_a_worker(owner));
}

/*
 * Frees this worker's entry, or launches its successor in the same entry, so
 * that no other database can take the entry first.  If requests are pending and
 * "even_if_asked" is false, does nothing and returns false.
 */
static bool
leave(bool even_if_asked)
{
	TimestampTz now = GetCurrentTimestamp();
	NcWorker *entry = my_entry;
	Oid successor = InvalidOid;

	if (entry == NULL)
		return true;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	if (even_if_asked ||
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
	leave(true);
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

/* Fetches the requests made since the last call. */
void
nc_worker_take_requests(NcRequests *requests)
{
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	*requests = my_entry->requests;
	my_entry->requests.everything = my_entry->requests.expiry = false;
	my_entry->requests.count = 0;
	LWLockRelease(nc_shmem->lock);
}

/* Records whose source this worker is building, for displace_a_worker(). */
void
nc_worker_charge_to(NcOwner owner)
{
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	my_entry->owner = owner;
	LWLockRelease(nc_shmem->lock);
}

/* True if this worker must exit so that another database can have one. */
bool
nc_worker_must_make_way(void)
{
	bool result;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	result = OidIsValid(my_entry->successor);
	LWLockRelease(nc_shmem->lock);
	return result;
}

/*
 * Frees this worker's entry and returns true, unless requests are pending.
 * Both happen under one lock, so that no request for a build is lost.  One for
 * expiry may be, but autovacuum repeats it.
 */
bool
nc_worker_leave_unless_asked(void)
{
	return leave(false);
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
 * They exit as soon as they see the lock on the database.  But DROP DATABASE
 * WITH (FORCE) would try to terminate them, which only a superuser may do.
 */
void
nc_workers_wait_for_exit(Oid database)
{
	for (int waited = 0; waited < EXIT_PATIENCE_MS && any_process_in(database);
		 waited += EXIT_POLL_MS)
		nc_nap(EXIT_POLL_MS);
}
