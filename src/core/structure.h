/*
 * structure.h
 *		A name's structure: how its scripts, digits, direction, marks and
 *		joiners fit together.
 *
 * The caller adds a name's characters to an NcStructure one by one, in the same
 * pass that looks them up in the alphabet.  An ASCII name cannot have a flaw in
 * its structure, so callers skip this for ASCII.
 *
 * The traits here come from a newer Unicode version than unicode.h's
 * properties, which are frozen for the skeleton's sake.
 */
#ifndef NC_CORE_STRUCTURE_H
#define NC_CORE_STRUCTURE_H

#include "core/unicode.h"

#define NC_ZWNJ 0x200C
#define NC_ZWJ 0x200D
#define NC_DOTTED_CAPITAL_I 0x130
#define NC_DOTLESS_I 0x131

/* The most marks that a letter may have, in any script. */
#define NC_MAX_MARKS 6

/*
 * A set of scripts, with one bit for each script that UTS 39 recommends.  The
 * enum below names only the bits that the code refers to.  A Han character
 * belongs to Japanese, Korean and Chinese, and a common character such as an
 * ASCII digit belongs to all scripts.
 */
typedef uint32_t NcScripts;

enum
{
	NC_LATIN = 1 << 0,
	NC_GREEK = 1 << 1,
	NC_CYRILLIC = 1 << 2,
	NC_ARABIC = 1 << 3,
	NC_HEBREW = 1 << 4,
	NC_THAI = 1 << 5,
	NC_LAO = 1 << 6,
	NC_KHMER = 1 << 7,
	NC_MYANMAR = 1 << 8,
	NC_TIBETAN = 1 << 9,
	NC_JAPANESE = 1 << 24,
	NC_KOREAN = 1 << 25,
	NC_CHINESE = 1 << 26,
	NC_RARE_SCRIPT = 1 << 27, /* any script that is not recommended */
	NC_ALL_SCRIPTS = (1 << 28) - 1
};

/* The bits of NcTraits.flags. */
enum
{
	/* The bidirectional classes that RFC 5893 tells apart. */
	NC_LEFT_TO_RIGHT = 1 << 0,
	NC_RIGHT_TO_LEFT = 1 << 1,
	NC_EUROPEAN_NUMBER = 1 << 2,
	NC_ARABIC_NUMBER = 1 << 3,

	/* The joining types, for RFC 5892. */
	NC_JOINS_NEXT = 1 << 4,
	NC_JOINS_PREVIOUS = 1 << 5,
	NC_TRANSPARENT = 1 << 6,

	NC_IS_LETTER = 1 << 7,
	NC_IS_DIGIT = 1 << 8,
	NC_IS_MARK = 1 << 9,
	NC_IS_INVISIBLE = 1 << 10, /* includes controls, spaces and joiners */
	NC_IS_RARE = 1 << 11,
	NC_MAY_CHANGE_IN_NFC = 1 << 12
};

/* The properties of a code point on which a name's structure depends. */
typedef struct NcTraits
{
	NcScripts scripts;
	uint16_t flags;
	uint8_t rare_script;  /* with NC_IS_RARE, identifies the script */
	uint8_t zero_mod_ten; /* with NC_IS_DIGIT, its zero's code point % 10 */
} NcTraits;

typedef enum NcFlaw
{
	NC_NO_FLAW,

	/* The option "mixed_scripts" allows these four flaws. */
	NC_FLAW_SCRIPTS,
	NC_FLAW_DIGITS,
	NC_FLAW_DIRECTIONS,
	NC_FLAW_RTL_EDGE, /* a right-to-left name starts or ends wrongly */

	NC_FLAW_LONE_MARK,
	NC_FLAW_DOUBLED_MARK,
	NC_FLAW_PILED_MARKS,
	NC_FLAW_MISPLACED, /* a joiner or an inner sign in the wrong place */
	NC_FLAW_NOT_NFC
} NcFlaw;

