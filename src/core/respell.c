/*
 * respell.c
 *		Replacing the letters that an alphabet lacks by letters that it has.
 *
 * For each letter, the first of these that the alphabet allows is taken: the
 * other case, the same letter from another keyboard, the language's customary
 * spelling, the letter without its accents, a look-alike, Latin letters for its
 * sound, and an allowed letter with the same sound.
 */
#include "core/suggest.h"

#include "core/generated/latin.h"
#include "core/lists.h"

/*
 * Two special characters in the spellings of latin_rows.  REPLACES_VOWEL starts
 * the spelling of a vowel sign or a small kana, which replaces the preceding
 * vowel.  DOUBLES_NEXT is the small "tsu", which doubles the next consonant.
 */
#define REPLACES_VOWEL '<'
#define DOUBLES_NEXT '='

#define FIRST_HIRAGANA 0x3041
#define FIRST_KATAKANA 0x30A1
#define KANA 86

/* is_mostly_allowed() looks at most this far for the ends of a word. */
#define WORD_REACH 32

/*
 * The letters that a respelled name may have: those that the rules allow, in
 * these scripts.
 */
typedef struct Target
{
	const NcRules *rules;
	NcScripts scripts;
	bool ascii_only;
	const NcCode *customs; /* the customs of the name's language */
} Target;

/*
 * A "custom" says how speakers of a language write their own names in ASCII.  A
 * string of customs has items of the form "letters=spelling ", in lower case.
 * "^" and "$" match the start and the end of a word.  The first item that
 * matches applies.
 */
#define DANISH U"æ=ae ø=oe å=aa "
#define PERSIAN U"ث=s ذ=z ض=z ظ=z ^و=v یی$=yi "
#define SERBIAN U"đ=dj ђ=dj ж=z ћ=c х=h ц=c ч=c џ=dz ш=s "

static const struct
{
	const char *language;
	const NcCode *customs;
} languages[] = {
	{"az", U"ə=a "},
	{"be", U"г=h ^е=ye "},
	{"bg", U"ия$=ia х=h щ=sht ъ=a ь=y й=y "},
	{"bs", SERBIAN},
	{"da", DANISH},
	{"de", U"ä=ae ö=oe ü=ue ß=ss "},
	{"fa", PERSIAN},
	{"hr", SERBIAN},
	{"mk", U"ѓ=gj ќ=kj х=h ц=c џ=dj "},
	{"nb", DANISH},
	{"nn", DANISH},
	{"no", DANISH},
	{"sr", SERBIAN},
	{"uk",
	 U"зг=zgh г=h ґ=g и=y ^й=y й=i ^є=ye є=ie ^ї=yi ї=i ^ю=yu ю=iu ^я=ya я=ia "},
	{"ur", PERSIAN},

	/*
	 * These languages have no customs.  They are listed so that customs_for()
	 * stops at them: a request for "sv, de" must not get the German customs.
	 */
	{"ar", U""},
	{"fi", U""},
	{"hu", U""},
	{"ru", U""},
	{"sv", U""},
	{"tr", U""},
};

/*
 * Customs that apply in every language.  They cover the cases in which
 * latin_rows alone would give a spelling that nobody uses.
 */
static const NcCode general_customs[] =
	U"ου=ou ού=ou αυ=av αύ=av ευ=ev εύ=ev ^μπ=b ^ντ=d γγ=ng "
	U"^김=kim ^이=lee ^박=park ^최=choi "
	U"श=sha ष=sha च=cha শ=sha ষ=sha চ=cha "
	U"^ی=y ^ي=y ^و=w و=u ه$=eh "
	U"^י=y י=i ^ו=v ו=o ה$=a "
	U"อ=o ";

/* The forms of one letter on different keyboards.  Each row ends with a 0. */
static const NcCode keyboard_variants[][8] = {
	{0x6CC, 0x64A, 0x649, 0x6D2, 0x6D0},		/* yeh */
	{0x6A9, 0x643, 0x6AA},						/* kaf */
	{0x647, 0x6C1, 0x6BE, 0x6D5, 0x629, 0x6C3}, /* heh, teh marbuta */
	{0x627, 0x671},								/* alef */
	{0x3C3, 0x3C2},								/* sigma */
	{0x219, 0x15F},								/* s with a comma */
	{0x21B, 0x163},								/* t with a comma */
};

/*
 * Appends the spelling that latin_rows gives a letter's small form.  If the
 * table lacks the letter, spells the parts of its decomposition, and skips any
 * marks that have no spelling.  Returns false if there is no spelling.
 */
