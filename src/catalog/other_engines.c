/*
 * other_engines.c
 *		Recognizing tables whose rows another extension keeps elsewhere.
 *
 * TimescaleDB leaves an ordinary, empty heap in place, and redirects queries to
 * other tables.  Only its own catalog tells, which we read without needing its
 * headers or library.  For tables in shards, see cluster.h.
 */
#include "postgres.h"

#include "catalog/catalog.h"

const NcCluster *nc_cluster;
const char *(*nc_why_shards_are_lost)(Oid table);

/* Finds TimescaleDB's list of hypertables.  Only a superuser's is real. */
static Oid
hypertable_catalog(void)
{
	Oid schema = get_namespace_oid("_timescaledb_catalog", true);
	Oid catalog = OidIsValid(schema) ? get_relname_relid("hypertable", schema) :
									   InvalidOid;

	if (OidIsValid(catalog) && get_rel_relkind(catalog) == RELKIND_RELATION &&
		superuser_arg(nc_relation_owner(catalog)))
		return catalog;
	return InvalidOid;
}

/* Returns false if the catalog has no such column of type name. */
static bool
init_name_key(ScanKey key, Oid catalog, const char *column, const char *value)
{
	AttrNumber attnum = get_attnum(catalog, column);

	if (attnum <= 0 || get_atttype(catalog, attnum) != NAMEOID || value == NULL)
		return false;
	ScanKeyInit(key, attnum, BTEqualStrategyNumber, F_NAMEEQ,
				DirectFunctionCall1(namein, CStringGetDatum(value)));
	return true;
}

static bool
is_hypertable(Oid catalog, Oid table)
{
	Relation relation = try_table_open(catalog, AccessShareLock);
	ScanKeyData keys[2];
	bool found = false;

	if (relation == NULL)
		return false;
	if (init_name_key(&keys[0], catalog, "table_name", get_rel_name(table)) &&
		init_name_key(&keys[1], catalog, "schema_name",
					  get_namespace_name(get_rel_namespace(table))))
	{
		SysScanDesc scan = systable_beginscan(relation, InvalidOid, false, NULL,
											  lengthof(keys), keys);

		found = HeapTupleIsValid(systable_getnext(scan));
		systable_endscan(scan);
	}
	table_close(relation, AccessShareLock);
	return found;
}

/*
 * Says why a table's own heap and indexes do not tell which names it has, or
 * returns NULL if they do.  The words follow "because".
 */
const char *
nc_why_rows_are_elsewhere(Form_pg_class table)
{
	const char *reason =
		nc_cluster == NULL ? nc_why_shards_are_lost(table->oid) : NULL;
	Oid catalog = hypertable_catalog();
	ListCell *cell;

	if (reason != NULL || !OidIsValid(catalog))
		return reason;

	if (is_hypertable(catalog, table->oid))
		return "TimescaleDB keeps its rows in chunks";

	/* A chunk gets copies of its hypertable's triggers. */
	foreach(cell, nc_relation_parents(table->oid))
	{
		if (is_hypertable(catalog, lfirst_oid(cell)))
			return "it is only one chunk of a TimescaleDB hypertable";
	}
	return NULL;
}
