/*
 * temporary.c
 *		Finding out whether a session's temporary objects could affect a key.
 *
 * PostgreSQL searches pg_temp for relations and types whatever search_path
 * says, and by default searches it first.  So a session could make a key's
 * function use a temporary domain or view, whose code would see the names that
 * secrecy.c must hide.
 *
 * We cannot refuse every session whose temporary table has the name of a
 * permanent one, because staging tables often do.  So we refuse only if the
 * key's code may mention that table's name.
 */
#include "postgres.h"

#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "parser/scansup.h"
#include "utils/catcache.h"

#include "index/index.h"

/* The state of a search for a relation's name in the code that a key calls. */
typedef struct Search
{
	const char *relation;
	List *visited; /* of ObjectAddress */
} Search;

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
 * Returns an object's pg_depend tuples.  The index and its first column select
 * the direction: what the object depends on, or what depends on the object.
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

/*
 * Applies object_may_name() to each function, operator and type that has this
 * name, in any schema.
 */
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
 * True if a function's source text contains the relation's name, runs dynamic
 * SQL, or names an object for which object_may_name() is true.  The text can be
 * in any language, so we only split it into tokens, without skipping strings
 * and comments.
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

/* Applies object_may_name() to each object that the given one depends on. */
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
 * True if using an object could run code that looks up search->relation by
 * name.  We assume so for any view, and any table with row security.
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
 * True if one of a key's functions could resolve a name to a temporary object
 * of this session.
 *
 * Any temporary type counts, whatever its name now: the session could have
 * called the function and then renamed the type, and PL/pgSQL would go on using
 * it.  A temporary relation counts if it has the name of a permanent type or
 * relation, and the key's code may use that name.
 */
bool
nc_key_may_reach_temporary_object(const NcKey *key)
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

		/*
		 * source_may_name() cannot find a name like "a b", so assume it is
		 * used.
		 */
		if (name[token_length(name)] != '\0' || key_may_name(key, name))
			return true;
	}
	return false;
}
