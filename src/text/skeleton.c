/*
 * skeleton.c
 *		A key that is the same for names that look the same.
 *
 * It is NFKC, the skeleton of UTS 39, NFKC case folding, that skeleton again,
 * and case folding.  Looks come before case, so "I" is "l" and is not "i".
 * UTS 39 begins by decomposing, so nothing here needs to compose.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "text/encoding.h"
#include "text/skeleton.h"
#include "text/tables_skeleton.h"

#define CACHED_SKELETONS 2048

typedef struct CachedSkeleton
{
	pg_wchar code;
	int length; /* 0 if it does not stand alone, or does not fit */
	pg_wchar codes[4];
} CachedSkeleton;

/* What UTS 39 has as the model of all that look like the code point. */
static int
prototype(pg_wchar code, pg_wchar *result)
{
	return nc_table_map(NC_UNICODE_TABLE(prototype_rows), code, result);
}

static int
unless_ignorable(pg_wchar code, pg_wchar *result)
{
	result[0] = code;
	return nc_code_has(code, NC_DEFAULT_IGNORABLE) ? 0 : 1;
}

static int
compare_codes(const void *a, const void *b)
{
	pg_wchar x = *(const pg_wchar *) a;
	pg_wchar y = *(const pg_wchar *) b;

	return (x > y) - (x < y);
}

static int
compare_codes_to_sort(const void *a, const void *b, void *unused)
{
	return compare_codes(a, b);
}

/* Removes each code point that "unwanted" has, and frees that. */
static void
remove_codes(NcCodes *string, NcCodes unwanted)
{
	int length = 0;

	if (unwanted.length == 0)
		return;
	qsort_interruptible(unwanted.codes, unwanted.length, sizeof(pg_wchar),
						compare_codes_to_sort, NULL);
	for (int i = 0; i < string->length; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (bsearch(&string->codes[i], unwanted.codes, unwanted.length,
					sizeof(pg_wchar), compare_codes) == NULL)
			string->codes[length++] = string->codes[i];
	}
	string->length = length;
	nc_codes_free(&unwanted);
}

/* Orders the marks, and notes if any could have moved into a string before. */
static void
order_marks(NcCodes *string, bool *stands_alone)
{
	nc_codes_order_marks(string);
	if (string->length == 0 || nc_code_combining_class(string->codes[0]) != 0)
		*stands_alone = false;
}

/*
 * Turns a string into its skeleton.  Returns whether it stands alone: the
 * skeletons of such strings can be joined to give that of them all.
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

/* Finds one code point's skeleton in this backend's cache, or puts it there. */
static const CachedSkeleton *
cached_skeleton(pg_wchar code)
{
	static CachedSkeleton cache[CACHED_SKELETONS];
	CachedSkeleton *entry = &cache[code % CACHED_SKELETONS];

	if (entry->code != code)
	{
		NcCodes string = {0};
		bool usable;

		nc_codes_append(&string, &code, 1);
		usable = run_all_steps(&string) &&
				 string.length <= (int) lengthof(entry->codes);
		*entry = (CachedSkeleton){code, usable ? string.length : 0};
		for (int i = 0; i < entry->length; i++)
			entry->codes[i] = string.codes[i];
		nc_codes_free(&string);
	}
	return entry;
}

/* Frees the string, and returns its skeleton. */
static NcCodes
skeleton_codes(NcCodes string)
{
	NcCodes joined = {0};

	for (int i = 0; i < string.length; i++)
	{
		const CachedSkeleton *entry = cached_skeleton(string.codes[i]);

		CHECK_FOR_INTERRUPTS();
		if (entry->length == 0)
		{
			nc_codes_free(&joined);
			run_all_steps(&string);
			return string;
		}
		nc_codes_append(&joined, entry->codes, entry->length);
	}
	nc_codes_free(&string);
	return joined;
}

