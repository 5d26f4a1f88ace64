/*
 * generation.h
 *		Reading and adding to a source's generations.
 *
 * The functions that are not inline do nothing, or find nothing, when the
 * library is not preloaded.
 */
#ifndef NC_GENERATION_H
#define NC_GENERATION_H

#include "shmem/slot.h"

/* The key signature of a writer that cannot hash.  No generation has it. */
#define NC_NO_SIGNATURE UINT64CONST(0)

/* What brought some hashes about. */
typedef enum NcWrite
{
	NC_INSERTED, /* new rows */
	NC_CHANGED,	 /* new versions, whose key may be new */
	NC_MOVED,	 /* new versions with the key of the old, which mirrors have */
	NC_TAGGED /* rows of our own tables: each hash follows its nc_ring_tag() */
} NcWrite;

/* A backend's copy of a live generation.  The bits themselves are shared. */
typedef struct NcGenerationCopy
{
	uint64 version; /* the copy is good while shared memory has this one */
	NcGeneration generation;
} NcGenerationCopy;

/* A slot at one moment; all zero if the source has none.  See NcSlot. */
typedef struct NcSlotCopy
{
	bool has_slot;
	NcOwner owner;
	NcGeneration live;
	uint64 names; /* in "live" */
	uint64 checks;
	uint64 maybes;
	uint64 build_id; /* 0 if nobody builds */
	uint64 done_blocks;
	uint64 total_blocks;
	int discards;
	TimestampTz discarded_at;
	NcHistory history;
} NcSlotCopy;

extern void nc_generation_fetch(NcSlotRef *ref, NcGenerationCopy *copy);
extern void nc_slot_fetch(NcSlotRef *ref, NcSlotCopy *copy);
extern void nc_slot_count_checks(NcSlotRef *ref, uint64 checks, uint64 maybes);
extern bool nc_slot_add_hashes(NcSlotRef *ref, uint64 signature,
							   const uint64 *hashes, int count, NcWrite write);
extern void nc_generation_copy_bits(const NcGeneration *generation,
									uint64 start, uint64 length, char *bits);
extern void nc_generations_discard_all(void);

/* Needs the lock.  Returns how many of the hashes were new. */
extern uint64 nc_generation_add(const NcGeneration *generation,
								const uint64 *hashes, int count);

/* Were all reads through this copy so far reads of a live generation? */
static inline bool
nc_generation_is_current(const NcGenerationCopy *copy)
{
	pg_read_barrier();
	return pg_atomic_read_u64(&nc_shmem->version) == copy->version;
}

/* The answer counts only if nc_generation_is_current() is true afterwards. */
static inline bool
nc_generation_contains(const NcGenerationCopy *copy, uint64 hash)
{
	if (unlikely(copy->generation.counting))
		return nc_counting_contains(&copy->generation.filter, hash);
	return nc_filter_contains(&copy->generation.filter, hash);
}

#endif
