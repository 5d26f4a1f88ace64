/*
 * lists_test.c
 *		Coarse keys, disguises, wildcards, exceptions and list files.
 */
#include "model.h"
#include "text.h"

/* An entry, the names that it matches, and names that it does not. */
typedef struct Example
{
	const char *entry;
	const char *matched; /* each list has spaces between its names */
	const char *spared;
	const char *languages;
	const char *allowed;
} Example;

static const Example whole_words[] = {
	{"toad",
	 "toad TOAD mr.toad toad99 7toad t0ad to4d t.o.a.d t.0.a.d tóad tоаd ｔｏａｄ to\u200Bad toad!",
	 .spared = "toads mrtoad road"},
	{"swamp rat", "swamprat swamp_rat SwampRat swarnp.rat",
	 .spared = "swamp swamprats"},

	/* An entry's digits and marks mean themselves. */
	{"411", "411 bob411 ۴۱۱", .spared = "ali a11 4111 41"},
	{"h4x", "h4x", .spared = "hax"},
	{"chó", "chó CHÓ cho\u0301 con.chó", .spared = "chợ cho chò ch0"},
	{"ข่าว", "ข่าว", .spared = "ข้าว ขาว"},
	{"ขาว", "ขาว", .spared = "ข้าว"},
	{"バカ", "バカ ﾊﾞｶ", .spared = "アルパカ ハカ"},
	{"ハカ", "ハカ", .spared = "パカ"},
	{"høre", "HØRE", .spared = "hore h0re"},
	{"мой", "МОЙ", .spared = "мои"},
	{"मल", "मल", .spared = "मेल म्ल"},
	{"وزغ", "وزغ وَزغ وزغ۱۲ وـزغ وززززغ", .spared = "وزغها"},

	/* A letter of the site's languages is itself. */
	{"sık", "sık SIK", "şık sik", .languages = "tr"},
	{"sık", "sık", .spared = "şık sik"},
	{"sik", "sik SİK s1k", "şık sık şik", .languages = "tr"},
	{"sik", "şık sık", "", .languages = "en"},
	{"ano", "ano ãno", "año", .languages = "es"},
	{"ano", "año", "", .languages = "any"},
	{"cop", "cop cоp", "сор", .languages = "en,ru"},
	{"сор", "сор сoр", "cop", .languages = "en,ru"},
	{"сор", "cop", "", .languages = "en"},
	{"كيك", "کیک", "", .languages = "fa"},
	{"aether", "æther", "", .languages = "en"},
	{"aether", "", "æther", .languages = "da"},

	/* Look-alikes have a direction, and count before NFKC too. */
	{"slime", "sllme s1ime sIime SLIME sl!me", .spared = "siime"},
	{"all", "all a||", .spared = "ali ALI"},
	{"scam", "sϲam ſcam scarn SCAΜ", .spared = "scan"},
	{"newt", "ΝEWT", .spared = "mewt"},

	/* Digits on their own, or after a plain short name, are a number. */
	{"sos", "s0s so5 5os $0$", .spared = "505 maria505 so.5"},
	{"eel", "e3l 33l", .spared = "331 maria_331 ee1"},
	{"opal", "0pal op4l 0pa1", .spared = "opa1 opa_1 oppa1"},
	{"hoob", "h00b hoo8", .spared = "ho08"},
	{"scandal", "scanda1", .spared = "scanda.1"},

	/* A letter may be stretched.  In a short word, twice is not enough. */
	{"toad", "toaaad ttoad toadd tooad t0oad TOOOAAAD", .spared = "to.oad"},
	{"god", "goood goddd", .spared = "good"},
	{"sit", "siiit slllt", .spared = "sillt silt"},
	{"moss", "mosss mmmoss", .spared = "mos"},
	{"opal", "oppal", .spared = "oppa.l OppaL"},
	{"아나", "아나", .spared = "안나"},

	/* Words end at a capital, and scripts without spaces match anywhere. */
	{"toad", "BigToadKing myToad XMLToad 大toad王", .spared = "Bigtoad TOADS"},
	{"жаба", "МояЖаба", .spared = "жабалар"},
	{"ばか", "おまえはばか", .spared = "はか"},
	{"笨蛋", "大笨蛋", .spared = "笨"},
	{"หมา", "ไอ้หมา", .spared = "หม้า"},

	/* An exception matches as it is spelled, without case. */
	{"toad", "toad big.toad t0.ad to.ad.toad", "go.to.ad GO_TO_AD",
	 .allowed = "to ad"},
	{"corny", "corny c0my", "comy", .allowed = "comy"},
	{"sos", "sos", "505", .allowed = "505"},
	{"sik", "sik sık", "şık ŞıK s\u0327ık", .allowed = "şık"},
	{"aether", "aether", "æther", .allowed = "æther"},
};

