/*
 * ring.c
 *		A ring buffer of each source's latest hashes, which mirrors poll to stay
 *		current.
 *
 * Before it commits, a writer sets the generation's bits and then appends to
 * the ring.  A mirror reads the ring's position and then downloads the bits.
 * So each hash is either in the downloaded bits or after that position.  A
 * writer whose key signature differs from the ring's drops the ring instead.
 *
 * A ring outlives generations, so mirrors need not download again after a
 * rebuild.  It also gets the hash of each name that a row gives up, because a
 * mirror may have remembered that name as taken.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "port/pg_bitutils.h"

#include "shmem/shmem.h"

#define MIN_BYTES ((uint64) 8 * 1024)
#define MAX_BYTES ((uint64) 4 * 1024 * 1024)

/* Within those limits, a filter is this many times as large as its ring. */
#define FILTER_TO_RING_RATIO 8

/* Returns 64 bits of SHA-256, for values that users must not forge. */
static uint64
digest(const void *data, Size length)
{
	pg_cryptohash_ctx *context = pg_cryptohash_create(PG_SHA256);
	uint64 result[PG_SHA256_DIGEST_LENGTH / sizeof(uint64)];

	if (pg_cryptohash_init(context) < 0 ||
		pg_cryptohash_update(context, data, length) < 0 ||
		pg_cryptohash_final(context, (uint8 *) result, sizeof(result)) < 0)
		elog(ERROR, "could not compute SHA-256: %s",
			 pg_cryptohash_error(context));
	pg_cryptohash_free(context);
	return result[0];
}

/*
 * Returns a namespace's tag, which is a hash of its name.  The tables of holds
 * and of reservations each have one ring for all namespaces.  In those rings,
 * each hash is preceded by the tag of the namespace that it belongs to.
 */
uint64
nc_ring_tag(NcName ns)
{
	static char last_name[NAMEDATALEN];
	static int last_length = -1;
	static uint64 last_tag;
	int length = Min(ns.length, NAMEDATALEN);

	if (length != last_length || memcmp(ns.bytes, last_name, length) != 0)
	{
		last_tag = digest(ns.bytes, length);
		last_length = length;
		memcpy(last_name, ns.bytes, length);
	}
	return last_tag;
}

/*
 * Returns a keyed hash that proves this server gave the position to the current
 * user.  Without the seal, a mirror could move its position back and read
 * hashes that were written before it was granted access.
 */
uint64
nc_ring_seal(const NcRingPlace *place)
{
	uint64 message[] = {nc_shmem->secret[0], nc_shmem->secret[1], GetUserId(),
						place->ring, place->position};

	return digest(message, sizeof(message));
}

/* Appends hashes, overwriting the oldest.  The caller must hold the lock. */
void
nc_ring_append(NcSlot *slot, const uint64 *hashes, int count)
{
	NcRing *ring = &slot->ring;

	Assert(LWLockHeldByMe(nc_shmem->lock));
	SpinLockAcquire(&slot->mutex);
	for (int i = 0; i < count; i++)
		ring->hashes[ring->head++ & (ring->size - 1)] = hashes[i];
	SpinLockRelease(&slot->mutex);
}

static uint64
read_head(NcSlot *slot)
{
	uint64 head;

	SpinLockAcquire(&slot->mutex);
	head = slot->ring.head;
	SpinLockRelease(&slot->mutex);
	return head;
}

/*
 * Gives a slot a ring whose size suits its live generation, but is at most
 * "room" bytes.  Replacing a ring makes its mirrors download again, so an
 * existing ring is kept unless the new one would be four times as large.
 */
static void
provide_ring(NcSlot *slot, uint64 room)
{
	NcRing *ring = &slot->ring;
	uint64 wanted =
		nc_shape_bytes(slot->live.filter.shape) / FILTER_TO_RING_RATIO;
	uint64 fitting = Min(Min(wanted, room), MAX_BYTES);
	uint64 bytes = pg_prevpower2_64(Max(fitting, MIN_BYTES));
	uint64 *hashes;

	if (ring->signature != slot->live.signature)
		nc_slot_drop_ring(slot);
	if (ring->size * sizeof(uint64) * 4 > bytes)
		return;

	hashes = nc_shmem_allocate(bytes);
	if (hashes == NULL)
		return;
	nc_slot_drop_ring(slot);
	ring->id = ++nc_shmem->last_id;
	ring->signature = slot->live.signature;
	ring->hashes = hashes;
	ring->size = bytes / sizeof(uint64);
	ring->head = 0;
}

/*
 * Sets *place for a mirror that is about to download a generation.  Returns
 * false if the generation is no longer live, or there is no memory for a ring.
 * "tagged" means that each name takes two positions: its tag and its hash.
 */
