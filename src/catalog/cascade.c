/*
 * cascade.c
 *		Finding the tables that a DROP ... CASCADE will take an index from.
 *
 * Such a statement names a function or a type, not the table.  The object
 * access hook does see the index go, but by then the catalog is half changed.
 * So we follow pg_depend beforehand.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_depend.h"

#include "catalog/catalogs.h"

/*
 * Appends the tables with an index or a column that depends on an object,
 * directly or through objects other than relations.
 */
static List *
add_dependent_tables(List *tables, const ObjectAddress *object,
					 ObjectAddresses *visited)
{
	Relation catalog;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (object_address_present(object, visited))
		return tables;
	add_exact_object_address(object, visited);

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(object->classId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(object->objectId));
	catalog = table_open(DependRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, 2,
							  keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend row = (Form_pg_depend) GETSTRUCT(tuple);
		ObjectAddress dependent = {row->classid, row->objid};
		Oid table;

		if (row->classid != RelationRelationId)
		{
			tables = add_dependent_tables(tables, &dependent, visited);
			continue;
		}
		table = row->objsubid != 0 ? row->objid :
									 IndexGetRelation(row->objid, true);
		if (OidIsValid(table))
			tables = lappend_oid(tables, table);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tables;
}

/* True for the kinds of object that a key can use, and those that hold them. */
static bool
key_can_depend_on(ObjectType type)
{
	return type == OBJECT_FUNCTION || type == OBJECT_ROUTINE ||
		   type == OBJECT_OPERATOR || type == OBJECT_OPCLASS ||
		   type == OBJECT_COLLATION || type == OBJECT_TYPE ||
		   type == OBJECT_DOMAIN || type == OBJECT_EXTENSION ||
		   type == OBJECT_SCHEMA;
}

/*
 * Lists the tables that may lose an index to a statement's CASCADE.  The named
 * objects are locked as the statement itself is about to lock them.
 */
List *
nc_tables_in_cascade(const DropStmt *drop)
{
	ObjectAddresses *visited;
	List *tables = NIL;
	ListCell *cell;

	if (drop->behavior != DROP_CASCADE ||
		!key_can_depend_on(drop->removeType) || XactReadOnly ||
		!OidIsValid(nc_trigger_function()))
		return NIL;

	visited = new_object_addresses();
	foreach(cell, drop->objects)
	{
		Relation none;
		ObjectAddress object = get_object_address(
			drop->removeType, lfirst(cell), &none, AccessExclusiveLock, true);

		if (OidIsValid(object.objectId))
			tables = add_dependent_tables(tables, &object, visited);
	}
	free_object_addresses(visited);
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}
