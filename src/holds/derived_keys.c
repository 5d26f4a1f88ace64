/*
 * derived_keys.c
 *		Finding the holds on a name, including stale holds.
 *
 * A tuple is found by the hash of its name's key.  That hash becomes useless
 * when the index is replaced, a scope column is retyped or a source is added.
 * So each tuple also stores its name and scope as values, and the layout for
 * which it was hashed.  A tuple of another layout is stale.
 *
 * DDL on a watched table rewrites the stale tuples; see rewrite.c.  But some
 * stay stale, because we do not see all DDL, and the rewrite skips uncommitted
 * holds.  So a backend that finds stale tuples "derives" their keys: it hashes
 * the stored values under the present layout, and caches the results.
 *
 * If a tuple's stored scope no longer gives a key, as after a tenant column is
 * added to the index, the tuple keeps its name in every scope.
 */
#include "postgres.h"

#include "holds/holds.h"

/* One key of a stale tuple under the present layout. */
typedef struct DerivedKey
{
	uint64 key;
	uint64 scope;
	bool in_any_scope;
	uint64 stored_key; /* the stale key, by which the tuple can be fetched */
} DerivedKey;

/*
 * A backend's cache of one namespace's derived keys.  One hash table serves two
 * lookups.  To find the stale tuples on a name, look up the name's present key.
 * To find the derived keys of a stale tuple, look up its hash_of_values().
 */
typedef struct NcDerivedKeys
{
	MemoryContext memory;
	HTAB *buckets;
} NcDerivedKeys;

typedef struct Bucket
{
	uint64 hash;
	List *keys; /* of DerivedKey */
} Bucket;

/* The state of derive(). */
typedef struct Derivation
{
	NcHolds *holds;
	const NcHold *hold;
	NcSource *source;
	NcKey *key;		 /* the source's hold_key, or one of its other keys */
	List *row;		 /* the tuple's name and scope, as NcKnownColumn */
	NcHeldName held; /* the result of the latest callback */
	List *keys;		 /* of DerivedKey: the results so far */
} Derivation;

/* Callback: computes the hold_key in the tuple's stored scope. */
static void
derive_in_scope(void *arg)
{
	Derivation *call = arg;
	const NcHold *hold = call->hold;

	call->held = (hold->pattern != NULL ? nc_held_wildcard : nc_held_name)(
		call->holds, call->source, hold->name, hold->scope_values);
}

/* Callback: computes the hold_key with no scope. */
static void
derive_unscoped(void *arg)
{
	Derivation *call = arg;

	call->held =
		nc_held_name_in_any_scope(call->holds, call->source, call->hold->name);
}

/* Callback: sets call->row.  Fails if the stored scope lacks a column. */
static void
read_row(void *arg)
{
	Derivation *call = arg;
	const NcKey *key = call->key;
	List *row = NIL;
	NcValues inputs;

	nc_scope_inputs(key, call->hold->scope_values, &inputs);
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
		row = nc_row_with(row, NameStr(key->inputs[i].name), inputs.values[i],
						  inputs.nulls[i]);
	call->row = nc_row_with_name(row, call->source, call->hold->name);
}

/* Callback: computes one of the source's other keys. */
static void
derive_other_key(void *arg)
{
	Derivation *call = arg;

	read_row(call);
	call->held = nc_held_name_in_other_key(call->holds, call->source, call->key,
										   call->row, call->held.scope);
}

/*
 * Runs one of the callbacks above, without revealing the stored name to the
 * user.  Returns false if the source has no key, or if the key rejects the
 * stored values.
 */
static bool
try_to_derive(Derivation *call, NcCallback callback)
{
	NcKey *key = call->key;

	if (key == NULL)
		return false;

	/*
	 * If user-defined code runs as the current user, its result may depend on
	 * the user, so the cache is valid only for this role.
	 */
	if (!key->plain && nc_role_for_table_code(key->owner) != key->owner)
		call->holds->derived_by = GetUserId();
	return nc_key_try_in_secret(key, callback, call);
}

/* Appends call->held to the results, unless it has no key or is a duplicate. */
static void
add_key(Derivation *call, bool in_any_scope)
{
	DerivedKey *added;
	ListCell *cell;

	if (!call->held.has_key)
		return;
	foreach(cell, call->keys)
	{
		if (((DerivedKey *) lfirst(cell))->key == call->held.key)
			return;
	}
	added = palloc(sizeof(DerivedKey));
	*added = (DerivedKey){call->held.key, in_any_scope ? 0 : call->held.scope,
						  in_any_scope, call->hold->key};
	call->keys = lappend(call->keys, added);
}

