/*
 * cache.c
 *		What a backend remembers from the catalog, and when it must forget.
 *
 * An invalidation callback may neither read the catalog nor free what is in
 * use.  So ours only move the dependencies that are concerned to the list
 * "changed", which the next nc_cache_refresh() goes through.
 *
 * A catalog object is known by one number: a relation's OID, or a syscache's
 * hash value for a tuple.  A collision only causes a needless reload.
 */
#include "postgres.h"

#include "catalog/catalogs.h"

#define BUCKETS 1024
#define FEW_ENTRIES 1000
#define MAX_UNFOLLOWED 1024

/* Invalidations use 0 for all objects.  No relation has the next OID either. */
#define EVERYTHING 0
#define FEW_ENTRIES_OBJECT 1

struct NcCacheEntry
{
	NcCache *cache;
	void *key;
	void *value;		  /* NULL while it is being loaded */
	MemoryContext memory; /* holds all of the entry */
	uint64 loading_began; /* change_count at that time */
	bool is_outdated;
};

/* An entry's dependency on one object.  It is in the entry's memory. */
typedef struct Dependency
{
	NcCacheEntry *entry;
	uint32 object;
	NcRecheck recheck; /* NULL if any invalidation outdates the entry */
	void *arg;
	dlist_node node; /* in the object's bucket, or in "changed" */
	MemoryContextCallback on_free;
} Dependency;

/* The dependencies on the objects with one remainder modulo BUCKETS. */
typedef struct Bucket
{
	dlist_head dependencies;
	uint64 changed_at; /* change_count at the last invalidation of any */
} Bucket;

uint64 nc_cache_version = 1;
bool nc_cache_in_doubt = false;

static Bucket buckets[BUCKETS];
static uint64 change_count;
static dlist_head changed;
static bool rights_changed;

/* See nc_follow_relations(). */
static void (*follower)(Oid relation);
static Oid unfollowed[MAX_UNFOLLOWED];
static int unfollowed_count;

/* The parent of dropped entries' memory, until no pointer to them is left. */
static MemoryContext dropped;
static int pins;
static SubTransactionId first_pinned_in;

/* Moves the dependencies on an object, or on EVERYTHING, to "changed". */
static void
note_change(uint32 object)
{
	int first = (int) (object % BUCKETS);
	int last = object == EVERYTHING ? BUCKETS - 1 : first;
	dlist_mutable_iter iter;

	change_count++;
	for (int i = first; i <= last; i++)
	{
		buckets[i].changed_at = change_count;
		dlist_foreach_modify(iter, &buckets[i].dependencies)
		{
			if (object != EVERYTHING &&
				object != dlist_container(Dependency, node, iter.cur)->object)
				continue;
			dlist_delete(iter.cur);
			dlist_push_tail(&changed, iter.cur);
			nc_cache_in_doubt = true;
		}
	}
}

static void
relation_changed(Datum arg, Oid relation)
{
	note_change(relation);
	if (follower == NULL || relation == EVERYTHING)
		return;
	if (unfollowed_count == MAX_UNFOLLOWED)
		note_change(TriggerRelationId);
	else
		unfollowed[unfollowed_count++] = relation;
	nc_cache_in_doubt = true;
}

static void
row_changed(Datum arg, int cache, uint32 hash)
{
	note_change(hash);
}

static void
right_changed(Datum arg, int cache, uint32 hash)
{
	rights_changed = nc_cache_in_doubt = true;
}

static void
listen_to(int syscache)
{
	static bool listening[SysCacheSize];

	if (!listening[syscache])
		CacheRegisterSyscacheCallback(syscache, row_changed, 0);
	listening[syscache] = true;
}

