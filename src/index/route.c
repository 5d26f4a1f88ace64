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
#include "access/nbtree.h"
#include "catalog/pg_partitioned_table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/partcache.h"

#include "index/index.h"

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
	uint64 gaps; /* see nc_route_gaps() */
};

/* The arguments of sort_bounds(). */
typedef struct Sorting
{
	NcRoute *route;
	PartitionBoundSpec **bounds;
	int *places; /* the result: where each bound went */
} Sorting;

/* The arguments and the result of follow(). */
typedef struct Routing
{
	NcRoute *route;
	const NcValues *inputs;
	Oid partition;
} Routing;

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

/* Returns the function that compares or hashes a column of a partition key. */
static Oid
support_function(HeapTuple row, int column)
{
	Oid class = oids_in(row, Anum_pg_partitioned_table_partclass)[column];
	Oid type = get_opclass_input_type(class);
	bool by_hash = ((Form_pg_partitioned_table) GETSTRUCT(row))->partstrat ==
				   PARTITION_STRATEGY_HASH;

	return get_opfamily_proc(get_opclass_family(class), type, type,
							 by_hash ? HASHEXTENDED_PROC : BTORDER_PROC);
}

/* True unless a table's partition key could run a user's code. */
bool
nc_partition_key_is_plain(Oid table)
{
	HeapTuple row = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(table));
	ListCell *cell;

	foreach(cell, HeapTupleIsValid(row) ? read_expressions(row) : NIL)
	{
		if (!nc_constraint_is_plain(lfirst(cell)) ||
			!nc_support_function_is_plain(
				support_function(row, foreach_current_index(cell))))
			return false;
	}
	return true;
}

/* Describes the partition key as the relcache does. */
static void
read_partitioning(NcRoute *route, HeapTuple row)
{
	PartitionKey partitioning = &route->partitioning;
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

	route->key->plain = nc_partition_key_is_plain(route->key->table);
	for (int i = 0; i < count; i++)
	{
		Node *expression = (Node *) route->key->parts[i].expression;

		fmgr_info(support_function(row, i), &partitioning->partsupfunc[i]);
		partitioning->parttypid[i] = exprType(expression);
		partitioning->parttypcoll[i] = partitioning->partcollation[i];
		get_typlenbyval(exprType(expression), &partitioning->parttyplen[i],
						&partitioning->parttypbyval[i]);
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

static void
sort_bounds(void *arg)
{
	Sorting *call = arg;
	NcRoute *route = call->route;

	route->partitions.boundinfo =
		partition_bounds_create(call->bounds, route->partitions.nparts,
								&route->partitioning, &call->places);
}

/* True if every row has a partition. */
static bool
takes_every_row(const NcRoute *route)
{
	PartitionBoundInfo bounds = route->partitions.boundinfo;

	if (bounds == NULL)
		return false;
	if (partition_bound_has_default(bounds))
		return true;

	/* No range takes a null, and of all columns only the name is never null. */
	if (bounds->strategy == PARTITION_STRATEGY_LIST ||
		(bounds->strategy == PARTITION_STRATEGY_RANGE &&
		 (route->key->ninputs > 1 || !route->key->plain)))
		return false;

	/* Each remainder, or each range between two bounds, has an index. */
	for (int i = 0; i < bounds->nindexes; i++)
	{
		bool is_beyond_limit =
			bounds->strategy == PARTITION_STRATEGY_RANGE &&
			(i == 0 ? bounds->kind[0][0] == PARTITION_RANGE_DATUM_MINVALUE :
					  bounds->kind[i - 1][0] == PARTITION_RANGE_DATUM_MAXVALUE);

		if (bounds->indexes[i] < 0 && !is_beyond_limit)
			return false;
	}
	return true;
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
	Sorting sorting = {route, bounds};
	uint64 hash = 0;

	for (int i = 0; i < count; i++)
	{
		char *text;

		bounds[i] = read_bound(list_nth_oid(children, i));
		if (bounds[i] == NULL)
			return false;
		text = nodeToString(bounds[i]);
		hash += nc_hash(text, strlen(text));
		pfree(text);
	}
	if (!equal(children, nc_relation_children(table)))
		return false;

	route->partitions.nparts = count;
	route->partitions.oids = palloc(count * sizeof(Oid));
	if (count > 0)
		nc_key_run_code(route->key, sort_bounds, &sorting);
	for (int i = 0; i < count; i++)
		route->partitions.oids[sorting.places[i]] = list_nth_oid(children, i);
	route->gaps = takes_every_row(route) ? 0 : hash | 1;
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

/* Returns 0 if every row has a partition, or else a hash of the bounds. */
uint64
nc_route_gaps(const NcRoute *route)
{
	return route->gaps;
}

static void
follow(void *arg)
{
	Routing *call = arg;
	NcRoute *route = call->route;
	NcValues parts;
	List *partitions;

	nc_key_evaluate(route->key, call->inputs, NC_ALL_INPUTS, &parts, NULL);
	partitions = nc_partitions_for_values(&route->partitioning,
										  &route->partitions, &parts);
	call->partition = partitions != NIL ? linitial_oid(partitions) : InvalidOid;
}

/* Returns the partition one level down; InvalidOid if none takes the row. */
Oid
nc_route_follow(NcRoute *route, const NcValues *inputs)
{
	Routing call = {route, inputs};

	nc_key_run_code(route->key, follow, &call);
	return call.partition;
}
