/*
 * text.h
 *		What the tests of text share: comparing strings, and random ones.
 */
#ifndef NC_TEST_TEXT_H
#define NC_TEST_TEXT_H

#include <setjmp.h>

#include "core/text.h"
#include "host.h"
#include "unit.h"

#define NAME(string) nc_name_of_string(string)

/* Runs a call, and checks that it raises an error that contains some words. */
#define CHECK_RAISES(call, words)                                              \
	do                                                                         \
	{                                                                          \
		raised = "no error";                                                   \
		host.on_error = catch_error;                                           \
		if (setjmp(on_error) == 0)                                             \
			(void) (call);                                                     \
		host.on_error = NULL;                                                  \
		check(strstr(raised, words) != NULL, "%s: %s", #call, raised);         \
	} while (0)

#define CHECK_CANCELS(call)                                                    \
	do                                                                         \
	{                                                                          \
		host.checks_until_cancel = 2;                                          \
		CHECK_RAISES(call, "cancelled");                                       \
		host.checks_until_cancel = 0;                                          \
	} while (0)

static jmp_buf on_error;
static const char *raised;

static inline void
catch_error(const char *message)
{
	raised = message;
	longjmp(on_error, 1);
}

/* Either string may be NULL, which equals only NULL. */
static inline void
check_string(const char *got, const char *expected, const char *what)
{
	bool same = got != NULL && expected != NULL ? strcmp(got, expected) == 0 :
												  got == expected;

	check(same, "%s", what);
	if (!same)
		printf("# got: %s\n", got != NULL ? got : "NULL");
}

static inline void
check_name(NcName got, const char *expected, const char *what)
{
	check_string(nc_string_of(got), expected, what);
}

/* The same sequence in every run. */
static inline int
random_below(int limit)
{
	static uint64_t drawn;

	return (int) (nth_hash(drawn++) % limit);
}

/* Draws characters from a string. */
static inline const char *
random_string(const char *characters, int min_length, int max_length)
{
	NcCodes pool = nc_decode(NAME(characters));
	NcCodes string = {0};

	for (int i = min_length + random_below(max_length - min_length + 1); i > 0;
		 i--)
		nc_codes_append(&string, &pool.codes[random_below(pool.length)], 1);
	return nc_encode(string).bytes;
}

static inline NcName
repeat(const char *string, int times)
{
	NcBuffer result = {0};

	for (int i = 0; i < times; i++)
		nc_buffer_append(&result, NAME(string));
	return nc_buffer_finish(&result);
}

#endif
