/*
 * secrecy.c
 *		Running a key on values that the caller may not see.
 *
 * An INSERT runs a key only on the caller's own row.  We also run it on
 * reservations, held names and stored rows, and still as the caller.  So the
 * caller must not choose the code that runs, see its messages, or make it fail
 * unnoticed.
 */
#include "postgres.h"

#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"

#include "index/index.h"

typedef struct SecretCall
{
	NcKey *key;
	NcCallback callback;
	void *arg;
} SecretCall;

/* True if a permanent type, table or view has this name, in any schema. */
static bool
has_permanent_namesake(const char *name)
{
	Relation types = table_open(TypeRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_type_typname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(name));
	scan = systable_beginscan(types, TypeNameNspIndexId, true, NULL, 1, &key);
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
		found = !isAnyTempNamespace(
			((Form_pg_type) GETSTRUCT(tuple))->typnamespace);
	systable_endscan(scan);
	table_close(types, AccessShareLock);
	return found;
}

/*
 * True if a function could take a temporary object for one of its own, which no
 * search_path prevents.  Any type counts, since PL/pgSQL keeps a variable's
 * type when that is renamed.
 */
static bool
has_temporary_decoy(void)
{
	Oid schema;
	Oid toast_schema;
	Relation depend;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	GetTempNamespaceState(&schema, &toast_schema);
	if (!OidIsValid(schema))
		return false;

	depend = table_open(DependRelationId, AccessShareLock);
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(NamespaceRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(schema));
	scan =
		systable_beginscan(depend, DependReferenceIndexId, true, NULL, 2, keys);
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend object = (Form_pg_depend) GETSTRUCT(tuple);
		char *name = object->classid == RelationRelationId ?
						 get_rel_name(object->objid) :
						 NULL;

		found = object->classid == TypeRelationId ||
				(name != NULL && has_permanent_namesake(name));
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	return found;
}

/* Adds a schema to a path, unless the caller could plant a function in it. */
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

static void
call_with_fixed_settings(void *arg)
{
	SecretCall *call = arg;
	const NcKey *key = call->key;
	StringInfoData path;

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

	/* debug_print_plan, for one, would show the value as a constant. */
	set_config_option("client_min_messages", "error", PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	call->callback(call->arg);
}

static void
call_restricted(void *arg)
{
	nc_run_as(GetUserId(), call_with_fixed_settings, arg);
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

/* Returns the SQLSTATE that the callback fails with, or 0. */
static int
call_in_secret(NcKey *key, NcCallback callback, void *arg)
{
	bool was_in_secret = key->in_secret;
	ErrorData *volatile error = NULL;

	if (!key->plain && !was_in_secret && has_temporary_decoy())
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot compute the key of index %s in this session",
					nc_relation_name(key->index)),
			 errdetail(
				 "The session has a temporary type, or a temporary relation with the name of a permanent one."),
			 errhint("Drop the temporary object, or use another session.")));

	if (key->plain || was_in_secret)
		error = nc_try(callback, arg);
	else
	{
		key->in_secret = true;
		PG_TRY();
		{
			error = nc_try(call_restricted, &(SecretCall){key, callback, arg});
		}
		PG_FINALLY();
		{
			key->in_secret = false;
		}
		PG_END_TRY();
	}
	return error != NULL ? error->sqlerrcode : 0;
}

/*
 * Calls a function that runs a key on others' values.  Returns false if the key
 * rejects a value.  Any other failure, such as a missing right or function,
 * says nothing about the value, and is raised.  Not for a parallel query.
 */
bool
nc_key_try_in_secret(NcKey *key, NcCallback callback, void *arg)
{
	int sqlstate = call_in_secret(key, callback, arg);
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	if (sqlstate != 0 && category != ERRCODE_DATA_EXCEPTION &&
		category != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION &&
		category != ERRCODE_PLPGSQL_ERROR)
		report_failure(key, sqlstate);
	return sqlstate == 0;
}

/* The same for values that must have a key, such as a stored row's. */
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
