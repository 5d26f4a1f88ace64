/*
 * suggest_test.c
 *		Suggestions: their letters, digits and separators, and what they avoid.
 */
#include "core/suggest.h"
#include "text.h"

#define PERSIAN_ALPHABET "a-z0-9آ-غف-قل-وپچژکگی۰-۹"

/* The names in use, each between spaces.  Only "admin" is reserved. */
static const char *in_use = "";
static int checks;

static int
draw(void *rules, int limit)
{
	(void) rules;
	return random_below(limit);
}

static bool
is_listed(void *rules, NcName name)
{
	(void) rules;
	return nc_name_equal(name, NAME("admin"));
}

static NcVerdict
judge(void *rules, NcName name)
{
	checks++;
	if (strstr(in_use, nc_sprintf(" %s ", nc_string_of(name))) != NULL)
		return (NcVerdict){NC_TAKEN, .layer = NC_BY_INDEX};
	return rules != NULL ? nc_rules_judge(rules, name, false) : (NcVerdict){0};
}

/* An empty alphabet means no rules. */
static NcRules *
rules_of(const char *alphabet, const char *separators, const char *codes)
{
	NcLanguages languages = {0};

	nc_languages_parse(NAME(codes), &languages);
	return nc_rules_with_options(
		alphabet[0] ?
			nc_rules_compile(2, 20, NAME(alphabet), NAME(separators)) :
			NULL,
		languages, false);
}

static NcVector
suggest(NcRules *rules, const char *typed, const char *language, int count)
{
	NcSuggestFor site = {rules, 20,	   language,  rules,
						 draw,	judge, is_listed, NULL};

	return nc_suggest(&site, NAME(typed), count);
}

