/*
 * tidy.c
 *		Tidying what a person typed into the name that they meant.
 *
 * Without languages, this only trims, composes and lowers.  With them, it also
 * replaces what keyboards and input methods type in place of a language's own
 * characters.  It never replaces a character that the owner wrote out.
 */
#include "core/rules.h"

#define TATWEEL 0x640
#define HAMZA_ABOVE 0x654

/* One replacement can lead to another, but no chain is nearly this long. */
#define MAX_ROUNDS 8

/*
 * Characters that are typed for a language's own, which are in the same order.
 */
typedef struct Key
{
	const char *languages; /* their codes, each between spaces */
	NcCode first;
	NcCode last;
	NcCode meant;
	NcCode mark; /* follows "meant", unless it is 0 */
} Key;

static const Key keys[] = {
	/* An Arabic keyboard, for the languages further east */
	{" ckb fa ur ", 0x64A, 0x64A, .meant = 0x6CC},	  /* yeh */
	{" ckb fa ps ur ", 0x649, 0x649, .meant = 0x6CC}, /* alef maksura */
	{" ckb fa ps ur ", 0x643, 0x643, .meant = 0x6A9}, /* kaf */
	{" fa ps ug ur ", 0x660, 0x669, .meant = 0x6F0},  /* digits */
	{" ur ", 0x647, 0x647, .meant = 0x6C1},			  /* heh */
	{" ur ", 0x629, 0x629, .meant = 0x6C3},			  /* teh marbuta */
	{" fa ", 0x6C0, 0x6C0, 0x647, HAMZA_ABOVE},		  /* heh with yeh above */

	/* A Persian keyboard */
	{" ar sd ", 0x6CC, 0x6CC, .meant = 0x64A},	   /* yeh */
	{" ug ", 0x6CC, 0x6CC, .meant = 0x649},		   /* yeh */
	{" ar ug ", 0x6A9, 0x6A9, .meant = 0x643},	   /* keheh */
	{" ar ckb sd ", 0x6F0, 0x6F9, .meant = 0x660}, /* digits */

	/* A cedilla for a comma below, and the reverse */
	{" ro ", U'Ş', U'ş', .meant = U'Ș'},
	{" ro ", U'Ţ', U'ţ', .meant = U'Ț'},
	{" az ku tk tr ", U'Ș', U'ș', .meant = U'Ş'},

	{" az ", 0x1DD, 0x1DD, .meant = 0x259},	 /* turned e for schwa */
	{" ca ", 0x2022, 0x2022, .meant = U'·'}, /* bullet */
};

static const Key *
find_key(const NcLanguage *language, NcCode code)
{
	size_t length = strlen(language->code);

	for (const Key *key = keys; key < keys + NC_LENGTHOF(keys); key++)
	{
		if (!nc_code_between(code, key->first, key->last))
			continue;
		for (const char *at = key->languages;
			 (at = strstr(at + 1, language->code)) != NULL;)
		{
			if (at[-1] == ' ' && at[length] == ' ')
				return key;
		}
	}
	return NULL;
}

/*
 * Returns the key by which a character is replaced, or NULL.  The first
 * language that has the character, or a replacement for it, decides.
 */
static const Key *
deciding_key(const NcRules *rules, NcCode code)
{
	for (int i = 0; i < rules->languages.count; i++)
	{
		const NcLanguage *language = rules->languages.items[i];
		const Key *key = find_key(language, code);

		if (key != NULL)
			return nc_rules_list(rules, code) ||
						   nc_rules_list(rules, nc_code_lower_twin(code)) ?
					   NULL :
					   key;
		if (nc_language_has(language, nc_code_lower_twin(code)))
			break;
	}
	return NULL;
}

/*
 * Returns the characters that the languages may allow, but that tidying
 * replaces or that need a context.
 */
NcCodes
nc_retyped_letters(const NcRules *rules)
{
	NcCodes letters = {0};

	if (!nc_languages_are_set(&rules->languages))
		return letters;
	for (const NcCode *sign = NC_INNER_SIGNS; *sign != 0; sign++)
		nc_codes_append(&letters, sign, 1);
	for (const Key *key = keys; key < keys + NC_LENGTHOF(keys); key++)
	{
		for (NcCode code = key->first; code <= key->last; code++)
		{
			if (deciding_key(rules, code) != NULL)
				nc_codes_append(&letters, &code, 1);
		}
	}
	return letters;
}

