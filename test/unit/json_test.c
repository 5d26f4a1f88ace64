/*
 * json_test.c
 *		Reading JSON in place, and quoting strings for it.
 */
#include "unit.h"

#include "core/json.h"
#include "host.h"

static NcJson
parse(const char *text)
{
	return nc_json_parse(nc_name_of_string(text));
}

static bool
spells(NcJson value, const char *text)
{
	return nc_name_equal(nc_json_text(value), nc_name_of_string(text));
}

static void
test_syntax(void)
{
	static const char *const valid[] = {
		"0", "-0.5e+3", " null ", "[ ]", "{}", "[1, [true, {\"a\": \"]\"}]]"};
	static const char *const invalid[] = {"",
										  "01",
										  "1.",
										  "-",
										  "nul",
										  "[1,]",
										  "[1 2]",
										  "{\"a\"}",
										  "{1: 2}",
										  "{} {}",
										  "\"a",
										  "\"\t\"",
										  "\"\\x\"",
										  "\"\\u12\"",
										  "\"\\u0000\"",
										  "\"\\ud800\"",
										  "\"\\udc00\"",
										  "\"\\ud800\\n\"",
										  "[1:2]"};
	char deep[201] = {0};

	for (size_t i = 0; i < LENGTH(valid); i++)
		check(parse(valid[i]).length > 0, "%s is JSON", valid[i]);
	for (size_t i = 0; i < LENGTH(invalid); i++)
		check(parse(invalid[i]).length == 0, "%s is not", invalid[i]);

	memset(deep, '[', 100);
	memset(deep + 100, ']', 100);
	check(parse(deep).length == 0, "deep nesting is refused");
}

static void
test_values(void)
{
	NcJson object = parse("{\"a\": 1, \"b\": {\"a\": 2}, \"\\u0061\": [3, 4]}");
	int64_t number;

	check(nc_json_length(object) == 3 && nc_json_length(parse("[ ]")) == 0 &&
			  nc_json_length(parse("\"[1]\"")) == 0,
		  "members are counted");
	check(spells(nc_json_find(object, "a"), "[3, 4]") &&
			  nc_json_find(object, "c").length == 0,
		  "the last member with a key is found, however it is spelled");
	check(spells(parse("\"\\u00e9\\ud83d\\ude00\\n\\/\""), "é😀\n/"),
		  "escapes are decoded");
	check(spells(parse(nc_json_string(nc_name_of_string("\"é\\\x01"))),
				 "\"é\\\x01"),
		  "a quoted string reads back");
	check(nc_json_integer(parse("-9223372036854775808"), &number) &&
			  number == INT64_MIN &&
			  !nc_json_integer(parse("9223372036854775808"), &number) &&
			  !nc_json_integer(parse("1.0"), &number) &&
			  !nc_json_integer(parse("\"\""), &number),
		  "integers are exact, or refused");
}

int
main(void)
{
	test_syntax();
	test_values();
	host_reset();
	return done_testing();
}