/* Adds a stale tuple's keys in call->source to the results. */
static void
derive_in_source(Derivation *call)
{
	bool is_wildcard = call->hold->pattern != NULL;
	ListCell *cell;

	call->key = call->source->hold_key;
	if (!try_to_derive(call, derive_in_scope))
	{
		call->held =
			(NcHeldName){true, nc_caseless_key(call->holds, call->hold->name)};
		add_key(call, true);
		if (!is_wildcard && try_to_derive(call, derive_unscoped))
			add_key(call, true);
		return;
	}

	add_key(call, false);
	if (!call->held.has_key || is_wildcard ||
		!nc_has_other_hold_keys(call->source) || !try_to_derive(call, read_row))
		return;
	foreach(cell, nc_other_hold_keys_for(call->source, call->row))
	{
		call->key = lfirst(cell);
		if (try_to_derive(call, derive_other_key))
			add_key(call, false);
	}
}

/* Lists a DerivedKey for each of a stale tuple's keys, in all sources. */
static List *
derive(const NcNamespace *ns, const NcHold *hold)
{
	Derivation call = {&ns->settings->holds, hold};
	ListCell *cell;

	foreach(cell, list_concat_copy(ns->sources,
								   hold->pattern == NULL ? ns->skeletons : NIL))
	{
		call.source = lfirst(cell);
		derive_in_source(&call);
	}
	return call.keys;
}

/* Makes a copy of a stale tuple for each DerivedKey in a list. */
static List *
copy_for_keys(const NcHold *hold, List *keys)
{
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		const DerivedKey *key = lfirst(cell);
		NcHold *copy = palloc(sizeof(NcHold));

		*copy = *hold;
		copy->key = key->key;
		copy->scope = key->scope;
		copy->in_any_scope = key->in_any_scope;
		copy->stored = hold;
		copies = lappend(copies, copy);
	}
	return copies;
}

/*
 * Derives a stale tuple's keys without using the cache, and returns a copy of
 * the tuple for each key.
 */
List *
nc_hold_under_present_keys(NcNamespace *ns, const NcHold *hold)
{
	return copy_for_keys(hold, derive(ns, hold));
}

/*
 * Hashes the values that a tuple's keys are derived from.  The tuples of one
 * hold have the same values, so their keys are derived only once.
 */
static uint64
hash_of_values(const NcHold *hold)
{
	uint64 hashes[] = {
		nc_hash(hold->name.bytes, hold->name.length), hold->pattern != NULL,
		hold->scope_values != NULL ?
			nc_hash(hold->scope_values, VARSIZE(hold->scope_values)) :
			0};

	return nc_hash(hashes, sizeof(hashes));
}

static List *
cached_keys(const NcDerivedKeys *derived, uint64 hash)
{
	Bucket *bucket = hash_search(derived->buckets, &hash, HASH_FIND, NULL);

	return bucket != NULL ? bucket->keys : NIL;
}

/* Enters a key in the cache under a hash, and returns the cache's copy. */
static DerivedKey *
cache_key(NcDerivedKeys *derived, uint64 hash, const DerivedKey *key)
{
	MemoryContext caller = MemoryContextSwitchTo(derived->memory);
	DerivedKey *copy = palloc(sizeof(DerivedKey));
	bool found;
	Bucket *bucket = hash_search(derived->buckets, &hash, HASH_ENTER, &found);

	*copy = *key;
	bucket->keys = lappend(found ? bucket->keys : NIL, copy);
	MemoryContextSwitchTo(caller);
	return copy;
}

/* Caches a stale tuple's keys.  Returns true if one applies in every scope. */
static bool
cache_tuple(NcDerivedKeys *derived, const NcNamespace *ns, const NcHold *hold)
{
	uint64 values = hash_of_values(hold);
	bool in_any_scope = false;
	ListCell *cell;

	if (cached_keys(derived, values) == NIL)
	{
		foreach(cell, derive(ns, hold))
			cache_key(derived, values, lfirst(cell));
	}
	foreach(cell, cached_keys(derived, values))
	{
		const DerivedKey *key = lfirst(cell);

		cache_key(derived, key->key, key)->stored_key = hold->key;
		in_any_scope |= key->in_any_scope;
	}
	return in_any_scope;
}

/*
 * Builds the cache for a list of stale tuples.  Its memory belongs to the
 * caller's context until it is complete, so that an error frees it.
 */
