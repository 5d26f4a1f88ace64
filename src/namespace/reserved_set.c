/*
 * reserved_set.c
 *		A backend's copy of a namespace's reservations, or of its words.
 *
 * The table's index finds a reservation only by its stored form.  To find one
 * by its loose form or by a watched index's key, a backend hashes them all.  No
 * stored key could do this instead, as a watched index may equate any names.
 * Wildcards and words go into the core's matcher in place of the hash table.
 *
 * A set may have extra names, because the caller confirms each in the table.
 * So a set takes in uncommitted and dead tuples too, and needs to hear only of
 * new ones.  The heap's blocks are divided into BLOCK_GROUPS groups.  A writer
 * sends an invalidation for its tuple's group, and backends read only that
 * group again.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xlog.h"
#include "executor/tuptable.h"
#include "storage/bufmgr.h"

#include "namespace/namespace.h"

#define BLOCK_GROUPS 256
#define BATCH_NAMES 256
#define FIRST_SLOTS 8

/* Reading this many rows again costs no more than reading one block group. */
#define FEW_ROWS 200

/* An entry of the hash table, which uses linear probing. */
typedef struct Slot
{
	uint32 hash;
	uint32 name; /* an offset into "names"; 0 if the slot is free */
} Slot;

/* The heap blocks whose numbers are equal modulo BLOCK_GROUPS. */
typedef struct BlockGroup
{
	NcReservedSet *set;
	bool has_changed;
} BlockGroup;

struct NcReservedSet
{
	bool is_current; /* no row has been added since it was read */
	uint32 nslots;	 /* a power of two, at least twice "count" */
	Slot *slots;
	StringInfoData names; /* null-terminated, one after another */
	uint32 count;

	NcMatcher *matcher; /* in place of the slots, except in an exact set */
	MemoryContext matcher_memory;

	const NcSetId *id;
	NcCacheEntry *entry;
	MemoryContext memory; /* the entry's */
	Oid file;			  /* relfilenode that was read, or InvalidOid */
	uint32 limit;		/* above this count, start afresh to shed dead names */
	BlockGroup *groups; /* NULL while the namespace has few rows */
};

/* The state of reading some rows into a set. */
typedef struct Reading
{
	NcReservedSet *set;
	NcSetHasher hasher;
	void *arg;
	TimestampTz now;
	MemoryContext batch_memory;
	NcSetMember batch[BATCH_NAMES];
	int nbatch;
	int64 rows; /* the number seen so far */
} Reading;

/* Returns the invalidation that stands for a block's group. */
static NcChange
group_change(NcSetKind kind, BlockNumber block)
{
	return (NcChange) (NC_BLOCK_GROUP_CHANGED + kind * BLOCK_GROUPS +
					   block % BLOCK_GROUPS);
}

/* Returns the invalidation that is sent with that of any group. */
static NcChange
row_change(NcSetKind kind)
{
	return kind == NC_EXACT_SET ? NC_NAME_RESERVED : NC_SETTINGS_CHANGED;
}

/* Tells all backends which block group has a changed tuple for such sets. */
void
nc_reserved_set_announce(NcSetKind kind, NcName ns, const ItemPointerData *row)
{
	nc_change_send(ns, row_change(kind));
	nc_change_send(ns,
				   group_change(kind, ItemPointerGetBlockNumberNoCheck(row)));
}

static void
make_empty(NcReservedSet *set)
{
	Slot *slots =
		MemoryContextAllocZero(set->memory, FIRST_SLOTS * sizeof(Slot));

	if (set->slots != NULL)
		pfree(set->slots);
	set->slots = slots;
	set->nslots = FIRST_SLOTS;
	set->count = 0;
	set->names.len = 1;
	if (set->matcher_memory != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(set->matcher_memory);

		MemoryContextReset(set->matcher_memory);
		set->matcher = nc_matcher_create();
		MemoryContextSwitchTo(caller);
	}
}

