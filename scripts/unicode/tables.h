/*
 * tables.h
 *		What the generators share: short strings in ICU, and printing tables.
 *
 * core/unicode.h describes the tables' format.
 */
#ifndef NC_TABLES_H
#define NC_TABLES_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/uscript.h>
#include <unicode/uspoof.h>
#include <unicode/ustring.h>
#include <unicode/utrans.h>

#define CODE_POINTS 0x110000
#define MAX_UNITS 128
#define MAX_SEQUENCE_UNITS 0x10000
#define LINE_WIDTH 120
#define SEQUENCE 0x80000000U

/* A short string in UTF-16. */
typedef struct Text
{
	UChar units[MAX_UNITS];
	int32_t length;
} Text;

static UErrorCode status;
static const UNormalizer2 *nfc, *nfd, *nfkc, *nfkd, *nfkc_fold;
static USpoofChecker *spoof;

/* The results of more than one code point, end to end. */
static uint32_t sequences[MAX_SEQUENCE_UNITS];
static int sequences_length;

static int column;

static inline void
require(bool condition, const char *what)
{
	if (condition && U_SUCCESS(status))
		return;
	fprintf(stderr, "%s failed: %s\n", what, u_errorName(status));
	exit(1);
}

static inline void
append(Text *text, UChar32 code)
{
	require(text->length + 2 <= MAX_UNITS, "appending");
	U16_APPEND_UNSAFE(text->units, text->length, code);
}

static inline Text
text_of(UChar32 code)
{
	Text text = {.length = 0};

	append(&text, code);
	return text;
}

/* Reads the code point at *at and moves past it; 0 at the end. */
static inline UChar32
next(const Text *text, int32_t *at)
{
	UChar32 code = 0;

	if (*at < text->length)
		U16_NEXT_UNSAFE(text->units, *at, code);
	return code;
}

/* The text's one code point, or 0 if it has more or none. */
static inline UChar32
only_code(Text text)
{
	int32_t at = 0;
	UChar32 code = next(&text, &at);

	return at == text.length ? code : 0;
}

static inline bool
equal(Text a, Text b)
{
	return a.length == b.length && u_memcmp(a.units, b.units, a.length) == 0;
}

static inline bool
is_alphanumeric_ascii(Text text)
{
	for (int i = 0; i < text.length; i++)
	{
		if (text.units[i] >= 0x80 || !u_isalnum(text.units[i]))
			return false;
	}
	return text.length > 0;
}

static inline void
open_icu(void)
{
	nfc = unorm2_getNFCInstance(&status);
	nfd = unorm2_getNFDInstance(&status);
	nfkc = unorm2_getNFKCInstance(&status);
	nfkd = unorm2_getNFKDInstance(&status);
	nfkc_fold = unorm2_getNFKCCasefoldInstance(&status);
	spoof = uspoof_open(&status);
}

static inline Text
normalize(const UNormalizer2 *form, Text text)
{
	Text result = {.length = 0};

	result.length = unorm2_normalize(form, text.units, text.length,
									 result.units, MAX_UNITS, &status);
	return result;
}

static inline Text
confuse(Text text)
{
	Text result = {.length = 0};

	result.length = uspoof_getSkeleton(spoof, 0, text.units, text.length,
									   result.units, MAX_UNITS, &status);
	return result;
}

static inline Text
fold(Text text)
{
	Text result = {.length = 0};

	result.length = u_strFoldCase(result.units, MAX_UNITS, text.units,
								  text.length, U_FOLD_CASE_DEFAULT, &status);
	return result;
}

static inline Text
change_case(Text text, bool lower)
{
	Text result = {.length = 0};

	result.length = (lower ? u_strToLower : u_strToUpper)(
		result.units, MAX_UNITS, text.units, text.length, "", &status);
	return result;
}

static inline UScriptCode
script_of(UChar32 code)
{
	return uscript_getScript(code, &status);
}

static inline bool
is_in(UChar32 code, uint32_t categories)
{
	return (U_GET_GC_MASK(code) & categories) != 0;
}

