/*
 * messages_test.c
 *		Messages in each language, and choosing the language.
 */
#include "core/phrases.h"
#include "core/rules.h"
#include "text.h"

/* Spells out the directional isolates, so that the cases can be read. */
static const char *
visible(const char *message)
{
	NcCodes codes = nc_decode(NAME(message));

	for (int i = 0; i < codes.length; i++)
	{
		if (codes.codes[i] == 0x2068 || codes.codes[i] == 0x2069)
			codes.codes[i] = codes.codes[i] == 0x2068 ? '<' : '>';
	}
	return nc_encode(codes).bytes;
}

static NcRules *
rules_of(const char *alphabet, const char *separators, const char *codes)
{
	NcLanguages languages = {0};

	nc_languages_parse(NAME(codes), &languages);
	return nc_rules_with_options(
		nc_rules_compile(3, 12, NAME(alphabet), NAME(separators)), languages,
		false);
}

static const char *
message(const NcRules *rules, const char *name, const char *language)
{
	NcVerdict verdict = nc_rules_judge(rules, NAME(name), false);

	return nc_verdict_message(&verdict, language);
}

static void
test_choice(void)
{
	static const char *const offered[] = {"pt-PT", "en",  "pt",	  "zh",
										  "fa",	   "fil", "pt-BR"};
	static const char *const cases[][2] = {
		{"", "en"},
		{"fa", "fa"},
		{"fa_IR.UTF-8", "fa"},
		{" FA-ir ", "fa"},
		{"ZH-Hans", "zh"},
		{"zh_Hant_TW", "zh"},
		{"pt_br", "pt-BR"},
		{"pt-AO", "pt"},
		{"pt@euro", "pt"},
		{"fi", "en"},
		{"far", "en"},
		{"C", "en"},
		{"*", "en"},
		{"sv,fa,zh", "fa"},
		{"sv-SE, sv;q=0.9, zh;q=0.75, fa ; q = 0.8, *;q=0.5", "fa"},
		{"fa;q=0", "en"},
		{"fa;q=.5,zh;q=1.000", "zh"},
		{"en-US,en;q=0.9,fa;q=0.8", "en"},
		{",;=,\xFF;q=99999999999999,zh", "zh"},
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
		check_string(
			offered[nc_choose_language(cases[i][0], offered, LENGTH(offered))],
			cases[i][1], nc_sprintf("request %d", (int) i + 1));
	check(nc_choose_language("de", offered + 2, 2) == -1,
		  "without English, there may be no choice");
}

static int
count_of(const char *text, const char *piece)
{
	int count = 0;

	for (; (text = strstr(text, piece)) != NULL; text++)
		count++;
	return count;
}

static bool
has_same_placeholders(const char *phrase, const char *english)
{
	static const char *const pieces[] = {"{",		 "}",		"{character}",
										 "{other}",	 "{list}",	"{count}",
										 "{number}", "{script}"};
	bool same = true;

	for (size_t i = 0; i < LENGTH(pieces); i++)
		same &= count_of(phrase, pieces[i]) == count_of(english, pieces[i]);
	return same;
}

static void
test_phrasebooks(void)
{
	for (int i = 0; i < NC_PHRASEBOOKS; i++)
	{
		const NcPhrasebook *book = &nc_phrasebooks[i];
		int wrong = 0;

		for (NcPhrase phrase = 0; phrase < NC_PHRASES; phrase++)
		{
			const char *text = book->phrases[phrase];

			if (phrase < SAY_COUNT_ONE || phrase > SAY_COUNT_OTHER)
				wrong += text == NULL ||
						 !has_same_placeholders(
							 text, nc_phrasebooks[0].phrases[phrase]);
		}
		for (int count = 0; count <= 1000; count++)
			wrong += book->phrases[book->plural(count)] == NULL;
		check(wrong == 0, "%s has every phrase and placeholder",
			  book->language);
	}
}

static void
test_plurals(void)
{
	static const struct
	{
		const char *language;
		int limit;
		const char *message;
	} cases[] = {
		{"en", 1, "Use at least 1 character."},
		{"en", 21, "Use at least 21 characters."},
		{"es", 1, "Usa al menos 1 carácter."},
		{"ru", 21, "Используйте минимум 21 символ."},
		{"ru", 3, "Используйте минимум 3 символа."},
		{"ru", 12, "Используйте минимум 12 символов."},
		{"ru", 111, "Используйте минимум 111 символов."},
		{"ar", 1, "استخدم حرفًا واحدًا على الأقل."},
		{"ar", 2, "استخدم حرفين على الأقل."},
		{"ar", 10, "استخدم 10 أحرف على الأقل."},
		{"ar", 30, "استخدم 30 حرفًا على الأقل."},
		{"ar", 102, "استخدم 102 حرف على الأقل."},
		{"fa", 30, "حداقل ۳۰ نویسه وارد کنید."},
		{"ja", 3, "3文字以上で入力してください。"},
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
	{
		NcVerdict verdict = {NC_TOO_SHORT, .limit = cases[i].limit};

		check_string(nc_verdict_message(&verdict, cases[i].language),
					 cases[i].message, cases[i].message);
	}
}

static void
test_characters(void)
{
	static const char *const persian = "a-z0-9آ-غف-قل-وپچژکگی۰-۹";

	/* The alphabet, separators, site's languages, name, language, message */
	const char *const cases[][6] = {
		{"a-z0-9", "._", "", "{", "",
		 "A name cannot contain \"{\". Use a-z, 0-9, \".\" or \"_\"."},
		{"0-9a-cxA-Z_", "", "", "a b", "",
		 "A name cannot contain spaces. Use a-c, x, A-Z, 0-9 or \"_\"."},
		{persian, "._\u200C", "", "علي", "",
		 "A name cannot contain \"<ي>\" (U+064A), which only looks like \"<ی>\" (U+06CC). Use a-z, 0-9, Persian letters, digits like ۱۲۳, \".\", \"_\" or the zero-width non-joiner."},
		{persian, "._\u200C", "", "a!", "fa",
		 "نام نمی‌تواند شامل «<!>» باشد. از <a-z>، <0-9>، حروف فارسی، ارقامی مانند <۱۲۳>، «<.>»، «<_>» یا نیم‌فاصله استفاده کنید."},
		{persian, "._\u200C", "", "علی.", "fa",
		 "نام نمی‌تواند با «<.>»، «<_>» یا نیم‌فاصله شروع یا تمام شود، یا دو تا از آن‌ها را پشت سر هم داشته باشد."},
		{"a-z0-9", ".", "fa", "سارا۱2", "",
		 "A name cannot mix \"۱\" (U+06F1) with \"2\". Use one kind of digits."},
		{"a-z0-9", ".", "ar", "a\u200F", "ar",
		 "لا يمكن أن يحتوي الاسم على الرمز غير المرئي <U+200F>. اكتب الاسم من جديد باستخدام <a-z> أو <0-9> أو الحروف العربية أو الأرقام مثل <١٢٣> أو «<.>»."},
		{"a-z0-9", ".", "ur", "a!", "",
		 "A name cannot contain \"!\". Use a-z, 0-9, Urdu letters, digits like ۱۲۳ or \".\"."},
		{"a-z0-9", ".", "", "a\u0301", "",
		 "A name cannot contain \"◌\u0301\" (U+0301). Use a-z, 0-9 or \".\"."},
		{"a-z0-9", ".", "", "aש", "de",
		 "Ein Name darf kein \"<ש>\" (U+05E9) enthalten. Erlaubt sind a-z, 0-9 oder \".\"."},
		{"a-z0-9", ".", "da", "a!", "de",
		 "Ein Name darf kein \"!\" enthalten. Erlaubt sind a-z, 0-9, å, æ, é, ø oder \".\"."},
		{"a-z0-9", ".", "vi", "a!", "fr",
		 "Un nom ne peut pas contenir «\u00A0!\u00A0». Utilisez a-z, 0-9, des lettres latines accentuées ou «\u00A0.\u00A0»."},
		{"a-z0-9", ".", "ru,el", "a!", "ru",
		 "Имя не может содержать «!». Используйте a-z, 0-9, буквы греческого алфавита, буквы кириллицы или «.»."},
		{"a-z0-9", ".", "ru", "pаypal", "tr",
		 "Bir adda \"p\" ile başka bir yazı sisteminden olan \"а\" (U+0430) birlikte kullanılamaz. Tek bir yazı sistemi kullanın."},
		{"a-z0-9", ".", "ja", "a!", "ja",
		 "名前に「!」は使用できません。a-z、0-9、漢字、ひらがな、カタカナまたは「.」を使用してください。"},
		{"a-z0-9", ".", "ko,zh", "a!", "zh",
		 "名称不能包含“!”。请使用a-z、0-9、汉字、韩文或“.”。"},
		{"a-z0-9", ".", "any", "a!", "es",
		 "Un nombre no puede contener «!». Usa letras, cifras o «.»."},
		{"ऀ-ॿ", ".", "", "!", "pt",
		 "Um nome não pode conter \"!\". Use letras do devanágari, algarismos como १२३ ou \".\"."},
		{"a-z0-9一-鿿", ".", "", "!", "",
		 "A name cannot contain \"!\". Use a-z, 0-9, Chinese characters or \".\"."},

		/* A script's name would be no help with these. */
		{"а-я", ".", "", "пётр", "",
		 "A name cannot contain \"ё\" (U+0451). Remove or replace it."},
		{"а-я", ".", "", "Иван", "",
		 "A name cannot contain \"И\" (U+0418). Use lowercase letters."},
		{"a-z0-9", ".", "any", "ᚠ", "",
		 "A name cannot contain \"ᚠ\" (U+16A0). Remove or replace it."},
		{"ᚠ-ᛪ", ".", "", "!", "",
		 "A name cannot contain \"!\". Remove or replace it."},
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
	{
		const char *const *row = cases[i];

		check_string(
			visible(message(rules_of(row[0], row[1], row[2]), row[3], row[4])),
			row[5], row[5]);
	}
}

static int
one_byte(const char *character)
{
	(void) character;
	return 1;
}

/* ISO 8859-1, less the quotation marks that French uses. */
static bool
convert_latin(const char *character, int length, bool to_utf8,
			  char result[NC_CONVERTED_BYTES])
{
	NcName text = {character, length};
	NcCode code =
		to_utf8 ? (unsigned char) *character : nc_take_code(&text, true);

	memset(result, 0, NC_CONVERTED_BYTES);
	if (to_utf8)
		nc_write_utf8(code, result);
	else
		result[0] = (char) code;
	return nc_code_between(code, 0xC0, 0xFF);
}

static void
test_encoding(void)
{
	static const NcEncoding latin = {one_byte, convert_latin, false};
	const NcRules *rules = rules_of("a-z", "", "");

	host.encoding = &latin;
	check_string(message(rules, "a", "fr"),
				 "Utilisez au moins 3 caract\350res.",
				 "a translation is converted");
	check_string(message(rules, "!", "fr"),
				 "Un nom ne peut pas contenir \"!\". Utilisez a-z.",
				 "plain quotation marks stand in");
	check_string(message(rules, "!", "fa"), message(rules, "!", "en"),
				 "or else the whole message is in English");
	host.encoding = NULL;
}

int
main(void)
{
	test_choice();
	test_phrasebooks();
	test_plurals();
	test_characters();
	test_encoding();
	return done_testing();
}
