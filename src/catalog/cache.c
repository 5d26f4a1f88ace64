/*
 * cache.c
 *		What a backend remembers from the catalog, and when it must forget.
 *
 * An invalidation callback may neither read the catalog nor free what is in
 * use.  So ours only put the dependencies that are concerned on a list, and
 * nc_cache_catch_up() deals with them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/cache.h"

#define RECENT_CHANGES 1024
#define FEW_ENTRIES 1000

/* Something in the catalog that an invalidation can be about. */
typedef struct Object
{
	Oid relation;		  /* InvalidOid for a function */
	uint32 function_hash; /* as the syscache knows it; 0 for a relation */
} Object;

/* The entries that were read from one object. */
typedef struct Dependents
{
	Object object;			 /* the hash key */
	dlist_head dependencies; /* never empty */
} Dependents;

/* One entry's dependency on one object.  It is in the entry's memory. */
typedef struct Dependency
{
	NcCacheEntry *entry;
	Dependents *dependents;
	NcCacheRecheck recheck; /* NULL if any invalidation outdates the entry */
	void *arg;				/* for that */
	slist_node of_entry;
	dlist_node of_object;
	bool is_changed; /* it is on the list "changed" */
	dlist_node in_changed;
} Dependency;

struct NcCacheEntry
{
	NcCache *cache;
	void *key;
	void *value;
	MemoryContext memory;		   /* holds all of the entry */
	MemoryContextCallback on_free; /* detaches it, should loading fail */
	slist_head dependencies;
	uint64 changes_at_start; /* change_count when loading began */
	bool is_loaded;			 /* it is in its cache's hash table */
	bool is_outdated;		 /* it was, before it was even loaded */
	bool is_one_of_few;		 /* it is on the list "few" */
	dlist_node in_few;
};

uint64 nc_cache_version = 1;
bool nc_cache_in_doubt = false;

static HTAB *all_dependents;
static dlist_head changed = DLIST_STATIC_INIT(changed);
static bool rights_changed;

/* The latest invalidations, as a ring.  A zero object stands for all. */
static Object recent[RECENT_CHANGES];
static uint64 change_count;

/* See nc_cache_follow_relations(). */
static void (*follower)(Oid relation);
static uint64 followed_count;

/* See nc_cache_keep_few().  The oldest is first. */
static dlist_head few = DLIST_STATIC_INIT(few);
static int few_count;

/* The parent of dropped entries' memory, until no pointer to them is left. */
static MemoryContext dropped;
static int pins;
static SubTransactionId first_pinned_in;

static bool
is_everything(Object object)
{
	return !OidIsValid(object.relation) && object.function_hash == 0;
}

static void
mark_changed(Dependency *dependency)
{
	if (!dependency->is_changed)
		dlist_push_tail(&changed, &dependency->in_changed);
	dependency->is_changed = nc_cache_in_doubt = true;
}

static void
mark_all_changed(Dependents *dependents)
{
	dlist_iter iter;

	dlist_foreach(iter, &dependents->dependencies)
		mark_changed(dlist_container(Dependency, of_object, iter.cur));
}

/* Takes note of an invalidation. */
static void
note_change(Object object)
{
	Dependents *dependents;
	HASH_SEQ_STATUS scan;

	recent[change_count++ % RECENT_CHANGES] = object;
	nc_cache_in_doubt |= follower != NULL;
	if (is_everything(object))
	{
		hash_seq_init(&scan, all_dependents);
		while ((dependents = hash_seq_search(&scan)) != NULL)
			mark_all_changed(dependents);
		return;
	}

	dependents = hash_search(all_dependents, &object, HASH_FIND, NULL);
	if (dependents != NULL)
		mark_all_changed(dependents);
}

static void
relation_changed(Datum arg, Oid relation)
{
	note_change((Object){.relation = relation});
}

static void
function_changed(Datum arg, int cache, uint32 hash)
{
	note_change((Object){.function_hash = hash});
}

