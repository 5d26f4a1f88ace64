/*
 * list_cache.c
 *		A backend's copy of a namespace's reservations or words.
 *
 * Wildcards and words are cached in the core's matcher.  Exact reservations are
 * cached in a hash table, to find them by their coarse key or by a watched
 * index's key.  An index on our own table could not find them by a watched
 * index's key, since that key can be any expression.
 *
 * A cache may have extra entries, because the caller confirms each match in the
 * table.  So we read with SnapshotAny, and never need to remove an entry.
 *
 * To avoid rereading a long list after every change, the heap's blocks are
 * divided into BLOCK_GROUPS groups.  A writer sends an invalidation for the
 * group that its tuple is in, and backends reread only that group.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xlog.h"
#include "executor/tuptable.h"
#include "storage/bufmgr.h"

#include "namespace/namespace.h"

#define BLOCK_GROUPS 256
#define BATCH_ROWS 256
#define FIRST_SLOTS 8

/*
 * A list of at most this many rows is reread whole, which costs no more than
 * rereading one block group.
 */
#define FEW_ROWS 200

/* A slot of the hash table, which uses linear probing. */
typedef struct Slot
{
	uint32 hash;
	uint32 name; /* an offset into "names"; 0 if the slot is free */
} Slot;

/* The heap blocks whose numbers are equal modulo BLOCK_GROUPS. */
typedef struct BlockGroup
{
	NcListCache *cache;
	bool has_changed;
} BlockGroup;

struct NcListCache
{
	const NcListCacheKey *key;
	NcCacheEntry *entry;
	bool is_current; /* no invalidation has come since the last read */
	Oid file;		 /* relfilenode of the last read; invalid if unfinished */
	BlockGroup *groups; /* NULL while the namespace has few rows */

	/*
	 * "memory" holds the entries.  Once "count" exceeds "limit" we reread the
	 * list from scratch, to drop the entries that have been removed.
	 */
	MemoryContext memory;
	uint32 count;
	uint32 limit;

	/* For NC_PATTERNS and NC_ALL_WORDS. */
	NcMatcher *matcher;

	/* For NC_EXACT_NAMES. */
	Slot *slots;
	uint32 nslots;		  /* a power of two, at least twice "count" */
	StringInfoData names; /* null-terminated, one after another */
};

/* The state of reading tuples into a cache. */
typedef struct Reading
{
	NcListCache *cache;
	Relation table;
	NcHasher hasher;
	void *arg;		 /* for the hasher */
	TimestampTz now; /* reservations that expired before this are skipped */
	int64 rows;		 /* the number of tuples seen so far */

	/* Exact reservations that wait to be hashed. */
	MemoryContext batch_memory;
	NcHashedName batch[BATCH_ROWS];
	int nbatch;
} Reading;

/* Returns the invalidation for the group that a heap block is in. */
static NcChange
group_change(NcListPart part, BlockNumber block)
{
	return (NcChange) (NC_BLOCK_GROUP_CHANGED + part * BLOCK_GROUPS +
					   block % BLOCK_GROUPS);
}

/*
 * Returns the invalidation that accompanies every changed tuple of a part,
 * whichever block the tuple is in.
 */
static NcChange
row_change(NcListPart part)
{
	return part == NC_EXACT_NAMES ? NC_NAME_RESERVED : NC_SETTINGS_CHANGED;
}

/* Sends the invalidations for a changed tuple to the caches of one part. */
static void
announce(NcListPart part, NcName ns, HeapTuple tuple)
{
	nc_change_send(ns, row_change(part));
	nc_change_send(ns, group_change(part, ItemPointerGetBlockNumberNoCheck(
											  &tuple->t_self)));
}

/*
 * True for a wildcard or an unfolded reservation.  A lookup of the case-folded
 * name cannot find either, so both are cached as patterns.
 */
static bool
is_pattern(NcName reservation)
{
	return nc_has_wildcard(reservation) || !nc_is_case_folded(reservation);
}

/*
 * Invalidates the caches that a changed tuple of a list belongs in.  "is_new"
 * is false for a tuple that was deleted or replaced.  Removing an exact
 * reservation needs no invalidation, since each match is confirmed in the
 * table.  Removing a word or a pattern needs one, because mirrors have copies
 * of those.
 */
