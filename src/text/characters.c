/*
 * characters.c
 *		Names as characters: code points, case, white space and NFC.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "text/characters.h"

/* Beyond Unicode, so that no range of an alphabet takes it in. */
#define NO_CODE_POINT 0x110000

/*
 * Finds the code point of a character in the database's encoding.  Some have
 * none, such as 0x81 in WIN1252, and in SQL_ASCII nobody knows.
 */
static pg_wchar
code_point(NcName character)
{
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1];
	int encoding = GetDatabaseEncoding();
	Oid conversion;

	if (encoding == PG_UTF8)
		return utf8_to_unicode((const unsigned char *) character.bytes);

	conversion = FindDefaultConversion(PG_CATALOG_NAMESPACE, encoding, PG_UTF8);
	if (!OidIsValid(conversion) ||
		pg_do_encoding_conversion_buf(
			conversion, encoding, PG_UTF8, (unsigned char *) character.bytes,
			character.length, utf8, sizeof(utf8), true) != character.length)
		return NO_CODE_POINT;
	return utf8_to_unicode(utf8);
}

/* Reads the first character of a name that does not start with ASCII. */
NcCharacter
nc_decode_character(NcName name)
{
	int length = pg_encoding_mblen(GetDatabaseEncoding(), name.bytes);
	NcName text = {name.bytes, Min(length, name.length)};

	return (NcCharacter){text, length > name.length ? NO_CODE_POINT :
													  code_point(text)};
}

bool
nc_has_code_point(NcCharacter character)
{
	return character.code != NO_CODE_POINT;
}

/* Returns false unless the result is one character. */
static bool
change_case(NcCharacter character, bool to_lower, NcCharacter *result)
{
	NcName changed;

	if (character.code == NO_CODE_POINT)
		return false;

	/* No locale gets a say in ASCII: in Turkish, "I" would lose its dot. */
	if (character.code < HIGHBIT)
		changed = nc_name_of_string(
			(to_lower ? asc_tolower : asc_toupper)(character.text.bytes, 1));
	else
		changed = nc_name_of_string((to_lower ? str_tolower : str_toupper)(
			character.text.bytes, character.text.length,
			DEFAULT_COLLATION_OID));
	return nc_next_character(&changed, result) && changed.length == 0;
}

/* Twins map to each other.  The Kelvin sign lowers to "k", but is no twin. */
static bool
find_twin(NcCharacter character, bool lower, NcCharacter *twin)
{
	NcCharacter back;

	return change_case(character, lower, twin) &&
		   twin->code != character.code && change_case(*twin, !lower, &back) &&
		   back.code == character.code;
}

bool
nc_lower_twin(NcCharacter character, NcCharacter *twin)
{
	return find_twin(character, true, twin);
}

bool
nc_upper_twin(NcCharacter character, NcCharacter *twin)
{
	return find_twin(character, false, twin);
}

static bool
between(pg_wchar code, pg_wchar first, pg_wchar last)
{
	return code >= first && code <= last;
}

/* Exactly what JavaScript's trim() removes. */
bool
nc_is_white_space(pg_wchar code)
{
	return between(code, '\t', '\r') || code == ' ' || code == 0xA0 ||
		   code == 0x1680 || between(code, 0x2000, 0x200A) ||
		   between(code, 0x2028, 0x2029) || code == 0x202F || code == 0x205F ||
		   code == 0x3000 || code == 0xFEFF;
}

NcName
nc_trim(NcName name)
{
	NcName trimmed = {name.bytes, 0};
	NcCharacter character;

	while (nc_next_character(&name, &character))
	{
		if (nc_is_white_space(character.code))
			continue;
		if (trimmed.length == 0)
			trimmed.bytes = character.text.bytes;
		trimmed.length = (int) (name.bytes - trimmed.bytes);
	}
	return trimmed;
}

/* PostgreSQL has normal forms for UTF8 alone. */
static NcName
to_normal_form(NcName name, const char *form)
{
	if (GetDatabaseEncoding() != PG_UTF8 || name.length > NC_MAX_NFC_BYTES)
		return name;
	return nc_name_of_text(DatumGetTextPP(DirectFunctionCall2(
		unicode_normalize_func,
		PointerGetDatum(cstring_to_text_with_len(name.bytes, name.length)),
		CStringGetTextDatum(form))));
}

NcName
nc_compose(NcName name)
{
	return to_normal_form(name, "NFC");
}

NcName
nc_decompose(NcName name)
{
	return to_normal_form(name, "NFD");
}

/* Control characters, odd spaces, and marks that would reorder a sentence. */
static bool
is_invisible(pg_wchar code)
{
	return code < ' ' || between(code, 0x7F, 0xA0) || code == 0xAD ||
		   code == 0x61C || between(code, 0x2000, 0x200F) ||
		   between(code, 0x2028, 0x202F) || between(code, 0x205F, 0x206F) ||
		   code == 0x3000 || code == 0xFEFF;
}

/* Beyond ASCII: curly quotes, dashes, symbols and emoji. */
bool
nc_is_punctuation(pg_wchar code)
{
	return between(code, 0xA0, 0xBF) || between(code, 0x2000, 0x2BFF) ||
		   between(code, 0x1F000, 0x1FAFF) || is_invisible(code);
}

/* For a person.  A look-alike needs its number to be told from the real one. */
char *
nc_describe_character(NcCharacter character)
{
	char *text = pnstrdup(character.text.bytes, character.text.length);

	if (character.code == ' ')
		return pstrdup("spaces");
	if (is_invisible(character.code))
		return psprintf("U+%04X", character.code);
	if (character.code < HIGHBIT)
		return psprintf("\"%s\"", text);
	if (GetDatabaseEncoding() == PG_SQL_ASCII)
		return pstrdup("characters outside ASCII");
	if (character.code == NO_CODE_POINT)
		return psprintf("the byte 0x%02X", (unsigned char) text[0]);
	return psprintf("\"%s\" (U+%04X)", text, character.code);
}
