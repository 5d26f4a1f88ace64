/*
 * tables.c
 *		Reading and writing the extension's own tables.
 *
 * They are read like catalogs: with the latest snapshot at every isolation
 * level, with no planner, and with no lock kept.
 *
 * This library serves an older catalog from a restart until ALTER EXTENSION
 * UPDATE.  Only this file knows what each version has, and update.c how to
 * convert it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/plancache.h"

#include "namespace/namespace.h"

typedef enum Catalog
{
	NOT_INSTALLED,
	CATALOG_1_0,
	CATALOG_1_1,
	CATALOG_1_2
} Catalog;

/* A column as the scripts create it.  Searched columns have collation "C". */
typedef struct Column
{
	const char *name;
	Oid type;
	bool is_searched;
	Catalog since; /* set if added after its table */
} Column;

static const struct
{
	const char *name;
	Catalog since;
	Column columns[NC_MAX_COLUMNS];
} tables[] = {
	[NC_RULES] = {NC_RULES_TABLE,
				  CATALOG_1_0,
				  {{"namespace", TEXTOID, true},
				   {"min_length", INT4OID},
				   {"max_length", INT4OID},
				   {"alphabet", TEXTOID},
				   {"separators", TEXTOID}}},
	[NC_RESERVATIONS] = {NC_RESERVATIONS_TABLE,
						 CATALOG_1_0,
						 {{"namespace", TEXTOID, true},
						  {"name", TEXTOID, true},
						  {"expires_at", TIMESTAMPTZOID}}},
	[NC_WORDS] = {NC_WORDS_TABLE,
				  CATALOG_1_1,
				  {{"namespace", TEXTOID, true},
				   {"word", TEXTOID},
				   {"kind", TEXTOID}}},
	[NC_OPTIONS] = {NC_OPTIONS_TABLE,
					CATALOG_1_1,
					{{"namespace", TEXTOID, true},
					 {"option", TEXTOID},
					 {"value", TEXTOID}}},
	[NC_HOLDS] = {NC_HOLDS_TABLE,
				  CATALOG_1_1,
				  {{"namespace", TEXTOID},
				   {"key", TEXTOID, true},
				   {"kind", CHAROID},
				   {"scope", INT8OID},
				   {"holder", BYTEAOID},
				   {"expires_at", TIMESTAMPTZOID},
				   {"pattern", TEXTOID},
				   {"name", TEXTOID, .since = CATALOG_1_2},
				   {"scope_values", JSONBOID, .since = CATALOG_1_2},
				   {"row_trigger", TEXTOID, .since = CATALOG_1_2},
				   {"row_key", JSONBOID, .since = CATALOG_1_2},
				   {"layout", INT8OID, .since = CATALOG_1_2},
				   {"row_values", JSONBOID, .since = CATALOG_1_2},
				   {"created_at", TIMESTAMPTZOID, .since = CATALOG_1_2},
				   {"written_at", TIMESTAMPTZOID, .since = CATALOG_1_2}}},
	[NC_NAMESPACES] = {NC_NAMESPACES_TABLE,
					   CATALOG_1_2,
					   {{"namespace", TEXTOID, true},
						{"owner", OIDOID},
						{"owners", OIDARRAYOID},
						{"restorer", OIDOID},
						{"salt", BYTEAOID},
						{"moderators", OIDARRAYOID}}},
	[NC_SOURCES] = {NC_SOURCES_TABLE,
					CATALOG_1_2,
					{{"namespace", TEXTOID, true}, {"relation", OIDOID}}},
};

const char *
nc_table_name(NcTable table)
{
	return tables[table].name;
}

const char *
nc_table_column_name(NcTable table, AttrNumber column)
{
	return tables[table].columns[column - 1].name;
}

/* Returns the installed version.  An unknown one counts as the current. */
static Catalog
installed_catalog(void)
{
	Datum value = nc_catalog_value(ExtensionRelationId, nc_own_extension_row(),
								   Anum_pg_extension_extversion);
	const char *version = value != 0 ? TextDatumGetCString(value) : NULL;

	if (version == NULL)
		return NOT_INSTALLED;
	if (strcmp(version, "1.0") == 0)
		return CATALOG_1_0;
	return strcmp(version, "1.1") == 0 ? CATALOG_1_1 : CATALOG_1_2;
}

/* False until ALTER EXTENSION UPDATE has brought the catalog to our version. */
bool
nc_catalog_is_current(void)
{
	return installed_catalog() == CATALOG_1_2;
}

