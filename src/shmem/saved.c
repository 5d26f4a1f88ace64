/*
 * saved.c
 *		Keeping the filters across a clean restart.
 *
 * The postmaster writes them as it exits, and reads them before it starts any
 * other process.  Table stamps cannot vouch for such a file, as they miss rows
 * that were written without the preload.  The control file can: the server
 * changes it before its first write, and so does every tool that alters a
 * cluster.  So the file counts only beside the very control file that it was
 * saved with, which must show a clean shutdown.
 *
 * A locale may change during the restart.  Key signatures cover that, as they
 * have a fingerprint of each collation.
 *
 * Standbys are left out.  One can open for queries at an earlier point than it
 * stopped at, where rows are live that its filters never had.
 *
 * The file is a header, and for each slot a record, its bits and its ring. Each
 * piece is followed by a checksum that starts from the one before.
 *
 * Nothing here may keep the server from stopping or starting, so failures are
 * only logged.
 */
#include "postgres.h"

#include "shmem/shmem.h"

#include <unistd.h>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#include "access/xlog.h"
#include "catalog/pg_control.h"
#include "common/controldata_utils.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"
#include "storage/ipc.h"

#include "core/hash.h"

#define SAVED_FILE PGSTAT_STAT_PERMANENT_DIRECTORY "/namecheck.filters"
#define SAVED_MAGIC 0x4E43534C /* "NCSL" */

/* Raise this with any change in the layout, or in how a key is hashed. */
#define SAVED_VERSION 2

/* Small enough to be still in the CPU's cache for its checksum. */
#define PIECE_BYTES ((uint64) 256 * 1024)

typedef struct Header
{
	uint32 magic;
	uint32 version;
	uint64 cluster; /* see identify_cluster() */
	uint64 memory_kb;
	uint64 server;	  /* see NcShmem */
	uint64 secret[2]; /* likewise */
	uint64 last_id;
	uint64 count; /* of the records */
} Header;

/* What is kept of a slot.  Pointers are set anew. */
typedef struct Record
{
	NcSourceId source;
	NcOwner owner;
	bool had_rows;
	NcGeneration live;
	uint64 names;
	NcSizing used;
	NcSizing defined;
	uint64 ring_id; /* 0 if it has none for the live generation's key */
	uint64 ring_size;
	uint64 ring_head;
} Record;

typedef struct SavedFile
{
	FILE *stream;
	uint64 checksum; /* of all so far */
} SavedFile;

bool nc_save_filters = true;

/*
 * Hashes the control file, and the versions of the code that computes keys.
 * Returns 0 unless the cluster is a primary that was shut down cleanly.
 */
static uint64
identify_cluster(void)
{
	const char *versions = PG_VERSION_STR;
	ControlFileData *control;
	bool is_intact;

	if (IsBinaryUpgrade || access("global/pg_control", R_OK) != 0)
		return 0;
	control = get_controlfile(DataDir, &is_intact);
	if (!is_intact || control->state != DB_SHUTDOWNED)
		return 0;

#ifdef __GLIBC__
	/* C.UTF-8 has no version of its own, yet lower() follows the library. */
	versions = psprintf("%s %s", versions, gnu_get_libc_version());
#endif
	return XXH3_64bits_withSeed(control, sizeof(ControlFileData),
								nc_hash(versions, strlen(versions)));
}

static bool
write_pieces(SavedFile *file, const void *data, uint64 bytes)
{
	for (uint64 done = 0; done < bytes; done += PIECE_BYTES)
	{
		const char *piece = (const char *) data + done;
		Size length = Min(PIECE_BYTES, bytes - done);

		file->checksum = XXH3_64bits_withSeed(piece, length, file->checksum);
		if (fwrite(piece, length, 1, file->stream) != 1 ||
			fwrite(&file->checksum, sizeof(uint64), 1, file->stream) != 1)
			return false;
	}
	return true;
}

static bool
read_pieces(SavedFile *file, void *data, uint64 bytes)
{
	for (uint64 done = 0; done < bytes; done += PIECE_BYTES)
	{
		char *piece = (char *) data + done;
		Size length = Min(PIECE_BYTES, bytes - done);
		uint64 stored;

		if (fread(piece, length, 1, file->stream) != 1 ||
			fread(&stored, sizeof(uint64), 1, file->stream) != 1)
			return false;
		file->checksum = XXH3_64bits_withSeed(piece, length, file->checksum);
		if (stored != file->checksum)
			return false;
	}
	return true;
}

/* A filter that lacked memory is not saved: the restart may bring more. */
static List *
slots_to_save(void)
{
	List *slots = NIL;
	HASH_SEQ_STATUS scan;
	NcSlot *slot;

	hash_seq_init(&scan, nc_slots);
	while ((slot = hash_seq_search(&scan)) != NULL)
	{
		if (slot->live.id != 0 && slot->live.missing_bytes == 0)
			slots = lappend(slots, slot);
	}
	return slots;
}

static bool
write_slot(SavedFile *file, NcSlot *slot)
{
	const NcRing *ring = &slot->ring;
	Record record;

	memset(&record, 0, sizeof(Record));
	record.source = slot->source;
	record.owner = slot->owner;
	record.had_rows = slot->had_rows;
	record.live = slot->live;
	record.names = nc_slot_live_names(slot);
	record.used = slot->history.used;
	record.defined = slot->history.defined;
	if (ring->id != 0 && ring->signature == slot->live.signature)
	{
		record.ring_id = ring->id;
		record.ring_size = ring->size;
		record.ring_head = ring->head;
	}
	return write_pieces(file, &record, sizeof(Record)) &&
		   write_pieces(file, slot->live.filter.data,
						nc_generation_bytes(&slot->live)) &&
		   write_pieces(file, ring->hashes, record.ring_size * sizeof(uint64));
}

