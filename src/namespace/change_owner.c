/*
 * change_owner.c
 *		Giving a namespace to another owner.
 *
 * The option "owner" and REASSIGN OWNED keep the policy and the holds.  A
 * superuser's namecheck_take_over() deletes them.
 */
#include "postgres.h"

#include "commands/user.h"

#include "namespace/namespace.h"

PG_FUNCTION_INFO_V1(namecheck_take_over);

/*
 * Gives the caller's namespace, with its policy and holds, to another role.
 *
 * The role must own one of the namespace's tables, which shows that it has
 * already accepted the policy.  A membership that the role never asked for does
 * not count, because the role's own tables can then join with no further
 * consent.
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
 * Admits the tables that namecheck_watch() would admit to a namespace that has
 * just got a new owner, and unwatches all others.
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
