/*
 * prune.c
 *		Which partitions of a table are worth searching.
 *
 * Pruning is the table's code.  Merely fetching a partition key simplifies its
 * expressions, and so runs their functions.
 */
#include "postgres.h"

#include "access/hash.h"
#include "nodes/makefuncs.h"
#include "partitioning/partdesc.h"
#include "partitioning/partprune.h"
#include "utils/partcache.h"

#include "index/index.h"

/* The arguments and the result of prune_by_key() and prune_by_row(). */
typedef struct Pruning
{
	Relation table;
	List *row;
	const NcKey *key;
	const NcValues *parts;
	uint64 known;
	List *partitions;
} Pruning;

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

/* Lists the partitions for a value of the partition key; with NULL, all. */
List *
nc_partitions_for_values(PartitionKey partitioning, PartitionDesc desc,
						 const NcValues *values)
{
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

	if (desc->nparts > 0)
	{
		Bitmapset *matches = get_matching_partitions(
			&context,
			values != NULL ? list_make1(make_step(partitioning, values)) : NIL);

		for (int i = bms_next_member(matches, -1); i >= 0;
			 i = bms_next_member(matches, i))
			partitions = lappend_oid(partitions, desc->oids[i]);
	}
	return partitions;
}

/* The same for an open table. */
static List *
matching_partitions(Relation table, const NcValues *values)
{
	PartitionKey partitioning = RelationGetPartitionKey(table);
	PartitionDirectory directory =
		CreatePartitionDirectory(CurrentMemoryContext, true);
	List *partitions = nc_partitions_for_values(
		partitioning, PartitionDirectoryLookup(directory, table), values);

	DestroyPartitionDirectory(directory);
	return partitions;
}

static const char *
column_name(Relation table, AttrNumber attnum)
{
	return NameStr(TupleDescAttr(RelationGetDescr(table), attnum - 1)->attname);
}

/* Finds the key's part that compares a partitioning column as pruning does. */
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

static void
prune_by_key(void *arg)
{
	Pruning *call = arg;
	Relation table = call->table;
	NcValues values;

	for (int i = 0; i < RelationGetPartitionKey(table)->partnatts; i++)
	{
		int part = matching_part(table, i, call->key);

		if (part < 0 || (call->key->parts[part].reads & ~call->known) != 0)
		{
			call->partitions = matching_partitions(table, NULL);
			return;
		}
		values.values[i] = call->parts->values[part];
		values.nulls[i] = call->parts->nulls[part];
	}
	call->partitions = matching_partitions(table, &values);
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

static void
prune_by_row(void *arg)
{
	Pruning *call = arg;
	Relation table = call->table;
	PartitionKey partitioning = RelationGetPartitionKey(table);
	int next_expression = 0;
	NcValues values = {0};

	for (int i = 0; i < partitioning->partnatts; i++)
	{
		AttrNumber attnum = partitioning->partattrs[i];
		Expr *expression =
			attnum == InvalidAttrNumber ?
				list_nth(partitioning->partexprs, next_expression++) :
				(Expr *) makeVar(1, attnum, partitioning->parttypid[i], -1,
								 partitioning->parttypcoll[i], 0);
		Const *value;

		expression =
			nc_row_substitute(call->row, RelationGetRelid(table), expression);
		if (expression == NULL)
		{
			call->partitions = matching_partitions(table, NULL);
			return;
		}
		value = nc_evaluate_constant(expression);
		values.values[i] = value->constvalue;
		values.nulls[i] = value->constisnull;
	}
	call->partitions = matching_partitions(table, &values);
}

/* Lists the partitions that a new row could go to. */
List *
nc_partitions_for_row(Relation table, List *row)
{
	Pruning call = {table, row};

	nc_run_table_code(table->rd_rel->relowner, prune_by_row, &call);
	return call.partitions;
}
