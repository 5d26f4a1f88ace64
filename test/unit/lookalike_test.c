/*
 * lookalike_test.c
 *		The look-alike key never changes, and never parts two similar names.
 *
 * test/icu/lookalikes.c compares the same code with ICU.
 */
#include "core/lookalike.h"
#include "text.h"

static NcName
key(NcName name)
{
	NcKeyBuffer buffer;

	return nc_name_of_string(nc_string_of(nc_lookalike_key(name, &buffer)));
}

static bool
same_key(NcName a, NcName b)
{
	return nc_name_equal(key(a), key(b));
}

static NcName
mapped(NcCode code, NcCodeMapping mapping)
{
	NcCode codes[NC_MAX_MAPPED_CODES];

	return nc_encode((NcCodes){codes, .length = mapping(code, codes)});
}

static int
itself(NcCode code, NcCode *result)
{
	result[0] = code;
	return 1;
}

static int
capital(NcCode code, NcCode *result)
{
	return itself(nc_code_upper_twin(code), result);
}

static const NcCodeMapping variants[] = {
	nc_code_look, nc_code_look_after_nfkc, nc_code_nfd, nc_code_nfkd,
	nc_code_fold, nc_code_lower,		   capital,		itself};

/* Rules with nothing but separators, which is all that the test reads. */
static const NcRules *
with_separators(const char *separators)
{
	NcRules *rules = nc_alloc(1, sizeof(NcRules));

	rules->separators = nc_string_of(NAME(separators));
	return rules;
}

static void
test_every_code_point(void)
{
	uint64_t digest = 0;
	int parted = 0;
	int lost_digits = 0;

	for (NcCode code = 1; code <= NC_LAST_CODE_POINT; code++)
	{
		NcName name;

		if (!nc_is_scalar_value(code))
			continue;
		name = mapped(code, itself);
		digest = digest * 31 + nc_hash(key(name).bytes, key(name).length);

		/* No table of the pairwise test has a character in these planes. */
		for (size_t i = 0; i < LENGTH(variants) && (code >> 16) % 14 < 3; i++)
		{
			NcName other = mapped(code, variants[i]);

			parted += !nc_name_equal(name, other) && !same_key(name, other) &&
					  (i < 2 || nc_names_look_alike(name, other, NULL));
		}
		if (nc_code_digit_value(code) >= 0)
			lost_digits += key(name).length == 0 ||
						   nc_names_look_alike(name, NAME(""), NULL);
		host_reset();
	}

	/* Indexes hold keys.  If this fails, mend the code and not the digest. */
	check(digest == 0xEB233A8F906FFC4E,
		  "no code point has changed its key: %016" PRIX64, digest);
	check(parted == 0, "a character has the key of its forms that look alike");
	check(lost_digits == 0, "no digit is dropped");
}

static void
check_pair(const char *a, const char *b, const NcRules *rules, bool expected)
{
	check(nc_names_look_alike(NAME(a), NAME(b), rules) == expected &&
			  nc_names_look_alike(NAME(b), NAME(a), rules) == expected &&
			  (!expected || same_key(NAME(a), NAME(b))),
		  "%s is %s %s", a, expected ? "like" : "unlike", b);
}

