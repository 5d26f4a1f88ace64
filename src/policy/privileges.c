/*
 * privileges.c
 *		Who may check names in a namespace, and who may configure it.
 *
 * A role may check a name if it could learn the answer anyway, by a write that
 * fails or by reading.  Policies narrow that down; see row_security.c.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "catalog/cluster.h"
#include "policy/privileges.h"
#include "policy/row_security.h"
#include "policy/scope.h"

NcNamespace *nc_last_namespace;
uint64 nc_last_namespace_at;

void
nc_require_owner(Oid table)
{
	if (!OidIsValid(nc_relation_owner(table)))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", table),
						errhint("It may have just been dropped.")));
	if (!object_ownercheck(RelationRelationId, table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER,
					   get_relkind_objtype(get_rel_relkind(table)),
					   nc_relation_name(table));
}

/* The part of nc_namespace_for_check() that is not inline. */
NcNamespace *
nc_namespace_admit_user(const text *name)
{
	NameData padded = nc_namespace_name(name);
	NcNamespace *ns = nc_namespace_get(&padded);
	List *policies = NIL;
	MemoryContext caller;
	ListCell *cell;

	/* Policies are read for one user, so the next needs a fresh namespace. */
	if (ns->admitted_user != GetUserId() && ns->policies != NIL)
	{
		ns->version = nc_last_namespace_at = 0;
		ns = nc_namespace_get(&padded);
	}

	if (ns->admitted_user != GetUserId())
	{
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

/* May the user read a column of every row?  Not if the table has just gone. */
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

static void
require_to_mirror(const NcNamespace *ns, Oid table, AttrNumber column)
{
	if (!may_read_all(table, column))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to mirror namespace \"%s\"",
					NameStr(ns->name)),
			 errdetail(
				 "A copy of a filter can be asked about any number of names."),
			 errhint(
				 "The role needs SELECT on the names in table %s, with no row security in force. It can check names without a mirror.",
				 nc_relation_name(table))));
}

/* Raises an error unless the user could read all that a mirror is made from. */
void
nc_require_may_mirror(NcNamespace *ns)
{
	const NcSettings *settings = ns->settings;
	ListCell *cell;

	if (ns->mirroring_user == GetUserId())
		return;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);

		require_to_mirror(ns, source->definition.table, source->column.attnum);
	}
	if (settings->reservations.any)
		require_to_mirror(ns, settings->reservations.table,
						  NC_RESERVED_NAME_COLUMN);
	if (settings->blocklist.any)
		require_to_mirror(ns, settings->blocklist.table, NC_WORD_COLUMN);
	if (settings->holds.any)
		require_to_mirror(ns, settings->holds.table, NC_HOLD_KEY_COLUMN);
	ns->mirroring_user = GetUserId();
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
		if (nc_may_use_column(source->definition.table, source->column.attnum,
							  ACL_INSERT | ACL_UPDATE))
			return;
	}
	source = linitial(ns->sources);
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg("permission denied to hold names in namespace \"%s\"",
				NameStr(ns->name)),
		 errhint(
			 "The role needs INSERT or UPDATE on column \"%s\" of table %s.",
			 NameStr(source->definition.column),
			 nc_relation_name(source->definition.table))));
}

bool
nc_owns_all_tables(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		Oid table = ((NcSource *) lfirst(cell))->definition.table;

		if (!has_privs_of_role(GetUserId(), nc_relation_owner(table)))
			return false;
	}
	return ns->sources != NIL;
}

static bool
owns_extension(void)
{
	HeapTuple row = nc_own_extension_row();

	return HeapTupleIsValid(row) &&
		   has_privs_of_role(GetUserId(),
							 ((Form_pg_extension) GETSTRUCT(row))->extowner);
}

/*
 * May the user configure a namespace that has no source?  A migration or a
 * restore may come to that first.  Unless the namespace lists its owners, it is
 * enough to be one that could have installed the extension or put objects
 * beside it.
 */
static bool
may_configure_empty(const NcOptions *options)
{
	if (options->owners != NIL)
		return nc_options_admit_owner(options, GetUserId()) || owns_extension();
	return object_aclcheck(DatabaseRelationId, MyDatabaseId, GetUserId(),
						   ACL_CREATE) == ACLCHECK_OK ||
		   object_aclcheck(NamespaceRelationId,
						   get_func_namespace(nc_trigger_function()),
						   GetUserId(), ACL_CREATE) == ACLCHECK_OK;
}

/*
 * Raises an error unless the user may change a namespace's settings, which are
 * for whoever owns all its tables.  The extension's owner may also say who the
 * owners are, or a stranger who joined first could never be put out.
 */
void
nc_require_may_configure(const text *given, bool setting_owners)
{
	NameData name = nc_namespace_name(given);
	NcNamespace *ns;
	ListCell *cell;

	ns = nc_namespace_latest(&name);
	if (ns->settings->problem != NULL)
		nc_raise(*ns->settings->problem);
	if (setting_owners && owns_extension())
		return;

	foreach(cell, ns->sources)
		nc_require_owner(((NcSource *) lfirst(cell))->definition.table);

	if (ns->sources == NIL && !may_configure_empty(&ns->settings->options))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to configure namespace \"%s\"",
					NameStr(name)),
			 errhint("First call namecheck_watch() on a table that you own.")));
}

/* The same before a change of the policy, which a cluster makes take turns. */
void
nc_begin_configuring(const text *given, bool setting_owners)
{
	NameData name = nc_namespace_name(given);

	nc_require_may_configure(given, setting_owners);
	if (nc_cluster != NULL)
		nc_cluster->lock_policy(&name);
}
