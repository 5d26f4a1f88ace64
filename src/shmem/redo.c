/*
 * redo.c
 *		Keeping a standby's shared memory current during replay.
 *
 * We chain functions onto the resource managers' rm_redo, which is no
 * official hook.  The official ways are both in somebody's way.  A custom
 * resource manager halts every standby, restore and logical slot that lacks
 * this library, and a logical message shows up in change-data-capture streams.
 * An XLOG_NOOP record is passed over by all of them.
 *
 * Because the hook is unofficial, a standby builds no filter until it has seen
 * one of them called, nor on a major version that has not been tested.
 *
 * The functions run in the startup process.  They must not raise an error,
 * allocate or read a catalog.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "catalog/pg_control.h"
#include "commands/dbcommands_xlog.h"

#include "shmem/shmem.h"

#define CHUNK_HASHES 256 /* even, so that no NC_TAGGED pair is split */

typedef void (*Redo)(XLogReaderState *record);

static Redo previous_xlog_redo;
static Redo previous_xact_redo;
static Redo previous_database_redo;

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
 * Replays a NOOP record, if it is ours.  Of an unknown version we cannot tell
 * whose names it holds, so no generation can be trusted after it.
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
	if (version < NC_WAL_VERSION || version > NC_WAL_VERSION_TAGGED ||
		length < sizeof(header) ||
		(length - sizeof(header)) % sizeof(uint64) != 0)
		nc_generations_discard_all();
	else
		replay_hashes(&header, data + sizeof(header),
					  (length - sizeof(header)) / sizeof(uint64),
					  version == NC_WAL_VERSION_MOVED  ? NC_MOVED :
					  version == NC_WAL_VERSION_TAGGED ? NC_TAGGED :
														 NC_CHANGED);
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
 * Resets the list of triggers before a commit that may bring a new one.  A
 * commit that changes a catalog carries invalidation messages.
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
 * Frees the slots of a dropped database.  A copy of the same template can get
 * its OID, and would then have the same table stamps with other rows.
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

/* Has this server shown that it calls our functions during replay? */
bool
nc_redo_has_run(void)
{
	return pg_atomic_read_u32(&nc_shmem->redo_seen) != 0;
}
