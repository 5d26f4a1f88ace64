/*
 * format.c
 *		libFuzzer target for the stored format and its text form.
 *
 * Every buffer is exactly as large as its content, so that ASan sees an overrun
 * of a single byte.  Whatever is accepted must be safe to use, and must be the
 * only stored form of its value.
 */
#include <stdlib.h>
#include <string.h>

#include "core/filter.h"
#include "core/hash.h"

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
require(bool condition)
{
	if (!condition)
		abort();
}

static void
use(NcHeader header, const uint8_t *stored, size_t size)
{
	size_t bytes = size - NC_HEADER_BYTES;
	NcFilter filter = {header.shape, malloc(bytes)};
	uint64_t hashes[] = {0, UINT64_MAX, nc_hash(stored, size)};
	uint8_t rewritten[NC_HEADER_BYTES];
	NcBitCount count;

	nc_format_write(&header, rewritten);
	require(memcmp(rewritten, stored, NC_HEADER_BYTES) == 0);
	require(bytes == nc_shape_bytes(header.shape));

	memcpy(filter.data, stored + NC_HEADER_BYTES, bytes);
	count = nc_filter_count_bits(&filter);
	require(count.keys >= 0 && count.rate >= 0 && count.rate <= 1);
	nc_filter_add_many(&filter, hashes, 3);
	for (int i = 0; i < 3; i++)
		require(nc_filter_contains(&filter, hashes[i]));
	free(filter.data);
}

static void
parse_binary(const uint8_t *data, size_t size)
{
	NcHeader header;

	if (nc_format_read(data, size, &header) == NC_FORMAT_OK)
		use(header, data, size);
}

/* Few inputs have the length that their header claims, so give them that. */
static void
parse_resized(const uint8_t *data, size_t size)
{
	NcHeader header;
	NcFormatStatus status = nc_format_read(data, size, &header);
	size_t claimed;
	uint8_t *resized;

	if (size < NC_HEADER_BYTES ||
		(status != NC_FORMAT_TRUNCATED && status != NC_FORMAT_PADDED))
		return;
	claimed = NC_HEADER_BYTES + nc_shape_bytes(header.shape);
	if (claimed > 65536)
		return;
	resized = calloc(1, claimed);
	memcpy(resized, data, size < claimed ? size : claimed);
	require(nc_format_read(resized, claimed, &header) == NC_FORMAT_OK);
	use(header, resized, claimed);
	free(resized);
}

/* In two passes, as the type's input function does. */
static void
parse_text(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *) data, size);
	uint8_t start[NC_HEADER_BYTES];
	size_t length, again;

	if (nc_format_unhex(text, start, sizeof(start), &length) == NC_FORMAT_OK &&
		length > 0)
	{
		uint8_t *stored = malloc(length);
		NcHeader header;

		require(nc_format_unhex(text, stored, length, &again) == NC_FORMAT_OK &&
				again == length);
		require(nc_format_read(start, length, &header) ==
				nc_format_read(stored, length, &header));
		parse_binary(stored, length);
		free(stored);
	}
	free(text);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	parse_binary(data, size);
	parse_resized(data, size);
	parse_text(data, size);
	return 0;
}
