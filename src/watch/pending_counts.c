/*
 * pending_counts.c
 *		Counting checks without writing to shared memory for each.
 *
 * The counts are handed in at exit, when their memory leaves the cache, and
 * when schedule.c says so.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "watch/watch.h"

dlist_head nc_pending_counts = DLIST_STATIC_INIT(nc_pending_counts);

static void
flush_one(void *arg)
{
	NcPendingCounts *pending = arg;

	if (!pending->any)
		return;
	pending->hand_in(pending);
	pending->any = false;
	dlist_delete(&pending->in_list);
}

/* Adds all of this backend's counts to shared memory. */
void
nc_pending_counts_flush(void)
{
	while (!dlist_is_empty(&nc_pending_counts))
		flush_one(
			dlist_head_element(NcPendingCounts, in_list, &nc_pending_counts));
}

static void
flush_at_exit(int code, Datum arg)
{
	nc_pending_counts_flush();
}

/* Sets up counts that live in the current memory context. */
void
nc_pending_counts_init(NcPendingCounts *pending,
					   void (*hand_in)(NcPendingCounts *))
{
	static bool exit_callback_set = false;

	if (!exit_callback_set)
		on_shmem_exit(flush_at_exit, 0);
	exit_callback_set = true;

	*pending = (NcPendingCounts){
		.hand_in = hand_in, .on_free = {.func = flush_one, .arg = pending}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &pending->on_free);
}
