/*
 * objects.c
 *		Catalog lookups: users' relations, our own objects, and hypertables.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_subscription_rel.h"
#include "utils/catcache.h"

#include "catalog/catalogs.h"

/*
 * Copies the tuples that match some scan keys.  A NULL snapshot is the catalog
 * snapshot, and with no index the whole catalog is scanned.
 */
List *
nc_catalog_search(Snapshot snapshot, Oid catalog, Oid index, int nkeys,
				  ScanKey keys)
{
	Relation relation = table_open(catalog, AccessShareLock);
	SysScanDesc scan = systable_beginscan(relation, index, OidIsValid(index),
										  snapshot, nkeys, keys);
	List *rows = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		rows = lappend(rows, heap_copytuple(tuple));
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return rows;
}

/* Copies the catalog tuples that have a given OID in a column. */
List *
nc_catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value)
{
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(value));
	return nc_catalog_search(NULL, catalog, index, 1, &key);
}

/* Copies an object's tuple as a snapshot sees it, or returns NULL. */
HeapTuple
nc_catalog_row_in(Snapshot snapshot, Oid catalog, Oid oid)
{
	ScanKeyData key;
	List *rows;

	ScanKeyInit(&key, get_object_attnum_oid(catalog), BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(oid));
	rows = nc_catalog_search(snapshot, catalog, get_object_oid_index(catalog),
							 1, &key);
	return rows != NIL ? linitial(rows) : NULL;
}

/* Reads a column of a catalog's tuple.  A null, or a missing tuple, gives 0. */
Datum
nc_catalog_value(Oid catalog, HeapTuple row, AttrNumber column)
{
	Relation relation = table_open(catalog, AccessShareLock);
	bool isnull = true;
	Datum value =
		HeapTupleIsValid(row) ?
			heap_getattr(row, column, RelationGetDescr(relation), &isnull) :
			0;

	table_close(relation, AccessShareLock);
	return isnull ? 0 : value;
}

/* Like nc_catalog_value(), for a column of type pg_node_tree. */
Node *
nc_catalog_tree(Oid catalog, HeapTuple row, AttrNumber column)
{
	Datum value = nc_catalog_value(catalog, row, column);

	return value != 0 ? stringToNode(TextDatumGetCString(value)) : NULL;
}

/* Returns a copy of a relation's pg_class tuple, or NULL. */
Form_pg_class
nc_class_row(Oid relation)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));

	return HeapTupleIsValid(tuple) ? (Form_pg_class) GETSTRUCT(tuple) : NULL;
}

/* Returns a relation's quoted, qualified name, or its OID if it is gone. */
char *
nc_relation_name(Oid relation)
{
	char *name = get_rel_name(relation);

	if (name == NULL)
		return psprintf("%u", relation);
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relation)), name);
}

/* Returns a relation's owner, or InvalidOid if the relation is gone. */
Oid
nc_relation_owner(Oid relation)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

/* True if a subscription of this database replicates into a table. */
bool
nc_relation_is_subscribed(Oid relation)
{
	return nc_catalog_rows(SubscriptionRelRelationId,
						   SubscriptionRelSrrelidSrsubidIndexId,
						   Anum_pg_subscription_rel_srrelid, relation) != NIL;
}

/* True if the current user has the privileges of a table's owner. */
bool
nc_owns_table(Oid table)
{
	return has_privs_of_role(GetUserId(), nc_relation_owner(table));
}

/* Lists a relation's children or parents, by one index of pg_inherits. */
static List *
relatives(Oid relation, Oid index, AttrNumber column)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, nc_catalog_rows(InheritsRelationId, index, column, relation))
	{
		Form_pg_inherits row =
			(Form_pg_inherits) GETSTRUCT((HeapTuple) lfirst(cell));

		result = lappend_oid(
			result, row->inhrelid == relation ? row->inhparent : row->inhrelid);
	}
	return result;
}

/*
 * Lists the OIDs of a table's or an index's partitions.  We avoid
 * find_inheritance_children(), which fails on a concurrently dropped partition.
 */
List *
nc_relation_children(Oid relation)
{
	return relatives(relation, InheritsParentIndexId,
					 Anum_pg_inherits_inhparent);
}

