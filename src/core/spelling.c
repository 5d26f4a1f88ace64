/*
 * spelling.c
 *		Choosing the separators and digits of suggestions, and cutting names
 *		into the parts between those.
 */
#include "core/suggest.h"

#define PERSIAN_ZERO 0x6F0

/*
 * If letters must stand in for digits, we take them from within this many code
 * points of the stem's last letter.
 */
#define STAND_IN_REACH 26

/*
 * Like nc_rules_classify(), but the usual separators are never letters.  With
 * no rules, every visible character is allowed.
 */
static NcClass
classify(const NcSuggester *suggester, NcCode code)
{
	NcClass kind = NC_LETTER;

	if (suggester->site->rules != NULL)
		kind = nc_rules_classify(suggester->site->rules, code);
	else if (code == ' ' || nc_is_hidden(code))
		kind = NC_FOREIGN;
	return kind == NC_LETTER && code <= '_' &&
				   nc_code_in(code, NC_USUAL_SEPARATORS) ?
			   NC_SEPARATOR :
			   kind;
}

/*
 * Returns the first separator in a string that can stand between words, or 0.
 * Apostrophes and joiners belong inside a word, as in "O'Brien".
 */
static NcCode
first_word_separator(const NcSuggester *suggester, NcCodes string)
{
	for (int i = 0; i < string.length; i++)
	{
		NcCode code = string.codes[i];

		if (classify(suggester, code) == NC_SEPARATOR && code != '\'' &&
			code != U'’' && !nc_is_joiner(code))
			return code;
	}
	return 0;
}

/*
 * Lists the allowed separators, and chooses the one to put between words.  We
 * prefer the name's own first separator, then the usual ones, then any other.
 */
static void
choose_separators(NcSuggester *suggester, NcCodes name)
{
	const NcRules *rules = suggester->site->rules;

	for (const char *usual = NC_USUAL_SEPARATORS; *usual != '\0'; usual++)
	{
		if (classify(suggester, *usual) == NC_SEPARATOR)
			nc_codes_add(&suggester->separators, *usual);
	}
	for (int i = 0; rules != NULL && i < rules->separator_codes.length; i++)
	{
		if (!nc_code_in(rules->separator_codes.codes[i], NC_USUAL_SEPARATORS))
			nc_codes_add(&suggester->separators,
						 rules->separator_codes.codes[i]);
	}
	suggester->separator = first_word_separator(suggester, name);
	if (suggester->separator == 0)
		suggester->separator =
			first_word_separator(suggester, suggester->separators);
}

static bool
can_use(const NcSuggester *suggester, NcCode code)
{
	return classify(suggester, code) == NC_LETTER && nc_can_encode(code);
}

/*
 * Chooses the set of digits that "digit" belongs to, if the set suits the
 * name's scripts and the rules allow one of its digits.  Otherwise, or if
 * "digit" is not a digit, returns false.
 */
static bool
try_digits(NcSuggester *suggester, NcCode digit, NcScripts scripts)
{
	int value = nc_code_digit_value(digit);
	NcCode zero = digit - value;

	if (value < 0 || (zero != '0' && (nc_code_scripts(zero) & scripts) == 0))
		return false;
	for (NcCode code = zero; code <= zero + 9 && suggester->zero == 0; code++)
	{
		if (can_use(suggester, code))
			suggester->zero = zero;
	}
	return suggester->zero != 0;
}

/* Calls try_digits() for each character of a string, until it succeeds. */
static bool
try_digits_in(NcSuggester *suggester, NcCodes string, NcScripts scripts)
{
	for (int i = 0; i < string.length; i++)
	{
		if (try_digits(suggester, string.codes[i], scripts))
			return true;
	}
	return false;
}

/*
 * True if a name in the Arabic script is likely to take the eastern digits of
 * Persian and Urdu.  The first letter that is specific to Arabic, or to those
 * languages, decides.  If there is none, the person's language decides.
 */
