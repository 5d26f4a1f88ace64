/*
 * respell.c
 *		Replacing the letters that an alphabet lacks by those it has.
 *
 * The nearest spelling wins: the other case, the same letter from another
 * keyboard, the language's custom, the letter without its accents, Latin
 * letters for its sound, and last an allowed letter that has that sound.
 */
#include "core/suggest.h"

#include "core/generated/latin.h"
#include "core/lists.h"

/* Marks in the table: a vowel sign or a small kana; the small "tsu". */
#define REPLACES_VOWEL '<'
#define DOUBLES_NEXT '='

#define FIRST_HIRAGANA 0x3041
#define FIRST_KATAKANA 0x30A1
#define KANA 86

/* We look no further than this for the ends of a word. */
#define WORD_REACH 32

/* The letters that a respelled name may have. */
typedef struct Target
{
	const NcRules *rules;
	NcScripts scripts;
	bool ascii_only;
	const NcCode *customs; /* of the name's language */
} Target;

/*
 * Customs say how people write their own names in ASCII.  Each is small
 * letters,
 * "=", their spelling and a space.  "^" and "$" stand for the start and the end
 * of a word.  The first that matches applies.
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

	/* These share letters with the languages above, but not their customs. */
	{"ar", U""},
	{"fi", U""},
	{"hu", U""},
	{"ru", U""},
	{"sv", U""},
	{"tr", U""},
};

/* Where the table's spelling of single letters is not what anyone writes. */
static const NcCode general_customs[] =
	U"ου=ou ού=ou αυ=av αύ=av ευ=ev εύ=ev ^μπ=b ^ντ=d γγ=ng "
	U"^김=kim ^이=lee ^박=park ^최=choi "
	U"श=sha ष=sha च=cha শ=sha ষ=sha চ=cha "
	U"^ی=y ^ي=y ^و=w و=u ه$=eh "
	U"^י=y י=i ^ו=v ו=o ה$=a "
	U"อ=o ";

/* The forms that keyboards give one letter.  A row ends at its first 0. */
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
 * Appends the table's spelling of a letter's small form.  Failing that, spells
 * the parts of its decomposition, skipping unknown marks.  Returns false if
 * there is no spelling.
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

/* The first letter of a code point's Latin spelling, or 0. */
static NcCode
initial_of(NcCode code)
{
	NcCodes spelling = {0};

	return look_up(code, &spelling) && spelling.length > 0 &&
				   nc_code_has(spelling.codes[0], NC_CATEGORY_LETTER) ?
			   spelling.codes[0] :
			   0;
}

/* True if dropping the character would lose a letter, unlike an accent. */
static bool
is_letter(NcCode code)
{
	return code > NC_LAST_CODE_POINT ||
		   (nc_code_has(code, NC_CATEGORY_LETTER | NC_CATEGORY_MARK) &&
			!nc_loose_drops(code));
}

/* True if a position is inside the string, and in a word. */
static bool
is_in_word(NcCodes string, int position)
{
	return position >= 0 && position < string.length &&
		   (nc_code_traits(string.codes[position]).flags &
			(NC_IS_LETTER | NC_IS_MARK));
}

/*
 * Finds the custom for the letters at a position.  Returns how many letters it
 * covers and appends their spelling, or returns 0.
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
 * True for a consonant that ends a word in the scripts of northern India.  Its
 * vowel is silent, as in "Amit", unless it ends a cluster, as in "Krishna".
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
 * Appends the Latin spelling of string.codes[position], which may be empty, or
 * may replace the vowel that "result" ends in.  Returns false if there is none.
 *
 * This knows no language and follows no standard in full.  The result is only
 * something for a person to recognise.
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
			nc_codes_append(result, &code, 1);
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

/* The code point if it is a letter of the target, or its other case, or 0. */
static NcCode
in_some_case(const Target *target, NcCode code)
{
	if (!is_in_scripts(target, code))
		return 0;
	return nc_rules_classify(target->rules, code) == NC_LETTER ?
			   code :
			   nc_rules_allowed_case(target->rules, code);
}

static bool
is_in_row(const NcCode *row, NcCode code)
{
	while (*row != 0 && *row != code)
		row++;
	return *row != 0;
}

/* The alphabet's form of a letter: in another case, kana or keyboard; or 0. */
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

		if (!is_in_row(row, nc_code_lower_twin(code)))
			continue;
		for (; found == 0 && *row != 0; row++)
			found = in_some_case(target, *row);
	}
	return found;
}

/* The alphabet's letter for an accented one, or 0. */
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

/* The Latin letters for one letter by itself; empty if there are none. */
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
	bool same = sounds[0].length > 0 && sounds[0].length == sounds[1].length &&
				memcmp(sounds[0].codes, sounds[1].codes,
					   sounds[0].length * sizeof(NcCode)) == 0;

	nc_free(sounds[0].codes);
	nc_free(sounds[1].codes);
	return same;
}

/* The target's first letter that is like this one, or 0. */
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
				(nc_code_traits(letter).flags & (NC_IS_LETTER | NC_IS_MARK)) &&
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
 * Gives the Latin letters from "start" on the case of the letter that they
 * spell, as far as the alphabet allows.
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

