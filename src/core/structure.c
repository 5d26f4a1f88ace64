/*
 * structure.c
 *		How a name's characters fit together: its scripts, digits, direction,
 *		marks and joiners.
 *
 * Scripts and digits follow sections 5.2 and 5.3 of UTS 39, direction follows
 * RFC 5893, and joiners follow appendix A of RFC 5892.
 */
#include "core/structure.h"

#include "core/generated/structure.h"

#define VIRAMA_CLASS 9
#define DOT_ABOVE 0x307
#define DOTLESS_J 0x237

/* Each combining class below this one is one place on one script's letters. */
#define FIRST_GENERAL_CLASS 200

/* Most scripts need no more marks on a letter; these stack consonants too. */
#define USUAL_MAX_MARKS 3
#define STACKING_SCRIPTS (NC_MYANMAR | NC_TIBETAN | NC_RARE_SCRIPT)

/*
 * Each code point's kind, or 0 until it is first looked up.  This is as fast as
 * a full table, and takes no space in the library.
 */
uint16_t nc_kind_cache[NC_BMP_CODES];

/* Finds a code point's kind.  A run is its first code point, then its kind. */
int
nc_search_kind(NcCode code)
{
	const uint32_t *run = runs;
	int kind;

	for (int count = NC_LENGTHOF(runs); count > 1; count -= count / 2)
		run += run[count / 2] >> NC_KIND_BITS <= code ? count / 2 : 0;
	kind = (int) (*run % (1 << NC_KIND_BITS));
	if (code < NC_BMP_CODES)
		nc_kind_cache[code] = kind;
	return kind;
}

static bool
has_flag(NcCode code, int any_of_flags)
{
	return (nc_code_traits(code).flags & any_of_flags) != 0;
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
 * True if a joiner may come next.  Either may follow a virama, and the ZWNJ may
 * also part two letters that would otherwise join.
 */
bool
nc_joiner_fits(const NcStructure *structure, NcCode joiner, NcName rest)
{
	NcCharacter next;

	if (structure->nmarks > 0 &&
		nc_code_combining_class(structure->previous) == VIRAMA_CLASS)
		return true;
	if (joiner != NC_ZWNJ || nc_is_joiner(structure->previous) ||
		!has_flag(structure->base, NC_JOINS_NEXT))
		return false;
	for (int i = 0; i < structure->nmarks; i++)
	{
		if (!has_flag(structure->marks[i], NC_TRANSPARENT))
			return false;
	}
	while (nc_next_character(&rest, &next))
	{
		if (!has_flag(next.code, NC_TRANSPARENT))
			return has_flag(next.code, NC_JOINS_PREVIOUS);
	}
	return false;
}

/* True if the letter shows this mark already, as an "i" shows a dot. */
static bool
shows_mark(const NcStructure *structure, NcCode mark, const NcCode *parts,
		   int nparts)
{
	for (int i = 0; i < structure->nmarks; i++)
	{
		if (structure->marks[i] == mark)
			return true;
	}
	for (int i = 1; i < nparts; i++)
	{
		if (parts[i] == mark)
			return true;
	}
	return mark == DOT_ABOVE &&
		   (nc_code_in(parts[0], "ij") || parts[0] == NC_DOTLESS_I ||
			parts[0] == DOTLESS_J);
}

/* Adds a combining mark to the last letter, or returns why it may not. */
static NcFlaw
add_mark(NcStructure *structure, NcCode mark, NcTraits traits)
{
	NcTraits base = nc_code_traits(structure->base);
	bool stacks = (base.scripts & STACKING_SCRIPTS) != 0;
	NcCode parts[NC_MAX_MAPPED_CODES];
	int nparts = nc_code_nfd(structure->base, parts);

	if (!(base.flags & NC_IS_LETTER) || !(base.scripts & traits.scripts))
		return NC_FLAW_LONE_MARK;
	if (shows_mark(structure, mark, parts, nparts))
		return NC_FLAW_DOUBLED_MARK;
	if (nparts + structure->nmarks > (stacks ? NC_MAX_MARKS : USUAL_MAX_MARKS))
		return NC_FLAW_PILED_MARKS;

	if (structure->nmarks > 0)
	{
		int class = nc_code_combining_class(mark);
		int before = nc_code_combining_class(structure->previous);

		/* Two Thai tone marks, say, would be drawn on top of each other. */
		if (class == before && class != 0 && class < FIRST_GENERAL_CLASS &&
			!stacks)
			return NC_FLAW_PILED_MARKS;
		structure->may_not_be_nfc |= class != 0 && class < before;
	}

	/* Rule out the usual case, such as a Tamil vowel, without normalizing. */
	if (traits.flags & NC_MAY_CHANGE_IN_NFC)
		structure->may_not_be_nfc |=
			structure->nmarks > 0 || nparts > 1 ||
			nc_compose_pair(structure->base, mark) != 0 ||
			nc_code_nfd(mark, parts) > 1 || parts[0] != mark;
	structure->marks[structure->nmarks++] = structure->previous = mark;
	return NC_NO_FLAW;
}

/* The rest of nc_structure_add(), for the characters that need more. */
NcFlaw
nc_structure_add_special(NcStructure *structure, NcCode code, NcName rest)
{
	NcTraits traits = nc_code_traits(code);

	if (traits.flags & NC_IS_INVISIBLE)
	{
		if (!nc_is_joiner(code) || !nc_joiner_fits(structure, code, rest))
			return NC_FLAW_MISPLACED;
		structure->previous = code;
		return NC_NO_FLAW;
	}

	/* The rare scripts share one bit, so their numbers tell them apart. */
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

/* Finds the character that keeps a name from being in NFC, if there is one. */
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
			has_flag(offender->code, NC_IS_MARK | NC_MAY_CHANGE_IN_NFC))
			break;
	}
	return differs;
}

