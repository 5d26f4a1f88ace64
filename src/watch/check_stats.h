/*
 * check_stats.h
 *		Counting the names that a source's filter is asked about.
 */
#ifndef NC_CHECK_STATS_H
#define NC_CHECK_STATS_H

#include "shmem/slot.h"
#include "watch/pending_counts.h"

/* One source's counts that this backend has yet to hand in. */
typedef struct NcCheckStats
{
	uint64 checks;
	uint64 maybes;
	NcPendingCounts pending;
	NcSlotRef slot;

	/* As the last check found them, to tell when a rebuild is due. */
	bool trusted;
	double row_estimate;
} NcCheckStats;

extern void nc_check_stats_init(NcCheckStats *stats, NcSourceId source);
extern NcCheckStats *nc_check_stats_of(NcPendingCounts *pending);

static inline void
nc_check_stats_count(NcCheckStats *stats, uint64 checks, uint64 maybes)
{
	nc_pending_counts_mark(&stats->pending);
	stats->checks += checks;
	stats->maybes += maybes;
}

#endif
