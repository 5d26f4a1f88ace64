/*
 * commands.c
 *		Spelling out calls of our functions, for messages that give a cure.
 */
#include "postgres.h"

#include "common/shortest_dec.h"

#include "catalog/catalog.h"

static bool
in_default_namespace(const NcDefinition *definition)
{
	return strcmp(NameStr(definition->ns), NC_DEFAULT_NAMESPACE) == 0;
}

/* Writes a function's name, qualified if the session would not find it. */
static void
start_call(StringInfo call, const char *function)
{
	Oid own = nc_trigger_function();

	initStringInfo(call);
	if (OidIsValid(own) && !FunctionIsVisible(own))
		appendStringInfo(
			call, "%s.",
			quote_identifier(get_namespace_name(get_func_namespace(own))));
	appendStringInfo(call, "%s(", function);
}

static void
start_source_call(StringInfo call, const char *function,
				  const NcDefinition *definition)
{
	start_call(call, function);
	appendStringInfo(call, "%s, %s",
					 quote_literal_cstr(nc_relation_name(definition->table)),
					 quote_literal_cstr(NameStr(definition->column)));
	if (!in_default_namespace(definition))
		appendStringInfo(call, ", %s",
						 quote_literal_cstr(NameStr(definition->ns)));
}

char *
nc_watch_call(const NcDefinition *definition)
{
	StringInfoData call;

	start_source_call(&call, "namecheck_watch", definition);
	if (NameStr(definition->index)[0] != '\0')
		appendStringInfo(
			&call, ", index_name => %s",
			quote_literal_cstr(quote_qualified_identifier(
				get_namespace_name(get_rel_namespace(definition->table)),
				NameStr(definition->index))));
	if (definition->fold != NC_FOLD_NONE)
		appendStringInfo(&call, ", fold => '%s'",
						 nc_fold_name(definition->fold));
	if (definition->sizing.rate != NC_DEFAULT_RATE)
		appendStringInfo(&call, ", false_positive_rate => %s",
						 double_to_shortest_decimal(definition->sizing.rate));
	if (definition->sizing.capacity != 0)
		appendStringInfo(&call, ", capacity => " UINT64_FORMAT,
						 definition->sizing.capacity);
	if (definition->counting)
		appendStringInfoString(&call, ", counting => true");
	return psprintf("%s)", call.data);
}

char *
nc_unwatch_call(const NcDefinition *definition)
{
	StringInfoData call;

	start_source_call(&call, "namecheck_unwatch", definition);
	return psprintf("%s)", call.data);
}

char *
nc_rebuild_call(const NcDefinition *definition)
{
	StringInfoData call;

	start_call(&call, "namecheck_rebuild");
	if (!in_default_namespace(definition))
		appendStringInfoString(&call,
							   quote_literal_cstr(NameStr(definition->ns)));
	return psprintf("%s)", call.data);
}
