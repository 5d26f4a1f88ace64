/*
 * wal.c
 *		Logging new rows' hashes for standbys, where triggers do not fire.
 *
 * A hash is logged after its row and before its transaction's commit or
 * prepare record.  That needs no shared memory, so a primary that is not
 * preloaded does it too.  Hashes of a subtransaction that rolls back are
 * logged all the same: a bit too many is harmless.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"

#include "shmem/wal.h"

#define MAX_BATCHES 16
#define BATCH_HASHES 2048

/* Hashes that will share a record. */
typedef struct Batch
{
	NcSourceId source;
	uint64 signature;
	int count;
	uint64 hashes[BATCH_HASHES];
} Batch;

/* Static, so that a write cannot fail here for lack of memory. */
static Batch batches[MAX_BATCHES];
static int batches_used;

/* Our pre-commit callback has run, but a later one might still write. */
static bool committing;

static void
log_batch(Batch *batch)
{
	NcWalHeader header = {.magic_and_version = NC_WAL_MAGIC | NC_WAL_VERSION,
						  .source = batch->source,
						  .signature_high = (uint32) (batch->signature >> 32),
						  .signature_low = (uint32) batch->signature};

	XLogBeginInsert();
	XLogRegisterData((char *) &header, sizeof(header));
	if (batch->count > 0)
		XLogRegisterData((char *) batch->hashes,
						 batch->count * (int) sizeof(uint64));
	XLogInsert(RM_XLOG_ID, XLOG_NOOP);
	batch->count = 0;
}

static void
log_all_batches(void)
{
	for (int i = 0; i < batches_used; i++)
		log_batch(&batches[i]);
	batches_used = 0;
}

/* Finds or starts the batch for a source and key. */
static Batch *
get_batch(NcSourceId source, uint64 signature)
{
	Batch *batch;

	for (batch = batches; batch < batches + batches_used; batch++)
	{
		if (nc_same_source(batch->source, source) &&
			batch->signature == signature)
			return batch;
	}

	if (batches_used == MAX_BATCHES)
		log_all_batches();
	batch = &batches[batches_used++];
	batch->source = source;
	batch->signature = signature;
	batch->count = 0;
	return batch;
}

/*
 * Queues a hash for the WAL, or with NULL just the key signature.  Duplicates
 * stay, as a counting filter counts each.
 */
void
nc_wal_add_hash(NcSourceId source, uint64 signature, const uint64 *hash)
{
	Batch *batch;

	if (!XLogStandbyInfoActive())
		return;

	batch = get_batch(source, signature);
	if (batch->count == BATCH_HASHES)
		log_batch(batch);
	if (hash != NULL)
		batch->hashes[batch->count++] = *hash;
	if (committing)
		log_all_batches();
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	committing =
		event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
	if (committing)
		log_all_batches();
	else
		batches_used = 0;
}

void
nc_wal_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
