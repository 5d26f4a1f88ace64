/*
 * memory.h
 *		The shared memory that holds every source's filter.
 *
 * The structs are open to the files of shared/ alone.  Other layers see
 * copies: NcGenerationCopy and NcSlotCopy, in generation.h.
 */
#ifndef NC_MEMORY_H
#define NC_MEMORY_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/block.h"
#include "storage/lwlock.h"
#include "storage/spin.h"
#include "utils/freepage.h"

#include "filter/counting.h"

#define NC_MAX_SOURCES 1024
#define NC_MAX_WORKERS 4 /* databases that build at one time */
#define NC_MAX_LANES 8	 /* processes that share one scan */
#define NC_FAILURE_SIZE 192

/* Clones of a template share OIDs, so the database is part of the identity. */
typedef struct NcSourceId
{
	Oid database;
	Oid trigger;
} NcSourceId;

/* One bit array of a source, and what it was built for. */
typedef struct NcGeneration
{
	uint64 id; /* never reused; 0 if there is no generation */
	NcFilter filter;
	bool counting;
	uint64 signature; /* of the key that was hashed */
	uint64 stamp;	  /* of the catalog before the scan */
	uint64 capacity;
	double target_rate;
	uint64 missing_bytes; /* what the arena lacked for that rate */
	uint64 overfull_at;	  /* names at which a rebuild pays */
	double row_estimate;  /* the planner's, before the scan */
	TimestampTz built_at;
} NcGeneration;

/* Blocks [start, end) of one table. */
typedef struct NcRange
{
	Oid table;
	BlockNumber start;
	BlockNumber end;
} NcRange;

/* The work on a slot's next generation. */
typedef struct NcBuild
{
	uint64 id; /* that of the generation; 0 if nobody builds */
	bool manual;
	uint64 total_blocks;

	slock_t mutex; /* protects the rest, from holders of the shared lock */
	uint64 done_blocks;
	uint64 scanned_names;
	NcRange unclaimed;
	NcRange claimed[NC_MAX_LANES];
} NcBuild;

typedef struct NcSizing
{
	double rate;
	uint64 capacity; /* 0: from the table */
} NcSizing;

/* What a slot remembers from one generation to the next. */
typedef struct NcHistory
{
	bool lost_generation; /* a writer has discarded one */
	int16 column;		  /* to recognize the column after a rename */
	NcSizing used;		  /* by the last build, perhaps at a DBA's request */
	NcSizing defined;	  /* "used" holds while the definition says this */

	int failures;	   /* builds in a row that failed */
	uint64 failed_for; /* their signature and stamp, combined */
	bool out_of_memory;
	char failure[NC_FAILURE_SIZE];
	TimestampTz retry_at;
} NcHistory;

typedef struct NcSlot
{
	NcSourceId source; /* all zero if the slot is free */
	NcGeneration live;
	NcGeneration next;
	pg_atomic_uint64 live_names;
	pg_atomic_uint64 next_names; /* announced; the scan counts its own */
	pg_atomic_uint64 checks;
	pg_atomic_uint64 maybes;
	int discards; /* by writers, each soon after the last */
	TimestampTz discarded_at;
	NcBuild build;
	NcHistory history;
} NcSlot;

typedef struct NcRosterEntry
{
	Oid database; /* InvalidOid if the entry is free */
	int pid;	  /* 0 until the worker has started */
	bool asked_again;
	TimestampTz launched_at;
} NcRosterEntry;

typedef struct NcShmem
{
	/* All that readers look at, so it has a cache line to itself. */
	pg_atomic_uint64 version;
	char padding[PG_CACHE_LINE_SIZE - sizeof(pg_atomic_uint64)];

	LWLock *lock;
	uint64 last_id;
	pg_atomic_uint32 redo_seen; /* our redo function has run */
	NcRosterEntry roster[NC_MAX_WORKERS];
	FreePageManager free_pages;
	char *pages;
	int slots_used; /* no slot from here on is in use */
	NcSlot slots[NC_MAX_SOURCES];
} NcShmem;

/* A source's identity, and the slot where it was last found. */
typedef struct NcSlotRef
{
	NcSourceId source;
	NcSlot *slot;
} NcSlotRef;

extern int nc_memory_kb;
extern NcShmem *nc_shmem; /* NULL unless the library is preloaded */

extern void nc_shmem_install_hooks(void);
extern int nc_shmem_list_sources(NcSourceId sources[NC_MAX_SOURCES]);
extern bool nc_shmem_has_free_slot(void);
extern void nc_shmem_forget(NcSourceId source);

/* These need the arena's lock; all but the first need it exclusively. */
extern NcSlot *nc_slot_find(NcSlotRef *handle);
extern NcSlot *nc_slot_find_or_create(NcSlotRef *handle);
extern void nc_slot_drop_live(NcSlot *slot);
extern void nc_slot_drop_build(NcSlot *slot);
extern void *nc_shmem_allocate(uint64 bytes);
extern uint64 nc_shmem_largest_free(void);

static inline bool
nc_same_source(NcSourceId a, NcSourceId b)
{
	return a.database == b.database && a.trigger == b.trigger;
}

static inline bool
nc_same_sizing(NcSizing a, NcSizing b)
{
	return a.rate == b.rate && a.capacity == b.capacity;
}

static inline uint64
nc_generation_bytes(const NcGeneration *generation)
{
	return nc_shape_bytes(generation->filter.shape) *
		   (generation->counting ? NC_COUNTER_BITS : 1);
}

#endif
