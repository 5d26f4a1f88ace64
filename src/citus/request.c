/*
 * request.c
 *		The format of requests between nodes, and the function that serves them.
 *
 * Nodes call each other through one SQL function, namecheck_node_call(), which
 * takes a namespace and a request, and returns a reply.  A request has a
 * version byte, a byte for its kind, and arguments in the style of pqformat.c.
 * Strings are in the database's encoding.  Any role can call the function, so
 * nothing in a request is trusted.
 *
 * remote.c sends a request to one node, and broadcast.c to all nodes.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "citus/citus.h"

/* Nodes are upgraded one by one.  Raise this when any message changes. */
#define VERSION 2

/* The length that is sent for a null string. */
#define NO_STRING (-1)

static NcHandler *const handlers[NC_REQUEST_KINDS] = {
	[NC_REQUEST_CHECK] = nc_serve_check,
	[NC_REQUEST_MAYBE] = nc_serve_maybe,
	[NC_REQUEST_MIRROR] = nc_serve_mirror,
	[NC_REQUEST_MAINTAIN] = nc_serve_maintain,
	[NC_REQUEST_FIND_HOLD] = nc_serve_find_hold,
	[NC_REQUEST_STORE_ROWS] = nc_serve_store_rows,
	[NC_REQUEST_STORE_HOLDS] = nc_serve_store_holds,
	[NC_REQUEST_TAKE_TURN] = nc_serve_take_turn,
};

PG_FUNCTION_INFO_V1(namecheck_node_call);
PG_FUNCTION_INFO_V1(namecheck_shard_mirror);

/*
 * Returns the OID of the SQL function that serves requests.  The 1.1 catalog
 * lacks namecheck_node_call(), so until the extension is updated we borrow
 * namecheck_shard_mirror(), which has the same signature.
 */
Oid
nc_node_function(void)
{
	Oid function = nc_own_function("namecheck_node_call");

	return OidIsValid(function) ? function :
								  nc_own_function("namecheck_shard_mirror");
}

/* Returns a function's quoted, schema-qualified name. */
const char *
nc_qualified_function(Oid function)
{
	return quote_qualified_identifier(
		get_namespace_name(get_func_namespace(function)),
		get_func_name(function));
}

/* Returns a request as an SQL call, for commands that take no parameters. */
char *
nc_deparse_request(const NameData *ns, const StringInfoData *request)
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
 * Starts a request, to which the caller appends the arguments.
 *
 * A broadcast request is authorized by its hash (see broadcast.c), so we add a
 * random nonce.  Otherwise a role could search offline for a hash collision
 * between a request that it may send and a request that it may not.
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
	pq_sendint64(request, nonce);
	return request;
}

Datum
nc_message_to_bytea(const StringInfoData *message)
{
	return PointerGetDatum(
		cstring_to_text_with_len(message->data, message->len));
}

/* Wraps a bytea for reading.  The result points into the detoasted value. */
StringInfo
nc_message_of_bytea(Datum value)
{
	bytea *bytes = DatumGetByteaPP(value);
	StringInfo message = palloc(sizeof(StringInfoData));

	*message =
		(StringInfoData){VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes)};
	return message;
}

/* Appends a length and a string.  A null string has name.bytes == NULL. */
void
nc_put_name(StringInfo message, NcName name)
{
	pq_sendint64(message, name.bytes != NULL ? name.length : NO_STRING);
	if (name.bytes != NULL)
		pq_sendbytes(message, name.bytes, name.length);
}

void
nc_put_string(StringInfo message, const char *string)
{
	nc_put_name(message,
				string != NULL ? nc_name_of_string(string) : (NcName){NULL});
}

/* Appends jsonb as text, since the receiver could not validate binary jsonb. */
void
nc_put_json(StringInfo message, Jsonb *json)
{
	nc_put_string(message, json != NULL ? JsonbToCString(NULL, &json->root,
														 (int) VARSIZE(json)) :
										  NULL);
}

/* Reads a string, verifies its encoding, and returns a null-terminated copy. */
NcName
nc_get_name(StringInfo message)
{
	int64 length = pq_getmsgint64(message);
	const char *bytes;

	if (length == NO_STRING)
		return (NcName){NULL};
	nc_require_well_formed(length == (int) length);
	bytes = pq_getmsgbytes(message, (int) length);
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

/*
 * Runs a request's handler.  Returns the reply, or NULL if the request's shard
 * is not on this node.
 */
StringInfo
nc_serve_request(const text *ns, StringInfo request)
{
	NameData name = nc_namespace_name(ns);
	StringInfo reply = makeStringInfo();
	int kind;

	nc_require_well_formed(pq_getmsgbyte(request) == VERSION);
	kind = pq_getmsgbyte(request);
	nc_require_well_formed(kind < NC_REQUEST_KINDS);
	if (nc_cluster == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("this server does not serve a Citus cluster"),
			 errhint(
				 "On every node, set shared_preload_libraries to 'citus, namecheck' and restart.")));
	if (kind >= NC_FIRST_BROADCAST)
	{
		pq_getmsgint64(request); /* skip the nonce */
		nc_require_ticket(&name, request);
	}
	return handlers[kind](ns, request, reply) ? reply : NULL;
}

/* namecheck_node_call(namespace, request) */
Datum
namecheck_node_call(PG_FUNCTION_ARGS)
{
	StringInfo reply = nc_serve_request(
		PG_GETARG_TEXT_PP(0), nc_message_of_bytea(PG_GETARG_DATUM(1)));

	if (reply == NULL)
		PG_RETURN_NULL();
	return nc_message_to_bytea(reply);
}

/* The entry point for requests in the 1.1 catalog; see nc_node_function(). */
Datum
namecheck_shard_mirror(PG_FUNCTION_ARGS)
{
	return namecheck_node_call(fcinfo);
}

/*
 * The 1.1 script also declares these functions.  Every installation runs that
 * script, so their symbols must exist.
 */
#define RETIRED(function)                                                      \
	PG_FUNCTION_INFO_V1(function);                                             \
	Datum function(PG_FUNCTION_ARGS)                                           \
	{                                                                          \
		nc_refuse_message();                                                   \
	}

RETIRED(namecheck_shard_check)
RETIRED(namecheck_shard_maybe)
RETIRED(namecheck_shard_maintain)
RETIRED(namecheck_copy_hold)
RETIRED(namecheck_lock_holds)
RETIRED(namecheck_store_rows)
