/*
 * remote.c
 *		Encoding, sending and serving requests between nodes.
 *
 * Nodes call each other through one SQL function, namecheck_node_call(), which
 * takes a namespace and a request, and returns a reply.  A request has a
 * version, a kind, and arguments that are integers or strings in the database's
 * encoding.  Any role can call the function, so nothing in a request is
 * trusted.
 *
 * Two ways of sending are here, both over Citus's connections and as the
 * current user.  nc_call_at_shard() asks one node, inside our transaction.
 * nc_ask_all_nodes() asks all nodes in parallel, and sees only committed data.
 * Changes are sent by broadcast.c.
 *
 * The query of nc_call_at_shard() names a table only so that Citus routes it,
 * and reads no tuple.  Our planner hook therefore drops the privilege check on
 * the sender, and removes the shard from the query on the receiver.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "optimizer/planner.h"
#include "rewrite/rewriteManip.h"
#include "utils/plancache.h"
#include "utils/typcache.h"

#include "citus/citus.h"

/* Nodes are upgraded one by one.  Raise this when any message changes. */
#define VERSION 2

/* The length that is sent for a null string. */
#define NO_STRING (-1)

/* The query that nc_call_at_shard() is executing, for the planner hook. */
typedef struct Sending
{
	const char *text; /* compared by address, as a user could copy the text */
	Oid table;
} Sending;

static Sending sending;
static planner_hook_type previous_hook;

/* Time for a commit's invalidation messages, which follow the commit. */
#define MOVE_PAUSE_MICROSECONDS 5000

/* A prepared query, which is freed with its table's cache entry. */
typedef struct SavedPlan
{
	const char *query;
	SPIPlanPtr plan;
	MemoryContextCallback on_free;
} SavedPlan;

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

/*
 * Returns the OID of the SQL function that takes requests.  Until the extension
 * is updated from 1.1, the entry point of namecheck_shard_mirror() is used.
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

/* Deparses a call with a request, for commands that cannot take parameters. */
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
 * Starts a request.  A broadcast request gets a random nonce.  Otherwise a role
 * could search offline for an allowed and a forbidden request whose hashes give
 * the same lock tag, and so the same ticket.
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

/* Appends a counted string, which may have NULL for its bytes. */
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

/* Appends jsonb as text, since the receiver could not validate binary jsonb. */
void
nc_put_json(StringInfo message, Jsonb *json)
{
	nc_put_string(message, json != NULL ? JsonbToCString(NULL, &json->root,
														 (int) VARSIZE(json)) :
										  NULL);
}

/* Consumes bytes, and returns an unaligned pointer into the message. */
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

/* Reads a string, verifies its encoding, and returns a null-terminated copy. */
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

/* Runs a query of nc_call_at_shard()'s, and returns SPI's status. */
static int
execute_routed(SPIPlanPtr plan, Oid table, Datum *values, const char *nulls)
{
	const CachedPlanSource *source = linitial(SPI_plan_get_plan_sources(plan));
	Sending outer = sending;
	volatile int status = 0;

	sending = (Sending){source->query_string, table};
	PG_TRY();
	{
		status = SPI_execute_plan(plan, values, nulls, true, 0);
	}
	PG_FINALLY();
	{
		sending = outer;
	}
	PG_END_TRY();
	return status;
}

/* True if a query returns exactly one row, whatever its tables contain. */
static bool
ignores_its_tables(const Query *query)
{
	const Const *having = (const Const *) query->havingQual;

	return having != NULL && IsA(having, Const) && !having->constisnull &&
		   DatumGetBool(having->constvalue) && !query->hasAggs &&
		   !query->hasWindowFuncs && !query->hasTargetSRFs &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   query->limitCount == NULL && query->limitOffset == NULL &&
		   query->cteList == NIL && query->rtable != NIL;
}

/* True for "SELECT namecheck_node_call(...) FROM ... HAVING true". */
static bool
is_routed_call(const Query *query)
{
	const FuncExpr *call;

	if (!ignores_its_tables(query) || list_length(query->targetList) != 1)
		return false;

	call =
		(const FuncExpr *) linitial_node(TargetEntry, query->targetList)->expr;
	return IsA(call, FuncExpr) && call->funcid == nc_node_function() &&
		   !checkExprHasSubLink((Node *) call);
}

