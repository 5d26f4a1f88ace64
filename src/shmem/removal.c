/*
 * removal.c
 *		Removing the names of deleted rows from a counting generation.
 *
 * No other code decrements a counter.  A counter that is too high is harmless,
 * but a counter that is too low reports a live name as free.  So a hash is
 * removed only
 *
 * - after the commit, when the tuple is certainly dead;
 * - if the subtransaction that deleted the tuple was not rolled back;
 * - from the generation that was live when the trigger fired.  The tuple was
 *   not dead before then, so that generation has counted it, by its scan or by
 *   a trigger.  A later generation might not have.
 *
 * In every other case, such as a prepared transaction, the hash is forgotten,
 * and the name stays a "maybe" until the next rebuild.
 */
#include "postgres.h"

#include "shmem/shmem.h"

#define CHUNK_HASHES 254
#define MAX_CHUNKS 32768 /* about 64MB, or 8 million names */

/* Hashes that one subtransaction has queued for one generation. */
typedef struct Chunk
{
	struct Chunk *older;
	NcSlotRef slot;
	uint64 generation;
	SubTransactionId subtransaction;
	int count;
	uint64 hashes[CHUNK_HASHES];
} Chunk;

/* This transaction's chunks, in TopTransactionContext, and their number. */
static Chunk *newest;
static int chunks;

/*
 * Finds a chunk with room for a hash of this generation and subtransaction, or
 * returns NULL.  It looks a few chunks back, because the triggers of a table
 * with several sources fire alternately.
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

/*
 * Queues a hash for removal from a generation when this transaction commits.
 * The hash is forgotten if memory is short.
 */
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

/* Removes a chunk's hashes, if their generation is still the live one. */
static void
remove_hashes(Chunk *chunk)
{
	NcSlot *slot = nc_slot_lock(&chunk->slot, LW_SHARED);

	if (slot == NULL)
		return;
	if (slot->live.id == chunk->generation)
		pg_atomic_fetch_sub_u64(&slot->live_names,
								(int64) nc_counting_remove(&slot->live.filter,
														   chunk->hashes,
														   chunk->count));
	LWLockRelease(nc_shmem->lock);
}

/* Removes the queued hashes after a commit, and otherwise forgets them. */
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
 * Forgets the hashes of an aborted subtransaction and of its children.
 * Subtransaction IDs only grow, so those hashes are in the newest chunks, whose
 * IDs are at least that of the aborted subtransaction.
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
