/*
 * io.c
 *		Text, binary and bytea input, through one validator; and text output.
 *
 * Input is validated from its header and its length, before the value is
 * allocated.  Binary output and the cast to bytea are byteasend().
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "type/type.h"

static NcBloom *
from_binary(const char *bytes, size_t length)
{
	NcHeader header;
	NcBloom *bloom;

	nc_bloom_accept_status(
		nc_format_read((const uint8 *) bytes, length, &header),
		ERRCODE_INVALID_BINARY_REPRESENTATION, NULL);
	bloom = nc_bloom_create(header.shape, header.capacity, header.rate);
	memcpy(bloom->stored, bytes, length);
	return bloom;
}

PG_FUNCTION_INFO_V1(nc_bloom_in);
Datum
nc_bloom_in(PG_FUNCTION_ARGS)
{
	const char *input = PG_GETARG_CSTRING(0);
	uint8 start[NC_HEADER_BYTES];
	size_t length;
	NcFormatStatus status =
		nc_format_unhex(input, start, sizeof(start), &length);
	NcHeader header = {0};
	NcBloom *bloom;

	if (status == NC_FORMAT_OK)
		status = nc_format_read(start, length, &header);
	if (!nc_bloom_accept_status(status, ERRCODE_INVALID_TEXT_REPRESENTATION,
								fcinfo->context))
		PG_RETURN_NULL();

	bloom = nc_bloom_create(header.shape, header.capacity, header.rate);
	nc_format_unhex(input, bloom->stored, length, &length);
	PG_RETURN_POINTER(bloom);
}

/* As bytea's hex format, whatever bytea_output says. */
PG_FUNCTION_INFO_V1(nc_bloom_out);
Datum
nc_bloom_out(PG_FUNCTION_ARGS)
{
	const NcBloom *bloom = NC_GETARG_BLOOM(0);
	size_t length = VARSIZE(bloom) - VARHDRSZ;
	char *output = palloc(2 * length + sizeof("\\x"));
	char *end = stpcpy(output, "\\x");

	end += hex_encode((const char *) bloom->stored, length, end);
	*end = '\0';
	PG_RETURN_CSTRING(output);
}

PG_FUNCTION_INFO_V1(nc_bloom_recv);
Datum
nc_bloom_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int length = message->len - message->cursor;

	PG_RETURN_POINTER(from_binary(pq_getmsgbytes(message, length), length));
}

PG_FUNCTION_INFO_V1(nc_bloom_from_bytea);
Datum
nc_bloom_from_bytea(PG_FUNCTION_ARGS)
{
	bytea *bytes = PG_GETARG_BYTEA_PP(0);

	PG_RETURN_POINTER(
		from_binary(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)));
}
