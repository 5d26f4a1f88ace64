/*
 * unicode.h
 *		Unicode's properties, normal forms and case, and the skeleton.
 *
 * The data is Unicode 15.0's, from our own generated tables.  We cannot use the
 * server's tables or its locale, because they differ between installations, and
 * skeletons must be the same everywhere.
 */
#ifndef NC_CORE_UNICODE_H
#define NC_CORE_UNICODE_H

#include "core/text.h"

/* The longest result of mapping one code point, which is U+FDFA's NFKD. */
#define NC_MAX_MAPPED_CODES 18

/*
 * A longer name is not converted to NFC, since nobody would type such a name.
 */
#define NC_MAX_NFC_BYTES 4096

/*
 * A row of a generated table, which gives a value to a range of code points.
 *
 * In a table that maps code points, "value" is what "first" maps to, "first" +
 * 1 maps to "value" + 1, and so on.  If the top bit of "value" is set, the
 * result is a sequence instead: bits 16 to 23 are its length, and bits 0 to 15
 * its offset in the table's "sequences".
 */
typedef struct NcUnicodeRow
{
	NcCode first;
	NcCode last;
	uint32_t value;
} NcUnicodeRow;

typedef struct NcUnicodeTable
{
	const NcUnicodeRow *rows; /* sorted by code point */
	int nrows;
	const NcCode *sequences;
} NcUnicodeTable;

/* Wraps an array of rows from a generated/ header in an NcUnicodeTable. */
#define NC_UNICODE_TABLE(rows)                                                 \
	(&(NcUnicodeTable){rows, NC_LENGTHOF(rows), sequences})

/*
 * The skeleton or look-alike key of one ASCII character.  The struct has four
 * bytes, so that one instruction copies it.
 */
typedef struct NcAsciiForm
{
	char bytes[3];
	uint8_t length;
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

/* Stores the code points that "code" maps to, and returns their number. */
typedef int (*NcCodeMapping)(NcCode code, NcCode result[NC_MAX_MAPPED_CODES]);

/* A predicate on code points.  "argument" is passed through from the caller. */
typedef bool (*NcCodeTest)(NcCode code, const void *argument);

/* unicode.c */
extern uint32_t nc_table_value(const NcUnicodeTable *table, NcCode code);
extern int nc_table_map(const NcUnicodeTable *table, NcCode code,
						NcCode *result);

extern bool nc_code_has(NcCode code, int any_of_properties);
extern bool nc_is_invisible(NcCode code);
extern int nc_code_combining_class(NcCode code);
extern NcCode nc_code_lower_twin(NcCode code);
extern NcCode nc_code_upper_twin(NcCode code);
extern int nc_code_nfd(NcCode code, NcCode *result);
extern int nc_code_nfkd(NcCode code, NcCode *result);
extern int nc_code_fold(NcCode code, NcCode *result);
extern int nc_code_lower(NcCode code, NcCode *result);
extern NcCode nc_compose_pair(NcCode first, NcCode second);

extern void nc_codes_map(NcCodes *string, NcCodeMapping mapping);
extern void nc_codes_order_marks(NcCodes *string);
extern void nc_codes_to_nfc(NcCodes *string);

extern NcName nc_to_nfc(NcName name);
extern NcName nc_case_fold(NcName name);
extern NcName nc_lower_except(NcName name, NcCodeTest keep,
							  const void *argument);

/* skeleton.c */
extern NcName nc_skeleton(NcName name, NcName ignore);
extern bool nc_codes_look_alike(NcCode a, NcCode b);
extern NcCode nc_code_prototype(NcCode code);

#endif
