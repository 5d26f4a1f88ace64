/*
 * disguise.c
 *		Deciding whether a part of a name spells an entry of a list.
 *
 * The test has a direction.  The name may be in disguise, with digits or
 * look-alikes for letters, added accents and stretched letters.  The entry is
 * taken literally: its digits, signs and accents mean themselves.
 *
 * Some disguises are also ordinary spelling: "good" is not a stretched "god",
 * and "ed17" is not a way to write "edit".  Such a doubtful disguise counts
 * only if the entry is long enough to make a coincidence unlikely.
 * bench/lists.sh counts the mistakes in both directions.
 */
#include "core/lists.h"

/*
 * A blocked word, or a reservation, needs at least this many glyphs to match a
 * doubtful disguise.
 */
#define LONG_WORD 4
#define LONG_RESERVATION 5

/* After this many letters, final digits can be a disguise, as in "scanda1". */
#define LONG_STEM 5

/*
 * To bound the work, we report a match once we have seen more repeated glyphs
 * than this.
 */
#define MAX_STRETCH NC_SHORT_NAME_BYTES

/* The state of comparing a part of a name with an entry. */
typedef struct Comparison
{
	const NcLoose *name;
	const NcLoose *entry;
	const NcLanguages *languages;
	const NcGlyph *first;	   /* first glyph of the part */
	const NcGlyph *last_digit; /* last digit read as a letter, or NULL */
	bool is_doubtful;		   /* a disguise could be ordinary spelling */
	bool is_doubled;		   /* a letter is stretched to exactly two */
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

/* Returns a glyph's small letter, composed with its accents where possible. */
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

/*
 * True if a letter of the name may be read as "wanted", a letter of the entry
 * that has the same look.
 */
static bool
letter_stands_for(const Comparison *comparison, const NcGlyph *glyph,
				  const NcGlyph *wanted)
{
	NcCode letter = composed(comparison->name, glyph);
	NcCode listed = composed(comparison->entry, wanted);
	int scripts = NC_HAS_LATIN | NC_HAS_OTHER_SCRIPT;

	/*
	 * If the entry is not ASCII, an accented letter must have the entry's
	 * accents, since in such languages an accent makes another word: "şık" does
	 * not match "sık".
	 */
	if (glyph->accents != wanted->accents && letter != glyph->code &&
		(comparison->entry->contents & NC_HAS_NON_ASCII) != 0)
		return false;

	/*
	 * A letter of the site's languages is no disguise: on a Spanish site, "año"
	 * does not match "ano".  There are two exceptions.  One is a name that
	 * mixes Latin with another script, if just one of the two letters is Latin.
	 * The other is a non-ASCII letter in the entry that the site's languages
	 * lack.
	 */
	return letter == listed ||
		   !nc_languages_have(comparison->languages, letter) ||
		   ((comparison->name->contents & scripts) == scripts &&
			is_latin(letter) != is_latin(listed)) ||
		   (listed >= NC_ASCII_CODES &&
			!nc_languages_have(comparison->languages, listed));
}

/*
 * True if a glyph of the name is the entry's glyph "wanted", or can be read as
 * it.  Records in "comparison" what kind of disguise was needed.
 */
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

	/*
	 * No other character can stand for a digit or a sign in the entry, or for a
	 * Latin letter with a stroke or a hook: "hore" does not match "høre".  The
	 * exception is "I", as the capital of the dotless "i".
	 */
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
is_unaccented(const NcGlyph *glyph, NcCode code)
{
	return glyph->code == code && glyph->accents == 0;
}

/* True if "two" points to the glyphs "rn", and "one" points to an "m". */
static bool
is_rn_and_m(const NcGlyph *two, const NcGlyph *one)
{
	return is_unaccented(one, 'm') && is_unaccented(two, 'r') &&
		   is_unaccented(two + 1, 'n') && (two[1].edge & NC_GAP) == 0;
}

/*
 * True if a glyph of the name repeats "last", the entry's most recently matched
 * glyph, as the extra "a"s in "toaaad" do.  The glyph must be a whole
 * character, with no punctuation before it.
 */
static bool
stretches(Comparison *comparison, const NcGlyph *glyph, const NcGlyph *last)
{
	bool is_tripled;

	if ((glyph->edge & (NC_GAP | NC_NAME_EDGE)) != 0 ||
		(glyph[0].edge & glyph[1].edge & NC_CHARACTER_EDGE) == 0 ||
		last->kind == NC_DIGIT || !stands_for(comparison, glyph, last))
		return false;

	/* An "l" may replace an "i", but not repeat it: "silt" is not "sit". */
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
 * True if the matched part, which stops before "end", ends in digits that were
 * read as letters but are more likely a number, as in "maria505".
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

	/* An earlier digit or sign, as in "0pa1", shows that it is a disguise. */
	for (const NcGlyph *glyph = first; glyph < digits; glyph++)
	{
		if (!is_letter(glyph))
			return false;
	}

	/*
	 * Digits are a number if they stand alone or after a gap, if the match also
	 * needed a doubled letter, or if more digits follow.
	 */
	if (digits == first || has_gap || comparison->is_doubled ||
		(end->edge & NC_WORD_EDGE) == 0)
		return true;

	if (digits - first >= LONG_STEM)
		return false;
	if ((first->edge & NC_WORD_EDGE) == 0)
		return true;
	if ((end->edge & (NC_GAP | NC_NAME_EDGE)) == 0)
		return false;

	/*
	 * What remains is a short word that ends in digits, such as "ed17".  For a
	 * reservation, we always take the digits as a number.  People do disguise
	 * short blocked words in that way, so there we assume a number only if the
	 * digits end in "1", or have a leading zero as in "08".
	 */
	return kind == NC_RESERVED_NAME || end[-1].code == '1' ||
		   (digits->code == '0' && end - digits > 1);
}

/*
 * True if a part that can be read as the entry is more likely to be innocent.
 */
static bool
is_coincidence(const Comparison *comparison, const NcGlyph *end,
			   NcEntryKind kind)
{
	if ((comparison->is_doubtful || comparison->is_doubled) &&
		comparison->entry->nglyphs <
			(kind == NC_RESERVED_NAME ? LONG_RESERVATION : LONG_WORD))
		return true;

	/*
	 * A match is probably chance if it needs a doubled letter, and its last
	 * letter is a word of its own, like an initial: "oppa.l" does not match
	 * "opal".
	 */
	if (comparison->is_doubled && end[-1].place != end[-2].place &&
		(end[-1].edge & NC_WORD_EDGE) != 0 && is_letter(end - 1) &&
		end[-1].kind != NC_UNSPACED_LETTER)
		return true;
	return ends_in_number(comparison, end, kind);
}

/*
 * Tests whether the name spells an entry, starting at glyph number "start".
 * The part that spells it must have an edge of kind "start_edge" before it, and
 * one of kind "end_edge" after it.  Returns the number of the glyph after the
 * shortest such part, or -1 if there is no match.  The entry must have at least
 * one glyph.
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

	/*
	 * If a match may start at any character, do not allow repeats of the
	 * entry's first letter.  The caller tries every start, so it will find
	 * "toad" in "tttoad" at the last "t".
	 */
	int rigid = start_edge == NC_CHARACTER_EDGE && entry->nglyphs > 1;

	if ((glyph->edge & start_edge) == 0)
		return -1;

	/*
	 * The sentinel glyph matches nothing, so the loop stops at the name's end.
	 */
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
