/*
 * tables.c
 *		Reading and writing the extension's private tables.
 *
 * They are read as system catalogs are: by systable scans, with the latest
 * snapshot at every isolation level, and with no lock kept afterwards.  Most
 * writes go through SPI, as the table's owner.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/plancache.h"

#include "namespace/namespace.h"

/*
 * Finds an index of one of our tables by name.  Returns InvalidOid if the index
 * is gone.  Also returns InvalidOid if the table is empty, because opening the
 * indexes of empty tables would be most of the cost of a backend's first check.
 */
Oid
nc_table_index(Relation table, const char *name)
{
	BlockNumber target = RelationGetTargetBlock(table);
	Oid index;

	/*
	 * Test the target block first: if one is set the table is not empty, and we
	 * save an lseek().
	 */
	if (!BlockNumberIsValid(target) && RelationGetNumberOfBlocks(table) == 0)
		return InvalidOid;
	index = get_relname_relid(name, RelationGetNamespace(table));
	return IndexGetRelation(index, true) == RelationGetRelid(table) ?
			   index :
			   InvalidOid;
}

/*
 * Starts a scan of one namespace's rows.  The scan is empty if "table" is
 * invalid or has been dropped.
 *
 * "index" is the part of an index's name after the table's, such as "pkey".  If
 * that index is missing we scan the heap, so callers may get rows that a
 * partial index would leave out.  A NULL snapshot means the latest.
 * "second_key", if given, is for the index's second column, but has the table's
 * column number.
 */
NcTableScan
nc_table_scan_begin(Oid table, const char *index, Snapshot snapshot,
					const char *ns, ScanKey second_key)
{
	NcTableScan scan = {
		OidIsValid(table) ? try_table_open(table, AccessShareLock) : NULL};
	ScanKeyData keys[2];
	Oid index_oid;

	if (scan.table == NULL)
		return scan;

	ScanKeyInit(&keys[0], NC_NAMESPACE_COLUMN, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(ns));
	if (second_key != NULL)
		keys[1] = *second_key;

	index_oid = nc_table_index(
		scan.table,
		psprintf("%s_%s", RelationGetRelationName(scan.table), index));
	scan.scan = systable_beginscan(scan.table, index_oid, OidIsValid(index_oid),
								   snapshot, second_key != NULL ? 2 : 1, keys);
	return scan;
}

/* Starts a scan of all namespaces' rows.  It is empty if "table" is invalid. */
NcTableScan
nc_table_scan_all(Oid table, Snapshot snapshot)
{
	NcTableScan scan = {
		OidIsValid(table) ? try_table_open(table, AccessShareLock) : NULL};

	if (scan.table != NULL)
		scan.scan = systable_beginscan(scan.table, InvalidOid, false, snapshot,
									   0, NULL);
	return scan;
}

/* Advances scan->row to the next tuple.  Returns false at the end. */
bool
nc_table_scan_next(NcTableScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	scan->row = scan->table != NULL ? systable_getnext(scan->scan) : NULL;
	return HeapTupleIsValid(scan->row);
}

/* Like nc_table_scan_next(), but backwards if the scan uses an index. */
bool
nc_table_scan_previous(NcTableScan *scan)
{
	if (scan->table == NULL || scan->scan->irel == NULL)
		return nc_table_scan_next(scan);
	CHECK_FOR_INTERRUPTS();
	scan->row = systable_getnext_ordered(scan->scan, BackwardScanDirection);
	return HeapTupleIsValid(scan->row);
}

/* Reads a column of a scan's current tuple. */
Datum
nc_table_scan_value(const NcTableScan *scan, AttrNumber column, bool *isnull)
{
	return heap_getattr(scan->row, column, RelationGetDescr(scan->table),
						isnull);
}

/* Returns a copy of the current row's namespace, padded with zeros. */
NameData *
nc_table_scan_namespace(const NcTableScan *scan)
{
	NameData *name = palloc(sizeof(NameData));

	namestrcpy(name, nc_row_text(scan->table, scan->row, NC_NAMESPACE_COLUMN));
	return name;
}

void
nc_table_scan_end(NcTableScan *scan)
{
	if (scan->table == NULL)
		return;
	systable_endscan(scan->scan);
	table_close(scan->table, AccessShareLock);
}

/*
 * Ends a scan that has just been started, and returns whether it had any row.
 */
bool
nc_table_scan_has_row(NcTableScan scan)
{
	bool found = nc_table_scan_next(&scan);

	nc_table_scan_end(&scan);
	return found;
}

/* Returns a copy of a tuple's text column, or an empty string for a null. */
char *
nc_row_text(Relation table, HeapTuple row, AttrNumber column)
{
	bool isnull;
	Datum value = heap_getattr(row, column, RelationGetDescr(table), &isnull);

	return isnull ? "" : TextDatumGetCString(value);
}

/*
 * Raises an error if a prepared statement refers to any relation but "table".
 *
 * The statement's text refers to our table by name.  Under an older catalog,
 * the owner of the extension's schema can rename that schema while we wait for
 * a lock, and put a table of its own under the old name.  An unsaved plan is
 * never reparsed, so the plan that we check here is the plan that runs.
 */
