/*
 * languages.c
 *		Prints src/core/generated/languages.h or structure.h, from the CLDR and
 *		UTS 39 data in ICU.
 *
 * No index stores what these tables decide, so unlike the skeleton's they may
 * follow a newer ICU.  Run this through generate.sh.
 */
#include <ctype.h>

#include <unicode/uloc.h>
#include <unicode/ulocdata.h>
#include <unicode/unum.h>

#include "core/structure.h"
#include "tables.h"

#define MAX_TEXT 256

/* Every ideograph, since people's names have ones that no school list does. */
#define HAN "[:Unified_Ideograph:]々〇"

/*
 * The languages, each with the characters that its names need and CLDR's main
 * exemplars lack or UTS 39 does not recommend, as the inside of a UnicodeSet.
 */
static const struct
{
	const char *code;
	const char *extra;
} languages[] = {
	{"af"},
	{"am"},
	{"ar"},
	{"as"},
	{"az"},
	{"be", "ʼ"},
	{"bg"},
	{"bn"},
	{"bo", "\\u0F71"},
	{"bs"},
	{"ca", "·"},
	{"ckb", "ءھ"},
	{"cs"},
	{"cy", "ẁẃẅ"},
	{"da", "é"},
	{"de", "é"},
	{"el"},
	{"en"},
	{"es"},
	{"et"},
	{"eu", "áéíóúü"},
	{"fa", "إ"},
	{"fi", "é"},
	{"fil"},
	{"fr"},
	{"ga"},
	{"gl"},
	{"gu", "ૐ"},
	{"ha", "ʼ"},
	{"he", "׳״"},
	{"hi", "ॐ"},
	{"hr"},
	{"hu"},
	{"hy", "և"},
	{"id"},
	{"ig"},
	{"is"},
	{"it", "ó"},
	{"ja", HAN "〆・ゔヷ-ヺ"},
	{"jv"},
	{"ka"},
	{"kk"},
	{"km"},
	{"kn", "\\u0CBC"},
	{"ko", HAN},
	{"ku"},
	{"ky", "вфцщь"},
	{"lo", "ຳໜໝ"},
	{"lt"},
	{"lv"},
	{"mk"},
	{"ml", "\\u0D4C"},
	{"mn"},
	{"mr", "ॐॲ"},
	{"ms"},
	{"mt"},
	{"my"},
	{"nb", "èê"},
	{"ne", "ॐ"},
	{"nl", "çèê"},
	{"no", "èê"},
	{"or"},
	{"pa"},
	{"pl"},
	{"ps"},
	{"pt", "ü"},
	{"ro"},
	{"ru"},
	{"sd", "ئ"},
	{"si", "ඞ"},
	{"sk"},
	{"sl", "ćđ"},
	{"so"},
	{"sq"},
	{"sr"},
	{"sr-Latn"},
	{"su"},
	{"sv", "ü"},
	{"sw"},
	{"ta"},
	{"te", "\\u0C01ఱ"},
	{"tg"},
	{"th", "ำ"},
	{"tk"},
	{"tr", "âîû"},
	{"ug", "ئ"},
	{"uk", "ʼ"},
	{"ur", "آأؤئںۂۃۓ\\u064B\\u0651\\u0670"},
	{"uz", "ʻʼ"},
	{"vi"},
	{"yo", "\\u0300\\u0301\\u0304"},
	{"yue", HAN},
	{"zh", HAN},
	{"zu"},
};

/* The scripts that UTS 39 recommends, except for those of East Asia. */
static const UScriptCode recommended[] = {
	USCRIPT_LATIN,	  USCRIPT_GREEK,	USCRIPT_CYRILLIC,	USCRIPT_ARABIC,
	USCRIPT_HEBREW,	  USCRIPT_THAI,		USCRIPT_LAO,		USCRIPT_KHMER,
	USCRIPT_MYANMAR,  USCRIPT_TIBETAN,	USCRIPT_DEVANAGARI, USCRIPT_BENGALI,
	USCRIPT_GURMUKHI, USCRIPT_GUJARATI, USCRIPT_ORIYA,		USCRIPT_TAMIL,
	USCRIPT_TELUGU,	  USCRIPT_KANNADA,	USCRIPT_MALAYALAM,	USCRIPT_SINHALA,
	USCRIPT_ARMENIAN, USCRIPT_GEORGIAN, USCRIPT_ETHIOPIC,	USCRIPT_THAANA,
};

