/*
 * fair_share.c
 *		Choosing which sources to evict when memory, slots or workers run short.
 *
 * Any table owner can ask for any capacity and rate, and for any number of
 * sources.  Requests are granted while there is room.  When a source needs
 * memory for its rows and none is free, we first drop generations that are
 * larger than their rows need.  Then we evict the sources of a role that uses
 * more memory than the source's owner, but grant the owner no more than would
 * make the two even.  An evicted source is rebuilt at its next use, in the
 * memory that is left.  It cannot evict in return, since its role has not
 * fallen behind once that memory is counted.
 */
#include "postgres.h"

#include "shmem/shmem.h"

/* Consecutive shares whose owners agree in their first "level" roles. */
typedef struct ShareGroup
{
	NcShare *shares;
	int count;
	int level;
} ShareGroup;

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
 * Splits a sorted group by the role at group.level.  Sets *part to the subgroup
 * with the largest total amount, and returns that total.  If "role" is valid,
 * only that role's subgroup is considered, and it may be empty.
 */
static uint64
largest_part(ShareGroup group, Oid role, ShareGroup *part)
{
	uint64 most = 0;
	uint64 sum = 0;

	*part = (ShareGroup){group.shares, 0, group.level + 1};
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
 * Finds the role whose total amount most exceeds that of "wanting", the owner
 * that needs the resource.  At each level, wanting's role is compared only with
 * the roles that have the same administrators.  Returns the excess (the
 * "lead"), or 0 if no role has more, and sets *user to the leading role's
 * shares.  Sorts the array.
 */
static uint64
find_largest_user(NcShare *shares, int count, NcOwner wanting, ShareGroup *user)
{
	ShareGroup own = {shares, count, 0};
	uint64 lead = 0;

	qsort(shares, count, sizeof(NcShare), compare_shares);
	*user = own;
	while (own.level < NC_OWNER_LEVELS)
	{
		ShareGroup largest;
		uint64 most = largest_part(own, InvalidOid, &largest);
		uint64 ahead = most - largest_part(own, wanting.roles[own.level], &own);

		if (ahead > lead)
		{
			lead = ahead;
			*user = largest;
		}
	}
	return lead;
}

/* Narrows a group to one owner, taking the largest subgroup at each level. */
static ShareGroup
largest_owner(ShareGroup group)
{
	while (group.level < NC_OWNER_LEVELS)
		largest_part(group, InvalidOid, &group);
	return group;
}

/*
 * Chooses the slot or the worker that "wanting" may take, or returns NULL.  The
 * role that loses it must have at least two more than "wanting".  With only one
 * more, the two roles would keep evicting each other.  The caller may hold the
 * lock.
 */
NcShare *
nc_shares_choose_loser(NcShare *shares, int count, NcOwner wanting)
{
	ShareGroup user;

	if (find_largest_user(shares, count, wanting, &user) < 2)
		return NULL;
	return largest_owner(user).shares;
}

/* Returns the memory that a generation takes up, or 0 if there is none. */
static uint64
allocated_bytes(const NcGeneration *generation)
{
	return generation->id != 0 ?
			   nc_whole_pages(nc_generation_bytes(generation)) :
			   0;
}

/*
 * Returns a palloc'd array with a share for each slot, in all databases.
 *
 * Without "of_memory", each amount is 1.  "order" is 0 for a source with no
 * rows, and is higher the more names the source has.
 *
 * With "of_memory", the amount is the slot's bytes, and slots with none are
 * left out.  "order" is the live filter's address, so that successive evictions
 * free adjacent pages.
 */
NcShare *
nc_shares_of_slots(bool of_memory, int *count)
{
	NcShare *shares = palloc(nc_max_sources * sizeof(NcShare));
	HASH_SEQ_STATUS scan;
	NcSlot *slot;

	*count = 0;
	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	hash_seq_init(&scan, nc_slots);
	while ((slot = hash_seq_search(&scan)) != NULL)
	{
		NcShare share = {slot->owner, slot->source, 1,
						 nc_slot_live_names(slot) + slot->had_rows};

		if (of_memory)
		{
			share.order = (uintptr_t) slot->live.filter.data;
			share.amount = allocated_bytes(&slot->live) +
						   allocated_bytes(&slot->next) +
						   slot->ring.size * sizeof(uint64);
		}
		if (share.amount > 0)
			shares[(*count)++] = share;
	}
	LWLockRelease(nc_shmem->lock);
	return shares;
}

/*
 * Chooses a slot to evict when all are in use.  Returns false if there is none.
 *
 * A source with rows always evicts an empty source if there is one, taking it
 * from the role with the most empty sources.  An empty source can evict only
 * another empty source.  Between two sources with rows, or two empty ones,
 * nc_shares_choose_loser() decides.
 */
bool
nc_choose_slot_to_take(NcOwner owner, bool has_rows, NcSourceId *loser)
{
	int count;
	NcShare *shares = nc_shares_of_slots(false, &count);
	NcShare *chosen;
	int empty = 0;

	/* Move any empty sources to the front, overwriting the other sources. */
	for (int i = 0; i < count; i++)
	{
		if (shares[i].order == 0)
			shares[empty++] = shares[i];
	}
	if (has_rows && empty > 0)
	{
		qsort(shares, empty, sizeof(NcShare), compare_shares);
		chosen = largest_owner((ShareGroup){shares, empty}).shares;
	}
	else
		chosen =
			nc_shares_choose_loser(shares, has_rows ? count : empty, owner);
	if (chosen != NULL)
		*loser = chosen->source;
	pfree(shares);
	return chosen != NULL;
}

/*
 * Returns the bytes that this many names need at a generation's target rate,
 * with room to grow, but no more than the generation has.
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
	return allocated_bytes(generation) - nc_needed_bytes(generation, names);
}

/*
 * Drops the generation with the most spare_bytes(), and returns the bytes that
 * its source will need for a rebuild.  Returns 0 if none has bytes to spare.
 */
static uint64
drop_most_spare(void)
{
	NcSlot *loser = NULL;
	bool drop_live = false;
	uint64 most = 0;
	uint64 bytes = 0;
	HASH_SEQ_STATUS scan;
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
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
			bytes = allocated_bytes(drop_live ? &slot->live : &slot->next);
		}
	}
	if (drop_live)
	{
		nc_slot_drop_live(loser);
		nc_slot_drop_ring(loser);
	}
	else if (loser != NULL)
		nc_slot_drop_build(loser);
	LWLockRelease(nc_shmem->lock);
	return bytes - most;
}

