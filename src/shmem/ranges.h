/*
 * ranges.h
 *		Handing out the block ranges of a build's scan.
 */
#ifndef NC_RANGES_H
#define NC_RANGES_H

#include "shmem/next_generation.h"

/* The processes of a scan are numbered; helpers count from 1. */
#define NC_LEADER 0

extern void nc_ranges_offer(NcBuildRef *build, NcRange blocks);
extern bool nc_ranges_claim(NcBuildRef *build, int process, BlockNumber length,
							NcRange *range);
extern void nc_ranges_complete(NcBuildRef *build, int process, uint64 names);
extern bool nc_ranges_outstanding(NcBuildRef *build);
extern bool nc_ranges_take_back(NcBuildRef *build, NcRange *range);

#endif
