/*
 * loose.c
 *		A name reduced to what a reader would take it for.
 *
 * The loose form is the skeleton, with digits and signs read as letters
 * ("4dm1n"), "i" as "l", and without case, accents, invisible characters,
 * spaces or punctuation.  It suits short lists of words, but would match too
 * much among all the taken names.  scripts/unicode/generate.c decides what each
 * character becomes.
 */
#include "core/lists.h"

#include "core/generated/loose.h"

typedef enum NcLooseClass
{
	LETTER,
	IGNORED,   /* dropped without a trace: accents, invisible characters */
	SEPARATOR, /* dropped, and ends a word */
	SIGN	   /* a digit or a sign that is read as a letter */
} NcLooseClass;

/* A loose form that is being built. */
typedef struct Builder
{
	NcBuffer text;
	NcBuffer edges;
	NcLooseClass previous; /* of the last code point that was not ignored */
} Builder;

static NcLooseClass
class_of(NcCode code)
{
	return nc_table_value(NC_UNICODE_TABLE(class_rows), code);
}

/*
 * The fast path, which returns false unless the name is short and ASCII.  Every
 * check runs it, so no branch in the loop depends on the characters.
 */
static bool
loosen_short_ascii(NcName name, NcLooseBuffer *buffer, NcLoose *loose)
{
	uint8_t previous = SEPARATOR;
	unsigned char seen = 0;
	int used = 0;

	if (name.length > NC_SHORT_NAME_BYTES)
		return false;
	for (int i = 0; i < name.length; i++)
	{
		unsigned char c = name.bytes[i] & 0x7F;
		uint8_t class = ascii_classes[c];

		seen |= name.bytes[i];
		memcpy(buffer->bytes + used, &ascii_forms[c], sizeof(NcAsciiForm));
		buffer->edges[used] = NC_CHARACTER_EDGE + (class != previous);
		buffer->edges[used + 1] = NC_NO_EDGE;
		used += ascii_forms[c].length;
		previous = class;
	}
	buffer->edges[used] = NC_WORD_EDGE;
	*loose = (NcLoose){{buffer->bytes, used}, buffer->edges};
	return seen < NC_ASCII_CODES;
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

		nc_allow_cancel(end);
		if (class == SEPARATOR)
			break;
		*has_ascii |= class == LETTER && string.codes[end] < NC_ASCII_CODES;
	}
	return end;
}

/*
 * Appends one code point of a decomposed character.  Its form can depend on the
 * word: a Greek capital nu is the capital of a "v" among Greek letters, but
 * reads as "N" among Latin ones.
 */
static void
add_code(Builder *builder, NcCode code, NcEdge edge, bool among_ascii)
{
	NcLooseClass class = class_of(code);
	NcCode mapped[NC_MAX_MAPPED_CODES] = {code};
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

	nc_buffer_append_byte(&builder->edges, (char) edge);
	while (builder->edges.length < builder->text.length)
		nc_buffer_append_byte(&builder->edges, NC_NO_EDGE);
}

/* Copies a loose form into one allocation, with its text terminated. */
static NcLoose
copy_loose(NcLoose loose)
{
	size_t size = loose.text.length + 1;
	char *copy = nc_alloc(2, size);

	memcpy(copy, loose.text.bytes, loose.text.length);
	memcpy(copy + size, loose.edges, size);
	return (NcLoose){{copy, loose.text.length}, (uint8_t *) copy + size};
}

/* Computes the loose form of any name, and the edges of its words. */
static NcLoose
loosen(NcName name)
{
	Builder builder = {.previous = SEPARATOR};
	NcCodes string = nc_decode(name);
	bool among_ascii = false;
	int word_end = -1;
	NcLoose loose;

	nc_codes_to_nfc(&string);
	for (int i = 0; i < string.length; i++)
	{
		NcCode parts[NC_MAX_MAPPED_CODES];
		int count = nc_code_nfkd(string.codes[i], parts);

		nc_allow_cancel(i);
		if (i > word_end)
			word_end = scan_word(string, i, &among_ascii);
		for (int j = 0; j < count; j++)
			add_code(&builder, parts[j],
					 j == 0 ? NC_CHARACTER_EDGE : NC_NO_EDGE, among_ascii);
	}
	nc_buffer_append_byte(&builder.edges, NC_WORD_EDGE);
	loose = copy_loose((NcLoose){nc_buffer_finish(&builder.text),
								 (uint8_t *) builder.edges.bytes});
	nc_free(builder.text.bytes);
	nc_free(builder.edges.bytes);
	nc_free(string.codes);
	return loose;
}

/* Like nc_loose(), but a short ASCII name uses the buffer and no memory. */
NcLoose
nc_loose_in(NcName name, NcLooseBuffer *buffer)
{
	NcLoose loose;

	return loosen_short_ascii(name, buffer, &loose) ? loose : loosen(name);
}

/* Returns a name's loose form.  Freeing its text frees its edges too. */
NcLoose
nc_loose(NcName name)
{
	NcLooseBuffer buffer;
	NcLoose loose;

	return loosen_short_ascii(name, &buffer, &loose) ? copy_loose(loose) :
													   loosen(name);
}

/* True for an accent, an invisible character, a space or punctuation. */
bool
nc_loose_drops(NcCode code)
{
	return class_of(code) == IGNORED || class_of(code) == SEPARATOR;
}

/* A word ends between two ASCII characters whose classes differ. */
int
nc_loose_ascii_class(char character)
{
	return ascii_classes[character & 0x7F];
}