static bool
takes_eastern_digits(NcCodes name, const char *language)
{
	static const char *const languages[] = {"ar", "fa", "ur", "ps"};

	for (int i = 0; i < name.length; i++)
	{
		if (nc_codes_contain(nc_codes_of(U"ةكي"), name.codes[i]))
			return false;
		if (nc_code_between(name.codes[i], U'ٹ', U'ے'))
			return true;
	}
	return nc_choose_language(language, languages, NC_LENGTHOF(languages)) > 0;
}

/*
 * Chooses the set of digits for a name.  We prefer the digits that the name
 * has, then its language's or its script's, then ASCII's, and last any that the
 * alphabet lists.
 */
static void
choose_digits(NcSuggester *suggester, NcCodes name)
{
	/* Other scripts have digits too, but their users now write ASCII's. */
	static const NcCode zeros_in_daily_use[] = U"\u0660\u06F0०০૦೦๐໐༠၀០0";
	const NcRules *rules = suggester->site->rules;
	const NcLanguage *own;
	NcScripts scripts = NC_ALL_SCRIPTS;
	bool is_ascii = true;

	for (int i = 0; i < name.length; i++)
	{
		is_ascii &= name.codes[i] < NC_ASCII_CODES;
		if (nc_code_is(name.codes[i], NC_IS_LETTER))
			scripts &= nc_code_scripts(name.codes[i]);
	}
	if ((is_ascii && try_digits(suggester, '0', scripts)) ||
		try_digits_in(suggester, name, scripts))
		return;

	own = rules != NULL ? nc_language_of_name(&rules->languages, name) : NULL;
	if ((own != NULL && try_digits(suggester, own->zero, scripts)) ||
		((scripts & NC_ARABIC) &&
		 takes_eastern_digits(name, suggester->site->language) &&
		 try_digits(suggester, PERSIAN_ZERO, scripts)) ||
		try_digits_in(suggester, nc_codes_of(zeros_in_daily_use), scripts))
		return;

	for (int i = 0; rules != NULL && i < rules->nlisted; i++)
	{
		NcCodeRange range = rules->listed[i];

		range.last = NC_MIN(range.last, range.first + NC_MAX_SEARCHED_RANGE);
		for (NcCode code = range.first; code <= range.last; code++)
		{
			if (try_digits(suggester, code, scripts))
				return;
		}
	}
}

/* Chooses the separators and the set of digits for a respelled name. */
void
nc_choose_spelling(NcSuggester *suggester, NcCodes name)
{
	choose_separators(suggester, name);
	choose_digits(suggester, name);
}

/*
 * Lists the characters from which numbers are drawn, once the stem is known.
 * If no digits suit the name, letters stand in for digits: the neighbours of
 * the stem's last letter that have the same script and case.
 */
void
nc_list_digits(NcSuggester *suggester)
{
	NcCode zero = suggester->zero;
	NcCode last = 0;

	for (NcCode code = zero; zero != 0 && code <= zero + 9; code++)
	{
		if (can_use(suggester, code))
			nc_codes_add(&suggester->digits, code);
	}
	for (int i = 0; zero == 0 && i < suggester->stem.length; i++)
	{
		if (nc_code_is(suggester->stem.codes[i], NC_IS_LETTER))
			last = suggester->stem.codes[i];
	}
	for (NcCode code = last - STAND_IN_REACH;
		 last != 0 && code <= last + STAND_IN_REACH; code++)
	{
		if (nc_code_is(code, NC_IS_LETTER) && can_use(suggester, code) &&
			nc_code_scripts(code) == nc_code_scripts(last) &&
			(nc_code_lower_twin(code) == code) ==
				(nc_code_lower_twin(last) == last))
			nc_codes_add(&suggester->digits, code);
	}
}

/*
 * Returns at most max_length of a name's allowed characters, with no leading,
 * trailing or repeated separators.  White space becomes the chosen separator,
 * digits become the chosen digits, and other characters that the rules refuse
 * are dropped.  The cut never separates a letter from its marks.
 */
