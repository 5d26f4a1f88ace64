/*
 * disguise.c
 *		Deciding whether a part of a name spells an entry of a list.
 *
 * The test has a direction.  The name may be in disguise, with digits or
 * look-alikes for letters, added accents and stretched letters.  The entry is
 * not: its digits, signs and accents mean themselves.
 *
 * Some disguises are also ordinary spelling: "good" is not a stretched "god",
 * nor is "ed17" a way to write "edit".  Those count only for an entry that is
 * long enough to make a coincidence unlikely.  bench/lists.sh counts the
 * mistakes either way.
 */
#include "core/lists.h"

/* Entries of this many glyphs are long enough for doubtful disguises. */
#define LONG_WORD 4
#define LONG_RESERVATION 5

/* After this many letters, a number is read as the end of the word. */
#define LONG_STEM 5

/*
 * A part that is stretched further matches, which bounds the work for it.  No
 * name that a mirror answers is so long.
 */
#define MAX_STRETCH NC_SHORT_NAME_BYTES

/* The state of comparing a part of a name with an entry. */
typedef struct Comparison
{
	const NcLoose *name;
	const NcLoose *entry;
	const NcLanguages *languages;
	const NcGlyph *first;	   /* of the part */
	const NcGlyph *last_digit; /* that stood for a letter, or NULL */
	bool is_doubtful;		   /* a disguise could be ordinary spelling */
	bool is_doubled;		   /* a letter is written twice for once */
} Comparison;

static bool
is_letter(const NcGlyph *glyph)
{
	return glyph->kind != NC_DIGIT && glyph->kind != NC_SIGN;
}

static bool
is_latin(NcCode code)
{
	return (nc_code_scripts(code) & NC_LATIN) != 0;
}

/* Returns a glyph's small letter, with those accents that compose with it. */
static NcCode
composed(const NcLoose *loose, const NcGlyph *glyph)
{
	NcCodes string;
	NcCode code;

	if (glyph->accents == 0)
		return glyph->code;
	string = nc_decode(
		(NcName){loose->text.bytes + glyph->start, glyph->end - glyph->start});
	nc_codes_map(&string, nc_code_nfkd);
	nc_codes_map(&string, nc_code_fold);
	nc_codes_to_nfc(&string);
	code = string.codes[0];
	nc_free(string.codes);
	return code;
}

/* True if a letter of the name can replace one that it looks like. */
static bool
letter_stands_for(const Comparison *comparison, const NcGlyph *glyph,
				  const NcGlyph *wanted)
{
	NcCode letter = composed(comparison->name, glyph);
	NcCode listed = composed(comparison->entry, wanted);
	int scripts = NC_HAS_LATIN | NC_HAS_OTHER_SCRIPT;

	/* An entry beyond ASCII is in a language where accents make other words. */
	if (glyph->accents != wanted->accents && letter != glyph->code &&
		(comparison->entry->contents & NC_HAS_NON_ASCII) != 0)
		return false;

	/*
	 * A letter of the site's languages is itself, unless it is among another
	 * script's, or the entry's letter is one that the site would not use.
	 */
	return letter == listed ||
		   !nc_languages_have(comparison->languages, letter) ||
		   ((comparison->name->contents & scripts) == scripts &&
			is_latin(letter) != is_latin(listed)) ||
		   (listed >= NC_ASCII_CODES &&
			!nc_languages_have(comparison->languages, listed));
}

/* True if a glyph of the name is one of the entry, or can be read as that. */
static bool
stands_for(Comparison *comparison, const NcGlyph *glyph, const NcGlyph *wanted)
{
	bool is_capital_i = glyph->code == 'i' && glyph->kind == NC_CAPITAL_LETTER;

	if (glyph->look != wanted->look ||
		(wanted->accents != 0 && wanted->accents != glyph->accents))
		return false;
	if (glyph->code == wanted->code)
		return glyph->accents == wanted->accents || !is_letter(glyph) ||
			   letter_stands_for(comparison, glyph, wanted);

	/* The stroke or hook of a Latin letter is like an accent. */
	if (!is_letter(wanted) ||
		(wanted->code >= NC_ASCII_CODES && is_latin(wanted->code)))
		return is_capital_i && wanted->code == NC_DOTLESS_I &&
			   glyph->accents == 0;
	if (glyph->kind == NC_DIGIT)
		comparison->last_digit = glyph;
	if (!is_letter(glyph))
		return true;

	/* A small "i" is never an "l".  A capital "I" can be. */
	if (wanted->code == 'l' &&
		(glyph->code == 'i' || glyph->code == NC_DOTLESS_I))
	{
		comparison->is_doubtful |=
			is_capital_i &&
			(glyph == comparison->first || glyph[-1].kind != NC_SMALL_LETTER);
		return is_capital_i && glyph->accents == 0;
	}
	return (glyph->code == 'l' && wanted->code == 'i') ||
		   letter_stands_for(comparison, glyph, wanted);
}

static bool
is_plain(const NcGlyph *glyph, NcCode code)
{
	return glyph->code == code && glyph->accents == 0;
}

