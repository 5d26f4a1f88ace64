/*
 * hash_rows.h
 *		Hashing a step's worth of a table's rows, within time and memory.
 */
#ifndef NC_HASH_ROWS_H
#define NC_HASH_ROWS_H

#include "build/step.h"

/* How far a range has been read. */
typedef struct NcCursor
{
	NcRange left;		 /* the blocks still to read */
	OffsetNumber offset; /* the rows before this one on the first are done */
	uint64 names;		 /* found so far */
} NcCursor;

/* The names found on one page. */
typedef struct NcPageHashes
{
	BlockNumber block;
	int count;
	uint64 hashes[MaxHeapTuplesPerPage];
	NcRowId rows[MaxHeapTuplesPerPage];
} NcPageHashes;

/* Takes a page's hashes.  Returns false if the scan has become pointless. */
typedef bool (*NcTakeHashes)(const NcPageHashes *page, void *arg);

extern NcBuildResult nc_hash_rows(const NcScan *scan, NcCursor *cursor,
								  NcTakeHashes take, void *arg);
extern NcBuildResult nc_estimate_names(const NcScan *scan, Oid table,
									   BlockNumber sample_blocks, uint64 *names,
									   BlockNumber *blocks);

static inline NcCursor
nc_cursor_at(NcRange range)
{
	return (NcCursor){range, FirstOffsetNumber};
}

static inline bool
nc_cursor_is_done(const NcCursor *cursor)
{
	return cursor->left.start >= cursor->left.end;
}

#endif
