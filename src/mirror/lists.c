/*
 * lists.c
 *		Wildcards and blocked words, as tests that a client can make.
 *
 * The tests match every ASCII name that the lists refuse, and some more.  Of a
 * wildcard they have one piece, and they know nothing of allowed words.
 */
#include "postgres.h"

#include "mirror/mirror.h"

/*
 * Appends the longest piece of a wildcard, with a star at each side where it
 * was not at an end.  Nothing is appended if no ASCII name can have the piece.
 */
static List *
append_best_piece(List *patterns, NcName wildcard, bool loosely)
{
	const char *end = wildcard.bytes + wildcard.length;
	const char *best = loosely ? NULL : "*";
	int best_length = 0;

	for (const char *start = wildcard.bytes; start < end;)
	{
		const char *star = memchr(start, '*', end - start);
		NcName piece = {start, (int) ((star != NULL ? star : end) - start)};

		if (loosely)
			piece = nc_loose(piece).text;
		if (!nc_is_ascii(piece))
			return patterns;
		if (piece.length > best_length)
		{
			best = psprintf("%s%.*s%s", start > wildcard.bytes ? "*" : "",
							piece.length, piece.bytes, star != NULL ? "*" : "");
			best_length = piece.length;
		}
		start = star != NULL ? star + 1 : end;
	}
	return best != NULL ? lappend(patterns, (char *) best) : patterns;
}

/* Appends the loose forms that an ASCII name can have, each between "sides". */
static List *
append_loosely(List *tests, List *words, const char *sides)
{
	ListCell *cell;

	foreach(cell, words)
	{
		NcName loose = nc_loose(nc_name_of_string(lfirst(cell))).text;

		CHECK_FOR_INTERRUPTS();
		if (nc_is_ascii(loose))
			tests = lappend(tests, psprintf("%s%.*s%s", sides, loose.length,
											loose.bytes, sides));
	}
	return tests;
}

/* Makes the tests for a namespace's lists.  The cache must be pinned. */
NcListTests
nc_list_tests(NcSettings *settings)
{
	const NcWords *words = nc_blocklist_words(&settings->blocklist);
	TimestampTz now = GetCurrentTimestamp();
	NcListTests tests = {
		.loose_patterns = append_loosely(
			NIL, nc_list_of_vector(nc_words_blocked(words, NC_ANYWHERE)), "*"),
		.loose_words = append_loosely(
			NIL, nc_list_of_vector(nc_words_blocked(words, NC_WHOLE_WORD)),
			"")};
	ListCell *cell;

	foreach(cell, nc_reservations_wildcards(&settings->reservations))
	{
		const NcWildcard *wildcard = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (wildcard->expires_at <= now)
			continue;
		tests.lowered_patterns =
			append_best_piece(tests.lowered_patterns, wildcard->pattern, false);
		if (settings->options.lookalikes)
			tests.loose_patterns = append_best_piece(tests.loose_patterns,
													 wildcard->pattern, true);
	}
	return tests;
}

/* Returns the field "classes", by which a client finds the edges of words. */
char *
nc_loose_classes(void)
{
	char *classes = palloc0(HIGHBIT + 1);

	for (int code = 0; code < HIGHBIT; code++)
		classes[code] = (char) ('0' + nc_loose_ascii_class((char) code));
	return classes;
}
