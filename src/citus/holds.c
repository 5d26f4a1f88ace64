/*
 * holds.c
 *		Keeping holds and grants on every node.
 *
 * A race for a hold is decided on the node that has the name's shard.  But the
 * shard can move, and the hold would not move with it.  So the node that the
 * client called keeps a journal of the rows that it inserts and deletes, and
 * all other nodes replay the journal in the same transaction.  They check for
 * no conflicts, and never see the holder's secret.
 *
 * Any node can decide a hold on a reference table, so those holds are
 * serialized by a lock on the coordinator.
 */
#include "postgres.h"

#include "citus/citus.h"

#define MAX_TRIES 10

/* Why an NC_REQUEST_STORE_HOLDS is being sent. */
typedef enum Purpose
{
	CHANGE, /* a hold, a release or a grant */
	CLEANUP /* deleting the copies of rows that a write has used up */
} Purpose;

/* An NC_REQUEST_STORE_HOLDS that is being built, in TopTransactionContext. */
typedef struct Journal
{
	NameData ns;
	StringInfo request;
	int entries;
	bool has_insertion;
} Journal;

/* A row that a write may use up. */
typedef struct UsableHold
{
	NameData ns;
	NcHold *hold;
} UsableHold;

/* The argument and the result of try_to_hold(). */
typedef struct Attempt
{
	const NcQuestion *question;
	TimestampTz until; /* computed once, so that all copies are equal */
	NcVerdict verdict;
} Attempt;

static Journal *journal; /* NULL unless changes are being recorded */

static NcNamespace *
find_namespace(const text *name)
{
	NameData padded = nc_namespace_name(name);

	return nc_namespace_latest(&padded);
}

/* True if a namespace's tables are reference tables. */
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

/*
 * Takes a writer's lock on each table of a namespace.  We repeat until the list
 * is stable, since Citus may replace a table while we wait for its lock.
 */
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
 * Blocks the copying of a whole namespace, which would miss our uncommitted
 * holds.  The coordinator copies while it holds either NC_LOCK_COPYING or a
 * lock on pg_dist_node.  A worker needs NC_LOCK_COPYING only for a local
 * namespace, which the coordinator's copy may replace.
 */
static void
lock_out_copying(const NameData *name)
{
	bool is_coordinator = nc_citus_local_group() == NC_COORDINATOR;

	if (is_coordinator || !nc_needs_copies(nc_namespace_latest(name)))
		nc_lock_namespace(name, NC_LOCK_COPYING, ShareLock);
	if (is_coordinator && nc_needs_copies(nc_namespace_latest(name)))
		nc_citus_lock_nodes();
}

/* Starts recording the rows that this backend changes in a namespace. */
static void
begin_journal(const NameData *name)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	journal = palloc(sizeof(Journal));
	*journal = (Journal){*name, nc_request_begin(NC_REQUEST_STORE_HOLDS)};
	nc_put_int(journal->request, CHANGE);
	MemoryContextSwitchTo(caller);
}

void
nc_discard_journal(void)
{
	journal = NULL;
}

/*
 * Takes the locks for a change of holds, and begins its journal.
 *
 * The node that the client called first takes a writer's lock on the tables, so
 * that we and concurrent DDL queue before either has any other lock.  The other
 * nodes lock no table, because DDL locks the nodes one by one and would
 * deadlock with us.  The caller has checked privileges.
 */
void
nc_citus_lock_for_holds(const text *name)
{
	NameData padded = nc_namespace_name(name);

	if (!nc_citus_is_installed())
		return;

	lock_tables(name);
	lock_out_copying(&padded);
	if (nc_needs_copies(find_namespace(name)))
		begin_journal(&padded);
}

