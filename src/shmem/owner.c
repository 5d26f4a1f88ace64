/*
 * owner.c
 *		Finding the role that has more than its share of a resource.
 *
 * Memory, slots and workers are all divided this way.  Nothing here allocates
 * or raises an error, so it may run under the lock on shared memory.
 */
#include "postgres.h"

#include "shmem/shmem.h"

/* Returns the number of leading roles that two owners have in common. */
int
nc_owners_common_levels(NcOwner a, NcOwner b)
{
	int level = 0;

	while (level < NC_OWNER_LEVELS && a.roles[level] == b.roles[level])
		level++;
	return level;
}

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
 * Splits a group by the role at its next level, sets *part to the part that has
 * the most, and returns that amount.  If "role" is valid, only the part of that
 * role is considered.  *part is empty if there is no such part.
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
 * Sorts the shares, and finds the role that is furthest ahead of the one that
 * wants more, comparing only roles that have the same administrator.  Returns
 * the difference and sets *rival, or returns 0 if no role is ahead.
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

/* Narrows a group to one owner's shares, by the largest part at each level. */
NcShareGroup
nc_shares_largest_owner(NcShareGroup group)
{
	while (group.level < NC_OWNER_LEVELS)
		largest_part(group, InvalidOid, &group);
	return group;
}
