/*
 * derived_keys.c
 *		Keeping holds in force when a namespace's keys change.
 *
 * A hold is found by the hash of its name's key, which a new index, another
 * type of scope column or one more source makes useless.  So each row also has
 * the name and the scope as values, and the "layout" for which it was hashed: a
 * number that stands for all of the namespace's keys.
 *
 * A row of another layout is stale.  DDL on a watched table rewrites such rows,
 * but we may not hear of the DDL, and a concurrent hold may escape it.  So a
 * backend that finds stale rows derives their keys for itself.
 *
 * If a row's scope no longer gives a key, as after a tenant column is added to
 * the index, the row holds its name in every scope.
 */
#include "postgres.h"

#include "holds/holds.h"

/* One key of a stale row under the present layout. */
typedef struct DerivedKey
{
	uint64 key;
	uint64 scope;
	bool in_any_scope;
} DerivedKey;

/* An entry of either of the hash tables below. */
typedef struct Bucket
{
	uint64 hash;
	List *items;
} Bucket;

typedef struct NcDerivedKeys
{
	MemoryContext memory;
	HTAB *by_values; /* from hash_of_values() to DerivedKey */
	HTAB *by_key;	 /* from a derived key to the uint64 stored keys */
} NcDerivedKeys;

/* The arguments and the result of the derive_*() callbacks. */
typedef struct Derivation
{
	NcHolds *holds;
	const NcHold *hold;
	NcSource *source;
	NcKey *key; /* the source's hold_key, or one of its other keys */
	List *row;	/* the hold's values for the key's columns */
	NcHeldName held;
} Derivation;

static bool
is_stale(const NcHolds *holds, const NcHold *hold)
{
	return hold->name.bytes != NULL && hold->layout != holds->layout;
}

/* Lists the stale rows that are live or pending. */
List *
nc_stale_holds(const NcHolds *holds)
{
	return list_concat(
		nc_holds_with_layouts(holds, NC_NO_LAYOUT, holds->layout - 1),
		nc_holds_with_layouts(holds, holds->layout + 1, PG_INT64_MAX));
}

static void
derive_in_scope(void *arg)
{
	Derivation *call = arg;
	const NcHold *hold = call->hold;

	call->held = (hold->pattern != NULL ? nc_held_wildcard : nc_held_name)(
		call->holds, call->source, hold->name, hold->scope_values);
}

/*
 * Reads a hold's name and scope into call->row.  Fails if a column is missing.
 */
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

static void
derive_other_key(void *arg)
{
	Derivation *call = arg;

	read_row(call);
	call->held = nc_held_name_in_other_key(call->holds, call->source, call->key,
										   call->row, call->held.scope);
}

static void
derive_unscoped(void *arg)
{
	Derivation *call = arg;

	call->held =
		nc_held_name_in_any_scope(call->holds, call->source, call->hold->name);
}

/* Runs a source's key on a stored name.  Returns false if it rejects that. */
static bool
try_to_derive(Derivation *call, NcCallback function)
{
	NcKey *key = call->key;

	if (key == NULL)
		return false;
	if (!key->plain && nc_role_for_table_code(key->owner) != key->owner)
		call->holds->derived_by = GetUserId();
	return nc_key_try_in_secret(key, function, call);
}

static List *
add_key(List *keys, DerivedKey key)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		if (((DerivedKey *) lfirst(cell))->key == key.key)
			return keys;
	}
	return lappend(keys, memcpy(palloc(sizeof(key)), &key, sizeof(key)));
}

/* Adds the key that has just been derived, and the source's other keys. */
static List *
add_keys_in_scope(List *keys, Derivation *call)
{
	ListCell *cell;

	keys = add_key(keys, (DerivedKey){call->held.key, call->held.scope});
	if (call->hold->pattern != NULL || !nc_has_other_hold_keys(call->source) ||
		!try_to_derive(call, read_row))
		return keys;
	foreach(cell, nc_other_hold_keys_for(call->source, call->row))
	{
		call->key = lfirst(cell);
		if (try_to_derive(call, derive_other_key) && call->held.has_key)
			keys =
				add_key(keys, (DerivedKey){call->held.key, call->held.scope});
	}
	return keys;
}

/*
 * Computes a stale row's keys in every source.  Where a key cannot be computed
 * in the row's stored scope, the name is held in every scope.
 */
static List *
derive(const NcNamespace *ns, const NcHold *hold)
{
	Derivation call = {&ns->settings->holds, hold};
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, hold->pattern != NULL ?
					  ns->sources :
					  list_concat_copy(ns->sources, ns->skeletons))
	{
		call.source = lfirst(cell);
		call.key = call.source->hold_key;
		if (try_to_derive(&call, derive_in_scope))
		{
			if (call.held.has_key)
				keys = add_keys_in_scope(keys, &call);
			continue;
		}

		keys =
			add_key(keys, (DerivedKey){nc_caseless_key(call.holds, hold->name),
									   .in_any_scope = true});
		if (hold->pattern == NULL && try_to_derive(&call, derive_unscoped) &&
			call.held.has_key)
			keys = add_key(keys,
						   (DerivedKey){call.held.key, .in_any_scope = true});
	}
	return keys;
}

