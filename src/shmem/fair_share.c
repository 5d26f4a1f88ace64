/*
 * fair_share.c
 *		Choosing which sources to evict when memory, slots or workers run short.
 *
 * Any table owner can ask for any capacity and rate, and for any number of
 * sources.  Requests are granted while there is room.  When another source
 * needs memory for its rows, we first take back capacity that no rows need, and
 * then evict sources of a role that uses more than the role in need.  An
 * evicted source is rebuilt at its next use, in the memory that is left.  It
 * cannot evict in return, since its owner still uses more.
 */
#include "postgres.h"

#include "shmem/shmem.h"

/*
 * Finding the role that has more than its share of a resource.
 *
 * These functions neither allocate nor raise an error, so they may run under
 * the lock.
 */

/* Returns the number of leading roles that two owners have in common. */
int
nc_owners_common_levels(NcOwner a, NcOwner b)
{
	int level = 0;

	while (level < NC_OWNER_LEVELS && a.roles[level] == b.roles[level])
		level++;
	return level;
}

/* qsort comparator: by each of the owner's roles in turn, then by "order". */
static int
compare_shares(const void *first, const void *second)
{
	const NcShare *a = first;
	const NcShare *b = second;
	int level = nc_owners_common_levels(a->owner, b->owner);

	if (level < NC_OWNER_LEVELS)
		return a->owner.roles[level] > b->owner.roles[level] ? 1 : -1;
	return (a->order > b->order) - (a->order < b->order);
}

/*
 * Splits a sorted group by the role at group.level, sets *part to the subgroup
 * with the largest total amount, and returns that total.  If "role" is valid,
 * only that role's subgroup is considered, and *part is empty if it has none.
 */
static uint64
largest_part(NcShareGroup group, Oid role, NcShareGroup *part)
{
	uint64 most = 0;
	uint64 sum = 0;

	*part = (NcShareGroup){group.shares, 0, group.level + 1};
	for (int i = 0, first = 0; i < group.count; i++)
	{
		Oid current = group.shares[i].owner.roles[group.level];

		if (current != group.shares[first].owner.roles[group.level])
		{
			first = i;
			sum = 0;
		}
		sum += group.shares[i].amount;
		if (sum >= most && (!OidIsValid(role) || current == role))
		{
			most = sum;
			part->shares = &group.shares[first];
			part->count = i - first + 1;
		}
	}
	return most;
}

/*
 * Finds the rival: the role whose use most exceeds that of "wanting".  Only
 * roles with the same administrator are compared with each other.  Returns the
 * difference and sets *rival to that role's shares, or returns 0 if no role
 * uses more.  Sorts the array.
 */
uint64
nc_shares_find_rival(NcShare *shares, int count, NcOwner wanting,
					 NcShareGroup *rival)
{
	NcShareGroup own = {shares, count, 0};
	uint64 lead = 0;

	qsort(shares, count, sizeof(NcShare), compare_shares);
	*rival = own;
	while (own.level < NC_OWNER_LEVELS)
	{
		NcShareGroup largest;
		uint64 most = largest_part(own, InvalidOid, &largest);
		uint64 ahead = most - largest_part(own, wanting.roles[own.level], &own);

		if (ahead > lead)
		{
			lead = ahead;
			*rival = largest;
		}
	}
	return lead;
}

/* Narrows a group to one owner's shares, taking the largest at each level. */
NcShareGroup
nc_shares_largest_owner(NcShareGroup group)
{
	while (group.level < NC_OWNER_LEVELS)
		largest_part(group, InvalidOid, &group);
	return group;
}

/*
 * Evicting filters and slots.
 */

/*
 * Returns how much of a generation's memory this many names need at its rate,
 * with room to grow.
 */
uint64
nc_needed_bytes(const NcGeneration *generation, uint64 names)
{
	double bytes = generation->bytes_per_name * (double) nc_capacity_for(names);

	return nc_whole_pages(
		Min((uint64) bytes + 1, nc_generation_bytes(generation)));
}

/* Returns the memory that a generation has beyond what its names need. */
static uint64
spare_bytes(const NcGeneration *generation, uint64 names)
{
	if (generation->id == 0)
		return 0;
	return nc_whole_pages(nc_generation_bytes(generation)) -
		   nc_needed_bytes(generation, names);
}

/*
 * Drops the generation with the most spare memory, and returns the bytes that
 * its source will need for a rebuild.  Returns 0 if no generation has spare
 * memory.  Needs the exclusive lock.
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
 * Returns the largest allocation that leaves "owed" bytes free for the rebuilds
 * of evicted sources.  Needs the lock.
 */
static uint64
room_beyond(uint64 owed)
{
	return Min(nc_shmem_largest_free(),
			   nc_shmem->free_bytes - Min(owed, nc_shmem->free_bytes));
}

/* Frees a source's generations and ring, and returns room_beyond(owed). */
static uint64
evict(NcSourceId source, uint64 owed)
{
	NcSlot *slot;
	uint64 room;

	CHECK_FOR_INTERRUPTS();
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find(&(NcSlotRef){source});
	if (slot != NULL)
		nc_slot_drop_all(slot);
	room = room_beyond(owed);
	LWLockRelease(nc_shmem->lock);
	return room;
}

/*
 * Evicts filters of the role whose use of memory most exceeds that of "owner",
 * but no more than would make the two equal.  Returns how many bytes the owner
 * may now allocate, or 0 if nothing was evicted.  "owed" bytes are to stay
 * free.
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
 * Returns how many bytes a build may allocate when its full size does not fit.
 * If fewer than "needed" are free, other sources are evicted first.
 */
uint64
nc_make_room(NcOwner owner, uint64 needed)
{
	uint64 owed = 0; /* what the evicted sources need for their rebuilds */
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

	/*
	 * Share any surplus with the evicted sources, or leave 1/16 for new ones.
	 */
	if (owed > 0 && room > needed)
		return room - TYPEALIGN_DOWN(FPM_PAGE_SIZE, (room - needed) / 2);
	return room - TYPEALIGN_DOWN(FPM_PAGE_SIZE, room / 16);
}

/*
 * Chooses a slot to evict when all are in use.  Returns false if none may be.
 *
 * A source with rows may always evict an empty one, and never the reverse.
 * Otherwise the role with the most slots loses its smallest, provided it has at
 * least two more than "owner"; with less, the two would evict each other in
 * turn.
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
