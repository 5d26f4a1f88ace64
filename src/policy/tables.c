/*
 * tables.c
 *		Reading and writing the extension's tables of rules and reservations.
 *
 * They are read like catalogs: with the latest snapshot at every isolation
 * level, with no planner, and with no lock kept.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/index.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/plancache.h"
#include "utils/rel.h"

#include "catalog/cache.h"
#include "catalog/identity.h"
#include "policy/tables.h"

#define MAX_COLUMNS 5

static const struct
{
	const char *name;
	Oid columns[MAX_COLUMNS];
} tables[] = {
	[NC_RULES] = {NC_RULES_TABLE,
				  {TEXTOID, INT4OID, INT4OID, TEXTOID, TEXTOID}},
	[NC_RESERVATIONS] = {NC_RESERVATIONS_TABLE,
						 {TEXTOID, TEXTOID, TIMESTAMPTZOID}},
};

/* Is it that table, and as the install script made it? */
bool
nc_is_table(Relation relation, NcTable table)
{
	TupleDesc desc = RelationGetDescr(relation);
	const Oid *columns = tables[table].columns;

	for (int i = 0; i < MAX_COLUMNS && OidIsValid(columns[i]); i++)
	{
		if (i >= desc->natts || TupleDescAttr(desc, i)->atttypid != columns[i])
			return false;
	}
	return relation->rd_rel->relkind == RELKIND_RELATION &&
		   RelationGetRelid(relation) == nc_extension_table(tables[table].name);
}

static Relation
open_table(NcTable table)
{
	Oid oid = nc_extension_table(tables[table].name);
	Relation relation =
		OidIsValid(oid) ? try_table_open(oid, AccessShareLock) : NULL;

	if (relation == NULL)
		return NULL;
	nc_cache_depend_on(oid);
	if (nc_is_table(relation, table))
		return relation;
	table_close(relation, AccessShareLock);
	return NULL;
}

/* A table that is gone, as with the extension, has no rows. */
NcTableScan
nc_table_scan_begin(NcTable table, const char *index, const char *ns,
					const NcName *name)
{
	NcTableScan scan = {open_table(table)};
	ScanKeyData keys[2];
	Oid index_oid;

	if (scan.table == NULL)
		return scan;

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(ns));
	if (name != NULL)
		ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_TEXTEQ,
					PointerGetDatum(
						cstring_to_text_with_len(name->bytes, name->length)));

	index_oid = nc_extension_table(index);
	scan.scan = systable_beginscan(scan.table, index_oid,
								   IndexGetRelation(index_oid, true) ==
									   RelationGetRelid(scan.table),
								   NULL, name != NULL ? 2 : 1, keys);
	return scan;
}

HeapTuple
nc_table_scan_next(NcTableScan *scan)
{
	return scan->table != NULL ? systable_getnext(scan->scan) : NULL;
}

void
nc_table_scan_end(NcTableScan *scan)
{
	if (scan->table == NULL)
		return;
	systable_endscan(scan->scan);
	table_close(scan->table, AccessShareLock);
}

static Oid
require_table(NcTable table)
{
	Oid oid = nc_extension_table(tables[table].name);

	if (!OidIsValid(oid))
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_TABLE),
			 errmsg("the extension's table \"%s\" is missing",
					tables[table].name),
			 errhint(
				 "Give it back its name and schema, or create the extension again.")));
	return oid;
}

/* For use in a statement. */
char *
nc_table_name(NcTable table)
{
	return nc_relation_name(require_table(table));
}

/*
 * The statement names the table, and a schema's owner can make a name mean
 * something else while we wait for a lock.  A plan that is not saved is never
 * parsed again, so what we check here is what runs.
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

/* Runs one statement as the table's owner, who is usually a superuser. */
void
nc_table_write(NcTable table, const char *statement,
			   const NcParameter *parameters, int count)
{
	Oid oid = require_table(table);
	NcIdentity identity = nc_identity_assume(nc_relation_owner(oid));
	Oid types[MAX_COLUMNS];
	Datum values[MAX_COLUMNS];
	char nulls[MAX_COLUMNS];
	SPIPlanPtr plan;

	Assert(count <= MAX_COLUMNS);
	for (int i = 0; i < count; i++)
	{
		types[i] = parameters[i].type;
		values[i] = parameters[i].value;
		nulls[i] = parameters[i].isnull ? 'n' : ' ';
	}

	SPI_connect();
	plan = SPI_prepare(statement, count, types);
	if (plan == NULL)
		elog(ERROR, "could not prepare \"%s\"", statement);
	require_only_table(plan, oid);
	if (SPI_execute_plan(plan, values, nulls, false, 0) < 0)
		elog(ERROR, "could not execute \"%s\"", statement);
	SPI_finish();
	nc_identity_restore(identity);
}