/* Hashes all that a row's keys are derived from. */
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
items_of(HTAB *table, uint64 hash)
{
	Bucket *bucket = hash_search(table, &hash, HASH_FIND, NULL);

	return bucket != NULL ? bucket->items : NIL;
}

/* Appends a copy of an item to a bucket, in the table's memory. */
static void
add_item(NcDerivedKeys *derived, HTAB *table, uint64 hash, const void *item,
		 Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(derived->memory);
	bool found;
	Bucket *bucket = hash_search(table, &hash, HASH_ENTER, &found);

	bucket->items =
		lappend(found ? bucket->items : NIL, memcpy(palloc(size), item, size));
	MemoryContextSwitchTo(caller);
}

/* Makes empty tables, in memory that goes with the caller's on error. */
static NcDerivedKeys *
create_tables(void)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck derived keys", ALLOCSET_DEFAULT_SIZES);
	NcDerivedKeys *derived = MemoryContextAlloc(memory, sizeof(NcDerivedKeys));
	HASHCTL control = {
		.keysize = sizeof(uint64), .entrysize = sizeof(Bucket), .hcxt = memory};
	int flags = HASH_ELEM | HASH_BLOBS | HASH_CONTEXT;

	derived->memory = memory;
	derived->by_values = hash_create("namecheck values", 8, &control, flags);
	derived->by_key = hash_create("namecheck keys", 8, &control, flags);
	return derived;
}

/* Enters a stale row in the tables.  Returns true if it is in any scope. */
static bool
enter_row(NcDerivedKeys *derived, const NcNamespace *ns, const NcHold *hold)
{
	uint64 values = hash_of_values(hold);
	bool in_any_scope = false;
	ListCell *cell;

	if (items_of(derived->by_values, values) == NIL)
	{
		foreach(cell, derive(ns, hold))
			add_item(derived, derived->by_values, values, lfirst(cell),
					 sizeof(DerivedKey));
	}
	foreach(cell, items_of(derived->by_values, values))
	{
		const DerivedKey *key = lfirst(cell);

		add_item(derived, derived->by_key, key->key, &hold->key,
				 sizeof(uint64));
		in_any_scope |= key->in_any_scope;
	}
	return in_any_scope;
}

static void
forget_derived_keys(NcHolds *holds)
{
	if (holds->derived != NULL)
		nc_cache_free_later(holds->derived->memory);
	holds->derived = NULL;
	holds->some_in_any_scope = false;
	holds->followed_at = 0;
	holds->derived_by = InvalidOid;
}

/* Computes this backend's table of keys for a namespace's stale rows. */
bool
nc_derive_keys(NcNamespace *ns)
{
	NcHolds *holds = &ns->settings->holds;
	TimestampTz now = GetCurrentTimestamp();
	NcDerivedKeys *derived = NULL;
	bool some_in_any_scope = false;
	MemoryContext scratch;
	List *rows;
	ListCell *cell;

	if (IsInParallelMode() && holds->stale_at == ns->version)
		return false;

	forget_derived_keys(holds);
	holds->layout = ns->layout;
	rows = nc_stale_holds(holds);
	foreach(cell, rows)
	{
		if (((NcHold *) lfirst(cell))->expires_at > now && derived == NULL)
			derived = create_tables();
	}
	if (derived == NULL)
	{
		holds->followed_at = ns->version;
		return true;
	}
	if (IsInParallelMode())
	{
		holds->stale_at = ns->version;
		return false;
	}

	scratch = AllocSetContextCreate(CurrentMemoryContext, "namecheck hold",
									ALLOCSET_DEFAULT_SIZES);
	foreach(cell, rows)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const NcHold *hold = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (hold->expires_at > now)
			some_in_any_scope |= enter_row(derived, ns, hold);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);

	MemoryContextSetParent(derived->memory, holds->memory);
	holds->derived = derived;
	holds->some_in_any_scope = some_in_any_scope;
	holds->followed_at = ns->version;
	return true;
}

/* Lists the stored keys of the stale rows that may be on a name. */
static List *
stored_keys(const NcHolds *holds, const NcHeldName *held)
{
	HTAB *by_key = holds->derived->by_key;
	List *keys = list_copy(items_of(by_key, held->key));

	if (holds->some_in_any_scope)
		keys = list_concat(list_concat(keys, items_of(by_key, held->unscoped)),
						   items_of(by_key, held->caseless));
	return keys;
}

