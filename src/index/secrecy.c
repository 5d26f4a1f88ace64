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

#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "parser/scansup.h"
#include "plpgsql.h"
#include "tcop/tcopprot.h"
#include "utils/catcache.h"

#include "index/index.h"

typedef struct SecretCall
{
	NcKey *key;
	NcCallback callback;
	void *arg;
} SecretCall;

/* The search for a relation's name in the code that a key can call. */
typedef struct Search
{
	const char *relation;
	List *visited; /* of ObjectAddress */
} Search;

/*
 * Set when check_variables() refuses a function, whose caller may catch that.
 */
static bool met_callers_type;

static bool object_may_name(Search *search, Oid catalog, Oid oid);

/* Returns the OIDs of the permanent types of this name, row types included. */
static List *
permanent_types_named(const char *name)
{
	List *types = NIL;
	ScanKeyData key;
	ListCell *cell;

	ScanKeyInit(&key, Anum_pg_type_typname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(name));
	foreach(cell, nc_catalog_search(NULL, TypeRelationId, TypeNameNspIndexId, 1,
									&key))
	{
		Form_pg_type type = (Form_pg_type) GETSTRUCT((HeapTuple) lfirst(cell));

		if (!isAnyTempNamespace(type->typnamespace))
			types = lappend_oid(types, type->oid);
	}
	return types;
}

/*
 * Returns the pg_depend rows of an object: those of what it depends on, or of
 * what depends on it, according to the index and its first column.
 */
static List *
dependencies(Oid index, AttrNumber class_column, Oid catalog, Oid oid)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], class_column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(catalog));
	ScanKeyInit(&keys[1], (AttrNumber) (class_column + 1),
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(oid));
	return nc_catalog_search(NULL, DependRelationId, index, 2, keys);
}

/* Searches the functions, operators and types of a name, in every schema. */
static bool
namesakes_may_name(Search *search, const char *name)
{
	CatCList *functions =
		SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	CatCList *operators =
		SearchSysCacheList1(OPERNAMENSP, CStringGetDatum(name));
	bool found = false;
	ListCell *cell;

	for (int i = 0; !found && i < functions->n_members; i++)
		found = object_may_name(
			search, ProcedureRelationId,
			((Form_pg_proc) GETSTRUCT(&functions->members[i]->tuple))->oid);
	for (int i = 0; !found && i < operators->n_members; i++)
		found = object_may_name(
			search, OperatorRelationId,
			((Form_pg_operator) GETSTRUCT(&operators->members[i]->tuple))->oid);
	ReleaseSysCacheList(functions);
	ReleaseSysCacheList(operators);

	foreach(cell, permanent_types_named(name))
		found =
			found || object_may_name(search, TypeRelationId, lfirst_oid(cell));
	return found;
}

/* Returns the length of the identifier or operator that text starts with. */
static int
token_length(const char *text)
{
	int length = 0;

	while (isalnum((unsigned char) text[length]) || text[length] == '_' ||
		   IS_HIGHBIT_SET(text[length]))
		length++;
	return length > 0 ? length : (int) strspn(text, "+-*/<>=~!@#%^&|`?");
}

/*
 * True if a function's source text has the relation's name, runs dynamic SQL,
 * or mentions an object that may.  The text can be in any language, so it is
 * only split into tokens, and those in strings and comments count too.
 */
static bool
source_may_name(Search *search, const char *source)
{
	while (*source != '\0')
	{
		int length = token_length(source);
		char *quoted =
			pnstrdup(source, pg_mbcliplen(source, length, NAMEDATALEN - 1));
		char *folded = downcase_truncate_identifier(source, length, false);

		CHECK_FOR_INTERRUPTS();
		if (length > 0 && (pg_strcasecmp(quoted, search->relation) == 0 ||
						   strcmp(folded, "execute") == 0 ||
						   namesakes_may_name(search, folded) ||
						   (strcmp(quoted, folded) != 0 &&
							namesakes_may_name(search, quoted))))
			return true;
		source += Max(length, 1);
	}
	return false;
}

/* Searches the objects that pg_depend says an object uses. */
static bool
dependencies_may_name(Search *search, Oid catalog, Oid oid)
{
	ListCell *cell;

	foreach(cell, dependencies(DependDependerIndexId, Anum_pg_depend_classid,
							   catalog, oid))
	{
		Form_pg_depend depend =
			(Form_pg_depend) GETSTRUCT((HeapTuple) lfirst(cell));

		if (depend->deptype == DEPENDENCY_NORMAL &&
			object_may_name(search, depend->refclassid, depend->refobjid))
			return true;
	}
	return false;
}

