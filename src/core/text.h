/*
 * text.h
 *		Strings, characters and growing arrays.
 *
 * Text has two forms: NcName holds bytes, and NcCodes holds code points.  Bytes
 * are in UTF-8 unless the host has another encoding, and never include a zero.
 * Characters are compared by code point in every encoding, so that a range in
 * an alphabet means the same to the database as to a browser.
 */
#ifndef NC_CORE_TEXT_H
#define NC_CORE_TEXT_H

#include <string.h>

#include "core/host.h"

#define NC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define NC_LENGTHOF(array) ((int) (sizeof(array) / sizeof((array)[0])))

/* Expands a macro, and makes a string literal of its value. */
#define NC_SPELL(macro) NC_SPELL_AS_IT_IS(macro)
#define NC_SPELL_AS_IT_IS(tokens) #tokens

/*
 * A name with more bytes is not examined: a check reports it as too long, or as
 * maybe taken.
 */
#define NC_MAX_NAME_BYTES (1024 * 1024)

/* ASCII names up to this size are processed on the stack. */
#define NC_SHORT_NAME_BYTES 128

#define NC_ASCII_CODES 0x80

/*
 * Some characters have no code point, such as 0x81 in WIN1252, or a byte that
 * is not valid UTF-8.  Such an "unmapped" character gets a code above
 * NC_LAST_CODE_POINT, so that no table contains it.
 */
#define NC_LAST_CODE_POINT 0x10FFFF

/*
 * nc_decode() packs an unmapped character's bytes into one code, and sets this
 * bit.
 */
#define NC_UNMAPPED 0x80000000U

typedef uint32_t NcCode;

/* A run of bytes: a name, or any other text. */
typedef struct NcName
{
	const char *bytes; /* not terminated */
	int length;		   /* in bytes */
} NcName;

/* One character of a name: its bytes, and its code point. */
typedef struct NcCharacter
{
	NcName text;
	NcCode code;
} NcCharacter;

/* Growing arrays of bytes, code points and pointers.  All zeros means empty. */
typedef struct NcBuffer
{
	char *bytes;
	int length;
	int capacity;
} NcBuffer;

typedef struct NcCodes
{
	NcCode *codes;
	int length;
	int capacity;
} NcCodes;

typedef struct NcVector
{
	void **items;
	int length;
	int capacity;
} NcVector;

extern void *nc_alloc(size_t count, size_t size);
extern void nc_free(const void *memory);
extern void *nc_grow(void *items, int *capacity, size_t needed, size_t size);
extern void nc_sort(void *items, int count, size_t size,
					int (*compare)(const void *, const void *));
extern void nc_vector_append(NcVector *vector, const void *item);
extern void nc_buffer_append(NcBuffer *buffer, NcName text);
extern NcName nc_buffer_finish(NcBuffer *buffer);
extern char *nc_string_of(NcName name);
extern char *nc_sprintf(const char *format, ...)
	__attribute__((format(__printf__, 1, 2)));

extern bool nc_is_ascii(NcName name);
extern NcCharacter nc_decode_character(NcName name);
extern bool nc_character_of(NcCode code, NcCharacter *character);
extern bool nc_can_encode(NcCode code);
extern int nc_count_characters(NcName name);
extern NcName nc_clip(NcName name, int max_bytes);
extern NcCodes nc_decode(NcName name);
extern NcName nc_encode(NcCodes string);
extern bool nc_append_code(NcBuffer *buffer, NcCode code);
extern void nc_append_key_code(NcBuffer *key, NcCode code);
extern bool nc_is_white_space(NcCode code);
extern NcName nc_trim(NcName name);

/* Checks for interrupts once in 1024 iterations of a cheap loop. */
static inline void
nc_allow_cancel(int iteration)
{
	if (__builtin_expect((iteration & 1023) == 1023, false))
		nc_host_check_interrupts();
}

static inline void
nc_buffer_append_byte(NcBuffer *buffer, char byte)
{
	if (buffer->length == buffer->capacity)
		buffer->bytes =
			nc_grow(buffer->bytes, &buffer->capacity, buffer->length + 1, 1);
	buffer->bytes[buffer->length++] = byte;
}

static inline void
nc_codes_append(NcCodes *string, const NcCode *codes, int count)
{
	if (string->codes == NULL || count > string->capacity - string->length)
		string->codes = nc_grow(string->codes, &string->capacity,
								string->length + count, sizeof(NcCode));
	for (int i = 0; i < count; i++)
		string->codes[string->length++] = codes[i];
}

static inline void
nc_codes_add(NcCodes *string, NcCode code)
{
	nc_codes_append(string, &code, 1);
}

/* Returns a read-only view of the code points from "start" up to "end". */
static inline NcCodes
nc_codes_slice(NcCodes string, int start, int end)
{
	return (NcCodes){start > 0 ? string.codes + start : string.codes,
					 end - start, 0};
}

/* Returns a read-only view of a zero-terminated literal, such as U"abc". */
static inline NcCodes
nc_codes_of(const NcCode *literal)
{
	NcCodes string = {(NcCode *) literal, 0, 0};

	while (literal[string.length] != 0)
		string.length++;
	return string;
}

static inline bool
nc_codes_equal(NcCodes a, NcCodes b)
{
	return a.length == b.length &&
		   (a.length == 0 ||
			memcmp(a.codes, b.codes, a.length * sizeof(NcCode)) == 0);
}

static inline bool
nc_codes_contain(NcCodes string, NcCode code)
{
	for (int i = 0; i < string.length; i++)
	{
		if (string.codes[i] == code)
			return true;
	}
	return false;
}

/*
 * Binary search in an array of items that each begin with an NcCode, and are
 * sorted by it.  Returns the last item whose code is <= "code", or the first
 * item if there is none.
 */
