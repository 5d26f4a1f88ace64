/*
 * next_generation.h
 *		The life of a next generation, from empty to live.
 *
 * A builder holds a ticket.  It can lose the build at any moment, to another
 * builder or to a writer with another key; from then on every call with that
 * ticket does nothing and returns false.
 */
#ifndef NC_NEXT_GENERATION_H
#define NC_NEXT_GENERATION_H

#include "shmem/memory.h"

typedef struct NcBuildRef
{
	NcSlotRef handle;
	uint64 id;
} NcBuildRef;

typedef enum NcBuilder
{
	NC_BUILDER_WORKER, /* gives way to any build */
	NC_BUILDER_MANUAL, /* takes over from a worker */
	NC_BUILDER_FORCED  /* takes over from anyone */
} NcBuilder;

typedef enum NcBuildResult
{
	NC_BUILD_OK,
	NC_BUILD_BUSY,	 /* somebody else is building */
	NC_BUILD_LOCKED, /* DDL holds the table */
	NC_BUILD_LOST,	 /* the ticket or the plan is out of date */
	NC_BUILD_NO_SLOT,
	NC_BUILD_NO_MEMORY
} NcBuildResult;

extern NcBuildResult nc_build_begin(NcBuildRef *ticket, NcBuilder builder);
extern NcBuildResult nc_build_publish(NcBuildRef *ticket, NcGeneration plan,
									  uint64 total_blocks);
extern bool nc_build_holds(NcBuildRef *ticket);
extern bool nc_build_add(NcBuildRef *ticket, const uint64 *hashes, int count);
extern bool nc_build_finish(NcBuildRef *ticket, const NcHistory *history,
							uint64 *scanned_names);
extern void nc_build_abandon(NcBuildRef *ticket);
extern void nc_build_note_failure(NcSlotRef *handle, uint64 failed_for,
								  const char *message, bool out_of_memory);
extern uint64 nc_overfull_at(uint64 capacity, double rate);

/* From a second to about four minutes. */
static inline int
nc_back_off_ms(int earlier_setbacks)
{
	return 1000 << Min(earlier_setbacks, 8);
}

/* For the files of shared/: takes the lock, and keeps it only on success. */
extern NcSlot *nc_build_lock(NcBuildRef *ticket, LWLockMode mode);

#endif
