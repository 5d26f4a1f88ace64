/*
 * structure.h
 *		How a name's characters fit together: its scripts, digits, direction,
 *		marks and joiners.
 *
 * The caller adds one character after another to an NcStructure, in the same
 * pass that looks them up in the alphabet.  An ASCII name has no such flaw.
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
 * A set of the scripts that UTS 39 recommends.  Those with no name here have a
 * bit too.  Han belongs to Japanese, Korean and Chinese, and characters such as
 * ASCII's digits to all scripts.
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
	NC_RARE_SCRIPT = 1 << 27, /* any that is not recommended */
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
	NC_IS_INVISIBLE = 1 << 10, /* controls, spaces and joiners too */
	NC_IS_RARE = 1 << 11,
	NC_MAY_CHANGE_IN_NFC = 1 << 12
};

typedef struct NcTraits
{
	NcScripts scripts;
	uint16_t flags;
	uint8_t rare_script;  /* with NC_IS_RARE, a number for the script */
	uint8_t zero_mod_ten; /* with NC_IS_DIGIT, its set's zero modulo 10 */
} NcTraits;

typedef enum NcFlaw
{
	NC_NO_FLAW,

	/* The option "mixed_scripts" allows these. */
	NC_FLAW_SCRIPTS,
	NC_FLAW_DIGITS,
	NC_FLAW_DIRECTIONS,
	NC_FLAW_RTL_EDGE, /* a right-to-left name starts or ends wrongly */

	NC_FLAW_LONE_MARK,
	NC_FLAW_DOUBLED_MARK,
	NC_FLAW_PILED_MARKS,
	NC_FLAW_MISPLACED, /* a joiner, or a sign that belongs inside a word */
	NC_FLAW_NOT_NFC
} NcFlaw;

/* What the characters so far add up to.  Start with NC_EMPTY_STRUCTURE. */
typedef struct NcStructure
{
	NcScripts scripts; /* those that all characters share */
	NcScripts
		beside_latin; /* the same, for the characters that are not Latin */
	uint32_t flags;	  /* of any character */
	NcCode zero;	  /* of the digits, or 0 if there are none */
	NcCode previous;  /* the last character, or 0 after a separator */
	NcCode base;	  /* likewise, but passing over marks and joiners */
	int nmarks;		  /* how many marks follow "base" */
	NcCode marks[NC_MAX_MARKS];
	uint8_t rare_script;
	bool mixes_digits;
	bool may_not_be_nfc;
} NcStructure;

#define NC_EMPTY_STRUCTURE                                                     \
	((NcStructure){.scripts = NC_ALL_SCRIPTS, .beside_latin = NC_ALL_SCRIPTS})

/* Code points with equal traits are of one kind.  No kind is numbered 0. */
#define NC_KIND_BITS 11
#define NC_BMP_CODES 0x10000

extern const NcTraits nc_kinds[];
extern uint16_t nc_kind_cache[NC_BMP_CODES];

extern int nc_search_kind(NcCode code);
extern NcScripts nc_name_scripts(NcName name);
extern bool nc_joiner_fits(const NcStructure *structure, NcCode joiner,
						   NcName rest);
extern NcFlaw nc_structure_add_special(NcStructure *structure, NcCode code,
									   NcName rest);
extern bool nc_find_not_nfc(NcName name, NcCharacter *offender);
extern NcFlaw nc_find_mixture(const NcStructure *structure, NcName name,
							  NcCodeTest is_separator, const void *argument,
							  NcCharacter *offender, NcCode *clashes_with);

static inline NcTraits
nc_code_traits(NcCode code)
{
	int kind = code < NC_BMP_CODES ? nc_kind_cache[code] : 0;

	return nc_kinds[__builtin_expect(kind != 0, true) ? kind :
														nc_search_kind(code)];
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

/* True if no rules can allow the character as a letter. */
static inline bool
nc_is_hidden(NcCode code)
{
	return (nc_code_traits(code).flags & NC_IS_INVISIBLE) &&
		   !nc_is_joiner(code);
}

/* Notes a separator, which belongs to every script and both directions. */
static inline void
nc_structure_separate(NcStructure *structure)
{
	structure->previous = structure->base = 0;
	structure->nmarks = 0;
}

/*
 * Adds a character, which "rest" follows.  Returns the flaw of a mark or an
 * invisible character that may not be there.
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
