/*
 * table_stamp.c
 *		The table stamp, which changes whenever a tuple could have been written
 *		without a source's trigger firing.
 *
 * Every way around the trigger leaves a trace in the catalog.  Disabling the
 * trigger writes a new version of its pg_trigger tuple, a rewrite gives the
 * table a new relfilenode, and ATTACH PARTITION adds a trigger.  The table
 * stamp is a hash of all these.  A generation records the stamp from before its
 * scan, and a backend trusts the generation only if it computes the same stamp.
 * The catalog is transactional and replicated, so this also works after a
 * rollback and on a standby.
 *
 * A table can have thousands of partitions, and VACUUM invalidates each in
 * turn.  So a relcache invalidation makes us read only that one table again,
 * and the whole cached tree is dropped only if the table has really changed.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"

#include "watch/watch.h"

/* The key of the cache. */
typedef struct TreeId
{
	Oid trigger;
	Oid stamped_index; /* one whose REINDEX must change the stamp, if any */
} TreeId;

/* An NcTableTree, with the state that is needed to read and recheck it. */
typedef struct Tree
{
	NcTableTree result;
	Oid root;			  /* the source's own table */
	int16 events;		  /* required TRIGGER_TYPE_*; 0 before the watch */
	uint64 of_pg_trigger; /* see stamp_of_pg_trigger() */
	NcCacheEntry *entry;  /* NULL if the tree is not cached */
	MemoryContext memory; /* holds the tree and its lists */
} Tree;

/* One table or partition of a tree. */
typedef struct Table
{
	Tree *tree;
	Oid oid;
	Oid trigger_above; /* the parent's row trigger, or the root's own */
	Oid index_above;   /* likewise for the stamped index */

	/* Found by read_table(). */
	uint64 stamp;	 /* its term of the tree's stamp */
	uint64 children; /* a hash of its partitions' OIDs */
	Oid trigger;	 /* our row trigger on it, if any */
	Oid index;		 /* its part of the stamped index, if any */
	NcProblem problem;
	const char *elsewhere; /* see catalog/objects.c */
	bool is_leaf;
	bool is_unlogged;
	bool has_own_keys;
	bool has_own_checks;
	bool hides_deletes;
	bool has_new_trigger;
	double row_estimate;
} Table;

/* Hashes a relation's OID and storage, and the xmin and TID of its trigger. */
static uint64
stamp_of(Form_pg_class relation, const NcTrigger *trigger)
{
	uint32 traces[6] = {relation->oid, relation->reltablespace,
						relation->relfilenode};

	if (trigger != NULL)
	{
		traces[3] = trigger->xmin;
		traces[4] = ItemPointerGetBlockNumber(&trigger->ctid);
		traces[5] = ItemPointerGetOffsetNumber(&trigger->ctid);
	}
	return nc_hash(traces, sizeof(traces));
}

/* Returns why a build could not read this kind of relation, or NULL. */
static const char *
why_unsupported(Form_pg_class table)
{
	if (table->relpersistence == RELPERSISTENCE_TEMP)
		return "it is temporary";
	if (table->relkind == RELKIND_FOREIGN_TABLE)
		return "it is a foreign table";
	if (table->relkind == RELKIND_PARTITIONED_TABLE)
		return NULL;
	if (table->relkind != RELKIND_RELATION)
		return "it is not a table";
	if (table->relam != HEAP_TABLE_AM_OID)
		return "it does not use the heap access method";
	return NULL;
}

/* Returns why a trigger might not fire for every tuple, or NULL. */
static const char *
how_altered(const NcTrigger *trigger, int16 events)
{
	if (trigger->enabled == TRIGGER_DISABLED)
		return "is disabled";
	if ((trigger->type & (events | ~TRIGGER_TYPE_DELETE)) !=
			(TRIGGER_TYPE_ROW | TRIGGER_TYPE_AFTER | events) ||
		!trigger->unconditional)
		return "is not as namecheck_watch() creates it";
	if (trigger->enabled != TRIGGER_FIRES_ALWAYS)
		return "is not set to ENABLE ALWAYS";
	return NULL;
}

/* Returns the reason, if any, why one table of the tree rules out a filter. */
static NcProblem
find_problem(const Table *table, Form_pg_class row, const NcTrigger *trigger)
{
	const char *reason =
		table->elsewhere != NULL ? table->elsewhere : why_unsupported(row);

	if (reason != NULL)
		return (NcProblem){NC_UNSUPPORTED_TABLE, table->oid, reason};
	if (table->tree->events == 0)
		return (NcProblem){NC_NO_PROBLEM};
	if (trigger == NULL || !TRIGGER_FOR_ROW(trigger->type))
		return (NcProblem){NC_NO_TRIGGER, table->oid};

	reason = how_altered(trigger, table->tree->events);
	return (NcProblem){reason != NULL ? NC_ALTERED_TRIGGER : NC_NO_PROBLEM,
					   table->oid, reason};
}

