/*
 * route.c
 *		Which partition a new row would go to, found with no lock on the table.
 *
 * The relcache has a table's partition key and bounds, but only for one who
 * holds a lock.  So we put together from the catalog as much of both as the
 * server's pruning needs.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/pg_partitioned_table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/syscache.h"

#include "catalog/identity.h"
#include "key/allow_list.h"
#include "key/prune.h"
#include "key/read_keys.h"
#include "key/route.h"

/* The key of the cache. */
typedef struct RouteId
{
	Oid table;
	NameData column; /* the watched one, padded with zeros */
} RouteId;

struct NcRoute
{
	NcKey *key; /* its parts are the partition key; NULL if there is no route */
	PartitionKeyData partitioning;
	PartitionDescData partitions;
};

/* Fetches a column of pg_partitioned_table that is an oidvector. */
static Oid *
oids_in(HeapTuple row, AttrNumber column)
{
	bool isnull;

	return ((oidvector *) DatumGetPointer(
				SysCacheGetAttr(PARTRELID, row, column, &isnull)))
		->values;
}

/* Returns an expression for each column of a partition key. */
static List *
read_expressions(HeapTuple row)
{
	Form_pg_partitioned_table form = (Form_pg_partitioned_table) GETSTRUCT(row);
	bool isnull;
	Datum tree = SysCacheGetAttr(PARTRELID, row,
								 Anum_pg_partitioned_table_partexprs, &isnull);
	List *expressions = isnull ? NIL : stringToNode(TextDatumGetCString(tree));

	/* Plain columns go in between.  nc_key_of_expressions() types them. */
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

/* Describes the partition key, and works out whether it is plain. */
static void
read_partitioning(NcRoute *route, HeapTuple row)
{
	PartitionKey partitioning = &route->partitioning;
	const Oid *classes = oids_in(row, Anum_pg_partitioned_table_partclass);
	int count = route->key->nparts;

	*partitioning = (PartitionKeyData){
		.strategy = ((Form_pg_partitioned_table) GETSTRUCT(row))->partstrat,
		.partnatts = (int16) count,
		.partcollation = oids_in(row, Anum_pg_partitioned_table_partcollation),
		.partsupfunc = palloc0(count * sizeof(FmgrInfo)),
		.parttypid = palloc(count * sizeof(Oid)),
		.parttypcoll = palloc(count * sizeof(Oid)),
		.parttyplen = palloc(count * sizeof(int16)),
		.parttypbyval = palloc(count * sizeof(bool))};

	route->key->plain = true;
	for (int i = 0; i < count; i++)
	{
		Node *expression = (Node *) route->key->parts[i].expression;
		Oid type = get_opclass_input_type(classes[i]);
		Oid function = get_opfamily_proc(
			get_opclass_family(classes[i]), type, type,
			partitioning->strategy == PARTITION_STRATEGY_HASH ?
				HASHEXTENDED_PROC :
				BTORDER_PROC);

		fmgr_info(function, &partitioning->partsupfunc[i]);
		partitioning->parttypid[i] = exprType(expression);
		partitioning->parttypcoll[i] = partitioning->partcollation[i];
		get_typlenbyval(exprType(expression), &partitioning->parttyplen[i],
						&partitioning->parttypbyval[i]);
		route->key->plain &= nc_constraint_is_plain(expression) &&
							 nc_support_function_is_plain(function);
	}
}

/* Returns NULL if the table has just gone, or been detached. */
static PartitionBoundSpec *
read_bound(Oid partition)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(partition));
	bool isnull = true;
	Datum tree =
		HeapTupleIsValid(row) ?
			SysCacheGetAttr(RELOID, row, Anum_pg_class_relpartbound, &isnull) :
			0;

	return isnull ? NULL : stringToNode(TextDatumGetCString(tree));
}

/*
 * Reads and sorts the partitions' bounds.  Returns false if a partition came or
 * went meanwhile, as the bounds might then overlap or be another table's.
 */
static bool
read_partitions(NcRoute *route, Oid table)
{
	List *children = nc_relation_children(table);
	int count = list_length(children);
	PartitionBoundSpec **bounds = palloc(count * sizeof(PartitionBoundSpec *));
	NcIdentity identity;
	int *places;

	for (int i = 0; i < count; i++)
	{
		bounds[i] = read_bound(list_nth_oid(children, i));
		if (bounds[i] == NULL)
			return false;
	}
	if (!equal(children, nc_relation_children(table)))
		return false;
	if (count == 0)
		return true;

	identity = nc_identity_assume(route->key->owner);
	route->partitions.boundinfo =
		partition_bounds_create(bounds, count, &route->partitioning, &places);
	nc_identity_restore(identity);

	route->partitions.nparts = count;
	route->partitions.oids = palloc(count * sizeof(Oid));
	for (int i = 0; i < count; i++)
		route->partitions.oids[places[i]] = list_nth_oid(children, i);
	return true;
}

static void *
load_route(NcCacheEntry *entry, const void *key)
{
	const RouteId *id = key;
	NcDefinition definition = {.table = id->table, .column = id->column};
	HeapTuple row = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(id->table));
	NcRoute *route = palloc0(sizeof(NcRoute));
	NcColumn column;

	nc_cache_depend_on(entry, id->table);
	if (HeapTupleIsValid(row) &&
		nc_column_resolve(&definition, &column).kind == NC_NO_PROBLEM)
		route->key = nc_key_of_expressions(id->table, &column,
										   read_expressions(row), NULL);
	if (route->key == NULL)
		return route;

	read_partitioning(route, row);
	if (!read_partitions(route, id->table))
	{
		route->key = NULL;
		nc_cache_keep_briefly(entry);
	}
	return route;
}

static NcCache routes = {"namecheck routes", sizeof(RouteId), load_route};

/* Returns the cache's route through a table; NULL if it is not partitioned. */
NcRoute *
nc_route_get(Oid table, const NameData *column)
{
	NcRoute *route = nc_cache_get(&routes, &(RouteId){table, *column});

	return route->key != NULL ? route : NULL;
}

/* The key whose inputs decide the route. */
const NcKey *
nc_route_key(const NcRoute *route)
{
	return route->key;
}

static Oid
follow(NcRoute *route, const NcValues *inputs)
{
	NcValues parts;
	List *partitions;

	nc_key_evaluate(route->key, inputs, NC_ALL_INPUTS, &parts, NULL);
	partitions = nc_partitions_for_values(&route->partitioning,
										  &route->partitions, &parts);
	return list_length(partitions) == 1 ? linitial_oid(partitions) : InvalidOid;
}

/* Returns the partition one level down; InvalidOid if none takes the row. */
Oid
nc_route_follow(NcRoute *route, const NcValues *inputs)
{
	NcIdentity identity;
	Oid partition;

	if (route->key->plain)
		return follow(route, inputs);

	identity = nc_identity_assume(route->key->owner);
	partition = follow(route, inputs);
	nc_identity_restore(identity);
	return partition;
}
