/*
 * saved.c
 *		Keeping the filters across a clean restart.
 *
 * The postmaster writes the filters to a file as it exits, and reads them back
 * before it starts any other process.  The file is valid only if no row has
 * been written in between.  Table stamps cannot prove that, since they do not
 * change when the server runs without this library.  But the server updates
 * pg_control before its first write, and so does every tool that alters a
 * cluster.  So we use the file only if pg_control shows a clean shutdown, and
 * is exactly as it was when the file was saved.
 *
 * A locale may change during the restart.  Key signatures detect that, as they
 * include a fingerprint of each collation.
 *
 * A standby saves nothing.  After a restart it can accept queries at an earlier
 * LSN than it stopped at.  A row that was deleted before the standby built its
 * filter could then be live again, and the filter would lack its name.
 *
 * The file has a Header, and then for each source its NcSlot, the bits of its
 * live generation, and its ring.  Each piece is followed by a checksum that is
 * seeded with the previous checksum.
 *
 * Nothing here may keep the server from stopping or starting, so failures are
 * only logged.
 */
#include "postgres.h"

#include <unistd.h>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#include "access/xlog.h"
#include "catalog/pg_control.h"
#include "common/controldata_utils.h"
#include "pgstat.h"
#include "storage/fd.h"
#include "storage/ipc.h"

#include "core/hash.h"
#include "shmem/shmem.h"

#define SAVED_FILE PGSTAT_STAT_PERMANENT_DIRECTORY "/namecheck.filters"
#define SAVED_MAGIC 0x4E43534C /* "NCSL" */

/* Raise this whenever Header, NcSlot or the hashing of keys changes. */
#define SAVED_VERSION 2

/* Small enough that a piece stays in the CPU cache between I/O and checksum. */
#define PIECE_BYTES ((uint64) 256 * 1024)

typedef struct Header
{
	uint32 magic;
	uint32 version;
	uint64 cluster;	  /* see identify_cluster() */
	uint64 memory_kb; /* namecheck.memory */
	uint64 server;	  /* this field and the next two are from NcShmem */
	uint64 secret[2];
	uint64 last_id;
	uint64 count; /* of the slots that follow */
} Header;

typedef struct SavedFile
{
	FILE *stream;
	uint64 checksum; /* of everything read or written so far */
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
	/* C.UTF-8 has no collation version, but its lower() depends on glibc. */
	versions = psprintf("%s %s", versions, gnu_get_libc_version());
#endif
	return XXH3_64bits_withSeed(control, sizeof(ControlFileData),
								nc_hash(versions, strlen(versions)));
}

/* Writes data in pieces, each followed by its checksum.  False on failure. */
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

/* Reads what write_pieces() wrote.  False on failure or a wrong checksum. */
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

/*
 * Lists the slots with a live generation.  A generation that was shrunk for
 * lack of memory is left out, since the restart may raise namecheck.memory.
 */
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

/* Writes a slot, its live generation's bits and its ring. */
static bool
write_slot(SavedFile *file, const NcSlot *slot)
{
	return write_pieces(file, slot, sizeof(NcSlot)) &&
		   write_pieces(file, slot->live.filter.data,
						nc_generation_bytes(&slot->live)) &&
		   write_pieces(file, slot->ring.hashes,
						slot->ring.size * sizeof(uint64));
}

/*
 * Saves the filters as the postmaster exits.  All other processes have gone, so
 * no lock is needed.
 */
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

	/* No fsync is needed: the checksums detect a file torn by a power cut. */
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

/* Reads data into newly allocated shared pages.  Returns NULL on failure. */
static void *
read_pages(SavedFile *file, uint64 bytes)
{
	void *pages = nc_shmem_allocate(bytes);

	if (pages == NULL || read_pieces(file, pages, bytes))
		return pages;
	nc_shmem_free(pages, bytes);
	return NULL;
}

/*
 * Reads what write_slot() wrote.  The slot's statistics and its record of
 * failures are not restored.  After a failure, the caller must free the slot.
 */
static bool
read_slot(SavedFile *file)
{
	NcSlot saved;
	NcSlot *slot;

	if (!read_pieces(file, &saved, sizeof(NcSlot)) ||
		(slot = nc_slot_find_or_create(&(NcSlotRef){saved.source})) == NULL)
		return false;

	saved.live.filter.data = read_pages(file, nc_generation_bytes(&saved.live));
	if (saved.live.filter.data == NULL)
		return false;
	slot->owner = saved.owner;
	slot->had_rows = saved.had_rows;
	slot->live = saved.live;
	slot->history = (NcHistory){saved.history.used, saved.history.defined};
	pg_atomic_write_u64(&slot->live_names, nc_slot_live_names(&saved));
	if (saved.ring.id == 0)
		return true;

	saved.ring.hashes = read_pages(file, saved.ring.size * sizeof(uint64));
	if (saved.ring.hashes == NULL)
		return false;
	slot->ring = saved.ring;
	return true;
}

/* True if the server will start as a standby or from a backup. */
static bool
is_about_to_recover(void)
{
	return access(RECOVERY_SIGNAL_FILE, F_OK) == 0 ||
		   access(STANDBY_SIGNAL_FILE, F_OK) == 0 ||
		   access(BACKUP_LABEL_FILE, F_OK) == 0;
}

/* Fills the slots from a file.  Returns why it cannot be used, or NULL. */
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

/*
 * Loads the saved filters into new shared memory, and arranges the next save.
 * Does nothing in any process but the postmaster.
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

	nc_slots_free_database(InvalidOid);
	nc_shmem->saved_by = 0;
	ereport(LOG, (errmsg("namecheck ignores the saved filters in file \"%s\"",
						 SAVED_FILE),
				  errdetail_internal("%s", why_not)));
}