static bool
is_allowed(const NcRules *rules, NcCode code)
{
	return nc_rules_classify(rules, code) != NC_FOREIGN;
}

/*
 * True for the compatibility characters that keyboards type or documents leave
 * behind: full and half widths, shaped Arabic letters, ligatures and digraphs.
 * The others, such as superscripts and mathematical letters, are typed on
 * purpose.
 */
static bool
is_typing_variant(NcCode code)
{
	return nc_code_between(code, 0xFF00, 0xFFEF) ||
		   nc_code_between(code, 0xFB00, 0xFDF2) ||
		   nc_code_between(code, 0xFE80, 0xFEFC) ||
		   nc_code_between(code, U'Ĳ', U'ĳ') ||
		   nc_code_between(code, U'Ŀ', U'ŀ') ||
		   nc_code_between(code, U'Ǆ', U'ǌ') ||
		   (nc_is_white_space(code) && code >= NC_ASCII_CODES);
}

/*
 * Replaces typing variants by their plain forms, and drops what takes no part
 * in a word: the tatweel, variation selectors, directional marks and the like.
 */
static NcCodes
plain_forms(const NcRules *rules, NcName name)
{
	NcCodes typed = nc_decode(name);
	NcCodes result = {0};

	for (int i = 0; i < typed.length; i++)
	{
		NcCode code = typed.codes[i];
		NcCode plain[NC_MAX_MAPPED_CODES] = {code};
		int count = 1;

		if (code >= NC_ASCII_CODES && !is_allowed(rules, code))
		{
			if (code == TATWEEL || nc_code_has(code, NC_DEFAULT_IGNORABLE))
				count = 0;
			else if (is_typing_variant(code) &&
					 nc_rules_allowed_case(rules, code) == 0)
				count = nc_code_nfkd(code, plain);
		}
		nc_codes_append(&result, plain, count);
	}
	nc_free(typed.codes);
	return result;
}

static bool
is_apostrophe(NcCode code)
{
	return code == '\'' || code == '`' || code == U'´' || code == U'‘' ||
		   code == U'’' || code == U'ʻ' || code == U'ʼ';
}

/*
 * Returns what an apostrophe after a letter stands for.  The first language
 * that has the letter decides: it is that language's sign, as in Ukrainian,
 * Uzbek and Hebrew, or else ASCII's apostrophe if the rules allow that.
 */
static NcCode
meant_apostrophe(const NcRules *rules, NcCode letter, NcCode typed)
{
	const NcLanguages *languages = &rules->languages;
	bool has_ascii = is_allowed(rules, '\'');

	for (int i = 0; i < languages->count; i++)
	{
		NcLanguages one = {.count = 1, .items = &languages->items[i]};

		for (const NcCode *sign = U"ʻʼ׳"; *sign != 0; sign++)
		{
			if (nc_inner_sign_fits(&one, letter, *sign, nc_name_of_string("")))
				return *sign;
		}
		if (has_ascii && nc_languages_have(&one, nc_code_lower_twin(letter)))
			return '\'';
	}

	/* Under "any", only these two scripts say which sign is meant. */
	if (languages->any && nc_code_scripts(letter) == NC_CYRILLIC)
		return U'ʼ';
	if (languages->any && nc_code_scripts(letter) == NC_HEBREW)
		return U'׳';
	return has_ascii && !is_allowed(rules, typed) ? '\'' : typed;
}

/*
 * True if the first language that is written in Latin lowers "I" with no dot.
 */
static bool
lowers_without_dot(const NcLanguages *languages)
{
	for (int i = 0; i < languages->count; i++)
	{
		if (languages->items[i]->scripts == NC_LATIN)
			return nc_language_has(languages->items[i], NC_DOTLESS_I);
	}
	return false;
}

