/*
 * patterns.c
 *		The options "pattern" and "patterns": regular expressions that a whole
 *		name must match, and the site's messages for names that do not.
 *
 * The server's regex engine has no flag for matching a whole string, so we put
 * each expression between anchors.  We keep the compiled patterns in the
 * namespace's settings, because the server caches only 32 of them, and a
 * database can have many more namespaces.
 */
#include "postgres.h"

#include "regex/regex.h"

#include "namespace/namespace.h"

#define ADVANCED_DIRECTOR "***:"

/* An element of NcOptions.patterns. */
typedef struct Pattern
{
	NcPattern given; /* must be first; other files cast to NcPattern */
	regex_t regex;
	MemoryContextCallback on_free; /* frees "regex", malloc'd before v16 */
} Pattern;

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

/*
 * Compiles an expression as it is written.  Returns an error message, or NULL.
 */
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
 * Puts a valid expression between the anchors \A and \Z, which unlike ^ and $
 * never match at a line break.  Embedded options such as (?i) stay in front.
 * Returns NULL for a basic, extended or literal expression, since only the
 * advanced syntax has those anchors.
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

	/*
	 * In the expanded syntax, add a newline, or a trailing # comment would
	 * swallow the end anchor.
	 */
	return psprintf("%s\\A(?:%s%s)\\Z", pnstrdup(source, body - source), body,
					expanded ? "\n" : "");
}

static void
free_regex(void *regex)
{
	pg_regfree(regex);
}

/*
 * Compiles a pattern, and inserts it into *patterns at index "place".  It lasts
 * as long as the current memory context.  Returns an error message, or NULL.
 */
static const char *
add_pattern(List **patterns, NcPattern given, int place)
{
	Pattern *pattern = palloc0(sizeof(Pattern));
	const char *anchored;

	/* Compile it alone first, or "a)|(b" would break out of our parentheses. */
	const char *problem = compile(&pattern->regex, given.source);

	if (problem != NULL)
		return problem;
	pg_regfree(&pattern->regex);

	anchored = anchor(given.source);
	problem = anchored == NULL ? "only the advanced syntax is supported" :
								 compile(&pattern->regex, anchored);
	if (problem != NULL)
		return problem;

	pattern->given = given;
	pattern->on_free =
		(MemoryContextCallback){.func = free_regex, .arg = &pattern->regex};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &pattern->on_free);
	*patterns = list_insert_nth(*patterns, place, pattern);
	return NULL;
}

/*
 * Parses the option "pattern", and appends it to *patterns.  If it is invalid,
 * returns false and sets *why.
 */
bool
nc_parse_pattern(const char *value, List **patterns, const char **why)
{
	NcPattern given;

	*why = nc_read_lone_pattern(value, &given);
	if (*why == NULL)
		*why = add_pattern(patterns, given, list_length(*patterns));
	return *why == NULL;
}

/*
 * Like nc_parse_pattern(), for the option "patterns".  Its elements go before
 * the option "pattern", because only they can have messages, and the first
 * failing pattern is the one reported.
 */
bool
nc_parse_patterns(Jsonb *json, List **patterns, const char **why)
{
	NcJsonLoop loop = {0};

	loop.rest =
		nc_json_parse(nc_name_of_string(JsonbToCString(NULL, &json->root, 0)));
	if (nc_json_type(loop.rest) != NC_JSON_ARRAY)
		return false;

	while (nc_json_next(&loop))
	{
		NcPattern given;
		const char *problem = nc_read_pattern(loop.value, loop.count, &given);

		if (problem == NULL)
			problem = add_pattern(patterns, given, loop.count - 1);
		if (problem != NULL)
		{
			*why = psprintf("pattern %d: %s", loop.count, problem);
			return false;
		}
	}
	return true;
}

/* Warns of a pattern that is written as in JavaScript, such as /^[a-z]+$/i. */
void
nc_patterns_warn_of_slashes(List *patterns)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		const char *source = ((NcPattern *) lfirst(cell))->source;
		const char *last = strrchr(source, '/');

		if (source[0] == '/' && last > source &&
			last[1 + strspn(last + 1, "gimsuvxy")] == '\0')
			ereport(
				WARNING,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg(
					 "the pattern matches only names that begin with a slash"),
				 errhint(
					 "Leave out the slashes around it. To ignore case, begin it with (?i).")));
	}
}

/* True if the whole name matches.  The regex engine checks for query cancel. */
static bool
matches(Pattern *pattern, NcName name)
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

/*
 * Returns NC_BAD_FORMAT for the first pattern that a name fails to match, or
 * else NC_AVAILABLE.
 */
NcVerdict
nc_patterns_judge(List *patterns, NcName name)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		Pattern *pattern = lfirst(cell);

		if (!matches(pattern, name))
			return (NcVerdict){NC_BAD_FORMAT, NC_BY_RULES,
							   .pattern = pattern->given.position,
							   .message = &pattern->given.message};
	}
	return (NcVerdict){NC_AVAILABLE, NC_BY_RULES};
}

/* Returns the message of an element of "patterns", counting from 1, or NULL. */
const NcTranslations *
nc_patterns_message(List *patterns, int position)
{
	return position >= 1 && position <= list_length(patterns) ?
			   &((NcPattern *) list_nth(patterns, position - 1))->message :
			   NULL;
}

/* Hashes the patterns' expressions, ignoring their order and their messages. */
uint64
nc_patterns_hash(List *patterns)
{
	uint64 sum = 0;
	ListCell *cell;

	foreach(cell, patterns)
	{
		const char *source = ((NcPattern *) lfirst(cell))->source;

		sum += nc_hash(source, strlen(source));
	}
	return sum;
}
