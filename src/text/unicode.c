/*
 * unicode.c
 *		Strings of code points, and Unicode's data about them.
 *
 * Everything here takes linear time, and can be cancelled.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "text/unicode.h"

typedef struct NcUnicodeComposition
{
	pg_wchar first;
	pg_wchar second;
	pg_wchar composed;
} NcUnicodeComposition;

#include "text/tables_unicode.h"

#define IS_SEQUENCE(value) (((value) >> 31) != 0)
#define CACHED_ROWS 2048
#define COMBINING_CLASSES 256

/* A Hangul syllable is a lead, a vowel and perhaps a tail, by arithmetic. */
#define FIRST_SYLLABLE 0xAC00
#define FIRST_LEAD 0x1100
#define FIRST_VOWEL 0x1161
#define NO_TAIL 0x11A7
#define LEADS 19
#define VOWELS 21
#define TAILS 28
#define SYLLABLES (LEADS * VOWELS * TAILS)

/* The result of a recent search. */
typedef struct CachedRow
{
	const NcUnicodeRow *rows; /* the table's */
	const NcUnicodeRow *row;  /* NULL if there is none */
	pg_wchar code;
} CachedRow;

static const NcUnicodeRow *
search_rows(const NcUnicodeTable *table, pg_wchar code)
{
	const NcUnicodeRow *row = table->rows;

	for (int count = table->nrows; count > 1; count -= count / 2)
		row += row[count / 2].first <= code ? count / 2 : 0;
	return code <= row->last ? row : NULL;
}

/* A database's names use few letters, so most searches are repeats. */
static inline const NcUnicodeRow *
find_row(const NcUnicodeTable *table, pg_wchar code)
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

/* Looks a code point up in a table of values; 0 if it is not there. */
uint32
nc_table_value(const NcUnicodeTable *table, pg_wchar code)
{
	const NcUnicodeRow *row = find_row(table, code);

	return row != NULL ? row->value : 0;
}

/* Looks a code point up in a mapping.  One that is not there stays as it is. */
int
nc_table_map(const NcUnicodeTable *table, pg_wchar code, pg_wchar *result)
{
	const NcUnicodeRow *row = find_row(table, code);
	int length;

	if (row == NULL || !IS_SEQUENCE(row->value))
	{
		result[0] = row == NULL ? code : row->value + (code - row->first);
		return 1;
	}
	length = (uint8) (row->value >> 16);
	memcpy(result, table->sequences + (uint16) row->value,
		   length * sizeof(pg_wchar));
	return length;
}

bool
nc_code_has(pg_wchar code, int any_of_properties)
{
	return (nc_table_value(NC_UNICODE_TABLE(property_rows), code) &
			any_of_properties) != 0;
}

int
nc_code_combining_class(pg_wchar code)
{
	return (int) nc_table_value(NC_UNICODE_TABLE(combining_class_rows), code);
}

/* What a decimal digit of any script is worth, or -1.  They come in tens. */
int
nc_code_digit_value(pg_wchar code)
{
	const NcUnicodeRow *row = find_row(NC_UNICODE_TABLE(property_rows), code);

	return row != NULL && (row->value & NC_CATEGORY_DIGIT) != 0 ?
			   (int) (code - row->first) % 10 :
			   -1;
}

/* The zero of the next script that has digits, or 0 if there is none. */
pg_wchar
nc_code_next_zero(pg_wchar after)
{
	for (int i = 0; i < (int) lengthof(property_rows); i++)
	{
		if (property_rows[i].first > after &&
			(property_rows[i].value & NC_CATEGORY_DIGIT) != 0)
			return property_rows[i].first;
	}
	return 0;
}

/*
 * The small letter whose capital this is, or else the code point.  The Kelvin
 * sign lowers to "k", but is not its capital.
 */
pg_wchar
nc_code_lower_twin(pg_wchar code)
{
	pg_wchar twin[NC_MAX_MAPPED_CODES];

	return nc_code_lower(code, twin) == 1 &&
				   nc_code_upper_twin(twin[0]) == code ?
			   twin[0] :
			   code;
}

/* The capital that lowers to this code point again, or else the code point. */
pg_wchar
nc_code_upper_twin(pg_wchar code)
{
	pg_wchar twin[NC_MAX_MAPPED_CODES];

	nc_table_map(NC_UNICODE_TABLE(upper_twin_rows), code, twin);
	return twin[0];
}

