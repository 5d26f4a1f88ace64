/*
 * step.h
 *		Reading a source's tables in short steps, in nobody's way.
 */
#ifndef NC_STEP_H
#define NC_STEP_H

#include "shmem/next_generation.h"
#include "build/page_reader.h"
#include "watch/source.h"

/* One step's share of a table: 2MB, a millisecond or two. */
#define NC_RANGE_BLOCKS 256

/* The source as a job found it.  It has no pointers, so it can be passed on. */
typedef struct NcJobTerms
{
	NcBuildRef ticket; /* its id is 0 unless the job is building */
	uint64 signature;
	uint64 stamp;
	NcSizing defined;
	int range_lock; /* the leader's namecheck.debug_range_lock */
} NcJobTerms;

typedef struct NcJob
{
	NcJobTerms terms;
	bool background; /* each step is a transaction of its own */
	BufferAccessStrategy strategy;
} NcJob;

typedef NcBuildResult (*NcTask)(NcJob *job, void *arg);
typedef NcBuildResult (*NcStep)(NcJob *job, NcSource *source,
								NcPageReader *reader, void *arg);

extern int nc_debug_range_lock;

extern NcJobTerms nc_job_terms(NcSource *source);
extern NcBuildResult nc_job_task(NcJob *job, NcTask task, void *arg);
extern NcBuildResult nc_job_step(NcJob *job, Oid table, NcStep step, void *arg);
extern NcBuildResult nc_job_check(NcJob *job);
extern NcBuildResult nc_job_table_size(NcJob *job, Oid table,
									   BlockNumber *blocks);
extern NcBuildResult nc_job_debug_pause(NcJob *job);
extern void nc_job_nap(int milliseconds);

#endif
