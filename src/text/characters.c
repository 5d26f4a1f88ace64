/*
 * characters.c
 *		Names as characters: code points, case, white space and NFC.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "text/characters.h"

#define REPLACEMENT_CHARACTER 0xFFFD

/* The first character of a name that does not start with ASCII. */
NcCharacter
nc_decode_character(NcName name)
{
	int encoding = GetDatabaseEncoding();
	NcCharacter character = {name, REPLACEMENT_CHARACTER};

	character.text.length =
		Min(pg_encoding_mblen(encoding, name.bytes), name.length);

	/* In SQL_ASCII nobody knows what the other bytes stand for. */
	if (encoding != PG_SQL_ASCII)
		character.code = utf8_to_unicode(pg_do_encoding_conversion(
			(unsigned char *) name.bytes, character.text.length, encoding,
			PG_UTF8));
	return character;
}

/* Returns false unless the result is one character. */
static bool
change_case(NcCharacter character, bool to_lower, NcCharacter *result)
{
	NcName changed;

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
	return psprintf("\"%s\" (U+%04X)", text, character.code);
}
