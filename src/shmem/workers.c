/*
 * workers.c
 *		Which databases have a build worker.
 *
 * Each has one at most, and few have one at a time, so that builds leave
 * worker slots to parallel queries and to logical replication.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "shmem/memory.h"
#include "shmem/workers.h"

/* A worker that has not shown up by then never will: fork() can fail. */
#define LAUNCH_TIMEOUT_MS 10000

static NcRosterEntry *my_entry;

static NcRosterEntry *
find_entry(Oid database)
{
	for (int i = 0; i < NC_MAX_WORKERS; i++)
	{
		if (nc_shmem->roster[i].database == database)
			return &nc_shmem->roster[i];
	}
	return NULL;
}

NcRosterResult
nc_roster_request(Oid database)
{
	TimestampTz now = GetCurrentTimestamp();
	NcRosterResult result = NC_ROSTER_FULL;
	NcRosterEntry *entry;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	for (int i = 0; i < NC_MAX_WORKERS; i++)
	{
		entry = &nc_shmem->roster[i];
		if (entry->pid == 0 && TimestampDifferenceExceeds(
								   entry->launched_at, now, LAUNCH_TIMEOUT_MS))
			entry->database = InvalidOid;
	}

	entry = find_entry(database);
	if (entry != NULL)
	{
		entry->asked_again = true;
		result = NC_ROSTER_ASKED;
	}
	else
	{
		entry = find_entry(InvalidOid);
		if (entry != NULL)
		{
			*entry = (NcRosterEntry){.database = database, .launched_at = now};
			result = NC_ROSTER_RESERVED;
		}
	}
	LWLockRelease(nc_shmem->lock);
	return result;
}

void
nc_roster_cancel(Oid database)
{
	NcRosterEntry *entry;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	entry = find_entry(database);
	if (entry != NULL && entry->pid == 0)
		entry->database = InvalidOid;
	LWLockRelease(nc_shmem->lock);
}

/* Returns true if this process is off the roster. */
static bool
leave(bool even_if_asked)
{
	if (my_entry == NULL)
		return true;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	if (my_entry->asked_again && !even_if_asked)
		my_entry->asked_again = false;
	else
	{
		memset(my_entry, 0, sizeof(NcRosterEntry));
		my_entry = NULL;
	}
	LWLockRelease(nc_shmem->lock);
	return my_entry == NULL;
}

static void
leave_at_exit(int code, Datum arg)
{
	leave(true);
}

/* Returns false if no worker is expected for this database any more. */
bool
nc_roster_join(Oid database)
{
	NcRosterEntry *entry;

	on_shmem_exit(leave_at_exit, 0);

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	entry = find_entry(database);
	if (entry != NULL && entry->pid == 0)
	{
		entry->pid = MyProcPid;
		entry->asked_again = false;
		my_entry = entry;
	}
	LWLockRelease(nc_shmem->lock);
	return my_entry != NULL;
}

/* In one step, so that no request falls between the last pass and the exit. */
bool
nc_roster_leave_unless_asked(void)
{
	return leave(false);
}