/*
 * Says what the characters mix that they should not.  "Moderately restrictive"
 * allows one script, or Latin with one recommended script that is neither
 * Cyrillic nor Greek.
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
 * Adds characters until they are a mixture, and returns the last one added.
 * Its code is 0 if the name ran out first.
 */
static NcCharacter
add_until_mixed(NcStructure *structure, NcName name, NcCodeTest is_separator,
				const void *argument)
{
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		if (!is_separator(character.code, argument))
			nc_structure_add(structure, character.code, name);
		if (mixture_of(structure) != NC_NO_FLAW)
			return character;
	}
	return (NcCharacter){0};
}

/*
 * Goes over a mixed name again, to find the first character that makes it so,
 * and then the first that clashes with that one.
 */
static __attribute__((noinline)) NcFlaw
explain_mixture(NcName name, NcCodeTest is_separator, const void *argument,
				NcCharacter *offender, NcCode *clashes_with)
{
	NcStructure structure = NC_EMPTY_STRUCTURE;

	*offender = add_until_mixed(&structure, name, is_separator, argument);
	structure = NC_EMPTY_STRUCTURE;
	nc_structure_add(&structure, offender->code, nc_name_of_string(""));
	*clashes_with =
		add_until_mixed(&structure, name, is_separator, argument).code;
	return mixture_of(&structure);
}

/*
 * Applies the rules on scripts, digits and direction to a whole name, which has
 * been added to "structure" and has no separator at either end.
 */
NcFlaw
nc_find_mixture(const NcStructure *structure, NcName name,
				NcCodeTest is_separator, const void *argument,
				NcCharacter *offender, NcCode *clashes_with)
{
	NcName rest = name;
	bool starts_well;

	if (mixture_of(structure) != NC_NO_FLAW)
		return explain_mixture(name, is_separator, argument, offender,
							   clashes_with);
	if (!(structure->flags & (NC_RIGHT_TO_LEFT | NC_ARABIC_NUMBER)))
		return NC_NO_FLAW;

	starts_well = has_flag(nc_take_code(&rest, nc_host_encoding() == NULL),
						   NC_RIGHT_TO_LEFT);
	if (starts_well && !nc_is_joiner(structure->previous) &&
		has_flag(structure->base,
				 NC_RIGHT_TO_LEFT | NC_EUROPEAN_NUMBER | NC_ARABIC_NUMBER))
		return NC_NO_FLAW;

	/* The offender is the first character, or else the last. */
	while (nc_next_character(&name, offender) && starts_well)
		continue;
	return NC_FLAW_RTL_EDGE;
}
