/*
 * drop_extension.c
 *		Taking the locks for dropping the extension in a safe order.
 *
 * Left alone, DROP EXTENSION ... CASCADE locks our own tables, and then waits
 * for each watched table to drop its triggers.  A writer that has the watched
 * table, and next reads the rules, would be in a deadlock and lose.  So we take
 * all those locks beforehand, and never wait for one while we hold another.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"

#include "namespace/namespace.h"

/* Does DROP name the extension or its schema, and may the user drop that? */
static bool
drop_takes(const DropStmt *drop, Form_pg_extension extension)
{
	ListCell *cell;

	foreach(cell, drop->objects)
	{
		const char *name = strVal(lfirst(cell));

		if (drop->removeType == OBJECT_EXTENSION ?
				strcmp(name, NameStr(extension->extname)) == 0 &&
					has_privs_of_role(GetUserId(), extension->extowner) :
				get_namespace_oid(name, true) == extension->extnamespace &&
					object_ownercheck(NamespaceRelationId,
									  extension->extnamespace, GetUserId()))
			return true;
	}
	return false;
}

/* Likewise for DROP OWNED, which needs the rights of each role it names. */
static bool
drop_owned_takes(const DropOwnedStmt *drop, Form_pg_extension extension)
{
	bool takes = false;
	ListCell *cell;

	foreach(cell, drop->roles)
	{
		Oid role = get_rolespec_oid(lfirst(cell), false);

		if (!has_privs_of_role(GetUserId(), role))
			return false;
		takes |= role == extension->extowner;
	}
	return takes;
}

static bool
is_cascading_drop(Node *statement)
{
	const DropStmt *drop = (DropStmt *) statement;

	if (IsA(statement, DropOwnedStmt))
		return ((DropOwnedStmt *) statement)->behavior == DROP_CASCADE;
	return IsA(statement, DropStmt) && drop->behavior == DROP_CASCADE &&
		   (drop->removeType == OBJECT_EXTENSION ||
			drop->removeType == OBJECT_SCHEMA);
}

/* Lists our own tables, and the watched ones with their partitions. */
static List *
tables_to_lock(void)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, nc_tables_with_trigger(NC_BY_NAMESPACE, NULL))
	{
		if (nc_triggers_on(lfirst_oid(cell)) != NIL)
			tables = lappend_oid(tables, lfirst_oid(cell));
	}
	for (int i = 0; i < list_length(tables); i++)
	{
		Oid table = list_nth_oid(tables, i);

		if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
			tables = list_concat(tables, nc_relation_children(table));
	}
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		Oid oid;

		nc_table_find(table, &oid);
		if (OidIsValid(oid))
			tables = lappend_oid(tables, oid);
	}
	return tables;
}

/* Takes the locks, if this statement is about to drop the extension. */
void
nc_before_utility_statement(Node *statement)
{
	HeapTuple row;
	Form_pg_extension extension;

	if (!is_cascading_drop(statement) || XactReadOnly)
		return;
	row = nc_own_extension_row();
	if (!HeapTupleIsValid(row))
		return;

	extension = (Form_pg_extension) GETSTRUCT(row);
	if (IsA(statement, DropStmt) ?
			drop_takes((DropStmt *) statement, extension) :
			drop_owned_takes((DropOwnedStmt *) statement, extension))
		nc_lock_all(tables_to_lock(), AccessExclusiveLock);
}
