/*
 * phrases.h
 *		The phrases from which messages.c builds a message, in each language.
 */
#ifndef NC_CORE_PHRASES_H
#define NC_CORE_PHRASES_H

#include "core/text.h"

typedef enum NcPhrase
{
	/* The sentence that states the verdict */
	SAY_AVAILABLE,
	SAY_TAKEN,
	SAY_HELD,
	SAY_TOO_SIMILAR,
	SAY_RESERVED,
	SAY_BLOCKED,
	SAY_BAD_FORMAT,
	SAY_TOO_LONG,
	SAY_AT_LEAST,
	SAY_AT_MOST,
	SAY_BAD_SEPARATOR,
	SAY_BAD_CHARACTER,
	SAY_LOOKALIKE,
	SAY_INVISIBLE,
	SAY_MIXED_SCRIPTS,
	SAY_MIXED_DIGITS,
	SAY_MIXED_DIRECTIONS,
	SAY_RTL_EDGE,
	SAY_LONE_MARK,
	SAY_DOUBLED_MARK,
	SAY_PILED_MARKS,
	SAY_MISPLACED,
	SAY_NOT_NFC,

	/* The advice that follows the sentence about a refused character */
	SAY_USE,
	SAY_USE_LOWER_CASE,
	SAY_REPLACE,
	SAY_RETYPE,
	SAY_RETYPE_USING,

	/* A number of characters, by CLDR's plural categories */
	SAY_COUNT_ONE,
	SAY_COUNT_TWO,
	SAY_COUNT_FEW,
	SAY_COUNT_MANY,
	SAY_COUNT_OTHER,

	/* Punctuation */
	SAY_BETWEEN_SENTENCES,
	SAY_COMMA,
	SAY_OR,
	SAY_QUOTED,

	/* Names for characters, used in a {list} or as a {character} */
	SAY_SPACES,
	SAY_NON_JOINER,
	SAY_BYTE,
	SAY_ANY_LETTERS,
	SAY_DIGITS_LIKE,
	SAY_ACCENTED,
	SAY_HAN,
	SAY_HIRAGANA,
	SAY_KATAKANA,
	SAY_HANGUL,
	SAY_LETTERS_OF,

	/* The {script} of SAY_LETTERS_OF */
	SAY_GREEK,
	SAY_CYRILLIC,
	SAY_ARMENIAN,
	SAY_GEORGIAN,
	SAY_HEBREW,
	SAY_ARABIC,
	SAY_PERSIAN,
	SAY_URDU,
	SAY_DEVANAGARI,
	SAY_BENGALI,
	SAY_GURMUKHI,
	SAY_GUJARATI,
	SAY_ODIA,
	SAY_TAMIL,
	SAY_TELUGU,
	SAY_KANNADA,
	SAY_MALAYALAM,
	SAY_SINHALA,
	SAY_THAI,
	SAY_LAO,
	SAY_BURMESE,
	SAY_KHMER,
	SAY_TIBETAN,
	SAY_ETHIOPIC,

	NC_PHRASES
} NcPhrase;

typedef struct NcPhrasebook
{
	const char *language;
	const char *const *phrases;	   /* in UTF-8, indexed by NcPhrase */
	NcPhrase (*plural)(int count); /* picks one of SAY_COUNT_* */
	NcCode zero;				   /* the zero of the digits used for counts */
	bool is_right_to_left;
} NcPhrasebook;

#define NC_PHRASEBOOKS 11

/* The first phrasebook is English. */
extern const NcPhrasebook nc_phrasebooks[NC_PHRASEBOOKS];

#endif
