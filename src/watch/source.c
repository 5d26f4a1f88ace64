/*
 * source.c
 *		A source as one backend caches it: its column and keys, whether its
 *		filter can be trusted, and testing names against that filter.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "storage/bufmgr.h"

#include "watch/watch.h"

/*
 * Returns the way to hash a checked name without the executor, if any.  A
 * predicate that reads only the name and the scope must be evaluated, so it
 * rules that out.
 */
static NcShortcut
find_shortcut(const NcKey *key)
{
	for (int i = 0; i < key->nconditions; i++)
	{
		if ((key->conditions[i].reads & ~nc_first_inputs(key->nasked)) == 0)
			return NC_NO_SHORTCUT;
	}
	return key->shortcut;
}

/* Replaces the source's chosen keys by the index on the name's skeleton. */
static void
follow_skeleton(NcSource *source)
{
	NcKey *key =
		nc_key_choose_skeleton(source->all_keys, linitial(source->chosen));

	source->chosen = source->all_keys = key != NULL ? list_make1(key) : NIL;
	source->problem =
		(NcProblem){key != NULL ? NC_NO_PROBLEM : NC_NO_SKELETON_INDEX};
}

/*
 * Lists the columns that any of these keys reads, if a filter could follow it.
 * Returns NIL if one such key is not plain.  An UPDATE that changes none of the
 * columns may be passed over; see add_row.c.
 */
static List *
list_key_columns(List *keys)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		NcKey *key = lfirst(cell);

		if (key->unsupported != NULL)
			continue;
		if (!key->plain)
			return NIL;
		for (int i = 0; i < key->ninputs; i++)
			columns = list_append_unique(
				columns, makeString(NameStr(key->inputs[i].name)));
	}
	return columns;
}

/*
 * Sets the hash method for the table of holds or of reservations.  Reservations
 * are hashed by their loose form, so that one filter serves namespaces with the
 * option "lookalikes" and without.
 */
static void
set_own_method(NcSource *source)
{
	bool of_holds = strcmp(NameStr(source->definition.ns), NC_HOLDS_TABLE) == 0;

	if (source->key->form != NC_KEY_BARE || source->key->nconditions > 0)
		return;
	nc_key_set_method(source->key, of_holds ? NC_HASH_GIVEN : NC_HASH_LOOSELY);

	/* Change the signature, since a primary on 1.1 logs hashes without tags. */
	source->key->signature =
		hash_combine64(source->key->signature, NC_TAGGED) | 1;
	source->is_tagged = true;

	/* No UPDATE is passed over, as it may change the row's namespace. */
	source->key_columns = NIL;
}

/*
 * Looks up a definition's column and keys, in the current memory context.
 * "entry" is the source's cache entry, or NULL if it will not be cached.
 */
NcSource *
nc_source_resolve(NcCacheEntry *entry, const NcDefinition *definition)
{
	NcSource *source = palloc0(sizeof(NcSource));

	source->definition = *definition;
	source->is_sharded = nc_table_is_sharded(definition->table);
	source->slot.source = (NcSourceId){MyDatabaseId, definition->trigger};
	nc_check_stats_init(&source->stats, source->slot.source);

	source->problem = nc_column_resolve(definition, &source->column);
	if (definition->unknown_argument != NULL)
		source->problem = (NcProblem){NC_UNKNOWN_ARGUMENT};
	if (source->problem.kind != NC_NO_PROBLEM)
		return source;

	source->all_keys = nc_keys_on(entry, definition->table, &source->column);
	source->key_columns = list_key_columns(source->all_keys);
	source->problem =
		nc_key_choose(definition, source->all_keys, &source->chosen);
	if (definition->of_skeletons && source->chosen != NIL)
		follow_skeleton(source);
	if (source->chosen != NIL &&
		((NcKey *) linitial(source->chosen))->unsupported == NULL)
		source->hold_key = linitial(source->chosen);
	source->other_hold_keys =
		nc_choose_other_hold_keys(source, source->all_keys);
	if (source->problem.kind == NC_NO_PROBLEM)
	{
		source->key = linitial(source->chosen);
		if (nc_definition_is_our_own(definition))
			set_own_method(source);
		source->shortcut = find_shortcut(source->key);
	}
	return source;
}

