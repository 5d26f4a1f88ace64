/*
 * rules.c
 *		The SQL functions that need no watched table: namecheck_rules(), which
 *		gives a browser the rules, username_normalize() and username_skeleton().
 */
#include "postgres.h"

#include "utils/json.h"

#include "check/check.h"

#define FORMAT_VERSION 1

PG_FUNCTION_INFO_V1(namecheck_rules);
PG_FUNCTION_INFO_V1(username_normalize);
PG_FUNCTION_INFO_V1(username_skeleton);

/* True if every table folds case, since a name must suit them all. */
static bool
ignores_case(NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		if (((NcSource *) lfirst(cell))->definition.fold == NC_FOLD_NONE)
			return false;
	}
	return ns->sources != NIL;
}

static void
append_ranges(StringInfo json, const NcRules *rules)
{
	appendStringInfoString(json, ", \"ranges\": [");
	for (int i = 0; i < rules->nranges; i++)
		appendStringInfo(json, "%s[%u, %u]", i > 0 ? ", " : "",
						 rules->ranges[i].first, rules->ranges[i].last);
	appendStringInfoChar(json, ']');
}

static void
append_messages(StringInfo json, const NcRules *rules, int max_length)
{
	const NcVerdict verdicts[] = {
		{NC_TOO_SHORT, .limit = rules->min_length},
		{NC_TOO_LONG, .limit = max_length},
		{NC_BAD_CHARACTER, .allowed = rules->allowed},
		{NC_BAD_SEPARATOR, .separators = rules->separators},
	};

	appendStringInfoString(json, ", \"messages\": {");
	for (int i = 0; i < (int) lengthof(verdicts); i++)
	{
		appendStringInfo(json, "%s\"%s\": ", i > 0 ? ", " : "",
						 nc_reason_name(verdicts[i].reason));
		escape_json(json, nc_verdict_message(&verdicts[i]));
	}
	appendStringInfoString(json, ", \"invisible_character\": ");
	escape_json(json, nc_invisible_message("{character}", rules->allowed));
	appendStringInfoChar(json, '}');
}

/* Returns a namespace's rules as JSON.  The namespace must have rules. */
char *
nc_rules_json(NcNamespace *ns)
{
	const NcRules *rules = ns->settings->rules;
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfo(
		&json,
		"{\"version\": %d, \"min_length\": %d, \"max_length\": %d, \"ignore_case\": %s, \"lowercase\": %s",
		FORMAT_VERSION, rules->min_length, nc_namespace_max_length(ns),
		ignores_case(ns) ? "true" : "false",
		rules->has_capitals ? "false" : "true");
	appendStringInfoString(&json, ", \"alphabet\": ");
	escape_json(&json, rules->alphabet);
	appendStringInfoString(&json, ", \"separators\": ");
	escape_json(&json, rules->separators);
	append_ranges(&json, rules);
	append_messages(&json, rules, nc_namespace_max_length(ns));
	appendStringInfoChar(&json, '}');
	return json.data;
}

Datum
namecheck_rules(PG_FUNCTION_ARGS)
{
	NameData name = nc_namespace_name(PG_GETARG_TEXT_PP(0));

	nc_cache_refresh();
	if (nc_namespace_require_rules(&name) == NULL)
		PG_RETURN_NULL();
	return DirectFunctionCall1(
		jsonb_in, CStringGetDatum(nc_rules_json(nc_namespace_get(&name))));
}

Datum
username_normalize(PG_FUNCTION_ARGS)
{
	NameData ns = nc_namespace_name(PG_GETARG_TEXT_PP(1));
	NcName name = nc_name_of_text(PG_GETARG_TEXT_PP(0));

	nc_cache_refresh();
	name = nc_normalize(nc_namespace_require_rules(&ns), name);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(name.bytes, name.length));
}

Datum
username_skeleton(PG_FUNCTION_ARGS)
{
	NcName skeleton = nc_skeleton(nc_name_of_text(PG_GETARG_TEXT_PP(0)),
								  nc_name_of_text(PG_GETARG_TEXT_PP(1)));

	PG_RETURN_TEXT_P(cstring_to_text_with_len(skeleton.bytes, skeleton.length));
}