/* Appends a custom's spelling.  Returns how many letters that covers, or 0. */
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

/* Appends a Latin spelling.  Returns how many letters that covers, or 0. */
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
 * Turns foreign full-width forms, ligatures and the like into plain ones, and
 * joins letters with their accents.
 */
static NcCodes
plain_forms(const Target *target, NcName name)
{
	NcCodes typed = nc_decode(name);
	NcCodes plain = {0};

	for (int i = 0; i < typed.length; i++)
	{
		NcCode code = typed.codes[i];
		NcCode parts[NC_MAX_MAPPED_CODES] = {code};
		int count = 1;

		/* A symbol is no part of the name, even if it spells "TM". */
		if (in_some_case(target, code) == 0 &&
			nc_code_has(code, NC_CATEGORY_LETTER))
			count = nc_code_nfkd(code, parts);
		nc_codes_append(&plain, parts, count);
	}
	nc_codes_to_nfc(&plain);
	return plain;
}

/*
 * True if most letters of the word at a position are the target's.  In such a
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
			balance += is_in_scripts(target, name.codes[i]) &&
							   nc_rules_is_plain(target->rules, name.codes[i]) ?
						   1 :
						   -1;
		else if (i < position)
			balance = 0;
		else
			break;
	}
	return balance > 0;
}

/* Respells a foreign letter.  Returns how many letters that covers, or 0. */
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
	nc_codes_append(result, &letter, 1);
	return letter != 0;
}

/*
 * Respells the letters that the target lacks, and leaves digits and
 * punctuation. The result is empty if some letter has no spelling, since
 * without it the name would no longer be the person's.
 */
static NcName
respell(const Target *target, NcName name)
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
			nc_codes_append(&result, &code, 1);
		else if (is_letter(code))
			count = append_letter(target, &result, codes, i);
		else if (nc_code_has(code, NC_CATEGORY_MARK))
		{
			/* Most are accents, but a virama silences the vowel before it. */
			append_latin(target, &result, codes, i);
		}
		if (count == 0)
			return (NcName){"", 0};
	}
	return nc_encode(result);
}

/*
 * Returns the customs of the first of the site's languages that has all of a
 * name's letters.  Failing that, of the person's language, or the site's first.
 */
static const NcCode *
customs_for(const NcRules *rules, NcName name, const char *language)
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
 * Returns the scripts of most of a name's letters, by a majority vote.  Sets
 * *is_mixed if its letters have no script in common.
 */
static NcScripts
main_scripts(NcName name, bool *is_mixed)
{
	NcScripts shared = NC_ALL_SCRIPTS;
	NcScripts leader = NC_ALL_SCRIPTS;
	NcCharacter character;
	int lead = 0;

	while (nc_next_character(&name, &character))
	{
		NcTraits traits = nc_code_traits(character.code);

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
is_refused_mixture(const NcRules *rules, NcName name)
{
	NcCharacter character;
	NcBuffer letters = {0};

	while (nc_next_character(&name, &character))
	{
		if (nc_code_traits(character.code).flags & NC_IS_LETTER)
			nc_buffer_append(&letters, character.text);
	}
	return nc_rules_judge(rules, nc_buffer_finish(&letters), false).reason ==
		   NC_MIXED_SCRIPTS;
}

/* True if the rules allow each character of a name, and it is all ASCII. */
static bool
is_allowed_ascii(const NcRules *rules, NcName name)
{
	for (int i = 0; i < name.length; i++)
	{
		unsigned char c = name.bytes[i];

		if (c >= NC_ASCII_CODES ||
			(c != ' ' && rules->ascii_class[c] == NC_FOREIGN))
			return false;
	}
	return true;
}

/*
 * Respells a name with the letters that the rules allow, or returns an empty
 * one.  "rules" may be NULL.
 *
 * The result mixes scripts only if the name did, and the rules allow that.
 * Otherwise it is all in the name's main script, or failing that in ASCII.
 */
NcName
nc_respell(const NcRules *rules, NcName name, const char *language)
{
	Target target = {rules, NC_ALL_SCRIPTS, false, NULL};
	NcName result;
	bool was_mixed;
	bool is_mixed;

	if (rules == NULL || is_allowed_ascii(rules, name))
		return name;

	target.customs = customs_for(rules, name, language);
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
 * Respells a name in ASCII, although its letters are allowed, if its language
 * has a custom for one of them.  Otherwise returns an empty name, as for one
 * in the Arabic script, which would lack its vowels.
 */
NcName
nc_respell_by_custom(const NcRules *rules, NcName name, const char *language)
{
	Target target = {rules, NC_ALL_SCRIPTS, true, NULL};
	NcCodes spelling = {0};
	NcCodes codes;

	if (rules == NULL || nc_is_ascii(name) ||
		(nc_name_scripts(name) & NC_ARABIC))
		return (NcName){"", 0};

	target.customs = customs_for(rules, name, language);
	codes = nc_decode(name);
	for (int i = 0; i < codes.length; i++)
	{
		if (find_custom(target.customs, codes, i, &spelling) > 0)
			return respell(&target, name);
	}
	return (NcName){"", 0};
}
