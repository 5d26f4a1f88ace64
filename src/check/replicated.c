/*
 * replicated.c
 *		Keeping holds and cool-downs in step with a subscription's writes.
 *
 * The publisher has accepted the row, so no policy judges it here.  But the row
 * still ends the holds on its new name, and starts a cool-down on its old name.
 *
 * An error would stop the subscription, and a wait would delay every later
 * change.  So this work runs in a subtransaction with a lock timeout, and the
 * row is applied even if that subtransaction fails.
 */
#include "postgres.h"

#include "replication/logicalworker.h"
#include "storage/proc.h"

#include "check/check.h"

#define LOCK_TIMEOUT_MS 1000

/* For this long after a failure, we wait for no lock and log nothing. */
#define BACK_OFF_MS 60000

/* Updates the holds for one row. The argument is the TriggerData. */
static void
settle(void *event)
{
	NcRowTrigger *trigger = nc_row_trigger_get(event);
	uint64 version = nc_cache_version;
	NcNamespace *ns;

	nc_cache_pin();
	ns = nc_namespace_of_rows(trigger->source);

	/* If namecheck_hold is replicated too, the publisher updates the holds. */
	if (ns == NULL || !nc_settings_use_holds(ns->settings))
		trigger->no_holds_at = version;
	else if (!nc_relation_is_subscribed(ns->settings->holds.table))
	{
		if (ns->is_shared_by_chance)
			nc_distrust_user_code(ns);
		nc_settle_write(ns,
						&(NcWrittenRow){trigger, event, .is_replicated = true});
	}
	nc_cache_unpin();

	/*
	 * The lock timeout can fire just as the lock is granted.  Raise the pending
	 * error here, where nc_try() will catch it.
	 */
	CHECK_FOR_INTERRUPTS();
}

/* Updates the holds for a TRUNCATE. The argument is an NcDefinition. */
static void
settle_truncate(void *arg)
{
	const NcDefinition *definition = arg;
	NcNamespace *ns = nc_namespace_latest(&definition->ns);

	if (!nc_relation_is_subscribed(ns->settings->holds.table))
		nc_follow_truncate(definition);
	CHECK_FOR_INTERRUPTS();
}

/*
 * Runs a function in a subtransaction with a lock timeout.  An error is only
 * logged.
 */
static void
try_briefly(NcCallback work, void *arg, Relation table)
{
	static TimestampTz failed_at;
	int session_timeout = LockTimeout;
	bool is_backing_off;
	ErrorData *error;

	is_backing_off = GetCurrentTimestamp() <
					 TimestampTzPlusMilliseconds(failed_at, BACK_OFF_MS);

	/* No PG_TRY is needed: an error that escapes nc_try() ends the worker. */
	LockTimeout = is_backing_off ? 1 : LOCK_TIMEOUT_MS;
	error = nc_try(work, arg);
	LockTimeout = session_timeout;
	if (error == NULL || is_backing_off)
		return;

	failed_at = GetCurrentTimestamp();
	ereport(
		WARNING,
		(errcode(error->sqlerrcode),
		 errmsg(
			 "namecheck could not update holds for a replicated row of \"%s\": %s",
			 RelationGetRelationName(table), error->message),
		 errdetail(
			 "The row is applied, but starts no cool-down and ends no hold. This is logged at most once a minute."),
		 errhint(
			 "Disable the subscription while you lock or rewrite the extension's tables.")));
}

/*
 * Updates holds and cool-downs for a row that was written in the replica role,
 * if a subscription wrote it.  We skip shards, because Citus uses subscriptions
 * to move them, and copying a row changes no name.
 */
void
nc_follow_replicated_write(TriggerData *event)
{
	NcRowTrigger *trigger;

	if (!IsLogicalWorker())
		return;
	trigger = nc_row_trigger_get(event);
	if (trigger->no_holds_at != nc_cache_version && trigger->source != NULL &&
		trigger->source->definition.shard == 0)
		try_briefly(settle, event, event->tg_relation);
}

/* Updates the cool-downs of a table that a subscription has truncated. */
void
nc_follow_replicated_truncate(NcDefinition *definition, Relation table)
{
	if (IsLogicalWorker() && definition->shard == 0)
		try_briefly(settle_truncate, definition, table);
}
