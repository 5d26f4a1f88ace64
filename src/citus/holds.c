/*
 * holds.c
 *		Keeping holds and grants on every node.
 *
 * A race for a hold is decided on the node that has the name's shard.  But the
 * shard can move, and the hold would not move with it.  So the node that the
 * client called keeps a journal of the rows that it inserts into and deletes
 * from namecheck_hold, and all other nodes replay the journal in the same
 * transaction.  Replay checks for no conflicts, and the journal has only a hash
 * of the holder's secret.
 *
 * A reference table's shard is on every node, so two nodes could each let a
 * different holder win the same name.  To prevent that, holds on a reference
 * table are serialized by a lock on the coordinator.
 */
#include "postgres.h"

#include "citus/citus.h"

/* The most attempts at one hold, if its shard keeps moving. */
#define MAX_TRIES 10

/* Why an NC_REQUEST_STORE_HOLDS is being sent. */
typedef enum Purpose
{
	CHANGE, /* a hold, a release or a grant */
	CLEANUP /* deleting the copies of holds that a write has used up */
} Purpose;

/* An NC_REQUEST_STORE_HOLDS that is being built, in TopTransactionContext. */
typedef struct Journal
{
	NameData ns;
	StringInfo request;
	int entries;
	bool has_insertion;
} Journal;

/*
 * The tuples of namecheck_hold that one holder has in a namespace.  When the
 * holder writes a held name, the shard's trigger deletes that hold on its own
 * node only.  We remember the tuples, to find out afterwards which have gone.
 */
typedef struct UsableHolds
{
	NameData ns;
	List *rows; /* of NcHold */
} UsableHolds;

/* The argument and the result of try_to_hold(). */
typedef struct Attempt
{
	const NcQuestion *question;
	TimestampTz until; /* computed once, so that all copies are equal */
	NcVerdict verdict;
} Attempt;

static Journal *journal; /* NULL unless changes are being recorded */

/* True if a namespace's tables are reference tables. */
static bool
is_on_every_node(const NcNamespace *ns)
{
	return ns->is_sharded &&
		   nc_table_of(nc_routing_source(ns))->kind == NC_CITUS_REFERENCE;
}

/* Lists the OIDs of a namespace's tables. */
static List *
list_tables(const text *name)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, nc_namespace_named(name)->sources)
		tables =
			lappend_oid(tables, ((NcSource *) lfirst(cell))->definition.table);
	return tables;
}

/*
 * Takes RowExclusiveLock on each table of a namespace.  We repeat until the
 * list of tables is stable, since Citus may replace a table while we wait for
 * its lock.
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
 * Blocks the coordinator from copying a whole namespace until we commit, since
 * the copy would miss our uncommitted holds.
 *
 * During a copy, the coordinator has locked either NC_LOCK_COPYING or, if it is
 * adding a node, pg_dist_node.  So on the coordinator we lock both.  On a
 * worker, we take NC_LOCK_COPYING only if the namespace is local to the worker,
 * because a copy of the coordinator's namespace of that name would replace it.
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
	pq_sendint64(journal->request, CHANGE);
	MemoryContextSwitchTo(caller);
}

/* Forgets a journal that an error has left open, at the transaction's end. */
void
nc_discard_journal(void)
{
	journal = NULL;
}

/*
 * Takes the locks for a change of holds, and begins its journal.  The caller
 * must have checked privileges.
 *
 * This runs on the node that the client called.  We lock the watched tables
 * first, so that if we conflict with DDL, the loser waits before it has taken
 * any other lock.  The nodes that replay the journal lock no watched table,
 * because DDL locks a table on one node after another and would deadlock with
 * us.
 */
void
nc_citus_lock_for_holds(const text *name)
{
	NameData padded = nc_namespace_name(name);

	if (!nc_citus_is_installed())
		return;

	lock_tables(name);
	lock_out_copying(&padded);
	if (nc_needs_copies(nc_namespace_named(name)))
		begin_journal(&padded);
}

/*
 * Appends a row of namecheck_hold.  We omit the columns that only cool-downs
 * use, since no cool-down is ever inserted on a cluster.
 */