/* Appends a row.  Cool-downs, which have more columns, are never inserted. */
static void
put_hold(StringInfo request, const NcHold *hold)
{
	const NcHold *stored = hold->stored != NULL ? hold->stored : hold;

	nc_put_int(request, hold->kind);
	nc_put_int(request, (int64) stored->key);
	nc_put_int(request, (int64) stored->scope);
	nc_put_bytes(request, hold->holder.hash, NC_HOLDER_BYTES);
	nc_put_int(request, hold->expires_at);
	nc_put_int(request, hold->created_at);
	nc_put_string(request, hold->pattern);
	nc_put_name(request, hold->name);
	nc_put_json(request, hold->scope_values);
}

/*
 * Reads what put_hold() wrote.  The row gets this node's layout number, which
 * can differ between nodes although the keys are equal.
 */
static NcHold
get_hold(StringInfo request, const NcNamespace *ns)
{
	NcHold hold = {.holder = {true, .salt = ns->settings->holds.salt},
				   .layout = ns->layout};

	hold.kind = (NcHoldKind) nc_get_int(request);
	hold.key = nc_get_int(request);
	hold.scope = nc_get_int(request);
	memcpy(hold.holder.hash, nc_get_bytes(request, NC_HOLDER_BYTES),
		   NC_HOLDER_BYTES);
	hold.expires_at = nc_get_int(request);
	hold.created_at = hold.written_at = nc_get_int(request);
	hold.pattern = nc_get_string(request);
	hold.name = nc_get_name(request);
	hold.scope_values = nc_get_json(request);
	return hold;
}

/* Adds a row that was inserted or deleted to the journal, if one is kept. */
void
nc_citus_note_hold(const NcHolds *holds, const NcHold *hold,
				   NcHoldChange change)
{
	if (journal == NULL || strcmp(holds->ns, NameStr(journal->ns)) != 0)
		return;
	nc_put_int(journal->request, change);
	put_hold(journal->request, hold);
	journal->entries++;
	journal->has_insertion |= change == NC_HOLD_INSERTED;
}

/* True if two rows were computed from the same name and scope values. */
static bool
have_same_values(const NcHold *a, const NcHold *b)
{
	return a->name.bytes != NULL && b->name.bytes != NULL &&
		   a->name.length == b->name.length &&
		   memcmp(a->name.bytes, b->name.bytes, a->name.length) == 0 &&
		   (a->pattern == NULL) == (b->pattern == NULL) &&
		   (a->scope_values == NULL || b->scope_values == NULL ?
				a->scope_values == b->scope_values :
				compareJsonbContainers(&a->scope_values->root,
									   &b->scope_values->root) == 0);
}

/* Keeps the copies of a row, which have its key or else its name and scope. */
static List *
copies_among(List *rows, const NcHold *hold, bool by_key)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		const NcHold *row = lfirst(cell);

		if (row->kind != hold->kind || row->expires_at != hold->expires_at ||
			memcmp(row->holder.hash, hold->holder.hash, NC_HOLDER_BYTES) != 0 ||
			!(by_key || have_same_values(row, hold)))
			rows = foreach_delete_current(rows, cell);
	}
	return rows;
}

/*
 * Lists this node's live or pending copies of a row.  If no copy has the row's
 * key we match by name and scope, since nodes rewrite stale keys independently.
 */
static List *
copies_of(const NcHolds *holds, const NcHold *hold)
{
	List *rows = copies_among(nc_holds_with_key(holds, hold->key), hold, true);

	return rows != NIL ?
			   rows :
			   copies_among(nc_holds_with_holder(holds, &hold->holder), hold,
							false);
}

/* Deletes this node's committed or own copies of a row. */
static void
delete_copies(const NcHolds *holds, const NcHold *hold)
{
	nc_holds_lock(holds);
	nc_holds_drop(holds, copies_of(holds, hold));
}

/*
 * Lists the copies of a revoked row.  The transaction that the sender waited
 * for may not have ended here yet.
 */
static List *
find_revoked(NcNamespace *ns, void *hold)
{
	nc_holds_lock(&ns->settings->holds);
	return copies_of(&ns->settings->holds, hold);
}

/*
 * Inserts a row, unless this backend has already inserted it when deciding the
 * hold.  If another connection of the transaction decided the hold, we insert a
 * duplicate, because only this connection is sure to commit in two phases.
 */