static bool
is_root(const Table *table)
{
	return table->oid == table->tree->root;
}

/* Finds the source's trigger on its own table, or its clone on a partition. */
static NcTrigger *
find_trigger(const Table *table)
{
	ListCell *cell;

	foreach(cell, nc_triggers_on(table->oid))
	{
		NcTrigger *trigger = lfirst(cell);

		if (OidIsValid(table->trigger_above) &&
			table->trigger_above ==
				(is_root(table) ? trigger->oid : trigger->parent))
			return trigger;
	}
	return NULL;
}

/*
 * Sets table->index to the table's partition of the stamped index.  Also sets
 * has_own_keys, if the table is a partition with a unique index that is not
 * attached to one of its parent's.
 */
static void
read_indexes(Table *table)
{
	ListCell *cell;

	foreach(cell, nc_index_rows(table->oid))
	{
		Form_pg_index index =
			(Form_pg_index) GETSTRUCT((HeapTuple) lfirst(cell));
		Oid oid = index->indexrelid;

		if (!is_root(table) && (index->indisunique || index->indisexclusion) &&
			nc_relation_parents(oid) == NIL)
			table->has_own_keys = true;
		if (OidIsValid(table->index_above) &&
			(oid == table->index_above ||
			 list_member_oid(nc_relation_parents(oid), table->index_above)))
			table->index = oid;
	}
}

/*
 * True if one of a table's partitions is being detached concurrently.  Index
 * searches already skip that partition, so its names have become free with no
 * trigger firing and no change of the table stamp.
 */
static bool
is_detaching(Oid parent)
{
	ListCell *cell;

	foreach(cell, nc_catalog_rows(InheritsRelationId, InheritsParentIndexId,
								  Anum_pg_inherits_inhparent, parent))
	{
		if (((Form_pg_inherits) GETSTRUCT((HeapTuple) lfirst(cell)))
				->inhdetachpending)
			return true;
	}
	return false;
}

/* Fills in the rest of a Table, and returns the OIDs of its partitions. */
static List *
read_table(Table *table)
{
	Form_pg_class row = nc_class_row(table->oid);
	NcTrigger *trigger = find_trigger(table);
	Form_pg_class index;
	List *children = NIL;
	ListCell *cell;

	if (row == NULL)
		return NIL;

	table->stamp = stamp_of(row, trigger);
	table->elsewhere = nc_why_rows_are_elsewhere(row);
	table->problem = find_problem(table, row, trigger);
	table->is_leaf = row->relkind != RELKIND_PARTITIONED_TABLE;
	table->is_unlogged = row->relpersistence == RELPERSISTENCE_UNLOGGED;
	table->row_estimate = table->is_leaf ? row->reltuples : -1;
	if (trigger != NULL)
	{
		table->trigger = trigger->oid;
		table->has_new_trigger =
			TransactionIdIsCurrentTransactionId(trigger->xmin);
	}

	table->has_own_checks = !is_root(table) && row->relchecks > 0 &&
							nc_table_has_own_checks(table->oid);
	read_indexes(table);
	index = nc_class_row(table->index);
	if (index != NULL)
		table->stamp += stamp_of(index, NULL);

	if (!table->is_leaf)
		children = nc_relation_children(table->oid);
	table->hides_deletes = trigger == NULL ||
						   !TRIGGER_FOR_DELETE(trigger->type) ||
						   (!table->is_leaf && is_detaching(table->oid));
	foreach(cell, children)
		table->children += nc_hash(&lfirst_oid(cell), sizeof(Oid));
	return children;
}

/* Replaces one table's reltuples in the tree's total.  Negative is unknown. */
static void
add_to_estimate(NcTableTree *tree, double before, double now)
{
	if (now >= 0)
		tree->row_estimate = Max(tree->row_estimate, 0) + now - Max(before, 0);
}

/*
 * Reads an invalidated table again, and returns true if the cached tree is
 * still right.  A change of reltuples alone is applied in place.
 */
static bool
is_unchanged(void *arg)
{
	Table *before = arg;
	Table now = {before->tree, before->oid, before->trigger_above,
				 before->index_above};

	read_table(&now);
	if (now.stamp != before->stamp || now.children != before->children ||
		now.problem.kind != before->problem.kind ||
		now.problem.reason != before->problem.reason ||
		now.is_unlogged != before->is_unlogged ||
		now.hides_deletes != before->hides_deletes ||
		now.has_own_checks != before->has_own_checks ||
		now.has_own_keys != before->has_own_keys)
		return false;

	add_to_estimate(&before->tree->result, before->row_estimate,
					now.row_estimate);
	before->row_estimate = now.row_estimate;
	return true;
}

/*
 * Adds what read_table() found to the tree, and makes the tree's cache entry
 * depend on the table.
 */
