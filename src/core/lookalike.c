/*
 * lookalike.c
 *		The pairwise test, which says whether two names look alike.
 *
 * Two names look alike if, without their separators, any of these is equal:
 *
 * 1. their skeletons ("Ivan", "lvan");
 * 2. the skeletons of their lower-case forms ("Instagram", "insta.gram");
 * 3. with case kept, the skeleton of one and that of the other's upper-case
 *	  form ("MlKE", "mike").
 *
 * The test is not transitive: "ALl" is like both "ali" and "all", which are not
 * like each other.  That is why no key can replace it.
 *
 * A character's "look" is its skeleton by UTS 39, with case kept.
 *
 * No result of this file is stored, so any release may improve the test.  But
 * two names must never pass it if their look-alike keys differ.
 */
#include "core/lookalike.h"

#include "core/generated/look.h"
#include "core/hash.h"

/*
 * Flags in unsolved_rows.  That table lists the few characters whose look-alike
 * key changes if they are converted to the other case, or to NFKC.  The test
 * skips that conversion, so that names with different keys cannot pass.
 */
#define KEEPS_CASE 1
#define SKIPS_NFKC 2

/* The separators that are ignored in a namespace with no rules. */
#define USUAL_SEPARATORS "._- "

/* The mappings below cache their results, to avoid repeated binary searches. */
#define CACHED_CODES 256

typedef struct CachedResult
{
	NcCode code; /* the code point plus one; 0 if unused */
	int length;
	NcCode codes[2];
} CachedResult;

static bool
is_unsolved(NcCode code, uint32_t flag)
{
	return (nc_table_value(NC_UNICODE_TABLE(unsolved_rows), code) & flag) != 0;
}

/*
 * Applies "first" to a code point, and "second" to each code point of the
 * result.
 */
static int
map_twice(NcCode code, NcCodeMapping first, NcCodeMapping second,
		  NcCode *result)
{
	NcCode parts[NC_MAX_MAPPED_CODES];
	int count = first(code, parts);
	int length = 0;

	for (int i = 0; i < count; i++)
		length += second(parts[i], result + length);
	return length;
}

/*
 * Like map_twice(), but with a cache.  A given cache must always be passed with
 * the same two mappings.
 */
static inline int
map_with_cache(CachedResult cache[CACHED_CODES], NcCode code,
			   NcCodeMapping first, NcCodeMapping second, NcCode *result)
{
	CachedResult *cached = &cache[code % CACHED_CODES];
	int length;

	if (cached->code == code + 1)
	{
		memcpy(result, cached->codes, sizeof(cached->codes));
		return cached->length;
	}
	length = map_twice(code, first, second, result);
	if (length <= (int) NC_LENGTHOF(cached->codes))
	{
		*cached = (CachedResult){.code = code + 1, .length = length};
		memcpy(cached->codes, result, length * sizeof(NcCode));
	}
	return length;
}

/* An NcCodeMapping that applies the table of looks, without decomposing. */
static int
listed_look(NcCode code, NcCode *result)
{
	return nc_table_map(NC_UNICODE_TABLE(look_rows), code, result);
}

/*
 * Returns the look of one code point of a canonical decomposition.  If
 * look_rows lacks the code point, we use the looks of its NFKD instead.  A
 * compatibility character has a row only if that would give the wrong look.
 */
static int
look_of_part(NcCode code, NcCode *result)
{
	int length = listed_look(code, result);

	if (length == 1 && result[0] == code)
		return map_twice(code, nc_code_nfkd, listed_look, result);
	return length;
}

/*
 * An NcCodeMapping for a character's look, by Unicode 17.0's data.  The result
 * is decomposed, and keeps case and marks.  An invisible character has an empty
 * look, and a digit never becomes punctuation.
 */
int
nc_code_look(NcCode code, NcCode *result)
{
	static CachedResult cache[CACHED_CODES];

	return map_with_cache(cache, code, nc_code_nfd, look_of_part, result);
}

/*
 * Like nc_code_look(), but for the character's NFKC form.  For example, the
 * long s looks like "f", but its NFKC form is "s".
 */
int
nc_code_look_after_nfkc(NcCode code, NcCode *result)
{
	static CachedResult cache[CACHED_CODES];

	if (is_unsolved(code, SKIPS_NFKC))
		return nc_code_look(code, result);
	return map_with_cache(cache, code, nc_code_nfkd, listed_look, result);
}

/* Case-folds one part of a decomposition. */
static int
fold_part(NcCode code, NcCode *result)
{
	result[0] = code;
	return is_unsolved(code, KEEPS_CASE) ? 1 : nc_code_fold(code, result);
}

/* Converts one part of a decomposition to upper case. */
static int
raise_part(NcCode code, NcCode *result)
{
	int length = fold_part(code, result);

	for (int i = 0; i < length && !is_unsolved(code, KEEPS_CASE); i++)
		result[i] =
			result[i] == NC_DOTLESS_I ? 'I' : nc_code_upper_twin(result[i]);
	return length;
}

/*
 * Decomposes and case-folds a character, except that Turkish's dotted I becomes
 * a plain "i" and not an "i" with a second dot.
 */
static int
lower_case(NcCode code, NcCode *result)
{
	static CachedResult cache[CACHED_CODES];

	return map_with_cache(cache, code == NC_DOTTED_CAPITAL_I ? 'i' : code,
						  nc_code_nfd, fold_part, result);
}

