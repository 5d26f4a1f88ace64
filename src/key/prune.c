/*
 * prune.c
 *		Which partitions can hold a key.
 */
#include "postgres.h"

#include "access/hash.h"
#include "nodes/makefuncs.h"
#include "partitioning/partdesc.h"
#include "partitioning/partprune.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "key/index_lookup.h"

/* The key's part that is a partitioning column, and has the same equality. */
static int
matching_part(Relation table, int column, const NcKey *key)
{
	PartitionKey partitioning = RelationGetPartitionKey(table);
	AttrNumber attnum = partitioning->partattrs[column];
	Oid type = partitioning->partopcintype[column];
	Oid equality =
		get_opfamily_member(partitioning->partopfamily[column], type, type,
							partitioning->strategy == PARTITION_STRATEGY_HASH ?
								HTEqualStrategyNumber :
								BTEqualStrategyNumber);

	if (attnum == InvalidAttrNumber || !OidIsValid(equality))
		return -1;

	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];

		if (part->input != NC_NOT_AN_INPUT &&
			namestrcmp(
				&TupleDescAttr(RelationGetDescr(table), attnum - 1)->attname,
				NameStr(key->inputs[part->input].name)) == 0 &&
			part->collation == partitioning->partcollation[column] &&
			part->equals.fn_oid == get_opcode(equality))
			return i;
	}
	return -1;
}

/* Returns NULL if the key does not decide every partitioning column. */
static PartitionPruneStepOp *
make_step(Relation table, const NcKey *key, const NcValues *parts)
{
	PartitionKey partitioning = RelationGetPartitionKey(table);
	PartitionPruneStepOp *step = makeNode(PartitionPruneStepOp);

	step->opstrategy = partitioning->strategy == PARTITION_STRATEGY_HASH ?
						   HTEqualStrategyNumber :
						   BTEqualStrategyNumber;
	for (int i = 0; i < partitioning->partnatts; i++)
	{
		int part = matching_part(table, i, key);

		if (part < 0)
			return NULL;
		if (parts->nulls[part])
		{
			step->nullkeys = bms_add_member(step->nullkeys, i);
			continue;
		}
		step->exprs =
			lappend(step->exprs,
					makeConst(partitioning->parttypid[i], -1,
							  partitioning->parttypcoll[i],
							  partitioning->parttyplen[i], parts->values[part],
							  false, partitioning->parttypbyval[i]));
		step->cmpfns =
			lappend_oid(step->cmpfns, partitioning->partsupfunc[i].fn_oid);
	}
	return step;
}

/* A unique index has all partitioning columns, so for one this finds one. */
List *
nc_partitions_for(Relation table, const NcKey *key, const NcValues *parts)
{
	PartitionPruneStepOp *step = make_step(table, key, parts);
	PartitionKey partitioning = RelationGetPartitionKey(table);
	PartitionDirectory directory =
		CreatePartitionDirectory(CurrentMemoryContext, true);
	PartitionDesc desc = PartitionDirectoryLookup(directory, table);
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
		Bitmapset *matches =
			get_matching_partitions(&context, step ? list_make1(step) : NIL);

		for (int i = bms_next_member(matches, -1); i >= 0;
			 i = bms_next_member(matches, i))
			partitions = lappend_oid(partitions, desc->oids[i]);
	}
	DestroyPartitionDirectory(directory);
	return partitions;
}
