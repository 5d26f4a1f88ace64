/*
 * rules_test.c
 *		Rules, their messages, and tidying.
 */
#include "core/rules.h"
#include "text.h"

static NcRules *
rules_of(const char *alphabet, const char *separators)
{
	return nc_rules_compile(3, 12, NAME(alphabet), NAME(separators));
}

static NcReason
reason_for(const NcRules *rules, const char *name)
{
	return nc_rules_judge(rules, NAME(name), false).reason;
}

static void
test_invalid_rules(void)
{
	CHECK_RAISES(nc_rules_compile(5, 4, NAME("a-z"), NAME("")), "from 5 to 4");
	CHECK_RAISES(rules_of("", ""), "must not be empty");
	CHECK_RAISES(rules_of("[a-z]", ""), "regular expression");
	CHECK_RAISES(rules_of("a-z", "[._]"), "regular expression");
	CHECK_RAISES(rules_of("a-z,0-9", ""), "must not contain \",\"");
	CHECK_RAISES(rules_of("z-a", ""), "runs backwards");
	CHECK_RAISES(rules_of("A-z", ""), "takes in punctuation");
	CHECK_RAISES(rules_of("a\xFF", ""), "the byte 0xFF");
	CHECK_RAISES(rules_of(repeat("a", 5000).bytes, ""), "must not exceed");
}

static void
test_messages(void)
{
	static const char *const cases[][2] = {
		{"jörg_2", "That name is available."},
		{"öö", "Use at least 3 characters."},
		{"abcdefghijklm", "Use at most 12 characters."},
		{"a._b",
		 "A name cannot start or end with \".\" or \"_\", or have two of them in a row."},
		{"!", "A name cannot contain \"!\". Use a-z, 0-9, ö, \".\" or \"_\"."},
		{"bоb",
		 "A name cannot contain \"о\" (U+043E), which only looks like \"o\". Use a-z, 0-9, ö, \".\" or \"_\"."},
		{"bob\u200B",
		 "A name cannot contain the invisible character U+200B. Type the name again, using a-z, 0-9, ö, \".\" or \"_\"."},
	};
	const NcRules *rules = rules_of("a-z0-9o\u0308", "._");

	for (size_t i = 0; i < LENGTH(cases); i++)
	{
		NcVerdict verdict = nc_rules_judge(rules, NAME(cases[i][0]), false);

		check_string(nc_verdict_message(&verdict, ""), cases[i][1],
					 cases[i][1]);
	}
	check(reason_for(rules, "JÖRG") == NC_BAD_CHARACTER &&
			  nc_rules_judge(rules, NAME("JÖRG"), true).reason == NC_AVAILABLE,
		  "capitals pass only where case is ignored");
}

/* The verdict of rules_of("a-c", "._") on an ASCII name. */
static NcReason
model_reason(const char *name)
{
	size_t length = strlen(name);

	if (strspn(name, "abc._") < length)
		return NC_BAD_CHARACTER;
	if (length < 3 || length > 12)
		return length < 3 ? NC_TOO_SHORT : NC_TOO_LONG;
	for (size_t i = 0; i < length; i++)
	{
		if (strchr("._", name[i]) &&
			(i == 0 || !nc_code_in(name[i + 1], "abc")))
			return NC_BAD_SEPARATOR;
	}
	return NC_AVAILABLE;
}

static void
test_against_model(void)
{
	const NcRules *rules = rules_of("a-c", "._");
	int wrong = 0, available = 0;

	for (int i = 0; i < 20000; i++)
	{
		const char *name = random_string("abcabcabc._d", 0, 14);

		wrong += reason_for(rules, name) != model_reason(name);
		available += model_reason(name) == NC_AVAILABLE;
	}
	check(wrong == 0 && available > 1000, "the rules agree with a model");
}

static void
test_tidying(void)
{
	const NcRules *small = rules_of("a-zü", "");

	check_name(nc_normalize(small, NAME(" MU\u0308LLER\n")), "müller",
			   "a name is trimmed, composed and lowered");
	check_name(nc_normalize(rules_of("a-zA-Z", ""), NAME("Bob")), "Bob",
			   "allowed capitals stay");
	check_name(nc_normalize(NULL, NAME(" U\u0308")), "Ü", "with no rules too");
	check_name(nc_normalize(small, NAME("\u212AIM")), "\u212Aim",
			   "the Kelvin sign does not become a letter");
}

int
main(void)
{
	test_invalid_rules();
	test_messages();
	test_against_model();
	test_tidying();
	return done_testing();
}
