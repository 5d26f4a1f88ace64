/*
 * languages_test.c
 *		The option "languages": its codes, alphabets and tidying; and the rules
 *		on a name's structure.
 */
#include "core/rules.h"
#include "names.h"
#include "text.h"

/* Everything that is not ASCII, with ASCII's letters and digits. */
#define WIDE "a-z0-9\u00A1-\U0010FFFD"

static NcRules *
rules_with(const char *alphabet, const char *separators, const char *list,
		   bool mixed_scripts)
{
	NcLanguages languages = {0};

	if (list != NULL && nc_languages_parse(NAME(list), &languages) != NULL)
		bail_out(list);
	return nc_rules_with_options(
		nc_rules_compile(1, 30, NAME(alphabet), NAME(separators)), languages,
		mixed_scripts);
}

static NcRules *
site(const char *list)
{
	return rules_with("a-z0-9", "._-", list, false);
}

static bool
allows(const NcRules *rules, const char *name)
{
	return nc_rules_judge(rules, NAME(name), false).reason == NC_AVAILABLE;
}

static void
test_codes(void)
{
	static const char *const invalid[][2] = {
		{"jp", "unknown language \"jp\"; did you mean \"ja\" for Japanese?"},
		{"en,Farsi", "\"fa\" for Persian?"},
		{"german", "\"de\" for German?"},
		{"fas", "\"fa\" for Persian?"},
		{"ua", "\"uk\" for Ukrainian?"},
		{"fz", "\"fa\" for Persian, \"fi\" for Finnish"},
		{"uz-Cyrl", "\"uz\" for Uzbek?"},
		{"en-", "unknown language \"en-\""},
		{"-", "unknown language \"-\""},
		{"فارسی", "unknown language \"فارسی\""},
		{" , ", "names no language"},
		{"a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a", "too long"},
	};
	NcLanguages parsed;
	NcRules *implied;

	for (size_t i = 0; i < LENGTH(invalid); i++)
	{
		const char *why = nc_languages_parse(NAME(invalid[i][0]), &parsed);

		check(why != NULL && strstr(why, invalid[i][1]) != NULL, "%s: %s",
			  invalid[i][0], why);
	}
	check(nc_languages_parse(NAME(" pt_BR,ZH-Hant-TW es-419, sr-latn,pt,Any\n"),
							 &parsed) == NULL &&
			  parsed.any && parsed.count == 4,
		  "case, regions, spaces and repeats do not matter");
	check_string(parsed.items[3]->code, "sr-Latn", "the order is kept");
	check(nc_languages_have(&parsed, U'ç') && !nc_languages_have(&parsed, U'ж'),
		  "\"any\" names no language's letters");
	check(nc_language_of_name(&parsed, nc_decode(NAME("Muñoz_7"))) ==
			  parsed.items[2],
		  "a name's language is the first that has its letters");

	implied = nc_rules_with_options(NULL, parsed, false);
	check(implied->min_length == 3 && allows(implied, "joão_9"),
		  "languages imply the default rules");
	check(nc_rules_with_options(NULL, (NcLanguages){0}, true) == NULL,
		  "mixed_scripts does not");
}

/* Returns the first of the names that is refused once it is tidied, or NULL. */
static const char *
first_refused(const NcRules *rules, const char *names)
{
	char *rest = nc_string_of(NAME(names));

	for (char *name; (name = strsep(&rest, " ")) != NULL;)
	{
		if (!allows(rules, nc_string_of(nc_normalize(rules, NAME(name)))))
			return name;
	}
	return NULL;
}

static void
test_everyday_names(void)
{
	for (size_t i = 0; i < LENGTH(everyday_names); i++)
	{
		const char *code = everyday_names[i][0];
		const char *names = everyday_names[i][1];
		const char *refused = first_refused(site(code), names);

		if (refused == NULL)
			refused = first_refused(rules_with("a-zA-Z0-9", "._", code, false),
									names);

		/* "any" cannot tell that an ASCII apostrophe is Hausa's or Uzbek's. */
		if (refused == NULL)
			refused =
				first_refused(rules_with("0-9", "._'", "any", false), names);
		check_string(refused, NULL, code);
		host_reset();
	}
}

