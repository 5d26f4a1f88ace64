/*
 * fair_share.h
 *		Who gives way when memory or slots run short.
 */
#ifndef NC_FAIR_SHARE_H
#define NC_FAIR_SHARE_H

#include "shmem/slot.h"

extern uint64 nc_needed_bytes(const NcGeneration *generation, uint64 names);
extern uint64 nc_make_room(NcOwner owner, uint64 needed);
extern uint64 nc_take_from_rival(NcOwner owner, uint64 needed, uint64 owed);
extern bool nc_choose_slot_to_take(NcOwner owner, bool has_rows,
								   NcSourceId *loser);

/* The capacity that leaves a table some room to grow. */
static inline uint64
nc_capacity_for(uint64 names)
{
	return names + names / 4;
}

#endif
