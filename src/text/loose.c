/*
 * loose.c
 *		A name reduced to what a reader would take it for.
 *
 * scripts/unicode/generate.c decides what each character becomes.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "text/encoding.h"
#include "text/loose.h"
#include "text/tables_loose.h"

typedef enum NcLooseClass
{
	LETTER,
	IGNORED,   /* dropped without a trace: accents, invisible characters */
	SEPARATOR, /* dropped, and ends a word */
	SIGN	   /* a digit or a sign that is read as a letter */
} NcLooseClass;

/* A loose form in the making. */
typedef struct Builder
{
	StringInfoData text;
	StringInfoData edges;
	NcLooseClass previous; /* of the last code point that was not ignored */
} Builder;

static NcLooseClass
class_of(pg_wchar code)
{
	return nc_table_value(NC_UNICODE_TABLE(class_rows), code);
}

/* Has no branch that depends on the characters, since every check runs it. */
static bool
loosen_short_ascii(NcName name, NcLooseBuffer *buffer, NcLoose *loose)
{
	uint8 previous = SEPARATOR;
	unsigned char seen = 0;
	int used = 0;

	if (name.length > NC_SHORT_NAME_BYTES)
		return false;
	for (int i = 0; i < name.length; i++)
	{
		unsigned char c = name.bytes[i] & ~HIGHBIT;
		uint8 class = ascii_classes[c];

		seen |= name.bytes[i];
		memcpy(buffer->bytes + used, &ascii_forms[c], sizeof(NcAsciiForm));
		buffer->edges[used] = NC_CHARACTER_EDGE + (class != previous);
		buffer->edges[used + 1] = NC_NO_EDGE;
		used += ascii_forms[c].length;
		previous = class;
	}
	buffer->edges[used] = NC_WORD_EDGE;
	*loose = (NcLoose){{buffer->bytes, used}, buffer->edges};
	return !IS_HIGHBIT_SET(seen);
}

/* Finds where the word at "start" ends, and whether it has an ASCII letter. */
static int
scan_word(NcCodes string, int start, bool *has_ascii)
{
	int end = start;

	*has_ascii = false;
	for (; end < string.length; end++)
	{
		NcLooseClass class = class_of(string.codes[end]);

		CHECK_FOR_INTERRUPTS();
		if (class == SEPARATOR)
			break;
		*has_ascii |= class == LETTER && string.codes[end] < HIGHBIT;
	}
	return end;
}

/*
 * Adds one code point of a decomposed character.  A Greek capital nu is the
 * capital of a "v" among Greek letters, but an "N" among Latin ones.
 */
static void
add_code(Builder *builder, pg_wchar code, NcEdge edge, bool among_ascii)
{
	NcLooseClass class = class_of(code);
	pg_wchar mapped[NC_MAX_MAPPED_CODES] = {code};
	int count = 0;

	if (class == IGNORED)
		return;
	if (class != builder->previous)
		edge = NC_WORD_EDGE;
	builder->previous = class;
	if (class == SEPARATOR)
		return;

	if (among_ascii)
		count = nc_table_map(NC_UNICODE_TABLE(among_ascii_rows), code, mapped);
	if (mapped[0] == code)
		count = nc_table_map(NC_UNICODE_TABLE(loose_rows), code, mapped);
	for (int i = 0; i < count; i++)
		nc_append_key_code(&builder->text, mapped[i]);

	appendStringInfoCharMacro(&builder->edges, (char) edge);
	while (builder->edges.len < builder->text.len)
		appendStringInfoCharMacro(&builder->edges, NC_NO_EDGE);
}

/* Works out the loose form of any name, and the edges of its words. */
static NcLoose
loosen(NcName name)
{
	Builder builder = {.previous = SEPARATOR};
	NcCodes string = nc_decode(name);
	bool among_ascii = false;
	int word_end = -1;

	initStringInfo(&builder.text);
	initStringInfo(&builder.edges);
	nc_codes_to_nfc(&string);
	for (int i = 0; i < string.length; i++)
	{
		pg_wchar parts[NC_MAX_MAPPED_CODES];
		int count = nc_code_nfkd(string.codes[i], parts);

		CHECK_FOR_INTERRUPTS();
		if (i > word_end)
			word_end = scan_word(string, i, &among_ascii);
		for (int j = 0; j < count; j++)
			add_code(&builder, parts[j],
					 j == 0 ? NC_CHARACTER_EDGE : NC_NO_EDGE, among_ascii);
	}
	appendStringInfoChar(&builder.edges, NC_WORD_EDGE);
	nc_codes_free(&string);
	return (NcLoose){{builder.text.data, builder.text.len},
					 (uint8 *) builder.edges.data};
}

NcLoose
nc_loose_in(NcName name, NcLooseBuffer *buffer)
{
	NcLoose loose;

	return loosen_short_ascii(name, buffer, &loose) ? loose : loosen(name);
}

NcLoose
nc_loose(NcName name)
{
	NcLooseBuffer buffer;
	NcLoose loose;
	char *copy;
	int size;

	if (!loosen_short_ascii(name, &buffer, &loose))
		return loosen(name);

	/* Long lists are kept in this form, so take no more room than needed. */
	size = loose.text.length + 1;
	copy = palloc0(2 * size);
	memcpy(copy, loose.text.bytes, loose.text.length);
	memcpy(copy + size, loose.edges, size);
	return (NcLoose){{copy, loose.text.length}, (uint8 *) copy + size};
}

bool
nc_loose_drops(pg_wchar code)
{
	return class_of(code) == IGNORED || class_of(code) == SEPARATOR;
}

/* A word ends between two ASCII characters if this differs for them. */
int
nc_loose_ascii_class(char character)
{
	return ascii_classes[character & ~HIGHBIT];
}
