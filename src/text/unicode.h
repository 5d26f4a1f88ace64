/*
 * unicode.h
 *		Strings of code points, and Unicode's data about them.
 *
 * The data is Unicode 15.0's, in tables of our own.  The server's tables and
 * its locale differ between installations, and skeletons must not.
 */
#ifndef NC_UNICODE_H
#define NC_UNICODE_H

#include "mb/pg_wchar.h"

#include "text/name.h"

/* The longest result of a mapping, which is NFKD's of U+FDFA. */
#define NC_MAX_MAPPED_CODES 18

/*
 * A row of a generated table gives a value to a run of code points.  In a
 * mapping, the value is what the first becomes, and the others count up from
 * it.  With the top bit set, it is instead a length (bits 16 to 23) and an
 * offset (bits 0 to 15) in the table's sequences.
 */
typedef struct NcUnicodeRow
{
	pg_wchar first;
	pg_wchar last;
	uint32 value;
} NcUnicodeRow;

typedef struct NcUnicodeTable
{
	const NcUnicodeRow *rows; /* in order */
	int nrows;
	const pg_wchar *sequences;
} NcUnicodeTable;

/* For a file that includes one of the tables_*.h. */
#define NC_UNICODE_TABLE(rows)                                                 \
	(&(NcUnicodeTable){rows, lengthof(rows), sequences})

/* What an ASCII character becomes.  Four bytes, to be copied in one move. */
typedef struct NcAsciiForm
{
	char bytes[3];
	uint8 length;
} NcAsciiForm;

typedef enum NcProperty
{
	NC_DEFAULT_IGNORABLE = 1 << 0,
	NC_CASED = 1 << 1,
	NC_CASE_IGNORABLE = 1 << 2,
	NC_CATEGORY_LETTER = 1 << 3,
	NC_CATEGORY_MARK = 1 << 4,
	NC_CATEGORY_DIGIT = 1 << 5
} NcProperty;

/* A string of code points that grows as needed.  All zeros is an empty one. */
typedef struct NcCodes
{
	pg_wchar *codes;
	int length;
	int capacity;
} NcCodes;

/* Stores what a code point becomes, and returns the length of that. */
typedef int (*NcCodeMapping)(pg_wchar code,
							 pg_wchar result[NC_MAX_MAPPED_CODES]);

extern uint32 nc_table_value(const NcUnicodeTable *table, pg_wchar code);
extern int nc_table_map(const NcUnicodeTable *table, pg_wchar code,
						pg_wchar *result);

extern bool nc_code_has(pg_wchar code, int any_of_properties);
extern int nc_code_combining_class(pg_wchar code);
extern int nc_code_digit_value(pg_wchar code);
extern pg_wchar nc_code_next_zero(pg_wchar after);
extern pg_wchar nc_code_lower_twin(pg_wchar code);
extern pg_wchar nc_code_upper_twin(pg_wchar code);
extern int nc_code_nfd(pg_wchar code, pg_wchar *result);
extern int nc_code_nfkd(pg_wchar code, pg_wchar *result);
extern int nc_code_fold(pg_wchar code, pg_wchar *result);
extern int nc_code_lower(pg_wchar code, pg_wchar *result);

extern void nc_codes_append(NcCodes *string, const pg_wchar *codes, int count);
extern void nc_codes_free(NcCodes *string);
extern void nc_codes_map(NcCodes *string, NcCodeMapping mapping);
extern void nc_codes_order_marks(NcCodes *string);
extern void nc_codes_to_nfc(NcCodes *string);

#endif