static void *
load_source(NcCacheEntry *entry, const void *key)
{
	NcTrigger *trigger = nc_trigger_fetch(*(const Oid *) key);
	NcDefinition *definition = trigger ? nc_definition_read(trigger) : NULL;

	if (definition == NULL)
		return NULL;
	nc_cache_depend_on(entry, definition->table);
	return nc_source_resolve(entry, definition);
}

static NcCache sources = {"namecheck sources", sizeof(Oid), load_source};

/* Returns the source that a trigger on its own table defines, or NULL. */
NcSource *
nc_source_get(Oid trigger)
{
	return nc_cache_get(&sources, &trigger);
}

/* The key of the cache of NcTableRules. */
typedef struct TableId
{
	Oid table;
	NameData column;	  /* the watched one, padded with zeros */
	int32 is_sources_own; /* a boolean that leaves no padding */
} TableId;

static void *
load_table(NcCacheEntry *entry, const void *key)
{
	const TableId *id = key;
	NcDefinition definition = {.table = id->table, .column = id->column};
	NcTableRules *rules = palloc0(sizeof(NcTableRules));
	NcColumn column;
	ListCell *cell;

	nc_cache_depend_on(entry, id->table);
	if (nc_column_resolve(&definition, &column).kind != NC_NO_PROBLEM)
		return rules;

	rules->constraints =
		nc_read_constraints(entry, id->table, &column, !id->is_sources_own);
	if (get_rel_relkind(id->table) == RELKIND_PARTITIONED_TABLE)
		rules->partitioning = nc_read_partitioning(id->table, &column);
	foreach(cell,
			id->is_sources_own ? NIL : nc_keys_on(entry, id->table, &column))
	{
		NcKey *found = lfirst(cell);

		if (found->unique && nc_relation_parents(found->index) == NIL)
			rules->own_keys = lappend(rules->own_keys, found);
	}
	return rules;
}

static NcCache tables = {"namecheck tables", sizeof(TableId), load_table};

/* Returns the cache's entry for any table in a source's partition tree. */
const NcTableRules *
nc_source_table(const NcSource *source, Oid table)
{
	return nc_cache_get(&tables, &(TableId){table, source->definition.column,
											table == source->definition.table});
}

/*
 * Returns the index whose REINDEX must change the table stamp, if any.
 *
 * The key signature does not notice a change in a function that a user's key
 * function calls.  Such a change requires a REINDEX, so we notice that instead.
 */
static Oid
stamped_index(const NcSource *source)
{
	return source->key != NULL && !source->key->plain ? source->key->index :
														InvalidOid;
}

/* Drops the source's table tree from the cache, so that it is read again. */
static void
forget_tree(NcSource *source)
{
	nc_table_tree_forget(source->definition.trigger, stamped_index(source));
}

/* Drops a source and its table tree from the cache, to save memory. */
void
nc_source_forget(NcSource *source)
{
	forget_tree(source);
	nc_cache_forget(&sources, &source->definition.trigger);
}

/*
 * Reads a source afresh from the catalog.  The cached one can be outdated after
 * a direct UPDATE of a catalog, which sends no invalidation.
 */
NcSource *
nc_source_reload(Oid trigger)
{
	NcSource *source;

	nc_cache_forget(&sources, &trigger);
	nc_cache_refresh();
	source = nc_source_get(trigger);
	if (source != NULL)
		forget_tree(source);
	return source;
}

