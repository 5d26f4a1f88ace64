/*
 * unicode_test.c
 *		Decoding, normal forms, case and skeletons, in UTF-8 and in LATIN1.
 */
#include "core/unicode.h"
#include "text.h"

/* Letters, look-alikes, marks of several classes, jamo and ignorables. */
#define TRICKY                                                                 \
	"aAIl1m.-ßİΣςаоÅ\u212Aǆﬁ\u0301\u0323\u0308\u0345\u1100\u1161\u11A8가\u200D\u00AD\u2013۰"

static NcName
skeleton(const char *name, const char *ignore)
{
	return nc_skeleton(NAME(name), NAME(ignore));
}

static NcName
decomposed(NcName name)
{
	NcCodes string = nc_decode(name);

	nc_codes_map(&string, nc_code_nfd);
	nc_codes_order_marks(&string);
	return nc_encode(string);
}

static bool
keep_none(NcCode code, const void *argument)
{
	(void) code;
	return argument != NULL;
}

static void
test_every_code_point(void)
{
	uint64_t digest = 0;
	int wrong = 0;

	for (NcCode code = 1; code <= NC_LAST_CODE_POINT; code++)
	{
		NcCharacter character, read;
		NcName key;

		if (!nc_character_of(code, &character))
		{
			wrong += !nc_code_between(code, 0xD800, 0xDFFF);
			continue;
		}
		key = nc_skeleton(character.text, NAME(""));
		digest = digest * 31 + nc_hash(key.bytes, key.length);
		wrong += !nc_next_character(&character.text, &read) ||
				 read.code != code || character.text.length != 0;
		host_reset();
	}
	check(wrong == 0, "every code point is encoded and decoded");

	/* Indexes hold skeletons.  If this fails, mend the code, not the digest. */
	check(digest == UINT64_C(0x9156804fcd54032c),
		  "no code point has changed its skeleton: %" PRIx64, digest);
}

static void
test_malformed(void)
{
	/* Cut short, no lead, overlong, a surrogate, and beyond Unicode. */
	static const char *const inputs[] = {"\xE2\x82",		 "\x80\xBF",
										 "\xC0\xAA",		 "\xED\xA0\x80",
										 "\xF4\x90\x80\x80", "\xFF"};

	for (size_t i = 0; i < LENGTH(inputs); i++)
	{
		NcName name = NAME(inputs[i]);

		check(nc_count_characters(name) == name.length &&
				  nc_name_equal(nc_case_fold(name), name),
			  "malformed UTF-8 %zu is kept, byte by byte", i);
	}
}

static void
test_examples(void)
{
	check_name(nc_trim(NAME("\uFEFF a b\u3000\n")), "a b", "trimming");
	check_name(nc_clip(NAME("añb"), 2), "a", "clipping splits no character");
	check_name(nc_to_nfc(NAME("s\u0307\u0323")), "\u1E69", "NFC orders marks");
	check_name(nc_to_nfc(NAME("\u1100\u1161\u11A8")), "각", "NFC of Hangul");
	check_name(nc_case_fold(NAME("Straße ΟΣ")), "strasse οσ", "full folding");
	check_name(nc_lower_except(NAME("ΣΟΣ Σ"), keep_none, NULL), "σος σ",
			   "a final sigma");
	check_name(skeleton("Pаypa1", ""), "paypal", "a Cyrillic a, and a one");
	check_name(skeleton("Iim", ""), "lirn", "appearance comes before case");
	check_name(skeleton("a-b\u2013c.d", "-"), "abc.d", "an ignored look-alike");
	check_name(skeleton("l|", "|"), "l", "ignoring a sign drops no letter");
}

static void
test_properties(void)
{
	int nfc = 0, fold = 0, keys = 0, paths = 0;

	for (int i = 0; i < 5000; i++)
	{
		NcName name = NAME(random_string(TRICKY, 0, 8));
		NcName other = decomposed(name);
		NcName folded = nc_case_fold(name);
		const char *ascii = random_string("aAIl10mrn|._- ~", 0, 140);

		nfc += !nc_name_equal(nc_to_nfc(name), nc_to_nfc(other)) ||
			   !nc_name_equal(decomposed(nc_to_nfc(name)), other);
		fold += !nc_name_equal(folded, nc_case_fold(other)) ||
				!nc_name_equal(folded, nc_case_fold(folded));
		keys +=
			!nc_name_equal(skeleton(name.bytes, ""), skeleton(other.bytes, ""));

		/* A zero-width joiner is dropped, but rules out both short cuts. */
		paths += !nc_name_equal(skeleton(ascii, "._"),
								skeleton(nc_sprintf("%s\u200D", ascii), "._"));
		host_reset();
	}
	check(nfc == 0, "NFC is one form for equivalent strings");
	check(fold == 0, "folding is idempotent, and alike for equivalent strings");
	check(keys == 0, "equivalent strings have one skeleton");
	check(paths == 0, "the skeleton's ASCII path agrees with the general one");
}

static int
one_byte(const char *character)
{
	(void) character;
	return 1;
}

/* LATIN1, except that 0x81 has no code point, as in WIN1252. */
static bool
convert_latin1(const char *character, int length, bool to_utf8,
			   char result[NC_CONVERTED_BYTES])
{
	const unsigned char *bytes = (const unsigned char *) character;

	if (to_utf8)
	{
		sprintf(result, "%c%c", 0xC0 | bytes[0] >> 6, bytes[0] & 0xBF);
		return bytes[0] != 0x81;
	}
	sprintf(result, "%c", (bytes[0] << 6 | (bytes[1] & 0x3F)) & 0xFF);
	return length == 2 && bytes[0] <= 0xC3;
}

static void
test_other_encoding(void)
{
	static const NcEncoding latin1 = {one_byte, convert_latin1, false};

	host.encoding = &latin1;
	check_name(nc_case_fold(NAME("\xDC\xDF")), "\xFCss", "LATIN1 is folded");
	check_name(nc_case_fold(NAME("\xB5\x81")), "\xB5\x81",
			   "a character stays if its folding or its code point is missing");
	check_name(skeleton("\xFC", ""), "uUIADZ",
			   "a skeleton escapes code points");
	host.encoding = NULL;
}

int
main(void)
{
	test_every_code_point();
	test_malformed();
	test_examples();
	test_properties();
	test_other_encoding();
	CHECK_CANCELS(nc_skeleton(repeat("\uFDFA", 5000), NAME("")));
	CHECK_CANCELS(nc_case_fold(repeat("Ü", 5000)));
	return done_testing();
}
