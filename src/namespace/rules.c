/*
 * rules.c
 *		The parts of a namespace's rules that need the server: their row in the
 *		table, and the regular expression that a whole name must match.
 *
 * The server's regex engine has no flag for whole matches, so we put the
 * expression between anchors.  We keep each compiled pattern ourselves, as the
 * server caches only 32, and a database can have many more namespaces.
 */
#include "postgres.h"

#include "regex/regex.h"

#include "namespace/namespace.h"

#define ADVANCED_DIRECTOR "***:"

/* The columns of namecheck_rule. */
enum
{
	RULE_NAMESPACE,
	RULE_MIN_LENGTH,
	RULE_MAX_LENGTH,
	RULE_ALPHABET,
	RULE_SEPARATORS,
	RULE_COLUMNS
};

struct NcPattern
{
	const char *source; /* as it was given */
	regex_t regex;
	MemoryContextCallback on_free; /* before 16, the engine uses malloc() */
};

/* Compiles a row of namecheck_rule, or raises an error. */
NcRules *
nc_rules_from_row(HeapTuple row, TupleDesc desc)
{
	Datum values[RULE_COLUMNS];
	bool nulls[RULE_COLUMNS];

	for (int i = 0; i < RULE_COLUMNS; i++)
	{
		values[i] = heap_getattr(row, i + 1, desc, &nulls[i]);
		if (nulls[i])
			ereport(ERROR, (errcode(ERRCODE_NOT_NULL_VIOLATION),
							errmsg("a rule must not have a null column"),
							errhint("Use namecheck_set_rules().")));
	}
	return nc_rules_compile(
		DatumGetInt32(values[RULE_MIN_LENGTH]),
		DatumGetInt32(values[RULE_MAX_LENGTH]),
		nc_name_of_text(DatumGetTextPP(values[RULE_ALPHABET])),
		nc_name_of_text(DatumGetTextPP(values[RULE_SEPARATORS])));
}

/* Converts a name to the wide characters that the regex engine takes. */
static pg_wchar *
widen(NcName name, int *length)
{
	pg_wchar *wide = palloc((name.length + 1) * sizeof(pg_wchar));

	*length = pg_mb2wchar_with_len(name.bytes, wide, name.length);
	return wide;
}

/*
 * Returns the message for a regex error code.  Before PostgreSQL 16, a query
 * cancel is reported as such a code, so check for interrupts first.
 */
static const char *
explain(int code, const regex_t *regex)
{
	char words[100];

	CHECK_FOR_INTERRUPTS();
	pg_regerror(code, regex, words, sizeof(words));
	return pstrdup(words);
}

/* Compiles an expression unchanged.  Returns an error message, or NULL. */
static const char *
compile(regex_t *regex, const char *source)
{
	int length;
	pg_wchar *wide = widen(nc_name_of_string(source), &length);
	int code = pg_regcomp(regex, wide, length, REG_ADVANCED | REG_NOSUB,
						  DEFAULT_COLLATION_OID);

	pfree(wide);
	return code == REG_OKAY ? NULL : explain(code, regex);
}

/*
 * Puts a valid expression between anchors, leaving any options such as (?i) in
 * front.  Unlike ^ and $, these anchors never match at a line's end.  Returns
 * NULL for a flavour of expression that does not have them.
 */
static const char *
anchor(const char *source)
{
	const char *body;
	bool expanded = false;

	if (strncmp(source, ADVANCED_DIRECTOR, strlen(ADVANCED_DIRECTOR)) == 0)
		source += strlen(ADVANCED_DIRECTOR);
	if (source[0] == '*')
		return NULL;

	body = source;
	if (source[0] == '(' && source[1] == '?' && source[2] >= 'a' &&
		source[2] <= 'z')
		body += strcspn(source, ")") + 1;
	for (const char *option = source; option < body; option++)
	{
		if (strchr("beq", *option) != NULL)
			return NULL;
		if (*option == 'x' || *option == 't')
			expanded = *option == 'x';
	}

	/* The expanded syntax may end in a comment, which lasts to the newline. */
	return psprintf("%s\\A(?:%s%s)\\Z", pnstrdup(source, body - source), body,
					expanded ? "\n" : "");
}

static void
free_regex(void *regex)
{
	pg_regfree(regex);
}

/*
 * Compiles a pattern, which lasts as long as the current memory context.  For
 * an invalid one, returns NULL and sets *why_invalid.
 */
NcPattern *
nc_pattern_compile(const char *source, const char **why_invalid)
{
	NcPattern *pattern = palloc0(sizeof(NcPattern));
	const char *anchored;

	pattern->source = pstrdup(source);

	/* It must be valid alone, or "a)|(b" would break out of our parentheses. */
	*why_invalid =
		source[0] == '\0' ? "it is empty" : compile(&pattern->regex, source);
	if (*why_invalid != NULL)
		return NULL;
	pg_regfree(&pattern->regex);

	anchored = anchor(source);
	*why_invalid = anchored == NULL ? "only the advanced syntax is supported" :
									  compile(&pattern->regex, anchored);
	if (*why_invalid != NULL)
		return NULL;

	pattern->on_free =
		(MemoryContextCallback){.func = free_regex, .arg = &pattern->regex};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &pattern->on_free);
	return pattern;
}

/* True if the whole name matches.  This can be slow, and can be cancelled. */
bool
nc_pattern_matches(NcPattern *pattern, NcName name)
{
	pg_wchar *wide;
	int length;
	int code;

	if (name.length > NC_MAX_NAME_BYTES)
		return false;

	wide = widen(name, &length);
	code = pg_regexec(&pattern->regex, wide, length, 0, NULL, 0, NULL, 0);
	pfree(wide);
	if (code != REG_OKAY && code != REG_NOMATCH)
	{
		const char *words = explain(code, &pattern->regex);

		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_REGULAR_EXPRESSION),
			 errmsg(
				 "could not match a name against the namespace's pattern: %s",
				 words),
			 errhint("Set a simpler one with namecheck_set_option().")));
	}
	return code == REG_OKAY;
}

const char *
nc_pattern_source(const NcPattern *pattern)
{
	return pattern->source;
}