static void
test_examples(void)
{
	static const char *const alike[][2] = {
		{"Ivan", "lvan"},
		{"paypaI", "PayPal"},
		{"modern", "modem"},
		{"Instagram", "insta.gram"},
		{"Instagram", "inst\u0430grarn"},
		{"MlKE", "mike"},
		{"ALl", "ali"},
		{"ALl", "all"},
		{"Маша", "мaша"},
		{"Вова", "во_ва"},
		{"BOBA", "вова"},
		{"Борис", "6opиc"},
		{"Νίκος", "vίκoς"},
		{"NIKH", "νικη"},
		{"ΟΔΟΣ", "oδoς"},
		{"Հայկ", "hwյկ"},
		{"İstanbul", "ıstanbul"},
		{"lŞlK", "ışık"},
		{"straße", "strasse"},
		{"\u03F2arol", "carol"},
		{"νικο\u03F2", "νικος"},
		{"paypa\u04CF", "paypal"},
		{"\u017Fam", "sam"},
		{"\u017Fam", "fam"},
		{"m\u02DBke", "mike"},
		{"ｐａｙ－ｐａｌ", "paypal"},
		{"pay\u2013pal", "pay_pal"},
		{"pay\uA4F8pal", "pay pal"},
		{"pay\u200Bpal", "paypal"},
		{"jose\u0301", "josé"},
		{"a\u0301\u0323", "a\u0323\u0301"},
		{"كريم", "کریم"},
		{"ع\u0640لی", "علی"},
		{"\uFE83حمد", "أحمد"},
		{"علی\u0661\u0660", "علی۱۰"},
		{"カナ", "力ナ"},
		{"김민수", "\u1100\u1175\u11B7민수"},
	};
	static const char *const unlike[][2] = {
		{"ali", "all"},	   {"Ali", "All"},		 {"nike", "hike"},
		{"fun", "sun"},	   {"bob", "boss"},		 {"jose", "josé"},
		{"ali1", "ali10"}, {"ali5", "alis"},	 {"سارا۱۳۷۰", "سارا۱۳۷"},
		{"علی١٠", "علی١"}, {"رضا۲۰۰۵", "رضا۲۵"}, {"سارا", "شارا"},
		{"پریا", "ثریا"},  {"a+b", "ab"},		 {"カナ", "ガナ"},
		{"王一", "王"},
	};

	for (size_t i = 0; i < LENGTH(alike); i++)
		check_pair(alike[i][0], alike[i][1], NULL, true);
	for (size_t i = 0; i < LENGTH(unlike); i++)
		check_pair(unlike[i][0], unlike[i][1], NULL, false);

	check_pair("a+b", "ab", with_separators("+"), true);
	check_pair("a.b", "ab", with_separators("+"), false);
	check_pair("o\u02BBzbek", "o'zbek", with_separators("'"), true);
	check_pair("דויד", "דוד", with_separators("'"), false);
	check_pair("ノア", "ア", with_separators("/"), false);
	check_pair("a|b", "ab", with_separators("|"), false);
	check_pair("a|b", "alb", with_separators("|"), true);

	check(!same_key(NAME("राम"), NAME("रोमा")), "vowel signs stay in the key");
	check(!same_key(NAME("😀"), NAME("😺")), "and so do emoji");
}

/* Draws a code point, mostly from the blocks that have case or look-alikes. */
static NcCode
random_code(void)
{
	static const NcCodeRange blocks[] = {
		{' ', '~'},		  {' ', '~'},		  {0xA0, 0x6FF},
		{0x300, 0x52F},	  {0x900, 0x33FF},	  {0xA4D0, 0xAC80},
		{0xFB00, 0xFFEF}, {0x10280, 0x11DFF}, {0x1D400, 0x1F1FF}};
	NcCodeRange block = blocks[random_below(LENGTH(blocks))];

	return block.first + random_below((int) (block.last - block.first + 1));
}

/* Disguises random names, under random separators of any kind. */
static void
test_similar_names_share_a_key(void)
{
	int similar = 0;
	int parted = 0;
	int one_sided = 0;

	for (int round = 0; round < 30000; round++)
	{
		NcCode separators[] = {random_code(), random_code(), random_code()};
		const NcRules *rules = with_separators(
			nc_encode((NcCodes){separators, .length = 3}).bytes);
		NcBuffer buffers[2] = {{0}};
		NcName a;
		NcName b;

		for (int i = random_below(4); i >= 0; i--)
		{
			NcCode code = random_code();

			for (int side = 0; side < 2; side++)
			{
				nc_buffer_append(
					&buffers[side],
					mapped(code, variants[random_below(LENGTH(variants))]));
				if (random_below(8) == 0)
					nc_append_code(&buffers[side], separators[random_below(3)]);
			}
		}
		a = nc_buffer_finish(&buffers[0]);
		b = nc_buffer_finish(&buffers[1]);
		if (!nc_name_equal(a, b) && nc_names_look_alike(a, b, rules))
		{
			similar++;
			parted += !same_key(a, b);
			one_sided += !nc_names_look_alike(b, a, rules);
		}
		host_reset();
	}
	check(similar > 5000 && parted == 0, "%d similar pairs share their keys",
		  similar);
	check(one_sided == 0, "the test is symmetric");
}

static void
test_any_length(void)
{
	static const char *const parts[] = {"m", ".", "ی", "\uFDFA", "괜", "\xFF"};
	int wrong = 0;

	for (size_t i = 0; i < LENGTH(parts); i++)
	{
		for (int times = 0; times < 600; times++)
			wrong += !nc_name_equal(key(repeat(parts[i], times)),
									repeat(key(NAME(parts[i])).bytes, times));
		host_reset();
	}
	check(wrong == 0, "a long name's key is its characters' keys");
	CHECK_CANCELS(key(repeat("\uFDFA", 5000)));
	CHECK_CANCELS(nc_appearance(repeat("a", 5000), NULL));
}

int
main(void)
{
	test_every_code_point();
	test_examples();
	test_similar_names_share_a_key();
	test_any_length();
	return done_testing();
}