static NcCodes
keep_allowed(const NcSuggester *suggester, NcCodes name, int max_length)
{
	NcCodes result = {0};
	NcCode pending_separator = 0;
	int last_base = 0;

	for (int i = 0; i < name.length; i++)
	{
		NcCode code = name.codes[i];
		int value = nc_code_digit_value(code);
		NcClass kind;

		if (suggester->zero != 0 && value >= 0 &&
			nc_can_encode(suggester->zero + value))
			code = suggester->zero + value;
		kind = classify(suggester, code);
		if (kind == NC_LETTER)
		{
			if (!nc_code_is(code, NC_IS_MARK) && !nc_is_joiner(code))
				last_base = result.length;
			if (pending_separator != 0 && result.length > 0)
				nc_codes_add(&result, pending_separator);
			nc_codes_add(&result, code);
			pending_separator = 0;
			if (result.length > max_length)
				return nc_codes_slice(result, 0, last_base);
		}
		else if (kind == NC_SEPARATOR && code != ' ')
			pending_separator = code;
		else if (nc_is_white_space(code))
			pending_separator = suggester->separator;
	}
	return result;
}

/*
 * Strips a trailing number, and the separator before it.  "bob_12" gives "bob",
 * but a name that is only a number is returned whole.
 */
NcCodes
nc_without_number(const NcSuggester *suggester, NcCodes name)
{
	for (int end = name.length; end > 0; end--)
	{
		if (!nc_code_is(name.codes[end - 1], NC_IS_DIGIT) &&
			classify(suggester, name.codes[end - 1]) == NC_LETTER)
			return nc_codes_slice(name, 0, end);
	}
	return name;
}

/*
 * Spells a name with the chosen separators and digits, and shortens it to
 * max_length characters.  A trailing number is kept if there is room for it.
 */
NcCodes
nc_spell(const NcSuggester *suggester, NcCodes name, int max_length)
{
	NcCodes bare;
	NcCodes number;

	name = keep_allowed(suggester, name, INT32_MAX);
	if (name.length <= max_length)
		return name;

	bare = nc_without_number(suggester, name);
	number = nc_codes_slice(name, bare.length, name.length);
	if (number.length >= max_length)
		return keep_allowed(suggester, name, max_length);
	return nc_join(keep_allowed(suggester, bare, max_length - number.length), 0,
				   number);
}

/*
 * Returns a name's parts, with NC_PART_GAP between them.  A part ends at a
 * separator, which is dropped, and between a letter and a digit.
 */
NcCodes
nc_mark_gaps(const NcSuggester *suggester, NcCodes name)
{
	NcCodes parts = {0};
	bool after_separator = false;
	bool after_digit = false;

	for (int i = 0; i < name.length; i++)
	{
		bool is_digit = nc_code_is(name.codes[i], NC_IS_DIGIT);
		bool is_separator = classify(suggester, name.codes[i]) == NC_SEPARATOR;

		if (!is_separator)
		{
			if (parts.length > 0 &&
				(after_separator || is_digit != after_digit))
				nc_codes_add(&parts, NC_PART_GAP);
			nc_codes_add(&parts, name.codes[i]);
		}
		after_separator = is_separator;
		after_digit = is_digit;
	}
	return parts;
}

NcCodes
nc_without_separators(const NcSuggester *suggester, NcCodes name)
{
	NcCodes joined = {0};

	for (int i = 0; i < name.length; i++)
	{
		if (classify(suggester, name.codes[i]) != NC_SEPARATOR)
			nc_codes_add(&joined, name.codes[i]);
	}
	return joined;
}

/* Returns what precedes the first "separator", or else the whole name. */
NcCodes
nc_first_word(NcCodes name, NcCode separator)
{
	int end = 0;

	while (end < name.length && name.codes[end] != separator)
		end++;
	return nc_codes_slice(name, 0, end);
}

/* Returns what follows the last "separator", or else the whole name. */
NcCodes
nc_last_word(NcCodes name, NcCode separator)
{
	int start = name.length;

	while (start > 0 && name.codes[start - 1] != separator)
		start--;
	return nc_codes_slice(name, start, name.length);
}

/* Concatenates two strings, with "separator" between them unless it is 0. */
NcCodes
nc_join(NcCodes first, NcCode separator, NcCodes second)
{
	NcCodes joined = {0};

	nc_codes_append(&joined, first.codes, first.length);
	nc_codes_append(&joined, &separator, separator != 0);
	nc_codes_append(&joined, second.codes, second.length);
	return joined;
}