bool
nc_has_derived_key(const NcHolds *holds, const NcHeldName *held)
{
	return stored_keys(holds, held) != NIL;
}

/* Appends a copy of each stale row for each of its derived keys. */
List *
nc_with_derived_keys(const NcHolds *holds, List *rows)
{
	int count = holds->derived != NULL ? list_length(rows) : 0;
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		const NcHold *stored = list_nth(rows, i);

		if (!is_stale(holds, stored))
			continue;
		foreach(cell,
				items_of(holds->derived->by_values, hash_of_values(stored)))
		{
			const DerivedKey *key = lfirst(cell);
			NcHold *copy = palloc(sizeof(NcHold));

			*copy = *stored;
			copy->key = key->key;
			copy->scope = key->scope;
			copy->in_any_scope = key->in_any_scope;
			copy->stored = stored;
			rows = lappend(rows, copy);
		}
	}
	return rows;
}

/* Lists the live or uncommitted holds on a name, even expired ones. */
List *
nc_holds_on(const NcHolds *holds, const NcHeldName *held)
{
	List *rows = NIL;
	List *on_name = NIL;
	ListCell *cell;

	/* Stale rows first, since a concurrent rewrite turns them into the rest. */
	foreach(cell, holds->derived != NULL ? stored_keys(holds, held) : NIL)
		rows = list_concat(rows,
						   nc_holds_with_key(holds, *(uint64 *) lfirst(cell)));
	rows = list_concat(nc_with_derived_keys(holds, rows),
					   nc_holds_with_key(holds, held->key));
	foreach(cell, rows)
	{
		if (nc_hold_is_on(lfirst(cell), held))
			on_name = lappend(on_name, lfirst(cell));
	}
	return on_name;
}

/*
 * Lists a holder's holds, or its granted wildcards, in the scope of a name.
 * They are live or uncommitted, and may have expired.
 */
List *
nc_holds_of(const NcHolds *holds, const NcHolder *holder, NcHoldKind kind,
			const NcHeldName *held)
{
	List *rows =
		holds->derived != NULL ?
			nc_with_derived_keys(holds, nc_holds_with_holder(holds, holder)) :
			nc_holds_in_series(holds, holder, kind, held->scope);
	ListCell *cell;

	foreach(cell, rows)
	{
		const NcHold *hold = lfirst(cell);

		if (hold->kind != kind || (kind == NC_GRANT && hold->pattern == NULL) ||
			(hold->scope != held->scope && !hold->in_any_scope))
			rows = foreach_delete_current(rows, cell);
	}
	return rows;
}

/* True if the table has a row for this key of a hold, under today's layout. */
static bool
is_stored(const NcHolds *holds, const NcHold *hold)
{
	ListCell *cell;

	foreach(cell, nc_holds_with_key(holds, hold->key))
	{
		const NcHold *other = lfirst(cell);

		if (other->is_live && other->layout == holds->layout &&
			nc_same_hold(other, hold) &&
			hash_of_values(other) == hash_of_values(hold))
			return true;
	}
	return false;
}

/* The arguments and the result of call_derive(). */
typedef struct DeriveCall
{
	const NcNamespace *ns;
	const NcHold *hold;
	List *keys;
} DeriveCall;

static void
call_derive(void *arg)
{
	DeriveCall *call = arg;

	call->keys = derive(call->ns, call->hold);
}

/* Like derive(), but returns NIL in place of an error that would stop DDL. */
static List *
derive_if_possible(const NcNamespace *ns, const NcHold *hold)
{
	DeriveCall call = {ns, hold};

	nc_try(call_derive, &call);
	return call.keys;
}

/*
 * Replaces a stale row with one row for each of its present keys.  A row that
 * is held in every scope is left as it is.
 */
static void
rekey_row(NcNamespace *ns, NcHold *hold, const void *arg)
{
	NcHolds *holds = &ns->settings->holds;
	bool has_expired = hold->expires_at <= GetCurrentTimestamp();
	List *keys = has_expired ? NIL : derive_if_possible(ns, hold);
	ListCell *cell;

	foreach(cell, keys)
	{
		if (((DerivedKey *) lfirst(cell))->in_any_scope)
			return;
	}

	/* Keys that another role might compute differently are not stored. */
	if (OidIsValid(holds->derived_by) || (keys == NIL && !has_expired) ||
		!nc_hold_delete(holds, hold))
		return;

	foreach(cell, keys)
	{
		hold->key = ((DerivedKey *) lfirst(cell))->key;
		hold->scope = ((DerivedKey *) lfirst(cell))->scope;
		hold->layout = holds->layout;
		if (!is_stored(holds, hold))
			nc_hold_insert(holds, hold);
	}
}

