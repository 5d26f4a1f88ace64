/*
 * metadata.c
 *		Reading Citus's catalogs of tables, shards and nodes.
 *
 * Every node has a copy of these catalogs.  We scan them directly, because a
 * query could use neither the catalog snapshot nor a dirty snapshot.  We look
 * their columns up by name, and so need none of Citus's headers.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "nodes/primnodes.h"
#include "storage/procarray.h"

#include "citus/citus.h"

/* How many times await_move() looks for a DROP TABLE, a millisecond apart. */
#define LOOKS_FOR_DROP 200

/* A scan of one of the catalogs. */
typedef struct MetadataScan
{
	Relation catalog; /* NULL if this database does not have Citus */
	SysScanDesc scan;
	HeapTuple row; /* the current tuple */
} MetadataScan;

/* A catalog and an equality key.  With no index, all tuples are scanned. */
typedef struct Search
{
	const char *catalog;
	const char *index;
	const char *column;
	RegProcedure equals;
	Datum value;
} Search;

static Oid
catalog_oid(const char *name)
{
	return get_relname_relid(name, PG_CATALOG_NAMESPACE);
}

/* Begins a catalog scan.  A NULL snapshot means the catalog snapshot. */
static MetadataScan
begin(Search search, Snapshot snapshot)
{
	Oid catalog = catalog_oid(search.catalog);
	Oid index = search.index != NULL ? catalog_oid(search.index) : InvalidOid;
	MetadataScan scan = {
		OidIsValid(catalog) ? table_open(catalog, AccessShareLock) : NULL};
	ScanKeyData key;

	if (scan.catalog == NULL)
		return scan;
	if (search.index != NULL)
		ScanKeyInit(&key, get_attnum(catalog, search.column),
					BTEqualStrategyNumber, search.equals, search.value);
	scan.scan = systable_beginscan(scan.catalog, index, OidIsValid(index),
								   snapshot, search.index != NULL, &key);
	return scan;
}

/* Fetches the next tuple.  After the last, ends the scan and returns false. */
static bool
next(MetadataScan *scan)
{
	if (scan->catalog == NULL)
		return false;
	scan->row = systable_getnext(scan->scan);
	if (HeapTupleIsValid(scan->row))
		return true;
	systable_endscan(scan->scan);
	table_close(scan->catalog, AccessShareLock);
	return false;
}

/* Reads a column of the current tuple.  A null gives 0. */
static Datum
field(const MetadataScan *scan, const char *column)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(scan->catalog), column);
	bool isnull;

	if (attnum <= 0)
		elog(ERROR, "catalog \"%s\" has no column \"%s\"",
			 RelationGetRelationName(scan->catalog), column);
	return heap_getattr(scan->row, attnum, RelationGetDescr(scan->catalog),
						&isnull);
}

/* Reads a by-value column of the one matching tuple.  No tuple gives 0. */
static Datum
look_up(Search search, const char *column)
{
	MetadataScan scan = begin(search, NULL);
	Datum value = 0;

	while (next(&scan))
		value = field(&scan, column);
	return value;
}

static Search
for_table(Oid table)
{
	return (Search){"pg_dist_partition",
					"pg_dist_partition_logical_relid_index", "logicalrelid",
					F_OIDEQ, ObjectIdGetDatum(table)};
}

static Search
for_placements(uint64 shard)
{
	return (Search){"pg_dist_placement", "pg_dist_placement_shardid_index",
					"shardid", F_INT8EQ, UInt64GetDatum(shard)};
}

/* True if this database has the citus extension, and not just the library. */
bool
nc_citus_is_installed(void)
{
	return OidIsValid(catalog_oid("pg_dist_node"));
}

/* Returns the role as which Citus's own maintenance connects to other nodes. */
Oid
nc_citus_superuser(void)
{
	return nc_relation_owner(catalog_oid("pg_dist_node"));
}

/* True if Citus manages a table: as a distributed, reference or local table. */
bool
nc_is_citus_table(Oid table)
{
	return look_up(for_table(table), "logicalrelid") != 0;
}

/* Lists the OIDs of the tables that this transaction has distributed. */
List *
nc_citus_tables_just_changed(void)
{
	MetadataScan scan = begin((Search){"pg_dist_partition"}, NULL);
	List *tables = NIL;

	while (next(&scan))
	{
		if (TransactionIdIsCurrentTransactionId(
				HeapTupleHeaderGetXmin(scan.row->t_data)))
			tables = lappend_oid(
				tables, DatumGetObjectId(field(&scan, "logicalrelid")));
	}
	return tables;
}