List *
nc_relation_parents(Oid relation)
{
	return relatives(relation, InheritsRelidSeqnoIndexId,
					 Anum_pg_inherits_inhrelid);
}

static int
compare_index_oids(const ListCell *a, const ListCell *b)
{
	Oid first = ((Form_pg_index) GETSTRUCT((HeapTuple) lfirst(a)))->indexrelid;
	Oid second = ((Form_pg_index) GETSTRUCT((HeapTuple) lfirst(b)))->indexrelid;

	return (first > second) - (first < second);
}

/* Returns a table's pg_index tuples, in OID order like the relcache's list. */
List *
nc_index_rows(Oid table)
{
	List *rows = nc_catalog_rows(IndexRelationId, IndexIndrelidIndexId,
								 Anum_pg_index_indrelid, table);

	list_sort(rows, compare_index_oids);
	return rows;
}

/*
 * Finds one of the extension's functions by name, in any schema.  Only C
 * functions match.  Creating one takes a superuser, so an ordinary role's
 * function of the same name is never mistaken for ours.
 */
Oid
nc_own_function(const char *name)
{
	CatCList *namesakes =
		SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid result = InvalidOid;

	for (int i = 0; i < namesakes->n_members && !OidIsValid(result); i++)
	{
		Form_pg_proc function =
			(Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (function->prolang == ClanguageId)
			result = function->oid;
	}
	ReleaseSysCacheList(namesakes);
	return result;
}

/*
 * Finds one of the extension's tables by name.  In every catalog version, the
 * tables are in the same schema as the function namecheck_invalidate().  Before
 * 1.2 other roles can create tables in that schema too, so namespace/version.c
 * verifies that the result is ours.
 */
Oid
nc_own_relation(const char *name)
{
	return get_relname_relid(
		name, get_func_namespace(nc_own_function("namecheck_invalidate")));
}

/* Sets up a scan key on a column of type name. */
static void
init_name_key(ScanKey key, AttrNumber column, const char *value)
{
	ScanKeyInit(key, column, BTEqualStrategyNumber, F_NAMEEQ,
				DirectFunctionCall1(namein, CStringGetDatum(value)));
}

/* Returns a copy of our pg_extension tuple, or NULL if not installed. */
HeapTuple
nc_own_extension_row(void)
{
	ScanKeyData key;
	List *rows;

	/* Reading all of so small a catalog is cheaper than opening its index. */
	init_name_key(&key, Anum_pg_extension_extname, "namecheck");
	rows = nc_catalog_search(NULL, ExtensionRelationId, InvalidOid, 1, &key);
	return rows != NIL ? linitial(rows) : NULL;
}

const NcCluster *nc_cluster;
const char *(*nc_why_shards_are_lost)(Oid table);

/*
 * Finds TimescaleDB's catalog of hypertables, or returns InvalidOid.  We read
 * the table directly, so as not to need that extension's headers or library.
 * Unless a superuser owns it, it could be a forgery, and is ignored.
 */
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

/* True if TimescaleDB's catalog lists a table. */
static bool
is_hypertable(Oid catalog, Oid table)
{
	const char *columns[] = {"table_name", "schema_name"};
	const char *values[] = {get_rel_name(table),
							get_namespace_name(get_rel_namespace(table))};
	ScanKeyData keys[lengthof(columns)];
	bool found = true;

	/* Lock first, as a DROP EXTENSION may be removing the catalog. */
	LockRelationOid(catalog, AccessShareLock);
	for (int i = 0; found && i < (int) lengthof(columns); i++)
	{
		AttrNumber attnum = get_attnum(catalog, columns[i]);

		found = values[i] != NULL && get_atttype(catalog, attnum) == NAMEOID;
		if (found)
			init_name_key(&keys[i], attnum, values[i]);
	}
	found = found && nc_catalog_search(NULL, catalog, InvalidOid,
									   lengthof(keys), keys) != NIL;
	UnlockRelationOid(catalog, AccessShareLock);
	return found;
}

/*
 * Returns why a table's own heap and indexes do not contain its rows, or NULL
 * if they do.  TimescaleDB and Citus leave an empty heap in place, and redirect
 * queries to other tables.  The text is meant to follow "because".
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