static const char *
first_of(NcVector names)
{
	return names.length > 0 ? names.items[0] : NULL;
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

/* True if there are suggestions, each the stem and some of these characters. */
static bool
all_extend(NcVector names, const char *stem, const char *characters)
{
	for (int i = 0; i < names.length; i++)
	{
		NcName rest = NAME(names.items[i]);
		NcCharacter character;

		if (strncmp(rest.bytes, stem, strlen(stem)) != 0)
			return false;
		for (rest = nc_name_after(rest, (int) strlen(stem));
			 nc_next_character(&rest, &character);)
		{
			if (strstr(characters, nc_string_of(character.text)) == NULL)
				return false;
		}
	}
	return names.length > 0;
}

static void
test_first_suggestion(void)
{
	/* The alphabet, the site's languages, the person's, the name, the result */
	static const char *const cases[][5] = {
		{"a-z0-9", "", "", "John Smith", "john_smith"},
		{"a-z0-9", "", "", "bob@example.com", "bob"},
		{"a-z0-9", "", "", "pаypal", "paypal"},
		{"a-z0-9", "", "", "sara۱۳", "sara13"},
		{"a-z0-9", "", "", "sara\U00010D41\U00010D43", "sara13"}, /* Garay */
		{"a-z0-9", "", "", "sara\U0001CCF7", "sara7"},			  /* outlined */
		{"", "", "", "a 1\U00011BF2", "a_12"},					  /* Sunuwar */
		{"a-z0-9", "", "", "abcdefghijklmnopqrstuvw_42",
		 "abcdefghijklmnopq_42"},
		{"a-z0-9", "", "", "Admin", NULL},
		{"a-z0-9", "", "", "bob李", NULL},

		/* Each language's customs */
		{"a-z0-9", "", "", "Jörg Müller", "jorg_muller"},
		{"a-z0-9", "", "de_AT", "Jörg Müller", "joerg_mueller"},
		{"a-zA-Z", "", "de", "Özil MÜLLER", "Oezil_MUELLER"},
		{"a-z0-9", "de", "", "jörg", "joerg"},
		{"a-z0-9", "de", "", "jörg.søren", "jörg.soren"},
		{"a-z0-9", "", "sv,de;q=0.5", "Jörg", "jorg"},
		{"a-z0-9", "", "nb", "Søren Ås", "soeren_aas"},
		{"a-z0-9", "", "ru", "Галина", "galina"},
		{"a-z0-9", "", "uk", "Галина", "halyna"},
		{"a-z0-9", "", "uk", "Юрій Згурський", "yurii_zghurskyi"},
		{"a-z0-9", "", "bg", "Мария Щърбева", "maria_shtarbeva"},
		{"a-z0-9", "", "sr-Latn", "Милош Đoković", "milos_djokovic"},
		{"a-z0-9", "", "fa", "رضا", "rza"},
		{"a-z0-9", "", "", "Σταύρος", "stavros"},
		{"a-z0-9", "", "", "अमित शर्मा", "amit_sharma"},
		{"a-z0-9", "", "", "김민준", "kimminjun"},

		/* One script, and one set of digits */
		{"a-z0-9", "ru", "", "Олексій", "олексий"},
		{"a-z0-9", "ru", "", "cергей", "сергей"},
		{"a-z0-9", "ru", "", "pаypal", "paypal"},
		{"a-z0-9", "fa", "", "ٹیپو", "تیپو"},
		{"a-z0-9", "fa", "", "سارا۱2", "سارا۱۲"},
		{"a-z0-9", "fa", "", "ali۱۲", "ali12"},
		{"a-z0-9", "ja", "", "Taro 山田", "taro_山田"},

		/* Structure */
		{"a-z0-9", "fa", "", "12سارا", "سارا12"},
		{"a-z0-9", "yo", "", "e\u0301\u0301\u0301ric", "éric"},
		{"a-z0-9", "hi", "", "ककककककककककककककककककककि", "ककककककककककककककककककक"},
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
	{
		const char *const *row = cases[i];

		check_string(first_of(suggest(rules_of(row[0], "._", row[1]), row[3],
									  row[2], 1)),
					 row[4], row[3]);
	}
}

static void
test_numbers(void)
{
	/* The alphabet, site's languages, person's language, name, what follows */
	static const char *const cases[][5] = {
		{PERSIAN_ALPHABET, "", "", "علی", "_۰۱۲۳۴۵۶۷۸۹"},
		{PERSIAN_ALPHABET, "", "", "ali", "_0123456789"},
		{PERSIAN_ALPHABET, "", "", "علی7", "_0123456789"},
		{"a-z0-9", "ar,fa", "", "محمد", "_٠١٢٣٤٥٦٧٨٩"},
		{"a-z0-9", "any", "", "پگاه", "_۰۱۲۳۴۵۶۷۸۹"},
		{"a-z0-9", "any", "", "கமலா", "_0123456789"},
		{"a-z0-9", "hi", "", "राम", "_०१२३४५६७८९"},
		{"a-z0-9", "ru", "", "иван", "_0123456789"},
		{"அ-ௌ௦-௯", "", "", "கமலா", "_௦௧௨௩௪௫௬௭௮௯"},
		{"", "", "fa", "سارا", "_۰۱۲۳۴۵۶۷۸۹"},
		{"", "", "fa", "علي", "_٠١٢٣٤٥٦٧٨٩"},
		{"", "", "", "山田", "_0123456789"},
		{"a-zа-я", "", "", "иван", "_абвгдежзийклмнопрстуфхцчшщъыьэюя"},
	};
	int loaded = 0;

	for (size_t i = 0; i < LENGTH(cases); i++)
	{
		const char *const *row = cases[i];

		check(all_extend(
				  suggest(rules_of(row[0], "._", row[1]), row[3], row[2], 20),
				  row[3], row[4]),
			  "%s is followed only by %s", row[3], row[4]);
	}

	for (int i = 0; i < 20; i++)
	{
		NcVector names =
			suggest(rules_of(PERSIAN_ALPHABET, "", ""), "علی", "", 30);

		loaded += has(names, names.length, "علی۸۸") +
				  has(names, names.length, "علی۲۴");
	}
	check(loaded == 0, "no loaded number is offered, in any digits");
}

static void
test_separators(void)
{
	NcVector names =
		suggest(rules_of("a-z0-9", "._", ""), "john.smith.85", "", 20);

	check(has(names, names.length, "j.smith.85") &&
			  has(names, names.length, "smith.john.85"),
		  "words are rearranged, and their number stays");
	check_string(
		first_of(suggest(rules_of("a-z0-9_", "", ""), "Dana Lee", "", 1)),
		"dana_lee", "an underscore in the alphabet is used");
	check(all_extend(suggest(rules_of("a-z0-9", "'-", ""), "o'brien", "", 20),
					 "o'brien", "-0123456789"),
		  "an apostrophe is not between words");

	in_use = " dana_lee ";
	names = suggest(rules_of("a-z0-9_", "", ""), "dana_lee", "", 20);
	check(names.length == 20 && !has(names, 20, "danalee"),
		  "a name in use is not offered without its underscore");
	in_use = "";
}

static void
test_impersonation(void)
{
	static const char *const cases[][2] = {
		{"paypal", "paypal"},		   {"Real PayPal", "paypal"},
		{"the_real_paypal", "paypal"}, {"paypal.official.1", "paypal"},
		{"paypalsupport", "paypal"},   {"acme_team", "acme"},
		{"сбер_официальный", "сбер"},  {"腾讯官方", "腾讯"},
		{"supporter", "supporter"},
	};
	NcRules *rules = rules_of("a-z0-9", "._", "any");

	in_use = " paypal acme_team сбер 腾讯 supporter er ";
	for (size_t i = 0; i < LENGTH(cases); i++)
		check(all_extend(suggest(rules, cases[i][0], "", 30), cases[i][1],
						 "._0123456789"),
			  "%s gives %s with numbers", cases[i][0], cases[i][1]);
	check_string(first_of(suggest(rules, "Dana Real", "", 1)), "dana_real",
				 "such a word stays if there is nobody to impersonate");
	check(suggest(rules, "admin_team", "", 5).length == 0,
		  "it is no way around a reservation");

	checks = 0;
	check(suggest(rules, "paypal", "", 3).length == 3 && checks <= 9,
		  "three suggestions need no more than three checks each");
	in_use = "";
	check(suggest(rules_of("a-z", ".@", ""), "A@b.c", "", 5).length == 1,
		  "no address is invented");
}

static void
test_properties(void)
{
	static const char *const sites[][3] = {{"a-z0-9", "._", ""},
										   {"a-z", "", "de"},
										   {"а-я0-9", "-", ""},
										   {"ا-ی۰-۹", "•", ""},
										   {"a-z0-9", "_", "uk,fa"}};
	int wrong = 0, offered = 0;

	for (int i = 0; i < 500; i++)
	{
		NcRules *rules =
			rules_of(sites[i % 5][0], sites[i % 5][1], sites[i % 5][2]);
		NcVector names = suggest(
			rules, random_string("abeKmüжгд سر19۴\u0301._-!", 1, 24), "", 10);

		for (int j = 0; j < names.length; j++)
			wrong +=
				judge(rules, NAME(names.items[j])).reason != NC_AVAILABLE ||
				nc_name_scripts(NAME(names.items[j])) == 0 ||
				has(names, j, names.items[j]);
		offered += names.length;
		host_reset();
	}
	check(wrong == 0 && offered > 3000,
		  "%d suggestions are distinct, valid and in one script", offered);
}

int
main(void)
{
	test_first_suggestion();
	test_numbers();
	test_separators();
	test_impersonation();
	test_properties();
	return done_testing();
}