static const Example parts[] = {
	{"newt", "newton xn3wtx neeewt mrnewt", .spared = "mewt new"},
	{"sos", "xsosx", .spared = "maria505 carlos05 carlos05x"},
	{"newt", "newt_on n3wton newton.newt", "Newtonian annnewton",
	 .allowed = "newton"},
	{"ana", "ana", "banana", .allowed = "banana"},
};

static const Example reservations[] = {
	{"admin",
	 "admin ADMIN admln adm1n 4dmin ad.min adrnin аdmin ádmin adminn admiiin",
	 .spared = "admins my.admin"},
	{"mail", "ma1l maiI m4i1", .spared = "mali mai1"},
	{"411", "411", .spared = "ali"},
	{"lan", "1an", .spared = "Ian"},
	{"edit", "3dit", .spared = "ed17"},
	{"paypal", "paypa1 paypaI paypaӏ", .spared = "paypai"},
	{"modern", "modern m0dern", "modem", .allowed = "modem"},
	{"root", "root", "", .allowed = "root"},
	{"acme*", "acme 4cme_inc aaacme", .spared = "my.acme"},
	{"mail*", "mai1box", .spared = "malik"},
	{"*_bot", "my_bot my.b0t MyBot", .spared = "robot"},
	{"a_*_z", "a.b.z", .spared = "ab.z a.bz"},
	{"team1*", "team.1.x", .spared = "teamlead"},
	{"*staff*", "st4ff2 stafford.staff", "stafford", .allowed = "stafford"},
	{"*f*k*", "frankfork", "frank", .allowed = "frank"},
	{"_*", "_ _x", .spared = "x_"},
	{"mas*", "Maße", .spared = "ma"},
	{"*", "x ..", "y", .allowed = "y"},
};

static const char *
find(NcMatcher *matcher, NcName name, const NcMatching *matching)
{
	NcLoose loose;

	nc_loose_skim(&loose, name);
	return nc_matcher_find(matcher, &loose, matching);
}

/* Returns those of the names for which the matcher gives the other answer. */
static const char *
misjudged(const NcMatching *matching, const char *names, bool expected)
{
	const char *wrong = "";

	for (char *name = strtok(nc_string_of(NAME(names)), " "); name != NULL;
		 name = strtok(NULL, " "))
	{
		if ((find(matching->exceptions, NAME(name), matching) != NULL) !=
			expected)
			wrong = nc_sprintf("%s %s", wrong, name);
	}
	return wrong;
}

static void
test_examples(const Example *examples, size_t count, NcEntryKind kind)
{
	for (const Example *example = examples; example < examples + count;
		 example++)
	{
		NcMatching matching = {nc_matcher_create(), .lookalikes = true};

		nc_matcher_add(matching.exceptions, NAME(example->entry), kind,
					   NC_NEVER_EXPIRES);
		if (example->allowed != NULL)
			nc_matcher_add(matching.exceptions, NAME(example->allowed),
						   NC_ALLOWED_WORD, NC_NEVER_EXPIRES);
		if (example->languages != NULL)
			nc_languages_parse(NAME(example->languages), &matching.languages);
		check_string(
			nc_sprintf("%s%s", misjudged(&matching, example->matched, true),
					   misjudged(&matching, example->spared, false)),
			"",
			nc_sprintf("%s matches \"%s\", and not \"%s\"", example->entry,
					   example->matched, example->spared));
	}
}

