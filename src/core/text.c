/*
 * text.c
 *		Strings, characters and growing arrays.
 */
#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>

/*
 * nc_grow() doubles the size it is asked for, and the result must fit an int.
 */
#define MAX_ARRAY_BYTES 0x3FFFFFFF

static _Noreturn void
raise_too_large(void)
{
	nc_host_raise(NC_LIMIT_EXCEEDED, "the text is too long to process",
				  "Use a shorter name or list.");
}

/* Allocates a zeroed array. */
void *
nc_alloc(size_t count, size_t size)
{
	if (__builtin_mul_overflow(count, size, &size))
		raise_too_large();
	return memset(nc_host_realloc(NULL, size), 0, size);
}

/* Frees memory that the core allocated.  Accepts NULL. */
void
nc_free(const void *memory)
{
	if (memory != NULL)
		nc_host_free((void *) memory);
}

/* Enlarges an array to at least "needed" items, and returns its new address. */
void *
nc_grow(void *items, int *capacity, size_t needed, size_t size)
{
	if ((uint64_t) needed * size > MAX_ARRAY_BYTES)
		raise_too_large();
	needed = NC_MAX(32, 2 * needed);
	items = nc_host_realloc(items, needed * size);
	*capacity = (int) needed;
	return items;
}

/* Sorts "items".  "spare" must have room for half of them. */
static void
merge_sort(char *items, char *spare, int count, size_t size,
		   int (*compare)(const void *, const void *))
{
	int half = count / 2;
	char *left = spare;
	char *right = items + half * size;

	if (count < 2)
		return;
	merge_sort(items, spare, half, size, compare);
	merge_sort(right, spare, count - half, size, compare);

	memcpy(spare, items, half * size);
	for (int i = 0; left < spare + half * size; i++)
	{
		char **from = right < items + count * size && compare(right, left) < 0 ?
						  &right :
						  &left;

		nc_allow_cancel(i);
		memcpy(items + i * size, *from, size);
		*from += size;
	}
}

/*
 * Sorts an array.  Unlike qsort(), this can be cancelled.  It is also stable,
 * so every host puts equal items in the same order.
 */
void
nc_sort(void *items, int count, size_t size,
		int (*compare)(const void *, const void *))
{
	char *spare = nc_alloc(count / 2, size);

	merge_sort(items, spare, count, size, compare);
	nc_free(spare);
}

void
nc_vector_append(NcVector *vector, const void *item)
{
	if (vector->length == vector->capacity)
		vector->items = nc_grow(vector->items, &vector->capacity,
								vector->length + 1, sizeof(void *));
	vector->items[vector->length++] = (void *) item;
}

void
nc_buffer_append(NcBuffer *buffer, NcName text)
{
	if (buffer->bytes == NULL ||
		text.length > buffer->capacity - buffer->length)
		buffer->bytes = nc_grow(buffer->bytes, &buffer->capacity,
								(size_t) buffer->length + text.length, 1);
	memcpy(buffer->bytes + buffer->length, text.bytes, text.length);
	buffer->length += text.length;
}

/* Adds a zero byte after a buffer's contents, and returns the contents. */
NcName
nc_buffer_finish(NcBuffer *buffer)
{
	nc_buffer_append_byte(buffer, '\0');
	return (NcName){buffer->bytes, --buffer->length};
}

/* Copies a name to a new C string. */
char *
nc_string_of(NcName name)
{
	char *string = nc_host_realloc(NULL, (size_t) name.length + 1);

	string[name.length] = '\0';
	return memcpy(string, name.bytes, name.length);
}

/* Formats a new C string. */
char *
nc_sprintf(const char *format, ...)
{
	char start[256];
	va_list arguments;
	char *string;
	int length;

	va_start(arguments, format);
	length = vsnprintf(start, sizeof(start), format, arguments);
	va_end(arguments);
	if (length < 0)
		raise_too_large();
	if (length < (int) sizeof(start))
		return nc_string_of((NcName){start, length});

	string = nc_alloc((size_t) length + 1, 1);
	va_start(arguments, format);
	vsnprintf(string, (size_t) length + 1, format, arguments);
	va_end(arguments);
	return string;
}

bool
nc_is_ascii(NcName name)
{
	unsigned char seen = 0;

	for (int i = 0; i < name.length; i++)
		seen |= name.bytes[i];
	return seen < NC_ASCII_CODES;
}

/*
 * Decodes the first character of a name in an encoding other than UTF-8.
 * Appends its code to "string", and returns its length in bytes.  In
 * EUC_JIS_2004, one character can yield two code points.
 */
static int
read_converted(const NcEncoding *encoding, NcName name, NcCodes *string)
{
	int length = encoding->length(name.bytes);
	char utf8[NC_CONVERTED_BYTES];
	NcCode code = 0;

	if (length <= name.length &&
		encoding->convert(name.bytes, length, true, utf8))
	{
		for (NcName rest = nc_name_of_string(utf8); rest.length > 0;)
			nc_codes_add(string, nc_take_code(&rest, true));
		return length;
	}

	length = NC_MIN(length, name.length);
	for (int i = 0; i < length; i++)
		code = code << 8 | (unsigned char) name.bytes[i];
	code |= NC_UNMAPPED;
	nc_codes_add(string, code);
	return length;
}

/*
 * Decodes the first character of a name whose first byte is not ASCII.  Unlike
 * nc_decode(), this gives all unmapped characters the same code.
 */
