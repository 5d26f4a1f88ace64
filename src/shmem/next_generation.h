/*
 * next_generation.h
 *		The life of a slot's next generation, from empty to live.
 *
 * A builder can lose its build at any moment: to another builder, to a writer
 * with another key, or to a source that needs the memory.  From then on every
 * call with its NcBuildRef does nothing and says so.
 */
#ifndef NC_NEXT_GENERATION_H
#define NC_NEXT_GENERATION_H

#include "shmem/slot.h"

/* Names one build of one source. */
typedef struct NcBuildRef
{
	NcSlotRef slot;
	uint64 id; /* of its generation; 0 until the build has begun */
} NcBuildRef;

typedef enum NcBuildResult
{
	NC_BUILD_OK,
	NC_BUILD_UNFINISHED, /* all is well, and there are more steps to take */
	NC_BUILD_LOCKED,	 /* the step needs a lock that someone else has */
	NC_BUILD_BUSY,		 /* somebody else is building */
	NC_BUILD_LOST,		 /* the build was dropped, or its source changed */
	NC_BUILD_NO_SLOT,
	NC_BUILD_NO_MEMORY
} NcBuildResult;

extern NcBuildResult nc_next_begin(NcBuildRef *build, NcOwner owner,
								   bool has_rows, bool take_over);
extern NcBuildResult nc_next_allocate(NcBuildRef *build, NcOwner owner,
									  NcGeneration plan, uint64 total_blocks);
extern bool nc_next_exists(NcBuildRef *build);
extern bool nc_next_add(NcBuildRef *build, const uint64 *hashes, int count);
extern bool nc_next_make_live(NcBuildRef *build, const NcHistory *history,
							  uint64 *scanned_names);
extern void nc_next_abandon(NcBuildRef *build);
extern void nc_slot_note_failure(NcSlotRef *ref, NcOwner owner,
								 uint64 failed_for, const char *message,
								 bool out_of_memory);
extern uint64 nc_overfull_at(uint64 capacity, double rate);

/* For the files of shmem/: takes the lock, and keeps it only on success. */
extern NcSlot *nc_next_lock(NcBuildRef *build, LWLockMode mode);

/* How long to wait after a setback: from a second to about four minutes. */
static inline int
nc_back_off_ms(int earlier_setbacks)
{
	return 1000 << Min(earlier_setbacks, 8);
}

#endif
