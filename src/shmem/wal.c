/*
 * wal.c
 *		Logging the hashes of new rows for standbys, where no trigger fires.
 *
 * A hash is logged after its row and before its transaction's commit or
 * prepare record.  That needs no shared memory, so a primary that is not
 * preloaded does it too.  Hashes of a subtransaction that rolls back are
 * logged all the same: a bit too many is harmless.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"

#include "shmem/shmem.h"

#define MAX_BATCHES 16
#define BATCH_HASHES 2048

/* Hashes that will share a record. */
typedef struct Batch
{
	NcSourceId source;
	uint64 signature;
	uint32 version; /* of the record */
	int count;
	uint64 hashes[BATCH_HASHES];
} Batch;

/* Static, so that a write cannot fail here for lack of memory. */
static Batch batches[MAX_BATCHES];
static int batches_used;

/* Our pre-commit callback has run, but a later one might still write. */
static bool committing;

static void
log_record(uint32 version, NcSourceId source, uint64 signature, uint64 *hashes,
		   int count)
{
	NcWalHeader header = {.magic_and_version = NC_WAL_MAGIC | version,
						  .source = source,
						  .signature_high = (uint32) (signature >> 32),
						  .signature_low = (uint32) signature};

	XLogBeginInsert();
	XLogRegisterData((char *) &header, sizeof(header));
	if (count > 0)
		XLogRegisterData((char *) hashes, count * (int) sizeof(uint64));
	XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}

static void
log_batch(Batch *batch)
{
	log_record(batch->version, batch->source, batch->signature, batch->hashes,
			   batch->count);
	batch->count = 0;
}

/* Logs a key signature at once, so that a rollback does not lose it. */
void
nc_wal_log_signature(NcSourceId source, uint64 signature)
{
	if (XLogStandbyInfoActive())
		log_record(NC_WAL_VERSION, source, signature, NULL, 0);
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
get_batch(NcSourceId source, uint64 signature, uint32 version)
{
	Batch *batch;

	for (batch = batches; batch < batches + batches_used; batch++)
	{
		if (nc_same_source(batch->source, source) &&
			batch->signature == signature && batch->version == version)
			return batch;
	}

	if (batches_used == MAX_BATCHES)
		log_all_batches();
	batch = &batches[batches_used++];
	batch->source = source;
	batch->signature = signature;
	batch->version = version;
	batch->count = 0;
	return batch;
}

/*
 * Queues one row's hashes for the WAL, or with none just the key signature.
 * Duplicates stay, as a counting filter counts each.
 */
void
nc_wal_add_hashes(NcSourceId source, uint64 signature, const uint64 *hashes,
				  int count, NcWrite write)
{
	Batch *batch;

	if (!XLogStandbyInfoActive())
		return;

	batch = get_batch(source, signature,
					  write == NC_MOVED	 ? NC_WAL_VERSION_MOVED :
					  write == NC_TAGGED ? NC_WAL_VERSION_TAGGED :
										   NC_WAL_VERSION);
	if (batch->count + count > BATCH_HASHES)
		log_batch(batch);
	for (int i = 0; i < count; i++)
		batch->hashes[batch->count++] = hashes[i];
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
