/*
 * pending_counts.h
 *		Counting checks without writing to shared memory for each.
 */
#ifndef NC_PENDING_COUNTS_H
#define NC_PENDING_COUNTS_H

#include "lib/ilist.h"

/* Part of a struct with counts that this backend has yet to hand in. */
typedef struct NcPendingCounts
{
	bool any;			/* there are some, and it is on the list */
	dlist_node in_list; /* nc_pending_counts */

	/* Adds the counts to shared memory, and clears them.  Raises no error. */
	void (*hand_in)(struct NcPendingCounts *pending);
	MemoryContextCallback on_free;
} NcPendingCounts;

extern dlist_head nc_pending_counts;

extern void nc_pending_counts_init(NcPendingCounts *pending,
								   void (*hand_in)(NcPendingCounts *));
extern void nc_pending_counts_flush(void);

/* Call with each addition to the counts. */
static inline void
nc_pending_counts_mark(NcPendingCounts *pending)
{
	if (unlikely(!pending->any))
	{
		pending->any = true;
		dlist_push_head(&nc_pending_counts, &pending->in_list);
	}
}

#endif
