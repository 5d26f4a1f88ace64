/*
 * request.c
 *		What one node asks of another, and how it is encoded.
 *
 * Nodes call each other through one SQL function, which takes a namespace and a
 * request, and returns a reply.  A request is a version, a kind, and arguments
 * that are integers or strings in the database's encoding.  Any role can call
 * the function, so nothing that is read here is trusted.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"

#include "citus/citus.h"

/* Nodes are upgraded one by one.  Raise this when any message changes. */
#define VERSION 2

/* In place of a string's length. */
#define NO_STRING (-1)

/*
 * Finds the function that takes requests.  The 1.1 catalog has it under the
 * name that it had when it served only mirrors.
 */
Oid
nc_node_function(void)
{
	Oid function = nc_own_function("namecheck_node_call");

	return OidIsValid(function) ? function :
								  nc_own_function("namecheck_shard_mirror");
}

const char *
nc_qualified_function(Oid function)
{
	return quote_qualified_identifier(
		get_namespace_name(get_func_namespace(function)),
		get_func_name(function));
}

/* Returns the SQL of a call, for the ways of sending that bind no parameter. */
char *
nc_spell_call(const NameData *ns, const StringInfoData *request)
{
	char *hex = palloc(2 * (Size) request->len + 1);

	hex[hex_encode(request->data, request->len, hex)] = '\0';
	return psprintf("%s(%s::pg_catalog.text, E'\\\\x%s'::pg_catalog.bytea)",
					nc_qualified_function(nc_node_function()),
					quote_literal_cstr(NameStr(*ns)), hex);
}

void
nc_refuse_message(void)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("a message between nodes is in an unknown format"),
					errhint("Install the same namecheck on every node.")));
}

/*
 * A broadcast gets a nonce.  Without one, a role could search in advance for a
 * request that it may make whose ticket also fits one that it may not.
 */
StringInfo
nc_request_begin(NcRequestKind kind)
{
	StringInfo request = makeStringInfo();
	int64 nonce;

	pq_sendbyte(request, VERSION);
	pq_sendbyte(request, kind);
	if (kind < NC_FIRST_BROADCAST)
		return request;

	if (!pg_strong_random(&nonce, sizeof(nonce)))
		elog(ERROR, "could not generate a random nonce");
	nc_put_int(request, nonce);
	return request;
}

/* Reads what nc_request_begin() wrote. */
NcRequestKind
nc_request_kind(StringInfo request)
{
	const uint8 *header = (const uint8 *) nc_get_bytes(request, 2);

	nc_require_well_formed(header[0] == VERSION &&
						   header[1] < NC_REQUEST_KINDS);
	if (header[1] >= NC_FIRST_BROADCAST)
		nc_get_int(request);
	return header[1];
}

Datum
nc_message_to_bytea(const StringInfoData *message)
{
	return PointerGetDatum(
		cstring_to_text_with_len(message->data, message->len));
}

/* The result points into the value, and is only for reading. */
StringInfo
nc_message_of_bytea(Datum value)
{
	bytea *bytes = DatumGetByteaPP(value);
	StringInfo message = palloc(sizeof(StringInfoData));

	*message =
		(StringInfoData){VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes)};
	return message;
}

void
nc_put_bytes(StringInfo message, const void *bytes, int length)
{
	appendBinaryStringInfo(message, bytes, length);
}

void
nc_put_int(StringInfo message, int64 value)
{
	pq_sendint64(message, value);
}

/* The name's bytes may be NULL, and are then read as NULL. */
void
nc_put_name(StringInfo message, NcName name)
{
	nc_put_int(message, name.bytes != NULL ? name.length : NO_STRING);
	if (name.bytes != NULL)
		nc_put_bytes(message, name.bytes, name.length);
}

void
nc_put_string(StringInfo message, const char *string)
{
	nc_put_name(message,
				string != NULL ? nc_name_of_string(string) : (NcName){NULL});
}

/* It goes as text, since the binary form of jsonb cannot be validated. */
void
nc_put_json(StringInfo message, Jsonb *json)
{
	nc_put_string(message, json != NULL ? JsonbToCString(NULL, &json->root,
														 (int) VARSIZE(json)) :
										  NULL);
}

/* The result is not aligned. */
const char *
nc_get_bytes(StringInfo message, int64 length)
{
	nc_require_well_formed(length >= 0 &&
						   length <= message->len - message->cursor);
	return pq_getmsgbytes(message, (int) length);
}

int64
nc_get_int(StringInfo message)
{
	uint64 value;

	memcpy(&value, nc_get_bytes(message, sizeof(value)), sizeof(value));
	return (int64) pg_ntoh64(value);
}

/* Returns a copy, which is terminated. */
NcName
nc_get_name(StringInfo message)
{
	int64 length = nc_get_int(message);
	const char *bytes;

	if (length == NO_STRING)
		return (NcName){NULL};
	bytes = nc_get_bytes(message, length);
	nc_require_well_formed(pg_verifymbstr(bytes, (int) length, true));
	return (NcName){pnstrdup(bytes, length), (int) length};
}

Jsonb *
nc_get_json(StringInfo message)
{
	const char *json = nc_get_string(message);

	return json != NULL ? DatumGetJsonbP(DirectFunctionCall1(
							  jsonb_in, CStringGetDatum(json))) :
						  NULL;
}
