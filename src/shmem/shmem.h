/*
 * shmem.h
 *		Shared memory, WAL and saved filters.
 *
 * LOCKING RULES
 *
 * One LWLock, nc_shmem->lock, protects NcShmem and every NcSlot.  Comments in
 * shmem/ and build/ call it "the lock".  Other folders never take it; they work
 * on an NcGenerationCopy or an NcSlotCopy.
 *
 * - Changing a slot, a worker's entry or the free pages needs the lock in
 *   exclusive mode.
 * - Shared mode is enough to write to a generation's bits or to a slot's atomic
 *   counters.  Take the lock first and then look the slot up: a pointer from
 *   before may lead to pages that have been freed.
 * - Appending to a ring and claiming a build's blocks are too frequent for
 *   exclusive mode.  They need shared mode and then the slot's spinlock.
 * - Reading a live generation's bits needs no lock.  The memory is never
 *   unmapped, and nc_shmem->version is incremented before the pages are freed.
 *   So the bits were valid if the version is unchanged after reading them.
 * - Code that holds the lock must not sleep, read a catalog or raise an error.
 *   Long work takes the lock once for each small piece.
 *
 * trigger_list.c has an LWLock of its own, which is never held with another.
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

#define NC_MAX_WORKERS 4		/* databases that can build at one time */
#define NC_MAX_SCAN_PROCESSES 8 /* a build's leader and its helpers */
#define NC_MAX_REQUESTS 256		/* sources that one NcRequests can name */
#define NC_OWNER_LEVELS 3		/* roles in an NcOwner */

/*
 * The roles that a source's memory, slot and worker are charged to.  They are
 * the table's owner and its administrators (see administrator_of()), topmost
 * first.  If admin created app, which owns the table, they are {admin, app,
 * app}.  Resources are divided among the first roles, then each part among the
 * second roles, and so on, across all databases.  So a role gains nothing by
 * creating more roles or more databases.
 */
typedef struct NcOwner
{
	Oid roles[NC_OWNER_LEVELS];
} NcOwner;

/*
 * Identifies a source.  The trigger's OID alone would not, as databases that
 * are copied from one template have the same OIDs.
 */
typedef struct NcSourceId
{
	Oid database;
	Oid trigger; /* the row trigger on the source's own table */
} NcSourceId;

/* One bit array of a source, and what it was built for. */
typedef struct NcGeneration
{
	uint64 id;			   /* never reused; 0 if there is no generation */
	NcFilter filter;	   /* its shape, and the address of its pages */
	bool counting;		   /* it has counters in place of bits */
	uint64 signature;	   /* the key signature that it was built with */
	uint64 stamp;		   /* the table stamp from before the scan */
	uint64 capacity;	   /* the number of names that was asked for */
	double target_rate;	   /* the false-positive rate that was asked for */
	double bytes_per_name; /* the memory that target_rate needs */
	uint64 missing_bytes;  /* bytes cut from it for lack of memory */
	uint64 overfull_at;	   /* with more names than this, a rebuild is due */
	uint64 expected_names; /* estimated from a sample of the table */
	double row_estimate;   /* the table's reltuples before the scan */
	TimestampTz built_at;  /* when it went live */
	bool has_misses;	   /* namecheck_verify() found names missing from it */
} NcGeneration;

/* Consecutive blocks of a table or partition. */
typedef struct NcRange
{
	Oid table;
	BlockNumber start;
	BlockNumber end; /* exclusive */
} NcRange;

/* The shared state of a build in progress.  See build/scan.c. */
typedef struct NcBuildState
{
	uint64 id;			  /* of the next generation; 0 if there is no build */
	int pid;			  /* of the leader */
	uint64 total_blocks;  /* in all the source's tables */
	uint64 done_blocks;	  /* in the finished ranges */
	uint64 scanned_names; /* found in the finished ranges */
	NcRange unclaimed;	  /* the rest of the table that is being scanned */
	NcRange claimed[NC_MAX_SCAN_PROCESSES]; /* what each process is reading */
} NcBuildState;

/* The parameters that decide the size of a generation. */
typedef struct NcSizing
{
	double rate;	 /* of false positives */
	uint64 capacity; /* in names; 0 to derive it from the table's size */
} NcSizing;

