/*
 * characters.h
 *		Names as characters: code points, white space and NFC.
 *
 * Characters are compared by Unicode code point in every database encoding, so
 * that a range in an alphabet means the same as it does to a browser.
 */
#ifndef NC_CHARACTERS_H
#define NC_CHARACTERS_H

#include "mb/pg_wchar.h"
#include "nodes/pg_list.h"

#include "text/name.h"

/* Putting combining marks in order is quadratic, so NFC has a limit. */
#define NC_MAX_NFC_BYTES 4096

typedef struct NcCharacter
{
	NcName text;
	pg_wchar code;
} NcCharacter;

extern bool nc_has_code_point(NcCharacter character);
extern NcCharacter nc_decode_character(NcName name);
extern bool nc_character_of(pg_wchar code, NcCharacter *character);
extern bool nc_is_white_space(pg_wchar code);
extern NcName nc_trim(NcName name);
extern NcName nc_compose(NcName name);
extern bool nc_is_invisible(pg_wchar code);
extern char *nc_describe_character(NcCharacter character);
extern List *nc_describe_characters(const char *characters);
extern char *nc_join_choices(const List *choices);

/* Takes the first character off "rest"; false if there is none. */
static inline bool
nc_next_character(NcName *rest, NcCharacter *character)
{
	if (rest->length == 0)
		return false;

	if (IS_HIGHBIT_SET(rest->bytes[0]))
		*character = nc_decode_character(*rest);
	else
		*character = (NcCharacter){{rest->bytes, 1}, rest->bytes[0]};
	rest->bytes += character->text.length;
	rest->length -= character->text.length;
	return true;
}

static inline int
nc_count_characters(NcName name)
{
	return pg_mbstrlen_with_len(name.bytes, name.length);
}

#endif
