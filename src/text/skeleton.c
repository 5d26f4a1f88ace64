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

static NcCodes
skeleton_codes(NcCodes string)
{
	nc_codes_map(&string, nc_code_nfkd);
	nc_codes_order_marks(&string);
	nc_codes_map(&string, prototype);
	nc_codes_order_marks(&string);

	/* NFKC case folding, decomposed. */
	nc_codes_map(&string, nc_code_nfkd);
	nc_codes_map(&string, nc_code_fold);
	nc_codes_map(&string, nc_code_nfkd);
	nc_codes_map(&string, unless_ignorable);
	nc_codes_order_marks(&string);

	nc_codes_map(&string, prototype);
	nc_codes_order_marks(&string);
	nc_codes_map(&string, nc_code_fold);
	return string;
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
