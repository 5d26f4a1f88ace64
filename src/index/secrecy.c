/*
 * secrecy.c
 *		Running a key on values that the caller may not see.
 *
 * An INSERT runs an index's expressions only on the caller's own row.  We also
 * run them on reservations, held names and stored rows, still as the caller.
 * To keep those values secret, the caller must not be able to choose the code
 * that runs, to see its messages, or to make it fail unnoticed.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "plpgsql.h"
#include "tcop/tcopprot.h"

#include "index/index.h"

typedef struct SecretCall
{
	NcKey *key;
	NcCallback callback;
	void *arg;
} SecretCall;

/*
 * Set when check_variables() raises its error, since PL/pgSQL code could catch
 * the error and hide it from us.
 */
static bool met_callers_type;

/*
 * Appends a schema to a path, unless the caller can create objects in it.  A
 * caller with all of the owner's rights could change the key anyway, so then we
 * omit only a schema in which PUBLIC can create objects.
 */
static void
add_schema(StringInfo path, const NcKey *key, Oid schema)
{
	Oid role = nc_role_for_table_code(key->owner) == key->owner ?
				   ACL_ID_PUBLIC :
				   GetUserId();

	if (OidIsValid(schema) && object_aclcheck(NamespaceRelationId, schema, role,
											  ACL_CREATE) != ACLCHECK_OK)
		appendStringInfo(path, "%s,",
						 quote_identifier(get_namespace_name(schema)));
}

/*
 * Calls the callback with a search_path that the caller cannot influence:
 * pg_catalog, the table's schema, the schema of the column's type, public and
 * pg_temp.  add_schema() may omit the middle three.
 */
static void
call_with_safe_path(void *arg)
{
	SecretCall *call = arg;
	const NcKey *key = call->key;
	NcIdentity caller = nc_enter_role(GetUserId());
	StringInfoData path;

	met_callers_type = false;
	initStringInfo(&path);
	appendStringInfoString(&path, "pg_catalog,");
	add_schema(&path, key, get_rel_namespace(key->table));
	add_schema(
		&path, key,
		GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace,
						ObjectIdGetDatum(key->inputs[NC_NAME_INPUT].type)));
	add_schema(&path, key, get_namespace_oid("public", true));
	appendStringInfoString(&path, "pg_temp");
	set_config_option("search_path", path.data, PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	pfree(path.data);
	call->callback(call->arg);
	nc_leave(caller);
}

/*
 * True if the session user can act as the type's owner, but not as the
 * function's owner.
 */
static bool
is_callers_type(Oid type, Oid function)
{
	Oid session = GetSessionUserId();

	return type >= FirstNormalObjectId &&
		   is_member_of_role(session,
							 GetSysCacheOid1(TYPEOID, Anum_pg_type_typowner,
											 ObjectIdGetDatum(type))) &&
		   !is_member_of_role(session,
							  GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner,
											  ObjectIdGetDatum(function)));
}

/*
 * PL/pgSQL plugin hook: refuses to run a function with a variable of a type
 * that the caller owns, since that type's constraints and casts would see the
 * value.
 *
 * Our search_path does not prevent such a variable.  PL/pgSQL resolves a
 * function's types once, at its first call in the session, and the caller may
 * have made that call under another search_path.  A function with its own SET
 * search_path is safe.
 */
static void
check_variables(PLpgSQL_execstate *state, PLpgSQL_function *function)
{
	for (int i = 0; i < function->ndatums; i++)
	{
		PLpgSQL_datum *datum = function->datums[i];
		Oid type = InvalidOid;

		if (datum->dtype == PLPGSQL_DTYPE_VAR)
			type = ((PLpgSQL_var *) datum)->datatype->typoid;
		else if (datum->dtype == PLPGSQL_DTYPE_REC)
			type = ((PLpgSQL_rec *) datum)->rectypeid;
		if (!is_callers_type(type, function->fn_oid) ||
			nc_function_sets_path(function->fn_oid))
			continue;
		met_callers_type = true;
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("function %s has a variable of the caller's type",
						function->fn_signature)));
	}
}

