/*
 * messages.c
 *		The names of reasons, and the message for the person who typed a name.
 *
 * A verdict holds only facts.  This file turns them into a sentence, using the
 * phrases in phrases.c.
 */
#include "core/phrases.h"
#include "core/rules.h"

/* A longer list of allowed characters is left out of the message. */
#define MAX_LISTED 24

/*
 * If the alphabet has more letters of one script than this, a message names the
 * script instead of listing the letters.
 */
#define MAX_SPELLED_OUT 12

#define FIRST_STRONG_ISOLATE 0x2068
#define POP_ISOLATE 0x2069
#define DOTTED_CIRCLE 0x25CC
#define NO_BREAK_SPACE 0xA0

#define ARABIC_YEH 0x64A
#define PERSIAN_YEH 0x6CC
#define URDU_YEH 0x6D2

/* The state of writing one message. */
typedef struct Writer
{
	const NcPhrasebook *book;
	bool failed; /* the host's encoding cannot hold some phrase */
} Writer;

/* The Unicode blocks of the scripts that have a phrase, sorted. */
static const struct
{
	NcCode first;
	NcCode last;
	NcPhrase name;
} blocks[] = {
	{0x80, 0x2AF, SAY_ACCENTED},	{0x370, 0x3FF, SAY_GREEK},
	{0x400, 0x52F, SAY_CYRILLIC},	{0x530, 0x58F, SAY_ARMENIAN},
	{0x590, 0x5FF, SAY_HEBREW},		{0x600, 0x6FF, SAY_ARABIC},
	{0x750, 0x77F, SAY_ARABIC},		{0x900, 0x97F, SAY_DEVANAGARI},
	{0x980, 0x9FF, SAY_BENGALI},	{0xA00, 0xA7F, SAY_GURMUKHI},
	{0xA80, 0xAFF, SAY_GUJARATI},	{0xB00, 0xB7F, SAY_ODIA},
	{0xB80, 0xBFF, SAY_TAMIL},		{0xC00, 0xC7F, SAY_TELUGU},
	{0xC80, 0xCFF, SAY_KANNADA},	{0xD00, 0xD7F, SAY_MALAYALAM},
	{0xD80, 0xDFF, SAY_SINHALA},	{0xE00, 0xE7F, SAY_THAI},
	{0xE80, 0xEFF, SAY_LAO},		{0xF00, 0xFFF, SAY_TIBETAN},
	{0x1000, 0x109F, SAY_BURMESE},	{0x10A0, 0x10FF, SAY_GEORGIAN},
	{0x1100, 0x11FF, SAY_HANGUL},	{0x1200, 0x139F, SAY_ETHIOPIC},
	{0x1780, 0x17FF, SAY_KHMER},	{0x1E00, 0x1EFF, SAY_ACCENTED},
	{0x1F00, 0x1FFF, SAY_GREEK},	{0x3005, 0x3007, SAY_HAN},
	{0x3040, 0x309F, SAY_HIRAGANA}, {0x30A0, 0x30FF, SAY_KATAKANA},
	{0x3130, 0x318F, SAY_HANGUL},	{0x3400, 0x9FFF, SAY_HAN},
	{0xAC00, 0xD7AF, SAY_HANGUL},	{0xF900, 0xFAFF, SAY_HAN},
};

/* An alphabet's non-ASCII characters, within the Basic Multilingual Plane. */
typedef struct Survey
{
	/*
	 * The number of letters in each script, indexed by the phrase that names
	 * it.  Index NC_PHRASES is for all other scripts.  A count stops once it
	 * passes MAX_SPELLED_OUT.
	 */
	int counts[NC_PHRASES + 1];
	NcCodes letters; /* the letters that were counted */
	NcCodes zeros;	 /* the zero of each set of digits */
} Survey;

