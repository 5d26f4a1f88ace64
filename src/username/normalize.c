/*
 * normalize.c
 *		Tidying what a person typed.
 *
 * It may change how a name is spelled, but never which characters were meant:
 * a character that the rules keep out must not slip in by being tidied.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "policy/namespace.h"
#include "text/case.h"
#include "username/normalize.h"

PG_FUNCTION_INFO_V1(username_normalize);

static bool
is_allowed_in_some_case(const NcRules *rules, NcName name)
{
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		if (nc_rules_classify(rules, character.code) == NC_FOREIGN &&
			nc_rules_allowed_case(rules, character.code) == 0)
			return false;
	}
	return true;
}

/*
 * NFC turns the Kelvin sign into "K".  That is another matter than joining "u"
 * and a combining diaeresis, neither of which changes on its own.
 */
static bool
composing_would_launder(const NcRules *rules, NcName name)
{
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		NcName composed;

		if (character.code < HIGHBIT ||
			nc_rules_classify(rules, character.code) != NC_FOREIGN)
			continue;
		composed = nc_compose(character.text);
		if (!nc_name_equal(composed, character.text) &&
			is_allowed_in_some_case(rules, composed))
			return true;
	}
	return false;
}

/*
 * Picks what is not lowered: a capital that is allowed, and a sign such as
 * Kelvin's, which is another form of a capital and would lower to its letter.
 */
static bool
keeps_its_case(pg_wchar code, const void *rules)
{
	NcCodes form = {0};
	bool is_other_form;

	if (nc_rules_classify(rules, code) != NC_FOREIGN)
		return true;
	if (code < HIGHBIT || nc_code_lower_twin(code) != code)
		return false;

	nc_codes_append(&form, &code, 1);
	nc_codes_map(&form, nc_code_nfkd);
	nc_codes_to_nfc(&form);
	is_other_form = form.length != 1 || form.codes[0] != code;
	nc_codes_free(&form);
	return is_other_form;
}

/* What is too long to be anybody's name is only trimmed, or not even that. */
NcName
nc_normalize(const NcRules *rules, NcName typed)
{
	NcName name = typed.length <= NC_MAX_NAME_BYTES ? nc_trim(typed) : typed;
	bool compose;

	if (name.length > NC_MAX_NFC_BYTES)
		return name;
	compose = rules == NULL || !composing_would_launder(rules, name);
	if (compose)
		name = nc_compose(name);
	if (rules == NULL || rules->has_capitals)
		return name;

	/* Some accents compose with the small letter alone. */
	name = nc_lower_except(name, keeps_its_case, rules);
	return compose ? nc_compose(name) : name;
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
