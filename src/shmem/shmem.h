/*
 * shmem.h
 *		Shared memory, WAL and saved filters.
 */
#ifndef NC_SHMEM_H
#define NC_SHMEM_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "port/atomics.h"
#include "storage/block.h"
#include "storage/lwlock.h"
#include "storage/spin.h"
#include "utils/freepage.h"
#include "utils/hsearch.h"

#include "core/filter.h"
#include "core_host.h"
#include "server.h"

/*
 * memory.c: the layout of our shared memory, and slots.  The locking rules are
 * at the top of that file.
 *
 * Only the files of shmem/ touch these structs in place.  Other folders work on
 * copies: NcGenerationCopy and NcSlotCopy.
 */

#define NC_MAX_WORKERS 4		/* databases that build at one time */
#define NC_MAX_SCAN_PROCESSES 8 /* a build's leader and its helpers */
#define NC_MAX_REQUESTS 256		/* sources that wait for one worker */
#define NC_FAILURE_SIZE 192

#define NC_OWNER_LEVELS 3

/*
 * The roles that a source's memory, slot and worker are charged to: the table's
 * owner and the roles that administer it, the highest first.  If the chain is
 * short, the table's owner is repeated.  Resources are divided one level at a
 * time, so a role gains nothing by creating more roles.  Roles belong to the
 * whole cluster, so creating more databases gains nothing either.
 */
typedef struct NcOwner
{
	Oid roles[NC_OWNER_LEVELS];
} NcOwner;

/* Identifies a source among all databases. */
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
	double bytes_per_name; /* the memory that this rate needs */
	uint64 missing_bytes;  /* how much smaller it is than was asked for */
	uint64 overfull_at;	   /* with more names than this, a rebuild pays */
	uint64 expected_names; /* estimated from a sample of the table */
	double row_estimate;   /* reltuples, before the scan */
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
	uint64 id;			 /* of the next generation; 0 if there is no build */
	uint64 total_blocks; /* in all the source's tables */

	slock_t mutex;		  /* protects the rest, under the shared lock */
	uint64 done_blocks;	  /* in the ranges that are complete */
	uint64 scanned_names; /* found in the complete ranges */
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
	NcSizing defined;	  /* the watch's then; a change voids "used" */

	int failures;				   /* builds in a row that failed */
	uint64 failed_for;			   /* their nc_source_version() */
	bool out_of_memory;			   /* the last failure was for lack of memory */
	char failure[NC_FAILURE_SIZE]; /* the last failure's message */
	TimestampTz retry_at;		   /* no worker tries again before this */
} NcHistory;

/* A source's latest hashes, for mirrors.  See ring.c. */
typedef struct NcRing
{
	uint64 id;		  /* never reused; 0 if there is no ring */
	uint64 signature; /* of the key that the hashes were computed by */
	uint64 *hashes;	  /* position p is at hashes[p % size] */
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
	pg_atomic_uint64 maybes;	 /* how many of them got a "maybe" */
	int discards;				 /* generations that writers dropped lately */
	TimestampTz discarded_at;	 /* time of the latest discard */
	NcRing ring;				 /* once a mirror has asked for it */
	NcProgress build;			 /* of "next" */
	NcHistory history;			 /* of earlier builds */
} NcSlot;

/* What a database's worker has been asked to build. */
typedef struct NcRequests
{
	bool everything;			   /* look at every source in the database */
	int count;					   /* of triggers */
	Oid triggers[NC_MAX_REQUESTS]; /* the sources to build first */
	NcOwner culprit; /* whose key function hung the last worker, or 0s */
	bool expiry;	 /* delete the rows that have expired */
} NcRequests;

/* A worker that is running or starting. */
typedef struct NcWorker
{
	Oid database;			 /* InvalidOid if the entry is free */
	int pid;				 /* 0 until the process has started */
	TimestampTz launched_at; /* when the postmaster was asked for it */
	NcRequests requests;	 /* not yet fetched by the worker */
	NcOwner owner;			 /* of the source that it is building */
	Oid successor; /* the database that is to get this entry, if any */
	NcOwner successor_owner;
} NcWorker;

