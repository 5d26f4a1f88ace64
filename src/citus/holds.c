/*
 * holds.c
 *		Keeping holds and grants on every node.
 *
 * A hold is settled where its name's shard is.  But the shard can move, and
 * would leave the hold behind.  So all other nodes get a copy in the same
 * transaction, which runs no race.
 *
 * Any node can settle a hold for a reference table, so those holds take turns.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "catalog/lock_all.h"
#include "catalog/subtransaction.h"
#include "citus/check.h"
#include "citus/copy_policy.h"
#include "citus/holds.h"
#include "citus/layout.h"
#include "citus/locks.h"
#include "citus/remote.h"
#include "citus/settings.h"
#include "citus/shards.h"
#include "policy/holder.h"
#include "policy/privileges.h"
#include "policy/row_security.h"
#include "policy/scope.h"
#include "username/arguments.h"
#include "username/hold.h"

#define MAX_TRIES 10

PG_FUNCTION_INFO_V1(namecheck_copy_hold);
PG_FUNCTION_INFO_V1(namecheck_lock_holds);

/* The argument and the result of try_to_hold(). */
typedef struct Request
{
	const NcQuestion *question;
	TimestampTz until; /* one for all nodes, so that the copies are equal */
	NcVerdict verdict;
} Request;

static NcNamespace *
find_namespace(const text *name)
{
	NameData padded = nc_namespace_name(name);

	return nc_namespace_latest(&padded);
}

static bool
is_on_every_node(const NcNamespace *ns)
{
	return ns->is_sharded &&
		   nc_table_of(nc_routing_source(ns))->kind == NC_CITUS_REFERENCE;
}

static List *
list_tables(const text *name)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, find_namespace(name)->sources)
		tables =
			lappend_oid(tables, ((NcSource *) lfirst(cell))->definition.table);
	return tables;
}

/* Citus may put a new table in an old one's place while we wait for that. */
static void
lock_tables(const text *name)
{
	List *tables;

	do
	{
		tables = list_tables(name);
		nc_lock_all(tables, RowExclusiveLock);
	} while (!equal(tables, list_tables(name)));
}

/*
 * Keeps a change of holds apart from the copying of a whole namespace, which
 * would miss it.  The coordinator does that under an advisory lock, or with the
 * nodes locked.
 *
 * The node that was asked first takes a writer's locks, so that DDL waits for
 * us, or we for it, before either has anything else.  The others lock no table:
 * DDL locks it on one node after another, and would be in a deadlock with us.
 */
void
nc_citus_lock_for_holds(const text *name)
{
	NameData padded = nc_namespace_name(name);

	if (!nc_citus_is_installed())
		return;

	/* Before any lock, so that a stranger holds up nobody. */
	nc_namespace_for_holding(name);
	if (!nc_citus_is_repeating())
		lock_tables(name);
	if (nc_citus_local_group() != NC_COORDINATOR)
		return;

	nc_lock_namespace(&padded, NC_LOCK_COPYING, ShareLock);
	if (nc_needs_copies(find_namespace(name)))
		nc_citus_lock_nodes();
}

/* Waits for a reference table's turn, if this is the coordinator. */
static void
take_turn(const text *name)
{
	NameData padded = nc_namespace_name(name);

	if (is_on_every_node(nc_namespace_for_holding(name)) &&
		nc_citus_local_group() == NC_COORDINATOR)
		nc_lock_namespace(&padded, NC_LOCK_HOLDS, ExclusiveLock);
}

Datum
namecheck_lock_holds(PG_FUNCTION_ARGS)
{
	nc_citus_lock_for_holds(NC_GETARG_TEXT(0));
	take_turn(NC_GETARG_TEXT(0));
	PG_RETURN_VOID();
}

static void
require_same_nodes(List *before)
{
	if (!equal(before, nc_citus_active_groups(false)))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("a node was added or removed at the same time"),
						errhint("Try again.")));
}

/*
 * Makes a call on all other nodes.  A worker may not have heard of a node that
 * is being added, but its call waits for that on the coordinator.
 */
static void
call_on_all_others(NcCall call)
{
	List *groups = nc_citus_active_groups(false);

	if (!equal(groups, nc_citus_active_groups(true)))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("holds need Citus's metadata on every node"),
				 errhint("Run: SELECT start_metadata_sync_to_all_nodes();")));
	if (nc_citus_local_group() != NC_COORDINATOR &&
		!list_member_int(groups, NC_COORDINATOR))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("a worker cannot change holds without the coordinator"),
			 errhint(
				 "Connect to the coordinator, or give the workers its address with citus_set_coordinator_host().")));

	nc_call_on_other_nodes(call, GetUserId());
	if (nc_citus_local_group() != NC_COORDINATOR)
		require_same_nodes(groups);
}

/* Is this call another node's?  Citus turns the setting off around those. */
bool
nc_citus_is_repeating(void)
{
	return nc_serves_another_node() &&
		   strcmp(GetConfigOption("citus.enable_metadata_sync", false, false),
				  "off") == 0;
}

