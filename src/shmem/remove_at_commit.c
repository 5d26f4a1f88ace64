/*
 * remove_at_commit.c
 *		Taking deleted names out of a counting generation.
 *
 * Nothing else ever takes a name out.  A count that is too high is harmless,
 * and one that is too low calls a live name free, so a hash is removed only
 *
 * - after the commit, when the row version is certainly dead;
 * - if the subtransaction that deleted it has survived;
 * - from the very generation that was live when the trigger fired.  The row
 *   was not dead at any time before, so that generation has counted it, by its
 *   scan or by a trigger.  A later one might not have.
 *
 * In every other case, such as a prepared transaction, the hash is forgotten,
 * and the name stays a "maybe" until the next rebuild.
 */
#include "postgres.h"

#include "shmem/shmem.h"

#define CHUNK_HASHES 254
#define MAX_CHUNKS 32768 /* about 64MB, or 8 million names */

/* Hashes that share their fate. */
typedef struct Chunk
{
	struct Chunk *older;
	NcSlotRef slot;
	uint64 generation;
	SubTransactionId subtransaction;
	int count;
	uint64 hashes[CHUNK_HASHES];
} Chunk;

/* In TopTransactionContext. */
static Chunk *newest;
static int chunks;

/*
 * Finds a chunk with room for this generation.  It looks a few chunks back, as
 * a table with several sources takes turns.
 */
static Chunk *
find_open_chunk(uint64 generation, SubTransactionId subtransaction)
{
	Chunk *chunk = newest;

	for (int i = 0; i < 8 && chunk != NULL; i++, chunk = chunk->older)
	{
		if (chunk->subtransaction != subtransaction)
			break;
		if (chunk->generation == generation && chunk->count < CHUNK_HASHES)
			return chunk;
	}
	return NULL;
}

/* Notes a hash to be taken out of that generation if we commit. */
void
nc_remove_at_commit(NcSlotRef slot, uint64 generation, uint64 hash)
{
	SubTransactionId subtransaction = GetCurrentSubTransactionId();
	Chunk *chunk = find_open_chunk(generation, subtransaction);

	if (chunk == NULL)
	{
		if (chunks == MAX_CHUNKS)
			return;
		chunk = MemoryContextAllocExtended(TopTransactionContext, sizeof(Chunk),
										   MCXT_ALLOC_NO_OOM);
		if (chunk == NULL)
			return;
		chunk->older = newest;
		chunk->slot = slot;
		chunk->generation = generation;
		chunk->subtransaction = subtransaction;
		chunk->count = 0;
		newest = chunk;
		chunks++;
	}
	chunk->hashes[chunk->count++] = hash;
}

static void
remove_hashes(Chunk *chunk)
{
	NcSlot *slot;

	LWLockAcquire(nc_shmem->lock, LW_SHARED);
	slot = nc_slot_find(&chunk->slot);
	if (slot != NULL && slot->live.id == chunk->generation)
		pg_atomic_fetch_sub_u64(&slot->live_names,
								(int64) nc_counting_remove(&slot->live.filter,
														   chunk->hashes,
														   chunk->count));
	LWLockRelease(nc_shmem->lock);
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		return;

	if (event == XACT_EVENT_COMMIT)
	{
		for (Chunk *chunk = newest; chunk != NULL; chunk = chunk->older)
			remove_hashes(chunk);
	}
	newest = NULL;
	chunks = 0;
}

/*
 * Forgets the hashes of a subtransaction that aborts, and of its children.  IDs
 * only grow, so theirs are the newest chunks, with IDs from its own upwards.
 */
static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;

	while (newest != NULL && newest->subtransaction >= subtransaction)
	{
		Chunk *chunk = newest;

		newest = chunk->older;
		chunks--;
		pfree(chunk);
	}
}

void
nc_remove_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
