/*
 * ownership.c
 *		A namespace's owner and moderators, and the roles and tables that it
 *		admits.
 *
 * Any table's owner can create our trigger, so a trigger alone does not make a
 * table a source.  Once admitted, a table stays admitted until it is unwatched,
 * whatever becomes of its owner.  Otherwise a REVOKE could make checks report
 * the table's names as available.
 *
 * Roles and tables are stored by OID, so that renames do not matter.  A dump
 * has them by name; see doorway.c.
 */
#include "postgres.h"

#include "catalog/pg_auth_members.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"

#include "namespace/namespace.h"

/* The columns of namecheck_namespace, after the namespace. */
enum
{
	OWNER = 2,
	OWNERS,
	RESTORER,
	SALT,
	MODERATORS
};

/* The column of namecheck_source, after the namespace. */
#define RELATION 2

/* Reads a NOT NULL column of the scan's current tuple. */
static Datum
column(const NcTableScan *scan, AttrNumber attnum)
{
	bool isnull;
	Datum value = nc_table_scan_value(scan, attnum, &isnull);

	if (isnull)
		elog(ERROR, "unexpected null in column %d", attnum);
	return value;
}

/* Converts an oid[] that has no nulls to a List. */
static List *
list_of_array(ArrayType *array)
{
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	List *oids = NIL;

	for (int i = 0; i < count; i++)
		oids = lappend_oid(oids, ((Oid *) ARR_DATA_PTR(array))[i]);
	return oids;
}

/* Converts a List of OIDs to an oid[] parameter. */
static NcParameter
array_of_list(List *oids)
{
	ArrayBuildState *array =
		initArrayResult(OIDOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, oids)
		accumArrayResult(array, ObjectIdGetDatum(lfirst_oid(cell)), false,
						 OIDOID, CurrentMemoryContext);
	return (NcParameter){makeArrayResult(array, CurrentMemoryContext),
						 OIDARRAYOID};
}

/*
 * Reads a namespace's ownership.  "namespaces" and "sources" are the OIDs of
 * the two private tables, or InvalidOid under an older catalog.
 */
void
nc_ownership_load(NcOwnership *ownership, Oid namespaces, Oid sources,
				  const char *ns)
{
	NcTableScan scan = nc_table_scan_begin(namespaces, "pkey", NULL, ns, NULL);

	*ownership = (NcOwnership){InvalidOid};
	if (nc_table_scan_next(&scan))
	{
		ownership->owner = DatumGetObjectId(column(&scan, OWNER));
		ownership->owners =
			list_of_array(DatumGetArrayTypeP(column(&scan, OWNERS)));
		ownership->moderators =
			list_of_array(DatumGetArrayTypeP(column(&scan, MODERATORS)));
		ownership->restorer = DatumGetObjectId(column(&scan, RESTORER));
		ownership->is_provisional = OidIsValid(ownership->restorer);
		ownership->salt = nc_salt_of_bytes(
			nc_name_of_text(DatumGetByteaPP(column(&scan, SALT))));
	}
	nc_table_scan_end(&scan);

	scan = nc_table_scan_begin(sources, "pkey", NULL, ns, NULL);
	while (nc_table_scan_next(&scan))
		ownership->tables = lappend_oid(
			ownership->tables, DatumGetObjectId(column(&scan, RELATION)));
	nc_table_scan_end(&scan);
}

/*
 * True if "role" has the privileges of "other" through membership, or if both
 * are superusers.
 *
 * It is not enough that "role" is a superuser.  A namespace's tables run code
 * in each other's checks, so a superuser's table must not be admitted
 * automatically to a namespace that an ordinary role owns.
 */
bool
nc_role_stands_for(Oid role, Oid other)
{
	return has_privs_of_role(role, other) &&
		   (superuser_arg(other) || is_member_of_role_nosuper(role, other));
}

/*
 * Like nc_role_stands_for(), but counts a membership only if its grantor could
 * act as "role" anyway, by being a member of "role" or able to grant it.  A
 * group's administrator can run GRANT group TO alice without asking alice, so
 * that membership does not show that alice trusts the group.
 */