static void
put_hold(StringInfo request, const NcHold *hold)
{
	const NcHold *stored = hold->stored != NULL ? hold->stored : hold;

	pq_sendint64(request, hold->kind);
	pq_sendint64(request, (int64) stored->key);
	pq_sendint64(request, (int64) stored->scope);
	pq_sendbytes(request, (const char *) hold->holder.hash, NC_HOLDER_BYTES);
	pq_sendint64(request, hold->expires_at);
	pq_sendint64(request, hold->created_at);
	nc_put_string(request, hold->pattern);
	nc_put_name(request, hold->name);
	nc_put_json(request, hold->scope_values);
}

/*
 * Reads what put_hold() wrote.  We give the row this node's ns->layout, since
 * two nodes can have different layout hashes for the same keys.
 */
static NcHold
get_hold(StringInfo request, const NcNamespace *ns)
{
	NcHold hold = {.holder = {true, .salt = ns->settings->holds.salt},
				   .layout = ns->layout};

	hold.kind = (NcHoldKind) pq_getmsgint64(request);
	hold.key = pq_getmsgint64(request);
	hold.scope = pq_getmsgint64(request);
	pq_copymsgbytes(request, (char *) hold.holder.hash, NC_HOLDER_BYTES);
	hold.expires_at = pq_getmsgint64(request);
	hold.created_at = hold.written_at = pq_getmsgint64(request);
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
	pq_sendint64(journal->request, change);
	put_hold(journal->request, hold);
	journal->entries++;
	journal->has_insertion |= change == NC_HOLD_INSERTED;
}

/* True if two rows were computed from the same name and scope values. */
static bool
have_same_values(const NcHold *a, const NcHold *b)
{
	return a->name.bytes != NULL && b->name.bytes != NULL &&
		   nc_name_equal(a->name, b->name) &&
		   (a->pattern == NULL) == (b->pattern == NULL) &&
		   (a->scope_values == NULL || b->scope_values == NULL ?
				a->scope_values == b->scope_values :
				compareJsonbContainers(&a->scope_values->root,
									   &b->scope_values->root) == 0);
}

/*
 * Filters a list of rows, keeping the copies of a hold.  A copy has the same
 * kind, expiry and holder.  It must also have the same name and scope, unless
 * by_key says that the caller has already matched the key.
 */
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
 * Lists this node's copies of a row, including uncommitted copies.  If no copy
 * has the row's key, we match by name and scope.  The keys can differ after
 * DDL, because each node rehashes its stale holds in its own transaction.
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

/* Deletes this node's copies of a row, skipping any that are being deleted. */
static void
delete_copies(const NcHolds *holds, const NcHold *hold)
{
	nc_holds_lock(holds);
	nc_holds_drop(holds, copies_of(holds, hold));
}

/*
 * The NcFindHolds callback for replaying NC_HOLD_REVOKED.  nc_revoke_holds()
 * waits for any transaction that is changing the copies.  The sender's own wait
 * is not enough, since a transaction can end there before it ends here.
 */
static List *
find_revoked(NcNamespace *ns, void *hold)
{
	nc_holds_lock(&ns->settings->holds);
	return copies_of(&ns->settings->holds, hold);
}