/* Returns a query with the same result and no FROM. */
static Query *
without_tables(const Query *query)
{
	Query *bare = makeNode(Query);

	bare->commandType = CMD_SELECT;
	bare->canSetTag = query->canSetTag;
	bare->targetList = query->targetList;
	bare->jointree = makeFromExpr(NIL, NULL);
	return bare;
}

/*
 * The planner hook.  On the receiver it removes the shard from a routed call.
 * On the sender it plans as the role for the table's code, because planning can
 * evaluate functions from the table's indexes, constraints and policies.
 */
static PlannedStmt *
plan(Query *query, const char *text, int options,
	 ParamListInfo parameters NC_EXPLAIN_STATE(ExplainState *explain))
{
	planner_hook_type next = previous_hook ? previous_hook : standard_planner;
	NcIdentity caller = {InvalidOid};
	PlannedStmt *result;

	if (text != NULL && text == sending.text)
	{
		nc_first_table_rights(query)->requiredPerms = ACL_NO_RIGHTS;
		caller = nc_enter_table_code(nc_relation_owner(sending.table));
	}
	else if (is_routed_call(query) &&
			 !nc_is_citus_table(
				 linitial_node(RangeTblEntry, query->rtable)->relid))
		query = without_tables(query);

	result = next(query, text, options, parameters NC_EXPLAIN_STATE(explain));
	nc_leave(caller);
	return result;
}

void
nc_citus_install_planner_hook(void)
{
	previous_hook = planner_hook;
	planner_hook = plan;
}

/* Copies the first row of SPI's result out, and finishes with SPI. */
static void
finish_with_row(int status, Datum *values, bool *nulls)
{
	TupleDesc desc;

	if (status != SPI_OK_SELECT || SPI_processed == 0)
		elog(ERROR, "a query on the cluster returned no row");

	desc = SPI_tuptable->tupdesc;
	heap_deform_tuple(SPI_copytuple(SPI_tuptable->vals[0]), desc, values,
					  nulls);
	SPI_finish();
}

/* Runs a query locally with a safe search_path, and returns its first row. */
void
nc_query_row(const char *query, const NcParameter *parameters, int count,
			 Datum *values, bool *nulls)
{
	int level = nc_set_for_now("search_path", "pg_catalog, pg_temp");
	NcBound bound = {0};

	nc_bind(&bound, parameters, count);
	SPI_connect();
	finish_with_row(SPI_execute_with_args(query, count, bound.types,
										  bound.values, bound.nulls, false, 0),
					values, nulls);
	AtEOXact_GUC(true, level);
}

/* Runs a utility command through SPI, so that Citus propagates it. */
void
nc_run_utility(const char *command)
{
	SPI_connect();
	if (SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not execute \"%s\"", command);
	SPI_finish();
}

/* Appends "WHERE name = $n", by which Citus finds the shard, and binds $n. */
static void
append_route(StringInfo query, NcBound *bound, const NcSource *source,
			 const text *value)
{
	Oid equals =
		lookup_type_cache(source->column.base_type, TYPECACHE_EQ_OPR)->eq_opr;
	Form_pg_operator row = (Form_pg_operator) GETSTRUCT(
		SearchSysCacheCopy1(OPEROID, ObjectIdGetDatum(equals)));

	nc_bind(bound, &(NcParameter){PointerGetDatum(value), row->oprright}, 1);
	appendStringInfo(query, " WHERE %s OPERATOR(%s.%s) $%d",
					 quote_identifier(NameStr(source->definition.column)),
					 quote_identifier(get_namespace_name(row->oprnamespace)),
					 NameStr(row->oprname), bound->count);
}

static void
free_plan(void *arg)
{
	SPI_freeplan(arg);
}