/* Most tables are read after NFKD, and so need no other characters. */
static inline bool
survives_nfkd(UChar32 code)
{
	return only_code(normalize(nfkd, text_of(code))) == code;
}

/*
 * Printing
 */

static inline void
print_item(const char *item)
{
	if (column + (int) strlen(item) > LINE_WIDTH)
		column = printf("\n") - 1;
	column += printf("%s", item);
}

static inline void
open_array(const char *type, const char *name)
{
	printf("\nstatic const %s %s[] = {\n", type, name);
	column = 0;
}

static inline void
close_array(void)
{
	printf("\n};\n");
}

static inline void
print_row(uint32_t first, uint32_t last, uint32_t value)
{
	char row[64];

	snprintf(row, sizeof(row), "{%u,%u,%u},", first, last, value);
	print_item(row);
}

/* Prints the values that are not 0, in runs that go up by "step". */
static inline void
print_table(const char *name, uint32_t (*value_of)(UChar32), uint32_t step)
{
	uint32_t first = 0;
	uint32_t start = 0;

	open_array("NcUnicodeRow", name);
	for (uint32_t code = 0; code <= CODE_POINTS; code++)
	{
		uint32_t value = code == CODE_POINTS || U_IS_SURROGATE(code) ?
							 0 :
							 value_of((UChar32) code);

		if (start != 0 && (value | start) < SEQUENCE &&
			value == start + step * (code - first))
			continue;
		if (start != 0)
			print_row(first, code - 1, start);
		first = code;
		start = value;
	}
	close_array();
	require(true, name);
}

/* The value that maps the code point to the text; 0 if that is no change. */
static inline uint32_t
mapping(UChar32 code, Text text)
{
	uint32_t *added = sequences + sequences_length;
	int length = 0;
	int offset = 0;

	if (equal(text, text_of(code)))
		return 0;
	if (only_code(text) != 0)
		return only_code(text);

	require(sequences_length + MAX_UNITS < MAX_SEQUENCE_UNITS, "storing");
	for (int32_t at = 0; at < text.length;)
		added[length++] = next(&text, &at);
	while (memcmp(sequences + offset, added, length * sizeof(uint32_t)) != 0)
		offset++;
	if (offset + length > sequences_length)
		sequences_length += length;
	return SEQUENCE | length << 16 | offset;
}

static inline void
print_sequences(void)
{
	open_array("NcCode", "sequences");
	for (int i = 0; i < sequences_length; i++)
	{
		char item[16];

		snprintf(item, sizeof(item), "%u,", sequences[i]);
		print_item(item);
	}
	close_array();
}

/* Prints a string for each ASCII character. */
static inline void
print_ascii_table(const char *name, Text (*text_for)(Text))
{
	open_array("NcAsciiForm", name);
	for (UChar32 code = 0; code < 0x80; code++)
	{
		Text text = text_for(text_of(code));
		char item[64];
		int length = snprintf(item, sizeof(item), "{{");

		require(text.length <= 3, name);
		for (int i = 0; i < 3; i++)
		{
			require(i >= text.length || text.units[i] < 0x80, name);
			length += snprintf(item + length, sizeof(item) - length, "%d%s",
							   i < text.length ? text.units[i] : 0,
							   i < 2 ? "," : "},");
		}
		snprintf(item + length, sizeof(item) - length, "%d},", text.length);
		print_item(item);
	}
	close_array();
}

static inline void
print_head(const char *name)
{
	printf(
		"/*\n"
		" * %s.h\n"
		" *\t\tGenerated by scripts/unicode/generate.sh.  Do not edit.\n"
		" *\n"
		" * From Unicode %s, by way of ICU %s.  The data is copyright Unicode, Inc.,\n"
		" * and is used under the terms in scripts/unicode/LICENSE.\n"
		" */\n"
		"/* clang-format off */\n",
		name, U_UNICODE_VERSION, U_ICU_VERSION);
}

#endif
