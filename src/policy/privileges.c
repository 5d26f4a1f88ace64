/*
 * privileges.c
 *		Who may do what, and the arguments that name a namespace or a size.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "policy/privileges.h"
#include "type/bloom.h"

/* Zero-padded, so it can be a hash key. */
NameData
nc_namespace_name(const text *ns)
{
	NcName given = nc_name_of_text(ns);
	NameData name = {0};

	if (given.length == 0 || given.length >= NAMEDATALEN)
		ereport(ERROR,
				(errcode(given.length == 0 ? ERRCODE_INVALID_NAME :
											 ERRCODE_NAME_TOO_LONG),
				 errmsg("a namespace must have between 1 and %d bytes",
						NAMEDATALEN - 1),
				 errhint("Leave the argument out to use the namespace \"%s\".",
						 NC_DEFAULT_NAMESPACE)));
	memcpy(NameStr(name), given.bytes, given.length);
	return name;
}

/* A migration that does nothing because of a null would go unnoticed. */
void
nc_require_arguments(FunctionCallInfo fcinfo, int first, int last,
					 const char *names)
{
	for (int i = first; i <= last; i++)
	{
		if (PG_ARGISNULL(i))
			ereport(ERROR,
					(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					 errmsg("%s must not be null", names),
					 errhint("To get an argument's default, leave it out.")));
	}
}

/* A null gives 0. */
NcSizing
nc_sizing_arguments(FunctionCallInfo fcinfo, int rate_arg, int capacity_arg)
{
	NcSizing sizing = {0};

	if (!PG_ARGISNULL(rate_arg))
	{
		sizing.rate = PG_GETARG_FLOAT8(rate_arg);
		if (!nc_rate_is_valid(sizing.rate))
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("false_positive_rate %g is out of range", sizing.rate),
				 errhint("Give a fraction from %g to %g, such as 0.01 for 1%%.",
						 NC_MIN_RATE, NC_MAX_RATE)));
	}
	if (!PG_ARGISNULL(capacity_arg))
	{
		int64 capacity = PG_GETARG_INT64(capacity_arg);

		if (capacity < 1 || capacity > NC_MAX_CAPACITY)
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("capacity %lld is out of range", (long long) capacity),
				 errhint(
					 "Give the number of names to hold, from 1 to %lld, or leave it out to size the filter from the table.",
					 (long long) NC_MAX_CAPACITY)));
		sizing.capacity = capacity;
	}
	return sizing;
}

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

static bool
may_use_column(Oid table, AttrNumber column, AclMode mode)
{
	bool missing = false;

	if (pg_class_aclcheck_ext(table, GetUserId(), mode, &missing) ==
		ACLCHECK_OK)
		return true;

	/* With the column gone, there is no secret; all answers are "maybe". */
	if (!AttributeNumberIsValid(column))
		return missing || pg_attribute_aclcheck_all(table, GetUserId(), mode,
													ACLMASK_ANY) == ACLCHECK_OK;
	return pg_attribute_aclcheck_ext(table, column, GetUserId(), mode,
									 &missing) == ACLCHECK_OK ||
		   missing;
}

/* With the name alone, it could not tell which scope a name is taken in. */
static bool
may_select_key(const NcSource *source)
{
	Oid table = source->definition.table;
	const NcKey *key = source->key;

	for (int i = NC_NAME_INPUT + 1; key != NULL && i < key->nasked; i++)
	{
		if (!may_use_column(table, key->inputs[i].attnum, ACL_SELECT))
			return false;
	}
	return may_use_column(table, source->column.attnum, ACL_SELECT);
}

/* A role may check names if it could learn the answer anyway. */
void
nc_require_may_check(const NcSource *source)
{
	Oid table = source->definition.table;
	Oid schema = get_rel_namespace(table);

	/* If the table has just gone, so has the source. */
	if (!OidIsValid(schema))
		return;

	if (object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE) ==
			ACLCHECK_OK &&
		(may_use_column(table, source->column.attnum,
						ACL_INSERT | ACL_UPDATE) ||
		 (may_select_key(source) &&
		  check_enable_rls(table, InvalidOid, true) != RLS_ENABLED)))
		return;

	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg("permission denied to check names in namespace \"%s\"",
				NameStr(source->definition.ns)),
		 errhint(
			 "The role needs INSERT or UPDATE on column \"%s\" of table %s, or SELECT with no row security in force.",
			 NameStr(source->definition.column), nc_relation_name(table))));
}

/*
 * Rules and reservations are for whoever owns all the namespace's tables.  A
 * migration or a restore may come to them before there is any, and then it must
 * be one that could have installed the extension or put objects beside it.
 */
void
nc_require_may_configure(const char *ns)
{
	bool has_source = false;
	ListCell *cell;

	nc_cache_refresh();
	foreach(cell, nc_source_definitions())
	{
		NcDefinition *definition = lfirst(cell);

		if (strcmp(NameStr(definition->ns), ns) == 0)
		{
			nc_require_owner(definition->table);
			has_source = true;
		}
	}

	if (!has_source &&
		object_aclcheck(DatabaseRelationId, MyDatabaseId, GetUserId(),
						ACL_CREATE) != ACLCHECK_OK &&
		object_aclcheck(NamespaceRelationId,
						get_func_namespace(nc_trigger_function()), GetUserId(),
						ACL_CREATE) != ACLCHECK_OK)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to configure namespace \"%s\"", ns),
			 errhint("First call namecheck_watch() on a table that you own.")));
}

NcErrorText
nc_explain_empty_namespace(const char *ns)
{
	return (NcErrorText){
		ERRCODE_UNDEFINED_OBJECT,
		psprintf("no column is watched in namespace \"%s\"", ns),
		"Call namecheck_watch() on the column that holds the names."};
}

/* The namespace's sources.  There must be some, and all the caller's. */
List *
nc_owned_sources(const char *ns)
{
	List *sources;
	ListCell *cell;

	nc_cache_refresh();
	sources = nc_sources_in(ns);
	if (sources == NIL)
		nc_raise(nc_explain_empty_namespace(ns));
	foreach(cell, sources)
		nc_require_owner(((NcSource *) lfirst(cell))->definition.table);
	return sources;
}
