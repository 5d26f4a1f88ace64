/*
 * ring.c
 *		A ring buffer of each source's latest hashes, which mirrors poll to stay
 *		current.
 *
 * A writer appends to the ring before it commits, or drops the ring if the key
 * signature differs, just as it does with a generation.  It appends after it
 * has set the generation's bits, so a mirror that reads the ring's position
 * first and the bits second misses no hash.  A ring outlives generations, so
 * mirrors need not download again after a rebuild.  It also gets the hashes of
 * the names that rows give up, which mirrors may remember as taken.
 *
 * See memory.c for the locking rules.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "port/pg_bitutils.h"

#include "shmem/shmem.h"

#define MIN_BYTES ((uint64) 8 * 1024)
#define MAX_BYTES ((uint64) 4 * 1024 * 1024)

/* A ring is 1/8 the size of its filter.  A mirror further behind downloads. */
#define FILTER_BYTES_PER_BYTE 8

/* Returns 64 bits of SHA-256.  With XXH3, a user could choose the result. */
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
 * Returns a namespace's tag.  The tables of holds and of reservations each have
 * one ring for all namespaces, in which every hash follows its namespace's tag.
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

/* Appends hashes, overwriting the oldest. */
void
nc_ring_append(NcRing *ring, const uint64 *hashes, int count)
{
	Assert(LWLockHeldByMe(nc_shmem->lock));
	SpinLockAcquire(&ring->mutex);
	for (int i = 0; i < count; i++)
		ring->hashes[ring->head++ & (ring->size - 1)] = hashes[i];
	SpinLockRelease(&ring->mutex);
}

static uint64
read_head(NcRing *ring)
{
	uint64 head;

	SpinLockAcquire(&ring->mutex);
	head = ring->head;
	SpinLockRelease(&ring->mutex);
	return head;
}

/*
 * Gives a slot a ring sized for its live generation, or the largest that fits.
 * An existing ring is kept unless the new one would be four times as large,
 * because replacing a ring makes its mirrors download again.
 */
