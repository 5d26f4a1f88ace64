/*
 * list_file.c
 *		Reading the lines of a file that lists names or words.
 */
#include "core/lists.h"

#define UTF8_BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define DOS_END_OF_FILE 0x1A
#define REPLACEMENT_CHARACTER 0xFFFD

static bool
is_line_end(NcCode code)
{
	return (code >= '\n' && code <= '\r') || code == 0x85 || code == 0x2028 ||
		   code == 0x2029;
}

/*
 * True for the invisible characters that editors and web pages add to text.
 * Joiners are not included, since they are part of a word's spelling.
 */
static bool
is_stray_mark(NcCode code)
{
	return code == DOS_END_OF_FILE || code == 0xAD || code == 0x61C ||
		   code == 0x200B || code == 0x200E || code == 0x200F ||
		   (code >= 0x202A && code <= 0x202E) || code == 0x2060 ||
		   (code >= 0x2066 && code <= 0x2069) || code == 0xFEFF;
}

static bool
starts_with(NcName text, const char *prefix)
{
	return text.length >= (int) strlen(prefix) &&
		   memcmp(text.bytes, prefix, strlen(prefix)) == 0;
}

/* Takes the first line and its ending off "rest".  False if "rest" is empty. */
bool
nc_next_line(NcName *rest, NcName *line)
{
	NcCharacter character = {0};

	*line = (NcName){rest->bytes, 0};
	if (rest->length == 0)
		return false;

	nc_host_check_interrupts();
	while (nc_next_character(rest, &character) && !is_line_end(character.code))
		line->length += character.text.length;
	if (character.code == '\r' && starts_with(*rest, "\n"))
		nc_next_character(rest, &character);
	return true;
}

/*
 * Returns a line without its comment, surrounding white space and stray marks.
 * A "#" starts a comment only at the start of the line or after white space, so
 * "c#" is an entry.
 */
NcName
nc_line_entry(NcName line)
{
	char *kept = nc_alloc(line.length + 1, 1);
	int length = 0;
	bool after_space = true;
	NcCharacter character;

	/* Compare bytes: in SQL_ASCII the byte order mark is three characters. */
	if (starts_with(line, UTF8_BYTE_ORDER_MARK))
		line = nc_name_after(line, 3);

	while (nc_next_character(&line, &character) &&
		   !(character.code == '#' && after_space))
	{
		if (is_stray_mark(character.code))
			continue;
		after_space = nc_is_white_space(character.code);
		memcpy(kept + length, character.text.bytes, character.text.length);
		length += character.text.length;
	}
	return nc_trim((NcName){kept, length});
}

/*
 * True for a word in brackets, such as "[deleted]", which is not a JSON array.
 */
static bool
is_bracketed_word(NcName entry)
{
	return entry.length > 2 && entry.bytes[0] == '[' &&
		   memchr(entry.bytes, ']', entry.length) != NULL &&
		   memchr(entry.bytes, '"', entry.length) == NULL &&
		   memchr(entry.bytes, ',', entry.length) == NULL;
}

/* Guesses the format of the file that a non-empty entry came from. */
NcLineForm
nc_line_form(NcName entry)
{
	NcLineForm form = NC_PLAIN_LINE;
	NcCharacter character;

	if ((starts_with(entry, "[") && !is_bracketed_word(entry)) ||
		starts_with(entry, "{"))
		return NC_JSON_LINE;
	if (starts_with(entry, "- ") || starts_with(entry, "* "))
		return NC_BULLET_LINE;
	if (starts_with(entry, "\"") ||
		(starts_with(entry, "'") && entry.bytes[entry.length - 1] == '\''))
		return NC_CSV_LINE;

	while (nc_next_character(&entry, &character))
	{
		NcCode code = character.code;

		/* The last three are Arabic's comma and semicolon, and a wide comma. */
		if (code == ',' || code == ';' || code == '\t' || code == '|' ||
			code == 0x60C || code == 0x61B || code == 0xFF0C)
			form = NC_DELIMITED_LINE;
		else if (code < ' ' || code == REPLACEMENT_CHARACTER)
			return NC_GARBLED_LINE;
	}
	return form;
}