/* Returns the source's table tree, with the table stamp and the partitions. */
const NcTableTree *
nc_source_tree(NcSource *source)
{
	if (source->tree_at != nc_cache_version)
	{
		uint64 version = nc_cache_version;

		source->tree =
			nc_table_tree_get(&source->definition, stamped_index(source));
		source->tree_at = version;
	}
	return source->tree;
}

/* Returns the reason, if any, why a standby cannot keep this table's filter. */
static NcProblem
standby_problem(const NcTableTree *tree)
{
	if (OidIsValid(tree->unlogged))
		return (NcProblem){NC_UNLOGGED_ON_STANDBY, tree->unlogged};
	if (!NC_REDO_HOOK_TESTED)
		return (NcProblem){NC_UNTESTED_STANDBY};
	return (NcProblem){nc_redo_has_run() ? NC_NO_PROBLEM : NC_REDO_NOT_SEEN};
}

/* Returns the reason, if any, why the source cannot have a filter. */
NcProblem
nc_source_problem(NcSource *source)
{
	const NcTableTree *tree;

	if (source->is_sharded)
		return (NcProblem){NC_IN_SHARDS};
	if (nc_shmem == NULL)
		return (NcProblem){NC_NOT_PRELOADED};
	if (source->problem.kind != NC_NO_PROBLEM)
		return source->problem;

	tree = nc_source_tree(source);
	if (tree->problem.kind != NC_NO_PROBLEM || !RecoveryInProgress())
		return tree->problem;
	return standby_problem(tree);
}

/*
 * True if a name that is absent from the generation may be reported as free:
 * the generation was built for the key signature and the table stamp that this
 * backend computes now.  Promise 1 rests on this test.
 */
bool
nc_source_trusts(NcSource *source, const NcGeneration *generation)
{
	return generation->id != 0 &&
		   nc_source_problem(source).kind == NC_NO_PROBLEM &&
		   generation->signature == source->key->signature &&
		   generation->stamp == nc_source_tree(source)->stamp;
}

bool
nc_sources_share_column(const NcSource *a, const NcSource *b)
{
	return a->definition.table == b->definition.table &&
		   a->column.attnum == b->column.attnum;
}

/* True if a table has any blocks, or is locked so that we cannot tell. */
bool
nc_table_has_blocks(Oid table)
{
	Relation relation;
	bool result = false;

	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return true;
	relation = try_table_open(table, NoLock);
	if (relation != NULL)
	{
		result = RELKIND_HAS_STORAGE(relation->rd_rel->relkind) &&
				 RelationGetNumberOfBlocks(relation) > 0;
		table_close(relation, NoLock);
	}
	UnlockRelationOid(table, AccessShareLock);
	return result;
}

/* True if any of the source's tables may have rows.  Never waits for a lock. */
bool
nc_source_has_blocks(NcSource *source)
{
	ListCell *cell;

	foreach(cell, nc_source_tree(source)->leaves)
	{
		if (nc_table_has_blocks(lfirst_oid(cell)))
			return true;
	}
	return false;
}

/* True if this backend has the table open, and holds RowExclusiveLock on it. */
static bool
is_open_for_writing(Oid table)
{
	Relation relation;
	LOCKTAG tag;
	bool open;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	if (!nc_lock_held_by_me(&tag, RowExclusiveLock))
		return false;

	relation = try_table_open(table, NoLock);
	if (relation == NULL)
		return false;
	open = relation->rd_refcnt > 1;
	table_close(relation, NoLock);
	return open;
}

/*
 * True inside a statement that writes to the source's table.  AFTER triggers
 * add the statement's tuples to the filter only when it ends, but a BEFORE
 * trigger that picks a free name for each row must see the earlier rows.
 */
bool
nc_source_is_being_written(NcSource *source)
{
	ListCell *cell;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;
	foreach(cell, nc_source_tree(source)->leaves)
	{
		if (is_open_for_writing(lfirst_oid(cell)))
			return true;
	}

	/* An INSERT opens no partition until it has a row for it. */
	return is_open_for_writing(source->definition.table);
}