/* Reports a key's failure without its message, which may quote the value. */
static void
report_failure(const NcKey *key, int sqlstate)
{
	ereport(
		ERROR,
		(errcode(sqlstate == ERRCODE_INSUFFICIENT_PRIVILEGE ?
					 sqlstate :
					 ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg("could not compute the key of index %s for a stored name",
				nc_relation_name(key->index)),
		 errdetail("The key failed with SQLSTATE %s.",
				   unpack_sql_state(sqlstate)),
		 errhint(
			 "Grant EXECUTE on the index's functions, and give them a path with ALTER FUNCTION ... SET search_path.")));
}

/*
 * Calls the callback in a subtransaction, with all the precautions that the key
 * needs.  Returns the SQLSTATE of its error, or 0.
 */
static int
call_in_secret(NcKey *key, NcCallback callback, void *arg)
{
	bool was_in_secret = key->in_secret;
	ErrorData *volatile error = NULL;

	if (!key->plain && !was_in_secret && nc_key_may_reach_temporary_object(key))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot compute the key of index %s in this session",
					nc_relation_name(key->index)),
			 errdetail(
				 "The session has a temporary type, or a temporary relation that hides one that the index's functions may use."),
			 errhint("Drop the temporary object, or use another session.")));

	if (key->plain || was_in_secret)
		error = nc_try(callback, arg);
	else
	{
		static PLpgSQL_plugin our_plugin = {.func_setup = check_variables};
		void **plugin = find_rendezvous_variable("PLpgSQL_plugin");
		void *other_plugin = *plugin;
		CommandDest client = whereToSendOutput;

		key->in_secret = true;

		/*
		 * Send the client nothing.  RAISE INFO ignores client_min_messages, and
		 * debug_print_plan would show the value as a constant.
		 */
		whereToSendOutput = DestNone;

		/* A session that can act as the owner could change the key anyway. */
		if (!is_member_of_role(GetSessionUserId(), key->owner))
			*plugin = &our_plugin;
		PG_TRY();
		{
			error =
				nc_try(call_with_safe_path, &(SecretCall){key, callback, arg});
		}
		PG_FINALLY();
		{
			key->in_secret = false;
			*plugin = other_plugin;
			whereToSendOutput = client;
		}
		PG_END_TRY();
		if (met_callers_type)
			return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
	}
	return error != NULL ? error->sqlerrcode : 0;
}

/*
 * Runs a callback that evaluates an index's expressions on values that the
 * current user may not see.  Returns false after a data exception, a constraint
 * violation or a PL/pgSQL error.  Any other error, such as a missing privilege
 * or function, says nothing about the value and is raised.  Must not be called
 * in a parallel query.
 */
bool
nc_key_try_in_secret(NcKey *key, NcCallback callback, void *arg)
{
	int sqlstate = call_in_secret(key, callback, arg);

	if (sqlstate != 0 && !nc_is_rejection(sqlstate))
		report_failure(key, sqlstate);
	return sqlstate == 0;
}

/*
 * Runs a callback that evaluates a key on the caller's own name, for an index
 * that the caller's row might not go into.  Returns false if the key rejects
 * the name with an error, since the name then cannot conflict in that index.
 *
 * The caller could provoke such an error, for instance through search_path, to
 * make us skip the index.  So we repeat the call with nc_key_try_in_secret(),
 * and raise the first error unless the name is rejected there too.
 */
bool
nc_key_accepts(NcKey *key, NcCallback callback, void *arg)
{
	ErrorData *error = NULL;

	if (key->can_fail)
		error = nc_try(callback, arg);
	else
		callback(arg);
	if (error != NULL && (!nc_is_rejection(error->sqlerrcode) ||
						  nc_key_try_in_secret(key, callback, arg)))
		ReThrowError(error);
	return error == NULL;
}

/*
 * Like nc_key_try_in_secret(), but for values that must have a key, such as a
 * stored tuple's, so every failure is raised.
 */
void
nc_key_run_in_secret(NcKey *key, NcCallback callback, void *arg)
{
	int sqlstate = 0;

	if (key->plain || IsInParallelMode())
		callback(arg);
	else
		sqlstate = call_in_secret(key, callback, arg);
	if (sqlstate != 0)
		report_failure(key, sqlstate);
}
