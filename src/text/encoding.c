/*
 * encoding.c
 *		Between the database's encoding and code points.
 */
#include "postgres.h"

#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"

#include "text/encoding.h"

#define CONVERTED_BYTES (MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1)

/* With the character's bytes, the code of one that has no code point. */
#define UNMAPPED 0x80000000U

/* Converts one character, and returns false if that cannot be done. */
static bool
convert(NcName character, int from, int to,
		unsigned char result[CONVERTED_BYTES])
{
	Oid conversion = FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to);

	return OidIsValid(conversion) &&
		   pg_do_encoding_conversion_buf(
			   conversion, from, to, (unsigned char *) character.bytes,
			   character.length, result, CONVERTED_BYTES,
			   true) == character.length;
}

static void
append_unmapped(NcCodes *string, NcName character)
{
	pg_wchar code = 0;

	for (int i = 0; i < character.length; i++)
		code = code << 8 | (unsigned char) character.bytes[i];
	code |= UNMAPPED;
	nc_codes_append(string, &code, 1);
}

/* In EUC_JIS_2004, one character can be two code points. */
static void
append_converted(NcCodes *string, NcName character)
{
	unsigned char utf8[CONVERTED_BYTES];

	if (!convert(character, GetDatabaseEncoding(), PG_UTF8, utf8))
	{
		append_unmapped(string, character);
		return;
	}
	for (unsigned char *at = utf8; *at != '\0'; at += pg_utf_mblen(at))
	{
		pg_wchar code = utf8_to_unicode(at);

		nc_codes_append(string, &code, 1);
	}
}

bool
nc_is_ascii(NcName name)
{
	unsigned char seen = 0;

	for (int i = 0; i < name.length; i++)
		seen |= name.bytes[i];
	return !IS_HIGHBIT_SET(seen);
}

NcCodes
nc_decode(NcName name)
{
	int encoding = GetDatabaseEncoding();
	NcCodes string = {0};

	while (name.length > 0)
	{
		int length = pg_encoding_mblen(encoding, name.bytes);
		NcName character = {name.bytes, Min(length, name.length)};

		CHECK_FOR_INTERRUPTS();
		if (length > name.length)
			append_unmapped(&string, character);
		else if (encoding == PG_UTF8 || !IS_HIGHBIT_SET(name.bytes[0]))
		{
			pg_wchar code = utf8_to_unicode((const unsigned char *) name.bytes);

			nc_codes_append(&string, &code, 1);
		}
		else
			append_converted(&string, character);
		name.bytes += character.length;
		name.length -= character.length;
	}
	return string;
}

/* Returns false, and appends nothing, if the encoding has no such character. */
bool
nc_append_code(StringInfo string, pg_wchar code)
{
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN];
	unsigned char converted[CONVERTED_BYTES];
	NcName character = {(char *) utf8};

	if (code > NC_LAST_CODE_POINT)
	{
		/* A character of four bytes has the top bit set of its own. */
		for (int shift = 24; shift >= 0; shift -= 8)
		{
			uint8 byte = code >> shift;

			if (byte != 0 && (shift < 24 || byte != UNMAPPED >> 24))
				appendStringInfoChar(string, (char) byte);
		}
		return true;
	}

	character.length = pg_utf_mblen(unicode_to_utf8(code, utf8));
	if (code >= HIGHBIT && GetDatabaseEncoding() != PG_UTF8)
	{
		if (!convert(character, PG_UTF8, GetDatabaseEncoding(), converted))
			return false;
		character = nc_name_of_string((char *) converted);
	}
	appendBinaryStringInfo(string, character.bytes, character.length);
	return true;
}

/*
 * Appends to a key that is only compared, and has no capitals of its own.
 * Other encodings than UTF8 lack most code points, so there all beyond ASCII
 * are spelled in capitals: U, hexadecimal digits from A to P, and Z.
 */
void
nc_append_key_code(StringInfo key, pg_wchar code)
{
	if (code < HIGHBIT)
		appendStringInfoCharMacro(key, (char) code);
	else if (GetDatabaseEncoding() == PG_UTF8)
		nc_append_code(key, code);
	else
	{
		appendStringInfoChar(key, 'U');
		for (; code != 0; code >>= 4)
			appendStringInfoChar(key, (char) ('A' + (code & 0xF)));
		appendStringInfoChar(key, 'Z');
	}
}

/* Leaves out what the encoding has no character for. */
NcName
nc_encode(NcCodes string)
{
	StringInfoData result;

	initStringInfo(&result);
	for (int i = 0; i < string.length; i++)
	{
		CHECK_FOR_INTERRUPTS();
		nc_append_code(&result, string.codes[i]);
	}
	return (NcName){result.data, result.len};
}
