/*
 * languages.c
 *		Parsing the option "languages", and looking up a language's characters.
 *
 * scripts/unicode/languages.c chooses the languages and their characters.
 */
#include "core/languages.h"

#include "core/generated/languages.h"

#define MAX_CODE_BYTES 40
#define MAX_NEAR_CODES 6

const NcLanguage nc_any_language = {"any",
									"any language",
									.scripts = NC_ALL_SCRIPTS,
									.zero = '0',
									.nranges = NC_LENGTHOF(ranges_of_any),
									.ranges = ranges_of_any};

/*
 * Normalizes a language tag or name: lower case, and hyphens for underscores.
 */
static char *
folded(NcName text)
{
	char *string = nc_string_of(text);

	nc_name_lower_ascii(text, string);
	for (char *found = string; (found = strchr(found, '_')) != NULL;)
		*found = '-';
	return string;
}

static const NcLanguage *
find_exactly(const char *tag)
{
	for (int i = 0; i < NC_LENGTHOF(known_languages); i++)
	{
		const char *code = known_languages[i].code;

		if (code[0] == tag[0] &&
			strcmp(folded(nc_name_of_string(code)), tag) == 0)
			return &known_languages[i];
	}
	return NULL;
}

/*
 * Returns the language of a normalized tag, or NULL.  A region subtag, as in
 * pt-BR, is ignored because it changes no letters.  A script subtag is ignored
 * if it names the script that the language uses anyway.
 */
static const NcLanguage *
find_language(const char *tag)
{
	static const struct
	{
		const char *subtag;
		NcScripts script;
	} scripts[] = {{"-latn", NC_LATIN},
				   {"-cyrl", NC_CYRILLIC},
				   {"-arab", NC_ARABIC},
				   {"-hans", NC_CHINESE},
				   {"-hant", NC_CHINESE}};
	const NcLanguage *language = find_exactly(tag);
	const char *last = strrchr(tag, '-');

	if (language != NULL || last == NULL)
		return language;
	language = find_language(nc_string_of((NcName){tag, (int) (last - tag)}));
	if (language == NULL ||
		(strlen(last) == 3 &&
		 strspn(last + 1, "abcdefghijklmnopqrstuvwxyz") == 2) ||
		(strlen(last) == 4 && strspn(last + 1, "0123456789") == 3))
		return language;
	for (int i = 0; i < NC_LENGTHOF(scripts); i++)
	{
		if (strcmp(last, scripts[i].subtag) == 0 &&
			language->scripts == scripts[i].script)
			return language;
	}
	return NULL;
}

/*
 * Scores how likely it is that an unknown, normalized code was meant for this
 * language: 2 for likely, 1 for possible, 0 for unrelated.
 */
static int
nearness(const char *word, const NcLanguage *language)
{
	static const char *const other_names[][2] = {
		{"farsi", "fa"}, {"iw", "he"},		 {"tl", "fil"},		{"nn", "no"},
		{"tw", "zh"},	 {"mandarin", "zh"}, {"bengali", "bn"},
	};
	const char *code = language->code;
	const char *name = folded(nc_name_of_string(language->name));

	for (int i = 0; i < NC_LENGTHOF(other_names); i++)
	{
		if (strcmp(word, other_names[i][0]) == 0 &&
			strcmp(code, other_names[i][1]) == 0)
			return 2;
	}
	if (strcmp(word, code) == 0 || strcmp(word, language->long_code) == 0 ||
		strcmp(word, language->country) == 0 ||
		strncmp(word, name, NC_MIN(strlen(word), 4)) == 0)
		return 2;
	return word[0] == code[0] || (word[0] == code[1] && word[1] == code[0]);
}

/*
 * Returns the message for an unknown code, which lists the nearest known codes.
 */
static const char *
unknown_code(NcName typed)
{
	char *word = folded(typed);
	const char *near = "";
	int count = 0;

	word[strcspn(word + 1, "-") + 1] = '\0';
	for (int wanted = 2; wanted > 0 && count == 0; wanted--)
	{
		for (int i = 0; i < NC_LENGTHOF(known_languages); i++)
		{
			const NcLanguage *language = &known_languages[i];

			if (nearness(word, language) == wanted && count++ < MAX_NEAR_CODES)
				near = nc_sprintf("%s%s \"%s\" for %s", near,
								  count > 1 ? "," : "; did you mean",
								  language->code, language->name);
		}
	}
	return nc_sprintf("unknown language \"%s\"%s%s", nc_string_of(typed), near,
					  count > 0 ? "?" : "");
}