/* Returns the character that is meant by one that no key replaces. */
static NcCode
meant_character(const NcRules *rules, NcCode previous, NcCode code)
{
	NcCode meant = code;

	/* As a separator, the apostrophe is there for the other languages. */
	if (is_apostrophe(code) && (code == '\'' || !nc_rules_list(rules, code)))
		return meant_apostrophe(rules, previous, code);
	if (is_allowed(rules, code))
		return code;

	if (code == 'I' && lowers_without_dot(&rules->languages))
		meant = NC_DOTLESS_I;
	else if (code == NC_DOTTED_CAPITAL_I)
		meant = rules->has_capitals ? 'I' : 'i';
	else if (nc_is_dash(code))
		meant = '-';
	else if (code == U'。')
		meant = '.';
	else if ((code == '"' || code == U'”') &&
			 nc_code_scripts(previous) == NC_HEBREW)
		meant = U'״';
	return is_allowed(rules, meant) ? meant : code;
}

/*
 * Replaces what was typed by the languages' own characters.  The name stays as
 * it is if the encoding lacks one of those.
 */
static NcName
retype(const NcRules *rules, NcName name)
{
	NcCodes string = plain_forms(rules, name);
	NcBuffer result = {0};
	NcCode previous = 0;

	nc_codes_to_nfc(&string);
	for (int i = 0; i < string.length; i++)
	{
		NcCode code = string.codes[i];
		const Key *key = NULL;

		if (!nc_rules_is_plain(rules, code) || code == '\'')
		{
			key = deciding_key(rules, code);
			code = key != NULL ? key->meant + (code - key->first) :
								 meant_character(rules, previous, code);
		}
		if (!nc_append_code(&result, code) ||
			(key != NULL && key->mark != 0 &&
			 !nc_append_code(&result, key->mark)))
			return name;
		previous = code;
	}
	nc_free(string.codes);
	return nc_buffer_finish(&result);
}

/*
 * Drops the joiners that the rules would refuse.  Persian is often typed with a
 * ZWNJ where the letters would not have joined anyway, or at a word's end.
 */
static NcName
drop_idle_joiners(NcName name)
{
	NcStructure structure = NC_EMPTY_STRUCTURE;
	NcBuffer result = {0};
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		NcFlaw flaw = nc_structure_add(&structure, character.code, name);

		if (flaw == NC_NO_FLAW || !nc_is_joiner(character.code))
			nc_buffer_append(&result, character.text);
		if (flaw != NC_NO_FLAW && !nc_is_joiner(character.code))
			nc_structure_separate(&structure);
	}
	return nc_buffer_finish(&result);
}

static bool
is_allowed_in_some_case(const NcRules *rules, NcName name)
{
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		if (nc_rules_classify(rules, character.code) == NC_FOREIGN &&
			nc_rules_allowed_case(rules, character.code) == 0)
			return false;
	}
	return true;
}

/*
 * True if NFC would turn a single foreign character into allowed ones, as it
 * turns the Kelvin sign into "K".  Joining "u" and a combining diaeresis is
 * fine, since neither changes on its own.
 */
static bool
nfc_would_admit_foreign(const NcRules *rules, NcName name)
{
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		NcName composed;

		if (character.code < NC_ASCII_CODES ||
			nc_rules_classify(rules, character.code) != NC_FOREIGN)
			continue;
		composed = nc_to_nfc(character.text);
		if (!nc_name_equal(composed, character.text) &&
			is_allowed_in_some_case(rules, composed))
			return true;
	}
	return false;
}

/*
 * An NcCodeTest for the characters that must not be lowered: those that are
 * allowed as they are, and compatibility forms of capitals, such as the Kelvin
 * sign, which would lower to an allowed letter.
 */
static bool
keeps_its_case(NcCode code, const void *rules)
{
	NcCodes form = {0};
	bool is_other_form;

	if (nc_rules_classify(rules, code) != NC_FOREIGN)
		return true;
	if (code < NC_ASCII_CODES || nc_code_lower_twin(code) != code)
		return false;

	nc_codes_append(&form, &code, 1);
	nc_codes_map(&form, nc_code_nfkd);
	nc_codes_to_nfc(&form);
	is_other_form = form.length != 1 || form.codes[0] != code;
	nc_free(form.codes);
	return is_other_form;
}

/* Lowers a name if the alphabet has no capitals.  "rules" may be NULL. */
static NcName
lower(const NcRules *rules, NcName name)
{
	return rules == NULL || rules->has_capitals ?
			   name :
			   nc_lower_except(name, keeps_its_case, rules);
}