static void
test_alphabets(void)
{
	static const char *const refused[][2] = {
		{"en", "josé"},		{"de", "łukasz"},  {"fa", "علي"},
		{"fa", "سارا١٢"},	{"ar", "پگاه"},	   {"ru", "олексій"},
		{"ja", "김민준"},	{"zh", "さくら"},  {"ko", "ㅋㅋㅋ"},
		{"any", "𝐚𝐝𝐦𝐢𝐧"},	{"any", "ɑdmin"},  {"any", "bob😀"},
		{"any", "Bob"},		{"any", "ᎠᎡᎢ"},	   {"ar", "عـلي"},
		{"uk", "paypalʼ"},	{"uk", "ʼяна"},	   {"uk", "марʼʼяна"},
		{"ca", "pay·pal"},	{"ca", "gal·"},	   {"ja", "pay・pal"},
		{"ja", "さくら・"}, {"uz", "paypalʻ"}, {"any", "a׳b"},
	};
	const NcRules *han =
		rules_with("\u4E00-\u9FFF\uF900-\uFAFF", "", NULL, false);

	for (size_t i = 0; i < LENGTH(refused); i++)
		check(!allows(site(refused[i][0]), refused[i][1]), "%s refuses %s",
			  refused[i][0], refused[i][1]);
	check(!allows(rules_with("0-9", "", "fa", false), "sara"),
		  "a site can leave Latin out");
	check(allows(rules_with("a-zʻ", "", "uz", false), "ʻiolani"),
		  "a sign that the alphabet lists may stand anywhere");

	check(allows(rules_with("\u0900-\u095F", "", NULL, false), "सुनीता"),
		  "NFC does not shorten a range");
	check(allows(han, "山﨑") && !allows(han, "가나다") &&
			  !allows(han, "\uE000"),
		  "nor widen one");
	check(allows(rules_with("ء-ي\u0654", "", NULL, false), "علي"),
		  "a mark after a range does not move its end");
	check(allows(rules_with("a-z\u0300-\u036F", "", NULL, false), "z\u0300"),
		  "nor does a range of marks");
	check(allows(rules_with("a\u0300-o\u0308", "", NULL, false), "éñö"),
		  "a range can be written decomposed");
	check(allows(rules_with("\u095B", "", NULL, false), "ज\u093C"),
		  "a single character stands for its form in NFC");
	check(rules_with("a\x01", "", NULL, false)->nranges == 1,
		  "an ASCII control is in no range");
}

static void
test_tidying(void)
{
	static const char *const cases[][3] = {
		{"fa", "علي كاوه", "علی کاوه"},
		{"fa", "موسى١٣٧٠", "موسی۱۳۷۰"},
		{"fa", "\u200Fعـــلی\u200E ", "علی"},
		{"fa", "ﻋﻠﻲ", "علی"},
		{"fa", "رضا\u200Cپور\u200C", "رضاپور"},
		{"fa", "علی\u200C\u200Cرضا", "علی\u200Cرضا"},
		{"fa", "خانۀ", "خانه\u0654"},
		{"fa", "رئيس", "رئیس"},
		{"fa", "ري\u0654يس", "رئیس"},
		{"ar", "علی۱۲", "علي١٢"},
		{"en,fa,ar", "علي١", "علی۱"},
		{"ar,fa", "علی۱", "علي١"},
		{"ps,fa", "عليی", "عليی"},
		{"ur", "فاطمه", "فاطمہ"},
		{"fa,ur", "فاطمه", "فاطمه"},
		{"any", "عليی", "عليی"},
		{"ja", "ＴＡＲＯ１２＿ｙ", "taro12_y"},
		{"ja", "\u3000ｶﾞｯﾂｰ\u3000", "ガッツー"},
		{"ja", "\uFA19田", "神田"},
		{"ja", "葛\U000E0100城", "葛城"},
		{"zh", "li。wang－1", "li.wang-1"},
		{"ko", "\u1100\u1175\u11B7\uF9E1", "김李"},
		{"hi", "\u095Bोया", "ज\u093Cोया"},
		{"th", "สม\u200Bชาย", "สมชาย"},
		{"tr", "İrem IŞIK", "irem ışık"},
		{"tr", "I\u0307rem Ｉ", "irem ı"},
		{"ru,az", "IŞIQ", "ışıq"},
		{"en,tr", "İrem IAN", "irem ian"},
		{"any", "İrem IAN", "irem ian"},
		{"ro", "Ştefan Ţiriac", "ștefan țiriac"},
		{"tr,ro", "Ștefan Ţiriac", "ştefan țiriac"},
		{"el", "ΝΙΚΟΣ", "νικος"},
		{"ca", "Gaŀla", "gal·la"},
		{"uk", "Мар'яна d'arcy", "марʼяна d'arcy"},
		{"uz", "O‘lmas Ra’no", "oʻlmas raʼno"},
		{"he", "ג'ורג' כ\"ץ", "ג׳ורג׳ כ״ץ"},
		{"en", "jean–luc", "jean-luc"},
		{"en", "x² 𝐚", "x² 𝐚"},
	};
	const NcRules *quoting = rules_with("a-z", "'", "en,uk,uz", false);

	for (size_t i = 0; i < LENGTH(cases); i++)
		check_name(nc_normalize(site(cases[i][0]), NAME(cases[i][1])),
				   cases[i][2],
				   nc_sprintf("%s tidies to %s", cases[i][0], cases[i][2]));
	check_name(nc_normalize(quoting, NAME("O’Neil Мар’яна")), "o'neil марʼяна",
			   "the first language with the letter decides on an apostrophe");
	check_name(nc_normalize(rules_with("ي", "", "fa", false), NAME("عليك")),
			   "عليک", "a character that the alphabet lists is not replaced");
	check_name(
		nc_normalize(rules_with("a-zA-Z", "", "tr", false), NAME("İIＩ")),
		"İII", "allowed capitals stay");
	check_name(nc_normalize(site(NULL), NAME("ｔａｒｏ\u200B")),
			   "ｔａｒｏ\u200B", "nothing is replaced without languages");
}

