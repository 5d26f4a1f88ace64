/*
 * tidy.c
 *		username_normalize(): tidying what a person typed into the name that
 *		they meant.
 *
 * Without the option "languages", tidying only trims, composes and lowers.
 * With that option, it also replaces the characters that keyboards and input
 * methods produce in place of a language's own.  A character that the owner
 * listed in the alphabet or the separators is never replaced.
 */
#include "core/rules.h"

#define TATWEEL 0x640
#define HAMZA_ABOVE 0x654
#define APOSTROPHES nc_codes_of(U"'`´‘’ʻʼ")

/*
 * One replacement can enable another, so tidying repeats until nothing changes.
 * No real name needs nearly this many rounds.
 */
#define MAX_ROUNDS 8

/*
 * A range of characters that some keyboard produces in place of a language's
 * own.  "first" is replaced by "meant", "first" + 1 by "meant" + 1, and so on.
 */
typedef struct Substitution
{
	const char *languages; /* language codes, each between spaces */
	NcCode first;
	NcCode last;
	NcCode meant;
	NcCode mark; /* if not 0, a mark to add after "meant" */
} Substitution;

static const Substitution substitutions[] = {
	/* Typed on an Arabic keyboard, in Persian, Urdu and their neighbours */
	{" ckb fa ur ", 0x64A, 0x64A, .meant = 0x6CC},	  /* yeh */
	{" ckb fa ps ur ", 0x649, 0x649, .meant = 0x6CC}, /* alef maksura */
	{" ckb fa ps ur ", 0x643, 0x643, .meant = 0x6A9}, /* kaf */
	{" fa ps ug ur ", 0x660, 0x669, .meant = 0x6F0},  /* digits */
	{" ur ", 0x647, 0x647, .meant = 0x6C1},			  /* heh */
	{" ur ", 0x629, 0x629, .meant = 0x6C3},			  /* teh marbuta */
	{" fa ", 0x6C0, 0x6C0, 0x647, HAMZA_ABOVE},		  /* heh with yeh above */

	/* Typed on a Persian keyboard */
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

/* Returns a language's substitution for a character, or NULL. */
static const Substitution *
find_substitution(const NcLanguage *language, NcCode code)
{
	size_t length = strlen(language->code);

	for (const Substitution *row = substitutions;
		 row < substitutions + NC_LENGTHOF(substitutions); row++)
	{
		if (!nc_code_between(code, row->first, row->last))
			continue;
		for (const char *at = row->languages;
			 (at = strstr(at + 1, language->code)) != NULL;)
		{
			if (at[-1] == ' ' && at[length] == ' ')
				return row;
		}
	}
	return NULL;
}

/*
 * Returns the substitution that applies to a character under these rules, or
 * NULL.  The site's languages are tried in order, and the first language that
 * either has the character or replaces it decides.
 */
static const Substitution *
substitution_for(const NcRules *rules, NcCode code)
{
	for (int i = 0; i < rules->languages.count; i++)
	{
		const NcLanguage *language = rules->languages.items[i];
		const Substitution *row = find_substitution(language, code);

		if (row != NULL)
			return nc_rules_mention(rules, code) ||
						   nc_rules_mention(rules, nc_code_lower_twin(code)) ?
					   NULL :
					   row;
		if (nc_language_has(language, nc_code_lower_twin(code)))
			break;
	}
	return NULL;
}

/*
 * Returns the characters that a language may allow but that are not ordinary
 * letters: the inner signs, and the characters that tidying replaces.
 */
NcCodes
nc_retyped_letters(const NcRules *rules)
{
	NcCodes letters = {0};

	if (!nc_languages_are_set(&rules->languages))
		return letters;
	nc_codes_append(&letters, NC_INNER_SIGNS.codes, NC_INNER_SIGNS.length);
	for (const Substitution *row = substitutions;
		 row < substitutions + NC_LENGTHOF(substitutions); row++)
	{
		for (NcCode code = row->first; code <= row->last; code++)
		{
			if (substitution_for(rules, code) != NULL)
				nc_codes_add(&letters, code);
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
 * True for a compatibility character that a keyboard or a pasted document
 * produces by accident: full and half widths, shaped Arabic letters, ligatures
 * and digraphs.  Other compatibility characters, such as superscripts and
 * mathematical letters, are typed on purpose.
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
 * Replaces typing variants by their plain forms.  Also drops characters that
 * are no part of a word, such as the tatweel, variation selectors and
 * directional marks.  Characters that the rules allow are kept as they are.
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

/*
 * Returns the character that an apostrophe typed after "letter" stands for.
 * The first language that has the letter decides.  Ukrainian, Uzbek and Hebrew
 * have signs of their own.  Other languages get ASCII's apostrophe, if the
 * rules allow it.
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

	/*
	 * With "any", go by the letter's script: Cyrillic gets the Ukrainian sign,
	 * and Hebrew gets the geresh.
	 */
	if (languages->any && nc_code_scripts(letter) == NC_CYRILLIC)
		return U'ʼ';
	if (languages->any && nc_code_scripts(letter) == NC_HEBREW)
		return U'׳';
	return has_ascii && !is_allowed(rules, typed) ? '\'' : typed;
}

/*
 * True if the site's first Latin-script language lowers "I" to the dotless "i",
 * as Turkish does.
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

/*
 * Returns the character that the person meant by "code", which has no row in
 * the table of substitutions.  "previous" is the character before it.
 */
static NcCode
meant_character(const NcRules *rules, NcCode previous, NcCode code)
{
	NcCode meant = code;

	/*
	 * Unlike other characters, ASCII's apostrophe may be replaced even if the
	 * owner listed it.  A site may list it for "o'brien", and still need the
	 * Ukrainian sign after a Ukrainian letter.
	 */
	if (nc_codes_contain(APOSTROPHES, code) &&
		(code == '\'' || !nc_rules_mention(rules, code)))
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
 * Replaces what was typed by the languages' own characters.  Returns the name
 * unchanged if the host's encoding lacks a replacement.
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
		const Substitution *row = NULL;

		if (!nc_is_ordinary_letter(rules, code) || code == '\'')
		{
			row = substitution_for(rules, code);
			code = row != NULL ? row->meant + (code - row->first) :
								 meant_character(rules, previous, code);
		}
		if (!nc_append_code(&result, code) ||
			(row != NULL && row->mark != 0 &&
			 !nc_append_code(&result, row->mark)))
			return name;
		previous = code;
	}
	nc_free(string.codes);
	return nc_buffer_finish(&result);
}

/*
 * Drops the joiners that the rules would refuse.  Persian is often typed with a
 * ZWNJ at the end of a word, or between letters that would not join anyway.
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
 * True if NFC would turn a single refused character into allowed characters, as
 * it turns the Kelvin sign into "K".  Composing "u" with a combining diaeresis
 * does not count, since NFC changes neither character on its own.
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
 * An NcCodeTest for the characters that must not be lowered.  These are the
 * characters that the rules already allow, and compatibility forms of capitals.
 * Lowering the Kelvin sign, for example, would turn it into an allowed letter.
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

	nc_codes_add(&form, code);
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
 * Tidies a trimmed name in a namespace without the option "languages".  Only
 * case and composition change, so a character that the rules refuse is never
 * turned into a different, allowed one.
 */
static NcName
tidy_without_languages(const NcRules *rules, NcName name)
{
	if (rules != NULL && nfc_would_admit_foreign(rules, name))
		return lower(rules, name);

	/* Compose again, as some accents compose only with the small letter. */
	return nc_to_nfc(lower(rules, nc_to_nfc(name)));
}

/*
 * If tidying always turns a character into the same ordinary letter, whatever
 * its neighbours, returns that letter.  Otherwise returns 0.  This covers most
 * substitutions and nearly all capitals.
 */
static NcCode
ordinary_replacement(const NcRules *rules, NcCode code)
{
	const Substitution *row =
		code >= NC_ASCII_CODES ? substitution_for(rules, code) : NULL;
	NcCode meant = 0;

	if (row != NULL)
		meant = row->mark == 0 ? row->meant + (code - row->first) : 0;
	else if (code == 'I' && lowers_without_dot(&rules->languages))
		meant = NC_DOTLESS_I;
	else if (!rules->has_capitals && code != U'Σ' && !is_allowed(rules, code))
		meant = nc_code_between(code, 'A', 'Z') ? code - 'A' + 'a' :
												  nc_code_lower_twin(code);
	return meant != code && nc_is_ordinary_letter(rules, meant) ? meant : 0;
}

/*
 * The fast path of nc_normalize().  Tidies *name in one pass if each character
 * either stays or has an ordinary_replacement(), as in most names.  Otherwise
 * returns false and leaves *name alone.  Allocates nothing for a name that is
 * already tidy.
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
									!nc_is_ordinary_letter(rules, code))
		{
			code = ordinary_replacement(rules, code);
			if (code == 0)
				return false;
			nc_buffer_append(&result, (NcName){uncopied.bytes,
											   (int) (start - uncopied.bytes)});
			uncopied = rest;
			if (!nc_append_code(&result, code))
				return false;
		}

		/*
		 * Treating ASCII as a separator saves a lookup.  A mark that follows
		 * ASCII then counts as a flaw, which only sends the name to the slow
		 * path.
		 */
		if (code < NC_ASCII_CODES)
			nc_structure_separate(&structure);
		else if (nc_structure_add(&structure, code, rest) != NC_NO_FLAW)
			return false;
	}
	if (result.bytes == NULL)
		return !structure.may_not_be_nfc;

	/*
	 * A mark might now compose with a replacement, which needs the slow path.
	 */
	if (structure.may_not_be_nfc || (structure.flags & NC_MAY_CHANGE_IN_NFC))
		return false;
	nc_buffer_append(&result, uncopied);
	*name = nc_buffer_finish(&result);
	return true;
}

/*
 * Tidies what a person typed.  "rules" may be NULL.  The result may point into
 * "typed".  Tidying a result again changes nothing.
 *
 * A name longer than NC_MAX_NFC_BYTES is only trimmed, and a name longer than
 * NC_MAX_NAME_BYTES is returned unchanged.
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
