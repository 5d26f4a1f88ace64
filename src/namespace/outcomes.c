/*
 * outcomes.c
 *		Counting a namespace's checks by their reason and deciding layer.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/* Every pair that a check can end in, the commonest first. */
const NcOutcome nc_outcomes[] = {
	{NC_AVAILABLE, NC_BY_FILTER},	 {NC_AVAILABLE, NC_BY_INDEX},
	{NC_TAKEN, NC_BY_INDEX},		 {NC_TOO_SHORT, NC_BY_RULES},
	{NC_TOO_LONG, NC_BY_RULES},		 {NC_TOO_LONG, NC_BY_INDEX},
	{NC_BAD_CHARACTER, NC_BY_RULES}, {NC_BAD_SEPARATOR, NC_BY_RULES},
	{NC_BAD_FORMAT, NC_BY_RULES},	 {NC_RESERVED, NC_BY_RESERVED},
	{NC_BLOCKED, NC_BY_RESERVED},	 {NC_HELD, NC_BY_HOLDS},
	{NC_TOO_SIMILAR, NC_BY_HOLDS},	 {NC_TOO_SIMILAR, NC_BY_INDEX},
};

StaticAssertDecl(lengthof(nc_outcomes) == NC_NAMESPACE_COUNTERS,
				 "each outcome needs a counter");

static void
hand_in(NcPendingCounts *pending)
{
	NcOutcomeCounts *outcomes =
		dlist_container(NcOutcomeCounts, pending.in_list, &pending->in_list);

	nc_namespace_counts_add(outcomes->ns, &outcomes->counts);
	outcomes->counts = (NcNamespaceCounts){0};
}

/* Sets up counts in the current memory context, where the name must be too. */
void
nc_outcomes_init(NcOutcomeCounts *outcomes, const NameData *ns)
{
	*outcomes = (NcOutcomeCounts){.ns = ns};
	nc_pending_counts_init(&outcomes->pending, hand_in);
}

/* Counts a verdict that an application asked for. */
void
nc_outcomes_count(NcOutcomeCounts *outcomes, const NcVerdict *verdict)
{
	for (int i = 0; i < NC_NAMESPACE_COUNTERS; i++)
	{
		if (nc_outcomes[i].reason == verdict->reason &&
			nc_outcomes[i].layer == verdict->layer)
		{
			nc_pending_counts_mark(&outcomes->pending);
			outcomes->counts.counters[i]++;
			return;
		}
	}
	Assert(false);
}
