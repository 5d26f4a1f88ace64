/*
 * schedule.c
 *		Deciding when a source needs a build, and requesting a worker for it.
 *
 * No background process runs permanently.  A backend that finds a filter
 * missing, stale or overfull requests a worker, and does not wait.  If a
 * request is lost, a later check or write makes another.
 */
#include "postgres.h"

#include "catalog/pg_auth_members.h"
#include "catalog/pg_authid.h"
#include "utils/catcache.h"

#include "watch/watch.h"

#define REQUEST_INTERVAL_MS 1000
#define FLUSH_INTERVAL_MS 1000
#define TOLERATED_DISCARDS 5

/* Up to this many deleted names never cause a rebuild, in any size of table. */
#define NEGLIGIBLE_NAMES 1000

bool nc_auto_rebuild = true;

static NcRequests at_commit;
static NcOwner at_commit_owner; /* of the last source added to at_commit */

/*
 * Returns the member of a role that is presumed to control it, or InvalidOid if
 * its only members are superusers.
 *
 * We prefer the role's creator, and otherwise the member with the lowest OID.
 * From PostgreSQL 16 on, the creator is the member that has ADMIN OPTION from
 * the bootstrap superuser, a grant that the creator cannot revoke.
 */
static Oid
administrator_of(Oid role)
{
	CatCList *members =
		SearchSysCacheList1(AUTHMEMROLEMEM, ObjectIdGetDatum(role));
	Oid best = InvalidOid;
	bool best_is_creator = false;

	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_auth_members row =
			(Form_pg_auth_members) GETSTRUCT(&members->members[i]->tuple);
		bool is_creator =
			row->admin_option && row->grantor == BOOTSTRAP_SUPERUSERID;

		if (superuser_arg(row->member))
			continue;
		if (!OidIsValid(best) ||
			(is_creator == best_is_creator ? row->member < best : is_creator))
		{
			best = row->member;
			best_is_creator = is_creator;
		}
	}
	ReleaseSysCacheList(members);
	return best;
}

/*
 * Returns the roles that a table's filters are charged to: the table's owner,
 * and the chain of roles that control the owner.  Charging the whole chain
 * keeps a role from getting a larger share by creating roles.
 */
NcOwner
nc_owner_of_table(Oid table)
{
	Oid role = nc_relation_owner(table);
	List *seen = NIL;
	NcOwner owner;

	/* The table has just been dropped, so any role will do. */
	if (!OidIsValid(role))
		role = GetUserId();
	for (int level = 0; level < NC_OWNER_LEVELS; level++)
		owner.roles[level] = role;

	/* Concurrent GRANTs can make a cycle of memberships. */
	while (OidIsValid(role = administrator_of(role)) &&
		   !list_member_oid(seen, role))
	{
		CHECK_FOR_INTERRUPTS();
		seen = lappend_oid(seen, role);
		memmove(&owner.roles[1], &owner.roles[0],
				(NC_OWNER_LEVELS - 1) * sizeof(Oid));
		owner.roles[0] = role;
	}
	list_free(seen);
	return owner;
}

/* Like nc_owner_of_table(), for a trigger's table. */
NcOwner
nc_owner_of_trigger(Oid trigger)
{
	const NcTrigger *row = nc_trigger_fetch(trigger);

	return nc_owner_of_table(row != NULL ? row->table : InvalidOid);
}

/*
 * Sends requests to a worker.  Returns false if automatic builds are off, or no
 * worker is available.
 */
static bool
request(const NcRequests *requests, NcOwner owner)
{
	return nc_shmem != NULL && nc_auto_rebuild && !IsBinaryUpgrade &&
		   nc_worker_request(requests, owner);
}

/*
 * Requests a build of this source, and then of every other source that is due.
 * An event that discards one filter, such as a crash, often discards them all.
 * Returns false if no worker is available.
 */
bool
nc_schedule_now(Oid trigger)
{
	return request(&(NcRequests){true, 1, {trigger}},
				   nc_owner_of_trigger(trigger));
}

/* Requests a build at commit, when a worker can see this transaction's work. */
void
nc_schedule_at_commit(Oid trigger)
{
	at_commit_owner = nc_owner_of_trigger(trigger);
	nc_requests_add(&at_commit, trigger);
}

/*
 * True if a rebuild would much improve the live generation, because it is
 * overfull or many of its names have been deleted.
 *
 * Deletions are not counted, but inferred from reltuples.  That estimate can be
 * out of date, so we use it only if it has changed since the last build.
 */
bool
nc_generation_needs_replacing(const NcSlotCopy *slot, double row_estimate)
{
	return slot->names > slot->live.overfull_at ||
		   (row_estimate >= 0 && row_estimate != slot->live.row_estimate &&
			(double) slot->names > 1.5 * row_estimate + NEGLIGIBLE_NAMES);
}

/*
 * True if writers keep discarding each generation soon after it is built, so
 * that the next build should wait.  This happens on a standby whose collation
 * library differs from the primary's.
 */
