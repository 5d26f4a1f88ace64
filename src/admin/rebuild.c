/*
 * rebuild.c
 *		namecheck_rebuild() and namecheck_verify().
 */
#include "postgres.h"

#include "admin/arguments.h"
#include "admin/status.h"
#include "build/manual.h"
#include "build/verify.h"
#include "policy/privileges.h"

PG_FUNCTION_INFO_V1(namecheck_rebuild);
PG_FUNCTION_INFO_V1(namecheck_verify);

/*
 * Returns the definitions of the sources in the first argument's namespace.
 * There must be some, and all the caller's.  They are copies, which outlast the
 * cache's entries, except for the lists and strings that they point to.
 */
static List *
namespace_argument(FunctionCallInfo fcinfo)
{
	List *definitions = NIL;
	NcNamespace *ns;
	NameData name;
	ListCell *cell;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	name = nc_namespace_name(PG_GETARG_TEXT_PP(0));
	nc_cache_refresh();
	ns = nc_namespace_get(&name);
	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcDefinition *definition = palloc(sizeof(NcDefinition));

		*definition = ((NcSource *) lfirst(cell))->definition;
		nc_require_owner(definition->table);
		definitions = lappend(definitions, definition);
	}
	if (definitions == NIL)
		nc_raise(nc_explain_empty_namespace(NameStr(name)));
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

Datum
namecheck_rebuild(PG_FUNCTION_ARGS)
{
	List *definitions = namespace_argument(fcinfo);
	NcSizing requested = nc_sizing_arguments(fcinfo, 1, 2);
	uint64 names = 0;
	ListCell *cell;

	foreach(cell, definitions)
	{
		NcDefinition *definition = lfirst(cell);
		uint64 found = nc_build_manually(definition->trigger, requested);

		names += definition->of_skeletons ? 0 : found;
		warn_if_too_small(definition->trigger);
	}
	PG_RETURN_INT64((int64) names);
}

Datum
namecheck_verify(PG_FUNCTION_ARGS)
{
	List *definitions = namespace_argument(fcinfo);
	int64 missing = 0;
	ListCell *cell;

	foreach(cell, definitions)
	{
		NcDefinition *definition = lfirst(cell);

		if (!nc_verify(definition->trigger, &missing))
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
	PG_RETURN_INT64(missing);
}