/* True if the installed version has one of our tables. */
bool
nc_catalog_has(NcTable table)
{
	return installed_catalog() >= tables[table].since;
}

/* Counts the columns that a table has in a version of the catalog. */
static int
count_columns(NcTable table, Catalog catalog)
{
	const Column *columns = tables[table].columns;
	int count = 0;

	while (count < NC_MAX_COLUMNS && columns[count].name != NULL &&
		   columns[count].since <= catalog)
		count++;
	return count;
}

/* Returns a comma-separated list of a table's columns, for use in SQL. */
char *
nc_table_columns(NcTable table, bool with_types)
{
	const Column *columns = tables[table].columns;
	int count = count_columns(table, installed_catalog());
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < count; i++)
		appendStringInfo(
			&list, "%s%s %s", i > 0 ? ", " : "", columns[i].name,
			with_types ? format_type_be_qualified(columns[i].type) : "");
	return list.data;
}

/* Returns the name of a column that differs from the scripts', or NULL. */
static const char *
altered_column(NcTable table, Relation relation, Catalog catalog)
{
	TupleDesc desc = RelationGetDescr(relation);
	int count = count_columns(table, catalog);

	for (int i = 0; i < count; i++)
	{
		const Column *expected = &tables[table].columns[i];
		Form_pg_attribute found =
			i < desc->natts ? TupleDescAttr(desc, i) : NULL;

		if (found == NULL ||
			strcmp(NameStr(found->attname), expected->name) != 0 ||
			found->atttypid != expected->type ||
			(expected->is_searched && found->attcollation != C_COLLATION_OID))
			return expected->name;
	}
	return NULL;
}

/*
 * Returns which of our tables has a relation's name and columns, or NC_TABLES.
 * The relation may be a user's copy, but our triggers can safely read its
 * tuples.
 */
NcTable
nc_which_table(Relation relation)
{
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		if (strcmp(RelationGetRelationName(relation), tables[table].name) ==
				0 &&
			altered_column(table, relation, installed_catalog()) == NULL)
			return table;
	}
	return NC_TABLES;
}

/* True if a relation is one of the extension's objects. */
static bool
is_member(Oid relation)
{
	Oid extension = getExtensionOfObject(RelationRelationId, relation);

	return OidIsValid(extension) &&
		   extension == get_extension_oid("namecheck", true);
}

/* Returns a table's doorway, or InvalidOid; see doorway.c. */
Oid
nc_table_doorway(NcTable table)
{
	Oid oid = get_relname_relid(tables[table].name,
								get_func_namespace(nc_trigger_function()));

	return nc_catalog_is_current() && is_member(oid) ? oid : InvalidOid;
}

/* Like nc_table_find(), for a given version of the catalog. */
static const NcErrorText *
find_table(NcTable table, Catalog catalog, Oid *oid)
{
	const char *name = tables[table].name;
	const char *column = NULL;
	Relation relation;
	bool is_ours;

	*oid = InvalidOid;
	if (catalog < tables[table].since)
		return NULL;

	/* Before 1.2, the tables are in a schema that another role may own. */
	relation = try_relation_open(nc_own_relation(name), AccessShareLock);
	is_ours = relation != NULL &&
			  relation->rd_rel->relkind == RELKIND_RELATION &&
			  (catalog >= CATALOG_1_2 || is_member(RelationGetRelid(relation)));
	if (is_ours && (column = altered_column(table, relation, catalog)) == NULL)
		*oid = RelationGetRelid(relation);
	if (relation != NULL)
		relation_close(relation, AccessShareLock);

	if (OidIsValid(*oid))
		return NULL;
	return nc_error_text(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		is_ours ?
			psprintf(
				"column \"%s\" of table \"%s\" is not as this version of namecheck expects",
				column, name) :
			psprintf("the extension's table \"%s\" is missing", name),
		"Undo the change to the table, or install the namecheck library that matches the extension's version.");
}

/*
 * Finds one of our tables.  *oid is invalid if the installed version has no
 * such table, or if something is wrong with it; then the result says what.
 */
const NcErrorText *
nc_table_find(NcTable table, Oid *oid)
{
	return find_table(table, installed_catalog(), oid);
}