/* Doubles the size of the hash table. */
static void
double_slots(NcReservedSet *set)
{
	uint32 mask = 2 * set->nslots - 1;
	Slot *slots = MemoryContextAllocExtended(set->memory,
											 (mask + (Size) 1) * sizeof(Slot),
											 MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

	for (uint32 old = 0; old < set->nslots; old++)
	{
		uint32 i = set->slots[old].hash & mask;

		if (set->slots[old].name == 0)
			continue;
		while (slots[i].name != 0)
			i = (i + 1) & mask;
		slots[i] = set->slots[old];
	}
	pfree(set->slots);
	set->slots = slots;
	set->nslots *= 2;
}

/* Adds a null-terminated name, unless the set has it already. */
static void
add_name(NcReservedSet *set, NcName name, uint32 hash)
{
	uint32 offset = set->names.len;
	uint32 i;

	CHECK_FOR_INTERRUPTS();
	if (2 * set->count >= set->nslots)
		double_slots(set);
	for (i = hash & (set->nslots - 1); set->slots[i].name != 0;
		 i = (i + 1) & (set->nslots - 1))
	{
		if (set->slots[i].hash == hash &&
			strcmp(set->names.data + set->slots[i].name, name.bytes) == 0)
			return;
	}
	appendBinaryStringInfo(&set->names, name.bytes, name.length + 1);
	set->slots[i] = (Slot){hash, offset};
	set->count++;
}

/*
 * Hashes the queued names, and adds them to the set.  They go in batches
 * because the hasher may need a subtransaction for each call.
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
			add_name(reading->set, reading->batch[i].name,
					 (uint32) reading->batch[i].hash);
	}
	reading->nbatch = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reading->batch_memory);
}

/*
 * Returns a text column, or an empty string if it is null or stored out of
 * line.  A dead tuple's TOAST data may be gone, and our functions store
 * nothing so long.
 */
static NcName
inline_text(TupleTableSlot *row, AttrNumber column)
{
	bool isnull;
	Datum value = slot_getattr(row, column, &isnull);

	if (isnull || VARATT_IS_EXTERNAL(DatumGetPointer(value)))
		return (NcName){"", 0};
	return nc_name_of_text(DatumGetTextPP(value));
}

/* Adds an entry to the matcher, which passes over one that it has. */
static void
add_entry(NcReservedSet *set, NcName entry, NcEntryKind kind)
{
	MemoryContext caller = MemoryContextSwitchTo(set->matcher_memory);

	nc_matcher_add(set->matcher, entry, kind, NC_NEVER_EXPIRES);
	set->count = nc_matcher_length(set->matcher);
	MemoryContextSwitchTo(caller);
}

/* Adds an unexpired reservation of the set's kind, or queues it for hashing. */
static void
read_reservation(Reading *reading, TupleTableSlot *row)
{
	NcName name = inline_text(row, NC_RESERVED_NAME_COLUMN);
	bool is_permanent;
	Datum expiry = slot_getattr(row, NC_RESERVED_UNTIL_COLUMN, &is_permanent);

	if (name.length == 0 ||
		(!is_permanent && DatumGetTimestampTz(expiry) <= reading->now))
		return;
	if (reading->set->id->kind == NC_PATTERN_SET && nc_needs_matcher(name))
		add_entry(reading->set, name, NC_RESERVED_NAME);
	if (reading->set->id->kind == NC_EXACT_SET && !nc_has_wildcard(name))
		reading->batch[reading->nbatch++] =
			(NcSetMember){{pnstrdup(name.bytes, name.length), name.length}};
}

/* Takes in a tuple, if it is the namespace's. */
static void
read_row(Reading *reading, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(reading->batch_memory);
	NcReservedSet *set = reading->set;

	reading->rows++;
	if (nc_name_equal(inline_text(row, NC_NAMESPACE_COLUMN),
					  nc_name_of_string(NameStr(set->id->ns))))
	{
		if (set->id->kind == NC_WORD_SET)
			add_entry(
				set, inline_text(row, NC_WORD_COLUMN),
				nc_word_kind_named(inline_text(row, NC_WORD_KIND_COLUMN)));
		else
			read_reservation(reading, row);
	}
	MemoryContextSwitchTo(caller);
	if (reading->nbatch == BATCH_NAMES)
		flush_batch(reading);
}

/* Invalidation callback: keeps the set, but marks it as out of date. */
static bool
note_row(void *set)
{
	((NcReservedSet *) set)->is_current = false;
	return true;
}

/* Invalidation callback: marks one block group to be read again. */
static bool
note_group(void *arg)
{
	BlockGroup *group = arg;

	group->has_changed = true;
	return note_row(group->set);
}

/* Registers a callback for each block group.  Small sets do without them. */
static void
follow_groups(NcReservedSet *set)
{
	BlockGroup *groups =
		MemoryContextAlloc(set->memory, BLOCK_GROUPS * sizeof(BlockGroup));

	for (int i = 0; i < BLOCK_GROUPS; i++)
	{
		groups[i] = (BlockGroup){set};
		nc_change_recheck_on(
			set->entry, nc_name_of_string(NameStr(set->id->ns)),
			group_change(set->id->kind, i), note_group, &groups[i]);
	}
	set->groups = groups;
}

static void
read_scan(Reading *reading, NcTableScan scan)
{
	while (nc_table_scan_next(&scan))
		read_row(reading, scan.scan->slot);
	nc_table_scan_end(&scan);
}

/* Empties the set, and reads all of the namespace's tuples by an index. */
static void
read_all(Reading *reading)
{
	static const char *const indexes[] = {
		[NC_EXACT_SET] = NC_RESERVATIONS_KEY,
		[NC_PATTERN_SET] = NC_WILDCARD_INDEX,
		[NC_WORD_SET] = NC_WORDS_TABLE "_pkey",
	};
	NcReservedSet *set = reading->set;
	const NcSetId *id = set->id;

	make_empty(set);
	read_scan(reading, nc_table_scan_begin(id->table, indexes[id->kind],
										   SnapshotAny, NameStr(id->ns), NULL));
	if (id->kind == NC_PATTERN_SET)
		read_scan(reading, nc_unfolded_scan_begin(id->table, SnapshotAny,
												  NameStr(id->ns)));
	flush_batch(reading);

	set->limit = 2 * set->count + FEW_ROWS;
	if (reading->rows > FEW_ROWS && set->groups == NULL)
		follow_groups(set);
}

/* Adds the tuples in one group of heap blocks to the set. */
static void
read_group(Reading *reading, Relation table, int group)
{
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
			read_row(reading, row);
		table_endscan(scan);
	}
	ExecDropSingleTupleTableSlot(row);
	flush_batch(reading);
}

