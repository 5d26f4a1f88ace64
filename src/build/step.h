/*
 * step.h
 *		One short piece of work on a source's table, in nobody's way.
 */
#ifndef NC_STEP_H
#define NC_STEP_H

#include "storage/lock.h"

#include "build/page_reader.h"
#include "shmem/next_generation.h"
#include "watch/source.h"

/* A scan of a source.  It has no pointers, so helpers can be given a copy. */
typedef struct NcScan
{
	NcBuildRef build; /* its id is 0 unless the scan fills a generation */

	/* The source as it was at the start.  If it changes, the scan is void. */
	uint64 signature;
	uint64 stamp;
	NcSizing defined;

	int range_lock; /* the leader's namecheck.debug_range_lock */
} NcScan;

typedef NcBuildResult (*NcStep)(void *arg);

extern int nc_debug_range_lock;

extern NcScan nc_scan_of(NcSource *source);
extern void nc_steps_run_in_background(void);
extern NcBuildResult nc_step_run(NcStep step, void *arg);
extern void nc_step_wait_for_lock(void);

/* For use inside a step. */
extern NcSource *nc_step_source(const NcScan *scan);
extern NcBuildResult nc_step_open(const NcScan *scan, Oid table,
								  NcPageReader **reader);
extern void nc_step_close(NcPageReader *reader);
extern NcBuildResult nc_step_debug_pause(const NcScan *scan, bool inside_page);

#endif
