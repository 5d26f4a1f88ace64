/*
 * fair_share.c
 *		Who gives way when memory or slots run short.
 *
 * Any table's owner can ask for any capacity, and for any number of sources.
 * That is granted while there is room, and taken back when another source has
 * rows to hold.  The source that loses is rebuilt at its next use, in what is
 * left.  It takes nothing back, since only need is a reason to take.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/fair_share.h"

/* The memory that so many names need, at a generation's rate. */
uint64
nc_needed_bytes(const NcGeneration *generation, uint64 names)
{
	double bytes = generation->bytes_per_name * (double) nc_capacity_for(names);

	return nc_whole_pages(
		Min((uint64) bytes + 1, nc_generation_bytes(generation)));
}

/* The memory that a generation has beyond the need of its names. */
static uint64
spare_bytes(const NcGeneration *generation, uint64 names)
{
	if (generation->id == 0)
		return 0;
	return nc_whole_pages(nc_generation_bytes(generation)) -
		   nc_needed_bytes(generation, names);
}

/*
 * Drops the generation that has the most to spare, and returns what its source
 * will need to come back.  Returns 0 if none has any to spare.
 */
static uint64
drop_most_spare(void)
{
	NcSlot *loser = NULL;
	bool drop_live = false;
	uint64 most = 0;
	uint64 bytes;
	HASH_SEQ_STATUS scan;
	NcSlot *slot;

	hash_seq_init(&scan, nc_slots);
	while ((slot = hash_seq_search(&scan)) != NULL)
	{
		uint64 live = spare_bytes(&slot->live, nc_slot_live_names(slot));
		uint64 next = spare_bytes(&slot->next, slot->next.expected_names);

		if (Max(live, next) > most)
		{
			most = Max(live, next);
			loser = slot;
			drop_live = live > next;
		}
	}
	if (loser == NULL)
		return 0;

	bytes = nc_generation_bytes(drop_live ? &loser->live : &loser->next);
	if (drop_live)
	{
		nc_slot_drop_live(loser);
		nc_slot_drop_ring(loser);
	}
	else
		nc_slot_drop_build(loser);
	return nc_whole_pages(bytes) - most;
}

/*
 * Returns how many bytes a build may take when its full size does not fit.  If
 * less is free than it needs, others lose what they have to spare.
 */
uint64
nc_make_room(uint64 needed)
{
	uint64 owed = 0; /* what the losers need to come back */
	uint64 owed_to_last;
	uint64 room;

	do
	{
		CHECK_FOR_INTERRUPTS();
		LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
		room = Min(nc_shmem_largest_free(),
				   nc_shmem->free_bytes - Min(owed, nc_shmem->free_bytes));
		owed_to_last = room < needed ? drop_most_spare() : 0;
		LWLockRelease(nc_shmem->lock);
		owed += owed_to_last;
	} while (owed_to_last > 0);

	/* Split what is over with the losers, or leave a little for latecomers. */
	if (owed > 0 && room > needed)
		return room - TYPEALIGN_DOWN(FPM_PAGE_SIZE, (room - needed) / 2);
	return room - TYPEALIGN_DOWN(FPM_PAGE_SIZE, room / 16);
}

/* Empty sources first, then by owner, and an owner's smallest first. */
static int
compare_slots(const void *first, const void *second)
{
	const NcSlotSummary *a = first;
	const NcSlotSummary *b = second;

	if (a->has_rows != b->has_rows)
		return a->has_rows ? 1 : -1;
	if (a->owner != b->owner)
		return a->owner > b->owner ? 1 : -1;
	return (a->names > b->names) - (a->names < b->names);
}

/*
 * Chooses whose slot a source may take when all are in use; false if nobody's.
 * One with rows goes before an empty one.  Among equals, the owner with the
 * most slots gives one up, unless that would merely swap the two owners'
 * places.
 */
bool
nc_choose_slot_to_take(Oid owner, bool has_rows, NcSourceId *loser)
{
	int count;
	NcSlotSummary *slots = nc_slots_list(&count);
	bool all_have_rows;
	int most = 0;
	int own = 0;

	qsort(slots, count, sizeof(NcSlotSummary), compare_slots);
	all_have_rows = count > 0 && slots[0].has_rows;
	for (int i = 0, first = 0; i < count && slots[i].has_rows == all_have_rows;
		 i++)
	{
		if (slots[i].owner != slots[first].owner)
			first = i;
		own += slots[i].owner == owner;
		if (i - first + 1 > most)
		{
			most = i - first + 1;
			*loser = slots[first].source;
		}
	}
	pfree(slots);

	if (has_rows != all_have_rows)
		return has_rows && most > 0;
	return most >= own + 2;
}
