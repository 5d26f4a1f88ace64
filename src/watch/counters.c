/*
 * counters.c
 *		Counting checks, for the views namecheck_status and namecheck_checks.
 *
 * A source counts its filter's probes and "maybe" answers.  A namespace counts
 * its verdicts, by reason and deciding layer.  To keep checks from writing to
 * shared memory, both count in a backend-local NcCheckStats.  That is flushed
 * at exit, when its cache entry is freed, and once a second by schedule.c.
 *
 * A source's totals are in its slot.  A namespace's totals are in a shared hash
 * table here, because checks are also answered while no source has a slot.  The
 * table has room for namecheck.max_sources namespaces.  When it is full, the
 * least recently checked is evicted, which also disposes of dropped namespaces.
 * The table has its own lock, and no other lock is taken while that is held.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/tuplestore.h"

#include "watch/watch.h"

#define LOCK_NAME "namecheck counts"

/* A role that created over 1/LARGE_SHARE of the entries evicts its own. */
#define LARGE_SHARE 16

typedef struct Outcome
{
	NcReason reason;
	NcLayer layer;
} Outcome;

/* What each of a namespace's counters counts.  The commonest come first. */
static const Outcome outcomes[] = {
	{NC_AVAILABLE, NC_BY_FILTER},	 {NC_AVAILABLE, NC_BY_INDEX},
	{NC_TAKEN, NC_BY_INDEX},		 {NC_TOO_SHORT, NC_BY_RULES},
	{NC_TOO_LONG, NC_BY_RULES},		 {NC_TOO_LONG, NC_BY_INDEX},
	{NC_BAD_CHARACTER, NC_BY_RULES}, {NC_BAD_SEPARATOR, NC_BY_RULES},
	{NC_BAD_FORMAT, NC_BY_RULES},	 {NC_RESERVED, NC_BY_RESERVED},
	{NC_BLOCKED, NC_BY_RESERVED},	 {NC_HELD, NC_BY_HOLDS},
	{NC_TOO_SIMILAR, NC_BY_HOLDS},	 {NC_TOO_SIMILAR, NC_BY_INDEX},
	{NC_MIXED_SCRIPTS, NC_BY_RULES},
};

StaticAssertDecl(lengthof(outcomes) == NC_COUNTERS,
				 "each outcome needs a counter");

typedef struct Key
{
	Oid database;
	NameData ns; /* padded with zeros */
} Key;

/* One namespace's totals, in shared memory. */
typedef struct Entry
{
	Key key;
	Oid creator; /* the session user of the first check */
	dlist_node in_order;
	uint64 counts[NC_COUNTERS];
} Entry;

static LWLock *lock;
static HTAB *entries;
static dlist_head *order; /* the entries, most recently updated first */

/* The NcCheckStats of this backend that have counts to flush. */
dlist_head nc_pending_counts = DLIST_STATIC_INIT(nc_pending_counts);

/* Requests shared memory and a lock for the hash table. */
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
	entries = nc_shmem_init_hash(LOCK_NAME, nc_max_sources, &control,
								 HASH_ELEM | HASH_BLOBS);
}

/*
 * Chooses the entry to evict when a role needs a new one: normally the oldest.
 * But a role that created over 1/LARGE_SHARE of the entries loses its own
 * oldest, so that it cannot wipe out other roles' counts.
 */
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

/*
 * Adds an entry of zeros, in place of another if the table is full.  Returns
 * NULL if shared memory has run out.
 */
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
		memset(entry->counts, 0, sizeof(entry->counts));
		dlist_push_head(order, &entry->in_order);
	}
	return entry;
}

/* Adds to a namespace's totals.  Never raises an error. */
static void
add_to_namespace(const NameData *ns, const uint64 *counts)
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
		for (int i = 0; i < NC_COUNTERS; i++)
			entry->counts[i] += counts[i];
	}
	LWLockRelease(lock);
}

/* Moves one NcCheckStats' counts to shared memory.  Never raises an error. */
static void
flush_one(void *arg)
{
	NcCheckStats *stats = arg;

	if (!stats->is_pending)
		return;
	if (stats->ns != NULL)
		add_to_namespace(stats->ns, stats->counts);
	else
		nc_slot_count_checks(&stats->slot, stats->counts[NC_COUNT_PROBES],
							 stats->counts[NC_COUNT_MAYBES]);
	memset(stats->counts, 0, sizeof(stats->counts));
	stats->is_pending = false;
	dlist_delete(&stats->in_list);
}

/* Moves all of this backend's counts to shared memory. */
void
nc_pending_counts_flush(void)
{
	while (!dlist_is_empty(&nc_pending_counts))
		flush_one(
			dlist_head_element(NcCheckStats, in_list, &nc_pending_counts));
}

static void
flush_at_exit(int code, Datum arg)
{
	nc_pending_counts_flush();
}

/* Sets up a source's counts, which must be in the current memory context. */
void
nc_check_stats_init(NcCheckStats *stats, NcSourceId source)
{
	static bool exit_callback_set = false;

	if (!exit_callback_set)
		on_shmem_exit(flush_at_exit, 0);
	exit_callback_set = true;

	*stats = (NcCheckStats){.slot.source = source,
							.on_free = {.func = flush_one, .arg = stats}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &stats->on_free);
}

/*
 * Sets up a namespace's counts.  The counts and the name, which is padded with
 * zeros, must both be in the current memory context.
 */
void
nc_outcomes_init(NcCheckStats *stats, const NameData *ns)
{
	nc_check_stats_init(stats, (NcSourceId){0});
	stats->ns = ns;
}

/* Counts a verdict in its namespace's counter for that reason and layer. */
void
nc_outcomes_count(NcCheckStats *stats, const NcVerdict *verdict)
{
	for (int i = 0; i < NC_COUNTERS; i++)
	{
		if (outcomes[i].reason == verdict->reason &&
			outcomes[i].layer == verdict->layer)
		{
			nc_check_stats_mark(stats);
			stats->counts[i]++;
			return;
		}
	}
	Assert(false);
}

/*
 * Adds a namespace's totals to the result of the view namecheck_checks.  An
 * outcome with a count of zero gets a row too, so that a monitoring system sees
 * its first occurrence as an increase.  There are no rows if the library is not
 * preloaded.
 */
void
nc_outcomes_report(ReturnSetInfo *result, const NameData *ns)
{
	Key key = {MyDatabaseId, *ns};
	uint64 counts[NC_COUNTERS] = {0};
	Entry *entry;

	if (entries == NULL)
		return;

	LWLockAcquire(lock, LW_SHARED);
	entry = hash_search(entries, &key, HASH_FIND, NULL);
	if (entry != NULL)
		memcpy(counts, entry->counts, sizeof(counts));
	LWLockRelease(lock);

	for (int i = 0; i < NC_COUNTERS; i++)
	{
		Datum values[] = {
			CStringGetTextDatum(NameStr(*ns)),
			CStringGetTextDatum(nc_reason_name(outcomes[i].reason)),
			CStringGetTextDatum(nc_layer_name(outcomes[i].layer)),
			Int64GetDatum((int64) counts[i])};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}