/* True if two glyphs are an "rn", and another is an "m". */
static bool
is_rn_and_m(const NcGlyph *two, const NcGlyph *one)
{
	return is_plain(one, 'm') && is_plain(two, 'r') && is_plain(two + 1, 'n') &&
		   (two[1].edge & NC_GAP) == 0;
}

/* True if a whole character repeats the entry's last glyph, with no gap. */
static bool
stretches(Comparison *comparison, const NcGlyph *glyph, const NcGlyph *last)
{
	bool is_tripled;

	if ((glyph->edge & (NC_GAP | NC_NAME_EDGE)) != 0 ||
		(glyph[0].edge & glyph[1].edge & NC_CHARACTER_EDGE) == 0 ||
		last->kind == NC_DIGIT || !stands_for(comparison, glyph, last))
		return false;

	/* An "l" may replace an "i", but the "il" of "tilt" is not a long "i". */
	if (glyph->code == 'l' && last->code != 'l' && is_letter(glyph - 1) &&
		glyph[-1].code != 'l')
		return false;

	is_tripled =
		glyph[1].code == glyph->code ||
		(glyph - comparison->first >= 2 && glyph[-2].look == glyph->look &&
		 glyph[-1].look == glyph->look);
	comparison->is_doubled |= !is_tripled;
	return true;
}

/*
 * True if the digits at the end of a part are a number, and not letters.  They
 * are if they stand alone, or end a word whose stem is short and plain.
 */
static bool
ends_in_number(const Comparison *comparison, const NcGlyph *end,
			   NcEntryKind kind)
{
	const NcGlyph *first = comparison->first;
	const NcGlyph *digits = end;
	bool has_gap = false;

	for (; digits > first && digits[-1].kind == NC_DIGIT; digits--)
		has_gap |= (digits[-1].edge & NC_GAP) != 0;
	if (comparison->last_digit == NULL || comparison->last_digit < digits)
		return false;

	for (const NcGlyph *glyph = first; glyph < digits; glyph++)
	{
		if (!is_letter(glyph))
			return false;
	}
	if (digits == first || has_gap || comparison->is_doubled ||
		(end->edge & NC_WORD_EDGE) == 0)
		return true;

	if (digits - first >= LONG_STEM)
		return false;
	if ((first->edge & NC_WORD_EDGE) == 0)
		return true;
	if ((end->edge & (NC_GAP | NC_NAME_EDGE)) == 0)
		return false;

	/* People disguise even short blocked words, but seldom by "1" or "08". */
	return kind == NC_RESERVED_NAME || end[-1].code == '1' ||
		   (digits->code == '0' && end - digits > 1);
}

/* True if a part that can be read as the entry is more likely innocent. */
static bool
is_coincidence(const Comparison *comparison, const NcGlyph *end,
			   NcEntryKind kind)
{
	if ((comparison->is_doubtful || comparison->is_doubled) &&
		comparison->entry->nglyphs <
			(kind == NC_RESERVED_NAME ? LONG_RESERVATION : LONG_WORD))
		return true;

	/* A doubled letter and a last initial, as in "anna.l", are two chances. */
	if (comparison->is_doubled && end[-1].place != end[-2].place &&
		(end[-1].edge & NC_WORD_EDGE) != 0 && is_letter(end - 1) &&
		end[-1].kind != NC_UNSPACED_LETTER)
		return true;
	return ends_in_number(comparison, end, kind);
}

/*
 * If an entry is spelled from the name's glyph number "start", between edges of
 * these kinds, returns the number of the glyph after the shortest such part.
 * Otherwise returns -1.  The entry must have a glyph.
 */
int
nc_disguise_end(const NcLoose *name, int start, const NcLoose *entry,
				NcEntryKind kind, NcEdge start_edge, NcEdge end_edge,
				const NcLanguages *languages)
{
	const NcGlyph *glyph = &name->glyphs[start];
	const NcGlyph *wanted = entry->glyphs;
	const NcGlyph *entry_end = &entry->glyphs[entry->nglyphs];
	Comparison comparison = {name, entry, languages, .first = glyph};
	int stretched = 0;

	/* Where a part may start anywhere, a later start spares a first stretch. */
	int rigid = start_edge == NC_CHARACTER_EDGE && entry->nglyphs > 1;

	if ((glyph->edge & start_edge) == 0)
		return -1;

	/* The glyph after the last has no code or look, so it matches nothing. */
	while (wanted < entry_end || (glyph->edge & end_edge) == 0)
	{
		if (wanted < entry_end && stands_for(&comparison, glyph, wanted))
			glyph++, wanted++;
		else if (is_rn_and_m(glyph, wanted))
			glyph += 2, wanted++;
		else if (is_rn_and_m(wanted, glyph))
		{
			glyph++, wanted += 2;
			comparison.is_doubtful = true;
		}
		else if (wanted <= entry->glyphs + rigid ||
				 !stretches(&comparison, glyph, wanted - 1))
			return -1;
		else if (glyph++, ++stretched > MAX_STRETCH)
			return (int) (glyph - name->glyphs);
	}
	return is_coincidence(&comparison, glyph, kind) ?
			   -1 :
			   (int) (glyph - name->glyphs);
}
