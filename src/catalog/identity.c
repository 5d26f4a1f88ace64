/*
 * identity.c
 *		Choosing the role that code runs as.
 *
 * A table's code (index expressions, operators, partition keys, constraints and
 * policies) runs as the caller, as it would in the caller's INSERT.  But if the
 * caller has all of the owner's rights, the code runs as the owner.  Otherwise
 * the owner's functions would run as any superuser who checks a name.
 *
 * A table's code never runs with more rights than the caller has, because the
 * caller can influence what it does, through temporary objects for instance.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "utils/varlena.h"

#include "catalog/catalogs.h"

/*
 * Switches to a role under SECURITY_RESTRICTED_OPERATION, so that code which
 * runs before nc_leave() can neither switch back nor leave objects, such as
 * temporary tables, in the session.
 */
static NcIdentity
switch_to(Oid role, const char *search_path)
{
	NcIdentity caller;

	GetUserIdAndSecContext(&caller.user, &caller.security_context);
	SetUserIdAndSecContext(role, caller.security_context |
									 SECURITY_RESTRICTED_OPERATION);
	caller.guc_level = NewGUCNestLevel();
	set_config_option("search_path", search_path, PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	return caller;
}

/*
 * Acts as a role, with a fixed search_path, until nc_leave().  If a table's
 * code can run meanwhile, the role must come from nc_role_for_table_code().
 */
NcIdentity
nc_enter_role(Oid role)
{
	return switch_to(role, "pg_catalog, pg_temp");
}

/* Returns a bit for each attribute of a role that members do not inherit. */
static int
role_attributes(Oid role)
{
	HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(role));
	Form_pg_authid form;
	int attributes;

	if (!HeapTupleIsValid(tuple))
		return 0;
	form = (Form_pg_authid) GETSTRUCT(tuple);
	attributes = form->rolsuper | form->rolbypassrls << 1 |
				 form->rolcreaterole << 2 | form->rolcreatedb << 3 |
				 form->rolreplication << 4;
	ReleaseSysCache(tuple);
	return attributes;
}

/* True if the current user has every right that a role has. */
static bool
has_all_rights_of(Oid role)
{
	Oid caller = GetUserId();

	return caller == role || superuser() ||
		   (has_privs_of_role(caller, role) &&
			(role_attributes(role) & ~role_attributes(caller)) == 0);
}

/* Returns the role that runs the code of a table with this owner. */
Oid
nc_role_for_table_code(Oid owner)
{
	return has_all_rights_of(owner) ? owner : GetUserId();
}

/*
 * Returns search_path with the current user's name in place of "$user", so that
 * the path means the same after a change of role.
 */
static char *
expand_search_path(void)
{
	char *copy = pstrdup(namespace_search_path);
	StringInfoData path;
	List *schemas;
	ListCell *cell;

	if (!SplitIdentifierString(copy, ',', &schemas))
		elog(ERROR, "invalid list syntax in search_path");

	initStringInfo(&path);
	foreach(cell, schemas)
	{
		const char *schema = lfirst(cell);

		if (strcmp(schema, "$user") == 0)
			schema = GetUserNameFromId(GetUserId(), false);
		if (path.len > 0)
			appendStringInfoChar(&path, ',');
		appendStringInfoString(&path, quote_identifier(schema));
	}
	list_free(schemas);
	pfree(copy);
	return path.data;
}

/*
 * Switches to the role that runs the code of a table with this owner, until
 * nc_leave().  The caller's search_path stays in effect.
 */
NcIdentity
nc_enter_table_code(Oid owner)
{
	NcIdentity caller = {InvalidOid};
	char *search_path;

	if (!has_all_rights_of(owner) ||
		(GetUserId() == owner && InSecurityRestrictedOperation()))
		return caller;

	search_path = expand_search_path();
	caller = switch_to(owner, search_path);
	pfree(search_path);
	return caller;
}
