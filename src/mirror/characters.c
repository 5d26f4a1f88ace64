/*
 * characters.c
 *		Tables that say what each ASCII character of a name becomes.
 *
 * The tables let a client compute an index key without knowing about collations
 * or Unicode.  We fill a table by evaluating the real key on each character.
 * That predicts the key of a whole name only if the key's functions treat each
 * ASCII character independently, so only a few known functions are accepted.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "mirror/mirror.h"

/* Computes what a character becomes.  Returns false if that is uncertain. */
typedef bool (*Translate)(void *arg, char character, NcName *result);

/* The argument of translate_by_key(). */
typedef struct KeyAndRules
{
	NcSource *source;
	const NcRules *rules;
} KeyAndRules;

/* Returns a JSON array with a string, or null, for each ASCII code. */
static char *
make_table(Translate translate, void *arg)
{
	/* No name has a zero byte. */
	StringInfo json = nc_json_begin("[null]");

	for (int code = 1; code < HIGHBIT; code++)
	{
		NcName result;

		if (translate(arg, (char) code, &result) && nc_is_ascii(result))
			nc_json_add_string(json, NULL,
							   pnstrdup(result.bytes, result.length));
		else
			nc_json_add(json, NULL, NULL);
	}
	return json->data;
}

/* True if an expression applies only lower(), upper() or a look-alike key. */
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
				  call->funcid == nc_own_function(NC_LOOKALIKE_FUNCTION) ||
				  call->funcid == nc_own_function(NC_SKELETON_FUNCTION)) &&
				 (list_length(call->args) == 1 ||
				  IsA(lsecond(call->args), Const)))
			expression = linitial(call->args);
		else
			return IsA(expression, Var);
	}
}

/*
 * True if a character table can reproduce a source's key.  The key that decides
 * whether a name is taken must not be NC_KEY_GENERAL, because the server also
 * applies such a key to the reservations, and a mirror cannot.
 */
bool
nc_key_goes_by_character(const NcSource *source)
{
	const NcKey *key = source->key;

	/* An index predicate on the name, or on no column, could raise an error. */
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
 * Evaluates a source's key on one character.
 *
 * The server applies the rules and lists after the source's fold, but a client
 * applies them to the name as typed.  So we give up on a character if folding
 * changes more than its case, or changes whether it is a separator.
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

/*
 * Returns the table for a source's key, which must have passed
 * nc_key_goes_by_character().  "rules" may be NULL.
 */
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

/* Returns the table for matching wildcard reservations. */
char *
nc_characters_lowered(void)
{
	return make_table(translate_to_lower, NULL);
}

/* The coarse key has no case, so a fold changes nothing in it. */
static bool
translate_to_loose(void *arg, char character, NcName *result)
{
	*result = nc_name_of_string(nc_ascii_key((NcName){&character, 1}));
	return true;
}

/* Returns the table for blocked words and for the filter of reservations. */
char *
nc_characters_loosened(void)
{
	return make_table(translate_to_loose, NULL);
}