/*
 * Inserts a copy of a row, unless this backend already has the row, as it does
 * if it decided the hold.  If another backend of the same distributed
 * transaction decided the hold, we insert a duplicate.  That is because only
 * the connections of nc_broadcast() are sure to commit in two phases.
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
 * Deletes other holders' rows with the same key as a new hold.  Those rows must
 * be obsolete copies, or the new hold would not have won its race on the node
 * that has the name's shard.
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

/* Serves NC_REQUEST_STORE_HOLDS, by replaying its journal. */
bool
nc_serve_store_holds(const text *name, StringInfo request, StringInfo reply)
{
	NameData padded = nc_namespace_name(name);
	NcNamespace *ns;

	PreventCommandIfReadOnly("username_hold()");
	if (pq_getmsgint64(request) == CHANGE)
	{
		lock_out_copying(&padded);
		nc_require_can_answer(nc_namespace_latest(&padded));
		nc_note_changes_received();
	}

	ns = nc_namespace_latest(&padded);
	nc_cache_pin();
	while (nc_message_has_more(request))
	{
		int64 change = pq_getmsgint64(request);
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
 * If this is the coordinator and a namespace has reference tables, takes the
 * lock that serializes the namespace's holds.
 */
static void
take_turn(const text *name)
{
	NameData padded = nc_namespace_name(name);

	if (is_on_every_node(nc_namespace_named(name)) &&
		nc_citus_local_group() == NC_COORDINATOR)
		nc_lock_namespace(&padded, NC_LOCK_HOLDS, ExclusiveLock);
}

/* Serves a worker that needs the coordinator to call take_turn() for it. */
bool
nc_serve_take_turn(const text *name, StringInfo request, StringInfo reply)
{
	NameData padded = nc_namespace_name(name);

	lock_out_copying(&padded);
	take_turn(name);
	return true;
}

/*
 * Broadcasts a request about holds, and raises an error if a node would miss
 * it.
 *
 * A worker's broadcast skips a node whose addition has not yet committed.  But
 * the coordinator does not answer the broadcast until that commit; see
 * lock_out_copying().  So a worker reads the list of nodes again afterwards,
 * and raises an error if the list has changed.
 */
static void
send_to_all(const NameData *name, const StringInfoData *request)
{
	bool is_worker = nc_citus_local_group() != NC_COORDINATOR;
	List *groups = nc_citus_active_groups(false);

	if (!equal(groups, nc_citus_active_groups(true)))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("holds need Citus's metadata on every node"),
				 errhint("Run: SELECT start_metadata_sync_to_all_nodes();")));
	if (is_worker && !list_member_int(groups, NC_COORDINATOR))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("a worker cannot change holds without the coordinator"),
			 errhint(
				 "Connect to the coordinator, or give the workers its address with citus_set_coordinator_host().")));

	nc_broadcast(name, request, GetUserId());
	if (is_worker && !equal(groups, nc_citus_active_groups(false)))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("a node was added or removed at the same time"),
						errhint("Try again.")));
}

/* Ends the journal of nc_citus_lock_for_holds(), and sends it to all nodes. */
void
nc_citus_copy_holds(const text *name)
{
	Journal *ended = journal;

	if (!nc_change_needs_copying(nc_namespace_named(name)))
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

/*
 * Repeats locally a hold that another backend has decided: inserts its rows,
 * and deletes the holder's earlier holds.  Both changes go into the journal.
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

/* Raises the error on which nc_citus_hold() retries. */
NC_NORETURN static void
start_again(void)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("the name's shard kept moving during the hold"),
					errhint("Try again when the move has finished.")));
}

/*
 * Decides a hold on the shard's node, and copies the hold to all nodes.
 *
 * The shard may move between those two steps, and a write on its new node could
 * then take the name before the hold arrives.  So if the shard has moved, we
 * raise an error, which rolls the attempt back.
 */