/* The last successful build of a source, and what has gone wrong since. */
typedef struct NcHistory
{
	NcSizing used;		  /* that build's; namecheck_rebuild() can set it */
	NcSizing defined;	  /* namecheck_watch()'s, as of that build */
	bool lost_generation; /* a writer has discarded the live generation */

	int failures;		  /* consecutive failed builds */
	uint64 failed_for;	  /* the nc_source_version() at those failures */
	bool out_of_memory;	  /* the last one failed for lack of memory */
	char failure[192];	  /* the last one's error message */
	TimestampTz retry_at; /* no worker tries again before this time */
} NcHistory;

/* A source's latest hashes, for mirrors.  See ring.c. */
typedef struct NcRing
{
	uint64 id;		  /* never reused; 0 if there is no ring */
	uint64 signature; /* the key signature of its hashes */
	uint64 *hashes;	  /* position p is at hashes[p % size] */
	uint64 size;	  /* a power of two; 0 if there is no ring */
	uint64 head;	  /* the position of the next hash */
} NcRing;

/* A source's entry in shared memory. */
typedef struct NcSlot
{
	NcSourceId source;			 /* the hash key; zero once the slot is freed */
	NcOwner owner;				 /* of the table, at the last build */
	bool had_rows;				 /* the table had blocks at the last build */
	NcGeneration live;			 /* the generation that checks read */
	NcGeneration next;			 /* the generation that a build is filling */
	pg_atomic_uint64 live_names; /* approximate number of names in "live" */
	pg_atomic_uint64 next_names; /* names that writers have added to "next" */
	pg_atomic_uint64 checks;	 /* names that checks have tested */
	pg_atomic_uint64 maybes;	 /* how many of those tests said "maybe" */
	int discards;				 /* recent discards of a generation */
	TimestampTz discarded_at;	 /* time of the latest discard */
	slock_t mutex; /* protects ring.head, and the progress in "build" */
	NcRing ring;   /* exists once a mirror has asked for it */
	NcBuildState build;
	NcHistory history;
} NcSlot;

/* What a database's worker has been asked to do. */
typedef struct NcRequests
{
	bool everything;			   /* build every source that is due */
	int count;					   /* of "triggers" */
	Oid triggers[NC_MAX_REQUESTS]; /* the sources to build first */
	NcOwner culprit; /* whose key function hung the last worker, or zeros */
	bool expiry;	 /* delete expired holds and reservations */
} NcRequests;

/* The entry of a worker that is running or starting. */
typedef struct NcWorker
{
	Oid database;			 /* InvalidOid if the entry is free */
	int pid;				 /* 0 until the process has started */
	TimestampTz launched_at; /* when the postmaster was asked to start it */
	NcRequests requests;	 /* not yet fetched by the worker */
	NcOwner owner;			 /* of the source that it is building */
	Oid successor;			 /* database to hand the entry to, if valid */
	NcOwner successor_owner; /* of the source to be built there */
} NcWorker;

typedef struct NcShmem
{
	/*
	 * Incremented whenever a live generation is installed or dropped.  It is
	 * the only field that every check reads, so it has a cache line to itself.
	 */
	pg_atomic_uint64 version;
	char padding[PG_CACHE_LINE_SIZE - sizeof(pg_atomic_uint64)];

	LWLock *lock;
	uint64 last_id;	  /* the latest id given to a generation or a ring */
	uint64 server;	  /* random; identifies this run of the server */
	uint64 saved_by;  /* "server" of the run whose filters we loaded, or 0 */
	uint64 secret[2]; /* random; the key for nc_ring_seal() */
	pg_atomic_uint64 overtakes; /* see nc_overtake_first_writers() */
	pg_atomic_uint32 redo_seen; /* see nc_redo_has_run() */
	NcWorker workers[NC_MAX_WORKERS];
	TimestampTz crowded_at;		/* when a worker last failed to launch */
	FreePageManager free_pages; /* the pages that no generation or ring has */
	uint64 free_bytes;			/* total size of the free pages */
	char *pages;				/* the base address for page numbers */
} NcShmem;

/* A source's identity, and what this backend remembers about its slot. */
typedef struct NcSlotRef
{
	NcSourceId source;
	NcSlot *slot; /* where the slot was last found, or NULL */

	/* Set by nc_slot_add_hashes(), for nc_slot_added_first(). */
	uint64 first_in;   /* id of the generation that lacked first_hash, or 0 */
	uint64 first_hash; /* a hash that we were the first to add */
	uint64 overtakes;  /* nc_shmem->overtakes before the hash was added */
} NcSlotRef;

