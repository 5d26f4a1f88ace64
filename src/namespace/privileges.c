/*
 * privileges.c
 *		Who may check names in a namespace, mirror it, read it or configure it.
 *
 * A role may check a name if it could learn the answer anyway, by a SELECT or
 * by a write that fails.  Row-security policies restrict that further; see
 * row_security.c.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "utils/rls.h"

#include "namespace/namespace.h"

NcNamespace *nc_last_namespace;
uint64 nc_last_namespace_at;

/*
 * True if the current user has any of the privileges in "mode" on a column.  An
 * invalid column number means any column of the table.  Also true if the table
 * or the column has been dropped, since every check then answers "maybe", which
 * reveals nothing.
 */
bool
nc_may_use_column(Oid table, AttrNumber column, AclMode mode)
{
	bool missing = false;

	if (pg_class_aclcheck_ext(table, GetUserId(), mode, &missing) ==
		ACLCHECK_OK)
		return true;
	if (!AttributeNumberIsValid(column))
		return missing || pg_attribute_aclcheck_all(table, GetUserId(), mode,
													ACLMASK_ANY) == ACLCHECK_OK;
	return pg_attribute_aclcheck_ext(table, column, GetUserId(), mode,
									 &missing) == ACLCHECK_OK ||
		   missing;
}

/*
 * True if the current user can choose a scope column's value in a command,
 * which is ACL_INSERT, ACL_UPDATE or ACL_SELECT.  For an UPDATE, SELECT on the
 * column is enough, since the WHERE clause can pick a row in any scope.
 */
static bool
may_choose(Oid table, AttrNumber column, AclMode command)
{
	return nc_may_use_column(table, column,
							 command == ACL_UPDATE ? ACL_UPDATE | ACL_SELECT :
													 command);
}

/* True if the current user has a command's privilege on the name and scope. */
static bool
may_use_key_columns(const NcSource *source, AclMode command)
{
	Oid table = source->definition.table;
	ListCell *cell;

	foreach(cell, source->chosen)
	{
		const NcKey *key = lfirst(cell);

		for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
		{
			if (!may_choose(table, key->inputs[i].attnum, command))
				return false;
		}
	}
	return nc_may_use_column(table, source->column.attnum, command);
}

static bool
has_row_security(const NcSource *source)
{
	return check_enable_rls(source->definition.table, InvalidOid, true) ==
		   RLS_ENABLED;
}

/*
 * True if the current user could find out with "command" whether a name is
 * taken, in a scope of the user's choice.  A SELECT does not count while row
 * security hides rows.
 */
bool
nc_may_use_key(const NcSource *source, AclMode command)
{
	return may_use_key_columns(source, command) &&
		   (command != ACL_SELECT || !has_row_security(source));
}

/*
 * True if the current user may put "column" in a scope, when it is a column of
 * another unique index than the one that the filter follows.  The user needs
 * the same command's privilege on that column and on the source's own key.
 */
bool
nc_may_extend_scope(const NcSource *source, const char *column)
{
	static const AclMode commands[] = {ACL_INSERT, ACL_UPDATE, ACL_SELECT};
	Oid table = source->definition.table;

	for (int i = 0; i < (int) lengthof(commands); i++)
	{
		if (nc_may_use_key(source, commands[i]) &&
			may_choose(table, get_attnum(table, column), commands[i]))
			return true;
	}
	return false;
}

/* True if the current user has USAGE on a schema. */
static bool
may_use_schema(Oid schema)
{
	return object_aclcheck(NamespaceRelationId, schema, GetUserId(),
						   ACL_USAGE) == ACLCHECK_OK;
}