void
nc_list_cache_invalidate(NcName ns, Relation table, HeapTuple tuple,
						 bool is_new)
{
	NcListRow row = nc_list_row(table, tuple);

	if (row.kind != NC_RESERVED_NAME)
		announce(NC_ALL_WORDS, ns, tuple);
	else if (is_pattern(row.text))
		announce(NC_PATTERNS, ns, tuple);
	if (row.kind == NC_RESERVED_NAME && is_new && !nc_has_wildcard(row.text))
		announce(NC_EXACT_NAMES, ns, tuple);
}

/* Frees all of a cache's entries. */
static void
make_empty(NcListCache *cache)
{
	MemoryContext caller = MemoryContextSwitchTo(cache->memory);

	MemoryContextReset(cache->memory);
	cache->count = 0;
	if (cache->key->part != NC_EXACT_NAMES)
		cache->matcher = nc_matcher_create();
	else
	{
		cache->slots = palloc0(FIRST_SLOTS * sizeof(Slot));
		cache->nslots = FIRST_SLOTS;

		/* Offset 0 marks a free slot, so no name may start there. */
		initStringInfo(&cache->names);
		appendStringInfoChar(&cache->names, '\0');
	}
	MemoryContextSwitchTo(caller);
}

/* Doubles the size of the hash table. */
static void
double_slots(NcListCache *cache)
{
	uint32 mask = 2 * cache->nslots - 1;
	Slot *slots = MemoryContextAllocExtended(cache->memory,
											 (mask + (Size) 1) * sizeof(Slot),
											 MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

	for (uint32 old = 0; old < cache->nslots; old++)
	{
		uint32 i = cache->slots[old].hash & mask;

		if (cache->slots[old].name == 0)
			continue;
		while (slots[i].name != 0)
			i = (i + 1) & mask;
		slots[i] = cache->slots[old];
	}
	pfree(cache->slots);
	cache->slots = slots;
	cache->nslots *= 2;
}

/* Adds a null-terminated name to the hash table, unless it is there. */
static void
add_name(NcListCache *cache, NcName name, uint32 hash)
{
	uint32 offset = cache->names.len;
	uint32 i;

	CHECK_FOR_INTERRUPTS();
	if (2 * cache->count >= cache->nslots)
		double_slots(cache);
	for (i = hash & (cache->nslots - 1); cache->slots[i].name != 0;
		 i = (i + 1) & (cache->nslots - 1))
	{
		if (cache->slots[i].hash == hash &&
			strcmp(cache->names.data + cache->slots[i].name, name.bytes) == 0)
			return;
	}
	appendBinaryStringInfo(&cache->names, name.bytes, name.length + 1);
	cache->slots[i] = (Slot){hash, offset};
	cache->count++;
}

/*
 * Hashes the queued names, and adds them to the hash table.  The hasher gets
 * many names at once, because it may need a subtransaction for each call.
 */
static void
flush_batch(Reading *reading)
{
	MemoryContext caller = MemoryContextSwitchTo(reading->batch_memory);

	if (reading->nbatch > 0)
		reading->hasher(reading->arg, reading->batch, reading->nbatch);
	for (int i = 0; i < reading->nbatch; i++)
	{
		if (reading->batch[i].has_hash)
			add_name(reading->cache, reading->batch[i].name,
					 (uint32) reading->batch[i].hash);
	}
	reading->nbatch = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reading->batch_memory);
}

/* Caches a row, or queues it for hashing, if it is in the cache's part. */
static void
add_row(Reading *reading, NcListRow row)
{
	NcListCache *cache = reading->cache;

	if (row.text.length == 0 || row.expires_at <= reading->now)
		return;
	if (cache->key->part == NC_EXACT_NAMES)
	{
		if (!nc_has_wildcard(row.text))
			reading->batch[reading->nbatch++] = (NcHashedName){row.text};
	}
	else if (cache->key->part == NC_ALL_WORDS || is_pattern(row.text))
	{
		MemoryContext caller = MemoryContextSwitchTo(cache->memory);

		nc_matcher_add(cache->matcher, row.text, row.kind, NC_NEVER_EXPIRES);
		cache->count = nc_matcher_length(cache->matcher);
		MemoryContextSwitchTo(caller);
	}
}