/* A reservation is found by its key, so no change of case may alter that. */
static void
test_keys(void)
{
	NcLoose loose;
	int wrong = 0;

	nc_loose_skim(&loose, NAME("4_Dmm1ñ"));
	check_name(nc_encode(nc_codes_of(loose.key)), "adnln", "a key is coarse");
	for (NcCode code = 1; code < 0x20000; code++)
	{
		NcCharacter character;
		NcLoose folded;

		if (!nc_character_of(code, &character))
			continue;
		nc_loose_read(&folded, nc_case_fold(character.text));
		wrong += nc_hash_loosely(character.text) != nc_loose_hash(&folded);
		host_reset();
	}
	check(wrong == 0, "neither case folding nor skimming changes a key");
}

static void
test_one_wildcard(void)
{
	int wrong = 0;

	for (int i = 0; i < 50000; i++)
	{
		const char *pattern = random_string("abé**", 0, 6);
		const char *name = random_string("aabéã*", 0, 7);

		wrong += nc_wildcard_matches(NAME(pattern), NAME(name)) !=
				 model_wildcard(pattern, name);
		host_reset();
	}
	check(wrong == 0, "a wildcard agrees with the model");
	CHECK_CANCELS(nc_wildcard_matches(NAME("*aab"), repeat("a", 5000)));
}

/* Returns a random name, half of the time built around an entry. */
static const char *
name_near(const char *entry, const char *letters)
{
	NcBuffer name = {0};
	NcCharacter character;

	if (random_below(2) == 0)
		return random_string(letters, 0, 9);
	for (NcName rest = NAME(entry); nc_next_character(&rest, &character);)
	{
		if (character.code == '*' || random_below(8) == 0)
			nc_buffer_append(&name, NAME(random_string(letters, 0, 2)));
		if (character.code != '*')
			nc_buffer_append(&name, character.text);
	}
	return nc_sprintf("%s%s", nc_buffer_finish(&name).bytes,
					  random_string(letters, 0, 1));
}

/* Compares random lists with the model, while they grow. */
static void
test_lists(int lists, int entries, const char *letters, int min_length)
{
	int wrong = 0, matched = 0, names = 0;

	for (int list = 0; list < lists; list++)
	{
		Model model = {.matcher = nc_matcher_create()};

		for (int i = 0; i < entries; i++)
		{
			NcEntryKind kind = random_below(NC_WORD_KINDS + 1);
			const char *entry = random_string(kind == NC_RESERVED_NAME ?
												  nc_sprintf("%s***", letters) :
												  letters,
											  min_length, min_length + 4);

			model_add(&model, entry, kind);
			for (int j = 0; j < 4; j++, names++)
			{
				bool matches;

				wrong += !model_agrees(&model, name_near(entry, letters), j % 2,
									   &matches);
				matched += matches;
			}
		}
		host_reset();
	}
	check(wrong == 0 && matched > names / 20 && matched < names * 9 / 10,
		  "lists of %d agree with the model: %d of %d match, %d wrongly",
		  entries, matched, names, wrong);
}

static bool
is_listed(void *gone, const char *word, NcEntryKind kind)
{
	(void) kind;
	return strcmp(word, gone) != 0;
}

static void
test_entries_that_end(void)
{
	NcMatcher *matcher = nc_matcher_create();
	NcMatching matching = {matcher, .is_listed = is_listed, .arg = ""};

	nc_matcher_add(matcher, NAME("Acme*"), NC_RESERVED_NAME, 100);
	nc_matcher_add(matcher, NAME("newt"), NC_ANYWHERE, NC_NEVER_EXPIRES);
	nc_matcher_add(matcher, NAME("newt"), NC_ANYWHERE, NC_NEVER_EXPIRES);
	nc_matcher_add(matcher, NAME("newton"), NC_ALLOWED_WORD, NC_NEVER_EXPIRES);
	check(nc_matcher_length(matcher) == 3, "a word is added once");
	check_string(find(matcher, NAME("acme1"), &matching), "Acme*",
				 "an entry is named as it was given");
	check_string(find(matcher, NAME("4cme"), &matching), NULL,
				 "a disguise needs the option");
	host.now = 100;
	check_string(find(matcher, NAME("acme1"), &matching), NULL,
				 "a wildcard expires");
	matching.arg = "newton";
	check_string(find(matcher, NAME("newton"), &matching), "newt",
				 "an allowed word that is gone excuses nothing");
	matching.arg = "newt";
	check_string(find(matcher, NAME("newt"), &matching), NULL,
				 "a word that is gone blocks nothing");
}

