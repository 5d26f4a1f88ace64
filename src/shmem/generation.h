/*
 * generation.h
 *		Reading and adding to a source's generations.
 *
 * The functions that are not inline do nothing, or find nothing, when the
 * library is not preloaded.
 */
#ifndef NC_GENERATION_H
#define NC_GENERATION_H

#include "shmem/memory.h"

/* The signature of a writer that cannot hash.  No generation has it. */
#define NC_NO_SIGNATURE UINT64CONST(0)

/* A backend's copy of a live generation, good while the version stands. */
typedef struct NcGenerationCopy
{
	uint64 version;
	NcGeneration generation;
} NcGenerationCopy;

/* A slot at one moment; all zero if the source has none. */
typedef struct NcSlotCopy
{
	bool has_slot;
	NcGeneration live;
	uint64 names;
	uint64 checks;
	uint64 maybes;
	uint64 build_id; /* 0 if nobody builds */
	uint64 done_blocks;
	uint64 total_blocks;
	int discards;
	TimestampTz discarded_at;
	NcHistory history;
} NcSlotCopy;

extern void nc_generation_fetch(NcSlotRef *handle, NcGenerationCopy *view);
extern void nc_slot_fetch(NcSlotRef *handle, NcSlotCopy *report);
extern void nc_generation_count_checks(NcSlotRef *handle, uint64 checks,
									   uint64 maybes);
extern bool nc_slot_add_hashes(NcSlotRef *handle, uint64 signature,
							   const uint64 *hashes, int count, bool inserted);

/* Needs the arena's lock.  Returns how many of the hashes were new. */
extern uint64 nc_generation_add(const NcGeneration *generation,
								const uint64 *hashes, int count);

/* Were all the reads of the view's bits so far reads of a live generation? */
static inline bool
nc_generation_is_current(const NcGenerationCopy *view)
{
	pg_read_barrier();
	return pg_atomic_read_u64(&nc_shmem->version) == view->version;
}

/* The answer means nothing until nc_generation_is_current() has vouched for it.
 */
static inline bool
nc_generation_contains(const NcGenerationCopy *view, uint64 hash)
{
	if (unlikely(view->generation.counting))
		return nc_counting_contains(&view->generation.filter, hash);
	return nc_filter_contains(&view->generation.filter, hash);
}

#endif
