/*
 * remote.c
 *		Running our functions on other nodes, over Citus's connections.
 *
 * There are three ways, each as the present user unless it says otherwise.
 *
 *	nc_call_at_shard		one node; in our transaction; has a result
 *	nc_call_on_other_nodes	all others; in our transaction; has none
 *	nc_ask_all_nodes		all at once; sees what is committed; has results
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "catalog/identity.h"
#include "citus/planner.h"
#include "citus/remote.h"
#include "citus/settings.h"
#include "citus/shards.h"
#include "policy/scope.h"

/* For the news of a commit, which comes just after the commit itself. */
#define MOVE_PAUSE_MICROSECONDS 5000

/* A prepared query, which lasts as long as its table's entry in the cache. */
typedef struct SavedPlan
{
	const char *query;
	SPIPlanPtr plan;
	MemoryContextCallback on_free;
} SavedPlan;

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

/* Runs a query of ours here, and returns its one row. */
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

/* Runs DDL or the like as SQL, so that Citus passes it on to other nodes. */
void
nc_run_utility(const char *command)
{
	SPI_connect();
	if (SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not execute \"%s\"", command);
	SPI_finish();
}

static char *
own_schema(void)
{
	return get_namespace_name(get_func_namespace(nc_trigger_function()));
}

const char *
nc_qualified_function(const char *function)
{
	return quote_qualified_identifier(own_schema(), function);
}

/* Spells out a call with its arguments, so that any session reads it alike. */
char *
nc_spell_call(NcCall call)
{
	int level = nc_set_for_now("datestyle", "ISO");
	StringInfoData text;

	nc_set_for_now("intervalstyle", "postgres");
	nc_set_for_now("extra_float_digits", "1");
	initStringInfo(&text);
	appendStringInfo(&text, "%s(", nc_qualified_function(call.function));
	for (int i = 0; i < call.count; i++)
	{
		const NcParameter *argument = &call.arguments[i];
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(argument->type, &output, &is_varlena);
		appendStringInfo(&text, "%s%s::%s", i > 0 ? ", " : "",
						 argument->isnull ?
							 "NULL" :
							 quote_literal_cstr(OidOutputFunctionCall(
								 output, argument->value)),
						 format_type_be_qualified(argument->type));
	}
	appendStringInfoChar(&text, ')');
	AtEOXact_GUC(true, level);
	return text.data;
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

static void
require_may_route(const NcSource *source)
{
	if (!nc_may_use_column(source->definition.table, source->column.attnum,
						   ACL_SELECT))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to ask the shards of table %s",
						nc_relation_name(source->definition.table)),
				 errhint("Under Citus the role needs SELECT on column \"%s\".",
						 NameStr(source->definition.column))));
}

/*
 * Makes a call on the node that has a value's shard, over the connection that
 * has our transaction's writes to it.  Returns false if the result is null.
 * The cache must be pinned.
 *
 * It is an ordinary query, which Citus routes.  With HAVING and no aggregate,
 * the server returns one row and never reads the table.
 */
bool
nc_call_at_shard(const NcSource *source, const text *value, NcCall call,
				 Datum *result)
{
	NcCitusTable *table = nc_table_of(source);
	StringInfoData query;
	NcBound bound = {0};
	bool isnull;
	int level;

	require_may_route(source);

	/* As the query will, but before we spell out a name that may be gone. */
	LockRelationOid(table->oid, AccessShareLock);
	if (get_rel_name(table->oid) == NULL)
		return false;

	nc_bind(&bound, call.arguments, call.count);
	initStringInfo(&query);
	appendStringInfo(&query, "SELECT %s(",
					 nc_qualified_function(call.function));
	for (int i = 1; i <= call.count; i++)
		appendStringInfo(&query, "%s$%d", i > 1 ? ", " : "", i);
	appendStringInfo(&query, ") FROM %s", nc_relation_name(table->oid));
	if (table->kind == NC_CITUS_HASHED)
		append_route(&query, &bound, source, value);
	appendStringInfoString(&query, " HAVING true");

	nc_send_settings();

	/* Within a query on a shard this is right only in the session's backend. */
	level =
		nc_serves_another_node() ?
			NewGUCNestLevel() :
			nc_set_for_now("citus.allow_nested_distributed_execution", "on");
	SPI_connect();
	finish_with_row(nc_execute_routed(plan_for(table, query.data, &bound),
									  table->oid, bound.values, bound.nulls),
					result, &isnull);
	AtEOXact_GUC(true, level);
	return !isnull;
}

/* Prepares for another try, after a node has said that a shard is not there. */
void
nc_await_move(const NcSource *source, int place)
{
	const NcCitusTable *table = nc_table_of(source);

	if (place < table->nshards)
		nc_shard_is_settled_on(table->shards[place].id, NC_COORDINATOR, true);

	/* Or the table is being replaced, and then we wait as a query would. */
	LockRelationOid(table->oid, AccessShareLock);
	UnlockRelationOid(table->oid, AccessShareLock);
	nc_citus_forget_table(source->definition.table);
	pg_usleep(MOVE_PAUSE_MICROSECONDS);
	CHECK_FOR_INTERRUPTS();
}

/*
 * Finds the one function of Citus's that runs a command on all other nodes, in
 * the caller's transaction.  Its library has had it since 13.1, but does not
 * declare it in SQL.
 */
static PGFunction
function_for_all_nodes(void)
{
	static PGFunction function;

	if (function == NULL)
		function = load_external_function(
			"$libdir/citus", "execute_command_on_remote_nodes_as_user", false,
			NULL);
	return function;
}

bool
nc_citus_can_reach_all_nodes(void)
{
	return function_for_all_nodes() != NULL;
}

/*
 * Spells out a statement that fails unless a name means our function.  A
 * schema's owner could have put another schema in its place on one node, to get
 * code run by whoever adds a node.  A superuser also keeps it from doing so
 * now.
 */
static char *
guard_against_namesakes(const char *function, Oid user)
{
	return psprintf(
		"SELECT 1 OPERATOR(pg_catalog./) pg_catalog.count(*) FROM"
		" (SELECT FROM pg_catalog.pg_proc p, pg_catalog.pg_namespace n"
		" WHERE (n.oid, n.nspname, p.proname, p.prolang) OPERATOR(pg_catalog.=)"
		" (p.pronamespace, %s, %s, '%d')%s) ours;",
		quote_literal_cstr(own_schema()), quote_literal_cstr(function),
		ClanguageId, superuser_arg(user) ? " FOR KEY SHARE OF n" : "");
}

/* The argument is an array of the command and the name of its user. */
static void
send_to_other_nodes(void *arg)
{
	char **strings = arg;

	DirectFunctionCall2(function_for_all_nodes(),
						CStringGetTextDatum(strings[0]),
						CStringGetTextDatum(strings[1]));
}

/*
 * Makes a call that changes something on every other node, as a user.  If it
 * fails there, Citus warns, and the transaction cannot commit.
 */
void
nc_call_on_other_nodes(NcCall call, Oid user)
{
	char *command = psprintf(NC_MARK_CHANGES "%s SELECT %s",
							 guard_against_namesakes(call.function, user),
							 nc_spell_call(call));
	char *user_name = GetUserNameFromId(user, false);

	/* It is for superusers, but only sends the command.  No code runs here. */
	nc_run_as(BOOTSTRAP_SUPERUSERID, send_to_other_nodes,
			  (char *[]){command, user_name});
	nc_note_changes_sent(user);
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
