/*
 * lookalike.c
 *		Prints the tables of looks and of look-alike keys, from ICU's data.
 *
 * A character's look is its skeleton in UTS 39.  Its key starts as that look
 * without marks and punctuation.  The key must then also be the same for the
 * character's other case and for its NFKC form.  Each of those demands is an
 * equation between two strings, which we solve by replacing a code point
 * wherever it occurs in a key.
 *
 * Solving every equation would leave a handful of Latin letters, since rare
 * scripts link them all: a Coptic letter looks like "o", and its capital like
 * "6".  So only the common characters, those that UTS 39 recommends for
 * identifiers, may merge two code points that common characters have in their
 * keys.  The equations that remain unsolved are left out of the pairwise test.
 *
 * Run it through generate.sh.  The table of keys must never change.
 */
#include "tables.h"

#define TATWEEL 0x640
#define HIGH_HAMZA 0x674
#define DOTLESS_YEH 0x649
#define ARABIC_INDIC_ZERO 0x660
#define PEH 0x67E
#define PERSIAN_ZERO 0x6F0
#define THREE_DOTS_BELOW 0x20E8

/* The same as in core/lookalike_key.c. */
#define BLOCK_SIZE 64
#define MAX_KEY_BYTES 32

/* The same as in core/lookalike.c. */
#define KEEPS_CASE 1
#define SKIPS_NFKC 2

/* What replaces a code point in every key; NULL if it stands for itself. */
static Text *replacements[CODE_POINTS];

/* True for a code point that is in the key of a common character. */
static bool is_needed[CODE_POINTS];

/* True for a character that has only the look of its NFKC form. */
static bool follows_nfkc[CODE_POINTS];

static const Text nothing;

static Text
join(Text text, Text more)
{
	for (int32_t at = 0; at < more.length;)
		append(&text, next(&more, &at));
	return text;
}

static Text
map(Text text, Text (*text_for)(UChar32))
{
	Text result = nothing;

	for (int32_t at = 0; at < text.length;)
		result = join(result, text_for(next(&text, &at)));
	return result;
}

/* Other code points have no look, case or decomposition. */
static bool
is_listed(UChar32 code)
{
	return (code != 0 &&
			!is_in(code, U_GC_CN_MASK | U_GC_CO_MASK | U_GC_CS_MASK)) ||
		   u_hasBinaryProperty(code, UCHAR_DEFAULT_IGNORABLE_CODE_POINT);
}

static bool
is_common(UChar32 code)
{
	return uset_contains(uspoof_getRecommendedSet(&status), code);
}

/*
 * Looks
 */

/*
 * UTS 39's skeleton, with three changes.  The zeros that look like dots remain
 * digits.  The tatweel, which only stretches a word, is invisible.  Persian's
 * peh has its three dots below, which tells it from theh and Pariya from
 * Soraya.
 */
static Text
prototype(UChar32 code)
{
	if (code == ARABIC_INDIC_ZERO || code == PERSIAN_ZERO)
		return text_of(ARABIC_INDIC_ZERO);
	if (code == PEH)
		return join(text_of(DOTLESS_YEH), text_of(THREE_DOTS_BELOW));
	return code == TATWEEL ? nothing : confuse(text_of(code));
}

/* Applies NFKC and the skeleton until they change nothing. */
static Text
settle(Text text)
{
	Text changed = map(normalize(nfkd, text), prototype);

	return equal(changed, text) ? text : settle(changed);
}

static Text
look(UChar32 code)
{
	return settle(follows_nfkc[code] ? text_of(code) : prototype(code));
}

static Text
look_after_nfkc(UChar32 code)
{
	return settle(text_of(code));
}

/*
 * Keys
 */

static Text
replace(UChar32 code)
{
	return replacements[code] != NULL ? map(*replacements[code], replace) :
										text_of(code);
}

static Text
key(UChar32 code)
{
	return map(look(code), replace);
}

static void
mark_needed(Text text)
{
	for (int32_t at = 0; at < text.length;)
		is_needed[next(&text, &at)] = true;
}

static void
set_replacement(UChar32 code, Text text)
{
	replacements[code] = malloc(sizeof(Text));
	require(replacements[code] != NULL, "allocating");
	*replacements[code] = text;
	if (is_needed[code])
		mark_needed(text);
}

/*
 * True for accents, spaces and punctuation.  The vowel signs of India stay,
 * since they tell most names apart, and so do pictures, such as emoji.  The
 * high hamza is a letter, but UTS 39 uses it for the mark.
 */
