/*
 * driver.c
 *		A binding of core/client/client.h for the TAP tests.
 *
 * It has one client.  Each line of input is a call: a function's name, a number
 * and up to three texts in hexadecimal, each after an "x".  The answer is a
 * line with the result, and the reply in hexadecimal.
 */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/client/client.h"
#include "core/json.h"

#define MAX_PATTERNS 8

static NcClient *client;
static regex_t patterns[MAX_PATTERNS];
static int npatterns;
static int predicate = -1; /* what it says of every name */

int
nc_binding_test(int test, const char *name, int length)
{
	char *string;
	int result;

	if (test == NC_PREDICATE)
		return predicate;
	string = strndup(name, length);
	result = regexec(&patterns[test], string, 0, NULL, 0) == 0;
	free(string);
	return result;
}

/* Compiles the client's patterns, which in the tests suit POSIX too. */
static void
compile_patterns(void)
{
	NcJsonLoop loop = {0};

	while (npatterns > 0)
		regfree(&patterns[--npatterns]);
	nc_client_info(client);
	loop.rest = nc_json_find(
		(NcJson){nc_client_reply(), nc_client_reply_length()}, "patterns");
	while (npatterns < MAX_PATTERNS && nc_json_next(&loop))
		regcomp(&patterns[npatterns++],
				nc_sprintf("^(%s)$", nc_string_of(nc_json_text(loop.value))),
				REG_EXTENDED | REG_NOSUB);
}

/* Decodes the line's next text in place. */
static NcName
next_text(void)
{
	char *word = strtok(NULL, " \n");
	int length = 0;

	if (word == NULL)
		return (NcName){"", 0};
	for (const char *digits = word + 1; digits[0] != '\0'; digits += 2)
		word[length++] =
			(char) (16 * nc_hex_value(digits[0]) + nc_hex_value(digits[1]));
	return (NcName){word, length};
}

static int
replace_client(NcClient *replacement)
{
	if (replacement == NULL)
		return NC_FAILED;
	nc_client_free(client);
	client = replacement;
	return 0;
}

static int
call(const char *name, int number, NcName a, NcName b, NcName c)
{
	static uint32_t seed;

	if (strcmp(name, "policy") == 0)
		return replace_client(nc_client_policy(a.bytes, a.length));
	if (strcmp(name, "mirror") == 0)
		return replace_client(nc_client_mirror(number));
	if (strcmp(name, "check") == 0)
		return nc_client_check(client, a.bytes, a.length, b.bytes, b.length,
							   c.bytes, c.length, number);
	if (strcmp(name, "suggest") == 0)
		return nc_client_suggest(client, a.bytes, a.length, b.bytes, b.length,
								 c.bytes, c.length, number, seed++);
	if (strcmp(name, "normalize") == 0)
		return nc_client_normalize(client, a.bytes, a.length);
	if (strcmp(name, "verdict") == 0)
		return nc_client_verdict(number, a.bytes, a.length);
	if (strcmp(name, "request") == 0)
		return nc_mirror_request(client, number);
	if (strcmp(name, "feed") == 0)
		return nc_mirror_feed(client, a.bytes, a.length);
	if (strcmp(name, "ticket") == 0)
		return nc_mirror_ticket(client);
	if (strcmp(name, "remember") == 0)
		return nc_mirror_remember(client, number, a.bytes, a.length);
	if (strcmp(name, "doubt") == 0)
		return nc_mirror_doubt(client, a.bytes, a.length, b.bytes, b.length);
	if (strcmp(name, "predicate") == 0)
		return predicate = number;
	compile_patterns();
	return 0;
}

int
main(void)
{
	char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0)
	{
		const char *name = strtok(line, " \n");
		int number = (int) strtol(strtok(NULL, " \n"), NULL, 10);
		NcName a = next_text();
		NcName b = next_text();

		printf("%d ", call(name, number, a, b, next_text()));
		for (int i = 0; i < nc_client_reply_length(); i++)
			printf("%02x", (unsigned char) nc_client_reply()[i]);
		printf("\n");
		fflush(stdout);
	}
	free(line);
	nc_client_free(client);
	return 0;
}