/* Work is counted by how often the core lets its host cancel it. */
static int
work_to_spare(NcMatcher *matcher, NcName name)
{
	int work;

	host.checks_until_cancel = INT32_MAX;
	work = find(matcher, name, &(NcMatching){matcher, .lookalikes = true}) ==
				   NULL ?
			   INT32_MAX - host.checks_until_cancel :
			   INT32_MAX;
	host.checks_until_cancel = 0;
	return work;
}

static void
test_long_names(void)
{
	NcMatcher *matcher = nc_matcher_create();

	nc_matcher_add(matcher, NAME("ab"), NC_ANYWHERE, NC_NEVER_EXPIRES);
	nc_matcher_add(matcher, NAME("*ba*"), NC_RESERVED_NAME, NC_NEVER_EXPIRES);
	nc_matcher_add(matcher, repeat("ab", 500), NC_ALLOWED_WORD,
				   NC_NEVER_EXPIRES);
	nc_matcher_add(matcher, NAME("toad"), NC_WHOLE_WORD, NC_NEVER_EXPIRES);
	check(work_to_spare(matcher, repeat("ab", 10000)) < 100000,
		  "a long allowed word excuses a long name in linear time");
	check_string(find(matcher,
					  NAME(nc_sprintf("to%sd", repeat("a", 5000).bytes)),
					  &(NcMatching){0}),
				 "toad", "no stretch is too long");
	check_string(find(matcher,
					  NAME(nc_sprintf("%s toad", repeat("ﷺ", 20).bytes)),
					  &(NcMatching){0}),
				 "toad", "a name may have more glyphs than bytes");
	CHECK_CANCELS(find(matcher, repeat("xtoadx", 5000), &(NcMatching){0}));
}

static void
test_list_files(void)
{
	static const struct
	{
		const char *entry;
		NcLineForm form;
	} forms[] = {
		{"two words", NC_PLAIN_LINE}, {"[deleted]", NC_PLAIN_LINE},
		{"a,b", NC_DELIMITED_LINE},	  {"'a'", NC_CSV_LINE},
		{"[\"a\"]", NC_JSON_LINE},	  {"- a", NC_BULLET_LINE},
		{"a\uFFFD", NC_GARBLED_LINE},
	};
	NcName rest = NAME("\uFEFFone\r\n# note\n c# # why\rt\u200Bwo\u2028last");
	NcBuffer entries = {0};
	NcName line;

	while (nc_next_line(&rest, &line))
	{
		nc_buffer_append(&entries, nc_line_entry(line));
		nc_buffer_append_byte(&entries, '|');
	}
	check_name(nc_buffer_finish(&entries), "one||c#|two|last|",
			   "line ends, comments and stray marks");
	for (size_t i = 0; i < LENGTH(forms); i++)
		check(nc_line_form(NAME(forms[i].entry)) == forms[i].form,
			  "the form of %s", forms[i].entry);
}

int
main(void)
{
	test_examples(whole_words, LENGTH(whole_words), NC_WHOLE_WORD);
	test_examples(parts, LENGTH(parts), NC_ANYWHERE);
	test_examples(reservations, LENGTH(reservations), NC_RESERVED_NAME);
	test_keys();
	test_one_wildcard();
	test_lists(1500, 8, "aamrnil1I_éΝæ", 2);
	test_lists(2, 300, "abcdefghjknopqstuvwxyzжщюя", 4);
	test_lists(20, 8, "abcd", 34);
	test_entries_that_end();
	test_long_names();
	test_list_files();
	return done_testing();
}