bool
nc_role_trusts(Oid role, Oid other)
{
	List *groups = list_make1_oid(role);

	if (!nc_role_stands_for(role, other))
		return false;

	/* The membership in pg_database_owner has no tuple in pg_auth_members. */
	if (other == ROLE_PG_DATABASE_OWNER && role != other)
		other = ((Form_pg_database) GETSTRUCT(SearchSysCacheCopy1(
					 DATABASEOID, ObjectIdGetDatum(MyDatabaseId))))
					->datdba;
	if (superuser_arg(other))
		return true;

	for (int i = 0; i < list_length(groups); i++)
	{
		ListCell *cell;

		foreach(cell, nc_catalog_rows(AuthMemRelationId, AuthMemMemRoleIndexId,
									  Anum_pg_auth_members_member,
									  list_nth_oid(groups, i)))
		{
			Form_pg_auth_members grant =
				(Form_pg_auth_members) GETSTRUCT((HeapTuple) lfirst(cell));

			if (is_member_of_role(grant->grantor, role) ||
				nc_can_grant_role(grant->grantor, role))
				groups = list_append_unique_oid(groups, grant->roleid);
		}
	}
	return list_member_oid(groups, other);
}

/* True if the namespace would admit a table that this role owns. */
bool
nc_ownership_admits_role(const NcOwnership *ownership, Oid role)
{
	ListCell *cell;

	foreach(cell, ownership->owners)
	{
		if (nc_role_stands_for(role, lfirst_oid(cell)))
			return true;
	}
	if (nc_ownership_is_recorded(ownership))
		return nc_role_stands_for(role, ownership->owner);
	return ownership->owners == NIL || superuser_arg(role);
}

/*
 * True if a table's owner trusts the namespace's owner.
 *
 * Any role can become the owner of an unused namespace, and list a victim in
 * the option "owners".  If the victim's table then joined, the namespace
 * owner's functions would run in writes to that table.  A role with the TRIGGER
 * privilege on the table could arrange that anyway, so we count granting it as
 * consent.
 */
bool
nc_ownership_has_consent(const NcOwnership *ownership, Oid table)
{
	bool is_missing = false;

	return !nc_ownership_is_recorded(ownership) ||
		   nc_role_trusts(nc_relation_owner(table), ownership->owner) ||
		   has_privs_of_role(ownership->owner, nc_relation_owner(table)) ||
		   pg_class_aclcheck_ext(table, ownership->owner, ACL_TRIGGER,
								 &is_missing) == ACLCHECK_OK;
}

/*
 * True if the owner is provisional, and was recorded by the current user's own
 * restore.  Any role can record a provisional owner, so a superuser's restore
 * must not trust an owner that another role's restore recorded.
 */
bool
nc_ownership_is_callers_guess(const NcOwnership *ownership)
{
	return ownership->is_provisional &&
		   nc_role_trusts(GetUserId(), ownership->restorer);
}

/*
 * True if a superuser has restored an older dump's rows, but no table has been
 * admitted.  That happens if this library was not loaded when the restore
 * created the triggers, so that our DDL hook did not see them.
 */
bool
nc_ownership_awaits_tables(const NcOwnership *ownership)
{
	return ownership->is_provisional && ownership->tables == NIL &&
		   superuser_arg(ownership->owner);
}

/*
 * True if a namespace has no effective owner: none is recorded, the recorded
 * role has been dropped, or a restore could not determine the owner.
 */
bool
nc_ownership_is_vacant(const NcOwnership *ownership)
{
	return GetUserNameFromId(ownership->owner, true) == NULL ||
		   nc_ownership_awaits_tables(ownership);
}

/*
 * True if a namespace accepts a trigger's table as a source.
 *
 * A trigger that was created while this library was not loaded has no row in
 * namecheck_source.  We then decide by the table's owner, as namecheck_watch()
 * would.  A shard is admitted if its distributed table is.
 */
bool
nc_ownership_admits(const NcOwnership *ownership,
					const NcDefinition *definition)
{
	Oid role = nc_relation_owner(definition->table);

	if (list_member_oid(ownership->tables, definition->table))
		return true;
	if (definition->refusal == NC_NOT_REFUSED &&
		((nc_ownership_admits_role(ownership, role) &&
		  nc_ownership_has_consent(ownership, definition->table)) ||
		 (ownership->owners == NIL && nc_ownership_awaits_tables(ownership))))
		return true;
	return definition->shard != 0 &&
		   list_member_oid(ownership->tables,
						   nc_cluster->table_of_shard(definition));
}

/*
 * Like nc_settings_write(), but on Citus the change also goes to the other
 * nodes.  A worker that will get it from the coordinator skips the write.
 */
static void
write_rows(NcTable table, const NameData *ns, const char *statement,
		   const NcParameter *given, int count)
{
	if (nc_cluster == NULL || nc_cluster->note_ownership(ns))
		nc_settings_write(table, ns, statement, given, count);
}

