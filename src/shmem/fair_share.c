/*
 * fair_share.c
 *		Who gives way when memory or slots run short.
 *
 * Any table's owner can ask for any capacity and rate, and for any number of
 * sources.  That is granted while there is room, and taken back when another
 * source has rows to hold: first the capacity that no rows need, and then from
 * a role that has more than the one in need.  The source that loses is rebuilt
 * at its next use, in what is left.  It takes nothing back, since its owner is
 * still the one that has more.
 */
#include "postgres.h"

#include "shmem/shmem.h"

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

/* The most that can be allocated while "owed" bytes stay free.  Needs the lock.
 */
static uint64
room_beyond(uint64 owed)
{
	return Min(nc_shmem_largest_free(),
			   nc_shmem->free_bytes - Min(owed, nc_shmem->free_bytes));
}

/* Frees a source's generations and ring, and returns the room that there is. */
static uint64
evict(NcSourceId source, uint64 owed)
{
	NcSlot *slot;
	uint64 room;

	CHECK_FOR_INTERRUPTS();
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find(&(NcSlotRef){source});
	if (slot != NULL)
	{
		nc_slot_drop_live(slot);
		nc_slot_drop_build(slot);
		nc_slot_drop_ring(slot);
	}
	room = room_beyond(owed);
	LWLockRelease(nc_shmem->lock);
	return room;
}

/*
 * Takes memory from the role that is furthest ahead of "owner", but no more
 * than would make the two even.  Returns how many bytes the owner may now
 * allocate, or 0 if nothing was taken.  "owed" bytes are to stay free.
 *
 * Filters are evicted in address order, so that their pages form one run.
 */
uint64
nc_take_from_rival(NcOwner owner, uint64 needed, uint64 owed)
{
	int count;
	NcSlotSummary *slots = nc_slots_list(&count);
	NcShare *shares = palloc(count * sizeof(NcShare));
	NcShareGroup rival;
	uint64 granted;
	uint64 room;
	int used = 0;

	for (int i = 0; i < count; i++)
	{
		if (slots[i].bytes > 0)
			shares[used++] = (NcShare){slots[i].owner, i, slots[i].bytes,
									   (uintptr_t) slots[i].pages};
	}
	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	room = room_beyond(owed);
	LWLockRelease(nc_shmem->lock);

	granted = (nc_shares_find_rival(shares, used, owner, &rival) + room) / 2;
	granted = Min(needed, granted - granted % FPM_PAGE_SIZE);

	/* A small gain is not worth the rival's rebuild. */
	if (granted <= room + room / 8)
		granted = 0;

	for (int left = rival.count; left > 0 && room < granted;)
	{
		NcShareGroup loser = nc_shares_largest_owner(rival);

		for (int i = 0; i < loser.count && room < granted; i++, left--)
		{
			room = evict(slots[loser.shares[i].item].source, owed);
			loser.shares[i].amount = 0;
		}
	}
	pfree(shares);
	pfree(slots);
	return Min(room, granted);
}

/*
 * Returns how many bytes a build may take when its full size does not fit.  If
 * less is free than it needs, other sources lose some.
 */
uint64
nc_make_room(NcOwner owner, uint64 needed)
{
	uint64 owed = 0; /* what the losers need to come back */
	uint64 owed_to_last;
	uint64 taken;
	uint64 room;

	do
	{
		CHECK_FOR_INTERRUPTS();
		LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
		room = room_beyond(owed);
		owed_to_last = room < needed ? drop_most_spare() : 0;
		LWLockRelease(nc_shmem->lock);
		owed += owed_to_last;
	} while (owed_to_last > 0);

	if (room < needed && (taken = nc_take_from_rival(owner, needed, owed)) > 0)
		return taken;

	/* Split what is over with the losers, or leave a little for latecomers. */
	if (owed > 0 && room > needed)
		return room - TYPEALIGN_DOWN(FPM_PAGE_SIZE, (room - needed) / 2);
	return room - TYPEALIGN_DOWN(FPM_PAGE_SIZE, room / 16);
}

/*
 * Chooses whose slot a source may take when all are in use; false if nobody's.
 * One with rows goes before an empty one.  Among equals, the owner with the
 * most slots gives up its smallest, unless that would merely swap the two
 * owners' places.
 */
bool
nc_choose_slot_to_take(NcOwner owner, bool has_rows, NcSourceId *loser)
{
	int count;
	NcSlotSummary *slots = nc_slots_list(&count);
	NcShare *shares = palloc(count * sizeof(NcShare));
	bool all_have_rows = true;
	NcShareGroup rival;
	bool found;
	int used = 0;

	for (int i = 0; i < count; i++)
		all_have_rows &= slots[i].has_rows;
	for (int i = 0; i < count; i++)
	{
		if (slots[i].has_rows == all_have_rows)
			shares[used++] = (NcShare){slots[i].owner, i, 1, slots[i].names};
	}

	found = nc_shares_find_rival(shares, used, owner, &rival) >= 2;
	if (has_rows != all_have_rows)
	{
		found = has_rows;
		rival = (NcShareGroup){shares, used};
	}
	if (found)
		*loser = slots[nc_shares_largest_owner(rival).shares[0].item].source;
	pfree(shares);
	pfree(slots);
	return found;
}
