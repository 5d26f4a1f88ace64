/*
 * skeleton.c
 *		username_skeleton(): a key that is equal for names that look the same.
 *
 * The steps are NFKC, the skeleton of UTS 39, NFKC case folding, the UTS 39
 * skeleton again, and case folding.  Look-alikes are replaced before case is
 * folded, so "I" becomes "l" and not "i".  UTS 39 begins by decomposing, so no
 * step needs to compose.
 *
 * Skeletons are stored in users' indexes, so no result may ever change.  Newer
 * Unicode data needs a new function.
 */
#include "core/unicode.h"

#include "core/generated/skeleton.h"

#define SHORT_SKELETON_BYTES (2 * NC_SHORT_NAME_BYTES)
#define CACHED_SKELETONS 2048

/* The skeleton of a single code point. */
typedef struct CachedSkeleton
{
	NcCode code;
	int length; /* 0 if too long, or dependent on its neighbours */
	NcCode codes[4];
} CachedSkeleton;

/* Maps a code point to its prototype in UTS 39's table of confusables. */
static int
prototype(NcCode code, NcCode *result)
{
	return nc_table_map(NC_UNICODE_TABLE(prototype_rows), code, result);
}

/* An NcCodeMapping that drops the default-ignorable code points. */
static int
unless_ignorable(NcCode code, NcCode *result)
{
	result[0] = code;
	return nc_code_has(code, NC_DEFAULT_IGNORABLE) ? 0 : 1;
}

static int
compare_codes(const void *a, const void *b)
{
	NcCode x = *(const NcCode *) a;
	NcCode y = *(const NcCode *) b;

	return (x > y) - (x < y);
}

/*
 * Removes from a string every code point that is in "unwanted", and frees
 * "unwanted".  Both strings come from the user and may be long, hence the sort.
 */
static void
remove_codes(NcCodes *string, NcCodes unwanted)
{
	int length = 0;

	if (unwanted.length <= 0)
		return;
	nc_sort(unwanted.codes, unwanted.length, sizeof(NcCode), compare_codes);
	for (int i = 0; i < string->length; i++)
	{
		const NcCode *nearest = nc_search_by_code(
			unwanted.codes, unwanted.length, sizeof(NcCode), string->codes[i]);

		nc_allow_cancel(i);
		if (*nearest != string->codes[i])
			string->codes[length++] = string->codes[i];
	}
	string->length = length;
	nc_free(unwanted.codes);
}

/*
 * Puts marks in canonical order.  Clears *is_independent if the string is empty
 * or starts with a mark.  If such a string were part of a longer one, ordering
 * could move marks across its start.
 */
static void
order_marks(NcCodes *string, bool *is_independent)
{
	nc_codes_order_marks(string);
	if (string->length == 0 || nc_code_combining_class(string->codes[0]) != 0)
		*is_independent = false;
}

/*
 * Replaces a string by its skeleton.  Returns true if the string is
 * "independent", meaning that text next to it could not change the result.  The
 * skeletons of independent strings can simply be concatenated.
 */
static bool
run_all_steps(NcCodes *string)
{
	bool is_independent = true;

	nc_codes_map(string, nc_code_nfkd);
	order_marks(string, &is_independent);
	nc_codes_map(string, prototype);
	order_marks(string, &is_independent);

	/* NFKC case folding, decomposed. */
	nc_codes_map(string, nc_code_nfkd);
	nc_codes_map(string, nc_code_fold);
	nc_codes_map(string, nc_code_nfkd);
	nc_codes_map(string, unless_ignorable);
	order_marks(string, &is_independent);

	nc_codes_map(string, prototype);
	order_marks(string, &is_independent);
	nc_codes_map(string, nc_code_fold);
	return is_independent;
}

/* Returns one code point's skeleton, from a cache if possible. */
static const CachedSkeleton *
cached_skeleton(NcCode code)
{
	static CachedSkeleton cache[CACHED_SKELETONS];
	CachedSkeleton *entry = &cache[code % CACHED_SKELETONS];

	if (entry->code != code)
	{
		NcCodes string = {0};
		bool usable;

		nc_codes_add(&string, code);
		usable = run_all_steps(&string) &&
				 string.length <= NC_LENGTHOF(entry->codes);
		*entry = (CachedSkeleton){code, .length = usable ? string.length : 0};
		for (int i = 0; i < entry->length; i++)
			entry->codes[i] = string.codes[i];
		nc_free(string.codes);
	}
	return entry;
}

/*
 * Returns the skeleton of a string, and frees or reuses the argument.  If every
 * code point's skeleton can be cached, we concatenate those skeletons.
 * Otherwise we run the steps on the whole string.
 */