/*
 * Testing names against the filter.  The fast paths are inline, in watch.h.
 */

/*
 * Brings source->live up to date, and returns true if it can be trusted.  If
 * not, requests a build.  The lock on shared memory is taken only if some live
 * generation has changed since the last call.
 */
bool
nc_source_fetch_generation(NcSource *source)
{
	const NcGeneration *live = &source->live.generation;
	bool trusted;

	source->trusted_at = 0;
	if (nc_shmem == NULL)
		return false;
	if (!nc_generation_is_current(&source->live))
		nc_generation_fetch(&source->slot, &source->live);
	trusted = nc_source_trusts(source, live);

	/*
	 * Our table stamp may be the outdated one, as a direct UPDATE of pg_trigger
	 * sends no invalidation.  Compute it again, once for each generation.
	 */
	if (!trusted && live->id != 0 && live->id != source->doubted_generation)
	{
		source->doubted_generation = live->id;
		forget_tree(source);
		trusted = nc_source_trusts(source, live);
	}

	source->stats.trusted = trusted;
	if (trusted)
	{
		source->stats.row_estimate = nc_source_tree(source)->row_estimate;
		source->trusted_at = source->tree_at;
	}
	else
		nc_schedule_for_check(source);
	return trusted;
}

/*
 * Hashes a name with the executor.  Returns false if the name has no key, or if
 * the current user cannot compute it; an exact check then searches the index.
 */
bool
nc_source_hash_slowly(NcSource *source, NcName name, NcValues *inputs,
					  uint64 *hash)
{
	NcEvaluation call = {source->key, inputs,
						 nc_first_inputs(source->key->nasked), .hash = hash};

	inputs->nulls[NC_NAME_INPUT] = false;
	return nc_column_value(&source->column, name,
						   &inputs->values[NC_NAME_INPUT]) &&
		   nc_key_try(source->key, nc_run_evaluation, &call) && call.has_key;
}

/*
 * True if this backend's latest write put the name's hash in the filter, and no
 * other row had done so before.
 */
bool
nc_source_added_first(NcSource *source, NcName name, NcValues *inputs)
{
	uint64 hash;

	return nc_source_hash(source, name, inputs, &hash) &&
		   nc_source_is_ready(source) &&
		   nc_slot_added_first(&source->slot, source->live.generation.id, hash);
}

/* Tests many hashes against one generation.  False if none can be trusted. */
static bool
look_up_hashes(NcSource *source, const uint64 *hashes, int count, bool *found)
{
	const NcGenerationCopy *live = &source->live;

	while (nc_source_is_ready(source))
	{
		if (live->generation.counting)
		{
			for (int i = 0; i < count; i++)
				found[i] = nc_generation_contains(live, hashes[i]);
		}
		else
			nc_filter_contains_many(&live->generation.filter, hashes, count,
									found);
		if (nc_generation_is_current(live))
			return true;
	}
	return false;
}

/*
 * Sets maybes[i] for each name that may be present.  Never clears an element.
 */
void
nc_source_maybe_has_many(NcSource *source, const NcName *names, int count,
						 NcValues *inputs, bool *maybes)
{
	uint64 hashes[NC_BATCH_NAMES];
	bool hashed[NC_BATCH_NAMES];
	bool found[NC_BATCH_NAMES];
	bool ready = nc_source_is_ready(source);
	int nmaybes = 0;

	Assert(count <= NC_BATCH_NAMES);
	for (int i = 0; ready && i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		hashes[i] = 0;
		hashed[i] = nc_source_hash(source, names[i], inputs, &hashes[i]);
	}
	ready = ready && look_up_hashes(source, hashes, count, found);

	for (int i = 0; i < count; i++)
	{
		bool maybe = !ready || !hashed[i] || found[i];

		maybes[i] |= maybe;
		nmaybes += maybe;
	}
	nc_check_stats_count(&source->stats, count, nmaybes);
}