static void
test_structure(void)
{
	static const struct
	{
		const char *name;
		NcFlaw flaw;
		NcCode offender;
		NcCode clashes_with;
	} cases[] = {
		{"mаrten", NC_FLAW_SCRIPTS, U'а', 'm'},
		{"1_иван_ivan", NC_FLAW_SCRIPTS, 'i', U'и'},
		{"pαypal", NC_FLAW_SCRIPTS, U'α', 'p'},
		{"aさ山김", NC_FLAW_SCRIPTS, U'김', U'さ'},
		{"रामনাথ", NC_FLAW_SCRIPTS, U'ন', U'र'},
		{"aᎠ", NC_FLAW_SCRIPTS, U'Ꭰ', 'a'},
		{"Ꭰꓮ", NC_FLAW_SCRIPTS, U'ꓮ', U'Ꭰ'},
		{"سارا۱2", NC_FLAW_DIGITS, '2', U'۱'},
		{"سارا۱٢", NC_FLAW_DIGITS, U'٢', U'۱'},
		{"राम1_२", NC_FLAW_DIGITS, U'२', '1'},
		{"ali_علی", NC_FLAW_DIRECTIONS, U'ع', 'a'},
		{"דודx", NC_FLAW_DIRECTIONS, 'x', U'ד'},
		{"ali١٢", NC_FLAW_DIRECTIONS, U'١', 'a'},
		{"12سارا", NC_FLAW_RTL_EDGE, '1', 0},
		{"١٢٣", NC_FLAW_RTL_EDGE, U'١', 0},
		{"דוד©", NC_FLAW_RTL_EDGE, U'©', 0},
		{"\u093E\u093F", NC_FLAW_LONE_MARK, 0x93E, 0},
		{"ก_\u0E49", NC_FLAW_LONE_MARK, 0xE49, 0},
		{"a1\u0301", NC_FLAW_LONE_MARK, 0x301, 0},
		{"a\u0E49", NC_FLAW_LONE_MARK, 0xE49, 0},
		{"ก\u0E49\u0E49อง", NC_FLAW_DOUBLED_MARK, 0xE49, 0},
		{"कि\u0902ि", NC_FLAW_DOUBLED_MARK, 0x93F, 0},
		{"josé\u0301", NC_FLAW_DOUBLED_MARK, 0x301, 0},
		{"i\u0307rem", NC_FLAW_DOUBLED_MARK, 0x307, 0},
		{"ก\u0E48\u0E49", NC_FLAW_PILED_MARKS, 0xE49, 0},
		{"x\u0300\u0301\u0302\u0303", NC_FLAW_PILED_MARKS, 0x303, 0},
		{"ệ\u0300\u0301", NC_FLAW_PILED_MARKS, 0x301, 0},
		{"pay\u200Cpal", NC_FLAW_MISPLACED, NC_ZWNJ, 0},
		{"رضا\u200Cپور", NC_FLAW_MISPLACED, NC_ZWNJ, 0},
		{"علی\u200C", NC_FLAW_MISPLACED, NC_ZWNJ, 0},
		{"عل\u200Dی", NC_FLAW_MISPLACED, NC_ZWJ, 0},
		{"क्\u200D\u200Dष", NC_FLAW_MISPLACED, NC_ZWJ, 0},
		{"mu\u0308ller", NC_FLAW_NOT_NFC, 0x308, 0},
		{"\u095Bोया", NC_FLAW_NOT_NFC, 0x95B, 0},
		{"\u1100\u1175", NC_FLAW_NOT_NFC, 0x1175, 0},
		{"க\u0BC6\u0BBE", NC_FLAW_NOT_NFC, 0xBC6, 0},
		{"ป\u0E48\u0E39", NC_FLAW_NOT_NFC, 0xE48, 0},
		{"\uF900", NC_FLAW_NOT_NFC, 0xF900, 0},
	};
	/* Directional controls, blanks, fillers, selectors and tags. */
	static const NcCode hidden[] = {0xAD,	0x34F,	0x61C,	0x115F, 0x2003,
									0x200B, 0x200F, 0x202E, 0x2066, 0x2800,
									0x3164, 0xFE0F, 0xFFF9, 0xE0041};
	const NcRules *strict = rules_with(WIDE, "_", NULL, false);
	const NcRules *lifted = rules_with(WIDE, "_", NULL, true);
	int let_in = 0;

	for (size_t i = 0; i < LENGTH(cases); i++)
	{
		NcVerdict verdict = nc_rules_judge(strict, NAME(cases[i].name), false);
		bool is_mixture = cases[i].flaw <= NC_FLAW_RTL_EDGE;

		check(verdict.reason ==
					  (is_mixture ? NC_MIXED_SCRIPTS : NC_BAD_CHARACTER) &&
				  verdict.flaw == cases[i].flaw &&
				  verdict.character.code == cases[i].offender &&
				  verdict.clashes_with == cases[i].clashes_with &&
				  allows(lifted, cases[i].name) == is_mixture,
			  "%s: %s", cases[i].name, nc_verdict_message(&verdict, ""));
	}
	for (size_t i = 0; i < LENGTH(hidden); i++)
	{
		NcCodes name = {(NcCode[]){'a', hidden[i], 'b'}, 3, 3};

		let_in += allows(lifted, nc_encode(name).bytes) ||
				  nc_rules_classify(lifted, hidden[i]) != NC_FOREIGN;
	}
	check(let_in == 0, "no range allows an invisible character");
	check(!allows(rules_with("a-z", "\u200F", NULL, false), "a\u200Fb"),
		  "nor do the separators");
	check(allows(rules_with("0-9", " \u3000", "ja,he", false),
				 "山田\u3000太郎") &&
			  allows(rules_with("0-9", " ", "he", false), "דוד כהן"),
		  "but a space can be a separator, in either direction");
	check(allows(strict, "ᎠᎡᎢ1") && allows(strict, "raj_राज"),
		  "one rare script is allowed, and Latin with a recommended one");
	check(nc_rules_judge(strict, NAME("_سارا"), false).reason ==
			  NC_BAD_SEPARATOR,
		  "a leading separator is reported as that");
}