/* Frees a source's generations and ring, and zeroes its share's amount. */
static void
evict(NcShare *share)
{
	NcSlot *slot = nc_slot_lock(&(NcSlotRef){share->source}, LW_EXCLUSIVE);

	share->amount = 0;
	if (slot == NULL)
		return;
	nc_slot_drop_all(slot);
	LWLockRelease(nc_shmem->lock);
}

/*
 * Evicts filters of the role whose memory most exceeds that of "owner".  Stops
 * when "needed" bytes are free, or enough to make the two roles even.  Returns
 * how many bytes "owner" may now allocate, or 0 if nothing was evicted.
 * "reserved" bytes of the free memory are not counted as available.
 */
uint64
nc_take_from_largest_user(NcOwner owner, uint64 needed, uint64 reserved)
{
	int count;
	NcShare *shares = nc_shares_of_slots(true, &count);
	uint64 room = nc_shmem_room(reserved);
	ShareGroup user;
	uint64 even = (find_largest_user(shares, count, owner, &user) + room) / 2;
	uint64 granted = Min(needed, even - even % FPM_PAGE_SIZE);

	/* A small gain is not worth the other role's rebuild. */
	if (granted <= room + room / 8)
		granted = 0;

	for (int left = user.count; left > 0 && room < granted;)
	{
		ShareGroup loser = largest_owner(user);

		for (int i = 0; i < loser.count && room < granted; i++, left--)
		{
			CHECK_FOR_INTERRUPTS();
			evict(&loser.shares[i]);
			room = nc_shmem_room(reserved);
		}
	}
	pfree(shares);
	return Min(room, granted);
}

/*
 * Returns how many bytes a build may allocate when its full size does not fit.
 * If fewer than "needed" bytes are free, other sources are evicted first.
 */
uint64
nc_make_room(NcOwner owner, uint64 needed)
{
	uint64 reserved = 0; /* for rebuilding the generations that we drop */
	uint64 room;
	uint64 bytes;

	while ((room = nc_shmem_room(reserved)) < needed &&
		   (bytes = drop_most_spare()) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		reserved += bytes;
	}
	if (room < needed &&
		(bytes = nc_take_from_largest_user(owner, needed, reserved)) > 0)
		return bytes;

	/* Leave half of any surplus to the sources whose generations we dropped. */
	if (reserved > 0 && room > needed)
		return room - TYPEALIGN_DOWN(FPM_PAGE_SIZE, (room - needed) / 2);

	/* Otherwise leave a little for new sources. */
	return room - TYPEALIGN_DOWN(FPM_PAGE_SIZE, room / 16);
}