static bool
look_up(NcCode code, NcCodes *spelling)
{
	NcCode mapped[NC_MAX_MAPPED_CODES];
	int count;

	nc_code_lower(code, mapped);
	code = mapped[0];
	count = nc_table_map(NC_UNICODE_TABLE(latin_rows), code, mapped);
	if (count == 0 || mapped[0] < NC_ASCII_CODES)
	{
		nc_codes_append(spelling, mapped, count);
		return true;
	}

	count = nc_code_nfkd(code, mapped);
	if (mapped[0] == code)
		return false;
	for (int i = 0; i < count; i++)
	{
		if (!look_up(mapped[i], spelling) &&
			!nc_code_has(mapped[i], NC_CATEGORY_MARK))
			return false;
	}
	return true;
}

static NcCode
last_of(const NcCodes *string)
{
	return string->length > 0 ? string->codes[string->length - 1] : 0;
}

/* Returns the first letter of a code point's Latin spelling, or 0. */
static NcCode
initial_of(NcCode code)
{
	NcCodes spelling = {0};

	return look_up(code, &spelling) && spelling.length > 0 &&
				   nc_code_has(spelling.codes[0], NC_CATEGORY_LETTER) ?
			   spelling.codes[0] :
			   0;
}

/*
 * True for a letter, and for a mark that is part of the spelling.  Unlike an
 * accent, such a character cannot be dropped.
 */
static bool
is_letter(NcCode code)
{
	return code > NC_LAST_CODE_POINT ||
		   (nc_code_has(code, NC_CATEGORY_LETTER | NC_CATEGORY_MARK) &&
			!nc_loose_drops(code));
}

/* True if a position is inside the string, and has a letter or a mark. */
static bool
is_in_word(NcCodes string, int position)
{
	return position >= 0 && position < string.length &&
		   nc_code_is(string.codes[position], NC_IS_LETTER | NC_IS_MARK);
}

/*
 * Finds the first custom that matches the letters at a position.  Appends its
 * spelling and returns the number of letters that it covers, or returns 0.
 */
static int
find_custom(const NcCode *customs, NcCodes name, int position,
			NcCodes *spelling)
{
	NcCode first = nc_code_lower_twin(name.codes[position]);

	while (*customs != 0)
	{
		bool matches = customs[*customs == '^'] == first;
		int end = position;

		for (; *customs != '='; customs++)
		{
			if (!matches)
				continue;
			if (*customs == '^' || *customs == '$')
				matches = !is_in_word(name, *customs == '^' ? end - 1 : end);
			else
				matches = end < name.length &&
						  nc_code_lower_twin(name.codes[end++]) == *customs;
		}
		while (*++customs != ' ')
		{
			if (matches)
				nc_codes_append(spelling, customs, 1);
		}
		if (matches)
			return end - position;
		customs++;
	}
	return 0;
}

/*
 * True for a consonant that ends a word in one of the scripts of northern
 * India.  Its inherent vowel is silent, as in "Amit", unless the consonant ends
 * a cluster, as in "Krishna".
 */
static bool
has_silent_vowel(NcCodes name, int position)
{
	const int virama_class = 9;
	NcCode code = name.codes[position];

	return nc_code_between(code, 0x900, 0xAFF) &&
		   nc_code_between(code % 0x80, 0x15, 0x39) &&
		   is_in_word(name, position - 1) && !is_in_word(name, position + 1) &&
		   nc_code_combining_class(name.codes[position - 1]) != virama_class;
}

/*
 * Appends the Latin spelling of string.codes[position] to "result".  The
 * spelling may be empty, or may replace the vowel that "result" ends in.
 * Returns false if there is no spelling.
 *
 * This function knows no language, and follows no standard in full.  The result
 * only has to be recognizable to the person.
 */
static bool
transliterate(NcCodes *result, NcCodes string, int position)
{
	NcCodes spelling = {0};
	bool joined = false;

	if (!look_up(string.codes[position], &spelling))
		return false;

	for (int i = 0; i < spelling.length; i++)
	{
		NcCode code = spelling.codes[i];

		if (code == REPLACES_VOWEL)
		{
			joined = nc_code_in(last_of(result), "aeiouAEIOU");
			result->length -= joined;
			continue;
		}
		if (code == DOUBLES_NEXT)
			code = position + 1 < string.length ?
					   initial_of(string.codes[position + 1]) :
					   0;

		/* "ki" and a small "ya" give "kya", but "shi" gives "sha". */
		if (code != 0 &&
			!(joined && code == 'y' && nc_code_in(last_of(result), "hj")))
			nc_codes_add(result, code);
	}
	nc_free(spelling.codes);
	return true;
}

