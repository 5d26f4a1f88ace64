/*
 * format_test.c
 *		The hash, the header and the text form.
 */
#include "core/filter.h"
#include "unit.h"

/* XXH3 has a different method for each of these lengths of 0, 1, 2... */
static void
test_hash(void)
{
	static const struct
	{
		size_t length;
		uint64_t hash;
	} golden[] = {{0, 0x2d06800538d394c2},	 {3, 0x5f4299fc161c9cbb},
				  {8, 0x3a1c2d7c85af88f8},	 {16, 0x8355e3a6f61770db},
				  {128, 0x85c6174c7ff4c46b}, {240, 0x375a384d957fe865},
				  {2048, 0xdd420471ff96bd00}};
	uint8_t input[2048];

	for (size_t i = 0; i < sizeof(input); i++)
		input[i] = (uint8_t) i;
	for (size_t i = 0; i < LENGTH(golden); i++)
		check(nc_hash(input, golden[i].length) == golden[i].hash,
			  "the hash of %zu bytes", golden[i].length);
}

static NcFormatStatus
status_of(NcHeader header)
{
	uint8_t bytes[NC_HEADER_BYTES];

	nc_format_write(&header, bytes);
	return nc_format_read(bytes, sizeof(bytes) + nc_shape_bytes(header.shape),
						  &header);
}

static void
test_header(void)
{
	static const char golden[] = "NCBF\x01\x01\x09\x06"
								 "\x03\x02\x01\x00"
								 "\x05\x04\x03\x02\x01\x00\x00\x00"
								 "\x7b\x14\xae\x47\xe1\x7a\x84\x3f";
	NcHeader header = {{0x010203, 9, 6}, 0x0102030405, 0.01}, parsed;
	size_t length = NC_HEADER_BYTES + nc_shape_bytes(header.shape);
	uint8_t bytes[NC_HEADER_BYTES];
	bool truncated = true;

	nc_format_write(&header, bytes);
	check(memcmp(bytes, golden, sizeof(bytes)) == 0, "the header's bytes");
	check(nc_format_read(bytes, length, &parsed) == NC_FORMAT_OK &&
			  nc_shape_equal(parsed.shape, header.shape) &&
			  parsed.capacity == header.capacity && parsed.rate == header.rate,
		  "read back");

	for (size_t shorter = 0; shorter < length; shorter++)
		truncated &=
			nc_format_read(bytes, shorter, &parsed) == NC_FORMAT_TRUNCATED;
	check(truncated, "every shorter value is truncated");
	check(nc_format_read(bytes, length + 1, &parsed) == NC_FORMAT_PADDED,
		  "a longer one is padded");

	header.shape.blocks = NC_MAX_STORED_BYTES / 64;
	check(status_of(header) == NC_FORMAT_OK, "a value at the size limit");
	header.shape.blocks++;
	check(status_of(header) == NC_FORMAT_TOO_LARGE, "one block more");
	header.shape = (NcShape){UINT32_MAX, NC_MAX_BLOCK_SHIFT, NC_MAX_PROBES};
	check(status_of(header) == NC_FORMAT_TOO_LARGE,
		  "the largest size that a header can claim");
}

static void
test_text(void)
{
	uint8_t bytes[12] = {0};
	size_t length;

	check(nc_format_unhex(" \\x0123456789 abcdef\r\nABCDEF\n", bytes,
						  sizeof(bytes), &length) == NC_FORMAT_OK &&
			  length == 11 &&
			  memcmp(bytes, "\x01\x23\x45\x67\x89\xab\xcd\xef\xab\xcd\xef",
					 12) == 0,
		  "every digit, among white space");
	check(nc_format_unhex("ffffff", bytes, 1, &length) == NC_FORMAT_OK &&
			  length == 3 && bytes[0] == 0xff && bytes[1] == 0x23,
		  "bytes beyond the room are counted and not stored");
	check(nc_format_unhex("abc", bytes, 2, &length) == NC_FORMAT_TRUNCATED,
		  "half a byte");
	check(nc_format_unhex("\\", bytes, 2, &length) == NC_FORMAT_NOT_HEX &&
			  nc_format_unhex("\xc3\xa9", bytes, 2, &length) ==
				  NC_FORMAT_NOT_HEX,
		  "other characters");
}

int
main(void)
{
	test_hash();
	test_header();
	test_text();
	return done_testing();
}
