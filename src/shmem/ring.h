/*
 * ring.h
 *		The latest hashes of a source, which keep mirrors current.
 */
#ifndef NC_RING_H
#define NC_RING_H

#include "core_host.h"
#include "shmem/slot.h"

/* How far a mirror has followed one source.  It has no padding. */
typedef struct NcRingPlace
{
	uint64 ring;	   /* its id */
	uint64 position;   /* of the first hash that the mirror may lack */
	uint64 generation; /* whose bits the mirror began with */
	uint64 full_at;	   /* past this position, the mirror's copy is too full */
	uint64 seal;	   /* see nc_ring_seal() */
} NcRingPlace;

extern uint64 nc_ring_tag(NcName ns);
extern uint64 nc_ring_seal(const NcRingPlace *place);
extern bool nc_ring_join(NcSlotRef *ref, uint64 generation, bool tagged,
						 NcRingPlace *place);
extern void nc_ring_note_misses(NcSlotRef *ref);
extern int64 nc_ring_count_since(NcSlotRef *ref, uint64 signature,
								 const NcRingPlace *place);
extern bool nc_ring_copy(NcSlotRef *ref, const NcRingPlace *place, int64 count,
						 uint64 *hashes);

/* Needs the lock. */
extern void nc_ring_append(NcRing *ring, const uint64 *hashes, int count);

#endif