/*
 * Reads the block groups that have changed, or everything if need be.  The
 * hasher may run a user's code, which can accept invalidations, so each flag is
 * cleared before its group is read.
 */
static void
read_changes(Reading *reading, Relation table)
{
	NcReservedSet *set = reading->set;
	bool all = set->groups == NULL || set->count > set->limit ||
			   set->file != table->rd_rel->relfilenode;
	bool some = false;

	/* If an error interrupts us, the next attempt must read everything. */
	set->file = InvalidOid;
	for (int i = 0; set->groups != NULL && i < BLOCK_GROUPS; i++)
	{
		bool has_changed = set->groups[i].has_changed;

		set->groups[i].has_changed = false;
		if (has_changed && !all)
			read_group(reading, table, i);
		some |= has_changed;
	}

	/* A primary that runs release 1.1 names no group for a wildcard. */
	if (all ||
		(!some && set->id->kind == NC_PATTERN_SET && RecoveryInProgress()))
		read_all(reading);
	set->file = table->rd_rel->relfilenode;
}

/* Adds the rows that were written since the set was last read. */
static pg_noinline void
bring_up_to_date(NcReservedSet *set, NcSetHasher hasher, void *arg)
{
	Reading reading = {set, hasher, arg, GetCurrentTimestamp()};
	Relation table = try_table_open(set->id->table, AccessShareLock);

	if (table == NULL)
		return;
	reading.batch_memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck reservations", ALLOCSET_DEFAULT_SIZES);
	set->is_current = true;
	read_changes(&reading, table);
	MemoryContextDelete(reading.batch_memory);
	table_close(table, AccessShareLock);
}

/* Makes an empty set, for the cache. */
static void *
load_set(NcCacheEntry *entry, const void *key)
{
	NcReservedSet *set = palloc0(sizeof(NcReservedSet));
	NcName ns;

	set->id = key;
	set->entry = entry;
	set->memory = CurrentMemoryContext;
	if (set->id->kind != NC_EXACT_SET)
		set->matcher_memory = AllocSetContextCreate(
			set->memory, "namecheck matcher", ALLOCSET_SMALL_MINSIZE,
			ALLOCSET_SMALL_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE);
	initStringInfo(&set->names);
	make_empty(set);

	ns = nc_name_of_string(NameStr(set->id->ns));
	nc_change_recheck_on(entry, ns, row_change(set->id->kind), note_row, set);
	if (set->id->kind == NC_WORD_SET)
		nc_change_depend_on(entry, ns, NC_WORDS_CHANGED);
	nc_change_depend_on(entry, ns, NC_ANY_BLOCK_CHANGED);
	nc_cache_depend_on(entry, set->id->table);
	if (OidIsValid(set->id->index))
		nc_cache_depend_on(entry, set->id->index);
	return set;
}

static NcCache all_sets = {"namecheck reserved sets", sizeof(NcSetId),
						   load_set};

/* Returns a cached set.  Its rows are read when it is first searched. */
NcReservedSet *
nc_reserved_set_get(const NcSetId *id)
{
	return nc_cache_get(&all_sets, id);
}

static inline bool
is_behind(const NcReservedSet *set)
{
	return !set->is_current || !OidIsValid(set->file);
}

/* Returns a matcher that has at least the current wildcards or words. */
NcMatcher *
nc_reserved_set_matcher(NcReservedSet *set)
{
	if (unlikely(is_behind(set)))
		bring_up_to_date(set, NULL, NULL);
	return set->matcher;
}

/*
 * Returns copies of the stored names that may have this hash, and may still be
 * reserved.  Pin the cache if the hasher can run a user's code.
 */
List *
nc_reserved_set_find(NcReservedSet *set, uint64 hash, NcSetHasher hasher,
					 void *arg)
{
	List *found = NIL;

	if (unlikely(is_behind(set)))
		bring_up_to_date(set, hasher, arg);

	for (uint32 i = hash & (set->nslots - 1); set->slots[i].name != 0;
		 i = (i + 1) & (set->nslots - 1))
	{
		if (set->slots[i].hash == (uint32) hash)
			found =
				lappend(found, pstrdup(set->names.data + set->slots[i].name));
	}
	return found;
}
