/*
 * partitions.c
 *		Partition keys, and finding the partitions that can hold a row.
 *
 * Pruning uses the relcache, so it needs a lock on the table.  To spare most
 * checks that lock, nc_partitioning_get() reads from the catalog whether the
 * bounds can refuse any row at all.
 *
 * Pruning counts as the table's code.  Merely loading a partition key into the
 * relcache simplifies its expressions, which runs their functions.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/nbtree.h"
#include "catalog/pg_partitioned_table.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "partitioning/partdesc.h"
#include "partitioning/partprune.h"
#include "utils/partcache.h"

#include "index/index.h"

/* The arguments and the result of prune() and prune_by_key(). */
typedef struct Pruning
{
	Relation table;
	const NcValues *values; /* of the partition key; NULL if unknown */

	/* For prune_by_key(): an index's key, and its parts for "known" inputs. */
	const NcKey *key;
	const NcValues *parts;
	uint64 known;

	List *partitions;
} Pruning;

/* Returns an expression for each column of a partition key. */
static List *
read_expressions(HeapTuple tuple)
{
	Form_pg_partitioned_table form =
		(Form_pg_partitioned_table) GETSTRUCT(tuple);
	bool isnull;
	Datum tree = SysCacheGetAttr(PARTRELID, tuple,
								 Anum_pg_partitioned_table_partexprs, &isnull);
	List *expressions = isnull ? NIL : stringToNode(TextDatumGetCString(tree));

	/* Insert a Var for each bare column.  nc_key_of_expressions() types it. */
	for (int i = 0; i < form->partnatts; i++)
	{
		AttrNumber attnum = form->partattrs.values[i];

		if (attnum != InvalidAttrNumber)
			expressions = list_insert_nth(
				expressions, i,
				makeVar(1, attnum, InvalidOid, -1, InvalidOid, 0));
	}
	return expressions;
}

/* True if the functions that compare or hash a partition key are all plain. */
static bool
has_plain_support_functions(HeapTuple tuple)
{
	Form_pg_partitioned_table form =
		(Form_pg_partitioned_table) GETSTRUCT(tuple);
	bool isnull;
	oidvector *classes = (oidvector *) DatumGetPointer(SysCacheGetAttr(
		PARTRELID, tuple, Anum_pg_partitioned_table_partclass, &isnull));
	int16 number = form->partstrat == PARTITION_STRATEGY_HASH ?
					   HASHEXTENDED_PROC :
					   BTORDER_PROC;

	for (int i = 0; i < form->partnatts; i++)
	{
		Oid type = get_opclass_input_type(classes->values[i]);

		if (!nc_support_function_is_plain(get_opfamily_proc(
				get_opclass_family(classes->values[i]), type, type, number)))
			return false;
	}
	return true;
}

/*
 * Returns the PartitionBoundSpec of each partition, and adds their hashes to
 * *hash.  A partition that has just been dropped or detached is left out.
 */
static List *
read_bounds(Oid table, uint64 *hash)
{
	List *bounds = NIL;
	ListCell *cell;

	foreach(cell, nc_relation_children(table))
	{
		HeapTuple tuple =
			SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));
		bool isnull = true;
		Datum tree = HeapTupleIsValid(tuple) ?
						 SysCacheGetAttr(RELOID, tuple,
										 Anum_pg_class_relpartbound, &isnull) :
						 0;
		char *source;

		if (isnull)
			continue;
		source = TextDatumGetCString(tree);
		*hash += nc_hash(source, strlen(source));
		bounds = lappend(bounds, stringToNode(source));
	}
	return bounds;
}

/* True if every remainder has a partition.  Each modulus divides the next. */
static bool
hashes_are_complete(List *bounds)
{
	int64 largest = 1;
	int64 covered = 0;
	ListCell *cell;

	foreach(cell, bounds)
		largest = Max(largest, lfirst_node(PartitionBoundSpec, cell)->modulus);
	foreach(cell, bounds)
		covered += largest / lfirst_node(PartitionBoundSpec, cell)->modulus;
	return covered == largest;
}

/*
 * True if ranges run from MINVALUE to MAXVALUE, each starting at the very
 * constant where another ends.  That can be told without running an operator.
 */
