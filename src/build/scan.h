/*
 * scan.h
 *		Filling a published generation from the heap.
 */
#ifndef NC_SCAN_H
#define NC_SCAN_H

#include "build/step.h"

extern NcBuildResult nc_scan_estimate(NcJob *job, List *tables, uint64 *names,
									  uint64 *blocks);
extern NcBuildResult nc_scan_lead(NcJob *job, List *tables, uint64 blocks);
extern void nc_scan_help(NcJob *job, int lane);

#endif
