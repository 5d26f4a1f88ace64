/*
 * check_stats.h
 *		Counting checks without writing to shared memory for each.
 */
#ifndef NC_CHECK_STATS_H
#define NC_CHECK_STATS_H

#include "shmem/memory.h"

/* It outlives the cache's epochs. */
typedef struct NcCheckStats
{
	NcSlotRef handle;
	uint64 epoch; /* the last in which a source took it up */
	uint64 checks;
	uint64 maybes;
	struct NcCheckStats *next_pending; /* it is on the list while checks > 0 */

	/* As the last check found them. */
	bool trusted;
	double row_estimate;
} NcCheckStats;

extern void nc_check_stats_install_hooks(void);
extern NcCheckStats *nc_check_stats_get(NcSourceId source);
extern void nc_check_stats_enlist(NcCheckStats *usage);
extern void nc_check_stats_flush(void);

static inline void
nc_check_stats_count(NcCheckStats *usage, uint64 checks, uint64 maybes)
{
	if (unlikely(usage->checks == 0) && checks > 0)
		nc_check_stats_enlist(usage);
	usage->checks += checks;
	usage->maybes += maybes;
}

#endif
