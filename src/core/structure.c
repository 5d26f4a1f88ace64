/*
 * structure.c
 *		A name's structure: how its scripts, digits, direction, marks and
 *		joiners fit together.
 *
 * The rules on scripts and digits follow sections 5.2 and 5.3 of UTS 39.
 * Direction follows RFC 5893, and joiners follow appendix A of RFC 5892.
 */
#include "core/structure.h"

#include "core/generated/structure.h"

#define VIRAMA_CLASS 9
#define DOT_ABOVE 0x307

/*
 * Marks that share a nonzero combining class below this number have one fixed
 * position on the letter, so they overlap instead of stacking.
 */
#define FIRST_GENERAL_CLASS 200

/*
 * A letter may have USUAL_MAX_MARKS marks, or NC_MAX_MARKS in the scripts that
 * also write stacked consonants as marks.
 */
#define USUAL_MAX_MARKS 3
#define STACKING_SCRIPTS (NC_MYANMAR | NC_TIBETAN | NC_RARE_SCRIPT)

/*
 * The kind of each code point in the Basic Multilingual Plane, or 0 until it is
 * first looked up.  This is as fast as a full table, and adds nothing to the
 * size of the library.
 */
uint16_t nc_kind_cache[NC_BMP_CODES];

/*
 * Finds and caches a code point's kind.  Each element of "runs" has the first
 * code point of a run in its high bits, and the run's kind in its low bits.
 */
int
nc_search_kind(NcCode code)
{
	NcCode mask = (1 << NC_KIND_BITS) - 1;
	const uint32_t *run = nc_search_by_code(
		runs, NC_LENGTHOF(runs), sizeof(uint32_t),
		NC_MIN(code, NC_LAST_CODE_POINT + 1) << NC_KIND_BITS | mask);

	if (code < NC_BMP_CODES)
		nc_kind_cache[code] = *run & mask;
	return (int) (*run & mask);
}

/* Returns the scripts that all of a name's characters share. */
NcScripts
nc_name_scripts(NcName name)
{
	NcScripts scripts = NC_ALL_SCRIPTS;
	NcCharacter character;

	while (nc_next_character(&name, &character))
		scripts &= nc_code_scripts(character.code);
	return scripts;
}

/*
 * True if a joiner may come next.  Both joiners may follow a virama.  The ZWNJ
 * may also stand between two letters that would otherwise join.
 */
static bool
joiner_fits(const NcStructure *structure, NcCode joiner, NcName rest)
{
	NcCharacter next;

	if (structure->nmarks > 0 &&
		nc_code_combining_class(structure->previous) == VIRAMA_CLASS)
		return true;
	if (joiner != NC_ZWNJ || nc_is_joiner(structure->previous) ||
		!nc_code_is(structure->base, NC_JOINS_NEXT))
		return false;
	for (int i = 0; i < structure->nmarks; i++)
	{
		if (!nc_code_is(structure->marks[i], NC_TRANSPARENT))
			return false;
	}
	while (nc_next_character(&rest, &next))
	{
		if (!nc_code_is(next.code, NC_TRANSPARENT))
			return nc_code_is(next.code, NC_JOINS_PREVIOUS);
	}
	return false;
}

/*
 * True if the last letter already shows this mark.  "parts" is the letter's
 * decomposition.  An "i" or a "j" counts as showing a dot above.
 */
static bool
shows_mark(NcStructure *structure, NcCode mark, NcCodes parts)
{
	return nc_codes_contain((NcCodes){structure->marks, structure->nmarks, 0},
							mark) ||
		   nc_codes_contain(nc_codes_slice(parts, 1, parts.length), mark) ||
		   (mark == DOT_ABOVE &&
			nc_codes_contain(nc_codes_of(U"ijıȷ"), parts.codes[0]));
}

/* Adds a combining mark to the last letter, unless that would be a flaw. */
static NcFlaw
add_mark(NcStructure *structure, NcCode mark, NcTraits traits)
{
	NcTraits base = nc_code_traits(structure->base);
	bool stacks = (base.scripts & STACKING_SCRIPTS) != 0;
	NcCode parts[NC_MAX_MAPPED_CODES];
	int nparts = nc_code_nfd(structure->base, parts);

	if (!(base.flags & NC_IS_LETTER) || !(base.scripts & traits.scripts))
		return NC_FLAW_LONE_MARK;
	if (shows_mark(structure, mark, (NcCodes){parts, nparts, 0}))
		return NC_FLAW_DOUBLED_MARK;
	if (nparts + structure->nmarks > (stacks ? NC_MAX_MARKS : USUAL_MAX_MARKS))
		return NC_FLAW_PILED_MARKS;

	if (structure->nmarks > 0)
	{
		int class = nc_code_combining_class(mark);
		int before = nc_code_combining_class(structure->previous);

		/*
		 * Two marks in one fixed position, such as two Thai tone marks, would
		 * be drawn on top of each other.
		 */
		if (class == before && class != 0 && class < FIRST_GENERAL_CLASS &&
			!stacks)
			return NC_FLAW_PILED_MARKS;
		structure->may_not_be_nfc |= class != 0 && class < before;
	}

	/*
	 * Many marks, such as some Tamil vowel signs, have NC_MAY_CHANGE_IN_NFC
	 * only because they compose with a few letters.  If this letter is not
	 * among those, the caller need not normalize the name.
	 */
	if (traits.flags & NC_MAY_CHANGE_IN_NFC)
		structure->may_not_be_nfc |=
			structure->nmarks > 0 || nparts > 1 ||
			nc_compose_pair(structure->base, mark) != 0 ||
			nc_code_nfd(mark, parts) > 1 || parts[0] != mark;
	structure->marks[structure->nmarks++] = structure->previous = mark;
	return NC_NO_FLAW;
}