/* Each reason's name in SQL, and the phrase that its message starts from. */
static const struct
{
	const char *name;
	NcPhrase phrase;
} reasons[] = {
	[NC_AVAILABLE] = {"available", SAY_AVAILABLE},
	[NC_TAKEN] = {"taken", SAY_TAKEN},
	[NC_HELD] = {"held", SAY_HELD},
	[NC_TOO_SIMILAR] = {"too_similar", SAY_TOO_SIMILAR},
	[NC_RESERVED] = {"reserved", SAY_RESERVED},
	[NC_BLOCKED] = {"blocked", SAY_BLOCKED},
	[NC_TOO_SHORT] = {"too_short", SAY_AT_LEAST},
	[NC_TOO_LONG] = {"too_long", SAY_TOO_LONG},
	[NC_BAD_CHARACTER] = {"bad_character", SAY_BAD_CHARACTER},
	[NC_BAD_SEPARATOR] = {"bad_separator", SAY_BAD_SEPARATOR},
	[NC_BAD_FORMAT] = {"bad_format", SAY_BAD_FORMAT},
	[NC_MIXED_SCRIPTS] = {"mixed_scripts", SAY_MIXED_SCRIPTS},
};

const char *
nc_reason_name(NcReason reason)
{
	return reasons[reason].name;
}

const char *
nc_layer_name(NcLayer layer)
{
	static const char *const names[] = {
		[NC_BY_RULES] = "rules", [NC_BY_RESERVED] = "reserved",
		[NC_BY_HOLDS] = "held",	 [NC_BY_FILTER] = "filter",
		[NC_BY_INDEX] = "index",
	};

	return names[layer];
}

/*
 * Appends one character of a phrase in the host's encoding, or sets
 * writer->failed.  If the encoding lacks a typographic quotation mark, we write
 * a plain one, and if it lacks a joiner or a no-break space, we drop it.
 */
static void
append_phrase_code(Writer *writer, NcBuffer *result, NcCode code)
{
	if (nc_append_code(result, code) || nc_is_joiner(code) ||
		code == NO_BREAK_SPACE)
		return;
	if (code == U'«' || code == U'»' || code == U'“' || code == U'”')
		nc_buffer_append_byte(result, '"');
	else
		writer->failed = true;
}

/*
 * Returns a phrase in the host's encoding, with its placeholders filled in.
 * "other" replaces {other}, and "value" replaces any other placeholder.
 */
static const char *
say(Writer *writer, NcPhrase phrase, const char *value, const char *other)
{
	NcName rest = nc_name_of_string(writer->book->phrases[phrase]);
	NcBuffer result = {0};

	if (strchr(rest.bytes, '{') == NULL &&
		(nc_host_encoding() == NULL || nc_is_ascii(rest)))
		return rest.bytes;
	while (rest.length > 0)
	{
		NcName text = {rest.bytes, (int) strcspn(rest.bytes, "{")};

		rest = nc_name_after(rest, text.length);
		if (nc_host_encoding() == NULL)
			nc_buffer_append(&result, text);
		while (nc_host_encoding() != NULL && text.length > 0)
			append_phrase_code(writer, &result, nc_take_code(&text, true));
		if (rest.length > 0)
		{
			bool is_other = strncmp(rest.bytes, "{other}", 7) == 0;

			nc_buffer_append(&result,
							 nc_name_of_string(is_other ? other : value));
			rest = nc_name_after(rest, (int) strcspn(rest.bytes, "}") + 1);
		}
	}
	return nc_buffer_finish(&result).bytes;
}

/* Returns a phrase that has no placeholder. */
static const char *
words(Writer *writer, NcPhrase phrase)
{
	return say(writer, phrase, "", "");
}

/*
 * Wraps text in directional isolates if the text or the message runs from right
 * to left, so that neither can disturb the other's order on screen.
 */
