/*
 * slot.h
 *		Finding, creating and freeing the slots of sources.
 */
#ifndef NC_SLOT_H
#define NC_SLOT_H

#include "shmem/memory.h"

/* A source's identity, with a hint that saves looking its slot up. */
typedef struct NcSlotRef
{
	NcSourceId source;
	NcSlot *slot; /* where it was last found, or NULL */
} NcSlotRef;

/* What is needed to choose among slots. */
typedef struct NcSlotSummary
{
	NcSourceId source;
	NcOwner owner;	   /* of the table */
	bool has_rows;	   /* as far as shared memory knows */
	uint64 names;	   /* in the live generation */
	uint64 bytes;	   /* of its generations and its ring */
	const void *pages; /* of the live generation, or NULL */
} NcSlotSummary;

extern NcSlotSummary *nc_slots_list(int *count);
extern bool nc_slots_are_full(void);
extern void nc_slot_free(NcSourceId source);
extern void nc_slots_free_database(Oid database);

/* These need the lock; all but the first need it exclusively. */
extern NcSlot *nc_slot_find(NcSlotRef *ref);
extern NcSlot *nc_slot_find_or_create(NcSlotRef *ref);
extern void nc_slot_drop_live(NcSlot *slot);
extern void nc_slot_drop_build(NcSlot *slot);
extern void nc_slot_drop_ring(NcSlot *slot);

/* The count is approximate, and may have gone a little below zero. */
static inline uint64
nc_slot_live_names(NcSlot *slot)
{
	return Max((int64) pg_atomic_read_u64(&slot->live_names), 0);
}

#endif