bool
nc_builds_are_futile(const NcSlotCopy *slot)
{
	return slot->discards > TOLERATED_DISCARDS &&
		   !TimestampDifferenceExceeds(
			   slot->discarded_at, GetCurrentTimestamp(),
			   nc_back_off_ms(slot->discards - TOLERATED_DISCARDS));
}

/* True if a slot has no build in progress, and is not backing off. */
static bool
worker_could_start(const NcSlotCopy *slot, uint64 version)
{
	return slot->build_id == 0 && !nc_builds_are_futile(slot) &&
		   (slot->history.failed_for != version ||
			GetCurrentTimestamp() >= slot->history.retry_at);
}

/* True if a source with no slot would get one, free or by eviction. */
bool
nc_source_can_get_slot(NcSource *source)
{
	NcSourceId loser;

	return !nc_slots_are_full() ||
		   nc_choose_slot_to_take(nc_owner_of_table(source->definition.table),
								  nc_source_has_blocks(source), &loser);
}

/*
 * True for a source on an empty table of the extension's own.  The status view
 * omits it, and its filter is not built unless a check asks for it.
 */
bool
nc_source_is_unused(const NcDefinition *definition)
{
	return nc_definition_is_our_own(definition) &&
		   !nc_table_has_blocks(definition->table);
}

/* True if a worker should build this source now. */
bool
nc_source_is_due(NcSource *source)
{
	const NcTableTree *tree;
	NcSlotCopy slot;

	if (nc_source_problem(source).kind != NC_NO_PROBLEM)
		return false;

	nc_slot_fetch(&source->slot, &slot);
	if (!slot.has_slot)
		return nc_source_can_get_slot(source);

	tree = nc_source_tree(source);
	if (nc_source_trusts(source, &slot.live) &&
		!nc_generation_needs_replacing(&slot, tree->row_estimate))
		return false;
	return worker_could_start(
		&slot, nc_source_version(source->key->signature, tree->stamp));
}

/* Limits a backend to one request per source every REQUEST_INTERVAL_MS. */
static bool
may_request(NcSource *source, TimestampTz now)
{
	if (now < source->next_request)
		return false;
	source->next_request =
		TimestampTzPlusMilliseconds(now, REQUEST_INTERVAL_MS);
	return true;
}

/* Requests a build, if due, after a check has found no trusted generation. */
void
nc_schedule_for_check(NcSource *source)
{
	if (may_request(source, GetCurrentTimestamp()) && nc_source_is_due(source))
		nc_schedule_now(source->definition.trigger);
}

/*
 * Requests a build, if due, after a write has left no live generation or an
 * overfull one.
 */
void
nc_schedule_for_write(NcSource *source)
{
	if (may_request(source, GetCurrentStatementStartTimestamp()) &&
		nc_source_is_due(source))
		nc_schedule_at_commit(source->definition.trigger);
}

/*
 * Requests a build if the generation that a source's recent checks used needs
 * replacing.
 */
static void
schedule_replacement(NcCheckStats *stats)
{
	NcSlotCopy slot;

	nc_slot_fetch(&stats->slot, &slot);
	if (stats->trusted && slot.has_slot &&
		nc_generation_needs_replacing(&slot, stats->row_estimate) &&
		worker_could_start(
			&slot, nc_source_version(slot.live.signature, slot.live.stamp)))
	{
		at_commit_owner = slot.owner;
		nc_requests_add(&at_commit, stats->slot.source.trigger);
	}
}

/*
 * Flushes the counts of checks to shared memory, at most once a second like the
 * server's own statistics.  This is also a cheap moment to see whether the
 * filters in use need replacing.
 */
static void
flush_stats_if_due(TimestampTz now)
{
	static TimestampTz last_flush;
	dlist_iter iter;

	if (dlist_is_empty(&nc_pending_counts) ||
		!TimestampDifferenceExceeds(last_flush, now, FLUSH_INTERVAL_MS))
		return;

	last_flush = now;
	dlist_foreach(iter, &nc_pending_counts)
	{
		NcCheckStats *stats = dlist_container(NcCheckStats, in_list, iter.cur);

		if (stats->ns == NULL)
			schedule_replacement(stats);
	}
	nc_pending_counts_flush();
}

static void
forget_requests(void)
{
	at_commit.count = 0;
	at_commit.everything = false;
}

/*
 * Flushes counts, and sends the requests that waited for a commit.  Counts are
 * flushed on abort too, since some connection pools end every read with
 * ROLLBACK.  At this point no catalog can be read and no error raised.
 */
static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		return;

	if (event == XACT_EVENT_ABORT)
		forget_requests();
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
	{
		flush_stats_if_due(GetCurrentStatementStartTimestamp());
		if (at_commit.count > 0)
			request(&at_commit, at_commit_owner);
	}
	forget_requests();
}

void
nc_schedule_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