static void
provide_ring(NcSlot *slot)
{
	NcRing *ring = &slot->ring;
	uint64 share =
		nc_shape_bytes(slot->live.filter.shape) / FILTER_BYTES_PER_BYTE;
	uint64 fitting = Min(share, nc_shmem_largest_free());
	uint64 bytes = pg_prevpower2_64(Min(Max(fitting, MIN_BYTES), MAX_BYTES));
	uint64 *hashes;

	if (ring->signature != slot->live.signature)
		nc_slot_drop_ring(slot);
	if (ring->id != 0 && ring->size * sizeof(uint64) * 4 > bytes)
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
 * If not even the smallest ring fits, evicts filters of a role that uses more
 * memory than the slot's owner.
 */
static void
make_room_for_ring(NcSlotRef *ref)
{
	NcOwner owner = {{InvalidOid}};
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(ref);
	if (slot != NULL && slot->ring.id == 0 &&
		nc_shmem_largest_free() < MIN_BYTES)
		owner = slot->owner;
	LWLockRelease(nc_shmem->lock);
	if (OidIsValid(owner.roles[0]))
		nc_take_from_rival(owner, MIN_BYTES, 0);
}

/*
 * Sets *place for a mirror that is about to download a generation.  Returns
 * false if the generation is no longer live, or there is no memory for a ring.
 * "tagged" means that each name takes two positions: its tag and its hash.
 */
bool
nc_ring_join(NcSlotRef *ref, uint64 generation, bool tagged, NcRingPlace *place)
{
	bool joined = false;
	NcSlot *slot;

	make_room_for_ring(ref);
	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find(ref);
	if (slot != NULL && slot->live.id == generation)
	{
		/*
		 * Allow 1/8 at least, or a full filter would be downloaded endlessly.
		 */
		uint64 limit = slot->live.overfull_at;
		uint64 room = limit - Min(nc_slot_live_names(slot), limit - limit / 8);

		if (tagged)
			room *= 2;
		provide_ring(slot);
		joined = slot->ring.id != 0;
		*place = (NcRingPlace){slot->ring.id, slot->ring.head, generation,
							   slot->ring.head + room};
	}
	LWLockRelease(nc_shmem->lock);
	place->seal = nc_ring_seal(place);
	return joined;
}

/* Returns the id of a source's ring, or 0 if no mirror has asked for one. */
uint64
nc_ring_id(NcSlotRef *ref)
{
	uint64 id;
	NcSlot *slot;

	if (nc_shmem == NULL)
		return 0;
	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(ref);
	id = slot != NULL ? slot->ring.id : 0;
	LWLockRelease(nc_shmem->lock);
	return id;
}

/*
 * Appends the hashes of names that rows are giving up.  A ring with another key
 * signature is dropped instead, as its mirrors would not recognize them.
 */
void
nc_ring_note_freed(NcSlotRef *ref, uint64 signature, const uint64 *hashes,
				   int count)
{
	bool missed = false;
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(ref);
	if (slot != NULL && slot->ring.id != 0)
	{
		missed = slot->ring.signature != signature;
		if (!missed)
			nc_ring_append(&slot->ring, hashes, count);
	}
	LWLockRelease(nc_shmem->lock);
	if (!missed)
		return;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find(ref);
	if (slot != NULL)
		nc_slot_drop_ring(slot);
	LWLockRelease(nc_shmem->lock);
}

/*
 * Records that namecheck_verify() found names missing from the live generation.
 * Mirrors lack those names too, so the ring is dropped to make them download.
 * It is dropped again when the generation is replaced.
 */
void
nc_ring_note_misses(NcSlotRef *ref)
{
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	slot = nc_slot_find(ref);
	if (slot != NULL)
	{
		slot->live.has_misses = true;
		nc_slot_drop_ring(slot);
	}
	LWLockRelease(nc_shmem->lock);
}

/* True if a mirror's copy is overfull and the live generation is not. */
static bool
is_worth_replacing(NcSlot *slot, const NcRingPlace *place)
{
	return place->position > place->full_at && slot->live.id != 0 &&
		   nc_slot_live_names(slot) <= slot->live.overfull_at;
}

/* Returns how many hashes a mirror lacks, or -1 if it must download again. */
int64
nc_ring_count_since(NcSlotRef *ref, uint64 signature, const NcRingPlace *place)
{
	int64 count = -1;
	NcSlot *slot;

	if (place->seal != nc_ring_seal(place))
		return -1;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(ref);
	if (slot != NULL && slot->ring.id != 0 && slot->ring.id == place->ring &&
		slot->ring.signature == signature && !is_worth_replacing(slot, place))
	{
		uint64 head = read_head(&slot->ring);

		if (place->position <= head &&
			head - place->position <= slot->ring.size)
			count = (int64) (head - place->position);
	}
	LWLockRelease(nc_shmem->lock);
	return count;
}

/*
 * Copies the hashes that nc_ring_count_since() has counted.  Returns false if
 * writers have overwritten any of them meanwhile.
 */
bool
nc_ring_copy(NcSlotRef *ref, const NcRingPlace *place, int64 count,
			 uint64 *hashes)
{
	bool intact = false;
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(ref);
	if (slot != NULL && slot->ring.id == place->ring)
	{
		NcRing *ring = &slot->ring;
		uint64 first = place->position & (ring->size - 1);
		uint64 to_end = Min((uint64) count, ring->size - first);

		memcpy(hashes, ring->hashes + first, to_end * sizeof(uint64));
		memcpy(hashes + to_end, ring->hashes,
			   (count - to_end) * sizeof(uint64));
		pg_read_barrier();
		intact = read_head(ring) - place->position <= ring->size;
	}
	LWLockRelease(nc_shmem->lock);
	return intact;
}