static bool
is_dropped(UChar32 code)
{
	if (is_in(code, U_GC_M_MASK))
		return u_getCombiningClass(code) != 0 ||
			   script_of(code) == USCRIPT_INHERITED;
	return code == HIGH_HAMZA ||
		   is_in(code, U_GC_P_MASK | U_GC_Z_MASK | U_GC_CC_MASK | U_GC_CF_MASK |
						   U_GC_SM_MASK | U_GC_SC_MASK | U_GC_SK_MASK);
}

/*
 * Drops those code points from all keys.  A sign beyond ASCII stays if it is
 * the look of a common letter, as the partial differential is of Icelandic eth.
 */
static void
drop_marks_and_punctuation(void)
{
	for (UChar32 code = 1; code < CODE_POINTS; code++)
	{
		int32_t at = 0;
		UChar32 first;
		Text text;

		if (!is_common(code) || !is_in(code, U_GC_LC_MASK | U_GC_LO_MASK))
			continue;
		text = look(code);
		first = next(&text, &at);
		is_needed[first] = first >= 0x80 && !is_in(first, U_GC_M_MASK);
	}
	for (UChar32 code = 1; code < CODE_POINTS; code++)
	{
		if (is_dropped(code) && (!is_needed[code] || is_in(code, U_GC_L_MASK)))
			set_replacement(code, nothing);
	}
	for (UChar32 code = 1; code < CODE_POINTS; code++)
	{
		if (is_common(code))
			mark_needed(key(code));
	}
}

/* Of two code points that are merged, the one with the lower rank stays. */
static int
rank(UChar32 code)
{
	if (code < 0x80 && strchr("lnors", code) != NULL)
		return 0;
	return code +
		   (u_islower(code) ? 0 :
			code < 0x80		? 0x40 :
							  CODE_POINTS) +
		   (is_needed[code] ? 0 : 2 * CODE_POINTS);
}

/* Replaces a text that is one code point by another text, if it may. */
static bool
try_replacing(Text one, Text other, bool merging)
{
	UChar32 code = only_code(one);

	if (code == 0 || u_memchr32(other.units, code, other.length) != NULL ||
		(is_needed[code] && !(merging && other.length > 0)))
		return false;
	set_replacement(code, other);
	return true;
}

/* Tries to give two texts one key.  Returns true if it changed any key. */
static bool
equate(Text a, Text b, bool merging)
{
	a = map(a, key);
	b = map(b, key);
	if (equal(a, b))
		return false;
	if (only_code(a) != 0 && only_code(b) != 0 &&
		rank(only_code(a)) < rank(only_code(b)))
		return try_replacing(b, a, merging);
	return try_replacing(a, b, merging) || try_replacing(b, a, merging);
}

/* The upper-case form, as core/lookalike.c computes it. */
static Text
upper(UChar32 code)
{
	return change_case(fold(text_of(code)), false);
}

static bool
is_decomposed(UChar32 code)
{
	return only_code(normalize(nfd, text_of(code))) == code;
}

/* Solves a character's equations.  Returns true if it changed any key. */
static bool
solve_for(UChar32 code, bool merging)
{
	Text text = text_of(code);
	bool changed = equate(text, fold(text), merging);

	changed |= equate(text, upper(code), merging);
	return equate(text, normalize(nfkd, text), merging) || changed;
}

/*
 * True if a character may merge needed code points.  The long s and the lunate
 * sigma are rare, but are the letters whose looks NFKC hides.
 */
static bool
may_merge(UChar32 code)
{
	return is_common(code) || u_strchr32(u"ſϲ", code) != NULL;
}

/* Solving one equation can make another solvable, so this repeats. */
static void
solve(bool merging)
{
	bool changed = false;

	for (UChar32 code = 1; code < CODE_POINTS; code++)
	{
		if (is_listed(code) && is_decomposed(code) &&
			may_merge(code) == merging &&
			(u_hasBinaryProperty(code, UCHAR_CHANGES_WHEN_CASEMAPPED) ||
			 !survives_nfkd(code)))
			changed |= solve_for(code, merging);
	}
	if (changed)
		solve(merging);
}

/*
 * Chooses one look for each character whose two looks still have different
 * keys.  It is the NFKC form's, as for the full-width hyphen, unless the other
 * is an ASCII letter, as for the ogonek.
 */
static void
choose_looks(void)
{
	for (UChar32 code = 1; code < CODE_POINTS; code++)
	{
		follows_nfkc[code] =
			is_listed(code) && !survives_nfkd(code) &&
			!equal(key(code), map(look_after_nfkc(code), replace)) &&
			!is_alphanumeric_ascii(look(code));
	}
}

