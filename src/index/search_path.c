/*
 * search_path.c
 *		Finding the functions whose result can depend on search_path.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"

#include "index/index.h"

/* The state of nc_path_dependent_function(). */
typedef struct PathSearch
{
	List *visited; /* the OIDs of functions, since a body can be recursive */
	Oid found;
} PathSearch;

static bool has_path_dependency(Node *node, PathSearch *search);

/* True if a function has a SET clause for search_path. */
bool
nc_function_sets_path(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	Datum config =
		nc_catalog_value(ProcedureRelationId, tuple, Anum_pg_proc_proconfig);
	Datum *settings;
	int count = 0;

	if (config != 0)
		deconstruct_array(DatumGetArrayTypeP(config), TEXTOID, -1, false,
						  TYPALIGN_INT, &settings, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		if (pg_strncasecmp(TextDatumGetCString(settings[i]),
						   "search_path=", strlen("search_path=")) == 0)
			return true;
	}
	return false;
}

/*
 * For check_functions_in_node(): true if a function, its default arguments or
 * its SQL-standard body may look up a name when it is called.
 */
static bool
depends_on_path(Oid function, void *context)
{
	PathSearch *search = context;
	HeapTuple tuple;
	Form_pg_proc form;
	Node *body;

	if (function < FirstNormalObjectId ||
		list_member_oid(search->visited, function))
		return false;
	search->visited = lappend_oid(search->visited, function);

	tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		return false;
	if (has_path_dependency(nc_catalog_tree(ProcedureRelationId, tuple,
											Anum_pg_proc_proargdefaults),
							search))
		return true;

	/*
	 * C and internal functions do not depend on the path.  But an aggregate's
	 * language is "internal" whatever its transition functions are written in.
	 */
	form = (Form_pg_proc) GETSTRUCT(tuple);
	if (nc_function_sets_path(function) ||
		(form->prokind != PROKIND_AGGREGATE &&
		 (form->prolang == INTERNALlanguageId || form->prolang == ClanguageId)))
		return false;

	body = nc_catalog_tree(ProcedureRelationId, tuple, Anum_pg_proc_prosqlbody);
	if (body != NULL)
		return has_path_dependency(body, search);
	search->found = function;
	return true;
}

/* Walker: finds a call for which depends_on_path() is true. */
static bool
has_path_dependency(Node *node, PathSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_path_dependency, search,
								 0);
	return check_functions_in_node(node, depends_on_path, search) ||
		   expression_tree_walker(node, has_path_dependency, search);
}

/*
 * Returns a function through which an expression's result could depend on
 * search_path, or InvalidOid if it has none.
 */
Oid
nc_path_dependent_function(Node *expression)
{
	PathSearch search = {NIL, InvalidOid};

	has_path_dependency(expression, &search);
	return search.found;
}