/* A script's bits, augmented as in section 5.1 of UTS 39. */
static NcScripts
bits_of(UScriptCode script)
{
	switch (script)
	{
		case USCRIPT_COMMON:
		case USCRIPT_INHERITED:
			return NC_ALL_SCRIPTS;
		case USCRIPT_HAN:
			return NC_JAPANESE | NC_KOREAN | NC_CHINESE;
		case USCRIPT_HIRAGANA:
		case USCRIPT_KATAKANA:
		case USCRIPT_JAPANESE:
			return NC_JAPANESE;
		case USCRIPT_HANGUL:
		case USCRIPT_KOREAN:
			return NC_KOREAN;
		case USCRIPT_BOPOMOFO:
		case USCRIPT_SIMPLIFIED_HAN:
		case USCRIPT_TRADITIONAL_HAN:
			return NC_CHINESE;
		default:
			for (int i = 0; i < NC_LENGTHOF(recommended); i++)
			{
				if (recommended[i] == script)
					return 1U << i;
			}
			return NC_RARE_SCRIPT;
	}
}

/*
 * The structure of names
 */

static int
direction_flag(UChar32 code)
{
	switch (u_charDirection(code))
	{
		case U_LEFT_TO_RIGHT:
			return NC_LEFT_TO_RIGHT;
		case U_RIGHT_TO_LEFT:
		case U_RIGHT_TO_LEFT_ARABIC:
			return NC_RIGHT_TO_LEFT;
		case U_EUROPEAN_NUMBER:
			return NC_EUROPEAN_NUMBER;
		case U_ARABIC_NUMBER:
			return NC_ARABIC_NUMBER;
		default:
			return 0;
	}
}

static int
joining_flags(UChar32 code)
{
	switch (u_getIntPropertyValue(code, UCHAR_JOINING_TYPE))
	{
		case U_JT_DUAL_JOINING:
			return NC_JOINS_NEXT | NC_JOINS_PREVIOUS;
		case U_JT_LEFT_JOINING:
			return NC_JOINS_NEXT;
		case U_JT_RIGHT_JOINING:
			return NC_JOINS_PREVIOUS;
		case U_JT_TRANSPARENT:
			return NC_TRANSPARENT;
		default:
			return 0;
	}
}

static NcTraits
traits_of(UChar32 code)
{
	const UChar32 blank_braille = 0x2800;
	uint32_t category = U_GET_GC_MASK(code);
	UScriptCode scripts[MAX_TEXT];
	int count = uscript_getScriptExtensions(code, scripts, MAX_TEXT, &status);
	NcTraits traits = {.flags = direction_flag(code) | joining_flags(code)};

	for (int i = 0; i < count; i++)
		traits.scripts |= bits_of(scripts[i]);
	if (count == 1 && traits.scripts == NC_RARE_SCRIPT)
	{
		require(scripts[0] <= UINT8_MAX, "numbering a script");
		traits.flags |= NC_IS_RARE;
		traits.rare_script = scripts[0];
	}

	if (category & U_GC_L_MASK || u_hasBinaryProperty(code, UCHAR_IDEOGRAPHIC))
		traits.flags |= NC_IS_LETTER;
	if (category & U_GC_M_MASK)
		traits.flags |= NC_IS_MARK;
	if (category & U_GC_ND_MASK)
	{
		traits.flags |= NC_IS_DIGIT;
		traits.zero_mod_ten = (code - u_charDigitValue(code)) % 10;
	}
	if (category & (U_GC_CC_MASK | U_GC_CF_MASK | U_GC_Z_MASK) ||
		u_hasBinaryProperty(code, UCHAR_DEFAULT_IGNORABLE_CODE_POINT) ||
		code == blank_braille)
		traits.flags |= NC_IS_INVISIBLE;
	if (u_getIntPropertyValue(code, UCHAR_NFC_QUICK_CHECK) != UNORM_YES)
		traits.flags |= NC_MAY_CHANGE_IN_NFC;
	return traits;
}

