/*
 * validate.c
 *		Refusing bytes that are no bloom value, with the reason.
 */
#include "postgres.h"

#include "type/type.h"

typedef struct ErrorText
{
	int sqlstate; /* zero for that of the input's form */
	const char *detail;
	const char *hint;
} ErrorText;

#define HINT_ORIGIN                                                            \
	"Make a value with bloom_empty(), bloom_agg() or namecheck_export()."
#define HINT_NEWER "A newer release of namecheck may have written it."
#define HINT_DAMAGED "The value was damaged. Copy it again from its source."

static const ErrorText error_texts[] = {
	[NC_FORMAT_NOT_HEX] = {0, "The text is not hexadecimal.", HINT_ORIGIN},
	[NC_FORMAT_BAD_MAGIC] =
		{0, "The value does not start with the bytes \"NCBF\".", HINT_ORIGIN},
	[NC_FORMAT_UNKNOWN_VERSION] = {ERRCODE_FEATURE_NOT_SUPPORTED,
								   "The format version is unknown.",
								   HINT_NEWER},
	[NC_FORMAT_UNKNOWN_HASH] = {ERRCODE_FEATURE_NOT_SUPPORTED,
								"The hash function is unknown.", HINT_NEWER},
	[NC_FORMAT_BAD_SHAPE] =
		{0, "The block size, block count or number of hashes is out of range.",
		 HINT_DAMAGED},
	[NC_FORMAT_BAD_CAPACITY] = {0, "The capacity is out of range.",
								HINT_DAMAGED},
	[NC_FORMAT_BAD_RATE] = {0, "The false-positive rate is out of range.",
							HINT_DAMAGED},
	[NC_FORMAT_TOO_LARGE] = {ERRCODE_PROGRAM_LIMIT_EXCEEDED,
							 "The filter is larger than " CppAsString2(
								 NC_MAX_STORED_BYTES) " bytes.",
							 "Split the values among several filters."},
	[NC_FORMAT_TRUNCATED] = {0, "The value is truncated.", HINT_DAMAGED},
	[NC_FORMAT_PADDED] = {0, "The value has extra bytes at its end.",
						  HINT_DAMAGED}};

/* Raises an error for any status but OK; a soft one if escontext asks. */
bool
nc_bloom_accept_status(NcFormatStatus status, int sqlstate,
					   struct Node *escontext)
{
	const ErrorText *error = &error_texts[status];

	if (status != NC_FORMAT_OK)
		ereturn(escontext, false,
				errcode(error->sqlstate ? error->sqlstate : sqlstate),
				errmsg("invalid value for type bloom"),
				errdetail("%s", error->detail), errhint("%s", error->hint));
	return true;
}

/* Values at rest are checked too: a newer release may have written them. */
NcHeader
nc_bloom_read_header(const uint8 *stored, size_t length)
{
	NcHeader header;

	nc_bloom_accept_status(nc_format_read(stored, length, &header),
						   ERRCODE_DATA_CORRUPTED, NULL);
	return header;
}
