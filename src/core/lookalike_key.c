/*
 * lookalike_key.c
 *		username_lookalike_key(): a key that is equal for all names that may
 *		look alike.
 *
 * A name's key is the concatenation of its characters' keys, which come from a
 * table that scripts/unicode/lookalike.c generates.  Every mark that
 * normalization could reorder has an empty key, so names need not be normalized
 * first.
 *
 * Keys are stored in users' indexes, so no result may ever change.  Newer
 * Unicode data needs a new function.
 */
#include "core/lookalike.h"

/*
 * The table has two levels.  For each block of BLOCK_SIZE code points,
 * key_blocks gives the number of a block in key_places, which has one entry for
 * each code point.  An entry of 0 means that the character is its own key.  Any
 * other entry is an offset in key_pool, where a length byte is followed by the
 * key in UTF-8.
 */
#include "core/generated/lookalike_key.h"

#define BLOCK_SIZE 64

/*
 * The length of the longest key.  key_pool ends with this much padding, so that
 * we can always copy this many bytes.
 */
#define MAX_KEY_BYTES 32

/* A Hangul syllable is written as the keys of its three letters. */
#define MAX_WRITTEN_BYTES (3 * MAX_KEY_BYTES)

/* Writes the key of a code point beyond ASCII, and returns its length. */
static inline int
write_from_table(NcCode code, char *key)
{
	NcCode block = code / BLOCK_SIZE;
	int place =
		block < NC_LENGTHOF(key_blocks) ?
			key_places[key_blocks[block] * BLOCK_SIZE + code % BLOCK_SIZE] :
			0;

	if (place == 0)
		return nc_write_utf8(code, key);
	memcpy(key, &key_pool[place + 1], MAX_KEY_BYTES);
	return key_pool[place];
}

/* Writes any code point's key in UTF-8, and returns its length. */
static inline __attribute__((always_inline)) int
write_key(NcCode code, char *key)
{
	NcCode letters[NC_MAX_MAPPED_CODES];
	int length = 0;

	if (code < NC_ASCII_CODES)
	{
		memcpy(key, &ascii_keys[code], sizeof(NcAsciiForm));
		return ascii_keys[code].length;
	}
	if (!nc_code_between(code, 0xAC00, 0xD7A3))
		return write_from_table(code, key);

	for (int i = 0, count = nc_code_nfd(code, letters); i < count; i++)
		length += write_from_table(letters[i], key + length);
	return length;
}

/* Computes the key of a name of any length, in any encoding. */
static NcName
key_of_any_name(NcName name, NcKeyBuffer *buffer)
{
	NcCodes string = nc_decode(name);
	NcBuffer result = {0};

	for (int i = 0; i < string.length; i++)
	{
		NcName key = {buffer->bytes, 0};

		nc_allow_cancel(i);
		if (string.codes[i] <= NC_LAST_CODE_POINT)
			key.length = write_key(string.codes[i], buffer->bytes);
		else
			nc_append_key_code(&result, string.codes[i]);
		while (key.length > 0)
			nc_append_key_code(&result, nc_take_code(&key, true));
	}
	nc_free(string.codes);
	return nc_buffer_finish(&result);
}

/*
 * Returns a name's key.  The result points into "buffer", except that it is
 * allocated for a long or malformed name, and for a non-ASCII name in an
 * encoding other than UTF-8.
 */
NcName
nc_lookalike_key(NcName name, NcKeyBuffer *buffer)
{
	const char *full = buffer->bytes + sizeof(NcKeyBuffer) - MAX_WRITTEN_BYTES;
	char *key = buffer->bytes;

	if (name.length > (int) sizeof(NcKeyBuffer) ||
		(nc_host_encoding() != NULL && !nc_is_ascii(name)))
		return key_of_any_name(name, buffer);
	for (NcName rest = name; rest.length > 0;)
	{
		NcCode code = nc_take_code(&rest, true);

		if (code > NC_LAST_CODE_POINT || key > full)
			return key_of_any_name(name, buffer);
		key += write_key(code, key);
	}
	return (NcName){buffer->bytes, (int) (key - buffer->bytes)};
}

/* Returns false for a character that keys leave out, such as punctuation. */
bool
nc_code_has_key(NcCode code)
{
	char key[MAX_WRITTEN_BYTES];

	return code > NC_LAST_CODE_POINT || write_key(code, key) > 0;
}
