/*
 * cache.c
 *		A backend-local cache of what is read from the system catalogs.
 *
 * Each entry records the catalog objects that it depends on.  An invalidation
 * callback may neither read the catalogs nor free memory that is in use, so our
 * callbacks only move the affected dependencies to the list "changed".  The
 * next nc_cache_refresh() goes through that list, and drops their entries.
 *
 * A catalog object is identified by one number: a relation's OID, or a
 * syscache's hash value for a tuple.  A collision only causes a needless
 * reload.
 */
#include "postgres.h"

#include "catalog/catalogs.h"

#define BUCKETS 1024
#define MAX_MISSES 1000
#define MAX_UNFOLLOWED 1024

/*
 * Object numbers that are no relation's OID.  EVERYTHING is invalidated when
 * the server resets a whole relcache or syscache.  ALL_MISSES is invalidated by
 * nc_cache_limit_misses().
 */
#define EVERYTHING 0
#define ALL_MISSES 1

struct NcCacheEntry
{
	NcCache *cache;
	void *key;
	void *value;		  /* NULL while it is being loaded */
	MemoryContext memory; /* holds all of the entry */
	uint64 loading_began; /* change_count when the load started */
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

/* The dependencies whose object % BUCKETS is this bucket's index. */
typedef struct Bucket
{
	dlist_head dependencies;
	uint64 changed_at; /* change_count at its last invalidation */
} Bucket;

uint64 nc_cache_version = 1;
bool nc_cache_in_doubt = false;

static Bucket buckets[BUCKETS];
static uint64 change_count;
static dlist_head changed;
static bool rights_changed;

/* The callback of nc_follow_relations(), and the relations queued for it. */
static void (*follower)(Oid relation);
static Oid unfollowed[MAX_UNFOLLOWED];
static int unfollowed_count;

/*
 * Dropped entries' memory contexts become children of this one, and are deleted
 * once the cache is no longer pinned.
 */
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

/* Relcache invalidation callback. */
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

/* Syscache invalidation callback, for tuples that entries depend on. */
static void
row_changed(Datum arg, int cache, uint32 hash)
{
	note_change(hash);
}

/* Syscache invalidation callback, for catalogs that decide privileges. */
static void
right_changed(Datum arg, int cache, uint32 hash)
{
	rights_changed = nc_cache_in_doubt = true;
}

/* Registers row_changed() for a syscache, unless that is done already. */
static void
listen_to(int syscache)
{
	static bool listening[SysCacheSize];

	if (!listening[syscache])
		CacheRegisterSyscacheCallback(syscache, row_changed, 0);
	listening[syscache] = true;
}

/* Releases the pins that an error left behind, at the end of a transaction. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
		pins = 0;
}

/* Releases the pins, if the first was taken in an aborted subtransaction. */
static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && first_pinned_in >= subtransaction)
		pins = 0;
}

/* Registers the callbacks, when the backend loads its first entry. */
static void
initialize(void)
{
	/*
	 * A change to one of these catalogs advances nc_cache_version.  The first
	 * four decide who may check names, and enum labels decide the hashes of
	 * holds.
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

/* Removes an entry, or if it is still being loaded, marks it for removal. */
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

/*
 * Searches a cache's hash table, whose elements are a key and an entry pointer.
 * Returns the address of that pointer, or NULL.
 */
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

/*
 * Loads a new entry.  Its memory context starts as a child of the caller's, so
 * that an error during the load leaks nothing.
 */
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

/*
 * Returns the value for a key, loading it if necessary.  A NULL result from the
 * loader is not cached.
 */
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
 * Makes an entry depend on a relation.  After a relcache invalidation, the
 * entry is kept only if "recheck" is given and returns true.  That callback may
 * read the catalogs, and runs in a short-lived memory context.
 */
void
nc_cache_recheck_on(NcCacheEntry *entry, Oid relation, NcRecheck recheck,
					void *arg)
{
	Bucket *bucket = &buckets[relation % BUCKETS];
	Dependency *dependency =
		MemoryContextAlloc(entry->memory, sizeof(Dependency));

	/* An invalidation may have arrived since the loader read the relation. */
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
 * Makes an entry depend on a tuple of a syscache whose key is an OID.
 *
 * Except for PROCOID, we listen to a syscache only from the first such call,
 * because some syscaches are invalidated whenever any session creates a
 * temporary table.  So call this before reading the tuple, or a change in
 * between could be missed.
 */
void
nc_cache_depend_on_row(NcCacheEntry *entry, int syscache, Oid oid)
{
	listen_to(syscache);
	nc_cache_depend_on(entry,
					   GetSysCacheHashValue1(syscache, ObjectIdGetDatum(oid)));
}

/*
 * Marks an entry that records a miss, such as a namespace that does not exist.
 * A user can cause any number of misses, so all such entries are dropped each
 * time MAX_MISSES more have been made.
 */
void
nc_cache_limit_misses(NcCacheEntry *entry)
{
	static uint64 count;

	if (++count % MAX_MISSES == 0)
		note_change(ALL_MISSES);
	nc_cache_depend_on(entry, ALL_MISSES);
}

/*
 * Keeps an entry that is being loaded out of the cache.  nc_cache_get() still
 * returns its value, which is valid until the next refresh.  This is for a
 * value that could become outdated without an invalidation.
 */
void
nc_cache_keep_briefly(NcCacheEntry *entry)
{
	entry->is_outdated = true;
}

/*
 * Registers a function that each refresh calls for every newly invalidated
 * relation.  This lets us notice a new trigger on a table that no entry depends
 * on yet.  The function may read the catalogs, and runs in a short-lived memory
 * context.  If the queue overflows, pg_trigger is treated as invalidated
 * instead.
 */
void
nc_follow_relations(void (*function)(Oid relation))
{
	follower = function;
}

/* Keeps dropped entries' memory valid until the matching nc_cache_unpin(). */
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

/*
 * Takes a dependency off the list "changed", and drops its entry unless the
 * recheck callback returns true.
 */
static void
settle(Dependency *dependency)
{
	volatile bool still_right = false;

	/*
	 * Return it to its bucket first, since the recheck can receive another
	 * invalidation of the same object.
	 */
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

/*
 * Passes the last queued relation to the callback of nc_follow_relations().
 * The relation stays queued if the callback raises an error.
 */
static void
follow_last_relation(void)
{
	int last = unfollowed_count - 1;

	/* The follower can accept invalidations, which lengthen the queue. */
	follower(unfollowed[last]);
	unfollowed[last] = unfollowed[--unfollowed_count];
}

/* Processes the queued invalidations; the slow path of nc_cache_refresh(). */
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