/*
 * True if using an object could run code that looks up the relation by name.  A
 * view or a table with row security is assumed to.
 */
static bool
object_may_name(Search *search, Oid catalog, Oid oid)
{
	ListCell *cell;

	check_stack_depth();
	if (oid < FirstNormalObjectId)
		return false;
	foreach(cell, search->visited)
	{
		ObjectAddress *visited = lfirst(cell);

		if (visited->classId == catalog && visited->objectId == oid)
			return false;
	}
	search->visited = lappend(search->visited, palloc(sizeof(ObjectAddress)));
	*(ObjectAddress *) llast(search->visited) = (ObjectAddress){catalog, oid};

	if (catalog == RelationRelationId)
	{
		Form_pg_class relation = nc_class_row(oid);

		return relation != NULL &&
			   (relation->relhasrules || relation->relrowsecurity);
	}
	if (catalog == TypeRelationId)
	{
		foreach(cell,
				nc_catalog_rows(ConstraintRelationId, ConstraintTypidIndexId,
								Anum_pg_constraint_contypid, oid))
		{
			if (dependencies_may_name(
					search, ConstraintRelationId,
					((Form_pg_constraint) GETSTRUCT((HeapTuple) lfirst(cell)))
						->oid))
				return true;
		}
		if (object_may_name(search, RelationRelationId, get_typ_typrelid(oid)))
			return true;
	}
	if (catalog == ProcedureRelationId)
	{
		HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(oid));
		bool isnull;

		if (HeapTupleIsValid(tuple) &&
			source_may_name(search,
							TextDatumGetCString(SysCacheGetAttr(
								PROCOID, tuple, Anum_pg_proc_prosrc, &isnull))))
			return true;
	}
	return dependencies_may_name(search, catalog, oid);
}

/* True if a key's index, or a generated column, may look up the relation. */
static bool
key_may_name(const NcKey *key, const char *relation)
{
	Search search = {relation};
	ListCell *cell;

	foreach(cell, nc_catalog_rows(AttrDefaultRelationId, AttrDefaultIndexId,
								  Anum_pg_attrdef_adrelid, key->table))
	{
		Form_pg_attrdef column =
			(Form_pg_attrdef) GETSTRUCT((HeapTuple) lfirst(cell));

		if (get_attgenerated(key->table, column->adnum) &&
			dependencies_may_name(&search, AttrDefaultRelationId, column->oid))
			return true;
	}
	return dependencies_may_name(&search, RelationRelationId, key->index);
}

/*
 * True if a key's function could resolve a name to one of the session's
 * temporary objects, which no search_path prevents.
 *
 * Any temporary type counts, since PL/pgSQL keeps a variable's type when that
 * is renamed.  A relation counts if it has the name of a permanent type or
 * relation, and the key's code may use that name.
 */
static bool
may_reach_temporary_object(const NcKey *key)
{
	Oid schema;
	Oid toast_schema;
	ListCell *cell;

	GetTempNamespaceState(&schema, &toast_schema);
	if (!OidIsValid(schema))
		return false;

	foreach(cell,
			dependencies(DependReferenceIndexId, Anum_pg_depend_refclassid,
						 NamespaceRelationId, schema))
	{
		Form_pg_depend object =
			(Form_pg_depend) GETSTRUCT((HeapTuple) lfirst(cell));
		const char *name = object->classid == RelationRelationId ?
							   get_rel_name(object->objid) :
							   NULL;

		if (object->classid == TypeRelationId)
			return true;
		if (name == NULL || permanent_types_named(name) == NIL)
			continue;

		/* A name of several tokens would not be found in the source text. */
		if (name[token_length(name)] != '\0' || key_may_name(key, name))
			return true;
	}
	return false;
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

/* Calls the callback with a safe search_path. */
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

/* True if the session can act as the owner of a type, but not of a function. */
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
 * PL/pgSQL hook: refuses to run a function that has a variable of the caller's
 * type, whose constraints and casts would get the value.  A function keeps the
 * types that it found at its first call in the session, under the search_path
 * of that call, unless it sets its own.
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
 * Calls the callback in a subtransaction.  Returns its error's SQLSTATE, or 0.
 */
static int
call_in_secret(NcKey *key, NcCallback callback, void *arg)
{
	bool was_in_secret = key->in_secret;
	ErrorData *volatile error = NULL;

	if (!key->plain && !was_in_secret && may_reach_temporary_object(key))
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
 * Calls a function that runs a key on the caller's own name, for an index that
 * the caller's row need not be in.  Returns false if the key rejects the name.
 * The caller could cause a rejection, so one counts only if it recurs in
 * secret.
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
