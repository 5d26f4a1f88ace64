/*
 * source.c
 *		A watched column, as one backend knows it.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "storage/bufmgr.h"

#include "watch/watch.h"

/* Works out how a name that is asked about can be hashed with no executor. */
static NcShortcut
find_shortcut(const NcKey *key, NcFold fold)
{
	for (int i = 0; i < key->nconditions; i++)
	{
		if ((key->conditions[i].reads & ~nc_input_bit(NC_NAME_INPUT)) == 0)
			return NC_NO_SHORTCUT;
	}
	if (fold == NC_FOLD_NONE || key->shortcut == NC_NO_SHORTCUT)
		return key->shortcut;
	if (fold == NC_FOLD_LOWER &&
		nc_collation_lowers_ascii(DEFAULT_COLLATION_OID))
		return NC_SHORTCUT_LOWER;
	return NC_NO_SHORTCUT;
}

/* Turns from the key that decides a name to the one on its skeleton. */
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
 * Lists the columns that a filter's key could read, whichever index is chosen.
 * Returns NIL if one of those keys is not plain.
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
 * Chooses the hashes for one of our own tables.  A reservation goes by its
 * loose form, so that one filter serves with "lookalikes" and without.
 */
static void
set_own_method(NcSource *source)
{
	bool of_holds = strcmp(NameStr(source->definition.ns), NC_HOLDS_TABLE) == 0;

	if (source->key->form != NC_KEY_BARE || source->key->nconditions > 0)
		return;
	nc_key_set_method(source->key, of_holds ? NC_HASH_GIVEN : NC_HASH_LOOSELY);

	/* A ring must not mix tagged hashes with those of a primary on 1.1. */
	source->key->signature =
		hash_combine64(source->key->signature, NC_TAGGED) | 1;
	source->is_tagged = true;

	/* No UPDATE is passed over, as it may change the row's namespace. */
	source->key_columns = NIL;
}

/*
 * Looks up a definition's column and keys, into the current memory context.
 * "entry" is the cache's for the source, or NULL if it will not be cached.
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
	if (source->problem.kind == NC_NO_PROBLEM)
	{
		source->key = linitial(source->chosen);
		if (nc_definition_is_our_own(definition))
			set_own_method(source);
		source->shortcut = find_shortcut(source->key, definition->fold);
		source->shortcut_bytes =
			Min(source->column.max_characters, NC_SHORT_NAME_BYTES);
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

/*
 * Which index's REINDEX must change the table stamp?  A user's function can
 * change through the functions that it calls, which the key signature does not
 * see.  The REINDEX that must follow is our cue.
 */
static Oid
stamped_index(const NcSource *source)
{
	return source->key != NULL && !source->key->plain ? source->key->index :
														InvalidOid;
}

/* Has the source's table tree read again at its next use. */
void
nc_source_forget_tree(NcSource *source)
{
	nc_table_tree_forget(source->definition.trigger, stamped_index(source));
}

/* Drops a source from the cache, where it would only take up memory. */
void
nc_source_forget(NcSource *source)
{
	nc_source_forget_tree(source);
	nc_cache_forget(&sources, &source->definition.trigger);
}

/*
 * Returns a source as a new session would find it.  That can differ from ours
 * after a direct UPDATE of the catalog, which invalidates nothing.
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

static NcProblem
standby_problem(const NcTableTree *tree)
{
	if (OidIsValid(tree->unlogged))
		return (NcProblem){NC_UNLOGGED_ON_STANDBY, tree->unlogged};
	if (!NC_REDO_HOOK_TESTED)
		return (NcProblem){NC_UNTESTED_STANDBY};
	return (NcProblem){nc_redo_has_run() ? NC_NO_PROBLEM : NC_REDO_NOT_SEEN};
}

/* Finds what stands between the source and a filter, other than a build. */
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

/* May a miss in the generation be called "free"?  Promise 1 rests on this. */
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

/* Has a table any blocks?  If we would have to wait to find out, it has. */
static bool
has_blocks(Oid table)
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

/* Is there any sign of rows in the source's tables?  It never waits. */
bool
nc_source_has_blocks(NcSource *source)
{
	ListCell *cell;

	foreach(cell, nc_source_tree(source)->leaves)
	{
		if (has_blocks(lfirst_oid(cell)))
			return true;
	}
	return false;
}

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
 * Are we inside a statement that writes the source's table?  Its rows reach the
 * filter only when it ends, but a BEFORE trigger that picks a free name for
 * each row must see them.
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