bool
nc_ring_join(NcSlotRef *ref, uint64 generation, bool tagged, NcRingPlace *place)
{
	uint64 room = nc_shmem_room(0);
	bool joined = false;
	NcSlotCopy copy;
	NcSlot *slot;

	/* If not even the smallest ring fits, evict another role's filter. */
	nc_slot_fetch(ref, &copy);
	if (room < MIN_BYTES && copy.has_slot && nc_ring_id(ref) == 0)
		nc_take_from_largest_user(copy.owner, MIN_BYTES, 0);

	slot = nc_slot_lock(ref, LW_EXCLUSIVE);
	if (slot == NULL)
		return false;
	if (slot->live.id == generation)
	{
		/*
		 * Work out how many more names the mirror's copy can take before it is
		 * overfull and must be downloaded again.  Allow at least an eighth of
		 * overfull_at, or a nearly full filter would be downloaded repeatedly.
		 */
		uint64 limit = slot->live.overfull_at;
		uint64 more = limit - Min(nc_slot_live_names(slot), limit - limit / 8);

		provide_ring(slot, room);
		joined = slot->ring.id != 0;
		*place = (NcRingPlace){slot->ring.id, slot->ring.head, generation,
							   slot->ring.head + (tagged ? 2 * more : more)};
	}
	LWLockRelease(nc_shmem->lock);
	place->seal = nc_ring_seal(place);
	return joined;
}

/* Returns the id of a source's ring, or 0 if it has none. */
uint64
nc_ring_id(NcSlotRef *ref)
{
	NcSlot *slot = nc_slot_lock(ref, LW_SHARED);
	uint64 id;

	if (slot == NULL)
		return 0;
	id = slot->ring.id;
	LWLockRelease(nc_shmem->lock);
	return id;
}

/*
 * Appends the hashes of names that rows are giving up.  A ring with another key
 * signature is dropped instead, as its mirrors would not recognize the hashes.
 */
void
nc_ring_note_freed(NcSlotRef *ref, uint64 signature, const uint64 *hashes,
				   int count)
{
	NcSlot *slot = nc_slot_lock(ref, LW_SHARED);
	bool matches;

	if (slot == NULL)
		return;
	matches = slot->ring.id != 0 && slot->ring.signature == signature;
	if (matches)
		nc_ring_append(slot, hashes, count);
	LWLockRelease(nc_shmem->lock);

	if (matches || (slot = nc_slot_lock(ref, LW_EXCLUSIVE)) == NULL)
		return;
	nc_slot_drop_ring(slot);
	LWLockRelease(nc_shmem->lock);
}

/*
 * Takes the lock in shared mode, and returns the slot whose ring a mirror
 * follows.  If that ring is gone, returns NULL without holding the lock.
 */
static NcSlot *
lock_ring(NcSlotRef *ref, const NcRingPlace *place)
{
	NcSlot *slot = nc_slot_lock(ref, LW_SHARED);

	if (slot == NULL || (slot->ring.id != 0 && slot->ring.id == place->ring))
		return slot;
	LWLockRelease(nc_shmem->lock);
	return NULL;
}

/*
 * Returns how many hashes have been appended since a mirror's position.
 * Returns -1 if the mirror must download again: it cannot catch up from this
 * ring, or its copy is overfull and the live generation is not.
 */
int64
nc_ring_count_since(NcSlotRef *ref, uint64 signature, const NcRingPlace *place)
{
	NcSlot *slot;
	uint64 count;
	bool can_follow;

	if (place->seal != nc_ring_seal(place) ||
		(slot = lock_ring(ref, place)) == NULL)
		return -1;

	/* If the position is past the head, this underflows and is refused. */
	count = read_head(slot) - place->position;
	can_follow = count <= slot->ring.size && slot->ring.signature == signature;
	if (place->position > place->full_at && slot->live.id != 0 &&
		nc_slot_live_names(slot) <= slot->live.overfull_at)
		can_follow = false;
	LWLockRelease(nc_shmem->lock);
	return can_follow ? (int64) count : -1;
}

/*
 * Copies the hashes that nc_ring_count_since() has counted.  Returns false if
 * the ring is gone, or writers have overwritten any of the hashes meanwhile.
 */
bool
nc_ring_copy(NcSlotRef *ref, const NcRingPlace *place, int64 count,
			 uint64 *hashes)
{
	NcSlot *slot = lock_ring(ref, place);
	NcRing *ring;
	uint64 first;
	uint64 to_end;
	bool intact;

	if (slot == NULL)
		return false;

	ring = &slot->ring;
	first = place->position & (ring->size - 1);
	to_end = Min((uint64) count, ring->size - first);
	memcpy(hashes, ring->hashes + first, to_end * sizeof(uint64));
	memcpy(hashes + to_end, ring->hashes, (count - to_end) * sizeof(uint64));
	pg_read_barrier();
	intact = read_head(slot) - place->position <= ring->size;
	LWLockRelease(nc_shmem->lock);
	return intact;
}
