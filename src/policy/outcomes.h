/*
 * outcomes.h
 *		Counting a namespace's checks by their reason and deciding layer.
 */
#ifndef NC_OUTCOMES_H
#define NC_OUTCOMES_H

#include "core/rules.h"
#include "shmem/namespace_counts.h"
#include "watch/pending_counts.h"

typedef struct NcOutcome
{
	NcReason reason;
	NcLayer layer;
} NcOutcome;

/* One namespace's counts that this backend has yet to hand in. */
typedef struct NcOutcomeCounts
{
	NcPendingCounts pending;
	const NameData *ns;
	NcNamespaceCounts counts;
} NcOutcomeCounts;

/* What each of a namespace's counters counts. */
extern const NcOutcome nc_outcomes[];

extern void nc_outcomes_init(NcOutcomeCounts *outcomes, const NameData *ns);
extern void nc_outcomes_count(NcOutcomeCounts *outcomes,
							  const NcVerdict *verdict);

#endif
