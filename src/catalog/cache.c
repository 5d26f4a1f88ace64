/*
 * cache.c
 *		The lifetime of what a backend remembers from the catalog.
 *
 * A relation that we have never heard of can matter: it may have become a
 * source, or a partition of one.  But most invalidations are for temporary
 * tables and the like.  The callback may not read the catalog to tell them
 * apart, so it takes a note, and the next user of the cache looks into it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/cache.h"
#include "catalog/objects.h"

#define MAX_NOTES 32

uint64 nc_cache_epoch = 0;
bool nc_cache_in_doubt = true;
MemoryContext nc_cache_memory = NULL;

static int pins;
static List *dependencies;
static Oid changed[MAX_NOTES];
static int nchanged;
static bool all_changed = true;

static void
note_everything(Datum arg, int cache, uint32 hash)
{
	nc_cache_in_doubt = all_changed = true;
}

static void
note_relation(Datum arg, Oid relation)
{
	nc_cache_in_doubt = true;
	for (int i = 0; i < nchanged; i++)
	{
		if (changed[i] == relation)
			return;
	}
	if (OidIsValid(relation) && nchanged < MAX_NOTES)
		changed[nchanged++] = relation;
	else
		all_changed = true;
}

/* An error may have skipped an unpin. */
static void
drop_pins(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
		pins = 0;
}

static void
register_callbacks(void)
{
	/* Key functions, and all that decides who may check names. */
	static const int caches[] = {PROCOID, AUTHOID, AUTHMEMROLEMEM, DATABASEOID,
								 NAMESPACEOID};

	RegisterXactCallback(drop_pins, NULL);
	CacheRegisterRelcacheCallback(note_relation, 0);
	for (int i = 0; i < (int) lengthof(caches); i++)
		CacheRegisterSyscacheCallback(caches[i], note_everything, 0);
}

void
nc_cache_reset(void)
{
	MemoryContext fresh = AllocSetContextCreate(
		CacheMemoryContext, "namecheck cache", ALLOCSET_DEFAULT_SIZES);

	if (nc_cache_memory == NULL)
		register_callbacks();
	else if (pins > 0)
		MemoryContextSetParent(nc_cache_memory, TopTransactionContext);
	else
		MemoryContextDelete(nc_cache_memory);

	nc_cache_memory = fresh;
	nc_cache_epoch++;
	dependencies = NIL;
	nchanged = 0;
	nc_cache_in_doubt = all_changed = false;
}

void
nc_cache_pin(void)
{
	pins++;
}

void
nc_cache_unpin(void)
{
	Assert(pins > 0);
	pins--;
}

static bool
matters(Oid relation)
{
	return list_member_oid(dependencies, relation) ||
		   nc_triggers_on(relation, nc_trigger_function()) != NIL;
}

void
nc_cache_revalidate(void)
{
	/* Reading the catalog can bring in more notes, or raise an error. */
	while (!all_changed && nchanged > 0)
	{
		Oid relation = changed[--nchanged];

		PG_TRY();
		{
			if (matters(relation))
				all_changed = true;
		}
		PG_CATCH();
		{
			all_changed = true;
			PG_RE_THROW();
		}
		PG_END_TRY();
	}

	if (all_changed)
		nc_cache_reset();
	nc_cache_in_doubt = false;
}

/* For a relation that matters even when it has no trigger of ours. */
void
nc_cache_depend_on(Oid relation)
{
	MemoryContext caller = MemoryContextSwitchTo(nc_cache_memory);

	dependencies = list_append_unique_oid(dependencies, relation);
	MemoryContextSwitchTo(caller);
}

/* A hash table that lasts for this epoch. */
HTAB *
nc_cache_create_table(const char *name, Size key_size, Size entry_size)
{
	HASHCTL control = {
		.keysize = key_size, .entrysize = entry_size, .hcxt = nc_cache_memory};

	return hash_create(name, 8, &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}
