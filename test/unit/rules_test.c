/*
 * rules_test.c
 *		Rules, their messages, tidying, and suggestions' candidates.
 */
#include "core/suggest.h"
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

static bool
has_at_sign(void *rules, const char *name, bool is_address)
{
	(void) name;
	return is_address && nc_rules_classify(rules, '@') != NC_FOREIGN;
}

static bool
is_admin(void *rules, const char *stem)
{
	(void) rules;
	return strcmp(stem, "admin") == 0;
}

/* Accepts anything, so that the tests see the candidates themselves. */
static bool
accept(void *rules, const char *stem, const char *name)
{
	return rules != NULL && stem != NULL && name != NULL;
}

static NcVector
suggest(NcRules *rules, const char *typed, int count)
{
	NcSpelling spelling = {.rules = rules};
	NcVetter vetter = {rules, random_below, has_at_sign, is_admin, accept};

	return nc_suggest(&spelling, &vetter, NAME(typed), rules->max_length,
					  count);
}

static bool
has(NcVector names, int count, const char *name)
{
	for (int i = 0; i < count; i++)
	{
		if (strcmp(names.items[i], name) == 0)
			return true;
	}
	return false;
}

static void
test_candidates(void)
{
	static const char *const cases[][2] = {
		{"John Smith", "john_smith"},
		{"john.smith", "smith.john"},
		{"john.smith", "j.smith"},
		{"bob@example.com", "bob"},
		{"Müller", "muller"},
		{"Сергей", "sergey"},
		{"pаypal", "paypal"},
		{"sara۱۳", "sara13"},
		{"abcdefghijklmn_42", "abcdefghi_42"},
	};
	NcRules *rules = rules_of("a-z0-9", "._");

	for (size_t i = 0; i < LENGTH(cases); i++)
	{
		NcVector names = suggest(rules, cases[i][0], 20);

		check(has(names, names.length, cases[i][1]), "%s gives %s", cases[i][0],
			  cases[i][1]);
	}
	check(suggest(rules, "Admin", 5).length == 0,
		  "a forbidden stem gives none");
	check(suggest(rules, "bob李", 5).length == 0, "no letter is ever dropped");
	check(suggest(rules_of("a-z", ".@"), "A@b.c", 5).length == 1,
		  "no address is invented");
}

static void
test_candidate_properties(void)
{
	static const char *const alphabets[][2] = {
		{"a-z0-9", "._"}, {"a-z", ""}, {"а-я0-9", "-"}, {"ا-ی۰-۹", "·"}};
	int wrong = 0, offered = 0;

	for (int i = 0; i < 400; i++)
	{
		NcRules *rules = rules_of(alphabets[i % 4][0], alphabets[i % 4][1]);
		NcVector names =
			suggest(rules, random_string("abeKmüжд سر19۴._-!", 1, 16), 10);

		for (int j = 0; j < names.length; j++)
		{
			NcReason reason = reason_for(rules, names.items[j]);

			wrong += (reason != NC_AVAILABLE && reason != NC_TOO_SHORT &&
					  reason != NC_MIXED_SCRIPTS) ||
					 has(names, j, names.items[j]);
		}
		offered += names.length;
		host_reset();
	}
	check(
		wrong == 0 && offered > 2000,
		"%d candidates are distinct, and keep to the alphabet and the separators",
		offered);
}

int
main(void)
{
	test_invalid_rules();
	test_messages();
	test_against_model();
	test_tidying();
	test_candidates();
	test_candidate_properties();
	return done_testing();
}