static const char *
isolate(const Writer *writer, const char *text)
{
	bool is_needed = writer->book->is_right_to_left;
	NcName rest = nc_name_of_string(text);
	NcCharacter character;
	NcBuffer result = {0};

	while (!is_needed && nc_next_character(&rest, &character))
		is_needed = nc_code_traits(character.code).flags &
					(NC_RIGHT_TO_LEFT | NC_ARABIC_NUMBER);
	if (!is_needed || !nc_host_shows_unicode() ||
		!nc_append_code(&result, FIRST_STRONG_ISOLATE))
		return text;
	nc_buffer_append(&result, nc_name_of_string(text));
	nc_append_code(&result, POP_ISOLATE);
	return nc_buffer_finish(&result).bytes;
}

/*
 * Returns a code point as a C string, which is empty if the host's encoding
 * lacks the character.
 */
static const char *
text_of(NcCode code)
{
	return nc_encode((NcCodes){&code, 1, 1}).bytes;
}

/*
 * Returns a character in quotation marks, or a name for it if it is invisible.
 */
static const char *
quote(Writer *writer, NcCharacter character)
{
	const NcEncoding *encoding = nc_host_encoding();
	const char *text = nc_string_of(character.text);

	if (character.code == ' ')
		return words(writer, SAY_SPACES);
	if (nc_is_invisible(character.code))
		return isolate(writer, nc_sprintf("U+%04X", character.code));
	if (character.code >= NC_ASCII_CODES && encoding && encoding->ascii_only)
		return "characters outside ASCII";
	if (character.code > NC_LAST_CODE_POINT)
		return say(writer, SAY_BYTE,
				   nc_sprintf("0x%02X", (unsigned char) text[0]), "");

	/* Without a base, a mark would attach itself to the quotation mark. */
	if (nc_code_is(character.code, NC_IS_MARK) && nc_host_shows_unicode())
		text = nc_sprintf("%s%s", text_of(DOTTED_CIRCLE), text);
	return say(writer, SAY_QUOTED, isolate(writer, text), "");
}

/*
 * Like quote(), but adds the code point of a non-ASCII character, since the
 * character may look just like an allowed one.
 */
static const char *
describe(Writer *writer, NcCharacter character)
{
	const char *quoted = quote(writer, character);

	if (!nc_code_between(character.code, NC_ASCII_CODES, NC_LAST_CODE_POINT) ||
		nc_is_invisible(character.code))
		return quoted;
	return nc_sprintf("%s %s", quoted,
					  isolate(writer, nc_sprintf("(U+%04X)", character.code)));
}

/* Describes a character in English, for an error about the rules. */
const char *
nc_describe_character(NcCharacter character)
{
	return describe(&(Writer){nc_phrasebooks, false}, character);
}

/* Adds an allowed character to a list.  Letters and digits are not quoted. */
static void
list_character(Writer *writer, NcVector *list, NcCode code)
{
	NcCharacter character;

	if (!nc_character_of(code, &character))
		return;
	if (code == NC_ZWNJ)
		nc_vector_append(list, words(writer, SAY_NON_JOINER));
	else if (nc_code_is(code, NC_IS_LETTER | NC_IS_DIGIT) &&
			 !nc_is_invisible(code))
		nc_vector_append(list, isolate(writer, character.text.bytes));
	else
		nc_vector_append(list, quote(writer, character));
}

static void
list_separators(Writer *writer, NcVector *list, const char *separators)
{
	NcName rest = nc_name_of_string(separators);
	NcCharacter character;

	while (nc_next_character(&rest, &character))
		list_character(writer, list, character.code);
}

/*
 * Adds the alphabet's runs of characters between "first" and "last" to a list
 * of choices, written as "a-z".
 */
