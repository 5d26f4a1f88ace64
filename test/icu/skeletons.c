/*
 * skeletons.c
 *		Prints strings and their skeletons by ICU, for COPY.
 *
 * The first line is ICU's Unicode version.  Then come every code point and some
 * random strings, each as two fields of UTF-8 in hexadecimal.
 */
#include <stdio.h>
#include <stdlib.h>

#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/uspoof.h>
#include <unicode/ustring.h>

#define CODE_POINTS 0x110000
#define RANDOM_STRINGS 100000
#define MAX_LENGTH 12
#define UNITS 1024

/* A random string takes each character from one of these, by lot. */
enum
{
	ASCII,
	MARKS,
	CHANGED,
	IGNORABLE,
	JAMO,
	POOLS
};

static UChar32 pools[POOLS][CODE_POINTS];
static int pool_sizes[POOLS];
static UErrorCode status;
static USpoofChecker *spoof;

static void
skeleton(const UChar *string, UChar result[UNITS])
{
	UChar a[UNITS];
	UChar b[UNITS];

	unorm2_normalize(unorm2_getNFKCInstance(&status), string, -1, a, UNITS,
					 &status);
	uspoof_getSkeleton(spoof, 0, a, -1, b, UNITS, &status);
	unorm2_normalize(unorm2_getNFKCCasefoldInstance(&status), b, -1, a, UNITS,
					 &status);
	uspoof_getSkeleton(spoof, 0, a, -1, b, UNITS, &status);
	u_strFoldCase(result, UNITS, b, -1, U_FOLD_CASE_DEFAULT, &status);
}

static void
print_hex(const UChar *string, char end)
{
	char utf8[3 * UNITS];
	int32_t length = 0;

	u_strToUTF8(utf8, sizeof(utf8), &length, string, -1, &status);
	for (int i = 0; i < length; i++)
		printf("%02x", (unsigned char) utf8[i]);
	putchar(end);
}

/* Prints a line, and returns whether the skeleton differs from the string. */
static int
print_pair(const UChar32 *codes, int count)
{
	UChar string[UNITS];
	UChar result[UNITS];

	u_strFromUTF32(string, UNITS, NULL, codes, count, &status);
	skeleton(string, result);
	if (U_FAILURE(status))
		exit(1);
	print_hex(string, '\t');
	print_hex(result, '\n');
	return u_strcmp(string, result) != 0;
}

static int
random_below(int limit)
{
	static uint64_t seed = 39;

	seed = seed * 48271 % 2147483647;
	return (int) (seed % limit);
}

/* POOLS for a code point that is of no interest in a string. */
static int
pool_of(UChar32 code, int changed)
{
	if (code < 0x80)
		return ASCII;
	if (u_getCombiningClass(code) != 0)
		return MARKS;
	if (u_hasBinaryProperty(code, UCHAR_DEFAULT_IGNORABLE_CODE_POINT))
		return IGNORABLE;
	if (u_getIntPropertyValue(code, UCHAR_HANGUL_SYLLABLE_TYPE) != 0)
		return code < 0xAC80 ? JAMO : POOLS;
	return changed ? CHANGED : POOLS;
}

int
main(void)
{
	spoof = uspoof_open(&status);
	puts(U_UNICODE_VERSION);
	for (UChar32 code = 1; code < CODE_POINTS; code++)
	{
		int pool =
			U_IS_SURROGATE(code) ? POOLS : pool_of(code, print_pair(&code, 1));

		if (pool != POOLS)
			pools[pool][pool_sizes[pool]++] = code;
	}

	for (int i = 0; i < RANDOM_STRINGS; i++)
	{
		UChar32 codes[MAX_LENGTH];
		int count = 2 + random_below(MAX_LENGTH - 1);

		/* ASCII has a path of its own, and so have strings with no marks. */
		for (int j = 0; j < count; j++)
		{
			int pool = i % 10 == 0 ? ASCII :
					   i % 10 == 1 ? CHANGED :
									 random_below(POOLS);

			codes[j] = pools[pool][random_below(pool_sizes[pool])];
		}
		print_pair(codes, count);
	}
	return 0;
}