static inline const void *
nc_search_by_code(const void *items, int count, size_t size, NcCode code)
{
	for (; count > 1; count -= count / 2)
	{
		const void *middle = (const char *) items + count / 2 * size;
		NcCode first;

		memcpy(&first, middle, sizeof(first));
		items = first <= code ? middle : items;
	}
	return items;
}

static inline NcName
nc_name_of_string(const char *string)
{
	return (NcName){string, (int) strlen(string)};
}

/* Returns a name without its first "bytes" bytes. */
static inline NcName
nc_name_after(NcName name, int bytes)
{
	return (NcName){name.bytes + bytes, name.length - bytes};
}

/* Cuts off trailing spaces, as char(n) does. */
static inline NcName
nc_name_unpadded(NcName name)
{
	while (name.length > 0 && name.bytes[name.length - 1] == ' ')
		name.length--;
	return name;
}

static inline bool
nc_name_equal(NcName a, NcName b)
{
	return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

/*
 * Copies a name to "lowered", with A to Z in lower case.  Returns true if the
 * whole name is ASCII.
 */
static inline bool
nc_name_lower_ascii(NcName name, char *lowered)
{
	unsigned char seen = 0;

	if (name.length < 0)
		__builtin_unreachable();
	for (int i = 0; i < name.length; i++)
	{
		unsigned char c = name.bytes[i];

		seen |= c;
		lowered[i] = (char) (c + ((unsigned char) (c - 'A') < 26 ? 32 : 0));
	}
	return seen < NC_ASCII_CODES;
}

/* Takes the first character off "rest".  Returns false if "rest" is empty. */
static inline bool
nc_next_character(NcName *rest, NcCharacter *character)
{
	if (rest->length == 0)
		return false;

	if ((unsigned char) rest->bytes[0] >= NC_ASCII_CODES)
		*character = nc_decode_character(*rest);
	else
		*character = (NcCharacter){{rest->bytes, 1}, rest->bytes[0]};
	*rest = nc_name_after(*rest, character->text.length);
	return true;
}

static inline bool
nc_code_between(NcCode code, NcCode first, NcCode last)
{
	return code >= first && code <= last;
}

/* True if the code point is one of the characters of an ASCII string. */
static inline bool
nc_code_in(NcCode code, const char *ascii)
{
	return code != 0 && code < NC_ASCII_CODES && strchr(ascii, (int) code);
}

/* Returns a hexadecimal digit's value, or -1. */
static inline int
nc_hex_value(char digit)
{
	if (nc_code_between(digit, '0', '9'))
		return digit - '0';
	return nc_code_between(digit | 32, 'a', 'f') ? (digit | 32) - 'a' + 10 : -1;
}

static inline bool
nc_is_scalar_value(NcCode code)
{
	return code <= NC_LAST_CODE_POINT && !nc_code_between(code, 0xD800, 0xDFFF);
}

static inline int
nc_utf8_length(NcCode code)
{
	return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

/*
 * Decodes a UTF-8 sequence that should have "length" bytes, which is 3 or 4.
 * Callers pass a constant length, so that the loop is unrolled.
 */
static inline __attribute__((always_inline)) NcCharacter
nc_read_sequence(NcName text, int length)
{
	const unsigned char *bytes = (const unsigned char *) text.bytes;
	NcCharacter malformed = {{text.bytes, 1}, NC_UNMAPPED | bytes[0]};
	NcCode code = bytes[0] & (0xFF >> length);

	if (bytes[0] < 0xE0 || length > text.length)
		return malformed;
#pragma GCC unroll 3
	for (int i = 1; i < length; i++)
	{
		if ((bytes[i] & 0xC0) != 0x80)
			return malformed;
		code = code << 6 | (bytes[i] & 0x3F);
	}
	if (code < (length == 3 ? 0x800 : 0x10000) || !nc_is_scalar_value(code))
		return malformed;
	return (NcCharacter){{text.bytes, length}, code};
}

/*
 * Decodes the first character of non-empty UTF-8 text.  A malformed byte counts
 * as one unmapped character.
 */
static inline __attribute__((always_inline)) NcCharacter
nc_read_utf8(NcName text)
{
	unsigned char first = text.bytes[0];

	if (first < NC_ASCII_CODES)
		return (NcCharacter){{text.bytes, 1}, first};
	if (nc_code_between(first, 0xC2, 0xDF) && text.length >= 2 &&
		(text.bytes[1] & 0xC0) == 0x80)
		return (NcCharacter){{text.bytes, 2},
							 (first & 0x1F) << 6 | (text.bytes[1] & 0x3F)};
	return first < 0xF0 ? nc_read_sequence(text, 3) : nc_read_sequence(text, 4);
}

/*
 * Takes the first character off "rest", which must not be empty, and returns
 * its code.  This is nc_next_character() for hot loops, which ask the host for
 * its encoding once and pass the answer as "is_utf8".
 */
static inline __attribute__((always_inline)) NcCode
nc_take_code(NcName *rest, bool is_utf8)
{
	NcCharacter character =
		is_utf8 || (unsigned char) rest->bytes[0] < NC_ASCII_CODES ?
			nc_read_utf8(*rest) :
			nc_decode_character(*rest);

	*rest = nc_name_after(*rest, character.text.length);
	return character.code;
}

/* Encodes a non-ASCII code point in UTF-8, and returns the number of bytes. */
static inline int
nc_write_utf8(NcCode code, char bytes[4])
{
	int length = nc_utf8_length(code);

	for (int i = length - 1; i > 0; i--, code >>= 6)
		bytes[i] = (char) (0x80 | (code & 0x3F));
	bytes[0] = (char) (0xFF00 >> length | code);
	return length;
}

#endif
