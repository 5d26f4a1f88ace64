/*
 * partitions.c
 *		Partition keys, and finding the partitions that can hold a row.
 *
 * A check must know whether any partition would accept its row.  Pruning tells
 * that, but uses the relcache and so needs a lock on the table.  So
 * nc_read_partitioning() first reads from the catalog whether the bounds leave
 * any gap.  If they do not, the check needs no lock.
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

/* Returns an expression for each column of a partition key. */
static List *
read_expressions(HeapTuple tuple)
{
	Form_pg_partitioned_table form =
		(Form_pg_partitioned_table) GETSTRUCT(tuple);
	List *expressions = (List *) nc_catalog_tree(
		PartitionedRelationId, tuple, Anum_pg_partitioned_table_partexprs);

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
		Datum tree = nc_catalog_value(RelationRelationId, tuple,
									  Anum_pg_class_relpartbound);
		char *source;

		if (tree == 0)
			continue;
		source = TextDatumGetCString(tree);
		*hash += nc_hash(source, strlen(source));
		bounds = lappend(bounds, stringToNode(source));
	}
	return bounds;
}

/*
 * True if hash partitions cover every remainder.  PostgreSQL ensures that each
 * modulus divides the largest, and that no two partitions overlap.
 */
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
 * True if range partitions cover MINVALUE to MAXVALUE, with each upper bound
 * equal() to another partition's lower bound.  We compare the nodes, so as not
 * to run an operator.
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

	/*
	 * No range partition accepts a null, so we must also know that the
	 * partition key is never null.  We accept only a strict function of the
	 * name alone, since a checked name is never null.
	 */
	return strategy == PARTITION_STRATEGY_RANGE && key->ninputs == 1 &&
		   key->plain &&
		   !contain_nonstrict_functions((Node *) read_expressions(tuple)) &&
		   ranges_are_complete(bounds);
}

/* Reads how a table is partitioned, without locking it or running its code. */
NcPartitioning
nc_read_partitioning(Oid table, const NcColumn *column)
{
	HeapTuple tuple = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(table));
	NcPartitioning result = {NULL};
	MemoryContext scratch;
	MemoryContext memory;

	if (!HeapTupleIsValid(tuple))
		return result;

	result.has_user_code =
		!nc_expression_is_plain((Node *) read_expressions(tuple)) ||
		!has_plain_support_functions(tuple);
	result.key =
		nc_key_of_expressions(table, column, read_expressions(tuple), NULL);
	if (result.key == NULL)
		return result;
	result.key->plain = !result.has_user_code;

	scratch = AllocSetContextCreate(CurrentMemoryContext, "namecheck bounds",
									ALLOCSET_DEFAULT_SIZES);
	memory = MemoryContextSwitchTo(scratch);
	result.has_gaps = !takes_every_row(tuple, result.key,
									   read_bounds(table, &result.bounds_hash));
	MemoryContextSwitchTo(memory);
	MemoryContextDelete(scratch);
	return result;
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
 * Lists the partitions that match "values", or all if that is NULL.  The
 * relcache keeps the partition descriptor for as long as the table is open.
 */
static List *
prune(Relation table, const NcValues *values)
{
	PartitionKey partitioning = RelationGetPartitionKey(table);
	PartitionDesc desc = RelationGetPartitionDesc(table, true);
	PartitionPruneContext context = {
		.strategy = partitioning->strategy,
		.partnatts = partitioning->partnatts,
		.nparts = desc->nparts,
		.boundinfo = desc->boundinfo,
		.partcollation = partitioning->partcollation,
		.partsupfunc = partitioning->partsupfunc,
		.stepcmpfuncs = palloc0(partitioning->partnatts * sizeof(FmgrInfo)),
		.ppccontext = CurrentMemoryContext};
	List *partitions = NIL;
	Bitmapset *matches;

	if (desc->nparts == 0)
		return NIL;
	matches = get_matching_partitions(
		&context,
		values != NULL ? list_make1(make_step(partitioning, values)) : NIL);
	for (int i = bms_next_member(matches, -1); i >= 0;
		 i = bms_next_member(matches, i))
		partitions = lappend_oid(partitions, desc->oids[i]);
	return partitions;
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

/*
 * Lists the partitions that can hold a row with this index key.  "parts" was
 * computed from the "known" inputs.  A unique index must include all the
 * partitioning columns, so if all its inputs are known, at most one partition
 * matches.
 */
List *
nc_partitions_for_key(Relation table, const NcKey *key, const NcValues *parts,
					  uint64 known)
{
	NcIdentity caller = nc_enter_table_code(table->rd_rel->relowner);
	bool is_decided = true;
	NcValues values;
	List *partitions;

	for (int i = 0; is_decided && i < RelationGetPartitionKey(table)->partnatts;
		 i++)
	{
		int part = matching_part(table, i, key);

		is_decided = part >= 0 && (key->parts[part].reads & ~known) == 0;
		values.nulls[i] = !is_decided || parts->nulls[part];
		values.values[i] = values.nulls[i] ? 0 : parts->values[part];
	}
	partitions = prune(table, is_decided ? &values : NULL);
	nc_leave(caller);
	return partitions;
}

/*
 * Lists the partitions of a locked table that a new row could go to: all of
 * them, unless the row has every input of the partition key.  "key" is that of
 * the table's NcPartitioning, and may be NULL.
 */
List *
nc_partitions_for_row(Relation table, NcKey *key, List *row)
{
	NcIdentity caller = {InvalidOid};
	NcValues inputs;
	NcValues values;
	List *partitions;
	bool is_decided = key != NULL && nc_row_inputs(row, key, &inputs) ==
										 nc_first_inputs(key->ninputs);

	if (is_decided)
		nc_key_evaluate(key, &inputs, NC_ALL_INPUTS, &values, NULL);

	/*
	 * Once the relcache has loaded the partition key, pruning runs only its
	 * support functions.  If those are plain, we need not switch roles.
	 */
	if (key == NULL || !key->plain || table->rd_partkey == NULL)
		caller = nc_enter_table_code(table->rd_rel->relowner);
	partitions = prune(table, is_decided ? &values : NULL);
	nc_leave(caller);
	return partitions;
}
