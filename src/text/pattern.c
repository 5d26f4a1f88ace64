/*
 * pattern.c
 *		A regular expression that the whole of a name must match.
 *
 * The server's engine has no flag for that, so we put the expression between
 * anchors.  Each pattern is compiled for itself, as the server's own cache has
 * room for only 32, and a database can have many more namespaces.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "regex/regex.h"

#include "text/pattern.h"

#define ADVANCED_DIRECTOR "***:"

struct NcPattern
{
	const char *source; /* as it was given */
	regex_t regex;
	MemoryContextCallback on_free; /* before 16, the engine uses malloc() */
};

static pg_wchar *
widen(NcName name, int *length)
{
	pg_wchar *wide = palloc((name.length + 1) * sizeof(pg_wchar));

	*length = pg_mb2wchar_with_len(name.bytes, wide, name.length);
	return wide;
}

/* Returns the words for an error code.  Before 16, a cancel is one of those. */
static const char *
explain(int code, const regex_t *regex)
{
	char words[100];

	CHECK_FOR_INTERRUPTS();
	pg_regerror(code, regex, words, sizeof(words));
	return pstrdup(words);
}

/* Compiles an expression as it is.  Returns what is wrong with it, or NULL. */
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
 * Compiles a pattern, which lasts as long as the current memory context.  If it
 * is no good, returns NULL and says why.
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

/* Does the whole name match?  This can be slow, and can be cancelled. */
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
