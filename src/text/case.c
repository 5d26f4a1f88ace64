/*
 * case.c
 *		Changing case by Unicode's rules, whatever the locale.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "text/case.h"
#include "text/encoding.h"

#define CAPITAL_SIGMA 0x3A3
#define FINAL_SIGMA 0x3C2

static NcName
lower_ascii(NcName name)
{
	char *lowered = palloc(name.length + 1);

	nc_name_lower_ascii(name, lowered);
	lowered[name.length] = '\0';
	return (NcName){lowered, name.length};
}

/*
 * Appends what a code point was mapped to, or the code point itself if the
 * encoding lacks that.  LATIN5 lowers its dotted I to an "i" with no more dots.
 */
static void
append_mapped(StringInfo result, pg_wchar code, const pg_wchar *mapped,
			  int count)
{
	if (!nc_append_code(result, mapped[0]))
	{
		nc_append_code(result, code);
		return;
	}
	for (int i = 1; i < count; i++)
		nc_append_code(result, mapped[i]);
}

/* Is the nearest letter in that direction one that has a case? */
static bool
is_next_to_cased(NcCodes string, int position, int step)
{
	for (int i = position + step; i >= 0 && i < string.length; i += step)
	{
		CHECK_FOR_INTERRUPTS();
		if (!nc_code_has(string.codes[i], NC_CASE_IGNORABLE))
			return nc_code_has(string.codes[i], NC_CASED);
	}
	return false;
}

/* Folds each character by itself, in an encoding with no normal forms. */
static NcName
fold_characters(NcName name)
{
	NcCodes string = nc_decode(name);
	StringInfoData result;

	initStringInfo(&result);
	for (int i = 0; i < string.length; i++)
	{
		pg_wchar mapped[NC_MAX_MAPPED_CODES];
		int count = nc_code_fold(string.codes[i], mapped);

		CHECK_FOR_INTERRUPTS();
		append_mapped(&result, string.codes[i], mapped, count);
	}
	nc_codes_free(&string);
	return (NcName){result.data, result.len};
}

NcName
nc_case_fold(NcName name)
{
	NcCodes string;

	if (nc_is_ascii(name))
		return lower_ascii(name);
	if (GetDatabaseEncoding() != PG_UTF8)
		return fold_characters(name);

	/* Decomposing first makes canonically equivalent names fold alike. */
	string = nc_decode(name);
	nc_codes_map(&string, nc_code_nfd);
	nc_codes_order_marks(&string);
	nc_codes_map(&string, nc_code_fold);
	nc_codes_to_nfc(&string);
	name = nc_encode(string);
	nc_codes_free(&string);
	return name;
}

NcName
nc_lower_except(NcName name, NcCodeTest keep, const void *argument)
{
	NcCodes string = nc_decode(name);
	StringInfoData result;

	initStringInfo(&result);
	for (int i = 0; i < string.length; i++)
	{
		pg_wchar code = string.codes[i];
		pg_wchar mapped[NC_MAX_MAPPED_CODES] = {code};
		int count = 1;

		CHECK_FOR_INTERRUPTS();
		if (keep == NULL || !keep(code, argument))
		{
			count = nc_code_lower(code, mapped);
			if (code == CAPITAL_SIGMA && is_next_to_cased(string, i, -1) &&
				!is_next_to_cased(string, i, 1))
				mapped[0] = FINAL_SIGMA;
		}
		append_mapped(&result, code, mapped, count);
	}
	nc_codes_free(&string);
	return (NcName){result.data, result.len};
}

NcName
nc_lower(NcName name)
{
	return nc_is_ascii(name) ? lower_ascii(name) :
							   nc_lower_except(name, NULL, NULL);
}