static void
insert_copy(NcHolds *holds, NcHold *hold)
{
	ListCell *cell;

	foreach(cell, copies_among(nc_holds_with_key(holds, hold->key), hold, true))
	{
		const NcHold *row = lfirst(cell);

		if (row->is_live && !TransactionIdIsValid(row->pending))
			return;
	}
	nc_hold_insert(holds, hold);
}

/*
 * Deletes other holders' holds on a key.  They must be stale copies, since the
 * given hold has won on the node that has the name's shard.
 */
static void
delete_rival_copies(const NcHolds *holds, const NcHold *hold)
{
	ListCell *cell;

	foreach(cell, nc_holds_with_key(holds, hold->key))
	{
		const NcHold *row = lfirst(cell);

		if (row->kind == NC_HOLD && row->is_live &&
			!nc_same_holder(&row->holder, &hold->holder))
			delete_copies(holds, row);
	}
}

/* Replays a journal. */
bool
nc_serve_store_holds(const text *name, StringInfo request, StringInfo reply)
{
	NameData padded = nc_namespace_name(name);
	NcNamespace *ns;

	PreventCommandIfReadOnly("username_hold()");
	if (nc_get_int(request) == CHANGE)
	{
		lock_out_copying(&padded);
		nc_require_can_answer(nc_namespace_latest(&padded));
		nc_note_changes_received();
	}

	ns = nc_namespace_latest(&padded);
	nc_cache_pin();
	while (nc_message_has_more(request))
	{
		int64 change = nc_get_int(request);
		bool inserted = change == NC_HOLD_INSERTED;
		NcHold hold = get_hold(request, ns);

		CHECK_FOR_INTERRUPTS();
		if (inserted && hold.kind == NC_HOLD && !is_on_every_node(ns))
			delete_rival_copies(&ns->settings->holds, &hold);
		if (inserted)
			insert_copy(&ns->settings->holds, &hold);
		else if (change == NC_HOLD_REVOKED)
			nc_revoke_holds(&padded, find_revoked, &hold);
		else
			delete_copies(&ns->settings->holds, &hold);
	}
	nc_holds_sweep(&ns->settings->holds);
	nc_cache_unpin();
	return true;
}

/*
 * On the coordinator, takes the lock that serializes a reference table's holds.
 */
static void
take_turn(const text *name)
{
	NameData padded = nc_namespace_name(name);

	if (is_on_every_node(find_namespace(name)) &&
		nc_citus_local_group() == NC_COORDINATOR)
		nc_lock_namespace(&padded, NC_LOCK_HOLDS, ExclusiveLock);
}

/* Serves a worker that needs the coordinator to call take_turn(). */
bool
nc_serve_take_turn(const text *name, StringInfo request, StringInfo reply)
{
	NameData padded = nc_namespace_name(name);

	lock_out_copying(&padded);
	take_turn(name);
	return true;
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
 * Broadcasts a request about holds.  A worker may not yet know of a node that
 * is being added.  Its request waits for the addition on the coordinator, so
 * the worker compares the list of nodes afterwards.
 */
static void
send_to_all(const NameData *name, const StringInfoData *request)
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

	nc_broadcast(name, request, GetUserId());
	if (nc_citus_local_group() != NC_COORDINATOR)
		require_same_nodes(groups);
}