static void
list_ascii_runs(Writer *writer, NcVector *list, const NcRules *rules,
				NcCode first, NcCode last)
{
	for (NcCode code = first; code <= last; code++)
	{
		char run[] = {(char) code, '-', '\0', '\0'};

		if (rules->ascii_class[code] != NC_LETTER)
			continue;
		while (code < last && rules->ascii_class[code + 1] == NC_LETTER)
			run[2] = (char) ++code;
		nc_vector_append(
			list, isolate(writer, nc_string_of((NcName){run, run[2] ? 3 : 1})));
	}
}

/* Returns the index in "blocks" of a code point's block, or -1. */
static int
block_of(NcCode code)
{
	for (int i = 0; i < NC_LENGTHOF(blocks) && code >= blocks[i].first; i++)
	{
		if (code <= blocks[i].last)
			return i;
	}
	return -1;
}

/* Returns the phrase that names a code point's script, or NC_PHRASES. */
static NcPhrase
script_of(NcCode code)
{
	int block = block_of(code);

	return block >= 0 ? blocks[block].name : NC_PHRASES;
}

/* Counts an alphabet's letters by script, and finds its digits. */
static void
survey_alphabet(const NcRules *rules, Survey *survey)
{
	for (NcCode code = NC_ASCII_CODES; code < rules->ordinary_end; code++)
	{
		NcTraits traits;
		NcPhrase script;

		if (rules->ordinary[code / 8] == 0)
			code |= 7;
		if (!nc_is_ordinary_letter(rules, code))
			continue;

		traits = nc_code_traits(code);
		script = script_of(code);
		if (traits.flags & NC_IS_DIGIT)
		{
			if (code % 10 == traits.zero_mod_ten && text_of(code)[0] != '\0')
				nc_codes_add(&survey->zeros, code);
		}
		else if (survey->counts[script] > MAX_SPELLED_OUT)
		{
			/* Skip the rest of these two large blocks, which have no digits. */
			if (script == SAY_HAN || script == SAY_HANGUL)
				code = blocks[block_of(code)].last;
		}
		else if ((traits.flags & (NC_IS_MARK | NC_IS_INVISIBLE)) == 0)
		{
			survey->counts[script]++;
			nc_codes_add(&survey->letters, code);
		}
	}
}

/*
 * Returns the phrase for the letters of a script.  In the Arabic script, the
 * alphabet's forms of yeh tell us whether to say Arabic, Persian or Urdu.
 */
static const char *
name_letters(Writer *writer, const NcRules *rules, NcPhrase script)
{
	if (script == SAY_ARABIC && !nc_is_ordinary_letter(rules, ARABIC_YEH) &&
		nc_is_ordinary_letter(rules, PERSIAN_YEH))
		script =
			nc_is_ordinary_letter(rules, URDU_YEH) ? SAY_URDU : SAY_PERSIAN;
	return script < SAY_LETTERS_OF ?
			   words(writer, script) :
			   say(writer, SAY_LETTERS_OF, words(writer, script), "");
}

/*
 * Adds an alphabet's letters and digits to a list of choices.  Returns false if
 * we have no phrase for their script, or if the advice would mislead: "use
 * Greek letters" is no help if the refused character is a Greek letter.
 */
