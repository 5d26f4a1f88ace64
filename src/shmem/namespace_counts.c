/*
 * namespace_counts.c
 *		Shared counters for each namespace in which names have been checked.
 *
 * They are not in the slots, since checks are answered while a source has none.
 * There is room for as many namespaces as sources.  Beyond that, the one that
 * has gone longest without a check makes way, which is also how those that were
 * dropped leave.  But a role that has created many of the entries replaces one
 * of its own, so that it cannot wipe out the counts of other roles.
 *
 * The table has a lock of its own, and no other is taken under it.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "storage/shmem.h"

#include "shmem/shmem.h"

#define LOCK_NAME "namecheck counts"

/* A role with more than one in so many entries replaces its own. */
#define LARGE_SHARE 16

typedef struct Key
{
	Oid database;
	NameData ns;
} Key;

typedef struct Entry
{
	Key key;
	Oid creator; /* the session user of the first check */
	dlist_node in_order;
	NcNamespaceCounts counts;
} Entry;

static LWLock *lock;
static HTAB *entries;
static dlist_head *order; /* of the entries, the last added to first */

/* Tells the postmaster how much we need. */
void
nc_namespace_counts_request(void)
{
	RequestAddinShmemSpace(sizeof(dlist_head));
	RequestAddinShmemSpace(hash_estimate_size(nc_max_sources, sizeof(Entry)));
	RequestNamedLWLockTranche(LOCK_NAME, 1);
}

/* Finds or creates the table.  The caller holds AddinShmemInitLock. */
void
nc_namespace_counts_attach(void)
{
	HASHCTL control = {.keysize = sizeof(Key), .entrysize = sizeof(Entry)};
	bool found;

	lock = &GetNamedLWLockTranche(LOCK_NAME)->lock;
	order = ShmemInitStruct(LOCK_NAME " order", sizeof(dlist_head), &found);
	if (!found)
		dlist_init(order);
	entries = ShmemInitHash(LOCK_NAME, nc_max_sources, nc_max_sources, &control,
							HASH_ELEM | HASH_BLOBS);
}

/* Chooses the entry that makes way for a new one of this role's. */
static Entry *
entry_to_replace(Oid role)
{
	Entry *oldest = dlist_tail_element(Entry, in_order, order);
	Entry *oldest_own = NULL;
	int own = 0;
	dlist_iter iter;

	dlist_reverse_foreach(iter, order)
	{
		Entry *entry = dlist_container(Entry, in_order, iter.cur);

		if (entry->creator != role)
			continue;
		if (oldest_own == NULL)
			oldest_own = entry;
		if (++own > Max(nc_max_sources / LARGE_SHARE, 1))
			return oldest_own;
	}
	return oldest;
}

/* Adds an entry of zeros, in place of another if the table is full. */
static Entry *
create_entry(const Key *key)
{
	Entry *entry;

	if (hash_get_num_entries(entries) >= nc_max_sources)
	{
		entry = entry_to_replace(GetSessionUserId());
		dlist_delete(&entry->in_order);
		hash_search(entries, &entry->key, HASH_REMOVE, NULL);
	}

	entry = hash_search(entries, key, HASH_ENTER_NULL, NULL);
	if (entry != NULL)
	{
		entry->creator = GetSessionUserId();
		entry->counts = (NcNamespaceCounts){0};
		dlist_push_head(order, &entry->in_order);
	}
	return entry;
}

/* Adds to a namespace's counters.  Never raises an error. */
void
nc_namespace_counts_add(const NameData *ns, const NcNamespaceCounts *counts)
{
	Key key = {MyDatabaseId, *ns};
	Entry *entry;

	if (entries == NULL)
		return;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	entry = hash_search(entries, &key, HASH_FIND, NULL);
	if (entry == NULL)
		entry = create_entry(&key);
	if (entry != NULL)
	{
		dlist_move_head(order, &entry->in_order);
		for (int i = 0; i < NC_NAMESPACE_COUNTERS; i++)
			entry->counts.counters[i] += counts->counters[i];
	}
	LWLockRelease(lock);
}

/* Copies them.  Returns false if the library is not preloaded. */
bool
nc_namespace_counts_read(const NameData *ns, NcNamespaceCounts *counts)
{
	Key key = {MyDatabaseId, *ns};
	Entry *entry;

	if (entries == NULL)
		return false;

	LWLockAcquire(lock, LW_SHARED);
	entry = hash_search(entries, &key, HASH_FIND, NULL);
	*counts = entry != NULL ? entry->counts : (NcNamespaceCounts){0};
	LWLockRelease(lock);
	return true;
}