/* An error may have skipped an unpin. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
		pins = 0;
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && first_pinned_in >= subtransaction)
		pins = 0;
}

static void
initialize(void)
{
	/*
	 * All that decides who may check names, other than a table's own rows; and
	 * enum labels, which decide the hashes of holds.
	 */
	static const int rights[] = {AUTHOID, AUTHMEMROLEMEM, DATABASEOID,
								 NAMESPACEOID, ENUMOID};

	dropped = AllocSetContextCreate(CacheMemoryContext, "namecheck dropped",
									ALLOCSET_SMALL_SIZES);
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
	CacheRegisterRelcacheCallback(relation_changed, 0);
	listen_to(PROCOID);
	for (int i = 0; i < (int) lengthof(rights); i++)
		CacheRegisterSyscacheCallback(rights[i], right_changed, 0);
}

/* Frees a memory context at the first refresh when the cache is not pinned. */
void
nc_cache_free_later(MemoryContext memory)
{
	MemoryContextSetParent(memory, dropped);
	nc_cache_in_doubt = true;
}

static void
drop(NcCacheEntry *entry)
{
	entry->is_outdated = true;
	if (entry->value == NULL)
		return;

	entry->cache->last = NULL;
	hash_search(entry->cache->entries, entry->key, HASH_REMOVE, NULL);
	nc_cache_free_later(entry->memory);
	nc_cache_version++;
}

/* In a cache's hash table, a pointer to the entry follows the key. */
static NcCacheEntry **
search(NcCache *cache, const void *key, HASHACTION action)
{
	Size offset = MAXALIGN(cache->key_size);
	char *element;

	if (cache->entries == NULL)
	{
		HASHCTL control = {.keysize = cache->key_size,
						   .entrysize = offset + sizeof(NcCacheEntry *)};

		cache->entries =
			hash_create(cache->name, 8, &control, HASH_ELEM | HASH_BLOBS);
	}
	element = hash_search(cache->entries, key, action, NULL);
	return element != NULL ? (NcCacheEntry **) (element + offset) : NULL;
}

/* Drops an entry, if there is one. */
void
nc_cache_forget(NcCache *cache, const void *key)
{
	NcCacheEntry **found = search(cache, key, HASH_FIND);

	if (found != NULL)
		drop(*found);
}

/* Makes and fills an entry, in memory that goes with the caller's on error. */
static NcCacheEntry *
load(NcCache *cache, const void *key)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck entry", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	NcCacheEntry *entry = palloc(sizeof(NcCacheEntry));

	MemoryContextSetIdentifier(memory, cache->name);
	*entry = (NcCacheEntry){
		cache, memcpy(palloc(cache->key_size), key, cache->key_size),
		.memory = memory, .loading_began = change_count};
	entry->value = cache->load(entry, entry->key);
	MemoryContextSwitchTo(caller);
	return entry;
}

/* Returns the value for a key, loading it if need be.  NULL is not kept. */
void *
nc_cache_get(NcCache *cache, const void *key)
{
	NcCacheEntry *entry = cache->last;
	NcCacheEntry **found;

	if (entry != NULL && memcmp(entry->key, key, cache->key_size) == 0)
		return entry->value;

	found = search(cache, key, HASH_FIND);
	if (found != NULL)
	{
		cache->last = *found;
		return cache->last->value;
	}

	if (dropped == NULL)
		initialize();
	entry = load(cache, key);
	if (entry->value == NULL)
	{
		MemoryContextDelete(entry->memory);
		return NULL;
	}

	*search(cache, key, HASH_ENTER) = entry;
	MemoryContextSetParent(entry->memory, CacheMemoryContext);
	if (entry->is_outdated)
		drop(entry);
	return entry->value;
}

static void
unlink_dependency(void *dependency)
{
	dlist_delete(&((Dependency *) dependency)->node);
}

/*
 * Makes an invalidation of the relation drop the entry, unless "recheck" is
 * given and finds that nothing of importance has changed.  That function may
 * read the catalog, and its garbage is freed.
 */
