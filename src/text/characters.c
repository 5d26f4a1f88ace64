/*
 * characters.c
 *		Names as characters: code points, white space and NFC.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "text/characters.h"
#include "text/encoding.h"

/* Beyond Unicode, so that no range of an alphabet takes it in. */
#define NO_CODE_POINT (NC_LAST_CODE_POINT + 1)

/* Finds the code point of a character in the database's encoding. */
static pg_wchar
code_point(NcName character)
{
	NcCodes decoded;
	pg_wchar code;

	if (GetDatabaseEncoding() == PG_UTF8)
		return utf8_to_unicode((const unsigned char *) character.bytes);

	decoded = nc_decode(character);
	code = Min(decoded.codes[0], NO_CODE_POINT);
	nc_codes_free(&decoded);
	return code;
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

/* Returns false if the database's encoding has no such character. */
bool
nc_character_of(pg_wchar code, NcCharacter *character)
{
	StringInfoData text;
	bool exists;

	if (code > NC_LAST_CODE_POINT || is_utf16_surrogate_first(code) ||
		is_utf16_surrogate_second(code))
		return false;
	initStringInfo(&text);
	exists = nc_append_code(&text, code);
	*character = (NcCharacter){{pnstrdup(text.data, text.len), text.len}, code};
	pfree(text.data);
	return exists;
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

/* NFC.  PostgreSQL has normal forms for UTF8 alone. */
NcName
nc_compose(NcName name)
{
	if (GetDatabaseEncoding() != PG_UTF8 || name.length > NC_MAX_NFC_BYTES)
		return name;
	return nc_name_of_text(DatumGetTextPP(DirectFunctionCall2(
		unicode_normalize_func,
		PointerGetDatum(cstring_to_text_with_len(name.bytes, name.length)),
		CStringGetTextDatum("NFC"))));
}

/* Control characters, odd spaces, fillers, and marks that reorder text. */
bool
nc_is_invisible(pg_wchar code)
{
	const pg_wchar blank_braille = 0x2800;

	return code < ' ' || between(code, 0x7F, 0x9F) || code == blank_braille ||
		   (code != ' ' && nc_is_white_space(code)) ||
		   nc_code_has(code, NC_DEFAULT_IGNORABLE);
}

/* For a person.  A look-alike needs its number to be told from the real one. */
char *
nc_describe_character(NcCharacter character)
{
	char *text = pnstrdup(character.text.bytes, character.text.length);

	if (character.code == ' ')
		return pstrdup("spaces");
	if (nc_is_invisible(character.code))
		return psprintf("U+%04X", character.code);
	if (character.code < HIGHBIT)
		return psprintf("\"%s\"", text);
	if (GetDatabaseEncoding() == PG_SQL_ASCII)
		return pstrdup("characters outside ASCII");
	if (character.code == NO_CODE_POINT)
		return psprintf("the byte 0x%02X", (unsigned char) text[0]);
	return psprintf("\"%s\" (U+%04X)", text, character.code);
}

/* Describes each character of a string. */
List *
nc_describe_characters(const char *characters)
{
	NcName rest = nc_name_of_string(characters);
	NcCharacter character;
	List *described = NIL;

	while (nc_next_character(&rest, &character))
		described = lappend(described, nc_describe_character(character));
	return described;
}

/* Joins strings as "a, b or c". */
char *
nc_join_choices(const List *choices)
{
	int count = list_length(choices);
	StringInfoData joined;

	initStringInfo(&joined);
	for (int i = 0; i < count; i++)
	{
		if (i > 0)
			appendStringInfoString(&joined, i < count - 1 ? ", " : " or ");
		appendStringInfoString(&joined, list_nth(choices, i));
	}
	return joined.data;
}