static void
try_to_hold(void *arg)
{
	Attempt *attempt = arg;
	const NcQuestion *question = attempt->question;
	NcNamespace *ns = nc_namespace_for_holding(question->ns);
	const NcSource *source = nc_routing_source(ns);
	NcShard shard = nc_table_of(source)
						->shards[nc_position_of_name(source, question->name)];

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
 * Before a write, appends a holder's UsableHolds in a namespace to "all", if
 * there are any.  A shard's trigger deletes a used row only on its own node, so
 * nc_drop_used_holds() must later delete the other copies.
 *
 * We omit a hold from release 1.1, which stores no name from which to compute
 * the shard, and let its copies expire.  We include a grant from 1.1, since a
 * grant need not ever expire.
 */
List *
nc_add_usable_holds(List *all, NcNamespace *ns, NcName secret)
{
	const NcHolds *holds = &ns->settings->holds;
	NcHolder holder = nc_holder_of_secret(holds, secret);
	UsableHolds *usable;
	ListCell *cell;

	/* A function that Citus delegates to a worker cannot reach other nodes. */
	if (!holder.is_somebody || ns->problem != NULL || !nc_needs_copies(ns) ||
		is_on_every_node(ns) || nc_serves_another_node())
		return all;

	usable = palloc(sizeof(UsableHolds));
	*usable = (UsableHolds){ns->name};
	foreach(cell, nc_holds_with_holder(holds, &holder))
	{
		NcHold *hold = lfirst(cell);

		if (hold->is_live &&
			(hold->name.bytes != NULL || hold->kind == NC_GRANT) &&
			hold->pattern == NULL && hold->expires_at > GetCurrentTimestamp())
			usable->rows = lappend(usable->rows, hold);
	}
	return usable->rows != NIL ? lappend(all, usable) : all;
}

/*
 * Serves the request from used_in_shard().  The reply has a byte for each row
 * in the request, which is 1 if this node has the row.  We check no privilege,
 * since only a sender that knows the holder's hash can find a row.
 */
bool
nc_serve_find_hold(const text *name, StringInfo request, StringInfo reply)
{
	const NcNamespace *ns = nc_namespace_named(name);

	if (!ns->is_sharded || ns->problem != NULL)
		return false;

	nc_cache_pin();
	while (nc_message_has_more(request))
	{
		NcHold hold = get_hold(request, ns);

		CHECK_FOR_INTERRUPTS();
		pq_sendbyte(reply, copies_of(&ns->settings->holds, &hold) != NIL);
	}
	nc_cache_unpin();
	return true;
}

/*
 * Returns those of "rows" that a write to the shard at a position has used up.
 * We ask the shard's node which of them it no longer has.  A row with no name
 * could belong to any shard, so it is always included in the request.  The
 * caller must have called nc_cache_pin().
 */
static List *
used_in_shard(const NcSource *source, int position, List *rows)
{
	const text *value = NULL;
	List *asked = NIL;
	StringInfo request;
	StringInfo reply;
	ListCell *cell;

	foreach(cell, rows)
	{
		NcHold *hold = lfirst(cell);

		if (hold->name.bytes != NULL)
		{
			if (nc_position_of_name(source, hold->name) != position)
				continue;
			value = nc_routed_value(source, hold->name);
		}
		asked = lappend(asked, hold);
	}
	if (asked == NIL ||
		(value == NULL && (value = nc_shard_route(source, position)) == NULL))
		return NIL;

	request = nc_request_begin(NC_REQUEST_FIND_HOLD);
	foreach(cell, asked)
		put_hold(request, lfirst(cell));
	reply = nc_call_at_shard(source, value, request);
	foreach(cell, asked)
	{
		if (reply == NULL || pq_getmsgbyte(reply) != 0)
			asked = foreach_delete_current(asked, cell);
	}
	return asked;
}

/* Deletes the rows that a write has used up, on every node. */
static void
drop_used(NcNamespace *ns, List *rows)
{
	const NcSource *source = nc_routing_source(ns);
	List *used = NIL;
	StringInfo request;
	ListCell *cell;

	for (int position = 0; position < nc_table_of(source)->nshards; position++)
		used =
			list_concat_unique_ptr(used, used_in_shard(source, position, rows));
	if (used == NIL)
		return;

	request = nc_request_begin(NC_REQUEST_STORE_HOLDS);
	pq_sendint64(request, CLEANUP);
	foreach(cell, used)
	{
		pq_sendint64(request, NC_HOLD_DELETED);
		put_hold(request, lfirst(cell));
		delete_copies(&ns->settings->holds, lfirst(cell));
	}
	nc_broadcast(&ns->name, request, GetUserId());
}

/*
 * After a write, deletes the copies of the holds and grants that it has used
 * up.  Otherwise a move of the shard would bring them back into force.
 */
void
nc_drop_used_holds(List *all)
{
	ListCell *cell;

	foreach(cell, all)
	{
		const UsableHolds *usable = lfirst(cell);
		NcNamespace *ns = nc_namespace_latest(&usable->ns);

		nc_cache_pin();
		if (ns->is_sharded)
			drop_used(ns, usable->rows);
		nc_cache_unpin();
	}
}