static void
add_language(NcLanguages *languages, const NcLanguage *language)
{
	for (int i = 0; i < languages->count; i++)
	{
		if (languages->items[i] == language)
			return;
	}
	languages->items[languages->count++] = language;
}

static bool
goes_beyond_ascii(const NcLanguages *languages)
{
	for (int i = 0; i < languages->count; i++)
	{
		const NcLanguage *language = languages->items[i];

		if (language->ranges[language->nranges - 1].last >= NC_ASCII_CODES)
			return true;
	}
	return languages->any;
}

/*
 * Parses a list of language codes separated by commas or spaces.  Returns NULL
 * on success, or else a message that says what is wrong.
 */
const char *
nc_languages_parse(NcName list, NcLanguages *result)
{
	const NcEncoding *encoding = nc_host_encoding();
	const char *between = ", \t\r\n";
	const char *rest = nc_string_of(list);
	NcLanguages languages = {
		.items = nc_alloc(NC_LENGTHOF(known_languages), sizeof(NcLanguage *))};

	while (*(rest += strspn(rest, between)) != '\0')
	{
		NcName typed = {rest, (int) strcspn(rest, between)};
		const NcLanguage *language;

		nc_host_check_interrupts();
		rest += typed.length;
		if (typed.length > MAX_CODE_BYTES)
			return "a language code is too long";
		if (strcmp(folded(typed), nc_any_language.code) == 0)
			languages.any = true;
		else if ((language = find_language(folded(typed))) != NULL)
			add_language(&languages, language);
		else
			return unknown_code(typed);
	}
	if (!nc_languages_are_set(&languages))
		return "it names no language";
	if (encoding != NULL && encoding->ascii_only &&
		goes_beyond_ascii(&languages))
		return "a database with encoding SQL_ASCII has only ASCII letters";
	*result = languages;
	return NULL;
}

/* True for a small letter, a mark, a digit or a sign of the language. */
bool
nc_language_has(const NcLanguage *language, NcCode code)
{
	const NcCodeRange *range = nc_search_by_code(
		language->ranges, language->nranges, sizeof(NcCodeRange), code);

	return nc_code_between(code, range->first, range->last);
}

/*
 * True if one of the listed languages has the character.  "any" does not count
 * as a language here.
 */
bool
nc_languages_have(const NcLanguages *languages, NcCode code)
{
	for (int i = 0; i < languages->count; i++)
	{
		if (nc_language_has(languages->items[i], code))
			return true;
	}
	return false;
}

static bool
has_all_letters(const NcLanguage *language, NcCodes name)
{
	for (int i = 0; i < name.length; i++)
	{
		if (nc_code_is(name.codes[i], NC_IS_LETTER) &&
			!nc_language_has(language, nc_code_lower_twin(name.codes[i])))
			return false;
	}
	return true;
}

/* Returns the first language that has all of a name's letters, or NULL. */
const NcLanguage *
nc_language_of_name(const NcLanguages *languages, NcCodes name)
{
	for (int i = 0; i < languages->count; i++)
	{
		if (has_all_letters(languages->items[i], name))
			return languages->items[i];
	}
	return NULL;
}

/*
 * True if an inner sign may stand after "letter" and before the text "rest".
 * One of the site's languages must have both the letter and the sign.  In
 * addition, Catalan's dot is only for "l·l", Uzbek's turned comma is only for
 * "oʻ" and "gʻ", and the Japanese dot must be followed by a letter.
 */
bool
nc_inner_sign_fits(const NcLanguages *languages, NcCode letter, NcCode sign,
				   NcName rest)
{
	NcCharacter next = {0};
	int count =
		languages->any ? NC_LENGTHOF(known_languages) : languages->count;

	letter = nc_code_lower_twin(letter);
	nc_next_character(&rest, &next);
	if (!nc_code_is(letter, NC_IS_LETTER) ||
		nc_codes_contain(NC_INNER_SIGNS, letter) ||
		(sign == U'·' && (letter != 'l' || !nc_code_in(next.code, "lL"))) ||
		(sign == U'ʻ' && !nc_code_in(letter, "og")) ||
		(sign == U'・' && !nc_code_is(next.code, NC_IS_LETTER)))
		return false;

	for (int i = 0; i < count; i++)
	{
		const NcLanguage *language =
			languages->any ? &known_languages[i] : languages->items[i];

		if (nc_language_has(language, sign) &&
			nc_language_has(language, letter))
			return true;
	}
	return false;
}