/* Replaces a namespace's ownership on a Citus worker with the coordinator's. */
void
nc_ownership_store_copy(const NameData *ns, const NcOwnership *copy)
{
	NcParameter row[] = {{ObjectIdGetDatum(copy->owner), OIDOID},
						 array_of_list(copy->owners),
						 {nc_salt_datum(&copy->salt), BYTEAOID},
						 array_of_list(copy->moderators)};
	NcParameter tables = array_of_list(copy->tables);

	nc_settings_write(NC_NAMESPACES, ns,
					  "DELETE FROM %1$s WHERE namespace = $1", NULL, 0);
	nc_settings_write(NC_NAMESPACES, ns,
					  "INSERT INTO %1$s VALUES ($1, $2, $3, 0, $4, $5)", row,
					  lengthof(row));
	nc_settings_write(NC_SOURCES, ns, "DELETE FROM %1$s WHERE namespace = $1",
					  NULL, 0);
	nc_settings_write(NC_SOURCES, ns, "INSERT INTO %1$s SELECT $1, unnest($2)",
					  &tables, 1);
}

/*
 * Returns the value for the column "restorer", which is 0 once the owner is
 * final.
 */
static NcParameter
restorer(bool is_provisional)
{
	return (NcParameter){
		ObjectIdGetDatum(is_provisional ? GetUserId() : InvalidOid), OIDOID};
}

/*
 * Records a namespace's first owner.  If another transaction is doing the same,
 * we wait for it, and its owner stays if it commits.  So the caller must read
 * the owner back.
 */
void
nc_ownership_create(const NameData *ns, Oid owner, List *owners,
					bool is_provisional)
{
	NcSalt salt = nc_salt_generate();
	NcParameter row[] = {{ObjectIdGetDatum(owner), OIDOID},
						 array_of_list(owners),
						 restorer(is_provisional),
						 {nc_salt_datum(&salt), BYTEAOID}};

	write_rows(
		NC_NAMESPACES, ns,
		"INSERT INTO %1$s VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
		row, lengthof(row));
}

/*
 * Changes a namespace's owner.  A provisional owner never replaces a final
 * owner, which another job of a parallel restore may just have recorded.
 */
void
nc_ownership_set_owner(const NameData *ns, Oid owner, bool is_provisional)
{
	NcParameter values[] = {{ObjectIdGetDatum(owner), OIDOID},
							restorer(is_provisional)};

	write_rows(NC_NAMESPACES, ns,
			   "UPDATE %1$s SET owner = $2, restorer = $3"
			   " WHERE namespace = $1 AND (restorer <> 0 OR $3 = 0)",
			   values, lengthof(values));
}

void
nc_ownership_set_owners(const NameData *ns, List *owners)
{
	NcParameter array = array_of_list(owners);

	write_rows(NC_NAMESPACES, ns,
			   "UPDATE %1$s SET owners = $2 WHERE namespace = $1", &array, 1);
}

void
nc_ownership_set_moderators(const NameData *ns, List *moderators)
{
	NcParameter array = array_of_list(moderators);

	write_rows(NC_NAMESPACES, ns,
			   "UPDATE %1$s SET moderators = $2 WHERE namespace = $1", &array,
			   1);
}

void
nc_ownership_admit_table(const NameData *ns, Oid table)
{
	write_rows(NC_SOURCES, ns,
			   "INSERT INTO %1$s VALUES ($1, $2) ON CONFLICT DO NOTHING",
			   &(NcParameter){ObjectIdGetDatum(table), OIDOID}, 1);
}

void
nc_ownership_expel_table(const NameData *ns, Oid table)
{
	write_rows(NC_SOURCES, ns,
			   "DELETE FROM %1$s WHERE namespace = $1 AND relation = $2",
			   &(NcParameter){ObjectIdGetDatum(table), OIDOID}, 1);
}

/* Returns the OIDs of the named roles, skipping any that do not exist. */
List *
nc_find_roles(List *names)
{
	List *roles = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		Oid role = get_role_oid(lfirst(cell), true);

		if (OidIsValid(role))
			roles = list_append_unique_oid(roles, role);
	}
	return roles;
}

/* Returns the first name in a list that is not a role, or NULL. */
const char *
nc_missing_role(List *names)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (!OidIsValid(get_role_oid(lfirst(cell), true)))
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Formats role OIDs as a comma-separated list of quoted names.  Dropped roles
 * are skipped.
 */
char *
nc_spell_roles(List *roles)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, roles)
	{
		const char *name = GetUserNameFromId(lfirst_oid(cell), true);

		if (name != NULL)
			appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
							 quote_identifier(name));
	}
	return list.data;
}