/* Ends the journal of nc_citus_lock_for_holds(), and sends it to all nodes. */
void
nc_citus_copy_holds(const text *name)
{
	Journal *ended = journal;

	if (!nc_change_needs_copying(find_namespace(name)))
		return;
	if (ended == NULL)
		elog(ERROR, "cannot change holds while another change is under way");

	journal = NULL;
	if (ended->entries > 0)
	{
		send_to_all(&ended->ns, ended->request);
		nc_note_changes_sent(GetUserId());
	}
	pfree(ended->request->data);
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
 * Stores a hold that another node has decided, replacing the holder's earlier
 * holds.
 */
static void
store_copy(NcNamespace *ns, const NcQuestion *question, TimestampTz until)
{
	NcCandidate claims = nc_claims_of_question(ns, question);
	List *rows =
		nc_claims_store(&claims, (NcHold){NC_HOLD, .holder = claims.holder,
										  .expires_at = until});
	ListCell *cell;

	nc_holds_drop(&ns->settings->holds, nc_claims_holder_has(&claims, rows));
	foreach(cell, is_on_every_node(ns) ? NIL : rows)
		delete_rival_copies(&ns->settings->holds, lfirst(cell));
	nc_holds_sweep(&ns->settings->holds);
}

NC_NORETURN static void
start_again(void)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("the name's shard kept moving during the hold"),
					errhint("Try again when the move has finished.")));
}

/*
 * Decides a hold on the shard's node, and copies it to all nodes.  If the shard
 * moved before its new node had the copy, a tuple may have taken the name
 * there.  We then raise an error, which rolls the attempt back.
 */
static void
try_to_hold(void *arg)
{
	Attempt *attempt = arg;
	const NcQuestion *question = attempt->question;
	NcNamespace *ns = nc_namespace_for_holding(question->ns);
	NcShard shard = shard_of(ns, question->name);

	nc_cache_pin();
	if (nc_needs_copies(ns))
		begin_journal(&ns->name);
	if (!nc_citus_decide(ns, question, attempt->until, &attempt->verdict))
		start_again();
	if (attempt->verdict.reason == NC_AVAILABLE && nc_needs_copies(ns))
	{
		if (journal != NULL && !journal->has_insertion)
			store_copy(ns, question, attempt->until);
		nc_citus_copy_holds(question->ns);
		if (!nc_shard_is_settled_on(shard.id, shard.group, true))
			start_again();
	}
	journal = NULL;
	nc_cache_unpin();
}

/*
 * Takes a hold, and retries while the shard moves.  Each attempt runs in a
 * subtransaction, so that a failure also undoes its work on other nodes.
 */
void
nc_citus_hold(const NcQuestion *question, const Interval *duration,
			  NcVerdict *verdict)
{
	Attempt attempt = {question, nc_time_from_now(duration)};
	NameData name = nc_namespace_name(question->ns);
	ErrorData *error;

	take_turn(question->ns);
	if (is_on_every_node(nc_namespace_for_holding(question->ns)) &&
		nc_citus_local_group() != NC_COORDINATOR)
		send_to_all(&name, nc_request_begin(NC_REQUEST_TAKE_TURN));

	for (int tries = 1; (error = nc_try(try_to_hold, &attempt)) != NULL;
		 tries++)
	{
		if (error->sqlerrcode != ERRCODE_OBJECT_IN_USE || tries == MAX_TRIES)
			ReThrowError(error);
	}
	*verdict = attempt.verdict;
}

/*
 * Lists a UsableHold for each of a holder's rows that a write could delete on
 * one node only.  A hold from release 1.1 is left to expire, since it stores no
 * name from which to compute the shard.
 */
List *
nc_list_usable_holds(NcNamespace *ns, NcName secret)
{
	const NcHolds *holds = &ns->settings->holds;
	NcHolder holder = nc_holder_of_secret(holds, secret);
	List *usable = NIL;
	ListCell *cell;

	/*
	 * A function that Citus has delegated to a worker cannot reach other nodes.
	 */
	if (!holder.is_somebody || ns->problem != NULL || !nc_needs_copies(ns) ||
		is_on_every_node(ns) || nc_serves_another_node())
		return NIL;

	foreach(cell, nc_holds_with_holder(holds, &holder))
	{
		NcHold *hold = lfirst(cell);
		UsableHold *item;

		if (!hold->is_live ||
			(hold->name.bytes == NULL && hold->kind != NC_GRANT) ||
			hold->pattern != NULL || hold->expires_at <= GetCurrentTimestamp())
			continue;
		item = palloc(sizeof(UsableHold));
		*item = (UsableHold){ns->name, hold};
		usable = lappend(usable, item);
	}
	return usable;
}