static void
build_cache(const NcNamespace *ns, List *stale)
{
	NcHolds *holds = &ns->settings->holds;
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck derived keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext scratch =
		AllocSetContextCreate(memory, "namecheck hold", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	NcDerivedKeys *derived = MemoryContextAlloc(memory, sizeof(NcDerivedKeys));
	HASHCTL control = {
		.keysize = sizeof(uint64), .entrysize = sizeof(Bucket), .hcxt = memory};
	bool some_in_any_scope = false;
	ListCell *cell;

	derived->memory = memory;
	derived->buckets = hash_create("namecheck keys", 8, &control,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, stale)
	{
		CHECK_FOR_INTERRUPTS();
		some_in_any_scope |= cache_tuple(derived, ns, lfirst(cell));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	MemoryContextSetParent(memory, holds->memory);
	holds->derived = derived;
	holds->some_in_any_scope = some_in_any_scope;
}

/* Discards the cached keys, and notes the namespace's present layout. */
void
nc_forget_derived_keys(NcNamespace *ns)
{
	NcHolds *holds = &ns->settings->holds;

	if (holds->derived != NULL)
		nc_cache_free_later(holds->derived->memory);
	holds->derived = NULL;
	holds->some_in_any_scope = false;
	holds->followed_at = 0;
	holds->derived_by = InvalidOid;
	holds->layout = ns->layout;
}

/* The slow path of nc_holds_follow_keys(). */
bool
nc_derive_keys(NcNamespace *ns)
{
	NcHolds *holds = &ns->settings->holds;
	List *stale = NIL;
	ListCell *cell;

	if (IsInParallelMode() && holds->stale_at == ns->version)
		return false;

	nc_forget_derived_keys(ns);
	foreach(cell, nc_holds_with_names(holds, true))
	{
		if (!nc_hold_has_expired(lfirst(cell)))
			stale = lappend(stale, lfirst(cell));
	}
	if (stale != NIL && IsInParallelMode())
	{
		holds->stale_at = ns->version;
		return false;
	}
	if (stale != NIL)
		build_cache(ns, stale);
	holds->followed_at = ns->version;
	return true;
}

/* Lists a DerivedKey for each stale tuple that may be on a name. */
List *
nc_stale_holds_for(const NcHolds *holds, const NcHeldName *held)
{
	List *keys;

	if (holds->derived == NULL)
		return NIL;
	keys = list_copy(cached_keys(holds->derived, held->key));
	if (holds->some_in_any_scope)
	{
		keys = list_concat(keys, cached_keys(holds->derived, held->unscoped));
		keys = list_concat(keys, cached_keys(holds->derived, held->caseless));
	}
	return keys;
}

/* For each stale tuple in a list, appends one copy per derived key. */
List *
nc_with_derived_keys(const NcHolds *holds, List *tuples)
{
	int count = holds->derived != NULL ? list_length(tuples) : 0;

	for (int i = 0; i < count; i++)
	{
		const NcHold *hold = list_nth(tuples, i);

		if (hold->name.bytes != NULL && hold->layout != holds->layout)
			tuples = list_concat(
				tuples, copy_for_keys(hold, cached_keys(holds->derived,
														hash_of_values(hold))));
	}
	return tuples;
}

/* Lists the tuples on one key of a name, of any kind and any holder. */
List *
nc_holds_on(const NcHolds *holds, const NcHeldName *held)
{
	List *tuples = NIL;
	List *on_name = NIL;
	ListCell *cell;

	/*
	 * Fetch the stale tuples first.  A concurrent rewrite replaces them with
	 * tuples on the present key.  If we fetched those first, the rewrite could
	 * commit between the two searches, and we would find neither.
	 */
	foreach(cell, nc_stale_holds_for(holds, held))
	{
		const DerivedKey *key = lfirst(cell);

		tuples = list_concat(tuples, nc_holds_with_key(holds, key->stored_key));
	}
	tuples = nc_with_derived_keys(holds, tuples);
	for (int i = 0; held->like != NULL && i < held->like->nformer_keys; i++)
		tuples = list_concat(
			tuples, nc_holds_with_key(holds, held->like->former_keys[i]));
	foreach(cell, list_concat(tuples, nc_holds_with_key(holds, held->key)))
	{
		if (nc_hold_is_on(lfirst(cell), held))
			on_name = lappend(on_name, lfirst(cell));
	}
	return on_name;
}

/*
 * Lists a holder's tuples in the scope of a name: its holds if "kind" is
 * NC_HOLD, or its granted wildcards if "kind" is NC_GRANT.
 */
List *
nc_holds_of(const NcHolds *holds, const NcHolder *holder, NcHoldKind kind,
			const NcHeldName *held)
{
	List *tuples =
		holds->derived != NULL ?
			nc_with_derived_keys(holds, nc_holds_with_holder(holds, holder)) :
			nc_holds_with_kind(holds, holder, kind, held->scope);
	ListCell *cell;

	foreach(cell, tuples)
	{
		const NcHold *hold = lfirst(cell);

		if (hold->kind != kind || (kind == NC_GRANT && hold->pattern == NULL) ||
			(hold->scope != held->scope && !hold->in_any_scope))
			tuples = foreach_delete_current(tuples, cell);
	}
	return tuples;
}
