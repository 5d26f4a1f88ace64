/*
 * generate.c
 *		Prints one of the headers in src/core/generated, from ICU's data.
 *
 * Run it through generate.sh.
 */
#include "tables.h"

/* The same as NcLooseClass. */
enum
{
	LETTER,
	IGNORED,
	SEPARATOR,
	SIGN
};

static UTransliterator *to_ascii;

/* For a letter such as the small capital H, the ASCII that its capital is. */
static char capital_looks[CODE_POINTS];

static Text
skeleton(Text text)
{
	return fold(confuse(normalize(nfkc_fold, confuse(normalize(nfkc, text)))));
}

static UTransliterator *
open_transliterator(const UChar *id)
{
	return utrans_openU(id, -1, UTRANS_FORWARD, NULL, 0, NULL, &status);
}

static Text
transliterate(UTransliterator *transliterator, Text text)
{
	int32_t limit = text.length;

	utrans_transUChars(transliterator, text.units, &text.length, MAX_UNITS, 0,
					   &limit, &status);
	return text;
}

/*
 * Normal forms, case and properties
 */

/* Hangul syllables are left to arithmetic. */
static uint32_t
canonical(UChar32 code)
{
	return code >= 0xAC00 && code <= 0xD7A3 ?
			   0 :
			   mapping(code, normalize(nfd, text_of(code)));
}

static uint32_t
compatible(UChar32 code)
{
	Text text = normalize(nfkd, text_of(code));

	return equal(text, normalize(nfd, text_of(code))) ? 0 : mapping(code, text);
}

static uint32_t
combining_class(UChar32 code)
{
	return u_getCombiningClass(code);
}

static uint32_t
folded(UChar32 code)
{
	return mapping(code, fold(text_of(code)));
}

static uint32_t
lowered(UChar32 code)
{
	return mapping(code, change_case(text_of(code), true));
}

static uint32_t
upper_twin(UChar32 code)
{
	UChar32 twin = u_toupper(code);

	return twin != code && only_code(change_case(text_of(twin), true)) == code ?
			   twin :
			   0;
}

/* The bits are those of NcProperty. */
static uint32_t
properties(UChar32 code)
{
	return u_hasBinaryProperty(code, UCHAR_DEFAULT_IGNORABLE_CODE_POINT) |
		   u_hasBinaryProperty(code, UCHAR_CASED) << 1 |
		   u_hasBinaryProperty(code, UCHAR_CASE_IGNORABLE) << 2 |
		   is_in(code, U_GC_L_MASK) << 3 | is_in(code, U_GC_M_MASK) << 4 |
		   is_in(code, U_GC_ND_MASK) << 5;
}

static int
compare_pairs(const void *a, const void *b)
{
	const UChar32 *x = a;
	const UChar32 *y = b;

	return x[0] != y[0] ? x[0] - y[0] : x[1] - y[1];
}

/* Rows of two code points and what they compose to, in order. */
static void
print_compositions(void)
{
	static UChar32 pairs[4096][3];
	int count = 0;

	for (UChar32 code = 1; code < CODE_POINTS; code++)
	{
		Text text = {.length = 0};
		int32_t at = 0;

		if (canonical(code) == 0 ||
			only_code(normalize(nfc, text_of(code))) != code)
			continue;
		text.length = unorm2_getRawDecomposition(nfc, code, text.units,
												 MAX_UNITS, &status);
		pairs[count][0] = next(&text, &at);
		pairs[count][1] = next(&text, &at);
		pairs[count++][2] = code;
	}
	qsort(pairs, count, sizeof(pairs[0]), compare_pairs);
	open_array("NcUnicodeComposition", "compositions");
	for (int i = 0; i < count; i++)
		print_row(pairs[i][0], pairs[i][1], pairs[i][2]);
	close_array();
}

static void
print_unicode(void)
{
	print_table("canonical_rows", canonical, 1);
	print_table("compatible_rows", compatible, 1);
	print_table("combining_class_rows", combining_class, 0);
	print_table("folded_rows", folded, 1);
	print_table("lowered_rows", lowered, 1);
	print_table("upper_twin_rows", upper_twin, 1);
	print_table("property_rows", properties, 0);
	print_compositions();
}

/*
 * The skeleton
 */

static uint32_t
prototype(UChar32 code)
{
	return survives_nfkd(code) ? mapping(code, confuse(text_of(code))) : 0;
}

static void
print_skeleton(void)
{
	print_table("prototype_rows", prototype, 1);
	print_ascii_table("ascii_skeletons", skeleton);
}