/*
 * Replies with one byte for each row in the request: whether this node has the
 * row.  No privilege is needed, since the sender must know the holder's hash.
 */
bool
nc_serve_find_hold(const text *name, StringInfo request, StringInfo reply)
{
	const NcNamespace *ns = find_namespace(name);

	if (!ns->is_sharded || ns->problem != NULL)
		return false;

	nc_cache_pin();
	while (nc_message_has_more(request))
	{
		NcHold hold = get_hold(request, ns);
		bool found = copies_of(&ns->settings->holds, &hold) != NIL;

		CHECK_FOR_INTERRUPTS();
		nc_put_bytes(reply, &found, 1);
	}
	nc_cache_unpin();
	return true;
}

/*
 * Asks the node of a value's shard about some rows, and deletes on every node
 * those that it no longer has.  Returns the rest.  The cache must be pinned.
 */
static List *
drop_used_in_shard(NcNamespace *ns, const text *value, List *rows)
{
	StringInfo request = nc_request_begin(NC_REQUEST_FIND_HOLD);
	List *unused = NIL;
	List *used = NIL;
	StringInfo reply;
	ListCell *cell;

	foreach(cell, rows)
		put_hold(request, lfirst(cell));
	reply = nc_call_at_shard(nc_routing_source(ns), value, request);
	foreach(cell, rows)
	{
		if (reply != NULL && *nc_get_bytes(reply, 1) == 0)
			used = lappend(used, lfirst(cell));
		else
			unused = lappend(unused, lfirst(cell));
	}
	if (used == NIL)
		return unused;

	request = nc_request_begin(NC_REQUEST_STORE_HOLDS);
	nc_put_int(request, CLEANUP);
	foreach(cell, used)
	{
		nc_put_int(request, NC_HOLD_DELETED);
		put_hold(request, lfirst(cell));
		delete_copies(&ns->settings->holds, lfirst(cell));
	}
	nc_broadcast(&ns->name, request, GetUserId());
	return unused;
}

/* Returns the ID of the shard for a row's name, or 0 if it has no name. */
static uint64
shard_of_row(const NcNamespace *ns, const NcHold *hold)
{
	return hold->name.bytes != NULL ? shard_of(ns, hold->name).id : 0;
}

/*
 * Calls drop_used_in_shard() for rows that have the same shard_of_row().  A
 * grant from release 1.1 stores no name, so we ask every shard about it.
 */
static void
drop_used(NcNamespace *ns, List *rows)
{
	const NcSource *source = nc_routing_source(ns);
	const NcHold *first = linitial(rows);
	int shards = nc_table_of(source)->nshards;

	if (first->name.bytes != NULL)
	{
		drop_used_in_shard(ns, nc_routed_value(source, first->name), rows);
		return;
	}
	for (int place = 0; place < shards && rows != NIL; place++)
	{
		const text *value = nc_shard_route(source, place);

		if (value != NULL)
			rows = drop_used_in_shard(ns, value, rows);
	}
}

/*
 * After a write, deletes the copies of the holds and grants that it has used
 * up.  Otherwise a move of the shard would bring them back.
 */
void
nc_drop_used_holds(List *usable)
{
	while (usable != NIL)
	{
		const UsableHold *first = linitial(usable);
		NcNamespace *ns = nc_namespace_latest(&first->ns);
		List *rows = list_make1(first->hold);
		ListCell *cell;

		if (!ns->is_sharded)
			return;

		usable = list_delete_first(usable);
		nc_cache_pin();
		foreach(cell, usable)
		{
			const UsableHold *item = lfirst(cell);

			if (strcmp(NameStr(item->ns), NameStr(first->ns)) != 0 ||
				shard_of_row(ns, item->hold) != shard_of_row(ns, first->hold))
				continue;
			rows = lappend(rows, item->hold);
			usable = foreach_delete_current(usable, cell);
		}
		drop_used(ns, rows);
		nc_cache_unpin();
	}
}