/* Prints the runs of code points with equal traits, and the distinct traits. */
static void
print_structure(void)
{
	static NcTraits kinds[1 << NC_KIND_BITS];
	int nkinds = 1; /* kind 0 is unused */
	int kind = 0;
	char item[MAX_TEXT];

	open_array("uint32_t", "runs");
	for (UChar32 code = 0; code <= NC_LAST_CODE_POINT; code++)
	{
		NcTraits traits = traits_of(code);

		if (memcmp(&traits, &kinds[kind], sizeof(traits)) == 0)
			continue;
		require(nkinds < NC_LENGTHOF(kinds), "numbering traits");
		kinds[nkinds] = traits;
		for (kind = 1; memcmp(&traits, &kinds[kind], sizeof(traits)) != 0;)
			kind++;
		nkinds = NC_MAX(nkinds, kind + 1);
		snprintf(item, MAX_TEXT, "%u,", (uint32_t) code << NC_KIND_BITS | kind);
		print_item(item);
	}
	close_array();

	printf("\nconst NcTraits nc_kinds[] = {");
	column = LINE_WIDTH;
	for (int i = 0; i < nkinds; i++)
	{
		snprintf(item, MAX_TEXT, "{%u,%u,%u,%u},", kinds[i].scripts,
				 kinds[i].flags, kinds[i].rare_script, kinds[i].zero_mod_ten);
		print_item(item);
	}
	close_array();
}

/*
 * Languages
 */

/* Applies a set operation, with the inside of a UnicodeSet as its operand. */
static void
apply(void (*operation)(USet *, const USet *), USet *set, const char *inside)
{
	char bracketed[MAX_TEXT];
	UChar pattern[MAX_TEXT];
	USet *operand;

	snprintf(bracketed, MAX_TEXT, "[%s]", inside);
	u_strFromUTF8(pattern, MAX_TEXT, NULL, bracketed, -1, &status);
	operand = uset_openPattern(pattern, -1, &status);
	require(true, inside);
	operation(set, operand);
	uset_close(operand);
}

/* Keeps the small letters, marks and digits that UTS 39 recommends. */
static void
keep_recommended(USet *set)
{
	uset_retainAll(set, uspoof_getRecommendedSet(&status));
	apply(uset_retainAll, set,
		  "[[:L:][:M:][:Nd:]]-[:Changes_When_Lowercased:]");
}

/* The zero of a language's default or native digits. */
static UChar32
zero_of(const char *code, const char *numbers)
{
	char locale[MAX_TEXT];
	UChar zero[MAX_TEXT] = {0};
	UNumberFormat *format;

	snprintf(locale, MAX_TEXT, "%s@numbers=%s", code, numbers);
	format = unum_open(UNUM_DECIMAL, NULL, 0, locale, NULL, &status);
	unum_getSymbol(format, UNUM_ZERO_DIGIT_SYMBOL, zero, MAX_TEXT, &status);
	unum_close(format);
	return u_isdigit(zero[0]) &&
				   uset_contains(uspoof_getRecommendedSet(&status), zero[0]) ?
			   zero[0] :
			   '0';
}

static NcScripts
scripts_of(const char *code)
{
	char likely[MAX_TEXT];
	char script[MAX_TEXT];

	uloc_addLikelySubtags(code, likely, MAX_TEXT, &status);
	uloc_getScript(likely, script, MAX_TEXT, &status);
	return bits_of(u_getPropertyValueEnum(UCHAR_SCRIPT, script));
}

/*
 * A language's characters.  CLDR's auxiliary exemplars are mostly the letters
 * of other languages, except in South and Southeast Asia, where they are the
 * rarer letters of the language itself.  They also say who uses joiners.
 */
