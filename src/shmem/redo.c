/*
 * redo.c
 *		Replaying the records of wal.c.
 *
 * We chain a function onto the XLOG resource manager's rm_redo, which is no
 * official hook.  The official ways are both in somebody's way.  A custom
 * resource manager halts every standby, restore and logical slot that lacks
 * this library, and a logical message shows up in change-data-capture streams.
 * An XLOG_NOOP record is passed over by all of them.
 *
 * Because the hook is unofficial, a standby builds no filter until it has seen
 * the function called, nor on a major version that has not been tested.
 *
 * The function runs in the startup process.  It must not raise an error,
 * allocate or read a catalog.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "catalog/pg_control.h"

#include "shmem/generation.h"
#include "shmem/wal.h"

#define CHUNK_HASHES 256

static void (*previous_redo)(XLogReaderState *record);

/* We cannot tell whose names a record of an unknown version holds. */
static void
discard_everything(void)
{
	NcSourceId sources[NC_MAX_SOURCES];
	int count = nc_shmem_list_sources(sources);

	for (int i = 0; i < count; i++)
	{
		NcSlotRef handle = {.source = sources[i]};

		nc_slot_add_hashes(&handle, NC_NO_SIGNATURE, NULL, 0, false);
	}
}

static void
replay_hashes(const NcWalHeader *header, const char *data, Size count)
{
	NcSlotRef handle = {.source = header->source};
	uint64 signature =
		(uint64) header->signature_high << 32 | header->signature_low;
	Size done = 0;

	do
	{
		uint64 aligned[CHUNK_HASHES];
		Size chunk = Min(count - done, CHUNK_HASHES);

		memcpy(aligned, data + done * sizeof(uint64), chunk * sizeof(uint64));
		nc_slot_add_hashes(&handle, signature, aligned, (int) chunk, false);
		done += chunk;
	} while (done < count);
}

static void
replay_noop(const char *data, Size length)
{
	NcWalHeader header = {0};

	if (length < sizeof(header.magic_and_version))
		return;
	memcpy(&header, data, Min(length, sizeof(header)));
	if ((header.magic_and_version & ~NC_WAL_VERSION_MASK) != NC_WAL_MAGIC)
		return;

	if ((header.magic_and_version & NC_WAL_VERSION_MASK) != NC_WAL_VERSION ||
		length < sizeof(header) ||
		(length - sizeof(header)) % sizeof(uint64) != 0)
		discard_everything();
	else
		replay_hashes(&header, data + sizeof(header),
					  (length - sizeof(header)) / sizeof(uint64));
}

static void
redo(XLogReaderState *record)
{
	previous_redo(record);

	pg_atomic_write_u32(&nc_shmem->redo_seen, 1);
	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) == XLOG_NOOP)
		replay_noop(XLogRecGetData(record), XLogRecGetDataLen(record));
}

void
nc_redo_install_hook(void)
{
	previous_redo = RmgrTable[RM_XLOG_ID].rm_redo;
	RmgrTable[RM_XLOG_ID].rm_redo = redo;
}

bool
nc_redo_has_run(void)
{
	return pg_atomic_read_u32(&nc_shmem->redo_seen) != 0;
}
