/*
 * constraints.h
 *		The verdict's stage for a table's own CHECK and domain constraints.
 */
#ifndef NC_CONSTRAINTS_H
#define NC_CONSTRAINTS_H

#include "utils/jsonb.h"

#include "core/rules.h"
#include "watch/source.h"

extern List *nc_source_constraints(NcSource *source, Oid table);
extern List *nc_source_all_constraints(NcSource *source);
extern uint64 nc_source_partition_gaps(NcSource *source);
extern void nc_constraints_apply(NcSource *source, NcName name, Jsonb *scope,
								 NcVerdict *verdict);

/* Has a verdict got past the rules and the pattern, which come first? */
static inline bool
nc_verdict_reaches_constraints(const NcVerdict *verdict)
{
	return verdict->reason == NC_AVAILABLE || verdict->layer != NC_BY_RULES;
}

/*
 * Turns a verdict into NC_BAD_FORMAT if a constraint refuses the name, as it
 * was typed, and no earlier stage has.  The caller has pinned the cache.
 */
static inline void
nc_judge_constraints(NcSource *source, NcName name, Jsonb *scope,
					 NcVerdict *verdict)
{
	if (unlikely(source->constraints_at != nc_cache_version ||
				 source->table_has_constraints ||
				 source->partitions_have_constraints) &&
		nc_verdict_reaches_constraints(verdict))
		nc_constraints_apply(source, name, scope, verdict);
}

#endif