static bool
list_alphabet(Writer *writer, NcVector *list, const NcRules *rules,
			  NcCode refused)
{
	bool is_letter =
		nc_code_traits(refused).flags & (NC_IS_LETTER | NC_IS_DIGIT);
	Survey survey = {0};

	if (rules->languages.any)
	{
		nc_vector_append(list, words(writer, SAY_ANY_LETTERS));
		return !is_letter;
	}

	list_ascii_runs(writer, list, rules, 'a', 'z');
	list_ascii_runs(writer, list, rules, 'A', 'Z');
	list_ascii_runs(writer, list, rules, '0', '9');
	if (rules->ordinary_end <= NC_ASCII_CODES)
		return true;

	survey_alphabet(rules, &survey);
	for (int i = 0; i < survey.letters.length; i++)
	{
		if (survey.counts[script_of(survey.letters.codes[i])] <=
			MAX_SPELLED_OUT)
			list_character(writer, list, survey.letters.codes[i]);
	}
	for (NcPhrase script = 0; script <= NC_PHRASES; script++)
	{
		if (survey.counts[script] <= MAX_SPELLED_OUT)
			continue;

		/*
		 * The Arabic script is exempt, since "use Persian letters" does help a
		 * person who typed a letter that only Arabic has.
		 */
		if (script == NC_PHRASES ||
			(is_letter && script == script_of(refused) && script != SAY_ARABIC))
			return false;
		nc_vector_append(list, name_letters(writer, rules, script));
	}
	for (int i = 0; i < survey.zeros.length; i++)
	{
		NcCode zero = survey.zeros.codes[i];
		NcCode example[] = {zero + 1, zero + 2, zero + 3};

		nc_vector_append(
			list,
			say(writer, SAY_DIGITS_LIKE,
				isolate(writer, nc_encode((NcCodes){example, 3, 3}).bytes),
				""));
	}
	return list->length > 0;
}

/* Joins strings as "a, b or c". */
static const char *
join_choices(Writer *writer, NcVector choices)
{
	NcBuffer joined = {0};

	for (int i = 0; i < choices.length; i++)
	{
		NcPhrase before = i < choices.length - 1 ? SAY_COMMA : SAY_OR;

		if (i > 0)
			nc_buffer_append(&joined, nc_name_of_string(words(writer, before)));
		nc_buffer_append(&joined, nc_name_of_string(choices.items[i]));
	}
	return nc_buffer_finish(&joined).bytes;
}

/*
 * Returns the list of what the rules allow, for advice on replacing "refused".
 * Returns NULL if the list would be too long or misleading.
 */
static const char *
describe_allowed(Writer *writer, const NcRules *rules, NcCode refused)
{
	NcVector list = {0};

	if (rules == NULL || !list_alphabet(writer, &list, rules, refused))
		return NULL;
	for (NcCode code = ' '; code < NC_ASCII_CODES; code++)
	{
		if (rules->ascii_class[code] == NC_LETTER &&
			!nc_code_is(code, NC_IS_LETTER | NC_IS_DIGIT))
			list_character(writer, &list, code);
	}
	list_separators(writer, &list, rules->separators);
	return list.length <= MAX_LISTED ? join_choices(writer, list) : NULL;
}

/* Writes the message about one refused character, or two that clash. */
static const char *
character_message(Writer *writer, const NcVerdict *verdict)
{
	static const NcPhrase flaws[] = {
		[NC_FLAW_SCRIPTS] = SAY_MIXED_SCRIPTS,
		[NC_FLAW_DIGITS] = SAY_MIXED_DIGITS,
		[NC_FLAW_DIRECTIONS] = SAY_MIXED_DIRECTIONS,
		[NC_FLAW_RTL_EDGE] = SAY_RTL_EDGE,
		[NC_FLAW_LONE_MARK] = SAY_LONE_MARK,
		[NC_FLAW_DOUBLED_MARK] = SAY_DOUBLED_MARK,
		[NC_FLAW_PILED_MARKS] = SAY_PILED_MARKS,
		[NC_FLAW_MISPLACED] = SAY_MISPLACED,
		[NC_FLAW_NOT_NFC] = SAY_NOT_NFC,
	};
	NcCode code = verdict->character.code;
	const char *character = verdict->character.text.length > 0 ?
								describe(writer, verdict->character) :
								isolate(writer, "{character}");
	NcCharacter other = {{"", 0}, 0};
	NcPhrase fault = SAY_BAD_CHARACTER;
	const char *allowed;
	NcPhrase advice;

	if (verdict->flaw != NC_NO_FLAW)
	{
		nc_character_of(verdict->clashes_with, &other);
		return say(writer, flaws[verdict->flaw], character,
				   describe(writer, other));
	}

	allowed = describe_allowed(writer, verdict->rules,
							   nc_is_invisible(code) ? 0 : code);
	advice = allowed != NULL ? SAY_USE : SAY_REPLACE;
	if (code != 0 && nc_is_invisible(code))
	{
		/* The person cannot see what to delete, so advise retyping. */
		fault = SAY_INVISIBLE;
		advice = allowed != NULL ? SAY_RETYPE_USING : SAY_RETYPE;
	}
	else if (verdict->resembles != 0 &&
			 nc_character_of(verdict->resembles, &other))
		fault = SAY_LOOKALIKE;
	else if (allowed == NULL && verdict->rules != NULL &&
			 nc_code_lower_twin(code) != code &&
			 nc_rules_allowed_case(verdict->rules, code) != 0)
		advice = SAY_USE_LOWER_CASE;

	return nc_sprintf(
		"%s%s%s",
		say(writer, fault, character,
			fault == SAY_LOOKALIKE ? describe(writer, other) : ""),
		words(writer, SAY_BETWEEN_SENTENCES),
		say(writer, advice, allowed != NULL ? allowed : "", ""));
}