/*
 * Reads a tuple into the cache, if it is the namespace's.  A toasted tuple is
 * skipped: it may be dead and its TOAST data gone, and our functions store
 * nothing so long.
 */
static void
read_tuple(Reading *reading, HeapTuple tuple)
{
	MemoryContext caller = MemoryContextSwitchTo(reading->batch_memory);

	if (!HeapTupleHasExternal(tuple) &&
		strcmp(nc_row_text(reading->table, tuple, NC_NAMESPACE_COLUMN),
			   NameStr(reading->cache->key->ns)) == 0)
		add_row(reading, nc_list_row(reading->table, tuple));
	MemoryContextSwitchTo(caller);
	if (++reading->rows % BATCH_ROWS == 0)
		flush_batch(reading);
}

/* Invalidation callback: keeps the cache, but marks it as out of date. */
static bool
note_row(void *cache)
{
	((NcListCache *) cache)->is_current = false;
	return true;
}

/* Invalidation callback: marks one block group to be reread. */
static bool
note_group(void *arg)
{
	BlockGroup *group = arg;

	group->has_changed = true;
	return note_row(group->cache);
}

/* Registers note_group() for the invalidation of each block group. */
static void
follow_groups(NcListCache *cache)
{
	BlockGroup *groups = MemoryContextAlloc(GetMemoryChunkContext(cache),
											BLOCK_GROUPS * sizeof(BlockGroup));

	for (int i = 0; i < BLOCK_GROUPS; i++)
	{
		groups[i] = (BlockGroup){cache};
		nc_change_recheck_on(
			cache->entry, nc_name_of_string(NameStr(cache->key->ns)),
			group_change(cache->key->part, i), note_group, &groups[i]);
	}
	cache->groups = groups;
}

/* Reads the rest of a scan into the cache, and ends the scan. */
static void
read_scan(Reading *reading, NcTableScan scan)
{
	while (nc_table_scan_next(&scan))
		read_tuple(reading, scan.row);
	nc_table_scan_end(&scan);
}

/* Empties the cache, and reads all of the namespace's tuples by an index. */
static void
read_all(Reading *reading)
{
	NcListCache *cache = reading->cache;
	const NcListCacheKey *key = cache->key;

	make_empty(cache);
	read_scan(reading,
			  nc_table_scan_begin(key->table,
								  key->part == NC_PATTERNS ? "pattern" : "pkey",
								  SnapshotAny, NameStr(key->ns), NULL));
	if (key->part == NC_PATTERNS)
		read_scan(reading, nc_unfolded_scan_begin(key->table, SnapshotAny,
												  NameStr(key->ns)));
	flush_batch(reading);

	cache->limit = 2 * cache->count + FEW_ROWS;
	if (reading->rows > FEW_ROWS && cache->groups == NULL)
		follow_groups(cache);
}

/* Reads the tuples in one group of heap blocks into the cache. */
static void
read_group(Reading *reading, int group)
{
	Relation table = reading->table;
	BlockNumber nblocks = RelationGetNumberOfBlocks(table);
	TupleTableSlot *row = table_slot_create(table, NULL);

	for (uint64 block = group; block < nblocks; block += BLOCK_GROUPS)
	{
		ItemPointerData first;
		ItemPointerData last;
		TableScanDesc scan;

		CHECK_FOR_INTERRUPTS();
		ItemPointerSet(&first, (BlockNumber) block, FirstOffsetNumber);
		ItemPointerSet(&last, (BlockNumber) block, MaxOffsetNumber);
		scan = nc_table_beginscan_tidrange(table, SnapshotAny, &first, &last);
		while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, row))
			read_tuple(reading, ExecFetchSlotHeapTuple(row, false, NULL));
		table_endscan(scan);
	}
	ExecDropSingleTupleTableSlot(row);
	flush_batch(reading);
}

/*
 * Rereads the block groups that have changed.  A cache that is small, bloated
 * with dead entries, or from a rewritten table is reread whole.
 *
 * The hasher may run a user's code, which can accept invalidations.  So we
 * clear each group's flag before reading the group, and an invalidation that
 * arrives during the read sets the flag again.
 */