/* A copy of some fields of an NcSlot.  All zeros if the source has no slot. */
typedef struct NcSlotCopy
{
	bool has_slot;
	NcOwner owner;
	NcGeneration live;
	uint64 names; /* in "live" */
	uint64 checks;
	uint64 maybes;
	uint64 build_id; /* 0 if no build is in progress */
	double progress; /* of that build, from 0 to 1 */
	int discards;
	TimestampTz discarded_at;
	NcHistory history;
} NcSlotCopy;

/* A backend's copy of a live NcGeneration.  The bits are not copied. */
typedef struct NcGenerationCopy
{
	uint64 version; /* nc_shmem->version at the time of the copy */
	NcGeneration generation;
} NcGenerationCopy;

/*
 * memory.c
 */

extern int nc_memory_kb;
extern int nc_max_sources;

/* Both are NULL unless the library is preloaded. */
extern NcShmem *nc_shmem;
extern HTAB *nc_slots;

extern void nc_shmem_request(void);
extern void nc_shmem_attach(void);
extern NcSlot *nc_slot_lock(NcSlotRef *ref, LWLockMode mode);
extern void nc_slot_fetch(NcSlotRef *ref, NcSlotCopy *copy);
extern void nc_slot_count_checks(NcSlotRef *ref, uint64 checks, uint64 maybes);
extern void nc_slot_free(NcSourceId source);
extern void nc_slots_free_database(Oid database);
extern bool nc_slots_are_full(void);
extern uint64 nc_shmem_room(uint64 reserved);

/* The caller must hold the lock in exclusive mode. */
extern void *nc_shmem_allocate(uint64 bytes);
extern void nc_shmem_free(void *pages, uint64 bytes);
extern NcSlot *nc_slot_find_or_create(NcSlotRef *ref);
extern void nc_slot_drop_live(NcSlot *slot);
extern void nc_slot_drop_build(NcSlot *slot);
extern void nc_slot_drop_ring(NcSlot *slot);
extern void nc_slot_drop_all(NcSlot *slot);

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

/* Rounds a size up to the allocator's whole pages. */
static inline uint64
nc_whole_pages(uint64 bytes)
{
	return TYPEALIGN64(FPM_PAGE_SIZE, bytes);
}

/* Returns slot->live_names, or 0 if removals have taken it below zero. */
static inline uint64
nc_slot_live_names(NcSlot *slot)
{
	return Max((int64) pg_atomic_read_u64(&slot->live_names), 0);
}

/* Returns a capacity for this many names, with room for the table to grow. */
static inline uint64
nc_capacity_for(uint64 names)
{
	return names + names / 4;
}

/* Returns the wait before a retry, which doubles from 1 to 256 seconds. */
static inline int
nc_back_off_ms(int earlier_failures)
{
	return 1000 << Min(earlier_failures, 8);
}

/*
 * generation.c and removal.c
 */

/* The key signature of a writer that cannot hash.  No generation has it. */
#define NC_NO_SIGNATURE UINT64CONST(0)

/* The kind of write that produced some hashes.  The values appear in WAL. */
typedef enum NcWrite
{
	NC_INSERTED = 0, /* new rows */
	NC_CHANGED = 1,	 /* updated rows, whose key may have changed */
	NC_MOVED = 2,	 /* updated rows with the same key; the ring skips them */
	NC_TAGGED = 3	 /* rows of our own tables, as pairs of a tag and a hash */
} NcWrite;

extern void nc_generation_fetch(NcSlotRef *ref, NcGenerationCopy *copy);
extern void nc_generation_copy_bits(const NcGeneration *generation,
									uint64 start, uint64 length, char *bits);
extern uint64 nc_generation_add(const NcGeneration *generation,
								const uint64 *hashes, int count);
extern bool nc_slot_add_hashes(NcSlotRef *ref, uint64 signature,
							   const uint64 *hashes, int count, NcWrite write);
extern bool nc_slot_added_first(const NcSlotRef *ref, uint64 generation,
								uint64 hash);
extern void nc_overtake_first_writers(void);
extern void nc_generations_discard_all(void);

extern void nc_remove_install_hooks(void);
extern void nc_remove_at_commit(NcSlotRef slot, uint64 generation, uint64 hash);

/*
 * True if the copy is still up to date.  If so, the generation has not been
 * freed, and the bits that the caller has read from it were valid.
 */