bool
nc_skeleton_of_ascii(NcName name, char *buffer, int *length)
{
	int used = 0;

	for (int i = 0; i < name.length; i++)
	{
		unsigned char c = name.bytes[i];

		if (IS_HIGHBIT_SET(c) ||
			used > NC_SHORT_SKELETON_BYTES - (int) sizeof(NcAsciiForm))
			return false;
		memcpy(buffer + used, &ascii_skeletons[c], sizeof(NcAsciiForm));
		used += ascii_skeletons[c].length;
	}
	*length = used;
	return true;
}

static bool
is_letter_or_digit(pg_wchar code)
{
	return nc_code_has(code, NC_CATEGORY_LETTER | NC_CATEGORY_DIGIT);
}

/*
 * The skeletons of the ignored characters, so that their look-alikes go too:
 * an en dash with the hyphen.  But a letter or a digit must not go because "|"
 * is ignored, nor "r" because "m" is.
 */
static NcCodes
ignored_looks(NcCodes ignored)
{
	NcCodes looks = {0};

	for (int i = 0; i < ignored.length; i++)
	{
		NcCodes look = {0};

		nc_codes_append(&look, &ignored.codes[i], 1);
		look = skeleton_codes(look);
		if (look.length == 1 && !is_letter_or_digit(look.codes[0]))
			nc_codes_append(&looks, look.codes, 1);
		nc_codes_free(&look);
	}
	return looks;
}

/* The usual case: a short ASCII name, less some of the usual separators. */
static bool
skeleton_of_plain_name(NcName name, NcName ignore, char *buffer, int *length)
{
	bool ignored[HIGHBIT] = {false};
	int kept = 0;

	/* Each of these is its own skeleton, and no other's in ASCII has it. */
	for (int i = 0; i < ignore.length; i++)
	{
		if (ignore.bytes[i] == '\0' || strchr("._- ", ignore.bytes[i]) == NULL)
			return false;
		ignored[(unsigned char) ignore.bytes[i]] = true;
	}
	if (!nc_skeleton_of_ascii(name, buffer, length))
		return false;
	for (int i = 0; i < *length; i++)
	{
		buffer[kept] = buffer[i];
		kept += !ignored[(unsigned char) buffer[i]];
	}
	*length = kept;
	return true;
}

NcName
nc_skeleton(NcName name, NcName ignore)
{
	char buffer[NC_SHORT_SKELETON_BYTES];
	StringInfoData result;
	NcCodes ignored;
	NcCodes looks;
	NcCodes string;
	int length;

	if (skeleton_of_plain_name(name, ignore, buffer, &length))
		return (NcName){pnstrdup(buffer, length), length};

	ignored = nc_decode(ignore);
	looks = ignored_looks(ignored);
	string = nc_decode(name);
	remove_codes(&string, ignored);
	string = skeleton_codes(string);
	remove_codes(&string, looks);

	initStringInfo(&result);
	for (int i = 0; i < string.length; i++)
	{
		CHECK_FOR_INTERRUPTS();
		nc_append_key_code(&result, string.codes[i]);
	}
	nc_codes_free(&string);
	return (NcName){result.data, result.len};
}

/* Stores the skeleton of UTS 39, and returns its length, or 0 if it is long. */
static int
look_of(pg_wchar code, pg_wchar look[2 * NC_MAX_MAPPED_CODES])
{
	pg_wchar parts[NC_MAX_MAPPED_CODES];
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

bool
nc_codes_look_alike(pg_wchar a, pg_wchar b)
{
	pg_wchar look_a[2 * NC_MAX_MAPPED_CODES];
	pg_wchar look_b[2 * NC_MAX_MAPPED_CODES];
	int length = look_of(a, look_a);

	return length > 0 && length == look_of(b, look_b) &&
		   memcmp(look_a, look_b, length * sizeof(pg_wchar)) == 0;
}

pg_wchar
nc_code_model(pg_wchar code)
{
	pg_wchar look[2 * NC_MAX_MAPPED_CODES];

	return look_of(code, look) == 1 ? look[0] : 0;
}
