/*
 * unicode.c
 *		Unicode's properties, normal forms and case, independent of the locale.
 *
 * Every loop here can be cancelled, and none takes quadratic time.
 */
#include "core/unicode.h"

#include <stdlib.h>

typedef struct NcUnicodeComposition
{
	NcCode first;
	NcCode second;
	NcCode composed;
} NcUnicodeComposition;

#include "core/generated/unicode.h"

#define IS_SEQUENCE(value) (((value) >> 31) != 0)
#define CACHED_ROWS 2048
#define CAPITAL_SIGMA 0x3A3
#define FINAL_SIGMA 0x3C2
#define BLANK_BRAILLE 0x2800

/*
 * A Hangul syllable consists of a leading consonant, a vowel and an optional
 * trailing consonant.  Its code point is computed from theirs, with no table.
 */
#define FIRST_SYLLABLE 0xAC00
#define FIRST_LEAD 0x1100
#define FIRST_VOWEL 0x1161
#define NO_TAIL 0x11A7
#define LEADS 19
#define VOWELS 21
#define TAILS 28
#define SYLLABLES (LEADS * VOWELS * TAILS)

/* The result of a recent search of a table. */
typedef struct CachedRow
{
	const NcUnicodeRow *rows; /* identifies the table */
	const NcUnicodeRow *row;  /* NULL if the table lacks "code" */
	NcCode code;
} CachedRow;

static const NcUnicodeRow *
search_rows(const NcUnicodeTable *table, NcCode code)
{
	const NcUnicodeRow *row = nc_search_by_code(table->rows, table->nrows,
												sizeof(NcUnicodeRow), code);

	return code <= row->last ? row : NULL;
}

/*
 * Returns the row that contains a code point, or NULL.  A site's names use few
 * distinct letters, so a small cache avoids most binary searches.
 */
static inline const NcUnicodeRow *
find_row(const NcUnicodeTable *table, NcCode code)
{
	static CachedRow cache[CACHED_ROWS];
	CachedRow *entry =
		&cache[(code + (uintptr_t) table->rows / sizeof(NcUnicodeRow)) %
			   CACHED_ROWS];

	if (code < table->rows[0].first)
		return NULL;
	if (entry->code != code || entry->rows != table->rows)
		*entry = (CachedRow){table->rows, search_rows(table, code), code};
	return entry->row;
}

/* Returns a code point's value in a table, or 0 if the table lacks it. */
uint32_t
nc_table_value(const NcUnicodeTable *table, NcCode code)
{
	const NcUnicodeRow *row = find_row(table, code);

	return row != NULL ? row->value : 0;
}

/*
 * Stores what a table maps a code point to, and returns the result's length.  A
 * code point that the table lacks maps to itself.
 */
int
nc_table_map(const NcUnicodeTable *table, NcCode code, NcCode *result)
{
	const NcUnicodeRow *row = find_row(table, code);
	int length;

	if (row == NULL || !IS_SEQUENCE(row->value))
	{
		result[0] = row == NULL ? code : row->value + (code - row->first);
		return 1;
	}
	length = (uint8_t) (row->value >> 16);
	memcpy(result, table->sequences + (uint16_t) row->value,
		   length * sizeof(NcCode));
	return length;
}

bool
nc_code_has(NcCode code, int any_of_properties)
{
	return (nc_table_value(NC_UNICODE_TABLE(property_rows), code) &
			any_of_properties) != 0;
}

/*
 * True for control characters, white space other than the ASCII space, fillers
 * and directional marks.
 */
bool
nc_is_invisible(NcCode code)
{
	return code < ' ' || nc_code_between(code, 0x7F, 0x9F) ||
		   code == BLANK_BRAILLE || (code != ' ' && nc_is_white_space(code)) ||
		   nc_code_has(code, NC_DEFAULT_IGNORABLE);
}

int
nc_code_combining_class(NcCode code)
{
	return (int) nc_table_value(NC_UNICODE_TABLE(combining_class_rows), code);
}

/*
 * Returns the small letter of a capital, or else the code point itself.  Two
 * letters are "twins" only if each maps to the other: the Kelvin sign lowers to
 * "k", but the capital of "k" is "K", so the Kelvin sign has no twin.
 */
NcCode
nc_code_lower_twin(NcCode code)
{
	NcCode twin[NC_MAX_MAPPED_CODES];

	return nc_code_lower(code, twin) == 1 &&
				   nc_code_upper_twin(twin[0]) == code ?
			   twin[0] :
			   code;
}