/* Returns this node's group ID, or NC_COORDINATOR without Citus. */
int32
nc_citus_local_group(void)
{
	return DatumGetInt32(look_up((Search){"pg_dist_local_group"}, "groupid"));
}

/*
 * Returns the sorted group IDs of the active nodes.  with_metadata omits the
 * workers that lack Citus's metadata.
 */
List *
nc_citus_active_groups(bool with_metadata)
{
	MetadataScan scan = begin((Search){"pg_dist_node"}, NULL);
	List *groups = NIL;

	while (next(&scan))
	{
		int32 group = DatumGetInt32(field(&scan, "groupid"));

		if (DatumGetBool(field(&scan, "isactive")) &&
			(!with_metadata || group == NC_COORDINATOR ||
			 DatumGetBool(field(&scan, "hasmetadata"))))
			groups = list_append_unique_int(groups, group);
	}
	list_sort(groups, list_int_cmp);
	return groups;
}

/* Waits for any node that is being added, and blocks additions until commit. */
void
nc_citus_lock_nodes(void)
{
	LockRelationOid(catalog_oid("pg_dist_node"), RowShareLock);
}

/*
 * Reads a bound of a shard's hash range.  Citus stores a bound as text, or as
 * null if the table has only one shard.
 */
static int32
read_bound(const MetadataScan *scan, const char *column, int32 otherwise)
{
	Datum bound = field(scan, column);

	return bound != 0 ? pg_strtoint32(TextDatumGetCString(bound)) : otherwise;
}

/* Returns the table that a shard is part of, or InvalidOid. */
Oid
nc_distributed_table_of(uint64 shard)
{
	Search search = {"pg_dist_shard", "pg_dist_shard_shardid_index", "shardid",
					 F_INT8EQ, UInt64GetDatum(shard)};

	return DatumGetObjectId(look_up(search, "logicalrelid"));
}

/* Returns the fraction of the hash range that a shard covers; 0 if unknown. */
double
nc_shard_share(uint64 shard)
{
	const NcCitusTable *table = nc_citus_table(nc_distributed_table_of(shard));
	int position = nc_position_of_shard(table, shard);

	if (position < 0)
		return 0;
	return ((double) table->shards[position].last_hash -
			table->shards[position].first_hash + 1) /
		   ((double) PG_UINT32_MAX + 1);
}

/* True if an open transaction has deleted a table's pg_dist_partition tuple. */
static bool
is_being_dropped(Oid table)
{
	SnapshotData dirty;
	bool dropped = false;
	MetadataScan scan;

	InitDirtySnapshot(dirty);
	scan = begin(for_table(table), &dirty);
	while (next(&scan))
		dropped = TransactionIdIsValid(dirty.xmax);
	return dropped;
}

/*
 * Waits for a transaction that is changing a shard's placement, unless that
 * transaction is dropping the table.
 *
 * Waiting for a DROP TABLE would deadlock, undetected by Citus, because the
 * DROP goes on to wait for the backend that sent our request.  At first a DROP
 * looks like a move: it deletes the placements, and only then the
 * pg_dist_partition tuple.  So we poll briefly for that second deletion before
 * we block.
 */
static void
await_move(uint64 shard, TransactionId mover)
{
	Oid table = nc_distributed_table_of(shard);

	for (int i = 0; i < LOOKS_FOR_DROP && TransactionIdIsInProgress(mover); i++)
	{
		if (is_being_dropped(table))
			return;
		pg_usleep(1000);
		CHECK_FOR_INTERRUPTS();
	}
	XactLockTableWait(mover, NULL, NULL, XLTW_None);
}

/*
 * True if a shard is on a group's node, and no move or split of the shard is
 * about to commit.  With "wait", we wait for such a move to end before we
 * return false.
 *
 * Without this test, we could read an outdated shard and call a taken name
 * free.  Citus keeps the old shard readable during a move and for a while
 * afterwards.  It commits the move on one node after another, so writes may
 * reach the new shard while our snapshot still shows the old placement.  But by
 * then every node has at least an uncommitted change to the placement, which a
 * dirty snapshot sees.
 */
