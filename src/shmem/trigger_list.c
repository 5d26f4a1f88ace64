/*
 * trigger_list.c
 *		A shared list of the tables that may have one of our triggers.
 *
 * No catalog index leads from a namespace to its triggers, so without this list
 * each new backend would scan pg_trigger.  The list may name too many tables,
 * since callers go on to check the catalog.  It must never name too few:
 *
 * - One backend fills in a database's entries from pg_trigger, uncommitted
 *   tuples included.  Until then, the list has no answer for that database.
 * - On a primary, each later trigger is added after its pg_trigger tuple is
 *   written and before its transaction commits.
 * - On a standby nothing is added.  Instead, replay resets a database's entries
 *   before each commit that changes its catalog.  After promotion, the whole
 *   list is reset before its first use.
 * - Entries are removed only by a reset.  A reset also cancels the fill of any
 *   backend that read pg_trigger before the reset.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "storage/shmem.h"

#include "shmem/shmem.h"

#define LOCK_NAME "namecheck triggers"

typedef struct TriggerList
{
	LWLock *lock;
	bool from_recovery; /* the reset after recovery is still to be done */
	uint64 resets;		/* number of resets so far, in any database */
	int count;			/* of entries */

	/* An entry with no table marks its database's entries as complete. */
	NcListedTrigger entries[FLEXIBLE_ARRAY_MEMBER];
} TriggerList;

static TriggerList *list;

/* Room for two triggers per source, and as many again that were dropped. */
static int
max_entries(void)
{
	return 4 * nc_max_sources;
}

static Size
list_size(void)
{
	return add_size(offsetof(TriggerList, entries),
					mul_size(max_entries(), sizeof(NcListedTrigger)));
}

/* Requests the list's memory and LWLock.  Called from shmem_request_hook. */
void
nc_trigger_list_request(void)
{
	RequestAddinShmemSpace(list_size());
	RequestNamedLWLockTranche(LOCK_NAME, 1);
}

/* Finds or creates the list.  The caller holds AddinShmemInitLock. */
void
nc_trigger_list_attach(void)
{
	bool found;

	list = ShmemInitStruct(LOCK_NAME, list_size(), &found);
	if (!found)
		*list = (TriggerList){&GetNamedLWLockTranche(LOCK_NAME)->lock, true};
}

/*
 * Removes a database's entries, or with InvalidOid all entries.  The caller
 * holds the list's lock in exclusive mode.
 */
static void
reset(Oid database)
{
	int kept = 0;

	for (int i = 0; i < list->count && OidIsValid(database); i++)
	{
		if (list->entries[i].database != database)
			list->entries[kept++] = list->entries[i];
	}
	list->count = kept;
	list->resets++;
}

/* True if the entry says that this database's entries are complete. */
static bool
marks_complete(const NcListedTrigger *entry)
{
	return entry->database == MyDatabaseId && !OidIsValid(entry->table);
}

/*
 * Appends to *tables the tables of this database that may have a matching
 * trigger, possibly with duplicates.  Returns false if the list is incomplete;
 * the caller should then read pg_trigger, and pass *resets on to
 * nc_trigger_list_fill().
 */
bool
nc_trigger_list_search(NcTriggerField field, uint32 hash, List **tables,
					   uint64 *resets)
{
	bool complete = false;

	if (list == NULL)
		return false;

	/* The flag only ever goes to false, so it can be read without the lock. */
	if (list->from_recovery && !RecoveryInProgress())
	{
		nc_trigger_list_reset(InvalidOid);
		list->from_recovery = false;
	}

	LWLockAcquire(list->lock, LW_SHARED);
	*resets = list->resets;
	for (int i = 0; i < list->count; i++)
	{
		const NcListedTrigger *entry = &list->entries[i];

		if (marks_complete(entry))
			complete = true;
		else if (entry->database == MyDatabaseId &&
				 nc_listed_trigger_matches(entry, field, hash))
			*tables = lappend_oid(*tables, entry->table);
	}
	LWLockRelease(list->lock);
	return complete;
}

/*
 * Adds all this database's triggers and marks its entries as complete.  Does
 * nothing if another backend has done so first, or if there has been a reset
 * since the search that returned "resets".  If other entries leave no room,
 * resets the whole list instead.
 */
void
nc_trigger_list_fill(List *triggers, uint64 resets)
{
	int needed = list_length(triggers) + 1;
	bool wanted;
	ListCell *cell;

	if (list == NULL || needed > max_entries())
		return;

	LWLockAcquire(list->lock, LW_EXCLUSIVE);
	wanted = list->resets == resets;
	for (int i = 0; i < list->count && wanted; i++)
		wanted = !marks_complete(&list->entries[i]);

	if (wanted && list->count + needed > max_entries())
		reset(InvalidOid);
	else if (wanted)
	{
		foreach(cell, triggers)
			list->entries[list->count++] = *(NcListedTrigger *) lfirst(cell);
		list->entries[list->count++] = (NcListedTrigger){MyDatabaseId};
	}
	LWLockRelease(list->lock);
}

/* Adds a trigger whose tuple has just been written to pg_trigger. */
void
nc_trigger_list_add(const NcListedTrigger *trigger)
{
	if (list == NULL)
		return;

	LWLockAcquire(list->lock, LW_EXCLUSIVE);
	if (list->count < max_entries())
		list->entries[list->count++] = *trigger;
	else
		reset(InvalidOid);
	LWLockRelease(list->lock);
}

/* Like reset(), but takes the lock.  Also called during replay. */
void
nc_trigger_list_reset(Oid database)
{
	if (list == NULL)
		return;

	LWLockAcquire(list->lock, LW_EXCLUSIVE);
	reset(database);
	LWLockRelease(list->lock);
}
