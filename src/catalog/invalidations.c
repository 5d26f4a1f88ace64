/*
 * invalidations.c
 *		Hearing of changes to the catalog, and finding whom they concern.
 *
 * An invalidation callback may neither read the catalog nor free what is in
 * use.  So ours only put the dependencies that are concerned on a list, which
 * nc_cache_catch_up() goes through later.
 */
#include "postgres.h"

#include "catalog/catalogs.h"

#define RECENT_CHANGES 1024

/* Something in the catalog that an invalidation can be about. */
typedef struct Object
{
	Oid relation;	 /* InvalidOid for a row of a syscache */
	uint32 row_hash; /* as the syscache knows it; 0 for a relation */
} Object;

/* The dependencies on one object. */
typedef struct Dependents
{
	Object object;			 /* the hash key */
	dlist_head dependencies; /* never empty */
} Dependents;

/* A dependency and its place in our lists.  It is in its dependent's memory. */
typedef struct Link
{
	NcDependency dependency;
	Dependents *dependents;
	slist_node of_dependent;
	dlist_node of_object;
	bool is_changed; /* it is on the list "changed" */
	dlist_node in_changed;
} Link;

bool nc_cache_in_doubt = false;

static HTAB *all_dependents;
static dlist_head changed = DLIST_STATIC_INIT(changed);
static bool rights_changed;

/* The latest invalidations, as a ring.  A zero object stands for all. */
static Object recent[RECENT_CHANGES];
static uint64 change_count;

/* See nc_follow_relations(). */
static void (*follower)(Oid relation);
static uint64 followed_count;

static bool
is_everything(Object object)
{
	return !OidIsValid(object.relation) && object.row_hash == 0;
}

static void
mark_changed(Link *link)
{
	if (!link->is_changed)
		dlist_push_tail(&changed, &link->in_changed);
	link->is_changed = nc_cache_in_doubt = true;
}

static void
mark_all_changed(Dependents *dependents)
{
	dlist_iter iter;

	dlist_foreach(iter, &dependents->dependencies)
		mark_changed(dlist_container(Link, of_object, iter.cur));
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
row_changed(Datum arg, int cache, uint32 hash)
{
	note_change((Object){.row_hash = hash});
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

/* Registers the callbacks.  Call it once, before anything else here. */
void
nc_invalidations_listen(void)
{
	/*
	 * All that decides who may check names, other than a table's own rows; and
	 * enum labels, which decide the hashes of holds.
	 */
	static const int rights[] = {AUTHOID, AUTHMEMROLEMEM, DATABASEOID,
								 NAMESPACEOID, ENUMOID};
	HASHCTL control = {.keysize = sizeof(Object),
					   .entrysize = sizeof(Dependents)};

	all_dependents = hash_create("namecheck dependencies", 8, &control,
								 HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(relation_changed, 0);
	listen_to(PROCOID);
	for (int i = 0; i < (int) lengthof(rights); i++)
		CacheRegisterSyscacheCallback(rights[i], right_changed, 0);
}

/* Call this before anything is read for the dependent. */
void
nc_dependent_init(NcDependent *dependent, MemoryContext memory)
{
	*dependent =
		(NcDependent){.memory = memory, .changes_at_start = change_count};
}

/* Takes its dependencies off every list.  It may be called again. */
void
nc_dependent_detach(NcDependent *dependent)
{
	while (!slist_is_empty(&dependent->dependencies))
	{
		Link *link = slist_container(
			Link, of_dependent, slist_pop_head_node(&dependent->dependencies));
		Dependents *dependents = link->dependents;

		if (link->is_changed)
			dlist_delete(&link->in_changed);
		dlist_delete(&link->of_object);
		if (dlist_is_empty(&dependents->dependencies))
			hash_search(all_dependents, &dependents->object, HASH_REMOVE, NULL);
	}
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
depend_on(NcDependency dependency, Object object)
{
	NcDependent *dependent = dependency.dependent;
	Link *link = MemoryContextAlloc(dependent->memory, sizeof(Link));
	bool found;
	Dependents *dependents =
		hash_search(all_dependents, &object, HASH_ENTER, &found);

	if (!found)
		dlist_init(&dependents->dependencies);
	*link = (Link){dependency, dependents};
	dlist_push_tail(&dependents->dependencies, &link->of_object);
	slist_push_head(&dependent->dependencies, &link->of_dependent);

	/* It may have read the object before it got round to saying so. */
	if (changed_since(object, dependent->changes_at_start))
		mark_changed(link);
}

void
nc_depend_on_relation(NcDependency dependency, Oid relation)
{
	depend_on(dependency, (Object){.relation = relation});
}

/* Depends on a row of a syscache whose key is an OID. */
void
nc_depend_on_row(NcDependent *dependent, int syscache, Oid oid)
{
	uint32 hash = GetSysCacheHashValue1(syscache, ObjectIdGetDatum(oid));

	listen_to(syscache);
	depend_on((NcDependency){dependent}, (Object){.row_hash = hash});
}

/*
 * Has a function called for every relation that is invalidated from now on, or
 * with InvalidOid for all.  That is how we hear of a table that has no
 * dependent yet.  The function may read the catalog, and its garbage is freed.
 */
void
nc_follow_relations(void (*function)(Oid relation))
{
	if (follower == NULL)
		followed_count = change_count;
	follower = function;
}

/* Takes the first changed dependency off the list; NULL if there is none. */
const NcDependency *
nc_next_changed_dependency(void)
{
	Link *link;

	if (dlist_is_empty(&changed))
		return NULL;
	link = dlist_container(Link, in_changed, dlist_pop_head_node(&changed));
	link->is_changed = false;
	return &link->dependency;
}

/*
 * Tells the follower of one more change, or returns false if it has heard all.
 * After an error it is told again.
 */
bool
nc_tell_follower(void)
{
	Object object = recent[followed_count % RECENT_CHANGES];
	uint64 next = followed_count + 1;

	if (follower == NULL || followed_count == change_count)
		return false;
	if (change_count - followed_count > RECENT_CHANGES)
	{
		object = (Object){0};
		next = change_count;
	}
	if (object.row_hash == 0)
		follower(object.relation);
	followed_count = next;
	return true;
}

/* Has a role, a database or a schema changed since the last call? */
bool
nc_rights_have_changed(void)
{
	bool result = rights_changed;

	rights_changed = false;
	return result;
}