static inline bool
nc_generation_is_current(const NcGenerationCopy *copy)
{
	pg_read_barrier();
	return pg_atomic_read_u64(&nc_shmem->version) == copy->version;
}

/* Tests a hash.  The caller must then check nc_generation_is_current(). */
static inline bool
nc_generation_contains(const NcGenerationCopy *copy, uint64 hash)
{
	if (unlikely(copy->generation.counting))
		return nc_counting_contains(&copy->generation.filter, hash);
	return nc_filter_contains(&copy->generation.filter, hash);
}

/*
 * fair_share.c
 */

/* What one source uses of a resource: some memory, a slot or a worker. */
typedef struct NcShare
{
	NcOwner owner;
	NcSourceId source; /* for a worker, only the database is set */
	uint64 amount;	   /* in bytes for memory, and otherwise 1 */
	uint64 order;	   /* an owner loses its lowest "order" first */
} NcShare;

extern int nc_owners_common_levels(NcOwner a, NcOwner b);
extern NcShare *nc_shares_choose_loser(NcShare *shares, int count,
									   NcOwner wanting);
extern NcShare *nc_shares_of_slots(bool of_memory, int *count);
extern uint64 nc_needed_bytes(const NcGeneration *generation, uint64 names);
extern uint64 nc_make_room(NcOwner owner, uint64 needed);
extern uint64 nc_take_from_largest_user(NcOwner owner, uint64 needed,
										uint64 reserved);
extern bool nc_choose_slot_to_take(NcOwner owner, bool has_rows,
								   NcSourceId *loser);

/*
 * ring.c
 */

/* A mirror's position in a source's ring.  The struct has no padding. */
typedef struct NcRingPlace
{
	uint64 ring;	   /* the ring's id */
	uint64 position;   /* of the first hash that the mirror may lack */
	uint64 generation; /* the id of the generation that it downloaded */
	uint64 full_at;	   /* past this position, its copy is overfull */
	uint64 seal;	   /* see nc_ring_seal() */
} NcRingPlace;

extern uint64 nc_ring_tag(NcName ns);
extern uint64 nc_ring_seal(const NcRingPlace *place);
extern void nc_ring_append(NcSlot *slot, const uint64 *hashes, int count);
extern bool nc_ring_join(NcSlotRef *ref, uint64 generation, bool tagged,
						 NcRingPlace *place);
extern uint64 nc_ring_id(NcSlotRef *ref);
extern void nc_ring_note_freed(NcSlotRef *ref, uint64 signature,
							   const uint64 *hashes, int count);
extern int64 nc_ring_count_since(NcSlotRef *ref, uint64 signature,
								 const NcRingPlace *place);
extern bool nc_ring_copy(NcSlotRef *ref, const NcRingPlace *place, int64 count,
						 uint64 *hashes);

/*
 * saved.c
 */

extern bool nc_save_filters;

extern void nc_saved_load(void);

/*
 * trigger_list.c
 */

/* The fields by which the list can be searched. */
typedef enum NcTriggerField
{
	NC_BY_NAMESPACE,
	NC_BY_TRIGGER_NAME,
	NC_TRIGGER_FIELDS
} NcTriggerField;

/* Matches every hash, whether it is in an entry or is searched for. */
#define NC_ANY_HASH 0

typedef struct NcListedTrigger
{
	Oid database;
	Oid table;
	uint32 hashes[NC_TRIGGER_FIELDS]; /* a hash of each field's string */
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
 * wal.c
 */

extern void nc_wal_install_hooks(void);
extern void nc_wal_add_hashes(NcSourceId source, uint64 signature,
							  const uint64 *hashes, int count, NcWrite write);
extern void nc_wal_log_signature(NcSourceId source, uint64 signature);
extern void nc_redo_install_hooks(void);
extern bool nc_redo_has_run(void);

/*
 * worker_pool.c
 */

extern void nc_nap(int milliseconds);
extern void nc_requests_add(NcRequests *requests, Oid trigger);
extern bool nc_worker_request(const NcRequests *requests, NcOwner owner);
extern bool nc_helpers_are_in_the_way(void);
extern bool nc_helper_launch(int number, const void *extra, Size size);
extern void nc_workers_wait_for_exit(Oid database);

/* Only a worker calls these. */
extern bool nc_worker_register(Oid database);
extern bool nc_worker_take_requests(NcRequests *requests);
extern void nc_worker_charge_to(NcOwner owner);
extern bool nc_worker_leave(bool unless_asked);

#endif