static void
right_changed(Datum arg, int cache, uint32 hash)
{
	rights_changed = nc_cache_in_doubt = true;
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

static HTAB *
create_table(const char *name, Size key_size, Size entry_size)
{
	HASHCTL control = {.keysize = key_size, .entrysize = entry_size};

	return hash_create(name, 8, &control, HASH_ELEM | HASH_BLOBS);
}

static void
initialize(void)
{
	/* All that decides who may check names, other than a table's own rows. */
	static const int rights[] = {AUTHOID, AUTHMEMROLEMEM, DATABASEOID,
								 NAMESPACEOID};

	dropped = AllocSetContextCreate(CacheMemoryContext, "namecheck dropped",
									ALLOCSET_SMALL_SIZES);
	all_dependents = create_table("namecheck dependencies", sizeof(Object),
								  sizeof(Dependents));
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
	CacheRegisterRelcacheCallback(relation_changed, 0);
	CacheRegisterSyscacheCallback(PROCOID, function_changed, 0);
	for (int i = 0; i < (int) lengthof(rights); i++)
		CacheRegisterSyscacheCallback(rights[i], right_changed, 0);
}

/* Takes an entry off every list.  It may be called again. */
static void
detach(void *arg)
{
	NcCacheEntry *entry = arg;

	while (!slist_is_empty(&entry->dependencies))
	{
		Dependency *dependency = slist_container(
			Dependency, of_entry, slist_pop_head_node(&entry->dependencies));
		Dependents *dependents = dependency->dependents;

		if (dependency->is_changed)
			dlist_delete(&dependency->in_changed);
		dlist_delete(&dependency->of_object);
		if (dlist_is_empty(&dependents->dependencies))
			hash_search(all_dependents, &dependents->object, HASH_REMOVE, NULL);
	}
	if (entry->is_one_of_few)
	{
		dlist_delete(&entry->in_few);
		few_count--;
		entry->is_one_of_few = false;
	}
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
	detach(entry);
	entry->is_outdated = true;
	if (!entry->is_loaded)
		return;

	hash_search(entry->cache->entries, entry->key, HASH_REMOVE, NULL);
	entry->is_loaded = false;
	nc_cache_free_later(entry->memory);
	nc_cache_version++;
}

/* In a cache's hash table, a pointer to the entry follows the key. */
static NcCacheEntry **
search(NcCache *cache, const void *key, HASHACTION action)
{
	char *element = cache->entries != NULL ?
						hash_search(cache->entries, key, action, NULL) :
						NULL;

	return element ? (NcCacheEntry **) (element + MAXALIGN(cache->key_size)) :
					 NULL;
}

/* Drops an entry, if there is one. */
void
nc_cache_forget(NcCache *cache, const void *key)
{
	NcCacheEntry **found = search(cache, key, HASH_FIND);

	if (found != NULL)
		drop(*found);
}

/* Drops every entry of one kind. */
void
nc_cache_forget_all(NcCache *cache)
{
	HASH_SEQ_STATUS scan;
	void *key;

	if (cache->entries == NULL)
		return;
	hash_seq_init(&scan, cache->entries);
	while ((key = hash_seq_search(&scan)) != NULL)
		nc_cache_forget(cache, key);
}

/* Makes and fills an entry, in memory that goes with the caller's on error. */
static NcCacheEntry *
load(NcCache *cache, const void *key)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck entry", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	NcCacheEntry *entry = palloc0(sizeof(NcCacheEntry));

	MemoryContextSetIdentifier(memory, cache->name);
	entry->cache = cache;
	entry->key = memcpy(palloc(cache->key_size), key, cache->key_size);
	entry->memory = memory;
	entry->changes_at_start = change_count;
	entry->on_free = (MemoryContextCallback){.func = detach, .arg = entry};
	MemoryContextRegisterResetCallback(memory, &entry->on_free);
	entry->value = cache->load(entry, entry->key);
	MemoryContextSwitchTo(caller);
	return entry;
}

/* Returns the value for a key, loading it if need be.  NULL is not kept. */
void *
nc_cache_get(NcCache *cache, const void *key)
{
	NcCacheEntry **found = search(cache, key, HASH_FIND);
	NcCacheEntry *entry;

	if (found != NULL)
		return (*found)->value;

	if (all_dependents == NULL)
		initialize();
	if (cache->entries == NULL)
		cache->entries =
			create_table(cache->name, cache->key_size,
						 MAXALIGN(cache->key_size) + sizeof(NcCacheEntry *));

	entry = load(cache, key);
	if (entry->value == NULL)
	{
		MemoryContextDelete(entry->memory);
		return NULL;
	}

	*search(cache, key, HASH_ENTER) = entry;
	MemoryContextSetParent(entry->memory, CacheMemoryContext);
	entry->is_loaded = true;
	if (entry->is_outdated)
		drop(entry);
	if (few_count > FEW_ENTRIES)
		drop(dlist_head_element(NcCacheEntry, in_few, &few));
	return entry->value;
}