/* Returns the capital twin of a small letter, or else the code point itself. */
NcCode
nc_code_upper_twin(NcCode code)
{
	NcCode twin[NC_MAX_MAPPED_CODES];

	nc_table_map(NC_UNICODE_TABLE(upper_twin_rows), code, twin);
	return twin[0];
}

/* An NcCodeMapping for the full canonical decomposition. */
int
nc_code_nfd(NcCode code, NcCode *result)
{
	NcCode syllable = code - FIRST_SYLLABLE;

	if (syllable >= SYLLABLES)
		return nc_table_map(NC_UNICODE_TABLE(canonical_rows), code, result);
	result[0] = FIRST_LEAD + syllable / (VOWELS * TAILS);
	result[1] = FIRST_VOWEL + syllable / TAILS % VOWELS;
	result[2] = NO_TAIL + syllable % TAILS;
	return result[2] == NO_TAIL ? 2 : 3;
}

/* An NcCodeMapping for the full compatibility decomposition. */
int
nc_code_nfkd(NcCode code, NcCode *result)
{
	int length = nc_table_map(NC_UNICODE_TABLE(compatible_rows), code, result);

	return result[0] != code ? length : nc_code_nfd(code, result);
}

/* An NcCodeMapping for full case folding. */
int
nc_code_fold(NcCode code, NcCode *result)
{
	return nc_table_map(NC_UNICODE_TABLE(folded_rows), code, result);
}

/* An NcCodeMapping for full lower-casing, without the rules on context. */
int
nc_code_lower(NcCode code, NcCode *result)
{
	return nc_table_map(NC_UNICODE_TABLE(lowered_rows), code, result);
}

/* Applies a mapping to each code point of a string, and frees the old array. */
void
nc_codes_map(NcCodes *string, NcCodeMapping mapping)
{
	NcCodes result = {0};

	for (int i = 0; i < string->length; i++)
	{
		NcCode mapped[NC_MAX_MAPPED_CODES];

		nc_allow_cancel(i);
		nc_codes_append(&result, mapped, mapping(string->codes[i], mapped));
	}
	nc_free(string->codes);
	*string = result;
}

static int
compare_combining_classes(const void *a, const void *b)
{
	return nc_code_combining_class(*(const NcCode *) a) -
		   nc_code_combining_class(*(const NcCode *) b);
}

/* Puts each run of combining marks in canonical order. */
void
nc_codes_order_marks(NcCodes *string)
{
	bool in_order = true;
	int previous = 0;
	int start = 0;

	for (int i = 0; i <= string->length; i++)
	{
		int class =
			i < string->length ? nc_code_combining_class(string->codes[i]) : 0;

		nc_allow_cancel(i);
		if (class == 0)
		{
			if (!in_order)
				nc_sort(string->codes + start, i - start, sizeof(NcCode),
						compare_combining_classes);
			in_order = true;
			start = i + 1;
		}
		else if (class < previous)
			in_order = false;
		previous = class;
	}
}

static int
compare_compositions(const void *a, const void *b)
{
	const NcUnicodeComposition *x = a;
	const NcUnicodeComposition *y = b;

	if (x->first != y->first)
		return x->first < y->first ? -1 : 1;
	return (x->second > y->second) - (x->second < y->second);
}

/* Returns the canonical composition of two code points, or 0. */
NcCode
nc_compose_pair(NcCode first, NcCode second)
{
	NcUnicodeComposition pair = {first, second, 0};
	const NcUnicodeComposition *found;

	if (first - FIRST_LEAD < LEADS && second - FIRST_VOWEL < VOWELS)
		return FIRST_SYLLABLE +
			   ((first - FIRST_LEAD) * VOWELS + second - FIRST_VOWEL) * TAILS;
	if (first - FIRST_SYLLABLE < SYLLABLES &&
		(first - FIRST_SYLLABLE) % TAILS == 0 && second > NO_TAIL &&
		second < NO_TAIL + TAILS)
		return first + second - NO_TAIL;

	if (!nc_code_has(second, NC_CATEGORY_MARK))
		return 0;
	found = bsearch(&pair, compositions, NC_LENGTHOF(compositions),
					sizeof(pair), compare_compositions);
	return found != NULL ? found->composed : 0;
}

