/*
 * check_stats.c
 *		Counting the names that a source's filter is asked about.
 */
#include "postgres.h"

#include "watch/watch.h"

static void
hand_in(NcPendingCounts *pending)
{
	NcCheckStats *stats = nc_check_stats_of(pending);

	nc_slot_count_checks(&stats->slot, stats->checks, stats->maybes);
	stats->checks = stats->maybes = 0;
}

/* Returns the struct around these counts, or NULL if they are no source's. */
NcCheckStats *
nc_check_stats_of(NcPendingCounts *pending)
{
	if (pending->hand_in != hand_in)
		return NULL;
	return dlist_container(NcCheckStats, pending.in_list, &pending->in_list);
}

/* Sets up counts that live in the current memory context. */
void
nc_check_stats_init(NcCheckStats *stats, NcSourceId source)
{
	*stats = (NcCheckStats){.slot.source = source};
	nc_pending_counts_init(&stats->pending, hand_in);
}