/* The full canonical decomposition. */
int
nc_code_nfd(pg_wchar code, pg_wchar *result)
{
	pg_wchar syllable = code - FIRST_SYLLABLE;

	if (syllable >= SYLLABLES)
		return nc_table_map(NC_UNICODE_TABLE(canonical_rows), code, result);
	result[0] = FIRST_LEAD + syllable / (VOWELS * TAILS);
	result[1] = FIRST_VOWEL + syllable / TAILS % VOWELS;
	result[2] = NO_TAIL + syllable % TAILS;
	return result[2] == NO_TAIL ? 2 : 3;
}

/* The full compatibility decomposition. */
int
nc_code_nfkd(pg_wchar code, pg_wchar *result)
{
	int length = nc_table_map(NC_UNICODE_TABLE(compatible_rows), code, result);

	return result[0] != code ? length : nc_code_nfd(code, result);
}

/* Full case folding. */
int
nc_code_fold(pg_wchar code, pg_wchar *result)
{
	return nc_table_map(NC_UNICODE_TABLE(folded_rows), code, result);
}

/* Full lowering, of a code point that stands alone. */
int
nc_code_lower(pg_wchar code, pg_wchar *result)
{
	return nc_table_map(NC_UNICODE_TABLE(lowered_rows), code, result);
}

void
nc_codes_append(NcCodes *string, const pg_wchar *codes, int count)
{
	if (string->codes == NULL || string->length + count > string->capacity)
	{
		Size size;

		/* palloc's limit is reached long before this overflows. */
		string->capacity = Max(32, 2 * (string->length + count));
		size = string->capacity * sizeof(pg_wchar);
		string->codes = string->codes != NULL ? repalloc(string->codes, size) :
												palloc(size);
	}
	for (int i = 0; i < count; i++)
		string->codes[string->length++] = codes[i];
}

void
nc_codes_free(NcCodes *string)
{
	if (string->codes != NULL)
		pfree(string->codes);
	*string = (NcCodes){0};
}

/* Replaces each code point by what it maps to. */
void
nc_codes_map(NcCodes *string, NcCodeMapping mapping)
{
	NcCodes result = {0};

	for (int i = 0; i < string->length; i++)
	{
		pg_wchar mapped[NC_MAX_MAPPED_CODES];

		CHECK_FOR_INTERRUPTS();
		nc_codes_append(&result, mapped, mapping(string->codes[i], mapped));
	}
	nc_codes_free(string);
	*string = result;
}

/* Sorts marks by combining class.  Counting is stable, and never quadratic. */
static void
sort_marks(pg_wchar *marks, int count)
{
	int starts[COMBINING_CLASSES + 1] = {0};
	pg_wchar *sorted = palloc(count * sizeof(pg_wchar));

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		starts[nc_code_combining_class(marks[i]) + 1]++;
	}
	for (int i = 1; i < COMBINING_CLASSES; i++)
		starts[i] += starts[i - 1];
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		sorted[starts[nc_code_combining_class(marks[i])]++] = marks[i];
	}
	memcpy(marks, sorted, count * sizeof(pg_wchar));
	pfree(sorted);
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

		CHECK_FOR_INTERRUPTS();
		if (class == 0)
		{
			if (!in_order)
				sort_marks(string->codes + start, i - start);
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

/* The one code point that stands for the two, or 0. */
static pg_wchar
compose_pair(pg_wchar first, pg_wchar second)
{
	NcUnicodeComposition pair = {first, second};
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
	found = bsearch(&pair, compositions, lengthof(compositions), sizeof(pair),
					compare_compositions);
	return found != NULL ? found->composed : 0;
}

/* Normalization Form C, as in UAX 15. */
void
nc_codes_to_nfc(NcCodes *string)
{
	int starter = -1;  /* where the last code point of class 0 is */
	int previous = -1; /* the class of the last mark after it, if any */
	int length = 0;

	nc_codes_map(string, nc_code_nfd);
	nc_codes_order_marks(string);
	for (int i = 0; i < string->length; i++)
	{
		pg_wchar code = string->codes[i];
		int class = nc_code_combining_class(code);
		pg_wchar composed = starter >= 0 && previous < class ?
								compose_pair(string->codes[starter], code) :
								0;

		CHECK_FOR_INTERRUPTS();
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