static USet *
characters_of(const char *code, const char *extra)
{
	ULocaleData *data = ulocdata_open(code, &status);
	USet *set = ulocdata_getExemplarSet(data, NULL, USET_ADD_CASE_MAPPINGS,
										ULOCDATA_ES_STANDARD, &status);
	USet *auxiliary =
		ulocdata_getExemplarSet(data, NULL, 0, ULOCDATA_ES_AUXILIARY, &status);
	NcScripts scripts = scripts_of(code);

	require(!uset_isEmpty(set), code);
	if (!(scripts &
		  (NC_LATIN | NC_GREEK | NC_CYRILLIC | NC_ARABIC | NC_HEBREW)))
		uset_addAll(set, auxiliary);
	if (scripts == NC_LATIN)
		uset_addRange(set, 'a', 'z');
	uset_addRange(set, zero_of(code, "default"), zero_of(code, "default") + 9);
	uset_addRange(set, zero_of(code, "native"), zero_of(code, "native") + 9);
	keep_recommended(set);

	/* Arabic itself has no use for joiners, nor its script for the ZWJ. */
	if (uset_contains(auxiliary, NC_ZWNJ) && strcmp(code, "ar") != 0)
		uset_add(set, NC_ZWNJ);
	if (uset_contains(auxiliary, NC_ZWJ) && scripts != NC_ARABIC)
		uset_add(set, NC_ZWJ);
	if (extra != NULL)
		apply(uset_addAll, set, extra);
	uset_close(auxiliary);
	ulocdata_close(data);
	return set;
}

static void
print_ranges(const char *name, const USet *set)
{
	open_array("NcCodeRange", name);
	for (int i = 0; i < uset_getItemCount(set); i++)
	{
		UChar32 first, last;
		char item[MAX_TEXT];

		uset_getItem(set, i, &first, &last, NULL, 0, &status);
		snprintf(item, MAX_TEXT, "{%d,%d},", first, last);
		print_item(item);
	}
	close_array();
}

/* Prints a language's row, with the codes that people mistake for its own. */
static void
print_language(int number)
{
	const char *code = languages[number].code;
	UChar wide[MAX_TEXT];
	char name[MAX_TEXT];
	char likely[MAX_TEXT];
	char country[MAX_TEXT];

	uloc_getDisplayName(code, "en", wide, MAX_TEXT, &status);
	u_strToUTF8(name, MAX_TEXT, NULL, wide, -1, &status);
	uloc_addLikelySubtags(code, likely, MAX_TEXT, &status);
	uloc_getCountry(likely, country, MAX_TEXT, &status);
	if (strcmp(code, "nb") == 0)
		strcpy(name, "Norwegian Bokmal"); /* messages must be ASCII */
	require(nc_name_lower_ascii(nc_name_of_string(name), likely), name);
	printf(
		"{\"%s\",\"%s\",\"%s\",\"%c%c\",%u,%d,NC_LENGTHOF(ranges_%d),ranges_%d},\n",
		code, name, uloc_getISO3Language(code), tolower(country[0]),
		tolower(country[1]), scripts_of(code), zero_of(code, "native"), number,
		number);
}

static void
print_languages(void)
{
	USet *any = uset_open(0, NC_LAST_CODE_POINT);

	keep_recommended(any);
	for (int i = 0; i < NC_LENGTHOF(languages); i++)
	{
		USet *set = characters_of(languages[i].code, languages[i].extra);
		char name[MAX_TEXT];

		snprintf(name, MAX_TEXT, "ranges_%d", i);
		print_ranges(name, set);
		uset_addAll(any, set);
		uset_close(set);
	}
	print_ranges("ranges_of_any", any);

	open_array("NcLanguage", "known_languages");
	for (int i = 0; i < NC_LENGTHOF(languages); i++)
		print_language(i);
	printf("};\n");
}

int
main(int argc, char **argv)
{
	require(argc == 2, "starting");
	open_icu();
	print_head(argv[1]);
	if (strcmp(argv[1], "structure") == 0)
		print_structure();
	else
		print_languages();
	require(fflush(stdout) == 0, "printing");
	return 0;
}