bool
nc_shard_is_settled_on(uint64 shard, int32 group, bool wait)
{
	TransactionId pending = InvalidTransactionId;
	bool found = false;
	SnapshotData dirty;
	MetadataScan scan;

	InitDirtySnapshot(dirty);
	scan = begin(for_placements(shard), &dirty);
	while (next(&scan))
	{
		if (TransactionIdIsValid(dirty.xmin) ||
			TransactionIdIsValid(dirty.xmax))
			pending =
				TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
		found |= DatumGetInt32(field(&scan, "groupid")) == group;
	}
	if (wait && TransactionIdIsValid(pending))
		await_move(shard, pending);
	return found && !TransactionIdIsValid(pending);
}

/* Reads the current tuple of pg_dist_shard, and that shard's placements. */
static NcShard
read_shard(const MetadataScan *scan, int32 local_group)
{
	NcShard shard = {DatumGetUInt64(field(scan, "shardid")),
					 read_bound(scan, "shardminvalue", PG_INT32_MIN),
					 read_bound(scan, "shardmaxvalue", PG_INT32_MAX),
					 .group = PG_INT32_MAX};
	MetadataScan placements = begin(for_placements(shard.id), NULL);

	while (next(&placements))
	{
		int32 group = DatumGetInt32(field(&placements, "groupid"));

		shard.is_here |= group == local_group;
		shard.group = shard.is_here ? local_group : Min(shard.group, group);
	}
	return shard;
}

static int
compare_shards(const void *a, const void *b)
{
	int32 first = ((const NcShard *) a)->first_hash;
	int32 second = ((const NcShard *) b)->first_hash;

	return (first > second) - (first < second);
}

/* Reads a table's shards and their placements, in the order of their hashes. */
static void
read_shards(NcCitusTable *table)
{
	MetadataScan scan =
		begin((Search){"pg_dist_shard", "pg_dist_shard_logical_relid_index",
					   "logicalrelid", F_OIDEQ, ObjectIdGetDatum(table->oid)},
			  NULL);
	StringInfoData shards;

	initStringInfo(&shards);
	while (next(&scan))
	{
		NcShard shard = read_shard(&scan, table->local_group);

		appendBinaryStringInfo(&shards, (char *) &shard, sizeof(NcShard));
		table->nshards++;
	}
	table->shards = (NcShard *) shards.data;
	qsort(table->shards, table->nshards, sizeof(NcShard), compare_shards);
}

/*
 * Sets a table's kind and distribution column from its pg_dist_partition tuple.
 *
 * The method is 'h' for hash or 'n' for none.  The replication model is 's' if
 * each shard has one placement, and 't' for a reference table.
 */
static void
read_partitioning(NcCitusTable *table, const MetadataScan *scan)
{
	char method = DatumGetChar(field(scan, "partmethod"));
	char replication = DatumGetChar(field(scan, "repmodel"));

	table->colocation = DatumGetInt32(field(scan, "colocationid"));
	if (method == 'h' && replication == 's')
	{
		table->kind = NC_CITUS_HASHED;
		table->column =
			castNode(Var,
					 stringToNode(TextDatumGetCString(field(scan, "partkey"))))
				->varattno;
	}
	else if (method == 'n' && replication == 't')
		table->kind = NC_CITUS_REFERENCE;
	else if (method == 'n' && table->colocation == 0)
		table->kind = NC_CITUS_LOCAL;
}

/*
 * Loads a cache entry.  Citus sends a relcache invalidation for the table
 * whenever its shards or their placements change.
 */
static void *
load_table(NcCacheEntry *entry, const void *key)
{
	NcCitusTable *table = palloc(sizeof(NcCitusTable));
	MetadataScan scan = begin(for_table(*(const Oid *) key), NULL);

	*table = (NcCitusTable){*(const Oid *) key,
							.local_group = nc_citus_local_group(),
							.memory = CurrentMemoryContext};
	if (OidIsValid(table->oid))
		nc_cache_depend_on(entry, table->oid);
	while (next(&scan))
		read_partitioning(table, &scan);
	if (table->kind != NC_CITUS_UNSUPPORTED)
		read_shards(table);
	if (table->nshards == 0)
		table->kind = NC_CITUS_UNSUPPORTED;
	return table;
}

static NcCache tables = {"namecheck Citus tables", sizeof(Oid), load_table};

/*
 * Returns a table's cache entry.  For a table that Citus does not manage, the
 * entry is NC_CITUS_UNSUPPORTED and has no shards.
 */
NcCitusTable *
nc_citus_table(Oid table)
{
	return nc_cache_get(&tables, &table);
}

void
nc_citus_forget_table(Oid table)
{
	nc_cache_forget(&tables, &table);
}