/* Converts a string to Normalization Form C, as in UAX 15. */
void
nc_codes_to_nfc(NcCodes *string)
{
	int starter = -1;  /* position of the last code point of class 0 */
	int previous = -1; /* class of the last mark after "starter" */
	int length = 0;

	nc_codes_map(string, nc_code_nfd);
	nc_codes_order_marks(string);
	for (int i = 0; i < string->length; i++)
	{
		NcCode code = string->codes[i];
		int class = nc_code_combining_class(code);
		NcCode composed = starter >= 0 && previous < class ?
							  nc_compose_pair(string->codes[starter], code) :
							  0;

		nc_allow_cancel(i);
		if (composed != 0)
		{
			string->codes[starter] = composed;
			continue;
		}
		if (class == 0)
			starter = length;
		previous = class == 0 ? -1 : class;
		string->codes[length++] = code;
	}
	string->length = length;
}

/*
 * Returns a name in NFC.  A very long name is returned unchanged, and so is one
 * in an encoding other than UTF-8, which has no normal forms.
 */
NcName
nc_to_nfc(NcName name)
{
	NcCodes string;

	if (name.length > NC_MAX_NFC_BYTES || nc_is_ascii(name) ||
		nc_host_encoding() != NULL)
		return name;
	string = nc_decode(name);
	nc_codes_to_nfc(&string);
	name = nc_encode(string);
	nc_free(string.codes);
	return name;
}

/*
 * Appends "mapped", the result of changing the case of "code".  If the host's
 * encoding lacks mapped[0], appends "code" instead.  Any later code point that
 * it lacks is dropped, so in LATIN5 the dotted I becomes a plain "i".
 */
static void
append_mapped(NcBuffer *result, NcCode code, const NcCode *mapped, int count)
{
	if (!nc_append_code(result, mapped[0]))
	{
		nc_append_code(result, code);
		return;
	}
	for (int i = 1; i < count; i++)
		nc_append_code(result, mapped[i]);
}

/*
 * True if the nearest letter before (step -1) or after (step 1) a position is a
 * cased letter.
 */
static bool
is_next_to_cased(NcCodes string, int position, int step)
{
	for (int i = position + step; i >= 0 && i < string.length; i += step)
	{
		nc_allow_cancel(i);
		if (!nc_code_has(string.codes[i], NC_CASE_IGNORABLE))
			return nc_code_has(string.codes[i], NC_CASED);
	}
	return false;
}

/*
 * Applies full case folding, for comparing names.  The result is always newly
 * allocated, and in UTF-8 it is in NFC.
 */
NcName
nc_case_fold(NcName name)
{
	NcBuffer result = {0};
	NcCodes string;

	if (nc_is_ascii(name))
	{
		char *lowered = nc_string_of(name);

		nc_name_lower_ascii(name, lowered);
		return (NcName){lowered, name.length};
	}

	string = nc_decode(name);
	if (nc_host_encoding() == NULL)
	{
		/* Decomposing first makes canonically equivalent names fold alike. */
		nc_codes_map(&string, nc_code_nfd);
		nc_codes_order_marks(&string);
		nc_codes_map(&string, nc_code_fold);
		nc_codes_to_nfc(&string);
		name = nc_encode(string);
	}
	else
	{
		for (int i = 0; i < string.length; i++)
		{
			NcCode mapped[NC_MAX_MAPPED_CODES];
			int count = nc_code_fold(string.codes[i], mapped);

			nc_allow_cancel(i);
			append_mapped(&result, string.codes[i], mapped, count);
		}
		name = nc_buffer_finish(&result);
	}
	nc_free(string.codes);
	return name;
}

/*
 * Lowers a name as JavaScript's toLowerCase() does, including the rule for a
 * final sigma.  Characters for which "keep" returns true are left unchanged.
 */
NcName
nc_lower_except(NcName name, NcCodeTest keep, const void *argument)
{
	NcCodes string = nc_decode(name);
	NcBuffer result = {0};

	for (int i = 0; i < string.length; i++)
	{
		NcCode code = string.codes[i];
		NcCode mapped[NC_MAX_MAPPED_CODES] = {code};
		int count = 1;

		nc_allow_cancel(i);
		if (!keep(code, argument))
		{
			count = nc_code_lower(code, mapped);
			if (code == CAPITAL_SIGMA && is_next_to_cased(string, i, -1) &&
				!is_next_to_cased(string, i, 1))
				mapped[0] = FINAL_SIGMA;
		}
		append_mapped(&result, code, mapped, count);
	}
	nc_free(string.codes);
	return nc_buffer_finish(&result);
}