static int
upper_case(NcCode code, NcCode *result)
{
	static CachedResult cache[CACHED_CODES];

	return map_with_cache(cache, code, nc_code_nfd, raise_part, result);
}

/*
 * Returns the looks of a namespace's separators.  Comparing by look means that
 * an en dash is ignored along with the hyphen.  A separator that has a
 * look-alike key is left out: "|" looks like "l", and ignoring it would make
 * names with different keys pass the test.
 */
static NcCodes
separator_looks(const NcRules *rules)
{
	NcCodes looks = nc_decode(nc_name_of_string(
		rules != NULL ? rules->separators : USUAL_SEPARATORS));
	int length = 0;

	for (int i = 0; i < looks.length; i++)
	{
		if (!nc_code_has_key(looks.codes[i]))
			looks.codes[length++] = looks.codes[i];
	}
	looks.length = length;
	nc_codes_map(&looks, nc_code_look);
	return looks;
}

/*
 * True if "part", one code point of the look of "character", should be ignored
 * as a separator.  A letter of a script with no case is never ignored.  For
 * example, Hebrew's yod looks like an apostrophe, but is a real letter.
 */
static bool
is_separator(NcCode character, NcCode part, NcCodes separators)
{
	return nc_codes_contain(separators, part) &&
		   (!nc_code_has(character, NC_CATEGORY_LETTER) ||
			nc_code_has(character, NC_CASED | NC_CASE_IGNORABLE));
}

/* Returns the looks of a name's characters, without the separators. */
static NcCodes
skeleton_with_case(NcCodes name, NcCodeMapping look, NcCodes separators)
{
	NcCodes skeleton = {0};

	for (int i = 0; i < name.length; i++)
	{
		NcCode parts[NC_MAX_MAPPED_CODES];
		int count = look(name.codes[i], parts);

		nc_allow_cancel(i);
		for (int j = 0; j < count; j++)
		{
			if (!is_separator(name.codes[i], parts[j], separators))
				nc_codes_add(&skeleton, parts[j]);
		}
	}
	return skeleton;
}

/*
 * Hashes one reading of a name.  The caller has already converted the name to
 * the reading's case.  Looks are applied again after folding, because folding
 * can give a letter a new look: "M" becomes "m", which looks like "rn".
 */
static uint64_t
hash_reading(NcCodes name, NcReading reading, NcCodeMapping look,
			 NcCodes separators)
{
	NcCodes skeleton = skeleton_with_case(name, look, separators);
	uint64_t hash;

	if (reading == NC_AS_WRITTEN || reading == NC_LOWERED)
	{
		nc_codes_map(&skeleton, lower_case);
		nc_codes_map(&skeleton, look);
		nc_codes_map(&skeleton, lower_case);
	}
	nc_codes_order_marks(&skeleton);
	hash = nc_hash(skeleton.codes, skeleton.length * sizeof(NcCode));
	nc_free(skeleton.codes);
	return hash;
}

/* Computes the NC_LOOK_VARIANTS hashes of one reading of a name. */
static void
read_name(NcName name, NcReading reading, NcCodes separators,
		  uint64_t hashes[NC_LOOK_VARIANTS])
{
	bool is_ascii = nc_is_ascii(name);
	NcCodes string = nc_decode(name);

	/* Canonically equivalent names must have equal readings. */
	if (!is_ascii)
		nc_codes_to_nfc(&string);
	if (reading == NC_LOWERED || reading == NC_RAISED)
		nc_codes_map(&string, reading == NC_LOWERED ? lower_case : upper_case);

	hashes[0] = hash_reading(string, reading, nc_code_look, separators);
	hashes[1] = is_ascii ? hashes[0] :
						   hash_reading(string, reading,
										nc_code_look_after_nfkc, separators);
	nc_free(string.codes);
}

/* Computes all readings of a name.  "rules" has the separators, or is NULL. */
NcAppearance
nc_appearance(NcName name, const NcRules *rules)
{
	NcCodes separators = separator_looks(rules);
	NcAppearance appearance;

	for (NcReading reading = 0; reading < NC_READINGS; reading++)
		read_name(name, reading, separators, appearance.hashes[reading]);
	nc_free(separators.codes);
	return appearance;
}

/*
 * The pairwise test on precomputed readings, for a caller that compares one
 * name with many.
 */
bool
nc_appear_alike(const NcAppearance *a, const NcAppearance *b)
{
	for (NcReading reading = 0; reading < NC_READINGS; reading++)
	{
		for (int i = 0; i < NC_LOOK_VARIANTS; i++)
		{
			if (a->hashes[reading][i] ==
				b->hashes[nc_opposite_reading(reading)][i])
				return true;
		}
	}
	return false;
}

/*
 * The pairwise test on two names.  It is symmetric, and every name looks like
 * itself.  Readings are computed one at a time, because the first usually
 * matches when the names have equal keys.
 */
bool
nc_names_look_alike(NcName a, NcName b, const NcRules *rules)
{
	NcCodes separators = separator_looks(rules);
	bool alike = nc_name_equal(a, b);

	for (NcReading reading = 0; !alike && reading < NC_READINGS; reading++)
	{
		uint64_t of_a[NC_LOOK_VARIANTS];
		uint64_t of_b[NC_LOOK_VARIANTS];

		read_name(a, reading, separators, of_a);
		read_name(b, nc_opposite_reading(reading), separators, of_b);
		alike = of_a[0] == of_b[0] || of_a[1] == of_b[1];
	}
	nc_free(separators.codes);
	return alike;
}
