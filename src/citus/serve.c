/*
 * serve.c
 *		The one function through which other nodes make their requests.
 */
#include "postgres.h"

#include "citus/citus.h"

static NcHandler *const handlers[NC_REQUEST_KINDS] = {
	[NC_REQUEST_CHECK] = nc_serve_check,
	[NC_REQUEST_MAYBE] = nc_serve_maybe,
	[NC_REQUEST_MIRROR] = nc_serve_mirror,
	[NC_REQUEST_MAINTAIN] = nc_serve_maintain,
	[NC_REQUEST_FIND_HOLD] = nc_serve_find_hold,
	[NC_REQUEST_STORE_ROWS] = nc_serve_store_rows,
	[NC_REQUEST_STORE_OWNERSHIP] = nc_serve_store_ownership,
	[NC_REQUEST_STORE_HOLDS] = nc_serve_store_holds,
	[NC_REQUEST_TAKE_TURN] = nc_serve_take_turn,
};

PG_FUNCTION_INFO_V1(namecheck_node_call);
PG_FUNCTION_INFO_V1(namecheck_shard_mirror);

/* Returns the reply, or null if the request's shard is not on this node. */
Datum
namecheck_node_call(PG_FUNCTION_ARGS)
{
	const text *ns = PG_GETARG_TEXT_PP(0);
	NameData name = nc_namespace_name(ns);
	StringInfo request = nc_message_of_bytea(PG_GETARG_DATUM(1));
	NcRequestKind kind = nc_request_kind(request);
	StringInfo reply = makeStringInfo();

	if (nc_cluster == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("this server does not serve a Citus cluster"),
			 errhint(
				 "On every node, set shared_preload_libraries to 'citus, namecheck' and restart.")));
	if (kind >= NC_FIRST_BROADCAST)
		nc_require_ticket(&name, request);
	if (!handlers[kind](ns, request, reply))
		PG_RETURN_NULL();
	return nc_message_to_bytea(reply);
}

/* The 1.1 catalog's name for it; see nc_node_function(). */
Datum
namecheck_shard_mirror(PG_FUNCTION_ARGS)
{
	return namecheck_node_call(fcinfo);
}

/* The script of release 1.1 declares these too, so their symbols must exist. */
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
