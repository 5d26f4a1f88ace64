/*
 * rebuild.c
 *		namecheck_rebuild() and namecheck_verify().
 */
#include "postgres.h"

#include "build/build.h"

PG_FUNCTION_INFO_V1(namecheck_rebuild);
PG_FUNCTION_INFO_V1(namecheck_verify);

/* Finds a namespace, whose tables must be the caller's. */
NcNamespace *
nc_namespace_to_maintain(const text *given)
{
	NameData name = nc_namespace_name(given);
	NcNamespace *ns = nc_namespace_latest(&name);
	ListCell *cell;

	if (ns->sources == NIL)
		nc_raise(nc_explain_empty_namespace(ns));
	foreach(cell, ns->sources)
		nc_require_owner(((NcSource *) lfirst(cell))->definition.table);
	return ns;
}

static NcNamespace *
namespace_argument(FunctionCallInfo fcinfo)
{
	nc_require_arguments(fcinfo, 0, 0, "namespace");
	return nc_namespace_to_maintain(PG_GETARG_TEXT_PP(0));
}

/*
 * Returns the definitions of a namespace's sources.  They are copies, which
 * outlast the cache's entries, except for the lists and strings that they point
 * to.
 */
List *
nc_copy_definitions(const NcNamespace *ns)
{
	List *definitions = NIL;
	ListCell *cell;

	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcDefinition *definition = palloc(sizeof(NcDefinition));

		*definition = ((NcSource *) lfirst(cell))->definition;
		definitions = lappend(definitions, definition);
	}
	return definitions;
}

static void
warn_if_too_small(Oid trigger)
{
	NcSlotRef ref = {{MyDatabaseId, trigger}};
	NcSlotCopy slot;

	nc_slot_fetch(&ref, &slot);
	if (slot.live.missing_bytes > 0)
		nc_warn(nc_explain_small_filter(&slot), NULL);
}

/* Builds each of these sources, and returns the number of names read. */
int64
nc_rebuild_sources(List *definitions, NcSizing requested)
{
	uint64 names = 0;
	ListCell *cell;

	foreach(cell, definitions)
	{
		NcDefinition *definition = lfirst(cell);
		uint64 found = nc_build_manually(definition->trigger, requested);

		names += definition->of_skeletons ? 0 : found;
		warn_if_too_small(definition->trigger);
	}
	return (int64) names;
}

Datum
namecheck_rebuild(PG_FUNCTION_ARGS)
{
	NcNamespace *ns = namespace_argument(fcinfo);
	NcSizing requested = nc_sizing_arguments(fcinfo, 1, 2);
	NameData name = ns->name;
	int64 names;

	if (ns->is_sharded)
		nc_cluster->maintain(ns, &requested, &names);
	else
		names = nc_rebuild_sources(nc_copy_definitions(ns), requested);
	nc_rekey_holds(&name);
	PG_RETURN_INT64(names);
}

Datum
namecheck_verify(PG_FUNCTION_ARGS)
{
	NcNamespace *ns = namespace_argument(fcinfo);
	int64 missing = 0;
	bool complete = true;
	ListCell *cell;

	if (ns->is_sharded)
		complete = nc_cluster->maintain(ns, NULL, &missing);

	foreach(cell, ns->is_sharded ? NIL : nc_copy_definitions(ns))
	{
		NcDefinition *definition = lfirst(cell);

		if (nc_verify(definition->trigger, &missing))
			continue;
		complete = false;
		ereport(
			WARNING,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "the filter for column \"%s\" of table %s is not ready, so it was not verified",
				 NameStr(definition->column),
				 nc_relation_name(definition->table)),
			 errdetail("Until it is ready it calls no name free."),
			 errhint("See the view namecheck_status.")));
	}

	/* Zero must mean that every filter was verified. */
	if (!complete && missing == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(missing);
}
