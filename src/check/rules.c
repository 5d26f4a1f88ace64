/*
 * rules.c
 *		The SQL functions that need no watched table: namecheck_rules(), which
 *		gives a browser the rules, username_normalize(), and the keys for
 *		look-alikes.
 */
#include "postgres.h"

#include "check/check.h"

#define FORMAT_VERSION 1

PG_FUNCTION_INFO_V1(namecheck_rules);
PG_FUNCTION_INFO_V1(username_normalize);
PG_FUNCTION_INFO_V1(username_skeleton);
PG_FUNCTION_INFO_V1(username_lookalike_key);

/* True if every source folds case, so that a client may accept capitals. */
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

static char *
ranges_json(const NcRules *rules)
{
	NcBuffer *json = nc_json_begin("[]");

	for (int i = 0; i < rules->nranges; i++)
		nc_json_add(
			json, NULL,
			psprintf("[%u,%u]", rules->ranges[i].first, rules->ranges[i].last));
	return json->bytes;
}

static char *
languages_json(const NcLanguages *languages)
{
	NcBuffer *json = nc_json_begin("[]");

	for (int i = 0; i < languages->count; i++)
		nc_json_add_string(json, NULL, languages->items[i]->code);
	if (languages->any)
		nc_json_add_string(json, NULL, nc_any_language.code);
	return json->bytes;
}

static char *
messages_json(const NcRules *rules, int max_length, const char *language)
{
	const NcVerdict verdicts[] = {
		{NC_TOO_SHORT, .limit = rules->min_length},
		{NC_TOO_LONG, .limit = max_length},
		{NC_BAD_CHARACTER, .rules = rules},
		{NC_BAD_SEPARATOR, .separators = rules->separators},
	};
	const NcVerdict invisible = {NC_BAD_CHARACTER, .character.code = NC_ZWJ,
								 .rules = rules};
	const NcVerdict space = {NC_BAD_CHARACTER, .character = {{" ", 1}, ' '},
							 .rules = rules};
	NcBuffer *json = nc_json_begin("{}");

	for (int i = 0; i < (int) lengthof(verdicts); i++)
		nc_json_add_string(json, nc_reason_name(verdicts[i].reason),
						   nc_verdict_message(&verdicts[i], language));
	nc_json_add_string(json, "invisible_character",
					   nc_verdict_message(&invisible, language));
	nc_json_add_string(json, "space", nc_verdict_message(&space, language));
	return json->bytes;
}

/* Returns a namespace's rules as JSON.  The namespace must have rules. */
char *
nc_rules_json(NcNamespace *ns, const char *language)
{
	const NcRules *rules = ns->settings->rules;
	int max_length = nc_namespace_max_length(ns);
	NcBuffer *json = nc_json_begin("{}");

	nc_json_add_int(json, "version", FORMAT_VERSION);
	nc_json_add_int(json, "min_length", rules->min_length);
	nc_json_add_int(json, "max_length", max_length);
	nc_json_add_bool(json, "ignore_case", ignores_case(ns));
	nc_json_add_bool(json, "lowercase", !rules->has_capitals);
	nc_json_add_string(json, "alphabet", rules->alphabet);
	nc_json_add_string(json, "separators", rules->separators);
	nc_json_add(json, "ranges", ranges_json(rules));
	nc_json_add(json, "languages", languages_json(&rules->languages));
	nc_json_add_bool(json, "mixed_scripts", rules->mixed_scripts);
	nc_json_add(json, "messages", messages_json(rules, max_length, language));
	return json->bytes;
}

Datum
namecheck_rules(PG_FUNCTION_ARGS)
{
	NameData name = nc_namespace_name(PG_GETARG_TEXT_PP(0));

	nc_cache_refresh();
	if (nc_namespace_require_rules(&name) == NULL)
		PG_RETURN_NULL();
	return nc_jsonb_datum(
		nc_rules_json(nc_namespace_get(&name), nc_language_setting));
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

Datum
username_lookalike_key(PG_FUNCTION_ARGS)
{
	NcKeyBuffer buffer;
	NcName key =
		nc_lookalike_key(nc_name_of_text(PG_GETARG_TEXT_PP(0)), &buffer);

	PG_RETURN_TEXT_P(cstring_to_text_with_len(key.bytes, key.length));
}
