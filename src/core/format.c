/*
 * format.c
 *		Writing and validating the stored form of a "bloom" value, which
 *		docs/bloom.md specifies.
 */
#include "core/filter.h"

#include <string.h>

#define MAGIC "NCBF"
#define VERSION 1
#define HASH_XXH3_64 1

#define SPACE " \t\r\n"

/* Where each field of the header starts. */
enum
{
	AT_VERSION = 4,
	AT_HASH = 5,
	AT_BLOCK_SHIFT = 6,
	AT_PROBES = 7,
	AT_BLOCKS = 8,
	AT_CAPACITY = 12,
	AT_RATE = 20
};

static void
put_little_endian(uint8_t *bytes, int width, uint64_t value)
{
	for (int i = 0; i < width; i++)
		bytes[i] = (uint8_t) (value >> (8 * i));
}

static uint64_t
get_little_endian(const uint8_t *bytes, int width)
{
	uint64_t value = 0;

#pragma GCC unroll 8
	for (int i = 0; i < width; i++)
		value |= (uint64_t) bytes[i] << (8 * i);
	return value;
}

void
nc_format_write(const NcHeader *header, uint8_t *bytes)
{
	uint64_t rate;

	memcpy(&rate, &header->rate, sizeof(rate));
	memcpy(bytes, MAGIC, AT_VERSION);
	bytes[AT_VERSION] = VERSION;
	bytes[AT_HASH] = HASH_XXH3_64;
	bytes[AT_BLOCK_SHIFT] = (uint8_t) header->shape.block_shift;
	bytes[AT_PROBES] = (uint8_t) header->shape.probes;
	put_little_endian(bytes + AT_BLOCKS, 4, header->shape.blocks);
	put_little_endian(bytes + AT_CAPACITY, 8, header->capacity);
	put_little_endian(bytes + AT_RATE, 8, rate);
}

NcFormatStatus
nc_format_read(const uint8_t *bytes, size_t length, NcHeader *header)
{
	NcShape shape;
	uint64_t rate;

	/*
	 * Test the magic and version first, as other versions' headers may differ.
	 */
	if (length >= AT_VERSION && memcmp(bytes, MAGIC, AT_VERSION) != 0)
		return NC_FORMAT_BAD_MAGIC;
	if (length > AT_VERSION && bytes[AT_VERSION] != VERSION)
		return NC_FORMAT_UNKNOWN_VERSION;
	if (length < NC_HEADER_BYTES)
		return NC_FORMAT_TRUNCATED;
	if (bytes[AT_HASH] != HASH_XXH3_64)
		return NC_FORMAT_UNKNOWN_HASH;

	shape.blocks = get_little_endian(bytes + AT_BLOCKS, 4);
	shape.block_shift = bytes[AT_BLOCK_SHIFT];
	shape.probes = bytes[AT_PROBES];
	header->shape = shape;
	header->capacity = get_little_endian(bytes + AT_CAPACITY, 8);
	rate = get_little_endian(bytes + AT_RATE, 8);
	memcpy(&header->rate, &rate, sizeof(rate));

	if (shape.blocks == 0 || shape.block_shift < NC_MIN_BLOCK_SHIFT ||
		shape.block_shift > NC_MAX_BLOCK_SHIFT || shape.probes == 0 ||
		shape.probes > NC_MAX_PROBES)
		return NC_FORMAT_BAD_SHAPE;
	if (header->capacity == 0 || header->capacity > NC_MAX_CAPACITY)
		return NC_FORMAT_BAD_CAPACITY;
	if (!nc_rate_is_valid(header->rate))
		return NC_FORMAT_BAD_RATE;
	if (nc_shape_bytes(shape) > NC_MAX_STORED_BYTES)
		return NC_FORMAT_TOO_LARGE;
	if (length - NC_HEADER_BYTES < nc_shape_bytes(shape))
		return NC_FORMAT_TRUNCATED;
	if (length - NC_HEADER_BYTES > nc_shape_bytes(shape))
		return NC_FORMAT_PADDED;
	return NC_FORMAT_OK;
}

NcFormatStatus
nc_format_unhex(const char *text, uint8_t *bytes, size_t room, size_t *length)
{
	/*
	 * Each digit's value plus one.  We use a table because a filter's digits
	 * are random, so branches on them would be mispredicted.
	 */
	static const uint8_t digits[256] = {
		['0'] = 1,	['1'] = 2,	['2'] = 3,	['3'] = 4,	['4'] = 5,	['5'] = 6,
		['6'] = 7,	['7'] = 8,	['8'] = 9,	['9'] = 10, ['a'] = 11, ['b'] = 12,
		['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16, ['A'] = 11, ['B'] = 12,
		['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16};
	size_t count = 0;
	size_t backslashes;
	uint8_t byte = 0;

	/* A file that COPY wrote has the backslash doubled. */
	text += strspn(text, SPACE);
	backslashes = strspn(text, "\\");
	if (backslashes > 0 && text[backslashes] == 'x')
		text += backslashes + 1;

	for (; *text != '\0'; text++)
	{
		uint8_t digit = digits[(uint8_t) *text];

		if (digit != 0)
		{
			byte = (uint8_t) (byte << 4 | (digit - 1));
			if (count / 2 < room)
				bytes[count / 2] = byte;
			count++;
		}
		else if (strchr(SPACE, *text) == NULL)
			return NC_FORMAT_NOT_HEX;
	}
	*length = count / 2;
	return count % 2 == 0 ? NC_FORMAT_OK : NC_FORMAT_TRUNCATED;
}