static NcCodes
skeleton_codes(NcCodes string)
{
	NcCodes joined = {0};

	for (int i = 0; i < string.length; i++)
	{
		const CachedSkeleton *entry = cached_skeleton(string.codes[i]);

		nc_allow_cancel(i);
		if (entry->length == 0)
		{
			nc_free(joined.codes);
			run_all_steps(&string);
			return string;
		}
		nc_codes_append(&joined, entry->codes, entry->length);
	}
	nc_free(string.codes);
	return joined;
}

/*
 * Returns the skeletons of the characters to ignore.  Removing these from a
 * name's skeleton drops their look-alikes too, such as an en dash along with
 * the hyphen.  Skeletons that are letters or digits are left out: ignoring "|"
 * must not drop "l", and ignoring "m" must not drop "r".
 */
static NcCodes
ignored_looks(NcCodes ignored)
{
	NcCodes looks = {0};

	for (int i = 0; i < ignored.length; i++)
	{
		NcCodes look = {0};

		nc_allow_cancel(i);
		nc_codes_add(&look, ignored.codes[i]);
		look = skeleton_codes(look);
		if (look.length == 1 &&
			!nc_code_has(look.codes[0], NC_CATEGORY_LETTER | NC_CATEGORY_DIGIT))
			nc_codes_append(&looks, look.codes, 1);
		nc_free(look.codes);
	}
	return looks;
}

/*
 * Computes the skeleton of a short ASCII name from a table, if "ignore" has
 * only the usual separators.  Returns false for any other input.
 */
static bool
skeleton_of_ascii(NcName name, NcName ignore, char *buffer, int *length)
{
	bool ignored[NC_ASCII_CODES] = {false};
	int used = 0;

	/*
	 * Each usual separator is its own skeleton, and is no part of any other
	 * ASCII character's skeleton.  So it can simply be skipped.
	 */
	for (int i = 0; i < ignore.length; i++)
	{
		unsigned char c = ignore.bytes[i];

		if (!nc_code_in(c, "._- "))
			return false;
		ignored[c] = true;
	}
	for (int i = 0; i < name.length; i++)
	{
		unsigned char c = name.bytes[i];

		if (c >= NC_ASCII_CODES ||
			used > SHORT_SKELETON_BYTES - (int) sizeof(NcAsciiForm))
			return false;
		memcpy(buffer + used, &ascii_skeletons[c], sizeof(NcAsciiForm));
		used += ignored[c] ? 0 : ascii_skeletons[c].length;
	}
	*length = used;
	return true;
}

/*
 * Returns a name's skeleton, without the characters in "ignore" or punctuation
 * that looks like them.
 */
NcName
nc_skeleton(NcName name, NcName ignore)
{
	char buffer[SHORT_SKELETON_BYTES];
	NcBuffer result = {0};
	NcCodes ignored;
	NcCodes looks;
	NcCodes string;
	int length;

	if (skeleton_of_ascii(name, ignore, buffer, &length))
		return (NcName){nc_string_of((NcName){buffer, length}), length};

	ignored = nc_decode(ignore);
	looks = ignored_looks(ignored);
	string = nc_decode(name);
	remove_codes(&string, ignored);
	string = skeleton_codes(string);
	remove_codes(&string, looks);

	for (int i = 0; i < string.length; i++)
	{
		nc_allow_cancel(i);
		nc_append_key_code(&result, string.codes[i]);
	}
	nc_free(string.codes);
	return nc_buffer_finish(&result);
}

/*
 * Stores a code point's UTS 39 skeleton, with its case kept.  Returns the
 * length, or 0 if that exceeds NC_MAX_MAPPED_CODES.
 */
static int
look_of(NcCode code, NcCode look[2 * NC_MAX_MAPPED_CODES])
{
	NcCode parts[NC_MAX_MAPPED_CODES];
	int count = nc_code_nfkd(code, parts);
	int length = 0;

	for (int i = 0; i < count; i++)
	{
		length += prototype(parts[i], look + length);
		if (length > NC_MAX_MAPPED_CODES)
			return 0;
	}
	return length;
}

/* True if two characters look the same.  Case counts: "a" is not like "A". */
bool
nc_codes_look_alike(NcCode a, NcCode b)
{
	NcCode look_a[2 * NC_MAX_MAPPED_CODES];
	NcCode look_b[2 * NC_MAX_MAPPED_CODES];
	int length = look_of(a, look_a);

	return length > 0 && length == look_of(b, look_b) &&
		   memcmp(look_a, look_b, length * sizeof(NcCode)) == 0;
}

/*
 * Returns the character by which UTS 39 represents all the look-alikes of
 * "code", or 0 if it represents them by a sequence.
 */
NcCode
nc_code_prototype(NcCode code)
{
	NcCode look[2 * NC_MAX_MAPPED_CODES];

	return look_of(code, look) == 1 ? look[0] : 0;
}