/*
 * Tidies a trimmed name where there are no languages.  This may change how the
 * name is spelled, but never which characters were meant.
 */
static NcName
tidy_without_languages(const NcRules *rules, NcName name)
{
	if (rules != NULL && nfc_would_admit_foreign(rules, name))
		return lower(rules, name);

	/* Some accents compose with the small letter alone. */
	return nc_to_nfc(lower(rules, nc_to_nfc(name)));
}

/*
 * Returns the plain letter that a character becomes in any context, or 0 if
 * there is none.  That covers the keys and nearly all capitals.
 */
static NcCode
plain_replacement(const NcRules *rules, NcCode code)
{
	const Key *key = code >= NC_ASCII_CODES ? deciding_key(rules, code) : NULL;
	NcCode meant = 0;

	if (key != NULL)
		meant = key->mark == 0 ? key->meant + (code - key->first) : 0;
	else if (code == 'I' && lowers_without_dot(&rules->languages))
		meant = NC_DOTLESS_I;
	else if (!rules->has_capitals && code != U'Σ' && !is_allowed(rules, code))
		meant = nc_code_between(code, 'A', 'Z') ? code - 'A' + 'a' :
												  nc_code_lower_twin(code);
	return meant != code && nc_rules_is_plain(rules, meant) ? meant : 0;
}

/*
 * Tidies a name in one pass, if each character stays or has a plain
 * replacement, as in most names.  Returns false otherwise.  A name that is tidy
 * already needs no memory.
 */
static bool
tidy_simply(const NcRules *rules, NcName *name)
{
	bool is_utf8 = nc_host_encoding() == NULL;
	NcStructure structure = NC_EMPTY_STRUCTURE;
	NcName uncopied = *name;
	NcBuffer result = {0};

	for (NcName rest = *name; rest.length > 0;)
	{
		const char *start = rest.bytes;
		NcCode code = nc_take_code(&rest, is_utf8);

		if (code < NC_ASCII_CODES ? rules->ascii_class[code] == NC_FOREIGN ||
										code <= ' ' || code == '\'' :
									!nc_rules_is_plain(rules, code))
		{
			code = plain_replacement(rules, code);
			if (code == 0)
				return false;
			nc_buffer_append(&result, (NcName){uncopied.bytes,
											   (int) (start - uncopied.bytes)});
			uncopied = rest;
			if (!nc_append_code(&result, code))
				return false;
		}

		/* Marks seldom follow ASCII in NFC, so such names can go the long way.
		 */
		if (code < NC_ASCII_CODES)
			nc_structure_separate(&structure);
		else if (nc_structure_add(&structure, code, rest) != NC_NO_FLAW)
			return false;
	}
	if (result.bytes == NULL)
		return !structure.may_not_be_nfc;

	/* A mark might have composed with a character that we replaced. */
	if (structure.may_not_be_nfc || (structure.flags & NC_MAY_CHANGE_IN_NFC))
		return false;
	nc_buffer_append(&result, uncopied);
	*name = nc_buffer_finish(&result);
	return true;
}

/*
 * Tidies what a person typed.  "rules" may be NULL.  The result may be "typed"
 * itself, and tidying it again changes nothing.
 *
 * A name beyond NC_MAX_NFC_BYTES is only trimmed, and one beyond
 * NC_MAX_NAME_BYTES not even that.
 */
NcName
nc_normalize(const NcRules *rules, NcName typed)
{
	NcName name = typed;

	if (name.length > NC_MAX_NAME_BYTES)
		return name;
	for (int round = 0; round < MAX_ROUNDS; round++)
	{
		NcName before = name;

		if (rules != NULL && name.length <= NC_MAX_NFC_BYTES &&
			tidy_simply(rules, &name))
			break;
		name = nc_trim(name);
		if (name.length > NC_MAX_NFC_BYTES)
			break;
		if (rules == NULL || !nc_languages_are_set(&rules->languages))
			return tidy_without_languages(rules, name);

		name = drop_idle_joiners(nc_to_nfc(lower(rules, retype(rules, name))));
		if (nc_name_equal(name, before))
			break;
	}
	return name;
}
