/*
 * deferred.c
 *		Searching for cool-downs again at commit, under a deferred constraint.
 *
 * A deferred unique constraint lets us write a name that another row still has.
 * If another transaction then renames that row, the constraint is satisfied,
 * but the name is cooling down and we must not commit.  So we search for
 * cool-downs again in a pre-commit callback.  By then the constraint's own
 * check has waited for the other transaction, so its cool-down is visible.
 */
#include "postgres.h"

#include "check/check.h"

/* A key that a written row shared with another row. */
typedef struct Recheck
{
	TransactionId subtransaction;
	Oid trigger; /* of the source */
	Oid table;	 /* the row's table or partition */
	NcName name;
	Jsonb *scope;
	NcHeldName held;
} Recheck;

static List *rechecks; /* in TopTransactionContext */

/*
 * Raises an error if a row has the written name, and the name is now cooling
 * down for a different row.
 */
static void
recheck(const Recheck *written, NcSource *source)
{
	NcNamespace *ns = nc_namespace_get(&source->definition.ns);
	const NcHolds *holds = &ns->settings->holds;
	ListCell *cell;

	nc_holds_follow_keys(ns);
	foreach(cell, nc_holds_on(holds, &written->held))
	{
		const NcHold *hold = lfirst(cell);
		const NcRow *row;

		if (!nc_hold_is_in_force(hold, NC_COOLDOWN))
			continue;
		row = nc_row_by_name(holds, source, written->name, written->scope);
		if (row != NULL && !nc_hold_is_for_row(hold, row))
			nc_refuse_write(
				source, table_open(written->table, AccessShareLock),
				(NcVerdict){NC_HELD, NC_BY_HOLDS, .until = hold->expires_at});
	}
}

/* Transaction callback: runs the rechecks before a commit or a prepare. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	List *due = rechecks;
	ListCell *cell;

	rechecks = NIL;
	if (due == NIL ||
		(event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE))
		return;

	PushActiveSnapshot(GetTransactionSnapshot());
	nc_cache_refresh();
	nc_cache_pin();
	foreach(cell, due)
	{
		const Recheck *written = lfirst(cell);
		NcSource *source = nc_source_get(written->trigger);

		CHECK_FOR_INTERRUPTS();
		if (source != NULL &&
			TransactionIdIsCurrentTransactionId(written->subtransaction))
			recheck(written, source);
	}
	nc_cache_unpin();
	PopActiveSnapshot();
}

/*
 * Schedules a recheck of the keys that a row written to "table" shares with
 * another row.
 */
void
nc_recheck_at_commit(const NcCandidate *contested, Oid table)
{
	static bool is_registered;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	NcName name = {pnstrdup(contested->name.bytes, contested->name.length),
				   contested->name.length};
	Jsonb *scope = contested->scope != NULL ?
					   DatumGetJsonbPCopy(PointerGetDatum(contested->scope)) :
					   NULL;
	ListCell *cell;

	if (!is_registered)
		RegisterXactCallback(at_transaction_event, NULL);
	is_registered = true;

	foreach(cell, contested->claims)
	{
		const NcClaim *claim = lfirst(cell);
		Recheck *written = palloc(sizeof(Recheck));

		*written = (Recheck){GetCurrentTransactionId(),
							 claim->search.source->definition.trigger,
							 table,
							 name,
							 scope,
							 nc_held_name_copy(claim->held)};
		rechecks = lappend(rechecks, written);
	}
	MemoryContextSwitchTo(caller);
}
