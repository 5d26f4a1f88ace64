/*
 * schedule.c
 *		When a source needs a build, and asking a worker for it.
 *
 * There is no resident process.  Whoever meets a filter that is missing, stale
 * or worn asks for a worker, and does not wait.  A request can come to nothing;
 * then a later check or write makes another.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "shmem/workers.h"
#include "watch/schedule.h"
#include "build/worker.h"

#define REQUEST_INTERVAL_MS 1000
#define TOLERATED_DISCARDS 5

/* Too few deleted names to be worth a rebuild, whatever their share. */
#define NEGLIGIBLE_NAMES 1000

bool nc_auto_rebuild = true;

static bool requested_at_commit;

/* Returns false if no worker could be had.  Never raises an error. */
bool
nc_schedule_now(void)
{
	NcRosterResult result;

	if (nc_shmem == NULL || !nc_auto_rebuild || IsBinaryUpgrade)
		return false;

	result = nc_roster_request(MyDatabaseId);
	if (result == NC_ROSTER_RESERVED && !nc_worker_launch())
	{
		nc_roster_cancel(MyDatabaseId);
		return false;
	}
	return result != NC_ROSTER_FULL;
}

/* For a change that a worker could not see yet. */
void
nc_schedule_at_commit(void)
{
	requested_at_commit = true;
}

/*
 * Has growth, or have deletions, made a generation much worse than a new one?
 * The trigger does not see deletions, so we go by the planner's row count.  It
 * can be out of date, which is why it must have changed since the last build.
 */
bool
nc_generation_is_worn(const NcSlotCopy *report, double row_estimate)
{
	return report->names > report->live.overfull_at ||
		   (row_estimate >= 0 && row_estimate != report->live.row_estimate &&
			(double) report->names > 1.5 * row_estimate + NEGLIGIBLE_NAMES);
}

/*
 * Do writers discard each generation as soon as it is built?  So it goes on a
 * standby whose collation library is not the primary's.
 */
bool
nc_builds_are_futile(const NcSlotCopy *report)
{
	return report->discards > TOLERATED_DISCARDS &&
		   !TimestampDifferenceExceeds(
			   report->discarded_at, GetCurrentTimestamp(),
			   nc_back_off_ms(report->discards - TOLERATED_DISCARDS));
}

static bool
worker_could_start(const NcSlotCopy *report, uint64 attempt)
{
	if (!report->has_slot)
		return nc_shmem_has_free_slot();
	return report->build_id == 0 && !nc_builds_are_futile(report) &&
		   (report->history.failed_for != attempt ||
			GetCurrentTimestamp() >= report->history.retry_at);
}

/* Should a worker build this source now? */
bool
nc_source_is_due(NcSource *source)
{
	NcSlotCopy report;

	if (nc_source_problem(source).kind != NC_NO_PROBLEM)
		return false;

	nc_slot_fetch(&source->handle, &report);
	if (nc_source_trusts(source, &report.live) &&
		!nc_generation_is_worn(&report, source->survey.row_estimate))
		return false;
	return worker_could_start(
		&report, nc_attempt_id(source->key->signature, source->survey.stamp));
}

/* For a generation that the caller trusts.  Reads no catalog. */
void
nc_schedule_if_worn(NcSlotRef *handle, double row_estimate)
{
	NcSlotCopy report;

	nc_slot_fetch(handle, &report);
	if (nc_generation_is_worn(&report, row_estimate) &&
		worker_could_start(
			&report, nc_attempt_id(report.live.signature, report.live.stamp)))
		nc_schedule_now();
}

static bool
may_request(NcSource *source, TimestampTz now)
{
	if (now < source->next_request)
		return false;
	source->next_request =
		TimestampTzPlusMilliseconds(now, REQUEST_INTERVAL_MS);
	return true;
}

/* For a check that has found no generation to trust. */
void
nc_schedule_for_reader(NcSource *source)
{
	if (nc_shmem == NULL || !may_request(source, GetCurrentTimestamp()))
		return;

	/* We may be the ones who are wrong: an UPDATE of pg_trigger is silent. */
	if (source->live.generation.id != 0)
		source->surveyed = false;
	if (nc_source_is_due(source))
		nc_schedule_now();
}

void
nc_schedule_for_writer(NcSource *source)
{
	if (!requested_at_commit &&
		may_request(source, GetCurrentStatementStartTimestamp()) &&
		nc_source_is_due(source))
		nc_schedule_at_commit();
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT && requested_at_commit)
		nc_schedule_now();
	if (event != XACT_EVENT_PRE_COMMIT)
		requested_at_commit = false;
}

void
nc_schedule_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