/* Repeats a release or a grant on the other nodes. */
void
nc_citus_repeat_call(FunctionCallInfo fcinfo, const text *ns)
{
	NcParameter *arguments = palloc(PG_NARGS() * sizeof(NcParameter));
	Oid *types;
	int count;

	if (!nc_change_needs_copying(find_namespace(ns)) || nc_citus_is_repeating())
		return;

	get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
	for (int i = 0; i < count; i++)
		arguments[i] =
			(NcParameter){PG_GETARG_DATUM(i), types[i], PG_ARGISNULL(i)};
	call_on_all_others(
		(NcCall){get_func_name(fcinfo->flinfo->fn_oid), arguments, count});
}

/* Returns a copy of the shard that a name belongs in. */
static NcShard
shard_of(const NcNamespace *ns, NcName name)
{
	const NcSource *source = nc_routing_source(ns);

	return nc_table_of(source)
		->shards[nc_place_of_value(source, nc_routed_value(source, name))];
}

/*
 * Is this the node that has settled the hold?  It must take none that has not
 * won a race.  A reference table's nodes cannot tell, and look for a rival.
 */
static bool
has_settled(NcNamespace *ns, const NcQuestion *question)
{
	NcShard shard = shard_of(ns, question->name);
	NcNamespace *here;
	NcVerdict verdict;

	if (!is_on_every_node(ns))
		return shard.group == nc_citus_local_group() &&
			   nc_shard_is_settled_on(shard.id, shard.group, true);

	here = nc_namespace_at(ns, 0, true);
	if (here != NULL && nc_judge(here, question, &verdict) &&
		verdict.reason == NC_HELD)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("the name is still held on one of the nodes"),
				 errhint("Try again, and see that their clocks agree.")));
	return false;
}

/* Stores a hold in place of the holder's earlier ones.  Pin the cache. */
static void
store_copy(NcNamespace *ns, const NcQuestion *question, TimestampTz until)
{
	NcClaims claims;

	if (!nc_needs_copies(ns) || has_settled(ns, question))
		return;

	claims = nc_claims_of_question(ns, question);
	nc_claims_drop(&claims, &claims.claimant.holder, NC_HOLD,
				   nc_claims_store(&claims, NC_HOLD, until));
	nc_holds_sweep(&ns->settings->holds);
}

/* The far end of copy_hold(). */
Datum
namecheck_copy_hold(PG_FUNCTION_ARGS)
{
	NcName secret = nc_secret_argument(fcinfo, 1);
	TimestampTz until = nc_expiry_argument(fcinfo, 2);
	NcQuestion question = {NC_GETARG_NAME(0), NC_GETARG_TEXT(3),
						   PG_GETARG_DATUM(4), .secret = &secret};
	NcNamespace *ns;

	PreventCommandIfReadOnly("username_hold()");
	nc_require_can_answer(nc_namespace_for_holding(question.ns));
	nc_citus_lock_for_holds(question.ns);
	ns = nc_namespace_for_holding(question.ns);
	nc_cache_pin();
	nc_row_security_apply(ns->policies, &question.name,
						  nc_scope_argument(ns, question.scope));
	store_copy(ns, &question, until);
	nc_cache_unpin();
	PG_RETURN_VOID();
}

static void
copy_hold(NcNamespace *ns, const NcQuestion *question, TimestampTz until)
{
	NcParameter arguments[] = {nc_name_parameter(&question->name),
							   nc_name_parameter(question->secret),
							   {Int64GetDatum(until), INT8OID},
							   {PointerGetDatum(question->ns), TEXTOID},
							   {question->scope, JSONBOID}};

	call_on_all_others(
		(NcCall){"namecheck_copy_hold", arguments, lengthof(arguments)});
	store_copy(ns, question, until);
}

NC_NORETURN static void
start_again(void)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("the name's shard kept moving during the hold"),
					errhint("Try again when the move has finished.")));
}

/*
 * If the shard has moved before its new node had the copy, a row may have taken
 * the name there.  Then we raise an error, which undoes everything.
 */
static void
try_to_hold(void *arg)
{
	Request *request = arg;
	const NcQuestion *question = request->question;
	NcNamespace *ns = nc_namespace_for_holding(question->ns);
	NcShard shard = shard_of(ns, question->name);

	nc_cache_pin();
	if (!nc_citus_decide(ns, question, request->until, &request->verdict))
		start_again();
	if (request->verdict.reason == NC_AVAILABLE && nc_needs_copies(ns))
	{
		copy_hold(ns, question, request->until);
		if (!nc_shard_is_settled_on(shard.id, shard.group, true))
			start_again();
	}
	nc_cache_unpin();
}

/* In a subtransaction, the deciding node's part can be undone with ours. */
void
nc_citus_hold(const NcQuestion *question, const Interval *duration,
			  NcVerdict *verdict)
{
	Request request = {question, nc_time_from_now(duration)};
	NcParameter ns = {PointerGetDatum(question->ns), TEXTOID};
	ErrorData *error;

	take_turn(question->ns);
	if (is_on_every_node(nc_namespace_for_holding(question->ns)) &&
		nc_citus_local_group() != NC_COORDINATOR)
		call_on_all_others((NcCall){"namecheck_lock_holds", &ns, 1});

	for (int tries = 1; (error = nc_try(try_to_hold, &request)) != NULL;
		 tries++)
	{
		if (error->sqlerrcode != ERRCODE_OBJECT_IN_USE || tries == MAX_TRIES)
			ReThrowError(error);
	}
	*verdict = request.verdict;
}
