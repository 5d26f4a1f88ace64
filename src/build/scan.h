/*
 * scan.h
 *		Filling an empty generation from the heap, with helpers if it is large.
 */
#ifndef NC_SCAN_H
#define NC_SCAN_H

#include "build/hash_rows.h"

/* One process's part in a scan. */
typedef struct NcScanner
{
	NcScan scan;
	int number;		/* NC_LEADER, or a helper's */
	bool has_range; /* it has claimed one, which "cursor" is in */
	bool may_pause; /* it is at the start of one; see nc_step_debug_pause() */
	NcCursor cursor;

	/* For the leader alone. */
	List *tables;	/* OIDs of those that hold rows */
	int next_table; /* the first that has not been offered */
	int waited_ms;	/* for helpers, at the end */
} NcScanner;

extern void nc_scan_launch_helpers(const NcScan *scan, uint64 blocks);
extern NcBuildResult nc_scan_lead(NcScanner *leader);
extern void nc_scan_help(NcScanner *helper);

#endif