/*
 * The tables for the pairwise test
 */

/*
 * core/lookalike.c finds the look of most compatibility characters by
 * decomposing them.  Its data for that is Unicode 15.0's.
 */
static uint32_t
look_mapping(UChar32 code)
{
	UVersionInfo age;

	if (!is_listed(code))
		return 0;
	u_charAge(code, age);
	if (age[0] > 15 || survives_nfkd(code) ||
		(is_decomposed(code) && !equal(look(code), look_after_nfkc(code))))
		return mapping(code, look(code));
	return 0;
}

/* A character's unsolved equations. */
static uint32_t
unsolved(UChar32 code)
{
	Text text = text_of(code);
	uint32_t flags = 0;

	if (!is_listed(code) || !is_decomposed(code))
		return 0;
	if (!equal(key(code), map(fold(text), key)) ||
		!equal(key(code), map(upper(code), key)))
		flags |= KEEPS_CASE;
	if (!equal(key(code), map(look_after_nfkc(code), replace)))
		flags |= SKIPS_NFKC;
	require(flags == 0 || !may_merge(code), "solving for a common character");
	return flags;
}

static void
print_look(void)
{
	print_table("look_rows", look_mapping, 1);
	print_table("unsolved_rows", unsolved, 0);
	print_sequences();
}

/*
 * The table of keys, which core/lookalike_key.c describes
 */

static uint8_t pool[UINT16_MAX];
static int pool_length = 1;

static void
print_number(int number)
{
	char item[16];

	snprintf(item, sizeof(item), "%d,", number);
	print_item(item);
}

/* Returns the place of a key in the pool, or 0 if it needs none. */
static int
place_in_pool(UChar32 code)
{
	uint8_t *added = pool + pool_length;
	int32_t length = 0;
	int place = 1;
	Text text;

	/* Hangul syllables are left to arithmetic. */
	if (!is_listed(code) || (code >= 0xAC00 && code <= 0xD7A3))
		return 0;
	text = key(code);
	require(text.length == 0 || u_getCombiningClass(code) == 0,
			"making the order of marks irrelevant");
	if (only_code(text) == code)
		return 0;

	require(pool_length + 2 * MAX_KEY_BYTES < UINT16_MAX, "storing a key");
	u_strToUTF8((char *) added + 1, MAX_KEY_BYTES, &length, text.units,
				text.length, &status);
	added[0] = length;
	while (memcmp(pool + place, added, length + 1) != 0)
		place++;
	if (pool + place + length >= added)
		pool_length += length + 1;
	return place;
}

static Text
key_of_text(Text text)
{
	return map(text, key);
}

static void
print_lookalike_key(void)
{
	static int blocks[CODE_POINTS / BLOCK_SIZE];
	static int places[CODE_POINTS];
	int count = 1;

	/* The first block is all zeros, and the next one is being filled. */
	for (int i = 0; i < CODE_POINTS / BLOCK_SIZE; i++)
	{
		int *added = &places[count * BLOCK_SIZE];

		for (int j = 0; j < BLOCK_SIZE; j++)
			added[j] = place_in_pool(i * BLOCK_SIZE + j);
		while (memcmp(&places[blocks[i] * BLOCK_SIZE], added,
					  BLOCK_SIZE * sizeof(int)) != 0)
			blocks[i]++;
		count += blocks[i] == count;
	}

	print_ascii_table("ascii_keys", key_of_text);
	open_array("uint16_t", "key_blocks");
	for (int i = 0; i < CODE_POINTS / BLOCK_SIZE; i++)
	{
		char item[16];

		snprintf(item, sizeof(item), "[%d]=", i);
		if (i > 0 && blocks[i] != 0 && blocks[i - 1] == 0)
			print_item(item);
		if (blocks[i] != 0)
			print_number(blocks[i]);
	}
	close_array();
	open_array("uint16_t", "key_places");
	for (int i = 0; i < count * BLOCK_SIZE; i++)
		print_number(places[i]);
	close_array();
	open_array("uint8_t", "key_pool");
	for (int i = 0; i < pool_length + MAX_KEY_BYTES; i++)
		print_number(i < pool_length ? pool[i] : 0);
	close_array();
}

int
main(int argc, char **argv)
{
	require(argc == 2, "starting");
	open_icu();
	drop_marks_and_punctuation();
	solve(true);
	solve(false);
	choose_looks();

	print_head(argv[1]);
	if (strcmp(argv[1], "look") == 0)
		print_look();
	else
		print_lookalike_key();
	require(fflush(stdout) == 0, "printing");
	return 0;
}
