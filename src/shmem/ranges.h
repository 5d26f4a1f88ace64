/*
 * ranges.h
 *		Handing out the block ranges of a build's scan.
 */
#ifndef NC_RANGES_H
#define NC_RANGES_H

#include "shmem/next_generation.h"

#define NC_LEADER_LANE 0

extern void nc_ranges_offer(NcBuildRef *ticket, NcRange blocks);
extern bool nc_ranges_claim(NcBuildRef *ticket, int lane, BlockNumber length,
							NcRange *range);
extern void nc_ranges_complete(NcBuildRef *ticket, int lane, uint64 names);
extern bool nc_ranges_outstanding(NcBuildRef *ticket);
extern bool nc_ranges_take_back(NcBuildRef *ticket, NcRange *range);

#endif
