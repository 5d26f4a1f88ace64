/*
 * taken.c
 *		The names that the database has called taken, in bounded memory.
 *
 * This is a hash table of 64-bit keys, whose buckets are cache lines with the
 * newest key first.  It doubles when a bucket is full, up to its limit.  From
 * then on a full bucket drops its oldest key.  A key that nobody has asked for
 * goes last, so that such keys cannot crowd out the others.
 *
 * A poll may report that a name has changed while the database's "taken" for it
 * is still on its way.  A ticket counts the changes before the check was sent,
 * so that such a reply can be recognized.
 */
#include <stdlib.h>

#include "core/client/local.h"

#define BUCKET_KEYS 8
#define BUCKET_BYTES (BUCKET_KEYS * sizeof(uint64_t))
#define FIRST_BUCKETS 64
#define FREE_SLOT 0

/* Prepares a set of zeros.  One that is allowed no bucket stays empty. */
void
nc_taken_limit(NcTakenSet *set, int bytes)
{
	for (int64_t buckets = 1; buckets * (int) BUCKET_BYTES <= bytes;
		 buckets *= 2)
		set->max_buckets = (uint32_t) buckets;
}

static uint64_t *
bucket_of(const NcTakenSet *set, uint64_t key)
{
	return &set->slots[(size_t) (key & (set->nbuckets - 1)) * BUCKET_KEYS];
}

/* Returns the slot that has a key, or NULL. */
static uint64_t *
find_slot(const NcTakenSet *set, uint64_t key)
{
	for (int i = 0; i < BUCKET_KEYS && set->count > 0 && key != FREE_SLOT; i++)
	{
		if (bucket_of(set, key)[i] == key)
			return &bucket_of(set, key)[i];
	}
	return NULL;
}

bool
nc_taken_has(const NcTakenSet *set, uint64_t key)
{
	return find_slot(set, key) != NULL;
}

static void
insert(NcTakenSet *set, uint64_t key, bool goes_first)
{
	uint64_t *slot = bucket_of(set, key);
	uint64_t *last = slot + BUCKET_KEYS - 1;

	set->count += *last == FREE_SLOT;
	while (!goes_first && slot < last && *slot != FREE_SLOT)
		slot++;
	memmove(slot + 1, slot, (last - slot) * sizeof(uint64_t));
	*slot = key;
}

static void
grow(NcTakenSet *set)
{
	NcTakenSet old = *set;
	uint32_t nbuckets =
		NC_MIN(NC_MAX(2 * old.nbuckets, FIRST_BUCKETS), old.max_buckets);

	set->slots = nc_alloc_lasting((uint64_t) nbuckets * BUCKET_BYTES);
	set->nbuckets = nbuckets;
	set->count = 0;
	for (size_t i = (size_t) old.nbuckets * BUCKET_KEYS; i-- > 0;)
	{
		if (old.slots[i] != FREE_SLOT)
			insert(set, old.slots[i], true);
	}
	free(old.slots);
}

int
nc_taken_ticket(const NcTakenSet *set)
{
	return (int) (set->changes & INT32_MAX);
}

/* True if a key may have been forgotten since a ticket was given out. */
static bool
is_overtaken(const NcTakenSet *set, uint64_t key, int ticket)
{
	uint32_t since = (set->changes - (uint32_t) ticket) & INT32_MAX;

	if (since > NC_RECENT_CHANGES)
		return true;
	for (uint32_t i = 1; i <= since; i++)
	{
		if (set->recent[(set->changes - i) % NC_RECENT_CHANGES] == key)
			return true;
	}
	return false;
}

/* Adds a key, unless it has changed since the ticket.  True if it is there. */
bool
nc_taken_add(NcTakenSet *set, uint64_t key, int ticket, bool was_asked)
{
	if (set->max_buckets == 0 || key == FREE_SLOT ||
		is_overtaken(set, key, ticket))
		return false;
	if (nc_taken_has(set, key))
		return true;
	if (set->nbuckets == 0 ||
		(set->nbuckets < set->max_buckets &&
		 bucket_of(set, key)[BUCKET_KEYS - 1] != FREE_SLOT))
		grow(set);
	insert(set, key, was_asked);
	return true;
}

/* Drops a key, and refuses it from the replies that are on their way. */
void
nc_taken_forget(NcTakenSet *set, uint64_t key)
{
	uint64_t *slot = find_slot(set, key);
	uint64_t *last;

	set->recent[set->changes++ % NC_RECENT_CHANGES] = key;
	if (slot == NULL)
		return;
	last = bucket_of(set, key) + BUCKET_KEYS - 1;
	memmove(slot, slot + 1, (last - slot) * sizeof(uint64_t));
	*last = FREE_SLOT;
	set->count--;
}

/* Drops all keys, and refuses all the replies that are on their way. */
void
nc_taken_clear(NcTakenSet *set)
{
	free(set->slots);
	set->slots = NULL;
	set->nbuckets = 0;
	set->count = 0;
	set->changes += NC_RECENT_CHANGES + 1;
}