/* Calls a function for each live row of a list, and tells all sessions. */
void
nc_rewrite_holds(NcNamespace *ns, List *rows, NcRewriteHold rewrite,
				 const void *arg)
{
	MemoryContext scratch;
	ListCell *cell;

	if (rows == NIL)
		return;

	scratch = AllocSetContextCreate(CurrentMemoryContext, "namecheck hold",
									ALLOCSET_DEFAULT_SIZES);
	foreach(cell, rows)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		if (((NcHold *) lfirst(cell))->is_live)
			rewrite(ns, lfirst(cell), arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	nc_change_send(nc_name_of_string(NameStr(ns->name)), NC_SETTINGS_CHANGED);
	CommandCounterIncrement();
}

/*
 * Rewrites a namespace's stale rows, so that no backend need derive their keys.
 * It waits for no other transaction, and does nothing where it cannot write.
 */
void
nc_rekey_local_holds(NcNamespace *ns)
{
	NcHolds *holds = &ns->settings->holds;

	if (XactReadOnly || ns->problem != NULL || ns->is_shared_by_chance)
		return;

	nc_cache_pin();
	forget_derived_keys(holds);
	holds->layout = ns->layout;
	nc_rewrite_holds(ns, nc_stale_holds(holds), rekey_row, NULL);
	nc_cache_unpin();
}

/*
 * Does so after DDL, except in a sharded namespace.  There the transaction's
 * other connections would take the rewritten rows for a rival's.
 */
void
nc_rekey_holds(const NameData *name)
{
	NcNamespace *ns = nc_namespace_latest(name);

	if (!ns->is_sharded)
		nc_rekey_local_holds(ns);
}

/* The argument of rename_in_row(). */
typedef struct Rename
{
	Oid table;
	const char *old_name;
	const char *new_name;
	bool in_scope;		 /* a key of that table has the column */
	bool keep_old_scope; /* another table's key has one of the old name */
} Rename;

static void
rename_in_row(NcNamespace *ns, NcHold *hold, const void *arg)
{
	const Rename *rename = arg;
	NcHold renamed = *hold;

	if (rename->in_scope)
		renamed.scope_values =
			nc_json_rename(hold->scope_values, rename->old_name,
						   rename->new_name, rename->keep_old_scope);
	if (hold->row_trigger != NULL &&
		OidIsValid(get_trigger_oid(rename->table, hold->row_trigger, true)))
	{
		renamed.row_key = nc_json_rename(hold->row_key, rename->old_name,
										 rename->new_name, false);
		renamed.row_values = nc_json_rename(hold->row_values, rename->old_name,
											rename->new_name, false);
	}

	if ((renamed.scope_values != hold->scope_values ||
		 renamed.row_key != hold->row_key ||
		 renamed.row_values != hold->row_values) &&
		nc_hold_delete(&ns->settings->holds, hold))
		nc_hold_insert(&ns->settings->holds, &renamed);
}

static bool
has_scope_column(const NcKey *key, const char *column)
{
	for (int i = NC_NAME_INPUT + 1; key != NULL && i < key->nasked; i++)
	{
		if (strcmp(NameStr(key->inputs[i].name), column) == 0)
			return true;
	}
	return false;
}

/* Follows RENAME COLUMN in the stored scopes and primary keys. */
void
nc_rename_column_in_holds(const NameData *name, Oid table, const char *old_name,
						  const char *new_name)
{
	NcNamespace *ns = nc_namespace_latest(name);
	Rename rename = {table, old_name, new_name};
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);

		if (source->definition.table == table)
			rename.in_scope |= source->hold_key == NULL ||
							   has_scope_column(source->hold_key, new_name);
		else
			rename.keep_old_scope |=
				has_scope_column(source->hold_key, old_name);
	}

	nc_cache_pin();
	nc_rewrite_holds(
		ns,
		nc_holds_with_layouts(&ns->settings->holds, NC_NO_LAYOUT, PG_INT64_MAX),
		rename_in_row, &rename);
	nc_cache_unpin();
}

static void
forget_in_row(NcNamespace *ns, NcHold *hold, const void *column)
{
	Jsonb *scope = nc_json_rename(hold->scope_values, column, NULL, false);

	if (scope == hold->scope_values ||
		!nc_hold_delete(&ns->settings->holds, hold))
		return;
	hold->scope_values = scope;
	hold->layout = NC_NO_LAYOUT;
	nc_hold_insert(&ns->settings->holds, hold);
}

/*
 * Removes a column from the stored scopes, after ALTER TYPE ... USING has given
 * it other values.  Those rows then hold their names in every scope.
 */
void
nc_forget_column_in_holds(const NameData *name, const char *column)
{
	NcNamespace *ns = nc_namespace_latest(name);

	nc_cache_pin();
	nc_rewrite_holds(
		ns,
		nc_holds_with_layouts(&ns->settings->holds, NC_NO_LAYOUT, PG_INT64_MAX),
		forget_in_row, column);
	nc_cache_unpin();
}
