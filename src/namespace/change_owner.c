/*
 * change_owner.c
 *		Giving a namespace to another owner.
 *
 * Setting the option "owner", or running REASSIGN OWNED, keeps the policy and
 * the holds.  A superuser's namecheck_take_over() deletes both.
 */
#include "postgres.h"

#include "commands/user.h"

#include "namespace/namespace.h"

PG_FUNCTION_INFO_V1(namecheck_take_over);

/*
 * Gives the caller's namespace, with its policy and holds, to another role.
 *
 * The new owner's tables can later join the namespace with no further consent,
 * so the role must have accepted the policy already.  We take owning one of the
 * namespace's tables as proof.  Membership in a table's owner counts only if
 * nc_role_trusts(), since a role can be made a member without being asked.
 */
void
nc_hand_over(const NcNamespace *ns, Oid role)
{
	bool owns_a_table = role == ns->settings->ownership.owner;
	NameData name = ns->name;
	ListCell *cell;

	foreach(cell, ns->sources)
		owns_a_table |= nc_role_trusts(
			role,
			nc_relation_owner(((NcSource *) lfirst(cell))->definition.table));
	if (!owns_a_table)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("role \"%s\" owns no table of namespace \"%s\"",
					GetUserNameFromId(role, false), NameStr(name)),
			 errhint(
				 "Give it the tables first. A superuser can also clear the namespace and give it away, with namecheck_take_over().")));
	nc_ownership_set_owner(&name, role, false);
}

/* Lists the NameData of the namespaces that have an owner. */
static List *
recorded_namespaces(void)
{
	List *names = NIL;
	NcTableScan scan;
	Oid table;

	nc_table_find(NC_NAMESPACES, &table);
	scan = nc_table_scan_all(table, NULL);
	while (nc_table_scan_next(&scan))
		names = lappend(names, nc_table_scan_namespace(&scan));
	nc_table_scan_end(&scan);
	return names;
}

/* Applies a finished REASSIGN OWNED to the owners of all namespaces. */
void
nc_follow_reassign_owned(const ReassignOwnedStmt *statement)
{
	Oid new_role = get_rolespec_oid(statement->newrole, false);
	List *old_roles = roleSpecsToIds(statement->roles);
	ListCell *cell;

	foreach(cell, recorded_namespaces())
	{
		const NameData *name = lfirst(cell);
		NcOwnership ownership = nc_namespace_latest(name)->settings->ownership;
		List *owners = list_difference_oid(ownership.owners, old_roles);

		if (list_length(owners) < list_length(ownership.owners))
			nc_ownership_set_owners(name,
									list_append_unique_oid(owners, new_role));
		if (list_member_oid(old_roles, ownership.owner))
			nc_ownership_set_owner(name, new_role, false);
	}
}

/*
 * Goes through a namespace's watched tables after a change of owner.  Admits
 * each table that namecheck_watch() would admit now, and unwatches the others.
 */
static void
keep_tables_of(Oid owner, const NameData *name)
{
	ListCell *cell;

	foreach(cell, nc_definitions_in(NameStr(*name)))
	{
		NcDefinition *definition = lfirst(cell);

		if (definition->shard != 0 || definition->of_skeletons)
			continue;
		nc_lock_own_table(definition->table, AccessExclusiveLock);
		if (nc_role_stands_for(nc_relation_owner(definition->table), owner) &&
			nc_ownership_has_consent(&(NcOwnership){owner}, definition->table))
		{
			definition->refusal = NC_NOT_REFUSED;
			nc_ownership_admit_table(name, definition->table);
			nc_watch_install(definition, nc_namespace_latest(name));
			continue;
		}
		nc_watch_uninstall(definition);
		ereport(NOTICE, (errmsg("no longer watching column \"%s\" of table %s",
								NameStr(definition->column),
								nc_relation_name(definition->table))));
	}
}

/*
 * Gives a namespace to a new owner.  All its rows are deleted first, so that no
 * grant or rule that the previous owner planted applies to the new one.
 */
Datum
namecheck_take_over(PG_FUNCTION_ARGS)
{
	NcParameter parameter = {PG_GETARG_DATUM(0), TEXTOID};
	Oid owner = PG_ARGISNULL(1) ? GetUserId() : PG_GETARG_OID(1);
	NameData name;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	name = nc_namespace_name(PG_GETARG_TEXT_PP(0));
	if (!superuser())
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to take over namespace \"%s\"",
					NameStr(name)),
			 errhint(
				 "Only a superuser may. Its owner can pass it on with the option \"owner\".")));
	PreventCommandIfReadOnly("namecheck_take_over()");
	GetUserNameFromId(owner, false);

	nc_namespace_for_update(&name, ExclusiveLock);
	for (NcTable table = 0; table < NC_TABLES; table++)
		nc_table_write(table, "DELETE FROM %1$s WHERE namespace = $1",
					   &parameter, 1);
	nc_change_send(nc_name_of_string(NameStr(name)), NC_WORDS_CHANGED);
	nc_ownership_create(&name, owner, NIL, false);
	keep_tables_of(owner, &name);
	PG_RETURN_VOID();
}