/* Returns the saved plan for a routed query, and prepares it on first use. */
static SPIPlanPtr
plan_for(NcCitusTable *table, const char *query, NcBound *bound)
{
	MemoryContext caller;
	SPIPlanPtr plan;
	SavedPlan *saved;
	ListCell *cell;

	foreach(cell, table->plans)
	{
		saved = lfirst(cell);
		if (strcmp(saved->query, query) == 0)
			return saved->plan;
	}

	plan = SPI_prepare(query, bound->count, bound->types);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", query);

	caller = MemoryContextSwitchTo(table->memory);
	saved = palloc(sizeof(SavedPlan));
	*saved = (SavedPlan){pstrdup(query), plan, {free_plan, plan}};
	MemoryContextRegisterResetCallback(table->memory, &saved->on_free);
	table->plans = lappend(table->plans, saved);
	MemoryContextSwitchTo(caller);
	return plan;
}

/*
 * Sends a request to the node that has a value's shard, over the connection
 * that has our transaction's writes to it.  Returns the reply, or NULL if the
 * shard is no longer there.  The cache must be pinned.
 *
 * It is an ordinary query, which Citus routes.  With HAVING and no aggregate,
 * the server returns one row and never reads the table.
 */
StringInfo
nc_call_at_shard(const NcSource *source, const text *value,
				 const StringInfoData *request)
{
	NcCitusTable *table = nc_table_of(source);
	NcParameter arguments[] = {
		{CStringGetTextDatum(NameStr(source->definition.ns)), TEXTOID},
		{nc_message_to_bytea(request), BYTEAOID}};
	StringInfoData query;
	NcBound bound = {0};
	Datum reply;
	bool isnull;
	int level;

	/* Lock the table before deparsing its name, as it may have been dropped. */
	LockRelationOid(table->oid, AccessShareLock);
	if (get_rel_name(table->oid) == NULL)
		return NULL;

	nc_bind(&bound, arguments, lengthof(arguments));
	initStringInfo(&query);
	appendStringInfo(&query, "SELECT %s($1, $2) FROM %s",
					 nc_qualified_function(nc_node_function()),
					 nc_relation_name(table->oid));
	if (table->kind == NC_CITUS_HASHED)
		append_route(&query, &bound, source, value);
	appendStringInfoString(&query, " HAVING true");

	nc_send_settings();

	/*
	 * Citus refuses a distributed query inside a query on a shard.  That is
	 * safe to allow only in the client's own backend, which knows all
	 * connections.
	 */
	level =
		nc_serves_another_node() ?
			NewGUCNestLevel() :
			nc_set_for_now("citus.allow_nested_distributed_execution", "on");
	SPI_connect();
	finish_with_row(execute_routed(plan_for(table, query.data, &bound),
								   table->oid, bound.values, bound.nulls),
					&reply, &isnull);
	AtEOXact_GUC(true, level);
	return isnull ? NULL : nc_message_of_bytea(reply);
}

/*
 * Waits for a shard's move to end and drops our cached metadata, so that the
 * caller can retry after a node has replied that it does not have the shard.
 */
void
nc_await_move(const NcSource *source, int place)
{
	const NcCitusTable *table = nc_table_of(source);

	if (place < table->nshards)
		nc_shard_is_settled_on(table->shards[place].id, NC_COORDINATOR, true);

	/* Also wait for alter_distributed_table(), which replaces the table. */
	LockRelationOid(table->oid, AccessShareLock);
	UnlockRelationOid(table->oid, AccessShareLock);
	nc_citus_forget_table(source->definition.table);
	pg_usleep(MOVE_PAUSE_MICROSECONDS);
	CHECK_FOR_INTERRUPTS();
}

/*
 * Runs a query that returns JSON.  The result is a jsonb array with an object
 * for each node: its "groupid", its "node", and a "result" or an "error".
 */
Datum
nc_ask_all_nodes(const char *query)
{
	Datum result;
	bool isnull;

	nc_query_row(
		"SELECT jsonb_agg(jsonb_build_object("
		"  'groupid', coalesce(groupid, 0),"
		"  'node', coalesce(nodename || ':' || nodeport, 'the coordinator'),"
		"  'result', CASE WHEN success THEN nullif(result, '')::jsonb END,"
		"  'error', CASE WHEN NOT success THEN result END))"
		" FROM run_command_on_all_nodes($1) LEFT JOIN pg_dist_node USING (nodeid)",
		&(NcParameter){CStringGetTextDatum(query), TEXTOID}, 1, &result,
		&isnull);
	return result;
}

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

/* The entry point for requests in the 1.1 catalog; see nc_node_function(). */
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
