/*
 * privileges.c
 *		Who may check names in a namespace, and who may configure it.
 *
 * A role may check a name if it could learn the answer anyway, by a write that
 * fails or by reading.  Policies narrow that down; see row_security.c.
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
 * The slow path of nc_namespace_for_check(): checks the current user's
 * privileges on every source, and caches the result in the namespace.
 */
NcNamespace *
nc_namespace_admit_user(const text *name)
{
	NameData padded = nc_namespace_name(name);
	NcNamespace *ns = nc_namespace_get(&padded);
	List *policies = NIL;
	MemoryContext caller;
	ListCell *cell;

	/* Row-security policies are cached for one user, so rebuild for another. */
	if (ns->admitted_user != GetUserId() && ns->policies != NIL)
	{
		ns->version = nc_last_namespace_at = 0;
		ns = nc_namespace_get(&padded);
	}

	if (ns->admitted_user != GetUserId())
	{
		nc_distrust_user_code(ns);
		foreach(cell, ns->sources)
		{
			NcRowSecurity *found = nc_source_admit_user(ns, lfirst(cell));

			if (found != NULL)
				policies = lappend(policies, found);
		}
		caller = MemoryContextSwitchTo(ns->memory);
		ns->policies = list_copy(policies);
		MemoryContextSwitchTo(caller);
		ns->admitted_user = GetUserId();
	}
	nc_last_namespace = ns;
	nc_last_namespace_at = ns->version;
	return ns;
}

/* True if the user may read a column in every row.  False if it is gone. */
static bool
may_read_all(Oid table, AttrNumber column)
{
	Oid schema;

	if (!nc_may_use_column(table, column, ACL_SELECT) ||
		check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		return false;
	schema = get_rel_namespace(table);
	return OidIsValid(schema) &&
		   object_aclcheck(NamespaceRelationId, schema, GetUserId(),
						   ACL_USAGE) == ACLCHECK_OK;
}

/* Returns a source whose names and scopes the user cannot all read, or NULL. */
static const NcSource *
unreadable_source(NcNamespace *ns)
{
	ListCell *cell;

	if (ns->mirroring_user == GetUserId())
		return NULL;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);

		if (!may_read_all(source->definition.table, source->column.attnum) ||
			!nc_may_use_key(source, ACL_SELECT))
			return source;
	}
	ns->mirroring_user = GetUserId();
	return NULL;
}

bool
nc_may_mirror(NcNamespace *ns)
{
	return unreadable_source(ns) == NULL;
}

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

/* Raises an error unless the user could take a name in one of the tables. */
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
 * True if the current user owns a namespace.  One with no effective owner
 * belongs to superusers, and to a role that owns all its tables.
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
 * It may do so for its own tables only, because a scan would pass another
 * role's rows to key functions that run as the caller.  We warn of each table
 * that is skipped.  A cluster maintains all tables or none.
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
 * True if the user may claim a namespace that has neither an owner nor a
 * source, as a migration or a restore does when it sets the policy first.  That
 * takes CREATE on the database or on the extension's schema, unless "owners" is
 * set.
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

/* Raises an error unless the user owns a namespace, or may claim it. */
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
 * True if the user may read a namespace's lists and holds.  A role that can
 * dump all its tables may, because its dump would otherwise be incomplete.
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

		if (!may_read_all(table, source->column.attnum) ||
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