/* Raises an error unless the current user may check names against a source. */
static void
require_may_check(const NcSource *source)
{
	Oid table = source->definition.table;
	Oid schema = get_rel_namespace(table);

	/* If the table has just been dropped, there is nothing to hide. */
	if (!OidIsValid(schema))
		return;

	if (!may_use_schema(schema) || !(nc_may_use_key(source, ACL_INSERT) ||
									 nc_may_use_key(source, ACL_UPDATE) ||
									 nc_may_use_key(source, ACL_SELECT)))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to check names in namespace \"%s\"",
					NameStr(source->definition.ns)),
			 errhint(
				 "The role needs INSERT or UPDATE on column \"%s\" of table %s and on any scope columns, or SELECT with no row security in force.",
				 NameStr(source->definition.column), nc_relation_name(table))));
}

/*
 * The slow path of nc_namespace_for_check().  Checks the current user's
 * privileges on every source, and records in the namespace that they sufficed.
 */
NcNamespace *
nc_namespace_authorize(const text *name)
{
	NameData padded = nc_namespace_name(name);
	NcNamespace *ns = nc_namespace_get(&padded);
	ListCell *cell;

	/*
	 * The previous user's row-security policies are in the NcNamespace's memory
	 * context.  To free them, force nc_namespace_get() to rebuild it.
	 */
	if (ns->checking_user != GetUserId() && ns->policies != NIL)
	{
		ns->version = nc_last_namespace_at = 0;
		ns = nc_namespace_get(&padded);
	}

	if (ns->checking_user != GetUserId())
	{
		nc_distrust_user_code(ns);
		foreach(cell, ns->sources)
			require_may_check(lfirst(cell));
		ns->policies = nc_row_security_load(ns);
		ns->checking_user = GetUserId();
	}
	nc_last_namespace = ns;
	nc_last_namespace_at = ns->version;
	return ns;
}

/*
 * True if the current user may SELECT a source's name and scope, although row
 * security may hide some rows.  False if the table has been dropped.
 */
bool
nc_may_select_key(const NcSource *source)
{
	Oid schema = get_rel_namespace(source->definition.table);

	return OidIsValid(schema) && may_use_schema(schema) &&
		   may_use_key_columns(source, ACL_SELECT);
}

/*
 * Returns a source in which the current user cannot read every name and scope,
 * or NULL if there is no such source.
 */
static const NcSource *
unreadable_source(NcNamespace *ns)
{
	ListCell *cell;

	if (ns->mirroring_user == GetUserId())
		return NULL;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);

		if (!nc_may_select_key(source) || has_row_security(source))
			return source;
	}
	ns->mirroring_user = GetUserId();
	return NULL;
}

/* True if the current user may copy a namespace's filters. */
bool
nc_may_mirror(NcNamespace *ns)
{
	return unreadable_source(ns) == NULL;
}

/* Like nc_may_mirror(), but raises an error that names an unreadable table. */
void
nc_require_may_mirror(NcNamespace *ns)
{
	const NcSource *source = unreadable_source(ns);

	if (source != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to mirror namespace \"%s\"",
					NameStr(ns->name)),
			 errdetail(
				 "A copy of a filter can be asked about any number of names."),
			 errhint(
				 "The role needs SELECT on the names in table %s and on their scope, with no row security in force. It can check names without a mirror.",
				 nc_relation_name(source->definition.table))));
}

/*
 * Raises an error unless the current user could write a name to at least one of
 * the namespace's tables.  Holding a name requires that.
 */
void
nc_require_may_write(const NcNamespace *ns)
{
	const NcSource *source = NULL;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		source = lfirst(cell);
		if (nc_may_use_key(source, ACL_INSERT) ||
			nc_may_use_key(source, ACL_UPDATE))
			return;
	}
	source = linitial(ns->sources);
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg("permission denied to hold names in namespace \"%s\"",
				NameStr(ns->name)),
		 errhint(
			 "The role needs INSERT or UPDATE on column \"%s\" of table %s, and on its scope.",
			 NameStr(source->definition.column),
			 nc_relation_name(source->definition.table))));
}

/* True if the current user owns the table of every source in a list. */
bool
nc_owns_all_tables(List *sources)
{
	ListCell *cell;

	foreach(cell, sources)
	{
		Oid table = ((NcSource *) lfirst(cell))->definition.table;

		if (!nc_owns_table(table))
			return false;
	}
	return true;
}

