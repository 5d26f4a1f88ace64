/*
 * characters.c
 *		Tables that say what each ASCII character of a name becomes.
 *
 * They let a client compute a key without knowing of collations or Unicode.  We
 * run the real key on each character.  That stands for whole names only under
 * the functions that are listed here, which never look at an ASCII character's
 * neighbours.
 */
#include "postgres.h"

#include "utils/formatting.h"
#include "utils/json.h"

#include "mirror/mirror.h"

/* Says what a character becomes.  Returns false if we cannot vouch for it. */
typedef bool (*Translate)(void *arg, char character, NcName *result);

/* The argument of translate_by_key(). */
typedef struct KeyAndRules
{
	NcSource *source;
	const NcRules *rules;
} KeyAndRules;

static char *
make_table(Translate translate, void *arg)
{
	StringInfoData json;

	/* No name has a zero byte. */
	initStringInfo(&json);
	appendStringInfoString(&json, "[null");
	for (int code = 1; code < HIGHBIT; code++)
	{
		NcName result;

		appendStringInfoChar(&json, ',');
		if (translate(arg, (char) code, &result) && nc_is_ascii(result))
			escape_json(&json, pnstrdup(result.bytes, result.length));
		else
			appendStringInfoString(&json, "null");
	}
	appendStringInfoChar(&json, ']');
	return json.data;
}

/* Is an expression the name, under lower(), upper() and skeletons alone? */
static bool
is_made_of_listed_calls(Expr *expression)
{
	for (;;)
	{
		const FuncExpr *call = (FuncExpr *) expression;

		if (IsA(expression, RelabelType))
			expression = ((RelabelType *) expression)->arg;
		else if (IsA(expression, CollateExpr))
			expression = ((CollateExpr *) expression)->arg;
		else if (IsA(expression, FuncExpr) &&
				 (call->funcid == F_LOWER_TEXT ||
				  call->funcid == F_UPPER_TEXT ||
				  call->funcid == nc_own_function(NC_SKELETON_FUNCTION)) &&
				 (list_length(call->args) == 1 ||
				  IsA(lsecond(call->args), Const)))
			expression = linitial(call->args);
		else
			return IsA(expression, Var);
	}
}

/*
 * Can a table describe a source's key?  Where the key decides a name, it must
 * also be a common one, since any other is run on the reservations too.
 */
bool
nc_key_goes_by_character(const NcSource *source)
{
	const NcKey *key = source->key;

	/* Such a condition could raise an error, in a check as in a write. */
	for (int i = 0; i < key->nconditions; i++)
	{
		if ((key->conditions[i].reads & nc_input_bit(NC_NAME_INPUT)) != 0 ||
			key->conditions[i].reads == 0)
			return false;
	}
	if (!source->definition.of_skeletons)
		return key->form != NC_KEY_GENERAL;
	return key->nparts == 1 && key->parts[0].method == NC_HASH_BYTES &&
		   source->column.storage == NC_STORED_AS_TEXT &&
		   is_made_of_listed_calls(key->parts[0].expression);
}

static bool
is_separator(const NcRules *rules, char character)
{
	return rules != NULL && nc_rules_classify(rules, character) == NC_SEPARATOR;
}

/*
 * The rules and the lists see a name after the source's fold, and a client sees
 * it before.  So we vouch only for a character that is the same to them both.
 */
static bool
translate_by_key(void *arg, char character, NcName *result)
{
	NcSource *source = ((KeyAndRules *) arg)->source;
	const NcRules *rules = ((KeyAndRules *) arg)->rules;
	NcName typed = {&character, 1};
	NcName stored = nc_column_fold(&source->column, typed);
	NcValues inputs = {0};
	NcValues parts;

	if (stored.length != 1 ||
		pg_ascii_tolower(stored.bytes[0]) != pg_ascii_tolower(character) ||
		is_separator(rules, stored.bytes[0]) !=
			is_separator(rules, character) ||
		!nc_column_value(&source->column, typed,
						 &inputs.values[NC_NAME_INPUT]) ||
		!nc_key_evaluate(source->key, &inputs, nc_first_inputs(1), &parts,
						 NULL) ||
		parts.nulls[0])
		return false;

	*result = nc_name_of_text(DatumGetTextPP(parts.values[0]));
	if (source->key->parts[0].is_citext)
		*result = nc_name_of_string(
			str_tolower(result->bytes, result->length, DEFAULT_COLLATION_OID));
	return true;
}

/* For a source that nc_key_goes_by_character().  "rules" may be NULL. */
char *
nc_characters_of_key(NcSource *source, const NcRules *rules)
{
	return make_table(translate_by_key, &(KeyAndRules){source, rules});
}

static bool
translate_to_lower(void *arg, char character, NcName *result)
{
	*result = nc_name_of_string(psprintf("%c", pg_ascii_tolower(character)));
	return true;
}

/* As wildcards see a name. */
char *
nc_characters_lowered(void)
{
	return make_table(translate_to_lower, NULL);
}

/* The loose form has no case, so a fold changes nothing in it. */
static bool
translate_to_loose(void *arg, char character, NcName *result)
{
	*result = nc_loose((NcName){&character, 1}).text;
	return true;
}

/* As blocked words, and the filter of reservations, see a name. */
char *
nc_characters_loosened(void)
{
	return make_table(translate_to_loose, NULL);
}
