/*
 * wal.c
 *		Logging the hashes of new tuples, and replaying them on standbys, where
 *		no trigger fires.
 *
 * A hash is logged after its tuple and before its transaction's commit or
 * prepare record.  Logging needs no shared memory, so it also works on a
 * primary that does not preload the library.  The hashes of an aborted
 * subtransaction are logged too, since an extra bit in a filter is harmless.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "commands/dbcommands_xlog.h"

#include "shmem/shmem.h"

#define NC_WAL_MAGIC 0x4E434B00 /* "NCK", and the version in the low byte */
#define NC_WAL_VERSION_MASK 0xFF

/*
 * The main data of our XLOG_NOOP records is this header, followed by 64-bit
 * hashes, unaligned and in the server's byte order.  The header has no padding,
 * which keeps the record of a one-row INSERT at 56 bytes.  A record may have no
 * hashes; replaying it still discards generations with another key signature.
 *
 * The version byte holds the hashes' NcWrite.  There is no version 0, so
 * NC_INSERTED is logged as NC_CHANGED.
 */
typedef struct NcWalHeader
{
	uint32 magic_and_version; /* NC_WAL_MAGIC and a version */
	NcSourceId source;		  /* the source that the hashes belong to */
	uint32 signature_high;	  /* the writer's key signature, in two halves */
	uint32 signature_low;
} NcWalHeader;

#define MAX_BATCHES 16
#define BATCH_HASHES 2048

/* Hashes that are waiting to be logged in one record. */
typedef struct Batch
{
	NcSourceId source;
	uint64 signature;
	NcWrite write;
	int count;
	uint64 hashes[BATCH_HASHES];
} Batch;

/* Static, so that a write cannot fail here for lack of memory. */
static Batch batches[MAX_BATCHES];
static int batches_used;

/*
 * True once our pre-commit callback has logged the batches.  Another
 * extension's callback may run later and write to a watched table.  Its hashes
 * must be logged at once, as we get no other chance before the commit record.
 */
static bool committing;