static void
read_changes(Reading *reading)
{
	Oid file = reading->table->rd_rel->relfilenode;
	NcListCache *cache = reading->cache;
	bool all = cache->groups == NULL || cache->count > cache->limit ||
			   cache->file != file;
	bool some = false;

	/* If an error interrupts us, the next attempt must read everything. */
	cache->file = InvalidOid;
	for (int i = 0; cache->groups != NULL && i < BLOCK_GROUPS; i++)
	{
		bool has_changed = cache->groups[i].has_changed;

		cache->groups[i].has_changed = false;
		if (has_changed && !all)
			read_group(reading, i);
		some |= has_changed;
	}

	/*
	 * A primary that runs release 1.1 does not say which block group a changed
	 * wildcard is in, so its standby must reread all patterns.
	 */
	if (all ||
		(!some && cache->key->part == NC_PATTERNS && RecoveryInProgress()))
		read_all(reading);
	cache->file = file;
}

/* Opens the cache's table, and reads what has changed since the last read. */
static pg_noinline void
bring_up_to_date(NcListCache *cache, NcHasher hasher, void *arg)
{
	Relation table = try_table_open(cache->key->table, AccessShareLock);
	Reading reading = {cache, table, hasher, arg, GetCurrentTimestamp()};

	if (table == NULL)
		return;
	reading.batch_memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck reservations", ALLOCSET_DEFAULT_SIZES);
	cache->is_current = true;
	read_changes(&reading);
	MemoryContextDelete(reading.batch_memory);
	table_close(table, AccessShareLock);
}

/* The load function of all_caches.  Makes an empty list cache. */
static void *
load_cache(NcCacheEntry *entry, const void *cache_key)
{
	const NcListCacheKey *key = cache_key;
	NcName ns = nc_name_of_string(NameStr(key->ns));
	NcListCache *cache = palloc(sizeof(NcListCache));

	*cache = (NcListCache){key, entry};
	cache->memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck list", ALLOCSET_START_SMALL_SIZES);
	make_empty(cache);

	nc_change_recheck_on(entry, ns, row_change(key->part), note_row, cache);
	if (key->part == NC_ALL_WORDS)
		nc_change_depend_on(entry, ns, NC_WORDS_CHANGED);
	nc_change_depend_on(entry, ns, NC_ANY_BLOCK_CHANGED);
	nc_cache_depend_on(entry, key->table);
	if (OidIsValid(key->index))
		nc_cache_depend_on(entry, key->index);
	return cache;
}

static NcCache all_caches = {"namecheck lists", sizeof(NcListCacheKey),
							 load_cache};

/* Finds or makes a list cache.  Its rows are read when it is first searched. */
NcListCache *
nc_list_cache_get(const NcListCacheKey *key)
{
	return nc_cache_get(&all_caches, key);
}

/* True if the cache has been invalidated, or its last read did not finish. */
static inline bool
is_behind(const NcListCache *cache)
{
	return !cache->is_current || !OidIsValid(cache->file);
}

/*
 * Returns a matcher that has all current patterns or words, and perhaps some
 * that have been removed.
 */
NcMatcher *
nc_list_cache_matcher(NcListCache *cache)
{
	if (unlikely(is_behind(cache)))
		bring_up_to_date(cache, NULL, NULL);
	return cache->matcher;
}

/*
 * Returns copies of the cached reservations that may have this hash.  The
 * caller must confirm them in the table.  If the hasher can run a user's code,
 * the caller must have called nc_cache_pin().
 */
List *
nc_list_cache_find(NcListCache *cache, uint64 hash, NcHasher hasher, void *arg)
{
	List *found = NIL;

	if (unlikely(is_behind(cache)))
		bring_up_to_date(cache, hasher, arg);

	for (uint32 i = hash & (cache->nslots - 1); cache->slots[i].name != 0;
		 i = (i + 1) & (cache->nslots - 1))
	{
		if (cache->slots[i].hash == (uint32) hash)
			found = lappend(found,
							pstrdup(cache->names.data + cache->slots[i].name));
	}
	return found;
}
