/*
 * ring.c
 *		The latest hashes of a source, which keep mirrors current.
 *
 * A ring is kept as a generation is: a writer adds to it before committing, or
 * drops it if the key is another.  It is added to after the bits, so whoever
 * takes a position first and the bits second misses nothing.  It outlives
 * generations, which is why a rebuild costs mirrors no download.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "port/pg_bitutils.h"

#include "shmem/shmem.h"

#define MIN_BYTES ((uint64) 8 * 1024)
#define MAX_BYTES ((uint64) 4 * 1024 * 1024)

/* Far behind, a download is no dearer than catching up. */
#define FILTER_BYTES_PER_BYTE 8

/* Returns 64 bits of SHA-256.  XXH3 would let a role choose the result. */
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
 * Returns the number that marks a namespace's hashes in the rings of holds and
 * of reservations, which all namespaces share.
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
 * Returns the proof that this server gave a place to the current user.  Without
 * it a mirror could move its place back, and read hashes that were written
 * before it had the right to.
 */
uint64
nc_ring_seal(const NcRingPlace *place)
{
	uint64 message[] = {nc_shmem->secret[0], nc_shmem->secret[1], GetUserId(),
						place->ring, place->position};

	return digest(message, sizeof(message));
}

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
 * Gives a slot a ring that suits its live generation, or the largest that fits.
 * One that is merely a little small stays, as its mirrors would have to
 * download.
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

/* Takes the least memory that a ring needs from a role with more, if need be.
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
 * Sets *place for a mirror that is about to copy a generation.  Returns false
 * if that is no longer live, or there is no memory for a ring.  "tagged" says
 * that each name takes two positions.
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
		/* Some room is always allowed, or downloads could follow each other. */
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

/*
 * Ends the copies of a filter that is found to lack names, which no ring will
 * bring them.  Those that are made before it is rebuilt end with it.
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

/* Is a mirror's copy too full, while the server has better bits to offer? */
static bool
is_worth_replacing(NcSlot *slot, const NcRingPlace *place)
{
	return place->position > place->full_at && slot->live.id != 0 &&
		   nc_slot_live_names(slot) <= slot->live.overfull_at;
}

/* Returns how many hashes a mirror lacks, or -1 if it must download anew. */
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
 * Copies hashes that nc_ring_count_since() has counted.  Returns false if
 * writers have overwritten some.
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