/*
 * Writes "Use at least" or "Use at most" a number of characters, in the
 * language's own digits and plural form.
 */
static const char *
length_message(Writer *writer, NcPhrase bound, int limit)
{
	NcCodes digits = nc_decode(nc_name_of_string(nc_sprintf("%d", limit)));
	NcBuffer number = {0};

	for (int i = 0; i < digits.length; i++)
		append_phrase_code(writer, &number,
						   digits.codes[i] - '0' + writer->book->zero);
	return say(writer, bound,
			   say(writer, writer->book->plural(limit),
				   nc_buffer_finish(&number).bytes, ""),
			   "");
}

static const char *
write_message(Writer *writer, const NcVerdict *verdict)
{
	NcReason reason = verdict->reason;
	NcVector separators = {0};

	if ((unsigned) reason >= NC_LENGTHOF(reasons))
		nc_host_raise(
			NC_INVALID_ARGUMENT, nc_sprintf("unknown reason %d", (int) reason),
			"The verdict may come from another version of namecheck.");
	if (reason == NC_BAD_CHARACTER || reason == NC_MIXED_SCRIPTS)
		return character_message(writer, verdict);
	if (reason == NC_TOO_SHORT)
		return length_message(writer, reasons[reason].phrase, verdict->limit);
	if (reason == NC_TOO_LONG && verdict->limit > 0)
		return length_message(writer, SAY_AT_MOST, verdict->limit);
	if (reason == NC_BAD_SEPARATOR)
		list_separators(writer, &separators, verdict->separators);
	return say(writer, reasons[reason].phrase,
			   separators.length > 0 ? join_choices(writer, separators) : "",
			   "");
}

static const NcPhrasebook *
choose_phrasebook(const char *language)
{
	const NcEncoding *encoding = nc_host_encoding();
	const char *offered[NC_PHRASEBOOKS];

	if (language[0] == '\0' || (encoding != NULL && encoding->ascii_only))
		return nc_phrasebooks;
	for (int i = 0; i < NC_PHRASEBOOKS; i++)
		offered[i] = nc_phrasebooks[i].language;
	return &nc_phrasebooks[nc_choose_language(language, offered,
											  NC_PHRASEBOOKS)];
}

/*
 * Returns the message for the person who typed the name.  "language" is a
 * request as translations.c describes it, and may be empty.  The message is in
 * English if the host's encoding cannot hold its translation.
 */
const char *
nc_verdict_message(const NcVerdict *verdict, const char *language)
{
	Writer writer = {choose_phrasebook(language), false};
	const char *message = verdict->message != NULL ?
							  nc_translation_for(verdict->message, language) :
							  NULL;

	if (message == NULL)
		message = write_message(&writer, verdict);
	return writer.failed ? nc_verdict_message(verdict, "") : message;
}