static void
require_only_table(SPIPlanPtr plan, Oid table)
{
	CachedPlanSource *source = linitial(SPI_plan_get_plan_sources(plan));
	ListCell *cell;

	foreach(cell, source->relationOids)
	{
		if (lfirst_oid(cell) != table)
			ereport(ERROR,
					(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					 errmsg("the extension's schema was renamed concurrently"),
					 errhint("Try again.")));
	}
}

/* Appends parameters to the arrays that SPI takes. */
void
nc_bind(NcBound *bound, const NcParameter *parameters, int count)
{
	Assert(bound->count + count <= NC_MAX_PARAMETERS);
	for (int i = 0; i < count; i++, bound->count++)
	{
		bound->types[bound->count] = parameters[i].type;
		bound->values[bound->count] = parameters[i].value;
		bound->nulls[bound->count] = parameters[i].isnull ? 'n' : ' ';
	}
}

/*
 * Runs a query on a private table, as its owner and under the latest snapshot.
 * Each %1$s in the query stands for the table's name.  Returns the first column
 * of the first row, or 0 if there is no row.
 */
Datum
nc_table_read(NcTable which, const char *query, const NcParameter *parameters,
			  int count)
{
	Oid table = nc_table_require(which);
	NcIdentity caller = nc_enter_role(nc_relation_owner(table));
	const char *statement = psprintf(query, nc_relation_name(table));
	NcBound bound = {0};
	Datum result = 0;
	SPIPlanPtr plan;
	bool isnull;

	nc_bind(&bound, parameters, count);
	SPI_connect();
	plan = SPI_prepare(statement, count, bound.types);
	if (plan == NULL)
		elog(ERROR, "could not prepare \"%s\"", statement);
	require_only_table(plan, table);
	if (SPI_execute_snapshot(plan, bound.values, bound.nulls,
							 GetLatestSnapshot(), InvalidSnapshot, false, true,
							 0) < 0)
		elog(ERROR, "could not execute \"%s\"", statement);
	if (SPI_tuptable != NULL && SPI_processed > 0)
		result = heap_getattr(SPI_copytuple(SPI_tuptable->vals[0]), 1,
							  SPI_tuptable->tupdesc, &isnull);
	SPI_finish();
	nc_leave(caller);
	return result;
}

/*
 * Like nc_table_read(), for a statement that changes the table.
 *
 * The table's owner is usually a superuser, and another role's triggers or
 * foreign keys on the table must not run with those rights.  So we run with
 * session_replication_role = replica.  Then only ALWAYS and REPLICA triggers
 * fire, and only the owner can enable those.  We assign the variable directly,
 * because the setting's assign hook would reset the plan cache.
 */
void
nc_table_write(NcTable table, const char *statement,
			   const NcParameter *parameters, int count)
{
	int replication_role = SessionReplicationRole;

	SessionReplicationRole = SESSION_REPLICATION_ROLE_REPLICA;
	PG_TRY();
	{
		nc_table_read(table, statement, parameters, count);
	}
	PG_FINALLY();
	{
		SessionReplicationRole = replication_role;
	}
	PG_END_TRY();
	if (nc_cluster != NULL)
		nc_cluster->copy_rows();
}

/*
 * Inserts a restored tuple into a private table, as a logical replication
 * worker would, which is several times as fast as an INSERT through SPI.
 * "desc" describes the tuple.  Its extra columns are ignored, and its missing
 * columns become null.
 */
void
nc_table_insert(Oid oid, HeapTuple row, TupleDesc desc)
{
	Relation table = table_open(oid, RowExclusiveLock);
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleTableSlot *slot =
		ExecInitExtraTupleSlot(estate, RelationGetDescr(table), &TTSOpsVirtual);

	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_isnull[i] = true;
		if (i < desc->natts)
			slot->tts_values[i] =
				heap_getattr(row, i + 1, desc, &slot->tts_isnull[i]);
	}

	InitResultRelInfo(target, table, 0, NULL, 0);
	estate->es_opened_result_relations = list_make1(target);
	estate->es_output_cid = GetCurrentCommandId(true);
	ExecOpenIndices(target, false);
	AfterTriggerBeginQuery();
	ExecSimpleRelationInsert(target, estate, ExecStoreVirtualTuple(slot));
	AfterTriggerEndQuery(estate);

	ExecCloseResultRelations(estate);
	ExecResetTupleTable(estate->es_tupleTable, false);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
	table_close(table, NoLock);
}

/*
 * Deletes a tuple without firing triggers.  Returns false if another
 * transaction has changed the tuple first or, unless "wait", is changing it.
 */
bool
nc_table_delete(Relation table, ItemPointerData place, bool wait)
{
	TM_FailureData failure;

	return nc_table_tuple_delete(table, &place, GetCurrentCommandId(true),
								 SnapshotAny, wait, &failure) == TM_Ok;
}