/*
 * The slow part of nc_structure_add(), for marks, invisible characters, rare
 * scripts and characters that NFC may change.
 */
NcFlaw
nc_structure_add_special(NcStructure *structure, NcCode code, NcName rest)
{
	NcTraits traits = nc_code_traits(code);

	if (traits.flags & NC_IS_INVISIBLE)
	{
		if (!nc_is_joiner(code) || !joiner_fits(structure, code, rest))
			return NC_FLAW_MISPLACED;
		structure->previous = code;
		return NC_NO_FLAW;
	}

	/* All rare scripts share one bit, so compare their numbers instead. */
	if (traits.flags & NC_IS_RARE)
	{
		if (structure->rare_script != 0 &&
			structure->rare_script != traits.rare_script)
			structure->scripts = 0;
		structure->rare_script = traits.rare_script;
	}
	if (traits.flags & NC_IS_MARK)
		return add_mark(structure, code, traits);

	structure->may_not_be_nfc |= (traits.flags & NC_MAY_CHANGE_IN_NFC) != 0;
	structure->previous = structure->base = code;
	structure->nmarks = 0;
	return NC_NO_FLAW;
}

/*
 * Returns true if a name is not in NFC, and sets *offender to the character
 * that is the cause.
 */
bool
nc_find_not_nfc(NcName name, NcCharacter *offender)
{
	NcName composed = nc_to_nfc(name);
	bool differs = false;

	while (nc_next_character(&name, offender))
	{
		NcCharacter wanted;

		differs = differs || !nc_next_character(&composed, &wanted) ||
				  wanted.code != offender->code;
		if (differs &&
			nc_code_is(offender->code, NC_IS_MARK | NC_MAY_CHANGE_IN_NFC))
			break;
	}
	return differs;
}

/*
 * Returns the flaw in the mix of scripts, digits and directions so far, if any.
 * UTS 39's "moderately restrictive" level allows a single script, or Latin with
 * one recommended script other than Cyrillic and Greek.
 */
static inline NcFlaw
mixture_of(const NcStructure *structure)
{
	uint32_t flags = structure->flags;

	if (structure->scripts == 0 &&
		(structure->beside_latin &
		 ~(NC_CYRILLIC | NC_GREEK | NC_RARE_SCRIPT)) == 0)
		return NC_FLAW_SCRIPTS;
	if (structure->mixes_digits ||
		((flags & NC_EUROPEAN_NUMBER) && (flags & NC_ARABIC_NUMBER)))
		return NC_FLAW_DIGITS;
	if ((flags & NC_LEFT_TO_RIGHT) &&
		(flags & (NC_RIGHT_TO_LEFT | NC_ARABIC_NUMBER)))
		return NC_FLAW_DIRECTIONS;
	return NC_NO_FLAW;
}

/*
 * Adds a name's characters until mixture_of() finds a flaw, and returns the
 * character that caused it.  The result's code is 0 if no flaw appeared.
 */
static NcCharacter
add_until_mixed(NcStructure *structure, NcName name, NcCodes separators)
{
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		if (!nc_codes_contain(separators, character.code))
			nc_structure_add(structure, character.code, name);
		if (mixture_of(structure) != NC_NO_FLAW)
			return character;
	}
	return (NcCharacter){0};
}

/*
 * Finds two clashing characters in a name that has a forbidden mix, for the
 * message. *offender is the first character at which the name becomes mixed,
 * and *clashes_with is the first character that clashes with *offender.
 */
static __attribute__((noinline)) NcFlaw
explain_mixture(NcName name, NcCodes separators, NcCharacter *offender,
				NcCode *clashes_with)
{
	NcStructure structure = NC_EMPTY_STRUCTURE;

	*offender = add_until_mixed(&structure, name, separators);
	structure = NC_EMPTY_STRUCTURE;
	nc_structure_add(&structure, offender->code, nc_name_of_string(""));
	*clashes_with = add_until_mixed(&structure, name, separators).code;
	return mixture_of(&structure);
}

/*
 * Applies the rules on scripts, digits and direction.  The whole name must have
 * been added to "structure", and must have no separator at either end.  On a
 * flaw, sets *offender, and also *clashes_with if two characters clash.
 */
NcFlaw
nc_find_mixture(const NcStructure *structure, NcName name, NcCodes separators,
				NcCharacter *offender, NcCode *clashes_with)
{
	NcName rest = name;
	bool starts_well;

	if (mixture_of(structure) != NC_NO_FLAW)
		return explain_mixture(name, separators, offender, clashes_with);
	if (!(structure->flags & (NC_RIGHT_TO_LEFT | NC_ARABIC_NUMBER)))
		return NC_NO_FLAW;

	starts_well = nc_code_is(nc_take_code(&rest, nc_host_encoding() == NULL),
							 NC_RIGHT_TO_LEFT);
	if (starts_well && !nc_is_joiner(structure->previous) &&
		nc_code_is(structure->base,
				   NC_RIGHT_TO_LEFT | NC_EUROPEAN_NUMBER | NC_ARABIC_NUMBER))
		return NC_NO_FLAW;

	/* Blame the first character if it is wrong, and otherwise the last. */
	while (nc_next_character(&name, offender) && starts_well)
		continue;
	return NC_FLAW_RTL_EDGE;
}