NcCharacter
nc_decode_character(NcName name)
{
	const NcEncoding *encoding = nc_host_encoding();
	NcCharacter character;

	if (encoding == NULL)
		character = nc_read_utf8(name);
	else
	{
		NcCodes string = {0};

		name.length = read_converted(encoding, name, &string);
		character = (NcCharacter){name, string.length ? string.codes[0] : 0};
		nc_free(string.codes);
	}
	character.code = NC_MIN(character.code, NC_LAST_CODE_POINT + 1);
	return character;
}

/*
 * Encodes one code point.  Returns false, and leaves *character alone, if the
 * host's encoding lacks it.
 */
bool
nc_character_of(NcCode code, NcCharacter *character)
{
	NcBuffer text = {0};

	if (!nc_is_scalar_value(code) || !nc_append_code(&text, code))
		return false;
	*character = (NcCharacter){nc_buffer_finish(&text), code};
	return true;
}

/* True if the host's encoding has a character for a valid code point. */
bool
nc_can_encode(NcCode code)
{
	return nc_host_encoding() == NULL ||
		   nc_character_of(code, &(NcCharacter){0});
}

/* Returns the length in bytes of a name's first character. */
static inline int
first_length(const NcEncoding *encoding, NcName name)
{
	if (encoding == NULL)
		return nc_read_utf8(name).text.length;
	return NC_MIN(encoding->length(name.bytes), name.length);
}

int
nc_count_characters(NcName name)
{
	const NcEncoding *encoding = nc_host_encoding();
	int count = 0;

	for (; name.length > 0; count++)
		name = nc_name_after(name, first_length(encoding, name));
	return count;
}

/* Returns the longest prefix of whole characters that fits in "max_bytes". */
NcName
nc_clip(NcName name, int max_bytes)
{
	const NcEncoding *encoding = nc_host_encoding();
	int length = 0;

	while (length < name.length)
	{
		int next = length + first_length(encoding, nc_name_after(name, length));

		if (next > max_bytes)
			break;
		length = next;
	}
	return (NcName){name.bytes, length};
}

/* Converts a name to code points.  nc_encode() is the inverse. */
NcCodes
nc_decode(NcName name)
{
	const NcEncoding *encoding = nc_host_encoding();
	NcCodes string = {0};

	for (int i = 0; name.length > 0; i++)
	{
		nc_allow_cancel(i);
		if (encoding != NULL && (unsigned char) name.bytes[0] >= NC_ASCII_CODES)
			name = nc_name_after(name, read_converted(encoding, name, &string));
		else
			nc_codes_add(&string, nc_take_code(&name, true));
	}
	return string;
}

/* Converts code points to a name, leaving out any that the encoding lacks. */
NcName
nc_encode(NcCodes string)
{
	NcBuffer result = {0};

	for (int i = 0; i < string.length; i++)
	{
		nc_allow_cancel(i);
		nc_append_code(&result, string.codes[i]);
	}
	return nc_buffer_finish(&result);
}

/*
 * Encodes one code.  Returns false, and appends nothing, if the host's encoding
 * lacks the character.
 */
bool
nc_append_code(NcBuffer *buffer, NcCode code)
{
	const NcEncoding *encoding;
	char converted[NC_CONVERTED_BYTES];
	char utf8[4];
	NcName character = {utf8, 0};

	if (code < NC_ASCII_CODES)
	{
		nc_buffer_append_byte(buffer, (char) code);
		return true;
	}
	if (code > NC_LAST_CODE_POINT)
	{
		/*
		 * Restore an unmapped character's bytes.  The top byte is only the
		 * NC_UNMAPPED flag, unless the character has four bytes.
		 */
		for (int shift = 24; shift >= 0; shift -= 8)
		{
			uint8_t byte = code >> shift;

			if (byte != 0 && (shift < 24 || byte != NC_UNMAPPED >> 24))
				nc_buffer_append_byte(buffer, (char) byte);
		}
		return true;
	}

	character.length = nc_write_utf8(code, utf8);
	encoding = nc_host_encoding();
	if (encoding != NULL)
	{
		if (!encoding->convert(utf8, character.length, false, converted))
			return false;
		character = nc_name_of_string(converted);
	}
	for (int i = 0; i < character.length; i++)
		nc_buffer_append_byte(buffer, character.bytes[i]);
	return true;
}

/*
 * Appends a code point to a skeleton or a look-alike key.  Encodings other than
 * UTF-8 lack most code points, so in those encodings every non-ASCII code point
 * is escaped as "U", hexadecimal digits from A to P, and "Z".  The escape is
 * unambiguous because skeletons and keys contain no capitals.
 */
void
nc_append_key_code(NcBuffer *key, NcCode code)
{
	if (code < NC_ASCII_CODES || nc_host_encoding() == NULL)
	{
		nc_append_code(key, code);
		return;
	}
	nc_buffer_append_byte(key, 'U');
	for (; code != 0; code >>= 4)
		nc_buffer_append_byte(key, (char) ('A' + (code & 0xF)));
	nc_buffer_append_byte(key, 'Z');
}

/* True for exactly the characters that JavaScript's trim() removes. */
bool
nc_is_white_space(NcCode code)
{
	return nc_code_between(code, '\t', '\r') || code == ' ' || code == 0xA0 ||
		   code == 0x1680 || nc_code_between(code, 0x2000, 0x200A) ||
		   nc_code_between(code, 0x2028, 0x2029) || code == 0x202F ||
		   code == 0x205F || code == 0x3000 || code == 0xFEFF;
}

/* Returns the part of a name between its leading and trailing white space. */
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
