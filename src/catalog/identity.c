/*
 * identity.c
 *		Choosing the role that code runs as.
 *
 * A table's code (index expressions, operators, partition keys, constraints and
 * policies) runs as the caller, as it would in the caller's INSERT.  A caller
 * that has all of the owner's rights drops to the owner, so that the owner
 * gains nothing when a superuser checks a name.
 *
 * A table's code never runs with more rights than the caller has, because the
 * caller can steer it, through temporary objects for instance.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "utils/varlena.h"

#include "catalog/catalogs.h"

/*
 * Calls a function as another role, under SECURITY_RESTRICTED_OPERATION, so
 * that it can neither switch back nor leave anything in the session.  After an
 * error, the abort of the transaction or subtransaction restores the role.
 */
static void
switch_and_call(Oid role, const char *search_path, NcCallback callback,
				void *arg)
{
	Oid caller;
	int security_context;
	int guc_level;

	GetUserIdAndSecContext(&caller, &security_context);
	SetUserIdAndSecContext(role,
						   security_context | SECURITY_RESTRICTED_OPERATION);
	guc_level = NewGUCNestLevel();
	set_config_option("search_path", search_path, PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);

	callback(arg);

	AtEOXact_GUC(false, guc_level);
	SetUserIdAndSecContext(caller, security_context);
}

/*
 * Calls a function as a role, with a fixed search_path.  If the function can
 * reach a table's code, the role must come from nc_role_for_table_code().
 */
void
nc_run_as(Oid role, NcCallback callback, void *arg)
{
	switch_and_call(role, "pg_catalog, pg_temp", callback, arg);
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
 * Calls a function that runs the code of a table with this owner.  Whichever
 * role that runs as, it has the caller's search_path.
 */
void
nc_run_table_code(Oid owner, NcCallback callback, void *arg)
{
	char *search_path;

	if (!has_all_rights_of(owner) ||
		(GetUserId() == owner && InSecurityRestrictedOperation()))
	{
		callback(arg);
		return;
	}

	search_path = expand_search_path();
	switch_and_call(owner, search_path, callback, arg);
	pfree(search_path);
}
