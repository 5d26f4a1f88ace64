/*
 * memory.h
 *		The layout of our shared memory.  memory.c has the locking rules.
 *
 * Only the files of shmem/ touch these structs in place.  Other layers get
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
#include "utils/hsearch.h"

#include "core/filter.h"
#include "shmem/owner.h"

#define NC_MAX_WORKERS 4		/* databases that build at one time */
#define NC_MAX_SCAN_PROCESSES 8 /* a build's leader and its helpers */
#define NC_MAX_REQUESTS 256		/* sources that wait for one worker */
#define NC_FAILURE_SIZE 192

/* Names a source in the whole server. */
typedef struct NcSourceId
{
	Oid database; /* needed, since clones of a template share OIDs */
	Oid trigger;  /* the row trigger on the source's own table */
} NcSourceId;

/* One bit array of a source, and what it was built for. */
typedef struct NcGeneration
{
	uint64 id;			   /* never reused; 0 if there is no generation */
	NcFilter filter;	   /* its shape, and its pages */
	bool counting;		   /* it has counters in place of bits */
	uint64 signature;	   /* of the key that its names were hashed by */
	uint64 stamp;		   /* of the table, from before the scan */
	uint64 capacity;	   /* the names that it was meant to hold */
	double target_rate;	   /* of false positives, with that many names */
	double bytes_per_name; /* what that rate takes */
	uint64 missing_bytes;  /* how much smaller it is than was asked for */
	uint64 overfull_at;	   /* with more names than this, a rebuild pays */
	uint64 expected_names; /* what a sample of the table promised */
	double row_estimate;   /* the planner's, before the scan */
	TimestampTz built_at;  /* when it went live */
	bool has_misses;	   /* namecheck_verify() found names that it lacks */
} NcGeneration;

/* Some consecutive blocks of a table or partition. */
typedef struct NcRange
{
	Oid table;
	BlockNumber start;
	BlockNumber end; /* the first block beyond it */
} NcRange;

/* How far the build of a slot's next generation has come. */
typedef struct NcProgress
{
	uint64 id;			 /* that of the generation; 0 if nobody builds */
	uint64 total_blocks; /* in all the source's tables */

	slock_t mutex;		  /* protects the rest, under the shared lock */
	uint64 done_blocks;	  /* in the ranges that are complete */
	uint64 scanned_names; /* found in those */
	NcRange unclaimed;	  /* what is left of the table being scanned */
	NcRange claimed[NC_MAX_SCAN_PROCESSES]; /* what each process is reading */
} NcProgress;

/* What decides the size of a generation. */
typedef struct NcSizing
{
	double rate;	 /* of false positives */
	uint64 capacity; /* in names; 0 to go by the table's size */
} NcSizing;

/* What a slot remembers from one generation to the next. */
typedef struct NcHistory
{
	bool lost_generation; /* a writer has discarded one */
	NcSizing used;		  /* by the last build, perhaps at a DBA's request */
	NcSizing defined;	  /* "used" holds while the watch still says this */

	int failures;				   /* builds in a row that failed */
	uint64 failed_for;			   /* their nc_source_version() */
	bool out_of_memory;			   /* the last one found no room */
	char failure[NC_FAILURE_SIZE]; /* the last one's message */
	TimestampTz retry_at;		   /* no worker tries again before this */
} NcHistory;

/* A source's latest hashes, for mirrors.  See ring.c. */
typedef struct NcRing
{
	uint64 id;		  /* never reused; 0 if there is no ring */
	uint64 signature; /* of the key that they were made by */
	uint64 *hashes;	  /* the one at position p is at p % size */
	uint64 size;	  /* a power of two */

	slock_t mutex; /* protects the rest, under the shared lock */
	uint64 head;   /* the position of the next hash */
} NcRing;

/* A source's entry in shared memory. */
typedef struct NcSlot
{
	NcSourceId source;			 /* the hash key; zero once the slot is freed */
	NcOwner owner;				 /* of the table, at the last build */
	bool had_rows;				 /* the table had blocks then */
	NcGeneration live;			 /* what checks read */
	NcGeneration next;			 /* what a build is filling */
	pg_atomic_uint64 live_names; /* roughly how many "live" holds */
	pg_atomic_uint64 next_names; /* added by writers; a scan counts its own */
	pg_atomic_uint64 checks;	 /* names asked about */
	pg_atomic_uint64 maybes;	 /* those of them that got a "maybe" */
	int discards;				 /* by writers, each soon after the last */
	TimestampTz discarded_at;	 /* the latest of those */
	NcRing ring;				 /* once a mirror has asked for it */
	NcProgress build;			 /* of "next" */
	NcHistory history;			 /* of earlier builds */
} NcSlot;

/* What a database's worker has been asked to build. */
typedef struct NcRequests
{
	bool everything;			   /* whatever needs it, in the database */
	int count;					   /* of triggers */
	Oid triggers[NC_MAX_REQUESTS]; /* of the sources to begin with */
	NcOwner culprit; /* whose key function ended the last worker, or zeros */
} NcRequests;

/* A worker that is running or starting. */
typedef struct NcWorker
{
	Oid database;			 /* InvalidOid if the entry is free */
	int pid;				 /* 0 until the process has started */
	TimestampTz launched_at; /* when the postmaster was asked for it */
	NcRequests requests;	 /* those that it has not yet taken */
	NcOwner owner;			 /* of the source that it is building */
	Oid successor; /* the database that it must make way for, if any */
	NcOwner successor_owner;
} NcWorker;

typedef struct NcShmem
{
	/*
	 * Moves whenever a live generation comes or goes.  It is all that a check
	 * reads here, so it has a cache line to itself.
	 */
	pg_atomic_uint64 version;
	char padding[PG_CACHE_LINE_SIZE - sizeof(pg_atomic_uint64)];

	LWLock *lock;				/* see memory.c */
	uint64 last_id;				/* of any generation or ring */
	uint64 server;				/* random; tells this run from others */
	uint64 secret[2];			/* random; for the seals of mirrors' cursors */
	uint64 saved_by;			/* the run whose rings we have, or 0 */
	pg_atomic_uint32 redo_seen; /* our redo function has run */
	NcWorker workers[NC_MAX_WORKERS]; /* at most one for each database */
	TimestampTz crowded_at;		/* when a worker last found no process free */
	FreePageManager free_pages; /* those that hold no generation */
	uint64 free_bytes;			/* in those, however scattered */
	char *pages;				/* where page 0 would be */
} NcShmem;

extern int nc_memory_kb;
extern int nc_max_sources;

/* Both are NULL unless the library is preloaded. */
extern NcShmem *nc_shmem;
extern HTAB *nc_slots;

extern void nc_shmem_request(void);
extern void nc_shmem_attach(void);
extern bool nc_shmem_has_room(uint64 bytes);

/* These need the lock, exclusively. */
extern void *nc_shmem_allocate(uint64 bytes);
extern void nc_shmem_free(void *pages, uint64 bytes);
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

/* Rounds a size up to what the allocator would set aside for it. */
static inline uint64
nc_whole_pages(uint64 bytes)
{
	return TYPEALIGN64(FPM_PAGE_SIZE, bytes);
}

#endif