static bool
is_in_scripts(const Target *target, NcCode code)
{
	return (code < NC_ASCII_CODES || !target->ascii_only) &&
		   (nc_code_scripts(code) & target->scripts) != 0;
}

/* Returns a letter or its other case, whichever the target allows, or 0. */
static NcCode
in_some_case(const Target *target, NcCode code)
{
	if (!is_in_scripts(target, code))
		return 0;
	return nc_rules_classify(target->rules, code) == NC_LETTER ?
			   code :
			   nc_rules_allowed_case(target->rules, code);
}

/*
 * Returns the target's form of a letter, or 0.  The form may be in the other
 * case, in the other kana, or from another keyboard.
 */
static NcCode
same_letter(const Target *target, NcCode code)
{
	NcCode found = in_some_case(target, code);

	if (found == 0 && code - FIRST_HIRAGANA < KANA)
		return in_some_case(target, code - FIRST_HIRAGANA + FIRST_KATAKANA);
	if (found == 0 && code - FIRST_KATAKANA < KANA)
		return in_some_case(target, code - FIRST_KATAKANA + FIRST_HIRAGANA);

	for (int i = 0; i < NC_LENGTHOF(keyboard_variants); i++)
	{
		const NcCode *row = keyboard_variants[i];

		if (!nc_codes_contain(nc_codes_of(row), nc_code_lower_twin(code)))
			continue;
		for (; found == 0 && *row != 0; row++)
			found = in_some_case(target, *row);
	}
	return found;
}

/* Returns the target's form of a letter without its accents, or 0. */
static NcCode
unaccented(const Target *target, NcCode code)
{
	NcCode parts[NC_MAX_MAPPED_CODES];
	int count = nc_code_nfd(code, parts);

	for (int i = 1; i < count; i++)
	{
		if (is_letter(parts[i]))
			return 0;
	}
	return same_letter(target, parts[0]);
}

/*
 * Returns the Latin spelling of a single letter, which is empty if it has none.
 */
static NcCodes
sound_of(NcCode code)
{
	NcCodes sound = {0};

	transliterate(&sound, (NcCodes){&code, 1, 1}, 0);
	return sound;
}

static bool
sounds_alike(NcCode a, NcCode b)
{
	NcCodes sounds[] = {sound_of(a), sound_of(b)};
	bool same = sounds[0].length > 0 && nc_codes_equal(sounds[0], sounds[1]);

	nc_free(sounds[0].codes);
	nc_free(sounds[1].codes);
	return same;
}

/*
 * Returns the target's first letter that "alike" finds similar to "code", or 0.
 */
static NcCode
similar_letter(const Target *target, NcCode code, bool (*alike)(NcCode, NcCode))
{
	for (int i = 0; i < target->rules->nranges; i++)
	{
		NcCodeRange range = target->rules->ranges[i];

		nc_host_check_interrupts();
		if (range.last - range.first > NC_MAX_SEARCHED_RANGE)
			continue;
		for (NcCode letter = range.first; letter <= range.last; letter++)
		{
			if (is_in_scripts(target, letter) &&
				nc_code_is(letter, NC_IS_LETTER | NC_IS_MARK) &&
				alike(code, letter))
				return letter;
		}
	}
	return 0;
}

static bool
has_all(const Target *target, NcCodes letters)
{
	for (int i = 0; i < letters.length; i++)
	{
		if (in_some_case(target, letters.codes[i]) == 0)
			return false;
	}
	return true;
}

static bool
is_capital(NcCodes name, int position)
{
	return position >= 0 && position < name.length &&
		   nc_code_lower_twin(name.codes[position]) != name.codes[position];
}

/*
 * Matches the case of a letter's Latin spelling to the letter itself, as far as
 * the alphabet allows.  The letter is at "position" in the name, and its
 * spelling runs from "start" to the end of "result".
 */
static void
copy_case(const Target *target, NcCodes *result, int start, NcCodes name,
		  int position)
{
	bool in_capitals =
		is_capital(name, position - 1) || is_capital(name, position + 1);

	/* A vowel sign may have replaced the letter before "start". */
	for (int i = NC_MAX(start - 1, 0); i < result->length; i++)
	{
		NcCode letter = result->codes[i];

		if (is_capital(name, position) &&
			(i == start || (i > start && in_capitals)))
			letter = nc_code_upper_twin(letter);
		if (in_some_case(target, letter) != 0)
			result->codes[i] = in_some_case(target, letter);
	}
}