static void
add_table(Table found)
{
	Tree *tree = found.tree;
	NcTableTree *result = &tree->result;
	MemoryContext caller = MemoryContextSwitchTo(tree->memory);

	/* A sum, so that the order in which partitions are met does not matter. */
	result->stamp += found.stamp;
	result->hides_deletes |= found.hides_deletes;
	result->has_new_trigger |= found.has_new_trigger;
	add_to_estimate(result, -1, found.row_estimate);
	if (result->problem.kind == NC_NO_PROBLEM)
		result->problem = found.problem;
	if (found.elsewhere != NULL)
		result->elsewhere = found.problem;
	if (found.is_leaf)
		result->leaves = lappend_oid(result->leaves, found.oid);
	else
		result->partitioned = lappend_oid(result->partitioned, found.oid);
	if (found.is_leaf && found.is_unlogged)
		result->unlogged = found.oid;
	if (found.has_own_keys)
		result->with_own_keys = lappend_oid(result->with_own_keys, found.oid);
	if (found.has_own_checks)
		result->with_own_checks =
			lappend_oid(result->with_own_checks, found.oid);

	if (tree->entry != NULL)
		nc_cache_recheck_on(
			tree->entry, found.oid, is_unchanged,
			memcpy(palloc(sizeof(Table)), &found, sizeof(Table)));
	MemoryContextSwitchTo(caller);
}

/* Adds a table and, recursively, its partitions to the tree. */
static void
visit(Table table)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck table", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *children = read_table(&table);
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	add_table(table);
	foreach(cell, children)
		visit(
			(Table){table.tree, lfirst_oid(cell), table.trigger, table.index});
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * Returns pg_trigger's own term of the stamp.  VACUUM FULL of that catalog can
 * move a trigger's tuple to the TID that an older version had, which could
 * bring back an old stamp.  So the catalog's relfilenode is part of the stamp.
 */
static uint64
stamp_of_pg_trigger(void)
{
	return stamp_of(nc_class_row(TriggerRelationId), NULL);
}

static bool
pg_trigger_is_unchanged(void *arg)
{
	return ((Tree *) arg)->of_pg_trigger == stamp_of_pg_trigger();
}

/*
 * Reads a source's table and all its partitions.  "entry" is the cache entry
 * being loaded, or NULL.
 */
static Tree *
read_tree(NcCacheEntry *entry, const NcDefinition *definition, Oid index)
{
	Tree *tree = palloc(sizeof(Tree));
	uint64 stamp = stamp_of_pg_trigger();

	*tree = (Tree){.result = {.stamp = stamp, .row_estimate = -1},
				   .root = definition->table,
				   .of_pg_trigger = stamp,
				   .entry = entry,
				   .memory = CurrentMemoryContext};
	if (OidIsValid(definition->trigger))
		tree->events = nc_definition_events(definition);
	if (entry != NULL)
		nc_cache_recheck_on(entry, TriggerRelationId, pg_trigger_is_unchanged,
							tree);
	visit((Table){tree, definition->table, definition->trigger, index});
	return tree;
}

/* Cache loader for a table tree.  Returns NULL if the trigger has gone. */
static void *
load_tree(NcCacheEntry *entry, const void *key)
{
	const TreeId *id = key;
	NcTrigger *trigger = nc_trigger_fetch(id->trigger);
	NcDefinition *definition = trigger ? nc_definition_read(trigger) : NULL;
	Tree *tree;

	if (definition == NULL)
		return NULL;

	/*
	 * The trigger may have been replaced after we read its events above.  If
	 * so, the tree must not stay in the cache.
	 */
	tree = read_tree(entry, definition, id->stamped_index);
	trigger = nc_trigger_fetch(id->trigger);
	definition = trigger ? nc_definition_read(trigger) : NULL;
	if (definition == NULL || nc_definition_events(definition) != tree->events)
		nc_cache_keep_briefly(entry);
	return &tree->result;
}

static NcCache trees = {"namecheck table trees", sizeof(TreeId), load_tree};

/*
 * Returns a source's cached table tree.  If the trigger has just been dropped,
 * returns an empty tree with the problem NC_NO_TRIGGER.
 */
NcTableTree *
nc_table_tree_get(const NcDefinition *definition, Oid stamped_index)
{
	static NcTableTree gone = {.problem.kind = NC_NO_TRIGGER};
	NcTableTree *tree =
		nc_cache_get(&trees, &(TreeId){definition->trigger, stamped_index});

	return tree != NULL ? tree : &gone;
}

void
nc_table_tree_forget(Oid trigger, Oid stamped_index)
{
	nc_cache_forget(&trees, &(TreeId){trigger, stamped_index});
}

/*
 * Returns a tree's problem, bypassing the cache.  If the definition has no
 * trigger yet, only the tables are checked.
 */
NcProblem
nc_table_tree_problem(const NcDefinition *definition)
{
	return read_tree(NULL, definition, InvalidOid)->result.problem;
}