/* Tidying twice changes nothing more, and whatever is allowed is in NFC. */
static void
test_properties(void)
{
	static const char *const lists[] = {
		"fa",		"ur,fa,ar", "sd,ckb,ug", "tr,ro", "ja,ko",
		"uz,uk,he", "hi,ta,th", "any",		 "el,ro", NULL};
	static const char *const pools[] = {
		"بايیىكکهۀةہـ١۱1 _\u200C\u200D\u0654\u0651\u064E\u200Fﻻﹰ",
		"IİıiŞșsotgl'’ʼʻ`·ŀＩΣΑяЯג\" \u0307\u0327\u0301\u0323\u212A\u00A0\u00AD",
		"ｶﾞカ・･ｰ\u3099\u3000\uFA19\uFE00\u1100\u1161\u11A8가ﾡａ￣",
		"कन\u093C\u094D\u093F\u0958\u200C\u200Dக\u0BC6\u0BBEก\u0E48\u0E39 "};
	int unstable = 0, not_nfc = 0, allowed = 0;

	for (size_t i = 0; i < LENGTH(lists) * LENGTH(pools); i++)
	{
		const NcRules *rules =
			rules_with(i % 3 == 0 ? "a-zA-Z" : "a-z", i % 5 == 0 ? "_' " : "_",
					   lists[i / LENGTH(pools)], true);

		for (int j = 0; j < 2000; j++)
		{
			NcName typed = NAME(random_string(pools[i % LENGTH(pools)], 1, 6));
			NcName once = nc_normalize(rules, typed);

			/* The space sends a name past the short cut for simple ones. */
			unstable += !nc_name_equal(
				nc_normalize(rules, NAME(nc_sprintf(" %s", typed.bytes))),
				once);
			unstable += !nc_name_equal(nc_normalize(rules, once), once);
			if (!allows(rules, typed.bytes))
				continue;
			allowed++;
			not_nfc += !nc_name_equal(nc_to_nfc(typed), typed);
		}
		host_reset();
	}
	check(unstable == 0, "tidying is idempotent, and the same by either way");
	check(not_nfc == 0 && allowed > 1000, "all %d allowed names are in NFC",
		  allowed);
}

int
main(void)
{
	test_codes();
	test_everyday_names();
	test_alphabets();
	test_tidying();
	test_structure();
	test_properties();
	return done_testing();
}
