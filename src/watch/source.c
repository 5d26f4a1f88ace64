/*
 * source.c
 *		A source as one backend caches it: its column, its keys and its tables,
 *		and whether its filter can be trusted.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "storage/bufmgr.h"

#include "watch/watch.h"

/*
 * Returns the shortcut that checks may use for a key, if any.  There is none if
 * a condition of the index's predicate reads only the name and the scope, as in
 * WHERE name <> ''.  A check must evaluate such a condition, and a shortcut
 * would skip it.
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

/*
 * Makes a look-alike source follow the index on the name's look-alike key, in
 * place of the unique index that nc_key_choose() picked.
 */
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
 * Lists the names of the columns that the keys read, ignoring keys that no
 * filter could follow.  An UPDATE that changes none of these columns may be
 * passed over; see add_row.c.  Returns NIL if a key is not plain, in which case
 * no UPDATE is passed over.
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
 * Sets up a source on namecheck_hold or namecheck_reservation.  Reservations
 * are hashed by their loose form, so that one filter serves all namespaces,
 * whether or not they have the option "lookalikes".
 */
static void
set_own_method(NcSource *source)
{
	bool of_holds = strcmp(NameStr(source->definition.ns), NC_HOLDS_TABLE) == 0;

	if (source->key->form != NC_KEY_BARE || source->key->nconditions > 0)
		return;
	nc_key_set_method(source->key, of_holds ? NC_HASH_GIVEN : NC_HASH_LOOSELY);

	/*
	 * A primary on 1.1 logs these hashes without namespace tags.  Use another
	 * signature than 1.1 does, so that its records discard the filter.
	 */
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

/* Cache loader for a source.  The key is its trigger's OID. */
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

/* Returns the source that a trigger defines, or NULL.  Do not pass a clone. */
NcSource *
nc_source_get(Oid trigger)
{
	return nc_cache_get(&sources, &trigger);
}

/* The key of the cache of NcTableRules. */
typedef struct TableId
{
	Oid table;
	NameData column; /* the watched one, padded with zeros */
	int32 is_root;	 /* an int32, so that the key has no padding */
} TableId;

/* Cache loader for an NcTableRules.  The key is a TableId. */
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
		nc_read_constraints(entry, id->table, &column, !id->is_root);
	if (get_rel_relkind(id->table) == RELKIND_PARTITIONED_TABLE)
		rules->partitioning = nc_read_partitioning(id->table, &column);
	foreach(cell, id->is_root ? NIL : nc_keys_on(entry, id->table, &column))
	{
		NcKey *found = lfirst(cell);

		if (found->unique && nc_relation_parents(found->index) == NIL)
			rules->own_keys = lappend(rules->own_keys, found);
	}
	return rules;
}

static NcCache tables = {"namecheck tables", sizeof(TableId), load_table};

/* Returns the cached rules of a source's table, or of one of its partitions. */
const NcTableRules *
nc_source_table(const NcSource *source, Oid table)
{
	return nc_cache_get(&tables, &(TableId){table, source->definition.column,
											table == source->definition.table});
}

/*
 * Returns the index whose REINDEX must change the table stamp, if any.
 *
 * If the key calls f() and f() calls g(), the key signature does not notice
 * that g() was replaced.  But the user must then REINDEX, so we notice that.
 */
static Oid
stamped_index(const NcSource *source)
{
	return source->key != NULL && !source->key->plain ? source->key->index :
														InvalidOid;
}

/* Drops the source's table tree from the cache, so that it is read again. */
void
nc_source_forget_tree(NcSource *source)
{
	nc_table_tree_forget(source->definition.trigger, stamped_index(source));
}

/* Drops a source and its table tree from the cache, to save memory. */
void
nc_source_forget(NcSource *source)
{
	nc_source_forget_tree(source);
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
		nc_source_forget_tree(source);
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
 * True inside a statement that writes to the source's table.  The filter may
 * then lack that statement's tuples, because AFTER triggers fire only at its
 * end.  That matters to a BEFORE trigger that picks a free name for each row.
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