static bool
ranges_are_complete(List *bounds)
{
	List *starts = NIL;
	bool has_minimum = false;
	ListCell *cell;

	foreach(cell, bounds)
	{
		List *start = lfirst_node(PartitionBoundSpec, cell)->lowerdatums;

		starts = lappend(starts, start);
		has_minimum |= linitial_node(PartitionRangeDatum, start)->kind ==
					   PARTITION_RANGE_DATUM_MINVALUE;
	}
	foreach(cell, has_minimum ? bounds : NIL)
	{
		List *end = lfirst_node(PartitionBoundSpec, cell)->upperdatums;

		CHECK_FOR_INTERRUPTS();
		if (linitial_node(PartitionRangeDatum, end)->kind !=
				PARTITION_RANGE_DATUM_MAXVALUE &&
			!list_member(starts, end))
			return false;
	}
	return has_minimum;
}

/* True if the bounds are certain to give every row a partition. */
static bool
takes_every_row(HeapTuple tuple, const NcKey *key, List *bounds)
{
	char strategy = ((Form_pg_partitioned_table) GETSTRUCT(tuple))->partstrat;
	ListCell *cell;

	foreach(cell, bounds)
	{
		if (lfirst_node(PartitionBoundSpec, cell)->is_default)
			return true;
	}
	if (strategy == PARTITION_STRATEGY_HASH)
		return hashes_are_complete(bounds);

	/* No range takes a null, and of all columns only the name is never null. */
	return strategy == PARTITION_STRATEGY_RANGE && key->ninputs == 1 &&
		   key->plain &&
		   !contain_nonstrict_functions((Node *) read_expressions(tuple)) &&
		   ranges_are_complete(bounds);
}

/* The cache's loader.  It takes no lock, and runs none of the table's code. */
static void *
load_partitioning(NcCacheEntry *entry, const void *key)
{
	const NcTableColumn *id = key;
	NcDefinition definition = {.table = id->table, .column = id->column};
	NcPartitioning *result = palloc0(sizeof(NcPartitioning));
	MemoryContext scratch;
	MemoryContext memory;
	HeapTuple tuple;
	NcColumn column;

	nc_cache_depend_on(entry, id->table);
	tuple = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(id->table));
	if (!HeapTupleIsValid(tuple))
		return result;

	result->has_user_code =
		!nc_expression_is_plain((Node *) read_expressions(tuple)) ||
		!has_plain_support_functions(tuple);
	if (nc_column_resolve(&definition, &column).kind == NC_NO_PROBLEM)
		result->key = nc_key_of_expressions(id->table, &column,
											read_expressions(tuple), NULL);
	if (result->key == NULL)
		return result;
	result->key->plain = !result->has_user_code;

	scratch = AllocSetContextCreate(CurrentMemoryContext, "namecheck bounds",
									ALLOCSET_DEFAULT_SIZES);
	memory = MemoryContextSwitchTo(scratch);
	result->has_gaps = !takes_every_row(
		tuple, result->key, read_bounds(id->table, &result->bounds_hash));
	MemoryContextSwitchTo(memory);
	MemoryContextDelete(scratch);
	return result;
}

static NcCache partitionings = {"namecheck partitionings",
								sizeof(NcTableColumn), load_partitioning};

/* Returns the cache's description of how a table is partitioned, if at all. */
const NcPartitioning *
nc_partitioning_get(Oid table, const NameData *column)
{
	return nc_cache_get(&partitionings, &(NcTableColumn){table, *column});
}

static StrategyNumber
equality_strategy(PartitionKey partitioning)
{
	return partitioning->strategy == PARTITION_STRATEGY_HASH ?
			   HTEqualStrategyNumber :
			   BTEqualStrategyNumber;
}

/* Makes the pruning step for a value of the whole partition key. */
static PartitionPruneStepOp *
make_step(PartitionKey partitioning, const NcValues *values)
{
	PartitionPruneStepOp *step = makeNode(PartitionPruneStepOp);

	step->opstrategy = equality_strategy(partitioning);
	for (int i = 0; i < partitioning->partnatts; i++)
	{
		if (values->nulls[i])
		{
			step->nullkeys = bms_add_member(step->nullkeys, i);
			continue;
		}
		step->exprs = lappend(
			step->exprs,
			makeConst(partitioning->parttypid[i], -1,
					  partitioning->parttypcoll[i], partitioning->parttyplen[i],
					  values->values[i], false, partitioning->parttypbyval[i]));
		step->cmpfns =
			lappend_oid(step->cmpfns, partitioning->partsupfunc[i].fn_oid);
	}
	return step;
}