/* Like nc_table_find(), for all NC_TABLES.  Returns the last problem. */
const NcErrorText *
nc_table_find_all(Oid *oids)
{
	Catalog catalog = installed_catalog();
	const NcErrorText *last = NULL;

	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		const NcErrorText *problem = find_table(table, catalog, &oids[table]);

		if (problem != NULL)
			last = problem;
	}
	return last;
}

/* Returns the OID of one of our tables, or raises an error. */
Oid
nc_table_require(NcTable table)
{
	Oid oid;
	const NcErrorText *problem = nc_table_find(table, &oid);

	if (problem != NULL)
		nc_raise(*problem);
	if (!OidIsValid(oid))
		nc_raise((NcErrorText){
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			psprintf("this version of the extension has no table \"%s\"",
					 tables[table].name),
			"Run: ALTER EXTENSION namecheck UPDATE;"});
	return oid;
}

/* Like nc_table_require(), at the start of the update from 1.1. */
Oid
nc_table_require_before_update(NcTable table)
{
	Oid oid;
	const NcErrorText *problem = find_table(table, CATALOG_1_1, &oid);

	if (problem != NULL)
		nc_raise(*problem);
	return oid;
}

/*
 * Finds an index to scan one of our tables with.  Returns InvalidOid if the
 * index is gone, or if the table is empty: opening indexes of empty tables
 * would be most of the cost of a backend's first check.
 */
Oid
nc_table_index(Relation table, const char *name)
{
	BlockNumber target = RelationGetTargetBlock(table);
	Oid index =
		BlockNumberIsValid(target) || RelationGetNumberOfBlocks(table) > 0 ?
			get_relname_relid(name, RelationGetNamespace(table)) :
			InvalidOid;

	return OidIsValid(index) &&
				   IndexGetRelation(index, true) == RelationGetRelid(table) ?
			   index :
			   InvalidOid;
}

/*
 * Starts a scan of a namespace's rows, by the named index if it is still there.
 * A NULL snapshot is the latest.  "second_key", if given, has the table's
 * column number, and must be for the index's second column.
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

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(ns));
	if (second_key != NULL)
		keys[1] = *second_key;

	index_oid = nc_table_index(scan.table, index);
	scan.scan = systable_beginscan(scan.table, index_oid, OidIsValid(index_oid),
								   snapshot, second_key != NULL ? 2 : 1, keys);
	return scan;
}

/* Starts a scan of all namespaces' rows.  The table may be invalid. */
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

/* Moves to the next row.  Returns false at the end. */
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

/* True if the active snapshot sees the current tuple of a SnapshotAny scan. */
bool
nc_table_scan_row_is_visible(const NcTableScan *scan)
{
	return table_tuple_satisfies_snapshot(scan->table, scan->scan->slot,
										  GetActiveSnapshot());
}

Datum
nc_table_scan_value(const NcTableScan *scan, AttrNumber column, bool *isnull)
{
	return heap_getattr(scan->row, column, RelationGetDescr(scan->table),
						isnull);
}

/* Reads a text column of the current row.  A null is empty. */
NcName
nc_table_scan_text(const NcTableScan *scan, AttrNumber column)
{
	bool isnull;
	Datum value = nc_table_scan_value(scan, column, &isnull);

	return isnull ? (NcName){"", 0} : nc_name_of_text(DatumGetTextPP(value));
}

/* Returns a copy of the current row's namespace, padded with zeros. */
NameData *
nc_table_scan_namespace(const NcTableScan *scan)
{
	NcName stored = nc_table_scan_text(scan, 1);
	NameData *name = palloc0(sizeof(NameData));

	memcpy(NameStr(*name), stored.bytes, Min(stored.length, NAMEDATALEN - 1));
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
 * Raises an error if a prepared statement refers to any table but "table".  The
 * statement names our table in SQL, and under an older catalog the schema's
 * owner can rename the schema while we wait for a lock.  An unsaved plan is
 * never reparsed, so the plan that we check is the one that runs.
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

/* Adds parameters to those that are bound already. */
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
 * Runs a query as the table's owner, under the latest snapshot.  Each %1$s in
 * it stands for the table.  Returns the first value, or 0.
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
 * The table's owner is usually a superuser.  Another role's triggers or foreign
 * keys on the table must not run with those rights, so we act as
 * session_replication_role = replica.  Then only ALWAYS and REPLICA triggers
 * fire, and only the owner can create those.  We assign the variable directly,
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
 * worker would.  That is several times as fast as running an INSERT through
 * SPI.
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
