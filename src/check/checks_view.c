/*
 * checks_view.c
 *		The view namecheck_checks.
 *
 * Reading it waits for no lock on a watched table, and loads no source.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(namecheck_checks_rows);

/* Does this source, if admitted, entitle the user to its namespace's counts? */
static bool
may_see(const NcDefinition *definition)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_MONITOR) ||
		   (has_privs_of_role(GetUserId(),
							  nc_relation_owner(definition->table)) &&
			nc_ownership_admits(&nc_settings_get(&definition->ns)->ownership,
								definition));
}

/* Zeros get a row too, so that a monitor sees the first check as a rise. */
static void
add_rows(ReturnSetInfo *result, const NameData *ns)
{
	NcNamespaceCounts counts;

	if (!nc_namespace_counts_read(ns, &counts))
		return;
	for (int i = 0; i < NC_NAMESPACE_COUNTERS; i++)
	{
		Datum values[] = {
			CStringGetTextDatum(NameStr(*ns)),
			CStringGetTextDatum(nc_reason_name(nc_outcomes[i].reason)),
			CStringGetTextDatum(nc_layer_name(nc_outcomes[i].layer)),
			Int64GetDatum((int64) counts.counters[i])};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

static int
compare_namespaces(const ListCell *first, const ListCell *second)
{
	const NcDefinition *a = lfirst(first);
	const NcDefinition *b = lfirst(second);

	return strcmp(NameStr(a->ns), NameStr(b->ns));
}

Datum
namecheck_checks_rows(PG_FUNCTION_ARGS)
{
	const char *last_shown = "";
	List *definitions;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	nc_pending_counts_flush();

	nc_cache_refresh();
	definitions = nc_definitions_in(NULL);
	list_sort(definitions, compare_namespaces);
	foreach(cell, definitions)
	{
		const NcDefinition *definition = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (strcmp(NameStr(definition->ns), last_shown) != 0 &&
			!nc_definition_is_our_own(definition) && may_see(definition))
		{
			add_rows((ReturnSetInfo *) fcinfo->resultinfo, &definition->ns);
			last_shown = NameStr(definition->ns);
		}
	}
	return (Datum) 0;
}
