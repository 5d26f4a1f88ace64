/*
 * check_stats.c
 *		Counting checks without writing to shared memory for each.
 *
 * Like the server's own statistics, the counts are handed in at a commit, at
 * most once a second, and at exit.  That is also a cheap moment to see whether
 * a filter that we use is due for a rebuild.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/ipc.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "watch/schedule.h"
#include "watch/check_stats.h"

#define FLUSH_INTERVAL_MS 1000

static HTAB *usages;
static NcCheckStats *pending;
static TimestampTz last_flush;

void
nc_check_stats_flush(void)
{
	for (; pending != NULL; pending = pending->next_pending)
	{
		nc_generation_count_checks(&pending->handle, pending->checks,
								   pending->maybes);
		pending->checks = pending->maybes = 0;
	}
}

static void
flush_at_exit(int code, Datum arg)
{
	nc_check_stats_flush();
}

NcCheckStats *
nc_check_stats_get(NcSourceId source)
{
	NcCheckStats *usage;
	bool found;

	if (usages == NULL)
	{
		HASHCTL control = {.keysize = sizeof(NcSourceId),
						   .entrysize = sizeof(NcCheckStats)};

		usages =
			hash_create("namecheck usage", 8, &control, HASH_ELEM | HASH_BLOBS);
		on_shmem_exit(flush_at_exit, 0);
	}

	usage = hash_search(usages, &source, HASH_ENTER, &found);
	if (!found)
		*usage = (NcCheckStats){.handle.source = source};
	usage->epoch = nc_cache_epoch;
	return usage;
}

void
nc_check_stats_enlist(NcCheckStats *usage)
{
	usage->next_pending = pending;
	pending = usage;
}

/* Between transactions, only the present epoch's sources point to an entry. */
static void
forget_unused(void)
{
	static uint64 epoch;
	HASH_SEQ_STATUS scan;
	NcCheckStats *usage;

	if (usages == NULL || epoch == nc_cache_epoch)
		return;

	epoch = nc_cache_epoch;
	hash_seq_init(&scan, usages);
	while ((usage = hash_seq_search(&scan)) != NULL)
	{
		if (usage->epoch != epoch && usage->checks == 0)
			hash_search(usages, &usage->handle.source, HASH_REMOVE, NULL);
	}
}

static void
flush_if_due(TimestampTz now)
{
	if (pending == NULL ||
		!TimestampDifferenceExceeds(last_flush, now, FLUSH_INTERVAL_MS))
		return;

	last_flush = now;
	for (NcCheckStats *usage = pending; usage != NULL;
		 usage = usage->next_pending)
	{
		if (usage->trusted)
			nc_schedule_if_worn(&usage->handle, usage->row_estimate);
	}
	nc_check_stats_flush();
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_COMMIT)
		return;
	flush_if_due(GetCurrentStatementStartTimestamp());
	forget_unused();
}

void
nc_check_stats_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
