/*
 * check_stats.h
 *		Counting checks without writing to shared memory for each.
 */
#ifndef NC_CHECK_STATS_H
#define NC_CHECK_STATS_H

#include "lib/ilist.h"

#include "shmem/slot.h"

/* One source's counts that this backend has yet to hand in. */
typedef struct NcCheckStats
{
	uint64 checks;
	uint64 maybes;
	dlist_node in_pending; /* it is on that list while checks > 0 */
	NcSlotRef slot;
	MemoryContextCallback on_free; /* hands them in when the source goes */

	/* As the last check found them, to tell when a rebuild is due. */
	bool trusted;
	double row_estimate;
} NcCheckStats;

extern dlist_head nc_pending_check_stats;

extern void nc_check_stats_init(NcCheckStats *stats, NcSourceId source);
extern void nc_check_stats_flush(void);

static inline void
nc_check_stats_count(NcCheckStats *stats, uint64 checks, uint64 maybes)
{
	if (unlikely(stats->checks == 0) && checks > 0)
		dlist_push_head(&nc_pending_check_stats, &stats->in_pending);
	stats->checks += checks;
	stats->maybes += maybes;
}

#endif
