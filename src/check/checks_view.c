/*
 * checks_view.c
 *		The view namecheck_checks.
 *
 * Reading the view waits for no lock on a watched table, and loads no source.
 * watch/counters.c keeps the counts.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(namecheck_checks_rows);

/*
 * True if the user may see the counts of a source's namespace: as a member of
 * pg_monitor, or as the owner of a table that the namespace has admitted.
 */
static bool
may_see(const NcDefinition *definition)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_MONITOR) ||
		   (has_privs_of_role(GetUserId(),
							  nc_relation_owner(definition->table)) &&
			nc_ownership_admits(&nc_settings_get(&definition->ns)->ownership,
								definition));
}

static int
compare_namespaces(const ListCell *first, const ListCell *second)
{
	const NcDefinition *a = lfirst(first);
	const NcDefinition *b = lfirst(second);

	return strcmp(NameStr(a->ns), NameStr(b->ns));
}

/* Returns the counts of each namespace that the user may see, in name order. */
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
			nc_outcomes_report((ReturnSetInfo *) fcinfo->resultinfo,
							   &definition->ns);
			last_shown = NameStr(definition->ns);
		}
	}
	return (Datum) 0;
}