/* Has the object been invalidated since change_count had this value? */
static bool
changed_since(Object object, uint64 count)
{
	if (change_count - count > RECENT_CHANGES)
		return true;

	for (; count < change_count; count++)
	{
		Object change = recent[count % RECENT_CHANGES];

		if (is_everything(change) ||
			memcmp(&change, &object, sizeof(Object)) == 0)
			return true;
	}
	return false;
}

static void
depend_on(NcCacheEntry *entry, Object object, NcCacheRecheck recheck, void *arg)
{
	Dependency *dependency =
		MemoryContextAlloc(entry->memory, sizeof(Dependency));
	bool found;
	Dependents *dependents =
		hash_search(all_dependents, &object, HASH_ENTER, &found);

	if (!found)
		dlist_init(&dependents->dependencies);
	*dependency = (Dependency){entry, dependents, recheck, arg};
	dlist_push_tail(&dependents->dependencies, &dependency->of_object);
	slist_push_head(&entry->dependencies, &dependency->of_entry);

	/* The entry may have read the object before it got round to saying so. */
	if (changed_since(object, entry->changes_at_start))
		mark_changed(dependency);
}

/* Any invalidation of the relation drops the entry. */
void
nc_cache_depend_on(NcCacheEntry *entry, Oid relation)
{
	depend_on(entry, (Object){.relation = relation}, NULL, NULL);
}

/*
 * The same, unless "recheck" finds that nothing of importance has changed.  It
 * may read the catalog, and its garbage is freed.
 */
void
nc_cache_recheck_on(NcCacheEntry *entry, Oid relation, NcCacheRecheck recheck,
					void *arg)
{
	depend_on(entry, (Object){.relation = relation}, recheck, arg);
}

void
nc_cache_depend_on_function(NcCacheEntry *entry, Oid function)
{
	uint32 hash = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function));

	depend_on(entry, (Object){.function_hash = hash}, NULL, NULL);
}

/*
 * Depends on a row of another syscache whose key is an OID.  It is treated like
 * a function.  We listen to that syscache only from the first call on, since
 * every temporary table stirs some of them.  So call this before reading.
 */
void
nc_cache_depend_on_row(NcCacheEntry *entry, int syscache, Oid oid)
{
	static bool listening[SysCacheSize];
	uint32 hash = GetSysCacheHashValue1(syscache, ObjectIdGetDatum(oid));

	if (!listening[syscache])
		CacheRegisterSyscacheCallback(syscache, function_changed, 0);
	listening[syscache] = true;
	depend_on(entry, (Object){.function_hash = hash}, NULL, NULL);
}

/*
 * Lets later entries push this one out.  That is for entries that say "there is
 * no such thing", of which a caller could make any number.
 */
void
nc_cache_keep_few(NcCacheEntry *entry)
{
	dlist_push_tail(&few, &entry->in_few);
	entry->is_one_of_few = true;
	few_count++;
}

/* Drops the entry once it is loaded, as no invalidation would tell us when. */
void
nc_cache_keep_briefly(NcCacheEntry *entry)
{
	entry->is_outdated = true;
}

/*
 * Has a function called for every relation that is invalidated from now on, or
 * with InvalidOid for all.  That is how we hear of a table that no entry knows
 * yet.  The function may read the catalog, and its garbage is freed.
 */
void
nc_cache_follow_relations(void (*function)(Oid relation))
{
	if (follower == NULL)
		followed_count = change_count;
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

/* Tells the follower of one more change.  After an error it is told again. */
static void
follow_next_change(void)
{
	Object object = recent[followed_count % RECENT_CHANGES];
	uint64 next = followed_count + 1;

	if (change_count - followed_count > RECENT_CHANGES)
	{
		object = (Object){0};
		next = change_count;
	}
	if (object.function_hash == 0)
		follower(object.relation);
	followed_count = next;
}

/* Drops the first changed dependency's entry, unless a recheck saves it. */
static void
settle_next_dependency(void)
{
	Dependency *dependency =
		dlist_container(Dependency, in_changed, dlist_pop_head_node(&changed));
	volatile bool still_right = false;

	/* The recheck can bring in another invalidation, or raise an error. */
	dependency->is_changed = false;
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

/* The part of nc_cache_refresh() that is not inline. */
void
nc_cache_catch_up(void)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck refresh", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (;;)
	{
		if (!dlist_is_empty(&changed))
			settle_next_dependency();
		else if (follower != NULL && followed_count < change_count)
			follow_next_change();
		else
			break;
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