/*
 * The loose form
 */

/* The letter that a digit or a sign is written for, or 0. */
static UChar32
letter_for(UChar32 code)
{
	static const UChar signs[] = u"0123456789@$!|+i€£¢¥§¡";
	static const char letters[] = "olzeasgtbgaslltlelcysl";
	const UChar *found = code != 0 ? u_strchr32(signs, code) : NULL;

	return found != NULL ? letters[found - signs] : 0;
}

/* Marks that a word can do without.  The vowel signs of India are none. */
static bool
is_accent(UChar32 code)
{
	UScriptCode script = script_of(code);

	return is_in(code, U_GC_M_MASK) &&
		   (u_hasBinaryProperty(code, UCHAR_DIACRITIC) ||
			script == USCRIPT_INHERITED || script == USCRIPT_ARABIC ||
			script == USCRIPT_HEBREW || script == USCRIPT_CYRILLIC);
}

/*
 * The skeleton without strokes and hooks.  In Arabic script, the skeleton's
 * marks are the dots that tell letters apart, so those stay.
 */
static Text
look_of(Text text)
{
	Text whole = skeleton(text);
	Text look = {.length = 0};
	int32_t at = 0;
	bool keep_marks = script_of(next(&text, &at)) == USCRIPT_ARABIC;

	for (at = 0; at < whole.length;)
	{
		UChar32 code = next(&whole, &at);

		if (is_in(code, U_GC_L_MASK | U_GC_N_MASK) ||
			(is_in(code, U_GC_M_MASK) && (keep_marks || !is_accent(code))))
			append(&look, code);
	}
	return look;
}

/* Spells a look in ASCII letters, as far as it can be. */
static Text
in_letters(Text look)
{
	Text result = {.length = 0};

	for (int32_t at = 0; at < look.length;)
	{
		UChar32 code = next(&look, &at);
		Text part = text_of(capital_looks[code] ? capital_looks[code] : code);

		if (script_of(only_code(part)) == USCRIPT_LATIN)
		{
			Text ascii = skeleton(fold(transliterate(to_ascii, part)));

			part = is_alphanumeric_ascii(ascii) ? ascii : part;
		}
		for (int32_t i = 0; i < part.length;)
		{
			code = next(&part, &i);
			append(&result,
				   code < 0x80 && letter_for(code) ? letter_for(code) : code);
		}
	}
	return result;
}

static void
find_capital_looks(void)
{
	for (UChar32 code = 1; code < CODE_POINTS; code++)
	{
		UChar32 small;
		Text capital;

		if (u_toupper(code) == code)
			continue;
		small = only_code(look_of(text_of(code)));
		capital = look_of(text_of(u_toupper(code)));
		if (equal(capital, skeleton(text_of('m'))))
			capital = text_of('m');
		if (small >= 0x80 && only_code(capital) != 0 &&
			is_alphanumeric_ascii(capital) && capital_looks[small] == 0)
			capital_looks[small] = (char) only_code(capital);
	}
}

/*
 * Is it a letter only in name, as the modifier apostrophe is?  Hebrew's yod and
 * the kana "ku" look like punctuation too, but words need them.
 */
static bool
serves_as_punctuation(UChar32 code)
{
	return (is_in(code, U_GC_LM_MASK) || script_of(code) == USCRIPT_LATIN) &&
		   look_of(fold(text_of(code))).length == 0;
}

static uint32_t
loose_class(UChar32 code)
{
	const UChar32 tatweel = 0x640;

	if (u_hasBinaryProperty(code, UCHAR_DEFAULT_IGNORABLE_CODE_POINT) ||
		is_in(code, U_GC_CF_MASK) || is_accent(code) || code == tatweel)
		return IGNORED;
	if (is_in(code, U_GC_L_MASK | U_GC_M_MASK | U_GC_CN_MASK | U_GC_CO_MASK))
		return serves_as_punctuation(code) ? SEPARATOR : LETTER;
	if (is_in(code, U_GC_N_MASK) || letter_for(code) != 0)
		return SIGN;
	return code >= 0x80 && is_alphanumeric_ascii(look_of(text_of(code))) ?
			   SIGN :
			   SEPARATOR;
}

/* A letter goes by its small form, so that every case gives the same. */
static Text
loose(Text text)
{
	UChar32 code = only_code(text);
	Text look = look_of(fold(text));

	if (loose_class(code) == IGNORED || loose_class(code) == SEPARATOR)
		return (Text){.length = 0};
	if (letter_for(code) != 0)
		return text_of(letter_for(code));
	if (u_isdigit(code) && !is_alphanumeric_ascii(look))
		return text_of(letter_for('0' + u_charDigitValue(code)));
	return look.length > 0 ? in_letters(look) : fold(text);
}