/*
 * Appends the spelling of the custom that matches at a position, if the target
 * allows it.  Returns the number of letters covered, or 0.
 */
static int
append_custom(const Target *target, const NcCode *customs, NcCodes *result,
			  NcCodes name, int position)
{
	NcCodes spelling = {0};
	int count = find_custom(customs, name, position, &spelling);

	if (count == 0 || !has_all(target, spelling))
		return 0;
	nc_codes_append(result, spelling.codes, spelling.length);
	copy_case(target, result, result->length - spelling.length, name, position);
	return count;
}

/*
 * Appends the Latin spelling of the letter at a position, if the target allows
 * it.  Returns the number of letters covered, or 0.
 */
static int
append_latin(const Target *target, NcCodes *result, NcCodes name, int position)
{
	int start = result->length;
	int count = append_custom(target, general_customs, result, name, position);

	if (count == 0 && has_all(target, sound_of(name.codes[position])) &&
		transliterate(result, name, position))
	{
		copy_case(target, result, start, name, position);
		count = 1;
	}
	if (count == 1 && has_silent_vowel(name, position) &&
		nc_code_in(last_of(result), "aA"))
		result->length--;
	return count;
}

/*
 * Replaces the full-width forms, ligatures and similar letters that the target
 * lacks by their plain forms, and composes letters with their accents.
 */
static NcCodes
plain_forms(const Target *target, NcCodes typed)
{
	NcCodes plain = {0};

	for (int i = 0; i < typed.length; i++)
	{
		NcCode code = typed.codes[i];
		NcCode parts[NC_MAX_MAPPED_CODES] = {code};
		int count = 1;

		/* Leave symbols alone, or the trade mark sign would become "TM". */
		if (in_some_case(target, code) == 0 &&
			nc_code_has(code, NC_CATEGORY_LETTER))
			count = nc_code_nfkd(code, parts);
		nc_codes_append(&plain, parts, count);
	}
	nc_codes_to_nfc(&plain);
	return plain;
}

/*
 * True if the target allows most letters of the word at a position.  In such a
 * word, a look-alike was probably meant as the letter that it resembles.
 */
static bool
is_mostly_allowed(const Target *target, NcCodes name, int position)
{
	int balance = 0;

	for (int i = NC_MAX(position - WORD_REACH, 0); i <= position + WORD_REACH;
		 i++)
	{
		if (is_in_word(name, i))
			balance +=
				is_in_scripts(target, name.codes[i]) &&
						nc_is_ordinary_letter(target->rules, name.codes[i]) ?
					1 :
					-1;
		else if (i < position)
			balance = 0;
		else
			break;
	}
	return balance > 0;
}

/*
 * Respells the letter at a position, which the target lacks.  Returns the
 * number of letters covered, or 0 if there is no spelling.
 */
static int
append_letter(const Target *target, NcCodes *result, NcCodes name, int position)
{
	NcCode code = name.codes[position];
	NcCode letter = same_letter(target, code);
	int count = 0;

	if (letter == 0 && (count = append_custom(target, target->customs, result,
											  name, position)) > 0)
		return count;
	if (letter == 0)
		letter = unaccented(target, code);
	if (letter == 0 && is_mostly_allowed(target, name, position))
		letter = similar_letter(target, code, nc_codes_look_alike);
	if (letter == 0 &&
		(count = append_latin(target, result, name, position)) > 0)
		return count;
	if (letter == 0 && sound_of(code).length > 0)
		letter = similar_letter(target, code, sounds_alike);
	nc_codes_add(result, letter);
	return letter != 0;
}

/*
 * Respells the letters that the target lacks, and leaves digits and punctuation
 * alone.  The result is empty if some letter has no spelling, because the name
 * without that letter would no longer be the person's.
 */
static NcCodes
respell(const Target *target, NcCodes name)
{
	NcCodes codes = plain_forms(target, name);
	NcCodes result = {0};

	for (int i = 0, count; i < codes.length; i += count)
	{
		NcCode code = codes.codes[i];

		nc_allow_cancel(i);
		count = 1;
		if ((!is_in_word(codes, i) && code <= NC_LAST_CODE_POINT) ||
			(nc_rules_classify(target->rules, code) != NC_FOREIGN &&
			 is_in_scripts(target, code)))
			nc_codes_add(&result, code);
		else if (is_letter(code))
			count = append_letter(target, &result, codes, i);
		else if (nc_code_has(code, NC_CATEGORY_MARK))
		{
			/* An accent vanishes, and a virama removes the previous vowel. */
			append_latin(target, &result, codes, i);
		}
		if (count == 0)
			return (NcCodes){0};
	}

	/* Drop any part of a decomposition that the host's encoding lacks. */
	return nc_decode(nc_encode(result));
}

