/*
 * skeleton.c
 *		A key that is the same for names that look the same.
 *
 * The steps are NFKC, the skeleton of UTS 39, NFKC case folding, that skeleton
 * again, and case folding.  Appearance comes before case, so "I" becomes "l"
 * and not "i".  UTS 39 begins by decomposing, so no step needs to compose.
 *
 * Skeletons are stored in users' indexes, so no result may ever change.  Newer
 * Unicode data needs a new function.
 */
#include "core/unicode.h"

#include <stdlib.h>

#include "core/generated/skeleton.h"

#define SHORT_SKELETON_BYTES (2 * NC_SHORT_NAME_BYTES)
#define CACHED_SKELETONS 2048

typedef struct CachedSkeleton
{
	NcCode code;
	int length; /* 0 if it does not stand alone, or does not fit */
	NcCode codes[4];
} CachedSkeleton;

/* Maps a code point to its prototype in UTS 39's table of confusables. */
static int
prototype(NcCode code, NcCode *result)
{
	return nc_table_map(NC_UNICODE_TABLE(prototype_rows), code, result);
}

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

/* Removes from a string every code point in "unwanted", which it frees. */
static void
remove_codes(NcCodes *string, NcCodes unwanted)
{
	int length = 0;

	if (unwanted.length == 0)
		return;
	nc_sort(unwanted.codes, unwanted.length, sizeof(NcCode), compare_codes);
	for (int i = 0; i < string->length; i++)
	{
		nc_allow_cancel(i);
		if (bsearch(&string->codes[i], unwanted.codes, unwanted.length,
					sizeof(NcCode), compare_codes) == NULL)
			string->codes[length++] = string->codes[i];
	}
	string->length = length;
	nc_free(unwanted.codes);
}

/*
 * Orders the marks.  Clears *stands_alone if the string is empty or starts with
 * a mark, since marks could then be reordered across its start.
 */
static void
order_marks(NcCodes *string, bool *stands_alone)
{
	nc_codes_order_marks(string);
	if (string->length == 0 || nc_code_combining_class(string->codes[0]) != 0)
		*stands_alone = false;
}

/*
 * Replaces a string by its skeleton.  Returns true if the string stands alone,
 * meaning that its skeleton is the same inside any longer string of such parts.
 */
static bool
run_all_steps(NcCodes *string)
{
	bool stands_alone = true;

	nc_codes_map(string, nc_code_nfkd);
	order_marks(string, &stands_alone);
	nc_codes_map(string, prototype);
	order_marks(string, &stands_alone);

	/* NFKC case folding, decomposed. */
	nc_codes_map(string, nc_code_nfkd);
	nc_codes_map(string, nc_code_fold);
	nc_codes_map(string, nc_code_nfkd);
	nc_codes_map(string, unless_ignorable);
	order_marks(string, &stands_alone);

	nc_codes_map(string, prototype);
	order_marks(string, &stands_alone);
	nc_codes_map(string, nc_code_fold);
	return stands_alone;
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

		nc_codes_append(&string, &code, 1);
		usable = run_all_steps(&string) &&
				 string.length <= NC_LENGTHOF(entry->codes);
		*entry = (CachedSkeleton){code, .length = usable ? string.length : 0};
		for (int i = 0; i < entry->length; i++)
			entry->codes[i] = string.codes[i];
		nc_free(string.codes);
	}
	return entry;
}

/* Returns the skeleton of a string, which it frees or reuses. */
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
 * Returns the skeletons of the ignored characters, so that their look-alikes
 * are dropped too, such as an en dash with the hyphen.  Letters and digits are
 * left out: ignoring "|" must not drop "l", nor ignoring "m" drop "r".
 */
static NcCodes
ignored_looks(NcCodes ignored)
{
	NcCodes looks = {0};

	for (int i = 0; i < ignored.length; i++)
	{
		NcCodes look = {0};

		nc_allow_cancel(i);
		nc_codes_append(&look, &ignored.codes[i], 1);
		look = skeleton_codes(look);
		if (look.length == 1 &&
			!nc_code_has(look.codes[0], NC_CATEGORY_LETTER | NC_CATEGORY_DIGIT))
			nc_codes_append(&looks, look.codes, 1);
		nc_free(look.codes);
	}
	return looks;
}

/*
 * The fast path, for a short ASCII name from which only the usual separators
 * are dropped.  Returns false for any other input.
 */
static bool
skeleton_of_ascii(NcName name, NcName ignore, char *buffer, int *length)
{
	bool ignored[NC_ASCII_CODES] = {false};
	int used = 0;

	/* Each of these is its own skeleton, and occurs in no other ASCII one. */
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

/* Stores a code point's UTS 39 skeleton.  Returns its length, or 0 if long. */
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

/* The one character that stands for all that look like this one, or 0. */
NcCode
nc_code_prototype(NcCode code)
{
	NcCode look[2 * NC_MAX_MAPPED_CODES];

	return look_of(code, look) == 1 ? look[0] : 0;
}
