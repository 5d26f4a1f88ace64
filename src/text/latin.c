/*
 * latin.c
 *		Spelling the letters of any script with a to z.
 *
 * It goes letter by letter, and knows no language.  The result is something
 * for a person to recognise, and follows no standard in full.
 */
#include "postgres.h"

#include "text/latin.h"
#include "text/tables_latin.h"

/* Marks in the table: a vowel sign or a small kana; the small "tsu". */
#define REPLACES_VOWEL '<'
#define DOUBLES_NEXT '='

#define OMICRON 0x3BF
#define UPSILON 0x3C5

static bool
is_one_of(pg_wchar code, const char *letters)
{
	return code != 0 && code < HIGHBIT && strchr(letters, (int) code) != NULL;
}

/* Looks up a letter's small form, or else its parts, less unknown marks. */
static bool
look_up(pg_wchar code, NcCodes *spelling)
{
	pg_wchar mapped[NC_MAX_MAPPED_CODES];
	int count;

	nc_code_lower(code, mapped);
	code = mapped[0];
	count = nc_table_map(NC_UNICODE_TABLE(latin_rows), code, mapped);
	if (count == 0 || mapped[0] < HIGHBIT)
	{
		nc_codes_append(spelling, mapped, count);
		return true;
	}

	count = nc_code_nfkd(code, mapped);
	if (mapped[0] == code)
		return false;
	for (int i = 0; i < count; i++)
	{
		if (!look_up(mapped[i], spelling) &&
			!nc_code_has(mapped[i], NC_CATEGORY_MARK))
			return false;
	}
	return true;
}

static pg_wchar
last_of(const NcCodes *string)
{
	return string->length > 0 ? string->codes[string->length - 1] : 0;
}

/* The letter that a spelling starts with, or 0. */
static pg_wchar
initial_of(pg_wchar code)
{
	NcCodes spelling = {0};

	return look_up(code, &spelling) && spelling.length > 0 &&
				   nc_code_has(spelling.codes[0], NC_CATEGORY_LETTER) ?
			   spelling.codes[0] :
			   0;
}

/* Greek writes "ou" with an upsilon, which by itself is a "y". */
static bool
ends_greek_ou(NcCodes string, int position)
{
	pg_wchar parts[NC_MAX_MAPPED_CODES];

	nc_code_nfd(nc_code_lower_twin(string.codes[position]), parts);
	return parts[0] == UPSILON && position > 0 &&
		   nc_code_lower_twin(string.codes[position - 1]) == OMICRON;
}

bool
nc_append_latin(NcCodes *result, NcCodes string, int position)
{
	NcCodes spelling = {0};
	bool joined = false;

	if (!look_up(ends_greek_ou(string, position) ? 'u' : string.codes[position],
				 &spelling))
		return false;

	for (int i = 0; i < spelling.length; i++)
	{
		pg_wchar code = spelling.codes[i];

		if (code == REPLACES_VOWEL)
		{
			joined = is_one_of(last_of(result), "aeiouAEIOU");
			result->length -= joined;
			continue;
		}
		if (code == DOUBLES_NEXT)
			code = position + 1 < string.length ?
					   initial_of(string.codes[position + 1]) :
					   0;

		/* "ki" and a small "ya" give "kya", but "shi" gives "sha". */
		if (code != 0 &&
			!(joined && code == 'y' && is_one_of(last_of(result), "hj")))
			nc_codes_append(result, &code, 1);
	}
	nc_codes_free(&spelling);
	return true;
}