/*
 * Returns the customs to use for a name.  They are those of the site's first
 * language that has all of the name's letters.  If there is no such language,
 * we take the person's language, or else the site's first.
 */
static const NcCode *
customs_for(const NcRules *rules, NcCodes name, const char *language)
{
	const NcLanguage *own = nc_language_of_name(&rules->languages, name);
	const char *offered[NC_LENGTHOF(languages)];
	int found;

	for (int i = 0; i < NC_LENGTHOF(languages); i++)
		offered[i] = languages[i].language;
	found = nc_choose_language(own != NULL ? own->code : language, offered,
							   NC_LENGTHOF(offered));
	if (found < 0 && own == NULL && rules->languages.count > 0)
		found = nc_choose_language(rules->languages.items[0]->code, offered,
								   NC_LENGTHOF(offered));
	return found >= 0 ? languages[found].customs : U"";
}

/*
 * Returns the scripts of most of a name's letters, by Boyer and Moore's
 * majority vote.  Sets *is_mixed if the letters have no script in common.
 */
static NcScripts
main_scripts(NcCodes name, bool *is_mixed)
{
	NcScripts shared = NC_ALL_SCRIPTS;
	NcScripts leader = NC_ALL_SCRIPTS;
	int lead = 0;

	for (int i = 0; i < name.length; i++)
	{
		NcTraits traits = nc_code_traits(name.codes[i]);

		if ((traits.flags & NC_IS_LETTER) == 0 ||
			traits.scripts == NC_ALL_SCRIPTS)
			continue;
		shared &= traits.scripts;
		if (lead == 0)
			leader = traits.scripts;
		lead += (leader & traits.scripts) != 0 ? 1 : -1;
	}
	*is_mixed = shared == 0;
	return leader;
}

/* True if the rules refuse a name's letters for their mix of scripts. */
static bool
is_refused_mixture(const NcRules *rules, NcCodes name)
{
	NcCodes letters = {0};

	for (int i = 0; i < name.length; i++)
	{
		if (nc_code_is(name.codes[i], NC_IS_LETTER))
			nc_codes_add(&letters, name.codes[i]);
	}
	return nc_rules_judge(rules, nc_encode(letters), false).reason ==
		   NC_MIXED_SCRIPTS;
}

/*
 * Respells a name with the letters that the site's rules allow.  The result is
 * empty if that is impossible.
 *
 * The result mixes scripts only if the name did and the rules allow the mix.
 * Otherwise it is all in the name's main script or, failing that, in ASCII.
 */
NcCodes
nc_respell(const NcSuggestFor *site, NcName typed)
{
	const NcRules *rules = site->rules;
	Target target = {rules, NC_ALL_SCRIPTS, false, NULL};
	NcCodes name = nc_decode(typed);
	NcCodes result;
	bool was_mixed;
	bool is_mixed;

	if (rules == NULL ||
		nc_rules_judge(rules, typed, false).reason == NC_AVAILABLE)
		return name;

	target.customs = customs_for(rules, name, site->language);
	result = respell(&target, name);
	main_scripts(result, &is_mixed);
	if (!is_mixed)
		return result;
	target.scripts = main_scripts(name, &was_mixed);
	if (was_mixed && !is_refused_mixture(rules, result))
		return result;

	result = respell(&target, name);
	return result.length > 0 ?
			   result :
			   respell(&(Target){rules, NC_ALL_SCRIPTS, true, target.customs},
					   name);
}

/*
 * Respells an allowed name in ASCII, as a further candidate, if its language
 * has a custom for one of its letters: "jörg" gives "joerg".  Otherwise the
 * result is empty.  It is also empty for a name in the Arabic script, whose
 * ASCII form would have no vowels.
 */
NcCodes
nc_respell_by_custom(const NcSuggestFor *site, NcCodes name)
{
	Target target = {site->rules, NC_ALL_SCRIPTS, true, NULL};
	NcName text = nc_encode(name);
	NcCodes spelling = {0};

	if (site->rules == NULL || nc_is_ascii(text) ||
		(nc_name_scripts(text) & NC_ARABIC))
		return (NcCodes){0};

	target.customs = customs_for(site->rules, name, site->language);
	for (int i = 0; i < name.length; i++)
	{
		if (find_custom(target.customs, name, i, &spelling) > 0)
			return respell(&target, name);
	}
	return (NcCodes){0};
}
