/*
 * cache.c
 *		What a backend remembers from the catalog, and when it must forget.
 */
#include "postgres.h"

#include "catalog/catalogs.h"

#define FEW_ENTRIES 1000

struct NcCacheEntry
{
	NcDependent dependent; /* first; its memory holds all of the entry */
	NcCache *cache;
	void *key;
	void *value;
	MemoryContextCallback on_free; /* detaches it, should loading fail */
	bool is_loaded;				   /* it is in its cache's hash table */
	bool is_outdated;			   /* it was, before it was even loaded */
	bool is_one_of_few;			   /* it is on the list "few" */
	dlist_node in_few;
};

uint64 nc_cache_version = 1;

/* See nc_cache_keep_few().  The oldest is first. */
static dlist_head few = DLIST_STATIC_INIT(few);
static int few_count;

/* The parent of dropped entries' memory, until no pointer to them is left. */
static MemoryContext dropped;
static int pins;
static SubTransactionId first_pinned_in;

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
create_table(const NcCache *cache)
{
	HASHCTL control = {.keysize = cache->key_size,
					   .entrysize =
						   MAXALIGN(cache->key_size) + sizeof(NcCacheEntry *)};

	return hash_create(cache->name, 8, &control, HASH_ELEM | HASH_BLOBS);
}

static void
initialize(void)
{
	dropped = AllocSetContextCreate(CacheMemoryContext, "namecheck dropped",
									ALLOCSET_SMALL_SIZES);
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
	nc_invalidations_listen();
}

/* Takes an entry off every list.  It may be called again. */
static void
detach(void *arg)
{
	NcCacheEntry *entry = arg;

	nc_dependent_detach(&entry->dependent);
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
	nc_cache_free_later(entry->dependent.memory);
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
	nc_dependent_init(&entry->dependent, memory);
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

	if (dropped == NULL)
		initialize();
	if (cache->entries == NULL)
		cache->entries = create_table(cache);

	entry = load(cache, key);
	if (entry->value == NULL)
	{
		MemoryContextDelete(entry->dependent.memory);
		return NULL;
	}

	*search(cache, key, HASH_ENTER) = entry;
	MemoryContextSetParent(entry->dependent.memory, CacheMemoryContext);
	entry->is_loaded = true;
	if (entry->is_outdated)
		drop(entry);
	if (few_count > FEW_ENTRIES)
		drop(dlist_head_element(NcCacheEntry, in_few, &few));
	return entry->value;
}

/* Any invalidation of the relation drops the entry. */
void
nc_cache_depend_on(NcCacheEntry *entry, Oid relation)
{
	nc_depend_on_relation((NcDependency){&entry->dependent}, relation);
}

/*
 * The same, unless "recheck" finds that nothing of importance has changed.  It
 * may read the catalog, and its garbage is freed.
 */
void
nc_cache_recheck_on(NcCacheEntry *entry, Oid relation, NcRecheck recheck,
					void *arg)
{
	nc_depend_on_relation((NcDependency){&entry->dependent, recheck, arg},
						  relation);
}

void
nc_cache_depend_on_function(NcCacheEntry *entry, Oid function)
{
	nc_depend_on_row(&entry->dependent, PROCOID, function);
}

/*
 * Depends on a row of another syscache whose key is an OID.  It is treated like
 * a function.  We listen to that syscache only from the first call on, since
 * every temporary table stirs some of them.  So call this before reading.
 */
void
nc_cache_depend_on_row(NcCacheEntry *entry, int syscache, Oid oid)
{
	nc_depend_on_row(&entry->dependent, syscache, oid);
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
settle(const NcDependency *dependency)
{
	volatile bool still_right = false;

	/* The recheck can bring in another invalidation, or raise an error. */
	PG_TRY();
	{
		still_right =
			dependency->recheck != NULL && dependency->recheck(dependency->arg);
	}
	PG_FINALLY();
	{
		if (!still_right)
			drop((NcCacheEntry *) dependency->dependent);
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
		const NcDependency *changed = nc_next_changed_dependency();

		if (changed != NULL)
			settle(changed);
		else if (!nc_tell_follower())
			break;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	nc_cache_version += nc_rights_have_changed();
	if (pins == 0)
		MemoryContextDeleteChildren(dropped);
	nc_cache_in_doubt = dropped->firstchild != NULL;
}
