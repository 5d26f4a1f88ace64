/*
 * core_host.c
 *		The server's implementation of core/host.h.
 *
 * The core allocates in the current memory context, raises ordinary errors, and
 * works in the database's encoding.
 */
#include "postgres.h"

#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core_host.h"

/* Allows more than 1 GB, which the matcher of a very long list can need. */
void *
nc_host_realloc(void *memory, size_t size)
{
	return memory != NULL ? repalloc_huge(memory, size) :
							MemoryContextAllocHuge(CurrentMemoryContext, size);
}

void
nc_host_free(void *memory)
{
	pfree(memory);
}

void
nc_host_raise(NcError error, const char *message, const char *hint)
{
	static const int codes[] = {
		[NC_INVALID_ARGUMENT] = ERRCODE_INVALID_PARAMETER_VALUE,
		[NC_LIMIT_EXCEEDED] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
		[NC_STRING_TOO_LONG] = ERRCODE_STRING_DATA_RIGHT_TRUNCATION};

	ereport(ERROR, (errcode(codes[error]), errmsg("%s", message),
					errhint("%s", hint)));
}

void
nc_host_check_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
}

int64_t
nc_host_now(void)
{
	return GetCurrentTimestamp();
}

static int
character_length(const char *character)
{
	return pg_encoding_mblen(GetDatabaseEncoding(), character);
}

/*
 * Converts one character to or from UTF-8, or returns false.  We use only
 * pg_catalog's conversions, so that search_path cannot matter.
 */
static bool
convert(const char *character, int length, bool to_utf8,
		char result[NC_CONVERTED_BYTES])
{
	int from = to_utf8 ? GetDatabaseEncoding() : PG_UTF8;
	int to = to_utf8 ? PG_UTF8 : GetDatabaseEncoding();
	Oid conversion = FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to);

	StaticAssertStmt(NC_CONVERTED_BYTES >
						 MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH,
					 "a converted character must fit");
	return OidIsValid(conversion) &&
		   pg_do_encoding_conversion_buf(
			   conversion, from, to, (unsigned char *) character, length,
			   (unsigned char *) result, NC_CONVERTED_BYTES, true) == length;
}

const NcEncoding *
nc_host_encoding(void)
{
	static const NcEncoding sql_ascii = {character_length, convert, true};
	static const NcEncoding other = {character_length, convert, false};
	int encoding = GetDatabaseEncoding();

	if (encoding == PG_UTF8)
		return NULL;
	return encoding == PG_SQL_ASCII ? &sql_ascii : &other;
}

bool
nc_host_shows_unicode(void)
{
	int encoding = pg_get_client_encoding();

	return encoding == PG_UTF8 || encoding == PG_SQL_ASCII;
}

/*
 * Like nc_to_nfc(), but with the server's version of Unicode and not our frozen
 * tables.  Release 1.0 normalized its reservations this way.
 */
NcName
nc_compose(NcName name)
{
	if (GetDatabaseEncoding() != PG_UTF8 || name.length > NC_MAX_NFC_BYTES)
		return name;
	return nc_name_of_text(DatumGetTextPP(DirectFunctionCall2(
		unicode_normalize_func,
		PointerGetDatum(cstring_to_text_with_len(name.bytes, name.length)),
		CStringGetTextDatum("NFC"))));
}

/* Parses JSON text, such as core/json.c writes, into a jsonb datum. */
Datum
nc_jsonb_datum(const char *json)
{
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json));
}