/* Inserts one of our WAL records. */
static void
log_record(NcWrite write, NcSourceId source, uint64 signature, uint64 *hashes,
		   int count)
{
	NcWalHeader header = {.magic_and_version = NC_WAL_MAGIC | write,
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
	log_record(batch->write, batch->source, batch->signature, batch->hashes,
			   batch->count);
	batch->count = 0;
}

/*
 * Logs a record with a key signature and no hashes.  It is not batched, because
 * an abort forgets the batches, and the caller does not log it again.
 */
void
nc_wal_log_signature(NcSourceId source, uint64 signature)
{
	if (XLogStandbyInfoActive())
		log_record(NC_CHANGED, source, signature, NULL, 0);
}

static void
log_all_batches(void)
{
	for (int i = 0; i < batches_used; i++)
		log_batch(&batches[i]);
	batches_used = 0;
}

/* Finds or starts the batch for a source, key signature and kind of write. */
static Batch *
get_batch(NcSourceId source, uint64 signature, NcWrite write)
{
	Batch *batch;

	for (batch = batches; batch < batches + batches_used; batch++)
	{
		if (nc_same_source(batch->source, source) &&
			batch->signature == signature && batch->write == write)
			return batch;
	}

	if (batches_used == MAX_BATCHES)
		log_all_batches();
	batch = &batches[batches_used++];
	batch->source = source;
	batch->signature = signature;
	batch->write = write;
	batch->count = 0;
	return batch;
}

/*
 * Queues one tuple's hashes for the WAL.  With no hashes, only the key
 * signature is logged.  Duplicates are kept, as a counting filter counts them.
 */
void
nc_wal_add_hashes(NcSourceId source, uint64 signature, const uint64 *hashes,
				  int count, NcWrite write)
{
	Batch *batch;

	if (!XLogStandbyInfoActive())
		return;

	batch = get_batch(source, signature, Max(write, NC_CHANGED));
	if (batch->count + count > BATCH_HASHES)
		log_batch(batch);
	for (int i = 0; i < count; i++)
		batch->hashes[batch->count++] = hashes[i];
	if (committing)
		log_all_batches();
}

/* Logs the batches before COMMIT or PREPARE, and forgets them on abort. */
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

/*
 * Replay.
 *
 * We wrap the rm_redo functions in RmgrTable, which is not an official hook.
 * Both official ways would break something.  A custom resource manager halts
 * every standby, restore and logical slot that lacks this library, and a
 * logical message shows up in change-data-capture streams.  An XLOG_NOOP record
 * does neither.
 *
 * Because the hook is unofficial, a standby builds no filter until it has seen
 * xlog_redo_hook() called, and none on a major version that we have not tested.
 *
 * These functions run in the startup process.  They must not raise an error,
 * allocate memory or read a catalog.
 */

#define CHUNK_HASHES 256 /* even, so that no NC_TAGGED pair is split */

typedef void (*Redo)(XLogReaderState *record);

static Redo previous_xlog_redo;
static Redo previous_xact_redo;
static Redo previous_database_redo;

/* Adds a record's hashes to their source, by way of an aligned buffer. */
static void
replay_hashes(const NcWalHeader *header, const char *data, Size count,
			  NcWrite write)
{
	NcSlotRef slot = {.source = header->source};
	uint64 signature =
		(uint64) header->signature_high << 32 | header->signature_low;
	Size done = 0;

	do
	{
		uint64 aligned[CHUNK_HASHES];
		Size chunk = Min(count - done, CHUNK_HASHES);

		memcpy(aligned, data + done * sizeof(uint64), chunk * sizeof(uint64));
		nc_slot_add_hashes(&slot, signature, aligned, (int) chunk, write);
		done += chunk;
	} while (done < count);
}

/*
 * Replays an XLOG_NOOP record if it is ours.  A record of an unknown version
 * could hold any source's hashes, so it discards every generation.
 */
static void
replay_noop(const char *data, Size length)
{
	NcWalHeader header = {0};
	uint32 version;

	if (length < sizeof(header.magic_and_version))
		return;
	memcpy(&header, data, Min(length, sizeof(header)));
	if ((header.magic_and_version & ~NC_WAL_VERSION_MASK) != NC_WAL_MAGIC)
		return;

	version = header.magic_and_version & NC_WAL_VERSION_MASK;
	if (version < NC_CHANGED || version > NC_TAGGED ||
		length < sizeof(header) ||
		(length - sizeof(header)) % sizeof(uint64) != 0)
		nc_generations_discard_all();
	else
		replay_hashes(&header, data + sizeof(header),
					  (length - sizeof(header)) / sizeof(uint64),
					  (NcWrite) version);
}

static void
xlog_redo_hook(XLogReaderState *record)
{
	previous_xlog_redo(record);

	pg_atomic_write_u32(&nc_shmem->redo_seen, 1);
	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) == XLOG_NOOP)
		replay_noop(XLogRecGetData(record), XLogRecGetDataLen(record));
}

/*
 * Resets the shared list of triggers before replaying a commit that may have
 * created a trigger, which is any commit with invalidation messages.
 */
static void
xact_redo_hook(XLogReaderState *record)
{
	uint8 info = XLogRecGetInfo(record);
	uint8 operation = info & XLOG_XACT_OPMASK;

	if (operation == XLOG_XACT_COMMIT || operation == XLOG_XACT_COMMIT_PREPARED)
	{
		xl_xact_parsed_commit commit;

		ParseCommitRecord(info, (xl_xact_commit *) XLogRecGetData(record),
						  &commit);
		if (commit.nmsgs > 0)
			nc_trigger_list_reset(commit.dbId);
	}
	previous_xact_redo(record);
}

/*
 * Frees the slots of a dropped database.  Otherwise a new copy of the same
 * template that got the same OID would trust the old filters: it has the same
 * table stamps, although its rows differ.
 */
static void
database_redo_hook(XLogReaderState *record)
{
	previous_database_redo(record);

	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) == XLOG_DBASE_DROP)
	{
		Oid database = ((xl_dbase_drop_rec *) XLogRecGetData(record))->db_id;

		nc_slots_free_database(database);
		nc_trigger_list_reset(database);
	}
}

/* Replaces a resource manager's redo function, and returns the old one. */
static Redo
chain(RmgrId manager, Redo hook)
{
	Redo previous = RmgrTable[manager].rm_redo;

	RmgrTable[manager].rm_redo = hook;
	return previous;
}

void
nc_redo_install_hooks(void)
{
	previous_xlog_redo = chain(RM_XLOG_ID, xlog_redo_hook);
	previous_xact_redo = chain(RM_XACT_ID, xact_redo_hook);
	previous_database_redo = chain(RM_DBASE_ID, database_redo_hook);
}

/* True if replay has called our hook since the server started. */
bool
nc_redo_has_run(void)
{
	return pg_atomic_read_u32(&nc_shmem->redo_seen) != 0;
}