static uint32_t
loose_mapping(UChar32 code)
{
	return survives_nfkd(code) &&
				   (loose_class(code) == LETTER || loose_class(code) == SIGN) ?
			   mapping(code, loose(text_of(code))) :
			   0;
}

static void
print_loose(void)
{
	find_capital_looks();
	print_table("class_rows", loose_class, 0);
	print_table("loose_rows", loose_mapping, 1);
}

/*
 * Latin spellings
 */

/*
 * Letters, each with its spelling, where ICU has none, or one that depends on
 * the context or is not what people write.
 */
static const UChar usual_spellings[] =
	u"еe ёe ъ ь ыy эe їyi єye ўu ђdj әa ғgh қq ңng өo ұu үu һh ҳh ҷj ҙz ҡq ҫs җzh "
	u"ҝg ҹj ҥng ҧp ҩo ҭt ҵts ҽch ӡdz ӄq ӈng ӏ əe ǝe ʒzh ɔo ɣgh ɩi ըe "
	u"ڕr ڵl ڤv ۆo ێe ۇu ۈu ۋw ېe ټt ډd ړr ږzh ښsh ځdz څts ڼn ګg ۍi "
	u"عa ء ىa ةa شsh چch ژzh خkh غgh ثth ذdh یi يi ےe ہh ھh ۃa ەe ٹt ڈd ڑr ںn ٱa "
	u"אa עa שsh צts ץts ー っ= ッ= ᄅr ";

/* Do the script's consonants have a vowel, which a sign replaces? */
static bool
is_indic(UChar32 code)
{
	return code >= 0x900 && code <= 0xD7F;
}

static bool
replaces_vowel(UChar32 code)
{
	int category = u_getIntPropertyValue(code, UCHAR_INDIC_SYLLABIC_CATEGORY);

	return u_strchr32(u"ぁぃぅぇぉゃゅょァィゥェォャュョ", code) != NULL ||
		   (is_indic(code) &&
			(category == U_INSC_VOWEL_DEPENDENT || category == U_INSC_VIRAMA));
}

/*
 * Small letters only, with the marks that core/respell.c explains.  Han is left
 * out, since its readings depend on the language.
 */
static uint32_t
latin(UChar32 code)
{
	static UTransliterator *to_latin;
	const UChar *usual = u_strchr32(usual_spellings, code);
	Text result = {.length = 0};
	Text text;

	if (code < 0x80 || !is_in(code, U_GC_L_MASK | U_GC_M_MASK) ||
		lowered(code) != 0 || compatible(code) != 0 ||
		script_of(code) == USCRIPT_HAN || (code >= 0xAC00 && code <= 0xD7A3))
		return 0;
	if (usual != NULL)
	{
		while (*++usual != ' ')
			append(&result, *usual);
		return mapping(code, result);
	}

	if (to_latin == NULL)
		to_latin = open_transliterator(
			u"Russian-Latin/BGN; Greek-Latin/UNGEGN; Any-Latin; Latin-ASCII; Lower");
	text = transliterate(to_latin, text_of(code));
	if (replaces_vowel(code))
		append(&result, '<');
	for (int32_t at = 0; at < text.length;)
	{
		UChar32 part = next(&text, &at);

		if (part >= 'a' && part <= 'z')
			append(&result, part);
		else if (is_in(part, U_GC_LC_MASK | U_GC_LO_MASK) || part == code)
			return 0;
	}
	return mapping(code, result);
}

static void
print_latin(void)
{
	print_table("latin_rows", latin, 1);
}

int
main(int argc, char **argv)
{
	static const struct
	{
		const char *name;
		void (*print)(void);
	} files[] = {
		{"unicode", print_unicode},
		{"skeleton", print_skeleton},
		{"loose", print_loose},
		{"latin", print_latin},
	};

	open_icu();
	to_ascii = open_transliterator(u"Latin-ASCII");
	require(argc == 2, "starting");

	for (size_t i = 0; i < sizeof(files) / sizeof(files[0]); i++)
	{
		if (strcmp(argv[1], files[i].name) != 0)
			continue;
		print_head(argv[1]);
		files[i].print();
		print_sequences();
		require(fflush(stdout) == 0, "printing");
		return 0;
	}
	require(false, "finding the table");
}