/* A summary of the characters added so far.  Start with NC_EMPTY_STRUCTURE. */
typedef struct NcStructure
{
	NcScripts scripts;		/* scripts that all characters share */
	NcScripts beside_latin; /* the same, ignoring Latin characters */
	uint32_t flags;			/* union of the characters' NcTraits.flags */
	NcCode zero;			/* zero of the last digit's set, or 0 */
	NcCode previous;		/* last character, or 0 after a separator */
	NcCode base;			/* like "previous", but never a mark or a joiner */
	int nmarks;				/* number of marks that follow "base" */
	NcCode marks[NC_MAX_MARKS];
	uint8_t rare_script; /* the last NcTraits.rare_script, or 0 */
	bool mixes_digits;
	bool may_not_be_nfc;
} NcStructure;

#define NC_EMPTY_STRUCTURE                                                     \
	((NcStructure){.scripts = NC_ALL_SCRIPTS, .beside_latin = NC_ALL_SCRIPTS})

/*
 * Code points with equal traits share one element of nc_kinds, whose index is
 * called their kind.  Index 0 is unused.
 */
#define NC_KIND_BITS 11
#define NC_BMP_CODES 0x10000

extern const NcTraits nc_kinds[];
extern uint16_t nc_kind_cache[NC_BMP_CODES];

extern int nc_search_kind(NcCode code);
extern NcScripts nc_name_scripts(NcName name);
extern NcFlaw nc_structure_add_special(NcStructure *structure, NcCode code,
									   NcName rest);
extern bool nc_find_not_nfc(NcName name, NcCharacter *offender);
extern NcFlaw nc_find_mixture(const NcStructure *structure, NcName name,
							  NcCodes separators, NcCharacter *offender,
							  NcCode *clashes_with);

static inline NcTraits
nc_code_traits(NcCode code)
{
	int kind = code < NC_BMP_CODES ? nc_kind_cache[code] : 0;

	return nc_kinds[__builtin_expect(kind != 0, true) ? kind :
														nc_search_kind(code)];
}

static inline bool
nc_code_is(NcCode code, int any_of_flags)
{
	return (nc_code_traits(code).flags & any_of_flags) != 0;
}

/* Returns the value of a decimal digit of any script, or -1. */
static inline int
nc_code_digit_value(NcCode code)
{
	NcTraits traits = nc_code_traits(code);

	return traits.flags & NC_IS_DIGIT ?
			   (int) (code - traits.zero_mod_ten) % 10 :
			   -1;
}

static inline NcScripts
nc_code_scripts(NcCode code)
{
	return nc_code_traits(code).scripts;
}

static inline bool
nc_is_joiner(NcCode code)
{
	return code == NC_ZWNJ || code == NC_ZWJ;
}

/*
 * True for any invisible character except a joiner.  No alphabet can allow
 * these as letters.
 */
static inline bool
nc_is_hidden(NcCode code)
{
	return nc_code_is(code, NC_IS_INVISIBLE) && !nc_is_joiner(code);
}

/* Adds a separator, which never clashes with any script or direction. */
static inline void
nc_structure_separate(NcStructure *structure)
{
	structure->previous = structure->base = 0;
	structure->nmarks = 0;
}

/*
 * Adds a character.  "rest" is the text that follows it in the name.  Returns a
 * flaw if the character is a mark or is invisible, and may not stand here.
 */
static inline __attribute__((always_inline)) NcFlaw
nc_structure_add(NcStructure *structure, NcCode code, NcName rest)
{
	NcTraits traits = nc_code_traits(code);

	structure->scripts &= traits.scripts;
	if ((traits.scripts & NC_LATIN) == 0)
		structure->beside_latin &= traits.scripts;
	structure->flags |= traits.flags;
	if (traits.flags & NC_IS_DIGIT)
	{
		NcCode zero = code - (code - traits.zero_mod_ten) % 10;

		structure->mixes_digits |=
			structure->zero != 0 && structure->zero != zero;
		structure->zero = zero;
	}
	if (traits.flags &
		(NC_IS_MARK | NC_IS_INVISIBLE | NC_IS_RARE | NC_MAY_CHANGE_IN_NFC))
		return nc_structure_add_special(structure, code, rest);
	structure->previous = structure->base = code;
	structure->nmarks = 0;
	return NC_NO_FLAW;
}

#endif