/*
 * True if the current user has the privileges of a namespace's owner.  A
 * namespace with no effective owner belongs to superusers, and to any role that
 * owns all of its tables.
 */
bool
nc_owns_namespace(const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;

	if (!nc_ownership_is_vacant(ownership))
		return has_privs_of_role(GetUserId(), ownership->owner);
	return superuser() ||
		   (ns->sources != NIL && nc_owns_all_tables(ns->sources));
}

/* True if the current user is a namespace's owner or one of its moderators. */
bool
nc_moderates(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->settings->ownership.moderators)
	{
		if (has_privs_of_role(GetUserId(), lfirst_oid(cell)))
			return true;
	}
	return nc_owns_namespace(ns);
}

/*
 * Raises an error unless the current user may rebuild and verify a namespace.
 *
 * A role may maintain only its own tables, because a scan would pass another
 * role's rows to key functions that run as the caller.  We warn of each table
 * that will be skipped.  The caller must own at least one table, and on Citus,
 * where no table can be skipped, all of them.
 */
void
nc_require_may_maintain(const NcNamespace *ns)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		if (!nc_owns_table(((NcSource *) lfirst(cell))->definition.table))
			others = lappend(others, lfirst(cell));
	}
	foreach(cell, others)
	{
		const NcDefinition *other = &((NcSource *) lfirst(cell))->definition;

		if (ns->is_sharded || list_length(others) == list_length(ns->sources))
			nc_require_owner(other->table);
		ereport(
			WARNING,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "skipping column \"%s\" of table %s, which belongs to another role",
				 NameStr(other->column), nc_relation_name(other->table)),
			 errhint("Have the table's owner make the same call.")));
	}
}

/*
 * True if the current user may become the owner of a namespace that has neither
 * an owner nor a source.  That happens when a migration or a restore sets the
 * policy before it watches a table.  If the option "owners" is set, it must
 * admit the user.  Otherwise the user needs CREATE on the database or on the
 * extension's schema.
 */
static bool
may_claim(const NcOwnership *ownership)
{
	if (ownership->owners != NIL)
		return nc_ownership_admits_role(ownership, GetUserId());
	return object_aclcheck(DatabaseRelationId, MyDatabaseId, GetUserId(),
						   ACL_CREATE) == ACLCHECK_OK ||
		   object_aclcheck(NamespaceRelationId,
						   get_func_namespace(nc_trigger_function()),
						   GetUserId(), ACL_CREATE) == ACLCHECK_OK;
}

/* Raises an error unless the current user owns a namespace, or may claim it. */
void
nc_require_owns_namespace(const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	bool is_free = !nc_ownership_is_recorded(ownership) && ns->sources == NIL;

	if (nc_owns_namespace(ns) || (is_free && may_claim(ownership)))
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg("permission denied to configure namespace \"%s\"",
				NameStr(ns->name)),
		 errhint(
			 is_free ?
				 "First call namecheck_watch() on a table that you own." :
				 "It belongs to another role. Act as that role, or use a namespace of your own. Its \"moderators\" may change lists, grant and release.")));
}

/*
 * True if the current user may read all of a namespace's rows in the private
 * tables.  Besides the owner, that is any role that can dump all of the
 * namespace's tables, because its dump would otherwise be incomplete.
 */
bool
nc_may_read_namespace(const NcNamespace *ns)
{
	ListCell *cell;

	if (nc_owns_namespace(ns) ||
		has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_DATA))
		return true;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);
		Oid table = source->definition.table;

		if (!nc_may_select_key(source) || has_row_security(source) ||
			pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
			return false;
	}
	return ns->sources != NIL;
}

/* True if the current user may read a namespace's lists and policy document. */
bool
nc_may_read_lists(const NcNamespace *ns)
{
	return nc_moderates(ns) || nc_may_read_namespace(ns);
}
