/*
 * taken.c
 *		A bounded set of the names that the database has reported as taken.
 *
 * This is a hash table of 64-bit keys.  Each bucket is one cache line, with its
 * newest key first.  The table doubles when a bucket is full, up to its limit.
 * After that, a full bucket drops its last key.  The server also sends keys
 * that no check asked for; those go last, so that they cannot push out the
 * others.
 *
 * A poll may report that a name has changed while the database's "taken" for
 * that name is still on its way.  Such a "taken" is out of date and must not be
 * remembered.  To detect it, the binding takes a "ticket", which is the number
 * of changes seen so far, before it sends the check.  nc_taken_add() then
 * refuses a key that is among the changes since that ticket.
 */
#include <stdlib.h>

#include "core/client/local.h"

#define BUCKET_KEYS 8
#define BUCKET_BYTES (BUCKET_KEYS * sizeof(uint64_t))
#define FIRST_BUCKETS 64
#define FREE_SLOT 0

/* Sets a zeroed set's size limit.  A limit below one bucket keeps it empty. */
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

/* Puts a key first or last in its bucket.  A full bucket loses its last key. */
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
nc_mirror_ticket(NcClient *client)
{
	return (int) (client->taken.changes & INT32_MAX);
}

/* True if a key may have changed since the ticket was issued. */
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

/*
 * Adds a key, unless it may have changed since the ticket was issued.  Returns
 * true if the key is now in the set.  "was_asked" is false for a key that no
 * check asked for.
 */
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

/*
 * Removes a key, and records the change, so that a reply which is still on its
 * way cannot add the key again.
 */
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

/* Removes all keys, and invalidates all tickets. */
void
nc_taken_clear(NcTakenSet *set)
{
	free(set->slots);
	set->slots = NULL;
	set->nbuckets = 0;
	set->count = 0;
	set->changes += NC_RECENT_CHANGES + 1;
}