typedef struct NcShmem
{
	/*
	 * Incremented whenever a live generation is installed or dropped.  A check
	 * reads no other field, so this one has a cache line to itself.
	 */
	pg_atomic_uint64 version;
	char padding[PG_CACHE_LINE_SIZE - sizeof(pg_atomic_uint64)];

	LWLock *lock;	  /* see memory.c */
	uint64 last_id;	  /* of any generation or ring */
	uint64 server;	  /* random; identifies this start of the server */
	uint64 secret[2]; /* random; for the seals of mirrors' cursors */
	pg_atomic_uint64 overtakes; /* see nc_overtake_first_writers() */
	uint64 saved_by;			/* "server" of the saved file we loaded, or 0 */
	pg_atomic_uint32 redo_seen; /* our redo function has run */
	NcWorker workers[NC_MAX_WORKERS]; /* at most one for each database */
	TimestampTz crowded_at;		/* when a worker last found no process free */
	FreePageManager free_pages; /* pages with no generation or ring */
	uint64 free_bytes;			/* total size of the free pages */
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

/* Allocating needs the exclusive lock. */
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

/* Rounds a size up to what the allocator would set aside for it. */
static inline uint64
nc_whole_pages(uint64 bytes)
{
	return TYPEALIGN64(FPM_PAGE_SIZE, bytes);
}

/* A source's identity, with a hint that saves looking its slot up. */
typedef struct NcSlotRef
{
	NcSourceId source;
	NcSlot *slot; /* where it was last found, or NULL */

	/* Set by nc_slot_add_hashes(), if it added one hash that was new. */
	uint64 first_in; /* the live generation's id; otherwise 0 */
	uint64 first_hash;
	uint64 overtakes; /* nc_shmem->overtakes before that */
} NcSlotRef;

/* What fair_share.c and reclaim.c need to know about a slot. */
typedef struct NcSlotSummary
{
	NcSourceId source;
	NcOwner owner;	   /* of the table */
	bool has_rows;	   /* as far as shared memory knows */
	uint64 names;	   /* in the live generation */
	uint64 bytes;	   /* of its generations and its ring */
	const void *pages; /* of the live generation, or NULL */
} NcSlotSummary;

extern NcSlotSummary *nc_slots_list(int *count);
extern bool nc_slots_are_full(void);
extern void nc_slot_free(NcSourceId source);
extern void nc_slots_free_database(Oid database);

/* These need the lock; all but the first need it exclusively. */
extern NcSlot *nc_slot_find(NcSlotRef *ref);
extern NcSlot *nc_slot_find_or_create(NcSlotRef *ref);
extern void nc_slot_drop_live(NcSlot *slot);
extern void nc_slot_drop_build(NcSlot *slot);
extern void nc_slot_drop_ring(NcSlot *slot);
extern void nc_slot_drop_all(NcSlot *slot);

/* Returns the approximate number of names, which removals can take below 0. */
static inline uint64
nc_slot_live_names(NcSlot *slot)
{
	return Max((int64) pg_atomic_read_u64(&slot->live_names), 0);
}

/*
 * fair_share.c: choosing which sources to evict.
 */

/* An amount of memory, or one slot or worker, that is in use. */
typedef struct NcShare
{
	NcOwner owner;
	int item; /* the caller's number for it */
	uint64 amount;
	uint64 order; /* of one owner's shares, the lowest is evicted first */
} NcShare;

/* Consecutive shares whose owners agree in their first "level" roles. */
typedef struct NcShareGroup
{
	NcShare *shares;
	int count;
	int level;
} NcShareGroup;

extern int nc_owners_common_levels(NcOwner a, NcOwner b);
extern uint64 nc_shares_find_rival(NcShare *shares, int count, NcOwner wanting,
								   NcShareGroup *rival);
extern NcShareGroup nc_shares_largest_owner(NcShareGroup group);
extern uint64 nc_needed_bytes(const NcGeneration *generation, uint64 names);
extern uint64 nc_make_room(NcOwner owner, uint64 needed);
extern uint64 nc_take_from_rival(NcOwner owner, uint64 needed, uint64 owed);
extern bool nc_choose_slot_to_take(NcOwner owner, bool has_rows,
								   NcSourceId *loser);

/* The capacity that leaves a table some room to grow. */
static inline uint64
nc_capacity_for(uint64 names)
{
	return names + names / 4;
}

/*
 * generation.c: reading a source's generations, and adding and removing hashes.
 *
 * The functions that take an NcSlotRef pointer do nothing, or find nothing,
 * when the library is not preloaded.
 */

/* The key signature of a writer that cannot hash.  No generation has it. */
#define NC_NO_SIGNATURE UINT64CONST(0)

/* The kind of write that produced some hashes. */
typedef enum NcWrite
{
	NC_INSERTED, /* new rows */
	NC_CHANGED,	 /* new versions, whose key may be new */
	NC_MOVED,	 /* new versions with an unchanged key; not for the ring */
	NC_TAGGED /* rows of our own tables: each hash follows its nc_ring_tag() */
} NcWrite;

/* A backend's copy of a live generation.  The bits themselves are shared. */
typedef struct NcGenerationCopy
{
	uint64 version; /* the copy is good while shared memory has this one */
	NcGeneration generation;
} NcGenerationCopy;

/* A slot at one moment; all zero if the source has none.  See NcSlot. */
typedef struct NcSlotCopy
{
	bool has_slot;
	NcOwner owner;
	NcGeneration live;
	uint64 names; /* in "live" */
	uint64 checks;
	uint64 maybes;
	uint64 build_id; /* 0 if nobody builds */
	uint64 done_blocks;
	uint64 total_blocks;
	int discards;
	TimestampTz discarded_at;
	NcHistory history;
} NcSlotCopy;

extern void nc_generation_fetch(NcSlotRef *ref, NcGenerationCopy *copy);
extern void nc_slot_fetch(NcSlotRef *ref, NcSlotCopy *copy);
extern void nc_slot_count_checks(NcSlotRef *ref, uint64 checks, uint64 maybes);
extern bool nc_slot_added_first(const NcSlotRef *ref, uint64 generation,
								uint64 hash);
extern void nc_overtake_first_writers(void);
extern bool nc_slot_add_hashes(NcSlotRef *ref, uint64 signature,
							   const uint64 *hashes, int count, NcWrite write);
extern void nc_generation_copy_bits(const NcGeneration *generation,
									uint64 start, uint64 length, char *bits);
extern void nc_generations_discard_all(void);

extern void nc_remove_install_hooks(void);
extern void nc_remove_at_commit(NcSlotRef slot, uint64 generation, uint64 hash);

/* Needs the lock. */
extern uint64 nc_generation_add(const NcGeneration *generation,
								const uint64 *hashes, int count);

/* True if the generation is still live, so that the reads so far were valid. */
static inline bool
nc_generation_is_current(const NcGenerationCopy *copy)
{
	pg_read_barrier();
	return pg_atomic_read_u64(&nc_shmem->version) == copy->version;
}

/*
 * Tests a hash.  Valid only if nc_generation_is_current() is true afterwards.
 */
static inline bool
nc_generation_contains(const NcGenerationCopy *copy, uint64 hash)
{
	if (unlikely(copy->generation.counting))
		return nc_counting_contains(&copy->generation.filter, hash);
	return nc_filter_contains(&copy->generation.filter, hash);
}

/*
 * next_generation.c: a slot's next generation, from empty to live.
 *
 * A builder can lose its build at any moment: to another builder, to a writer
 * with another key signature, or to a source that needs the memory.  From then
 * on, every call with its NcBuildRef does nothing and reports the loss.
 */

/* Identifies one build of one source. */
typedef struct NcBuildRef
{
	NcSlotRef slot;
	uint64 id; /* of its generation; 0 until the build has begun */
} NcBuildRef;

typedef enum NcBuildResult
{
	NC_BUILD_OK,
	NC_BUILD_UNFINISHED, /* all is well, and there are more steps to take */
	NC_BUILD_LOCKED,	 /* the step needs a lock that someone else has */
	NC_BUILD_BUSY,		 /* somebody else is building */
	NC_BUILD_LOST,		 /* the build was dropped, or its source changed */
	NC_BUILD_NO_SLOT,
	NC_BUILD_NO_MEMORY
} NcBuildResult;

extern NcBuildResult nc_next_begin(NcBuildRef *build, NcOwner owner,
								   bool has_rows, bool take_over);
extern NcBuildResult nc_next_allocate(NcBuildRef *build, NcOwner owner,
									  NcGeneration plan, uint64 total_blocks);
extern bool nc_next_exists(NcBuildRef *build);
extern bool nc_next_add(NcBuildRef *build, const uint64 *hashes, int count);
extern bool nc_next_make_live(NcBuildRef *build, const NcHistory *history,
							  uint64 *scanned_names);
extern void nc_next_abandon(NcBuildRef *build);
extern void nc_slot_note_failure(NcSlotRef *ref, NcOwner owner,
								 uint64 failed_for, const char *message,
								 bool out_of_memory);
extern uint64 nc_overfull_at(uint64 capacity, double rate);

/* Returns the wait after repeated failures: from 1 to 256 seconds. */
static inline int
nc_back_off_ms(int earlier_setbacks)
{
	return 1000 << Min(earlier_setbacks, 8);
}

/* The processes of a scan are numbered; helpers count from 1. */
#define NC_LEADER 0

extern void nc_ranges_offer(NcBuildRef *build, NcRange blocks);
extern bool nc_ranges_claim(NcBuildRef *build, int process, BlockNumber length,
							NcRange *range);
extern void nc_ranges_complete(NcBuildRef *build, int process, uint64 names);
extern bool nc_ranges_outstanding(NcBuildRef *build);
extern bool nc_ranges_take_back(NcBuildRef *build, NcRange *range);

/*
 * ring.c: the latest hashes of a source, which keep mirrors current.
 */

/* How far a mirror has followed one source.  It has no padding. */
typedef struct NcRingPlace
{
	uint64 ring;	   /* its id */
	uint64 position;   /* of the first hash that the mirror may lack */
	uint64 generation; /* whose bits the mirror began with */
	uint64 full_at;	   /* past this position, the mirror's copy is too full */
	uint64 seal;	   /* see nc_ring_seal() */
} NcRingPlace;

extern uint64 nc_ring_tag(NcName ns);
extern uint64 nc_ring_seal(const NcRingPlace *place);
extern bool nc_ring_join(NcSlotRef *ref, uint64 generation, bool tagged,
						 NcRingPlace *place);
extern uint64 nc_ring_id(NcSlotRef *ref);
extern void nc_ring_note_freed(NcSlotRef *ref, uint64 signature,
							   const uint64 *hashes, int count);
extern void nc_ring_note_misses(NcSlotRef *ref);
extern int64 nc_ring_count_since(NcSlotRef *ref, uint64 signature,
								 const NcRingPlace *place);
extern bool nc_ring_copy(NcSlotRef *ref, const NcRingPlace *place, int64 count,
						 uint64 *hashes);

/* Needs the lock. */
extern void nc_ring_append(NcRing *ring, const uint64 *hashes, int count);

/*
 * saved.c: keeping the filters across a clean restart.
 */

extern bool nc_save_filters;

extern void nc_saved_load(void);

/*
 * trigger_list.c: a shared list of the tables that may have one of our
 * triggers.
 */

/* The fields by which the list can be searched. */
typedef enum NcTriggerField
{
	NC_BY_NAMESPACE,
	NC_BY_TRIGGER_NAME,
	NC_TRIGGER_FIELDS
} NcTriggerField;

/* As a hash in the list or in a search, this matches every other. */
#define NC_ANY_HASH 0

typedef struct NcListedTrigger
{
	Oid database;
	Oid table;
	uint32 hashes[NC_TRIGGER_FIELDS]; /* of the fields' strings */
} NcListedTrigger;

extern void nc_trigger_list_request(void);
extern void nc_trigger_list_attach(void);

/* These do nothing, or find nothing, when the library is not preloaded. */
extern bool nc_trigger_list_search(NcTriggerField field, uint32 hash,
								   List **tables, uint64 *resets);
extern void nc_trigger_list_fill(List *triggers, uint64 resets);
extern void nc_trigger_list_add(const NcListedTrigger *trigger);
extern void nc_trigger_list_reset(Oid database);

static inline bool
nc_listed_trigger_matches(const NcListedTrigger *trigger, NcTriggerField field,
						  uint32 hash)
{
	return hash == trigger->hashes[field] || hash == NC_ANY_HASH ||
		   trigger->hashes[field] == NC_ANY_HASH;
}

/*
 * wal.c: logging hashes for standbys, and replaying them.
 */

extern void nc_wal_install_hooks(void);
extern void nc_wal_add_hashes(NcSourceId source, uint64 signature,
							  const uint64 *hashes, int count, NcWrite write);
extern void nc_wal_log_signature(NcSourceId source, uint64 signature);
extern void nc_redo_install_hooks(void);
extern bool nc_redo_has_run(void);

/*
 * workers.c: starting background processes, and passing requests to them.
 *
 * What they do once started is in build/worker.c.
 */

/* For any backend.  Only nc_workers_wait_for_exit() waits. */
extern void nc_requests_add(NcRequests *requests, Oid trigger);
extern bool nc_worker_request(const NcRequests *requests, NcOwner owner);
extern bool nc_helpers_are_in_the_way(void);
extern bool nc_helper_launch(int number, const void *extra, Size size);
extern void nc_workers_wait_for_exit(Oid database);

/* For a worker. */
extern bool nc_worker_register(Oid database);
extern void nc_worker_take_requests(NcRequests *requests);
extern void nc_worker_charge_to(NcOwner owner);
extern bool nc_worker_must_make_way(void);
extern bool nc_worker_leave_unless_asked(void);

extern void nc_nap(int milliseconds);

#endif
