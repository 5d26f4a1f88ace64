/*
 * check_stats.c
 *		Counting checks without writing to shared memory for each.
 *
 * The counts are handed in at exit, when their source leaves the cache, and
 * when schedule.c says so.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "shmem/generation.h"
#include "watch/check_stats.h"

dlist_head nc_pending_check_stats = DLIST_STATIC_INIT(nc_pending_check_stats);

static void
hand_in(void *arg)
{
	NcCheckStats *stats = arg;

	if (stats->checks == 0)
		return;
	nc_slot_count_checks(&stats->slot, stats->checks, stats->maybes);
	stats->checks = stats->maybes = 0;
	dlist_delete(&stats->in_pending);
}

/* Adds all of this backend's counts to their slots. */
void
nc_check_stats_flush(void)
{
	while (!dlist_is_empty(&nc_pending_check_stats))
		hand_in(dlist_head_element(NcCheckStats, in_pending,
								   &nc_pending_check_stats));
}

static void
flush_at_exit(int code, Datum arg)
{
	nc_check_stats_flush();
}

/* Sets up counts that live in the current memory context. */
void
nc_check_stats_init(NcCheckStats *stats, NcSourceId source)
{
	static bool exit_callback_set = false;

	if (!exit_callback_set)
		on_shmem_exit(flush_at_exit, 0);
	exit_callback_set = true;

	*stats = (NcCheckStats){.slot.source = source,
							.on_free = {.func = hand_in, .arg = stats}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &stats->on_free);
}