/*
 * Lists the partitions that match call->values, or all if that is NULL.  The
 * relcache keeps the partition descriptor for as long as the table is open.
 */
static void
prune(void *arg)
{
	Pruning *call = arg;
	PartitionKey partitioning = RelationGetPartitionKey(call->table);
	PartitionDesc desc = RelationGetPartitionDesc(call->table, true);
	PartitionPruneContext context = {
		.strategy = partitioning->strategy,
		.partnatts = partitioning->partnatts,
		.nparts = desc->nparts,
		.boundinfo = desc->boundinfo,
		.partcollation = partitioning->partcollation,
		.partsupfunc = partitioning->partsupfunc,
		.stepcmpfuncs = palloc0(partitioning->partnatts * sizeof(FmgrInfo)),
		.ppccontext = CurrentMemoryContext};
	List *steps = NIL;
	Bitmapset *matches;

	if (desc->nparts == 0)
		return;
	if (call->values != NULL)
		steps = list_make1(make_step(partitioning, call->values));
	matches = get_matching_partitions(&context, steps);
	for (int i = bms_next_member(matches, -1); i >= 0;
		 i = bms_next_member(matches, i))
		call->partitions = lappend_oid(call->partitions, desc->oids[i]);
}

static const char *
column_name(Relation table, AttrNumber attnum)
{
	return NameStr(TupleDescAttr(RelationGetDescr(table), attnum - 1)->attname);
}

/*
 * Returns the part of an index's key that compares a partitioning column with
 * the same equality and collation as pruning does, or -1.
 */
static int
matching_part(Relation table, int column, const NcKey *key)
{
	PartitionKey partitioning = RelationGetPartitionKey(table);
	AttrNumber attnum = partitioning->partattrs[column];
	Oid type = partitioning->partopcintype[column];
	Oid equality = get_opfamily_member(partitioning->partopfamily[column], type,
									   type, equality_strategy(partitioning));

	if (attnum == InvalidAttrNumber || !OidIsValid(equality))
		return -1;

	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];

		if (part->input != NC_NOT_AN_INPUT &&
			strcmp(column_name(table, attnum),
				   NameStr(key->inputs[part->input].name)) == 0 &&
			part->collation == partitioning->partcollation[column] &&
			nc_part_equality(part) == get_opcode(equality))
			return i;
	}
	return -1;
}

/* Prunes by an index's key, if that gives the whole partition key. */
static void
prune_by_key(void *arg)
{
	Pruning *call = arg;
	NcValues values;
	Pruning by_values = {call->table, &values};

	for (int i = 0; i < RelationGetPartitionKey(call->table)->partnatts; i++)
	{
		int part = matching_part(call->table, i, call->key);

		if (part < 0 || (call->key->parts[part].reads & ~call->known) != 0)
		{
			by_values.values = NULL;
			break;
		}
		values.values[i] = call->parts->values[part];
		values.nulls[i] = call->parts->nulls[part];
	}
	prune(&by_values);
	call->partitions = by_values.partitions;
}

/*
 * Lists the partitions that can hold a row with this key, computed from the
 * "known" inputs.  A unique index has all the partitioning columns, so if all
 * its inputs are known this finds one partition.
 */
List *
nc_partitions_for_key(Relation table, const NcKey *key, const NcValues *parts,
					  uint64 known)
{
	Pruning call = {table, .key = key, .parts = parts, .known = known};

	nc_run_table_code(table->rd_rel->relowner, prune_by_key, &call);
	return call.partitions;
}

/*
 * Lists the partitions of a locked table that a new row could go to: all of
 * them, unless the row has every input of the partition key.  "key" is that of
 * the table's NcPartitioning, and may be NULL.
 */
List *
nc_partitions_for_row(Relation table, NcKey *key, List *row)
{
	Pruning call = {table};
	NcValues inputs;
	NcValues values;

	if (key != NULL &&
		nc_row_inputs(row, key, &inputs) == nc_first_inputs(key->ninputs))
	{
		nc_key_evaluate(key, &inputs, NC_ALL_INPUTS, &values, NULL);
		call.values = &values;
	}

	/* Once the relcache has the key, pruning runs only support functions. */
	if (key != NULL && key->plain && table->rd_partkey != NULL)
		prune(&call);
	else
		nc_run_table_code(table->rd_rel->relowner, prune, &call);
	return call.partitions;
}