/* Runs when all other processes have gone, so it takes no lock. */
static void
save_at_exit(int code, Datum arg)
{
	List *slots = code == 0 && nc_save_filters ? slots_to_save() : NIL;
	Header header = {SAVED_MAGIC,
					 SAVED_VERSION,
					 slots != NIL ? identify_cluster() : 0,
					 nc_memory_kb,
					 nc_shmem->server,
					 {nc_shmem->secret[0], nc_shmem->secret[1]},
					 nc_shmem->last_id,
					 list_length(slots)};
	SavedFile file = {0};
	bool written;
	ListCell *cell;

	if (header.cluster == 0)
		return;

	/* There is no fsync, as the checksums show what a power cut has torn. */
	file.stream = AllocateFile(SAVED_FILE, PG_BINARY_W);
	written =
		file.stream != NULL && write_pieces(&file, &header, sizeof(Header));
	foreach(cell, slots)
		written = written && write_slot(&file, lfirst(cell));
	if (file.stream != NULL && FreeFile(file.stream) != 0)
		written = false;
	if (written)
		return;

	ereport(LOG,
			(errcode_for_file_access(),
			 errmsg("namecheck could not write file \"%s\": %m", SAVED_FILE),
			 errdetail("The filters will be built from the tables.")));
	unlink(SAVED_FILE);
}

static bool
read_ring(SavedFile *file, const Record *record, NcRing *ring)
{
	uint64 bytes = record->ring_size * sizeof(uint64);

	ring->hashes = nc_shmem_allocate(bytes);
	if (ring->hashes == NULL)
		return false;
	ring->id = record->ring_id;
	ring->signature = record->live.signature;
	ring->size = record->ring_size;
	ring->head = record->ring_head;
	return read_pieces(file, ring->hashes, bytes);
}

/* Reads a record into a new slot.  After a failure that must be freed. */
static bool
read_slot(SavedFile *file)
{
	Record record;
	NcSlot *slot;
	uint64 bytes;

	if (!read_pieces(file, &record, sizeof(Record)))
		return false;

	slot = nc_slot_find_or_create(&(NcSlotRef){record.source});
	bytes = nc_generation_bytes(&record.live);
	record.live.filter.data = slot != NULL ? nc_shmem_allocate(bytes) : NULL;
	if (record.live.filter.data == NULL)
		return false;

	slot->owner = record.owner;
	slot->had_rows = record.had_rows;
	slot->live = record.live;
	slot->history.used = record.used;
	slot->history.defined = record.defined;
	pg_atomic_write_u64(&slot->live_names, record.names);
	return read_pieces(file, slot->live.filter.data, bytes) &&
		   (record.ring_id == 0 || read_ring(file, &record, &slot->ring));
}

static bool
is_about_to_recover(void)
{
	return access(RECOVERY_SIGNAL_FILE, F_OK) == 0 ||
		   access(STANDBY_SIGNAL_FILE, F_OK) == 0 ||
		   access(BACKUP_LABEL_FILE, F_OK) == 0;
}

/* Fills the slots from a file.  Returns why it must not count, or NULL. */
static const char *
read_file(SavedFile *file)
{
	bool intact = true;
	Header header;

	if (!read_pieces(file, &header, sizeof(Header)) ||
		header.magic != SAVED_MAGIC || header.version != SAVED_VERSION)
		return "It is damaged, or of another version.";
	if (header.cluster != identify_cluster() || is_about_to_recover())
		return "The cluster or the software is not as it was at that shutdown.";
	if (header.memory_kb > (uint64) nc_memory_kb ||
		header.count > (uint64) nc_max_sources)
		return "There is less room for filters than there was.";

	LWLockAcquire(nc_shmem->lock, LW_EXCLUSIVE);
	for (uint64 i = 0; intact && i < header.count; i++)
		intact = read_slot(file);
	LWLockRelease(nc_shmem->lock);
	if (!intact)
		return "It is damaged.";

	nc_shmem->last_id = header.last_id;
	nc_shmem->saved_by = header.server;
	memcpy(nc_shmem->secret, header.secret, sizeof(header.secret));
	return NULL;
}

static void
free_all_slots(void)
{
	int count;
	NcSlotSummary *slots = nc_slots_list(&count);

	for (int i = 0; i < count; i++)
		nc_slot_free(slots[i].source);
	pfree(slots);
}

/*
 * Loads the saved filters into new shared memory, and arranges the next save.
 * It does nothing in any process but the postmaster.
 */
void
nc_saved_load(void)
{
	SavedFile file = {0};
	const char *why_not;

	if (IsUnderPostmaster || !IsPostmasterEnvironment)
		return;
	on_shmem_exit(save_at_exit, 0);

	file.stream = AllocateFile(SAVED_FILE, PG_BINARY_R);
	if (file.stream == NULL)
		return;
	why_not = read_file(&file);
	FreeFile(file.stream);
	if (durable_unlink(SAVED_FILE, LOG) != 0 && why_not == NULL)
		why_not = "It could not be removed.";
	if (why_not == NULL)
		return;

	free_all_slots();
	nc_shmem->saved_by = 0;
	ereport(LOG, (errmsg("namecheck ignores the saved filters in file \"%s\"",
						 SAVED_FILE),
				  errdetail_internal("%s", why_not)));
}