void
nc_cache_recheck_on(NcCacheEntry *entry, Oid relation, NcRecheck recheck,
					void *arg)
{
	Bucket *bucket = &buckets[relation % BUCKETS];
	Dependency *dependency =
		MemoryContextAlloc(entry->memory, sizeof(Dependency));

	/* The loader may have read the object first, and it may have changed. */
	bool has_changed = bucket->changed_at > entry->loading_began;

	*dependency = (Dependency){entry, relation, recheck, arg,
							   .on_free = {unlink_dependency, dependency}};
	dlist_push_tail(has_changed ? &changed : &bucket->dependencies,
					&dependency->node);
	MemoryContextRegisterResetCallback(entry->memory, &dependency->on_free);
	nc_cache_in_doubt |= has_changed;
}

/* Makes any invalidation of the relation drop the entry. */
void
nc_cache_depend_on(NcCacheEntry *entry, Oid relation)
{
	nc_cache_recheck_on(entry, relation, NULL, NULL);
}

/*
 * Depends on a tuple of a syscache whose key is an OID.  Except for PROCOID, we
 * listen to a syscache only from the first call on, since every temporary table
 * invalidates some of them.  So call this before reading the tuple.
 */
void
nc_cache_depend_on_row(NcCacheEntry *entry, int syscache, Oid oid)
{
	listen_to(syscache);
	nc_cache_depend_on(entry,
					   GetSysCacheHashValue1(syscache, ObjectIdGetDatum(oid)));
}

/*
 * Marks an entry that says "there is no such thing", of which a caller could
 * make any number.  All such entries are dropped after every FEW_ENTRIES.
 */
void
nc_cache_keep_few(NcCacheEntry *entry)
{
	static uint64 count;

	if (++count % FEW_ENTRIES == 0)
		note_change(FEW_ENTRIES_OBJECT);
	nc_cache_depend_on(entry, FEW_ENTRIES_OBJECT);
}

/* Drops the entry once it is loaded, as no invalidation would tell us when. */
void
nc_cache_keep_briefly(NcCacheEntry *entry)
{
	entry->is_outdated = true;
}

/*
 * Has each refresh call a function for the relations invalidated since the
 * last.  That is how we hear of a trigger on a table that no entry depends on.
 * The function may read the catalog, and its garbage is freed.  If there are
 * too many relations, pg_trigger counts as invalidated instead.
 */
void
nc_follow_relations(void (*function)(Oid relation))
{
	follower = function;
}

void
nc_cache_pin(void)
{
	if (pins++ == 0)
		first_pinned_in = GetCurrentSubTransactionId();
}

void
nc_cache_unpin(void)
{
	Assert(pins > 0);
	pins--;
}

/* Drops the entry of a changed dependency, unless a recheck saves it. */
static void
settle(Dependency *dependency)
{
	volatile bool still_right = false;

	/* Back to its bucket first, as the recheck can accept an invalidation. */
	dlist_delete(&dependency->node);
	dlist_push_tail(&buckets[dependency->object % BUCKETS].dependencies,
					&dependency->node);
	if (dependency->entry->is_outdated)
		return;

	PG_TRY();
	{
		still_right =
			dependency->recheck != NULL && dependency->recheck(dependency->arg);
	}
	PG_FINALLY();
	{
		if (!still_right)
			drop(dependency->entry);
	}
	PG_END_TRY();
}

/* Passes one relation to the follower.  After an error it is passed again. */
static void
follow_last_relation(void)
{
	int last = unfollowed_count - 1;

	/* The follower can accept invalidations, which are appended. */
	follower(unfollowed[last]);
	unfollowed[last] = unfollowed[--unfollowed_count];
}

/* The part of nc_cache_refresh() that is not inline. */
void
nc_cache_catch_up(void)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck refresh", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	while (!dlist_is_empty(&changed) || unfollowed_count > 0)
	{
		if (!dlist_is_empty(&changed))
			settle(dlist_head_element(Dependency, node, &changed));
		else
			follow_last_relation();
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	nc_cache_version += rights_changed;
	rights_changed = false;
	if (pins == 0)
		MemoryContextDeleteChildren(dropped);
	nc_cache_in_doubt = dropped->firstchild != NULL;
}
